//! Faces as a set-up of their own, one dimension lower, on the same nodes. Terms over them then run
//! through the cells' kernels, with the faces' geometry as a coefficient.

use std::sync::Arc;

use super::coefficients::SURFACE;
use super::{
    Array, Assembly, Cells, Coefficient, CoefficientValues, Coefficients, Setup, SetupOptions,
    Sharing,
};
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
        let cells = Cells {
            mesh: Mesh::new(
                face_dim,
                1,
                BoxMesh::unit(vec![1; face_dim]).mesh()?.nodes.repeat(faces.len()),
            )?,
            numbering: Numbering {
                n_nodes: whole.n_nodes,
                nodes_per_cell: cube(basis_nodes.len(), face_dim),
                table,
            },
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

        let mut coefficients = coefficients.parameters();
        let values = CoefficientValues::PerPoint(Array::new(self.queue.upload(&samples)?));
        coefficients.0.insert(SURFACE.into(), Coefficient { shape: vec![2 * dim + 1], values });
        Ok((Arc::new(setup), coefficients))
    }
}
