//! The motions that cost an operator little or no energy: constants, and rotations of a solid.

use faer::Mat;

use crate::space::small_pencil::eigenpairs;

/// The field `offset + slope * position`.
#[derive(Clone)]
pub struct Motion {
    pub offset: Vec<f64>,
    /// Row by row, a row for each component.
    pub slope: Vec<f64>,
}

/// A constant in each component, and the rotations if the field has one component per direction.
pub fn rigid_motions(dim: usize, components: usize) -> Vec<Motion> {
    let rest = || Motion { offset: vec![0.0; components], slope: vec![0.0; components * dim] };
    let shift = |c: usize| {
        let mut motion = rest();
        motion.offset[c] = 1.0;
        motion
    };
    let turn = |(i, j): (usize, usize)| {
        let mut motion = rest();
        (motion.slope[i * dim + j], motion.slope[j * dim + i]) = (1.0, -1.0);
        motion
    };
    let planes = (0..dim).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|_| components == dim);
    (0..components).map(shift).chain(planes.map(turn)).collect()
}

/// The combinations of some vectors whose energy is below `threshold` times their size, given the
/// matrices of their products in those two. The combinations have size one.
pub fn weightless_combinations(
    energy: &Mat<f64>,
    size: &Mat<f64>,
    threshold: f64,
) -> Vec<Vec<f64>> {
    let Some((energies, combinations)) = eigenpairs(energy, size) else { return Vec::new() };
    let column = |k| combinations.col(k).iter().copied().collect();
    (0..energies.len()).filter(|&k| energies[k].abs() < threshold).map(column).collect()
}

/// Another basis of the same combinations, each as plain as it can be: first those of constants
/// alone, along an axis where possible, and then those with rotations. `lengths` are the vectors'.
pub fn echelon_form(mut combinations: Vec<Vec<f64>>, lengths: &[f64]) -> Vec<Vec<f64>> {
    const NEGLIGIBLE: f64 = 1e-9;
    let mut pivots = Vec::new();
    for column in (0..lengths.len()).rev() {
        let done = pivots.len();
        let size = |row: usize| combinations[row][column].abs() * lengths[column];
        let best = (done..combinations.len()).max_by(|&a, &b| size(a).total_cmp(&size(b)));
        let Some(best) = best.filter(|&row| size(row) > 1e-6) else { continue };
        combinations.swap(done, best);
        let pivot = combinations[done].clone();
        for (_, other) in combinations.iter_mut().enumerate().filter(|(row, _)| *row != done) {
            let factor = other[column] / pivot[column];
            other.iter_mut().zip(&pivot).for_each(|(entry, own)| *entry -= factor * own);
        }
        pivots.push(column);
    }
    let tidy = |(row, column): (Vec<f64>, usize)| {
        let least = NEGLIGIBLE * row[column].abs() * lengths[column];
        let entry = |k: usize| row[k].abs() * lengths[k] > least;
        (0..row.len()).map(|k| if entry(k) { row[k] / row[column] } else { 0.0 }).collect()
    };
    combinations.into_iter().zip(pivots).rev().map(tidy).collect()
}

/// What a combination of [`rigid_motions`] does, to follow "keeps the body from".
pub fn describe_motion(dim: usize, components: usize, shares: &[f64]) -> String {
    let direction = |shares: &[f64]| {
        let mut used = (0..shares.len()).filter(|&k| shares[k] != 0.0);
        match (used.next(), used.next()) {
            (Some(axis), None) => ["x", "y", "z"][axis].to_owned(),
            _ => format!("{shares:.3?}"),
        }
    };
    match shares.split_at(components) {
        (_, []) if components == 1 => "shifting by a constant".into(),
        (constants, []) => format!("shifting by the constant {constants:.3?}"),
        (constants, turns) if turns.iter().all(|&share| share == 0.0) => {
            format!("moving along {}", direction(constants))
        }
        (_, &[yx, zx, zy]) if dim == 3 => format!("turning about {}", direction(&[zy, -zx, yx])),
        _ => "turning".into(),
    }
}
