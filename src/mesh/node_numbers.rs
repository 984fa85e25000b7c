//! Numbers the nodes of the continuous functions of one degree.
//!
//! The cells are taken along a Morton curve, and each vertex, edge, face and cell gets consecutive
//! numbers when a cell first touches it. So near nodes have near numbers.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::entities::Entities;
use super::points::morton_order;
use super::topology::Topology;
use super::{BoxMesh, ByShape, Elements};
use super::{Mesh, Numbering, parallel};
use crate::element::Figure;
use crate::element::{Element, MAX_DEGREE, Patch, SubEntity};
use crate::error::{Error, Result};

/// One vertex, edge or face of the reference cell that has nodes inside it.
struct NodeSlot {
    corners: Patch,
    /// Those nodes, for each order of the corners that a neighbour may agree on.
    nodes: Vec<(Patch, Vec<usize>)>,
}

impl NodeSlot {
    fn new(element: &Element, part: SubEntity) -> Self {
        let (corners, inside) = (part.patch(), element.trace(part).inner_nodes());
        let nodes_under = |order: Patch| {
            let all = element.nodes_between(order.pick(corners.corners()));
            (order, inside.iter().map(|&k| all[k]).collect())
        };
        Self { corners, nodes: corners.possible_orders().into_iter().map(nodes_under).collect() }
    }

    fn n_nodes(&self) -> usize {
        self.nodes[0].1.len()
    }

    #[inline]
    fn nodes_in(&self, topology: &Topology, cell: usize) -> &[usize] {
        if self.n_nodes() <= 1 {
            return &self.nodes[0].1;
        }
        let order =
            topology.seams.original(self.corners.pick(topology.cell(cell))).standard_order();
        &self.nodes.iter().find(|(own, _)| *own == order).expect("all orders are listed").1
    }
}

/// The parts of one dimension of all cells.
struct Stratum<'a> {
    topology: &'a Topology,
    slots: ByShape<Vec<NodeSlot>>,
    /// The most slots of a cell.
    stride: usize,
    /// For each cell and slot, the entity there. Vertices need none, as they have numbers.
    entities: Option<Vec<u32>>,
    /// For each entity, at first when it is first touched, and in the end its first node.
    marks: Vec<AtomicU32>,
}

impl<'a> Stratum<'a> {
    fn new(topology: &'a Topology, elements: &Elements, dim: usize) -> Self {
        let slots = elements.map(|element| {
            element
                .reference()
                .parts(dim)
                .iter()
                .map(|&part| NodeSlot::new(element, part))
                .collect()
        });
        let entities = (dim > 0).then(|| Entities::new(topology, dim).into_owners());
        let count = entities.as_ref().map_or(topology.n_vertices, Vec::len);
        Self {
            topology,
            slots,
            stride: topology.shapes.most(|shape| shape.parts(dim).len()),
            entities,
            marks: parallel::atomics(u32::MAX, count),
        }
    }

    /// Visits a cell's slots, each with its number and the mark of its entity.
    #[inline]
    fn visit(&self, cell: usize, mut visit: impl FnMut(usize, &NodeSlot, &AtomicU32)) {
        let seams = &self.topology.seams;
        let own = match &self.entities {
            Some(entities) => &entities[cell * self.stride..],
            None => self.topology.cell(cell),
        };
        let has_copies = self.entities.is_none() && !seams.is_empty();
        for (k, (slot, &entity)) in self.slots[cell].iter().zip(own).enumerate() {
            let entity =
                if has_copies { seams.original(Patch::new([entity])).least() } else { entity };
            visit(k, slot, &self.marks[entity as usize]);
        }
    }

    /// For each cell in `order`, a bit for each slot at which it is the first to touch an entity.
    fn first_touches(&self, order: &[u32]) -> Vec<u16> {
        let time = |rank: usize, k: usize| (rank * self.stride + k) as u32;
        parallel::indices(order.len()).for_each(|rank| {
            self.visit(order[rank] as usize, |k, _, mark| parallel::lower(mark, time(rank, k)));
        });
        let touches = |rank: usize| {
            let mut bits = 0;
            self.visit(order[rank] as usize, |k, _, mark| {
                bits |= u16::from(mark.load(Relaxed) == time(rank, k)) << k;
            });
            bits
        };
        parallel::indices(order.len()).map(touches).collect()
    }

    fn n_nodes_at(&self, cell: usize, bits: u16) -> usize {
        self.slots[cell]
            .iter()
            .enumerate()
            .map(|(k, slot)| usize::from(bits >> k & 1) * slot.n_nodes())
            .sum()
    }
}

impl Mesh {
    /// Dense kernels read the nodes inside an edge or a face together, and a lattice's lie far apart.
    fn lattice_for(&self, degree: usize) -> Option<&BoxMesh> {
        self.lattice.as_ref().filter(|_| degree <= 2 || self.shapes().are_hypercubes())
    }

