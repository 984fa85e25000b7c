//! The parallel loops of multigrid. An item is a node, unless a loop says otherwise.

mod aggregates;
mod matrix;
mod permutation;
mod prolongation;

pub use aggregates::{
    ClaimNeighbours, CompareNeighbours, CountAggregates, DecideRoots, FindReach, FindStiffness,
    FlagEntries, JoinNearest, Neighbours, NumberAggregates, Search, SpreadStates, StartSearch,
};
pub use matrix::{Blocks, DropRounding, FindDiagonal, NO_ENERGY, PlaceEntries, PlaceNodes};
pub use permutation::{Permutation, PermuteIn, PermuteOut};
pub use prolongation::{
    CopyModes, FindCentres, FindLength, FindShares, GramSchmidt, SmoothProlongation, UpdateColumn,
};

include!(concat!(env!("OUT_DIR"), "/multigrid_loops.rs"));
