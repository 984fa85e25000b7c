// Larger cells with dense bases: a warp takes 16 cells, as the rows of matrix products.
//
// Everything is cut into tiles of 16 cells by 8 nodes or points. Four neighbouring threads share
// two cells, and each has two columns of both. The host has ordered the matrices' rows and columns
// so that one product's result is the next one's operand as it lies, and all stays in registers.

// A thread's share of a tile: [cell of two][column of two].
struct Tile {
  Real at[4];
};

constexpr int MATRIX_TILE = 64;
constexpr int tiles_of(int n) { return (n + 7) / 8; }

#if TENSOR_CORES

using Operand = Tile;
INLINE Operand operand(const Tile& tile) { return tile; }

// A thread's share of 8 by 8 entries of a matrix.
struct Fragment {
  double2 entries;

  static INLINE int stored_at(int entry) { return entry ^ entry / 16 * 4; }

  INLINE Fragment(const Real* tile, bool transposes) {
    const int lane = threadIdx.x % 32, across = 16 * (lane % 4) + lane / 4;
    entries = transposes ? double2{tile[stored_at(across)], tile[stored_at(across + 8)]}
                         : *reinterpret_cast<const double2*>(tile + stored_at(2 * lane));
  }

  INLINE void add_product(const Operand& a, Tile& sum) const {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
        " {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
        : "+d"(sum.at[0]), "+d"(sum.at[1]), "+d"(sum.at[2]), "+d"(sum.at[3])
        : "d"(a.at[0]), "d"(a.at[2]), "d"(a.at[1]), "d"(a.at[3]), "d"(entries.x), "d"(entries.y));
#else
    FOR_UNROLLED(r, 4) {
      asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
          : "+d"(sum.at[r & 2]), "+d"(sum.at[r | 1])
          : "d"(a.at[r]), "d"(r % 2 ? entries.y : entries.x));
    }
#endif
  }
};

#else

// The shares of all four threads, its own first.
struct Operand {
  Tile of[4];
};

INLINE Operand operand(const Tile& tile) {
  Operand all = {{tile}};
  FOR_UNROLLED(other, 3) FOR_UNROLLED(r, 4) {
    all.of[other + 1].at[r] = __shfl_xor_sync(~0u, tile.at[r], other + 1);
  }
  return all;
}

struct Fragment {
  // [row of two][column of two]
  struct alignas(16) Corner {
    Real at[4];
  } of[4];

  INLINE Fragment(const Real* tile, bool) {
    FOR_UNROLLED(other, 4) of[other] = reinterpret_cast<const Corner*>(tile)[4 * other + threadIdx.x % 4];
  }

  INLINE void add_product(const Operand& a, Tile& sum) const {
    FOR_UNROLLED(other, 4) FOR_UNROLLED(k, 2) FOR_UNROLLED(r, 4) {
      sum.at[r] += a.of[other].at[(r & 2) + k] * of[other].at[2 * k + r % 2];
    }
  }
};

#endif

// The matrices of a field are [tile of points][slot][tile of nodes].
template <class F>
INLINE Fragment fragment(const Real* numbers, int points, int slot, int nodes, bool transposes) {
  const int tile = (points * F::SLOTS + slot) * tiles_of(F::NODES) + nodes;
  return Fragment(numbers + F::FIRST_NUMBER + tile * MATRIX_TILE, transposes);
}

INLINE int column(int tile, int r) { return 8 * tile + r % 2 * 4 + threadIdx.x % 4; }

// The node numbers in a thread's share of some tiles. With one branch around them all, the loads
// overlap.
template <class F, int TILES>
struct Nodes {
  u32 at[at_least_one(TILES)][4];

  INLINE Nodes(const FieldView& field, const u64* columns, const Site* sites, int first_tile) {
    const auto local = [&](int tile, int r) {
      return int(columns[2 * (first_tile + tile) + r % 2] >> threadIdx.x % 4 * 16) & 0xffff;
    };
    if (field.table) {
      FOR_UNROLLED_IF(UNROLL_NODES, tile, TILES) FOR_UNROLLED(r, 4) {
        at[tile][r] = __ldg(field.table + u64(sites[r / 2].item) * F::NODES + local(tile, r));
      }
    } else {
      FOR_UNROLLED_IF(UNROLL_NODES, tile, TILES) FOR_UNROLLED(r, 4) {
        at[tile][r] = node_in_block<F>(field, sites[r / 2].item, local(tile, r));
      }
    }
  }
};

constexpr int IN_TILES = IN > 0 ? tiles_of(Source::NODES) : 0;
constexpr int OUT_TILES = OUT > 0 ? tiles_of(Target::NODES) : 0;

// What a warp does with 16 cells. Those past the launch's last repeat it, and write nothing.
struct Cells {
  const Launch& launch;
  const Real* numbers;
  Site sites[2];
  bool is_real[2];

  INLINE Cells(const Launch& launch, const Real* numbers, u32 own)
      : launch(launch),
        numbers(numbers),
        sites{Site(launch, numbers, item(launch, own)), Site(launch, numbers, item(launch, own + 8))},
        is_real{own < launch.n_items, own + 8 < launch.n_items} {}

  static INLINE u32 item(const Launch& launch, u32 offset) {
    return u32(launch.first_item) + min(offset, u32(launch.n_items) - 1);
  }

