//! Element types, and where on its lattice of nodes each node of a file's element lies.

use super::figures::{FileFigure, Site};
use crate::element::Figure;

/// Where a lattice's nodes lie along one direction, or that they are control points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Spacing {
    Equal,
    Lobatto,
    Gauss,
    /// Equal steps, with a whole one before the first node and after the last.
    Inset,
    /// The middles of equal intervals.
    Centred,
    Bernstein,
}

/// The edges and faces of a figure in one format's order, by the corners as files list them.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub edges: &'static [&'static [u8]],
    pub faces: &'static [&'static [u8]],
}

const TRIANGLE_EDGES: &[&[u8]] = &[&[0, 1], &[1, 2], &[2, 0]];
pub(super) const EDGES_IN_TURN: &[&[u8]] = &[&[0, 1], &[1, 2], &[2, 3], &[3, 0]];
/// As VTK and MFEM have them.
pub(super) const HEXAHEDRON_EDGES: &[&[u8]] = &[
    &[0, 1],
    &[1, 2],
    &[3, 2],
    &[0, 3],
    &[4, 5],
    &[5, 6],
    &[7, 6],
    &[4, 7],
    &[0, 4],
    &[1, 5],
    &[2, 6],
    &[3, 7],
];

/// As VTK and MFEM have them.
pub(super) const PRISM_EDGES: &[&[u8]] =
    &[&[0, 1], &[1, 2], &[2, 0], &[3, 4], &[4, 5], &[5, 3], &[0, 3], &[1, 4], &[2, 5]];
pub(super) const PYRAMID: Outline = Outline {
    edges: &[&[0, 1], &[1, 2], &[3, 2], &[0, 3], &[0, 4], &[1, 4], &[2, 4], &[3, 4]],
    faces: &[&[3, 2, 1, 0], &[0, 1, 4], &[1, 2, 4], &[2, 3, 4], &[3, 0, 4]],
};

/// How a format lists an element's nodes: corners, edges, faces, and then the inside.
#[derive(Clone, Copy)]
pub(super) struct Convention {
    pub quadrilateral_edges: &'static [&'static [u8]],
    pub tetrahedron: Outline,
    pub pyramid: Outline,
    pub prism: Outline,
    pub hexahedron: Outline,
    /// Whether the nodes inside a figure and its faces are listed as smaller elements, rather than
    /// row by row.
    pub nests: fn(Figure) -> bool,
}

impl Convention {
    pub fn outline(self, figure: Figure) -> Outline {
        let edges = match figure {
            Figure::Point | Figure::Line => &[],
            Figure::Triangle => TRIANGLE_EDGES,
            Figure::Quadrilateral => self.quadrilateral_edges,
            Figure::Tetrahedron => return self.tetrahedron,
            Figure::Pyramid => return self.pyramid,
            Figure::Prism => return self.prism,
            Figure::Hexahedron => return self.hexahedron,
        };
        Outline { edges, faces: &[] }
    }

    pub fn sites(self, figure: Figure, orders: Site) -> Vec<Site> {
        if orders == [0; 3] {
            return vec![[0; 3]];
        }
        let corner = |i: usize| figure.corner_site(figure.listed_corner(i), orders);
        let mut sites: Vec<_> = (0..figure.n_corners()).map(corner).collect();
        let Outline { edges, faces } = self.outline(figure);
        for part in edges.iter().chain(faces) {
            let corners: Vec<_> = part.iter().map(|&i| corner(i.into())).collect();
            sites.extend(self.inside_part(figure, &corners));
        }
        sites.extend(self.inside(figure, orders));
        sites
    }

    /// An element's nodes in the format's order, as places among them with x fastest.
    pub fn cell_order(self, figure: Figure, degree: usize) -> Vec<usize> {
        let orders = figure.orders(degree as u8);
        figure.places(&self.sites(figure, orders), orders)
    }

    /// The sites strictly inside a figure.
    pub fn inside(self, figure: Figure, orders: Site) -> Vec<Site> {
        self.inner_sites(figure, orders, (self.nests)(figure))
    }

