//! A figure as files see it: a lattice of nodes, with corners and faces that go round.

use crate::element::{Figure, difference, dot};

/// A node's steps along each direction.
pub(super) type Site = [u8; 3];

pub(super) trait FileFigure: Copy {
    /// The corner, counted with x fastest, that files list as the `index`th: they go round a
    /// quadrilateral. This is its own inverse.
    fn listed_corner(self, index: usize) -> usize;

    /// The site of a corner, counted with x fastest.
    fn corner_site(self, corner: usize, orders: Site) -> Site;

    /// The corners of each face, in Abaqus's order of faces. Corners count with x fastest in the
    /// figure and in the face, whose normal points out.
    fn faces(self) -> &'static [&'static [usize]];

    /// The same order along each of the figure's directions.
    fn orders(self, order: u8) -> Site;

    /// All sites, x fastest.
    fn lattice(self, orders: Site) -> Vec<Site>;

    /// Where each of some sites is in the lattice.
    fn places(self, sites: &[Site], orders: Site) -> Vec<usize>;

    /// The corners of the least vertex, edge, face or body that a site lies on, ascending.
    fn corners_around(self, site: Site, orders: Site) -> impl Iterator<Item = usize>;
}

impl FileFigure for Figure {
    fn listed_corner(self, index: usize) -> usize {
        if self.is_simplex() || self == Self::Prism { index } else { index ^ (index >> 1 & 1) }
    }

    fn corner_site(self, corner: usize, orders: Site) -> Site {
        let place = self.reference().corner(corner as u32);
        std::array::from_fn(|d| place[d] as u8 * orders[d])
    }

    fn faces(self) -> &'static [&'static [usize]] {
        match self {
            Self::Point | Self::Line => &[&[0], &[1]],
            Self::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
            Self::Quadrilateral => &[&[0, 1], &[1, 3], &[3, 2], &[2, 0]],
            Self::Tetrahedron => &[&[0, 2, 1], &[0, 1, 3], &[1, 2, 3], &[0, 3, 2]],
            Self::Pyramid => &[&[0, 2, 1, 3], &[0, 1, 4], &[1, 3, 4], &[3, 2, 4], &[2, 0, 4]],
            Self::Prism => &[&[0, 2, 1], &[3, 4, 5], &[0, 1, 3, 4], &[1, 2, 4, 5], &[2, 0, 5, 3]],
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

    fn orders(self, order: u8) -> Site {
        std::array::from_fn(|d| if d < self.dim() { order } else { 0 })
    }

    fn lattice(self, [nx, ny, nz]: Site) -> Vec<Site> {
        let is_within = |&[x, y, z]: &Site| match self {
            Self::Triangle | Self::Tetrahedron => x + y + z <= nx,
            Self::Prism => x + y <= nx,
            Self::Pyramid => x.max(y) + z <= nx,
            _ => true,
        };
        let all =
            (0..=nz).flat_map(|z| (0..=ny).flat_map(move |y| (0..=nx).map(move |x| [x, y, z])));
        all.filter(is_within).collect()
    }

    fn places(self, sites: &[Site], orders: Site) -> Vec<usize> {
        let lattice = self.lattice(orders);
        sites
            .iter()
            .map(|&site| place_in(&lattice, site).expect("the figure has the site"))
            .collect()
    }

    fn corners_around(self, site: Site, orders: Site) -> impl Iterator<Item = usize> {
        let reference = self.reference();
        let point = std::array::from_fn(|d| f64::from(site[d]) / f64::from(orders[d].max(1)));
        let lies_on = |&side: &u8| {
            let origin = reference.frame(reference.side(side).patch()).0;
            dot(difference(point, origin), reference.outward_normal(side)).abs() < 1e-9
        };
        let sides = (0..reference.n_sides() as u8).filter(lies_on);
        let bits = sides.fold(usize::MAX, |bits, side| bits & reference.side(side).corner_bits());
        (0..self.n_corners()).filter(move |corner| bits >> corner & 1 == 1)
    }
}

pub(super) fn place_in(lattice: &[Site], site: Site) -> Option<usize> {
    let slowest_first = |&[x, y, z]: &Site| [z, y, x];
    lattice.binary_search_by_key(&slowest_first(&site), slowest_first).ok()
}
