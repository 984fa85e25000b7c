// Spectral element contractions from N to M nodes per direction, at the speed of memory.
//
// A block takes TILES_PER_BLOCK consecutive tiles, a tile being one variable of one cell. Lines
// along y and z can be read and written where they lie, because neighbouring threads then touch
// neighbouring numbers. Lines along x cannot, so they pass through shared memory.

enum Operation { INTERPOLATE, GRADIENT, DIVERGENCE };

// The constant cache holds 2 KiB, and a matrix that overflows it runs ten times slower. So only
// the first rows are a kernel argument; the rest come from shared memory.
using FirstRows = Matrix<at_least_one(CONSTANT_ROWS), N, Symmetry::None>;

struct Coefficients {
  const FirstRows& first_rows;
  const Real* other_rows;

  INLINE Line<M> operator*(const Line<N>& in) const {
    Line<M> out;
    FOR_UNROLLED(row, CONSTANT_ROWS) out[row] = dot<N>(first_rows.entries[row], in);
    FOR_UNROLLED(row, M - CONSTANT_ROWS) out[CONSTANT_ROWS + row] = dot<N>(other_rows + row * N, in);
    return out;
  }
};

// Tiles whose rows, planes and starts are the given distances apart.
template <class Number, int ROW, int PLANE, int TILE>
struct Tiles {
  Number* start;

  template <int DIRECTION>
  static constexpr int STEP = DIRECTION == 0 ? 1 : DIRECTION == 1 ? ROW : PLANE;

  INLINE Number* at(int tile, int x, int y, int z) const {
    return start + tile * TILE + z * PLANE + y * ROW + x;
  }
};

template <class Number, int EXTENT>
using GlobalTiles = Tiles<Number, EXTENT, EXTENT * EXTENT, power(EXTENT, DIM)>;
using SharedTiles = Tiles<Real, STRIDE_Y, STRIDE_Z, TILE_SIZE>;

// The line along DIRECTION that starts at (x, y, z).
template <int DIRECTION>
struct Place {
  int tile, x, y, z;

  template <int LENGTH, class AnyTiles>
  INLINE Line<LENGTH> load(AnyTiles tiles) const {
    Line<LENGTH> line;
    FOR_UNROLLED(k, LENGTH) line[k] = tiles.at(tile, x, y, z)[k * tiles.template STEP<DIRECTION>];
    return line;
  }

  template <int LENGTH, class AnyTiles>
  INLINE void store(AnyTiles tiles, const Line<LENGTH>& line) const {
    FOR_UNROLLED(k, LENGTH) tiles.at(tile, x, y, z)[k * tiles.template STEP<DIRECTION>] = line[k];
  }
};

// Unlike +, these are never fused with the product before them.
INLINE double rounded_sum(double a, double b) { return __dadd_rn(a, b); }
INLINE float rounded_sum(float a, float b) { return __fadd_rn(a, b); }

struct Block {
  Coefficients matrix;
  int n_tiles;
  SharedTiles shared;

  // Calls `work` for each line. Directions before this one have M nodes, those after it N.
  template <int DIRECTION, class Work>
  INLINE void sweep(Work work) const {
    constexpr int NX = DIRECTION == 0 ? 1 : M;
    constexpr int NY = DIRECTION == 1 || DIM < 2 ? 1 : DIRECTION == 0 ? N : M;
    constexpr int NZ = DIRECTION == 2 || DIM < 3 ? 1 : N;
    for (u32 i = threadIdx.x; i < n_tiles * NX * NY * NZ; i += THREADS) {
      // Else the compiler keeps the matrix's shared rows across rounds, and spills them.
      asm volatile("" ::: "memory");
      work(Place<DIRECTION>{int(i / (NX * NY * NZ)), int(i % NX), int(i / NX % NY),
                            int(i / (NX * NY) % NZ)});
    }
  }

  template <int DIRECTION, class From, class To>
  INLINE void contract(From from, To to) const {
    sweep<DIRECTION>([&](auto line) { line.store(to, matrix * line.template load<N>(from)); });
  }

