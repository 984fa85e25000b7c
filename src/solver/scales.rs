//! What counts as small for a solution and its residual, where rows or components differ in size.

use super::row_sizes::Extent;
use super::stopping::hides_soft_rows;
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::operator::BoundOperator;
use crate::space::{Algebra, ComponentLabels, ConstraintAction, Expected, Recipe};

/// A label's whole part is the entry's component, and its fraction is noise.
const OF_COMPONENT: Recipe = Recipe {
    name: "component",
    vectors: "x label",
    parameters: "c",
    writes: &["if(floor(label) - c, 0, x)"],
    ..Recipe::EMPTY
};
const SHAKEN_OTHERS: Recipe = Recipe {
    name: "shaken other components",
    writes: &["if(floor(label) - c, x * (label - floor(label) - 0.5), 0)"],
    ..OF_COMPONENT
};

const SQUARES: Recipe = Recipe {
    name: "squares of components",
    vectors: "x label",
    parameters: "size",
    with: "c = floor(label); s = (x / size)^2;",
    sums: &[
        "if(c, 0, s)",
        "if(c - 1, 0, s)",
        "if(c - 2, 0, s)",
        "if(c - 3, 0, s)",
        "if(c - 4, 0, s)",
        "if(c - 5, 0, s)",
        "if(c - 6, 0, s)",
        "if(c - 7, 0, s)",
    ],
    ..Recipe::EMPTY
};
const _: () = assert!(SQUARES.sums.len() == crate::element::MAX_COMPONENTS);

pub const EXPECTED: &[Expected] = &[
    Expected::Recipe(&OF_COMPONENT, "ds>d"),
    Expected::Recipe(&SHAKEN_OTHERS, "ds>d"),
    Expected::Recipe(&SQUARES, "ds"),
];

/// How stiff the softest rows are.
pub struct Softness {
    overall: f64,
    /// For a field of several components, which may each have their own units.
    components: Option<(Vec<f64>, Buffer)>,
}

/// For one solution.
pub struct Scales {
    /// It would move the softest rows by the solution's size, in the component where that is least.
    pub least_force: f64,
    /// The solution's norm.
    pub size: f64,
    /// The components that are far smaller than the rest, and do not follow them, with their sizes.
    slight: Vec<(usize, f64)>,
}

fn part(
    algebra: &Algebra,
    recipe: &Recipe,
    x: &Buffer,
    labels: &Buffer,
    c: usize,
) -> Result<Buffer> {
    let part = algebra.queue.zeros(x.length(), ElementType::F64)?;
    algebra.run(recipe, MapArgs::new(&[x, labels], &[&part]).with_parameters(&[c as f64]))?;
    Ok(part)
}

/// Each component's norm. `size` is about the largest, which keeps the squares in range.
fn component_norms(algebra: &Algebra, x: &Buffer, labels: &Buffer, size: f64) -> Result<Vec<f64>> {
    let (inputs, size) = ([x, labels], [size.max(f64::MIN_POSITIVE)]);
    let squares = algebra.run_now(&SQUARES, MapArgs::new(&inputs, &[]).with_parameters(&size))?;
    Ok(squares.into_iter().map(|squares| size[0] * squares.sqrt()).collect())
}

impl Softness {
    /// `rows` is the extent of `row_sizes`.
    pub fn of(
        operator: &BoundOperator,
        row_sizes: &Buffer,
        rows: Extent,
        algebra: &Algebra,
    ) -> Result<Self> {
        let overall = rows.soft;
        let layout = operator.operator.setup().layout;
        if layout.components == 1 {
            return Ok(Self { overall, components: None });
        }
        let labels = algebra.queue.zeros(layout.n_entries(), ElementType::F32)?;
        let label = ComponentLabels {
            labels: labels.reals(),
            strides: layout.strides(),
            components: layout.components,
        };
        algebra.queue.for_each(layout.n_nodes, &label)?;
        let soft = |c| {
            let rows = Extent::of(algebra, &part(algebra, &OF_COMPONENT, row_sizes, &labels, c)?)?;
            Ok(rows.map_or(0.0, |rows| rows.soft))
        };
        let softs = (0..layout.components).map(soft).collect::<Result<_>>()?;
        Ok(Self { overall, components: Some((softs, labels)) })
    }

    /// For the solution x, whose norm is `size`, of a problem with the load b.
    pub fn scales(
        &self,
        operator: &BoundOperator,
        algebra: &Algebra,
        b: &Buffer,
        (x, size): (&Buffer, f64),
    ) -> Result<Scales> {
        let force = self.overall * size;
        let mut scales = Scales { least_force: force, size, slight: Vec::new() };
        let Some((softs, labels)) = &self.components else { return Ok(scales) };
        let norms = component_norms(algebra, x, labels, size)?;
        for (c, &soft) in softs.iter().enumerate().filter(|(_, soft)| **soft > 0.0) {
            let own_force = soft * norms[c];
            if !hides_soft_rows(force, own_force) && !hides_soft_rows(size, own_force / soft) {
                continue;
            }
            // A component that the others act on is only as exact as their forces are.
            let others = part(algebra, &SHAKEN_OTHERS, x, labels, c)?;
            let forces = algebra.queue.zeros(x.length(), ElementType::F64)?;
            let setup = operator.operator.setup();
            setup.constrain(ConstraintAction::Zero, &others)?;
            operator.add_free(&others, &forces, 1.0)?;
            setup.constrain(ConstraintAction::Zero, &forces)?;
            let coupling = component_norms(algebra, &forces, labels, force)?[c];
            let load = component_norms(algebra, b, labels, force)?[c];
            // One that nothing acts on is zero, and has no size to be measured by.
            if coupling + load > 0.0 {
                let own_force = if own_force > 0.0 { own_force } else { load }.max(coupling);
                scales.least_force = scales.least_force.min(own_force);
                scales.slight.push((c, own_force / soft));
            }
        }
        Ok(scales)
    }

    /// A correction's size beside the solution's, in the component where that is largest.
    pub fn relative(&self, algebra: &Algebra, scales: &Scales, step: &Buffer) -> Result<f64> {
        let length = algebra.norm_now(step)?;
        let overall = length / scales.size.max(f64::MIN_POSITIVE);
        let components = self.components.as_ref().filter(|_| !scales.slight.is_empty());
        let Some((_, labels)) = components else { return Ok(overall) };
        let norms = component_norms(algebra, step, labels, length)?;
        Ok(scales.slight.iter().map(|&(c, size)| norms[c] / size).fold(overall, f64::max))
    }
}
