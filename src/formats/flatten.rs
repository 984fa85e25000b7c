//! Takes a 1D or 2D mesh out of the three coordinates that files have.

use super::draft::Draft;
use crate::error::{Result, require};

const AXES: [&str; 3] = ["x", "y", "z"];
/// A mesh is flat if it is thinner than this share of its extent.
const FLAT: f64 = 1e-7;

/// Moves the coordinates along which the mesh extends to the front.
pub(super) fn flatten(draft: &mut Draft, dim: usize) -> Result<()> {
    if dim == 3 {
        return Ok(());
    }
    let mut bounds = [[f64::INFINITY, f64::NEG_INFINITY]; 3];
    for &node in draft.elements_of_dim(dim).flat_map(|element| draft.nodes(element)) {
        for ([low, high], x) in bounds.iter_mut().zip(draft.points[node as usize]) {
            (*low, *high) = (low.min(x), high.max(x));
        }
    }
    let extent = bounds.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    let varies = |&d: &usize| {
        let [low, high] = bounds[d];
        high - low > FLAT * extent + 16.0 * f64::EPSILON * high.abs()
    };
    let axes: Vec<_> = (0..3).filter(varies).collect();
    let spans: Vec<_> = axes
        .iter()
        .map(|&d| format!("{} runs from {} to {}", AXES[d], bounds[d][0], bounds[d][1]))
        .collect();
    require!(
        axes.len() <= dim,
        "the {}D mesh is not flat along the coordinate axes: {}. Curves and surfaces in space \
             are not supported; if these elements only bound the body, save its cells too (in \
             Gmsh, put them in a physical group)",
        dim,
        spans.join(", ")
    );
    let is_offset = |d: usize| !axes.contains(&d) && bounds[d][0].abs() > FLAT * extent;
    if axes.iter().any(|&d| d >= dim) || (0..3).any(is_offset) {
        draft.unread.add(format!("the {}D mesh's place in space", dim));
    }
    if axes.len() == dim && axes[dim - 1] >= dim {
        for (to, &from) in axes.iter().enumerate().filter(|&(to, &from)| to != from) {
            draft.points.iter_mut().for_each(|point| point[to] = point[from]);
            draft.warn(&format!("the file's {} coordinate is taken as {}", AXES[from], AXES[to]));
        }
    }
    Ok(())
}
