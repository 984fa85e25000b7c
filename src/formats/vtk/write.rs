//! Writes fields on curved cells as VTU.

use std::io::{self, BufWriter, Write};
use std::iter::repeat_n;

use bytemuck::{Pod, cast_slice};
use quick_xml::escape::escape;

use super::cells::written_type;
use super::edge_order::{OLD_ORDER_MARK, written_order};
use crate::element::MAX_DEGREE;
use crate::error::{Result, quoted, require, require_in, require_length};
use crate::formats::element::{Figure, Spacing};
use crate::formats::resample::line_nodes;
use crate::formats::{is_printable, write_failed};
use crate::mesh::{CellMaps, cell_positions};

#[derive(Clone, Copy, Debug)]
pub struct VtuField<'a> {
    pub name: &'a str,
    pub components: usize,
    /// `[cell][point][component]`, or `[cell][component]` for a field on cells.
    pub values: &'a [f64],
}

/// Writes cells of `degree`, each with its own `(degree + 1)^dim` equally spaced points.
/// `fields` have values at those, x fastest.
pub fn write_vtu(
    maps: &CellMaps,
    degree: usize,
    fields: &[VtuField],
    cell_fields: &[VtuField],
    out: impl Write,
) -> Result<()> {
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
    let (n_cells, per_cell) = (maps.n_cells(), maps.reference().n_points(degree + 1));
    // The points stay x fastest, and only the connectivity follows VTK's order.
    let order = &written_order(maps.dim(), degree);
    let points = line_nodes(Spacing::Equal, degree as u8);
    let positions = cell_positions(maps, &points).map(|(_, positions)| positions);
    let listed = |cell: usize| order.iter().map(move |point| cell * per_cell + point);
    let blocks = &[CellBlock { dim: maps.dim(), degree, n_cells }];
    let file = VtuFile { n_points, blocks, fields, cell_fields, grid_fields: &[] };
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let written = file.write(positions, (0..n_cells).flat_map(listed), &mut out);
    written.and_then(|()| out.flush()).map_err(write_failed)
}

/// Consecutive cells of one type.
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
    pub blocks: &'a [CellBlock],
    pub fields: &'a [VtuField<'a>],
    pub cell_fields: &'a [VtuField<'a>],
    /// Arrays that belong to no point or cell.
    pub grid_fields: &'a [VtuField<'a>],
}

impl VtuFile<'_> {
    /// `positions` come in batches, and `connectivity` lists the points of each cell in turn.
    pub fn write(
        &self,
        positions: impl IntoIterator<Item = Vec<[f64; 3]>>,
        connectivity: impl Iterator<Item = usize>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.write_heading(out)?;
        // Last array first. meshio looks each up by its offset while it rewrites those that it has
        // found, and in the order of the heading it can take one array for another.
        let cells = || self.blocks.iter().flat_map(|block| repeat_n(block, block.n_cells));
        let types = cells().map(|block| [written_type(block.dim, block.degree) as u8]);
        write_array(out, self.n_cells(), types)?;
        let ends = cells().scan(0, |end, block| {
            *end += block.nodes_per_cell() as i64;
            Some([*end])
        });
        write_array(out, self.n_cells(), ends)?;
        write_array(out, self.n_listed(), connectivity.map(|point| [point as i64]))?;
        write_array(out, self.n_points, positions)?;
        for field in self.grid_fields.iter().chain(self.fields).chain(self.cell_fields).rev() {
            write_array(out, field.values.len(), [field.values])?;
        }
        writeln!(out, "\n</AppendedData>\n</VTKFile>")
    }

    fn n_cells(&self) -> usize {
        self.blocks.iter().map(|block| block.n_cells).sum()
    }

    fn n_listed(&self) -> usize {
        self.blocks.iter().map(|block| block.n_cells * block.nodes_per_cell()).sum()
    }

    fn write_heading(&self, out: &mut impl Write) -> io::Result<()> {
        let (n_points, n_cells) = (self.n_points, self.n_cells());
        let order = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };
        // meshio reads no later version.
        writeln!(out, r#"<?xml version="1.0"?>"#)?;
        writeln!(out, r#"<VTKFile type="UnstructuredGrid" version="1.0" {OLD_ORDER_MARK}="1""#)?;
        writeln!(out, r#"  byte_order="{order}" header_type="UInt64">"#)?;
        writeln!(out, "<UnstructuredGrid>")?;
        let cells = vec![
            Declared::new::<i64>("connectivity", "Int64", self.n_listed()),
            Declared::new::<i64>("offsets", "Int64", n_cells),
            Declared::new::<u8>("types", "UInt8", n_cells),
        ];
        let points =
            Declared { components: 3, ..Declared::new::<f64>("Points", "Float64", 3 * n_points) };
        let sections = [
            ("FieldData", self.grid_fields.iter().map(Declared::field).collect()),
            ("PointData", self.fields.iter().map(Declared::field).collect()),
            ("CellData", self.cell_fields.iter().map(Declared::field).collect()),
            ("Points", vec![points]),
            ("Cells", cells),
        ];
        let arrays = sections.iter().flat_map(|(_, arrays)| arrays);
        let mut offset: usize = arrays.map(Declared::bytes).sum();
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

/// Writes the size of `count` values, and then the values.
fn write_array<T: Pod>(
    out: &mut impl Write,
    count: usize,
    parts: impl IntoIterator<Item: AsRef<[T]>>,
) -> io::Result<()> {
    out.write_all(&((count * size_of::<T>()) as u64).to_ne_bytes())?;
    parts.into_iter().try_for_each(|part| out.write_all(cast_slice(part.as_ref())))
}
