//! Builds the levels: lower degrees down to one, then aggregates, then a factorisation.

mod aggregates;
mod aggregation;
mod algebraic;
mod cycle;
mod degrees;
mod design;
mod direct;
mod loops;
mod smoothing;
mod spectrum;

use std::sync::Arc;

use self::aggregation::{Aggregation, Coarsened};
use self::algebraic::{Algebraic, Nodes, diagonal_of};
pub use self::cycle::Cycle;
use self::cycle::{Assembled, Level, Transfer, Unknowns};
use self::degrees::{Degree, KeptOperator};
pub use self::design::{Design, is_slender};
use self::direct::Elimination;
use self::loops::PlaceEntries;
pub use self::smoothing::Smoothing;
use super::aside::Aside;
use crate::backend::{BlockMatrix, Buffer, ElementType, LoopSource, MapArgs};
use crate::error::{Error, Reason, Result, require};
use crate::operator::{Definition, MatrixAssembler, OPERATOR_LOOPS, Setup};
use crate::space::{Algebra, Expected, Recipe, SPACE_LOOPS, can_coarsen};

/// All that a hierarchy runs.
pub const MULTIGRID_LOOPS: [&LoopSource; 3] = [&SPACE_LOOPS, &OPERATOR_LOOPS, &loops::SOURCE];

/// The entries that long constraint rows may add to the matrix of degree one, by default.
const MOST_FILL_PER_ROW: u128 = 100;
const MOST_FILL: u128 = 1 << 22;

/// A level is factorised if it has at most so many unknowns, and that takes at most so many
/// operations. One more level usually costs far less than a large factorisation.
const MOST_DIRECT: (usize, f64) = (8000, 2e8);
/// In a slender body each level costs many iterations, and a factorisation is cheap for its size.
const MOST_SLENDER_DIRECT: (usize, f64) = (700_000, 4e11);

/// Aggregates are found anew once one row has grown by this factor beside another.
const MOST_DRIFT: f64 = 30.0;

const INVERT: Recipe = Recipe {
    name: "invert diagonal",
    vectors: "d",
    writes: &["if(d > 0, 1 / d, 0)"],
    sums: &["d < 0"],
    ..Recipe::EMPTY
};
const DRIFT: Recipe = Recipe {
    name: "diagonal drift",
    vectors: "d was",
    sums: &["abs((d > 0) - (was > 0))"],
    maxima: &["if(was > 0, d / was, 0)", "if(d > 0, was / d, 0)"],
    ..Recipe::EMPTY
};

pub fn expected() -> Vec<Expected> {
    let own = [
        Expected::Recipe(&INVERT, "c>c"),
        Expected::Recipe(&DRIFT, "dd"),
        Expected::Combination(">s"),
    ];
    [
        &own,
        degrees::EXPECTED,
        spectrum::EXPECTED,
        algebraic::EXPECTED,
        design::EXPECTED,
        cycle::EXPECTED,
    ]
    .concat()
}

/// What multigrid says of an operator that is not positive.
fn not_positive() -> Error {
    Error::Invalid(
        "the operator is indefinite, so CG and multigrid cannot be used. Check that the \
         coefficients are positive and the quadrature has enough points; if it is meant to be \
         indefinite, choose MINRES"
            .into(),
    )
    .because(Reason::NotPositive)
}

/// Writes the weights, and tells whether no entry was negative.
fn inverse_diagonal(diagonal: &Buffer, weights: &Buffer, algebra: &Algebra) -> Result<bool> {
    Ok(algebra.run_now(&INVERT, MapArgs::new(&[diagonal], &[weights]))?[0] == 0.0)
}

fn converted(
    matrix: &BlockMatrix,
    precision: ElementType,
    algebra: &Algebra,
) -> Result<BlockMatrix> {
    let values = algebra.queue.zeros(matrix.values.length(), precision)?;
    algebra.combine(&[(1.0, &matrix.values)], 0.0, &values)?;
    Ok(BlockMatrix { pattern: matrix.pattern.clone(), values, ..*matrix })
}

fn in_precision(
    matrix: BlockMatrix,
    precision: ElementType,
    algebra: &Algebra,
) -> Result<BlockMatrix> {
    if matrix.values.element() == precision {
        return Ok(matrix);
    }
    converted(&matrix, precision, algebra)
}

fn has_room_for_matrix(setup: &Setup) -> bool {
    3 * setup.assembled_bytes() < setup.queue.device_bytes.free()
}

/// Whether it can be built, at a cost in proportion to the unknowns.
pub fn suits(setup: &Setup) -> bool {
    let most_fill = MOST_FILL_PER_ROW * setup.layout.n_entries() as u128 + MOST_FILL;
    can_coarsen(&setup.element) && setup.fill_from_constraints() <= most_fill
}

