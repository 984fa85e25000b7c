//! Takes a file's element to cells with nodes at the Gauss-Lobatto points, keeping its shape.

use super::element::{ElementKind, Site, Spacing, children, row_index};
use crate::element::hypercube::digit;
use crate::element::{Element, Matrix, Quadrature, ReferenceCell, Scratch, Tabulation};

pub(super) struct Resampler<'a> {
    kind: &'a ElementKind,
    /// From the element's nodes to those of each of its cells.
    cells: Vec<Tabulation>,
    /// The sites that an incomplete element lacks.
    missing: Vec<Site>,
}

#[derive(Default)]
pub(super) struct ResamplingBuffers {
    scratch: Scratch,
    nodes: Vec<f64>,
}

impl<'a> Resampler<'a> {
    pub fn new(kind: &'a ElementKind, degree: usize, split: bool) -> Self {
        let (dim, points) = (kind.figure.dim(), Quadrature::lobatto(degree + 1).points);
        if kind.figure.is_simplex() {
            return Self { kind, cells: simplex_matrices(kind, &points), missing: Vec::new() };
        }
        let along = |child: usize, d: usize| {
            let place = |&x: &f64| if split { (digit(child, 2, d) as f64 + x) / 2.0 } else { x };
            line_matrix(kind.spacing, kind.orders[d], &points.iter().map(place).collect::<Vec<_>>())
        };
        let n_cells = if split { 1 << dim } else { 1 };
        let mut missing = kind.figure.lattice(kind.orders);
        let is_complete = missing.len() == kind.sites.len();
        missing.retain(|site| !is_complete && !kind.sites.contains(site));
        let cells =
            (0..n_cells).map(|child| Tabulation::of_factors((0..dim).map(|d| along(child, d))));
        Self { kind, cells: cells.collect(), missing }
    }

    /// The nodes of one of the element's cells.
    pub fn cell<'w>(
        &self,
        child: usize,
        positions: impl Iterator<Item = &'w [f64]>,
        work: &'w mut ResamplingBuffers,
    ) -> &'w [f64] {
        let (kind, dim) = (self.kind, self.kind.figure.dim());
        work.nodes.resize((kind.sites.len() + self.missing.len()) * dim, 0.0);
        for (node, (&site, position)) in kind.sites.iter().zip(positions).enumerate() {
            let index = if kind.figure.is_simplex() { node } else { row_index(site, kind.orders) };
            work.nodes[index * dim..][..dim].copy_from_slice(position);
        }
        for &site in &self.missing {
            for d in 0..dim {
                let known = |site| work.nodes[row_index(site, kind.orders) * dim + d];
                work.nodes[row_index(site, kind.orders) * dim + d] = blend_edges(site, kind, known);
            }
        }
        self.cells[child].apply(&mut work.scratch, &work.nodes, dim)
    }
}

/// Transfinite interpolation from the edges, which is what the serendipity shape functions do.
fn blend_edges(site: Site, kind: &ElementKind, known: impl Fn(Site) -> f64) -> f64 {
    let dim = kind.figure.dim();
    let mut sum = 0.0;
    for corner in 0..1 << dim {
        let at = kind.figure.corner_site(corner, kind.orders);
        let nearness =
            |d: usize| 1.0 - f64::from(site[d].abs_diff(at[d])) / f64::from(kind.orders[d]);
        let on_edge =
            |along| known(std::array::from_fn(|d| if d == along { site[d] } else { at[d] }));
        let estimate = known(at) + (0..dim).map(|along| on_edge(along) - known(at)).sum::<f64>();
        sum += (0..dim).map(nearness).product::<f64>() * estimate;
    }
    sum
}

pub(super) fn line_nodes(spacing: Spacing, order: u8) -> Vec<f64> {
    let n = usize::from(order) + 1;
    let steps = |margin: f64| {
        (0..n).map(|i| (i as f64 + margin) / (f64::from(order) + 2.0 * margin)).collect()
    };
    match spacing {
        Spacing::Lobatto => Quadrature::lobatto(n).points,
        Spacing::Gauss => Quadrature::gauss(n).points,
        Spacing::Equal | Spacing::Bernstein => steps(0.0),
        Spacing::Centred => steps(0.5),
        Spacing::Inset => steps(1.0),
    }
}

fn line_matrix(spacing: Spacing, order: u8, points: &[f64]) -> Matrix {
    if spacing != Spacing::Bernstein {
        return Matrix::interpolation(&line_nodes(spacing, order), points);
    }
    Matrix::from_fn(points.len(), usize::from(order) + 1, |q, i| {
        bernstein([i as u8, 0, 0], order, [points[q], 0.0, 0.0])
    })
}

/// The Bernstein polynomial of a site of a simplex.
fn bernstein(site: Site, order: u8, point: [f64; 3]) -> f64 {
    let factorial = |n: u8| (1..=n).map(f64::from).product::<f64>();
    let term = |x: f64, power: u8| x.powi(power.into()) / factorial(power);
    let last = term(1.0 - point.iter().sum::<f64>(), order - site.iter().sum::<u8>());
    factorial(order) * last * (0..3).map(|d| term(point[d], site[d])).product::<f64>()
}

/// A child is a multilinear image of the cube, so a simplex of one degree gives cells of the same.
fn simplex_matrices(kind: &ElementKind, points: &[f64]) -> Vec<Tabulation> {
    let (dim, order) = (kind.figure.dim(), kind.orders[0]);
    let basis_at = |places: &[[f64; 3]]| {
        Matrix::from_fn(places.len(), kind.sites.len(), |q, i| {
            bernstein(kind.sites[i], order, places[q])
        })
    };
    let line = line_nodes(kind.spacing, order);
    let node = |site: &Site| -> [f64; 3] {
        let at = |steps: u8| line[usize::from(steps)];
        let total =
            at(order - site.iter().sum::<u8>()) + site[..dim].iter().map(|&i| at(i)).sum::<f64>();
        std::array::from_fn(|d| if d < dim { at(site[d]) / total } else { 0.0 })
    };
    let to_control_points = (kind.spacing != Spacing::Bernstein)
        .then(|| inverse(basis_at(&kind.sites.iter().map(node).collect::<Vec<_>>())));
    let cell = ReferenceCell::hypercube(dim);
    let from_corners = Element::lobatto(cell, 1).values_at(&cell.points(points));
    let matrix = |corners: Vec<u8>| {
        let mean =
            |set: u8| [1, 2, 3].map(|c| f64::from(set >> c & 1) / f64::from(set.count_ones()));
        let corners: Vec<_> = corners.into_iter().flat_map(mean).collect();
        let mut scratch = Scratch::default();
        let places = from_corners.apply(&mut scratch, &corners, 3).as_chunks().0;
        let values = basis_at(places);
        Tabulation::of_factors([to_control_points
            .as_ref()
            .map_or(values.clone(), |inverse| values.times(inverse))])
    };
    children(kind.figure).into_iter().map(matrix).collect()
}

/// Gauss-Jordan elimination with row pivoting.
fn inverse(matrix: Matrix) -> Matrix {
    let n = matrix.rows;
    let augmented = |r: usize| {
        (0..n).map(|c| matrix[(r, c)]).chain((0..n).map(|c| f64::from(r == c))).collect()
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
    Matrix::from_fn(n, n, |r, c| rows[r][n + c])
}
