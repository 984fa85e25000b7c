//! What files hold beside the mesh, and which VTK array holds the groups.

use sumfac::mesh::Mesh;

use crate::checks::{TWO_SQUARES, assert_warns, cells, fixture, gmsh, read, two_cubes};

/// Two squares as a VTU file and as a legacy one. An array is its name, its type and its values.
fn vtk_grids(cell_arrays: &[[&str; 3]]) -> [Mesh; 2] {
    let points = TWO_SQUARES.join(" ");
    let xml = |&[name, scalar, values]: &[&str; 3]| {
        format!("<DataArray Name=\"{name}\" type=\"{scalar}\">{values}</DataArray>")
    };
    let lists = [
        ["connectivity", "int", "0 1 4 3 1 2 5 4"],
        ["offsets", "int", "4 8"],
        ["types", "int", "9 9"],
    ];
    let vtu = format!(
        "<VTKFile type=\"UnstructuredGrid\"><Piece><Points>{}</Points><Cells>{}</Cells>\
         <PointData>{}</PointData><CellData>{}</CellData></Piece></VTKFile>",
        xml(&["Points", "double", &points]),
        lists.iter().map(xml).collect::<String>(),
        xml(&["T", "double", "1 2 3 4 5 6"]),
        cell_arrays.iter().map(xml).collect::<String>()
    );
    let scalars =
        |[name, scalar, values]: &[&str; 3]| format!("SCALARS {name} {scalar}\n{values}\n");
    let legacy = format!(
        "# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 6 double\n\
         {points}\nCELLS 2 10\n4 0 1 4 3\n4 1 2 5 4\nCELL_TYPES 2\n9 9\n\
         POINT_DATA 6\nSCALARS T double\n1 2 3 4 5 6\nCELL_DATA 2\n{}",
        cell_arrays.iter().map(scalars).collect::<String>()
    );
    [read(vtu), read(legacy)]
}

#[test]
fn the_likeliest_cell_array_holds_the_groups() {
    let cases = [
        (["part", "int"], ["density", "double"]),
        (["part", "int"], ["vtkOriginalCellIds", "int"]),
        (["part", "int"], ["voltage", "double"]),
        (["mat_id", "int"], ["level", "int"]),
        (["ElementBlockIds", "int"], ["ObjectId", "int"]),
        (["zone", "double"], ["level", "int"]),
        (["material", "double"], ["mat_id", "int"]),
    ];
    for ([name, scalar], [other, other_scalar]) in cases {
        for mesh in vtk_grids(&[[other, other_scalar, "1 2"], [name, scalar, "7 8"]]) {
            assert_eq!([cells(&mesh, "7"), cells(&mesh, "8")], [[0], [1]], "{name}");
            assert_eq!(mesh.unread(), ["point array \"T\"", &format!("cell array {other:?}")]);
            assert_eq!(mesh.warnings(), [""; 0]);
        }
    }
}

#[test]
fn doubtful_cell_arrays_are_named() {
    for mesh in vtk_grids(&[["a", "int", "1 2"], ["b", "int", "3 3"]]) {
        assert_warns(&mesh, &["\"a\" and \"b\"", "\"material\""]);
        assert_eq!(mesh.regions(), []);
    }
    for mesh in vtk_grids(&[["material", "double", "1 2.5"]]) {
        assert_warns(&mesh, &["material", "2.5"]);
    }
    for mesh in vtk_grids(&[["vtkGhostType", "unsigned_char", "1 0"]]) {
        assert_warns(&mesh, &["vtkGhostType"]);
        assert_eq!(mesh.maps().nodes().to_vec(), [1.0, 0.0, 2.0, 0.0, 1.0, 1.0, 2.0, 1.0]);
    }
}

#[test]
fn signs_are_read_as_the_array_s_program_means_them() {
    for (name, values, expected) in [
        ("gmsh:physical", "-3 3", vec![(3, 2)]),
        ("gmsh:physical", "-1 0", vec![(1, 1)]),
        ("CellEntityIds", "-3 -1", vec![(3, 1)]),
        ("CellEntityIds", "1 -1", vec![(1, 2)]),
        ("cell_tags", "-1 -7", vec![(1, 1), (7, 1)]),
        ("material", "1 -1", vec![(1, 1)]),
    ] {
        for mesh in vtk_grids(&[[name, "int", values]]) {
            let sizes = mesh.regions().iter().map(|group| (group.id.unwrap(), group.cells.len()));
            assert_eq!(sizes.collect::<Vec<_>>(), expected, "{name}: {values}");
        }
    }
}

#[test]
fn entities_are_a_loss_if_no_group_names_them() {
    for (left, right, is_lost) in [(0, 0, true), (5, 5, false), (5, 6, false), (5, 0, false)] {
        let elements = [format!("3 2 {left} 1 1 2 5 4"), format!("3 2 {right} 2 2 3 6 5")];
        let msh = read(gmsh(&TWO_SQUARES, &[&elements[0], &elements[1]]));
        let groups = format!("{left} {right}");
        let arrays = [["gmsh:physical", "int", &groups], ["gmsh:geometrical", "int", "1 2"]];
        for mesh in vtk_grids(&arrays).iter().chain([&msh]) {
            assert_eq!(mesh.unread().iter().any(|text| text.contains("surfaces")), is_lost);
        }
    }
}

#[test]
fn sections_keywords_and_planes_are_listed() {
    let square = gmsh(&TWO_SQUARES, &["3 0 1 2 5 4"]);
    let view = "$NodeData\n1\n\"wall thickness\"\n0\n3\n0\n1\n1\n1 0.5\n$EndNodeData\n";
    let mesh = read(format!("{square}{view}{view}$Comments\nfine\n$EndComments\n"));
    assert_eq!(mesh.unread(), ["$NodeData \"wall thickness\"", "$Comments"]);
    let deck = "*Solid Section, elset=BODY\n*Step\n*Static\n*End Step\n*ELEMENT, TYPE=MASS\n3, 1";
    assert_eq!(
        read(format!("*Heading\nA bar\n{}{deck}", two_cubes())).unread(),
        ["*SOLID SECTION", "*STEP", "*STATIC", "elements of type \"MASS\""]
    );
    let raised = read(gmsh(&["0 0 5", "1 0 5", "1 1 5", "0 1 5"], &["3 0 1 2 3 4"]));
    assert_eq!(raised.unread(), ["the 2D mesh's place in space"]);
    assert_eq!(read(fixture("lblock_save_all_hex8_v41_ascii.msh")).unread(), [""; 0]);
    let endless: String = (0..1000).map(|i| format!("$S{i}\n$EndS{i}\n")).collect();
    assert_eq!(read(square + &endless).unread()[49..], ["$S49", "and more"]);
}

#[test]
fn names_of_groups_that_were_not_saved_are_explained() {
    let names = "$PhysicalNames\n1\n2 7 \"plate\"\n$EndPhysicalNames\n";
    assert_warns(&read(gmsh(&TWO_SQUARES, &["3 0 1 2 5 4"]) + names), &["Mesh.SaveAll"]);
}
