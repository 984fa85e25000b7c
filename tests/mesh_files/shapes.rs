//! Triangles, tetrahedra, prisms and pyramids, alone and mixed, as they are.

use serde_json::Value;
use sumfac::element::{Figure, Point, Quadrature, determinant, difference, length};
use sumfac::formats::MeshFormat::{Abaqus, Gmsh, Mfem, Vtu};
use sumfac::formats::{VtuField, VtuResults, bytes_to_write_mesh, read_mesh, write_mesh};
use sumfac::mesh::{BoxMesh, CellMaps, Face, Mesh, ascending};

use crate::checks::*;
use crate::writing::assert_round_trip;

/// The files in `mixed/` have affine cells under this map, whose Jacobian determinant is one.
fn bent([x, y, z]: Point, degree: usize) -> Point {
    [x + bulge(y + z, degree), y + bulge(z, degree), z]
}

fn straightened([x, y, z]: Point, degree: usize) -> Point {
    let y = y - bulge(z, degree);
    [x - bulge(y + z, degree), y, z]
}

fn bulge(t: f64, degree: usize) -> f64 {
    if degree > 1 { 0.1 * (t / 2.0).powi(degree as i32) } else { 0.0 }
}

/// Each node must be where its cell's corners say, so no two can be swapped.
#[track_caller]
fn assert_bent(maps: &CellMaps) {
    let degree = maps.degree();
    for cell in 0..maps.n_cells() {
        let element = &maps.elements()[cell];
        let corners = element.reference().whole().corners();
        let corners: Vec<_> =
            corners.flat_map(|k| straightened(maps.corner(cell, k), degree)).collect();
        for (place, &node) in element.nodes().iter().zip(maps.cell(cell).as_chunks().0) {
            let offset = element.of_degree(1).at(place).evaluate(&corners, 3).0;
            let expected = bent([0, 1, 2].map(|d| corners[d] + offset[d]), degree);
            assert!(length(difference(node, expected)) < 1e-11, "{node:?} is not {expected:?}");
        }
    }
}

fn volume(maps: &CellMaps) -> f64 {
    let of_cell = |cell: usize| {
        let element = &maps.elements()[cell];
        let rule = element.reference().rule(&Quadrature::gauss(2 * maps.degree()));
        let term =
            |(k, point)| rule.weight(k) * determinant(maps.evaluate(cell, &element.at(point)).1);
        rule.point_set().iter().enumerate().map(term).sum::<f64>()
    };
    (0..maps.n_cells()).map(of_cell).sum()
}

fn figures(mesh: &Mesh) -> Vec<Figure> {
    (0..mesh.n_cells()).map(|cell| mesh.shapes().of(cell).figure()).collect()
}

fn mixed(name: &str) -> Mesh {
    read(fixture(&format!("mixed/{name}")))
}

#[test]
fn every_node_of_every_format_is_in_its_place() {
    for (name, bytes) in mixed_files() {
        println!("{name}");
        let mesh = read(bytes);
        assert_eq!(format!("p{}", mesh.maps().degree()), name[..2]);
        assert_bent(mesh.maps());
        let has_pyramid = figures(&mesh).contains(&Figure::Pyramid);
        assert_eq!(mesh.n_cells(), 6 + usize::from(has_pyramid));
        assert_close(volume(mesh.maps()), if has_pyramid { 2.5 } else { 2.3 }, 1e-11);
        assert_eq!(mesh.exterior_faces().len(), if has_pyramid { 17 } else { 16 });
        assert_eq!(mesh.warnings(), [""; 0]);
    }
}

#[test]
fn cells_keep_the_order_of_the_file() {
    use Figure::{Hexahedron, Prism, Pyramid, Tetrahedron};
    let expected = [Prism, Tetrahedron, Hexahedron, Pyramid, Tetrahedron, Prism, Tetrahedron];
    assert_eq!(figures(&mixed("p2_vtk.vtu")), expected);
    let mesh = read(gmsh(&TWO_SQUARES, &["2 0 2 3 6", "3 0 1 2 5 4", "2 0 2 6 5"]));
    assert_eq!(figures(&mesh), [Figure::Triangle, Figure::Quadrilateral, Figure::Triangle]);
}

