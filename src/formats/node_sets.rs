//! Node sets that share a name with a group of faces. That counts first, since nodes say less about
//! which faces are meant.

use foldhash::{HashMap, HashSet};

use super::draft::{Draft, Group};
use crate::error::{Result, quoted};

/// For after all other groups. The nodes must have been paid for.
pub(super) fn add_node_sets(draft: &mut Draft, sets: Vec<(String, Vec<u32>)>) -> Result<()> {
    let dim = draft.dim();
    let has_faces = |group: &Group| group.elements.iter().any(|&e| draft.dim_of(e) + 1 == dim);
    let groups = draft.named_groups.iter().enumerate().filter(|(_, group)| has_faces(group));
    let boundaries: HashMap<_, _> =
        groups.filter_map(|(place, group)| Some((group.name.clone()?, place))).collect();
    let mut hidden = Vec::new();
    for (name, vertices) in sets {
        match boundaries.get(&name) {
            Some(&place) => hidden.push((place, vertices)),
            None => {
                draft.add_named_group(Group { name: Some(name), vertices, ..Group::default() })?
            }
        }
    }
    warn_of_hidden_nodes(draft, &hidden);
    Ok(())
}

/// `hidden` has node sets, each with the place of the group that took its name.
pub(super) fn warn_of_hidden_nodes(draft: &mut Draft, hidden: &[(usize, Vec<u32>)]) {
    if hidden.is_empty() {
        return;
    }
    let mut is_corner = vec![false; draft.points.len()];
    for &vertex in draft.elements.iter().flat_map(|&element| draft.vertices(element)) {
        is_corner[vertex as usize] = true;
    }
    for (place, nodes) in hidden {
        let Group { name, elements, vertices, skin_of, .. } = &draft.named_groups[*place];
        let elements = elements.iter().chain(skin_of).map(|&e| draft.elements[e as usize]);
        let covered: HashSet<_> =
            elements.flat_map(|e| draft.vertices(e)).chain(vertices).collect();
        if nodes.iter().any(|node| is_corner[*node as usize] && !covered.contains(node)) {
            let what = format!("the node set {}", quoted(name.as_deref().unwrap_or_default()));
            draft.warn(&format!(
                "{what} is left out: its name chooses a surface or an element set, which lacks \
                 some of its nodes"
            ));
            draft.unread.add(what);
        }
    }
}
