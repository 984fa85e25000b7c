//! Gmsh's entities, of which a grid keeps only what its groups tell.

use foldhash::{HashMap, HashSet};

use super::draft::Draft;

/// Notes the loss if two bodies of the geometry are in the same groups, or both in none.
pub(super) fn note_merged(draft: &mut Draft, dim: usize) {
    let bodies = draft.entities.iter().filter(|((own_dim, _), _)| *own_dim == dim);
    let mut groups_of: HashMap<u32, Vec<u32>> =
        bodies.map(|(_, &element)| (element, Vec::new())).collect();
    if groups_of.len() < 2 {
        return;
    }
    for (&(_, id), group) in draft.numbered_groups.range((dim, 0)..=(dim, u32::MAX)) {
        for element in &group.elements {
            if let Some(ids) = groups_of.get_mut(element) {
                ids.push(id);
            }
        }
    }
    if groups_of.values().collect::<HashSet<_>>().len() < groups_of.len() {
        let bodies = ["curves", "surfaces", "volumes"][dim - 1];
        draft.unread.add(format!("the tags of Gmsh's {bodies} that no group tells apart"));
    }
}