#[test]
fn simplices_have_the_volume_that_their_writers_found() {
    let expected: Vec<Value> = serde_json::from_slice(&fixture("bent/expected.json")).unwrap();
    let mut count = 0;
    for expected in expected {
        let mesh = read(fixture(&format!("bent/{}", expected["file"].as_str().unwrap())));
        if let Some(value) = expected["volume"].as_f64().filter(|_| !mesh.shapes().are_hypercubes())
        {
            assert_close(volume(mesh.maps()), value, 1e-8);
            assert_eq!(mesh.warnings(), [""; 0]);
            count += 1;
        }
    }
    assert!(count > 8);
}

#[test]
fn quadratic_nodes_keep_every_bit() {
    let mesh = mixed("p2_gmsh.msh");
    let copy = read(write_mesh(&mesh, Gmsh).unwrap().bytes);
    assert_eq!(copy.maps().nodes(), mesh.maps().nodes());
}

#[test]
fn mixed_meshes_are_written_or_refused() {
    for (name, bytes) in mixed_files() {
        println!("{name}");
        let mesh = read(bytes);
        let has_pyramid = figures(&mesh).contains(&Figure::Pyramid);
        for (format, highest) in [(Gmsh, 6), (Mfem, 1), (Vtu, 2)] {
            if has_pyramid && mesh.maps().degree() > highest {
                assert_refused(write_mesh(&mesh, format), &["pyramids", "Gmsh"]);
            } else {
                assert_round_trip(&mesh, format);
            }
        }
    }
}

fn bent_box(figure: Figure, geometry_degree: usize) -> Mesh {
    let bend = if geometry_degree > 1 { 0.1 } else { 0.0 };
    let unit = BoxMesh::unit(vec![2; figure.dim()]);
    Mesh::from_box(&BoxMesh { figure: Some(figure), geometry_degree, bend, ..unit }).unwrap()
}

fn inline_box(name: &str) -> Mesh {
    read(format!("MFEM INLINE mesh v1.0\ntype = {name}\nnx=2; ny=3; nz=2; sx=1; sy=2; sz=3"))
}

#[test]
fn boxes_of_every_shape_keep_their_sides() {
    for figure in [Figure::Triangle, Figure::Tetrahedron, Figure::Prism] {
        for mesh in [1, 2, 3, 6].map(|degree| bent_box(figure, degree)) {
            [Gmsh, Mfem, Vtu].into_iter().for_each(|format| assert_round_trip(&mesh, format));
        }
    }
}

#[test]
fn vtu_refuses_a_pyramid_whose_base_bulges() {
    let straight = one_element("C3D5", "1, 2, 3, 4, 9", 0);
    let quadratic = straight.maps().interpolated(2);
    let mut nodes = quadratic.nodes().into_owned();
    nodes[3 * 4 + 2] -= 0.1;
    let bulging =
        straight.with_maps(CellMaps::new(quadratic.elements().clone(), nodes).unwrap()).unwrap();
    assert_round_trip(&bulging, Gmsh);
    assert_refused(write_mesh(&bulging, Vtu), &["pyramids", "13 nodes"]);
}

#[test]
fn a_deck_keeps_cells_and_named_groups() {
    for &figure in &Figure::ALL[1..] {
        let straight = match figure {
            Figure::Pyramid => inline_box("pyramid"),
            _ => bent_box(figure, 1),
        };
        let quadratic = straight.with_maps(straight.maps().interpolated(2)).unwrap();
        for mesh in [straight, quadratic] {
            let written = write_mesh(&mesh, Abaqus).unwrap();
            assert!(bytes_to_write_mesh(&mesh, Abaqus) > 2 * written.bytes.len() as u64);
            let copy = read(&written.bytes);
            assert_same_nodes(copy.maps(), mesh.maps());
            assert_eq!(copy.warnings(), [""; 0]);
            for side in mesh.boundaries() {
                let name =
                    side.name.clone().unwrap_or_else(|| format!("boundary_{}", side.id.unwrap()));
                assert_eq!(faces(&copy, &name), side.faces);
            }
        }
    }
    let mesh = read(fixture("assembly.inp"));
    let copy = read(write_mesh(&mesh, Abaqus).unwrap().bytes);
    for name in mesh.regions().iter().filter_map(|region| region.name.as_ref()) {
        assert_eq!(cells(&copy, name), cells(&mesh, name));
    }
    assert_eq!(copy.boundaries().len(), mesh.boundaries().len());
    assert_eq!(copy.supports().len(), mesh.supports().len());
}

