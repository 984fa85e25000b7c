//! Materials, their ranges, derived results, and the places that messages name.

use std::fmt::Write;

use serde_json::Value;
use sumfac::client::proto::{self, Problem};
use sumfac::client::{Client, MeshFile};
use tempfile::NamedTempFile;
use tonic_types::StatusExt;

use super::{HELMHOLTZ, number, solve, two_squares};
use crate::support::assert_close;
use crate::support::process::Served;

const SOLID: &str = "degree = 2\n[physics]\nkind = \"elasticity\"\n";
const SHEET: &str = "degree = 2\n[physics]\nkind = \"elasticity\"\nplane = \"stress\"\n";
const STEEL: &str = "youngs_modulus = 100\npoisson_ratio = 0.3\n";
const PULLED: &str = "[[boundary]]\non = 1\ndirichlet = { x = 0 }\n[[boundary]]\non = 3\n\
                      dirichlet = { y = 0 }\n[[boundary]]\non = 2\ntraction = [5, 0]\n";

fn file_of(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(file.path(), text).unwrap();
    file
}

/// Unit squares on top of each other, each a region, with the node sets LEFT and RIGHT.
fn layers(count: usize) -> NamedTempFile {
    let mut deck = String::from("*NODE\n");
    for node in 0..2 * count + 2 {
        writeln!(deck, "{}, {}, {}", node + 1, node % 2, node / 2).unwrap();
    }
    for k in 0..count {
        let [a, b, c, d] = [1, 2, 4, 3].map(|corner| 2 * k + corner);
        writeln!(deck, "*ELEMENT, TYPE=CPS4, ELSET=L{k}\n{}, {a}, {b}, {c}, {d}", k + 1).unwrap();
    }
    for (name, first) in [("LEFT", 1), ("RIGHT", 2)] {
        writeln!(deck, "*NSET, NSET={name}, GENERATE\n{first}, {}, 2", 2 * count + first).unwrap();
    }
    file_of(&deck)
}

fn at(report: &Value, pointer: &str) -> f64 {
    number(report.pointer(pointer).unwrap_or_else(|| panic!("no {pointer} in {report}")))
}

#[test]
fn many_materials_may_mix_numbers_matrices_and_expressions() {
    const COUNT: usize = 1200;
    let (server, mesh) = (Served::start(&[]), layers(COUNT));
    let mut text = format!("degree = 1\n{HELMHOLTZ}");
    let mut flow = 0.0;
    for k in 0..COUNT {
        let a = k as f64 + 2.0;
        let middle = k as f64 + 0.5;
        // Each with its mean conductivity along x.
        let (value, mean) = match k % 6 {
            0 => (format!("diffusion = {a}"), a),
            1 => (format!("diffusion = [[{a}, 0], [0, 3]]"), a),
            2 => (format!("diffusion = \"{a} + {k} * y\""), a + k as f64 * middle),
            3 => (format!("diffusion = \"[[{a} * y, 0], [0, {k}]]\""), a * middle),
            4 => (format!("diffusion = \"if(y < {middle}, {a}, {a})\""), a),
            _ => (String::new(), 1.0),
        };
        writeln!(text, "[[material]]\non = \"L{k}\"\n{value}").unwrap();
        flow += mean;
    }
    text += "[[boundary]]\non = \"LEFT\"\ndirichlet = 0\n[[boundary]]\non = \"RIGHT\"\ndirichlet = 1\n\
             [[integral]]\nname = \"flow\"\nof = \"(diffusion * grad(u))[0]\"\n";
    let (_, report) = solve(&server, mesh.path(), &text);
    let found = [at(&report, "/reactions/1/value"), at(&report, "/integrals/flow")];
    assert_close(&found, &[flow, flow], 1e-10, "the flow");
}

