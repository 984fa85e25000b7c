//! A multifrontal Cholesky factorisation on faer's dense kernels, with the fronts of a stage side by
//! side. It keeps each front's inverse factor, so that a solve needs only products.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, Par};
use rayon::prelude::*;

use super::dissection::{Dissection, Front, UNPLACED};
use super::graph::ScaledMatrix;
use crate::backend::Queue;
use crate::error::Result;

/// Fronts with fewer unknowns are not worth sharing among threads.
const SHARED_FRONT: usize = 1000;

pub struct Factorisation<'a> {
    pub matrix: &'a ScaledMatrix<'a>,
    pub dissection: &'a Dissection,
    /// What each unknown's diagonal gets on top.
    pub held: &'a [f64],
    /// And what all get.
    pub shift: f64,
}

impl Front {
    /// The blocks in the row of each pivot: the boundary's, and those from its own on.
    pub fn row_lengths(&self) -> impl Iterator<Item = usize> {
        (0..self.pivots.len()).map(|k| self.pivots.len() - k + self.boundary.len())
    }

    fn index_of(&self, place: u32) -> usize {
        if (place as usize) < self.pivots.end {
            return place as usize - self.pivots.start;
        }
        self.pivots.len() + self.boundary.partition_point(|&other| other < place)
    }
}

impl Factorisation<'_> {
    /// Fills in the blocks of each front's rows, and returns the pivots in the order of
    /// elimination, if all were positive.
    ///
    /// With the front's factors `L11` and `L21`, its rows are the transpose of `[I; -L21] L11^-1`.
    pub fn run(&self, queue: &Queue, mut values: &mut [f64]) -> Result<Option<Vec<f64>>> {
        let (fronts, size) = (&self.dissection.fronts, self.matrix.graph.size);
        let mut updates: Vec<Mat<f64>> = Vec::new();
        let mut pivots = Vec::new();
        for stage in &self.dissection.stages {
            queue.check_wanted()?;
            let mut task = |front: &Front| {
                let length = front.row_lengths().sum::<usize>() * size * size;
                let take = |&child: &usize| std::mem::replace(&mut updates[child], Mat::new());
                let inherited: Vec<_> = front.children.iter().map(take).collect();
                (inherited, values.split_off_mut(..length).expect("the rows were counted"))
            };
            let tasks: Vec<_> = fronts[stage.clone()].iter().map(&mut task).collect();
            let results = tasks.into_par_iter().zip(&fronts[stage.clone()]).map(
                |((inherited, values), front)| {
                    self.eliminate(front, self.assemble(front, inherited), values)
                },
            );
            let Some(results) = results.collect::<Option<Vec<_>>>() else { return Ok(None) };
            for (dense, front) in results.iter().zip(&fronts[stage.clone()]) {
                pivots.extend((0..front.pivots.len() * size).map(|j| dense[(j, j)].powi(2)));
            }
            updates.extend(results);
        }
        Ok(Some(pivots))
    }

    /// The lower triangle of the front's matrix. Each child's is the end of its own front's.
    fn assemble(&self, front: &Front, inherited: Vec<Mat<f64>>) -> Mat<f64> {
        let (graph, size) = (self.matrix.graph, self.matrix.graph.size);
        let n = (front.pivots.len() + front.boundary.len()) * size;
        let mut dense = Mat::zeros(n, n);
        for (k, place) in front.pivots.clone().enumerate() {
            let node = self.dissection.order[place];
            for (entry, &other) in graph.entries(node).zip(graph.neighbours(node)) {
                let later = self.dissection.places[other as usize];
                if later != UNPLACED && later as usize >= place {
                    let first = front.index_of(later) * size;
                    self.matrix
                        .visit(node, entry, |r, c, value| dense[(first + c, k * size + r)] = value);
                }
            }
            for (c, &scale) in graph.scales_at(node).iter().enumerate() {
                let shift = if scale > 0.0 {
                    self.shift + self.held[node as usize * size + c]
                } else {
                    1.0
                };
                dense[(k * size + c, k * size + c)] += shift;
            }
        }
        for (&child, update) in front.children.iter().zip(inherited) {
            let boundary = &self.dissection.fronts[child].boundary;
            let firsts = boundary.iter().map(|&place| front.index_of(place) * size);
            let rows: Vec<_> = firsts.flat_map(|first| first..first + size).collect();
            let skipped = update.nrows() - rows.len();
            for (j, &column) in rows.iter().enumerate() {
                let (to, from) = (dense.col_as_slice_mut(column), update.col_as_slice(skipped + j));
                rows[j..].iter().zip(&from[skipped + j..]).for_each(|(&row, x)| to[row] += x);
            }
        }
        dense
    }

    /// Returns the matrix with the factor at its start, and the boundary's update at its end.
    fn eliminate(
        &self,
        front: &Front,
        mut dense: Mat<f64>,
        values: &mut [f64],
    ) -> Option<Mat<f64>> {
        use BlockStructure::{Rectangular, TriangularLower};
        let size = self.matrix.graph.size;
        let (m, n) = (front.pivots.len() * size, dense.nrows());
        let par = if n < SHARED_FRONT { Par::Seq } else { faer::get_global_parallelism() };
        let (mut own, _, mut below, rest) = dense.as_mut().split_at_mut(m, m);
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(m, par, Default::default()));
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(own.rb_mut(), Default::default(), par, stack, Default::default()).ok()?;
        solve_lower_triangular_in_place(own.rb(), below.rb_mut().transpose_mut(), par);
        let below = below.rb();
        matmul(
            rest,
            TriangularLower,
            Accum::Add,
            below,
            Rectangular,
            below.transpose(),
            Rectangular,
            -1.0,
            par,
        );
        let mut inverse = Mat::zeros(n, m);
        let (mut top, bottom) = inverse.as_mut().split_at_row_mut(m);
        invert_lower_triangular(top.rb_mut(), own.rb(), par);
        matmul(
            bottom,
            Rectangular,
            Accum::Replace,
            below,
            Rectangular,
            top.rb(),
            TriangularLower,
            -1.0,
            par,
        );
        write_rows(&inverse, size, values);
        Some(dense)
    }
}

/// Each node's columns as a row of blocks, in the order of [`Front::row_lengths`].
fn write_rows(inverse: &Mat<f64>, size: usize, mut values: &mut [f64]) {
    for first in (0..inverse.ncols()).step_by(size) {
        let length = (inverse.nrows() - first) * size;
        let blocks = values.split_off_mut(..length).expect("the rows were counted");
        for r in 0..size {
            let (own, boundary) = inverse.col_as_slice(first + r).split_at(inverse.ncols());
            let column = boundary.chunks_exact(size).chain(own[first..].chunks_exact(size));
            for (block, numbers) in blocks.chunks_exact_mut(size * size).zip(column) {
                block[r * size..].iter_mut().zip(numbers).for_each(|(to, from)| *to = *from);
            }
        }
    }
}
