//! Writes fields on curved cells as VTU.

use std::io::{self, BufWriter, Write};

use bytemuck::{Pod, cast_slice};
use quick_xml::escape::escape;
use rayon::prelude::*;

use super::cells::{CONVENTION, LAGRANGE_CURVE, LAGRANGE_HEXAHEDRON, LAGRANGE_QUADRILATERAL};
use crate::error::{Result, quoted, require, require_in, require_length};
use crate::fem::{MAX_DEGREE, Matrix, Mesh, TensorProduct, cube};
use crate::formats::element::{Figure, Spacing, row_index};
use crate::formats::resample::line_nodes;
use crate::formats::write_failed;

/// The points whose positions are computed at a time.
const BATCH: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct VtuField<'a> {
    pub name: &'a str,
    pub components: usize,
    /// `[cell][point][component]`, or `[cell][component]` for a field on cells.
    pub values: &'a [f64],
}

/// Writes Lagrange cells of `degree`, each with its own `(degree + 1)^dim` equally spaced points.
/// `fields` have values at those, x fastest.
pub fn write_vtu(
    mesh: &Mesh,
    degree: usize,
    fields: &[VtuField],
    cell_fields: &[VtuField],
    out: impl Write,
) -> Result<()> {
    require_in("degree", degree, 1..=MAX_DEGREE)?;
    let n_points = mesh.n_cells() * cube(degree + 1, mesh.dim);
    for (fields, count, each) in
        [(fields, n_points, "point"), (cell_fields, mesh.n_cells(), "cell")]
    {
        for field in fields {
            let name = format!("field {}", quoted(field.name));
            let is_printable = !field.name.is_empty() && !field.name.contains(char::is_control);
            require!(is_printable, "{name} needs a name, without control characters");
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
    let file = VtuFile { mesh, degree, n_points, fields, cell_fields };
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let written = file.write_heading(&mut out).and_then(|()| file.write_data(&mut out));
    written.and_then(|()| out.flush()).map_err(write_failed)
}

struct VtuFile<'a> {
    mesh: &'a Mesh,
    degree: usize,
    n_points: usize,
    fields: &'a [VtuField<'a>],
    cell_fields: &'a [VtuField<'a>],
}

impl VtuFile<'_> {
    fn write_heading(&self, out: &mut impl Write) -> io::Result<()> {
        let (n_points, n_cells) = (self.n_points, self.mesh.n_cells());
        let order = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };
        // Under a version below 2.1, VTK would swap two edges of each hexahedron.
        writeln!(out, r#"<?xml version="1.0"?>"#)?;
        writeln!(out, r#"<VTKFile type="UnstructuredGrid" version="2.2""#)?;
        writeln!(out, r#"  byte_order="{order}" header_type="UInt64">"#)?;
        writeln!(
            out,
            r#"<UnstructuredGrid><Piece NumberOfPoints="{n_points}" NumberOfCells="{n_cells}">"#
        )?;
        let describe = |field: &VtuField| {
            (
                escape(field.name).into_owned(),
                "Float64",
                field.components,
                size_of_val(field.values),
            )
        };
        let cells = vec![
            ("connectivity".into(), "Int64", 1, 8 * n_points),
            ("offsets".into(), "Int64", 1, 8 * n_cells),
            ("types".into(), "UInt8", 1, n_cells),
        ];
        let sections = [
            ("PointData", self.fields.iter().map(describe).collect()),
            ("CellData", self.cell_fields.iter().map(describe).collect()),
            ("Points", vec![("Points".into(), "Float64", 3, 24 * n_points)]),
            ("Cells", cells),
        ];
        let mut offset = 0;
        for (section, arrays) in sections {
            writeln!(out, "<{section}>")?;
            for (name, scalar, components, bytes) in arrays {
                write!(
                    out,
                    r#"<DataArray type="{scalar}" Name="{name}" NumberOfComponents="{components}""#
                )?;
                writeln!(out, r#" format="appended" offset="{offset}"/>"#)?;
                offset += size_of::<u64>() + bytes;
            }
            writeln!(out, "</{section}>")?;
        }
        write!(out, "</Piece></UnstructuredGrid>\n<AppendedData encoding=\"raw\">\n_")
    }

    fn write_data(&self, out: &mut impl Write) -> io::Result<()> {
        let (dim, n_cells) = (self.mesh.dim, self.mesh.n_cells());
        for field in self.fields.iter().chain(self.cell_fields) {
            write_array(out, field.values.len(), [field.values])?;
        }
        let per_cell = cube(self.degree + 1, dim);
        let to_points = line_nodes(Spacing::Equal, self.degree as u8);
        let to_points = Matrix::interpolation(&self.mesh.reference_nodes(), &to_points);
        let batch = BATCH.div_ceil(per_cell);
        let batches = || (0..n_cells).step_by(batch).map(|first| first..n_cells.min(first + batch));
        write_array(
            out,
            3 * self.n_points,
            batches().map(|cells| self.positions(cells, &to_points)),
        )?;

        // The points stay x fastest, and only the connectivity follows VTK's order.
        let (figure, cell_type) = [
            (Figure::Line, LAGRANGE_CURVE),
            (Figure::Quadrilateral, LAGRANGE_QUADRILATERAL),
            (Figure::Hexahedron, LAGRANGE_HEXAHEDRON),
        ][dim - 1];
        let orders = figure.orders(self.degree as u8);
        let order: Vec<_> = CONVENTION
            .sites(figure, orders)
            .into_iter()
            .map(|site| row_index(site, orders))
            .collect();
        let points = |cell: usize| order.iter().map(move |point| (cell * per_cell + point) as i64);
        write_array(
            out,
            self.n_points,
            batches().map(|cells| cells.flat_map(points).collect::<Vec<_>>()),
        )?;
        write_array(out, n_cells, (1..=n_cells).map(|cell| [(cell * per_cell) as i64]))?;
        write_array(out, n_cells, [vec![cell_type as u8; n_cells]])?;
        writeln!(out, "\n</AppendedData>\n</VTKFile>")
    }

    fn positions(&self, cells: std::ops::Range<usize>, to_points: &Matrix) -> Vec<f64> {
        let dim = self.mesh.dim;
        let per_cell = 3 * cube(self.degree + 1, dim);
        let mut positions = vec![0.0; cells.len() * per_cell];
        let fill = |product: &mut TensorProduct, (positions, cell): (&mut [f64], usize)| {
            let points = product.apply_all(to_points, dim, self.mesh.cell(cell), dim).chunks(dim);
            positions
                .chunks_mut(3)
                .zip(points)
                .for_each(|(to, point)| to[..dim].copy_from_slice(point));
        };
        positions.par_chunks_mut(per_cell).zip(cells).for_each_init(TensorProduct::default, fill);
        positions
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
