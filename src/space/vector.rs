//! Numbers that know their space, and when two spaces read the same numbers alike.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::{Array, Space};
use crate::element::MAX_CORNERS;
use crate::error::{Result, require};
use crate::mesh::{CellMaps, parallel};

/// Digests by which spaces are compared, whichever set-ups they were made for.
pub(crate) struct Identity {
    /// Of the cells' corners when the space was made.
    corners: u64,
    /// Of the cells' nodes, found when two spaces first meet.
    numbering: OnceLock<u64>,
}

impl Identity {
    pub fn new(maps: &CellMaps) -> Self {
        let (dim, corner_nodes) = (maps.dim(), maps.element().corner_nodes());
        let digest = |cell: usize| {
            let mut bits = [0; 3 * MAX_CORNERS];
            let nodes = maps.cell(cell);
            let bits_of = |(bits, x): (&mut u64, &f64)| *bits = (x + 0.0).to_bits();
            if maps.degree() == 1 {
                bits.iter_mut().zip(&*nodes).for_each(bits_of);
            } else {
                let corners = corner_nodes.iter().flat_map(|node| &nodes[node * dim..][..dim]);
                bits.iter_mut().zip(corners).for_each(bits_of);
            }
            FixedState::default().hash_one((cell, bits))
        };
        let corners = parallel::indices(maps.n_cells()).map(digest).reduce(|| 0, u64::wrapping_add);
        Self { corners, numbering: OnceLock::new() }
    }

    pub fn on_same_mesh(&self) -> Self {
        Self { corners: self.corners, numbering: OnceLock::new() }
    }
}

impl Space {
    /// The same in any order of the cells.
    fn numbering_digest(&self) -> u64 {
        if let Some(&digest) = self.identity.numbering.get() {
            return digest;
        }
        let numbering = self.numbering();
        let cells = numbering.table.par_chunks(numbering.nodes_per_cell);
        let digests = cells.map(|nodes| FixedState::default().hash_one(nodes));
        let digest = digests.reduce(|| 0, u64::wrapping_add);
        *self.identity.numbering.get_or_init(|| digest)
    }

    /// Whether each of `length` numbers means the same in both. The nodes may have moved, and the
    /// constraints and the number of components may differ.
    pub fn reads_like(&self, other: &Self, length: usize) -> Result<bool> {
        if std::ptr::eq(self, other) {
            return Ok(true);
        }
        let is_scalar = length == self.layout.n_nodes;
        Ok(self.element == other.element
            && self.layout.n_nodes == other.layout.n_nodes
            && (is_scalar || self.layout.interleaved == other.layout.interleaved)
            && self.numbering_digest() == other.numbering_digest())
    }

    pub fn is_on_mesh_of(&self, other: &Self) -> bool {
        self.n_cells() == other.n_cells() && self.identity.corners == other.identity.corners
    }

    fn describe(&self) -> String {
        let order = if self.layout.interleaved { ", interleaved" } else { "" };
        format!("degree {} on {} cells{order}", self.element.degree(), self.n_cells())
    }

    /// Refuses a vector of another space. A plain array passes.
    pub fn require_own(&self, field: &str, array: &Array) -> Result<()> {
        let Some(other) = array.space() else { return Ok(()) };
        let remedy = if other.is_on_mesh_of(self) {
            "Convert it by interpolating it as a coefficient"
        } else {
            "Its mesh is another, so probe it at this one's nodes"
        };
        require!(
            other.reads_like(self, array.length())?,
            "{field} is a vector of another space ({}), whose nodes are not numbered like this \
             one's ({}). {remedy}",
            other.describe(),
            self.describe()
        );
        Ok(())
    }

    /// The space of those arrays that have one, which must be the same.
    pub fn common_to(arrays: &[&Arc<Array>]) -> Result<Option<Arc<Self>>> {
        let Some(space) = arrays.iter().find_map(|array| array.space()) else { return Ok(None) };
        arrays.iter().try_for_each(|array| space.require_own("one of the arrays", array))?;
        Ok(Some(space))
    }
}
