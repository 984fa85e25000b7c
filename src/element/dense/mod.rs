//! The shapes that are no product of lines, and whose bases are therefore dense matrices.
//!
//! Each is a cube with some faces collapsed. That gives it orthogonal polynomials, through which
//! its Lagrange basis is found, and Gauss rules of any degree. Its nodes on an edge or a face are
//! those of that figure, so that all shapes fit together.

mod jacobi;
mod prism;
mod pyramid;
mod simplex;
mod symmetric;

use self::jacobi::Jet;
pub(super) use self::prism::Prism;
pub(super) use self::pyramid::Pyramid;
pub(super) use self::simplex::Simplex;
use super::point::axis;
use super::shape::{CellShape, Steps};
use super::{
    Element, Figure, Matrix, Patch, Point, PointSet, Quadrature, Rule, RuleKind, ShapeValues,
    SubEntity, Tabulation, determinant, difference, padded,
};

/// A basis function that is this near to zero or one is so but for rounding.
const ROUNDING: f64 = 3e-14;
/// A collapsed cube stops this far short of a tip, where a pyramid's map has no one Jacobian.
const TIP: f64 = 1.0 / (1u64 << 30) as f64;

/// What sets one of these shapes apart. Sets of corners have a bit for each.
pub(super) trait Collapsed: Sync {
    fn figure(&self) -> Figure;

    /// Whether a node of a degree has these steps, none of which is above the degree.
    fn has(&self, steps: Steps, degree: usize) -> bool;

    /// Where a line puts that node.
    fn place(&self, steps: Steps, line: &[f64]) -> Point;

    /// In the order of their numbers.
    fn sides(&self) -> Vec<u8>;

    /// As [`CellShape::cuts`].
    fn cuts(&self) -> Vec<Vec<Vec<u8>>>;

    /// Those of the most regular cell, of any size.
    fn regular_tangents(&self) -> [Point; 3];

    fn clamp(&self, point: Point) -> Point;

    /// From the unit cube onto the cell.
    fn collapse(&self, point: Point) -> Point;

    /// The power of `1 - t` that the collapse has in its Jacobian, for each direction t.
    fn exponents(&self) -> Steps;

    /// A Gauss rule with fewer points than the collapsed one of `n` along each direction.
    fn lesser_rule(&self, _n: usize) -> Option<Vec<(Point, f64)>> {
        None
    }

    /// An orthogonal basis of a degree.
    fn modes(&self, degree: usize, point: Point) -> Vec<Jet>;

    /// As [`CellShape::determinant_degree`].
    fn determinant_degree(&self, degree: usize) -> usize;

    /// For each direction some edges, by their ends. det J of a straight cell is a weighted mean of
    /// the determinants of one edge of each.
    fn edge_sets(&self) -> [&'static [[usize; 2]]; 3];
}

pub(super) struct DenseShape<S>(pub S);

impl<S: Collapsed> DenseShape<S> {
    fn dim(&self) -> usize {
        self.0.figure().dim()
    }

    /// Finds nodes by their steps.
    fn nodes(&self, n: usize, wanted: impl Iterator<Item = Steps>) -> Vec<usize> {
        let all = self.steps(n);
        let slowest_first = |&[x, y, z]: &Steps| [z, y, x];
        let find = |steps| all.binary_search_by_key(&slowest_first(&steps), slowest_first);
        wanted.map(|steps| find(steps).expect("the cell has the node")).collect()
    }

    /// `[mode][node]`: the Lagrange basis in terms of the orthogonal one.
    fn coefficients<'e>(&self, element: &'e Element) -> &'e Matrix {
        element.coefficients().get_or_init(|| self.modes_at(element, &element.nodes(), 0).inverse())
    }

    /// `slot` is 0 for the values, and `1 + d` for the derivatives along d.
    fn modes_at(&self, element: &Element, points: &PointSet, slot: usize) -> Matrix {
        let modes = points.iter().flat_map(|point| self.0.modes(element.degree(), point));
        let entries = modes.map(|mode| mode.0[slot]).collect();
        Matrix { rows: points.count(), columns: element.n_nodes(), entries }
    }

    /// Exact to degree `2n - 1`.
    fn gauss(&self, n: usize) -> Vec<(Point, f64)> {
        self.0.lesser_rule(n).unwrap_or_else(|| collapsed_gauss(&self.0, n))
    }
}

