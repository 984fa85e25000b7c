//! Exodus and MED files. `tests/mesh_tools.py` checks their orders of nodes against other programs.

use sumfac::formats::read_mesh;
use sumfac::mesh::Mesh;

use crate::checks::*;
use crate::sampling::{measure, volume};

fn container(name: &str) -> Vec<u8> {
    fixture(&format!("containers/{name}"))
}

/// Each face as its cell and its side.
fn sides(mesh: &Mesh, group: &str) -> Vec<(u32, u8)> {
    faces(mesh, group).into_iter().map(|face| (face.cell, face.side)).collect()
}

fn support_names(mesh: &Mesh) -> Vec<&str> {
    mesh.supports().iter().filter_map(|support| support.name.as_deref()).collect()
}

fn words(numbers: &[i32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

#[test]
fn every_kind_of_netcdf_gives_the_same_exodus_mesh() {
    for kind in ["old", "offset64", "data64", "netcdf4"] {
        let mesh = read(container(&format!("bar_{kind}.exo")));
        assert_same_nodes(mesh.maps(), read(two_cubes()).maps());
        assert_eq!(["steel", "1", "2"].map(|name| cells(&mesh, name)), [[0], [0], [1]], "{kind}");
        // Neither the block 3 nor the node set 3 joins the side set 3.
        let groups = ["left", "1", "3", "lid", "block_3"].map(|name| sides(&mesh, name));
        assert_eq!(groups, [[(0, 0)], [(0, 0)], [(1, 1)], [(0, 5)], [(0, 5)]], "{kind}");
        assert_eq!(support_names(&mesh), ["rim", "nodeset_3"]);
        assert_eq!(mesh.unread(), ["the result \"T\""]);
        assert_eq!(mesh.warnings(), [""; 0]);
    }
}

#[test]
fn the_edges_of_plates_count_as_their_types_have_it() {
    for name in ["quad", "shell", "tri_shell", "tri_plane"] {
        let mesh = read_mesh(&container(&format!("plate_{name}.exo")), &SPLIT).unwrap();
        for (group, length) in [("1", 2.0), ("2", 1.0)] {
            assert_close(measure(mesh.maps(), &faces(&mesh, group)), length, 1e-12);
        }
        assert_eq!(mesh.warnings().len(), usize::from(name == "tri_plane"), "{name}");
    }
    // Alone, side 3 of the second triangle is the left edge, since a shell's would be the diagonal.
    let plate = container("plate_tri_plane.exo");
    let alone = replaced(&plate, &words(&[1, 1, 2, 3]), &words(&[2, 3, 2, 3]));
    let mesh = read_mesh(&alone, &SPLIT).unwrap();
    assert_close(measure(mesh.maps(), &faces(&mesh, "1")), 1.0, 1e-12);
    assert_warns(&mesh, &["MOOSE"]);
    let mesh = read_mesh(&replaced(&plate, &words(&[1, 1, 2, 3]), &words(&[1, 3, 1, 3])), &SPLIT);
    assert_warns(&mesh.unwrap(), &["Cubit"]);
    assert_eq!(cells(&read(container("plate_shell.exo")), "sideset_7"), [0]);
}

#[test]
fn a_wrong_number_in_an_exodus_file_is_named() {
    let (bar, plate) = (container("bar_offset64.exo"), container("plate_quad.exo"));
    let cases = [
        (replaced(&bar, &words(&[9, 12, 11]), &words(&[9, 13, 11])), "element 12 has node 13"),
        (replaced(&bar, &words(&[1, 4, 7, 10]), &words(&[1, 4, 7, 0])), "nodeset 1 has node 0"),
        (replaced(&plate, &words(&[1, 1, 1, 4]), &words(&[1, 1, 1, 5])), "element 1's side 5"),
        (replaced(&plate, &words(&[1, 1, 1, 4]), &words(&[1, 1, 2, 4])), "set 2 has element 2"),
        (replaced(&bar, b"connect3", b"connect9"), "2 of the file's 3 elements"),
        (replaced(&plate, b"QUAD4", b"WEDGE"), "\"WEDGE\" with 4 nodes"),
        (replaced(&plate, b"QUAD4", b"HEX27"), "\"HEX27\" with 4 nodes"),
        (replaced(&plate, b"num_dim", b"num_day"), "holds no Exodus mesh"),
        (bar[..bar.len() / 2].to_vec(), "damaged"),
    ];
    for (bytes, cause) in cases {
        assert_refused(read_mesh(&bytes, &PLAIN), &[cause]);
    }
}

#[test]
fn med_families_become_groups() {
    for (version, unread) in [("v3", &[][..]), ("v4", &["the field \"T\""])] {
        let mesh = read(container(&format!("bar_{version}.med")));
        assert_close(volume(mesh.maps()), 2.0, 1e-12);
        let regions = ["acier", "béton armé", "both"].map(|name| cells(&mesh, name));
        assert_eq!(regions, [vec![0], vec![1], vec![0, 1]]);
        for (name, cell) in [("left", 0), ("right", 1)] {
            assert!(matches!(sides(&mesh, name)[..], [(own, _)] if own == cell), "{name}");
        }
        assert_eq!(support_names(&mesh), ["tip"]);
        assert_eq!(mesh.unread(), unread);
        assert_eq!(mesh.warnings(), [""; 0]);
    }
}

#[test]
fn med_families_with_no_groups_are_known_by_number() {
    let mesh = read(container("families.med"));
    assert_eq!([cells(&mesh, "3"), cells(&mesh, "7")], [[0], [1]]);
}

#[test]
fn other_files_are_refused_with_a_way_on() {
    let bar = container("bar_v4.med");
    let cases: [(&[u8], &[&str]); 5] = [
        (&container("grid.med"), &["structured", "export"]),
        (&container("two_meshes.med"), &["\"bar\" and \"spare\"", "export one"]),
        (&bar[..bar.len() / 2], &["damaged"]),
        (b"ISO-10303-21;\nHEADER;\n", &["STEP", "gmsh -3"]),
        (b"    -1\n  2411\n", &["gmsh FILE -save", "meshio convert"]),
    ];
    for (bytes, words) in cases {
        assert_refused(read_mesh(bytes, &PLAIN), words);
    }
}
