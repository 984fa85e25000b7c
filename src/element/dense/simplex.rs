//! Triangles and tetrahedra: the origin, and then the end of each axis. Side k is opposite corner k.

use super::jacobi::{Jet, polynomials};
use super::{Collapsed, symmetric};
use crate::element::shape::Steps;
use crate::element::{Figure, Point};

pub(in crate::element) struct Simplex(pub usize);

impl Collapsed for Simplex {
    fn figure(&self) -> Figure {
        if self.0 == 2 { Figure::Triangle } else { Figure::Tetrahedron }
    }

    fn has(&self, [x, y, z]: Steps, degree: usize) -> bool {
        x + y + z <= degree
    }

    /// The barycentric coordinates are in the ratio of the line's places.
    fn place(&self, steps: Steps, line: &[f64]) -> Point {
        let rest = line.len() - 1 - steps.iter().sum::<usize>();
        let total = line[rest] + steps[..self.0].iter().map(|&step| line[step]).sum::<f64>();
        std::array::from_fn(|d| if d < self.0 { line[steps[d]] / total } else { 0.0 })
    }

    fn sides(&self) -> Vec<u8> {
        (0..=self.0).map(|opposite| ((2 << self.0) - 1) ^ (1 << opposite)).collect()
    }

    fn cuts(&self) -> Vec<Vec<Vec<u8>>> {
        let at_corner = |corner: usize| (0..=self.0).map(|k| 1 << corner | 1 << k).collect();
        let with = |inner: Vec<Vec<u8>>| (0..=self.0).map(at_corner).chain(inner).collect();
        if self.0 == 2 {
            return vec![with(vec![vec![0b110, 0b101, 0b011]])];
        }
        // An octahedron is left, which is cut around one of its three diagonals.
        let around = |[start, a, b]: [u8; 3]| {
            let ring = [a, b, a ^ 0b1111, b ^ 0b1111];
            with((0..4).map(|k| vec![start, start ^ 0b1111, ring[k], ring[(k + 1) % 4]]).collect())
        };
        [[3, 5, 9], [5, 9, 3], [9, 3, 5]].map(around).into()
    }

    fn regular_tangents(&self) -> [Point; 3] {
        let apex = [0.5, 3f64.sqrt() / 6.0, (2.0f64 / 3.0).sqrt()];
        [
            [1.0, 0.0, 0.0],
            [0.5, 3f64.sqrt() / 2.0, 0.0],
            if self.0 == 2 { [0.0, 0.0, 1.0] } else { apex },
        ]
    }

    fn clamp(&self, point: Point) -> Point {
        let inside: Point =
            std::array::from_fn(|d| if d < self.0 { point[d].max(0.0) } else { 0.0 });
        let sum: f64 = inside.iter().sum();
        if sum <= 1.0 {
            return inside;
        }
        // The nearest point of the slanted side lowers all coordinates alike, but none below zero.
        let mut falling = inside;
        falling.sort_by(|a, b| b.total_cmp(a));
        let excess = |count: usize| (falling[..count].iter().sum::<f64>() - 1.0) / count as f64;
        let shift = (1..=self.0).map(excess).fold(0.0, f64::max);
        inside.map(|x| (x - shift).max(0.0))
    }

    fn collapse(&self, [x, y, z]: Point) -> Point {
        [x * (1.0 - y) * (1.0 - z), y * (1.0 - z), z]
    }

    fn exponents(&self) -> Steps {
        [0, 1, 2]
    }

    fn lesser_rule(&self, n: usize) -> Option<Vec<(Point, f64)>> {
        (self.0 == 3).then(|| symmetric::rule(n))?
    }

    /// Dubiner's.
    fn modes(&self, degree: usize, point: Point) -> Vec<Jet> {
        let [x, y, z] = Jet::coordinates(point);
        let height = if self.0 == 3 { Jet::ONE - z } else { Jet::ONE };
        let mut modes = Vec::new();
        for (i, along_x) in polynomials(degree, 0, x, height - y).into_iter().enumerate() {
            for (j, along_y) in
                polynomials(degree - i, 2 * i + 1, y, height).into_iter().enumerate()
            {
                let left = if self.0 == 3 { degree - i - j } else { 0 };
                let along_z = polynomials(left, 2 * (i + j + 1), z, Jet::ONE);
                modes.extend(along_z.into_iter().map(|along_z| along_x * along_y * along_z));
            }
        }
        modes
    }

    fn determinant_degree(&self, degree: usize) -> usize {
        self.0 * (degree - 1)
    }

    fn edge_sets(&self) -> [&'static [[usize; 2]]; 3] {
        [&[[0, 1]], &[[0, 2]], if self.0 == 3 { &[[0, 3]] } else { &[] }]
    }
}
