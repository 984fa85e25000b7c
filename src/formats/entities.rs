//! Gmsh's entities, of which a mesh keeps only what its groups tell.

use foldhash::HashSet;

use super::draft::Draft;

/// Notes the loss if two bodies of the geometry are in no group: tags were their only names.
pub(super) fn note_merged(draft: &mut Draft, dim: usize) {
    let bodies = draft.entities.iter().filter(|((own_dim, _), _)| *own_dim == dim);
    let mut nameless: HashSet<u32> = bodies.map(|(_, &element)| element).collect();
    if nameless.len() < 2 {
        return;
    }
    for (_, group) in draft.numbered_groups.range((dim, 0)..=(dim, u32::MAX)) {
        for element in &group.elements {
            nameless.remove(element);
        }
    }
    if nameless.len() > 1 {
        let bodies = ["curves", "surfaces", "volumes"][dim - 1];
        draft.unread.add(format!("the tags of Gmsh's {bodies} that are in no group"));
    }
}
