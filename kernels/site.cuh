// What the generated functions of a form can read and write at a line of quadrature points.

struct Rule {
  Real points[Q], weights[Q];
};

// The order of an array's numbers, slowest index first.
enum class Layout {
  Cell,         // cell, index
  ClientCell,   // the client's cell, index
  ClientPoint,  // the client's cell, its LANES points, index
  Point,        // group of LANES cells, point on a line, index, line, cell in the group
};

struct Site {
  const Launch& launch;
  const Rule& rule;
  const Real* staged;
  u64 cell;
  int a, b;

  INLINE Site(const Block& block, const Rule& rule, Track<LAST> track)
      : launch(block.launch),
        rule(rule),
        staged(block.staged + (FROM_VERTICES ? 0 : track.slot * STAGED_SIZE)),
        cell(block.cell(track.slot)),
        a(track.a),
        b(track.b) {}

  // `k` counts the points along the line.
  INLINE Real reference(int direction, int k) const {
    return rule.points[direction == LAST ? k : direction == 0 ? a : b];
  }

  INLINE Real line_weight() const {
    return (DIM > 1 ? rule.weights[a] : Real(1)) * (DIM > 2 ? rule.weights[b] : Real(1));
  }

  template <Layout LAYOUT, int WIDTH, int LANES>
  INLINE u64 offset(int index, int k) const {
    constexpr int LINES = power(Q, LAST);
    const int line = b * Q + a, point = k * LINES + line;
    if (LAYOUT == Layout::Cell) return cell * WIDTH + index;
    if (LAYOUT == Layout::Point) {
      const u64 row = (cell / LANES * Q + k) * WIDTH + index;
      return (row * LINES + line) * LANES + cell % LANES;
    }
    const u64 client_cell = __ldg(launch.client_cells + cell);
    return (LAYOUT == Layout::ClientCell ? client_cell : client_cell * LANES + point) * WIDTH + index;
  }

  template <class Stored, Layout LAYOUT, int WIDTH, int LANES>
  INLINE Real read(int array, int index, int k) const {
    const Stored* entry =
        static_cast<const Stored*>(launch.arrays[array]) + offset<LAYOUT, WIDTH, LANES>(index, k);
    // Stored point data is read once, so it should not push the vectors out of the cache.
    return LAYOUT == Layout::Point ? __ldcs(entry) : __ldg(entry);
  }

  template <class Stored, Layout LAYOUT, int WIDTH, int LANES>
  INLINE void write(int index, int k, Real value) const {
    static_cast<Stored*>(launch.target.values)[offset<LAYOUT, WIDTH, LANES>(index, k)] = value;
  }
};

// A field at one point: for each component the value, then the derivatives on the reference cell.
using FieldAtPoint = Real[at_least_one(Source::COMPONENTS)][DIM + 1];