fn collapsed_gauss(shape: &impl Collapsed, n: usize) -> Vec<(Point, f64)> {
    let mut product = vec![([0.0; 3], 1.0)];
    for d in 0..shape.figure().dim() {
        let layer = |(x, factor): (f64, f64)| {
            product.iter().map(move |&(mut point, weight): &(Point, f64)| {
                point[d] = x;
                (point, weight * factor)
            })
        };
        product = jacobi::gauss(n, shape.exponents()[d]).into_iter().flat_map(layer).collect();
    }
    product.into_iter().map(|(point, weight)| (shape.collapse(point), weight)).collect()
}

/// Exact zeros and ones keep what lies on a face or at a node from depending on the rest.
fn rounded(value: f64) -> f64 {
    [0.0, 1.0, -1.0].into_iter().find(|exact| (value - exact).abs() < ROUNDING).unwrap_or(value)
}

impl<S: Collapsed> CellShape for DenseShape<S> {
    fn corners(&self) -> Vec<Point> {
        self.steps(2).into_iter().map(|steps| steps.map(|step| step as f64)).collect()
    }

    fn parts(&self, dim: usize) -> Vec<SubEntity> {
        let (n_corners, sides) = (self.0.figure().n_corners(), self.0.sides());
        let sets = match dim {
            0 => (0..n_corners).map(|corner| 1 << corner).collect(),
            _ if dim == self.dim() => vec![(1 << n_corners) - 1],
            _ if dim + 1 == self.dim() => sides,
            _ => {
                let shared = sides.iter().flat_map(|a| sides.iter().map(move |b| a & b));
                let mut edges: Vec<_> = shared.filter(|set| set.count_ones() == 2).collect();
                edges.sort_unstable();
                edges.dedup();
                edges
            }
        };
        sets.into_iter().map(|set| SubEntity::of_bits(dim, set)).collect()
    }

    fn cuts(&self) -> Vec<Vec<Vec<u8>>> {
        self.0.cuts()
    }

    fn regular_tangents(&self) -> [Point; 3] {
        let tangents = self.0.regular_tangents();
        let scale = determinant(tangents).powf(-1.0 / self.dim() as f64);
        std::array::from_fn(
            |d| if d < self.dim() { tangents[d].map(|x| scale * x) } else { axis(d) },
        )
    }

    fn clamp(&self, point: Point) -> Point {
        self.0.clamp(point)
    }

    fn n_points(&self, n: usize) -> usize {
        match self.0.figure() {
            Figure::Triangle => n * (n + 1) / 2,
            Figure::Tetrahedron => n * (n + 1) * (n + 2) / 6,
            Figure::Pyramid => n * (n + 1) * (2 * n + 1) / 6,
            _ => n * n * (n + 1) / 2,
        }
    }

    fn steps(&self, n: usize) -> Vec<Steps> {
        let layers = if self.dim() == 3 { n } else { 1 };
        let all = (0..n * n * layers).map(|k| [k % n, k / n % n, k / (n * n)]);
        all.filter(|&steps| self.0.has(steps, n - 1)).collect()
    }

    fn points(&self, part: SubEntity, line: &[f64]) -> PointSet {
        if part.dim() == self.dim() {
            let places = self.steps(line.len()).into_iter().map(|steps| self.0.place(steps, line));
            return PointSet::listed(places);
        }
        let (reference, own) = (self.0.figure().reference(), part.patch().reference());
        PointSet::listed(own.points(line).iter().map(|at| reference.place_on(part.patch(), at)))
    }

    fn collapsed_points(&self, line: &[f64]) -> PointSet {
        let height = if self.0.figure() == Figure::Pyramid { 1.0 - TIP } else { 1.0 };
        let in_cube = Figure::cube(self.dim()).reference().points(line);
        PointSet::listed(in_cube.iter().map(|[x, y, z]| self.0.collapse([x, y, height * z])))
    }

    fn rule(&self, quadrature: &Quadrature) -> Rule {
        let (reference, n) = (self.0.figure().reference(), quadrature.n_points());
        let spanned = |weight: f64| {
            reference.points(&quadrature.points).iter().map(|point| (point, weight)).collect()
        };
        let points = match quadrature.kind {
            RuleKind::Usual if self.0.figure() == Figure::Tetrahedron => self.gauss(n - 1),
            RuleKind::Usual | RuleKind::Gauss => self.gauss(n),
            RuleKind::Weighted => spanned(self.gauss(1)[0].1 / self.n_points(n) as f64),
            RuleKind::Samples => spanned(1.0),
        };
        Rule::listed(reference, points)
    }

    fn points_in_child(&self, corners: &[Point], child: &Element) -> PointSet {
        // A child is an affine image of its own reference cell.
        let ends = child.reference().axis_corners().iter();
        let edges: Vec<_> = ends.map(|&k| difference(corners[k as usize], corners[0])).collect();
        let place = |at: Point| {
            let offset = |d: usize| edges.iter().zip(at).map(|(edge, x)| edge[d] * x).sum::<f64>();
            std::array::from_fn(|d| corners[0][d] + offset(d))
        };
        PointSet::listed(child.nodes().iter().map(place))
    }

