//! The nodes and the geometry of a cell's sides.

use rayon::prelude::*;

use super::{CellMaps, Face};
use crate::element::{Matrix, TensorProduct, cube, digit};

impl Face {
    fn direction(self) -> usize {
        usize::from(self.side / 2)
    }

    fn is_high(self) -> bool {
        self.side % 2 == 1
    }

    /// Those of a cell's `n^dim` nodes that lie on the face, in their order.
    pub fn local_nodes(self, dim: usize, n: usize) -> impl Iterator<Item = usize> {
        let end = if self.is_high() { n - 1 } else { 0 };
        (0..cube(n, dim)).filter(move |&local| digit(local, n, self.direction()) == end)
    }
}

/// At each point of the grid that `points` span on each face: its position, the outward unit
/// normal, and the ratio of the face's measure to the reference face's. `[face][point][2 dim + 1]`
pub fn sample_faces(maps: &CellMaps, faces: &[Face], points: &[f64]) -> Vec<f64> {
    let (dim, nodes) = (maps.dim, maps.reference_nodes());
    let [values, derivatives] =
        [Matrix::interpolation, Matrix::derivative].map(|matrix| matrix(&nodes, points));
    let ends = [0.0, 1.0].map(|end| Matrix::interpolation(&nodes, &[end]));
    let mut samples = vec![0.0; faces.len() * cube(points.len(), dim - 1) * (2 * dim + 1)];
    let sample = |(product, relative): &mut (TensorProduct, Vec<f64>),
                  (samples, face): (&mut [f64], &Face)| {
        maps.relative_cell(face.cell as usize, relative);
        let mut evaluate = |differentiated: Option<usize>| {
            let matrix = |d| match d {
                _ if d == face.direction() => &ends[usize::from(face.is_high())],
                _ if Some(d) == differentiated => &derivatives,
                _ => &values,
            };
            product.apply((0..dim).map(matrix), relative, dim).to_vec()
        };
        let positions = evaluate(None);
        let tangents: Vec<_> =
            (1..dim).map(|k| evaluate(Some((face.direction() + k) % dim))).collect();
        for (point, sample) in samples.chunks_exact_mut(2 * dim + 1).enumerate() {
            let t = |k: usize, axis: usize| tangents[k][point * dim + axis % dim];
            // The gradient of the reference coordinate across the face, times det J.
            let across = |axis: usize| match dim {
                1 => 1.0,
                2 => t(0, axis + 1) * if axis == face.direction() { 1.0 } else { -1.0 },
                _ => t(0, axis + 1) * t(1, axis + 2) - t(0, axis + 2) * t(1, axis + 1),
            };
            let measure = (0..dim).map(|axis| across(axis).powi(2)).sum::<f64>().sqrt();
            let outward = if face.is_high() { 1.0 } else { -1.0 } / measure.max(f64::MIN_POSITIVE);
            for axis in 0..dim {
                sample[axis] = maps.cell(face.cell as usize)[axis] + positions[point * dim + axis];
                sample[dim + axis] = outward * across(axis);
            }
            sample[2 * dim] = measure;
        }
    };
    let per_face = cube(points.len(), dim - 1) * (2 * dim + 1);
    samples.par_chunks_mut(per_face).zip(faces).for_each_init(Default::default, sample);
    samples
}
