//! What the tests share.

use std::path::PathBuf;

use sumfac::element::{Figure, Quadrature};
use sumfac::formats::{ReadOptions, read_mesh};
use sumfac::mesh::{CellMaps, CellShapes, Face, Mesh, locate};
use sumfac::space::ContinuousNodes;

use crate::poisson::expansions;
use crate::sampling::{Vector, dot, on_face, shapes};

pub const PLAIN: ReadOptions = ReadOptions { split_simplices: false, max_bytes: 1 << 28 };
pub const SPLIT: ReadOptions = ReadOptions { split_simplices: true, ..PLAIN };

pub fn folder() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/data/meshes"].iter().collect()
}

pub fn shared_folder() -> PathBuf {
    std::env::var("SUMFAC_SHARED_MESHES").expect("SUMFAC_SHARED_MESHES names a folder").into()
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(folder().join(name)).unwrap()
}

pub fn read(bytes: impl AsRef<[u8]>) -> Mesh {
    read_mesh(bytes.as_ref(), &PLAIN).unwrap()
}

/// Of segments, quadrilaterals or hexahedra.
pub fn from_arrays(
    dim: usize,
    vertices: &[f64],
    cells: &[u32],
    regions: &[u32],
) -> sumfac::Result<Mesh> {
    let shapes = CellShapes::uniform(Figure::cube(dim).reference(), cells.len() >> dim);
    Mesh::from_arrays(&shapes, vertices, cells, regions)
}

pub fn faces(mesh: &Mesh, group: &str) -> Vec<Face> {
    mesh.select_faces(&[group.to_owned()]).unwrap()
}

pub fn cells(mesh: &Mesh, group: &str) -> Vec<u32> {
    mesh.select_cells(&[group.to_owned()]).unwrap()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found} is not {expected}");
}

#[track_caller]
pub fn assert_same_nodes(found: &CellMaps, expected: &CellMaps) {
    let shape = |maps: &CellMaps| (maps.shapes().clone(), maps.degree());
    assert_eq!(shape(found), shape(expected));
    let size = expected.nodes().iter().fold(0.0, |most, x| x.abs().max(most));
    let gap = found
        .nodes()
        .iter()
        .zip(expected.nodes().iter())
        .fold(0.0, |most, (a, b)| (a - b).abs().max(most));
    assert!(gap <= 1e-12 * size, "a node has moved by {gap:e}");
}

#[track_caller]
pub fn assert_refused<T>(result: sumfac::Result<T>, words: &[&str]) {
    let Err(sumfac::Error::Invalid(text)) = result else { panic!("not refused for {words:?}") };
    assert!(
        words.iter().all(|word| text.to_string().contains(word)),
        "{text:?} lacks some of {words:?}"
    );
}

/// The grid has just one warning, and it has these words.
#[track_caller]
pub fn assert_warns(mesh: &Mesh, words: &[&str]) {
    let [text] = mesh.warnings() else { panic!("{:?} for {words:?}", mesh.warnings()) };
    assert!(words.iter().all(|word| text.contains(word)), "{text:?} lacks some of {words:?}");
}

/// A deck of two unit cubes along x, whose nodes are numbered from 1 with x fastest.
pub fn two_cubes() -> String {
    let node = |i: usize| format!("{}, {}, {}, {}\n", i + 1, i % 3, i / 3 % 2, i / 6);
    format!(
        "*NODE\n{}*ELEMENT, TYPE=C3D8, ELSET=BODY\n\
         1, 1, 2, 5, 4, 7, 8, 11, 10\n2, 2, 3, 6, 5, 8, 9, 12, 11\n",
        (0..12).map(node).collect::<String>()
    )
}

