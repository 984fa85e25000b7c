//! The layout of a VTU file with raw, appended data.

use std::fmt::{self, Write};

use bytemuck::cast_slice;
use quick_xml::escape::escape;

use super::edge_order::OLD_ORDER_MARK;
use crate::error::Result;
use crate::formats::write_failed;

#[derive(Clone, Copy, Debug)]
pub struct VtuField<'a> {
    pub name: &'a str,
    pub components: usize,
    /// `[cell][point][component]`, or `[cell][component]` for a field on cells.
    pub values: &'a [f64],
}

/// Takes a file's bytes, piece by piece.
pub type ByteSink<'a> = dyn FnMut(&[u8]) -> Result<()> + Send + 'a;

const ENDING: &str = "\n</AppendedData>\n</VTKFile>\n";

/// The arrays of a grid, each of which is asked for when its turn comes.
pub(super) trait GridArrays {
    /// A byte for each cell.
    fn types(&self, out: &mut ByteSink) -> Result<()>;

    /// Where each cell ends in the connectivity, in 64 bits.
    fn ends(&self, out: &mut ByteSink) -> Result<()>;

    /// The points of each cell in turn, in 64 bits.
    fn connectivity(&self, out: &mut ByteSink) -> Result<()>;

    /// Three doubles for each point.
    fn positions(&self, out: &mut ByteSink) -> Result<()>;

    fn on_points(&self, field: &VtuField, out: &mut ByteSink) -> Result<()> {
        out(cast_slice(field.values))
    }

    fn on_cells(&self, field: &VtuField, out: &mut ByteSink) -> Result<()> {
        out(cast_slice(field.values))
    }
}

pub(super) struct VtuFile<'a> {
    pub n_points: usize,
    pub n_cells: usize,
    /// The length of the connectivity.
    pub n_listed: usize,
    pub fields: &'a [VtuField<'a>],
    pub cell_fields: &'a [VtuField<'a>],
    /// Arrays that belong to no point or cell.
    pub grid_fields: &'a [VtuField<'a>],
}

impl VtuFile<'_> {
    pub fn write(&self, arrays: &impl GridArrays, out: &mut ByteSink) -> Result<()> {
        out(self.heading()?.as_bytes())?;
        // Last array first. meshio looks each up by its offset while it rewrites those that it has
        // found, and in the order of the heading it can take one array for another.
        write_size::<u8>(out, self.n_cells)?;
        arrays.types(out)?;
        write_size::<i64>(out, self.n_cells)?;
        arrays.ends(out)?;
        write_size::<i64>(out, self.n_listed)?;
        arrays.connectivity(out)?;
        write_size::<[f64; 3]>(out, self.n_points)?;
        arrays.positions(out)?;
        for field in self.cell_fields.iter().rev() {
            write_size::<f64>(out, self.n_cells * field.components)?;
            arrays.on_cells(field, out)?;
        }
        for field in self.fields.iter().rev() {
            write_size::<f64>(out, self.n_points * field.components)?;
            arrays.on_points(field, out)?;
        }
        for field in self.grid_fields.iter().rev() {
            write_size::<f64>(out, field.values.len())?;
            out(cast_slice(field.values))?;
        }
        out(ENDING.as_bytes())
    }

    /// The size of the file.
    pub fn bytes(&self) -> Result<usize> {
        Ok(self.heading()?.len() + self.array_bytes() + ENDING.len())
    }

    fn sections(&self) -> [(&str, Vec<Declared<'_>>); 5] {
        let (n_points, n_cells) = (self.n_points, self.n_cells);
        let cells = vec![
            Declared::new::<i64>("connectivity", "Int64", self.n_listed),
            Declared::new::<i64>("offsets", "Int64", n_cells),
            Declared::new::<u8>("types", "UInt8", n_cells),
        ];
        let points =
            Declared { components: 3, ..Declared::new::<f64>("Points", "Float64", 3 * n_points) };
        [
            (
                "FieldData",
                self.grid_fields
                    .iter()
                    .map(|f| Declared::field(f, f.values.len() / f.components))
                    .collect(),
            ),
            ("PointData", self.fields.iter().map(|f| Declared::field(f, n_points)).collect()),
            ("CellData", self.cell_fields.iter().map(|f| Declared::field(f, n_cells)).collect()),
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
        let (n_points, n_cells) = (self.n_points, self.n_cells);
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

    fn field(field: &VtuField<'a>, n_tuples: usize) -> Self {
        let array = Self::new::<f64>(field.name, "Float64", n_tuples * field.components);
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
