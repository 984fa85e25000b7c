// How a block of threads works through its cells.
//
// A cell's values lie in tiles of up to EXTENT^DIM numbers. A sweep gives each thread one line of
// a tile, which it loads, contracts in registers and stores: the tiles only transpose between
// directions. They are in shared memory, or in global scratch where they do not fit. With
// ACROSS_CELLS a thread takes all the lines of one cell, and the tiles are its own.

constexpr int LAST = DIM - 1;  // the direction of the lines on which the form is evaluated
constexpr int Q = POINTS;

// The two directions across a line, in ascending order.
constexpr int first_across(int direction) { return direction == 0 ? 1 : 0; }
constexpr int second_across(int direction) { return direction == 2 ? 1 : 2; }

constexpr int tile_stride(int direction) {
  return direction == 0 ? 1 : direction == 1 ? STRIDE_Y : STRIDE_Z;
}

// A thread's line during one sweep.
template <int DIRECTION>
struct Track {
  static constexpr int STEP = tile_stride(DIRECTION);
  int slot;  // which of the block's cells
  int a, b;  // the position across the line
  int held;  // which of the thread's lines, for what it keeps in registers between sweeps
  Real* start;

  INLINE Real& at(int tile, int k) const { return start[tile * TILE_SIZE + k * STEP]; }

  template <int N>
  INLINE Line<N> load(int tile) const {
    Line<N> line;
    FOR_UNROLLED(k, N) line[k] = at(tile, k);
    return line;
  }

  template <int N>
  INLINE void store(int tile, const Line<N>& line) const {
    FOR_UNROLLED(k, N) at(tile, k) = line[k];
  }

  // Replaces the line by its product with a matrix, in the same tile or another.
  template <int ROWS, int COLUMNS, Symmetry SYMMETRY>
  INLINE void multiply(const Matrix<ROWS, COLUMNS, SYMMETRY>& matrix, int from, int to) const {
    store(to, matrix * load<COLUMNS>(from));
  }
};

// How many lines of a cube with n entries per direction one thread has.
constexpr int lines_held(int n) { return ACROSS_CELLS ? power(n, LAST) : 1; }

// Room for the tiles and the staged arrays, where they are the thread's own.
using OwnTiles = Real[ACROSS_CELLS ? at_least_one(CELL_SIZE) : 1];
using OwnStaged = Real[FROM_VERTICES ? STAGED_SIZE : 1];

struct Block {
  const Launch& launch;
  u32 first_item;
  int n_cells;
  Real* staged;  // the per-cell arrays that the form reads, STAGED_SIZE numbers for each cell
  Real* tiles;
  u64 dealt_starts;

  INLINE Block(const Launch& launch, OwnTiles& own_tiles, OwnStaged& own_staged) : launch(launch) {
    extern __shared__ __align__(16) Real shared[];
    dealt_starts = __ldg(DEALT_STARTS + threadIdx.x);
    const u32 offset = blockIdx.x * CELLS_PER_BLOCK;
    first_item = u32(launch.first_item) + offset;
    n_cells = min(u32(launch.n_items) - offset, u32(CELLS_PER_BLOCK));
    staged = FROM_VERTICES ? own_staged : shared;
    tiles = ACROSS_CELLS      ? own_tiles
            : TILES_IN_SHARED ? shared + CELLS_PER_BLOCK * STAGED_SIZE
                              : launch.scratch + u64(offset) * CELL_SIZE;
  }

  INLINE u32 cell(int slot) const {
    return launch.cell_list ? launch.cell_list[first_item + slot] : first_item + slot;
  }

  // Has the L2 cache fetch the rows of the block that will start about when this one ends.
  template <int ROW_BYTES>
  INLINE void prefetch_rows(const void* rows) const {
    constexpr u32 LINE_BYTES = 128;
    const u64 first = u64(first_item) + CELLS_IN_FLIGHT, offset = threadIdx.x * LINE_BYTES;
    if (offset < CELLS_PER_BLOCK * ROW_BYTES && first + CELLS_PER_BLOCK <= launch.end_of_items) {
      prefetch(static_cast<const char*>(rows) + first * ROW_BYTES + offset);
    }
  }

