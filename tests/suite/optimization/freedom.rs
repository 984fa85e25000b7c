//! What slides, and what keeps its shape.

use std::fmt::Write;

use super::{lattice, optimize, sliding, square, step, tangled_setup, volume};
use crate::support::{
    Code, CreateMeshRequest, CreateSetupRequest, Faces, Indices, IntegralStep, MovedMesh,
    OptimizeStep, Reals, Rig, SetupInfo, Shortcuts, Task, assert_close, assert_refused,
};

type Function = fn(f64) -> f64;

async fn moved(rig: &Rig, setup: &SetupInfo, step: OptimizeStep) -> SetupInfo {
    let positions = Reals::inline(optimize(rig, step, None).await.0);
    let request = CreateMeshRequest::new(MovedMesh { setup: setup.id.clone(), positions });
    tangled_setup(rig, request, setup.degree).await
}

/// The energy at the end, and the warnings.
async fn slide(rig: &Rig, setup: &SetupInfo) -> (f64, Vec<String>) {
    let outcome = rig.run(Task::new(sliding(step(setup, "")))).await.unwrap();
    (outcome.optimization.unwrap().energy, outcome.warnings)
}

#[tokio::test]
async fn regions_keep_their_shapes_unless_they_are_freed() {
    let rig = Rig::new().await;
    for (dim, degree, refined) in [(2, 1, &[][..]), (2, 2, &[4, 5, 10]), (3, 1, &[21, 22])] {
        let lines = [0.0, 0.4, 0.45, 0.6, 1.0];
        let mut mesh = lattice(dim, 4, |at| at.iter().map(|&k| lines[k]).collect());
        let is_fibre = |cell: u32| (0..dim as u32).all(|d| matches!(cell / 4u32.pow(d) % 4, 1 | 2));
        let regions = (0..4u32.pow(dim as u32)).map(|cell| 1 + u32::from(is_fibre(cell)));
        mesh.regions = Indices::inline(regions.collect::<Vec<_>>());
        let request = CreateMeshRequest {
            refine_cells: Indices::inline(refined),
            ..CreateMeshRequest::new(mesh)
        };
        let setup = tangled_setup(&rig, request, degree).await;
        let usual = || sliding(step(&setup, ""));
        let fixed = OptimizeStep { fix_interfaces: true, ..usual() };
        let free = OptimizeStep { free_interfaces: true, ..usual() };
        let fibre = async |step| {
            let setup = moved(&rig, &setup, step).await;
            let integral = IntegralStep::new(&setup.id, &["1", "x", "y^2"]);
            rig.values(Task::new(IntegralStep { regions: vec!["2".into()], ..integral })).await
        };
        let size = 0.2f64.powi(dim as i32);
        let moments = [size, 0.5 * size, (0.25 + 0.04 / 12.0) * size];
        assert_close(&fibre(usual()).await, &moments, 1e-12, dim);
        assert_close(&fibre(fixed.clone()).await, &moments, 1e-12, dim);
        assert!(fibre(free.clone()).await[0] > 2.0 * size);
        let slid = optimize(&rig, usual(), None).await.1.energy;
        assert!(slid < 0.99 * optimize(&rig, fixed, None).await.1.energy, "{dim}D");

        let both = Task::new(OptimizeStep { fix_interfaces: true, ..free });
        assert_refused(rig.run(both).await, Code::InvalidArgument, &["free_interfaces"]);
    }
}

#[tokio::test]
async fn an_interface_that_keeps_a_mesh_tangled_is_named() {
    let rig = Rig::new().await;
    let regions: Vec<_> = (0..16).map(|cell| 1 + cell % 4 / 2).collect();
    let setup = tangled_setup(&rig, square(&[(12, [1.2, 0.5])], &regions), 1).await;
    let usual = OptimizeStep { max_iterations: 30, ..step(&setup, "") };
    let kept = rig.run(Task::new(usual.clone())).await;
    assert_refused(kept, Code::InvalidArgument, &["untangled", "free_interfaces"]);
    let free = OptimizeStep { free_interfaces: true, ..usual };
    assert!(optimize(&rig, free, None).await.1.energy.abs() < 1e-10);
}

