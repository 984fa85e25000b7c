//! Bad input is refused with its cause and its place.

use sumfac::Error;
use sumfac::formats::{ReadOptions, read_mesh, read_mesh_reserving};
use sumfac::mesh::{BoxMesh, Mesh};
use sumfac::space::ContinuousNodes;

use crate::checks::*;

#[track_caller]
fn refuse(file: impl AsRef<[u8]>, words: &[&str]) {
    assert_refused(read_mesh(file.as_ref(), &PLAIN), words);
}

fn edited(name: &str, from: &str, to: &str) -> Vec<u8> {
    let bytes = fixture(name);
    let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    [&bytes[..at], to.as_bytes(), &bytes[at + from.len()..]].concat()
}

#[test]
fn other_cells_are_refused_by_name() {
    for (number, name) in
        [(111, "incomplete prisms"), (125, "incomplete pyramids"), (108, "order 7")]
    {
        refuse(gmsh(&TWO_SQUARES, &[&format!("{number} 0 1 2 3")]), &[name, "save it with"]);
    }
    for (number, name) in [(15, "pentagons"), (37, "5 or 13 points"), (42, "polyhedra")] {
        let types = format!("CELL_TYPES 1\n{number}");
        refuse(edited("bent/voxel_v51.vtk", "CELL_TYPES 1\n11", &types), &[name]);
    }
    refuse(edited("mixed/p1_mfem_nodes.mesh", "H1_3D_P1", "H1_3D_P2"), &["pyramids", "straight"]);
    refuse("MFEM NURBS mesh v1.0\n", &["NURBS"]);
}

#[test]
fn prisms_and_pyramids_are_not_split() {
    let refusal = read_mesh(&fixture("mixed/p1_mfem_nodes.mesh"), &SPLIT);
    assert_refused(refusal, &["prisms", "element 0", "split_simplices"]);
}

#[test]
fn errors_name_the_line_or_the_element() {
    refuse(gmsh(&["0 0 0", "1 O 0"], &[]), &["line 7", "a coordinate", "\"O\""]);
    refuse(gmsh(&["0 0 0", "1 nan 0"], &[]), &["line 7", "finite"]);
    refuse(gmsh(&TWO_SQUARES, &["3 0 1 2 5 9"]), &["line 15", "element 1", "node 9"]);
    refuse(gmsh(&TWO_SQUARES, &["3 0 1 2 5 4", "3 0 2 3 5 5"]), &["element 2", "collapsed"]);
    refuse(
        gmsh(&TWO_SQUARES, &["3 0 1 2 5 4", "3 0 1 3 6 4"]),
        &["element 1 and element 2 overlap"],
    );
    refuse(gmsh(&TWO_SQUARES, &["15 0 1"]), &["no cells"]);
    refuse(edited("assembly.inp", "5, 6, 7, 8", "5, 6, 7, 80"), &["line 18", "element 1", "80"]);
    refuse(edited("assembly.inp", "Left.1, S3", "Left.1, S7"), &["line 42", "S1 to S6"]);
    refuse(edited("bent/quad9_v42.vtk", "9 0 1 2", "9 0 1 99"), &["cell 0", "point 99"]);
    refuse(&fixture("elbow_hex8_v22_binary.msh")[..9000], &["byte ", "ends before"]);
}

#[test]
fn what_is_not_supported_says_what_to_do() {
    refuse("", &["empty"]);
    refuse("solid part", &["Gmsh", "MFEM", "Abaqus", "VTU"]);
    refuse([0x1f, 0x8b, 8], &["gzip"]);
    for name in ["plate_hole_quad4_v22_ascii.msh", "assembly.inp", "bent/quad9_v42.vtk"] {
        let text = String::from_utf8(fixture(name)).unwrap();
        refuse(text.lines().collect::<Vec<_>>().join("\r"), &["CR alone"]);
    }
    refuse("$MeshFormat\n4 0 8\n$EndMeshFormat", &["4.1 or 2.2"]);
    refuse("$MeshFormat\n4.3 0 8\n$EndMeshFormat", &["4.3", "4.2"]);
    refuse("$NOD\n0\n$ENDNOD", &["version \"1\""]);
    refuse("MeshVersionFormatted 2\n", &["Medit"]);
    refuse(gmsh(&TWO_SQUARES, &["3 0 1 2 5 4"]) + "$Polytopes\n$EndPolytopes", &["polyhedra"]);
    refuse("*INCLUDE, INPUT=nodes.inp", &["another file"]);
    refuse("*INCLUDE INPUT=nodes.inp", &["another file"]);
    refuse("*ELEMENT TYPE=C3D8", &["needs a comma"]);
    refuse("*NGEN\n1, 5", &["NGEN", "list all nodes"]);
    refuse(edited("bent/bezier_quad.vtu", "ZLib", "LZ4"), &["LZ4", "zlib"]);
    refuse(edited("bent/voxel_v51.vtk", "UNSTRUCTURED_GRID", "POLYDATA"), &["POLYDATA"]);
    refuse(
        gmsh(&["0 0 0", "1 0 0", "1 1 0.1", "0 1 0"], &["3 0 1 2 3 4"]),
        &["not flat", "z runs"],
    );
}

