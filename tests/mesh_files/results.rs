//! Finding points, and writing results.

use sumfac::element::hypercube::cube;
use sumfac::formats::{VtuField, VtuResults, write_npy};
use sumfac::mesh::{BoxMesh, CellMaps, Mesh, locate};

use crate::checks::*;
use crate::sampling::at;

fn bent_box(dim: usize) -> Mesh {
    let shape =
        BoxMesh { geometry_degree: 3, bend: 0.1, distortion: 0.1, ..BoxMesh::unit(vec![3; dim]) };
    Mesh::from_box(&shape).unwrap()
}

#[test]
fn points_are_found_inside_cells_and_on_their_faces() {
    let elbow = read(fixture("elbow_hex64_v22_binary.msh")).maps().clone();
    let moved = |place: fn(&f64) -> f64| {
        CellMaps::new(elbow.elements().clone(), elbow.nodes().iter().map(place).collect()).unwrap()
    };
    let meshes = [
        (bent_box(1).maps().clone(), 1e-12),
        (read(fixture("plate_hole_quad16_v41_binary.msh")).maps().clone(), 1e-12),
        (moved(|x| x * 1e-6), 1e-18),
        (moved(|x| x + 1e6), 1e-8),
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for (maps, tolerance) in meshes {
        let mut points = Vec::new();
        for cell in (0..maps.n_cells()).cycle().take(1000) {
            let reference = [(); 3].map(|()| (1.5 * random.f64() - 0.25).clamp(0.0, 1.0));
            points.extend(&at(&maps, cell, &reference).position[..maps.dim()]);
        }
        for (found, point) in locate(&maps, &points).into_iter().zip(points.chunks(maps.dim())) {
            let (cell, reference) = found.unwrap();
            assert!(reference.iter().all(|x| (0.0..=1.0).contains(x)));
            let position = at(&maps, cell as usize, &reference).position;
            assert!(point.iter().zip(position).all(|(a, b)| (a - b).abs() < tolerance));
        }
    }
}

#[test]
fn points_outside_are_found_only_within_the_tolerance() {
    let points = [1.0 + 1e-8, 0.4, 1.001, 0.4, f64::NAN, 0.4, f64::INFINITY, 0.0];
    let found: Vec<_> = locate(bent_box(2).maps(), &points).iter().map(Option::is_some).collect();
    assert_eq!(found, [true, false, false, false]);
}

#[test]
fn a_vtu_file_holds_the_curved_cells_and_their_fields() {
    for (dim, degree) in [(1, 3), (2, 4), (3, 3), (3, 5)] {
        let mesh = bent_box(dim);
        let maps = mesh.maps();
        let values: Vec<_> =
            (0..2 * maps.n_cells() * cube(degree + 1, dim)).map(|i| i as f64).collect();
        let on_points = VtuField { name: "<u> & \"v\"", components: 2, values: &values };
        let on_cells =
            VtuField { name: "material", components: 1, values: &values[..maps.n_cells()] };
        let mut file = Vec::new();
        let (fields, cell_fields) = ([on_points], [on_cells]);
        let results = VtuResults::new(maps, degree, &fields, &cell_fields).unwrap();
        let mut append = |piece: &[u8]| {
            file.extend_from_slice(piece);
            Ok(())
        };
        results.write(&mut append).unwrap();
        assert_eq!(file.len(), results.bytes());
        let holds = |part: &[u8]| file.windows(part.len()).any(|window| window == part);
        assert!(holds(b"Name=\"&lt;u&gt; &amp; &quot;v&quot;\" NumberOfComponents=\"2\""));
        assert!(holds(&values.iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>()));
        let copy = read(&file);
        assert_eq!(cells(&copy, "2"), [2]);
        for cell in 0..maps.n_cells() {
            let [ours, read] =
                [maps, copy.maps()].map(|maps| at(maps, cell, &[0.1, 0.7, 0.4]).position);
            (0..dim).for_each(|d| assert_close(read[d], ours[d], 1e-12));
        }
        assert_refused(
            VtuResults::new(maps, degree + 1, &[on_points], &[]).map(drop),
            &["<u>", "for each point"],
        );
        for name in ["", "a\nb", "heat\u{ffff}", "\u{fffe}"] {
            let fields = [VtuField { name, ..on_points }];
            assert_refused(VtuResults::new(maps, degree, &fields, &[]).map(drop), &["XML"]);
        }
        assert!(
            results.write(&mut |_| Err(sumfac::Error::Internal("full".into()))).is_err(),
            "a full disk is reported"
        );
    }
}

#[test]
fn an_npy_file_has_its_shape() {
    let (values, mut file) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.5], Vec::new());
    write_npy(&values, &[2, 3], &mut file).unwrap();
    let read = npyz::NpyFile::new(&file[..]).unwrap();
    assert_eq!((read.shape(), read.order()), (&[2, 3][..], npyz::Order::C));
    assert_eq!(read.into_vec::<f64>().unwrap(), values);
    assert_refused(write_npy(&values, &[4, 2], Vec::new()), &["[4, 2]"]);
}
