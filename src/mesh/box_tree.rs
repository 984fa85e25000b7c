//! Finds, among many boxes, those at or near a place.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::points::{Bounds, morton_order_of};
use crate::element::Point;

/// The boxes that each box of the tree encloses.
const BRANCHES: usize = 4;

pub(super) struct BoxTree {
    order: Vec<u32>,
    /// The boxes in `order`, then boxes around those, up to one around all.
    levels: Vec<Vec<Bounds>>,
}

impl BoxTree {
    pub fn new(boxes: &[Bounds]) -> Self {
        let order = morton_order_of(boxes.len(), 3, |index| boxes[index].centre());
        let mut levels: Vec<Vec<_>> = vec![order.iter().map(|&k| boxes[k as usize]).collect()];
        while let Some(last) = levels.last().filter(|last| last.len() > 1) {
            let around =
                |boxes: &[Bounds]| boxes.iter().copied().fold(Bounds::EMPTY, Bounds::union);
            levels.push(last.chunks(BRANCHES).map(around).collect());
        }
        Self { order, levels }
    }

    /// The indices of the boxes that meet this one.
    pub fn meeting(&self, bounds: Bounds) -> impl Iterator<Item = usize> {
        let mut open = vec![(self.levels.len() - 1, 0)];
        std::iter::from_fn(move || {
            loop {
                let (level, index) = open.pop()?;
                if !self.levels[level].get(index).is_some_and(|other| other.meets(bounds)) {
                    continue;
                }
                if level == 0 {
                    return Some(self.order[index] as usize);
                }
                open.extend(branches(index).rev().map(|branch| (level - 1, branch)));
            }
        })
    }

    /// Every box's distance from a point, and its index.
    pub fn nearest_first(&self, point: Point) -> impl Iterator<Item = (f64, usize)> {
        // Numbers that are not negative sort as their bits do.
        let entry = move |level: usize, index: usize| {
            Some(Reverse((self.levels[level].get(index)?.distance(point).to_bits(), level, index)))
        };
        let mut open = BinaryHeap::from_iter(entry(self.levels.len() - 1, 0));
        std::iter::from_fn(move || {
            loop {
                let Reverse((distance, level, index)) = open.pop()?;
                if level == 0 {
                    return Some((f64::from_bits(distance), self.order[index] as usize));
                }
                open.extend(branches(index).filter_map(|branch| entry(level - 1, branch)));
            }
        })
    }
}

fn branches(index: usize) -> std::ops::Range<usize> {
    index * BRANCHES..(index + 1) * BRANCHES
}