    fn inner_sites(self, figure: Figure, orders: Site, nests: bool) -> Vec<Site> {
        let margin = match figure {
            Figure::Prism => return self.inside_prism(orders, nests),
            Figure::Triangle | Figure::Pyramid => 3,
            Figure::Tetrahedron => 4,
            _ => 2,
        };
        if orders[..figure.dim()].iter().any(|&order| order < margin) {
            return Vec::new();
        }
        let smaller = orders.map(|order| order.saturating_sub(margin));
        let nests = nests && figure != Figure::Line;
        let sites = if nests { self.sites(figure, smaller) } else { figure.lattice(smaller) };
        let shift = figure.orders(1);
        sites.into_iter().map(|site| std::array::from_fn(|d| site[d] + shift[d])).collect()
    }

    /// Nested, it is a line of nodes above each of a triangle's. Otherwise it has layers.
    fn inside_prism(self, [order, _, height]: Site, nests: bool) -> Vec<Site> {
        let across = self.inner_sites(Figure::Triangle, [order, order, 0], nests);
        if !nests || height < 2 {
            let layer = |z| across.iter().map(move |&[x, y, _]| [x, y, z]);
            return (1..height).flat_map(layer).collect();
        }
        let along = self.sites(Figure::Line, [height - 2, 0, 0]);
        let column = |&[x, y, _]: &Site| along.iter().map(move |step| [x, y, step[0] + 1]);
        across.iter().flat_map(column).collect()
    }

    /// The sites strictly inside the edge or face with these corners, which go round it.
    pub fn inside_part(self, whole: Figure, corners: &[Site]) -> Vec<Site> {
        let figure = Figure::of_part(corners.len());
        let (origin, ends) = (corners[0], [corners[1], corners[corners.len() - 1]]);
        let span = |end: &Site| (0..3).map(|d| end[d].abs_diff(origin[d])).max().unwrap_or(0);
        let orders = std::array::from_fn(|axis| ends[..figure.dim()].get(axis).map_or(0, span));
        let place = |steps: Site| -> Site {
            std::array::from_fn(|d| {
                let moved = |axis: usize| steps[axis] as i8 * ends[axis][d].cmp(&origin[d]) as i8;
                origin[d].wrapping_add_signed(moved(0) + moved(1))
            })
        };
        self.inner_sites(figure, orders, (self.nests)(whole)).into_iter().map(place).collect()
    }
}

/// An element type of a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ElementKind {
    pub figure: Figure,
    pub orders: Site,
    pub spacing: Spacing,
    /// Each node's site. An incomplete element has only those on its edges.
    pub sites: Vec<Site>,
}

impl ElementKind {
    pub fn new(convention: Convention, figure: Figure, orders: Site) -> Self {
        Self { figure, orders, spacing: Spacing::Equal, sites: convention.sites(figure, orders) }
    }

    /// The linear, the quadratic or the incomplete quadratic one, whichever has so many nodes.
    pub fn with_nodes(convention: Convention, figure: Figure, n_nodes: usize) -> Option<Self> {
        let of_order = |order| Self::new(convention, figure, figure.orders(order));
        let kinds = [of_order(1), of_order(2), of_order(2).edges_only()];
        kinds.into_iter().find(|kind| kind.sites.len() == n_nodes)
    }

    /// With its nodes x fastest.
    pub fn in_rows(figure: Figure, order: u8, spacing: Spacing) -> Self {
        let orders = figure.orders(order);
        Self { figure, orders, spacing, sites: figure.lattice(orders) }
    }

    /// The incomplete, or serendipity, element of the same order.
    pub fn edges_only(mut self) -> Self {
        let Self { figure, orders, .. } = self;
        self.sites.retain(|&site| figure.corners_around(site, orders).count() <= 2);
        self
    }

    pub fn degree(&self) -> usize {
        self.orders.into_iter().max().unwrap_or(0).into()
    }

    /// Which node lies at each corner, x fastest.
    pub fn corner_nodes(&self) -> Vec<usize> {
        let corners = (0..self.figure.n_corners()).map(|c| self.figure.corner_site(c, self.orders));
        corners.filter_map(|corner| self.sites.iter().position(|&site| site == corner)).collect()
    }
}