#[test]
fn a_deck_says_what_it_cannot_hold() {
    let written = write_mesh(&mixed("p2_gmsh.msh"), Abaqus).unwrap();
    assert_bent(read(&written.bytes).maps());
    assert_eq!(written.warnings, [""; 0]);
    let text = String::from_utf8(written.bytes).unwrap();
    assert!(text.split([',', '\n']).all(|field| field.trim().len() <= 20));
    let warnings = write_mesh(&bent_box(Figure::Prism, 2), Abaqus).unwrap().warnings;
    assert!(warnings[0].contains("centres"), "{warnings:?}");
    assert_refused(write_mesh(&bent_box(Figure::Prism, 3), Abaqus), &["degree is 3", "Gmsh"]);
    let names = "$PhysicalNames\n2\n2 1 \"a, b\"\n2 2 \"NAME\"\n$EndPhysicalNames\n";
    let file = gmsh(&TWO_SQUARES, &["3 1 1 1 2 5 4", "3 1 2 2 3 6 5"]) + names;
    assert_eq!(cells(&read(write_mesh(&read(&file), Abaqus).unwrap().bytes), "a, b"), [0]);
    assert_refused(write_mesh(&read(file.replace("NAME", "A, b")), Abaqus), &["case"]);
}

/// The corners of a cube, and then a point above it.
const DECK_NODES: [[u8; 3]; 9] = [
    [0, 0, 0],
    [2, 0, 0],
    [2, 2, 0],
    [0, 2, 0],
    [0, 0, 2],
    [2, 0, 2],
    [2, 2, 2],
    [0, 2, 2],
    [1, 1, 3],
];

fn one_element(name: &str, nodes: &str, n_faces: usize) -> Mesh {
    let node = |([x, y, z], k): (&[u8; 3], u8)| format!("{k}, {x}, {y}, {z}\n");
    let points: String = DECK_NODES.iter().zip(1..).map(node).collect();
    let surfaces: String =
        (1..=n_faces).map(|k| format!("*SURFACE, NAME=S{k}\n1, S{k}\n")).collect();
    read(format!("*NODE\n{points}*ELEMENT, TYPE={name}\n1, {nodes}\n{surfaces}"))
}

/// The numbers of the nodes at its corners.
fn deck_face(mesh: &Mesh, number: usize) -> String {
    let [Face { cell, side }] = faces(mesh, &format!("S{number}"))[..] else { panic!() };
    let corners = mesh.shapes().of(cell as usize).side(side).corners();
    let node = |k| DECK_NODES.iter().position(|x| x.map(f64::from) == mesh.maps().corner(0, k));
    ascending(corners.map(|k| (node(k).unwrap() + 1).to_string()).collect()).concat()
}

#[test]
fn a_decks_faces_have_abaquss_numbers() {
    for (name, nodes, expected) in [
        ("C3D6", "1, 2, 3, 5, 6, 7", &["123", "567", "1256", "2367", "1357"][..]),
        ("C3D5", "1, 2, 3, 4, 9", &["1234", "129", "239", "349", "149"]),
        ("C3D4", "1, 2, 3, 9", &["123", "129", "239", "139"]),
        ("C3D8", "1, 2, 3, 3, 5, 6, 7, 7", &["123", "567", "1256", "2367"]),
    ] {
        let mesh = one_element(name, nodes, expected.len());
        assert_eq!(Vec::from_iter((1..=expected.len()).map(|k| deck_face(&mesh, k))), expected);
    }
}

