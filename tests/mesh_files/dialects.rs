//! The many ways in which files say the same thing.

use serde_json::Value;
use sumfac::element::Quadrature;
use sumfac::formats::read_mesh;
use sumfac::mesh::Face;
use sumfac::space::ContinuousNodes;

use crate::checks::*;
use crate::sampling::{at, dot, measure, sample, volume};

#[test]
fn element_types_and_encodings_keep_their_shape() {
    let expected: Vec<Value> = serde_json::from_slice(&fixture("bent/expected.json")).unwrap();
    assert_eq!(expected.len() + 1, small_files().len());
    for expected in expected {
        let name = expected["file"].as_str().unwrap();
        println!("{name}");
        let mesh = read_mesh(&fixture(&format!("bent/{name}")), &SPLIT).unwrap();
        let maps = mesh.maps();
        let rules = vec![Quadrature::gauss(2 * maps.degree() + 1); maps.dim()];
        let points = (0..maps.n_cells()).flat_map(|cell| sample(maps, cell, &rules));
        let moment = points.map(|p| p.weight * p.determinant * dot(p.position, [1.0, 2.0, 3.0]));
        let found = [
            ("volume", volume(maps)),
            ("moment", moment.sum()),
            ("exterior_measure", measure(maps, mesh.exterior_faces())),
            ("true_dofs_at_degree_3", ContinuousNodes::new(&mesh, 3).unwrap().true_dofs as f64),
        ];
        for (key, found) in found {
            expected[key].as_f64().into_iter().for_each(|value| assert_close(found, value, 1e-8));
        }
        assert_eq!(mesh.warnings(), [""; 0]);
        assert_continuous(
            &mesh,
            3,
            if name.contains("periodic") { unit_images } else { no_images },
        );
    }
}

#[test]
fn line_ends_marks_and_trailing_spaces_change_nothing() {
    let mut files = small_files();
    files.retain(|(name, bytes)| !name.contains("binary") && bytes.is_ascii());
    assert!(files.len() > 20);
    for (name, bytes) in files {
        let text = String::from_utf8(bytes).unwrap();
        let read = |text: &str| read_mesh(text.as_bytes(), &SPLIT).expect(&name);
        let plain = read(&text);
        let windows = format!("\u{feff}{}\r\n", text.replace('\n', " \t\r\n"));
        for variant in [windows, text.replace('\n', "\r\n"), format!("\n{}", text.trim_end())] {
            let mesh = read(&variant);
            assert_eq!(mesh.maps().nodes().to_vec(), plain.maps().nodes().to_vec(), "{name}");
            assert_eq!(mesh.regions(), plain.regions(), "{name}");
            assert_eq!(mesh.boundaries(), plain.boundaries(), "{name}");
        }
    }
}

#[test]
fn an_entity_may_be_in_several_groups_through_splitting() {
    for (name, n_cells, n_faces) in
        [("bent/triangle6_v22_binary.msh", 42, 4), ("bent/partitioned_v41.msh", 27, 9)]
    {
        let mesh = read_mesh(&fixture(name), &SPLIT).unwrap();
        assert_eq!(mesh.n_cells(), n_cells);
        assert_eq!([cells(&mesh, "body").len(), cells(&mesh, "also body").len()], [n_cells; 2]);
        assert_eq!([faces(&mesh, "2").len(), faces(&mesh, "two").len()], [n_faces, 2 * n_faces]);
    }
}

#[test]
fn quadrilaterals_beside_triangles_are_cut_too() {
    let elements = ["3 2 1 1 1 2 5 4", "2 2 2 2 2 3 6", "2 2 2 2 2 5 6", "1 2 9 9 3 6"];
    let mesh = read_mesh(gmsh(&TWO_SQUARES, &elements).as_bytes(), &SPLIT).unwrap();
    assert_eq!([cells(&mesh, "1").len(), cells(&mesh, "2").len()], [4, 6]);
    assert_close(volume(mesh.maps()), 2.0, 1e-14);
    assert_close(measure(mesh.maps(), &faces(&mesh, "9")), 1.0, 1e-14);
    assert_close(measure(mesh.maps(), &faces(&mesh, "all")), 6.0, 1e-14);
    assert_continuous(&mesh, 3, no_images);
}