    /// About how many nodes it has at some degree, and no fewer.
    pub fn estimated_nodes(&self, degree: usize) -> usize {
        // Half of each side is a cell's own, and a third of each edge unless the mesh is thin.
        let own = |shape: crate::element::ReferenceCell| {
            if shape.is_hypercube() {
                return shape.n_points(degree);
            }
            let element = Element::lobatto(shape, degree);
            let inside = shape.all_parts().filter(|part| part.dim() > 0);
            let sixths = inside
                .map(|part| element.nodes_inside(part).len() * [6, 3, 2][shape.dim() - part.dim()]);
            sixths.sum::<usize>().div_ceil(6)
        };
        let vertices = if self.shapes().are_hypercubes() { 0 } else { self.topology.n_vertices };
        self.shapes().sum(own) + vertices + self.estimated_exterior_nodes(degree)
    }

    pub fn estimated_exterior_nodes(&self, degree: usize) -> usize {
        self.exterior.len() * self.shapes().largest().n_points_on_side(degree + 1)
    }

    /// About the most host memory that numbering its nodes takes, so that a caller can refuse first.
    pub fn bytes_for_space(&self, degree: usize) -> u64 {
        match self.lattice_for(degree) {
            Some(_) => {
                4 * self.shapes().sum(|shape| shape.n_points(degree.min(MAX_DEGREE) + 1)) as u64
            }
            None => self.bytes_to_number_nodes(degree),
        }
    }

    /// Likewise for a numbering that follows no lattice, as that of a file.
    pub fn bytes_to_number_nodes(&self, degree: usize) -> u64 {
        let (reference, n) = (self.shapes().largest(), degree.min(MAX_DEGREE) + 1);
        // A piece shares its last nodes with the next. A weight and its column pass through several
        // copies on their way to the device.
        let rows = (1..self.dim()).zip(&self.hanging).map(|(part_dim, all)| {
            let piece = reference.patches(part_dim)[0].reference();
            96 * all.len() * piece.n_points(n - 1) * piece.n_points(n)
        });
        let slots = if degree == 1 { 0 } else { reference.all_parts().count() };
        let of_cells = self.shapes().sum(|shape| 32 + 8 * slots + 5 * shape.n_points(n));
        (of_cells + 8 * self.topology.n_vertices + rows.sum::<usize>()) as u64
    }

    /// The continuous functions of one degree, in the Gauss-Lobatto basis.
    pub fn numbering(&self, degree: usize) -> Result<Numbering> {
        self.shapes().check_degree("degree", degree, Figure::max_degree)?;
        let Some(lattice) = self.lattice_for(degree) else {
            return self.number_nodes(&self.topology, degree);
        };
        require_32_bits(lattice.n_nodes(degree) as usize, "nodes", degree)?;
        Ok(lattice.numbering_beside(Some(&self.topology.corners), degree))
    }

    pub(super) fn number_nodes(&self, topology: &Topology, degree: usize) -> Result<Numbering> {
        let elements = self.maps.elements().of_degree(degree);
        let (inner, order) = (elements.map(Element::inner_nodes), morton_order(&self.maps));
        let has_nodes = |&dim: &usize| {
            let on = |element: &Element| {
                element
                    .reference()
                    .parts(dim)
                    .iter()
                    .any(|&part| !element.nodes_inside(part).is_empty())
            };
            elements.values().iter().any(on)
        };
        let dims = (0..self.dim()).filter(has_nodes);
        let strata: Vec<_> = dims.map(|dim| Stratum::new(topology, &elements, dim)).collect();
        let touches: Vec<_> = strata.iter().map(|stratum| stratum.first_touches(&order)).collect();

        let n_new = |rank: usize| {
            let cell = order[rank] as usize;
            let shared =
                strata.iter().zip(&touches).map(|(own, bits)| own.n_nodes_at(cell, bits[rank]));
            (shared.sum::<usize>() + inner[cell].len()) as u32
        };
        let mut firsts: Vec<_> = parallel::indices(order.len()).map(n_new).collect();
        let n_nodes = parallel::sum_up(&mut firsts);
        require_32_bits(n_nodes, "nodes", degree)?;

        let inner_firsts = parallel::atomics(0, order.len());
        parallel::indices(order.len()).for_each(|rank| {
            let (cell, mut next) = (order[rank] as usize, firsts[rank]);
            for (stratum, bits) in strata.iter().zip(&touches) {
                stratum.visit(cell, |k, slot, mark| {
                    if bits[rank] >> k & 1 == 1 {
                        mark.store(next, Relaxed);
                        next += slot.n_nodes() as u32;
                    }
                });
            }
            inner_firsts[cell].store(next, Relaxed);
        });

        let spans = elements.spans(1);
        let table = spans.table(|(), cell, nodes| {
            let mut number = |locals: &[usize], first: &AtomicU32| {
                locals.iter().zip(first.load(Relaxed)..).for_each(|(&local, k)| nodes[local] = k);
            };
            for stratum in &strata {
                stratum.visit(cell, |_, slot, mark| number(slot.nodes_in(topology, cell), mark));
            }
            number(&inner[cell], &inner_firsts[cell]);
        });
        Ok(Numbering { n_nodes, spans, table: table.into() })
    }
}

pub fn require_32_bits(count: usize, what: &str, degree: usize) -> Result<()> {
    if count >= u32::MAX as usize {
        let text = format!(
            "degree {degree} needs {count} {what} on this mesh; fewer than 2^32 are allowed"
        );
        return Err(Error::TooLarge(text));
    }
    Ok(())
}
