//! The geometry of a cell's sides.

use super::Spans;
use super::{CellMaps, Face};
use crate::element::{Element, Quadrature};
use crate::element::{Point, Scratch, cross, dot, length};

/// How many numbers [`sample_faces`] gives for each point.
pub fn face_sample_width(dim: usize) -> usize {
    2 * dim + 1
}

/// At each point of each face's rule: its position, the outward unit normal, and the ratio of the
/// face's measure to its reference cell's. The spans tell where each face's numbers lie.
pub fn sample_faces(maps: &CellMaps, faces: &[Face], rule: &Quadrature) -> (Vec<f64>, Spans) {
    let tabulate = |element: &Element| {
        let on_side = |side| {
            let points = element.reference().points_on_side(side, rule);
            (element.values_at(&points), element.gradients_at(&points))
        };
        (0..element.reference().n_sides() as u8).map(on_side).collect::<Vec<_>>()
    };
    let (sides, dim) = (maps.elements().map(tabulate), maps.dim());
    let tables = |face: Face| &sides[face.cell as usize][usize::from(face.side)];
    let width = face_sample_width(dim);
    let spans = Spans::from_widths(faces.len(), |k| width * tables(faces[k]).0.n_results());
    let sample = |(scratch, relative): &mut ([Scratch; 3], Vec<f64>), k, samples: &mut [f64]| {
        let Face { cell, side } = faces[k];
        let (values, gradients) = tables(faces[k]);
        let origin = maps.corner(cell as usize, 0);
        maps.relative_cell(cell as usize, relative);
        let offsets = values.apply(&mut scratch[0], relative, dim).chunks(dim);
        for (sample, offset) in samples.chunks_exact_mut(width).zip(offsets) {
            (0..dim).for_each(|axis| sample[axis] = origin[axis] + offset[axis]);
        }
        let normal = maps.shapes().of(cell as usize).outward_normal(side);
        let tangents = gradients.tangents(scratch, relative);
        for (sample, tangents) in samples.chunks_exact_mut(width).zip(tangents.iter()) {
            let across = scaled_normal(tangents, normal);
            let measure = length(across);
            let inverse = 1.0 / measure.max(f64::MIN_POSITIVE);
            (0..dim).for_each(|axis| sample[dim + axis] = inverse * across[axis]);
            sample[width - 1] = measure;
        }
    };
    (if faces.is_empty() { Vec::new() } else { spans.table(sample) }, spans)
}

/// The gradients of the reference coordinates, times det J.
pub fn cofactors([a, b, c]: [Point; 3]) -> [Point; 3] {
    [cross(b, c), cross(c, a), cross(a, b)]
}

/// Nanson's formula: the image of a reference normal, times the ratio of the areas.
pub fn scaled_normal(tangents: [Point; 3], normal: Point) -> Point {
    let cofactors = cofactors(tangents);
    std::array::from_fn(|axis| dot(cofactors.map(|row| row[axis]), normal))
}
