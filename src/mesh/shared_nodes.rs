//! The geometry nodes as a file lists them: once for all the cells that meet there.

use super::inspect::are_apart;
use super::points::cell_positions;
use super::topology::Topology;
use super::{Mesh, NodeLink, Numbering, node_links};
use crate::element::{Point, difference, length};
use crate::error::{Result, require};

/// Periodic copies and hanging nodes are nodes of their own.
pub struct SharedNodes {
    pub numbering: Numbering,
    pub positions: Vec<[f64; 3]>,
    pub links: Vec<NodeLink>,
    /// Says so if the cells did not quite agree on the positions.
    pub warning: Option<String>,
}

impl Mesh {
    /// `points` are the places of the nodes along each direction, symmetric and with both ends.
    pub fn shared_nodes(&self, points: &[f64]) -> Result<SharedNodes> {
        let cut_open = self.wraps.then(|| self.cut_open());
        let topology = cut_open.as_ref().unwrap_or(&self.topology);
        let numbering = self.number_nodes(topology, self.maps.degree())?;
        let mut positions = vec![[f64::NAN; 3]; numbering.n_nodes];
        let mut widest_gap = 0.0;
        for (cells, batch) in cell_positions(&self.maps, points) {
            let first = numbering.spans.start(cells.start);
            for cell in cells {
                let own = &batch[numbering.spans.start(cell) - first..];
                let mut rounding = None;
                for (&node, &position) in numbering.cell(cell).iter().zip(own) {
                    let shared = &mut positions[node as usize];
                    if shared[0].is_nan() {
                        *shared = position;
                    } else if *shared != position {
                        let gap = length(difference(*shared, position));
                        if gap > 1e3 * *rounding.get_or_insert_with(|| self.maps.rounding(cell)) {
                            require!(
                                !are_apart(&self.maps, cell, *shared, position),
                                "cell {cell} and a neighbour put a node that they share {gap:.1e} \
                                 apart; only MFEM files can hold such a gap"
                            );
                            widest_gap = gap.max(widest_gap);
                        }
                    }
                }
            }
        }
        let warning = (widest_gap > 0.0).then(|| {
            format!("cells put shared nodes up to {widest_gap:.1e} apart; each is written once")
        });
        let links = node_links::find(self, &numbering, &positions);
        Ok(SharedNodes { numbering, positions, links, warning })
    }

    /// No fewer than [`Self::shared_nodes`] finds.
    pub fn most_shared_nodes(&self) -> usize {
        let Self { maps, topology, exterior, .. } = self;
        let (elements, shapes) = (maps.elements(), maps.shapes());
        if self.wraps {
            return shapes.sum(|shape| elements.on(shape).n_nodes());
        }
        // A node on a face has a second cell, unless that face has no equal across from it.
        let inside = |shape| elements.on(shape).inner_nodes().len();
        let on_faces = |shape| elements.on(shape).n_nodes() - inside(shape) - shape.n_corners();
        let lone_faces = exterior.len() + 2 * self.hanging_faces().len();
        let per_face = shapes.largest().n_points_on_side(maps.degree() + 1);
        topology.n_vertices + shapes.sum(inside) + shapes.sum(on_faces) / 2 + lone_faces * per_face
    }

    /// The topology without its seams: each place of a vertex is a vertex of its own.
    fn cut_open(&self) -> Topology {
        let mut places = vec![Vec::<(Point, u32)>::new(); self.topology.n_vertices];
        let (mut corners, mut n_vertices) = (Vec::new(), 0);
        for (index, &vertex) in self.topology.corners.iter().enumerate() {
            let ((cell, corner), places) =
                (self.topology.spans.locate(index), &mut places[vertex as usize]);
            let position = self.maps.corner(cell, corner as u32);
            let known = places.iter().find(|place| !are_apart(&self.maps, cell, place.0, position));
            let number = known.map(|place| place.1).unwrap_or_else(|| {
                places.push((position, n_vertices));
                n_vertices += 1;
                n_vertices - 1
            });
            corners.push(number);
        }
        Topology::new(self.shapes(), n_vertices as usize, corners.into())
    }
}
