//! `sumfac verify` and `sumfac bench`.

mod includes;

use serde_json::Value;

use crate::support::process::{Served, run, sumfac};

const OPERATOR_KEYS: &str = "apply,diagonal,volume,quadrature_points";
const SMALL_CASE: &str = "tests/data/operator/2d_p3_advection.json";

pub fn cases_in(folder: &str) -> Vec<std::path::PathBuf> {
    std::fs::read_dir(format!("tests/data/{folder}"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect()
}

/// Whether the command succeeded, and the one JSON object that it printed.
pub fn json(command: &mut std::process::Command) -> (bool, Value) {
    let (succeeded, output, log) = run(command.arg("--json"));
    (succeeded, serde_json::from_str(&output).expect(&log))
}

fn failures(report: &Value) -> Vec<&Value> {
    report["checks"].as_array().unwrap().iter().filter(|check| check["passed"] == false).collect()
}

#[test]
fn verify_passes_the_operator_cases() {
    let (succeeded, report) = json(sumfac(&["verify"]).args(cases_in("operator")));
    assert!(succeeded && report["passed"] == 244, "{:?}", failures(&report));
}

#[test]
fn verify_passes_the_contraction_cases() {
    let (succeeded, report) = json(sumfac(&["verify"]).args(cases_in("contraction")));
    assert!(succeeded && report["passed"] == 11, "{:?}", failures(&report));
}

#[test]
fn verify_passes_the_mesh_quality_cases() {
    let (succeeded, report) = json(sumfac(&["verify"]).args(cases_in("mesh_quality")));
    assert!(succeeded && report["passed"] == 100, "{:?}", failures(&report));
}

#[test]
fn the_mesh_quality_benchmark_checks_its_answers() {
    let flags = ["bench", "tmop", "--points", "4e3", "--seconds", "0.01", "--stored"];
    let (succeeded, report) = json(&mut sumfac(&flags));
    assert!(succeeded && report["gpoints_per_second"].as_object().unwrap().len() == 6, "{report}");
}

#[test]
fn the_round_trip_benchmark_checks_its_answer() {
    let flags = ["bench", "round-trip", "--dofs", "1e3", "--degree", "3", "--seconds", "0.01"];
    let (succeeded, report) = json(&mut sumfac(&flags));
    assert!(succeeded && report["n_dofs"] == 1000, "{report}");
}

#[test]
fn the_other_benchmarks_run_at_a_small_size() {
    let (succeeded, report) = json(&mut sumfac(&[
        "bench",
        "contract",
        "--points",
        "2e4",
        "--nodes",
        "4",
        "--seconds",
        "0.01",
    ]));
    assert!(succeeded && report["results"].as_array().unwrap().len() == 7, "{report}");
    let (succeeded, report) = json(&mut sumfac(&[
        "bench",
        "fairness",
        "--dofs",
        "1e4",
        "--applies",
        "50",
        "--upload-bytes",
        "1MB",
    ]));
    assert!(succeeded && report["p99_seconds"].as_f64() > Some(0.0), "{report}");
}

#[test]
fn verify_fails_on_one_altered_value_or_a_check_that_it_cannot_make() {
    let (server, file) = (Served::start(&[]), tempfile::NamedTempFile::new().unwrap());
    let original: Value =
        serde_json::from_str(&std::fs::read_to_string(SMALL_CASE).unwrap()).unwrap();
    let verify = |text: String, keys: &str| {
        std::fs::write(file.path(), text).unwrap();
        let (succeeded, report) = json(
            sumfac(&[
                "verify",
                "--server",
                &server.address,
                "--assembly",
                "atomics",
                "--only",
                keys,
            ])
            .arg(file.path()),
        );
        let failed: Vec<_> = failures(&report)
            .iter()
            .map(|check| check["key"].as_str().unwrap().to_owned())
            .collect();
        assert_eq!(succeeded, failed.is_empty());
        failed
    };
    for (key, index) in [
        ("apply", "/60"),
        ("apply", "/0"),
        ("diagonal", "/60"),
        ("volume", ""),
        ("quadrature_points", "/9"),
    ] {
        let mut case = original.clone();
        let value = case.pointer_mut(&format!("/expected/{key}{index}")).unwrap();
        *value = (value.as_f64().unwrap() + 1e-9).into();
        assert_eq!(verify(case.to_string(), OPERATOR_KEYS), [key]);
    }
    let mut case = original.clone();
    case["expected"]["spectrum"] = 1.into();
    assert_eq!(verify(case.to_string(), "spectrum,volume,aply"), ["spectrum", "aply"]);
    assert_eq!(verify("{".into(), "volume"), ["file", "volume"]);
    assert!(
        verify(format!("\u{feff}{original:#}\n").replace('\n', " \r\n"), OPERATOR_KEYS).is_empty()
    );
}

#[test]
fn bench_times_every_problem_and_geometry() {
    let server = Served::start(&[]);
    let runs = [
        "apply --problem bp1 --geometry affine",
        "apply --problem bp3 --geometry quadratic --dirichlet --assembly colouring",
        "apply --problem bp5 --geometry curved --single",
        "diagonal",
        "stream --connections 2",
    ];
    for arguments in runs {
        let fixed =
            ["--degree", "3", "--dofs", "1e3", "--seconds", "0.02", "--server", &server.address];
        let (succeeded, report) = json(sumfac(&["bench"]).args(arguments.split(' ')).args(fixed));
        assert!(
            succeeded
                && report["n_dofs"] == 1000
                && report["gdofs_per_second"].as_f64() > Some(0.0),
            "{report}"
        );
        let has_burst = report["burst_gdofs_per_second"].as_f64() > Some(0.0);
        assert_eq!(has_burst, arguments.starts_with("apply"), "{report}");
    }
}

#[test]
fn asking_for_cuda_without_a_gpu_is_an_error() {
    let mut command = sumfac(&["verify", "--backend", "cuda", SMALL_CASE]);
    let (succeeded, output, log) = run(command.env("CUDA_VISIBLE_DEVICES", ""));
    assert!(!succeeded && output.is_empty() && log.contains("no usable NVIDIA GPU"), "{log}");
}
