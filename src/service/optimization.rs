//! Mesh-quality energies, optimisations and quality reports from and to their messages.

use std::sync::Arc;

use super::arrays::{Resolver, known};
use super::{forms, meshes, proto, solvers};
use crate::error::{Result, invalid, require, require_in, require_length};
use crate::form::Metric;
use crate::mesh::{CellMaps, CellQuality, EVERYTHING, Face};
use crate::operator::{AllowedMoves, Coefficients, Interfaces, Objective, Setup, TargetChoice};
use crate::solver::{Ending, MAX_ITERATIONS, Optimization, OptimizeOptions};
use crate::space::Array;

pub fn target_jacobians(
    arrays: Resolver,
    setup: &Setup,
    given: &proto::Reals,
) -> Result<Arc<Array>> {
    let (array, points) =
        (arrays.on_device("jacobians", given)?, setup.n_cells() * setup.points_per_cell());
    require_length(
        "jacobians",
        array.length(),
        points * setup.dim() * setup.dim(),
        "dim by dim at each point",
    )?;
    Ok(array)
}

pub fn objective(
    arrays: Resolver,
    setup: &Setup,
    given: &proto::MeshQuality,
    coefficients: Coefficients,
) -> Result<Objective> {
    let proto::MeshQuality { metric, gamma, t0, target, size, jacobians } = given;
    let metric = Metric::find(setup.dim(), if metric.is_empty() { "shape" } else { metric })?;
    require!(gamma.is_none() || metric.gamma.is_some(), "metric {} has no gamma", metric.number);
    if let Some(gamma) = gamma.filter(|gamma| !metric.gamma_range().contains(gamma)) {
        return Err(invalid!(
            "gamma is {gamma}; for metric {} allowed is [0, {}]",
            metric.number,
            metric.gamma_range().end()
        ));
    }
    require!(*t0 == 0.0 || metric.has_t0(), "metric {} has no t0", metric.number);
    let target = match (known("target", *target)?, size.is_empty(), jacobians) {
        (proto::Target::Unspecified, true, None) if metric.measures_size() => {
            TargetChoice::EqualSize
        }
        (proto::Target::Unspecified | proto::Target::UnitSize, true, None) => {
            TargetChoice::UnitSize
        }
        (proto::Target::EqualSize, true, None) => TargetChoice::EqualSize,
        (proto::Target::InitialSize, true, None) => TargetChoice::InitialSize,
        (proto::Target::Unspecified, false, None) => TargetChoice::Size(size.clone()),
        (proto::Target::Unspecified, true, Some(reals)) => {
            TargetChoice::Jacobians(target_jacobians(arrays, setup, reals)?)
        }
        _ => return Err(invalid!("give at most one of target, size and jacobians")),
    };
    Ok(Objective { metric, gamma: *gamma, t0: *t0, target, coefficients })
}

fn faces(
    arrays: Resolver,
    setup: &Setup,
    field: &str,
    given: &Option<proto::Faces>,
) -> Result<Vec<Face>> {
    let faces = match given {
        None => Ok(Vec::new()),
        // A set-up without a mesh has no groups, but it has an exterior.
        Some(proto::Faces { on, faces: None })
            if setup.mesh().is_err() && (on == &["all"] || on == &[EVERYTHING]) =>
        {
            setup.exterior_faces()
        }
        Some(given) => meshes::faces(arrays, setup, &given.on, &given.faces),
    };
    faces.map_err(|error| error.in_field(field))
}

pub fn options(
    arrays: Resolver,
    setup: &Setup,
    step: &proto::OptimizeStep,
) -> Result<OptimizeOptions> {
    let (penalty, tolerance, max_iterations) =
        (step.penalty, step.tolerance, step.max_iterations as usize);
    require!(
        (0.0..f64::INFINITY).contains(&penalty),
        "penalty is {penalty}; it must be finite, and not negative"
    );
    require!((0.0..1.0).contains(&tolerance), "tolerance is {tolerance}; allowed is (0, 1)");
    require_in("max_iterations", max_iterations, 0..=MAX_ITERATIONS)?;
    require_in(
        "the length of pinned",
        arrays.length("pinned", &step.pinned)?,
        0..=setup.layout.n_nodes,
    )?;
    let coefficients = forms::coefficients(arrays, setup, &step.coefficients)?;
    let objective =
        objective(arrays, setup, &step.quality.clone().unwrap_or_default(), coefficients)?;
    require!(
        objective.t0 <= 0.0,
        "t0 is {}; in an optimisation it may not be positive",
        objective.t0
    );
    let interfaces = match (step.fix_interfaces, step.free_interfaces) {
        (false, false) => Interfaces::KeepShape,
        (true, false) => Interfaces::Fixed,
        (false, true) => Interfaces::Free,
        (true, true) => {
            return Err(invalid!("give at most one of fix_interfaces and free_interfaces"));
        }
    };
    Ok(OptimizeOptions {
        objective,
        freedom: AllowedMoves {
            sliding: faces(arrays, setup, "sliding", &step.sliding)?,
            fixed: faces(arrays, setup, "fixed", &step.fixed)?,
            interfaces,
            pinned: arrays.on_host("pinned", &step.pinned)?,
        },
        penalty,
        tolerance: if tolerance > 0.0 { tolerance } else { 1e-10 },
        max_iterations: if max_iterations > 0 { max_iterations } else { 1000 },
    })
}

pub fn describe(status: &Optimization) -> proto::Optimization {
    proto::Optimization {
        converged: status.ending == Some(Ending::Converged),
        ending: status.ending.map_or(0, |ending| solvers::ending(ending).into()),
        iterations: status.iterations as u32,
        untangling_iterations: status.untangling_iterations as u32,
        initial_energy: status.initial_energy,
        energy: status.energy,
        min_det_jacobian: status.least_determinant,
        hessian_applies: status.hessian_applies as u64,
    }
}

pub fn report(
    maps: &CellMaps,
    cells: &[CellQuality],
    min_det_jacobian: f64,
    count: usize,
) -> proto::QualityReport {
    let worse = |&a: &usize, &b: &usize| {
        let by_validity = cells[a].is_valid().cmp(&cells[b].is_valid());
        by_validity.then(cells[a].shape.total_cmp(&cells[b].shape)).then(a.cmp(&b))
    };
    let mut worst: Vec<_> = (0..cells.len()).collect();
    if count < worst.len() {
        worst.select_nth_unstable_by(count, worse);
        worst.truncate(count);
    }
    worst.sort_unstable_by(worse);
    let describe = |cell: usize| proto::CellQuality {
        cell: cell as u32,
        shape: cells[cell].shape,
        det_jacobian_bound: cells[cell].bound,
        position: maps.middle(cell)[..maps.dim()].to_vec(),
    };
    proto::QualityReport {
        n_invalid: cells.iter().filter(|cell| !cell.is_valid()).count() as u64,
        min_det_jacobian,
        det_jacobian_bound: cells.iter().map(|cell| cell.bound).fold(f64::INFINITY, f64::min),
        worst: worst.into_iter().map(describe).collect(),
    }
}
