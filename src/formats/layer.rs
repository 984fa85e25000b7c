//! The elements that a written file has of one dimension: cells, faces, edges or points.

use super::labels::Labels;
use crate::element::{Element, Figure, Patch, SubEntity};
use crate::mesh::{ByShape, CellPart, CellShapes, Elements, Face, Mesh};

pub(super) struct Layer<'a> {
    pub dim: usize,
    pub labels: Labels<'a>,
    shapes: &'a CellShapes,
    members: Members,
}

enum Members {
    Cells,
    Faces(Vec<Face>),
    Parts(Vec<CellPart>),
}

/// How a format lists the nodes of a layer's elements, as places among those of their cells. Each
/// shape has a list for each of its parts of the layer's dimension.
pub(super) struct Listing(ByShape<Vec<Vec<usize>>>);

impl<'a> Layer<'a> {
    /// From the cells down to the points. Only those of groups are in the lower layers.
    pub fn all(mesh: &'a Mesh) -> Vec<Self> {
        let (dim, shapes) = (mesh.dim(), mesh.shapes());
        let cells = Self { dim, labels: Labels::of_cells(mesh), shapes, members: Members::Cells };
        let (faces, labels) = Labels::of_faces(mesh);
        let faces = Self { dim: dim - 1, labels, shapes, members: Members::Faces(faces) };
        let lower = (0..dim - 1).rev().map(|dim| {
            let (parts, labels) = Labels::of_parts(mesh, dim);
            Self { dim, labels, shapes, members: Members::Parts(parts) }
        });
        [cells, faces].into_iter().chain(lower).collect()
    }

    pub fn len(&self) -> usize {
        self.labels.class_of.len()
    }

    /// `order` has a figure's nodes in the format's order, as places among them with x fastest.
    pub fn listing(&self, degree: usize, order: impl Fn(Figure) -> Vec<usize>) -> Listing {
        Listing(Elements::lobatto(self.shapes, degree).map(|element| {
            let list = |&part| {
                let nodes = nodes_of(element, part);
                let figure = element.reference().reference_of(part).figure();
                order(figure).into_iter().map(|place| nodes[place]).collect()
            };
            element.reference().parts(self.dim).iter().map(list).collect()
        }))
    }

    /// An element's cell, and the places of its nodes there.
    pub fn element<'l>(&self, index: usize, listing: &'l Listing) -> (usize, &'l [usize]) {
        let CellPart { cell, local } = self.part(index);
        let parts = self.shapes.of(cell as usize).parts(self.dim);
        let place = parts.iter().position(|&part| part == local).expect("the cell has the part");
        (cell as usize, &listing.0[cell as usize][place])
    }

    pub fn figure(&self, index: usize) -> Figure {
        let CellPart { cell, local } = self.part(index);
        self.shapes.of(cell as usize).reference_of(local).figure()
    }

    fn part(&self, index: usize) -> CellPart {
        match &self.members {
            Members::Cells => CellPart { cell: index as u32, local: self.shapes.of(index).whole() },
            Members::Faces(faces) => CellPart::of_face(faces[index], self.shapes),
            Members::Parts(parts) => parts[index],
        }
    }
}

/// The nodes of a part, x fastest. Those of a side make an element that faces away from the cell.
fn nodes_of(element: &Element, part: SubEntity) -> Vec<usize> {
    let reference = element.reference();
    if !reference.side_number(part).is_some_and(|side| reference.points_inwards(side)) {
        return element.nodes_on(part);
    }
    let patch = part.patch();
    let corners = patch.corners();
    let mirrored = (0..corners.len()).map(|k| *corners.get(k ^ 1).unwrap_or(&corners[k]));
    element.nodes_between(Patch::new(mirrored))
}
