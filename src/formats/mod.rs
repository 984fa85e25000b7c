//! Mesh files in; meshes, VTU and `.npy` out. `docs/meshes.md` tells what each format keeps.
//!
//! Each reader fills a `Draft` with what its file says, and `assemble` makes a mesh of any draft.

mod abaqus;
mod assemble;
mod budget;
mod collapsed;
mod draft;
mod element;
mod entities;
mod exodus;
mod figures;
mod flatten;
mod gmsh;
mod hdf5;
mod labels;
mod layer;
mod loose;
mod med;
mod mfem;
mod node_sets;
mod notes;
mod npy;
mod resample;
mod scanner;
mod serendipity;
mod split;
mod text_file;
mod vtk;
mod write;

pub use npy::write_npy;
pub use vtk::{VtuField, VtuResults};
pub use write::{MeshFormat, WrittenMesh, bytes_to_write_mesh, write_mesh};

use self::budget::ReadBudget;
use self::draft::Draft;
use crate::error::{Error, Result, invalid, quoted};
use crate::mesh::Mesh;
use crate::mesh::parallel::timed;

/// Ends the refusal of another format.
const CONVERSION: &str =
    "convert it with `gmsh FILE -save -o mesh.msh` or `meshio convert FILE mesh.vtu`";

#[derive(Clone, Copy, Debug)]
pub struct ReadOptions {
    /// Cuts triangles and tetrahedra into quadrilaterals and hexahedra.
    pub split_simplices: bool,
    /// The host memory that reading may take, beside the file itself.
    pub max_bytes: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { split_simplices: false, max_bytes: u64::MAX }
    }
}

/// Reads a Gmsh, MFEM, Abaqus, VTK, VTU, Exodus or MED file, whichever its content shows it to be.
pub fn read_mesh(bytes: &[u8], options: &ReadOptions) -> Result<Mesh> {
    let allowed = options.max_bytes;
    read_mesh_reserving(bytes, options.split_simplices, move |needed| {
        if needed > allowed.into() {
            let text = format!("this needs at least {needed} bytes; {allowed} are allowed");
            return Err(Error::TooLarge(text));
        }
        Ok(())
    })
}

/// As [`read_mesh`]. `reserve` is called all along with the bytes that are needed so far, before
/// they are taken, and may end the read with an error.
pub fn read_mesh_reserving(
    bytes: &[u8],
    split_simplices: bool,
    mut reserve: impl FnMut(u128) -> Result<()> + Sync,
) -> Result<Mesh> {
    let bytes = without_mark(bytes);
    let start = bytes.trim_ascii_start();
    let read = format_of(start).ok_or_else(|| unrecognised(start))?.reader();
    let mut draft = Draft::new(ReadBudget::new(&mut reserve));
    let mesh = timed("parsing", || read(bytes, &mut draft))
        .and_then(|()| assemble::assemble(draft, split_simplices));
    mesh.map_err(|error| match error {
        Error::Invalid(_) if start.contains(&b'\r') && !start.contains(&b'\n') => {
            invalid!("the mesh file's lines end in CR alone; save it with LF or CRLF")
        }
        other => other,
    })
}

pub(crate) fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Whether a file will be read as an Abaqus deck.
pub(crate) fn is_deck(bytes: &[u8]) -> bool {
    format_of(without_mark(bytes).trim_ascii_start()) == Some(Format::Abaqus)
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Gmsh,
    Mfem,
    Abaqus,
    Vtk,
    Vtu,
    Netcdf,
    Hdf5,
}

impl Format {
    fn reader(self) -> fn(&[u8], &mut Draft) -> Result<()> {
        match self {
            Self::Gmsh => gmsh::read,
            Self::Mfem => mfem::read,
            Self::Abaqus => abaqus::read,
            Self::Vtk => vtk::legacy::read,
            Self::Vtu => vtk::xml::read,
            Self::Netcdf => exodus::read,
            Self::Hdf5 => hdf5::read,
        }
    }
}

fn format_of(start: &[u8]) -> Option<Format> {
    const OPENINGS: [(&str, Format); 4] =
        [("$", Format::Gmsh), ("<", Format::Vtu), ("*", Format::Abaqus), ("# vtk", Format::Vtk)];
    /// These may come after a title or a comment.
    const LINES: [(&str, Format); 4] = [
        ("$MeshFormat", Format::Gmsh),
        ("MFEM ", Format::Mfem),
        ("*NODE", Format::Abaqus),
        ("*INCLUDE", Format::Abaqus),
    ];
    if exodus::is_netcdf(start) {
        return Some(Format::Netcdf);
    } else if start.starts_with(hdf5::SIGNATURE) {
        return Some(Format::Hdf5);
    }
    let among = |marks: &[(&str, Format)], text: &[u8]| {
        let starts_with = |mark: &str| {
            text.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes()))
        };
        marks.iter().find(|(mark, _)| starts_with(mark)).map(|&(_, format)| format)
    };
    let mut lines = start.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    among(&OPENINGS, start).or_else(|| lines.find_map(|line| among(&LINES, line)))
}

fn unrecognised(start: &[u8]) -> Error {
    match start {
        [] => invalid!("the mesh file is empty"),
        [0x1f, 0x8b, ..] => invalid!("the mesh file is compressed with gzip; decompress it first"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            invalid!("the mesh file is UTF-16 text; save it as UTF-8")
        }
        _ if start.starts_with(b"MeshVersionFormatted") => {
            invalid!("this .mesh file is Medit's and not MFEM's; save the mesh as Gmsh's .msh")
        }
        _ if start.starts_with(b"ISO-10303-21") => {
            invalid!("this is a STEP model, and no mesh; `gmsh -3 FILE -o mesh.msh` meshes it")
        }
        _ => invalid!(
            "the file starts with {}, which is none of Gmsh (.msh), MFEM (.mesh), Abaqus (.inp), \
             VTK, VTU, Exodus and MED; {CONVERSION}",
            quoted(&scanner::text(start))
        ),
    }
}

/// An integer of up to eight bytes.
fn unsigned(bytes: &[u8], is_big_endian: bool) -> u64 {
    if let Ok(word) = bytes.try_into() {
        return if is_big_endian { u64::from_be_bytes(word) } else { u64::from_le_bytes(word) };
    }
    let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
    if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
}

/// Whether a name can stand on one line of a text file, and in XML.
fn is_printable(name: &str) -> bool {
    !name.contains(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'))
}

fn write_failed(error: impl std::fmt::Display) -> Error {
    Error::Internal(format!("cannot write the file: {error}"))
}
