//! The part of `A u - F` that acts on some exterior faces, found from the fluxes on them.

use std::collections::HashSet;

use super::faces::can_read_cells;
use super::integrand::Goal;
use super::load::LoadPart;
use super::term::Term;
use super::workplace::Workplace;
use super::{BoundaryTerm, Coefficients, Load, Operator, PointWork};
use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::form::{Node, Scope};
use crate::mesh::Face;
use crate::space::Algebra;

fn common_faces(faces: &[Face], others: &[Face]) -> Vec<Face> {
    let others: HashSet<_> = others.iter().collect();
    faces.iter().filter(|face| others.contains(face)).copied().collect()
}

/// The flux of terms over `cells` along the faces' normal, against each test function. `None`
/// where the flux has no values on faces.
fn normal_flux(
    cells: &Workplace,
    faces: &[Face],
    coefficients: &Coefficients,
    tested: impl Fn(&Scope) -> Result<Vec<Node>>,
) -> Result<Option<PointWork>> {
    let setup = &cells.setup;
    if cells.on_reference_cell
        || coefficients.has_point_data()
        || !can_read_cells(setup, &setup.rule)
    {
        return Ok(None);
    }
    let parse = |on_faces: &Scope| {
        let graph = on_faces.graph;
        let normal = on_faces.parse("normal")?.entries;
        let tested = tested(&cells.scope(graph, coefficients, false)?)?;
        let mut terms = vec![Node::ZERO; tested.len()];
        for first in (0..tested.len()).step_by(setup.dim() + 1) {
            terms[first] = graph.dot(setup.dim(), |d| (tested[first + 1 + d], normal[d]));
        }
        Ok(terms)
    };
    let places = Workplace::on_faces(setup, faces, &setup.rule, coefficients, false, parse)?;
    PointWork::new(places, coefficients, Goal::Load, parse).map(Some)
}

impl Term {
    fn force_on(&self, faces: &[Face]) -> Result<Option<PointWork>> {
        let setup = &self.place().setup;
        let coefficients = self.coefficients.without_state();
        let tested = |scope: &Scope| {
            let tested = match self.form.nonlinear() {
                Some(form) => form.residual(scope, setup.layout.components)?,
                None => self.form.parse(scope, setup.layout.components)?.tested,
            };
            Ok(tested.into_iter().map(|node| scope.graph.scale(self.factor, node)).collect())
        };
        let Some(own) = self.place().domain.faces() else {
            // The first block's term speaks for all.
            if self.place().domain.block() != Some(0) {
                return Ok(None);
            }
            return normal_flux(self.place(), faces, &coefficients, tested);
        };
        let faces = common_faces(faces, &own.list);
        if faces.is_empty() {
            return Ok(None);
        }
        let places = Workplace::on_faces(setup, &faces, &setup.rule, &coefficients, false, tested)?;
        PointWork::new(places, &coefficients, Goal::Load, tested).map(Some)
    }
}

impl Load {
    fn force_on(&self, algebra: &Algebra, faces: &[Face]) -> Result<Buffer> {
        let setup = &self.setup;
        let force = algebra.queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
        for (k, term) in self.boundary.iter().enumerate() {
            let faces = common_faces(faces, &term.faces).into();
            let held = BoundaryTerm { faces, value: term.value.clone() };
            if !held.faces.is_empty() {
                self.add_part(algebra, &LoadPart::Faces(k, &held), None, &force)?;
            }
        }
        if let Some(terms) = self.terms.as_ref().filter(|terms| !terms.flux.is_empty()) {
            let cells = Workplace::on_cells(setup, None, ElementType::F64).remove(0);
            let tested = |scope: &Scope| Ok(terms.parse(scope, setup.layout.components)?.tested);
            if let Some(work) = normal_flux(&cells, faces, &self.coefficients, tested)? {
                work.add_to(algebra, &force)?;
            }
        }
        Ok(force)
    }
}

impl Operator {
    pub(super) fn face_forces(
        &self,
        algebra: &Algebra,
        u: &Buffer,
        load: &Load,
        faces: &[Face],
    ) -> Result<Buffer> {
        let forces = load.force_on(algebra, faces)?;
        algebra.combine(&[(-1.0, &forces)], 0.0, &forces)?;
        for term in &self.terms {
            if let Some(mut work) = term.force_on(faces)? {
                work.run_at(algebra, Some(u), &forces, false)?;
            }
        }
        Ok(forces)
    }
}
