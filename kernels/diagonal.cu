// The diagonals of the cell matrices, by sum factorisation.
//
// An entry is the sum over points and pairs of slots (i, j) of D_ij phi_i phi_j, where slot 0 is
// a shape function's value and slot 1 + d its derivative along d. Along each direction the factor
// phi_i phi_j is a 1D shape function times itself with 0, 1 or 2 derivatives taken: the pair's
// "order" there. So each sweep contracts with one of three matrices, and adds up the terms whose
// orders in the remaining directions agree.

constexpr int P = Target::NODES;
constexpr int PAIRS = (DIM + 1) * (DIM + 2) / 2;  // i <= j, with j slowest
constexpr int MAX_ORDER = USED_PAIRS == 1 ? 0 : 2;
constexpr int MAX_ORDER_X = DIM > 1 ? MAX_ORDER : 0, MAX_ORDER_Y = DIM > 2 ? MAX_ORDER : 0;

struct Tables {
  Rule rule;
  Matrix<P, Q, Target::VALUE_SYMMETRY> order_0;
  Matrix<P, Q, Target::SLOPE_SYMMETRY> order_1;
  Matrix<P, Q, Target::VALUE_SYMMETRY> order_2;

  INLINE Line<P> contract(int order, const Line<Q>& line) const {
    return order == 0 ? order_0 * line : order == 1 ? order_1 * line : order_2 * line;
  }
};

constexpr int order_along(int direction, int i, int j) {
  return (i == 1 + direction) + (j == 1 + direction);
}

// One tile for each pair of orders with a sum of up to two.
constexpr int tile_of(int order_x, int order_y) { return order_x + order_y * (7 - order_y) / 2; }

// The sum of the terms with the given orders across the line, contracted along it.
INLINE Line<P> contract_terms(const Tables& tables, const Line<Q>* terms, int order_x, int order_y) {
  Line<P> sum = Line<P>::zero();
  FOR_UNROLLED(j, DIM + 1) FOR_UNROLLED(i, DIM + 1) {
    const int pair = j * (j + 1) / 2 + i;
    if (i <= j && (USED_PAIRS >> pair & 1) && (DIM < 2 || order_along(0, i, j) == order_x) &&
        (DIM < 3 || order_along(1, i, j) == order_y)) {
      sum = sum + tables.contract(order_along(LAST, i, j), terms[pair]);
    }
  }
  return sum;
}

INLINE void component_diagonal(const Block& block, const Tables& tables,
                               const Nodes<Target>& nodes, int component) {
  block.sweep<LAST, Q, Q>([&](auto track) {
    const Site site(block, tables.rule, track);
    const LineValues line_values = along_line(site);
    Line<Q> terms[PAIRS];
    FOR_UNROLLED_IF(UNROLL_POINTS, k, Q) {
      const FieldAtPoint no_field = {};
      Real out[N_OUTPUTS];
      at_point(site, line_values, k, no_field, out);
      FOR_UNROLLED(pair, PAIRS) terms[pair][k] = out[component * PAIRS + pair];
    }
    if (DIM == 1) {
      return nodes.scatter(block.launch, track, component, 0, contract_terms(tables, terms, 0, 0));
    }
    FOR_UNROLLED(y, MAX_ORDER_Y + 1) FOR_UNROLLED(x, MAX_ORDER_X + 1) {
      if (x + y <= 2) track.store(tile_of(x, y), contract_terms(tables, terms, x, y));
    }
  });
  if constexpr (DIM > 1) {
    block.turn();
    block.sweep_tiles<0, DIM == 3 ? Q : P, P>([&](auto track) {
      FOR_UNROLLED(y, MAX_ORDER_Y + 1) {
        Line<P> sum = Line<P>::zero();
        FOR_UNROLLED(x, MAX_ORDER_X + 1) {
          if (x + y <= 2) sum = sum + tables.contract(x, track.template load<Q>(tile_of(x, y)));
        }
        track.store(tile_of(0, y), sum);
      }
    });
    block.turn();
    block.sweep<1, P, P>([&](auto track) {
      Line<P> sum = DIM == 2 ? track.template load<P>(0) : Line<P>::zero();
      FOR_UNROLLED(y, DIM == 3 ? MAX_ORDER_Y + 1 : 0) {
        sum = sum + tables.contract(y, track.template load<Q>(tile_of(0, y)));
      }
      nodes.scatter(block.launch, track, component, 0, sum);
    });
  }
  nodes.finish_scatter(block, component, 0);
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    run(const __grid_constant__ Launch launch, const __grid_constant__ Tables tables) {
  OwnTiles own_tiles;
  OwnStaged own_staged;
  let_next_launch_start();
  const Block block(launch, own_tiles, own_staged);
  Nodes<Target> nodes;
  nodes.read(block, launch.target);
  stage_cell_arrays(block);
  nodes.clear_ahead(launch);
  // Unrolled, so that each component computes only its own outputs of the point function.
  FOR_UNROLLED(component, Target::COMPONENTS) {
    __syncthreads();
    component_diagonal(block, tables, nodes, component);
  }
}
