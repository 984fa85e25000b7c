//! Finds the items that have the same vertices, in linear time and without hashing.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::parallel::{atomics, indices, into_atomics, into_plain, sum_up};

/// The vertices whose items one task sorts.
const TASK_SIZE: usize = 1024;

pub struct Matches {
    /// For each item, the first with the same key.
    pub owners: Vec<u32>,
    /// The items, in the order of their keys.
    sorted: Vec<u32>,
    /// Where the items of each least vertex start in `sorted`.
    starts: Vec<u32>,
}

impl Matches {
    /// In place of a least vertex and of an owner, for an item that is not there.
    pub const ABSENT: u32 = u32::MAX;

    /// `least` has each item's least vertex, with which its key begins.
    pub fn new<K: Ord>(least: Vec<u32>, n_vertices: usize, key: impl Fn(u32) -> K + Sync) -> Self {
        let present = || indices(least.len()).filter(|&item| least[item] != Self::ABSENT);
        // A vertex counts in the next one's entry, which so ends up as that one's start.
        let counts = atomics(0, n_vertices + 1);
        present().for_each(|item| _ = counts[least[item] as usize + 1].fetch_add(1, Relaxed));
        let mut cursors = into_plain(counts);
        let sorted = atomics(0, sum_up(&mut cursors));
        let cursors = into_atomics(cursors);
        present().for_each(|item| {
            let place = cursors[least[item] as usize + 1].fetch_add(1, Relaxed);
            sorted[place as usize].store(item as u32, Relaxed);
        });

        let (starts, owners) = (into_plain(cursors), into_atomics(least));
        let buckets = starts.par_windows(2).with_min_len(TASK_SIZE);
        buckets.for_each_init(Vec::new, |keyed, ends| {
            let items = &sorted[ends[0] as usize..ends[1] as usize];
            keyed.clear();
            keyed.extend(items.iter().map(|item| item.load(Relaxed)).map(|item| (key(item), item)));
            keyed.sort_unstable();
            for same in keyed.chunk_by(|a, b| a.0 == b.0) {
                same.iter().for_each(|entry| owners[entry.1 as usize].store(same[0].1, Relaxed));
            }
            items.iter().zip(&*keyed).for_each(|(item, entry)| item.store(entry.1, Relaxed));
        });
        Self { owners: into_plain(owners), sorted: into_plain(sorted), starts }
    }

    /// The items with this least vertex, in the order of their keys.
    pub fn beginning_with(&self, vertex: u32) -> &[u32] {
        let ends = self.starts.get(vertex as usize..).and_then(<[_]>::first_chunk);
        ends.map_or(&[], |&[start, end]| &self.sorted[start as usize..end as usize])
    }

    /// The items of each key, ascending.
    pub fn groups(&self) -> impl Iterator<Item = &[u32]> {
        self.groups_among(&self.sorted)
    }

    pub fn par_groups(&self) -> impl ParallelIterator<Item = &[u32]> {
        let n_vertices = self.starts.len() - 1;
        (0..n_vertices).into_par_iter().step_by(TASK_SIZE).flat_map_iter(move |first| {
            let end = self.starts[n_vertices.min(first + TASK_SIZE)];
            self.groups_among(&self.sorted[self.starts[first] as usize..end as usize])
        })
    }

    fn groups_among<'a>(&'a self, items: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        items.chunk_by(|&a, &b| self.owners[a as usize] == self.owners[b as usize])
    }
}
