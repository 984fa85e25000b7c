//! Gmsh's MSH format, versions 2, 4.1 and 4.2, as text or binary.

mod node_tags;
mod partitions;
mod periodic;
mod types;
mod version2;
mod version4;
pub(super) mod write;

use foldhash::HashMap;
use rayon::prelude::*;

use self::node_tags::NodeTags;
use self::partitions::Partitions;
use super::draft::{Draft, GROUP_BYTES, Group, unsupported};
use super::scanner::{ListedNumber, Scanner, text};
use crate::error::{Error, Result, quoted};
use crate::mesh::parallel::GRAIN;

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let mut reader = GmshReader {
        scanner: Scanner::new(bytes),
        draft,
        version: 22,
        reads_binary: false,
        is_big_endian: false,
        size_bytes: 4,
        points: NodeTags::default(),
        kinds: HashMap::default(),
        entities: HashMap::default(),
        links: HashMap::default(),
        partitions: Partitions::default(),
    };
    while reader.scanner.has_more() {
        reader.section()?;
    }
    reader.note_partitions();
    reader.warn_of_empty_groups();
    Ok(())
}

/// A point, curve, surface or volume of the geometry.
#[derive(Default)]
struct Entity {
    groups: Vec<u32>,
    /// The dimensions and tags of the entities around it, and of those embedded in it.
    parts: Vec<[i32; 2]>,
    partitions: Vec<u32>,
    /// Not kept for volumes.
    points: Vec<u32>,
}

struct GmshReader<'a, 'r> {
    scanner: Scanner<'a>,
    draft: &'a mut Draft<'r>,
    /// In tenths.
    version: u8,
    /// Even a binary file has some sections as text.
    reads_binary: bool,
    is_big_endian: bool,
    /// The width of a count or a node tag.
    size_bytes: usize,
    points: NodeTags,
    /// From element type numbers.
    kinds: HashMap<u32, u32>,
    /// From their dimensions and tags.
    entities: HashMap<[i32; 2], Entity>,
    /// From periodic transformations.
    links: HashMap<Vec<u64>, u32>,
    partitions: Partitions,
}

impl GmshReader<'_, '_> {
    fn is_version_4(&self) -> bool {
        self.version > 40
    }

    fn section(&mut self) -> Result<()> {
        // Gmsh too passes over text between the sections.
        let Some(name) = self.scanner.line().strip_prefix(b"$").map(text) else { return Ok(()) };
        let end = format!("$End{name}");
        self.reads_binary = self.scanner.is_binary;
        match (name.as_str(), self.is_version_4()) {
            ("MeshFormat", _) => self.format()?,
            ("PhysicalNames", _) => self.physical_names()?,
            ("NodeSets", _) => self.node_sets()?,
            ("Periodic", _) => self.periodic()?,
            ("Nodes", false) => self.nodes_2(false)?,
            ("ParametricNodes", false) => self.nodes_2(true)?,
            ("Elements", false) => self.elements_2()?,
            ("Entities", true) => self.entities(false)?,
            ("PartitionedEntities", true) => self.entities(true)?,
            ("GhostElements", true) => self.ghost_elements()?,
            ("Nodes", true) => self.nodes_4()?,
            ("Elements", true) => self.elements_4()?,
            ("Polytopes", _) => return Err(unsupported("polygons or polyhedra")),
            ("NOD", _) => return Err(self.unsupported_version("1")),
            _ => {
                self.note_unread(&name);
                self.scanner.skip_to(end.as_bytes())?
            }
        }
        self.scanner.expect(&end)
    }

    fn note_unread(&mut self, section: &str) {
        let mut ahead = self.scanner.clone();
        let is_view = ["NodeData", "ElementData", "ElementNodeData"].contains(&section);
        // A view starts with a list of strings, of which the first is its name.
        let name = (is_view && ahead.word() != b"0").then(|| ahead.name().ok()).flatten();
        let name = name.map(|name| format!(" {}", quoted(&name))).unwrap_or_default();
        self.draft.unread.add(format!("${}{name}", section.escape_debug()));
    }

    fn unsupported_version(&self, version: &str) -> Error {
        self.scanner.error(format!(
            "MSH version {} is not supported; save the mesh as 4.2, 4.1 or 2.2",
            quoted(version)
        ))
    }

    fn warn_of_empty_groups(&mut self) {
        let groups = &self.draft.numbered_groups;
        if !groups.is_empty() && groups.values().all(|group| group.elements.is_empty()) {
            self.draft.warn(
                "the file names physical groups, but no element is in any; Gmsh writes MSH 2 so \
                 under Mesh.SaveAll = 1",
            );
        }
    }

    fn format(&mut self) -> Result<()> {
        let version = text(self.scanner.word());
        self.version = version.parse().map_or(0, |number: f64| (10.0 * number).round() as u8);
        if !matches!(self.version, 20..=22 | 41 | 42) {
            return Err(self.unsupported_version(&version));
        }
        let is_binary = self.scanner.number::<u8>("0 for text or 1 for binary")? != 0;
        let data_size = self.scanner.number("the size of a number")?;
        self.size_bytes = if self.is_version_4() { data_size } else { 4 };
        if is_binary {
            self.scanner.line();
            let one = self.scanner.take(4, "the mark of its byte order")?;
            self.is_big_endian = one == 1u32.to_be_bytes();
            let has_usual_sizes = data_size == 8 || (self.is_version_4() && data_size == 4);
            if !has_usual_sizes || !(self.is_big_endian || one == 1u32.to_le_bytes()) {
                return Err(self.scanner.error("the binary header is damaged"));
            }
        }
        self.scanner.is_binary = is_binary;
        Ok(())
    }

