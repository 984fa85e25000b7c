//! MED's element types.

use crate::element::Figure;
use crate::error::{Result, quoted};
use crate::formats::draft::{unknown_type, unsupported};
use crate::formats::element::{Convention, ElementKind, HEXAHEDRON_EDGES, Outline};
use crate::formats::vtk;

const CONVENTION: Convention = Convention {
    hexahedron: Outline {
        edges: HEXAHEDRON_EDGES,
        faces: &[
            &[0, 1, 2, 3],
            &[0, 1, 5, 4],
            &[1, 2, 6, 5],
            &[2, 3, 7, 6],
            &[3, 0, 4, 7],
            &[4, 5, 6, 7],
        ],
    },
    ..vtk::CONVENTION
};

/// With their numbers of nodes, in the order in which MED counts elements.
const TYPES: [(&str, Figure, usize); 18] = [
    ("PO1", Figure::Point, 1),
    ("SE2", Figure::Line, 2),
    ("SE3", Figure::Line, 3),
    ("TR3", Figure::Triangle, 3),
    ("QU4", Figure::Quadrilateral, 4),
    ("TR6", Figure::Triangle, 6),
    ("QU8", Figure::Quadrilateral, 8),
    ("QU9", Figure::Quadrilateral, 9),
    ("TE4", Figure::Tetrahedron, 4),
    ("PY5", Figure::Pyramid, 5),
    ("PE6", Figure::Prism, 6),
    ("HE8", Figure::Hexahedron, 8),
    ("T10", Figure::Tetrahedron, 10),
    ("P13", Figure::Pyramid, 13),
    ("P15", Figure::Prism, 15),
    ("P18", Figure::Prism, 18),
    ("H20", Figure::Hexahedron, 20),
    ("H27", Figure::Hexahedron, 27),
];

/// The types with these names.
pub(super) fn in_order(names: &[String]) -> Result<Vec<(&'static str, ElementKind)>> {
    if let Some(name) = names.iter().find(|&name| TYPES.iter().all(|known| known.0 != name)) {
        return Err(match name.as_str() {
            "POG" | "PO2" | "POE" | "O12" => unsupported("polygons or polyhedra"),
            _ => unknown_type(&quoted(name)),
        });
    }
    let present = TYPES.into_iter().filter(|known| names.iter().any(|name| name == known.0));
    Ok(present.map(|(name, figure, n_nodes)| (name, kind(figure, n_nodes))).collect())
}

fn kind(figure: Figure, n_nodes: usize) -> ElementKind {
    let mut kind =
        ElementKind::with_nodes(CONVENTION, figure, n_nodes).expect("the table is right");
    // MED goes round the bottom of a solid the other way.
    if figure.dim() == 3 {
        kind.sites.iter_mut().for_each(|site| site.swap(0, 1));
    }
    kind
}