#[test]
fn an_inner_face_belongs_to_the_cell_that_its_normal_leaves() {
    for (edge, cell, side) in [("1 1 7 2 5", 0, 1), ("1 1 7 5 2", 1, 0)] {
        let mesh = read(gmsh(&TWO_SQUARES, &["3 0 1 2 5 4", "3 0 2 3 6 5", edge]));
        assert_eq!(faces(&mesh, "7"), [Face { cell, side }]);
    }
    let from_both_sides = read(
        "*NODE\n1,0,0\n2,1,0\n3,2,0\n4,0,1\n5,1,1\n6,2,1\n\
         *ELEMENT,TYPE=CPE4\n1,1,2,5,4\n2,2,3,6,5\n\
         *SURFACE,NAME=joint\n1,S2\n2,S4",
    );
    assert_eq!(faces(&from_both_sides, "joint"), [Face { cell: 0, side: 1 }]);
}

#[test]
fn an_abaqus_assembly_places_its_parts_and_names_its_sets() {
    let mesh = read(fixture("assembly.inp"));
    assert_close(volume(mesh.maps()), 12.0, 1e-14);
    let far_corner = at(mesh.maps(), 1, &[1.0; 3]).position;
    far_corner
        .into_iter()
        .zip([8.0, 1.0, 3.0])
        .for_each(|(x, expected)| assert_close(x, expected, 1e-14));
    assert_eq!(cells(&mesh, "Right one.Steel"), [1]);
    assert_eq!(cells(&mesh, "LEFT.BASE"), [0]);
    assert_eq!(cells(&mesh, "steel"), [0, 1]);
    let face = |cell, side| Face { cell, side };
    assert_eq!(faces(&mesh, "Left.Base"), [face(0, 4)]);
    assert_eq!(faces(&mesh, "Bases"), [face(0, 4), face(1, 4)]);
    assert_eq!(faces(&mesh, "Fixed"), [face(0, 0)]);
    assert_eq!(faces(&mesh, "Load"), [face(0, 2), face(1, 5)]);
    assert_eq!(faces(&mesh, "Skin").len(), 6);
    assert_refused(mesh.select_cells(&["_Load_S2".into()]), &["Left.Steel"]);
}

#[test]
fn abaqus_sets_and_surfaces_survive_splitting() {
    let deck = "*NODE\n1,0,0,0\n2,1,0,0\n3,0,2,0\n4,0,0,3\n*ELEMENT,TYPE=C3D4\n1,1,2,3,4\n\
        *NSET,NSET=floor\n1,2,3\n*SURFACE,NAME=a\n1,S1\n\
        *SURFACE,NAME=b\n1,S2\n*SURFACE,NAME=c\n1,S4";
    let mesh = read_mesh(deck.as_bytes(), &SPLIT).unwrap();
    for (name, area) in [("floor", 1.0), ("a", 1.0), ("b", 1.5), ("c", 3.0)] {
        assert_close(measure(mesh.maps(), &faces(&mesh, name)), area, 1e-13);
    }
}

#[test]
fn mfem_attribute_sets_are_named_groups() {
    let mesh = read(
        "MFEM mesh v1.3\ndimension 1\nelements 3\n1 1 0 1\n2 1 2 1\n3 1 2 3\n\
         attribute_sets 1\n\"outer parts\" 2 1 3\nboundary 2\n1 0 0\n2 0 3\n\
         bdr_attribute_sets 1\n\"end\" 1 2\nvertices 4 1\n0 1 2 4\nmfem_mesh_end",
    );
    assert_eq!(cells(&mesh, "outer parts"), [0, 2]);
    assert_eq!(faces(&mesh, "end"), [Face { cell: 2, side: 1 }]);
    assert_eq!(mesh.maps().nodes().to_vec(), [0.0, 1.0, 1.0, 2.0, 2.0, 4.0]);
}

#[test]
fn mfem_set_names_need_no_quotation_marks() {
    let mesh = read(
        "# A bar\nMFEM mesh v1.3\ndimension 1\nelements 2\n1 1 0 1\n2 1 1 2\n\
         attribute_sets 2\nnear 1 1\nfar\n1\n2\nboundary 0\nvertices 3 1\n0 1 2\nmfem_mesh_end",
    );
    assert_eq!([cells(&mesh, "near"), cells(&mesh, "far")], [[0], [1]]);
}

