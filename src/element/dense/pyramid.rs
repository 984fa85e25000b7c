//! Pyramids: the unit square with x fastest, and then the apex above the origin. Side 0 is the
//! square, and the next four rise from its sides.
//!
//! No polynomials fit both the square and the triangles. The basis is the rational one of Bergot,
//! Cohen and Duruflé (2010), which has all polynomials of its degree.

use super::Collapsed;
use super::jacobi::{Jet, polynomials};
use crate::element::shape::Steps;
use crate::element::{Figure, Point};

const APEX: u8 = 1 << 4;
/// The square's corners, and its edges in the order of its sides.
const BASE: u8 = 0b1111;
const EDGES: [u8; 4] = [0b0101, 0b1010, 0b0011, 0b1100];
/// The apex has a gradient for each direction that it is reached from. It gets the axis's.
const NEAR_APEX: f64 = 1e-20;

pub(in crate::element) struct Pyramid;

impl Collapsed for Pyramid {
    fn figure(&self) -> Figure {
        Figure::Pyramid
    }

    fn has(&self, [x, y, z]: Steps, degree: usize) -> bool {
        x.max(y) + z <= degree
    }

    /// A blend of the triangles' nodes, which has the square's too.
    fn place(&self, [x, y, z]: Steps, line: &[f64]) -> Point {
        let rest = line.len() - 1 - z;
        let width = |step: usize| line[step] + line[rest - step];
        let height = line[z] / (line[z] + width(x) + width(y) - width(0));
        let share = |step: usize| if rest == 0 { 0.5 } else { line[step] / width(step) };
        self.collapse([share(x), share(y), height])
    }

    fn sides(&self) -> Vec<u8> {
        std::iter::once(BASE).chain(EDGES.map(|edge| edge | APEX)).collect()
    }

    /// Five pyramids at the corners, one upside down, and a tetrahedron at each of the square's edges.
    fn cuts(&self) -> Vec<Vec<Vec<u8>>> {
        let half_way_up = |corner: u8| 1 << corner | APEX;
        let between = |a: u8, b: u8| if a ^ b == 3 { BASE } else { 1 << a | 1 << b };
        let at_corner = |own| (0..4).map(|k| between(own, k)).chain([half_way_up(own)]).collect();
        let top = (0..4).map(half_way_up).chain([APEX]).collect();
        let upside_down = [0, 2, 1, 3].map(half_way_up).into_iter().chain([BASE]).collect();
        let at_edge = |[a, b]: [u8; 2]| vec![between(a, b), BASE, half_way_up(a), half_way_up(b)];
        let tetrahedra = [[2, 0], [1, 3], [0, 1], [3, 2]].map(at_edge);
        vec![(0..4).map(at_corner).chain([top, upside_down]).chain(tetrahedra).collect()]
    }

    fn regular_tangents(&self) -> [Point; 3] {
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.5, 0.5, 0.5f64.sqrt()]]
    }

    fn clamp(&self, [x, y, z]: Point) -> Point {
        let z = z.clamp(0.0, 1.0);
        [x.min(1.0 - z).max(0.0), y.min(1.0 - z).max(0.0), z]
    }

    fn collapse(&self, [x, y, z]: Point) -> Point {
        [x * (1.0 - z), y * (1.0 - z), z]
    }

    fn exponents(&self) -> Steps {
        [0, 0, 2]
    }

    fn modes(&self, degree: usize, point: Point) -> Vec<Jet> {
        let [mut x, mut y, z] = Jet::coordinates(point);
        let mut width = Jet::ONE - z;
        if width.0[0] < f64::EPSILON {
            (x.0[0], y.0[0], width.0[0]) = (NEAR_APEX / 2.0, NEAR_APEX / 2.0, NEAR_APEX);
        }
        let [along_x, along_y] = [x, y].map(|t| polynomials(degree, 0, t.over(width), Jet::ONE));
        let mut modes = Vec::new();
        for (i, &along_x) in along_x.iter().enumerate() {
            for (j, &along_y) in along_y.iter().enumerate() {
                let order = i.max(j);
                let across = (0..order).fold(along_x * along_y, |product, _| product * width);
                let along_z = polynomials(degree - order, 2 * order + 2, z, Jet::ONE);
                modes.extend(along_z.into_iter().map(|along_z| across * along_z));
            }
        }
        modes
    }

    fn determinant_degree(&self, degree: usize) -> usize {
        3 * degree - 1
    }

    fn edge_sets(&self) -> [&'static [[usize; 2]]; 3] {
        [&[[0, 1], [2, 3]], &[[0, 2], [1, 3]], &[[0, 4], [1, 4], [2, 4], [3, 4]]]
    }
}
