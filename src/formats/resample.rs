//! Takes a file's element to cells with nodes at the Gauss-Lobatto points, keeping its shape.

use super::element::{ElementKind, Spacing};
use super::figures::{FileFigure, Site};
use super::serendipity::MissingNode;
use super::split::children;
use crate::element::hypercube::digit;
use crate::element::{Element, Figure, Matrix, Point, PointSet, Quadrature, Scratch, Tabulation};

pub(super) struct Resampler {
    dim: usize,
    /// Of each of the element's nodes in its lattice.
    places: Vec<usize>,
    missing: Vec<MissingNode>,
    /// From the lattice to the nodes of each of its cells. Empty if those are the lattice.
    cells: Vec<Tabulation>,
}

#[derive(Default)]
pub(super) struct ResamplingBuffers {
    scratch: Scratch,
    lattice: Vec<f64>,
}

impl Resampler {
    pub fn new(kind: &ElementKind, degree: usize, split: bool) -> Self {
        let ElementKind { figure, orders, spacing, .. } = *kind;
        let is_lobatto = spacing == Spacing::Lobatto || spacing == Spacing::Equal && degree <= 2;
        let line = Quadrature::lobatto(degree + 1).points;
        let cells = if !split && is_lobatto && orders == figure.orders(degree as u8) {
            Vec::new()
        } else if figure.is_hypercube() {
            products(kind, &line, split)
        } else {
            let points = if split {
                in_children(figure, &line)
            } else {
                vec![figure.reference().points(&line)]
            };
            let matrix =
                |points| Tabulation::of_factors([basis_at(figure, orders, spacing, points)]);
            points.iter().map(matrix).collect()
        };
        let places = figure.places(&kind.sites, orders);
        Self { dim: figure.dim(), places, missing: MissingNode::all(kind), cells }
    }

    /// Fills in the nodes of one of the element's cells.
    pub fn cell<'p>(
        &self,
        child: usize,
        positions: impl Iterator<Item = &'p Point>,
        work: &mut ResamplingBuffers,
        nodes: &mut [f64],
    ) {
        let Some(to_nodes) = self.cells.get(child) else { return self.arrange(positions, nodes) };
        work.lattice.resize((self.places.len() + self.missing.len()) * self.dim, 0.0);
        self.arrange(positions, &mut work.lattice);
        nodes.copy_from_slice(to_nodes.apply(&mut work.scratch, &work.lattice, self.dim));
    }

    fn arrange<'p>(&self, positions: impl Iterator<Item = &'p Point>, lattice: &mut [f64]) {
        match self.dim {
            1 => scatter::<1>(&self.places, positions, lattice),
            2 => scatter::<2>(&self.places, positions, lattice),
            _ => scatter::<3>(&self.places, positions, lattice),
        }
        self.missing.iter().for_each(|node| node.fill(lattice, self.dim));
    }
}

fn scatter<'p, const DIM: usize>(
    places: &[usize],
    positions: impl Iterator<Item = &'p Point>,
    lattice: &mut [f64],
) {
    let lattice = lattice.as_chunks_mut::<DIM>().0;
    for (&place, position) in places.iter().zip(positions) {
        lattice[place].copy_from_slice(&position[..DIM]);
    }
}

/// For a hypercube, or for each of its children.
fn products(kind: &ElementKind, line: &[f64], split: bool) -> Vec<Tabulation> {
    let dim = kind.figure.dim();
    let along = |child: usize, d: usize| {
        let place = |&x: &f64| if split { (digit(child, 2, d) as f64 + x) / 2.0 } else { x };
        line_matrix(kind.spacing, kind.orders[d], &line.iter().map(place).collect::<Vec<_>>())
    };
    let n_cells = if split { 1 << dim } else { 1 };
    (0..n_cells).map(|child| Tabulation::of_factors((0..dim).map(|d| along(child, d)))).collect()
}

/// A child is a multilinear image of the cube, so a simplex of one degree gives cells of the same.
fn in_children(simplex: Figure, line: &[f64]) -> Vec<PointSet> {
    let cube = Figure::cube(simplex.dim()).reference();
    let from_corners = Element::lobatto(cube, 1).values_at(&cube.points(line));
    let mean = |set: u8| [1, 2, 3].map(|c| f64::from(set >> c & 1) / f64::from(set.count_ones()));
    let points = |corners: Vec<u8>| {
        let corners: Vec<_> = corners.into_iter().flat_map(mean).collect();
        let mut scratch = Scratch::default();
        PointSet::listed(from_corners.apply(&mut scratch, &corners, 3).as_chunks().0.to_vec())
    };
    children(simplex).into_iter().map(points).collect()
}

/// `[point][site]`, for a figure that is no hypercube.
fn basis_at(figure: Figure, orders: Site, spacing: Spacing, points: &PointSet) -> Matrix {
    if figure == Figure::Prism {
        let below = PointSet::listed(points.iter().map(|[x, y, _]| [x, y, 0.0]));
        let across = basis_at(Figure::Triangle, [orders[0], orders[0], 0], spacing, &below);
        let heights: Vec<_> = points.iter().map(|point| point[2]).collect();
        let along = line_matrix(spacing, orders[2], &heights);
        let n = across.columns;
        let product = |q, i| across[(q, i % n)] * along[(q, i / n)];
        return Matrix::from_fn(points.count(), n * along.columns, product);
    }
    if spacing == Spacing::Bernstein {
        let sites = figure.lattice(orders);
        let value = |q, i: usize| bernstein(sites[i], orders[0], points.get(q));
        return Matrix::from_fn(points.count(), sites.len(), value);
    }
    let element = Element::new(figure.reference(), &line_nodes(spacing, orders[0]));
    element.values_at(points).into_factor()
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