#[test]
fn a_decks_collapsed_elements_are_the_shapes_that_they_look_like() {
    for (name, nodes, figure, expected) in [
        ("CPS4", "1, 2, 3, 3", Figure::Triangle, 2.0),
        ("CPS4", "1, 2, 3, 1", Figure::Triangle, 2.0),
        ("C3D8", "1, 2, 3, 3, 5, 6, 7, 7", Figure::Prism, 4.0),
        ("C3D8", "1, 2, 3, 4, 5, 5, 8, 8", Figure::Prism, 4.0),
        ("C3D8", "1, 2, 3, 4, 9, 9, 9, 9", Figure::Pyramid, 4.0),
        ("C3D8", "1, 2, 3, 3, 9, 9, 9, 9", Figure::Tetrahedron, 2.0),
    ] {
        let mesh = one_element(name, nodes, 0);
        assert_eq!(figures(&mesh), [figure]);
        assert_close(volume(mesh.maps()), expected, 1e-13);
    }
    let points = "*NODE\n1, 0, 0\n2, 2, 0\n3, 0, 2\n4, 1, -0.3\n5, 1, 1\n6, 0, 1\n";
    let [whole, collapsed] = ["CPS6\n1, 1, 2, 3, 4, 5, 6", "CPS8\n1, 1, 2, 3, 3, 4, 5, 3, 6"]
        .map(|element| read(format!("{points}*ELEMENT, TYPE={element}")));
    assert_same_nodes(collapsed.maps(), whole.maps());
    let seven = two_cubes().replace("9, 12, 11", "9, 12, 12");
    assert_refused(read_mesh(seven.as_bytes(), &PLAIN), &["element 2", "collapsed"]);
}

#[test]
fn inline_boxes_have_prisms_and_pyramids() {
    for (name, per_box, on_top) in [("wedge", 2, 12), ("pyramid", 6, 6)] {
        let mesh = inline_box(name);
        assert_eq!((mesh.n_cells(), faces(&mesh, "6").len()), (12 * per_box, on_top));
        assert_close(volume(mesh.maps()), 6.0, 1e-13);
        let in_groups: usize = mesh.boundaries().iter().map(|side| side.faces.len()).sum();
        assert_eq!(in_groups, mesh.exterior_faces().len());
    }
}

#[test]
fn results_leave_out_the_padding_and_halve_curved_pyramids() {
    for (name, degree) in [("p1_mfem_nodes.mesh", 1), ("p2_vtk.vtu", 2), ("p5_gmsh.msh", 5)] {
        let mesh = mixed(name);
        let shapes = mesh.shapes();
        let stride = 2 * shapes.largest().n_points(degree + 1);
        let is_used = |k: &usize| k % stride < 2 * shapes.of(k / stride).n_points(degree + 1);
        let values: Vec<_> = (0..7 * stride).map(|k| k as f64).collect();
        let fields = [VtuField { name: "u", components: 2, values: &values }];
        let cell_fields = [VtuField { name: "material", components: 1, values: &values[..7] }];
        let results = VtuResults::new(mesh.maps(), degree, &fields, &cell_fields).unwrap();
        let mut file = Vec::new();
        let mut append = |piece: &[u8]| {
            file.extend_from_slice(piece);
            Ok(())
        };
        results.write(&mut append).unwrap();
        assert_eq!(file.len(), results.bytes());
        let used = (0..values.len()).filter(is_used).flat_map(|k| values[k].to_ne_bytes());
        let used: Vec<_> = used.collect();
        assert!(file.windows(used.len()).any(|window| window == used));

        let copy = read(&file);
        assert_bent(copy.maps());
        assert_close(volume(copy.maps()), 2.5, 1e-11);
        let pyramid = figures(&mesh).iter().position(|&figure| figure == Figure::Pyramid).unwrap();
        assert_eq!(cells(&copy, &pyramid.to_string()).len(), degree.min(2));
    }
}