  INLINE Tile gathered(const u32* nodes, int component) const {
    Tile values;
    FOR_UNROLLED(r, 4) values.at[r] = gather(launch, nodes[r], component);
    return values;
  }

  INLINE Tile gathered_anew(int tile, int component) const {
    return gathered(Nodes<Source, 1>(launch.source, SOURCE_COLUMNS, sites, tile).at[0], component);
  }

  // Runs the form at a tile of points.
  INLINE void apply_form(int tile, const CellValues* cell_values,
                         const Tile (*in_tiles)[at_least_one(Source::SLOTS)],
                         Tile (*out_tiles)[at_least_one(Target::SLOTS)]) const {
    FOR_UNROLLED_IF(UNROLL_POINTS, r, 4) {
      const int point = 8 * tile + 2 * (threadIdx.x % 4) + r % 2;
      Site site = sites[r / 2];
      site.point = min(point, POINTS - 1);
      FieldAtPoint in = {};
      if (Source::IDENTITY) gather_at_point(site, in);
      FOR_UNROLLED(c, IN) FOR_UNROLLED(s, Source::SLOTS) in[c][Source::slot(s)] = in_tiles[c][s].at[r];
      Real out[N_OUTPUTS];
      at_point(site, cell_values[r / 2], in, out);
      const bool counts = POINTS % 8 == 0 || point < POINTS;
      if (counts && is_real[r / 2]) {
        write_array(site, out);
        if (Target::IDENTITY) emit_at_point(site, out);
      }
      FOR_UNROLLED(c, OUT) FOR_UNROLLED(s, Target::SLOTS) {
        out_tiles[c][s].at[r] = counts ? out[c * OUTPUT_SLOTS + Target::slot(s)] : 0;
      }
    }
  }

  INLINE void scatter(const Tile (*y)[at_least_one(OUT)]) const {
    const Nodes<Target, OUT_TILES> nodes(launch.target, TARGET_COLUMNS, sites, 0);
    FOR_UNROLLED_IF(UNROLL_NODES, tile, OUT_TILES) FOR_UNROLLED(r, 4) {
      if (is_real[r / 2] && column(tile, r) < Target::NODES) {
        FOR_UNROLLED(c, OUT) emit(launch, nodes.at[tile][r], c, y[tile][c].at[r]);
      }
    }
  }

  INLINE void run() const {
    constexpr int HELD_TILES = HOLDS_SOURCE ? IN_TILES : 0;
    const Nodes<Source, HELD_TILES> nodes(launch.source, SOURCE_COLUMNS, sites, 0);
    Tile u[at_least_one(HELD_TILES)][at_least_one(IN)];
    FOR_UNROLLED_IF(UNROLL_NODES, tile, HELD_TILES) {
      FOR_UNROLLED(c, IN) u[tile][c] = gathered(nodes.at[tile], c);
    }
    const CellValues cell_values[2] = {for_cell(sites[0]), for_cell(sites[1])};
    Tile y[at_least_one(OUT_TILES)][at_least_one(OUT)] = {};

    PRAGMA(unroll 1) for (int points = 0; points < tiles_of(POINTS); points++) {
      Tile in[at_least_one(IN)][at_least_one(Source::SLOTS)] = {};
      FOR_UNROLLED_IF(UNROLL_NODES, tile, IN_TILES) {
        Operand values[at_least_one(IN)];
        FOR_UNROLLED(c, IN) values[c] = operand(HOLDS_SOURCE ? u[tile][c] : gathered_anew(tile, c));
        FOR_UNROLLED(s, Source::SLOTS) {
          const Fragment matrix = fragment<Source>(numbers, points, s, tile, false);
          FOR_UNROLLED(c, IN) matrix.add_product(values[c], in[c][s]);
        }
      }
      Tile out[at_least_one(OUT)][at_least_one(Target::SLOTS)];
      apply_form(points, cell_values, in, out);
      FOR_UNROLLED(s, Target::SLOTS) {
        Operand terms[at_least_one(OUT)];
        FOR_UNROLLED(c, OUT) terms[c] = operand(out[c][s]);
        FOR_UNROLLED_IF(UNROLL_NODES, tile, OUT_TILES) {
          const Fragment matrix = fragment<Target>(numbers, points, s, tile, REUSES_MATRICES);
          FOR_UNROLLED(c, OUT) matrix.add_product(terms[c], y[tile][c]);
        }
      }
    }

    if (!SERIAL_SCATTER) return scatter(y);
    // Where a cell may list a node twice, its threads take turns, to fix the order of the sums.
    for (int turn = 0; turn < 4; turn++) {
      if (threadIdx.x % 4 == turn) scatter(y);
      __syncwarp();
    }
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    run(const __grid_constant__ Launch launch) {
  extern __shared__ __align__(16) Real shared[];
  if (NUMBERS_IN_SHARED) {
    for (int i = threadIdx.x; i < N_NUMBERS * sizeof(Real) / 16; i += THREADS) {
      reinterpret_cast<uint4*>(shared)[i] = __ldg(reinterpret_cast<const uint4*>(launch.numbers) + i);
    }
    __syncthreads();
  }
  const u32 warp = (blockIdx.x * THREADS + threadIdx.x) / 32, n_warps = gridDim.x * (THREADS / 32);
  for (u32 first = 16 * warp; first < launch.n_items; first += 16 * n_warps) {
    Cells(launch, NUMBERS_IN_SHARED ? shared : launch.numbers, first + threadIdx.x % 32 / 4).run();
  }
}
