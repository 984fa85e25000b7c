//! A load vector F, as the sum of its parts.

use std::sync::Arc;

use super::{BoundaryTerm, Coefficients, Integrand, PointWork, Setup, Total};
use crate::backend::{Buffer, ElementType};
use crate::element::Quadrature;
use crate::error::Result;
use crate::form::{TIME, TestedTerms, mentions};
use crate::space::Algebra;

#[derive(Clone)]
pub struct Load {
    pub setup: Arc<Setup>,
    /// A client's own vector.
    pub given: Option<Arc<Buffer>>,
    pub boundary: Vec<BoundaryTerm>,
    pub totals: Vec<Total>,
    pub terms: Option<TestedTerms>,
    pub coefficients: Coefficients,
}

pub enum LoadPart<'a> {
    Given(&'a Buffer),
    /// With its place among the boundary terms.
    Faces(usize, &'a BoundaryTerm),
    Total(usize, &'a Total),
    Cells(TestedTerms),
}

/// A load whose kernels are built, to be assembled many times.
pub struct PreparedLoad {
    pub(super) load: Load,
    /// For each part, if it needs one.
    works: Vec<Option<PointWork>>,
}

impl Load {
    /// A load vector alone, or nothing.
    pub fn of_vector(setup: &Arc<Setup>, given: Option<Arc<Buffer>>) -> Self {
        let (boundary, totals, coefficients) = Default::default();
        Self { setup: setup.clone(), given, boundary, totals, terms: None, coefficients }
    }

    pub fn prepared(self) -> Result<PreparedLoad> {
        let work = |part| self.work(&part, None)?.map(PointWork::compiling).transpose();
        Ok(PreparedLoad { works: self.parts().map(work).collect::<Result<_>>()?, load: self })
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = LoadPart<'_>> {
        let faces = self.boundary.iter().enumerate().map(|(k, term)| LoadPart::Faces(k, term));
        let given = self.given.as_deref().map(LoadPart::Given);
        let totals = self.totals.iter().enumerate().map(|(k, total)| LoadPart::Total(k, total));
        given.into_iter().chain(faces).chain(totals).chain(self.terms.clone().map(LoadPart::Cells))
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
            LoadPart::Total(..) => false,
            LoadPart::Faces(_, term) => fields.any(|(name, _)| mentions(&term.value, name)),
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
        self.add_by(algebra, part, self.work(part, rule)?.as_mut(), vector)
    }

    fn work(&self, part: &LoadPart, rule: Option<Quadrature>) -> Result<Option<PointWork>> {
        let coefficients = self.coefficients.clone();
        let integrand = Integrand { setup: &self.setup, coefficients, u: None, rule };
        Ok(match part {
            LoadPart::Given(_) | LoadPart::Total(..) => None,
            LoadPart::Faces(k, term) => Some(
                integrand
                    .load_on(term)
                    .map_err(|error| error.in_field(&format!("boundary[{k}]")))?,
            ),
            LoadPart::Cells(terms) => Some(integrand.load(terms)?),
        })
    }

    fn add_by(
        &self,
        algebra: &Algebra,
        part: &LoadPart,
        work: Option<&mut PointWork>,
        vector: &Buffer,
    ) -> Result<()> {
        match (part, work) {
            (LoadPart::Given(given), _) => {
                algebra.combine(&[(1.0, vector), (1.0, given)], 0.0, vector)
            }
            (LoadPart::Total(k, total), _) => total
                .add_to(&self.setup, self.coefficients.number(TIME).unwrap_or(0.0), vector)
                .map_err(|error| error.in_field(&format!("totals[{k}]"))),
            (_, work) => {
                work.expect("an integral has its work").run_at(algebra, None, vector, false)
            }
        }
    }
}

impl PreparedLoad {
    pub fn set_time(&mut self, time: f64) {
        self.load.coefficients =
            std::mem::take(&mut self.load.coefficients).with_number(TIME, time);
        self.works.iter_mut().flatten().for_each(|work| work.rebind(&self.load.coefficients));
    }

    /// With no constraints applied. `after` is shown each part, and the sum so far.
    pub(super) fn assemble_watched(
        &mut self,
        algebra: &Algebra,
        mut after: impl FnMut(&LoadPart, &Buffer) -> Result<()>,
    ) -> Result<Buffer> {
        let vector = algebra.queue.zeros(self.load.setup.layout.n_entries(), ElementType::F64)?;
        for (part, work) in self.load.parts().zip(&mut self.works) {
            self.load.add_by(algebra, &part, work.as_mut(), &vector)?;
            after(&part, &vector)?;
        }
        Ok(vector)
    }

    pub fn assemble(&mut self, algebra: &Algebra) -> Result<Buffer> {
        self.assemble_watched(algebra, |_, _| Ok(()))
    }
}
