//! Abaqus and CalculiX decks as people write them.

use sumfac::formats::read_mesh;
use sumfac::mesh::Face;

use crate::checks::{
    PLAIN, assert_close, assert_refused, assert_warns, cells, faces, read, two_cubes,
};
use crate::sampling::volume;

#[track_caller]
fn refuse(deck: String, words: &[&str]) {
    assert_refused(read_mesh(deck.as_bytes(), &PLAIN), words);
}

#[test]
fn text_before_the_first_keyword_is_passed_over() {
    for start in [">**\n** A bar\n", "A bar, 2 m long\n\n", "# made by a script\n"] {
        let mesh = read(format!("{start}{}", two_cubes()));
        assert_eq!(mesh.maps().nodes().to_vec(), read(two_cubes()).maps().nodes().to_vec());
    }
}

#[test]
fn surplus_nodes_are_passed_over_but_missing_ones_are_not() {
    for surplus in ["11, 10, 4, 7,\n", "11, 10, 0, 99\n"] {
        let mesh = read(two_cubes().replace("11, 10\n", surplus));
        assert_eq!(mesh.maps().nodes().to_vec(), read(two_cubes()).maps().nodes().to_vec());
        assert_warns(&mesh, &["element 1", "more than the 8 nodes"]);
    }
    refuse(two_cubes().replace("11, 10\n", "11\n"), &["element 1", "8 nodes"]);
    refuse(two_cubes().replace("11, 10\n", "11,\n"), &["element 1", "8 nodes"]);
}

#[test]
fn nodes_elements_and_surfaces_may_come_in_any_order() {
    let deck = two_cubes();
    let (nodes, elements) = deck.split_at(deck.find("*ELEMENT").unwrap());
    let surface = "*SURFACE, NAME=TOP\nBODY, S2\n*SURFACE, NAME=TIP\n2, S4\n";
    let mesh = read(format!("{surface}{elements}{nodes}{nodes}"));
    assert_eq!(mesh.maps().nodes().to_vec(), read(&deck).maps().nodes().to_vec());
    assert_eq!(faces(&mesh, "TOP"), [0, 1].map(|cell| Face { cell, side: 5 }));
    assert_eq!(faces(&mesh, "TIP"), [Face { cell: 1, side: 1 }]);
    refuse(format!("{deck}*NODE\n3, 5, 0, 0"), &["node 3", "twice"]);
    refuse(format!("{deck}*SURFACE, NAME=TIP\n3, S4"), &["line 18", "no element 3"]);
}

#[test]
fn a_shell_counts_its_two_sides_before_its_edges() {
    let square = |kind: &str, face: &str| {
        read(format!(
            "*NODE\n1,0,0\n2,1,0\n3,1,1\n4,0,1\n*ELEMENT,TYPE={kind}\n1,1,2,3,4\n\
             *SURFACE,NAME=a\n1,{face}"
        ))
    };
    for (edge, side) in (1..).zip([2, 1, 3, 0]) {
        let names = [("S4R", 'S', 2), ("M3D4", 'S', 2), ("S4", 'E', 0), ("CPS4", 'S', 0)];
        for (kind, letter, shift) in names {
            let mesh = square(kind, &format!("{letter}{}", edge + shift));
            assert_eq!(faces(&mesh, "a"), [Face { cell: 0, side }], "{kind}");
        }
    }
    for (kind, face) in [("S4", "S1"), ("S4", "S2"), ("S4", "SPOS"), ("CPS4", "SN")] {
        let mesh = square(kind, face);
        assert_eq!((cells(&mesh, "a"), mesh.boundaries().len()), (vec![0], 0));
    }
}

#[test]
fn an_imperfection_moves_nodes() {
    let by_node: String = [3, 6, 9, 12].map(|node| format!("{node}, 0.1\n")).concat();
    for lines in [&by_node, "TIP, 0.1, 0, 0\n*NSET, NSET=TIP\n3, 6, 9, 12, 3\n"] {
        let mesh = read(format!("*IMPERFECTION\n{lines}{}", two_cubes()));
        assert_close(volume(mesh.maps()), 2.1, 1e-14);
    }
    for rest in [", FILE=modes, STEP=1\n1, 0.1", ", SYSTEM=C\n3, 0.1", ", INPUT=a", "\n13, 0.1"] {
        refuse(format!("{}*IMPERFECTION{rest}", two_cubes()), &["*IMPERFECTION"]);
    }
}

#[test]
fn what_would_change_the_answer_is_named() {
    let cases: [(&str, &[&str]); 11] = [
        ("*NODE\n99, 2, 0, -1\n*ELEMENT, TYPE=B31\n11, 3, 99", &["beams", "element 11"]),
        ("*ELEMENT, TYPE=T3D2\n11, 1, 5", &["no edge of any cell"]),
        (
            "*ELEMENT, TYPE=B31, ELSET=RIB\n11, 1, 2, 4\n*Beam Section, ELSET=RIB",
            &["RIB", "*BEAM SECTION"],
        ),
        (
            "*ELEMENT, TYPE=S4, ELSET=SKIN\n11, 1, 2, 5, 4\n*SHELL SECTION, ELSET=SKIN\n0.1",
            &["SKIN", "*SHELL SECTION"],
        ),
        ("*ELEMENT, TYPE=SPRINGA\n11, 1, 3\n*ELSET, ELSET=K\n11", &["SPRINGA"]),
        ("*Rigid Body, NSET=A, REF NODE=1", &["*RIGID BODY", "ignored"]),
        ("*MODEL CHANGE, TYPE=ELEMENT, REMOVE\n2", &["*MODEL CHANGE"]),
        ("*MATERIAL, NAME=A\n*STEP\n*BOUNDARY\n1, 1\n*END STEP", &["*MATERIAL, *BOUNDARY"]),
        ("*ELSET, ELSET=E\n*NSET, NSET=N, ELSET=E", &["no element of \"E\""]),
        ("*NSET, NSET=HELD\n1, 77", &["HELD", "node 77"]),
        ("*NSET, NSET=A\n1, 3\n*SURFACE, NAME=A\n1, S6", &["node set \"A\" is left out"]),
    ];
    for (lines, words) in cases {
        assert_warns(&read(two_cubes() + lines), words);
    }
    let latin_1 = [two_cubes().as_bytes(), b"*ELSET, ELSET=Tr\xe4ger\n1"].concat();
    assert_warns(&read(latin_1), &["Tr", "UTF-8"]);
    let harmless = "*ELEMENT, TYPE=T3D2, ELSET=RIM\n11, 1, 2\n*SOLID SECTION, ELSET=BODY\n\
        *NSET, NSET=EVERY, GENERATE\n1, 99\n*NODE PRINT, NSET=EVERY\nU";
    assert_eq!(read(two_cubes() + harmless).warnings(), [""; 0]);
}
