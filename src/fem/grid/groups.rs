//! Named and numbered groups of cells and of faces.

use super::Grid;
use crate::error::{Result, invalid, quoted};

/// A message lists groups until it has this many bytes, since it travels in a gRPC header.
const MAX_CHOICES_LENGTH: usize = 1500;

/// One side of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Face {
    pub cell: u32,
    /// Twice the direction, plus one for its high end.
    pub side: u8,
}

impl Face {
    pub(super) fn from_slot(slot: u32, dim: usize) -> Self {
        let n_sides = 2 * dim as u32;
        Self { cell: slot / n_sides, side: (slot % n_sides) as u8 }
    }

    /// Whether the face's own directions, in their order, make its normal point into the cell.
    pub fn points_inwards(self) -> bool {
        self.side.is_multiple_of(2) != (self.side / 2 == 1)
    }
}

/// A group of cells, ascending. Groups may overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub id: Option<u32>,
    pub name: Option<String>,
    pub cells: Vec<u32>,
}

/// A group of faces, ascending. One between two cells is listed for only one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boundary {
    pub id: Option<u32>,
    pub name: Option<String>,
    pub faces: Vec<Face>,
}

impl Grid {
    /// The faces of the groups with these names or numbers, ascending. "all" is the exterior.
    pub fn select_faces(&self, texts: &[String]) -> Result<Vec<Face>> {
        let groups = self.boundaries.iter().map(|b| Choice::new(b.id, &b.name, &b.faces));
        select("boundary", texts, &groups.collect::<Vec<_>>(), || self.exterior_faces())
    }

    /// The cells of the groups with these names or numbers, ascending. "all" is every cell.
    pub fn select_cells(&self, texts: &[String]) -> Result<Vec<u32>> {
        let groups = self.regions.iter().map(|r| Choice::new(r.id, &r.name, &r.cells));
        let all = || (0..self.mesh.n_cells() as u32).collect();
        select("region", texts, &groups.collect::<Vec<_>>(), all)
    }
}

struct Choice<'a, T> {
    id: Option<u32>,
    name: Option<&'a str>,
    members: &'a [T],
}

impl<'a, T> Choice<'a, T> {
    fn new(id: Option<u32>, name: &'a Option<String>, members: &'a [T]) -> Self {
        Self { id, name: name.as_deref(), members }
    }

    fn own_name(&self) -> Option<&str> {
        Some(self.name?.rsplit_once('.')?.1)
    }

    /// The name is whole, so that it can be copied.
    fn describe(&self) -> String {
        match (self.name.map(|name| format!("{name:?}")), self.id) {
            (Some(name), Some(id)) => format!("{name} ({id})"),
            (name, id) => name.or(id.map(|id| id.to_string())).unwrap_or_default(),
        }
    }
}

type Rule<'a, T> = &'a dyn Fn(&Choice<T>) -> bool;

fn select<T: Copy + Ord>(
    kind: &str,
    texts: &[String],
    groups: &[Choice<T>],
    all: impl FnOnce() -> Vec<T>,
) -> Result<Vec<T>> {
    let mut chosen = vec![false; groups.len()];
    for text in texts.iter().filter(|text| *text != "all") {
        let number = text.parse::<u32>().ok();
        // Abaqus ignores case, and puts the name of an instance before those of its sets.
        let is_like = |name: &str| name.eq_ignore_ascii_case(text);
        let rules: [Rule<T>; 4] = [
            &|group| group.name == Some(text),
            &|group| number.is_some() && group.id == number,
            &|group| group.name.is_some_and(is_like),
            &|group| group.own_name().is_some_and(|name| number.is_none() && is_like(name)),
        ];
        let rule = rules.into_iter().find(|rule| groups.iter().any(rule));
        let rule = rule.ok_or_else(|| {
            invalid!("the mesh has no {kind} {}; the choices are {}", quoted(text), list(groups))
        })?;
        chosen.iter_mut().zip(groups).for_each(|(chosen, group)| *chosen |= rule(group));
    }
    let mut members = if texts.iter().any(|text| text == "all") { all() } else { Vec::new() };
    for (group, _) in groups.iter().zip(chosen).filter(|(_, chosen)| *chosen) {
        members.extend(group.members);
    }
    Ok(ascending(members))
}

fn list<T>(groups: &[Choice<T>]) -> String {
    let mut list = String::from("\"all\"");
    for (listed, group) in groups.iter().enumerate() {
        if list.len() > MAX_CHOICES_LENGTH {
            return format!("{list} and {} more", groups.len() - listed);
        }
        list = format!("{list}, {}", group.describe());
    }
    list
}

pub fn ascending<T: Ord>(mut members: Vec<T>) -> Vec<T> {
    members.sort_unstable();
    members.dedup();
    members
}
