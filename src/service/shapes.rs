//! The shapes of cells from and to their messages.

use super::arrays::Resolver;
use super::proto::{self, CellShape};
use crate::element::Figure;
use crate::error::{Result, invalid, require, require_in};
use crate::mesh::CellShapes;

const SHAPES: [(CellShape, Figure); 7] = [
    (CellShape::Segment, Figure::Line),
    (CellShape::Triangle, Figure::Triangle),
    (CellShape::Quadrilateral, Figure::Quadrilateral),
    (CellShape::Tetrahedron, Figure::Tetrahedron),
    (CellShape::Pyramid, Figure::Pyramid),
    (CellShape::Prism, Figure::Prism),
    (CellShape::Hexahedron, Figure::Hexahedron),
];

/// With no shape given, the hypercube.
pub fn figure(field: &str, shape: i64, dim: usize) -> Result<Figure> {
    require_in("dim", dim, 1..=3)?;
    if shape == CellShape::Unspecified as i64 {
        return Ok(Figure::cube(dim));
    }
    let known = SHAPES.into_iter().find(|entry| entry.0 as i64 == shape);
    let (_, figure) = known.ok_or_else(|| invalid!("{field} is {shape}, which is no CellShape"))?;
    require!(figure.dim() == dim, "{field}: {} are no cells in {dim}D", figure.plural());
    Ok(figure)
}

/// Those of a list with one for each cell; or else one shape, of as many cells as `count` finds.
pub fn of_cells(
    arrays: Resolver,
    dim: u32,
    (shape, shapes): (i32, &Option<proto::Indices>),
    count: impl FnOnce(Figure) -> Result<usize>,
) -> Result<CellShapes> {
    let (only, n_listed) =
        (figure("shape", shape.into(), dim as usize)?, arrays.length("shapes", shapes)?);
    if n_listed == 0 {
        return Ok(CellShapes::uniform(only.reference(), count(only)?));
    }
    require!(shape == 0, "give only one of shape and shapes");
    let _host = arrays.queue.host_bytes.reserve(6 * n_listed as u128)?;
    let listed = arrays.on_host("shapes", shapes)?;
    let checked = |(cell, &shape): (usize, &u32)| {
        figure("the shape", shape.into(), dim as usize)
            .map_err(|error| error.in_field(&format!("shapes[{cell}]")))
    };
    let figures = listed.iter().enumerate().map(checked).collect::<Result<Vec<_>>>()?;
    Ok(CellShapes::from_fn(n_listed, |cell| figures[cell]))
}

pub fn describe(shapes: &CellShapes) -> Vec<proto::ShapeCount> {
    let count = |(shape, figure): (CellShape, Figure)| proto::ShapeCount {
        shape: shape.into(),
        n_cells: shapes.count(figure.reference()) as u64,
    };
    SHAPES.into_iter().map(count).filter(|count| count.n_cells > 0).collect()
}
