//! Refinement keeps the shape, the groups, the seams and the continuity.

use fastrand::Rng;
use sumfac::formats::read_mesh;
use sumfac::mesh::{BoxMesh, Mesh};
use sumfac::space::{Constraints, ContinuousNodes};

use crate::checks::*;
use crate::sampling::{Vector, measure, volume};

fn refined_at_random(mesh: &Mesh, random: &mut Rng) -> Mesh {
    let n_cells = mesh.n_cells() as u32;
    let chosen: Vec<_> = (0..(1 + n_cells / 4).min(8)).map(|_| random.u32(..n_cells)).collect();
    let fine = mesh.refined(Some(&chosen)).unwrap();
    assert!(fine.maps().n_cells() > mesh.n_cells());
    assert!(mesh.bytes_for_refining(None) > fine.bytes() as u64);
    fine
}

fn assert_refines(coarse: &Mesh, seed: u64, images: fn(Vector) -> Vec<Vector>) {
    let (mut fine, mut random) = (coarse.clone(), Rng::with_seed(seed));
    for degree in [4, 3, 2, 1] {
        fine = refined_at_random(&fine, &mut random);
        assert_continuous(&fine, degree, images);
        let continuous = ContinuousNodes::new(&fine, degree).unwrap();
        let held = 4 * continuous.numbering.table.len() + 12 * continuous.constraints.columns.len();
        assert!(fine.bytes_for_space(degree) > held as u64);
        Constraints::new(&continuous.constraints, continuous.numbering.n_nodes, usize::MAX)
            .unwrap();
    }
    let measures = |mesh: &Mesh| {
        let groups = mesh.boundaries().iter().map(|group| measure(mesh.maps(), &group.faces));
        groups
            .chain([volume(mesh.maps()), measure(mesh.maps(), mesh.exterior_faces())])
            .collect::<Vec<_>>()
    };
    assert_eq!(fine.boundaries().len(), coarse.boundaries().len());
    measures(&fine)
        .into_iter()
        .zip(measures(coarse))
        .for_each(|(fine, coarse)| assert_close(fine, coarse, 1e-10));
}

#[test]
fn chosen_cells_of_files() {
    for name in [
        "bent/line_h1.mesh",
        "plate_hole_clockwise_quad9_v22_ascii.msh",
        "elbow_hex64_v22_binary.msh",
        "lblock_save_all_hex8_v41_ascii.msh",
        "bent/hanging_hex_curved.mesh",
    ] {
        assert_refines(&read(fixture(name)), 1, no_images);
    }
}

#[test]
fn cells_that_were_refined_along_single_directions() {
    let mesh = read(fixture("bent/hanging_hex_anisotropic.mesh"));
    (0..12).for_each(|seed| assert_refines(&mesh, seed, no_images));
}

#[test]
fn hanging_nodes_reach_across_seams() {
    for name in ["one_cell_v41", "transfinite_v22_binary", "triangles_v41_binary"] {
        let mesh = read_mesh(&fixture(&format!("bent/periodic_{name}.msh")), &SPLIT).unwrap();
        (0..3).for_each(|seed| assert_refines(&mesh, seed, unit_images));
    }
    let fine = read(fixture("bent/periodic_one_cell_v41.msh"))
        .refined(None)
        .unwrap()
        .refined(None)
        .unwrap();
    let continuous = ContinuousNodes::new(&fine, 2).unwrap();
    assert_eq!(
        (continuous.true_dofs, continuous.wraps, fine.has_rotated_periodicity()),
        (512, true, false)
    );
}

#[test]
fn a_seam_may_turn() {
    let quarter_ring = gmsh(&["1 0 0", "2 0 0", "0 2 0", "0 1 0"], &["3 0 1 2 3 4"]);
    let mesh = read(quarter_ring + "$Periodic\n1\n1 2 1\n2\n4 1\n3 2\n$EndPeriodic\n");
    assert!(
        mesh.has_rotated_periodicity() && mesh.refined(None).unwrap().has_rotated_periodicity()
    );
    assert_refines(&mesh, 3, |[x, y, _]| vec![[y, -x, 0.0], [-y, x, 0.0]]);
}

#[test]
fn children_take_their_parents_place_and_groups() {
    let mesh = from_arrays(1, &[0.0, 1.0, 2.0, 4.0], &[0, 1, 1, 2, 2, 3], &[5, 6, 5]).unwrap();
    let fine = mesh.refined(Some(&[1, 1])).unwrap();
    assert_eq!(fine.maps().nodes().to_vec(), [0.0, 1.0, 1.0, 1.5, 1.5, 2.0, 2.0, 4.0]);
    assert_eq!([cells(&fine, "5"), cells(&fine, "6")], [[0, 3], [1, 2]]);
}

#[test]
fn refining_the_rest_leaves_nothing_hanging() {
    let half = Mesh::from_box(&BoxMesh::unit(vec![2, 1, 1])).unwrap().refined(Some(&[1])).unwrap();
    let continuous = ContinuousNodes::new(&half.refined(Some(&[0])).unwrap(), 2).unwrap();
    assert_eq!((continuous.true_dofs, continuous.constraints.dofs.len()), (9 * 5 * 5, 0));
}

#[test]
fn thirty_levels_hang_on_one_edge() {
    let mut mesh = Mesh::from_box(&BoxMesh::unit(vec![2, 1])).unwrap();
    for _ in 0..30 {
        mesh = mesh.refined(Some(&[1])).unwrap();
    }
    assert_close(measure(mesh.maps(), mesh.exterior_faces()), 4.0, 1e-12);
    // Each level frees its centre and one vertex on the bottom; the first, also the top and right.
    assert_eq!(ContinuousNodes::new(&mesh, 1).unwrap().true_dofs, 6 + 2 + 2 * 30);
}

#[test]
fn tens_of_thousands_of_hanging_nodes_follow_a_quadratic_through_their_chains() {
    let mut mesh = Mesh::from_box(&BoxMesh::unit(vec![12, 12, 12])).unwrap();
    for stride in [5, 9] {
        let cells: Vec<_> = (0..mesh.n_cells() as u32).step_by(stride).collect();
        mesh = mesh.refined(Some(&cells)).unwrap();
    }
    let ContinuousNodes { numbering, constraints, .. } = ContinuousNodes::new(&mesh, 2).unwrap();
    let positions = mesh.maps().interpolated(2).into_nodes();
    let mut values = vec![0.0; numbering.n_nodes];
    for (&node, at) in numbering.table.iter().zip(positions.chunks(3)) {
        values[node as usize] = 1.0 + at[0] * at[0] - 2.0 * at[1] * at[2];
    }
    let resolved = Constraints::new(&constraints, numbering.n_nodes, usize::MAX).unwrap();
    let is_constrained = |&column: &u32| resolved.find(column).is_some();
    let matrix = &resolved.matrix;
    assert!(matrix.rows.len() > 40_000 && matrix.rows.len() == constraints.dofs.len());
    assert!(constraints.columns.iter().any(is_constrained));
    assert!(!matrix.columns.iter().any(is_constrained));
    for (index, &node) in matrix.rows.iter().enumerate() {
        let followed = matrix.entries(index).map(|(column, w)| w * values[column as usize]);
        assert!((followed.sum::<f64>() - values[node as usize]).abs() < 1e-12, "node {node}");
    }
    assert!(matrix.transposed().transposed() == *matrix);
}
