//! Element types, and where on its lattice of nodes each node of a file's element lies.

use crate::element::hypercube::digit;
use crate::element::{Element, ReferenceCell};

/// Resampling a simplex inverts a matrix over all its nodes.
pub(super) const MAX_SIMPLEX_ORDER: u8 = 10;

/// A node's steps along each direction.
pub(super) type Site = [u8; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Figure {
    Point,
    Line,
    Triangle,
    Quadrilateral,
    Tetrahedron,
    Hexahedron,
}

impl Figure {
    pub fn dim(self) -> usize {
        match self {
            Self::Point => 0,
            Self::Line => 1,
            Self::Triangle | Self::Quadrilateral => 2,
            Self::Tetrahedron | Self::Hexahedron => 3,
        }
    }

    pub fn is_simplex(self) -> bool {
        matches!(self, Self::Triangle | Self::Tetrahedron)
    }

    pub fn n_corners(self) -> usize {
        if self.is_simplex() { self.dim() + 1 } else { 1 << self.dim() }
    }

    /// The corner, counted with x fastest, that files list as the `index`th: they go round each
    /// quadrilateral. This is its own inverse.
    pub fn listed_corner(self, index: usize) -> usize {
        if self.is_simplex() { index } else { index ^ (index >> 1 & 1) }
    }

    /// The site of a corner, counted with x fastest.
    pub fn corner_site(self, corner: usize, orders: Site) -> Site {
        let is_far =
            |d: usize| if self.is_simplex() { corner == d + 1 } else { corner >> d & 1 == 1 };
        std::array::from_fn(|d| if is_far(d) { orders[d] } else { 0 })
    }

    /// The corners of each face, in Abaqus's order of faces. Corners count with x fastest in the
    /// figure and in the face, whose normal points out.
    pub fn faces(self) -> &'static [&'static [usize]] {
        match self {
            Self::Point | Self::Line => &[&[0], &[1]],
            Self::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
            Self::Quadrilateral => &[&[0, 1], &[1, 3], &[3, 2], &[2, 0]],
            Self::Tetrahedron => &[&[0, 2, 1], &[0, 1, 3], &[1, 2, 3], &[0, 3, 2]],
            Self::Hexahedron => &[
                &[0, 2, 1, 3],
                &[4, 5, 6, 7],
                &[0, 1, 4, 5],
                &[1, 3, 5, 7],
                &[3, 2, 7, 6],
                &[2, 0, 6, 4],
            ],
        }
    }

    /// The same order along each of the figure's directions.
    pub fn orders(self, order: u8) -> Site {
        std::array::from_fn(|d| if d < self.dim() { order } else { 0 })
    }

    pub fn n_nodes(self, order: u8) -> usize {
        let factor = |d: usize| usize::from(order) + if self.is_simplex() { d + 1 } else { 1 };
        (0..self.dim()).fold(1, |n, d| n * factor(d) / if self.is_simplex() { d + 1 } else { 1 })
    }

    /// All sites, x fastest.
    pub fn lattice(self, orders: Site) -> Vec<Site> {
        let [nx, ny, nz] = orders;
        let all =
            (0..=nz).flat_map(|z| (0..=ny).flat_map(move |y| (0..=nx).map(move |x| [x, y, z])));
        all.filter(|site| !self.is_simplex() || site.iter().sum::<u8>() <= nx).collect()
    }

    pub fn cube(dim: usize) -> Self {
        [Self::Point, Self::Line, Self::Quadrilateral, Self::Hexahedron][dim]
    }

    /// The figure of an edge or face with this many corners.
    pub fn of_part(n_corners: usize) -> Self {
        [Self::Point, Self::Line, Self::Triangle, Self::Quadrilateral][n_corners - 1]
    }
}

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

/// How a format lists an element's nodes: corners, edges, faces, and then the inside.
#[derive(Clone, Copy)]
pub(super) struct Convention {
    pub quadrilateral_edges: &'static [&'static [u8]],
    pub tetrahedron: Outline,
    pub hexahedron: Outline,
    /// Whether the nodes inside a figure are listed as a smaller element, rather than row by row.
    pub nests: fn(Figure) -> bool,
}

impl Convention {
    pub fn outline(self, figure: Figure) -> Outline {
        let edges = match figure {
            Figure::Point | Figure::Line => &[],
            Figure::Triangle => TRIANGLE_EDGES,
            Figure::Quadrilateral => self.quadrilateral_edges,
            Figure::Tetrahedron => return self.tetrahedron,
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
            sites.extend(self.inside_part(&corners));
        }
        sites.extend(self.inside(figure, orders));
        sites
    }

    /// A cell's nodes in the format's order, as places among them with x fastest.
    pub fn cell_order(self, dim: usize, degree: usize) -> Vec<usize> {
        let orders = Figure::cube(dim).orders(degree as u8);
        let sites = self.sites(Figure::cube(dim), orders);
        sites.into_iter().map(|site| row_index(site, orders)).collect()
    }

