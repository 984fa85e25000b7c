//! Moving a mesh's nodes.

mod freedom;
mod worst_cell;

use std::path::Path;

use crate::command_line::json;
use crate::support::process::sumfac;
use crate::support::solving::plain_box;
use crate::support::*;

fn step(setup: &SetupInfo, metric: &str) -> OptimizeStep {
    let quality = Some(MeshQuality { metric: metric.into(), ..Default::default() });
    OptimizeStep { setup: setup.id.clone(), quality, ..Default::default() }
}

fn sliding(step: OptimizeStep) -> OptimizeStep {
    OptimizeStep { sliding: Faces::on(&["all"]), ..step }
}

/// The positions and the summary of an optimisation that converges to a valid mesh.
async fn optimize(
    rig: &Rig,
    step: OptimizeStep,
    start: Option<&[f64]>,
) -> (Vec<f64>, Optimization) {
    let task = start.into_iter().fold(Task::new(step), Task::input);
    let outcome = rig.run(task).await.unwrap();
    let (summary, report) = (outcome.optimization.unwrap(), outcome.quality.as_ref().unwrap());
    assert!(
        summary.converged && report.n_invalid == 0 && report.det_jacobian_bound > 0.0,
        "{summary:?} {report:?}"
    );
    (outcome.values(), summary)
}

async fn volume(rig: &Rig, setup: &SetupInfo) -> f64 {
    rig.values(Task::new(IntegralStep::new(&setup.id, &["1"]))).await[0]
}

/// `n` cells along each direction, with each vertex where `place` puts its indices.
fn lattice(dim: usize, n: usize, place: impl Fn(&[usize]) -> Vec<f64>) -> VertexMesh {
    let digits = |k: usize, base: usize| (0..dim as u32).map(move |d| k / base.pow(d) % base);
    let vertex = |k| place(&digits(k, n + 1).collect::<Vec<_>>());
    let corner = |cell, corner| {
        let at = digits(cell, n).zip(digits(corner, 2)).zip(0..);
        at.map(|((a, b), d)| (a + b) * (n + 1).pow(d)).sum::<usize>() as u32
    };
    let cells = (0..n.pow(dim as u32)).flat_map(|cell| (0..1 << dim).map(move |k| corner(cell, k)));
    VertexMesh {
        dim: dim as u32,
        vertices: Reals::inline((0..(n + 1).pow(dim as u32)).flat_map(vertex).collect::<Vec<_>>()),
        cells: Indices::inline(cells.collect::<Vec<_>>()),
        regions: None,
        ..Default::default()
    }
}

/// A square of 4 by 4 cells, with some vertices moved.
fn square(moves: &[(usize, [f64; 2])], regions: &[u32]) -> CreateMeshRequest {
    let mesh = lattice(2, 4, |at| {
        let moved = moves.iter().find(|(vertex, _)| *vertex == at[0] + 5 * at[1]);
        moved.map_or([at[0] as f64 / 4.0, at[1] as f64 / 4.0], |&(_, to)| to).into()
    });
    CreateMeshRequest::new(VertexMesh { regions: Indices::inline(regions), ..mesh })
}

async fn tangled_setup(rig: &Rig, mesh: CreateMeshRequest, degree: u32) -> SetupInfo {
    let mesh = rig.create_mesh(mesh).await.unwrap();
    rig.setup(CreateSetupRequest { allow_tangled: true, ..CreateSetupRequest::new(&mesh, degree) })
        .await
}

#[tokio::test]
async fn a_kershaw_mesh_with_sliding_sides_becomes_uniform() {
    let rig = Rig::new().await;
    for (degree, kershaw) in [(1, 0.3), (2, 0.3), (1, 0.05)] {
        let setup = rig
            .setup(CreateSetupRequest::new(BoxMesh { kershaw, ..plain_box(&[6; 3]) }, degree))
            .await;
        let uniform = rig.setup(CreateSetupRequest::new(plain_box(&[6; 3]), degree)).await;
        let mut reports = Vec::new();
        let outcome =
            rig.optimize(sliding(step(&setup, "303")), |now| reports.push(now)).await.unwrap();
        let summary = outcome.optimization.unwrap();
        assert!(
            summary.converged && summary.initial_energy > 100.0 && summary.energy.abs() < 1e-10,
            "{summary:?}"
        );
        assert!(summary.iterations < 40, "{summary:?}");
        assert!(reports.len() > 2 && reports.iter().all(|now| now.min_det_jacobian > 0.0));
        assert!(reports.iter().all(|now| now.energy < now.initial_energy), "{reports:?}");

        let update = UpdateSetupRequest {
            setup: setup.id.clone(),
            positions: Reals::resident(&outcome.array),
            ..Default::default()
        };
        rig.update_setup(update).await.unwrap();
        assert_close(
            &rig.interpolate(&setup, "position").await,
            &rig.interpolate(&uniform, "position").await,
            1e-6,
            degree,
        );
    }
}

