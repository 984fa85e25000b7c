//! Meshes large enough to be shared out among threads, and the short cuts that they rely on.

use sumfac::element::Quadrature;
use sumfac::formats::{MeshFormat, read_mesh, write_mesh};
use sumfac::mesh::{BoxMesh, CellMaps, GeometryClass, Mesh, check_orientation, least_determinants};

use crate::checks::{SPLIT, assert_refused, assert_same_nodes, read};

fn on_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}

fn rough_box(cells: &[usize]) -> Mesh {
    Mesh::from_box(&BoxMesh { distortion: 0.2, ..BoxMesh::unit(cells.to_vec()) }).unwrap()
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let file =
        "MFEM INLINE mesh v1.0\ntype = tet\nnx = 8\nny = 8\nnz = 7\nsx = 1\nsy = 2\nsz = 3\n";
    let build = || {
        let mesh = read_mesh(file.as_bytes(), &SPLIT).unwrap();
        let numbering = mesh.numbering(3).unwrap();
        numbering.check_against(mesh.maps(), &mesh.maps().elements().of_degree(3)).unwrap();
        (numbering.table, write_mesh(&mesh, MeshFormat::Gmsh).unwrap().bytes)
    };
    assert!(on_threads(1, build) == on_threads(3, build));
}

#[test]
fn a_box_has_as_many_nodes_as_its_file_and_its_refinement() {
    let mesh = rough_box(&[23, 20, 19]);
    let copy = read(write_mesh(&mesh, MeshFormat::Gmsh).unwrap().bytes);
    assert_same_nodes(copy.maps(), mesh.maps());
    let fine = rough_box(&[11, 10, 9]).refined(None).unwrap();
    for (mesh, n_nodes) in [(&mesh, 47 * 41 * 39), (&copy, 47 * 41 * 39), (&fine, 45 * 41 * 37)] {
        let numbering = mesh.numbering(2).unwrap();
        assert_eq!(numbering.n_nodes, n_nodes);
        numbering.check_against(mesh.maps(), &mesh.maps().elements().of_degree(2)).unwrap();
    }
}

#[test]
fn a_gmsh_file_may_break_its_lines_anywhere_and_a_fault_keeps_its_line() {
    let mesh = rough_box(&[40, 50]);
    let file = String::from_utf8(write_mesh(&mesh, MeshFormat::Gmsh).unwrap().bytes).unwrap();
    let (heading, body) = file.split_once("$Nodes").unwrap();
    let reflowed = format!("{heading}$Nodes{}", body.replace(' ', "\n"));
    assert_same_nodes(read(reflowed).maps(), mesh.maps());

    let mut lines: Vec<_> = file.lines().collect();
    let place = lines.iter().position(|&line| line == "$Elements").unwrap() + 1500;
    lines[place] = "77 1 2 3 999999";
    let refused = read_mesh(lines.join("\n").as_bytes(), &SPLIT);
    assert_refused(refused, &[&format!("line {}", place + 1), "element 77 has node 999999"]);
}

#[test]
fn comments_may_lie_among_the_coordinates_of_an_mfem_file() {
    let mesh = rough_box(&[60, 50]);
    let file = String::from_utf8(write_mesh(&mesh, MeshFormat::Mfem).unwrap().bytes).unwrap();
    assert_same_nodes(read(&file).maps(), mesh.maps());
    let mut lines: Vec<_> = file.lines().collect();
    lines.insert(lines.len() - 100, "# 1 2");
    assert_same_nodes(read(lines.join("\n")).maps(), mesh.maps());
}

#[test]
fn no_curved_cell_passes_that_is_inverted_at_a_point_of_its_rule() {
    let mut random = fastrand::Rng::with_seed(3);
    let points = Quadrature::gauss(5);
    let mut n_valid = 0;
    for case in 0..600 {
        let shape =
            BoxMesh { geometry_degree: 2 + case % 2, ..BoxMesh::unit(vec![1; 2 + case / 2 % 2]) };
        let straight = shape.maps().unwrap();
        let size = 0.5 * random.f64().powi(3);
        let moved = straight.nodes().iter().map(|x| x + size * (random.f64() - 0.5)).collect();
        let maps = CellMaps::new(straight.elements().clone(), moved).unwrap();
        if check_orientation(&maps, GeometryClass::of(&maps), &points).is_ok() {
            assert!(least_determinants(&maps, &points)[0] > 0.0, "case {case}");
            n_valid += 1;
        }
    }
    assert!((200..550).contains(&n_valid), "{n_valid} are valid");
}

#[test]
fn the_quick_bounds_on_a_straight_cell_hold() {
    let mut random = fastrand::Rng::with_seed(4);
    let cube = BoxMesh::unit(vec![1; 3]).maps().unwrap();
    let points = Quadrature::lobatto(5);
    for case in 0..2000 {
        let size = random.f64().powi(2);
        let mut nodes: Vec<_> =
            cube.nodes().iter().map(|x| x + size * (random.f64() - 0.5)).collect();
        let shear = 2.0 * random.f64();
        nodes
            .chunks_mut(3)
            .for_each(|x| x[case % 3] = 5.0 * x[case % 3] + shear * x[(case + 1) % 3]);
        let [least, most] = cube.shapes().largest().determinant_range(&nodes);
        let found =
            least_determinants(&CellMaps::new(cube.elements().clone(), nodes).unwrap(), &points)[0];
        assert!(least <= found + 1e-12 && found <= most + 1e-12, "case {case}");
    }
}
