//! Lets a body turn or slide in its curved supports where their true shape would.
//!
//! A meshed bore is not quite round, so its normals resist a turn a little, and a mechanism would
//! get an answer. A rigid motion that all supports nearly allow is made one that they allow exactly,
//! by tilting the curved normals within their own error.

use faer::Mat;

use super::small_pencil::eigenpairs;
use crate::element::{Point, cross, difference, dot, length};

/// The mean angle between a motion and the surfaces below which it is taken to follow them.
const MOST_ANGLE: f64 = 0.02;
/// The square of that for planes and held components, whose directions are exact.
const EXACT: f64 = 1e-11;
/// No normal is tilted by more, as one on the axis of a turn could be.
const MOST_TILT: f64 = 0.2;

/// A place, and a direction in which it is held.
pub(super) type Restraint = (Point, Point);

/// The rigid motions about some places, each of about the size one there.
struct RigidBasis {
    centre: Point,
    radius: f64,
    /// Translations count from 0, and turns from 3.
    kinds: &'static [usize],
}

impl RigidBasis {
    fn around(restraints: &[Restraint], dim: usize) -> Self {
        let mean = |of: &dyn Fn(Point) -> f64| {
            restraints.iter().map(|own| of(own.0)).sum::<f64>() / restraints.len() as f64
        };
        let centre = [0, 1, 2].map(|d| mean(&|place| place[d]));
        let radius = mean(&|place| length(difference(place, centre)));
        Self { centre, radius, kinds: if dim == 3 { &[0, 1, 2, 3, 4, 5] } else { &[0, 1, 5] } }
    }

    fn motion(&self, k: usize, place: Point) -> Point {
        let axis = std::array::from_fn(|d| f64::from(d == self.kinds[k] % 3));
        let arm = difference(place, self.centre).map(|x| x / self.radius);
        if self.kinds[k] < 3 { axis } else { cross(axis, arm) }
    }

    /// The mean product of each two motions, along the restraints.
    fn products(&self, restraints: impl Iterator<Item = Restraint>) -> Mat<f64> {
        let n = self.kinds.len();
        let (mut sum, mut count) = (Mat::<f64>::zeros(n, n), 0);
        for (place, direction) in restraints {
            let along: [f64; 6] =
                std::array::from_fn(|k| dot(self.motion(k.min(n - 1), place), direction));
            (0..n * n).for_each(|k| sum[(k / n, k % n)] += along[k / n] * along[k % n]);
            count += 1;
        }
        sum * faer::Scale(1.0 / f64::from(count.max(1)))
    }
}

/// The vectors whose values are at most `limit`, as columns.
fn below(limit: f64, a: &Mat<f64>, size: &Mat<f64>) -> Option<Mat<f64>> {
    let (values, vectors) = eigenpairs(a, size)?;
    let count = values.partition_point(|&value| value <= limit);
    (count > 0).then(|| vectors.subcols(0, count).to_owned())
}

/// `normal` with no part along the largest `count` of the tangents.
fn across(normal: Point, mut tangents: Vec<Point>, count: usize) -> Point {
    let mut tilted = normal;
    for _ in 0..count {
        let Some(&largest) = tangents.iter().max_by(|a, b| length(**a).total_cmp(&length(**b)))
        else {
            break;
        };
        if length(largest) < 1e-9 {
            break;
        }
        let without = |vector: Point| {
            difference(vector, largest.map(|x| x * dot(vector, largest) / dot(largest, largest)))
        };
        tangents.iter_mut().for_each(|tangent| *tangent = without(*tangent));
        tilted = without(tilted);
    }
    if length(difference(tilted, normal)) > MOST_TILT {
        normal
    } else {
        tilted.map(|x| x / length(tilted))
    }
}

/// New directions for the `curved` normals, if there is a motion to be freed.
pub(super) fn freeing_normals(
    curved: &[Restraint],
    exact: impl Iterator<Item = Restraint>,
    dim: usize,
) -> Option<Vec<Point>> {
    curved.first().filter(|_| dim > 1)?;
    let basis = RigidBasis::around(curved, dim);
    let every_way = |&(place, _): &Restraint| {
        (0..3).map(move |axis| (place, std::array::from_fn(|d| f64::from(d == axis))))
    };
    let size = basis.products(curved.iter().flat_map(every_way)) * faer::Scale(3.0);
    let allowed = below(EXACT, &basis.products(exact), &size)?;
    let resisted = allowed.transpose() * basis.products(curved.iter().copied()) * &allowed;
    let free = &allowed
        * below(MOST_ANGLE.powi(2), &resisted, &Mat::identity(allowed.ncols(), allowed.ncols()))?;
    let tilt = |&(place, normal): &Restraint| {
        let entry = |motion: usize, d: usize| {
            (0..free.nrows()).map(|k| free[(k, motion)] * basis.motion(k, place)[d]).sum()
        };
        across(
            normal,
            (0..free.ncols()).map(|motion| [0, 1, 2].map(|d| entry(motion, d))).collect(),
            dim - 1,
        )
    };
    Some(curved.iter().map(tilt).collect())
}
