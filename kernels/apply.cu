// The cell kernel: gather, evaluate at the quadrature points, apply the form's point function,
// integrate, scatter. Either half is left out where Source or Target has no components.
//
// A field is interpolated along y, then x, then the last direction, which leaves each thread
// with one line of points. A COLLOCATED field is then differentiated at the points. A DIRECT one,
// for rules where that would lose accuracy, carries its derivatives through the interpolation.

template <class F>
constexpr int SLOPE_COLUMNS = F::COLLOCATED ? Q : F::NODES;

struct Tables {
  Rule rule;
  Matrix<Q, Source::NODES, Source::VALUE_SYMMETRY> value;
  Matrix<Q, SLOPE_COLUMNS<Source>, Source::SLOPE_SYMMETRY> slope;
  Matrix<Target::NODES, Q, Target::VALUE_SYMMETRY> value_transposed;
  Matrix<SLOPE_COLUMNS<Target>, Q, Target::SLOPE_SYMMETRY> slope_transposed;
};

// A field on one line of points. Its derivatives across the line are in the tiles.
template <class F>
struct OnLine {
  Line<Q> value[at_least_one(F::COMPONENTS)], slope[at_least_one(F::COMPONENTS)];
};

constexpr int value_tile(int component) { return component * TILES_PER_COMPONENT; }

// With collocation the last derivative across the line takes the values' place.
template <class F>
constexpr int slope_tile(int component, int direction) {
  return value_tile(component) + (F::COLLOCATED ? DIM - 2 - direction : 1 + direction);
}

// Sweeps that touch only tiles need not unroll their components.
#define FOR_COMPONENTS(c, F) FOR_UNROLLED_IF(ACROSS_CELLS || F::COMPONENTS == 1, c, F::COMPONENTS)

// Gathers and interpolates along all directions but the last.
template <class F>
INLINE void interpolate_across(const Block& block, const Tables& tables, const Nodes<F>& nodes) {
  constexpr int P = F::NODES;
  block.sweep<1, P, P>([&](auto track) {
    FOR_UNROLLED(c, F::COMPONENTS) {
      const Line<P> u = nodes.gather(block.launch, track.held, c);
      if constexpr (DIM == 2) {
        track.store(value_tile(c), u);
      } else {
        track.store(value_tile(c), tables.value * u);
        if constexpr (F::DIRECT) track.store(slope_tile<F>(c, 1), tables.slope * u);
      }
    }
  });
  block.turn();
  block.sweep_tiles<0, DIM == 3 ? Q : P, P>([&](auto track) {
    FOR_COMPONENTS(c, F) {
      if constexpr (F::DIRECT) {
        track.multiply(tables.slope, value_tile(c), slope_tile<F>(c, 0));
        if (DIM == 3) track.multiply(tables.value, slope_tile<F>(c, 1), slope_tile<F>(c, 1));
      }
      track.multiply(tables.value, value_tile(c), value_tile(c));
    }
  });
  block.turn();
}

// Differentiates values at the points along one direction, in place or into another tile.
template <class F, int DIRECTION>
INLINE void differentiate_across(const Block& block, const Tables& tables) {
  block.sweep_tiles<DIRECTION, Q, Q>([&](auto track) {
    FOR_COMPONENTS(c, F) track.multiply(tables.slope, value_tile(c), slope_tile<F>(c, DIRECTION));
  });
  block.turn();
}

template <class F>
INLINE void evaluate(const Block& block, const Tables& tables, const Nodes<F>& nodes,
                     OnLine<F>* lines) {
  constexpr bool GATHERED_HERE = F::IDENTITY || DIM == 1;
  if constexpr (!GATHERED_HERE) interpolate_across(block, tables, nodes);
  block.sweep<LAST, Q, Q>([&](auto track) {
    OnLine<F>& line = lines[track.held];
    FOR_UNROLLED(c, F::COMPONENTS) {
      const Line<F::NODES> u = GATHERED_HERE ? nodes.gather(block.launch, track.held, c)
                                             : track.template load<F::NODES>(value_tile(c));
      if constexpr (F::IDENTITY) {
        line.value[c] = u;
      } else {
        line.value[c] = tables.value * u;
      }
      if constexpr (F::COLLOCATED) {
        line.slope[c] = tables.slope * line.value[c];
        if (DIM > 1) track.store(value_tile(c), line.value[c]);
      } else if constexpr (F::DIRECT) {
        line.slope[c] = tables.slope * u;
        FOR_UNROLLED(d, LAST) track.multiply(tables.value, slope_tile<F>(c, d), slope_tile<F>(c, d));
      }
    }
  });
  if constexpr (F::COLLOCATED && DIM > 1) {
    block.turn();
    differentiate_across<F, 0>(block, tables);
    if constexpr (DIM == 3) differentiate_across<F, 1>(block, tables);
  }
}

INLINE void apply_form(const Block& block, const Rule& rule, const OnLine<Source>* in_lines,
                       OnLine<Target>* out_lines) {
  block.sweep<LAST, Q, Q>([&](auto track) {
    const Site site(block, rule, track);
    const LineValues line_values = along_line(site);
    const OnLine<Source>& in_line = in_lines[track.held];
    OnLine<Target>& out_line = out_lines[track.held];
    FOR_UNROLLED_IF(UNROLL_POINTS, k, Q) {
      FieldAtPoint in;
      FOR_UNROLLED(c, Source::COMPONENTS) {
        in[c][0] = in_line.value[c][k];
        if (Source::COLLOCATED || Source::DIRECT) {
          FOR_UNROLLED(d, LAST) in[c][1 + d] = track.at(slope_tile<Source>(c, d), k);
          in[c][DIM] = in_line.slope[c][k];
        }
      }
      Real out[N_OUTPUTS];
      at_point(site, line_values, k, in, out);
      write_array(site, k, out);
      FOR_UNROLLED(c, Target::COMPONENTS) {
        const Real* tested = out + c * (DIM + 1);
        if (Target::VALUES) out_line.value[c][k] = tested[0];
        if (Target::COLLOCATED || Target::DIRECT) {
          FOR_UNROLLED(d, LAST) track.at(slope_tile<Target>(c, d), k) = tested[1 + d];
          out_line.slope[c][k] = tested[DIM];
        }
      }
    }
  });
}