    fn physical_names(&mut self) -> Result<()> {
        for _ in 0..self.scanner.number::<usize>("the number of names")? {
            let dim = self.scanner.number("a group's dimension")?;
            let tag: i32 = self.scanner.number("a group's number")?;
            let name = Some(text(self.scanner.line())).filter(|name| !name.is_empty());
            self.draft.numbered_group(dim, tag.unsigned_abs())?.name = name;
        }
        Ok(())
    }

    /// A section of our own, always text, in which clients pass on what `*NSET` says in a deck.
    fn node_sets(&mut self) -> Result<()> {
        for _ in 0..self.scanner.number::<usize>("the number of node sets")? {
            let count = self.scanner.number("the number of nodes")?;
            self.draft.budget.take(1, GROUP_BYTES, "groups")?;
            self.draft.budget.grow::<u32>(count, "groups")?;
            let mut set = Group { name: Some(text(self.scanner.line())), ..Group::default() };
            for _ in 0..count {
                let tag = self.scanner.number("a node tag")?;
                let unknown = || self.scanner.error(format!("node {tag} is not among the nodes"));
                set.vertices.push(self.points.get(tag).ok_or_else(unknown)?);
            }
            self.draft.named_groups.push(set);
        }
        Ok(())
    }

    fn expect_nodes(&mut self, count: usize) -> Result<()> {
        self.draft.budget.grow::<[u64; 3]>(count, "nodes")?;
        self.draft.expect_points(count)
    }

    /// Reads the coordinates of a node.
    fn node(&mut self, tag: u64) -> Result<u32> {
        let mut coordinate = || self.real("a coordinate");
        let position = [coordinate()?, coordinate()?, coordinate()?];
        let point = self.draft.add_point(position).map_err(|error| self.scanner.locate(error))?;
        // The partitions of a mesh may each list a node that they share.
        let first = self.points.insert(tag, point);
        if self.draft.points[first as usize] != position {
            return Err(self
                .scanner
                .error(format!("node {tag} is given twice, in different places")));
        }
        Ok(first)
    }

    fn entity(&mut self, key: [i32; 2]) -> Result<&mut Entity> {
        let is_new = !self.entities.contains_key(&key);
        self.draft.budget.grow::<[Entity; 2]>(is_new.into(), "entities")?;
        Ok(self.entities.entry(key).or_default())
    }

    fn add_to_entity(&mut self, key: [i32; 2], points: &[u32]) -> Result<()> {
        if key[0] < 3 {
            self.draft.budget.grow::<u32>(points.len(), "entities")?;
            self.entity(key)?.points.extend(points);
        }
        Ok(())
    }

    fn kind(&mut self, number: i32) -> Result<u32> {
        let number = number as u32;
        if !self.kinds.contains_key(&number) {
            let kind = types::kind(number).map_err(|error| self.scanner.locate(error))?;
            self.kinds.insert(number, self.draft.add_kind(kind)?);
        }
        Ok(self.kinds[&number])
    }

    fn element_nodes(&mut self, label: u64, kind: u32, nodes: &mut Vec<u32>) -> Result<()> {
        nodes.clear();
        for _ in 0..self.draft.n_nodes(kind) {
            let tag = self.tag("a node tag")?;
            let unknown = || {
                self.scanner
                    .error(format!("element {label} has node {tag}, which is not among the nodes"))
            };
            nodes.push(self.points.get(tag).ok_or_else(unknown)?);
        }
        Ok(())
    }

    /// Numbers that take `bytes` each in a binary file, read on all cores. Gives `None` for
    /// anything unusual, which must then be read number by number.
    fn plain_numbers<T: ListedNumber>(
        &mut self,
        count: usize,
        bytes: usize,
        from_bits: impl Fn(u64) -> T + Sync,
    ) -> Option<Vec<T>> {
        if !self.reads_binary {
            return self.scanner.plain_numbers(count);
        }
        let length =
            count.checked_mul(bytes).filter(|&length| length <= self.scanner.rest().len())?;
        let numbers = self.scanner.take(length, "").ok()?.par_chunks(bytes).with_min_len(GRAIN);
        Some(numbers.map(|number| from_bits(super::unsigned(number, self.is_big_endian))).collect())
    }

    fn binary(&mut self, width: usize, what: &str) -> Result<u64> {
        Ok(super::unsigned(self.scanner.take(width, what)?, self.is_big_endian))
    }

    fn integer(&mut self, what: &str) -> Result<i32> {
        if self.reads_binary { Ok(self.binary(4, what)? as i32) } else { self.scanner.number(what) }
    }

    fn tag(&mut self, what: &str) -> Result<u64> {
        if self.reads_binary {
            self.binary(self.size_bytes, what)
        } else {
            self.scanner.number(what)
        }
    }

    fn count(&mut self, what: &str) -> Result<usize> {
        Ok(self.tag(what)?.try_into().unwrap_or(usize::MAX))
    }

    fn real(&mut self, what: &str) -> Result<f64> {
        if self.reads_binary {
            self.binary(8, what).map(f64::from_bits)
        } else {
            self.scanner.number(what)
        }
    }

    fn skip_integers(&mut self, count: usize, what: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.integer(what).map(drop))
    }

    fn skip_reals(&mut self, count: usize, what: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.real(what).map(drop))
    }
}
