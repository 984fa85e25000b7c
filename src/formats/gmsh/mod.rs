//! Gmsh's MSH format, versions 2 and 4.1, as text or binary.

mod periodic;
mod types;
mod version2;
mod version4;
pub(super) mod write;

use foldhash::HashMap;

use super::draft::Draft;
use super::scanner::{Scanner, text};
use crate::error::{Result, quoted};

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let mut reader = Reader {
        scanner: Scanner::new(bytes),
        draft,
        is_version_4: false,
        reads_binary: false,
        is_big_endian: false,
        size_bytes: 4,
        points: HashMap::default(),
        kinds: HashMap::default(),
        entities: HashMap::default(),
        links: HashMap::default(),
    };
    while reader.scanner.has_more() {
        reader.section()?;
    }
    Ok(())
}

/// A point, curve, surface or volume of the geometry.
#[derive(Default)]
struct Entity {
    groups: Vec<u32>,
    /// The tags of the entities around it.
    bounding: Vec<u32>,
    /// Not kept for volumes.
    points: Vec<u32>,
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    draft: &'a mut Draft,
    is_version_4: bool,
    /// Even a binary file has some sections as text.
    reads_binary: bool,
    is_big_endian: bool,
    /// The width of a count or a node tag.
    size_bytes: usize,
    /// From node tags.
    points: HashMap<u64, u32>,
    /// From element type numbers.
    kinds: HashMap<u32, u32>,
    /// From their dimensions and tags.
    entities: HashMap<[i32; 2], Entity>,
    /// From periodic transformations.
    links: HashMap<Vec<u64>, u32>,
}

impl Reader<'_> {
    fn section(&mut self) -> Result<()> {
        let line = self.scanner.line();
        let name = line.strip_prefix(b"$");
        let name =
            text(name.ok_or_else(|| self.scanner.unexpected("a section such as $Nodes", line))?);
        let end = format!("$End{name}");
        self.reads_binary = self.scanner.is_binary;
        match (name.as_str(), self.is_version_4) {
            ("MeshFormat", _) => self.format()?,
            ("PhysicalNames", _) => self.physical_names()?,
            ("Periodic", _) => self.periodic()?,
            ("Nodes", false) => self.nodes_2(false)?,
            ("ParametricNodes", false) => self.nodes_2(true)?,
            ("Elements", false) => self.elements_2()?,
            ("Entities", true) => self.entities(false)?,
            ("PartitionedEntities", true) => self.entities(true)?,
            ("Nodes", true) => self.nodes_4()?,
            ("Elements", true) => self.elements_4()?,
            _ => self.scanner.skip_to(end.as_bytes())?,
        }
        self.scanner.expect(&end)
    }

    fn format(&mut self) -> Result<()> {
        let version = text(self.scanner.word());
        self.is_version_4 = version == "4.1";
        if !self.is_version_4 && !["2", "2.0", "2.1", "2.2"].contains(&version.as_str()) {
            let version = quoted(&version);
            return Err(self.scanner.error(format!(
                "MSH version {version} is not supported; save the mesh as 4.1 or 2.2"
            )));
        }
        let is_binary = self.scanner.number::<u8>("0 for text or 1 for binary")? != 0;
        let data_size = self.scanner.number("the size of a number")?;
        self.size_bytes = if self.is_version_4 { data_size } else { 4 };
        if is_binary {
            self.scanner.line();
            let one = self.scanner.take(4, "the mark of its byte order")?;
            self.is_big_endian = one == 1u32.to_be_bytes();
            let has_usual_sizes = data_size == 8 || (self.is_version_4 && data_size == 4);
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
        let first = *self.points.entry(tag).or_insert(point);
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
            nodes.push(*self.points.get(&tag).ok_or_else(unknown)?);
        }
        Ok(())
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
