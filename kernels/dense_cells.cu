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

// Neighbours add into the same nodes, and additions to global memory are what limits this kernel.
// So a node takes the place that its number's last bits name, if it is the first to come.
struct BlockSums {
  static constexpr u32 FREE = ~0u;
  u32 nodes[at_least_one(SUMMED_NODES)];
  Real sums[at_least_one(OUT)][at_least_one(SUMMED_NODES)];

  INLINE void clear() {
    FOR_UNROLLED(k, SUMMED_NODES / THREADS) {
      const int place = k * THREADS + threadIdx.x;
      nodes[place] = FREE;
      FOR_UNROLLED(c, OUT) sums[c][place] = 0;
    }
    __syncthreads();
  }

  // Whether the node has found its place.
  INLINE bool add(u32 node, const Real* values) {
    const u32 place = node % at_least_one(SUMMED_NODES);
    const u32 owner = atomicCAS(nodes + place, FREE, node);
    if (owner != FREE && owner != node) return false;
    FOR_UNROLLED(c, OUT) atomicAdd(&sums[c][place], values[c]);
    return true;
  }

  INLINE void emit_all(const Launch& launch) const {
    __syncthreads();
    FOR_UNROLLED(k, SUMMED_NODES / THREADS) {
      const int place = k * THREADS + threadIdx.x;
      if (nodes[place] != FREE) FOR_UNROLLED(c, OUT) emit(launch, nodes[place], c, sums[c][place]);
    }
  }
};

INLINE void run_cell(const Launch& launch, u32 item, BlockSums& block) {
  Site site(launch, NUMBERS, item);
  u32 nodes[Source::NODES > Target::NODES ? Source::NODES : Target::NODES];
  if (IN > 0) read_nodes<Source>(launch.source, item, nodes);
  const CellValues cell_values = for_cell(site);
  Real u[at_least_one(IN)][Source::NODES], y[Target::NODES][at_least_one(OUT)] = {};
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
      y[i][c] += factor<Target>(point, s, i) * out[c * OUTPUT_SLOTS + Target::slot(s)];
    }
  }

  if (OUT > 0 && !(SAME_NODES && IN > 0)) read_nodes<Target>(launch.target, item, nodes);
  FOR_UNROLLED(i, Target::NODES) {
    if (SUMMED_NODES > 0 && block.add(nodes[i], y[i])) continue;
    FOR_UNROLLED(c, OUT) emit(launch, nodes[i], c, y[i][c]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    run(const __grid_constant__ Launch launch) {
  __shared__ BlockSums block;
  if (SUMMED_NODES > 0) block.clear();
  const u32 offset = blockIdx.x * THREADS + threadIdx.x;
  if (offset < launch.n_items) run_cell(launch, u32(launch.first_item) + offset, block);
  if (SUMMED_NODES > 0) block.emit_all(launch);
}
