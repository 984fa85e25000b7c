//! Turns groups, which may overlap and lack numbers, into the one number per element of a file.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::is_printable;
use crate::error::{Result, quoted, require};
use crate::mesh::{CellPart, Face, Mesh, ascending};

/// The numbers that Gmsh and MFEM allow.
pub(super) const POSITIVE: RangeInclusive<u32> = 1..=i32::MAX as u32;
/// Gmsh reads a name, with its quotation marks, from a line of 255 bytes.
pub(super) const MAX_NAME_BYTES: usize = 250;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct GroupTitle<'a> {
    id: Option<u32>,
    name: Option<&'a str>,
}

impl GroupTitle<'_> {
    /// A group that loses its number and has no name is named after the number.
    fn name(self, keeps_id: bool) -> Option<String> {
        let lost = self.id.filter(|_| !keeps_id).map(|id| id.to_string());
        self.name.map(str::to_owned).or(lost)
    }
}

/// The cells, or the faces, edges or points that are in any group. Those in the same groups form a class.
pub(super) struct Labels<'a> {
    /// Such as "region"
    kind: &'static str,
    groups: Vec<GroupTitle<'a>>,
    pub class_of: Vec<u32>,
    /// The groups of each class.
    pub classes: Vec<Vec<usize>>,
}

/// A number for each class, and names for lists of those.
pub(super) struct Attributes {
    pub of_class: Vec<u32>,
    pub sets: BTreeMap<String, Vec<u32>>,
}

impl<'a> Labels<'a> {
    pub fn of_cells(mesh: &'a Mesh) -> Self {
        let groups = mesh.regions().iter().map(|region| {
            let group = GroupTitle { id: region.id, name: region.name.as_deref() };
            (group, region.cells.iter().map(|&cell| cell as usize))
        });
        Self::new("region", mesh.n_cells(), groups)
    }

    /// A node set's inner faces join the boundary of its name.
    pub fn of_faces(mesh: &'a Mesh) -> (Vec<Face>, Self) {
        let boundaries = mesh.boundaries().iter().map(|boundary| {
            (GroupTitle { id: boundary.id, name: boundary.name.as_deref() }, boundary.faces.clone())
        });
        let mut groups: Vec<_> = boundaries.collect();
        let places: BTreeMap<_, usize> = groups.iter().map(|group| group.0).zip(0..).collect();
        for support in mesh.supports() {
            let group = GroupTitle { id: support.id, name: support.name.as_deref() };
            let inner = support.inner_faces(mesh.shapes());
            match places.get(&group) {
                Some(&place) => groups[place].1.extend(inner),
                None => groups.push((group, inner.collect())),
            }
        }
        groups.retain(|(_, faces)| !faces.is_empty());
        Self::of_members("boundary", &groups)
    }

