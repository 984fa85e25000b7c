//! Smoothed aggregation (Vanek, Mandel and Brezina, 1996): the next coarser matrix, on the host.

use rayon::prelude::*;

use crate::backend::{Incidence, Sparse, VectorLayout};

/// A neighbour is strong within this many times the square of the distance to the nearest. On
/// stretched bricks, distance tells the direction to coarsen in where the matrix's entries do not.
const REACH: f64 = 5.0;
/// Nodes whose diagonals differ by more than this lie in different materials.
const CONTRAST: f64 = 30.0;
/// An energy below this share of the diagonal's is taken for rounding.
pub const NO_ENERGY: f64 = 1e-11;
const NONE: u32 = u32::MAX;

/// A matrix, with what is known of its nodes. Rows of no unknown have a zero diagonal.
pub struct Algebraic {
    pub matrix: Sparse,
    pub diagonal: Vec<f64>,
    pub layout: VectorLayout,
    pub positions: Vec<[f64; 3]>,
    /// The vectors of low energy, `[row][mode]`.
    pub modes: Vec<f64>,
}

impl Algebraic {
    pub fn n_modes(&self) -> usize {
        self.modes.len() / self.diagonal.len()
    }

    fn rows_of(&self, node: usize) -> impl Iterator<Item = usize> {
        let rows =
            (0..self.layout.components).map(move |c| self.layout.entry(node as u32, c) as usize);
        rows.filter(|&row| self.diagonal[row] > 0.0)
    }

    /// Lists a node's strong neighbours with their squared distances.
    fn strong_neighbours(&self, node: usize, found: &mut Vec<(u32, f64)>) {
        let stiffness = |node| self.rows_of(node).map(|row| self.diagonal[row]).fold(0.0, f64::max);
        let own = stiffness(node);
        found.clear();
        for (column, _) in self.rows_of(node).take(1).flat_map(|row| self.matrix.row(row)) {
            let other = self.layout.node(column) as usize;
            if other != node && (1.0 / CONTRAST..CONTRAST).contains(&(stiffness(other) / own)) {
                let gaps = self.positions[node]
                    .iter()
                    .zip(self.positions[other])
                    .map(|(a, b)| (a - b).powi(2));
                found.push((other as u32, gaps.sum()));
            }
        }
        let nearest = found.iter().map(|neighbour| neighbour.1).fold(f64::INFINITY, f64::min);
        found.retain(|neighbour| neighbour.1 <= REACH * nearest);
    }

    /// Each node's aggregate, and their number.
    fn aggregate(&self) -> (Vec<u32>, usize) {
        let (mut cores, mut count, mut neighbours) =
            (vec![NONE; self.layout.n_nodes], 0, Vec::new());
        for node in 0..cores.len() {
            if cores[node] != NONE {
                continue;
            }
            self.strong_neighbours(node, &mut neighbours);
            if !neighbours.is_empty()
                && neighbours.iter().all(|&(other, _)| cores[other as usize] == NONE)
            {
                neighbours.iter().for_each(|&(other, _)| cores[other as usize] = count);
                cores[node] = count;
                count += 1;
            }
        }
        let join_nearest = |neighbours: &mut Vec<(u32, f64)>, node: usize| {
            if cores[node] != NONE {
                return cores[node];
            }
            self.strong_neighbours(node, neighbours);
            let placed = neighbours.iter().filter(|&&(other, _)| cores[other as usize] != NONE);
            placed
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(NONE, |&(other, _)| cores[other as usize])
        };
        (
            (0..cores.len()).into_par_iter().map_init(Vec::new, join_nearest).collect(),
            count as usize,
        )
    }

