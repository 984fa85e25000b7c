// What both kernels for cells with dense bases use: where a cell's nodes and data lie.
//
// A field has some SLOTS: its value and its derivatives, or for a diagonal the products of two of
// those. Each has a matrix with a row for each point and a column for each node. With IDENTITY
// that is the unit matrix, and the points read or write the vector themselves.

// The order of an array's numbers, slowest index first.
enum class Layout {
  Cell,         // cell, index
  ClientCell,   // the client's cell, index
  ClientPoint,  // the client's cell, its GROUP points, index
  Point,        // GROUP cells, point, index, cell in the group
};

// One of a row of WIDTH numbers, at a place that the compiler knows. Neighbours share a wide load.
template <int WIDTH, class T>
INLINE T from_row(const T* row, int index) {
  constexpr int BYTES = WIDTH * sizeof(T) % 16 == 0 ? 16 : WIDTH * sizeof(T) % 8 == 0 ? 8 : 4;
  constexpr int COUNT = BYTES / sizeof(T);
  union {
    uint4 wide;
    uint2 narrow;
    T numbers[16 / sizeof(T)];
  } loaded;
  if (COUNT == 1) return __ldg(row + index);
  if (BYTES == 16) loaded.wide = __ldg(reinterpret_cast<const uint4*>(row) + index / COUNT);
  if (BYTES == 8) loaded.narrow = __ldg(reinterpret_cast<const uint2*>(row) + index / COUNT);
  return loaded.numbers[index % COUNT];
}

// A point of a cell, and what the generated functions of a form can read and write there.
struct Site {
  const Launch& launch;
  // The weights, and then the points.
  const Real* rule;
  u32 item;
  u64 cell;
  int point;

  INLINE Site(const Launch& launch, const Real* rule, u32 item)
      : launch(launch),
        rule(rule),
        item(item),
        cell(launch.cell_list ? __ldg(launch.cell_list + item) : item),
        point(0) {}

  INLINE Real weight() const { return rule[point]; }
  INLINE Real reference(int direction) const { return rule[POINTS + point * DIM + direction]; }

  template <Layout LAYOUT, int WIDTH, int GROUP>
  INLINE u64 offset(int index) const {
    if (LAYOUT == Layout::Cell) return cell * WIDTH + index;
    if (LAYOUT == Layout::Point) {
      return ((cell / GROUP * POINTS + point) * WIDTH + index) * GROUP + cell % GROUP;
    }
    const u64 client_cell = __ldg(launch.client_cells + cell);
    return (LAYOUT == Layout::ClientCell ? client_cell : client_cell * GROUP + point) * WIDTH + index;
  }

  template <class Stored, Layout LAYOUT, int WIDTH, int GROUP>
  INLINE Real read(int array, int index) const {
    const Stored* values = static_cast<const Stored*>(launch.arrays[array]);
    if (LAYOUT == Layout::Cell) return from_row<WIDTH>(values + cell * WIDTH, index);
    const Stored* entry = values + offset<LAYOUT, WIDTH, GROUP>(index);
    // Stored point data is read once, so it should not push the vectors out of the cache.
    return LAYOUT == Layout::Point ? __ldcs(entry) : __ldg(entry);
  }

  template <class Stored, Layout LAYOUT, int WIDTH, int GROUP>
  INLINE void write(int index, Real value) const {
    static_cast<Stored*>(launch.target.values)[offset<LAYOUT, WIDTH, GROUP>(index)] = value;
  }
};

// The components that go through the matrices.
constexpr int IN = Source::IDENTITY ? 0 : Source::COMPONENTS;
constexpr int OUT = Target::IDENTITY ? 0 : Target::COMPONENTS;

// A field at one point: for each component the value, then the derivatives on the reference cell.
using FieldAtPoint = Real[at_least_one(Source::COMPONENTS)][DIM + 1];

template <class F>
INLINE u32 node_in_block(const FieldView& field, u32 item, int local) {
  return (field.order ? __ldg(field.order + item) : item) * F::NODES + local;
}

template <class F>
INLINE u32 node_number(const FieldView& field, u32 item, int local) {
  return field.table ? __ldg(field.table + u64(item) * F::NODES + local)
                     : node_in_block<F>(field, item, local);
}

template <class F>
INLINE typename F::Value* entry(const FieldView& field, u32 node, int component) {
  char* first = static_cast<char*>(field.values) + component * field.component_bytes;
  return reinterpret_cast<typename F::Value*>(first + u64(node) * field.node_bytes);
}

INLINE Real gather(const Launch& launch, u32 node, int component) {
  return __ldg(entry<Source>(launch.source, node, component));
}

INLINE void emit(const Launch& launch, u32 node, int component, Real value) {
  Target::Value* target = entry<Target>(launch.target, node, component);
  if (OVERWRITE) {
    *target = value;
  } else {
    atomicAdd(target, Target::Value(Real(launch.scale) * value));
  }
}

// For a source with IDENTITY.
INLINE void gather_at_point(const Site& site, FieldAtPoint& in) {
  const u32 node = node_number<Source>(site.launch.source, site.item, site.point);
  FOR_UNROLLED(c, Source::COMPONENTS) in[c][0] = gather(site.launch, node, c);
}

// For a target with IDENTITY.
INLINE void emit_at_point(const Site& site, const Real* out) {
  const u32 node = node_number<Target>(site.launch.target, site.item, site.point);
  FOR_UNROLLED(c, Target::COMPONENTS) emit(site.launch, node, c, out[c * OUTPUT_SLOTS]);
}
