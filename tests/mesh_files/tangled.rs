//! A tangled mesh is read as it is, so that optimisation can untangle it.

use sumfac::formats::{MeshFormat, write_mesh};
use sumfac::mesh::{BoxMesh, CellMaps, Mesh};

use crate::checks::*;
use crate::sampling::at;
use sumfac::element::{Element, Figure};

/// A box of three cells a side, with one inner vertex dragged far past its neighbours.
fn tangled_box(dim: usize, geometry_degree: usize) -> Mesh {
    let mesh = Mesh::from_box(&BoxMesh { geometry_degree, ..BoxMesh::unit(vec![3; dim]) }).unwrap();
    let mut nodes = mesh.maps().nodes().into_owned();
    for node in nodes.chunks_mut(dim) {
        let hat: f64 = node.iter().map(|x| (1.0 - (3.0 * x - 1.0).abs()).max(0.0)).product();
        node[0] += 3.0 * hat;
    }
    let maps = CellMaps::new(mesh.maps().elements().clone(), nodes).unwrap();
    assert!((0..maps.n_cells()).any(|cell| at(&maps, cell, &[0.5; 3]).determinant < 0.0));
    mesh.with_maps(maps).unwrap()
}

#[test]
fn written_files_stay_tangled() {
    for (dim, degree) in [(1, 1), (2, 1), (2, 3), (3, 1), (3, 2), (3, 3)] {
        let mesh = tangled_box(dim, degree);
        for format in [MeshFormat::Gmsh, MeshFormat::Mfem, MeshFormat::Vtu] {
            let copy = read(write_mesh(&mesh, format).unwrap().bytes);
            assert_same_nodes(copy.maps(), mesh.maps());
            assert_eq!(copy.boundaries(), mesh.boundaries());
        }
    }
}

#[test]
fn a_twisted_cell_is_not_taken_for_the_edge_order_of_vtk_8() {
    let mesh = tangled_box(3, 2);
    let mut file = write_mesh(&mesh, MeshFormat::Vtu).unwrap().bytes;
    let mark = file.windows(4).position(|window| window == b"vtk8").unwrap();
    file[mark..][..4].copy_from_slice(b"none");
    assert_same_nodes(read(file).maps(), mesh.maps());

    let cube =
        Mesh::from_box(&BoxMesh { geometry_degree: 2, ..BoxMesh::unit(vec![1; 3]) }).unwrap();
    let mut nodes = cube.maps().nodes().into_owned();
    nodes[3 * 15] = 1.5;
    let maps = CellMaps::new(cube.maps().elements().clone(), nodes).unwrap();
    let cube = cube.with_maps(maps).unwrap();
    assert_same_nodes(read(write_mesh(&cube, MeshFormat::Vtu).unwrap().bytes).maps(), cube.maps());
}

#[test]
fn the_other_readers_do_not_turn_an_inverted_cell() {
    // The first of two squares is folded over, and the second covers it.
    let nodes = ["0 0 0", "-0.5 0 0", "2 0 0", "0 1 0", "-0.5 1 0", "2 1 0"];
    let expected =
        [0.0, 0.0, -0.5, 0.0, 0.0, 1.0, -0.5, 1.0, -0.5, 0.0, 2.0, 0.0, -0.5, 1.0, 2.0, 1.0];
    let numbered =
        nodes.iter().zip(1..).map(|(node, i)| format!("{i}, {}\n", node.replace(' ', ", ")));
    let files = [
        gmsh(&nodes, &["3 0 1 2 5 4", "3 0 2 3 6 5"]),
        format!(
            "*NODE\n{}*ELEMENT, TYPE=CPS4\n1, 1, 2, 5, 4\n2, 2, 3, 6, 5\n",
            numbered.collect::<String>()
        ),
        format!(
            "# vtk DataFile Version 3.0\nfold\nASCII\nDATASET UNSTRUCTURED_GRID\n\
             POINTS 6 double\n{}\n\
             CELLS 2 10\n4 0 1 4 3\n4 1 2 5 4\nCELL_TYPES 2\n9 9\n",
            nodes.join("\n")
        ),
    ];
    for file in files {
        assert_same_nodes(
            read(file).maps(),
            &CellMaps::uniform(
                &Element::lobatto(Figure::Quadrilateral.reference(), 1),
                expected.to_vec(),
            )
            .unwrap(),
        );
    }
}