#[tokio::test]
async fn pinned_nodes_keep_their_bits_and_one_side_slides() {
    let rig = Rig::new().await;
    let mesh = BoxMesh { lower: vec![1e3, -7.0], upper: vec![1001.0, -6.0], ..rough_box(&[4, 4]) };
    let setup = rig.setup(CreateSetupRequest::new(mesh, 2)).await;
    let start = rig.interpolate(&setup, "position").await;
    let bottom =
        Faces { faces: Indices::inline([0, 1, 2, 3].map(|cell| 4 * cell + 2)), on: Vec::new() };
    let step = OptimizeStep {
        sliding: Some(bottom),
        pinned: Indices::inline([40]),
        ..step(&setup, "shape")
    };
    let (end, summary) = optimize(&rig, step, Some(&start)).await;
    assert!(summary.energy < summary.initial_energy);
    for node in 0..81 {
        let moved = [node, 81 + node].map(|entry| end[entry].to_bits() != start[entry].to_bits());
        let is_fixed = node == 40 || node % 9 == 0 || node % 9 == 8 || node >= 72;
        assert_eq!(moved, [!is_fixed, !is_fixed && node >= 9], "node {node}");
    }
}

#[tokio::test]
async fn a_slanted_scaled_mesh_with_hanging_nodes_keeps_its_shape() {
    let rig = Rig::new().await;
    let request = CreateMeshRequest {
        refine_cells: Indices::inline([0, 13]),
        ..CreateMeshRequest::new(rough_box(&[3, 3, 3]))
    };
    let mesh = rig.create_mesh(request).await.unwrap();
    let setup = rig.setup(CreateSetupRequest::new(&mesh, 2)).await;
    let start =
        rig.interpolate(&setup, "1e-6 * [x + 0.3 * y, y + 0.2 * z - 0.1 * x, z + 0.25 * x]").await;
    let move_to = async |positions: &[f64]| {
        let moved = MovedMesh { setup: setup.id.clone(), positions: Reals::inline(positions) };
        let moved = rig.create_mesh(CreateMeshRequest::new(moved)).await.unwrap();
        assert_eq!((&moved.boundaries, moved.geometry_degree), (&mesh.boundaries, 2));
        volume(&rig, &rig.setup(CreateSetupRequest::new(&moved, 2)).await).await
    };
    let fixed = optimize(&rig, step(&setup, "302"), Some(&start)).await.1;
    let (end, slid) = optimize(&rig, sliding(step(&setup, "302")), Some(&start)).await;
    assert!(
        slid.energy < 0.9 * fixed.energy && fixed.energy < fixed.initial_energy,
        "{slid:?} {fixed:?}"
    );
    // A gap at a hanging node, or a side that left its plane, would change it.
    assert_close(&[move_to(&end).await], &[move_to(&start).await], 1e-12, "the volume");
}

#[tokio::test]
async fn a_warp_that_would_crack_the_mesh_at_hanging_nodes_does_not() {
    let rig = Rig::new().await;
    let request = CreateMeshRequest {
        refine_cells: Indices::inline([0, 5]),
        ..CreateMeshRequest::new(plain_box(&[4, 4]))
    };
    let setup = tangled_setup(&rig, request, 1).await;
    let warped =
        rig.interpolate(&setup, "position + 0.05 * sin(pi * x) * sin(pi * y) * [1, 1]").await;
    assert!(optimize(&rig, step(&setup, ""), Some(&warped)).await.1.energy.abs() < 1e-12);
    let update = UpdateSetupRequest {
        setup: setup.id.clone(),
        positions: Reals::inline(warped),
        ..Default::default()
    };
    rig.update_setup(update).await.unwrap();
    assert_close(&[volume(&rig, &setup).await], &[1.0], 1e-13, "the area");
}

