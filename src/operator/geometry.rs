//! The cells' maps on the device.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::Setup;
use super::buffer_writer::BufferWriter;
use super::loops::MapsFromVertices;
use crate::backend::{Buffer, ElementType, Queue};
use crate::element::Quadrature;
use crate::error::{Error, Result, require};
use crate::mesh::parallel::{self, timed};
use crate::mesh::{
    CellMaps, CellNames, GeometryClass, Numbering, Polynomials, check_named_orientation,
};

/// Those of one block, in its order of cells.
pub struct CellGeometry {
    pub shape: GeometryClass,
    /// As [`crate::mesh::Geometry`] describes them. With vertices, made when they are first read.
    polynomials: OnceLock<Buffer>,
    pub offsets: Buffer,
    /// `[axis][node]`, where the nodes of the set-up that it was made for are its vertices.
    pub vertices: Option<Buffer>,
    /// The first cell's first corner.
    pub corner: Vec<f64>,
    /// Names an inverted cell, if there is one.
    pub fault: Option<Error>,
    /// The nodes have moved since the set-up was made.
    pub moved: bool,
}

impl CellGeometry {
    /// One for each block, which is given by its class and its order of cells.
    pub fn of_blocks(
        queue: &Queue,
        (maps, numbering): (&CellMaps, &Numbering),
        blocks: &[(GeometryClass, &[u32])],
        (rule, names): (&Quadrature, &CellNames),
        allow_tangled: bool,
    ) -> Result<Vec<Self>> {
        queue.check_wanted()?;
        let class = blocks.iter().map(|block| block.0).max().expect("there is a block");
        let fault = match timed("validity", || check_named_orientation(maps, class, rule, names)) {
            Err(fault) if !allow_tangled => return Err(fault),
            outcome => outcome.err(),
        };
        if let Some(vertices) =
            timed("vertices", || upload_vertices(queue, maps, class, numbering))?
        {
            return Ok(vec![Self {
                polynomials: OnceLock::new(),
                offsets: queue.zeros(0, ElementType::F64)?,
                vertices: Some(vertices),
                corner: first_corner(maps, blocks[0].1),
                moved: false,
                shape: class,
                fault,
            }]);
        }
        let of_block = |&(class, order): &(_, &[u32])| {
            Ok(Self { fault: fault.clone(), ..Self::of_shape(queue, maps, class, order)? })
        };
        timed("geometry", || blocks.iter().map(of_block).collect())
    }

    pub fn after_move(self) -> Self {
        Self { moved: true, ..self }
    }

    /// `setup` is on these cells.
    pub fn polynomials(&self, setup: &Setup) -> Result<&Buffer> {
        if let Some(known) = self.polynomials.get() {
            return Ok(known);
        }
        let vertices = self.vertices.as_ref().expect("cells have polynomials or vertices");
        let (table, dim) = (&setup.finest().blocks[0].table, setup.dim());
        let polynomials = setup.queue.zeros(table.length() * dim, ElementType::F64)?;
        let from_vertices = MapsFromVertices {
            table: table.indices(),
            n_corners: setup.shapes().largest().n_corners(),
            vertices: vertices.reals(),
            n_vertices: vertices.length() / dim,
            coefficients: polynomials.reals(),
            dim,
        };
        setup.queue.for_each(table.length(), &from_vertices)?;
        Ok(self.polynomials.get_or_init(|| polynomials))
    }

    pub fn bytes(&self) -> usize {
        let buffers = [self.polynomials.get(), Some(&self.offsets), self.vertices.as_ref()];
        buffers.into_iter().flatten().map(Buffer::bytes).sum()
    }

    /// For cells whose orientation is known, or plays no part.
    pub fn unchecked(queue: &Queue, maps: &CellMaps, order: &[u32]) -> Result<Self> {
        Self::of_shape(
            queue,
            maps,
            GeometryClass::of_cells(maps, order.len(), |k| order[k] as usize),
            order,
        )
    }

