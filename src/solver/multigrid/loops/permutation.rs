//! Into the order of a factorisation, and back.

use crate::backend::{EntryStrides, Indices, Reals};

/// Between a level's vector and the scaled one of a direct solver, whose nodes are in `order`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Permutation<'a> {
    pub order: Indices<'a>,
    pub scales: Reals<'a>,
    pub size: usize,
    pub strides: EntryStrides,
}

impl Permutation<'_> {
    fn entry(&self, item: usize) -> usize {
        self.strides.entry(self.order.get(item / self.size), item % self.size)
    }
}

/// An item is an entry of the direct solver's vector.
#[repr(C)]
pub struct PermuteIn<'a> {
    pub permutation: Permutation<'a>,
    pub from: Reals<'a>,
    pub to: Reals<'a>,
}

impl PermuteIn<'_> {
    pub(super) fn at(&self, item: usize) {
        let value = self.from.get(self.permutation.entry(item));
        self.to.set(item, self.permutation.scales.get(item) * value);
    }
}

/// Likewise.
#[repr(C)]
pub struct PermuteOut<'a> {
    pub permutation: Permutation<'a>,
    pub from: Reals<'a>,
    pub to: Reals<'a>,
}

impl PermuteOut<'_> {
    pub(super) fn at(&self, item: usize) {
        let value = self.permutation.scales.get(item) * self.from.get(item);
        self.to.set(self.permutation.entry(item), value);
    }
}