    /// The prolongation, its transpose and the coarser problem; `None` if no nodes are coupled.
    /// `largest_eigenvalue` is that of the matrix times its inverse diagonal.
    pub fn coarsened(&self, largest_eigenvalue: f64) -> Option<(Sparse, Sparse, Self)> {
        let ((aggregates, count), k) = (self.aggregate(), self.n_modes());
        if count == 0 {
            return None;
        }
        let members = Incidence::new(count, || {
            aggregates.iter().copied().zip(0..).filter(|pair| pair.0 != NONE)
        });
        let rows_in =
            |aggregate| members.of(aggregate).iter().flat_map(|&node| self.rows_of(node as usize));
        let factor = |aggregate| {
            orthonormalise(
                rows_in(aggregate).flat_map(|row| &self.modes[row * k..][..k]).copied().collect(),
                k,
            )
        };
        let factors: Vec<_> = (0..count).into_par_iter().map(factor).collect();
        let mut tentative = vec![0.0; self.modes.len()];
        for (aggregate, (basis, _)) in factors.iter().enumerate() {
            rows_in(aggregate)
                .zip(basis.chunks(k))
                .for_each(|(row, values)| tentative[row * k..][..k].copy_from_slice(values));
        }

        let prolongation =
            self.smoothed(&aggregates, &tentative, count, 4.0 / (3.0 * largest_eigenvalue));
        let restriction = prolongation.transposed();
        let matrix = self.matrix.between(&restriction, &prolongation);
        let centre = |aggregate| {
            let nodes = members.of(aggregate);
            std::array::from_fn(|d| {
                nodes.iter().map(|&node| self.positions[node as usize][d]).sum::<f64>()
                    / nodes.len() as f64
            })
        };
        // A free body that fills one aggregate leaves rows of nothing but rounding errors.
        let mut diagonal = matrix.diagonal();
        diagonal.par_iter_mut().enumerate().for_each(|(row, entry)| {
            let size = |(fine, weight): (u32, f64)| weight * weight * self.diagonal[fine as usize];
            if entry.abs() < NO_ENERGY * restriction.row(row).map(size).sum::<f64>() {
                *entry = 0.0;
            }
        });
        let coarser = Self {
            diagonal,
            layout: VectorLayout { n_nodes: count, components: k, interleaved: true },
            positions: (0..count).into_par_iter().map(centre).collect(),
            modes: factors.into_iter().flat_map(|(_, triangle)| triangle).collect(),
            matrix,
        };
        Some((prolongation, restriction, coarser))
    }

    /// One damped Jacobi step on the tentative prolongation.
    fn smoothed(
        &self,
        aggregates: &[u32],
        tentative: &[f64],
        count: usize,
        damping: f64,
    ) -> Sparse {
        let k = self.n_modes();
        Sparse::from_rows(self.diagonal.len(), count * k, |row, sum, _| {
            let mut add = |column: usize, weight: f64| {
                let aggregate = aggregates[self.layout.node(column as u32) as usize];
                for (mode, &value) in tentative[column * k..][..k]
                    .iter()
                    .enumerate()
                    .filter(|(_, value)| **value != 0.0)
                {
                    sum.add(aggregate * k as u32 + mode as u32, weight * value);
                }
            };
            if self.diagonal[row] <= 0.0 {
                return;
            }
            // For one mode, weak entries can move onto the diagonal, which keeps the levels sparse.
            let mut strong = Vec::new();
            if k == 1 {
                self.strong_neighbours(row, &mut strong);
            }
            let (scale, mut own) = (-damping / self.diagonal[row], 1.0);
            for (column, value) in self.matrix.row(row) {
                match k > 1 || strong.iter().any(|neighbour| neighbour.0 == column) {
                    true => add(column as usize, scale * value),
                    false => own += scale * value * self.modes[column as usize] / self.modes[row],
                }
            }
            add(row, own);
        })
    }
}

/// Factors a matrix of `k` columns as Q R, both row by row. A dependent column of Q is zero.
fn orthonormalise(mut q: Vec<f64>, k: usize) -> (Vec<f64>, Vec<f64>) {
    let mut r = vec![0.0; k * k];
    let dot = |q: &[f64], i: usize, j: usize| q.chunks(k).map(|row| row[i] * row[j]).sum::<f64>();
    for j in 0..k {
        let before = dot(&q, j, j).sqrt();
        // Twice, as a rotation far from its centre is nearly a shift.
        for i in (0..j).chain(0..j) {
            let share = dot(&q, i, j);
            r[i * k + j] += share;
            q.chunks_mut(k).for_each(|row| row[j] -= share * row[i]);
        }
        let length = dot(&q, j, j).sqrt();
        let independent = length > 1e-9 * before;
        r[j * k + j] = if independent { length } else { 0.0 };
        q.chunks_mut(k).for_each(|row| row[j] = if independent { row[j] / length } else { 0.0 });
    }
    (q, r)
}