#[tokio::test]
async fn sizes_penalties_and_interfaces_steer_the_result() {
    let rig = Rig::new().await;
    let regions: Vec<_> = (0..16).map(|cell| 1 + cell % 4 / 2).collect();
    let setup =
        tangled_setup(&rig, square(&[(12, [0.6, 0.55]), (6, [0.2, 0.3])], &regions), 1).await;
    let start = rig.interpolate(&setup, "position").await;
    let middle = start.iter().position(|&x| (x - 0.6).abs() < 1e-9).unwrap();
    let middle_after = async |step| optimize(&rig, step, None).await.0[middle];
    let free = || OptimizeStep { free_interfaces: true, ..step(&setup, "") };
    assert_close(&[middle_after(free()).await], &[0.5], 1e-7, "free");
    assert_eq!(middle_after(OptimizeStep { fix_interfaces: true, ..step(&setup, "") }).await, 0.6);
    let held = middle_after(OptimizeStep { penalty: 20.0, ..free() }).await;
    assert!((0.55..0.599).contains(&held), "{held}");
    let graded = MeshQuality {
        metric: "shape-size".into(),
        size: "0.12 + 0.3 * x".into(),
        ..Default::default()
    };
    let drawn = middle_after(sliding(OptimizeStep { quality: Some(graded), ..free() })).await;
    assert!((0.25..0.42).contains(&drawn), "{drawn}");
}

#[tokio::test]
async fn tangled_meshes_come_out_valid() {
    let rig = Rig::new().await;
    for (cells, degree, amount) in
        [(&[8, 8][..], 1, 0.3), (&[5, 5], 3, 0.15), (&[4, 4, 4], 1, 0.4), (&[3, 3, 3], 2, 0.2)]
    {
        let setup = rig.setup(CreateSetupRequest::new(plain_box(cells), degree)).await;
        let (uniform, n) = (rig.interpolate(&setup, "position").await, setup.n_dofs as usize);
        let is_inside =
            |node: usize| uniform[node..].iter().step_by(n).all(|x| (1e-9..1.0 - 1e-9).contains(x));
        let shaken = noise(uniform.len(), 3).into_iter().enumerate();
        let start: Vec<_> =
            shaken.map(|(k, x)| uniform[k] + amount * x * f64::from(is_inside(k % n))).collect();
        let (end, summary) = optimize(&rig, step(&setup, ""), Some(&start)).await;
        assert!(summary.untangling_iterations > 0);
        assert_close(&end, &uniform, 1e-5, (cells, degree));
    }
}

#[tokio::test]
async fn a_tangled_set_up_serves_only_optimisation_and_a_hopeless_one_names_its_cells() {
    let (rig, invalid) = (Rig::new().await, Code::InvalidArgument);
    let request = square(&[(12, [0.9, 0.85])], &[]);
    let mesh = rig.create_mesh(request.clone()).await.unwrap();
    assert_refused(
        rig.create_setup(CreateSetupRequest::new(&mesh, 1)).await,
        invalid,
        &["inverted"],
    );
    let setup = tangled_setup(&rig, request, 1).await;
    let laplace = || rig.create_operator(CreateOperatorRequest::new(&setup.id, helmholtz("1", "")));
    assert_refused(laplace().await, invalid, &["inverted"]);
    assert_refused(
        rig.run(Task::new(IntegralStep::new(&setup.id, &["1"]))).await,
        invalid,
        &["inverted"],
    );
    let positions = Reals::inline(optimize(&rig, step(&setup, ""), None).await.0);
    rig.update_setup(UpdateSetupRequest {
        setup: setup.id.clone(),
        positions,
        ..Default::default()
    })
    .await
    .unwrap();
    assert_close(&[volume(&rig, &setup).await], &[1.0], 1e-13, "the area");
    laplace().await.unwrap();

    // The corner is fixed, and so are both its neighbours.
    let hopeless = tangled_setup(&rig, square(&[(24, [0.85, 0.85])], &[]), 1).await;
    assert_refused(
        rig.run(Task::new(step(&hopeless, ""))).await,
        invalid,
        &["could not be untangled", "15]"],
    );
}

