// Small cells with dense bases: a thread keeps one cell's nodes in registers, and goes through its
// points. NUMBERS has the rule, and then each field's matrices as [point][slot][node].

template <class F>
INLINE void read_nodes(const FieldView& field, u32 item, u32* nodes) {
  if (field.table) {
    FOR_UNROLLED(i, F::NODES) nodes[i] = from_row<F::NODES>(field.table + u64(item) * F::NODES, i);
  } else {
    FOR_UNROLLED(i, F::NODES) nodes[i] = node_in_block<F>(field, item, i);
  }
}

template <class F>
INLINE Real factor(int point, int slot, int node) {
  return NUMBERS[F::FIRST_NUMBER + (point * F::SLOTS + slot) * F::NODES + node];
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    run(const __grid_constant__ Launch launch) {
  constexpr int IN = Source::IDENTITY ? 0 : Source::COMPONENTS;
  constexpr int OUT = Target::IDENTITY ? 0 : Target::COMPONENTS;
  const u32 offset = blockIdx.x * THREADS + threadIdx.x;
  if (offset >= launch.n_items) return;
  Site site(launch, NUMBERS, u32(launch.first_item) + offset);

  u32 nodes[Source::NODES > Target::NODES ? Source::NODES : Target::NODES];
  if (IN > 0) read_nodes<Source>(launch.source, site.item, nodes);
  const CellValues cell_values = for_cell(site);
  Real u[at_least_one(IN)][Source::NODES], y[at_least_one(OUT)][Target::NODES] = {};
  FOR_UNROLLED(c, IN) FOR_UNROLLED(i, Source::NODES) u[c][i] = gather(launch, nodes[i], c);

  FOR_UNROLLED_IF(UNROLL_POINTS, point, POINTS) {
    site.point = point;
    FieldAtPoint in = {};
    if (Source::IDENTITY) gather_at_point(site, in);
    FOR_UNROLLED(i, Source::NODES) FOR_UNROLLED(s, Source::SLOTS) FOR_UNROLLED(c, IN) {
      in[c][Source::slot(s)] += factor<Source>(point, s, i) * u[c][i];
    }
    Real out[N_OUTPUTS];
    at_point(site, cell_values, in, out);
    write_array(site, out);
    if (Target::IDENTITY) emit_at_point(site, out);
    FOR_UNROLLED(s, Target::SLOTS) FOR_UNROLLED(i, Target::NODES) FOR_UNROLLED(c, OUT) {
      y[c][i] += factor<Target>(point, s, i) * out[c * OUTPUT_SLOTS + Target::slot(s)];
    }
  }

  if (OUT > 0 && !(SAME_NODES && IN > 0)) read_nodes<Target>(launch.target, site.item, nodes);
  FOR_UNROLLED(c, OUT) FOR_UNROLLED(i, Target::NODES) emit(launch, nodes[i], c, y[c][i]);
}
