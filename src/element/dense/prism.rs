//! Prisms: a triangle at z = 0, and then the same at z = 1. Those are the sides 0 and 1, and side
//! 2 + k is opposite corner k.

use super::jacobi::{Jet, polynomials};
use super::{Collapsed, Simplex};
use crate::element::shape::Steps;
use crate::element::{Figure, Point};

const TRIANGLE: Simplex = Simplex(2);

pub(in crate::element) struct Prism;

fn at_height([x, y, _]: Point, z: f64) -> Point {
    [x, y, z]
}

impl Collapsed for Prism {
    fn figure(&self) -> Figure {
        Figure::Prism
    }

    fn has(&self, [x, y, _]: Steps, degree: usize) -> bool {
        x + y <= degree
    }

    fn place(&self, [x, y, z]: Steps, line: &[f64]) -> Point {
        at_height(TRIANGLE.place([x, y, 0], line), line[z])
    }

    fn sides(&self) -> Vec<u8> {
        let upright = TRIANGLE.sides().into_iter().map(|edge| edge | edge << 3);
        [0b000_111, 0b111_000].into_iter().chain(upright).collect()
    }

    fn cuts(&self) -> Vec<Vec<Vec<u8>>> {
        // Times these, a set of the triangle's corners lies at the bottom, half way up or on top.
        let layers = [[0b0001, 0b1001], [0b1001, 0b1000]];
        let triangles = TRIANGLE.cuts().remove(0);
        let child = |layer: [u8; 2], triangle: &[u8]| {
            layer.iter().flat_map(|level| triangle.iter().map(move |set| set * level)).collect()
        };
        let in_layer = |layer| triangles.iter().map(move |triangle| child(layer, triangle));
        vec![layers.into_iter().flat_map(in_layer).collect()]
    }

    fn regular_tangents(&self) -> [Point; 3] {
        TRIANGLE.regular_tangents()
    }

    fn clamp(&self, point: Point) -> Point {
        at_height(TRIANGLE.clamp(point), point[2].clamp(0.0, 1.0))
    }

    fn collapse(&self, point: Point) -> Point {
        at_height(TRIANGLE.collapse(at_height(point, 0.0)), point[2])
    }

    fn exponents(&self) -> Steps {
        [0, 1, 0]
    }

    fn modes(&self, degree: usize, point: Point) -> Vec<Jet> {
        let along_z = polynomials(degree, 0, Jet::coordinates(point)[2], Jet::ONE);
        let across = TRIANGLE.modes(degree, point).into_iter();
        across.flat_map(|across| along_z.iter().map(move |&along| across * along)).collect()
    }

    fn determinant_degree(&self, degree: usize) -> usize {
        3 * degree - 1
    }

    fn edge_sets(&self) -> [&'static [[usize; 2]]; 3] {
        [&[[0, 1], [3, 4]], &[[0, 2], [3, 5]], &[[0, 3], [1, 4], [2, 5]]]
    }
}