/// All of a cycle that stays the same when the operator's coefficients or its nodes change.
pub struct Hierarchy {
    pub design: Design,
    /// From the finest, as far as they have been built.
    degrees: Vec<Arc<Degree>>,
    /// For the last degree.
    assembler: Option<MatrixAssembler>,
    to_assemble: KeptOperator,
    aggregations: Vec<Kept>,
    /// The patterns take about as much as the matrix, so a full device frees them as it goes.
    has_room_to_keep: bool,
}

struct Kept {
    /// Of the finer level, when it was aggregated.
    diagonal: Arc<Buffer>,
    aggregation: Aggregation,
}

impl Hierarchy {
    pub fn new(design: Design) -> Self {
        Self {
            design,
            degrees: Vec::new(),
            assembler: None,
            to_assemble: KeptOperator::default(),
            aggregations: Vec::new(),
            has_room_to_keep: true,
        }
    }

    /// Takes up the set-up's present nodes, and returns the finest degree.
    fn follow(&mut self, setup: &Arc<Setup>) -> Arc<Degree> {
        if self.degrees.is_empty() {
            let finest =
                if self.design.keeps_rule { setup.clone() } else { setup.with_least_rule() };
            self.degrees.push(Degree::new(finest));
        }
        self.degrees.iter().for_each(|degree| degree.setup.follow_nodes_of(setup));
        self.degrees[0].clone()
    }

    /// Smoothing alone.
    pub fn one_level(
        &mut self,
        definition: &Definition,
        setup: &Arc<Setup>,
        smoothing: Smoothing,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        let mut cycle = Cycle::new(smoothing);
        let finest = self.follow(setup);
        cycle.levels.push(finest.level(definition, self.design.precision, algebra)?);
        Ok(cycle)
    }

    /// The definition's form must be positive.
    pub fn all_levels(
        &mut self,
        definition: &Definition,
        setup: &Arc<Setup>,
        smoothing: Smoothing,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        require!(
            can_coarsen(&setup.element),
            "multigrid needs basis nodes that ascend from 0 to 1 and are symmetric"
        );
        let precision = self.design.precision;
        let mut degree = self.follow(setup);
        // Each part has kernels to compile, so all are built side by side.
        std::thread::scope(|scope| {
            scope.spawn(|| algebra.queue.compile_loops(&MULTIGRID_LOOPS));
            let level = |degree: Arc<Degree>| {
                Aside::start(scope, move || degree.level(definition, precision, algebra))
            };
            let mut parts = Vec::new();
            loop {
                let has_matrix =
                    degree.setup.element.degree() == 1 && algebra.queue.profile().prefers_matrices;
                let smoother = (!has_matrix).then(|| level(degree.clone()));
                let Some(coarse) = self.degree_below(parts.len())? else {
                    return self.finish(smoother, parts, definition, smoothing, algebra);
                };
                let (fine, lower) = (std::mem::replace(&mut degree, coarse.clone()), coarse);
                let transfer =
                    Aside::start(scope, move || fine.interpolate_from(&lower, precision));
                parts.push((smoother.expect("its degree is above one"), transfer));
            }
        })
    }

    /// `None` if the degree at this depth is the one to assemble.
    fn degree_below(&mut self, depth: usize) -> Result<Option<Arc<Degree>>> {
        let setup = self.degrees[depth].setup.clone();
        setup.queue.check_wanted()?;
        if depth + 1 == self.degrees.len() {
            let degree = setup.element.degree();
            let keeps_bending =
                self.design.is_slender && degree <= 3 && has_room_for_matrix(&setup);
            if self.assembler.is_some() || degree == 1 || keeps_bending {
                return Ok(None);
            }
            self.degrees.push(Degree::new(setup.coarsened(self.design.has_point_data)?));
        }
        Ok(Some(self.degrees[depth + 1].clone()))
    }

    /// `last` is any level of the degree to assemble, and `higher` has the others with their transfers.
    fn finish(
        &mut self,
        last: Option<Aside<Level>>,
        higher: Vec<(Aside<Level>, Aside<()>)>,
        definition: &Definition,
        smoothing: Smoothing,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        let problem = self.assemble(definition, algebra);
        let coarse = problem.and_then(|problem| self.below(problem, last, algebra));
        if !self.has_room_to_keep {
            self.aggregations.clear();
        }
        let mut cycle = Cycle::new(smoothing);
        for (degree, (level, interpolation)) in self.degrees.iter().zip(higher) {
            let level = level.finish()?;
            interpolation.finish()?;
            cycle.transfers.push(degree.transfer(&level, algebra)?);
            cycle.levels.push(level);
        }
        let mut coarse = coarse?;
        cycle.levels.append(&mut coarse.levels);
        cycle.transfers.append(&mut coarse.transfers);
        cycle.direct = coarse.direct.take();
        cycle.is_slender = self.design.is_slender;
        Ok(cycle)
    }

