//! Keeps the worst cell from getting worse.
//!
//! An energy is a sum, so it may buy many small gains with one bad cell, above all at a corner,
//! which Gauss points do not see. The cells that have come near the worst shape of the start then
//! get a penalty at the points where shapes are judged, and it stiffens until they have recovered.

use std::collections::BTreeSet;

use super::{Optimization, Optimizer, Phase};
use crate::element::Quadrature;
use crate::error::Result;
use crate::form::{MeshQuality, Metric, Target};
use crate::operator::{Coefficient, Coefficients, Operator, TargetChoice};
use crate::solver::guard::{self, dense_rule};
use crate::solver::{Ending, Solver};

/// The parameter by which the penalty's term is known.
const WEIGHT: &str = "_worst_weight";
/// Relative to the energy, round by round.
const WEIGHTS: [f64; 6] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5];
/// These are shares of the worst shape at the start. The penalty sets in below the first, since it
/// always yields a little. The second is good enough, and below the third the user is told.
const AIM: f64 = 1.005;
const ENOUGH: f64 = 0.9999;
const NOTABLE: f64 = 0.99;
/// A cell below this share may be the next to give way.
const AT_RISK: f64 = 1.5;
/// Where other sizes are asked for, keeping the shapes may cost this share of the energy's fall.
const AFFORDABLE: f64 = 0.1;

pub fn least(shapes: &[f64]) -> f64 {
    shapes.iter().copied().fold(1.0, f64::min)
}

impl Optimizer<'_> {
    pub(super) fn shapes(&self) -> Result<Vec<f64>> {
        let queue = &self.algebra.queue;
        self.setup
            .maps_at(&queue.download(&self.state.read())?)?
            .shape_measures(|| queue.check_wanted())
    }

    /// Follows a descent with `solver`. `floor` is the worst shape at the start.
    pub(super) fn keep_worst_cell(&mut self, floor: f64, solver: &mut Solver) -> Result<()> {
        let objective = &self.options.objective;
        // Such a target sets the shapes itself.
        if matches!(objective.target, TargetChoice::Jacobians(_)) {
            return Ok(());
        }
        let asks_for_sizes = objective.metric.measures_size()
            && !matches!(objective.target, TargetChoice::InitialSize);
        let free_state = self.state.read();
        let free = self.status.clone();
        let most_energy = free.energy + AFFORDABLE * (free.initial_energy - free.energy);
        let mut shapes = self.shapes()?;
        let free_worst = least(&shapes);
        let mut held = BTreeSet::new();
        for weight in WEIGHTS {
            if least(&shapes) >= ENOUGH * floor
                || self.status.ending == Some(Ending::IterationLimit)
            {
                break;
            }
            let at_risk = (0..).zip(&shapes).filter(|&(_, &shape)| shape < AT_RISK * floor);
            held.extend(at_risk.map(|(cell, _)| cell));
            let penalty = self.penalty(&Vec::from_iter(held.clone()), AIM * floor, weight)?;
            solver.operator.lock().replace_term(guard::WEIGHT, None);
            solver.operator.lock().replace_term(WEIGHT, Some(penalty));
            self.status.ending = None;
            self.status.ending = self.descend(Phase::Last, solver, &self.setup.clone(), None)?;
            if asks_for_sizes && self.status.energy > most_energy {
                self.state.replace(free_state);
                let Optimization { iterations, hessian_applies, .. } = self.status;
                self.status = Optimization { iterations, hessian_applies, ..free };
                self.warn_of_fall(floor, free_worst, "the sizes that were asked for need that");
                return Ok(());
            }
            shapes = self.shapes()?;
        }
        let cause = match self.status.ending {
            Some(Ending::Converged) => "it could not be restored",
            _ => "the optimisation has not converged",
        };
        self.warn_of_fall(floor, least(&shapes), cause);
        Ok(())
    }

    fn warn_of_fall(&mut self, from: f64, to: f64, cause: &str) {
        if to < NOTABLE * from {
            let warning = format!("the worst cell's shape fell from {from:.3} to {to:.3}: {cause}");
            self.status.warnings.push(warning);
        }
    }

    /// A term that grows as the shapes of `cells` fall below `aim`.
    fn penalty(&self, cells: &[u32], aim: f64, weight: f64) -> Result<Operator> {
        let dim = self.setup.dim();
        let degree = self.setup.degree();
        let count = (dim * degree).min(dense_rule(&self.setup).n_points());
        // Equal weights, since the corners matter most.
        let weights = vec![1.0 / count as f64; count];
        let setup =
            self.setup.on_cells(cells, Quadrature { weights, ..Quadrature::lobatto(count) })?;
        // A shape metric is about the inverse of the shape.
        let unit = self.target_volume / self.setup.n_cells() as f64 / aim;
        let mut coefficients = Coefficients::parameter(WEIGHT, weight * unit);
        coefficients.reserve("_aim", Coefficient::parameter(&[aim / dim as f64]))?;
        let size = if dim == 2 { "det(grad(u))" } else { "cbrt(det(grad(u)))^2" };
        let form = MeshQuality {
            factor: "0".into(),
            penalty: format!("{WEIGHT} * max(_aim * inner(grad(u), grad(u)) / {size} - 1, 0)^2"),
            ..MeshQuality::new(Metric::find(dim, "shape")?, Target::Size("1".into()))
        };
        Operator::of_mesh(&setup, form, coefficients, &self.state)
    }
}
