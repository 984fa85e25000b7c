//! The refusal of a mesh with a few inverted cells, and their repair.

use std::path::{Path, PathBuf};

use serde_json::json;
use sumfac::formats::{ReadOptions, read_mesh};
use sumfac::mesh::{Mesh, Repair, judge_cells};

use crate::command_line::json;
use crate::support::process::{run, sumfac};

/// The elements of `bracket_tet10.msh` whose least det J is negative according to Gmsh.
const INVERTED_IN_BRACKET: [u64; 2] = [144, 465];

fn path_of(name: &str) -> PathBuf {
    Path::new("tests/data/meshes/inverted").join(name)
}

fn read(path: PathBuf) -> Mesh {
    let options = ReadOptions { split_simplices: false, max_bytes: 1 << 30 };
    read_mesh(&std::fs::read(path).unwrap(), &options).unwrap()
}

fn is_valid(mesh: &Mesh) -> bool {
    judge_cells(mesh.maps(), || Ok(())).unwrap().iter().all(|cell| cell.is_valid())
}

/// A mesh before and after a repair that has left it valid.
struct Mended {
    before: Mesh,
    after: Mesh,
    repair: Repair,
}

impl Mended {
    fn new(name: &str) -> Self {
        let before = read(path_of(name));
        let (after, repair) = before.repaired(|| Ok(())).unwrap();
        assert!(!is_valid(&before) && is_valid(&after), "{name}");
        Self { before, after, repair }
    }

    /// Where each node of each cell was, and where it is.
    fn nodes(&self) -> Vec<(Vec<f64>, Vec<f64>)> {
        let nodes = |mesh: &Mesh| -> Vec<_> {
            mesh.maps().nodes().chunks(mesh.dim()).map(<[f64]>::to_vec).collect()
        };
        nodes(&self.before).into_iter().zip(nodes(&self.after)).collect()
    }
}

#[test]
fn the_refusal_names_the_elements_and_a_command_after_which_the_problem_is_solved() {
    let folder = tempfile::tempdir().unwrap();
    let inside = |name| folder.path().join(name);
    std::fs::copy(path_of("bracket_tet10.msh"), inside("part.msh")).unwrap();
    let solve = |head: &str| {
        let rest = "degree = 2\n[physics]\nkind = 'helmholtz'\ndiffusion = 1\n\
                    [[boundary]]\non = 'fixed'\ndirichlet = 0\n\
                    [[boundary]]\non = 'hole'\nflux = 1\n";
        std::fs::write(inside("problem.toml"), format!("{head}\n{rest}")).unwrap();
        run(sumfac(&["solve", "problem.toml"]).current_dir(&folder))
    };

    let (succeeded, _, refusal) = solve("mesh = 'part.msh'");
    assert!(!succeeded);
    for number in INVERTED_IN_BRACKET {
        assert!(refusal.contains(&number.to_string()), "{refusal}");
    }
    let command = refusal.split('`').find_map(|text| text.strip_prefix("sumfac ")).unwrap();
    let command = command.replace("MESH", "part.msh");
    let words: Vec<_> = command.split(' ').collect();
    let (succeeded, report) = json(sumfac(&words).current_dir(&folder));
    assert!(succeeded && report["repaired_cells"] == json!(INVERTED_IN_BRACKET), "{report}");

    let output = *words.last().unwrap();
    let (before, after) = (read(inside("part.msh")), read(folder.path().join(output)));
    assert!(is_valid(&after));
    assert_eq!((before.regions(), before.boundaries()), (after.regions(), after.boundaries()));
    for head in [&format!("mesh = '{output}'"), "mesh = 'part.msh'\nrepair = true"] {
        let (succeeded, _, log) = solve(head);
        assert!(succeeded, "{log}");
    }
}

#[test]
fn only_a_few_inner_nodes_move_and_a_second_repair_moves_none() {
    for (name, inverted) in
        [("bracket_tet10.msh", &INVERTED_IN_BRACKET[..]), ("plate_triangle10.msh", &[275])]
    {
        let Mended { before, after, repair } = Mended::new(name);
        assert_eq!(repair.cells, inverted);
        assert!(repair.n_moved_nodes <= 10 * inverted.len(), "{repair:?}");
        assert_eq!(after.warnings(), before.warnings());
        let (old, new) = (before.maps().nodes(), after.maps().nodes());
        let places = old.chunks(before.dim()).zip(new.chunks(before.dim()));
        // The cells' copies of a node may differ by rounding.
        let key =
            |place: &[f64]| place.iter().map(|x| (1e9 * x).round() as i64).collect::<Vec<_>>();
        let moved: std::collections::BTreeSet<_> =
            places.filter(|(old, new)| old != new).map(|(old, _)| key(old)).collect();
        assert_eq!(moved.len(), repair.n_moved_nodes, "{name}");

        let (again, repair) = after.repaired(|| Ok(())).unwrap();
        assert_eq!(repair, Repair::default());
        assert_eq!(again.maps().nodes(), after.maps().nodes());
    }
}

#[test]
fn a_boundary_layer_follows_its_wall_and_its_flat_ends_stay_flat() {
    let mended = Mended::new("layer_prism18.msh");
    assert!(mended.repair.n_moved_surface_nodes > 0);
    assert_eq!(mended.after.warnings(), mended.before.warnings());
    for (before, after) in mended.nodes() {
        if (before[0].hypot(before[1]) - 0.3).abs() < 1e-9 {
            assert_eq!(before, after);
        }
        if before[2] == 0.0 || before[2] == 0.2 {
            assert!((after[2] - before[2]).abs() < 1e-14, "{before:?} went to {after:?}");
        }
    }
}

#[test]
fn a_surface_that_must_give_way_moves_little_and_with_a_warning() {
    const FILLET_RADIUS: f64 = 0.1;
    let Mended { before, after, repair } = Mended::new("rounded_tet10.msh");
    assert_eq!(repair.cells, [16, 44, 65, 76]);
    assert!(repair.largest_surface_move < 0.5 * FILLET_RADIUS, "{repair:?}");
    assert!(after.warnings().iter().any(|warning| warning.contains("reshape the boundary")));
    for cell in 0..before.n_cells() {
        for corner in 0..4 {
            assert_eq!(before.maps().corner(cell, corner), after.maps().corner(cell, corner));
        }
    }
}

#[test]
fn a_cell_that_no_move_mends_is_named_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let dart = "*NODE\n1,0,0\n2,1,0\n3,0.2,0.2\n4,0,1\n*ELEMENT,TYPE=CPS4\n7,1,2,3,4\n";
    std::fs::write(folder.path().join("dart.inp"), dart).unwrap();
    let mut command = sumfac(&["repair", "dart.inp", "--output", "repaired.msh"]);
    let (succeeded, _, log) = run(command.current_dir(&folder));
    assert!(!succeeded && log.contains("leaves elements [7] inverted"), "{log}");
    assert!(!folder.path().join("repaired.msh").exists());
}
