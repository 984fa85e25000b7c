//! How cells of some shape fill each box of a lattice, so that neighbours fit together.

use crate::element::{Figure, ReferenceCell, Steps};

/// For each cell in a box, the box's corner at each of its own. Those have a bit for each direction.
pub(super) fn filling(figure: Figure) -> &'static [&'static [u8]] {
    match figure {
        Figure::Line => &[&[0, 1]],
        Figure::Triangle => &[&[0, 1, 3], &[0, 3, 2]],
        Figure::Quadrilateral => &[&[0, 1, 2, 3]],
        // Kuhn's: one for each order in which the directions lead along the diagonal.
        Figure::Tetrahedron => &[
            &[0, 1, 3, 7],
            &[0, 3, 2, 7],
            &[0, 2, 6, 7],
            &[0, 6, 4, 7],
            &[0, 4, 5, 7],
            &[0, 5, 1, 7],
        ],
        Figure::Prism => &[&[0, 1, 3, 4, 5, 7], &[0, 3, 2, 4, 7, 6]],
        Figure::Hexahedron => &[&[0, 1, 2, 3, 4, 5, 6, 7]],
        Figure::Point | Figure::Pyramid => &[],
    }
}

pub(super) fn corner_steps(corner: u8) -> Steps {
    [0, 1, 2].map(|d| usize::from(corner >> d & 1))
}

/// `[cell][node]`: the steps from the box's first corner to the nodes of some degree.
pub(super) fn node_steps(reference: ReferenceCell, degree: usize) -> Vec<Steps> {
    let place = |corners: &[u8], own: Steps| {
        let mut place = corner_steps(corners[0]).map(|step| degree * step);
        for (&end, count) in reference.axis_corners().iter().zip(own) {
            let [from, to] = [corners[0], corners[end as usize]].map(corner_steps);
            (0..3).for_each(|d| place[d] = place[d] + count * to[d] - count * from[d]);
        }
        place
    };
    let nodes = reference.steps(degree + 1);
    let cells = filling(reference.figure()).iter();
    cells.flat_map(|corners| nodes.iter().map(|&own| place(corners, own))).collect()
}

/// The cells in a box, and their sides, that lie at one end of a direction.
pub(super) fn sides_at(reference: ReferenceCell, direction: usize, end: usize) -> Vec<(u32, u8)> {
    let mut found = Vec::new();
    for (cell, corners) in (0..).zip(filling(reference.figure())) {
        let is_there = |corner: u32| corner_steps(corners[corner as usize])[direction] == end;
        let sides = (0..).zip(reference.sides()).filter(|(_, part)| part.corners().all(is_there));
        found.extend(sides.map(|(side, _)| (cell, side)));
    }
    found
}
