//! What counts as small for a solution and its residual, where rows or components differ in size.

use rayon::prelude::*;

use super::row_sizes::Extent;
use super::stopping::hides_soft_rows;
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::operator::{Algebra, BoundOperator, ConstraintAction, Recipe};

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

fn component_norm(algebra: &Algebra, x: &Buffer, labels: &Buffer, c: usize) -> Result<f64> {
    algebra.norm_now(&part(algebra, &OF_COMPONENT, x, labels, c)?)
}

impl Softness {
    /// `None` if all rows are zero.
    pub fn of(
        operator: &BoundOperator,
        row_sizes: &Buffer,
        algebra: &Algebra,
    ) -> Result<Option<Self>> {
        let Some(Extent { soft: overall, .. }) = Extent::of(algebra, row_sizes)? else {
            return Ok(None);
        };
        let layout = operator.operator.setup().layout;
        if layout.components == 1 {
            return Ok(Some(Self { overall, components: None }));
        }
        let _host = algebra.queue.host_bytes.reserve(4 * layout.n_entries() as u128)?;
        let label = |entry: u32| {
            (layout.component(entry) as f64 + 0.5 + 0.49 * crate::fem::noise(entry.into())) as f32
        };
        let labels: Vec<_> = (0..layout.n_entries() as u32).into_par_iter().map(label).collect();
        let labels = algebra.queue.upload(&labels)?;
        let soft = |c| {
            let rows = Extent::of(algebra, &part(algebra, &OF_COMPONENT, row_sizes, &labels, c)?)?;
            Ok(rows.map_or(0.0, |rows| rows.soft))
        };
        let softs = (0..layout.components).map(soft).collect::<Result<_>>()?;
        Ok(Some(Self { overall, components: Some((softs, labels)) }))
    }

    /// For the solution x of a problem with the load b.
    pub fn scales(
        &self,
        operator: &BoundOperator,
        algebra: &Algebra,
        b: &Buffer,
        x: &Buffer,
    ) -> Result<Scales> {
        let size = algebra.norm_now(x)?;
        let force = self.overall * size;
        let mut scales = Scales { least_force: force, size, slight: Vec::new() };
        let Some((softs, labels)) = &self.components else { return Ok(scales) };
        for (c, &soft) in softs.iter().enumerate().filter(|(_, soft)| **soft > 0.0) {
            let own_force = soft * component_norm(algebra, x, labels, c)?;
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
            let coupling = component_norm(algebra, &forces, labels, c)?;
            let load = component_norm(algebra, b, labels, c)?;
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
        let mut largest = algebra.norm_now(step)? / scales.size.max(f64::MIN_POSITIVE);
        if let Some((_, labels)) = &self.components {
            for &(c, size) in &scales.slight {
                largest = largest.max(component_norm(algebra, step, labels, c)? / size);
            }
        }
        Ok(largest)
    }
}