    /// Of the supports' points for a `dim` of zero, and of their edges for one.
    pub fn of_parts(mesh: &'a Mesh, dim: usize) -> (Vec<CellPart>, Self) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for support in mesh.supports() {
            let group = GroupTitle { id: support.id, name: support.name.as_deref() };
            let parts = support.parts.iter().copied().filter(|part| part.dim() == dim);
            groups.entry(group).or_default().extend(parts);
        }
        groups.retain(|_, parts| !parts.is_empty());
        let groups: Vec<_> = groups.into_iter().map(|(g, parts)| (g, ascending(parts))).collect();
        Self::of_members(["point group", "edge group"][dim], &groups)
    }

    /// The members come in the order of their classes.
    fn of_members<T: Copy + Ord + Send>(
        kind: &'static str,
        groups: &[(GroupTitle<'a>, impl AsRef<[T]>)],
    ) -> (Vec<T>, Self) {
        let all = ascending(groups.iter().flat_map(|group| group.1.as_ref()).copied().collect());
        let places = groups.iter().map(|(group, members)| {
            (*group, members.as_ref().iter().filter_map(|member| all.binary_search(member).ok()))
        });
        let labels = Self::new(kind, all.len(), places);
        let sorted = ascending(labels.class_of.iter().copied().zip(all).collect());
        let (class_of, members) = sorted.into_iter().unzip();
        (members, Self { class_of, ..labels })
    }

    /// Gives what is in no group one of its own, since Gmsh drops such elements and meshio fails.
    pub fn group_the_rest(&mut self, warnings: &mut Vec<String>) {
        let Some(class) = self.classes.iter().position(Vec::is_empty) else { return };
        let id = self.or_unused(&[None])[0];
        if !self.groups.is_empty() {
            warnings.push(format!("the cells that are in no region get the physical group {id}"));
        }
        self.classes[class].push(self.groups.len());
        self.groups.push(GroupTitle { id: Some(id), name: None });
    }

    fn new(
        kind: &'static str,
        count: usize,
        members: impl Iterator<Item = (GroupTitle<'a>, impl Iterator<Item = usize>)>,
    ) -> Self {
        // A tree of lists of groups: each entry is an earlier list and one more group.
        let (mut lists, mut list_of, mut groups) = (vec![(0, 0)], vec![0; count], Vec::new());
        for (group, members) in members {
            let mut longer = HashMap::default();
            for member in members {
                let list = list_of[member];
                list_of[member] = *longer.entry(list).or_insert_with(|| {
                    lists.push((list, groups.len()));
                    lists.len() - 1
                });
            }
            groups.push(group);
        }
        let (mut classes, mut known) = (Vec::new(), vec![None; lists.len()]);
        let class = |list: usize| {
            *known[list].get_or_insert_with(|| {
                let path = std::iter::successors(Some(list), |&list| Some(lists[list].0));
                let groups = path.take_while(|&list| list > 0).map(|list| lists[list].1);
                classes.push(ascending(groups.collect()));
                classes.len() as u32 - 1
            })
        };
        let class_of = list_of.into_iter().map(class).collect();
        Self { kind, groups, class_of, classes }
    }

    /// Gmsh and MFEM put names in quotation marks, and have no way to escape one.
    pub fn check_names(&self, format: &str, escapes_quotes: bool) -> Result<()> {
        for name in self.groups.iter().filter_map(|group| group.name) {
            let refusal =
                || format!("{format} files cannot hold the {} name {}", self.kind, quoted(name));
            require!(is_printable(name), "{}: it has a control character", refusal());
            require!(
                name.len() <= MAX_NAME_BYTES,
                "{}: it has over {MAX_NAME_BYTES} bytes",
                refusal()
            );
            require!(
                escapes_quotes || !name.contains('"'),
                "{}: it has a quotation mark, which only VTU can hold",
                refusal()
            );
        }
        Ok(())
    }

    /// A positive number for each group, and its name.
    pub fn numbered_groups(&self, warnings: &mut Vec<String>) -> Vec<(u32, Option<String>)> {
        let kept: Vec<_> =
            self.groups.iter().map(|group| group.id.filter(|id| POSITIVE.contains(id))).collect();
        self.warn_of_lost_numbers(&kept, POSITIVE, warnings);
        let names = self.groups.iter().zip(&kept).map(|(group, id)| group.name(id.is_some()));
        self.or_unused(&kept).into_iter().zip(names).collect()
    }

    /// A group keeps its number if it is one whole class. Any other is known only by its name.
    pub fn attributes(
        &self,
        allowed: RangeInclusive<u32>,
        warnings: &mut Vec<String>,
    ) -> Attributes {
        let mut classes_of = vec![Vec::new(); self.groups.len()];
        for (class, groups) in self.classes.iter().enumerate() {
            groups.iter().for_each(|&group| classes_of[group].push(class));
        }
        let mut of_class = vec![None; self.classes.len()];
        let keep = |(group, classes): (&GroupTitle, &Vec<usize>)| match classes[..] {
            [class] if of_class[class].is_none() => {
                of_class[class] = group.id.filter(|id| allowed.contains(id));
                of_class[class]
            }
            _ => None,
        };
        let kept: Vec<_> = self.groups.iter().zip(&classes_of).map(keep).collect();
        self.warn_of_lost_numbers(&kept, allowed, warnings);
        let (of_class, mut sets) = (self.or_unused(&of_class), BTreeMap::<_, Vec<_>>::new());
        for ((group, classes), id) in self.groups.iter().zip(classes_of).zip(kept) {
            if let Some(name) = group.name(id.is_some()) {
                sets.entry(name).or_default().extend(classes.iter().map(|&class| of_class[class]));
            }
        }
        let sets = sets.into_iter().map(|(name, set)| (name, ascending(set))).collect();
        Attributes { of_class, sets }
    }

    /// Fills the gaps with the least positive numbers that no group has.
    fn or_unused(&self, numbers: &[Option<u32>]) -> Vec<u32> {
        let used: HashSet<_> = self.groups.iter().filter_map(|group| group.id).collect();
        let mut unused = POSITIVE.filter(|number| !used.contains(number));
        numbers.iter().filter_map(|number| number.or_else(|| unused.next())).collect()
    }

    fn warn_of_lost_numbers(
        &self,
        kept: &[Option<u32>],
        allowed: RangeInclusive<u32>,
        warnings: &mut Vec<String>,
    ) {
        const LISTED: usize = 10;
        let lost = self.groups.iter().zip(kept).filter(|(_, kept)| kept.is_none());
        let (overlapping, outside): (Vec<_>, _) =
            lost.filter_map(|(group, _)| group.id).partition(|id| allowed.contains(id));
        let out_of_range = format!("lie outside {} to {}", allowed.start(), allowed.end());
        for (lost, cause) in [(overlapping, "overlap other groups"), (outside, &out_of_range)] {
            if !lost.is_empty() {
                let more = if lost.len() > LISTED { " and more" } else { "" };
                warnings.push(format!(
                    "the {} numbers {:?}{more} {cause}, and are not kept; each such group is known \
                     by its name, or is named after its number",
                    self.kind,
                    &lost[..lost.len().min(LISTED)]
                ));
            }
        }
    }
}
