//! Where and how precisely a job works.

use std::sync::Arc;

use super::domain::Domain;
use super::plan::Planner;
use super::{CoefficientValues, Coefficients, Setup};
use crate::backend::{
    Buffer, CellOutput, ElementType, FieldArgs, FieldSpec, Mapping, Scatter, Vertices,
};
use crate::element::{Basis, Quadrature};
use crate::error::{Result, invalid, quoted, require};
use crate::form::{Graph, Leaf, Node, Scope};
use crate::mesh::Face;

#[derive(Clone)]
pub(super) struct Workplace {
    pub setup: Arc<Setup>,
    pub domain: Domain,
    /// The set-up's basis at the domain's points.
    pub basis: Arc<Basis>,
    pub precision: ElementType,
    /// Gradients and the measure are those of the reference cell, and the geometry plays no part.
    pub on_reference_cell: bool,
}

impl Workplace {
    /// On the cells, with the set-up's own rule unless another is given.
    pub fn new(setup: &Arc<Setup>, rule: Option<Quadrature>, precision: ElementType) -> Self {
        let mut domain = setup.cells();
        if let Some(rule) = rule {
            domain.rule = rule.into();
        }
        Self::on(setup, domain, precision)
    }

    fn on(setup: &Arc<Setup>, domain: Domain, precision: ElementType) -> Self {
        let basis = Arc::new(domain.basis(setup));
        Self { setup: setup.clone(), domain, basis, precision, on_reference_cell: false }
    }

    /// On faces, which read as little of their cells as the nodes from `parse` allow. In double
    /// precision. `has_state` is as for [`Coefficients::scope`].
    pub fn on_faces(
        setup: &Arc<Setup>,
        faces: &[Face],
        rule: &Quadrature,
        coefficients: &Coefficients,
        has_state: bool,
        parse: impl FnOnce(&Scope) -> Result<Vec<Node>>,
    ) -> Result<Self> {
        require!(!faces.is_empty(), "no faces are selected");
        let graph = Graph::default();
        let nodes = parse(&coefficients.scope(&graph, setup, None, has_state)?)?;
        let mut reads_cells = !setup.element.has_nodes_on_faces();
        for leaf in graph.leaves(&nodes) {
            let id = match leaf {
                Leaf::Field { slot: 1.., .. } | Leaf::CoefficientField { slot: 1.., .. } => {
                    reads_cells = true;
                    continue;
                }
                Leaf::CoefficientField { id, .. } => id,
                Leaf::Array { array, .. } => array - 1,
                _ => continue,
            };
            let Some((name, coefficient)) = coefficients.0.iter().nth(id) else { continue };
            match &coefficient.values {
                CoefficientValues::PerPoint(_) => {
                    return Err(invalid!(
                        "{} is given at the cells' quadrature points, and has no values on faces; \
                         give it per cell or as a field",
                        quoted(name)
                    ));
                }
                CoefficientValues::FieldOf(space, _) => {
                    reads_cells |= !space.element.has_nodes_on_faces()
                }
                _ => {}
            }
        }
        let domain = if reads_cells { Domain::of_sides } else { Domain::of_traces };
        Ok(Self::on(setup, domain(setup, faces, rule)?, ElementType::F64))
    }

    /// Checks the coefficients, and makes the scope in which they have their names here.
    pub fn scope<'g>(
        &self,
        graph: &'g Graph,
        coefficients: &Coefficients,
        has_state: bool,
    ) -> Result<Scope<'g>> {
        let cell_points = self.domain.faces().is_none().then(|| self.domain.points_per_item());
        coefficients.scope(graph, &self.setup, cell_points, has_state)
    }

    pub fn n_items(&self) -> usize {
        self.domain.items.count()
    }

    pub fn mapping(&self) -> Mapping {
        let (setup, domain) = (&self.setup, &self.domain);
        let nodes = self.basis.n_nodes();
        let values =
            domain.reference.n_points(domain.rule.n_points().max(nodes)) * setup.layout.components;
        let fits_registers = values <= if nodes == 2 { 27 } else { 16 };
        match domain.mapping {
            _ if !setup.queue.profile().shares_cells || domain.dim() == 1 => Mapping::AcrossCells,
            Some(mapping) => mapping,
            None if fits_registers => Mapping::AcrossCells,
            None => Mapping::WithinCells,
        }
    }

    pub fn vertices(&self) -> Option<Vertices<'_>> {
        let positions = self.domain.geometry.vertices.as_ref()?;
        Some(Vertices { table: &self.setup.finest().items.table, positions })
    }

    pub fn planner<'a>(&'a self, graph: &'a Graph, coefficients: &'a Coefficients) -> Planner<'a> {
        Planner {
            graph,
            setup: &self.setup,
            domain: &self.domain,
            coefficients,
            on_reference_cell: self.on_reference_cell,
            precision: self.precision,
            mapping: self.mapping(),
        }
    }

    /// A field in the set-up's basis.
    pub fn field(&self, components: usize, element: ElementType) -> FieldSpec {
        FieldSpec { basis: self.basis.clone(), components, element }
    }

    /// A vector of the set-up, as the domain's items reach it.
    pub fn vector<'a>(&'a self, values: &'a Buffer) -> FieldArgs<'a> {
        self.domain.items.field(values, self.setup.layout)
    }

    /// A kernel's output that sums each of `width` values over each item's points.
    pub fn cell_sums(&self, width: usize) -> CellOutput {
        let basis = Arc::new(Basis::constant(&self.domain.rule.points));
        let field = FieldSpec { basis, components: width, element: ElementType::F64 };
        CellOutput::Integrate(field, Scatter { overwrite: true, serial: false })
    }

    /// Values as the terms that [`Self::cell_sums`] takes.
    pub fn as_summands(&self, values: &[Node]) -> Vec<Node> {
        let no_flux = || std::iter::repeat_n(Node::ZERO, self.domain.dim());
        values.iter().flat_map(|&value| std::iter::once(value).chain(no_flux())).collect()
    }
}