#[test]
fn strain_and_stress_are_three_by_three_in_cells_and_on_faces() {
    let (server, mesh) = (Served::start(&[]), two_squares());
    let asked = "[[integral]]\nname = \"cells\"\n\
                 of = [\"inner(stress, strain) / 2\", \"strain[2, 2]\", \"stress[2, 2]\", \"stress = 4; stress\"]\n\
                 [[integral]]\nname = \"face\"\nboundary = 2\nof = \"dot(normal, stress * normal)\"\n";
    let cases = [
        (format!("{SHEET}{STEEL}"), [0.25, -0.03, 0.0]),
        (format!("{SHEET}youngs_modulus = 100\npoisson_ratio = 0.5\n"), [0.25, -0.05, 0.0]),
        (format!("{SHEET}lambda = 40\nmu = 40\n"), [0.25, -0.025, 0.0]),
        (format!("{SOLID}{STEEL}"), [0.25 * 0.91, 0.0, 3.0]),
    ];
    for (physics, [energy, thinning, across]) in cases {
        let (_, report) = solve(&server, mesh.path(), &format!("{physics}{PULLED}{asked}"));
        let found = ["cells/0", "cells/1", "cells/2", "cells/3", "face"]
            .map(|key| at(&report, &format!("/integrals/{key}")));
        assert_close(&found, &[energy, thinning, across, 8.0, 5.0], 1e-8, physics);
    }
}

#[test]
fn a_message_names_the_key_and_counts_columns_in_its_text() {
    let (server, mesh) = (Served::start(&[]), two_squares());
    let material = |values: &str| format!("{SHEET}{STEEL}[[material]]\non = 2\n{values}\n");
    let boundary = |values: &str| format!("{SHEET}{STEEL}{PULLED}[[boundary]]\non = 2\n{values}");
    let integral = |of: &str| format!("{SHEET}{STEEL}[[integral]]\nname = \"a\"\nof = {of}");
    let heat = |value: &str| format!("degree = 1\n{HELMHOLTZ}[[material]]\non = 1\n{value}");
    let cases = [
        (material("poisson_ratio = 0.7"), "material[0]: poisson_ratio is 0.7 in element 1"),
        (material("poisson_ratio = \"0.3 * x\""), "material[0]: poisson_ratio is 0.5"),
        (material("youngs_modulus = -1"), "material[0]: youngs_modulus is -1"),
        (material("youngs_modulus = \"sqrt(-x)\""), "material[0]: youngs_modulus is not finite"),
        (
            format!("{SOLID}youngs_modulus = 1\npoisson_ratio = 0.5"),
            "physics: poisson_ratio is 0.5",
        ),
        (format!("{SOLID}lambda = -1\nmu = 1"), "physics: lambda is -1"),
        (format!("{SOLID}lambda = 1\nmu = \"1 - x\""), "physics: mu is -0."),
        (heat("diffusion = -2"), "material[0]: diffusion is -2"),
        (heat("diffusion = [[1, 2], [2, 1]]"), "material[0]: diffusion is out of range"),
        (
            heat("diffusion = [[1, 0], [0, \"2 * k\"]]"),
            "material[0]: diffusion[1][1]: at column 5,",
        ),
        (material("youngs_modulus = \"2 * k\""), "material[0]: youngs_modulus: at column 5,"),
        (material("forcing = [0, \"2 * k\"]"), "material[0]: forcing[1]: at column 5,"),
        (boundary("pressure = \"2 * k\""), "boundary[3]: pressure: at column 5,"),
        (boundary("pressure = \"_face_term_1\""), "boundary[3]: pressure: at column 1,"),
        (boundary("robin = \"2 * k\""), "boundary[3]: robin: at column 5,"),
        (boundary("traction = [0, \"2 * k\"]"), "boundary[3]: traction[1]: at column 5,"),
        (boundary("dirichlet = [0, \"2 * k\"]"), "boundary[3]: dirichlet[1]: at column 5,"),
        (boundary("dirichlet = { y = \"2 * k\" }"), "boundary[3]: dirichlet.y: at column 5,"),
        (boundary("dirichlet = [0, 0, 0]"), "boundary[3]: dirichlet is a vector of 3"),
        (boundary("dirichlet = \"1 / y\""), "boundary[3]: dirichlet"),
        (boundary("dirichlett = { x = 0 }"), "boundary[3]: the key \"dirichlett\" on 2 is unknown"),
        (boundary("pressure = \"sqrt(-x)\""), "boundary[3]: pressure is not finite"),
        (material("forcing = [0, \"sqrt(-x)\"]"), "forcing is not finite"),
        (format!("{SHEET}{STEEL}[[boundary]]\non = 77\ndirichlet = 0"), "boundary[0]: on: "),
        (format!("{SHEET}{STEEL}[solver]\nmethod = \"foo\""), "solver.method: "),
        (format!("refine = [7]\n{SHEET}{STEEL}"), "refine[0]: "),
        (format!("quadrature_points = 30\n{SHEET}{STEEL}"), "quadrature_points is 30"),
        (integral("\"von_mises / yeild\""), "\"a\": of: at column 13,"),
        (integral("[1, \"2 * k\"]"), "\"a\": of[1]: at column 5,"),
    ];
    for (text, expected) in cases {
        let (_, report) = solve(&server, mesh.path(), &text);
        let said = report["error"].as_str().unwrap_or_default();
        assert!(said.contains(expected), "{expected}: {report}");
    }
}

