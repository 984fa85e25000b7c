//! Gmsh's element types and their order of nodes.

use crate::element::Figure;
use crate::error::{Result, invalid};
use crate::formats::draft::unsupported;
use crate::formats::element::{Convention, EDGES_IN_TURN, ElementKind, Outline};
use crate::formats::figures::FileFigure;

pub(super) const CONVENTION: Convention = Convention {
    quadrilateral_edges: EDGES_IN_TURN,
    tetrahedron: Outline {
        edges: &[&[0, 1], &[1, 2], &[2, 0], &[3, 0], &[3, 2], &[3, 1]],
        faces: &[&[0, 2, 1], &[0, 1, 3], &[0, 3, 2], &[3, 1, 2]],
    },
    pyramid: Outline {
        edges: &[&[0, 1], &[0, 3], &[0, 4], &[1, 2], &[1, 4], &[2, 3], &[2, 4], &[3, 4]],
        faces: &[&[0, 1, 4], &[3, 0, 4], &[1, 2, 4], &[2, 3, 4], &[0, 3, 2, 1]],
    },
    prism: Outline {
        edges: &[&[0, 1], &[0, 2], &[0, 3], &[1, 2], &[1, 4], &[2, 5], &[3, 4], &[3, 5], &[4, 5]],
        faces: &[&[0, 2, 1], &[3, 4, 5], &[0, 1, 4, 3], &[0, 3, 5, 2], &[1, 2, 5, 4]],
    },
    hexahedron: Outline {
        edges: &[
            &[0, 1],
            &[0, 3],
            &[0, 4],
            &[1, 2],
            &[1, 5],
            &[2, 3],
            &[2, 6],
            &[3, 7],
            &[4, 5],
            &[4, 7],
            &[5, 6],
            &[6, 7],
        ],
        faces: &[
            &[0, 3, 2, 1],
            &[0, 1, 5, 4],
            &[0, 4, 7, 3],
            &[1, 2, 6, 5],
            &[2, 3, 7, 6],
            &[4, 5, 6, 7],
        ],
    },
    nests: |_| true,
};

/// The type numbers of each figure, from order 1 up.
const COMPLETE: [(Figure, &[u32]); 8] = [
    (Figure::Point, &[15]),
    (Figure::Line, &[1, 8, 26, 27, 28, 62, 63, 64, 65, 66]),
    (Figure::Triangle, &[2, 9, 21, 23, 25, 42, 43, 44, 45, 46]),
    (Figure::Quadrilateral, &[3, 10, 36, 37, 38, 47, 48, 49, 50, 51]),
    (Figure::Tetrahedron, &[4, 11, 29, 30, 31, 71, 72, 73, 74, 75]),
    (Figure::Pyramid, &[7, 14, 118, 119, 120, 121]),
    (Figure::Prism, &[6, 13, 90, 91, 106, 107]),
    (Figure::Hexahedron, &[5, 12, 92, 93, 94, 95, 96, 97, 98]),
];
const INCOMPLETE: [(Figure, &[u32]); 4] = [
    (Figure::Quadrilateral, &[3, 16, 39, 40, 41, 57, 58, 59, 60, 61]),
    (Figure::Pyramid, &[7, 19]),
    (Figure::Prism, &[6, 18]),
    (Figure::Hexahedron, &[5, 17, 99, 100, 101, 102, 103, 104, 105]),
];

/// The type numbers of a figure's complete elements, from order 1 up.
pub(super) fn complete(figure: Figure) -> &'static [u32] {
    COMPLETE.iter().find(|entry| entry.0 == figure).map_or(&[], |entry| entry.1)
}

pub(super) fn kind(number: u32) -> Result<ElementKind> {
    let find = |table: &[(Figure, &[u32])]| {
        table.iter().find_map(|&(figure, numbers)| {
            let order = 1 + numbers.iter().position(|&known| known == number)?;
            Some(ElementKind::new(CONVENTION, figure, figure.orders(order as u8)))
        })
    };
    let incomplete = |name| {
        invalid!(
            "the mesh has incomplete {name} of order 3 or more; save it with \
             Mesh.SecondOrderIncomplete = 0"
        )
    };
    let too_high =
        |name| invalid!("the mesh has {name} of order 7 or more; save it with at most 6");
    find(&COMPLETE).or_else(|| find(&INCOMPLETE).map(ElementKind::edges_only)).ok_or_else(|| {
        match number {
            108..=110 => too_high("prisms"),
            122..=124 => too_high("pyramids"),
            111..=117 => incomplete("prisms"),
            125..=131 => incomplete("pyramids"),
            20 | 22 | 24 | 52..=56 => incomplete("triangles"),
            32 | 33 | 79..=83 | 137 => incomplete("tetrahedra"),
            _ => unsupported(&format!("elements of Gmsh type {number}")),
        }
    })
}
