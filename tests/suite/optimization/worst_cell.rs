//! The mean improves, and not at the cost of the worst cell.

use super::{lattice, sliding, step, tangled_setup};
use crate::support::{
    CreateMeshRequest, MeshQuality, OptimizeStep, QualityStep, Rig, SetupInfo, Shortcuts, Task,
};

async fn worst_shape(rig: &Rig, setup: &SetupInfo) -> f64 {
    let shapes = rig.values(Task::new(QualityStep { setup: setup.id.clone(), worst: 1 })).await;
    shapes.into_iter().fold(1.0, f64::min)
}

/// A block under a pitched roof, whose ridge crushes the corners beside it.
async fn gable(rig: &Rig, dim: usize, n: usize, degree: u32) -> SetupInfo {
    let mesh = lattice(dim, n, |at| {
        let mut x: Vec<_> = at.iter().map(|&k| k as f64 / n as f64).collect();
        x[1] *= 1.25 - 1.5 * (x[0] - 0.5).abs();
        x
    });
    tangled_setup(rig, CreateMeshRequest::new(mesh), degree).await
}

#[tokio::test]
async fn the_worst_cell_gets_no_worse_while_the_energy_falls() {
    let rig = Rig::new().await;
    for (dim, n, degree, metric) in
        [(2, 8, 3, "shape"), (2, 4, 2, "smoothness"), (2, 4, 3, "shape-size"), (3, 2, 2, "302")]
    {
        let setup = gable(&rig, dim, n, degree).await;
        let before = worst_shape(&rig, &setup).await;
        for step in [step(&setup, metric), sliding(step(&setup, metric))] {
            let outcome = rig.run(Task::new(step)).await.unwrap();
            let summary = outcome.optimization.unwrap();
            let after = outcome.quality.unwrap().worst[0].shape;
            assert!(
                after > 0.999 * before && outcome.warnings.is_empty(),
                "{metric}: {before} {after}"
            );
            assert!(summary.converged && summary.energy < summary.initial_energy, "{summary:?}");
        }
    }
}

#[tokio::test]
async fn sizes_that_need_worse_shapes_are_reached_with_a_warning() {
    let rig = Rig::new().await;
    let mesh = lattice(2, 6, |at| at.iter().map(|&k| k as f64 / 6.0).collect());
    let setup = tangled_setup(&rig, CreateMeshRequest::new(mesh), 1).await;
    let graded = MeshQuality {
        metric: "shape-size".into(),
        size: "0.08 + 0.2 * x".into(),
        ..Default::default()
    };
    let step = OptimizeStep { quality: Some(graded), ..sliding(step(&setup, "")) };
    let outcome = rig.run(Task::new(step)).await.unwrap();
    let summary = outcome.optimization.unwrap();
    assert!(summary.converged && summary.energy < 0.8 * summary.initial_energy, "{summary:?}");
    let fall = format!("from 1.000 to {:.3}: the sizes", outcome.quality.unwrap().worst[0].shape);
    assert!(outcome.warnings.concat().contains(&fall), "{:?}", outcome.warnings);
}
