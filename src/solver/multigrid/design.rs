//! How a hierarchy is built. The quickest way is tried first, and what the operator then shows of
//! itself may call for a sturdier one.

use std::sync::Arc;

use super::cycle::Cycle;
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::{Error, Result};
use crate::form::TestedTerms;
use crate::operator::{Coefficient, Coefficients, Integrand, Setup};
use crate::solver::row_sizes::Extent;
use crate::space::{Algebra, ConstraintAction, Expected, Recipe};

/// A solid whose length is this many times its thickness bends too easily for cells of degree one,
/// or for aggregates of many cells, to follow.
const SLENDER: f64 = 100.0;

/// Beyond this ratio of stiff rows to soft ones, the rounding of single precision in the first
/// outweighs the second.
const MOST_SINGLE_CONTRAST: f64 = 1e4;

/// A diagonal that a coarser rule misses by this factor has coefficients that it cannot resolve.
const MOST_MISS: f64 = 1.5;

const MISS: Recipe = Recipe {
    name: "diagonal miss",
    vectors: "d w",
    maxima: &["if(d, max(d * w, 1 / max(d * w, 1e-30)), 0)"],
    ..Recipe::EMPTY
};

pub const EXPECTED: &[Expected] = &[Expected::Recipe(&MISS, "dc")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Design {
    pub precision: ElementType,
    /// The finest level keeps the set-up's rule, rather than taking as many points as it has nodes.
    pub keeps_rule: bool,
    /// Aggregates start from a degree above one, and a far larger level is factorised.
    pub is_slender: bool,
    /// The cycle is of the operator's positive part.
    pub is_partial: bool,
    /// Some coefficient is given at the quadrature points, which all levels must then share.
    pub has_point_data: bool,
}

impl Design {
    pub const QUICKEST: Self = Self {
        precision: ElementType::F32,
        keeps_rule: false,
        is_slender: false,
        is_partial: false,
        has_point_data: false,
    };

    /// `diagonal` is the operator's, and `cycle` is what came of this design.
    pub fn revised(
        self,
        diagonal: &Buffer,
        rows: Option<Extent>,
        cycle: &Result<Cycle>,
        algebra: &Algebra,
    ) -> Result<Self> {
        let is_wide = |rows: Extent| {
            rows.most > MOST_SINGLE_CONTRAST * rows.soft || !rows.fits_single_precision()
        };
        let precision = if self.is_slender || rows.is_some_and(is_wide) {
            ElementType::F64
        } else {
            self.precision
        };
        let keeps_rule = self.keeps_rule
            || match cycle.as_ref().map(|cycle| cycle.levels.first()) {
                Ok(Some(finest)) => {
                    let inputs = [diagonal, &finest.weights];
                    algebra.run_now(&MISS, MapArgs::new(&inputs, &[]))?[0] > MOST_MISS
                }
                Ok(None) => false,
                Err(error) => matches!(error, Error::Invalid(_)),
            };
        Ok(Self { precision, keeps_rule, ..self })
    }
}

/// The proportions of a solid.
pub struct Proportions {
    dim: usize,
    volume: f64,
    /// Twice the volume over the surface.
    thickness: f64,
    /// That of a bar with the same moment of inertia.
    length: f64,
}

impl Proportions {
    pub fn are_slender(&self, n_bodies: usize) -> bool {
        // The gaps between bodies do not count: each is at most as long as a square bar of its volume.
        let side = (self.dim - 1) as f64 * self.thickness;
        let longest = self.volume / n_bodies as f64 / side.powi(self.dim as i32 - 1);
        self.length.min(longest) > SLENDER * self.thickness
    }

    /// `None` unless the set-up is of a solid.
    pub fn of(setup: &Arc<Setup>, algebra: &Algebra) -> Result<Option<Self>> {
        let (dim, queue) = (setup.dim(), &algebra.queue);
        if dim == 1 || setup.layout.components != dim {
            return Ok(None);
        }
        let corner = ("corner".into(), Coefficient::parameter(&setup.some_corner()));
        let coefficients = Coefficients([corner].into());
        let integrand =
            || Integrand { setup, coefficients: coefficients.clone(), u: None, rule: None };
        // The integral of a shape function's gradient is that of its values on the surface.
        let normals = queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
        let integrands = ["1", "dot(position - corner, position - corner)", "position - corner"];
        let integrals = integrand().integrals(&integrands.map(String::from), &[])?.compiling()?;
        integrand()
            .load(&TestedTerms { value: String::new(), flux: "I".into() })?
            .run(algebra, &normals)?;
        setup.constrain(ConstraintAction::Condense, &normals)?;
        let norms = queue.zeros(3, ElementType::F64)?;
        algebra.norms(&normals, &norms)?;
        let moments = queue.zeros(2 + dim, ElementType::F64)?;
        integrals.run(algebra, &moments)?;
        let moments = queue.download::<f64>(&moments)?;
        let volume = moments[0];
        let off_centre: f64 = moments[2..].iter().map(|first| (first / volume).powi(2)).sum();
        let length = (12.0 * (moments[1] / volume - off_centre)).sqrt();
        let thickness = 2.0 * volume / queue.download::<f64>(&norms)?[0];
        Ok(Some(Self { dim, volume, thickness, length }))
    }
}
