//! Finding NVRTC, and choosing it for the driver and the card. The program and NVRTC are real, and
//! the driver is `tests/data/driver.c`. SUMFAC_NVRTC_PATH must name a folder with both wheels.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

const WHEEL_12: &str = "nvidia/cuda_nvrtc/lib";
const WHEEL_13: &str = "nvidia/cu13/lib";

/// A machine that has a driver, and whatever a test installs.
struct Machine(TempDir);

/// How `sumfac serve` fared.
struct Start {
    error: Option<String>,
    log: String,
}

impl Machine {
    fn new() -> Self {
        let machine = Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/driver.c");
        let driver = machine.new_file("driver/libcuda.so.1");
        let cc = Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&driver).status();
        assert!(cc.unwrap().success());
        symlink(&driver, driver.with_extension("")).unwrap();
        machine.install_program("cargo/bin/sumfac");
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn new_file(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.path(name)
    }

    fn install_program(&self, name: &str) {
        fs::hard_link(env!("CARGO_BIN_EXE_sumfac"), self.new_file(name)).unwrap();
    }

    fn install_wheel(&self, packages: &str, wheel: &str) {
        symlink(real(wheel), self.new_file(&format!("{packages}/{wheel}"))).unwrap();
    }

    fn command(&self, program: &str, version: u32, cards: &str) -> Command {
        let mut command = Command::new(self.path(program));
        command
            .args(["serve", "--json", "--listen", "127.0.0.1:0"])
            .env_clear()
            .env("HOME", self.path("home"))
            .env("LD_LIBRARY_PATH", self.path("driver"))
            .env("DRIVER_STATUS", "0")
            .env("DRIVER_VERSION", version.to_string())
            .env("DRIVER_CARDS", cards);
        command
    }

    /// With both wheels in the user's own packages.
    fn with_wheels() -> Self {
        let machine = Self::new();
        for wheel in [WHEEL_12, WHEEL_13] {
            machine.install_wheel("home/.local/lib/python3.12/site-packages", wheel);
        }
        machine
    }

    fn serve(&self, version: u32, cards: &str) -> Command {
        self.command("cargo/bin/sumfac", version, cards)
    }
}

fn real(wheel: &str) -> PathBuf {
    Path::new(&std::env::var_os("SUMFAC_NVRTC_PATH").unwrap()).join(wheel).canonicalize().unwrap()
}

fn start(command: &mut Command) -> Start {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    child.kill().unwrap();
    let log = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    let reply: serde_json::Value = serde_json::from_str(&line).expect(&log);
    Start { error: reply["error"].as_str().map(str::to_owned), log }
}

fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in: {text}");
}

impl Start {
    fn assert_serves(&self, logged: &[&str]) {
        assert_eq!(self.error, None);
        assert_has(&self.log, logged);
    }

    fn assert_uses(&self, wheel: &str) {
        self.assert_serves(&[real(wheel).to_str().unwrap(), "self-test passed", "Card A"]);
    }

    fn assert_fails(&self, parts: &[&str]) {
        let error = self.error.as_ref().expect(&self.log);
        assert_has(error, parts);
        assert_has(error, &["--backend cpu"]);
    }
}

#[test]
#[ignore = "needs NVRTC's wheels and a C compiler"]
fn the_program_compiles_with_the_wheel_that_was_installed_beside_it() {
    let machine = Machine::new();
    for (root, packages) in [
        ("venv", "venv/lib/python3.12/site-packages"),
        ("fedora", "fedora/lib64/python3.13/site-packages"),
        ("debian", "debian/lib/python3.11/dist-packages"),
        ("target", "target"),
    ] {
        let program = format!("{root}/bin/sumfac");
        machine.install_program(&program);
        machine.install_wheel(packages, WHEEL_13);
        start(&mut machine.command(&program, 13_000, "90")).assert_uses(WHEEL_13);
    }
    symlink(machine.path("venv/bin/sumfac"), machine.new_file("pipx/bin/sumfac")).unwrap();
    start(&mut machine.command("pipx/bin/sumfac", 13_000, "90")).assert_uses(WHEEL_13);

    machine.install_program("conda/bin/sumfac");
    symlink(real(WHEEL_13), machine.path("conda/lib")).unwrap();
    start(&mut machine.command("conda/bin/sumfac", 13_000, "90")).assert_uses(WHEEL_13);

    // A virtual environment that shares the packages of its base.
    machine.install_program("shared/bin/sumfac");
    fs::write(machine.path("debian/bin/python3.11"), "").unwrap();
    symlink(machine.path("debian/bin/python3.11"), machine.path("shared/bin/python3")).unwrap();
    start(&mut machine.command("shared/bin/sumfac", 13_000, "90")).assert_uses(WHEEL_13);
}

