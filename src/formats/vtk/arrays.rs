//! What a VTK file's arrays mean to the mesh, and which of them holds the groups.

use foldhash::HashSet;

use super::scalar::NumberType;
use crate::error::{Result, quoted};
use crate::formats::draft::Draft;
use crate::formats::notes::Notes;

/// The cell arrays in which MFEM, Gmsh, meshio and deal.II put group numbers; the first one counts.
pub(super) const GROUP_ARRAYS: [&str; 7] = [
    "material",
    "attribute",
    "CellEntityIds",
    "gmsh:physical",
    "MaterialID",
    "MaterialIds",
    "region",
];
/// Starts of words in the names that other programs give to such an array, in lower case.
const GROUP_WORDS: [&str; 12] = [
    "mat",
    "region",
    "phys",
    "block",
    "domain",
    "subdomain",
    "zone",
    "group",
    "mark",
    "tag",
    "label",
    "medit:ref",
];
/// Starts of the names of arrays that only keep a program's books, in lower case.
const BOOKKEEPING: [&str; 6] = ["vtk", "gmsh:", "global", "pedigree", "partition", "rank"];
/// Up to this many cells may each be a group of their own.
const FEW_GROUPS: usize = 64;

/// A field array whose name starts so lists the group numbers that the rest of its name stands for.
const SET_PREFIXES: [&str; 4] = ["region:", "boundary:", "edge:", "point:"];

/// The dimension of the elements that each prefix is for, in a mesh of `mesh_dim`.
fn set_dims(mesh_dim: usize) -> [usize; 4] {
    [mesh_dim, mesh_dim.saturating_sub(1), 1, 0]
}

pub(super) fn set_prefix(mesh_dim: usize, dim: usize) -> &'static str {
    SET_PREFIXES[set_dims(mesh_dim).iter().take_while(|&&other| other != dim).count()]
}

/// Names the groups with these numbers after a field array, once all cells are known.
pub(super) fn add_set(
    draft: &mut Draft,
    mesh_dim: usize,
    prefix: usize,
    array: &str,
    numbers: Vec<f64>,
) -> Result<()> {
    let ids: Vec<_> = numbers.into_iter().filter_map(whole).collect();
    let name = array[SET_PREFIXES[prefix].len()..].to_owned();
    draft.add_set(set_dims(mesh_dim)[prefix], name, &ids)
}

/// What an array has its values for.
#[derive(Clone, Copy)]
pub(super) enum Attachment {
    Point,
    Cell,
    Field,
}

impl Attachment {
    pub fn describe(self, array: &str) -> String {
        let place = match self {
            Self::Point => "point",
            Self::Cell => "cell",
            Self::Field => "field",
        };
        format!("{place} array {}", quoted(array))
    }
}

/// Notes an array that is not used. Gmsh's dimensions follow from the cells.
pub(super) fn note_unread(place: Attachment, name: &str, unread: &mut Notes) {
    if !["gmsh:dim", "gmsh:dim_tags"].contains(&name) {
        unread.add(place.describe(name));
    }
}

/// What an array is to the mesh.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Points,
    Connectivity,
    /// Where each cell ends in the connectivity.
    Ends,
    Types,
    Degrees,
    Weights,
    /// Marks the cells that belong to another piece, or are hidden.
    Ghosts,
    /// The tags of Gmsh's entities.
    Entities,
    /// It may hold the group numbers.
    Candidate,
    /// A place in `SET_PREFIXES`.
    Set(usize),
}

impl Role {
    /// `scalar` is the name of the array's type.
    pub fn of(place: Attachment, name: &str, scalar: &str, components: usize) -> Option<Self> {
        match (place, name) {
            (Attachment::Point, "RationalWeights") => Some(Self::Weights),
            (Attachment::Point, _) => None,
            (Attachment::Field, _) => {
                SET_PREFIXES.iter().position(|prefix| name.starts_with(prefix)).map(Self::Set)
            }
            (Attachment::Cell, "HigherOrderDegrees") => Some(Self::Degrees),
            (Attachment::Cell, "vtkGhostType") => Some(Self::Ghosts),
            (Attachment::Cell, "gmsh:geometrical") => Some(Self::Entities),
            (Attachment::Cell, _) => {
                let is_integer = NumberType::named(scalar).ok()?.is_integer();
                let is_candidate = match Hint::of(name) {
                    Hint::Known(_) | Hint::Telling => true,
                    Hint::Neutral => is_integer,
                    Hint::Bookkeeping => false,
                };
                (is_candidate && components == 1).then_some(Self::Candidate)
            }
        }
    }
}

/// What its name says for an array as that of the groups, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hint {
    /// A place in `GROUP_ARRAYS`.
    Known(usize),
    Telling,
    Neutral,
    Bookkeeping,
}

impl Hint {
    fn of(name: &str) -> Self {
        let lower = name.to_ascii_lowercase();
        let starts_a_word = |(at, _): (usize, &str)| {
            name.as_bytes()[at].is_ascii_uppercase() || !lower[..at].ends_with(char::is_alphabetic)
        };
        let has = |word: &&str| lower.match_indices(word).any(starts_a_word);
        match GROUP_ARRAYS.iter().position(|known| known.eq_ignore_ascii_case(name)) {
            Some(place) => Self::Known(place),
            None if BOOKKEEPING.iter().any(|start| lower.starts_with(start)) => Self::Bookkeeping,
            None if GROUP_WORDS.iter().any(has) => Self::Telling,
            None => Self::Neutral,
        }
    }
}

pub(super) struct Candidate {
    pub name: String,
    pub values: Vec<f64>,
}

impl Candidate {
    /// An array of an unknown name may as well hold a quantity, or number the cells.
    fn is_plausible(&self) -> bool {
        let most = FEW_GROUPS.max(self.values.len() / 2);
        let mut distinct = HashSet::default();
        let fits = |value: &f64| {
            distinct.insert(value.to_bits());
            value.fract() == 0.0 && distinct.len() <= most
        };
        matches!(Hint::of(&self.name), Hint::Known(_)) || self.values.iter().all(fits)
    }
}

/// The array that holds the groups, if one does. The arrays that are passed over are noted.
pub(super) fn group_array<'a>(
    candidates: &'a [Candidate],
    n_cells: usize,
    draft: &mut Draft,
) -> Option<&'a Candidate> {
    let mut best: Vec<_> =
        candidates.iter().filter(|c| c.values.len() == n_cells && c.is_plausible()).collect();
    let hint = best.iter().map(|candidate| Hint::of(&candidate.name)).min();
    best.retain(|candidate| Some(Hint::of(&candidate.name)) == hint);
    let chosen = match best[..] {
        [first, second, ..] if !matches!(hint, Some(Hint::Known(_))) => {
            draft.warn(&format!(
                "the cell arrays {} and {} may both hold groups, so none is read; name the one \
                 that does \"{}\"",
                quoted(&first.name),
                quoted(&second.name),
                GROUP_ARRAYS[0]
            ));
            None
        }
        _ => best.first().copied(),
    };
    for other in candidates.iter().filter(|c| chosen.is_none_or(|chosen| chosen.name != c.name)) {
        note_unread(Attachment::Cell, &other.name, &mut draft.unread);
    }
    chosen
}

/// The group number of a cell that is in none.
pub(super) const NO_GROUP: f64 = -1.0;

pub(super) fn whole(value: f64) -> Option<u32> {
    (f64::from(value as u32) == value).then_some(value as u32)
}