#[tokio::test]
async fn bad_requests_are_named_and_a_short_run_says_so() {
    let rig = Rig::new().await;
    let setup = rig.setup(CreateSetupRequest::new(bent_box(&[3, 3], 2), 2)).await;
    let too_low = rig.setup(CreateSetupRequest::new(bent_box(&[3, 3], 2), 1)).await;
    let line = rig.setup(CreateSetupRequest::new(plain_box(&[3]), 1)).await;
    let usual = || step(&setup, "");
    for (step, parts) in [
        (OptimizeStep { pinned: Indices::inline([49]), ..usual() }, &["pinned[0]", "49 nodes"][..]),
        (OptimizeStep { penalty: -1.0, ..usual() }, &["penalty"]),
        (OptimizeStep { fixed: Faces::on(&["wall"]), ..usual() }, &["fixed", "groups"]),
        (step(&too_low, ""), &["degree 1", "degree 2"]),
        (step(&line, ""), &["2D and 3D"]),
    ] {
        assert_refused(rig.run(Task::new(step)).await, Code::InvalidArgument, parts);
    }
    assert_refused(
        rig.run(Task::new(usual()).input(&[f64::NAN; 98])).await,
        Code::InvalidArgument,
        &["finite"],
    );
    let summary = rig
        .optimize(OptimizeStep { max_iterations: 1, ..usual() }, drop)
        .await
        .unwrap()
        .optimization
        .unwrap();
    assert_eq!(
        (summary.converged, summary.ending(), summary.iterations),
        (false, Ending::IterationLimit, 1)
    );
}

fn command(mesh: &Path, flags: &[&str]) -> serde_json::Value {
    let (passed, report) = json(sumfac(&["optimize"]).arg(mesh).args(flags));
    assert!(passed, "{report}");
    report
}

#[tokio::test]
async fn the_command_writes_each_format_with_its_groups() {
    let (rig, folder) = (Rig::new().await, tempfile::tempdir().unwrap());
    let source = folder.path().join("plate.msh");
    std::fs::write(&source, include_bytes!("../../data/meshes/plate_hole_quad9_v41_ascii.msh"))
        .unwrap();
    let read = async |path: &Path| {
        let mesh = rig
            .create_mesh(CreateMeshRequest::new(bytes::Bytes::from(std::fs::read(path).unwrap())))
            .await
            .unwrap();
        (
            volume(&rig, &rig.setup(CreateSetupRequest::new(&mesh, 2)).await).await,
            mesh.boundaries,
            mesh.regions,
        )
    };
    let (area, boundaries, regions) = read(&source).await;
    for name in ["better.msh", "better.mesh", "better.vtu"] {
        let output = folder.path().join(name);
        let report = command(&source, &["--slide", "all", "--output", output.to_str().unwrap()]);
        let [before, after] =
            ["initial_energy", "final_energy"].map(|key| report[key].as_f64().unwrap());
        assert!(after < 0.9 * before, "{report}");
        let written = read(&output).await;
        assert_close(&[written.0], &[area], 1e-12, name);
        assert_eq!((&written.1, &written.2), (&boundaries, &regions), "{name}");
        assert_close(
            &[command(&output, &[])["initial_energy"].as_f64().unwrap()],
            &[after],
            1e-10,
            name,
        );
    }
}

#[test]
#[ignore = "needs the folder that SUMFAC_SHARED_MESHES names"]
fn the_shared_meshes_reach_the_energies_of_mfem() {
    let folder = Path::new(&std::env::var("SUMFAC_SHARED_MESHES").unwrap()).join("mfem");
    // MFEM's blades are inverted between their quadrature points, and ours may not be.
    for (mesh, flags, first, last, excess) in [
        ("icf.mesh", &[][..], 471.5627681, 135.2843613, 1e-3),
        ("icf.mesh", &["--lobatto", "--quadrature-points", "6"], 471.5828011, 135.58376, 1e-3),
        ("blade.mesh", &[], 170.8001514, 68.79224258, 0.05),
        ("blade.mesh", &["--lobatto"], 170.7924998, 68.82496017, 0.05),
    ] {
        let report =
            command(&folder.join(mesh), &[flags, &["--metric", "2", "--free-interfaces"]].concat());
        let number = |key: &str| report[key].as_f64().unwrap();
        assert_close(&[number("initial_energy")], &[first], 1e-9, mesh);
        assert!(
            number("final_energy") <= last * (1.0 + excess) && number("det_jacobian_bound") > 0.0,
            "{report}"
        );
        let worst = report["worst_cells"][0]["shape"].as_f64().unwrap();
        assert!(worst > 0.999 * number("initial_worst_shape"), "{report}");
    }
}