#[test]
#[ignore = "needs NVRTC's wheels and a C compiler"]
fn a_program_installed_elsewhere_finds_the_wheel_of_the_active_environment() {
    let machine = Machine::new();
    let packages = "venv/lib/python3.12/site-packages";
    machine.install_wheel(packages, WHEEL_12);
    for (variable, folder) in [
        ("PATH", "venv/bin"),
        ("VIRTUAL_ENV", "venv"),
        ("CONDA_PREFIX", "venv"),
        ("PYTHONPATH", packages),
        ("SUMFAC_NVRTC_PATH", packages),
        ("SUMFAC_NVRTC_PATH", &format!("{packages}/{WHEEL_12}")),
    ] {
        start(machine.serve(12_040, "90").env(variable, machine.path(folder)))
            .assert_uses(WHEEL_12);
    }
}

#[test]
#[ignore = "needs NVRTC's wheels and a C compiler"]
fn each_card_gets_the_newest_nvrtc_that_it_and_the_driver_can_use() {
    let machine = Machine::with_wheels();
    start(&mut machine.serve(12_020, "90")).assert_uses(WHEEL_12);
    let mixed = start(&mut machine.serve(13_000, "70 90"));
    mixed.assert_uses(WHEEL_12);
    mixed.assert_serves(&[real(WHEEL_13).to_str().unwrap(), "Card B"]);
    assert!(!mixed.log.contains("left out"), "{}", mixed.log);
}

#[test]
#[ignore = "needs NVRTC's wheels and a C compiler"]
fn a_card_or_driver_that_nothing_suits_is_named_with_the_remedy() {
    let machine = Machine::with_wheels();
    start(&mut machine.serve(12_000, "90")).assert_fails(&["CUDA 12.0", "upgrade the driver"]);
    start(&mut machine.serve(13_000, "61")).assert_fails(&["Card A", "sm_61", "sm_70 or later"]);
    start(&mut machine.serve(12_080, "990")).assert_fails(&[
        "Card A",
        "sm_990",
        "needs a driver of CUDA 13",
        "too old for the card",
        "sumfac[cuda12]",
    ]);
    start(&mut machine.serve(13_000, "990")).assert_fails(&["sumfac[cuda13]"]);
    start(&mut machine.serve(13_000, "71")).assert_fails(&["too new", "sumfac[cuda12]"]);
}

#[test]
#[ignore = "needs NVRTC's wheels and a C compiler"]
fn a_damaged_nvrtc_is_passed_over() {
    let machine = Machine::with_wheels();
    fs::write(machine.new_file("damaged/libnvrtc.so.13"), "half a download").unwrap();
    let without_builtins = machine.new_file("damaged/libnvrtc.so.12");
    fs::copy(real(WHEEL_12).join("libnvrtc.so.12"), without_builtins).unwrap();
    start(machine.serve(13_000, "90").env("SUMFAC_NVRTC_PATH", machine.path("damaged")))
        .assert_uses(WHEEL_13);
}

#[test]
#[ignore = "needs a C compiler"]
fn auto_takes_the_cpu_with_no_device_but_not_with_a_broken_driver() {
    let machine = Machine::new();
    let with_status =
        |status: &str| start(machine.serve(13_000, "90").env("DRIVER_STATUS", status));
    with_status("100").assert_serves(&["using the CPU"]);
    start(&mut machine.serve(13_000, "")).assert_serves(&["using the CPU"]);
    with_status("803").assert_fails(&["SYSTEM_DRIVER_MISMATCH"]);
    with_status("999").assert_fails(&["CUDA_ERROR_UNKNOWN"]);
    fs::write(machine.path("driver/libcuda.so.1"), "half an upgrade").unwrap();
    with_status("0").assert_fails(&["driver/libcuda.so.1"]);
    start(machine.serve(13_000, "90").args(["--backend", "cpu"])).assert_serves(&["listening"]);
}

#[test]
#[ignore = "needs NVRTC's wheels and a C compiler"]
fn bad_cards_are_left_out_unless_all_are_bad() {
    let machine = Machine::with_wheels();
    let some = start(&mut machine.serve(13_000, "90b 90w 61 90"));
    some.assert_serves(&[
        "left out: GPU 0",
        "left out: Card B failed",
        "left out: GPU 2",
        "Card D",
    ]);
    assert_eq!(some.log.matches("self-test passed").count(), 1);
    start(&mut machine.serve(13_000, "90b 90b")).assert_fails(&["GPU 0", "GPU 1"]);
    start(&mut machine.serve(13_000, "90w")).assert_fails(&["Card A failed its self-test"]);
}

#[test]
#[ignore = "needs NVRTC's wheels and a C compiler"]
fn a_card_with_no_memory_pools_serves() {
    start(&mut Machine::with_wheels().serve(13_000, "90v")).assert_uses(WHEEL_13);
}
