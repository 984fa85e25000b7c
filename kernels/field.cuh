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

  // The numbers of `count` nodes of an item, from its node `first` in steps of `step`.
  static INLINE void look_up(const FieldView& field, u32 item, u32 first, int step, int count,
                             u32* numbers) {
    if (field.table) {
      const u32* row = field.table + u64(item) * power(P, DIM) + first;
      FOR_UNROLLED(k, count) numbers[k] = __ldg(row + k * step);
    } else {
      const u32 block = field.order ? __ldg(field.order + item) : item;
      FOR_UNROLLED(k, count) numbers[k] = block * power(P, DIM) + first + k * step;
    }
  }

  static INLINE Value* entry(const FieldView& field, u32 node, int component) {
    char* first = static_cast<char*>(field.values) + component * field.component_bytes;
    return reinterpret_cast<Value*>(first + u64(node) * field.node_bytes);
  }

  INLINE void read(const Block& block, const FieldView& field) {
    constexpr int STEP = power(P, DIRECTION), STEP_A = power(P, first_across(DIRECTION)),
                  STEP_B = power(P, second_across(DIRECTION));
    block.sweep<DIRECTION, P, P>([&](auto track) {
      const int first = track.a * STEP_A + track.b * STEP_B;
      look_up(field, block.first_item + track.slot, first, STEP, P, numbers[track.held]);
    });
    if (field.table) block.prefetch_rows<4 * power(P, DIM)>(field.table);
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

  // Zeroes the next launch's part of the vector, in memory cycles that the arithmetic leaves idle.
  static INLINE void clear_ahead(const Launch& launch) {
    if (!CLEARS_AHEAD) return;
    const u64 first = launch.clear_from + blockIdx.x * THREADS + threadIdx.x;
    PRAGMA(unroll 1) for (u64 node = first; node < launch.clear_to; node += gridDim.x * THREADS) {
      FOR_UNROLLED(c, F::COMPONENTS) *entry(launch.target, node, c) = 0;
    }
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
    wait_for_last_launch();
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
        u32 node;
        look_up(block.launch.target, block.first_item + track.slot, local, 0, 1, &node);
        emit(block.launch, node, component, track.at(tile, offset));
      }
    });
  }
};
