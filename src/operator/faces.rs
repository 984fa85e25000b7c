//! Faces as a domain. Each item is a side of a cell, and reads as much of that cell as a form needs.

use std::sync::Arc;

use super::Setup;
use super::domain::{Coverage, Domain};
use crate::backend::{ArraySpec, Buffer, ElementType, Layout};
use crate::element::hypercube::side_place;
use crate::element::{MAX_POINTS, Quadrature};
use crate::error::{Result, require};
use crate::mesh::{CellMaps, Face, Numbering, face_sample_width, parallel, sample_faces};
use crate::space::Space;

/// A term over some faces, tested against v there.
#[derive(Clone)]
pub struct BoundaryTerm {
    pub faces: Arc<[Face]>,
    pub value: String,
}

#[derive(Clone, Copy)]
pub(super) enum FaceReading {
    /// Only the nodes on the face, as an item of one dimension less. The data is that of
    /// [`sample_faces`].
    Trace,
    /// The whole cell, with a rule that has points on its sides; the others count for nothing.
    /// The data is the side's outward normal on the reference cell, over the weight of that end.
    Cell {
        /// Whether 0, and 1, have been added to the rule, and so are no points along a face.
        added_ends: [bool; 2],
    },
}

pub(super) struct Faces {
    pub list: Vec<Face>,
    pub reading: FaceReading,
    /// What the kernels know of the faces' geometry.
    pub data: Buffer,
    pub data_spec: ArraySpec,
}

/// The rule with both ends among its points, and which of them it lacked.
fn with_ends(rule: &Quadrature) -> (Quadrature, [bool; 2]) {
    let mut pairs: Vec<_> = rule.points.iter().copied().zip(rule.weights.iter().copied()).collect();
    pairs.retain(|&(_, weight)| weight != 0.0);
    let added_ends = [0.0, 1.0].map(|end| pairs.iter().all(|&(point, _)| point != end));
    if added_ends[0] {
        pairs.insert(0, (0.0, 1.0));
    }
    if added_ends[1] {
        pairs.push((1.0, 1.0));
    }
    let (points, weights) = pairs.into_iter().unzip();
    (Quadrature { points, weights }, added_ends)
}

pub(super) fn can_read_cells(rule: &Quadrature) -> bool {
    with_ends(rule).0.n_points() <= MAX_POINTS
}

/// The nodes of a space on `count` faces.
pub(super) fn nodes_on_faces(
    space: &Space,
    count: usize,
    face_of: impl Fn(usize) -> Face + Sync,
) -> Numbering {
    let (side_nodes, positions) = (space.element.side_nodes(), space.items.positions());
    let table = parallel::rows(count, side_nodes[0].len(), |k, nodes| {
        let Face { cell, side } = face_of(k);
        let cell = space.numbering().cell(positions[cell as usize] as usize);
        nodes.iter_mut().zip(&side_nodes[usize::from(side)]).for_each(|(node, &k)| *node = cell[k]);
    });
    Numbering {
        n_nodes: space.layout.n_nodes,
        nodes_per_cell: side_nodes[0].len(),
        table: table.into(),
    }
}

impl Domain {
    /// For forms that need only values.
    pub fn of_traces(setup: &Setup, faces: &[Face], rule: &Quadrature) -> Result<Self> {
        let (element, dim) = (&setup.element, setup.dim());
        // The end of a line is a line of one point.
        let rule = if dim == 1 { Quadrature::gauss(1) } else { rule.clone() };
        let side = element.reference().reference_of(element.reference().side(0));
        let item = if dim == 1 { element.reference() } else { side };
        let width = face_sample_width(dim);
        let per_face = 8 * width * item.n_points(rule.n_points())
            + 4 * item.n_points(element.degree() + 1)
            + 256;
        let _host = setup.reserve_with_cells(faces.len() * per_face)?;

        let data = setup.queue.upload(&sample_faces(&setup.maps()?, faces, &rule.points))?;
        let data_spec = ArraySpec { layout: Layout::ClientPoint, width, element: ElementType::F64 };
        let table = nodes_on_faces(setup, faces.len(), |k| faces[k]);
        let maps = CellMaps::of_reference_cells(item, faces.len());
        let faces = Faces { list: faces.into(), reading: FaceReading::Trace, data, data_spec };
        Self::of_items(setup, Coverage::Faces(faces.into()), &maps, table, rule)
    }

    /// For forms that need gradients too.
    pub fn of_sides(setup: &Setup, faces: &[Face], rule: &Quadrature) -> Result<Self> {
        let dim = setup.dim();
        require!(
            can_read_cells(rule),
            "gradients on faces need a rule of at most {MAX_POINTS} points, counting 0 and 1"
        );
        let (rule, added_ends) = with_ends(rule);
        let per_face = 24
            * CellMaps::numbers_per_cell(&setup.element.of_degree(setup.shape().degree()))
            + 8 * setup.items.nodes_per_item()
            + 256;
        let _host = setup.reserve_with_cells(faces.len() * per_face)?;

        let end_weights = [0.0, 1.0].map(|end| {
            let at_end = rule.points.iter().zip(&rule.weights).filter(|(point, _)| **point == end);
            at_end.map(|(_, weight)| weight).sum::<f64>()
        });
        let mut normals = vec![0.0; dim * faces.len()];
        for (normal, face) in normals.chunks_mut(dim).zip(faces) {
            let (direction, end) = side_place(face.side);
            normal[direction] = [-1.0, 1.0][end] / end_weights[end];
        }
        let cells: Vec<_> = faces.iter().map(|face| face.cell).collect();
        let maps = setup.maps()?.picked(cells.len(), |k| cells[k] as usize);
        let faces = Faces {
            list: faces.into(),
            reading: FaceReading::Cell { added_ends },
            data: setup.queue.upload(&normals)?,
            data_spec: ArraySpec {
                layout: Layout::ClientCell,
                width: dim,
                element: ElementType::F64,
            },
        };
        let coverage = Coverage::Faces(faces.into());
        let mut domain = Self::of_items(
            setup,
            coverage,
            &maps,
            setup.items.nodes_of(cells.len(), |k| cells[k]),
            rule,
        )?;
        let geometry = Arc::get_mut(&mut domain.geometry).expect("the domain is new");
        geometry.fault = setup.geometry().fault.clone();
        Ok(domain)
    }
}