    fn assembled_setup(&self) -> Arc<Setup> {
        self.degrees[self.degrees.len() - 1].setup.clone()
    }

    fn assemble(&mut self, definition: &Definition, algebra: &Algebra) -> Result<Algebraic> {
        let setup = &self.assembled_setup();
        self.has_room_to_keep &= has_room_for_matrix(setup);
        let Self { assembler, to_assemble, .. } = self;
        let problem = std::thread::scope(|scope| {
            let nodes = Aside::start(scope, || Nodes::of(setup, algebra));
            let operator = Aside::start(scope, || to_assemble.following(definition.clone(), setup));
            let assembler = match assembler {
                Some(assembler) => assembler,
                unbuilt => unbuilt.insert(MatrixAssembler::new(setup)?),
            };
            let matrix = assembler.assemble(&operator.finish()?.lock().bound(), algebra)?;
            let diagonal = diagonal_of(&algebra.queue, &matrix)?;
            Algebraic::new(matrix, diagonal, nodes.finish()?, algebra)
        });
        self.assembler.take_if(|_| !self.has_room_to_keep);
        problem
    }

    /// The levels from the assembled degree down. `first` smooths that one without its matrix.
    fn below(
        &mut self,
        mut problem: Algebraic,
        mut first: Option<Aside<Level>>,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        let (precision, queue) = (self.design.precision, &algebra.queue);
        let (most_unknowns, most_flops) =
            if self.design.is_slender { MOST_SLENDER_DIRECT } else { MOST_DIRECT };
        let mut cycle = Cycle::default();
        loop {
            let (depth, layout) = (cycle.levels.len(), problem.nodes.layout);
            let setup = (depth == 0).then(|| self.assembled_setup());
            let unknowns = || Unknowns::new(layout, setup.clone(), precision, algebra);
            let is_kept = self.keeps_aggregates(depth, &problem, algebra)?;
            if !is_kept
                && problem.n_unknowns <= most_unknowns
                && let Some(elimination) = Elimination::within(queue, &problem, most_flops)?
            {
                let unknowns = unknowns()?;
                cycle.direct =
                    Some((elimination.factorise(&problem, precision, algebra)?, unknowns));
                return Ok(cycle);
            }
            if !is_kept
                && let Some(aggregation) =
                    Aggregation::new(queue, &problem, self.design.is_slender)?
            {
                self.aggregations.push(Kept { diagonal: problem.diagonal.clone(), aggregation });
            }
            cycle.levels.push(match first.take() {
                Some(level) => level.finish()?,
                None => assembled_level(&problem, unknowns()?, precision, algebra)?,
            });
            let Some(Kept { aggregation, .. }) = self.aggregations.get(depth) else {
                return Ok(cycle);
            };
            let fine_values = problem.matrix.values.length();
            let Coarsened { prolongation, restriction, problem: coarser } =
                aggregation.coarsen(problem, cycle.levels[depth].largest_eigenvalue, algebra)?;
            cycle.transfers.push(Transfer::Aggregates {
                is_cheap: 4 * coarser.matrix.values.length() <= fine_values,
                prolongation: in_precision(prolongation, precision, algebra)?,
                restriction: in_precision(restriction, precision, algebra)?,
            });
            problem = coarser;
        }
    }

    /// Whether those at a depth still suit its matrix. If not, they go with all below them.
    fn keeps_aggregates(
        &mut self,
        depth: usize,
        problem: &Algebraic,
        algebra: &Algebra,
    ) -> Result<bool> {
        let Some(kept) = self.aggregations.get(depth) else { return Ok(false) };
        let found =
            algebra.run_now(&DRIFT, MapArgs::new(&[&problem.diagonal, &kept.diagonal], &[]))?;
        let [n_changed, growth, fall] = found[..] else { unreachable!() };
        let suits = n_changed == 0.0 && growth * fall <= MOST_DRIFT;
        if !suits {
            self.aggregations.truncate(depth);
        }
        Ok(suits)
    }
}

fn assembled_level(
    problem: &Algebraic,
    unknowns: Unknowns,
    precision: ElementType,
    algebra: &Algebra,
) -> Result<Level> {
    let layout = problem.nodes.layout;
    let weights = algebra.queue.zeros(layout.n_entries(), precision)?;
    let place = PlaceEntries {
        from: problem.diagonal.reals(),
        to: weights.reals(),
        strides: layout.strides(),
        size: layout.components,
    };
    algebra.queue.for_each(weights.length(), &place)?;
    inverse_diagonal(&weights, &weights, algebra)?;
    let operator = Assembled { matrix: converted(&problem.matrix, precision, algebra)?, layout };
    Level::new(operator, unknowns, weights, algebra)
}
