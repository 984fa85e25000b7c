//! Node numbers are right however cells meet.

use std::f64::consts::TAU;

use sumfac::element::Quadrature;
use sumfac::element::hypercube::{cube, digit};
use sumfac::mesh::{BoxMesh, GeometryClass, Mesh, check_orientation};
use sumfac::space::ContinuousNodes;

use crate::checks::*;
use crate::poisson::solve;
use crate::sampling::{measure, on_face, volume};

/// Two bent hexahedra. The second lists its corners under one of the cube's 48 symmetries.
fn two_hexahedra(axes: [usize; 3], flips: usize) -> Mesh {
    let mut random = fastrand::Rng::with_seed(5);
    let lattice = (0..12).flat_map(|i| [i % 3, i / 3 % 2, i / 6]);
    let vertices: Vec<_> = lattice.map(|x| f64::from(x) + 0.2 * random.f64()).collect();
    let vertex = |corner: usize| {
        (digit(corner, 2, 0) + 3 * digit(corner, 2, 1) + 6 * digit(corner, 2, 2)) as u32
    };
    let turned = |corner| (0..3).map(|d| digit(corner, 2, d) << axes[d]).sum::<usize>() ^ flips;
    let cells: Vec<_> =
        (0..8).map(vertex).chain((0..8).map(|corner| 1 + vertex(turned(corner)))).collect();
    from_arrays(3, &vertices, &cells, &[4, 9]).unwrap()
}

#[test]
fn two_hexahedra_agree_in_all_rotations_and_reflections() {
    let plain = two_hexahedra([0, 1, 2], 0);
    let energy = |mesh: &Mesh, degree| solve(mesh, degree, 0.0, |_| 1.0).integral;
    for axes in [[0, 1, 2], [1, 2, 0], [2, 0, 1], [1, 0, 2], [0, 2, 1], [2, 1, 0]] {
        for flips in 0..8 {
            let mesh = two_hexahedra(axes, flips);
            assert_close(volume(mesh.maps()), volume(plain.maps()), 1e-13);
            assert_eq!((mesh.exterior_faces().len(), cells(&mesh, "9")), (10, vec![1]));
            for degree in 1..=3 {
                assert_eq!(
                    ContinuousNodes::new(&mesh, degree).unwrap().true_dofs,
                    (2 * degree + 1) * cube(degree + 1, 2)
                );
                assert_close(energy(&mesh, degree), energy(&plain, degree), 1e-11);
            }
            assert_continuous(&mesh, 4, no_images);
            [0, 1].into_iter().for_each(|cell| {
                assert_continuous(&mesh.refined(Some(&[cell])).unwrap(), 3, no_images)
            });
        }
    }
}

#[test]
fn every_degree_puts_each_node_in_one_place() {
    let mesh = two_hexahedra([2, 0, 1], 3).refined(Some(&[1])).unwrap();
    for degree in 1..=15 {
        let continuous = ContinuousNodes::new(&mesh, degree).unwrap();
        continuous
            .numbering
            .check_against(mesh.maps(), &mesh.maps().elements().of_degree(degree))
            .unwrap();
        assert_eq!(
            continuous.true_dofs,
            cube(degree + 1, 3) + 2 * degree * cube(2 * degree + 1, 2)
        );
        assert_continuous(&mesh, degree, no_images);
    }
}

#[test]
fn seventy_cells_share_a_vertex() {
    let rim = (0..140).flat_map(|i| {
        let (sin, cos) = (TAU * f64::from(i) / 140.0).sin_cos();
        [cos, sin].map(|x| x * f64::from(1 + i % 2))
    });
    let cells: Vec<_> = (0..70).flat_map(|i| [140, 2 * i, (2 * i + 2) % 140, 2 * i + 1]).collect();
    let mesh = from_arrays(2, &rim.chain([0.0; 2]).collect::<Vec<_>>(), &cells, &[]).unwrap();
    assert_eq!(ContinuousNodes::new(&mesh, 2).unwrap().true_dofs, 141 + 210 + 70);
    assert_continuous(&mesh, 3, no_images);
}

#[test]
fn a_fold_is_not_mistaken_for_a_mirrored_cell() {
    let mesh = from_arrays(1, &[0.0, 2.0, 1.0, 3.0], &[0, 1, 1, 2, 2, 3], &[]).unwrap();
    assert_refused(
        check_orientation(mesh.maps(), GeometryClass::Affine, &Quadrature::gauss(1)),
        &["cell 1 is inverted"],
    );
}

#[test]
fn a_box_names_its_sides() {
    for dim in 1..=3 {
        let shape = BoxMesh { distortion: 0.2, ..BoxMesh::unit([4, 1, 3][..dim].to_vec()) };
        let mesh = Mesh::from_box(&shape).unwrap();
        for (side, name) in
            ["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"][..2 * dim].iter().enumerate()
        {
            let named = faces(&mesh, name);
            assert_eq!(named, faces(&mesh, &(side + 1).to_string()));
            assert_close(measure(mesh.maps(), &named), 1.0, 1e-13);
            for &face in &named {
                let middle = on_face(mesh.maps(), face, Quadrature::gauss(1))[0].position;
                assert_close(middle[side / 2], (side % 2) as f64, 1e-14);
            }
        }
        assert_eq!(mesh.refined(Some(&[])).unwrap().exterior_faces(), mesh.exterior_faces());
        assert_eq!(ContinuousNodes::new(&mesh, 5).unwrap().true_dofs as u128, shape.n_nodes(5));
    }
}

#[test]
fn numbers_follow_space_and_not_the_order_of_cells() {
    let n = 32;
    let vertices: Vec<_> =
        (0..(n + 1) * (n + 1)).flat_map(|i| [i % (n + 1), i / (n + 1)]).map(f64::from).collect();
    let mut firsts: Vec<_> = (0..n * n).map(|cell| cell + cell / n).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut firsts);
    let cells: Vec<_> =
        firsts.iter().flat_map(|first| [0, 1, n + 1, n + 2].map(|step| first + step)).collect();
    let mesh = from_arrays(2, &vertices, &cells, &[]).unwrap();
    assert_eq!(mesh.maps().cell(7)[..2], vertices[2 * firsts[7] as usize..][..2]);
    let numbering = ContinuousNodes::new(&mesh, 2).unwrap().numbering;
    for block in numbering.locality_order().chunks(16) {
        let mut nodes: Vec<_> =
            block.iter().flat_map(|&cell| numbering.cell(cell as usize)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        assert_eq!(nodes.len(), 9 * 9, "sixteen cells in a row make a square");
    }
}
