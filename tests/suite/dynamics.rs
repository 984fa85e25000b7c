//! Modes and steps in time of a client's own operators, and studies that are left.

use std::f64::consts::PI;
use std::time::Duration;

use crate::support::*;

/// The unit square, held on all sides, with its stiffness and its mass.
async fn membrane(rig: &Rig, shape: CellShape) -> (SetupInfo, OperatorInfo, OperatorInfo) {
    let square = BoxMesh { cells: vec![4, 4], shape: shape.into(), ..Default::default() };
    let mesh = rig.create_mesh(CreateMeshRequest::new(square)).await.unwrap();
    let dirichlet = vec![Dirichlet { on: vec!["all".into()], ..Default::default() }];
    let setup =
        rig.setup(CreateSetupRequest { dirichlet, ..CreateSetupRequest::new(&mesh, 6) }).await;
    let stiffness = rig.operator(&setup, helmholtz("1", "")).await;
    let mass = rig.operator(&setup, helmholtz("", "1")).await;
    (setup, stiffness, mass)
}

#[tokio::test]
async fn a_membrane_has_each_of_its_repeated_eigenvalues() {
    let rig = Rig::new().await;
    for shape in [CellShape::Quadrilateral, CellShape::Triangle] {
        let (_, stiffness, mass) = membrane(&rig, shape).await;
        let request = CreateSolverRequest { operator: stiffness.id, ..Default::default() };
        let solver = rig.create_solver(request).await.unwrap().id;
        let request =
            FindModesRequest { solver, mass: mass.id.clone(), count: 6, ..Default::default() };
        let found = rig.find_modes(request, drop).await.unwrap();
        assert!(found.summary.unwrap().converged);
        let expected = [2.0, 5.0, 5.0, 8.0, 10.0, 10.0].map(|value| value * PI * PI);
        assert_close(&found.eigenvalues, &expected, 1e-6, shape);

        let [second, third] = [1, 2].map(|k| rig.download::<f64>(&found.vectors[k].id));
        let (second, third) = (second.await.unwrap(), third.await.unwrap());
        let heavy = rig.times(&mass, &second).await;
        let products = [second, third].map(|x| x.iter().zip(&heavy).map(|(x, y)| x * y).sum());
        assert_close(&products, &[1.0, 0.0], 1e-9, shape);
    }
}

#[tokio::test]
async fn a_mode_decays_or_swings_as_its_eigenvalue_says() {
    let rig = Rig::new().await;
    let (setup, stiffness, mass) = membrane(&rig, CellShape::Triangle).await;
    let shape = rig.interpolate(&setup, "sin(pi * x) * sin(pi * y)").await;
    let (initial, value) = (rig.upload(&shape).await.unwrap(), 2.0 * PI * PI);
    for second_order in [false, true] {
        let span =
            TimeSpan { report: vec![0.05, 0.2], tolerance: Some(1e-5), ..Default::default() };
        let request = AdvanceRequest {
            stiffness: stiffness.id.clone(),
            mass: mass.id.clone(),
            initial: initial.clone(),
            span: Some(span),
            second_order,
            ..Default::default()
        };
        let found = rig.advance(request, drop).await.unwrap();
        assert_eq!(found.states.iter().map(|state| state.time).collect::<Vec<_>>(), [0.05, 0.2]);
        for State { time, u, velocity } in found.states {
            assert_eq!(velocity.is_some(), second_order);
            let factor =
                if second_order { (value.sqrt() * time).cos() } else { (-value * time).exp() };
            let u: Vec<f64> = rig.download(&u.unwrap().id).await.unwrap();
            let error =
                u.iter().zip(&shape).map(|(u, x)| (u - factor * x).abs()).fold(0.0, f64::max);
            assert!(error < 5e-5, "{error} at {time}");
        }
    }
}

#[tokio::test]
async fn a_study_that_is_left_stops_and_keeps_nothing() {
    let rig = Rig::new().await;
    let text = "mesh = ''\ndegree = 3\nphysics = { kind = 'helmholtz', diffusion = 1, capacity = 1, \
                forcing = 'sin(t)' }\ntime = { end = 1e3, step = 1e-3 }";
    let Problem { model, study, .. } = Problem::from_toml(text).unwrap();
    let square = BoxMesh { cells: vec![8, 8], ..Default::default() };
    let mesh = rig.create_mesh(CreateMeshRequest::new(square)).await.unwrap().id;
    let has_begun = tokio::sync::Notify::new();
    let watch = |stage: &str, _| {
        assert!(stage.starts_with("t = "), "{stage}");
        has_begun.notify_one();
    };
    tokio::select! {
        found = rig.watch_study(Model { mesh, ..model.unwrap() }, study.unwrap(), watch) => panic!("{found:?}"),
        () = has_begun.notified() => {}
    }
    // It has its turn only once the study has stopped.
    let array = tokio::time::timeout(Duration::from_secs(20), rig.upload(&[1.0])).await;
    array.unwrap().unwrap();
    let left = rig.contents().await.unwrap();
    assert_eq!([left.arrays.len(), left.setups.len()], [1, 0]);
}