    fn of_shape(
        queue: &Queue,
        maps: &CellMaps,
        shape: GeometryClass,
        order: &[u32],
    ) -> Result<Self> {
        queue.check_wanted()?;
        let element = &maps.elements()[order[0] as usize];
        let polynomials = Polynomials::new(maps, element.reference(), shape);
        let (n_cells, n_nodes) = (order.len(), element.n_nodes());
        let n_axes = if let GeometryClass::Curved(_) = shape { maps.dim() } else { 0 };
        require!(
            n_axes == 0 || n_cells * n_nodes <= 1 << 32,
            "curved cells may have 2^32 nodes in all"
        );

        let width = polynomials.coefficients_per_cell();
        let mut coefficients = BufferWriter::new(queue, n_cells * width, ElementType::F64)?;
        coefficients.write_rows(n_cells, width, |buffers, k, values| {
            polynomials.coefficients(buffers, order[k] as usize, values)
        })?;
        let mut offsets = BufferWriter::new(queue, n_axes * n_cells * n_nodes, ElementType::F64)?;
        for axis in 0..n_axes {
            offsets.write_rows(n_cells, n_nodes, |(), k, values| {
                polynomials.offsets(axis, order[k] as usize, values)
            })?;
        }
        Ok(Self {
            polynomials: coefficients.finish().into(),
            offsets: offsets.finish(),
            corner: first_corner(maps, order),
            vertices: None,
            fault: None,
            moved: false,
            shape,
        })
    }
}

fn first_corner(maps: &CellMaps, order: &[u32]) -> Vec<f64> {
    maps.cell(order[0] as usize)[..maps.dim()].to_vec()
}

/// At degree one a GPU would spend most of an apply reading the polynomials, so it gets the
/// vertices instead, if all cells agree on them to the bit.
fn upload_vertices(
    queue: &Queue,
    maps: &CellMaps,
    shape: GeometryClass,
    numbering: &Numbering,
) -> Result<Option<Buffer>> {
    let (dim, n_nodes) = (maps.dim(), numbering.n_nodes);
    let applies = shape == GeometryClass::Multilinear
        && maps.degree() == 1
        && maps.shapes().are_hypercubes()
        && numbering.spans.widest() == maps.shapes().largest().n_corners();
    if !applies || !queue.profile().gathers_vertices {
        return Ok(None);
    }
    let gathered;
    let positions = match maps.vertices_under(&numbering.table) {
        Some(positions) => positions,
        None => {
            let Some(positions) = agreed_positions(maps, numbering) else { return Ok(None) };
            gathered = positions;
            &gathered
        }
    };
    let mut vertices = BufferWriter::new(queue, dim * n_nodes, ElementType::F64)?;
    for axis in 0..dim {
        vertices.write_rows(n_nodes, 1, |(), node, x| x[0] = positions[node * dim + axis])?;
    }
    Ok(Some(vertices.finish()))
}

/// `[node][coordinate]`, if all straight cells agree on them to the bit.
fn agreed_positions(maps: &CellMaps, numbering: &Numbering) -> Option<Vec<f64>> {
    let dim = maps.dim();
    let bits: Vec<_> =
        parallel::indices(dim * numbering.n_nodes).map(|_| AtomicU64::new(0)).collect();
    let for_all_coordinates = |holds: fn(&AtomicU64, u64) -> bool| {
        parallel::indices(maps.n_cells()).all(|cell| {
            let corners = maps.cell(cell);
            numbering.cell(cell).iter().zip(corners.chunks_exact(dim)).all(|(&node, corner)| {
                let places = &bits[node as usize * dim..];
                places.iter().zip(corner).all(|(place, x)| holds(place, x.to_bits()))
            })
        })
    };
    for_all_coordinates(|place, x| {
        place.store(x, Relaxed);
        true
    });
    let agree = for_all_coordinates(|place, x| place.load(Relaxed) == x);
    agree.then(|| bits.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect())
}
