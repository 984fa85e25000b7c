//! Writes fields on curved cells as VTU.

use std::fmt::{self, Write};

use bytemuck::{Pod, cast_slice};
use quick_xml::escape::escape;

use super::cells::written_type;
use super::edge_order::{OLD_ORDER_MARK, written_order};
use crate::element::{MAX_DEGREE, Scratch, padded};
use crate::error::{Result, quoted, require, require_in, require_length};
use crate::formats::element::{Figure, Spacing};
use crate::formats::resample::line_nodes;
use crate::formats::{is_printable, write_failed};
use crate::mesh::CellMaps;
use crate::mesh::parallel::stream_rows;

#[derive(Clone, Copy, Debug)]
pub struct VtuField<'a> {
    pub name: &'a str,
    pub components: usize,
    /// `[cell][point][component]`, or `[cell][component]` for a field on cells.
    pub values: &'a [f64],
}

/// Takes a file's bytes, piece by piece.
pub type ByteSink<'a> = dyn FnMut(&[u8]) -> Result<()> + Send + 'a;

/// Cells of one degree, each with its own equally spaced points, and fields on them.
pub struct VtuResults<'a> {
    maps: &'a CellMaps,
    file: VtuFile<'a>,
    heading: String,
}

impl<'a> VtuResults<'a> {
    /// `fields` have values at the points, x fastest.
    pub fn new(
        maps: &'a CellMaps,
        degree: usize,
        fields: &'a [VtuField],
        cell_fields: &'a [VtuField],
    ) -> Result<Self> {
        require_in("degree", degree, 1..=MAX_DEGREE)?;
        let n_points = maps.n_cells() * maps.reference().n_points(degree + 1);
        for (fields, count, each) in
            [(fields, n_points, "point"), (cell_fields, maps.n_cells(), "cell")]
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
        let blocks = vec![CellBlock { dim: maps.dim(), degree, n_cells: maps.n_cells() }];
        let file = VtuFile { n_points, blocks, fields, cell_fields, grid_fields: &[] };
        Ok(Self { maps, heading: file.heading()?, file })
    }

    /// The size of the file.
    pub fn bytes(&self) -> usize {
        self.heading.len() + self.file.array_bytes() + ENDING.len()
    }

    pub fn write(&self, out: &mut ByteSink) -> Result<()> {
        let (maps, CellBlock { dim, degree, n_cells }) = (self.maps, self.file.blocks[0]);
        // The points stay x fastest, and only the connectivity follows VTK's order.
        let order = written_order(dim, degree);
        let list = |(): &mut (), cell: usize, points: &mut [i64]| {
            let first = cell * order.len();
            points.iter_mut().zip(&order).for_each(|(point, k)| *point = (first + k) as i64);
        };
        let points = maps.reference().points(&line_nodes(Spacing::Equal, degree as u8));
        let to_points = maps.element().values_at(&points);
        let place = |scratch: &mut Scratch, cell: usize, points: &mut [[f64; 3]]| {
            let positions = to_points.apply(scratch, &maps.cell(cell), dim).chunks_exact(dim);
            points
                .iter_mut()
                .zip(positions)
                .for_each(|(point, position)| *point = padded(position));
        };
        self.file.write(
            |out| write_rows(out, n_cells, order.len(), place),
            |out| write_rows(out, n_cells, order.len(), list),
            out,
        )
    }
}

const ENDING: &str = "\n</AppendedData>\n</VTKFile>\n";

/// Consecutive cells of one type.
#[derive(Clone, Copy)]
pub(super) struct CellBlock {
    pub dim: usize,
    pub degree: usize,
    pub n_cells: usize,
}

impl CellBlock {
    fn nodes_per_cell(&self) -> usize {
        Figure::cube(self.dim).n_nodes(self.degree as u8)
    }
}

pub(super) struct VtuFile<'a> {
    pub n_points: usize,
    pub blocks: Vec<CellBlock>,
    pub fields: &'a [VtuField<'a>],
    pub cell_fields: &'a [VtuField<'a>],
    /// Arrays that belong to no point or cell.
    pub grid_fields: &'a [VtuField<'a>],
}

