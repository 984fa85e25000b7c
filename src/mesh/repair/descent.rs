//! Finds small moves of the free nodes that meet the cells' goals.
//!
//! Gauss-Newton steps minimise
//!
//! ```text
//! energy = sum over the nodes of  cost |move|^2  +  penalty * sum over the cells of  shortfall^2
//! ```
//!
//! for a growing penalty. A node that no shortfall depends on never moves.

use super::CellGoal;
use super::goal::Row;
use super::zone::{Footing, FreeNode};
use crate::element::{Point, dot};
use crate::error::Result;

/// How much dearer a move is on a surface than inside.
const SURFACE_COST: f64 = 100.0;
/// And a slide in a plane.
const SLIDE_COST: f64 = 4.0;
/// A low one first, since a high one makes the steps short while the shortfalls keep changing.
const PENALTIES: [f64; 2] = [1e1, 1e3];
/// A step that gains less than this share of the energy is the last for its penalty.
const LEAST_GAIN: f64 = 0.02;
const MAX_RAISES: usize = 3;
const MAX_STEPS: usize = 20;
const MAX_HALVINGS: i32 = 10;
const MAX_CG_ITERATIONS: usize = 40;
/// A move that costs less than this share of the dearest is a remnant of earlier steps.
const NEGLIGIBLE: f64 = 1e-6;

/// The move of each node, starting from `moves`. `size` is a length of the invalid cell.
pub fn moves(
    goals: &mut [CellGoal],
    nodes: &[FreeNode],
    size: f64,
    mut moves: Vec<Point>,
    go_on: &impl Fn() -> Result<()>,
) -> Result<Vec<Point>> {
    let cost = |node: &FreeNode| match node.place {
        Footing::Inside => 1.0,
        Footing::Flat { .. } => SLIDE_COST,
        Footing::Surface | Footing::Pinned => SURFACE_COST,
    };
    let costs: Vec<_> = nodes.iter().map(|node| cost(node) / (size * size)).collect();
    for penalty in PENALTIES {
        Energy { goals, nodes, costs: &costs, penalty }.minimise(&mut moves, go_on)?;
    }
    for _ in 0..MAX_RAISES {
        let raised = goals.iter_mut().map(|goal| goal.allow_for_dip(&moves));
        if raised.filter(|&is_raised| is_raised).count() == 0 {
            break;
        }
        Energy { goals, nodes, costs: &costs, penalty: PENALTIES[1] }
            .minimise(&mut moves, go_on)?;
    }
    let prices: Vec<_> = moves.iter().zip(&costs).map(|(&by, cost)| cost * dot(by, by)).collect();
    let least = NEGLIGIBLE * prices.iter().copied().fold(0.0, f64::max);
    let kept = moves.into_iter().zip(prices);
    Ok(kept.map(|(by, price)| if price > least { by } else { [0.0; 3] }).collect())
}

struct Energy<'a> {
    goals: &'a [CellGoal<'a>],
    nodes: &'a [FreeNode],
    costs: &'a [f64],
    penalty: f64,
}

impl Energy<'_> {
    fn at(&self, moves: &[Point]) -> f64 {
        let shortfalls = self.goals.iter().flat_map(|goal| goal.shortfalls(moves));
        let squares: f64 = shortfalls.map(|(_, shortfall)| shortfall * shortfall).sum();
        inner(moves, &scaled(moves, self.costs)) + self.penalty * squares
    }

    fn minimise(&self, moves: &mut Vec<Point>, go_on: &impl Fn() -> Result<()>) -> Result<()> {
        let mut energy = self.at(moves);
        for _ in 0..MAX_STEPS {
            go_on()?;
            let step = self.step(moves);
            let trials = (0..MAX_HALVINGS).map(|k| plus(moves, 0.5f64.powi(k), &step));
            let mut trials = trials.map(|trial| (self.at(&trial), trial));
            let Some((lower, better)) = trials.find(|trial| trial.0 < energy) else { break };
            *moves = better;
            if energy - lower < LEAST_GAIN * energy {
                break;
            }
            energy = lower;
        }
        Ok(())
    }

    /// Solves `(C + penalty S^T S) step = penalty S^T shortfalls - C moves`, where `C` has the
    /// costs and `S` the slopes.
    fn step(&self, moves: &[Point]) -> Vec<Point> {
        let rows: Vec<_> =
            self.goals.iter().flat_map(|goal| goal.rows(self.nodes, moves)).collect();
        let add_rows = |mut sum: Vec<Point>, factor: &dyn Fn(&Row) -> f64| {
            for row in &rows {
                let factor = self.penalty * factor(row);
                for &(node, slope) in &row.slopes {
                    (0..3).for_each(|d| sum[node][d] += factor * slope[d]);
                }
            }
            sum
        };
        let times = |x: &[Point]| {
            let rise =
                |row: &Row| row.slopes.iter().map(|&(node, slope)| dot(slope, x[node])).sum();
            add_rows(scaled(x, self.costs), &rise)
        };
        let pull = scaled(moves, self.costs).into_iter().map(|pull| pull.map(|x| -x)).collect();
        let right = add_rows(pull, &|row| row.shortfall);
        // With this preconditioner the matrix is the identity plus one of low rank.
        let inverse_costs: Vec<_> = self.costs.iter().map(|cost| cost.recip()).collect();
        conjugate_gradients(times, &inverse_costs, right)
    }
}

fn conjugate_gradients(
    times: impl Fn(&[Point]) -> Vec<Point>,
    preconditioner: &[f64],
    mut residual: Vec<Point>,
) -> Vec<Point> {
    let mut solution = vec![[0.0; 3]; residual.len()];
    let mut direction = scaled(&residual, preconditioner);
    let mut square = inner(&residual, &direction);
    let tolerance = 1e-10 * square;
    for _ in 0..MAX_CG_ITERATIONS {
        if square <= tolerance {
            break;
        }
        let image = times(&direction);
        let length = square / inner(&direction, &image);
        solution = plus(&solution, length, &direction);
        residual = plus(&residual, -length, &image);
        let preconditioned = scaled(&residual, preconditioner);
        let next_square = inner(&residual, &preconditioned);
        direction = plus(&preconditioned, next_square / square, &direction);
        square = next_square;
    }
    solution
}

fn inner(a: &[Point], b: &[Point]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| dot(a, b)).sum()
}

fn scaled(vectors: &[Point], factors: &[f64]) -> Vec<Point> {
    vectors.iter().zip(factors).map(|(vector, factor)| vector.map(|x| factor * x)).collect()
}

/// `a + factor b`
fn plus(a: &[Point], factor: f64, b: &[Point]) -> Vec<Point> {
    a.iter().zip(b).map(|(a, b)| std::array::from_fn(|d| a[d] + factor * b[d])).collect()
}
