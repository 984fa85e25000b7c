//! Turns the names and numbers that a user gives into cells, faces, and parts to hold.

use foldhash::HashSet;
use rayon::prelude::*;

use super::group_index::{GroupIndex, Key, Title, choices};
use super::{CellPart, Face, Mesh, Support, SupportKind, ascending};
use crate::error::{Error, Result, invalid, quoted, require};

/// Every cell or every exterior face, whatever the mesh's groups are called.
pub const EVERYTHING: &str = "*";
/// The same, unless the mesh has a group of this name.
const ALL: &str = "all";
const MOST_NAMES_LISTED: usize = 20;

/// The regions, made ready for many selections.
pub struct RegionIndex<'a> {
    mesh: &'a Mesh,
    index: GroupIndex,
}

impl RegionIndex<'_> {
    /// The cells of the groups with these names or numbers, ascending.
    pub fn select(&self, texts: &[String]) -> Result<Vec<u32>> {
        let (mesh, index) = (self.mesh, &self.index);
        let unknown = |text: &str| {
            let choices = choices(mesh.region_titles());
            invalid!("the mesh has no region {}; the choices are {choices}", quoted(text))
        };
        let Some(places) = places(index, texts, unknown)?.unless_everything() else {
            return Ok((0..mesh.n_cells() as u32).collect());
        };
        let cells = places.into_iter().flat_map(|place| &mesh.regions[place].cells);
        Ok(ascending(cells.copied().collect()))
    }
}

impl Mesh {
    pub fn region_index(&self) -> RegionIndex<'_> {
        RegionIndex { mesh: self, index: GroupIndex::new(self.region_titles()) }
    }

    /// The cells of the groups with these names or numbers, ascending.
    pub fn select_cells(&self, texts: &[String]) -> Result<Vec<u32>> {
        self.region_index().select(texts)
    }

    /// The faces of the groups with these names or numbers, ascending.
    pub fn select_faces(&self, texts: &[String]) -> Result<Vec<Face>> {
        let index = GroupIndex::new(self.boundary_titles());
        self.faces_of(places(&index, texts, |text| self.no_faces(text))?)
    }

    /// What a Dirichlet condition on these groups holds, ascending. A name is all the groups that
    /// have it. A boundary hides edges and points of its number, which `edge:` or `point:` chooses.
    pub fn select_parts(&self, texts: &[String]) -> Result<Vec<CellPart>> {
        let boundaries = GroupIndex::new(self.boundary_titles());
        let supports = GroupIndex::new(self.support_titles());
        let (mut on_faces, mut held) = (Places::default(), HashSet::default());
        let mut seen = HashSet::default();
        for text in texts {
            if means_everything(text, |key| boundaries.has(key) || supports.has(key)) {
                on_faces.everything = true;
                continue;
            }
            let mut readings = Key::readings(text).into_iter();
            let (key, kind) = match readings.find(|key| boundaries.has(key) || supports.has(key)) {
                Some(key @ Key::Number(_)) if boundaries.has(&key) => {
                    (key, Some(SupportKind::NodeSet))
                }
                Some(key) => (key, None),
                None => self.prefixed(text, &supports)?,
            };
            if !seen.insert((key.clone(), kind)) {
                continue;
            }
            if matches!(kind, None | Some(SupportKind::NodeSet)) {
                on_faces.groups.extend(boundaries.get(&key));
            }
            let has_kind =
                |place: &&usize| kind.is_none_or(|kind| self.supports[**place].kind == kind);
            let found: Vec<usize> = supports.get(&key).iter().filter(has_kind).copied().collect();
            require!(
                !matches!(key, Key::Number(_)) || found.len() < 2,
                "{text} is the number of a group of edges and of one of points; write \
                 \"edge:{text}\" or \"point:{text}\""
            );
            held.extend(found);
        }
        let faces = self.faces_of(on_faces)?.into_par_iter();
        let mut parts: Vec<_> = faces.map(|face| CellPart::of_face(face, self.shapes())).collect();
        for place in ascending(held.into_iter().collect()) {
            require_on_cells(&self.supports[place])?;
            parts.extend(&self.supports[place].parts);
        }
        Ok(ascending(parts))
    }

    /// A warning of the groups that a user may take for chosen when they are not.
    pub(super) fn ambiguous_names(&self) -> Option<String> {
        let is_like_all = |name: &&str| {
            let own = name.rsplit('.').next().unwrap_or(name);
            *name == EVERYTHING || *name != ALL && own.eq_ignore_ascii_case(ALL)
        };
        let regions = self.regions.iter().filter(|region| region.cells.len() < self.maps.n_cells());
        let boundaries = self.boundaries.iter().filter(|boundary| boundary.faces != self.exterior);
        let names = regions.map(|r| &r.name).chain(boundaries.map(|b| &b.name));
        let like_all = names.filter_map(Option::as_deref).filter(is_like_all);
        let listed: Vec<_> = like_all.take(MOST_NAMES_LISTED).map(quoted).collect();
        (!listed.is_empty()).then(|| {
            format!(
                "\"all\" and \"*\" mean every cell or exterior face, and not the mesh's group {}",
                listed.join(" or ")
            )
        })
    }

    fn faces_of(&self, places: Places) -> Result<Vec<Face>> {
        require!(
            !places.everything || !self.exterior.is_empty(),
            "\"all\" has no faces: the mesh is periodic on every side, and a seam is not exterior"
        );
        let exterior = if places.everything { &self.exterior[..] } else { &[] };
        let listed = places.groups.into_iter().flat_map(|place| &self.boundaries[place].faces);
        Ok(ascending(listed.chain(exterior).copied().collect()))
    }

    fn prefixed(&self, text: &str, supports: &GroupIndex) -> Result<(Key, Option<SupportKind>)> {
        let read = |&(prefix, kind): &(&str, SupportKind)| {
            let has_kind =
                |key: &Key| supports.get(key).iter().any(|&k| self.supports[k].kind == kind);
            let key = Key::readings(text.strip_prefix(prefix)?).into_iter().find(has_kind)?;
            Some((key, Some(kind)))
        };
        PREFIXES.iter().find_map(read).ok_or_else(|| {
            let of_faces: HashSet<_> = self.boundary_titles().map(|t| (t.id, t.name)).collect();
            let others = self.support_titles().filter(|t| !of_faces.contains(&(t.id, t.name)));
            no_boundary(text, self.boundary_titles().chain(others))
        })
    }

    /// Why a text gives no faces.
    fn no_faces(&self, text: &str) -> Error {
        let supports = GroupIndex::new(self.support_titles());
        let key =
            supports.reading_of(text).or_else(|| Some(self.prefixed(text, &supports).ok()?.0));
        let Some(key) = key else { return no_boundary(text, self.boundary_titles()) };
        invalid!(
            "{} is {}, which can bear a Dirichlet value, a force or a moment. Anything else, and a \
             normal, needs faces; the choices are {}",
            quoted(text),
            match self.supports[supports.get(&key)[0]].kind {
                SupportKind::Edges => "a group of edges",
                SupportKind::Points => "a group of points",
                SupportKind::NodeSet => "a node set that covers no exterior face",
            },
            choices(self.boundary_titles())
        )
    }

    fn region_titles(&self) -> impl Iterator<Item = Title<'_>> {
        self.regions.iter().map(|group| Title { id: group.id, name: group.name.as_deref() })
    }

    fn boundary_titles(&self) -> impl Iterator<Item = Title<'_>> {
        self.boundaries.iter().map(|group| Title { id: group.id, name: group.name.as_deref() })
    }

    fn support_titles(&self) -> impl Iterator<Item = Title<'_>> {
        self.supports.iter().map(|group| Title { id: group.id, name: group.name.as_deref() })
    }
}

