//! The nodes that an incomplete element lacks. They are interpolated transfinitely from its edges,
//! which is what the serendipity shape functions do.

use super::element::{ElementKind, Spacing};
use super::figures::{FileFigure, Site, place_in};
use crate::element::{Figure, length};
use crate::mesh::CellMaps;

pub(super) struct MissingNode {
    place: usize,
    estimates: Vec<Estimate<usize>>,
}

/// A corner, moved as far as some nodes of its edges lie from it.
struct Estimate<T> {
    weight: f64,
    corner: T,
    on_edges: [T; 3],
}

impl MissingNode {
    pub fn all(kind: &ElementKind) -> Vec<Self> {
        let lattice = kind.figure.lattice(kind.orders);
        if lattice.len() == kind.sites.len() {
            return Vec::new();
        }
        let place = |site| place_in(&lattice, site).expect("the figure has the site");
        let by_place = |Estimate { weight, corner, on_edges }: Estimate<Site>| Estimate {
            weight,
            corner: place(corner),
            on_edges: on_edges.map(place),
        };
        let estimates = if kind.figure.is_hypercube() { in_hypercube } else { at_centre_of_face };
        let missing = lattice.iter().filter(|site| !kind.sites.contains(site));
        let node = |&site: &Site| Self {
            place: place(site),
            estimates: estimates(site, kind).into_iter().map(by_place).collect(),
        };
        missing.map(node).collect()
    }

    /// One coordinate, from those of the other places.
    fn blend(&self, known: impl Fn(usize) -> f64) -> f64 {
        let term = |estimate: &Estimate<usize>| {
            let corner = known(estimate.corner);
            let shift: f64 = estimate.on_edges.iter().map(|&node| known(node) - corner).sum();
            estimate.weight * (corner + shift)
        };
        self.estimates.iter().map(term).sum()
    }

    /// `lattice` is `[site][coordinate]`.
    pub fn fill(&self, lattice: &mut [f64], dim: usize) {
        for d in 0..dim {
            lattice[self.place * dim + d] = self.blend(|place| lattice[place * dim + d]);
        }
    }
}

/// The farthest that a node of the quadratic cells of a figure would move if they were made
/// incomplete. Rounding counts as zero.
pub(super) fn widest_gap(maps: &CellMaps, figure: Figure) -> f64 {
    let missing = MissingNode::all(&ElementKind::in_rows(figure, 2, Spacing::Equal).edges_only());
    let of_cell = |cell: usize| {
        let (nodes, dim) = (maps.cell(cell), maps.dim());
        let gap = |node: &MissingNode| {
            let along =
                |d| nodes[node.place * dim + d] - node.blend(|place| nodes[place * dim + d]);
            length(std::array::from_fn(|d| if d < dim { along(d) } else { 0.0 }))
        };
        let rounding = 1e3 * maps.rounding(cell);
        missing.iter().map(gap).filter(|&gap| gap > rounding).fold(0.0, f64::max)
    };
    let cells = (0..maps.n_cells()).filter(|&cell| maps.shapes().of(cell).figure() == figure);
    cells.map(of_cell).fold(0.0, f64::max)
}

fn in_hypercube(site: Site, kind: &ElementKind) -> Vec<Estimate<Site>> {
    let ElementKind { figure, orders, .. } = *kind;
    let estimate = |corner| {
        let corner = figure.corner_site(corner, orders);
        let nearness =
            |d: usize| 1.0 - f64::from(site[d].abs_diff(corner[d])) / f64::from(orders[d]);
        let on_edge = |along| std::array::from_fn(|d| if d == along { site[d] } else { corner[d] });
        let weight = (0..figure.dim()).map(nearness).product();
        Estimate { weight, corner, on_edges: std::array::from_fn(on_edge) }
    };
    (0..figure.n_corners()).map(estimate).collect()
}

/// For the quadrilaterals of a quadratic prism or pyramid.
fn at_centre_of_face(site: Site, kind: &ElementKind) -> Vec<Estimate<Site>> {
    let ElementKind { figure, orders, .. } = *kind;
    let around = figure.corners_around(site, orders);
    let corners: Vec<_> = around.map(|corner| figure.corner_site(corner, orders)).collect();
    let estimate = |k: usize| {
        let towards =
            |other: usize| std::array::from_fn(|d| corners[k][d].midpoint(corners[other][d]));
        Estimate { weight: 0.25, corner: corners[k], on_edges: [k ^ 1, k ^ 2, k].map(towards) }
    };
    (0..4).map(estimate).collect()
}
