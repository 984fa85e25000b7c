// Gathering a field from a vector and scattering it back. `F` is Source or Target.

// Both go along y, or along the points' own lines where there is nothing to interpolate. Either
// way neighbouring threads differ in x, so their entries tend to be neighbours in the vector.
template <class F>
constexpr int GATHER_DIRECTION = F::IDENTITY || DIM == 1 ? LAST : 1;

// The global numbers of the nodes on a thread's lines.
template <class F>
struct Nodes {
  static constexpr int P = F::NODES, DIRECTION = GATHER_DIRECTION<F>;
  using Value = typename F::Value;
  u32 numbers[lines_held(P)][P];

  static INLINE u32 number(const FieldView& field, u64 item, int local) {
    const u64 index = item * power(P, DIM) + local;
    return field.table ? __ldg(field.table + index) : u32(index);
  }

  static INLINE Value* entry(const FieldView& field, u32 node, int component) {
    const u64 offset = u64(node) * u32(field.node_stride) + component * field.component_stride;
    return static_cast<Value*>(field.values) + offset;
  }

  INLINE void read(const Block& block, const FieldView& field) {
    constexpr int STEP = power(P, DIRECTION), STEP_A = power(P, first_across(DIRECTION)),
                  STEP_B = power(P, second_across(DIRECTION));
    block.sweep<DIRECTION, P, P>([&](auto track) {
      const int start = track.a * STEP_A + track.b * STEP_B;
      FOR_UNROLLED(k, P) {
        numbers[track.held][k] = number(field, block.first_item + track.slot, start + k * STEP);
      }
    });
  }

  template <class Other>
  INLINE void copy(const Nodes<Other>& other) {
    FOR_UNROLLED(held, lines_held(P)) FOR_UNROLLED(k, P) numbers[held][k] = other.numbers[held][k];
  }

  INLINE Line<P> gather(const Launch& launch, int held, int component) const {
    Line<P> line;
    FOR_UNROLLED(k, P) line[k] = __ldg(entry(launch.source, numbers[held][k], component));
    return line;
  }

  static INLINE void emit(const Launch& launch, u32 node, int component, Real value) {
    Value* target = entry(launch.target, node, component);
    if (OVERWRITE) {
      *target = value;
    } else {
      atomicAdd(target, Value(Real(launch.scale) * value));
    }
  }

  // With SERIAL_SCATTER the line only goes to `tile`, for `finish_scatter`.
  template <class AnyTrack>
  INLINE void scatter(const Launch& launch, AnyTrack track, int component, int tile,
                      const Line<P>& line) const {
    if (SERIAL_SCATTER) return track.store(tile, line);
    FOR_UNROLLED(k, P) emit(launch, numbers[track.held][k], component, line[k]);
  }

  // Where a cell may list a node twice, one thread adds all its entries, to fix their order.
  static INLINE void finish_scatter(const Block& block, int component, int tile) {
    if (!SERIAL_SCATTER) return;
    block.turn();
    block.sweep<0, 1, 1>([&](auto track) {
      for (int local = 0; local < power(P, DIM); local++) {
        const int offset = local % P + local / P % P * STRIDE_Y + local / (P * P) * STRIDE_Z;
        const u32 node = number(block.launch.target, block.first_item + track.slot, local);
        emit(block.launch, node, component, track.at(tile, offset));
      }
    });
  }
};