// The transpose of `interpolate_across`.
template <class F>
INLINE void integrate_across(const Block& block, const Tables& tables, const Nodes<F>& nodes) {
  constexpr int P = F::NODES;
  const auto contract = [&](auto track, int c, int direction) {
    Line<P> sum = tables.value_transposed * track.template load<Q>(value_tile(c));
    if constexpr (F::DIRECT) {
      sum = sum + tables.slope_transposed * track.template load<Q>(slope_tile<F>(c, direction));
    }
    return sum;
  };
  block.turn();
  block.sweep_tiles<0, DIM == 3 ? Q : P, P>([&](auto track) {
    FOR_COMPONENTS(c, F) {
      track.store(value_tile(c), contract(track, c, 0));
      if (F::DIRECT && DIM == 3) {
        track.multiply(tables.value_transposed, slope_tile<F>(c, 1), slope_tile<F>(c, 1));
      }
    }
  });
  block.turn();
  block.sweep<1, P, P>([&](auto track) {
    FOR_COMPONENTS(c, F) {
      const Line<P> u = DIM == 3 ? contract(track, c, 1) : track.template load<P>(value_tile(c));
      nodes.scatter(block.launch, track, c, value_tile(c), u);
    }
  });
}

template <class F, int DIRECTION>
INLINE void test_slopes_across(const Block& block, const Tables& tables) {
  block.sweep_tiles<DIRECTION, Q, Q>([&](auto track) {
    FOR_COMPONENTS(c, F) {
      const int tile = slope_tile<F>(c, DIRECTION);
      track.multiply(tables.slope_transposed, tile, tile);
    }
  });
}

// The transpose of `evaluate`.
template <class F>
INLINE void integrate(const Block& block, const Tables& tables, const Nodes<F>& nodes,
                      const OnLine<F>* lines) {
  constexpr bool SCATTERED_HERE = F::IDENTITY || DIM == 1;
  if constexpr (F::COLLOCATED && DIM > 1) {
    block.turn();
    test_slopes_across<F, 0>(block, tables);
    if constexpr (DIM == 3) test_slopes_across<F, 1>(block, tables);
    block.turn();
  }
  block.sweep<LAST, Q, Q>([&](auto track) {
    const OnLine<F>& line = lines[track.held];
    FOR_UNROLLED(c, F::COMPONENTS) {
      Line<Q> value = F::VALUES ? line.value[c] : Line<Q>::zero();
      if constexpr (F::COLLOCATED) {
        value = value + tables.slope_transposed * line.slope[c];
        FOR_UNROLLED(d, LAST) value = value + track.template load<Q>(slope_tile<F>(c, d));
      }
      Line<F::NODES> u;
      if constexpr (F::IDENTITY) {
        u = value;
      } else {
        u = F::VALUES || F::COLLOCATED ? tables.value_transposed * value : u.zero();
      }
      if constexpr (F::DIRECT) {
        u = u + tables.slope_transposed * line.slope[c];
        FOR_UNROLLED(d, LAST) {
          track.multiply(tables.value_transposed, slope_tile<F>(c, d), slope_tile<F>(c, d));
        }
      }
      if (SCATTERED_HERE) {
        nodes.scatter(block.launch, track, c, value_tile(c), u);
      } else {
        track.store(value_tile(c), u);
      }
    }
  });
  if constexpr (!SCATTERED_HERE) integrate_across(block, tables, nodes);
  for (int c = 0; c < F::COMPONENTS; c++) nodes.finish_scatter(block, c, value_tile(c));
}

template <class S, class T>
INLINE void apply_to_cells(const Block& block, const Tables& tables) {
  // The node numbers and the cell data are asked for together, so that their latencies overlap.
  Nodes<S> source_nodes;
  if constexpr (S::COMPONENTS > 0) source_nodes.read(block, block.launch.source);
  stage_cell_arrays(block);
  Nodes<T>::clear_ahead(block.launch);

  OnLine<S> in[lines_held(Q)];
  if constexpr (S::COMPONENTS > 0) evaluate(block, tables, source_nodes, in);
  constexpr bool TURNED = !ACROSS_CELLS && S::COMPONENTS > 0 && (S::COLLOCATED || !S::IDENTITY);
  if (STAGED_SIZE > 0 && !FROM_VERTICES && !TURNED) __syncthreads();

  OnLine<T> out[lines_held(Q)];
  apply_form(block, tables.rule, in, out);

  if constexpr (T::COMPONENTS > 0) {
    Nodes<T> target_nodes;
    if constexpr (SAME_NODES) {
      target_nodes.copy(source_nodes);
    } else {
      target_nodes.read(block, block.launch.target);
    }
    integrate(block, tables, target_nodes, out);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    run(const __grid_constant__ Launch launch, const __grid_constant__ Tables tables) {
  OwnTiles own_tiles;
  OwnStaged own_staged;
  let_next_launch_start();
  apply_to_cells<Source, Target>(Block(launch, own_tiles, own_staged), tables);
}