const PREFIXES: [(&str, SupportKind); 2] =
    [("edge:", SupportKind::Edges), ("point:", SupportKind::Points)];

#[derive(Default)]
struct Places {
    groups: HashSet<usize>,
    everything: bool,
}

impl Places {
    fn unless_everything(self) -> Option<HashSet<usize>> {
        (!self.everything).then_some(self.groups)
    }
}

fn places(index: &GroupIndex, texts: &[String], unknown: impl Fn(&str) -> Error) -> Result<Places> {
    let (mut keys, mut everything) = (HashSet::default(), false);
    for text in texts {
        if means_everything(text, |key| index.has(key)) {
            everything = true;
        } else {
            keys.insert(index.reading_of(text).ok_or_else(|| unknown(text))?);
        }
    }
    Ok(Places { groups: keys.iter().flat_map(|key| index.get(key)).copied().collect(), everything })
}

fn means_everything(text: &str, is_group: impl Fn(&Key) -> bool) -> bool {
    text == EVERYTHING || text == ALL && !is_group(&Key::Name(ALL.into()))
}

fn no_boundary<'a>(text: &str, titles: impl Iterator<Item = Title<'a>>) -> Error {
    invalid!("the mesh has no boundary {}; the choices are {}", quoted(text), choices(titles))
}

fn require_on_cells(support: &Support) -> Result<()> {
    let Support { id, name, n_loose, .. } = support;
    let title = name.as_deref().map_or_else(|| id.unwrap_or(0).to_string(), quoted);
    let fault = match support.kind {
        SupportKind::Edges => "lines that are no edge of a cell. Embed its curves in the body",
        SupportKind::Points => "points that are no corner of a cell. Embed them in the body",
        SupportKind::NodeSet => "mid-side nodes without the corners beside them. Add those corners",
    };
    require!(*n_loose == 0, "the group {title} cannot be held: it has {n_loose} {fault}");
    Ok(())
}