#[test]
fn a_flat_corner_makes_no_peak() {
    let server = Served::start(&[]);
    // The angle at (1, 0) is 179.8 degrees. Every node of the one cell is held.
    let mesh = file_of(
        "MFEM mesh v1.0\ndimension\n2\nelements\n1\n1 3 0 1 2 3\nboundary\n0\n\
         vertices\n4\n2\n0 0\n1 -0.002\n2 0\n1 1\n",
    );
    let held = |value: &str| {
        let physics = SHEET.replace("degree = 2", "degree = 1");
        let text =
            format!("{physics}{STEEL}[[boundary]]\non = \"all\"\ndirichlet = [{value:?}, 0]");
        at(&solve(&server, mesh.path(), &text).1, "/peak_von_mises")
    };
    let even = held("x");
    assert_close(&[even], &[100.0 / 0.91 * 0.79f64.sqrt()], 1e-9, "an even stretch");
    // The strain is within 2% of that, but 5 in the corner.
    assert_close(&[held("x + 0.01 * (x - 1)^2")], &[even], 0.03, "a nearly even one");
}

#[tokio::test]
async fn the_rust_client_runs_a_study_and_gets_the_field_at_fault() {
    let (server, mesh) = (Served::start(&[]), two_squares());
    let client = Client::connect(&server.address, Default::default()).await.unwrap();
    let session = client.open_session().await.unwrap();
    let text = format!("mesh = \"m\"\nrefine = [2]\n{SHEET}{STEEL}{PULLED}");
    let mut problem = Problem::from_toml(&text).unwrap();
    let file = MeshFile::read(mesh.path()).unwrap();
    session.create_problem_mesh(&mut problem, &file).await.unwrap();
    let (mut model, study) = (problem.model.unwrap(), problem.study.unwrap());
    let report = session.run_study(model.clone(), study.clone(), drop).await.unwrap();
    let found = [report.peak_von_mises.unwrap(), report.reactions[0].value[0]];
    assert_close(&found, &[5.0, -5.0], 1e-8, "the pull");

    let values = [("poisson_ratio".into(), "0.7".into())].into();
    model.material.push(proto::Material { on: vec!["2".into()], values });
    let refusal = session.run_study(model, study, drop).await.unwrap_err();
    let violations = refusal.get_details_bad_request().unwrap().field_violations;
    assert_eq!(violations[0].field, "material[0].poisson_ratio");
    assert_eq!(session.contents().await.unwrap().setups.len(), 1);

    let sheet = |plane_stress| proto::Elasticity {
        youngs_modulus: "1".into(),
        poisson_ratio: "0.5".into(),
        plane_stress,
        ..Default::default()
    };
    let setup = report.setup.unwrap().id;
    for is_sheet in [true, false] {
        let request = proto::CreateOperatorRequest::new(&setup, sheet(is_sheet));
        assert_eq!(session.create_operator(request).await.is_ok(), is_sheet);
    }
}
