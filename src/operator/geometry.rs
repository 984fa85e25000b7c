//! The cells' maps on the device.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::backend::{Buffer, Queue};
use crate::error::{Error, Result, require};
use crate::mesh::{
    CellMaps, CellNames, Geometry, GeometryClass, Numbering, check_named_orientation,
};

/// In the set-up's own cell order.
pub struct CellGeometry {
    pub shape: GeometryClass,
    /// As [`Geometry`] describes them.
    pub coefficients: Buffer,
    pub offsets: Buffer,
    /// `[axis][node]`, where the nodes of the set-up that it was made for are its vertices.
    pub vertices: Option<Buffer>,
    /// Names an inverted cell, if there is one.
    pub fault: Option<Error>,
    /// The nodes have moved since the set-up was made.
    pub moved: bool,
}

impl CellGeometry {
    pub fn new(
        queue: &Queue,
        maps: &CellMaps,
        points: &[f64],
        order: &[u32],
        names: &CellNames,
        allow_tangled: bool,
    ) -> Result<Self> {
        queue.check_wanted()?;
        let shape = GeometryClass::of(maps);
        let fault = match check_named_orientation(maps, shape, points, names) {
            Err(fault) if !allow_tangled => return Err(fault),
            outcome => outcome.err(),
        };
        Ok(Self { fault, ..Self::of_shape(queue, maps, shape, order)? })
    }

    /// For cells whose orientation is known, or plays no part.
    pub fn unchecked(queue: &Queue, maps: &CellMaps, order: &[u32]) -> Result<Self> {
        Self::of_shape(queue, maps, GeometryClass::of(maps), order)
    }

    fn of_shape(
        queue: &Queue,
        maps: &CellMaps,
        shape: GeometryClass,
        order: &[u32],
    ) -> Result<Self> {
        queue.check_wanted()?;
        let Geometry { coefficients, offsets } = Geometry::new(maps, shape, order);
        require!(offsets.len() / maps.dim() <= 1 << 32, "curved cells may have 2^32 nodes in all");
        let (coefficients, offsets) = (queue.upload(&coefficients)?, queue.upload(&offsets)?);
        Ok(Self { shape, coefficients, offsets, vertices: None, fault: None, moved: false })
    }

    /// At degree one a GPU spends most of an apply reading the polynomials, so it gets the
    /// vertices too, if all cells agree on them to the bit.
    pub fn with_vertices(
        self,
        queue: &Queue,
        maps: &CellMaps,
        numbering: &Numbering,
    ) -> Result<Self> {
        let (dim, n_nodes) = (maps.dim(), numbering.n_nodes);
        let applies = self.shape == GeometryClass::Multilinear
            && maps.degree() == 1
            && numbering.nodes_per_cell == maps.reference().n_corners();
        if !applies || !queue.profile().gathers_vertices {
            return Ok(self);
        }
        let positions: Vec<_> =
            (0..dim * n_nodes).into_par_iter().map(|_| AtomicU64::new(0)).collect();
        let nodes = maps.nodes();
        let corners = || numbering.table.par_iter().zip(nodes.par_chunks(dim));
        let places = |node: u32| positions[node as usize..].iter().step_by(n_nodes);
        corners().for_each(|(&node, corner)| {
            places(node).zip(corner).for_each(|(place, x)| place.store(x.to_bits(), Relaxed))
        });
        if !corners().all(|(&node, corner)| {
            places(node).zip(corner).all(|(place, x)| place.load(Relaxed) == x.to_bits())
        }) {
            return Ok(self);
        }
        let positions: Vec<_> =
            positions.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect();
        Ok(Self { vertices: Some(queue.upload(&positions)?), ..self })
    }
}
