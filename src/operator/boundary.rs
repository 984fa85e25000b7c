//! Faces as a set-up of their own, one dimension lower, on the same nodes. Terms over them then run
//! through the cells' kernels, with the faces' geometry as a coefficient.

use std::sync::Arc;

use super::coefficients::{STATE, SURFACE};
use super::{
    Algebra, Array, Assembly, Cells, Coefficient, CoefficientValues, Coefficients, Integrand,
    Setup, SetupOptions, Sharing,
};
use crate::backend::ElementType;
use crate::error::{Result, require};
use crate::fem::*;

/// A term over some faces, tested against v there.
#[derive(Clone)]
pub struct BoundaryTerm {
    pub faces: Arc<[Face]>,
    pub value: String,
}

impl Setup {
    /// The faces' set-up, and the parameters among `coefficients` with the faces' geometry.
    pub fn on_faces(
        &self,
        faces: &[Face],
        rule: Option<Quadrature>,
        coefficients: &Coefficients,
    ) -> Result<(Arc<Self>, Coefficients)> {
        let (dim, nodes) = (self.dim, &self.basis_nodes);
        require!(!faces.is_empty(), "no faces are selected");
        require!(
            nodes[0] == 0.0 && nodes[nodes.len() - 1] == 1.0,
            "terms on faces need basis nodes that begin with 0 and end with 1"
        );
        // The end of a line is a line of one node and one point.
        let (basis_nodes, rule) = match dim {
            1 => (vec![0.5], Quadrature::gauss(1)),
            _ => (nodes.clone(), rule.unwrap_or_else(|| (*self.rule).clone())),
        };
        let face_dim = dim.max(2) - 1;
        let per_face = 8 * (2 * dim + 1) * cube(rule.n_points(), face_dim)
            + 4 * cube(nodes.len(), face_dim)
            + 256;
        let _host = self.queue.host_bytes.reserve(
            self.size(self.shape().degree()).bytes().1 + (faces.len() * per_face) as u128,
        )?;

        let samples = sample_faces(&self.mesh()?, faces, &rule.points);
        let whole = self.client_numbering()?;
        let nodes_of = |face: &Face| {
            let cell = whole.cell(face.cell as usize);
            face.local_nodes(dim, nodes.len()).map(|local| cell[local])
        };
        let table = faces.iter().flat_map(nodes_of).collect();
        let setup = self.on_items(face_dim, basis_nodes, rule, table)?;
        let mut coefficients = coefficients.for_faces();
        if let (Some(finest), Some(state)) = (&self.finest, coefficients.0.get_mut(STATE)) {
            *state = finest.sampled_on_faces(state, faces, &setup.rule)?;
        }
        let values = CoefficientValues::PerPoint(Array::new(self.queue.upload(&samples)?));
        coefficients.0.insert(SURFACE.into(), Coefficient { shape: vec![2 * dim + 1], values });
        Ok((setup, coefficients))
    }

    /// A field's values at the points of faces, for a coarse level that lacks the field's nodes.
    fn sampled_on_faces(
        &self,
        field: &Coefficient,
        faces: &[Face],
        rule: &Quadrature,
    ) -> Result<Coefficient> {
        let (setup, coefficients) =
            self.on_faces(faces, Some(rule.clone()), &Coefficients::default())?;
        let u = field.array().map(|array| array.read());
        let work =
            Integrand { setup: &setup, coefficients, u, rule: None }.evaluate(&["u".into()])?;
        let values = self.queue.zeros(work.length(), ElementType::F64)?;
        work.run(&Algebra::new(&self.queue), &values)?;
        Ok(Coefficient { values: CoefficientValues::PerPoint(Array::new(values)), ..field.clone() })
    }

    /// Some of the client's cells as a set-up of their own, for forms on the reference cell.
    pub fn on_cells(&self, cells: &[u32], rule: Quadrature) -> Result<Arc<Self>> {
        let _host = self.queue.host_bytes.reserve(self.size(1).bytes().1)?;
        let whole = self.client_numbering()?;
        let table = cells.iter().flat_map(|&cell| whole.cell(cell as usize)).copied().collect();
        self.on_items(self.dim, self.basis_nodes.clone(), rule, table)
    }

    /// Unit cells of any dimension, with this set-up's nodes and constraints.
    fn on_items(
        &self,
        dim: usize,
        basis_nodes: Vec<f64>,
        rule: Quadrature,
        table: Vec<u32>,
    ) -> Result<Arc<Self>> {
        let (nodes_per_cell, unit) =
            (cube(basis_nodes.len(), dim), BoxMesh::unit(vec![1; dim]).mesh()?);
        let cells = Cells {
            mesh: Mesh::new(dim, 1, unit.nodes.repeat(table.len() / nodes_per_cell))?,
            numbering: Numbering { n_nodes: self.layout.n_nodes, nodes_per_cell, table },
            sharing: Sharing::Periodic,
            materials: Vec::new(),
        };
        let options = SetupOptions {
            components: self.layout.components,
            interleaved: self.layout.interleaved,
            assembly: if self.colours().is_some() {
                Assembly::Colouring
            } else {
                Assembly::Atomics
            },
            max_constraint_weights: self.max_constraint_weights,
            ..SetupOptions::new(basis_nodes, rule)
        };
        let mut setup = Self::new(&self.queue, cells, &ConstraintRows::default(), options)?;
        setup.constraints = self.constraints.clone();
        Ok(Arc::new(setup))
    }
}
