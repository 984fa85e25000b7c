//! Writes a mesh as a deck of nodes, elements, sets and surfaces.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::types::written_type;
use crate::element::{Figure, SubEntity};
use crate::error::{Result, quoted, require};
use crate::formats::figures::FileFigure;
use crate::formats::layer::Layer;
use crate::formats::serendipity::widest_gap;
use crate::formats::text_file::TextFile;
use crate::mesh::{ByShape, CellPart, Face, Mesh, SharedNodes, SupportKind, ascending};

/// The most numbers on a line, and the most characters that CalculiX reads of each.
const PER_LINE: usize = 16;
const FIELD_WIDTH: usize = 20;

pub(in crate::formats) fn write(
    mesh: &Mesh,
    _: Vec<Layer>,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let (maps, degree) = (mesh.maps(), mesh.maps().degree());
    require!(
        degree <= 2,
        "the geometry degree is {degree}, and Abaqus files hold at most 2; write a Gmsh file"
    );
    let mut nodes = mesh.shared_nodes(maps.elements().line())?;
    warnings.extend(nodes.warning.take());
    let curved = mesh.shapes().present().iter().filter(|_| degree == 2);
    let gap = curved.map(|shape| widest_gap(maps, shape.figure())).fold(0.0, f64::max);
    if gap > 0.0 {
        warnings.push(format!(
            "a deck's elements have nodes only on their edges; the centres of faces and cells move \
             by up to {gap:.1e}"
        ));
    }
    let sets = DeckSets::new(mesh, warnings)?;
    let writer = DeckWriter::new(mesh, nodes);
    TextFile::print(|out| {
        writer.nodes(out)?;
        writer.elements(out)?;
        writer.sets(out, &sets)
    })
}

/// By their names.
#[derive(Default)]
struct DeckSets {
    elements: BTreeMap<String, Vec<u32>>,
    surfaces: BTreeMap<String, Vec<Face>>,
    nodes: BTreeMap<String, Vec<CellPart>>,
}

impl DeckSets {
    /// A boundary is a surface for loads, and a node set for supports.
    fn new(mesh: &Mesh, warnings: &mut Vec<String>) -> Result<Self> {
        let (mut sets, mut has_numbers) = (Self::default(), false);
        let mut title = |kind: &str, id: Option<u32>, name: &Option<String>| {
            has_numbers |= id.is_some();
            name.clone().unwrap_or_else(|| format!("{kind}_{}", id.unwrap_or_default()))
        };
        for region in mesh.regions() {
            let name = title("region", region.id, &region.name);
            sets.elements.entry(name).or_default().extend(&region.cells);
        }
        for boundary in mesh.boundaries() {
            let name = title("boundary", boundary.id, &boundary.name);
            let parts = boundary.faces.iter().map(|&face| CellPart::of_face(face, mesh.shapes()));
            sets.nodes.entry(name.clone()).or_default().extend(parts);
            sets.surfaces.entry(name).or_default().extend(&boundary.faces);
        }
        for support in mesh.supports() {
            let kind = if support.kind == SupportKind::Points { "points" } else { "edges" };
            let name = title(kind, support.id, &support.name);
            // A surface would hide the node set from a reader.
            sets.surfaces.remove(&name);
            sets.nodes.entry(name).or_default().extend(&support.parts);
        }
        if has_numbers {
            let text = "a deck has no numbers for groups; those with no name get one like region_7";
            warnings.push(text.into());
        }
        check_case(sets.elements.keys())?;
        check_case(sets.nodes.keys())?;
        Ok(sets)
    }
}

fn check_case<'a>(names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = BTreeMap::new();
    for name in names {
        let first = *seen.entry(name.to_ascii_uppercase()).or_insert(name);
        require!(
            first == name,
            "Abaqus files cannot hold both {} and {}: case does not matter there",
            quoted(first),
            quoted(name)
        );
    }
    Ok(())
}

struct DeckWriter<'a> {
    mesh: &'a Mesh,
    nodes: SharedNodes,
    /// Each shape's type, and the places of that type's nodes.
    types: ByShape<(String, Vec<usize>)>,
    /// The nodes that the types have, ascending.
    used: Vec<u32>,
}