/// A Gmsh file of 4 by 4 uneven cells, with a physical group for each list of elements' nodes.
fn marked_square(groups: &[(&str, &[&[usize]])]) -> CreateMeshRequest {
    let lines = [0.0, 0.1, 0.3, 0.4, 1.0];
    let mut text =
        format!("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n{}\n", groups.len());
    let mut elements: Vec<_> = (0..16)
        .map(|cell| cell / 4 * 5 + cell % 4 + 1)
        .map(|k| format!("3 2 99 1 {k} {} {} {}", k + 1, k + 6, k + 5))
        .collect();
    for ((name, members), number) in groups.iter().zip(1..) {
        writeln!(text, "{} {number} \"{name}\"", members[0].len() - 1).unwrap();
        elements.extend(members.iter().map(|nodes| match nodes {
            [point] => format!("15 2 {number} {number} {}", point + 1),
            _ => format!("1 2 {number} {number} {} {}", nodes[0] + 1, nodes[1] + 1),
        }));
    }
    text += "$EndPhysicalNames\n$Nodes\n25\n";
    (0..25).for_each(|k| writeln!(text, "{} {} {} 0", k + 1, lines[k % 5], lines[k / 5]).unwrap());
    writeln!(text, "$EndNodes\n$Elements\n{}", elements.len()).unwrap();
    elements.iter().zip(1..).for_each(|(line, k)| writeln!(text, "{k} {line}").unwrap());
    CreateMeshRequest::new(bytes::Bytes::from(text + "$EndElements\n"))
}

#[tokio::test]
async fn groups_of_faces_keep_their_extent_inside_the_mesh_and_on_a_sliding_side() {
    let rig = Rig::new().await;
    let groups: [(_, &[&[usize]]); 2] =
        [("wire", &[&[11, 12], &[12, 13]]), ("pad", &[&[0, 1], &[1, 2]])];
    let setup = tangled_setup(&rig, marked_square(&groups), 2).await;
    let moments = async |step, group: &str| {
        let setup = moved(&rig, &setup, step).await;
        let integral = IntegralStep::new(&setup.id, &["1", "x", "y"]);
        rig.values(Task::new(IntegralStep { on: vec![group.into()], ..integral })).await
    };
    let usual = || sliding(step(&setup, ""));
    let free = || OptimizeStep { free_interfaces: true, ..usual() };
    let wire = [0.3, 0.075, 0.09];
    assert_close(&moments(usual(), "wire").await, &wire, 1e-12, "by default");
    let asked = OptimizeStep { sliding: Faces::on(&["all", "wire"]), ..free() };
    assert_close(&moments(asked, "wire").await, &wire, 1e-12, "sliding");
    assert!(moments(free(), "wire").await[0] > 0.4);
    assert_close(&moments(free(), "pad").await, &[0.3, 0.045, 0.0], 1e-12, "the pad");
}

#[tokio::test]
async fn named_points_stay_where_they_are() {
    let rig = Rig::new().await;
    let setup = tangled_setup(&rig, marked_square(&[("sensors", &[&[2], &[12]])]), 1).await;
    let start = rig.interpolate(&setup, "position").await;
    let (end, _) = optimize(&rig, sliding(step(&setup, "")), None).await;
    let point = |x: &[f64], node: usize| [x[node], x[25 + node]];
    let mut still: Vec<_> = (0..25).map(|node| point(&start, node)).collect();
    still.retain(|&at| (0..25).any(|node| point(&end, node) == at));
    assert_eq!(still.len(), 6, "the corners and the sensors: {still:?}");
    assert!(still.contains(&[0.3, 0.0]) && still.contains(&[0.3, 0.3]), "{still:?}");
}

#[tokio::test]
async fn the_tip_of_a_crack_stays_where_it_is() {
    let rig = Rig::new().await;
    let mut mesh = lattice(2, 2, |at| vec![[0.0, 0.4, 2.0][at[0]], at[1] as f64]);
    mesh.vertices.as_mut().unwrap().values.extend([0.0, 1.0]);
    mesh.cells.as_mut().unwrap().values[8] = 9;
    let setup = tangled_setup(&rig, CreateMeshRequest::new(mesh), 1).await;
    let setup = moved(&rig, &setup, sliding(step(&setup, ""))).await;
    let outline = IntegralStep { on: vec!["all".into()], ..IntegralStep::new(&setup.id, &["1"]) };
    assert_close(&rig.values(Task::new(outline)).await, &[8.8], 1e-12, "the outline");
}

