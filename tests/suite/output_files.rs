//! Files that the commands replace, or must leave alone.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::command_line::json;
use crate::support::process::{run, sumfac};

/// Four cells around a vertex that is off centre.
const MESH: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n9\n1 0 0 0\n2 1 0 0\n3 2 0 0\n\
    4 0 1 0\n5 1.4 1.3 0\n6 2 1 0\n7 0 2 0\n8 1 2 0\n9 2 2 0\n$EndNodes\n$Elements\n4\n\
    1 3 2 1 1 1 2 5 4\n2 3 2 1 1 2 3 6 5\n3 3 2 1 1 4 5 8 7\n4 3 2 1 1 5 6 9 8\n$EndElements\n";
pub const PROBLEM: &str = "degree = 2\nprobes = [[1, 1]]\n[physics]\nkind = 'helmholtz'\n\
    diffusion = 1\n[[boundary]]\non = 'all'\ndirichlet = 'x + 2 * y'\n";

/// A folder in which commands run.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn job() -> Self {
        Self::with(&[("plate.msh", MESH), ("job.toml", &format!("mesh = 'plate.msh'\n{PROBLEM}"))])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = sumfac(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str) -> serde_json::Value {
        let (succeeded, report) = json(&mut self.command(line));
        assert!(succeeded, "{line}: {report}");
        report
    }

    /// The command fails, says this, and changes no file.
    #[track_caller]
    pub fn refuses(&self, line: &str, complaint: &str) {
        let before = self.contents();
        let (succeeded, _, log) = run(&mut self.command(line));
        assert!(!succeeded && log.contains(complaint), "{line}: {log}");
        assert!(self.contents() == before, "{line} changed a file");
    }
}

