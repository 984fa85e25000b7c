//! Numbers that know their space, and when two spaces read the same numbers alike.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::{Array, Space};
use crate::backend::Charged;
use crate::element::MAX_CORNERS;
use crate::error::{Result, require};
use crate::mesh::{CellMaps, Mesh, parallel};

/// Digests by which spaces are compared, whichever set-ups they were made for.
pub(crate) struct Digests {
    corners: Arc<CornerDigest>,
    /// Of the cells' nodes, found when two spaces first meet.
    numbering: OnceLock<u64>,
}

/// Of the cells' corners when the space was made.
enum CornerDigest {
    Known(u64),
    /// Found when it is first compared with that of another mesh.
    OfMesh(Arc<Charged<Mesh>>, OnceLock<u64>),
}

impl CornerDigest {
    fn get(&self) -> u64 {
        match self {
            Self::Known(digest) => *digest,
            Self::OfMesh(mesh, digest) => cached(digest, || Self::of(mesh.maps())),
        }
    }

    fn matches(&self, other: &Self) -> bool {
        matches!((self, other), (Self::OfMesh(a, _), Self::OfMesh(b, _)) if Arc::ptr_eq(a, b))
            || self.get() == other.get()
    }

    fn of(maps: &CellMaps) -> u64 {
        let dim = maps.dim();
        let digest = |cell: usize| {
            let mut bits = [0; 3 * MAX_CORNERS];
            let nodes = maps.cell(cell);
            let bits_of = |(bits, x): (&mut u64, &f64)| *bits = (x + 0.0).to_bits();
            if maps.degree() == 1 {
                bits.iter_mut().zip(&*nodes).for_each(bits_of);
            } else {
                let corners = maps.elements()[cell]
                    .corner_nodes()
                    .iter()
                    .flat_map(|node| &nodes[node * dim..][..dim]);
                bits.iter_mut().zip(corners).for_each(bits_of);
            }
            FixedState::default().hash_one((cell, bits))
        };
        parallel::indices(maps.n_cells()).map(digest).reduce(|| 0, u64::wrapping_add)
    }
}

/// Holds no lock during `find`, whose parallel loop may take up another caller's work.
fn cached(digest: &OnceLock<u64>, find: impl FnOnce() -> u64) -> u64 {
    let found = digest.get().copied().unwrap_or_else(find);
    *digest.get_or_init(|| found)
}

impl Digests {
    /// `maps` count only for cells that come from no mesh.
    pub fn new(mesh: Option<Arc<Charged<Mesh>>>, maps: &CellMaps) -> Self {
        let corners = match mesh {
            Some(mesh) => CornerDigest::OfMesh(mesh, OnceLock::new()),
            None => CornerDigest::Known(CornerDigest::of(maps)),
        };
        Self { corners: corners.into(), numbering: OnceLock::new() }
    }

    pub fn on_same_mesh(&self) -> Self {
        Self { corners: self.corners.clone(), numbering: OnceLock::new() }
    }
}

impl Space {
    /// The same in any order of the cells.
    fn numbering_digest(&self) -> u64 {
        cached(&self.digests.numbering, || {
            let cells = self.numbering().cells();
            cells.map(|nodes| FixedState::default().hash_one(nodes)).reduce(|| 0, u64::wrapping_add)
        })
    }

    /// Whether each of `length` numbers means the same in both. The nodes may have moved, and the
    /// constraints and the number of components may differ.
    pub fn reads_like(&self, other: &Self, length: usize) -> Result<bool> {
        if std::ptr::eq(self, other) {
            return Ok(true);
        }
        let is_scalar = length == self.layout.n_nodes;
        Ok(self.elements.values() == other.elements.values()
            && self.layout.n_nodes == other.layout.n_nodes
            && (is_scalar || self.layout.interleaved == other.layout.interleaved)
            && self.numbering_digest() == other.numbering_digest())
    }

    pub fn is_on_mesh_of(&self, other: &Self) -> bool {
        self.n_cells() == other.n_cells() && self.digests.corners.matches(&other.digests.corners)
    }

    fn describe(&self) -> String {
        let order = if self.layout.interleaved { ", interleaved" } else { "" };
        format!("degree {} on {} cells{order}", self.degree(), self.n_cells())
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
