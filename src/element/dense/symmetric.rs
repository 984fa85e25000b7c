//! Gauss rules for tetrahedra that have all of a tetrahedron's symmetries, and about half the
//! points of a collapsed rule.
//!
//! The points come in *orbits*, whose barycentric coordinates are permutations of each other. Such
//! a rule is exact if it is so for the symmetric polynomials. Levenberg and Marquardt's method
//! solves those few equations from a random start. All unknowns enter as squares, so the points lie
//! inside and the weights are positive.

use std::sync::OnceLock;

use super::{Simplex, collapsed_gauss};
use crate::element::{Matrix, Point};

/// The kinds of orbit: which of its unknowns each barycentric coordinate is.
const KINDS: [[usize; 4]; 4] = [[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 2]];
/// For the degrees 5, 7 and 9: the orbits of each kind, and the first start that succeeds.
const RECIPES: [([usize; 4], u64); 3] = [([0, 2, 1, 0], 1), ([1, 1, 1, 2], 0), ([1, 3, 2, 3], 18)];
const STEPS: usize = 150;
const STARTS: u64 = 200;
const TOLERANCE: f64 = 4e-13;

type WeightedPoints = Vec<(Point, f64)>;

/// One that is exact to degree `2n - 1`, if there is a recipe for it.
pub(super) fn rule(n: usize) -> Option<WeightedPoints> {
    static RULES: [OnceLock<Option<WeightedPoints>>; 3] = [const { OnceLock::new() }; 3];
    let &(counts, first) = RECIPES.get(n.checked_sub(3)?)?;
    let find = || {
        let equations = Equations::new(2 * n - 1, counts);
        (first..first + STARTS).find_map(|start| equations.solve(start))
    };
    RULES[n - 3].get_or_init(find).clone()
}

struct Equations {
    orbits: Vec<[usize; 4]>,
    /// Of the sums of the second, third and fourth powers of the coordinates less a quarter.
    exponents: Vec<[i32; 3]>,
    /// Takes those products to orthonormal polynomials, the constant first.
    to_orthonormal: Matrix,
}

/// An orbit's unknowns: up to three for its coordinates, and one for its weight.
type Unknowns = [f64; 4];

fn coordinates(kind: [usize; 4], unknowns: &Unknowns) -> [f64; 4] {
    let squares = kind.map(|k| unknowns[k] * unknowns[k]);
    squares.map(|square| square / squares.iter().sum::<f64>())
}

fn products(exponents: &[[i32; 3]], coordinates: [f64; 4]) -> Vec<f64> {
    let sums =
        [2, 3, 4].map(|power| coordinates.iter().map(|x| (x - 0.25).powi(power)).sum::<f64>());
    exponents.iter().map(|powers| (0..3).map(|k| sums[k].powi(powers[k])).product()).collect()
}

fn norm(values: &[f64]) -> f64 {
    values.iter().map(|x| x * x).sum::<f64>().sqrt()
}

impl Equations {
    fn new(degree: usize, counts: [usize; 4]) -> Self {
        let most = degree as i32;
        let mut exponents = Vec::new();
        for (c, b) in (0..=most / 4).flat_map(|c| (0..=most / 3).map(move |b| (c, b))) {
            exponents.extend(
                (0..=most / 2).filter(|a| 2 * a + 3 * b + 4 * c <= most).map(|a| [a, b, c]),
            );
        }
        let samples = collapsed_gauss(&Simplex(3), degree + 1);
        let row = |&([x, y, z], weight): &(Point, f64)| {
            let values = products(&exponents, [1.0 - x - y - z, x, y, z]);
            values.into_iter().map(move |value| value * (6.0 * weight).sqrt())
        };
        let entries = samples.iter().flat_map(row).collect();
        let values = Matrix { rows: samples.len(), columns: exponents.len(), entries };
        let to_orthonormal = values.reduced_rows(0.0).inverse().transposed();
        let orbits =
            KINDS.iter().zip(counts).flat_map(|(&kind, count)| vec![kind; count]).collect();
        Self { orbits, exponents, to_orthonormal }
    }