#[test]
fn the_msh_version_is_a_number_and_text_may_stand_between_sections() {
    let plain = gmsh(&TWO_SQUARES, &["3 1 4 1 2 5 4"]);
    let versions = ["2", "2.200000", "2.2e0", "2.2000000477"].map(|v| plain.replace("2.2", v));
    let titled = format!("A plate\n{}", plain.replace("$Nodes", "// corners\n$Nodes"));
    for file in versions.into_iter().chain([titled]) {
        assert_eq!(read(file).maps().nodes().to_vec(), [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
    }
}

#[test]
fn msh_4_2_lists_embedded_entities() {
    let mesh = read(
        "$MeshFormat\n4.2 0 8\n$EndMeshFormat\n$Entities\n1 1 2 0\n5 1 1 0 0\n\
         1 0 0 0 1 0 0 1 7 0 0\n1 0 0 0 1 1 0 1 8 1 1 2 0 5 1 1\n2 1 0 0 2 1 0 1 9 0 0\n\
         $EndEntities\n$Nodes\n1 6 1 6\n2 1 0 6\n1 2 3 4 5 6\n\
         0 0 0 1 0 0 2 0 0 0 1 0 1 1 0 2 1 0\n$EndNodes\n$Elements\n3 3 1 3\n\
         1 1 1 1\n1 1 2\n2 1 3 1\n2 1 2 5 4\n2 2 3 1\n3 2 3 6 5\n$EndElements\n",
    );
    assert_eq!([cells(&mesh, "8"), cells(&mesh, "9")], [[0], [1]]);
    assert_eq!(faces(&mesh, "7"), [Face { cell: 0, side: 2 }]);
}

#[test]
fn an_old_mfem_file_has_hanging_vertices_without_trees() {
    let mesh = read(
        "MFEM mesh v1.1\ndimension 2\nelements 3\n1 3 0 1 2 3\n1 3 1 4 7 6\n1 3 6 7 5 2\n\
         boundary 0\n\
         vertex_parents 2\n6 1 2\n7 4 5\ncoarse_elements 1\n2 1 2\n\
         vertices 8 2\n0 0 1 0 1 1 0 1 2 0 2 1 1 .5 2 .5",
    );
    assert_eq!(
        (mesh.exterior_faces().len(), ContinuousNodes::new(&mesh, 1).unwrap().true_dofs),
        (7, 7)
    );
    assert_continuous(&mesh, 4, no_images);
}

#[test]
fn an_inline_mfem_file_is_a_box() {
    for (kind, n_cells) in [("hex", 2), ("tet", 48)] {
        let file = format!(
            "MFEM INLINE mesh v1.0\n\ntype = {kind}\nnx = 2\nny = 1\nnz = 1\n\
             sx = 1\nsy = 2\nsz = 3.0\n"
        );
        let mesh = read_mesh(file.as_bytes(), &SPLIT).unwrap();
        assert_eq!(mesh.n_cells(), n_cells);
        for (id, area) in (1..).zip([2.0, 3.0, 6.0, 3.0, 6.0, 2.0]) {
            assert_close(measure(mesh.maps(), &faces(&mesh, &id.to_string())), area, 1e-13);
        }
    }
}

#[test]
fn both_edge_orders_of_a_lagrange_hexahedron_are_read() {
    let points: String = (0..27).map(|i| format!("{} {} {}\n", i % 3, i / 3 % 3, i / 9)).collect();
    for last_edges in ["17 15", "15 17"] {
        let mesh = read(format!(
            "# vtk DataFile Version 4.2\n\nASCII\nDATASET UNSTRUCTURED_GRID\n\
             POINTS 27 float\n{points}\
             CELLS 1 28\n27 0 2 8 6 18 20 26 24 1 5 7 3 19 23 25 21 9 11 \
             {last_edges} 12 14 10 16 4 22 13\n\
             CELL_TYPES 1\n72\n"
        ));
        assert_eq!(at(mesh.maps(), 0, &[1.0, 1.0, 0.5]).position, [2.0, 2.0, 1.0]);
    }
}

#[test]
fn oddities_are_reported() {
    let nodes = [&TWO_SQUARES[..], &["1 0 0", "1 1.0000000001 0"]].concat();
    let cracked = read(gmsh(&nodes, &["3 0 1 2 5 4", "3 0 7 3 6 8"]));
    assert!(matches!(cracked.warnings(), [text] if text.starts_with("2 nodes coincide")));
    let with_strut = read(gmsh(&TWO_SQUARES, &["3 0 1 2 5 4", "1 0 2 6"]));
    assert!(matches!(with_strut.warnings(), [text] if text.contains("no face of any cell")));
    let upright = read(gmsh(&["0 5 0", "1 5 0", "1 5 2", "0 5 2"], &["3 0 1 2 3 4"]));
    assert_eq!(upright.warnings(), ["the file's z coordinate is taken as y"]);
    assert_close(volume(upright.maps()), 2.0, 1e-14);
}
