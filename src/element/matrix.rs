//! The small dense matrices that act along one direction of a cell.

use std::ops::Index;

/// A row-major matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub entries: Vec<f64>,
}

/// What reversing both the rows and the columns does to a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    /// Nothing that can be used.
    None,
    /// It stays the same, as interpolation between symmetric points does.
    Even,
    /// It changes sign, as differentiation does.
    Odd,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let entries = (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect();
        Self { rows, columns, entries }
    }

    /// The Lagrange polynomials of `nodes` (columns) at `points` (rows).
    pub fn interpolation(nodes: &[f64], points: &[f64]) -> Self {
        Self::from_fn(points.len(), nodes.len(), |q, i| lagrange(nodes, i, points[q]).0)
    }

    /// The derivatives of the Lagrange polynomials of `nodes` at `points`.
    pub fn derivative(nodes: &[f64], points: &[f64]) -> Self {
        Self::from_fn(points.len(), nodes.len(), |q, i| lagrange(nodes, i, points[q]).1)
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)])
    }

    pub fn times(&self, right: &Self) -> Self {
        let mut entries = vec![0.0; self.rows * right.columns];
        for (sums, row) in entries.chunks_mut(right.columns).zip(self.entries.chunks(self.columns))
        {
            for (factor, terms) in row.iter().zip(right.entries.chunks(right.columns)) {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
            }
        }
        Self { rows: self.rows, columns: right.columns, entries }
    }

    /// By Gauss-Jordan elimination with row pivoting.
    pub fn inverse(&self) -> Self {
        let n = self.rows;
        let augmented = |r: usize| {
            (0..n).map(|c| self[(r, c)]).chain((0..n).map(|c| f64::from(r == c))).collect()
        };
        let mut rows: Vec<Vec<f64>> = (0..n).map(augmented).collect();
        for k in 0..n {
            let best = (k..n).max_by(|&a, &b| rows[a][k].abs().total_cmp(&rows[b][k].abs()));
            rows.swap(k, best.unwrap_or(k));
            let pivot: Vec<_> = rows[k].iter().map(|entry| entry / rows[k][k]).collect();
            for row in &mut rows {
                let factor = row[k];
                row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
            }
            rows[k] = pivot;
        }
        Self::from_fn(n, n, |r, c| rows[r][n + c])
    }

    /// The matrix with the fewest rows whose columns have the same inner products as this one's:
    /// its R, by Gram-Schmidt. What is left of a column below `tolerance` times the longest counts
    /// as rounding, and the longest of those left goes first. With no tolerance they keep their order.
    pub fn reduced_rows(&self, tolerance: f64) -> Self {
        let mut columns = self.transposed().entries;
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (mut entries, mut least) = (Vec::new(), None);
        for step in 0..self.rows.min(self.columns) {
            let lengths = columns.chunks(self.rows).map(|column| dot(column, column).sqrt());
            let candidates = lengths.enumerate().filter(|&(k, _)| tolerance > 0.0 || k == step);
            let (pivot, length) = candidates.max_by(|a, b| a.1.total_cmp(&b.1)).expect("a column");
            if length <= *least.get_or_insert(tolerance * length) {
                break;
            }
            let unit: Vec<_> =
                columns[pivot * self.rows..][..self.rows].iter().map(|x| x / length).collect();
            for column in columns.chunks_mut(self.rows) {
                let share = dot(&unit, column);
                column.iter_mut().zip(&unit).for_each(|(x, unit)| *x -= share * unit);
                entries.push(share);
            }
        }
        Self { rows: entries.len() / self.columns, columns: self.columns, entries }
    }

    pub fn entrywise(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(self.rows, self.columns, |r, c| combine(self[(r, c)], other[(r, c)]))
    }

    /// The largest absolute row sum; NaN if any entry is.
    pub fn norm(&self) -> f64 {
        let sums = self.entries.chunks(self.columns).map(|row| row.iter().map(|a| a.abs()).sum());
        sums.max_by(|a: &f64, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
    }

    /// The entries as the contractions of both back ends read them.
    ///
    /// With a symmetry these are the two quarter-size blocks of the even-odd decomposition
    /// (Solomonoff, 1992): the first acts on the sums of mirrored inputs and on a middle input,
    /// the second on their differences. Both have `ceil(rows/2)` by `ceil(columns/2)` entries.
    pub fn packed(&self, symmetry: Symmetry) -> Vec<f64> {
        if symmetry == Symmetry::None {
            return self.entries.clone();
        }
        let block = |sign: f64| {
            Self::from_fn(self.rows.div_ceil(2), self.columns.div_ceil(2), |row, column| {
                (self[(row, column)] + sign * self[(row, self.columns - 1 - column)]) / 2.0
            })
        };
        [block(1.0).entries, block(-1.0).entries].concat()
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.columns + column]
    }
}

/// The value and derivative at `x` of the polynomial that is one at node `i` and zero at the rest.
fn lagrange(nodes: &[f64], i: usize, x: f64) -> (f64, f64) {
    let others = nodes.iter().enumerate().filter(|&(j, _)| j != i);
    others.fold((1.0, 0.0), |(value, slope), (_, node)| {
        let gap = nodes[i] - node;
        (value * ((x - node) / gap), slope * ((x - node) / gap) + value / gap)
    })
}
