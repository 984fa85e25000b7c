//! Whether an operator's mass so outweighs its stiffness that coarse levels have nothing to correct,
//! as in a short time step.

use super::row_sizes::free_diagonal;
use crate::backend::{ElementType, MapArgs};
use crate::error::Result;
use crate::operator::BoundOperator;
use crate::space::{Algebra, ConstraintAction, Expected, OneComponent, Recipe};

/// With this share of each row's diagonal, Jacobi takes some 20 iterations, which cost about what
/// multigrid's five do.
const LEAST_SHARE: f64 = 0.1;

const MARGIN: Recipe = Recipe {
    name: "mass margin",
    vectors: "margin own force",
    writes: &["margin + if(own, force, -abs(force))"],
    sums: &["if(own, 1 - (force > 0), 0)"],
    ..Recipe::EMPTY
};
const SHORTFALLS: Recipe = Recipe {
    name: "mass shortfalls",
    vectors: "margin d",
    parameters: "share",
    sums: &["(margin < share * d) + (d < 0)"],
    ..Recipe::EMPTY
};

pub const EXPECTED: &[Expected] = &[Expected::Recipe(&MARGIN, "ddd>d")];

/// Only the mass resists a constant. In every row, that of the row's own component must meet a
/// force well above those of the others.
pub fn mass_dominates(operator: &BoundOperator, algebra: &Algebra) -> Result<bool> {
    let (setup, queue) = (operator.operator.setup(), &algebra.queue);
    // With fewer points than nodes, the mass does not resist some rough modes either.
    let is_reduced = setup.rule.n_points() <= setup.degree();
    if is_reduced || !operator.operator.has_mass() {
        return Ok(false);
    }
    let vector = || queue.zeros(setup.layout.n_entries(), ElementType::F64);
    let margin = vector()?;
    for component in 0..setup.layout.components {
        let (constant, force) = (vector()?, vector()?);
        let fill =
            OneComponent { values: constant.reals(), strides: setup.layout.strides(), component };
        queue.for_each(setup.layout.n_nodes, &fill)?;
        operator.add_terms(&constant, &force, 1.0)?;
        setup.constrain(ConstraintAction::Condense, &force)?;
        setup.constrain(ConstraintAction::Zero, &constant)?;
        let inputs = [&margin, &constant, &force];
        if algebra.run_now(&MARGIN, MapArgs::new(&inputs, &[&margin]))?[0] > 0.0 {
            return Ok(false);
        }
    }
    let inputs = [&margin, &free_diagonal(operator, algebra)?];
    let args = MapArgs::new(&inputs, &[]).with_parameters(&[LEAST_SHARE]);
    Ok(algebra.run_now(&SHORTFALLS, args)?[0] == 0.0)
}
