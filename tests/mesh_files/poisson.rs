//! A plain solver with dense cell matrices, to tell whether a space is the right one.

use std::collections::HashMap;

use sumfac::element::Quadrature;
use sumfac::element::hypercube::digit;
use sumfac::mesh::Mesh;
use sumfac::space::ContinuousNodes;

use crate::sampling::{Vector, dot, sample, shapes};

/// Each node as a sum over nodes that do not hang.
pub fn expansions(continuous: &ContinuousNodes) -> Vec<Vec<(usize, f64)>> {
    fn expand(
        continuous: &ContinuousNodes,
        rows: &HashMap<u32, usize>,
        node: u32,
    ) -> Vec<(usize, f64)> {
        let Some(&row) = rows.get(&node) else { return vec![(node as usize, 1.0)] };
        let given = &continuous.constraints;
        let mut sums = HashMap::<usize, f64>::new();
        for k in given.offsets[row] as usize..given.offsets[row + 1] as usize {
            assert_ne!(given.weights[k], 0.0);
            for (column, weight) in expand(continuous, rows, given.columns[k]) {
                *sums.entry(column).or_default() += weight * given.weights[k];
            }
        }
        sums.into_iter().collect()
    }
    let rows: HashMap<_, _> = continuous.constraints.dofs.iter().copied().zip(0..).collect();
    assert_eq!(rows.len(), continuous.numbering.n_nodes - continuous.true_dofs);
    (0..continuous.numbering.n_nodes as u32).map(|node| expand(continuous, &rows, node)).collect()
}

pub struct Solution {
    pub true_dofs: usize,
    pub free_dofs: usize,
    pub integral: f64,
    pub integral_of_square: f64,
}

/// Solves `-Laplace u + mass u = forcing`, with zero on the exterior.
pub fn solve(mesh: &Mesh, degree: usize, mass: f64, forcing: impl Fn(Vector) -> f64) -> Solution {
    let (maps, continuous) = (mesh.maps(), ContinuousNodes::new(mesh, degree).unwrap());
    let (numbering, n) = (&continuous.numbering, continuous.numbering.spans.widest());
    let mut is_free = vec![true; numbering.n_nodes];
    continuous.constraints.dofs.iter().for_each(|&node| is_free[node as usize] = false);
    for face in mesh.exterior_faces() {
        let on_face = |&i: &usize| {
            digit(i, degree + 1, usize::from(face.side / 2)) == usize::from(face.side % 2) * degree
        };
        (0..n)
            .filter(on_face)
            .for_each(|i| is_free[numbering.cell(face.cell as usize)[i] as usize] = false);
    }
    let mut expansions = expansions(&continuous);
    expansions.iter_mut().for_each(|terms| terms.retain(|term| is_free[term.0]));
    let gather = |x: &[f64], cell: usize| -> Vec<f64> {
        let value = |&node: &u32| expansions[node as usize].iter().map(|&(j, w)| w * x[j]).sum();
        numbering.cell(cell).iter().map(value).collect()
    };
    let scatter = |y: &mut [f64], cell: usize, i: usize, value: f64| {
        expansions[numbering.cell(cell)[i] as usize].iter().for_each(|&(j, w)| y[j] += w * value);
    };

    let rules = vec![Quadrature::gauss(degree + 2); maps.dim()];
    let cells: Vec<_> = (0..maps.n_cells()).map(|cell| sample(maps, cell, &rules)).collect();
    let shapes: Vec<_> =
        cells[0].iter().map(|point| shapes(degree, &point.reference[..maps.dim()])).collect();
    let (mut matrices, mut load) = (vec![0.0; cells.len() * n * n], vec![0.0; is_free.len()]);
    for (cell, matrix) in matrices.chunks_mut(n * n).enumerate() {
        for (point, shapes) in cells[cell].iter().zip(&shapes) {
            assert!(point.determinant > 0.0, "cell {cell} is inverted");
            let physical = |slope| {
                [0, 1, 2]
                    .map(|d| dot(point.normals.map(|normal| normal[d]), slope) / point.determinant)
            };
            let shapes: Vec<_> =
                shapes.iter().map(|&(value, slope)| (value, physical(slope))).collect();
            let weight = point.weight * point.determinant;
            for (i, (row, a)) in matrix.chunks_mut(n).zip(&shapes).enumerate() {
                scatter(&mut load, cell, i, weight * a.0 * forcing(point.position));
                for (entry, b) in row.iter_mut().zip(&shapes) {
                    *entry += weight
                        * (a.1[0] * b.1[0] + a.1[1] * b.1[1] + a.1[2] * b.1[2] + mass * a.0 * b.0);
                }
            }
        }
    }
    let u = conjugate_gradients(load, |x| {
        let mut y = vec![0.0; x.len()];
        for (cell, matrix) in matrices.chunks(n * n).enumerate() {
            let local = gather(x, cell);
            matrix
                .chunks(n)
                .enumerate()
                .for_each(|(i, row)| scatter(&mut y, cell, i, inner(row, &local)));
        }
        y
    });

    let free_dofs = is_free.iter().filter(|&&is_free| is_free).count();
    let mut solution = Solution {
        true_dofs: continuous.true_dofs,
        free_dofs,
        integral: 0.0,
        integral_of_square: 0.0,
    };
    for (cell, points) in cells.iter().enumerate() {
        let local = gather(&u, cell);
        for (point, shapes) in points.iter().zip(&shapes) {
            let value: f64 = local.iter().zip(shapes).map(|(u, shape)| u * shape.0).sum();
            solution.integral += point.weight * point.determinant * value;
            solution.integral_of_square += point.weight * point.determinant * value * value;
        }
    }
    solution
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn conjugate_gradients(mut residual: Vec<f64>, apply: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let (mut x, mut direction) = (vec![0.0; residual.len()], residual.clone());
    let mut square = inner(&residual, &residual);
    let goal = 1e-26 * square;
    for _ in 0..100_000 {
        if square <= goal {
            return x;
        }
        let image = apply(&direction);
        let step = square / inner(&direction, &image);
        x.iter_mut().zip(&direction).for_each(|(x, d)| *x += step * d);
        residual.iter_mut().zip(image).for_each(|(r, image)| *r -= step * image);
        let previous = std::mem::replace(&mut square, inner(&residual, &residual));
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + square / previous * *d);
    }
    panic!("conjugate gradients did not converge");
}
