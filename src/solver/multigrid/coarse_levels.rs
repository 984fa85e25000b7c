//! The levels from the assembled degree down: aggregates, and at last a factorisation.

use std::sync::Arc;

use super::aggregates::Fabric;
use super::aggregation::{Aggregation, Coarsened};
use super::algebraic::Algebraic;
use super::cycle::{Assembled, Cycle, Level, Transfer, Unknowns};
use super::direct::Elimination;
use super::loops::PlaceEntries;
use super::{Design, converted, in_precision, inverse_diagonal};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::operator::Setup;
use crate::solver::aside::Aside;
use crate::space::{Algebra, Expected, Recipe};

/// A level is factorised if it has at most so many unknowns, and that takes at most so many
/// operations. One more level usually costs far less than a large factorisation.
const MOST_DIRECT: (usize, f64) = (8000, 2e8);
/// In a slender body each level costs many iterations, and a factorisation is cheap for its size.
const MOST_SLENDER_DIRECT: (usize, f64) = (700_000, 4e11);

/// Aggregates are found anew once one row has grown by this factor beside another.
const MOST_DRIFT: f64 = 30.0;

const DRIFT: Recipe = Recipe {
    name: "diagonal drift",
    vectors: "d was",
    sums: &["abs((d > 0) - (was > 0))"],
    maxima: &["if(was > 0, d / was, 0)", "if(d > 0, was / d, 0)"],
    ..Recipe::EMPTY
};

pub const EXPECTED: &[Expected] = &[Expected::Recipe(&DRIFT, "dd")];

pub struct CoarseLevels {
    design: Design,
    aggregations: Vec<KeptLevel>,
}

struct KeptLevel {
    /// Of the finer level, when it was aggregated.
    diagonal: Arc<Buffer>,
    aggregation: Aggregation,
}

impl CoarseLevels {
    pub fn new(design: Design) -> Self {
        Self { design, aggregations: Vec::new() }
    }

    /// The problem is on `setup`, and `first` is any level that smooths it without its matrix.
    pub fn build(
        &mut self,
        mut problem: Algebraic,
        setup: &Arc<Setup>,
        mut first: Option<Aside<Level>>,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        let (precision, queue) = (self.design.precision, &algebra.queue);
        let (most_unknowns, most_flops) =
            if self.design.is_slender { MOST_SLENDER_DIRECT } else { MOST_DIRECT };
        let fabric = match setup.shapes().are_hypercubes() {
            _ if self.design.is_slender => Fabric::Slender,
            true => Fabric::Bricks,
            false => Fabric::Unstructured,
        };
        let mut cycle = Cycle::default();
        loop {
            let (depth, layout) = (cycle.levels.len(), problem.nodes.layout);
            let unknowns =
                || Unknowns::new(layout, (depth == 0).then(|| setup.clone()), precision, algebra);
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
            if !is_kept && let Some(aggregation) = Aggregation::new(queue, &problem, fabric)? {
                self.aggregations
                    .push(KeptLevel { diagonal: problem.diagonal.clone(), aggregation });
            }
            cycle.levels.push(match first.take() {
                Some(level) => level.finish()?,
                None => assembled_level(&problem, unknowns()?, precision, algebra)?,
            });
            let Some(KeptLevel { aggregation, .. }) = self.aggregations.get(depth) else {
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
        let suits = n_changed == 0.0
            && growth * fall <= MOST_DRIFT
            && kept.aggregation.aggregates.suit(problem, algebra)?;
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
