//! Abaqus's element types and the numbers of their faces.

use crate::element::Figure;
use crate::error::{Result, invalid, quoted};
use crate::formats::draft::unsupported;
use crate::formats::element::{ElementKind, Spacing};
use crate::formats::figures::FileFigure;
use crate::formats::vtk::CONVENTION;

/// The starts of type names that go on with the number of nodes, by dimension.
const FAMILIES: [&[&str]; 3] = [
    &["T2D", "T3D", "DC1D", "DCC1D", "AC1D", "R2D", "RAX", "RB2D", "RB3D"],
    &[
        "CPS", "CPE", "CPEG", "CAX", "CGAX", "DC2D", "DCC2D", "DCAX", "AC2D", "ACAX", "COH2D",
        "COHAX", "EMC2D", "S", "STRI", "DS", "M3D", "R3D", "SFM3D",
    ],
    &["C3D", "DC3D", "DCC3D", "AC3D", "EC3D", "EMC3D", "COH3D", "Q3D", "F3D", "SC", "CSS"],
];
/// Elements that fill no space.
const FITTINGS: [&str; 9] =
    ["MASS", "ROTARYI", "HEATCAP", "SPRING", "DASHPOT", "CONN", "GAP", "DCOUP", "JOINT"];

/// What a type's name says beyond its figure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Solid,
    Axisymmetric,
    Shell,
    Beam,
}

impl Family {
    pub fn of(name: &str) -> Self {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        if starts_with(&["B", "PIPE"]) {
            Self::Beam
        } else if starts_with(&["S", "DS", "M3D", "R3D"]) && !starts_with(&["SC"]) {
            Self::Shell
        } else if name.contains("AX") {
            Self::Axisymmetric
        } else {
            Self::Solid
        }
    }
}

/// `None` for a spring, a point mass or the like.
pub(super) fn kind(name: &str) -> Result<Option<ElementKind>> {
    use Figure::{Hexahedron, Line, Prism, Pyramid, Quadrilateral, Tetrahedron, Triangle};
    if FITTINGS.iter().any(|fitting| name.starts_with(fitting)) {
        return Ok(None);
    }
    let of_order =
        |figure: Figure, order| ElementKind::new(CONVENTION, figure, figure.orders(order));
    Ok(Some(match dimension_and_nodes(name) {
        Some((1, n @ (2 | 3))) => ElementKind::in_rows(Line, n - 1, Spacing::Equal),
        Some((2, 3)) => of_order(Triangle, 1),
        Some((2, 6 | 65)) => of_order(Triangle, 2),
        Some((2, 4)) => of_order(Quadrilateral, 1),
        Some((2, 8)) => of_order(Quadrilateral, 2).edges_only(),
        Some((2, 9)) => of_order(Quadrilateral, 2),
        Some((3, 4)) => of_order(Tetrahedron, 1),
        Some((3, 10)) => of_order(Tetrahedron, 2),
        Some((3, 5)) => of_order(Pyramid, 1),
        Some((3, 13)) => of_order(Pyramid, 2).edges_only(),
        Some((3, 6)) => of_order(Prism, 1),
        Some((3, 15)) => of_order(Prism, 2).edges_only(),
        Some((3, 8)) => of_order(Hexahedron, 1),
        Some((3, 20)) => of_order(Hexahedron, 2).edges_only(),
        Some((3, 27)) => {
            let mut kind = of_order(Hexahedron, 2).edges_only();
            kind.sites.extend([
                [1, 1, 1],
                [1, 1, 0],
                [1, 1, 2],
                [1, 0, 1],
                [2, 1, 1],
                [1, 2, 1],
                [0, 1, 1],
            ]);
            kind
        }

        _ => return Err(unsupported(&format!("elements of type {}", quoted(name)))),
    }))
}

/// The type of a linear or quadratic cell. A quadratic one has nodes only on its edges.
pub(super) fn written_type(figure: Figure, degree: usize) -> (String, ElementKind) {
    let n_edges = if degree == 2 { figure.reference().parts(1).len() } else { 0 };
    let family = ["T2D", "CPS", "C3D"][figure.dim() - 1];
    let name = format!("{family}{}", figure.n_corners() + n_edges);
    let kind = kind(&name).ok().flatten().expect("each such type is read");
    (name, kind)
}

fn dimension_and_nodes(name: &str) -> Option<(usize, u8)> {
    let digits = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u8>().ok();
    // The digits of a beam are its dimension and its order.
    if let Some(beam) = ["B", "PIPE"].iter().find_map(|start| digits(name.strip_prefix(start)?)) {
        return Some((1, if beam % 10 == 2 { 3 } else { 2 }));
    }
    let mut families =
        (1..).zip(FAMILIES).flat_map(|(dim, starts)| starts.iter().map(move |start| (dim, start)));
    families.find_map(|(dim, start)| Some((dim, digits(name.strip_prefix(start)?)?)))
}

/// The one of [`FileFigure::faces`] that has a name such as S3. `None` for a side of a shell or a beam,
/// which is the whole element here.
pub(super) fn face(figure: Figure, family: Family, name: &str) -> Result<Option<&'static [usize]>> {
    let faces = figure.faces();
    // CalculiX counts a shell's two sides before its edges, which Abaqus calls E1 to E4.
    let n_sides = match family {
        Family::Shell => 2,
        Family::Beam => 6,
        Family::Solid | Family::Axisymmetric => 0,
    };
    let number = |start: &str| name.strip_prefix(start)?.parse::<usize>().ok()?.checked_sub(1);
    let is_side = figure.dim() < 3 && ["SPOS", "SNEG", "SP", "SN"].contains(&name);
    let place = match number("S") {
        _ if is_side => return Ok(None),
        Some(side) if side < n_sides => return Ok(None),
        Some(side) => Some(side - n_sides),
        None => number("END").or_else(|| number("E")),
    };
    let corners = place.and_then(|place| faces.get(place)).ok_or_else(|| {
        invalid!("the face {} is none of S1 to S{}", quoted(name), n_sides + faces.len())
    })?;
    Ok(Some(corners))
}