    fn shape_values(&self, element: &Element, point: Point) -> ShapeValues {
        let mut weights = vec![Jet::constant(0.0); element.n_nodes()];
        let rows = self.coefficients(element).entries.chunks(weights.len());
        for (mode, row) in self.0.modes(element.degree(), point).into_iter().zip(rows) {
            weights.iter_mut().zip(row).for_each(|(sum, &factor)| *sum = *sum + mode * factor);
        }
        ShapeValues { weights: weights.into_iter().map(|jet| jet.0.map(rounded)).collect() }
    }

    fn tabulate(&self, element: &Element, points: &PointSet, along: Option<usize>) -> Tabulation {
        let modes = self.modes_at(element, points, along.map_or(0, |d| 1 + d));
        let mut matrix = modes.times(self.coefficients(element));
        matrix.entries.iter_mut().for_each(|entry| *entry = rounded(*entry));
        Tabulation::of_factors([matrix])
    }

    fn nodes_on(&self, part: SubEntity, n: usize) -> Vec<usize> {
        if part.dim() == self.dim() {
            return (0..self.n_points(n)).collect();
        }
        self.nodes_between(part.patch(), n)
    }

    fn nodes_between(&self, corners: Patch, n: usize) -> Vec<usize> {
        let (origin, [a, b]) = self.0.figure().reference().frame(corners);
        let place = |[i, j, _]: Steps| {
            let step = |d: usize| origin[d] * (n - 1) as f64 + a[d] * i as f64 + b[d] * j as f64;
            std::array::from_fn(|d| step(d) as usize)
        };
        self.nodes(n, corners.reference().steps(n).into_iter().map(place))
    }

    fn mirrored_nodes(&self, n: usize) -> Vec<usize> {
        self.nodes(n, self.steps(n).into_iter().map(|[x, y, z]| [y, x, z]))
    }

    fn monomials(&self, degree: usize) -> Vec<Steps> {
        // A pyramid's last function of degree one is xy / (1 - z).
        if self.0.figure() == Figure::Pyramid && degree > 1 {
            return Vec::new();
        }
        self.steps(degree + 1)
    }

    fn to_monomials(&self, element: &Element, degree: usize) -> Tabulation {
        let (nodes, monomials) = (element.of_degree(degree).nodes(), self.monomials(degree));
        let power = |node: usize, k: usize| {
            nodes
                .get(node)
                .iter()
                .zip(monomials[k])
                .map(|(x, power)| x.powi(power as i32))
                .product()
        };
        let from_nodes = Matrix::from_fn(monomials.len(), monomials.len(), power).inverse();
        element.values_at(&nodes).then(&Tabulation::of_factors([from_nodes]))
    }

    fn corners_to_monomials(&self, corners: &mut [f64]) {
        let dim = self.dim();
        let mut subtract = |corner: usize, other: usize| {
            (0..dim).for_each(|d| corners[corner * dim + d] -= corners[other * dim + d]);
        };
        let pairs: &[[usize; 2]] = match self.0.figure() {
            Figure::Triangle => &[[1, 0], [2, 0]],
            Figure::Tetrahedron => &[[1, 0], [2, 0], [3, 0]],
            Figure::Pyramid => &[[3, 2], [1, 0], [3, 1], [2, 0], [4, 0]],
            _ => &[[3, 0], [4, 1], [5, 2], [1, 0], [2, 0], [4, 3], [5, 3]],
        };
        pairs.iter().for_each(|&[corner, other]| subtract(corner, other));
    }

    fn determinant_degree(&self, degree: usize) -> usize {
        self.0.determinant_degree(degree)
    }

    fn determinant_range(&self, corners: &[f64]) -> [f64; 2] {
        let dim = self.dim();
        let corner = |k: usize| padded(&corners[k * dim..][..dim]);
        let edge = |&[from, to]: &[usize; 2]| difference(corner(to), corner(from));
        let [first, second, third] = self.0.edge_sets();
        // The sum stands for the largest, since it keeps a NaN.
        let (mut least, mut sum) = (f64::INFINITY, 0.0);
        for a in first.iter().map(edge) {
            for b in second.iter().map(edge) {
                for c in third.iter().map(edge).chain((dim == 2).then(|| axis(2))) {
                    least = least.min(determinant([a, b, c]));
                    sum += determinant([a, b, c]).abs();
                }
            }
        }
        [least, sum]
    }
}