/// Checks, by geometry alone, that a random field of the space has no jump at any face that is
/// not exterior. `images` gives the places that are periodic copies of one outside the mesh.
pub fn assert_continuous(mesh: &Mesh, degree: usize, images: impl Fn(Vector) -> Vec<Vector>) {
    const STEP: f64 = 2e-5;
    let (maps, continuous) = (mesh.maps(), ContinuousNodes::new(mesh, degree).unwrap());
    let mut random = fastrand::Rng::with_seed(degree as u64);
    let free: Vec<_> = (0..continuous.numbering.n_nodes).map(|_| random.f64()).collect();
    let sum = |terms: &Vec<(usize, f64)>| terms.iter().map(|&(node, w)| w * free[node]).sum();
    let field: Vec<f64> = expansions(&continuous).iter().map(sum).collect();
    let value = |cell: u32, reference: Vector| -> f64 {
        let shapes = shapes(degree, &reference[..maps.dim()]);
        let nodes = continuous.numbering.cell(cell as usize);
        nodes.iter().zip(shapes).map(|(&node, shape)| field[node as usize] * shape.0).sum()
    };

    let exterior = mesh.exterior_faces();
    let sides = |cell| (0..2 * maps.dim() as u8).map(move |side| Face { cell, side });
    let inner = (0..maps.n_cells() as u32)
        .flat_map(sides)
        .filter(|face| exterior.binary_search(face).is_err());
    let (mut expected, mut beyond) = (Vec::new(), Vec::new());
    for face in inner {
        for point in on_face(maps, face, Quadrature::samples(vec![0.13, 0.71])) {
            let normal = point.normals[usize::from(face.side / 2)];
            let outwards =
                (f64::from(face.side % 2) - 0.5) * point.determinant / dot(normal, normal);
            let outside = [0, 1, 2].map(|d| point.position[d] + STEP * outwards * normal[d]);
            let places = [vec![outside], images(outside)].concat();
            expected.push((face, value(face.cell, point.reference), places.len()));
            beyond.extend(places.iter().flat_map(|place| &place[..maps.dim()]));
        }
    }
    let mut found = locate(maps, &beyond).into_iter();
    for (face, expected, n_places) in expected {
        let places: Vec<_> = found.by_ref().take(n_places).flatten().collect();
        let &(cell, reference) =
            places.first().unwrap_or_else(|| panic!("no cell beyond {face:?}"));
        let jump = (value(cell, reference) - expected).abs();
        assert!(
            jump < 100.0 * STEP * degree as f64,
            "a jump of {jump} at {face:?}, degree {degree}"
        );
    }
}

pub fn no_images(_: Vector) -> Vec<Vector> {
    Vec::new()
}

/// The copies of a place under the periods of the unit box.
pub fn unit_images(place: Vector) -> Vec<Vector> {
    vec![place.map(|x| x.rem_euclid(1.0))]
}

/// The name and content of each small file.
pub fn small_files() -> Vec<(String, Vec<u8>)> {
    let bent = std::fs::read_dir(folder().join("bent")).unwrap();
    let bent = bent.map(|entry| format!("bent/{}", entry.unwrap().file_name().display()));
    let mut names: Vec<_> = bent.filter(|name| !name.ends_with(".json")).collect();
    names.sort();
    names.push("assembly.inp".into());
    names.into_iter().map(|name| (name.clone(), fixture(&name))).collect()
}

/// The name and content of each file of a body that has cells of every shape.
pub fn mixed_files() -> Vec<(String, Vec<u8>)> {
    let entries = std::fs::read_dir(folder().join("mixed")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    let names = names.into_iter().map(|name| name.into_string().unwrap());
    names.map(|name| (name.clone(), fixture(&format!("mixed/{name}")))).collect()
}

/// A text MSH 2.2 file, from the lines of its nodes and elements without their numbers.
pub fn gmsh(nodes: &[&str], elements: &[&str]) -> String {
    let section = |name: &str, lines: &[&str]| {
        let numbered: String =
            lines.iter().zip(1..).map(|(line, i)| format!("{i} {line}\n")).collect();
        format!("${name}\n{}\n{numbered}$End{name}\n", lines.len())
    };
    format!(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n{}{}",
        section("Nodes", nodes),
        section("Elements", elements)
    )
}

/// The corners of two unit squares side by side: the lower row, and then the upper.
pub const TWO_SQUARES: [&str; 6] = ["0 0 0", "1 0 0", "2 0 0", "0 1 0", "1 1 0", "2 1 0"];
