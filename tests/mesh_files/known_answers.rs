//! Files whose counts, measures and solutions another library has worked out.

use std::path::Path;

use serde_json::Value;
use sumfac::formats::read_mesh;
use sumfac::mesh::{GeometryClass, Mesh, check_orientation};
use sumfac::space::ContinuousNodes;

use crate::checks::{
    PLAIN, assert_close, assert_continuous, assert_refused, faces, folder, no_images, read,
    shared_folder,
};
use crate::poisson::solve;
use crate::sampling::{Vector, measure, volume, volume_by};
use sumfac::element::Quadrature;

#[test]
fn the_projects_files_give_their_answers() {
    check_folder(&folder());
}

#[test]
#[ignore = "needs the shared meshes"]
fn the_shared_files_give_their_answers() {
    check_folder(&shared_folder());
}

fn check_folder(folder: &Path) {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(!list(&expected["meshes"]).is_empty());
    for expected in list(&expected["meshes"]) {
        println!("{}", expected["file"]);
        let bytes = std::fs::read(folder.join(expected["file"].as_str().unwrap())).unwrap();
        if let Some(cause) = expected["refuse"].as_str() {
            // The list has no answers for simplices.
            match cause {
                "tetrahedra" => assert_eq!(read(bytes).shapes().largest().figure().plural(), cause),
                _ => assert_refused(read_mesh(&bytes, &PLAIN), &[cause]),
            }
            continue;
        }
        let mesh = read(bytes);
        assert_eq!(mesh.warnings(), [""; 0]);
        check_geometry(&mesh, expected);
        check_groups(&mesh, expected);
        for (degree, values) in expected["degrees"].as_object().unwrap() {
            check_solution(&mesh, degree.parse().unwrap(), expected["forcing"].as_str(), values);
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn real(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn check_geometry(mesh: &Mesh, expected: &Value) {
    let maps = mesh.maps();
    assert_eq!(expected["dim"], maps.dim());
    assert_eq!(expected["n_cells"], maps.n_cells());
    assert_eq!(expected["geometry_degree"], maps.degree());
    assert_eq!(expected["exterior_faces"], mesh.exterior_faces().len());
    assert_close(volume(maps), real(&expected["volume"]), 1e-10);
    check_orientation(maps, GeometryClass::of(maps), &Quadrature::gauss(1)).unwrap();
    let continuous = ContinuousNodes::new(mesh, 4).unwrap();
    let name = expected["file"].as_str().unwrap();
    assert_eq!(continuous.wraps, name.contains("periodic"));
    assert_eq!(mesh.has_rotated_periodicity(), name.contains("sector"));
    if !continuous.wraps {
        assert_continuous(mesh, 4, no_images);
    }
}

fn check_groups(mesh: &Mesh, expected: &Value) {
    let key = |group: &Value| group["name"].as_str().map_or(group["id"].to_string(), str::to_owned);
    let same = |group: &Value, id: Option<u32>, name: &Option<String>| {
        group["id"].as_u64() == id.map(u64::from) && group["name"].as_str() == name.as_deref()
    };
    for group in list(&expected["regions"]) {
        assert!(mesh.regions().iter().any(|region| same(group, region.id, &region.name)));
        assert_eq!(group["cells"], mesh.select_cells(&[key(group)]).unwrap().len());
    }
    let (exterior, mut tagged) = (mesh.exterior_faces(), Vec::new());
    for group in list(&expected["boundaries"]) {
        assert!(mesh.boundaries().iter().any(|boundary| same(group, boundary.id, &boundary.name)));
        let faces = faces(mesh, &key(group));
        assert_eq!(group["faces"], faces.len());
        assert_eq!(
            group["interior_faces"],
            faces.iter().filter(|face| !exterior.contains(face)).count()
        );
        assert_close(measure(mesh.maps(), &faces), real(&group["measure"]), 1e-6);
        tagged.extend(faces);
    }
    assert_eq!(
        expected["untagged_exterior_faces"],
        exterior.iter().filter(|face| !tagged.contains(face)).count()
    );
    // A deck has more sets than the answers list.
    if !expected["file"].as_str().unwrap().ends_with(".inp") {
        assert_eq!(mesh.regions().len(), list(&expected["regions"]).len());
        assert_eq!(mesh.boundaries().len(), list(&expected["boundaries"]).len());
    }
}

fn check_solution(mesh: &Mesh, degree: usize, forcing: Option<&str>, expected: &Value) {
    let waves = waves(forcing.unwrap_or("1"));
    let solution = solve(mesh, degree, f64::from(forcing.is_some()), waves);
    assert_eq!(expected["true_dofs"], solution.true_dofs);
    assert_eq!(expected["free_dofs"], solution.free_dofs);
    assert_close(volume_by(mesh.maps(), degree + 2), real(&expected["volume"]), 1e-10);
    match forcing {
        Some(_) => {
            assert_close(solution.integral_of_square, real(&expected["integral_u_squared"]), 1e-10)
        }
        None => assert_close(solution.integral, real(&expected["integral_u"]), 1e-10),
    }
}

/// Reads `1 + 9*sin(0.4 + 3*x - 3*y) + ...`.
fn waves(text: &str) -> impl Fn(Vector) -> f64 {
    let text = text.replace(" - ", " + -");
    let number = |text: &str| text.trim().parse::<f64>().unwrap();
    let wave = |text: &str| {
        let (height, phase) = text.trim_start_matches(" + ").split_once("*sin(").unwrap();
        let factor = |axis| {
            phase.split('+').find_map(|term| term.trim().strip_suffix(axis)).map_or(0.0, number)
        };
        (number(height), number(phase.split('+').next().unwrap()), ["*x", "*y", "*z"].map(factor))
    };
    let waves: Vec<_> = text.strip_prefix('1').unwrap().split_terminator(')').map(wave).collect();
    move |x| {
        1.0 + waves
            .iter()
            .map(|&(height, phase, k)| height * (phase + crate::sampling::dot(k, x)).sin())
            .sum::<f64>()
    }
}