    /// For each side of a cell, the cell's nodes that make an element which faces away from it.
    pub fn side_orders(self, dim: usize, degree: usize) -> Vec<Vec<usize>> {
        let order = self.cell_order(dim - 1, degree);
        let element = Element::lobatto(ReferenceCell::hypercube(dim), degree);
        let of_side = |side| {
            let mut nodes = element.nodes_on(element.reference().side(side));
            if element.reference().points_inwards(side) {
                nodes.chunks_mut(degree + 1).for_each(<[usize]>::reverse);
            }
            order.iter().map(|&place| nodes[place]).collect()
        };
        (0..2 * dim as u8).map(of_side).collect()
    }

    /// The sites strictly inside a figure.
    pub fn inside(self, figure: Figure, orders: Site) -> Vec<Site> {
        let margin = if figure.is_simplex() { figure.dim() as u8 + 1 } else { 2 };
        if orders[..figure.dim()].iter().any(|&order| order < margin) {
            return Vec::new();
        }
        let smaller = orders.map(|order| order.saturating_sub(margin));
        let nests = figure != Figure::Line && (self.nests)(figure);
        let sites = if nests { self.sites(figure, smaller) } else { figure.lattice(smaller) };
        let shift = figure.orders(1);
        sites.into_iter().map(|site| std::array::from_fn(|d| site[d] + shift[d])).collect()
    }

    /// The sites strictly inside the edge or face with these corners, which go round it.
    pub fn inside_part(self, corners: &[Site]) -> Vec<Site> {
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
        self.inside(figure, orders).into_iter().map(place).collect()
    }
}

/// An element type of a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ElementKind {
    pub figure: Figure,
    pub orders: Site,
    pub spacing: Spacing,
    /// Each node's site. A quadrilateral or hexahedron may have only those on its edges.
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
        let n_kinds = if figure.is_simplex() { 2 } else { 3 };
        kinds.into_iter().take(n_kinds).find(|kind| kind.sites.len() == n_nodes)
    }

    /// With its nodes x fastest.
    pub fn in_rows(figure: Figure, order: u8, spacing: Spacing) -> Self {
        let orders = figure.orders(order);
        Self { figure, orders, spacing, sites: figure.lattice(orders) }
    }

    /// The incomplete, or serendipity, element of the same order.
    pub fn edges_only(mut self) -> Self {
        let orders = self.orders;
        self.sites
            .retain(|site| (0..3).filter(|&d| 0 < site[d] && site[d] < orders[d]).count() < 2);
        self
    }

    pub fn degree(&self) -> usize {
        self.orders.into_iter().max().unwrap_or(0).into()
    }

    /// The corners of the least edge, face or body that a node lies on, x fastest.
    pub fn corners_around(&self, node: usize) -> impl Iterator<Item = usize> {
        let Self { figure, orders, .. } = *self;
        let site = self.sites[node];
        (0..figure.n_corners()).filter(move |&corner| match (figure.is_simplex(), corner) {
            (true, 0) => site.iter().sum::<u8>() < orders[0],
            (true, _) => site[corner - 1] > 0,
            (false, _) => {
                let at = figure.corner_site(corner, orders);
                (0..figure.dim()).all(|d| site[d].abs_diff(at[d]) < orders[d])
            }
        })
    }

    /// Which node lies at each corner, x fastest.
    pub fn corner_nodes(&self) -> Vec<usize> {
        let corners = (0..self.figure.n_corners()).map(|c| self.figure.corner_site(c, self.orders));
        corners.filter_map(|corner| self.sites.iter().position(|&site| site == corner)).collect()
    }
}

/// A site's place among all of a quadrilateral or hexahedron, x fastest.
pub(super) fn row_index(site: Site, orders: Site) -> usize {
    (0..3).rfold(0, |index, d| index * (usize::from(orders[d]) + 1) + usize::from(site[d]))
}

/// The children of a figure that is cut at the middles of its edges and faces: for each corner of
/// each child, the set of the parent's corners whose mean it is.
pub(super) fn children(figure: Figure) -> Vec<Vec<u8>> {
    let (dim, n) = (figure.dim(), figure.n_corners());
    let parents = |child: usize, corner: usize| -> u8 {
        if !figure.is_simplex() {
            let directions_between = child ^ corner;
            return (0..n).filter(|c| (c ^ child) & !directions_between == 0).map(|c| 1 << c).sum();
        }
        // Both orders of the other corners are even permutations, and so keep the handedness.
        let other = |d: usize| if dim == 2 { (child + d + 1) % 3 } else { child ^ (d + 1) };
        (0..dim).map(|d| (digit(corner, 2, d) as u8) << other(d)).sum::<u8>() | 1 << child
    };
    (0..n).map(|child| (0..1 << dim).map(|corner| parents(child, corner)).collect()).collect()
}
