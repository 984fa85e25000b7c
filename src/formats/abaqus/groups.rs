//! The groups that a deck's sets become.

use foldhash::HashMap;

use super::sets::{Set, SetKind};
use super::types::Family;
use super::{DeckReader, Label};
use crate::error::quoted;
use crate::formats::draft::Group;
use crate::formats::node_sets::warn_of_hidden_nodes;

impl DeckReader<'_, '_> {
    /// Where a name would give two boundaries, a surface counts before an element set, and that
    /// before a node set, which says least about which faces are meant.
    pub(super) fn add_groups(&mut self) {
        let dim = self.draft.dim();
        self.warn_of_axisymmetry(dim);
        let mut sets = std::mem::take(&mut self.sets.all);
        sets.retain(|set| !set.is_hidden);
        sets.sort_by_key(|set| [SetKind::Surface, SetKind::Elements].map(|kind| set.kind != kind));
        let mut boundaries = HashMap::default();
        let mut hidden = Vec::new();
        for set in sets {
            let kind = set.kind;
            let key = set.name.to_ascii_uppercase();
            let mut group = self.group_of(set);
            let draft = &mut *self.draft;
            let has_faces = kind != SetKind::Elements
                || group.elements.iter().any(|&element| draft.dim_of(element) + 1 == dim);
            let place = draft.named_groups.len();
            let first = if has_faces { *boundaries.entry(key).or_insert(place) } else { place };
            if first != place {
                group.elements.retain(|&element| draft.dim_of(element) == dim);
                hidden.push((first, std::mem::take(&mut group.vertices)));
            }
            draft.named_groups.push(group);
        }
        warn_of_hidden_nodes(self.draft, &hidden);
    }

    fn warn_of_axisymmetry(&mut self, dim: usize) {
        let is_in_body = |element| self.draft.dim_of(element) == dim;
        let mut elements = self.elements.values();
        if elements
            .any(|listed| listed.family == Family::Axisymmetric && is_in_body(listed.element))
        {
            self.draft.warn("axisymmetric elements are read as plane ones; a model needs plane = \"axisymmetric\"");
        }
    }

    fn group_of(&mut self, set: Set) -> Group {
        let Set { kind, name, has_ranges, labels, mut group, .. } = set;
        let is_of_elements = kind == SetKind::Elements;
        let find = |label: &Label| {
            if is_of_elements {
                self.elements.get(label).map(|listed| listed.element)
            } else {
                self.points.get(label).copied()
            }
        };
        let members = if is_of_elements { &mut group.elements } else { &mut group.vertices };
        members.extend(labels.iter().filter_map(find));
        let is_fitting = |label: &Label| is_of_elements && self.fittings.contains(label);
        let is_missing =
            |label: &&Label| !has_ranges && find(label).is_none() && !is_fitting(label);
        if let Some((_, number)) = labels.iter().find(is_missing) {
            let what = if is_of_elements { "element" } else { "node" };
            let name = quoted(&name);
            self.draft.warn(&format!("the set {name} has {what} {number}, which the deck lacks"));
        }
        Group { name: Some(name), ..group }
    }
}