#[test]
fn a_write_that_fails_leaves_every_output_as_it_was() {
    let folder = Folder::job();
    let outputs = ["u.npy", "u.vtu", "better.mesh", "better.msh"];
    outputs.iter().for_each(|name| folder.write(name, "earlier"));
    let before = folder.contents();
    // The first output of the solve fits in two blocks of 512 bytes, and no other does.
    for line in [
        "solve job.toml --output u.npy --output u.vtu",
        "optimize plate.msh --degree 6 --output better.mesh --output plate.msh",
    ] {
        let script = format!("ulimit -f 2; exec \"$0\" {line} --backend cpu");
        let mut limited = Command::new("sh");
        limited.args(["-c", &script, env!("CARGO_BIN_EXE_sumfac")]).current_dir(folder.path(""));
        let (succeeded, _, log) = run(&mut limited);
        assert!(!succeeded && log.contains("cannot write") && log.contains("too large"), "{log}");
        assert!(folder.contents() == before, "{line}");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_its_owner_and_the_links_to_it() {
    let folder = Folder::job();
    folder.write("store/u.vtu", "earlier");
    folder.set_mode("store/u.vtu", 0o640);
    // Only root can; for others the file stays their own.
    let _ = std::os::unix::fs::chown(folder.path("store/u.vtu"), Some(1234), Some(4321));
    symlink("u.vtu", folder.path("store/latest.vtu")).unwrap();
    symlink("store/latest.vtu", folder.path("u.vtu")).unwrap();
    symlink("store/new.npy", folder.path("u.npy")).unwrap();
    let rights = |name| {
        let file = fs::metadata(folder.path(name)).unwrap();
        (file.mode(), file.uid(), file.gid())
    };
    let before = rights("store/u.vtu");
    folder.succeeds("solve job.toml --output u.vtu --output u.npy");
    assert_eq!(rights("store/u.vtu"), before);
    assert_eq!(rights("store/new.npy"), rights("job.toml"));
    assert!(fs::read(folder.path("store/u.vtu")).unwrap().starts_with(b"<"));
    assert!(["u.vtu", "u.npy", "store/latest.vtu"].iter().all(|n| folder.path(n).is_symlink()));
    assert_eq!(fs::read_dir(folder.path("store")).unwrap().count(), 3);

    folder.set_mode("plate.msh", 0o600);
    symlink("plate.msh", folder.path("current.msh")).unwrap();
    folder.succeeds("optimize current.msh --output ./current.msh");
    assert!(folder.path("current.msh").is_symlink() && rights("plate.msh").0 & 0o777 == 0o600);
    assert!(folder.succeeds("optimize plate.msh")["initial_energy"].as_f64().unwrap() < 1e-12);
}

#[test]
fn no_output_lands_on_an_input_or_on_another_output() {
    let folder = Folder::job();
    folder.succeeds("optimize plate.msh --output plate.vtu");
    folder.write("job.toml", &format!("mesh = 'plate.vtu'\n{PROBLEM}"));
    folder.write("sub/token.npy", "secret");
    folder.write("deck.inp", "*INCLUDE, INPUT=plate.msh\n");
    folder.write("deck.toml", &format!("mesh = 'deck.inp'\n{PROBLEM}"));
    for (target, link) in
        [("plate.vtu", "soft.vtu"), ("job.toml", "job.npy"), ("plate.msh", "part.vtu")]
    {
        symlink(target, folder.path(link)).unwrap();
    }
    fs::hard_link(folder.path("plate.vtu"), folder.path("hard.vtu")).unwrap();
    for line in [
        "solve job.toml --output plate.vtu",
        "solve job.toml --output u.npy --output sub/../plate.vtu",
        "solve job.toml --output soft.vtu",
        "solve job.toml --output hard.vtu",
        "solve job.toml --output job.npy",
        "solve job.toml --token-file sub/token.npy --output sub/token.npy",
        "solve deck.toml --output part.vtu",
        "optimize plate.vtu --output soft.vtu",
        "optimize plate.vtu --output hard.vtu",
        "optimize deck.inp --output plate.msh",
    ] {
        folder.refuses(line, "would overwrite the input");
    }
    symlink("new.npy", folder.path("new.vtu")).unwrap();
    folder.refuses("solve job.toml --output new.vtu --output new.npy", "are one file");
    folder.refuses("optimize plate.msh --output plate.vtu --output hard.vtu", "are one file");
}

#[test]
fn what_cannot_be_written_is_refused_before_the_mesh_is_read() {
    let folder = Folder::job();
    fs::remove_file(folder.path("plate.msh")).unwrap();
    folder.write("kept.vtu", "earlier");
    folder.set_mode("kept.vtu", 0o444);
    folder.write("folder.vtu/file", "");
    symlink("loop.vtu", folder.path("loop.vtu")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(folder.path("socket.vtu")).unwrap();
    for (output, complaint) in [
        ("kept.vtu", "read-only"),
        ("folder.vtu", "is a folder"),
        ("new.vtu/", "is a folder"),
        ("nowhere/u.vtu", "folder does not exist"),
        ("loop.vtu", "circle"),
        ("socket.vtu", "not a regular file"),
        (&format!("{}.vtu", "u".repeat(300)), "too long"),
    ] {
        folder.refuses(&format!("solve job.toml --output {output}"), complaint);
        folder.refuses(&format!("optimize plate.msh --output {output}"), complaint);
    }
}

#[test]
fn data_beside_a_mesh_is_named_and_never_overwritten() {
    let values: String = (1..=9).map(|node| format!("{node} 0.1\n")).collect();
    let data = format!("$NodeData\n1\n\"thickness\"\n1\n0\n3\n0\n1\n9\n{values}$EndNodeData\n");
    let folder = Folder::with(&[("plate.msh", &format!("{MESH}{data}"))]);
    folder.refuses("optimize plate.msh --output plate.msh", "NodeData");
    let report = folder.succeeds("optimize plate.msh --output better.msh");
    assert!(report["warnings"].to_string().contains("NodeData"), "{report}");
    assert_eq!(
        folder.succeeds("optimize better.msh --output better.msh")["warnings"],
        serde_json::json!([])
    );
}

#[test]
fn a_command_that_fails_still_gives_the_warnings_about_its_mesh() {
    let folder = Folder::job();
    let unmerged =
        MESH.replace("9\n1 0 0 0", "10\n10 1 0 0\n1 0 0 0").replace("2 3 6 5", "10 3 6 5");
    folder.write("plate.msh", &unmerged);
    folder.write("job.toml", &format!("mesh = 'plate.msh'\n{}", PROBLEM.replace("all", "wall")));
    for line in ["solve job.toml", "optimize plate.msh --slide wall"] {
        folder.refuses(line, "coincide");
        let (_, report) = json(&mut folder.command(line));
        assert!(report["error"].to_string().contains("wall"), "{report}");
        assert!(report["warnings"][0].to_string().contains("coincide"), "{report}");
    }
}