#[tokio::test]
async fn flat_sides_slide_however_their_coordinates_were_rounded() {
    let rig = Rig::new().await;
    let six_digits: Function = |x| format!("{x:.5e}").parse().unwrap();
    let cases: [(f64, f64, Function); 7] = [
        (3.0, 1.0, six_digits),
        (3.0, 1e-6, six_digits),
        (70.0, 1e3, six_digits),
        (0.0, 1.0, |x| format!("{x:.4}").parse().unwrap()),
        (500.0, 1.0, |x| f64::from(x as f32)),
        (3.0, 1.0, |x| (x * 1e5).round() / 1e5 / 0.0254),
        (1e8, 1.0, |x| x),
    ];
    for (dim, degree) in [(2, 1), (2, 2), (3, 1)] {
        for (offset, unit, round) in cases {
            let mesh = lattice(dim, 5, |at| {
                let mut x: Vec<_> = at.iter().map(|&k| (k as f64 / 5.0).powf(1.5)).collect();
                let (sin, cos) = 0.5f64.sin_cos();
                for d in 1..dim {
                    (x[0], x[d]) = (cos * x[0] - sin * x[d], sin * x[0] + cos * x[d]);
                }
                x.iter().map(|x| round((x + offset) * unit)).collect()
            });
            let setup = tangled_setup(&rig, CreateMeshRequest::new(mesh), degree).await;
            let (energy, warnings) = slide(&rig, &setup).await;
            assert!(
                energy < 1e-3 && warnings.is_empty(),
                "{dim}D at {offset}: {energy} {warnings:?}"
            );
        }
    }
}

#[tokio::test]
async fn gentle_curves_and_kinks_are_not_taken_for_rounding() {
    let rig = Rig::new().await;
    let tops: [(f64, Function, bool); 4] = [
        (0.0, |x| 1.0 + 0.3 * x * (1.0 - x), true),
        (0.0, |x| 1.0 + 4e-3 * x * (1.0 - x), true),
        (1e4, |x| 1.0 + 4e-3 * x * (1.0 - x), true),
        (1e4, |x| 1.0 - 1e-3 * (x - 0.25).abs(), false),
    ];
    for (offset, top, is_curved) in tops {
        let mesh = lattice(2, 16, |at| {
            let x = (at[0] as f64 / 16.0).powi(2);
            vec![offset + x, top(x) * at[1] as f64 / 16.0]
        });
        let setup = tangled_setup(&rig, CreateMeshRequest::new(mesh), 1).await;
        let (_, warnings) = slide(&rig, &setup).await;
        assert_eq!(warnings.concat().contains("cannot slide"), is_curved, "{offset} {warnings:?}");
        let after = volume(&rig, &moved(&rig, &setup, sliding(step(&setup, ""))).await).await;
        assert_close(&[after], &[volume(&rig, &setup).await], 1e-10, offset);
    }
}

#[tokio::test]
async fn the_groups_that_cannot_slide_are_named() {
    let rig = Rig::new().await;
    for file in [
        &include_bytes!("../../data/meshes/plate_hole_quad4_v22_ascii.msh")[..],
        include_bytes!("../../data/meshes/plate_hole_quad9_v41_ascii.msh"),
    ] {
        let mesh = rig.create_mesh(CreateMeshRequest::new(bytes::Bytes::from(file))).await.unwrap();
        let setup = rig.setup(CreateSetupRequest::new(&mesh, mesh.geometry_degree)).await;
        let count = mesh.boundaries.iter().find(|group| group.name == "hole").unwrap().size;
        let (_, warnings) = slide(&rig, &setup).await;
        let named = format!("({count} of the {count} in \"hole\")");
        assert!(warnings.len() == 1 && warnings[0].ends_with(&named), "{warnings:?}");
        let excused = OptimizeStep { fixed: Faces::on(&["hole"]), ..sliding(step(&setup, "")) };
        assert_eq!(rig.run(Task::new(excused)).await.unwrap().warnings, [""; 0]);
    }
}
