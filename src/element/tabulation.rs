//! Points of a reference cell, and what takes a cell's nodal values to them on the host.
//!
//! Both are products of factors, the first fastest. A hypercube has a factor for each direction.

use super::{Matrix, Point, difference, padded, point::axis};

/// Each point is the sum of one from each factor.
#[derive(Clone, Debug)]
pub struct PointSet(pub(super) Vec<Vec<Point>>);

impl PointSet {
    /// With one factor, as shapes other than hypercubes take them.
    pub fn listed(points: impl IntoIterator<Item = Point>) -> Self {
        Self(vec![points.into_iter().collect()])
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).product()
    }

    pub fn get(&self, mut index: usize) -> Point {
        let mut point = [0.0; 3];
        for factor in &self.0 {
            let term = factor[index % factor.len()];
            point = std::array::from_fn(|d| point[d] + term[d]);
            index /= factor.len();
        }
        point
    }

    pub fn iter(&self) -> impl Iterator<Item = Point> {
        (0..self.count()).map(|index| self.get(index))
    }
}

/// Buffers that are reused from one cell to the next.
#[derive(Default)]
pub struct Scratch {
    result: Vec<f64>,
    previous: Vec<f64>,
}

/// A linear map from a cell's nodal values: the Kronecker product of its factors.
#[derive(Clone, Debug)]
pub struct Tabulation(Vec<Matrix>);

impl Tabulation {
    pub fn of_factors(factors: impl IntoIterator<Item = Matrix>) -> Self {
        Self(factors.into_iter().collect())
    }

    pub fn n_results(&self) -> usize {
        self.0.iter().map(|factor| factor.rows).product()
    }

    /// For a shape that has only one.
    pub fn into_factor(mut self) -> Matrix {
        assert_eq!(self.0.len(), 1);
        self.0.remove(0)
    }

    /// This map, and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        Self::of_factors(next.0.iter().zip(&self.0).map(|(next, own)| next.times(own)))
    }

    /// The most by which it can magnify the largest value.
    pub fn norm(&self) -> f64 {
        self.0.iter().map(Matrix::norm).product()
    }

    /// `values` has `width` adjacent numbers per node, and so has the result.
    pub fn apply<'s>(&self, scratch: &'s mut Scratch, values: &[f64], width: usize) -> &'s [f64] {
        let Scratch { result, previous } = scratch;
        if self.0.is_empty() {
            values.clone_into(result);
        }
        let mut inner = width;
        for (k, matrix) in self.0.iter().enumerate() {
            std::mem::swap(result, previous);
            let from = if k == 0 { values } else { &previous[..] };
            result.resize(from.len() / matrix.columns * matrix.rows, 0.0);
            // Cells' few nodes and coordinates would otherwise spend most of their time on the loops.
            let sweep = match matrix.columns {
                2 => sweep_for::<2>(inner),
                3 => sweep_for::<3>(inner),
                4 => sweep_for::<4>(inner),
                _ => sweep_for::<ANY>(inner),
            };
            sweep(matrix, from, result, inner);
            inner *= matrix.rows;
        }
        result
    }
}

/// A number of columns that is not known when compiling.
const ANY: usize = 0;

fn sweep_for<const COLUMNS: usize>(inner: usize) -> fn(&Matrix, &[f64], &mut [f64], usize) {
    match inner {
        _ if inner.is_multiple_of(9) => sweep::<9, COLUMNS>,
        _ if inner.is_multiple_of(6) => sweep::<6, COLUMNS>,
        _ if inner.is_multiple_of(3) => sweep::<3, COLUMNS>,
        _ if inner.is_multiple_of(2) => sweep::<2, COLUMNS>,
        _ => sweep::<1, COLUMNS>,
    }
}

/// Multiplies along the direction whose stride is `inner`, which is a multiple of `WIDTH`.
fn sweep<const WIDTH: usize, const COLUMNS: usize>(
    matrix: &Matrix,
    from: &[f64],
    to: &mut [f64],
    inner: usize,
) {
    let (from, to, inner) =
        (from.as_chunks::<WIDTH>().0, to.as_chunks_mut::<WIDTH>().0, inner / WIDTH);
    let columns = if COLUMNS == ANY { matrix.columns } else { COLUMNS };
    let (mut first, mut results) = (0, to.iter_mut());
    while first < from.len() {
        for row in 0..matrix.rows {
            let factors = &matrix.entries[row * columns..][..columns];
            for (start, result) in (first..first + inner).zip(&mut results) {
                let mut sums = [0.0; WIDTH];
                for (column, factor) in factors.iter().enumerate() {
                    let terms = &from[start + column * inner];
                    (0..WIDTH).for_each(|k| sums[k] += factor * terms[k]);
                }
                *result = sums;
            }
        }
        first += columns * inner;
    }
}

/// The derivatives along each direction at some points.
pub struct Gradients(pub(super) Vec<Tabulation>);

impl Gradients {
    /// The most that a derivative can be, for values of at most one.
    pub fn norm(&self) -> f64 {
        self.0.iter().map(Tabulation::norm).fold(0.0, f64::max)
    }

    /// Those of the map whose nodes are `[node][coordinate]`.
    pub fn tangents<'s>(&self, scratch: &'s mut [Scratch; 3], nodes: &[f64]) -> Tangents<'s> {
        let dim = self.0.len();
        let mut along = [&[][..]; 3];
        for ((along, slopes), scratch) in along.iter_mut().zip(&self.0).zip(scratch) {
            *along = slopes.apply(scratch, nodes, dim);
        }
        Tangents { along, dim }
    }
}

/// A cell's Jacobian at some points.
pub struct Tangents<'a> {
    along: [&'a [f64]; 3],
    dim: usize,
}

impl Tangents<'_> {
    /// For each point, its tangent along each direction. Missing directions have unit ones.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = [Point; 3]> {
        let Self { along, dim } = *self;
        let tangent = move |point: usize, d: usize| {
            if d < dim { padded(&along[d][point * dim..][..dim]) } else { axis(d) }
        };
        (0..along[0].len() / dim).map(move |k| [tangent(k, 0), tangent(k, 1), tangent(k, 2)])
    }
}

/// The shape functions at one point of the reference cell.
pub struct ShapeValues {
    /// For each node, its function's value and then its three derivatives.
    pub(super) weights: Vec<[f64; 4]>,
}

impl ShapeValues {
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.weights.iter().map(|weights| weights[0])
    }

    pub fn gradients(&self) -> impl Iterator<Item = Point> {
        self.weights.iter().map(|&[_, gradient @ ..]| gradient)
    }

    /// For a map whose nodes are `[node][coordinate]`: the position less that of the first node,
    /// and the tangent along each direction.
    pub fn evaluate(&self, nodes: &[f64], dim: usize) -> (Point, [Point; 3]) {
        let origin = padded(&nodes[..dim]);
        let mut sums = [[0.0; 3]; 4];
        for (node, weights) in nodes.chunks_exact(dim).zip(&self.weights) {
            let offset = difference(padded(node), origin);
            for (sum, weight) in sums.iter_mut().zip(weights) {
                (0..3).for_each(|d| sum[d] += weight * offset[d]);
            }
        }
        let [position, mut tangents @ ..] = sums;
        (dim..3).for_each(|d| tangents[d] = axis(d));
        (position, tangents)
    }
}