  // Copies the block's rows of a per-cell array to shared memory with coalesced reads.
  template <class Stored, int WIDTH>
  INLINE void stage(int array, int offset) const {
    constexpr int ROUNDS = (CELLS_PER_BLOCK * WIDTH + THREADS - 1) / THREADS;
    const Stored* values = static_cast<const Stored*>(launch.arrays[array]);
    // Spare threads repeat the last number: with no branch between them, all loads overlap.
    const auto copy = [&](auto source) {
      Stored loaded[ROUNDS];
      FOR_UNROLLED(round, ROUNDS) {
        loaded[round] = __ldg(source(min(int(threadIdx.x) + round * THREADS, n_cells * WIDTH - 1)));
      }
      FOR_UNROLLED(round, ROUNDS) {
        const int i = threadIdx.x + round * THREADS;
        const int padding = u32(i) / WIDTH * (STAGED_SIZE - WIDTH);
        if (i < n_cells * WIDTH) staged[offset + i + padding] = loaded[round];
      }
    };
    if (launch.cell_list) {
      copy([&](int i) { return values + u64(cell(i / WIDTH)) * WIDTH + i % WIDTH; });
    } else {
      copy([&](u32 i) { return values + u64(first_item) * WIDTH + i; });
      prefetch_rows<WIDTH * sizeof(Stored)>(values);
    }
  }

  // The coefficients of the thread's own cell's map, by differences along each direction in turn.
  INLINE void stage_from_vertices() const {
    constexpr int CORNERS = 1 << DIM;
    const u32* corners = launch.corners + u64(cell(min(int(threadIdx.x), n_cells - 1))) * CORNERS;
    FOR_UNROLLED(axis, DIM) {
      double x[CORNERS];
      FOR_UNROLLED(k, CORNERS) {
        x[k] = __ldg(launch.vertices + axis * launch.n_vertices + __ldg(corners + k));
      }
      FOR_UNROLLED(d, DIM) FOR_UNROLLED(k, CORNERS) {
        if (k >> d & 1) x[k] -= x[k - (1 << d)];
      }
      FOR_UNROLLED(k, CORNERS) staged[k * DIM + axis] = x[k];
    }
  }

  // Calls `work` for each line along DIRECTION, of which a cell has A by B.
  template <int DIRECTION, int A, int B, class Work>
  INLINE void sweep(Work work) const {
    constexpr int NA = DIM > 1 ? A : 1, LINES = NA * (DIM > 2 ? B : 1);
    // Working threads are packed together, so that the idle ones fill whole warps.
    const u32 slot = ACROSS_CELLS ? threadIdx.x : quotient<LINES>(threadIdx.x);
    if (slot >= n_cells) return;
    FOR_UNROLLED_IF(UNROLL_CELL, held, ACROSS_CELLS ? LINES : 1) {
      const int line = ACROSS_CELLS ? held : threadIdx.x - slot * LINES;
      const int b = ACROSS_CELLS ? line / NA : quotient<NA>(line), a = line - b * NA;
      Real* start = tiles + (ACROSS_CELLS ? 0 : slot * CELL_SIZE) +
                    a * tile_stride(first_across(DIRECTION)) +
                    b * tile_stride(second_across(DIRECTION));
      work(Track<DIRECTION>{int(slot), a, b, held, start});
    }
  }

  // Likewise, for work that touches only the tiles. Any thread may then take any line, and the
  // host has dealt them out so that no two that are served together share a bank.
  template <int DIRECTION, int A, int B, class Work>
  INLINE void sweep_tiles(Work work) const {
    constexpr int SWEEP = dealt_sweep(DIRECTION, A, B);
    if constexpr (SWEEP < 0) {
      sweep<DIRECTION, A, B>(work);
    } else {
      const u32 start = dealt_starts >> 16 * SWEEP & 0xffff;
      if (start != IDLE) work(Track<DIRECTION>{0, 0, 0, 0, tiles + start});
    }
  }

  // Separates two sweeps in different directions.
  INLINE void turn() const {
    if (!ACROSS_CELLS) __syncthreads();
  }
};