    /// What one orbit adds to the mean of each polynomial.
    fn share(&self, orbit: usize, unknowns: &Unknowns) -> Vec<f64> {
        let values = products(&self.exponents, coordinates(self.orbits[orbit], unknowns));
        let rows = self.to_orthonormal.entries.chunks(values.len());
        let dot = |row: &[f64]| row.iter().zip(&values).map(|(a, b)| a * b).sum::<f64>();
        rows.map(|row| unknowns[3] * unknowns[3] * dot(row)).collect()
    }

    fn errors(&self, unknowns: &[Unknowns]) -> Vec<f64> {
        let mut errors = vec![0.0; self.exponents.len()];
        errors[0] = -1.0;
        for (orbit, own) in unknowns.iter().enumerate() {
            errors.iter_mut().zip(self.share(orbit, own)).for_each(|(sum, share)| *sum += share);
        }
        errors
    }

    /// `[unknown][equation]`, by central differences.
    fn slopes(&self, unknowns: &[Unknowns]) -> Matrix {
        const STEP: f64 = 1e-6;
        let row = |index: usize| {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = unknowns[index / 4];
                moved[index % 4] += step;
                self.share(index / 4, &moved)
            });
            above.into_iter().zip(below).map(|(above, below)| (above - below) / (2.0 * STEP))
        };
        let rows = 4 * unknowns.len();
        Matrix { rows, columns: self.exponents.len(), entries: (0..rows).flat_map(row).collect() }
    }

    fn solve(&self, start: u64) -> Option<Vec<(Point, f64)>> {
        let random = |k: usize| crate::element::noise(start << 16 | k as u64).abs();
        let weight = (self.orbits.len() as f64).sqrt().recip();
        let draw = |k: usize| [random(3 * k), random(3 * k + 1), random(3 * k + 2), weight];
        let mut unknowns: Vec<_> = (0..self.orbits.len()).map(draw).collect();
        let (mut errors, mut damping) = (self.errors(&unknowns), 1.0);
        for _ in 0..STEPS {
            let slopes = self.slopes(&unknowns);
            let mut normal = slopes.transposed().times(&slopes);
            let diagonal = normal.entries.iter_mut().step_by(errors.len() + 1);
            diagonal.for_each(|entry| *entry += damping * norm(&errors));
            let column = Matrix { rows: errors.len(), columns: 1, entries: errors.clone() };
            let step = slopes.times(&normal.inverse().times(&column)).entries;
            let mut next = unknowns.clone();
            next.as_flattened_mut().iter_mut().zip(step).for_each(|(x, step)| *x -= step);
            let next_errors = self.errors(&next);
            if norm(&next_errors) < norm(&errors) {
                (unknowns, errors, damping) = (next, next_errors, damping / 2.0);
            } else if norm(&errors) < TOLERANCE {
                return self.points(&unknowns);
            } else {
                damping *= 4.0;
            }
        }
        None
    }

    /// `None` if some lie all but on a side, where a coefficient may be singular.
    fn points(&self, unknowns: &[Unknowns]) -> Option<Vec<(Point, f64)>> {
        const NEAREST: f64 = 1e-3;
        let mut rule = Vec::new();
        for (&kind, own) in self.orbits.iter().zip(unknowns) {
            let all = (0..256).map(|code: usize| [0, 2, 4, 6].map(|shift| code >> shift & 3));
            let is_permutation = |order: &[usize; 4]| {
                let mut sorted = *order;
                sorted.sort_unstable();
                sorted == kind
            };
            let orbit: Vec<_> =
                all.filter(is_permutation).map(|order| coordinates(order, own)).collect();
            orbit[0].iter().all(|&x| x > NEAREST).then_some(())?;
            let weight = own[3] * own[3] / (6 * orbit.len()) as f64;
            rule.extend(orbit.into_iter().map(|[_, x, y, z]| ([x, y, z], weight)));
        }
        Some(rule)
    }
}