#[test]
fn circular_refinement_is_refused() {
    let square = "0 1 3 0 0 1 2 3";
    let file = |elements: &str, parents: &str| {
        format!(
            "MFEM NC mesh v1.0\ndimension 2\nelements {elements}\nvertex_parents {parents}\n\
             coordinates 4 2\n0 0 1 0 1 1 0 1"
        )
    };
    refuse(file(&format!("2 {square} -1 1 3 1 0 1"), "0"), &["cycle"]);
    refuse(file(&format!("1 {square}"), "2\n1 0 2\n2 1 3"), &["cycle"]);
    let straight = "MFEM mesh v1.1\ndimension 2\nelements 1\n1 3 0 1 2 3\nvertex_parents 1\n";
    refuse(format!("{straight}2 0 1\nvertices 4 2\n0 0 1 0 1 1 0 1"), &["only a part of a face"]);
}

#[test]
fn sizes_are_refused_before_they_are_allocated() {
    let many = 1u64 << 40;
    let zlib_header = [1, 1 << 40, 0, 8].map(u64::to_le_bytes).concat();
    let vtu = r#"<VTKFile type="UnstructuredGrid" header_type="UInt64"
        compressor="vtkZLibDataCompressor">
        <Piece><Points><DataArray type="Float64" format="appended" offset="0"/></Points></Piece>
        <AppendedData encoding="raw">_"#;
    let doubling: String = (0..60).map(|_| "*NSET, NSET=a\n1, a\n").collect();
    let files = [
        format!("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{many}\n").into_bytes(),
        format!("MFEM mesh v1.0\ndimension 2\nelements {many}").into_bytes(),
        b"MFEM INLINE mesh v1.0\ntype=hex\nnx=2048\nny=2048\nnz=2048\nsx=1\nsy=1\nsz=1".to_vec(),
        format!(
            "# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS {many} float"
        )
        .into_bytes(),
        [vtu.as_bytes(), &zlib_header].concat(),
        b"*NSET, NSET=a, GENERATE\n1, 4000000000".to_vec(),
        doubling.into_bytes(),
    ];
    for (i, file) in files.iter().enumerate() {
        assert!(matches!(read_mesh(file, &PLAIN), Err(Error::TooLarge(_))), "file {i}");
    }
    let file = fixture("bent/lagrange_tetrahedron.vtu");
    let within = |max_bytes| read_mesh(&file, &ReadOptions { max_bytes, ..SPLIT });
    let held = within(1 << 22).unwrap().bytes();
    assert!(matches!(within(held as u64), Err(Error::TooLarge(_))));
    assert!(matches!(Mesh::from_box(&BoxMesh::unit(vec![2048; 3])), Err(Error::TooLarge(_))));
}

#[test]
fn memory_is_reserved_as_the_read_goes_and_a_refusal_ends_it() {
    let file = fixture("elbow_hex27_v41_ascii.msh");
    let mut totals = Vec::new();
    let record = |total| {
        totals.push(total);
        Ok(())
    };
    let held = read_mesh_reserving(&file, false, record).unwrap().bytes() as u128;
    let most = totals[totals.len() - 1];
    assert!(totals.len() > 3 && totals.is_sorted(), "{totals:?}");
    assert!(held < most && most < 10 * file.len() as u128, "{most}");
    for last in 0..totals.len() {
        let mut calls = 0..last;
        let leave = |_| calls.next().map(drop).ok_or(Error::Cancelled("left".into()));
        assert!(matches!(read_mesh_reserving(&file, false, leave), Err(Error::Cancelled(_))));
    }
    let busy = read_mesh_reserving(&file, false, |_| Err(Error::Busy("wait".into())));
    assert!(matches!(busy, Err(Error::Busy(_))));
}

#[test]
fn arrays_groups_and_degrees_are_checked() {
    assert_refused(from_arrays(1, &[0.0, 1.0], &[0, 2], &[]), &["cells[1]", "2 vertices"]);
    assert_refused(from_arrays(1, &[0.0, 1.0], &[0, 1, 1], &[]), &["cells has 3"]);
    assert_refused(from_arrays(1, &[0.0, 1.0], &[0, 1], &[1, 2]), &["regions"]);
    let fork = from_arrays(1, &[0.0, 1.0, 2.0, 3.0], &[0, 1, 1, 2, 1, 3], &[]);
    assert_refused(fork, &["cell 0, cell 1 and cell 2 share a face"]);
    let mesh = read(fixture("plate_hole_quad4_v22_ascii.msh"));
    assert_refused(mesh.select_faces(&["hoel".into()]), &["hoel", "\"all\"", "\"hole\" (7)"]);
    assert_refused(mesh.select_cells(&["7".into()]), &["\"plate\" (100)"]);
    assert_refused(mesh.refined(Some(&[172])), &["172 cells"]);
    [0, 16]
        .into_iter()
        .for_each(|degree| assert_refused(ContinuousNodes::new(&mesh, degree), &["1 to 15"]));
}
