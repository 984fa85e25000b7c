//! The geometry of a cell's sides.

use rayon::prelude::*;

use super::{CellMaps, Face};
use crate::element::{Point, Scratch, cross, dot, length};

/// How many numbers [`sample_faces`] gives for each point.
pub fn face_sample_width(dim: usize) -> usize {
    2 * dim + 1
}

/// At each point that `line` spans on each face: its position, the outward unit normal, and the
/// ratio of the face's measure to the reference face's.
pub fn sample_faces(maps: &CellMaps, faces: &[Face], line: &[f64]) -> Vec<f64> {
    let (element, reference, dim) = (maps.element(), maps.reference(), maps.dim());
    let tabulate = |&side| {
        let points = reference.points_on(side, line);
        (element.values_at(&points), element.gradients_at(&points))
    };
    let sides: Vec<_> = reference.sides().iter().map(tabulate).collect();
    let width = face_sample_width(dim);
    let per_face = reference.n_points_on_side(line.len()) * width;
    let mut samples = vec![0.0; faces.len() * per_face];
    let sample = |(scratch, relative): &mut ([Scratch; 3], Vec<f64>),
                  (samples, face): (&mut [f64], &Face)| {
        let (values, gradients) = &sides[usize::from(face.side)];
        let origin = maps.corner(face.cell as usize, 0);
        maps.relative_cell(face.cell as usize, relative);
        let offsets = values.apply(&mut scratch[0], relative, dim).chunks(dim);
        for (sample, offset) in samples.chunks_exact_mut(width).zip(offsets) {
            (0..dim).for_each(|axis| sample[axis] = origin[axis] + offset[axis]);
        }
        let tangents = gradients.tangents(scratch, relative);
        for (sample, tangents) in samples.chunks_exact_mut(width).zip(tangents.iter()) {
            let across = scaled_normal(tangents, reference.outward_normal(face.side));
            let measure = length(across);
            let inverse = 1.0 / measure.max(f64::MIN_POSITIVE);
            (0..dim).for_each(|axis| sample[dim + axis] = inverse * across[axis]);
            sample[width - 1] = measure;
        }
    };
    samples.par_chunks_mut(per_face).zip(faces).for_each_init(Default::default, sample);
    samples
}

/// Nanson's formula: the image of a reference normal, times the ratio of the areas.
pub(super) fn scaled_normal([a, b, c]: [Point; 3], normal: Point) -> Point {
    let cofactors = [cross(b, c), cross(c, a), cross(a, b)];
    std::array::from_fn(|axis| dot(cofactors.map(|row| row[axis]), normal))
}
