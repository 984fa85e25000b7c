//! Groups of edges and points, and node sets, on their way in and out of files.

use sumfac::formats::MeshFormat::{Gmsh, Mfem, Vtu};
use sumfac::formats::{read_mesh, write_mesh};
use sumfac::mesh::{CellPart, Mesh, ascending};

use crate::checks::{SPLIT, TWO_SQUARES, faces, gmsh, read, two_cubes};

/// The middles of the edges and points that have this name or number, ascending.
fn middles(mesh: &Mesh, key: &str) -> Vec<[f64; 3]> {
    let groups = mesh.supports().iter().filter(|group| {
        group.name.as_deref() == Some(key) || group.id.is_some_and(|id| id.to_string() == key)
    });
    let middle = |part: &CellPart| {
        let corners = part.local.corners().map(|c| mesh.maps().corner(part.cell as usize, c));
        let mean =
            |d: usize| corners.clone().map(|x| x[d]).sum::<f64>() / f64::from(1 << part.dim());
        [0, 1, 2].map(|d| (mean(d) * 1e9).round() / 1e9)
    };
    let mut middles: Vec<_> = groups.flat_map(|group| &group.parts).map(middle).collect();
    middles.sort_by(|a, b| a.partial_cmp(b).unwrap());
    middles
}

#[test]
fn physical_curves_and_points_survive_splitting_and_writing() {
    let nodes = ["0 0 0", "2 0 0", "0 2 0", "0 0 2"];
    let file = gmsh(&nodes, &["4 1 1 1 2 3 4", "1 1 7 2 3", "1 1 8 2 3", "1 1 8 1 4", "15 1 9 4"])
        + "$PhysicalNames\n3\n1 7 \"rim\"\n1 8 \"both\"\n0 9 \"apex\"\n$EndPhysicalNames\n";
    let mesh = read_mesh(file.as_bytes(), &SPLIT).unwrap();
    let copies = [Gmsh, Vtu].map(|format| read(write_mesh(&mesh, format).unwrap().bytes));
    for mesh in copies.iter().chain([&mesh]) {
        assert_eq!(middles(mesh, "rim"), [[0.5, 1.5, 0.0], [1.5, 0.5, 0.0]]);
        assert_eq!(middles(mesh, "both").len(), 4);
        assert_eq!(middles(mesh, "apex"), [[0.0, 0.0, 2.0]]);
        assert_eq!(middles(mesh, "9"), [[0.0, 0.0, 2.0]]);
        assert_eq!(mesh.warnings(), [""; 0]);
    }
    let warnings = write_mesh(&mesh, Mfem).unwrap().warnings;
    assert!(warnings[0].ends_with("\"apex\", \"rim\", \"both\""), "{warnings:?}");
}

#[test]
fn a_node_set_keeps_the_nodes_that_complete_no_face() {
    let sets = "*NSET, NSET=HELD\n1, 4, 7, 10, 12\n*SURFACE, NAME=RIM, TYPE=NODE\n3\n6\n\
        *NSET, NSET=FIRST, ELSET=BODY\n*NSET, NSET=EVERY\nFIRST";
    let mesh = read(two_cubes() + sets);
    assert_eq!((faces(&mesh, "HELD").len(), middles(&mesh, "HELD")), (1, vec![[2.0, 1.0, 1.0]]));
    assert_eq!(middles(&mesh, "RIM"), [[2.0, 0.5, 0.0]]);
    assert_eq!(middles(&mesh, "EVERY"), [[0.5; 3], [1.5, 0.5, 0.5]]);
    let written = write_mesh(&mesh, Gmsh).unwrap();
    assert!(written.warnings[0].ends_with("node sets: \"FIRST\", \"EVERY\""));
    assert_eq!(written.warnings.len(), 1);
    assert_eq!(middles(&read(written.bytes), "RIM"), [[2.0, 0.5, 0.0]]);

    let sets = "$NodeSets\n1\n2 \"held\"\n1 4\n$EndNodeSets\n";
    let mesh = read(gmsh(&TWO_SQUARES, &["3 0 1 2 5 4"]) + sets);
    assert_eq!(faces(&mesh, "held").len(), 1);
}

#[test]
fn a_written_node_set_holds_the_same_nodes() {
    let held = |mesh: &Mesh| {
        let corners = |part: CellPart| {
            let position = move |c| mesh.maps().corner(part.cell as usize, c);
            part.local.corners().map(move |c| position(c).map(|x| x.round() as i32))
        };
        let parts = mesh.select_parts(&["A".into()]).unwrap();
        ascending(parts.into_iter().flat_map(corners).collect())
    };
    for set in ["1, 4, 7, 10, 3", "2, 5, 8, 11", "1, 2, 4, 5, 3", "2, 5, 8, 11, 1, 4"] {
        let mesh = read(format!("{}*NSET, NSET=A\n{set}", two_cubes()));
        assert_eq!(held(&mesh).len(), set.split(',').count());
        for format in [Gmsh, Vtu] {
            let copy = read(write_mesh(&mesh, format).unwrap().bytes);
            assert_eq!(held(&copy), held(&mesh), "{set} in {format:?}");
            assert_eq!(copy.warnings(), [""; 0]);
        }
    }
}

#[test]
fn a_middle_node_without_its_corners_is_counted() {
    let nodes = "*NODE\n1,0,0\n2,2,0\n3,2,2\n4,0,2\n5,1,0\n6,2,1\n7,1,2\n8,0,1\n9,1,1\n";
    for element in ["CPS8\n1,1,2,3,4,5,6,7,8", "CPS6\n1,1,2,3,5,6,9"] {
        for (set, n_loose) in [("1, 5, 2, 3", 0), ("1, 5", 1), ("1, 2, 5, 6", 1), ("5, 6", 2)] {
            let deck = format!("{nodes}*ELEMENT,TYPE={element}\n*NSET,NSET=A\n{set}");
            let mesh = read_mesh(deck.as_bytes(), &SPLIT).unwrap();
            let found: usize = mesh.supports().iter().map(|group| group.n_loose).sum();
            assert_eq!(found, n_loose, "{element}: {set}");
        }
    }
}
