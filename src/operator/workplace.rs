//! Where and how precisely a job works.

use std::sync::Arc;

use super::domain::Domain;
use super::plan::Planner;
use super::{CoefficientValues, Coefficients, Setup};
use crate::backend::VectorLayout;
use crate::backend::{
    Buffer, CellOutput, ElementType, FieldArgs, FieldSpec, Mapping, Scatter, Vertices,
};
use crate::element::{Basis, Quadrature};
use crate::error::{Result, invalid, quoted, require};
use crate::form::Rate;
use crate::form::{Graph, Leaf, Node, Scope};
use crate::mesh::Face;
use crate::mesh::GeometryClass;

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
    /// One for each block of cells, with the set-up's own rule unless another is given.
    pub fn on_cells(
        setup: &Arc<Setup>,
        rule: Option<&Quadrature>,
        precision: ElementType,
    ) -> Vec<Self> {
        let blocks = rule.map_or_else(|| setup.cells(), |rule| setup.cells_with(rule));
        blocks.into_iter().map(|domain| Self::on(setup, domain, precision)).collect()
    }

    /// For a linear form with this point tensor. If that is constant on cells that are affine and
    /// have a dense basis, a few modes take the place of the points.
    pub fn for_tensor(self, graph: &Graph, tensor: &[Vec<Node>]) -> Self {
        let Domain { rule, geometry, .. } = &self.domain;
        let n_slots = self.domain.dim() + 1;
        let entries = || (0..tensor.len()).flat_map(|i| (0..tensor.len()).map(move |j| (i, j)));
        let is_used = |is_slope: bool| {
            let has = |k: usize| k.is_multiple_of(n_slots) != is_slope;
            entries().any(|(i, j)| (has(i) || has(j)) && tensor[i][j] != Node::ZERO)
        };
        let slots: Vec<_> = (0..n_slots).filter(|&slot| is_used(slot > 0)).collect();
        let is_constant = geometry.shape == GeometryClass::Affine
            && entries().all(|(i, j)| graph.rate(tensor[i][j]) <= Rate::Cell);
        if rule.is_product() || self.domain.block().is_none() || !is_constant || slots.is_empty() {
            return self;
        }
        // Any exact rule gives the same modes, and a large one takes long to.
        let exact = rule.reference.rule(&Quadrature::gauss(self.setup.degree() + 2));
        let (rule, basis) = if rule.count() > 2 * exact.count() {
            Domain { rule: exact.clone().into(), ..self.domain.clone() }
                .basis(&self.setup)
                .on_modes(&exact, &slots)
        } else {
            self.basis.on_modes(rule, &slots)
        };
        Self { domain: Domain { rule: rule.into(), ..self.domain }, basis: basis.into(), ..self }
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
    ) -> Result<Vec<Self>> {
        require!(!faces.is_empty(), "no faces are selected");
        let graph = Graph::default();
        let nodes = parse(&coefficients.scope(&graph, setup, None, has_state)?)?;
        let mut reads_cells = !setup.elements.have_nodes_on_faces();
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
                    reads_cells |= !space.elements.have_nodes_on_faces()
                }
                _ => {}
            }
        }
        let domains = if reads_cells { Domain::of_sides } else { Domain::of_traces };
        let place = |domain| Self::on(setup, domain, ElementType::F64);
        Ok(domains(setup, faces, rule)?.into_iter().map(place).collect())
    }

    /// Checks the coefficients, and makes the scope in which they have their names here.
    pub fn scope<'g>(
        &self,
        graph: &'g Graph,
        coefficients: &Coefficients,
        has_state: bool,
    ) -> Result<Scope<'g>> {
        let cell_points = self.domain.faces().is_none().then_some(self.domain.client_points);
        coefficients.scope(graph, &self.setup, cell_points, has_state)
    }

    pub fn n_items(&self) -> usize {
        self.domain.items.count()
    }

    pub fn mapping(&self) -> Mapping {
        let (setup, domain) = (&self.setup, &self.domain);
        let nodes = self.basis.n_nodes();
        let fits_registers = if domain.rule.is_product() {
            let values = domain.rule.in_all_factors(domain.rule.n_points().max(nodes));
            values * setup.layout.components <= if nodes == 2 { 27 } else { 16 }
        } else {
            nodes <= 15 || self.basis.identity
        };
        match domain.mapping {
            _ if !setup.queue.profile().shares_cells || domain.dim() == 1 => Mapping::AcrossCells,
            Some(mapping) => mapping,
            None if fits_registers => Mapping::AcrossCells,
            None => Mapping::WithinCells,
        }
    }

    pub fn vertices(&self) -> Option<Vertices<'_>> {
        let positions = self.domain.geometry.vertices.as_ref()?;
        Some(Vertices { table: &self.setup.finest().blocks[0].table, positions })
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

    /// Likewise a field on the same nodes with any number of components.
    pub fn nodal<'a>(&'a self, values: &'a Buffer, components: usize) -> FieldArgs<'a> {
        self.domain.items.field(values, VectorLayout { components, ..self.setup.layout })
    }

    /// A kernel's output that sums each of `width` values over each item's points.
    pub fn cell_sums(&self, width: usize) -> CellOutput {
        let basis = Arc::new(Basis::constant(&self.domain.rule));
        let field = FieldSpec { basis, components: width, element: ElementType::F64 };
        CellOutput::Integrate(field, Scatter { overwrite: true, serial: false })
    }

    /// Values as the terms that [`Self::cell_sums`] takes.
    pub fn as_summands(&self, values: &[Node]) -> Vec<Node> {
        let no_flux = || std::iter::repeat_n(Node::ZERO, self.domain.dim());
        values.iter().flat_map(|&value| std::iter::once(value).chain(no_flux())).collect()
    }
}
