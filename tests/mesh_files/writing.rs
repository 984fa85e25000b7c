//! A written mesh reads back as the same one, or is refused.

use std::path::Path;

use sumfac::formats::MeshFormat::{self, Gmsh, Mfem, Vtu};
use sumfac::formats::{bytes_to_write_mesh, read_mesh, write_mesh};
use sumfac::mesh::{BoxMesh, CellMaps, Mesh};
use sumfac::space::ContinuousNodes;

use crate::checks::*;

/// Checks the geometry and the connections, and returns the copy with the warnings.
fn copy_of(mesh: &Mesh, format: MeshFormat) -> (Mesh, Vec<String>) {
    let written = write_mesh(mesh, format).unwrap();
    assert!(bytes_to_write_mesh(mesh, format) > 2 * written.bytes.len() as u64);
    let copy = read(&written.bytes);
    assert_same_nodes(copy.maps(), mesh.maps());
    assert_eq!(copy.exterior_faces(), mesh.exterior_faces());
    assert_eq!(copy.is_periodic(), mesh.is_periodic());
    assert_eq!(copy.has_rotated_periodicity(), mesh.has_rotated_periodicity());
    for degree in [1, 3] {
        assert_eq!(
            ContinuousNodes::new(&copy, degree).unwrap().true_dofs,
            ContinuousNodes::new(mesh, degree).unwrap().true_dofs
        );
    }
    assert_eq!(copy.unread(), [""; 0]);
    assert!(copy.warnings().iter().all(|text| mesh.warnings().contains(text)));
    (copy, written.warnings)
}

/// Every name and number chooses what it did, unless a warning says otherwise.
pub fn assert_round_trip(mesh: &Mesh, format: MeshFormat) {
    let (copy, warnings) = copy_of(mesh, format);
    let warns_of = |words: &str| warnings.iter().any(|text| text.contains(words));
    let keys = |kind: &str, id: Option<u32>, name: &Option<String>| {
        let is_kept =
            !warns_of(&format!("{kind} numbers")) || name.is_none() && !warns_of("no names");
        let name = name.clone().filter(|_| !warns_of("no names"));
        id.filter(|_| is_kept).map(|id| id.to_string()).into_iter().chain(name)
    };
    for key in mesh.regions().iter().flat_map(|group| keys("region", group.id, &group.name)) {
        assert_eq!(cells(&copy, &key), cells(mesh, &key), "region {key}");
    }
    for key in mesh.boundaries().iter().flat_map(|group| keys("boundary", group.id, &group.name)) {
        assert_eq!(faces(&copy, &key), faces(mesh, &key), "boundary {key}");
    }
}

fn assert_written_or_refused(mesh: &Mesh) {
    for format in [Gmsh, Mfem, Vtu] {
        let refusal = || write_mesh(mesh, format);
        match format {
            Gmsh | Vtu if mesh.has_hanging_nodes() => {
                assert_refused(refusal(), &["hanging", "MFEM"])
            }
            Vtu if mesh.is_periodic() => assert_refused(refusal(), &["periodic", "Gmsh"]),
            Mfem if mesh.vertex_table().is_none() => assert_refused(refusal(), &["three", "Gmsh"]),
            _ => assert_round_trip(mesh, format),
        }
    }
}

fn check_folder(folder: &Path) {
    let mut count = 0;
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let Ok(bytes) = std::fs::read(&path) else { continue };
        let mut meshes =
            Vec::from_iter([SPLIT, PLAIN].iter().filter_map(|o| read_mesh(&bytes, o).ok()));
        meshes.dedup_by_key(|mesh| mesh.n_cells());
        for mesh in meshes {
            println!("{}", path.display());
            assert_written_or_refused(&mesh);
            count += 1;
        }
    }
    assert!(count > 10, "only {count} meshes were read");
}

fn bent_box(cells: &[usize], geometry_degree: usize) -> Mesh {
    let bend = if geometry_degree > 1 { 0.1 } else { 0.0 };
    let shape = BoxMesh { geometry_degree, bend, distortion: 0.1, ..BoxMesh::unit(cells.to_vec()) };
    Mesh::from_box(&shape).unwrap()
}

