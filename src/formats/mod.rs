//! Mesh files in; meshes, VTU and `.npy` out. `docs/meshes.md` tells what each format keeps.
//!
//! Each reader fills a `Draft` with what its file says, and `assemble` makes a grid of any draft.

mod abaqus;
mod assemble;
mod budget;
mod draft;
mod element;
mod gmsh;
mod labels;
mod mfem;
mod npy;
mod resample;
mod scanner;
mod split;
mod text_file;
mod vtk;
mod write;

pub use npy::write_npy;
pub use vtk::{VtuField, write_vtu};
pub use write::{MeshFormat, WrittenMesh, bytes_to_write_mesh, write_mesh};

use self::draft::Draft;
use crate::error::{Error, Result, invalid, quoted};
use crate::fem::Grid;

#[derive(Clone, Copy, Debug)]
pub struct ReadOptions {
    /// Cuts triangles and tetrahedra into quadrilaterals and hexahedra, instead of refusing them.
    pub split_simplices: bool,
    /// The host memory that reading may take, beside the file itself.
    pub max_bytes: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { split_simplices: false, max_bytes: u64::MAX }
    }
}

/// Reads a Gmsh, MFEM, Abaqus, VTK or VTU file, whichever its content shows it to be.
pub fn read_mesh(bytes: &[u8], options: &ReadOptions) -> Result<Grid> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let start = bytes.trim_ascii_start();
    let starts_with = |text: &str| {
        start.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text.as_bytes()))
    };
    let read = match start {
        [b'$', ..] => gmsh::read,
        [b'<', ..] => vtk::xml::read,
        [b'*', ..] => abaqus::read,
        _ if starts_with("MFEM") => mfem::read,
        _ if starts_with("# vtk") => vtk::legacy::read,
        _ => return Err(unrecognised(start)),
    };
    let mut draft = Draft::new(options.max_bytes);
    let grid =
        read(bytes, &mut draft).and_then(|()| assemble::assemble(draft, options.split_simplices));
    grid.map_err(|error| match start.contains(&b'\r') && !start.contains(&b'\n') {
        true => invalid!("the mesh file's lines end in CR alone; save it with LF or CRLF"),
        false => error,
    })
}

fn unrecognised(start: &[u8]) -> Error {
    match start {
        [] => invalid!("the mesh file is empty"),
        [0x1f, 0x8b, ..] => invalid!("the mesh file is compressed with gzip; decompress it first"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            invalid!("the mesh file is UTF-16 text; save it as UTF-8")
        }
        _ => invalid!(
            "the file starts with {}, which is none of Gmsh (.msh), MFEM (.mesh), Abaqus (.inp), \
             VTK and VTU",
            quoted(&scanner::text(start))
        ),
    }
}

/// An integer of up to eight bytes.
fn unsigned(bytes: &[u8], is_big_endian: bool) -> u64 {
    let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
    if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
}

fn write_failed(error: impl std::fmt::Display) -> Error {
    Error::Internal(format!("cannot write the file: {error}"))
}