  // `to` gets the shared tiles plus the contraction of `from`.
  template <int DIRECTION, class From, class To>
  INLINE void contract_and_add(From from, To to) const {
    sweep<DIRECTION>([&](auto line) {
      Line<M> sum = matrix * line.template load<N>(from);
      const Line<M> before = line.template load<M>(shared);
      FOR_UNROLLED(k, M) sum[k] = rounded_sum(before[k], sum[k]);
      line.store(to, sum);
    });
  }

  // The place in shared memory of number `i` of tiles with EXTENT nodes per direction.
  template <int EXTENT>
  INLINE Real& in_shared(u32 i) const {
    return *shared.at(i / power(EXTENT, DIM), i % EXTENT, DIM > 1 ? i / EXTENT % EXTENT : 0,
                      DIM > 2 ? i / (EXTENT * EXTENT) % EXTENT : 0);
  }

  INLINE void copy_in(const Real* input) const {
    constexpr int ROUNDS = (TILES_PER_BLOCK * power(N, DIM) + THREADS - 1) / THREADS;
    constexpr int AT_ONCE = ROUNDS < 16 ? ROUNDS : 16;
    const u32 count = n_tiles * power(N, DIM);
    for (u32 first = threadIdx.x; first < count; first += AT_ONCE * THREADS) {
      // With no branch between them, all of a thread's loads are in flight together.
      Real loaded[AT_ONCE];
      FOR_UNROLLED(k, AT_ONCE) loaded[k] = __ldg(input + min(first + k * THREADS, count - 1));
      FOR_UNROLLED(k, AT_ONCE) {
        if (first + k * THREADS < count) in_shared<N>(first + k * THREADS) = loaded[k];
      }
    }
    __syncthreads();
  }

  INLINE void copy_out(Real* output) const {
    __syncthreads();
    PRAGMA(unroll 4)
    for (u32 i = threadIdx.x; i < n_tiles * power(M, DIM); i += THREADS) {
      output[i] = in_shared<M>(i);
    }
  }
};

// Calls `sweep` with the tiles that the last sweep of a kernel should write.
template <class Sweep>
INLINE void finish(const Block& block, Real* output, Sweep sweep) {
  if constexpr (WRITE_DIRECTLY) {
    sweep(GlobalTiles<Real, M>{output});
  } else {
    sweep(block.shared);
    block.copy_out(output);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    run(const __grid_constant__ Launch launch, const __grid_constant__ FirstRows first_rows) {
  constexpr int OTHER_ENTRIES = (M - CONSTANT_ROWS) * N;
  extern __shared__ __align__(16) Real shared_memory[];
  for (int i = threadIdx.x; i < OTHER_ENTRIES; i += THREADS) shared_memory[i] = launch.other_rows[i];
  const Coefficients matrix{first_rows, shared_memory};
  const u64 first = u64(blockIdx.x) * TILES_PER_BLOCK;
  const SharedTiles shared{shared_memory + OTHER_ENTRIES};
  const Block block{matrix, int(min(launch.n_tiles - first, u64(TILES_PER_BLOCK))), shared};
  const Real* input = launch.input + first * power(N, DIM);
  Real* output = launch.output + first * power(M, DIM);
  const auto input_block = [&](int d) {
    return GlobalTiles<const Real, N>{input + d * launch.direction_stride};
  };
  const auto output_block = [&](int d) {
    return GlobalTiles<Real, M>{output + d * launch.direction_stride};
  };

  block.copy_in(input);
  if (OPERATION == GRADIENT && DIM > 1) {
    block.contract<1>(shared, output_block(1));
    if (DIM == 3) block.contract<2>(shared, output_block(2));
    __syncthreads();
  }
  block.contract<0>(shared, shared);
  if (OPERATION == GRADIENT || DIM == 1) return block.copy_out(output);

  __syncthreads();
  if (DIM == 3) {
    if (OPERATION == INTERPOLATE) block.contract<1>(shared, shared);
    if (OPERATION == DIVERGENCE) block.contract_and_add<1>(input_block(1), shared);
    __syncthreads();
  }
  finish(block, output, [&](auto to) {
    if (OPERATION == INTERPOLATE) block.contract<DIM - 1>(shared, to);
    if (OPERATION == DIVERGENCE) block.contract_and_add<DIM - 1>(input_block(DIM - 1), to);
  });
}
