//! Quick bounds on det J of a cell with straight edges.

use crate::element::{Point, cross, difference, dot, padded, point::axis};

/// A cell whose edges stray further than this is judged by [`determinant_range`].
const MOST_STRAY: f64 = 0.9;

/// Each column of J lies in the box around the four edges of its direction.
struct EdgeBox {
    middle: Point,
    radius: Point,
}

impl EdgeBox {
    #[inline(always)]
    fn around(edges: [Point; 4]) -> Self {
        let [x, y, z] = [span(&edges, 0), span(&edges, 1), span(&edges, 2)];
        Self { middle: [x.0, y.0, z.0], radius: [x.1, y.1, z.1] }
    }
}

/// The middle and half the length of the range of one coordinate.
#[inline(always)]
fn span([a, b, c, d]: &[Point; 4], axis: usize) -> (f64, f64) {
    let least = lesser(lesser(a[axis], b[axis]), lesser(c[axis], d[axis]));
    let most = greater(greater(a[axis], b[axis]), greater(c[axis], d[axis]));
    (0.5 * (most + least), 0.5 * (most - least))
}

/// Unlike `min`, one instruction.
#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// For a hexahedron that is nearly a parallelepiped. With M the middles of the boxes and r a bound
/// on the norm of `M^-1 (J - M)`, det J lies between `(1 - r)^3` and `(1 + r)^3` times det M.
pub(super) fn range_near_parallelepiped(corners: &[Point; 8]) -> Option<[f64; 2]> {
    let [c0, c1, c2, c3, c4, c5, c6, c7] = *corners;
    let a = EdgeBox::around([
        difference(c1, c0),
        difference(c3, c2),
        difference(c5, c4),
        difference(c7, c6),
    ]);
    let b = EdgeBox::around([
        difference(c2, c0),
        difference(c3, c1),
        difference(c6, c4),
        difference(c7, c5),
    ]);
    let c = EdgeBox::around([
        difference(c4, c0),
        difference(c5, c1),
        difference(c6, c2),
        difference(c7, c3),
    ]);
    let [u, v, w] =
        [cross(b.middle, c.middle), cross(c.middle, a.middle), cross(a.middle, b.middle)];
    let determinant = dot(a.middle, u);
    let sum = |d: usize| u[d].abs() + v[d].abs() + w[d].abs();
    let sums = [sum(0), sum(1), sum(2)];
    let stray = greater(dot(sums, a.radius), greater(dot(sums, b.radius), dot(sums, c.radius)))
        / determinant;
    (determinant > 0.0 && stray < MOST_STRAY)
        .then(|| [determinant * (1.0 - stray).powi(3), determinant * (1.0 + stray).powi(3)])
}

/// For a straight cell det J is a weighted mean of the determinants of one edge along each
/// direction.
pub(super) fn determinant_range<const DIM: usize>(corners: &[f64]) -> [f64; 2] {
    let corners = &corners[..DIM << DIM];
    let corner = |k: usize| padded(&corners[k * DIM..][..DIM]);
    // Fewer dimensions are padded with unit edges.
    let edge = |d: usize, k: usize| -> Point {
        let from = (k >> d << (d + 1) | k & ((1 << d) - 1)) & ((1 << DIM) - 1);
        if d < DIM { difference(corner(from | 1 << d), corner(from)) } else { axis(d) }
    };
    let edges = |d: usize| [edge(d, 0), edge(d, 1), edge(d, 2), edge(d, 3)];
    let (first, second, third) = (edges(0), edges(1), edges(2));
    // The sums stand for the largest, since they keep a NaN.
    let mut least = [f64::INFINITY; 4];
    let mut sums = [0.0; 4];
    for a in first {
        for b in second {
            let normal = cross(a, b);
            for k in 0..4 {
                let determinant = dot(third[k], normal);
                least[k] = lesser(determinant, least[k]);
                sums[k] += determinant.abs();
            }
        }
    }
    [least.into_iter().fold(f64::INFINITY, f64::min), sums.into_iter().sum()]
}
