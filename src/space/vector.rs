//! Numbers that know their space, and when two spaces read the same numbers alike.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::{Array, Space};
use crate::element::cube;
use crate::error::{Result, require};
use crate::mesh::CellMaps;

/// Digests by which spaces are compared, whichever set-ups they were made for.
pub(crate) struct Identity {
    /// Of the cells' corners when the space was made.
    maps: u64,
    /// Of the cells' nodes, found when two spaces first meet.
    numbering: OnceLock<u64>,
}

impl Identity {
    pub fn new(maps: &CellMaps) -> Self {
        let (dim, degree) = (maps.dim, maps.degree);
        let node_at = |corner: usize| -> usize {
            (0..dim).map(|d| (corner >> d & 1) * degree * cube(degree + 1, d)).sum()
        };
        let corners: Vec<_> = (0..1 << dim).map(node_at).collect();
        let digest = |cell: usize| {
            let mut bits = [0; 24];
            let coordinates = corners.iter().flat_map(|node| &maps.cell(cell)[node * dim..][..dim]);
            bits.iter_mut().zip(coordinates).for_each(|(bits, x)| *bits = (x + 0.0).to_bits());
            FixedState::default().hash_one((cell, bits))
        };
        let maps = (0..maps.n_cells()).into_par_iter().map(digest).reduce(|| 0, u64::wrapping_add);
        Self { maps, numbering: OnceLock::new() }
    }

    pub fn on_same_mesh(&self) -> Self {
        Self { maps: self.maps, numbering: OnceLock::new() }
    }
}

impl Space {
    /// The same in any order of the cells.
    fn numbering_digest(&self) -> Result<u64> {
        if let Some(&digest) = self.identity.numbering.get() {
            return Ok(digest);
        }
        let _host = self.queue.host_bytes.reserve(self.items.table.bytes() as u128)?;
        let numbering = self.numbering()?;
        let cells = numbering.table.par_chunks(numbering.nodes_per_cell);
        let digests = cells.map(|nodes| FixedState::default().hash_one(nodes));
        let digest = digests.reduce(|| 0, u64::wrapping_add);
        Ok(*self.identity.numbering.get_or_init(|| digest))
    }

    /// Whether each of `length` numbers means the same in both. The nodes may have moved, and the
    /// constraints and the number of components may differ.
    pub fn reads_like(&self, other: &Self, length: usize) -> Result<bool> {
        if std::ptr::eq(self, other) {
            return Ok(true);
        }
        let is_scalar = length == self.layout.n_nodes;
        Ok(self.dim == other.dim
            && self.basis_nodes == other.basis_nodes
            && self.layout.n_nodes == other.layout.n_nodes
            && (is_scalar || self.layout.interleaved == other.layout.interleaved)
            && self.numbering_digest()? == other.numbering_digest()?)
    }

    pub fn is_on_mesh_of(&self, other: &Self) -> bool {
        self.n_cells() == other.n_cells() && self.identity.maps == other.identity.maps
    }

    fn describe(&self) -> String {
        let order = if self.layout.interleaved { ", interleaved" } else { "" };
        format!("degree {} on {} cells{order}", self.basis_nodes.len() - 1, self.n_cells())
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
