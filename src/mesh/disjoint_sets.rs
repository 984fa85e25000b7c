//! Disjoint sets that many threads may join.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::Spans;
use super::parallel::{GRAIN, indices};

/// A set's root is its least member, in any order of joins.
pub struct DisjointSets(Vec<AtomicU32>);

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self(indices(count).map(|member| AtomicU32::new(member as u32)).collect())
    }

    /// Joins the members in each row of a table.
    pub fn of_rows(count: usize, table: &[u32], spans: &Spans) -> Self {
        let sets = Self::new(count);
        let rows = (0..spans.count()).into_par_iter().with_min_len(GRAIN.div_ceil(spans.widest()));
        rows.map(|row| &table[spans.of(row)]).for_each(|row| {
            row[1..].iter().fold(row[0], |root, &member| sets.unite(root, member));
        });
        sets
    }

    pub fn root(&self, mut member: u32) -> u32 {
        loop {
            let parent = self.0[member as usize].load(Relaxed);
            let grandparent = self.0[parent as usize].load(Relaxed);
            if parent == grandparent {
                return parent;
            }
            self.0[member as usize].store(grandparent, Relaxed);
            member = grandparent;
        }
    }

    pub fn join(&self, a: u32, b: u32) {
        self.unite(a, b);
    }

    /// Returns a root that the joined set has had.
    fn unite(&self, mut a: u32, mut b: u32) -> u32 {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (low, high) = (a.min(b), a.max(b));
            if a == b || self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok()
            {
                return low;
            }
        }
    }
}
