//! Exodus's element types and the numbers of their sides.

use crate::element::Figure;
use crate::error::{Result, quoted};
use crate::formats::draft::{unknown_type, unsupported};
use crate::formats::element::ElementKind;
use crate::formats::figures::FileFigure;
use crate::formats::vtk::CONVENTION;

/// Only the first three letters of a name count. `name` is in upper case.
pub(super) fn kind(name: &str, n_nodes: usize, n_coordinates: usize) -> Result<ElementKind> {
    use Figure::{Hexahedron, Line, Point, Prism, Pyramid, Quadrilateral, Tetrahedron, Triangle};
    let unknown = || unknown_type(&format!("{} with {n_nodes} nodes", quoted(name)));
    let figure = match name.get(..3).unwrap_or_default() {
        "SPH" | "CIR" => Point,
        "BAR" | "BEA" | "TRU" | "EDG" | "ROD" => Line,
        "SHE" if n_nodes == 2 || n_nodes == 3 && n_coordinates == 2 => Line,
        "SHE" if matches!(n_nodes, 3 | 6) => Triangle,
        "TRI" => Triangle,
        "QUA" | "SHE" => Quadrilateral,
        "TET" => Tetrahedron,
        "HEX" => Hexahedron,
        "WED" => Prism,
        "PYR" => Pyramid,
        "NSI" | "NFA" => return Err(unsupported("polygons or polyhedra")),
        _ => return Err(unknown()),
    };
    let mut kind = ElementKind::with_nodes(CONVENTION, figure, n_nodes).ok_or_else(unknown)?;
    // The upright edges come before the upper ones.
    match (figure, n_nodes) {
        (Hexahedron, 20..) => kind.sites[12..20].rotate_left(4),
        (Prism, 15..) => kind.sites[9..15].rotate_left(3),
        _ => {}
    }
    if n_nodes == 27 {
        // The centre comes first, and then the faces across z.
        kind.sites[20..].copy_from_slice(&[
            [1, 1, 1],
            [1, 1, 0],
            [1, 1, 2],
            [0, 1, 1],
            [2, 1, 1],
            [1, 0, 1],
            [1, 2, 1],
        ]);
    }
    Ok(kind)
}

pub(super) enum NumberedSide {
    /// The top or the bottom of a shell.
    Whole,
    Face(&'static [usize]),
}

/// A shell counts its top and its bottom before its edges.
pub(super) fn side(figure: Figure, is_shell: bool, number: i64) -> Option<NumberedSide> {
    let place = usize::try_from(number).ok()?.checked_sub(1)?;
    let Some(place) = place.checked_sub(if is_shell { 2 } else { 0 }) else {
        return Some(NumberedSide::Whole);
    };
    let faces = figure.faces();
    // The bottom and any top, which Abaqus has first, come last.
    let n_moved = match figure {
        Figure::Point => return None,
        Figure::Tetrahedron | Figure::Pyramid => 1,
        Figure::Prism | Figure::Hexahedron => 2,
        Figure::Line | Figure::Triangle | Figure::Quadrilateral => 0,
    };
    (place < faces.len()).then(|| NumberedSide::Face(faces[(place + n_moved) % faces.len()]))
}