/// A row of three squares in the regions 7 = {0, 1} and 8 = {1, 2}, of which 7 has a name.
fn overlapping(name: &str) -> Mesh {
    let nodes = ["0 0 0", "1 0 0", "2 0 0", "3 0 0", "0 1 0", "1 1 0", "2 1 0", "3 1 0"];
    let cells = ["3 1 7 1 2 6 5", "3 1 7 2 3 7 6", "3 1 8 2 3 7 6", "3 1 8 3 4 8 7"];
    let faces = ["1 1 1 1 2", "1 1 2 1 2", "1 1 2 2 3", "1 1 3 6 2", "1 1 4 3 7"];
    let names = format!("$PhysicalNames\n1\n2 7 \"{name}\"\n$EndPhysicalNames\n");
    read(gmsh(&nodes, &[&cells[..], &faces].concat()) + &names)
}

#[test]
fn the_projects_files_are_written() {
    check_folder(&folder());
    check_folder(&folder().join("bent"));
}

#[test]
#[ignore = "needs the shared meshes"]
fn the_shared_files_are_written() {
    check_folder(&shared_folder().join("mfem"));
    check_folder(&shared_folder().join("gmsh"));
}

#[test]
fn boxes_keep_their_sides_at_every_degree() {
    for (cells, highest) in [(&[3][..], 10), (&[3, 2], 10), (&[2, 1, 2], 9)] {
        for mesh in [1, 2, 3, 4, highest].map(|degree| bent_box(cells, degree)) {
            for format in [Gmsh, Mfem, Vtu] {
                let (copy, warnings) = copy_of(&mesh, format);
                assert_eq!((copy.boundaries(), warnings), (mesh.boundaries(), Vec::new()));
            }
        }
        let mesh = bent_box(cells, highest + 1);
        assert_refused(write_mesh(&mesh, Gmsh), &["degree", &highest.to_string(), "MFEM"]);
        assert_round_trip(&mesh, Mfem);
    }
}

#[test]
fn every_cell_of_a_gmsh_file_is_in_a_physical_group() {
    assert_eq!(cells(&copy_of(&bent_box(&[2, 2], 1), Gmsh).0, "1"), [0, 1, 2, 3]);
    let (copy, warnings) =
        copy_of(&read(gmsh(&TWO_SQUARES, &["3 1 1 1 2 5 4", "3 0 2 3 6 5"])), Gmsh);
    assert_eq!([cells(&copy, "1"), cells(&copy, "2")], [[0], [1]]);
    assert_eq!(warnings, ["the cells that are in no region get the physical group 2"]);
}

#[test]
fn straight_cells_keep_every_bit_at_any_scale() {
    let mesh = bent_box(&[3, 2, 2], 1);
    for scale in [1e-90, 1.0 / 3.0, 1e90] {
        let nodes = mesh.maps().nodes().iter().map(|x| x * scale).collect();
        let mesh =
            mesh.with_maps(CellMaps::new(mesh.maps().elements().clone(), nodes).unwrap()).unwrap();
        for format in [Gmsh, Mfem, Vtu] {
            assert_eq!(
                copy_of(&mesh, format).0.maps().nodes().to_vec(),
                mesh.maps().nodes().to_vec()
            );
        }
    }
}

#[test]
fn moved_nodes_keep_the_connections_and_the_groups() {
    let (straight, bent) = (bent_box(&[3, 2], 1), bent_box(&[3, 2], 3));
    let moved = straight.with_maps(bent.maps().clone()).unwrap();
    assert_eq!(write_mesh(&moved, Gmsh).unwrap().bytes, write_mesh(&bent, Gmsh).unwrap().bytes);
    for other in [&[6][..], &[2, 2]] {
        let maps = bent_box(other, 1).maps().clone();
        assert_refused(straight.with_maps(maps), &["expected 6 cells in 2D"]);
    }
}

#[test]
fn a_gap_between_cells_is_not_closed() {
    let mesh = bent_box(&[2, 1], 2);
    let mut nodes = mesh.maps().nodes().into_owned();
    nodes[2 * 5] += 0.01;
    let maps = CellMaps::new(mesh.maps().elements().clone(), nodes).unwrap();
    let mesh = mesh.with_maps(maps).unwrap();
    assert_round_trip(&mesh, Mfem);
    assert_refused(write_mesh(&mesh, Gmsh), &["cell 1", "apart", "MFEM"]);
}

