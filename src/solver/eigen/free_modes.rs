//! The free motions of each body, which are modes of eigenvalue zero and need no iteration.

use super::{Pencil, borrowed};
use crate::backend::Buffer;
use crate::error::Result;
use crate::solver::motions::{FreeMotions, Freedom};
use crate::space::small_pencil::orthonormal_combinations;

pub struct FreeModes<'a> {
    motions: &'a FreeMotions,
    /// Orthonormal in M.
    shapes: Vec<Buffer>,
    momenta: Vec<Buffer>,
}

/// Up to `most` of the motions that are `wanted`, each of one body alone.
fn shapes_of(
    pencil: &Pencil,
    motions: &FreeMotions,
    most: usize,
    wanted: fn(&Freedom) -> bool,
) -> Result<Vec<Buffer>> {
    let each = motions.each().flat_map(|(bodies, mode)| {
        let own = (0..bodies.count()).filter(move |&body| wanted(&mode.freedoms[body]));
        own.map(move |body| (bodies, mode, body))
    });
    let mut shapes = Vec::new();
    for (bodies, mode, body) in each.take(most) {
        let factors: Vec<_> = (0..bodies.count()).map(|other| f64::from(other == body)).collect();
        shapes.extend(pencil.zeros(1)?);
        bodies.add(pencil.algebra, &factors, &mode.shape, &shapes[shapes.len() - 1])?;
    }
    Ok(shapes)
}

impl<'a> FreeModes<'a> {
    pub fn new(pencil: &Pencil, motions: &'a FreeMotions, most: usize) -> Result<Self> {
        let given =
            shapes_of(pencil, motions, most, |freedom| matches!(freedom, Freedom::Null(_)))?;
        let mut modes = Self { motions, shapes: Vec::new(), momenta: Vec::new() };
        if given.is_empty() {
            return Ok(modes);
        }
        let momenta = pencil.times(&pencil.mass, &borrowed(&given))?;
        let masses = pencil.algebra.inner_products(&borrowed(&given), &borrowed(&momenta))?;
        if let Some(weights) = orthonormal_combinations(&masses) {
            modes.shapes = pencil.combinations(&borrowed(&given), weights.as_ref())?;
            modes.momenta = pencil.combinations(&borrowed(&momenta), weights.as_ref())?;
        }
        Ok(modes)
    }

    pub fn count(&self) -> usize {
        self.shapes.len()
    }

    pub fn into_shapes(self) -> Vec<Buffer> {
        self.shapes
    }

    /// The motions on very weak springs, which a preconditioner would not find.
    pub fn soft_shapes(&self, pencil: &Pencil, most: usize) -> Result<Vec<Buffer>> {
        shapes_of(pencil, self.motions, most, |freedom| matches!(freedom, Freedom::Soft { .. }))
    }

    pub fn remove_from(&self, pencil: &Pencil, vectors: &[Buffer]) -> Result<()> {
        if self.shapes.is_empty() || vectors.is_empty() {
            return Ok(());
        }
        let shares =
            -pencil.algebra.inner_products(&borrowed(&self.momenta), &borrowed(vectors))?;
        pencil.algebra.add_combinations(
            &borrowed(&self.shapes),
            shares.as_ref(),
            &borrowed(vectors),
        )
    }
}
