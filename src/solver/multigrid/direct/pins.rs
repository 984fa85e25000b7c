//! Holds each free body at as few unknowns as it has free modes. That makes the matrix regular,
//! and changes the solution for a load in balance only by those modes.

use faer::Mat;
use rayon::prelude::*;

use super::graph::ScaledMatrix;
use crate::mesh::DisjointSets;
use crate::solver::modes::weightless_combinations;
use crate::solver::multigrid::loops::NO_ENERGY;

pub struct FreeBody {
    pub nodes: Vec<u32>,
    /// Orthonormal columns, with a row for each component of each node.
    pub modes: Mat<f64>,
    /// The unknowns to hold.
    pub pins: Vec<usize>,
}

/// `modes` is `[unknown][mode]`.
pub fn free_bodies(matrix: &ScaledMatrix, modes: &[f64]) -> Vec<FreeBody> {
    let graph = matrix.graph;
    let (n_nodes, size) = (graph.n_nodes(), graph.size);
    let sets = DisjointSets::new(n_nodes);
    (0..n_nodes as u32).into_par_iter().filter(|&node| graph.has_unknowns(node)).for_each(|node| {
        let earlier = graph.neighbours(node).iter().filter(|&&other| other < node);
        earlier
            .filter(|&&other| graph.has_unknowns(other))
            .for_each(|&other| sets.join(node, other));
    });
    let mut members: Vec<_> =
        (0..n_nodes as u32).filter(|&node| graph.has_unknowns(node)).collect();
    members.par_sort_by_cached_key(|&node| sets.root(node));
    let bodies = members.par_chunk_by(|&a, &b| sets.root(a) == sets.root(b));
    let if_free = |body: &[u32]| {
        let unknown = |row: usize| body[row / size] as usize * size + row % size;
        let n_modes = modes.len() / graph.scales.len();
        let shapes = orthogonalised(Mat::from_fn(body.len() * size, n_modes, |row, mode| {
            let scale = graph.scales[unknown(row)];
            if scale > 0.0 { modes[unknown(row) * n_modes + mode] / scale } else { 0.0 }
        }));
        let sizes = shapes.transpose() * &shapes;
        let free = weightless_combinations(&energies(matrix, body, &shapes), &sizes, NO_ENERGY);
        free.first()?;
        let free = &shapes * Mat::from_fn(n_modes, free.len(), |mode, k| free[k][mode]);
        let pins = pivots(free.clone()).into_iter().map(unknown).collect();
        Some(FreeBody { nodes: body.to_vec(), modes: free, pins })
    };
    bodies.filter_map(if_free).collect()
}

/// `shapes^T A shapes`, for shapes on the ascending nodes of one body.
fn energies(matrix: &ScaledMatrix, body: &[u32], shapes: &Mat<f64>) -> Mat<f64> {
    let (graph, size, n_modes) = (matrix.graph, matrix.graph.size, shapes.ncols());
    let by_row = shapes.transpose().to_owned();
    let mut forces = vec![0.0; shapes.nrows() * n_modes];
    forces.par_chunks_mut(size * n_modes).zip(body).for_each(|(forces, &node)| {
        for (entry, other) in graph.entries(node).zip(graph.neighbours(node)) {
            let Ok(index) = body.binary_search(other) else { continue };
            matrix.visit(node, entry, |r, c, value| {
                let shape = by_row.col_as_slice(index * size + c);
                forces[r * n_modes..].iter_mut().zip(shape).for_each(|(sum, x)| *sum += value * x);
            });
        }
    });
    faer::MatRef::from_column_major_slice(&forces, n_modes, shapes.nrows()) * shapes
}

/// A small body's rotation about a far point is nearly a shift, and would be lost beside it.
fn orthogonalised(mut modes: Mat<f64>) -> Mat<f64> {
    for j in 0..modes.ncols() {
        for i in 0..j {
            let squares = modes.col(i).squared_norm_l2().max(f64::MIN_POSITIVE);
            let part = modes.col(i) * (modes.col(i).transpose() * modes.col(j) / squares);
            let mut column = modes.col_mut(j);
            column -= part;
        }
    }
    modes
}

/// A row for each column, where that moves most once the rows before it are held.
fn pivots(mut modes: Mat<f64>) -> Vec<usize> {
    let mut rows = Vec::new();
    for j in 0..modes.ncols() {
        let size = |&row: &usize| modes[(row, j)].abs();
        let row = (0..modes.nrows()).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
        for later in j + 1..modes.ncols() {
            let part = modes.col(j) * (modes[(row, later)] / modes[(row, j)]);
            let mut column = modes.col_mut(later);
            column -= part;
        }
        rows.push(row);
    }
    rows
}