impl<'a> DeckWriter<'a> {
    fn new(mesh: &'a Mesh, nodes: SharedNodes) -> Self {
        let types = mesh.shapes().map(|shape| {
            let (name, kind) = written_type(shape.figure(), mesh.maps().degree());
            (name, kind.figure.places(&kind.sites, kind.orders))
        });
        let mut is_used = vec![false; nodes.positions.len()];
        for cell in 0..mesh.n_cells() {
            let own = nodes.numbering.cell(cell);
            types[cell].1.iter().for_each(|&place| is_used[own[place] as usize] = true);
        }
        let used = (0..is_used.len() as u32).filter(|&node| is_used[node as usize]).collect();
        Self { mesh, nodes, types, used }
    }

    fn nodes(&self, out: &mut TextFile) -> fmt::Result {
        writeln!(out, "*NODE")?;
        out.lines(self.used.len(), |line, k| {
            write!(line, "{}", self.used[k] + 1)?;
            let position = &self.nodes.positions[self.used[k] as usize][..self.mesh.dim().max(2)];
            position.iter().try_for_each(|&x| write!(line, ", {}", real(x)))
        })
    }

    fn elements(&self, out: &mut TextFile) -> fmt::Result {
        out.lines(self.mesh.n_cells(), |line, cell| {
            let ((name, places), nodes) = (&self.types[cell], self.nodes.numbering.cell(cell));
            if cell == 0 || self.types[cell - 1].0 != *name {
                writeln!(line, "*ELEMENT, TYPE={name}")?;
            }
            let listed = places.iter().map(|&place| nodes[place]);
            list(line, std::iter::once(cell as u32).chain(listed))
        })
    }

    fn sets(&self, out: &mut TextFile, sets: &DeckSets) -> fmt::Result {
        for (name, cells) in &sets.elements {
            writeln!(out, "*ELSET, ELSET={}", written_name(name))?;
            list(out, cells.iter().copied())?;
            writeln!(out)?;
        }
        for (name, parts) in sets.nodes.iter().filter(|(_, parts)| !parts.is_empty()) {
            writeln!(out, "*NSET, NSET={}", written_name(name))?;
            list(out, ascending(parts.iter().flat_map(|&part| self.nodes_on(part)).collect()))?;
            writeln!(out)?;
        }
        let start = if self.mesh.dim() == 1 { "END" } else { "S" };
        for (name, faces) in &sets.surfaces {
            writeln!(out, "*SURFACE, NAME={}, TYPE=ELEMENT", written_name(name))?;
            out.lines(faces.len(), |line, k| {
                let shape = self.mesh.shapes().of(faces[k].cell as usize);
                let number = face_number(shape.figure(), shape.side(faces[k].side));
                write!(line, "{}, {start}{number}", faces[k].cell + 1)
            })?;
        }
        Ok(())
    }

    fn nodes_on(&self, part: CellPart) -> impl Iterator<Item = u32> {
        let cell = part.cell as usize;
        let places = self.mesh.maps().elements()[cell].nodes_on(part.local).into_iter();
        let written = places.filter(move |place| self.types[cell].1.contains(place));
        written.map(move |place| self.nodes.numbering.cell(cell)[place])
    }
}

fn face_number(figure: Figure, side: SubEntity) -> usize {
    let is_other = |face: &&&[usize]| !face.iter().all(|&corner| side.has_corner(corner as u32));
    1 + figure.faces().iter().take_while(is_other).count()
}

/// Prints indices as numbers that count from one.
fn list(out: &mut impl Write, indices: impl IntoIterator<Item = u32>) -> fmt::Result {
    indices.into_iter().enumerate().try_for_each(|(k, index)| match k {
        0 => write!(out, "{}", index + 1),
        _ if k.is_multiple_of(PER_LINE) => write!(out, ",\n{}", index + 1),
        _ => write!(out, ", {}", index + 1),
    })
}

/// With as many digits as fit in a field.
fn real(x: f64) -> String {
    let rounded = (0..=15).rev().map(|digits| format!("{x:.digits$e}"));
    let mut texts = std::iter::once(format!("{x:?}")).chain(rounded);
    texts.find(|text| text.len() <= FIELD_WIDTH).expect("one digit fits")
}

fn written_name(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if is_plain { name.into() } else { format!("\"{name}\"") }
}
