//! Finds a node's point from its tag.

use foldhash::HashMap;

#[derive(Default)]
pub(super) struct NodeTags {
    /// The first points have consecutive tags from this one. In most files all do.
    first: u64,
    n_consecutive: u32,
    others: HashMap<u64, u32>,
}

impl NodeTags {
    #[inline]
    pub fn get(&self, tag: u64) -> Option<u32> {
        match tag.wrapping_sub(self.first) {
            point if point < self.n_consecutive.into() => Some(point as u32),
            _ => self.others.get(&tag).copied(),
        }
    }

    /// Returns the first point that has had this tag.
    #[inline]
    pub fn insert(&mut self, tag: u64, point: u32) -> u32 {
        if point == 0 {
            self.first = tag;
        }
        if point == self.n_consecutive && tag.wrapping_sub(self.first) == u64::from(point) {
            self.n_consecutive += 1;
        }
        self.get(tag).unwrap_or_else(|| *self.others.entry(tag).or_insert(point))
    }
}
