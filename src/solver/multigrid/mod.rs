//! Builds the levels: lower degrees down to one, then aggregates, then a dense inverse.

mod aggregation;
mod coarse;
mod cycle;
mod spectrum;

use std::sync::Arc;

use rayon::prelude::*;

use self::aggregation::Algebraic;
use self::coarse::{invert, not_positive, unknowns};
use self::cycle::{Assembled, Cycle, Direct, Level, MatrixFree, Transfer};
use super::aside::Aside;
use super::modes::rigid_motions;
use crate::backend::{DeviceMatrix, ElementType, MapArgs};
use crate::error::{Result, require};
use crate::operator::{Coefficients, Definition, Integrand, Interpolation, Operator, Setup};
use crate::space::{Algebra, ConstraintAction, Recipe, can_coarsen};

/// The most aggregates that get a dense inverse: one more level costs far less than a large one.
const MOST_DENSE_AGGREGATES: usize = 2500;

/// The entries that long constraint rows may add to the matrix of degree one, by default.
const MOST_FILL_PER_ROW: u128 = 100;
const MOST_FILL: u128 = 1 << 22;

const INVERT: Recipe = Recipe {
    name: "invert diagonal",
    vectors: "d",
    writes: &["if(d > 0, 1 / d, 0)"],
    sums: &["d < 0"],
    ..Recipe::EMPTY
};
const SHARES: Recipe = Recipe {
    name: "shares",
    vectors: "count w",
    writes: &["if(w, 1 / count, 0)"],
    ..Recipe::EMPTY
};

fn empty(smoothing_degree: usize, algebra: &Algebra) -> Result<Cycle> {
    Ok(Cycle {
        levels: Vec::new(),
        transfers: Vec::new(),
        direct: None,
        smoothing_degree,
        multiply: algebra.queue.matrix_kernel()?,
    })
}

fn on_level(
    definition: &Definition,
    setup: &Arc<Setup>,
    precision: ElementType,
) -> Result<Operator> {
    Operator::new(setup, Definition { precision, ..definition.clone() })
}

fn matrix_free_level(
    definition: &Definition,
    setup: &Arc<Setup>,
    algebra: &Algebra,
) -> Result<Level> {
    let (operator, weights) = (
        on_level(definition, setup, ElementType::F32)?,
        algebra.queue.zeros(setup.layout.n_entries(), ElementType::F32)?,
    );
    operator.bound().diagonal(&weights)?;
    setup.constrain(ConstraintAction::Zero, &weights)?;
    if algebra.run_now(&INVERT, MapArgs::new(&[&weights], &[&weights]))?[0] > 0.0 {
        return Err(not_positive());
    }
    Level::new(MatrixFree(operator), Some(setup.clone()), weights, algebra)
}

/// Whether it can be built, at a cost in proportion to the unknowns.
pub fn suits(setup: &Setup) -> bool {
    let most_fill = MOST_FILL_PER_ROW * setup.layout.n_entries() as u128 + MOST_FILL;
    can_coarsen(&setup.element) && setup.fill_from_constraints() <= most_fill
}

/// Smoothing alone.
pub fn one_level(
    definition: &Definition,
    setup: &Arc<Setup>,
    smoothing_degree: usize,
    algebra: &Algebra,
) -> Result<Cycle> {
    Ok(Cycle {
        levels: vec![matrix_free_level(definition, setup, algebra)?],
        ..empty(smoothing_degree, algebra)?
    })
}

/// Adds the levels above degree one. Returns the set-up and the matrix of degree one, and its level
/// if it is too large to invert. Each part has kernels to compile, so all are built side by side.
fn add_degrees(
    cycle: &mut Cycle,
    definition: &Definition,
    mut setup: Arc<Setup>,
    algebra: &Algebra,
) -> Result<(Arc<Setup>, Algebraic, Option<Level>)> {
    std::thread::scope(|scope| {
        let (queue, mut parts) = (&algebra.queue, Vec::new());
        let level = |setup: Arc<Setup>| {
            Aside::start(scope, move || matrix_free_level(definition, &setup, algebra))
        };
        while setup.element.degree() > 1 {
            queue.check_wanted()?;
            let (level, coarse) =
                (level(setup.clone()), setup.coarsened(definition.has_point_data())?);
            let fine = std::mem::replace(&mut setup, coarse.clone());
            let transfer = Aside::start(scope, move || {
                let shares = queue.zeros(fine.layout.n_entries(), ElementType::F32)?;
                Ok((Interpolation::new(&fine, &coarse, &shares)?, shares))
            });
            parts.push((level, transfer));
        }
        let is_large =
            setup.layout.n_entries() - setup.n_constrained() > algebra.queue.profile().most_dense;
        let linear = is_large.then(|| level(setup.clone()));
        let problem = {
            let _host = queue.host_bytes.reserve(algebraic_bytes(&setup))?;
            on_level(definition, &setup, ElementType::F64)
                .and_then(|operator| linear_problem(&operator, algebra))
        };
        for (level, transfer) in parts {
            let (level, (interpolation, shares)) = (level.finish()?, transfer.finish()?);
            algebra.run(&SHARES, MapArgs::new(&[&shares, &level.weights], &[&shares]))?;
            cycle.levels.push(level);
            cycle.transfers.push(Transfer::Degree(interpolation, shares));
        }
        Ok((setup, problem?, linear.map(Aside::finish).transpose()?))
    })
}