#[test]
fn interleaved_regions_keep_the_order_of_cells() {
    let vertices = [0.0, 1.0, 2.0, 4.0, 8.0];
    let mesh = from_arrays(1, &vertices, &[2, 3, 0, 1, 3, 4, 1, 2], &[5, 0, 5, 0]).unwrap();
    assert_eq!(copy_of(&mesh, Vtu).0.regions(), mesh.regions());
    for format in [Gmsh, Mfem] {
        let (copy, warnings) = copy_of(&mesh, format);
        assert_eq!([cells(&copy, "5"), cells(&copy, "0")], [[0, 2], [1, 3]]);
        assert!(warnings[0].contains("region numbers [0]"), "{warnings:?}");
    }
}

#[test]
fn overlapping_groups_and_inner_faces_are_kept() {
    let mesh = overlapping(" # <é> & $EndPhysicalNames \\ ");
    let (copy, warnings) = copy_of(&mesh, Gmsh);
    assert_eq!((copy.regions(), copy.boundaries()), (mesh.regions(), mesh.boundaries()));
    assert_eq!(warnings, [""; 0]);
    for format in [Mfem, Vtu] {
        assert_round_trip(&mesh, format);
        let warnings = write_mesh(&mesh, format).unwrap().warnings;
        assert!(warnings[0].contains("region numbers [7, 8] overlap"), "{warnings:?}");
    }
}

#[test]
fn names_that_a_format_cannot_quote_are_refused() {
    let mesh = overlapping("a 2\" pipe");
    assert_round_trip(&mesh, Vtu);
    for format in [Gmsh, Mfem] {
        assert_refused(write_mesh(&mesh, format), &["pipe", "quotation mark", "VTU"]);
    }
    assert_refused(write_mesh(&overlapping("a\tb"), Vtu), &["control character"]);
    assert_refused(write_mesh(&overlapping(&"n".repeat(251)), Gmsh), &["250 bytes"]);
    assert_written_or_refused(&overlapping(&"&".repeat(250)));
}

#[test]
fn seams_pass_between_gmsh_and_mfem() {
    let ring = gmsh(&["1 0 0", "2 0 0", "0 2 0", "0 1 0"], &["3 0 1 2 3 4"]);
    let line = gmsh(&["0 0 0", "1 0 0"], &["1 0 1 2"]);
    for coarse in [
        read(fixture("bent/periodic_one_cell_v41.msh")),
        read(ring + "$Periodic\n1\n1 2 1\n2\n4 1\n3 2\n$EndPeriodic\n"),
        read(
            gmsh(&TWO_SQUARES[..], &["3 0 1 2 5 4"]).replace("1 1 0", "1 2 0")
                + "$Periodic\n1\n1 2 1\n2\n2 1\n5 4\n$EndPeriodic\n",
        ),
        read(line + "$Periodic\n1\n0 2 1\n1\n2 1\n$EndPeriodic\n"),
    ] {
        assert!(coarse.is_periodic());
        assert_round_trip(&coarse, Gmsh);
        assert_refused(write_mesh(&coarse, Mfem), &["three cells", "Gmsh"]);
        let halved = coarse.refined(None).unwrap();
        assert_written_or_refused(&halved);
        let fine = halved.refined(None).unwrap();
        assert_round_trip(&fine, Mfem);
        assert_round_trip(&copy_of(&fine, Mfem).0, Gmsh);
        if coarse.maps().dim() > 1 {
            assert_refused(write_mesh(&halved, Mfem), &["three cells"]);
            let hanging = fine.refined(Some(&[0])).unwrap();
            assert_refused(write_mesh(&hanging, Mfem), &["periodic", "hanging"]);
        }
    }
}

#[test]
fn refined_cells_still_hang() {
    let anisotropic = read(fixture("bent/hanging_hex_anisotropic.mesh"));
    for mut mesh in [bent_box(&[3, 2], 1), bent_box(&[2, 2, 2], 3), anisotropic] {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..4 {
            let chosen = [(); 3].map(|()| random.u32(..mesh.n_cells() as u32));
            mesh = mesh.refined(Some(&chosen)).unwrap();
            assert_round_trip(&mesh, Mfem);
        }
    }
    let warnings = copy_of(&bent_box(&[2, 1], 1).refined(Some(&[0])).unwrap(), Mfem).1;
    assert!(warnings[0].contains("boundary \"xmax\" is [2]"), "{warnings:?}");
}
