//! Finds inverted and collapsed cells.

use rayon::prelude::*;

use super::{CellMaps, CellNames, GeometryClass, cross, dot};
use crate::element::{Matrix, Quadrature, TensorProduct, cube};
use crate::error::{Error, Result, invalid};

/// A determinant below this share of the cell's largest is zero to rounding.
const ZERO_SHARE: f64 = 1e-12;

/// A cell whose Jacobian determinant is not positive somewhere.
pub struct InvertedCell {
    pub cell: usize,
    determinant: f64,
    position: Vec<f64>,
}

impl InvertedCell {
    fn refusal(self, names: &CellNames) -> Error {
        let Self { cell, determinant, position } = self;
        let order = match names.label(cell) {
            Some(_) => "",
            None => "List a cell's nodes with x fastest, along right-handed axes. ",
        };
        invalid!(
            "{} is inverted or collapsed: det J is {determinant:.3e} at position {position:?}; it \
             must be positive. {order}`sumfac optimize` can untangle a mesh",
            names.of(cell)
        )
    }
}

/// Refuses the first cell whose Jacobian determinant is not positive at one of `points`, or is
/// negative on a grid that includes its corners. A corner may be collapsed.
pub fn check_orientation(maps: &CellMaps, shape: GeometryClass, points: &[f64]) -> Result<()> {
    check_named_orientation(maps, shape, points, &CellNames::default())
}

pub fn check_named_orientation(
    maps: &CellMaps,
    shape: GeometryClass,
    points: &[f64],
    names: &CellNames,
) -> Result<()> {
    find_inverted(maps, shape, points).map_or(Ok(()), |cell| Err(cell.refusal(names)))
}

pub fn find_inverted(
    maps: &CellMaps,
    shape: GeometryClass,
    points: &[f64],
) -> Option<InvertedCell> {
    // Up to quadratic cells these samples fix the determinant, a polynomial, exactly.
    let n_samples = match shape {
        GeometryClass::Affine => 2,
        GeometryClass::Multilinear | GeometryClass::Quadratic => (maps.dim * shape.degree()).max(2),
        GeometryClass::Curved(degree) => degree + 2,
    };
    let lattice = Sampler::new(maps, &Quadrature::lobatto(n_samples).points);
    let rule = Sampler::new(maps, points);
    let to_bernstein = (shape.degree() <= 2).then(|| bernstein_from_samples(&lattice.points));
    let check = |work: &mut Work, cell| {
        if maps.degree == 1 && is_plainly_valid(maps.cell(cell), maps.dim) {
            return None;
        }
        maps.relative_cell(cell, &mut work.relative);
        let zero = lattice.sample(work);
        if let Some(fault) = lattice.first_fault(work, cell, |det| det >= -zero) {
            return Some(fault);
        }
        // A polynomial is nowhere below its least Bernstein coefficient.
        if let Some(matrix) = &to_bernstein {
            let bounds = work.products[0].apply_all(matrix, maps.dim, &work.determinants, 1);
            if bounds.iter().all(|&bound| bound > zero && is_usable(bound)) {
                return None;
            }
        }
        rule.sample(work);
        rule.first_fault(work, cell, |det| det > zero && is_usable(det))
    };
    let cells = (0..maps.n_cells()).into_par_iter();
    cells.map_init(Work::default, check).find_map_first(|fault| fault)
}

/// For a straight cell det J is a weighted mean of the determinants of one edge along each
/// direction, so it is positive if they all are. Most cells pass this, and it is quick.
fn is_plainly_valid(corners: &[f64], dim: usize) -> bool {
    // Fewer dimensions are padded with unit edges.
    let edges = [0, 1, 2].map(|d| {
        [0, 1, 2, 3].map(|k: usize| {
            let from = (k >> d << (d + 1) | k & ((1 << d) - 1)) & ((1 << dim) - 1);
            [0, 1, 2].map(|axis| match d < dim && axis < dim {
                true => corners[(from | 1 << d) * dim + axis] - corners[from * dim + axis],
                false => f64::from(axis == d),
            })
        })
    });
    let (mut least, mut sum) = (f64::INFINITY, 0.0);
    for (a, b) in edges[0].iter().flat_map(|a| edges[1].iter().map(move |b| (a, b))) {
        let normal = cross(*a, *b);
        for determinant in edges[2].map(|c| dot(c, normal)) {
            (least, sum) =
                (if determinant < least { determinant } else { least }, sum + determinant);
        }
    }
    least > ZERO_SHARE * sum && is_usable(least) && is_usable(sum)
}