/// The matrix, its prolongation and that one's transpose, and the cell matrices in hand.
fn algebraic_bytes(setup: &Setup) -> u128 {
    let row_bytes = 12 * setup.element.reference().n_points(3) * setup.layout.components;
    let banded = setup.layout.n_entries() * (row_bytes * setup.layout.components.min(2) + 240);
    banded as u128 + 36 * setup.fill_from_constraints()
}

/// The definition's form must be positive.
pub fn all_levels(
    definition: &Definition,
    setup: &Arc<Setup>,
    smoothing_degree: usize,
    algebra: &Algebra,
) -> Result<Cycle> {
    let (mut cycle, queue) = (empty(smoothing_degree, algebra)?, &algebra.queue);
    require!(
        can_coarsen(&setup.element),
        "multigrid needs basis nodes that ascend from 0 to 1 and are symmetric"
    );
    let (setup, mut problem, mut linear_level) =
        add_degrees(&mut cycle, definition, setup.clone(), algebra)?;
    let _host = queue.host_bytes.reserve(algebraic_bytes(&setup))?;
    let mut linear = Some(setup);
    let mut most = algebra.queue.profile().most_dense;
    while unknowns(&problem).count() > most {
        most = most.min(MOST_DENSE_AGGREGATES);
        queue.check_wanted()?;
        match linear.take().and(linear_level.take()) {
            Some(level) => cycle.levels.push(level),
            None => {
                let inverse = |&entry: &f64| if entry > 0.0 { entry.recip() as f32 } else { 0.0 };
                let weights =
                    queue.upload(&problem.diagonal.iter().map(inverse).collect::<Vec<_>>())?;
                let matrix = DeviceMatrix::sparse(queue, &problem.matrix)?;
                let operator = Assembled { matrix, multiply: queue.matrix_kernel()? };
                cycle.levels.push(Level::new(operator, None, weights, algebra)?);
            }
        }
        let largest_eigenvalue = cycle.levels[cycle.levels.len() - 1].largest_eigenvalue;
        let Some((prolongation, restriction, coarser)) = problem.coarsened(largest_eigenvalue)
        else {
            return Ok(cycle);
        };
        cycle.transfers.push(Transfer::Aggregates(
            DeviceMatrix::sparse(queue, &prolongation)?,
            DeviceMatrix::sparse(queue, &restriction)?,
        ));
        problem = coarser;
        if problem.diagonal.iter().any(|&entry| entry < 0.0) {
            return Err(not_positive());
        }
    }
    let vector = || queue.zeros(problem.diagonal.len(), ElementType::F32);
    cycle.direct = Some(Direct {
        inverse: invert(queue, &problem)?,
        r: vector()?,
        between: vector()?,
        x: vector()?.into(),
        setup: linear,
    });
    Ok(cycle)
}

/// The assembled matrix of degree one, with its nodes' positions and rigid motions.
fn linear_problem(operator: &Operator, algebra: &Algebra) -> Result<Algebraic> {
    let (setup, matrix) = (operator.setup(), operator.bound().assemble()?);
    let (dim, layout, diagonal) = (setup.dim(), setup.layout, matrix.diagonal());
    if diagonal.iter().any(|&entry| entry < 0.0) {
        return Err(not_positive());
    }
    let buffer = algebra.queue.zeros(dim * layout.n_nodes, ElementType::F64)?;
    Integrand { setup, coefficients: Coefficients::default(), u: None, rule: None }
        .nodal_values("position")?
        .run(algebra, &buffer)?;
    let (coordinates, corner) = (algebra.queue.download::<f64>(&buffer)?, setup.some_corner()?);
    let (node_stride, axis_stride) =
        if layout.interleaved { (dim, 1) } else { (1, layout.n_nodes) };
    let position = |node: usize| {
        std::array::from_fn(|d| {
            corner
                .get(d)
                .map_or(0.0, |origin| coordinates[node * node_stride + d * axis_stride] - origin)
        })
    };
    let positions: Vec<[f64; 3]> = (0..layout.n_nodes).into_par_iter().map(position).collect();

    let motions = rigid_motions(dim, layout.components);
    let mode = |index: usize| {
        let (row, motion) = ((index / motions.len()) as u32, &motions[index % motions.len()]);
        let (c, position) = (layout.component(row), positions[layout.node(row) as usize]);
        motion.offset[c]
            + motion.slope[c * dim..][..dim]
                .iter()
                .zip(position)
                .map(|(slope, x)| slope * x)
                .sum::<f64>()
    };
    let modes = (0..layout.n_entries() * motions.len()).into_par_iter().map(mode).collect();
    Ok(Algebraic { matrix, diagonal, layout, positions, modes })
}
