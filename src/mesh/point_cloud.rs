//! Finds the points that all but coincide with a given one.

use rayon::prelude::*;

use crate::element::{Point, difference, length};

/// A direction, of length below one, along which no usual mesh has points side by side.
const SKEW: Point = [0.805_137_9, 0.514_329_3, 0.295_173_1];
/// Keeps a search short even if a whole mesh lies in one place.
const MAX_CANDIDATES: usize = 256;

pub struct PointCloud<'a> {
    points: &'a [Point],
    /// Each point's distance along `SKEW` and its index, ascending.
    sorted: Vec<(f64, usize)>,
}

fn along(point: Point) -> f64 {
    point.iter().zip(SKEW).map(|(x, skew)| x * skew).sum()
}

impl<'a> PointCloud<'a> {
    pub fn new(points: &'a [Point]) -> Self {
        let mut sorted: Vec<_> =
            points.par_iter().copied().map(along).zip(0..points.len()).collect();
        sorted.par_sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { points, sorted }
    }

    /// The index and distance of the points within `reach`, which is far below their spacing.
    pub fn near(&self, point: Point, reach: f64) -> impl Iterator<Item = (usize, f64)> {
        let centre = along(point);
        let from = self.sorted.partition_point(|entry| entry.0 < centre - reach);
        let candidates = self.sorted[from..].iter().take(MAX_CANDIDATES);
        candidates
            .take_while(move |entry| entry.0 <= centre + reach)
            .map(move |&(_, index)| (index, length(difference(self.points[index], point))))
            .filter(move |&(_, gap)| gap <= reach)
    }
}