/// Both a determinant and its reciprocal must stay clear of overflow.
fn is_usable(determinant: f64) -> bool {
    (1e-280..1e280).contains(&determinant)
}

#[derive(Default)]
pub(super) struct Work {
    pub relative: Vec<f64>,
    pub products: [TensorProduct; 3],
    pub determinants: Vec<f64>,
    /// The sums of the Jacobians' squared entries.
    pub norms: Vec<f64>,
}

pub(super) struct Sampler<'a> {
    maps: &'a CellMaps,
    points: Vec<f64>,
    values: Matrix,
    derivatives: Matrix,
    pub with_norms: bool,
}

impl<'a> Sampler<'a> {
    pub fn new(maps: &'a CellMaps, points: &[f64]) -> Self {
        let nodes = maps.reference_nodes();
        Self {
            maps,
            points: points.to_vec(),
            values: Matrix::interpolation(&nodes, points),
            derivatives: Matrix::derivative(&nodes, points),
            with_norms: false,
        }
    }

    /// Fills in the determinants, and returns the size below which one counts as zero.
    pub fn sample(&self, work: &mut Work) -> f64 {
        let dim = self.maps.dim;
        let mut tangents = [&[][..]; 3];
        for (along, product) in work.products.iter_mut().enumerate().take(dim) {
            let matrix = |d| if d == along { &self.derivatives } else { &self.values };
            tangents[along] = product.apply((0..dim).map(matrix), &work.relative, dim);
        }
        let determinant = |point: usize| {
            let j = |row: usize, column: usize| tangents[column % dim][point * dim + row];
            match dim {
                1 => j(0, 0),
                2 => j(0, 0) * j(1, 1) - j(0, 1) * j(1, 0),
                _ => (0..3)
                    .map(|m| j(0, m) * (j(1, m + 1) * j(2, m + 2) - j(1, m + 2) * j(2, m + 1)))
                    .sum(),
            }
        };
        if self.with_norms {
            let norm = |point: usize| {
                let entries =
                    tangents[..dim].iter().flat_map(|tangent| &tangent[point * dim..][..dim]);
                entries.map(|entry| entry * entry).sum::<f64>()
            };
            work.norms.clear();
            work.norms.extend((0..cube(self.points.len(), dim)).map(norm));
        }
        work.determinants.clear();
        work.determinants.extend((0..cube(self.points.len(), dim)).map(determinant));
        ZERO_SHARE * work.determinants.iter().fold(0.0, |most, det| det.abs().max(most))
    }

    fn first_fault(
        &self,
        work: &Work,
        cell: usize,
        valid: impl Fn(f64) -> bool,
    ) -> Option<InvertedCell> {
        let point = work.determinants.iter().position(|&det| !valid(det))?;
        let position = self.maps.position(cell, &self.points, point);
        Some(InvertedCell { cell, determinant: work.determinants[point], position })
    }
}

/// Takes a polynomial's values at `points` to its Bernstein coefficients.
pub(super) fn bernstein_from_samples(points: &[f64]) -> Matrix {
    let n = points.len();
    let column = |i: usize| {
        // Multiply the Lagrange polynomial's linear factors together in Bernstein form.
        (0..n).filter(|&j| j != i).fold(vec![1.0], |product: Vec<f64>, j| {
            let [left, right] = [0.0, 1.0].map(|end| (end - points[j]) / (points[i] - points[j]));
            let coefficient = |k: usize| {
                let share = k as f64 / product.len() as f64;
                let lower = k.checked_sub(1).map_or(0.0, |k| product[k]);
                share * lower * right + (1.0 - share) * product.get(k).unwrap_or(&0.0) * left
            };
            (0..=product.len()).map(coefficient).collect()
        })
    };
    Matrix { rows: n, columns: n, entries: (0..n).flat_map(column).collect() }.transposed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bernstein_coefficients_of_a_square() {
        let points = Quadrature::lobatto(4).points;
        let squares: Vec<_> = points.iter().map(|x| x * x).collect();
        let mut product = TensorProduct::default();
        let found = product.apply_all(&bernstein_from_samples(&points), 1, &squares, 1);
        for (found, expected) in found.iter().zip([0.0, 0.0, 1.0 / 3.0, 1.0]) {
            assert!((found - expected).abs() < 1e-14);
        }
    }
}
