//! Abaqus decks that name other files.

use sumfac::client::MeshFile;

use crate::output_files::{Folder, PROBLEM};
use crate::support::{Code, CreateMeshRequest, Rig, assert_close, assert_refused};

const NODES: &str = "1, 0, 0\n2, 1, 0\n3, 2, 0\n4, 0, 2\n5, 1, 2\n6, 2, 2";

fn scattered_deck() -> Folder {
    Folder::with(&[
        ("job.toml", &format!("mesh = 'model/main.inp'\n{PROBLEM}")),
        (
            "model/main.inp",
            "\u{feff}*Heading\r\n** *INCLUDE, INPUT=old.inp\r\n *Include,\r\n input = \"Parts\\a, b.inp\"\r\n\
             *ELSET, INPUT=one.txt, ELSET=first\r\n*ELSET, ELSET=again, INPUT=one.txt\r\n\
             *AMPLITUDE, NAME=ramp, INPUT=elsewhere.txt\r\n",
        ),
        (
            "model/Parts/a, b.inp",
            "\u{feff}*NODE, INPUT=nodes.txt\n*ELEMENT, TYPE=CPS4\n*INCLUDE, INPUT=Parts/cells.txt\n2, 2, 3, 6, 5",
        ),
        ("model/Parts/nodes.txt", NODES),
        ("model/Parts/cells.txt", "1, 1, 2, 5, 4"),
        ("model/one.txt", "1\n"),
    ])
}

#[tokio::test]
async fn the_client_and_the_commands_join_the_files_of_a_deck() {
    let rig = Rig::new().await;
    let folder = scattered_deck();
    let file = MeshFile::read(folder.path("model/main.inp")).unwrap();
    let mesh = file.create_mesh(&rig, CreateMeshRequest::default()).await.unwrap();
    let regions: Vec<_> = mesh.regions.iter().map(|group| (&group.name[..], group.size)).collect();
    assert_eq!(mesh.n_cells, 2);
    assert!(regions.contains(&("first", 1)) && regions.contains(&("again", 1)), "{regions:?}");

    let value = folder.succeeds("solve job.toml")["probes"][0]["value"].as_f64().unwrap();
    assert_close(&[value], &[3.0], 1e-9, "x + 2 y");
    assert_eq!(folder.succeeds("optimize model/main.inp")["n_cells"], 2);

    let naming = format!("*INCLUDE, INPUT={}\n", file.path().display());
    let sent = rig.create_mesh(CreateMeshRequest::new(bytes::Bytes::from(naming))).await;
    assert_refused(sent, Code::InvalidArgument, &["INCLUDE"]);
}

#[test]
fn an_error_names_the_included_file_and_its_line() {
    for (name, text, complaint) in [
        ("Parts/nodes.txt", "1, 0, 0\n\n2, one, 0\n", "Parts/nodes.txt: line 3: "),
        (
            "Parts/cells.txt",
            "1, 1, 2, 5, 4\n2, 1, 2, 5, 4",
            "a, b.inp: line 4: element 2 is given twice",
        ),
        ("one.txt", "*INCLUDE, INPUT=gone.inp", "one.txt: line 1: there is no file model/gone.inp"),
        ("one.txt", "1\n*INCLUDE, INPUT=Parts", "one.txt: line 2: there is no file"),
        ("one.txt", "*INCLUDE\n", "one.txt: line 1: INPUT must name a file"),
        ("one.txt", "*INCLUDE, INPUT=Parts/../main.inp", "main.inp includes itself"),
        ("nodes.txt", NODES, "may mean model/nodes.txt or model/Parts/nodes.txt"),
    ] {
        let folder = scattered_deck();
        folder.write(&format!("model/{name}"), text);
        folder.refuses("solve job.toml", complaint);
    }
}

#[test]
fn files_that_multiply_or_nest_without_end_are_refused() {
    for (depth, copies, complaint) in [(40, 1, "32 deep"), (30, 2, "10000 times")] {
        let folder = Folder::with(&[(&format!("{depth}.inp"), "")]);
        for level in 0..depth {
            let line = format!("*INCLUDE, INPUT={}.inp\n", level + 1);
            folder.write(&format!("{level}.inp"), &line.repeat(copies));
        }
        assert_refused(MeshFile::read(folder.path("0.inp")), Code::InvalidArgument, &[complaint]);
    }
}
