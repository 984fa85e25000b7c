//! A load vector F, as the sum of its parts.

use std::sync::Arc;

use super::{BoundaryTerm, Coefficients, Integrand, Setup};
use crate::backend::{Buffer, ElementType};
use crate::element::Quadrature;
use crate::error::Result;
use crate::form::TestedTerms;
use crate::space::Algebra;

pub struct Load {
    pub setup: Arc<Setup>,
    /// A client's own vector.
    pub given: Option<Arc<Buffer>>,
    pub boundary: Vec<BoundaryTerm>,
    pub terms: Option<TestedTerms>,
    pub coefficients: Coefficients,
}

pub enum LoadPart<'a> {
    Given(&'a Buffer),
    /// With its place among the boundary terms.
    Faces(usize, &'a BoundaryTerm),
    Cells(TestedTerms),
}

impl Load {
    fn parts(&self) -> impl Iterator<Item = LoadPart<'_>> {
        let faces = self.boundary.iter().enumerate().map(|(k, term)| LoadPart::Faces(k, term));
        let given = self.given.as_deref().map(LoadPart::Given);
        given.into_iter().chain(faces).chain(self.terms.clone().map(LoadPart::Cells))
    }

    /// The source and the flux too stand apart here, at the cost of a kernel.
    pub fn separate_parts(&self) -> impl Iterator<Item = LoadPart<'_>> {
        self.parts().flat_map(|part| match part {
            LoadPart::Cells(TestedTerms { value, flux })
                if !value.is_empty() && !flux.is_empty() =>
            {
                let source = TestedTerms { value, flux: String::new() };
                let flux = TestedTerms { value: String::new(), flux };
                vec![LoadPart::Cells(source), LoadPart::Cells(flux)]
            }
            other => vec![other],
        })
    }

    /// With no constraints applied.
    pub fn assemble(&self, algebra: &Algebra, element: ElementType) -> Result<Buffer> {
        let vector = algebra.queue.zeros(self.setup.layout.n_entries(), element)?;
        self.parts().try_for_each(|part| self.add_part(algebra, &part, None, &vector))?;
        Ok(vector)
    }

    /// Whether the part is known only at nodes or points, so that no other rule can check it.
    pub fn is_sampled(&self, part: &LoadPart) -> bool {
        let mut fields = self.coefficients.0.iter().filter(|(_, given)| given.is_field());
        match part {
            LoadPart::Given(_) => true,
            LoadPart::Faces(_, term) => {
                let words = term.value.split(|sign: char| !sign.is_alphanumeric() && sign != '_');
                fields.any(|(name, _)| words.clone().any(|word| word == name))
            }
            LoadPart::Cells(_) => fields.next().is_some() || self.coefficients.has_point_data(),
        }
    }

    /// `rule` takes the place of the set-up's.
    pub fn add_part(
        &self,
        algebra: &Algebra,
        part: &LoadPart,
        rule: Option<Quadrature>,
        vector: &Buffer,
    ) -> Result<()> {
        let coefficients = self.coefficients.clone();
        let integrand = Integrand { setup: &self.setup, coefficients, u: None, rule };
        match part {
            LoadPart::Given(given) => algebra.combine(&[(1.0, vector), (1.0, given)], 0.0, vector),
            LoadPart::Faces(k, term) => integrand
                .load_on(term)
                .map_err(|error| error.in_field(&format!("boundary[{k}]")))?
                .add_to(algebra, vector),
            LoadPart::Cells(terms) => integrand.load(terms)?.add_to(algebra, vector),
        }
    }
}
