//! Quadrilaterals and hexahedra that repeat a vertex, taken as the figures that they are.

use super::draft::{Draft, FileElement};
use super::element::ElementKind;
use super::figures::FileFigure;
use super::vtk::CONVENTION;
use crate::element::Figure;
use crate::error::Result;
use crate::mesh::ascending;

/// Leaves alone those that are no other figure, and those with nodes off their edges.
pub(super) fn reduce_all(draft: &mut Draft) -> Result<()> {
    for place in 0..draft.elements.len() {
        let element = draft.elements[place];
        let (kind, vertices) = (draft.kind(element), draft.vertices(element));
        let repeats = (1..vertices.len()).any(|k| vertices[..k].contains(&vertices[k]));
        if !repeats || !kind.figure.is_hypercube() || matches!(kind.sites.len(), 9 | 27) {
            continue;
        }
        let Some((figure, corners)) = reduced(kind.figure, vertices) else { continue };
        let reduced =
            ElementKind::new(CONVENTION, figure, figure.orders(kind.orders[0])).edges_only();
        let node = |&site| {
            let ends = figure.corners_around(site, reduced.orders).map(|corner| corners[corner]);
            node_between(draft, element, ascending(ends.collect()))
        };
        if let Some(nodes) = reduced.sites.iter().map(node).collect::<Option<Vec<_>>>() {
            let kind = draft.add_kind(reduced)?;
            draft.replace_element(place, kind, &nodes)?;
        }
    }
    Ok(())
}

/// The element's node at a vertex, or on the edge between two, which are ascending.
fn node_between(draft: &Draft, element: FileElement, ends: Vec<u32>) -> Option<u32> {
    let (kind, vertices) = (draft.kind(element), draft.vertices(element));
    let lies_there = |&site: &_| {
        let own = kind.figure.corners_around(site, kind.orders).map(|corner| vertices[corner]);
        ascending(own.collect()) == ends
    };
    // The corners come first, before the nodes of edges that have no length.
    kind.sites.iter().position(lies_there).map(|node| draft.nodes(element)[node])
}

/// The figure and its vertices, x fastest.
fn reduced(figure: Figure, vertices: &[u32]) -> Option<(Figure, Vec<u32>)> {
    if figure.dim() < 3 {
        let ring = ring(vertices.iter().copied());
        return (ring.len() == 3).then_some((Figure::Triangle, ring));
    }
    let faces = faces_of(figure, vertices);
    let (figure, n_below) = match ascending(vertices.to_vec()).len() {
        4 => (Figure::Tetrahedron, 3),
        5 => (Figure::Pyramid, 4),
        6 => (Figure::Prism, 3),
        _ => return None,
    };
    // A face goes round its outward normal, and the bottom of a cell round the inward one.
    let mut listed = faces.iter().find(|face| face.len() == n_below)?.clone();
    listed.reverse();
    let edges = || faces.iter().flat_map(|face| face.iter().zip(face.iter().cycle().skip(1)));
    for k in 0..figure.n_corners() - n_below {
        let rises =
            |&(&from, to): &(&u32, &u32)| from == listed[k] && !listed[..n_below].contains(to);
        listed.push(*edges().find(rises)?.1);
    }
    let corners: Vec<_> = (0..listed.len()).map(|k| listed[figure.listed_corner(k)]).collect();
    let as_sets = |faces: Vec<Vec<u32>>| ascending(faces.into_iter().map(ascending).collect());
    (as_sets(faces_of(figure, &corners)) == as_sets(faces)).then_some((figure, corners))
}

/// Those that still have an area, each with its vertices in turn.
fn faces_of(figure: Figure, vertices: &[u32]) -> Vec<Vec<u32>> {
    let rings = figure.faces().iter().map(|face| ring(face.iter().map(|&corner| vertices[corner])));
    rings.filter(|ring| ring.len() > 2).collect()
}

/// From the vertices of a face with x fastest to those in turn, less any that follows itself.
fn ring(vertices: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut ring: Vec<_> = vertices.collect();
    if ring.len() == 4 {
        ring.swap(2, 3);
    }
    ring.dedup();
    if ring.first() == ring.last() {
        ring.pop();
    }
    ring
}
