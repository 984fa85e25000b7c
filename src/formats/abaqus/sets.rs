//! Node sets, element sets and surfaces, and the groups that they become.

use foldhash::{HashMap, HashSet};

use super::deck::{Keyword, fields};
use super::{Label, Reader, types};
use crate::error::{Result, invalid, quoted, require};
use crate::formats::draft::{GROUP_BYTES, Group};
use crate::formats::element::{Kind, Spacing};
use crate::formats::scanner::{parse, text};

/// Each has names of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SetKind {
    Nodes,
    Elements,
    Surface,
}

struct Set {
    kind: SetKind,
    name: String,
    /// Abaqus/CAE made it only to define something else.
    is_hidden: bool,
    /// Of a surface, only the nodes. They may be defined later, or never.
    labels: Vec<Label>,
    /// The rest of a surface.
    group: Group,
}

#[derive(Default)]
pub(super) struct Sets {
    all: Vec<Set>,
    /// From names in upper case.
    numbers: HashMap<(SetKind, String), usize>,
}

impl Reader<'_> {
    /// A name that is used again adds to its set.
    pub(super) fn define_set(&mut self, kind: SetKind, name: &str) -> Result<usize> {
        let name = format!("{}{name}", self.instance.prefix);
        let (all, next) = (&mut self.sets.all, self.sets.numbers.len());
        let number = *self.sets.numbers.entry((kind, name.to_ascii_uppercase())).or_insert(next);
        if number == next {
            self.draft.budget.take(2, GROUP_BYTES, "sets")?;
            all.push(Set {
                kind,
                name,
                is_hidden: false,
                labels: Vec::new(),
                group: Group::default(),
            });
        }
        Ok(number)
    }

    pub(super) fn extend_set(&mut self, set: usize, labels: Vec<Label>) -> Result<()> {
        self.draft.budget.grow::<[Label; 2]>(labels.len(), "sets")?;
        self.sets.all[set].labels.extend(labels);
        Ok(())
    }

    /// What a field stands for: one label, or those of a set.
    fn members(
        &mut self,
        kind: SetKind,
        field: &[u8],
        instance: u32,
        prefix: &str,
    ) -> Result<Vec<Label>> {
        if let Some(label) = self.label(field, instance) {
            return Ok(vec![label]);
        }
        let name = text(field).replace('"', "");
        let set = self.sets.numbers.get(&(kind, format!("{prefix}{name}").to_ascii_uppercase()));
        let set = set.ok_or_else(|| {
            invalid!("{} is neither a number nor a set defined above", quoted(&name))
        })?;
        self.draft.budget.take(self.sets.all[*set].labels.len(), size_of::<Label>(), "sets")?;
        Ok(self.sets.all[*set].labels.clone())
    }

    pub(super) fn read_set(&mut self, kind: SetKind, keyword: &Keyword) -> Result<()> {
        let set = self.define_set(kind, &keyword.require(&keyword.name)?)?;
        self.sets.all[set].is_hidden = kind == SetKind::Elements
            && keyword.get("INTERNAL").is_some()
            && keyword.require("ELSET")?.starts_with('_');
        let (instance, prefix) = match keyword.get("INSTANCE") {
            None => (self.instance.number, self.instance.prefix.clone()),
            Some(name) => {
                let number = self.instances.get(&name.to_ascii_uppercase());
                (
                    *number.ok_or_else(|| invalid!("there is no instance {}", quoted(&name)))?,
                    name + ".",
                )
            }
        };
        if let (SetKind::Nodes, Some(name)) = (kind, keyword.get("ELSET")) {
            for element in self.elements_of(name.as_bytes(), instance, &prefix)? {
                self.draft.budget.grow::<[u32; 8]>(1, "sets")?;
                let vertices = self.draft.vertices(self.draft.elements[element as usize]);
                self.sets.all[set].group.vertices.extend(vertices);
            }
        }
        let is_generated = keyword.get("GENERATE").is_some();
        while let Some(line) = self.deck.data() {
            let mut listed = fields(line).filter(|field| !field.is_empty());
            if is_generated {
                let mut next =
                    |otherwise: &[u8]| parse::<u32>(listed.next().unwrap_or(otherwise), "a number");
                let (first, last, step) = (next(b"")?, next(b"")?, next(b"1")?);
                require!(
                    first <= last && step > 0,
                    "no numbers run from {first} to {last} in steps of {step}"
                );
                let numbers = (first..=last).step_by(step as usize);
                self.draft.budget.take(numbers.size_hint().0, size_of::<Label>(), "sets")?;
                self.extend_set(set, numbers.map(|number| (instance, number)).collect())?;
                continue;
            }
            for field in listed {
                let members = self.members(kind, field, instance, &prefix)?;
                self.extend_set(set, members)?;
            }
        }
        Ok(())
    }

    fn elements_of(&mut self, field: &[u8], instance: u32, prefix: &str) -> Result<Vec<u32>> {
        let labels = self.members(SetKind::Elements, field, instance, prefix)?;
        Ok(labels.iter().filter_map(|label| self.elements.get(label).copied()).collect())
    }

    pub(super) fn read_surface(&mut self, keyword: &Keyword) -> Result<()> {
        let kind = keyword.get("TYPE").unwrap_or("ELEMENT".into()).to_ascii_uppercase();
        let is_derived = ["COMBINE", "CROP"].iter().any(|key| keyword.get(key).is_some());
        if is_derived || !["ELEMENT", "NODE"].contains(&kind.as_str()) {
            self.draft.warn("surfaces that are not lists of elements or of nodes are left out");
            return Ok(());
        }
        let set = self.define_set(SetKind::Surface, &keyword.require("NAME")?)?;
        let (instance, prefix) = (self.instance.number, self.instance.prefix.clone());
        while let Some(line) = self.deck.data() {
            let mut listed = fields(line);
            let (field, face) =
                (listed.next().unwrap_or_default(), listed.next().unwrap_or_default());
            if kind == "NODE" {
                let members = self.members(SetKind::Nodes, field, instance, &prefix)?;
                self.extend_set(set, members)?;
            } else if !field.is_empty() {
                for element in self.elements_of(field, instance, &prefix)? {
                    self.add_face(set, element, &text(face).to_ascii_uppercase())?;
                }
            }
        }
        Ok(())
    }

    fn add_face(&mut self, set: usize, element: u32, face: &str) -> Result<()> {
        let (group, draft) = (&mut self.sets.all[set].group, &mut *self.draft);
        draft.budget.grow::<u32>(1, "surfaces")?;
        match face {
            "" => group.skin_of.push(element),
            "SPOS" | "SNEG" => group.elements.push(element),
            _ => {
                let whole = draft.elements[element as usize];
                let (figure, corners) = types::face(draft.kind(whole).figure, face)?;
                let vertices: Vec<_> =
                    corners.iter().map(|&corner| draft.vertices(whole)[corner]).collect();
                let kind = draft.add_kind(Kind::in_rows(figure, 1, Spacing::Equal))?;
                group.elements.push(draft.add_element(whole.label, kind, &vertices)?);
            }
        }
        Ok(())
    }

    /// Where a name would give two boundaries, a surface counts before an element set, and that
    /// before a node set, which says least about which faces are meant.
    pub(super) fn add_groups(self) {
        let draft = self.draft;
        let dim_of = |element: u32| draft.kind(draft.elements[element as usize]).figure.dim();
        let dim = (0..draft.elements.len() as u32).map(dim_of).max().unwrap_or(0);
        let mut sets = self.sets.all;
        sets.retain(|set| !set.is_hidden);
        sets.sort_by_key(|set| [SetKind::Surface, SetKind::Elements].map(|kind| set.kind != kind));
        let (mut boundaries, mut groups) = (HashSet::default(), Vec::new());
        for Set { kind, name, labels, mut group, .. } in sets {
            let known = if kind == SetKind::Elements { &self.elements } else { &self.points };
            let members = labels.iter().filter_map(|label| known.get(label));
            if kind == SetKind::Elements { &mut group.elements } else { &mut group.vertices }
                .extend(members);
            let has_faces =
                kind != SetKind::Elements || group.elements.iter().any(|&e| dim_of(e) + 1 == dim);
            if has_faces && !boundaries.insert(name.to_ascii_uppercase()) {
                group.elements.retain(|&element| dim_of(element) == dim);
                group.vertices.clear();
            }
            groups.push(Group { name: Some(name), ..group });
        }
        draft.named_groups = groups;
    }
}
