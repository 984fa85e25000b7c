//! Greedy colouring of things that write to nodes.

/// Each colour is a kernel launch, so a mesh that needs more than this is better off with atomics.
pub const MAX_COLOURS: usize = 1024;

/// Colours `0..n_items` so that no two of one colour touch the same node. `nodes_of` appends an
/// item's nodes to a list. Returns `None` if that takes more than [`MAX_COLOURS`].
pub fn colour(
    n_items: usize,
    n_nodes: usize,
    nodes_of: impl Fn(usize, &mut Vec<u32>),
) -> Option<Vec<u32>> {
    let mut colours = vec![0; n_items];
    let mut waiting: Vec<u32> = (0..n_items as u32).collect();
    let mut nodes = Vec::new();
    // A node remembers its colours in one word; what does not fit waits for the next round.
    for first in (0..MAX_COLOURS as u32).step_by(u32::BITS as usize) {
        let mut used = vec![0u32; n_nodes];
        waiting.retain(|&item| {
            nodes.clear();
            nodes_of(item as usize, &mut nodes);
            let free = nodes.iter().fold(0, |all, &node| all | used[node as usize]).trailing_ones();
            if free < u32::BITS {
                nodes.iter().for_each(|&node| used[node as usize] |= 1 << free);
                colours[item as usize] = first + free;
            }
            free == u32::BITS
        });
        if waiting.is_empty() {
            return Some(colours);
        }
    }
    None
}
