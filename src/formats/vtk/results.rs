//! Writes fields on curved cells as VTU.

use bytemuck::{Pod, cast_slice};

use super::cells::{CONVENTION, written_type};
use super::edge_order::written_order;
use super::write::{ByteSink, GridArrays, VtuField, VtuFile};
use crate::element::{Figure, MAX_DEGREE, Scratch, padded};
use crate::error::{Result, quoted, require, require_in, require_length};
use crate::formats::element::Spacing;
use crate::formats::figures::{FileFigure, Site};
use crate::formats::is_printable;
use crate::formats::resample::line_nodes;
use crate::mesh::parallel::{PIECE_BYTES, stream_rows};
use crate::mesh::{ByShape, CellMaps, Spans};

/// Cells of one degree, each with its own equally spaced points, and fields on them.
pub struct VtuResults<'a> {
    maps: &'a CellMaps,
    degree: usize,
    pieces: ByShape<VtkCells>,
    /// Of each cell's points, of its entries in the connectivity, and of its pieces.
    points: Spans,
    listed: Spans,
    cells: Spans,
    file: VtuFile<'a>,
    bytes: usize,
}

/// The cells that VTK gets for one of ours.
struct VtkCells {
    count: usize,
    number: u8,
    /// The points of each in turn. They stay x fastest, and only this follows VTK's order.
    order: Vec<usize>,
}

impl VtkCells {
    fn new(figure: Figure, degree: usize) -> Self {
        if figure != Figure::Pyramid || degree == 1 {
            let number = written_type(figure, degree) as u8;
            return Self { count: 1, number, order: written_order(figure, degree) };
        }
        // VTK has no complete pyramid, but its lattice is that of two tetrahedra.
        let orders = figure.orders(degree as u8);
        let sites = CONVENTION.sites(Figure::Tetrahedron, orders);
        let below_diagonal = sites.iter().map(|&[x, y, z]| [x + y, y, z]);
        let above_diagonal = sites.iter().map(|&[x, y, z]| [x, x + y, z]);
        let sites: Vec<Site> = below_diagonal.chain(above_diagonal).collect();
        let number = written_type(Figure::Tetrahedron, degree) as u8;
        Self { count: 2, number, order: figure.places(&sites, orders) }
    }
}

impl<'a> VtuResults<'a> {
    /// `fields` have values at the points, x fastest. Each cell has room for as many as the
    /// largest shape, and uses the first.
    pub fn new(
        maps: &'a CellMaps,
        degree: usize,
        fields: &'a [VtuField],
        cell_fields: &'a [VtuField],
    ) -> Result<Self> {
        require_in("degree", degree, 1..=MAX_DEGREE)?;
        let shapes = maps.shapes();
        let stride = shapes.largest().n_points(degree + 1);
        for (fields, count, each) in
            [(fields, maps.n_cells() * stride, "point"), (cell_fields, maps.n_cells(), "cell")]
        {
            for field in fields {
                let name = format!("field {}", quoted(field.name));
                require!(
                    !field.name.is_empty() && is_printable(field.name),
                    "{name} needs a name, without control characters or others that XML forbids"
                );
                require!(field.components > 0, "{name} has no components");
                let shape = format!("{} for each {each}", field.components);
                require_length(
                    &name,
                    field.values.len(),
                    count.saturating_mul(field.components),
                    &shape,
                )?;
            }
        }

        let pieces = shapes.map(|shape| VtkCells::new(shape.figure(), degree));
        let points = shapes.spans(|shape| shape.n_points(degree + 1));
        let listed = shapes.spans(|shape| pieces.on(shape).order.len());
        let cells = shapes.spans(|shape| pieces.on(shape).count);
        let file = VtuFile {
            n_points: points.total(),
            n_cells: cells.total(),
            n_listed: listed.total(),
            fields,
            cell_fields,
            grid_fields: &[],
        };
        Ok(Self { maps, degree, pieces, points, listed, cells, bytes: file.bytes()?, file })
    }

    /// The size of the file.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn write(&self, out: &mut ByteSink) -> Result<()> {
        self.file.write(self, out)
    }
}

impl GridArrays for VtuResults<'_> {
    fn types(&self, out: &mut ByteSink) -> Result<()> {
        write_rows(out, &self.cells, 1, |(), cell, types| types.fill(self.pieces[cell].number))
    }

    fn ends(&self, out: &mut ByteSink) -> Result<()> {
        write_rows(out, &self.cells, 1, |(), cell, ends: &mut [i64]| {
            let listed = self.listed.of(cell);
            let each = listed.len() / ends.len();
            ends.iter_mut().zip(1..).for_each(|(end, k)| *end = (listed.start + k * each) as i64);
        })
    }

    fn connectivity(&self, out: &mut ByteSink) -> Result<()> {
        write_rows(out, &self.listed, 1, |(), cell, points: &mut [i64]| {
            let (first, order) = (self.points.start(cell), &self.pieces[cell].order);
            points.iter_mut().zip(order).for_each(|(point, k)| *point = (first + k) as i64);
        })
    }

    fn positions(&self, out: &mut ByteSink) -> Result<()> {
        let (maps, dim) = (self.maps, self.maps.dim());
        let line = line_nodes(Spacing::Equal, self.degree as u8);
        let to_points = maps.elements().map(|own| own.values_at(&own.reference().points(&line)));
        // The points of such cells are their nodes.
        let are_nodes = self.degree == maps.degree() && self.degree <= 2;
        write_rows(out, &self.points, 1, |scratch: &mut Scratch, cell, points: &mut [[f64; 3]]| {
            let nodes = maps.cell(cell);
            let found =
                if are_nodes { &nodes[..] } else { to_points[cell].apply(scratch, &nodes, dim) };
            points.iter_mut().zip(found.chunks_exact(dim)).for_each(|(to, x)| *to = padded(x));
        })
    }

    fn on_points(&self, field: &VtuField, out: &mut ByteSink) -> Result<()> {
        if !self.maps.shapes().is_mixed() {
            return out(cast_slice(field.values));
        }
        let stride = self.points.widest() * field.components;
        write_rows(out, &self.points, field.components, |(), cell, values: &mut [f64]| {
            values.copy_from_slice(&field.values[cell * stride..][..values.len()]);
        })
    }

    fn on_cells(&self, field: &VtuField, out: &mut ByteSink) -> Result<()> {
        if self.cells.widest() == 1 {
            return out(cast_slice(field.values));
        }
        let width = field.components;
        write_rows(out, &self.cells, width, |(), cell, values: &mut [f64]| {
            let own = &field.values[cell * width..][..width];
            values.chunks_mut(width).for_each(|piece| piece.copy_from_slice(own));
        })
    }
}

/// Streams a table that has `width` values for each entry of `spans`.
fn write_rows<T: Pod + Default + Send + Sync, B: Default>(
    out: &mut ByteSink,
    spans: &Spans,
    width: usize,
    fill: impl Fn(&mut B, usize, &mut [T]) + Sync,
) -> Result<()> {
    let (count, widest) = (spans.count(), spans.widest() * width);
    if spans.total() == count * spans.widest() {
        return stream_rows(count, widest, fill, |piece| out(cast_slice(piece)));
    }
    let per_piece = PIECE_BYTES.div_ceil(widest * size_of::<T>());
    (0..count).step_by(per_piece).try_for_each(|first| {
        let row_width = |k| spans.of(first + k).len() * width;
        let piece = Spans::from_widths(per_piece.min(count - first), row_width);
        out(cast_slice(&piece.table(|buffers, k, values| fill(buffers, first + k, values))))
    })
}
