//! The elements that a written file has of one dimension: cells, faces, edges or points.

use super::element::Convention;
use super::labels::Labels;
use crate::element::Element;
use crate::mesh::{CellPart, Face, Mesh};

pub(super) struct Layer<'a> {
    pub dim: usize,
    pub labels: Labels<'a>,
    members: Members,
}

enum Members {
    Cells,
    Faces(Vec<Face>),
    Parts(Vec<CellPart>),
}

/// How a format lists the nodes of a layer's elements, as places among those of their cells.
pub(super) struct Listing {
    element: Element,
    /// One for each side of a cell in a layer of faces, and otherwise one in all.
    orders: Vec<Vec<usize>>,
}

impl<'a> Layer<'a> {
    /// From the cells down to the points. Only those of groups are in the lower layers.
    pub fn all(mesh: &'a Mesh) -> Vec<Self> {
        let dim = mesh.dim();
        let cells = Self { dim, labels: Labels::of_cells(mesh), members: Members::Cells };
        let (faces, labels) = Labels::of_faces(mesh);
        let faces = Self { dim: dim - 1, labels, members: Members::Faces(faces) };
        let lower = (0..dim - 1).rev().map(|dim| {
            let (parts, labels) = Labels::of_parts(mesh, dim);
            Self { dim, labels, members: Members::Parts(parts) }
        });
        [cells, faces].into_iter().chain(lower).collect()
    }

    pub fn len(&self) -> usize {
        self.labels.class_of.len()
    }

    /// Empty in the other layers.
    pub fn faces(&self) -> &[Face] {
        if let Members::Faces(faces) = &self.members { faces } else { &[] }
    }

    pub fn listing(&self, convention: Convention, element: &Element) -> Listing {
        let degree = element.degree();
        match self.members {
            Members::Faces(_) => Listing {
                element: element.clone(),
                orders: convention.side_orders(self.dim + 1, degree),
            },
            _ => Listing::in_order(convention.cell_order(self.dim, degree), element),
        }
    }

    /// An element's cell, and the places of its nodes there.
    pub fn element(&self, index: usize, listing: &Listing) -> (usize, impl Iterator<Item = usize>) {
        let (cell, side, part) = match &self.members {
            Members::Cells => (index, 0, None),
            Members::Faces(faces) => (faces[index].cell as usize, faces[index].side.into(), None),
            Members::Parts(parts) => (parts[index].cell as usize, 0, Some(parts[index])),
        };
        let own = part.map(|part| listing.element.nodes_on(part.local));
        let place = move |&node: &usize| own.as_ref().map_or(node, |own| own[node]);
        (cell, listing.orders[side].iter().map(place))
    }
}

impl Listing {
    pub fn in_order(order: Vec<usize>, element: &Element) -> Self {
        Self { element: element.clone(), orders: vec![order] }
    }
}