impl VtuFile<'_> {
    /// `positions` writes three doubles for each point, and `connectivity` the points of each cell
    /// in turn, in 64 bits.
    pub fn write(
        &self,
        positions: impl FnOnce(&mut ByteSink) -> Result<()>,
        connectivity: impl FnOnce(&mut ByteSink) -> Result<()>,
        out: &mut ByteSink,
    ) -> Result<()> {
        out(self.heading()?.as_bytes())?;
        // Last array first. meshio looks each up by its offset while it rewrites those that it has
        // found, and in the order of the heading it can take one array for another.
        write_size::<u8>(out, self.n_cells())?;
        for block in &self.blocks {
            let number = written_type(block.dim, block.degree) as u8;
            write_rows(out, block.n_cells, 1, |(), _, types| types[0] = number)?;
        }
        write_size::<i64>(out, self.n_cells())?;
        let mut first = 0;
        for block in &self.blocks {
            let each = block.nodes_per_cell();
            write_rows(out, block.n_cells, 1, |(), k, end| {
                end[0] = (first + (k + 1) * each) as i64
            })?;
            first += block.n_cells * each;
        }
        write_size::<i64>(out, self.n_listed())?;
        connectivity(out)?;
        write_size::<[f64; 3]>(out, self.n_points)?;
        positions(out)?;
        for field in self.grid_fields.iter().chain(self.fields).chain(self.cell_fields).rev() {
            write_size::<f64>(out, field.values.len())?;
            out(cast_slice(field.values))?;
        }
        out(ENDING.as_bytes())
    }

    fn n_cells(&self) -> usize {
        self.blocks.iter().map(|block| block.n_cells).sum()
    }

    fn n_listed(&self) -> usize {
        self.blocks.iter().map(|block| block.n_cells * block.nodes_per_cell()).sum()
    }

    fn sections(&self) -> [(&str, Vec<Declared<'_>>); 5] {
        let (n_points, n_cells) = (self.n_points, self.n_cells());
        let cells = vec![
            Declared::new::<i64>("connectivity", "Int64", self.n_listed()),
            Declared::new::<i64>("offsets", "Int64", n_cells),
            Declared::new::<u8>("types", "UInt8", n_cells),
        ];
        let points =
            Declared { components: 3, ..Declared::new::<f64>("Points", "Float64", 3 * n_points) };
        [
            ("FieldData", self.grid_fields.iter().map(Declared::field).collect()),
            ("PointData", self.fields.iter().map(Declared::field).collect()),
            ("CellData", self.cell_fields.iter().map(Declared::field).collect()),
            ("Points", vec![points]),
            ("Cells", cells),
        ]
    }

    fn array_bytes(&self) -> usize {
        self.sections().iter().flat_map(|(_, arrays)| arrays).map(Declared::bytes).sum()
    }

    fn heading(&self) -> Result<String> {
        let mut heading = String::new();
        self.write_heading(&mut heading).map_err(write_failed)?;
        Ok(heading)
    }

    fn write_heading(&self, out: &mut String) -> fmt::Result {
        let (n_points, n_cells) = (self.n_points, self.n_cells());
        let order = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };
        // meshio reads no later version.
        writeln!(out, r#"<?xml version="1.0"?>"#)?;
        writeln!(out, r#"<VTKFile type="UnstructuredGrid" version="1.0" {OLD_ORDER_MARK}="1""#)?;
        writeln!(out, r#"  byte_order="{order}" header_type="UInt64">"#)?;
        writeln!(out, "<UnstructuredGrid>")?;
        let sections = self.sections();
        let mut offset = self.array_bytes();
        for (section, arrays) in sections {
            let is_before_piece = section == "FieldData";
            writeln!(out, "<{section}>")?;
            for array in arrays {
                let Declared { name, scalar, components, count, .. } = array;
                offset -= array.bytes();
                write!(out, r#"<DataArray type="{scalar}" Name="{}""#, escape(name))?;
                // With a count of one, meshio would give a column in place of a vector.
                if components > 1 {
                    write!(out, r#" NumberOfComponents="{components}""#)?;
                }
                if is_before_piece {
                    write!(out, r#" NumberOfTuples="{}""#, count / components)?;
                }
                writeln!(out, r#" format="appended" offset="{offset}"/>"#)?;
            }
            writeln!(out, "</{section}>")?;
            if is_before_piece {
                writeln!(out, r#"<Piece NumberOfPoints="{n_points}" NumberOfCells="{n_cells}">"#)?;
            }
        }
        write!(out, "</Piece></UnstructuredGrid>\n<AppendedData encoding=\"raw\">\n_")
    }
}

/// What the heading says of an array.
struct Declared<'a> {
    name: &'a str,
    scalar: &'static str,
    components: usize,
    count: usize,
    width: usize,
}

impl<'a> Declared<'a> {
    fn new<T>(name: &'a str, scalar: &'static str, count: usize) -> Self {
        Self { name, scalar, components: 1, count, width: size_of::<T>() }
    }

    fn field(field: &VtuField<'a>) -> Self {
        let array = Self::new::<f64>(field.name, "Float64", field.values.len());
        Self { components: field.components, ..array }
    }

    fn bytes(&self) -> usize {
        size_of::<u64>() + self.count * self.width
    }
}

/// That of an array of `count` values, which comes before them.
fn write_size<T>(out: &mut ByteSink, count: usize) -> Result<()> {
    out(&((count * size_of::<T>()) as u64).to_ne_bytes())
}

fn write_rows<T: Pod + Default + Send + Sync, B: Default>(
    out: &mut ByteSink,
    count: usize,
    width: usize,
    fill: impl Fn(&mut B, usize, &mut [T]) + Sync,
) -> Result<()> {
    stream_rows(count, width, fill, |piece| out(cast_slice(piece)))
}
