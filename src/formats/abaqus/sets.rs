//! Node sets, element sets and surfaces.

use foldhash::HashMap;

use super::deck::{Keyword, fields};
use super::listing::Listed;
use super::{DeckReader, Label, types};
use crate::error::{Result, invalid, quoted, require};
use crate::formats::draft::{GROUP_BYTES, Group};
use crate::formats::scanner::{parse, text};

/// Each has names of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SetKind {
    Nodes,
    Elements,
    Surface,
}

pub(super) struct Set {
    pub kind: SetKind,
    pub name: String,
    /// Abaqus/CAE made it only to define something else.
    pub is_hidden: bool,
    /// It was given by ranges, which may pass over numbers that are not used.
    pub has_ranges: bool,
    /// Of a surface, only the nodes. They may be defined later, or never.
    pub labels: Vec<Label>,
    /// The rest of a surface.
    pub group: Group,
}

#[derive(Default)]
pub(super) struct Sets {
    pub all: Vec<Set>,
    /// From names in upper case.
    numbers: HashMap<(SetKind, String), usize>,
}

impl DeckReader<'_, '_> {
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
                has_ranges: false,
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

    fn find_set(&self, kind: SetKind, field: &[u8], prefix: &str) -> Result<usize> {
        let name = text(field).replace('"', "");
        let set = self.sets.numbers.get(&(kind, format!("{prefix}{name}").to_ascii_uppercase()));
        set.copied().ok_or_else(|| {
            invalid!("{} is neither a number nor a set defined above", quoted(&name))
        })
    }

    /// What a field stands for: one label, or those of a set.
    pub(super) fn members(
        &mut self,
        kind: SetKind,
        field: &[u8],
        instance: u32,
        prefix: &str,
    ) -> Result<Vec<Label>> {
        if let Some(label) = self.label(field, instance) {
            return Ok(vec![label]);
        }
        let labels = &self.sets.all[self.find_set(kind, field, prefix)?].labels;
        self.draft.budget.take(labels.len(), size_of::<Label>(), "sets")?;
        Ok(labels.clone())
    }

    /// Adds to a set what a field stands for, which is of `kind`.
    fn add_members(
        &mut self,
        set: usize,
        kind: SetKind,
        field: &[u8],
        instance: u32,
        prefix: &str,
    ) -> Result<()> {
        let members = self.members(kind, field, instance, prefix)?;
        if self.label(field, instance).is_none() {
            let other = self.find_set(kind, field, prefix)?;
            self.sets.all[set].has_ranges |= self.sets.all[other].has_ranges;
        }
        self.extend_set(set, members)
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
            let elements = self.elements_of(name.as_bytes(), instance, &prefix)?;
            if elements.is_empty() {
                let name = quoted(&name);
                self.draft.warn(&format!("no element of {name} is above the node set made of it"));
            }
            for listed in elements {
                let nodes = self.draft.nodes(self.draft.elements[listed.element as usize]);
                self.extend_set(set, nodes.iter().map(|&n| self.labels[n as usize]).collect())?;
            }
        }
        let is_generated = keyword.get("GENERATE").is_some();
        self.sets.all[set].has_ranges |= is_generated;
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
                self.add_members(set, kind, field, instance, &prefix)?;
            }
        }
        Ok(())
    }

    pub(super) fn elements_of(
        &mut self,
        field: &[u8],
        instance: u32,
        prefix: &str,
    ) -> Result<Vec<Listed>> {
        if let Some(label) = self.label(field, instance) {
            let is_known = self.elements.contains_key(&label) || self.fittings.contains(&label);
            require!(is_known, "there is no element {}", label.1);
        }
        let labels = self.members(SetKind::Elements, field, instance, prefix)?;
        Ok(labels.iter().filter_map(|label| self.elements.get(label).copied()).collect())
    }

    pub(super) fn read_surface(&mut self, keyword: &Keyword) -> Result<()> {
        let kind = keyword.get("TYPE").unwrap_or("ELEMENT".into()).to_ascii_uppercase();
        let is_derived = ["COMBINE", "CROP"].iter().any(|key| keyword.get(key).is_some());
        if is_derived || !["ELEMENT", "NODE"].contains(&kind.as_str()) {
            let what = format!("the surface {}", quoted(&keyword.get("NAME").unwrap_or_default()));
            self.draft.warn(&format!("{what} is no list of elements or of nodes, and is left out"));
            self.draft.unread.add(what);
            return Ok(());
        }
        let set = self.define_set(SetKind::Surface, &keyword.require("NAME")?)?;
        let (instance, prefix) = (self.instance.number, self.instance.prefix.clone());
        while let Some(line) = self.deck.data() {
            let mut listed = fields(line);
            let (field, face) =
                (listed.next().unwrap_or_default(), listed.next().unwrap_or_default());
            if kind == "NODE" {
                self.add_members(set, SetKind::Nodes, field, instance, &prefix)?;
            } else if !field.is_empty() {
                for element in self.elements_of(field, instance, &prefix)? {
                    self.add_face(set, element, &text(face).to_ascii_uppercase())?;
                }
            }
        }
        Ok(())
    }

    fn add_face(&mut self, set: usize, listed: Listed, face: &str) -> Result<()> {
        let group = &mut self.sets.all[set].group;
        let draft = &mut *self.draft;
        draft.budget.grow::<u32>(1, "surfaces")?;
        if face.is_empty() {
            group.skin_of.push(listed.element);
            return Ok(());
        }
        let whole = draft.elements[listed.element as usize];
        let Some(corners) = types::face(draft.kind(whole).figure, listed.family, face)? else {
            group.elements.push(listed.element);
            return Ok(());
        };
        group.elements.push(draft.add_face(listed.element, corners)?);
        Ok(())
    }
}
