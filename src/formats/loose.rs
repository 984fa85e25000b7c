//! Finds the lines and the nodes of sets that the cells' edges and corners do not account for.

use foldhash::HashSet;
use rayon::prelude::*;

use super::draft::{Draft, FileElement};
use super::figures::FileFigure;
use crate::error::Result;

/// Warns of the lines in a 3D mesh that are no edge of a cell, such as beams.
pub(super) fn warn_of_lines(draft: &mut Draft) -> Result<()> {
    if draft.used_kinds().all(|(kind, _)| kind.figure.dim() != 1) {
        return Ok(());
    }
    let lines: Vec<_> = draft.elements_of_dim(1).collect();
    draft.budget.grow::<[u64; 6]>(lines.len(), "lines")?;
    let key = |a: u32, b: u32| [a.min(b), a.max(b)];
    let mut is_end = vec![false; draft.n_vertices];
    lines.iter().flat_map(|&line| draft.vertices(line)).for_each(|&v| is_end[v as usize] = true);
    let ends = |line: FileElement| key(draft.vertices(line)[0], draft.vertices(line)[1]);
    let wanted: HashSet<_> = lines.iter().copied().map(ends).collect();
    let cells = draft.elements.par_iter().filter(|&&cell| draft.kind(cell).figure.dim() == 3);
    let edges = cells.flat_map_iter(|&cell| {
        let vertices = draft.vertices(cell);
        let edges = draft.kind(cell).figure.reference().patches(1).iter();
        edges.map(|edge| edge.pick(vertices)).map(|edge| key(edge.corners()[0], edge.corners()[1]))
    });
    let found: HashSet<_> =
        edges.filter(|edge| is_end[edge[0] as usize] && wanted.contains(edge)).collect();
    let mut loose = lines.iter().filter(|&&line| !found.contains(&ends(line)));
    if let Some(first) = loose.next() {
        let count = 1 + loose.count();
        draft.warn(&format!(
            "{count} lines or beams, such as element {}, are no edge of any cell, and are left out",
            first.label
        ));
        draft.unread.add(format!("{count} loose lines"));
    }
    Ok(())
}

/// For each named group, how many of its nodes lie within an edge, a face or a cell of which it
/// lacks a corner. No condition can hold such a node by itself.
pub(super) fn nodes_of_sets(draft: &mut Draft, dim: usize) -> Result<Vec<usize>> {
    let has_sets = draft.named_groups.iter().any(|group| !group.vertices.is_empty());
    if !has_sets || draft.kinds.iter().all(|kind| kind.degree() < 2) {
        return Ok(vec![0; draft.named_groups.len()]);
    }
    draft.budget.take(draft.points.len(), size_of::<Option<(FileElement, usize)>>(), "sets")?;
    let mut homes = vec![None; draft.points.len()];
    for cell in draft.elements_of_dim(dim) {
        for (node, &point) in draft.nodes(cell).iter().enumerate() {
            homes[point as usize] = Some((cell, node));
        }
    }
    let count = |points: &[u32]| {
        let set: HashSet<_> = points.iter().copied().collect();
        let lacks_a_corner = |&(cell, node): &(FileElement, usize)| {
            let kind = draft.kind(cell);
            let mut corners = kind.figure.corners_around(kind.sites[node], kind.orders);
            corners.any(|corner| !set.contains(&draft.vertices(cell)[corner]))
        };
        set.iter().filter_map(|&point| homes[point as usize]).filter(lacks_a_corner).count()
    };
    Ok(draft.named_groups.par_iter().map(|group| count(&group.vertices)).collect())
}
