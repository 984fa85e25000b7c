//! What an attempt asks of one cell: the invalid one must gain a margin, and others keep theirs.

use super::zone::{FreeNode, NodeSeat};
use super::{GOOD, Gauge};
use crate::element::Point;

/// The share of the straight cell's det J that all samples should reach.
const AIM: f64 = 0.2;
/// A shortfall that does not matter.
const NEAR_ENOUGH: f64 = 0.01;
/// Only a cell's worst shortfalls count, which bounds the work at high degrees.
const MAX_SHORTFALLS: usize = 32;

pub struct CellGoal<'a> {
    gauge: Gauge<'a>,
    /// `[node][coordinate]`, before the attempt.
    nodes: Vec<f64>,
    free: &'a [NodeSeat],
    is_to_be_mended: bool,
    /// For each sample of det J.
    targets: Vec<f64>,
}

/// How far a sample is below its target, and how the free nodes raise it.
pub struct Row {
    pub shortfall: f64,
    /// Each with its node in the zone.
    pub slopes: Vec<(usize, Point)>,
}

impl<'a> CellGoal<'a> {
    pub fn new(
        gauge: Gauge<'a>,
        nodes: Vec<f64>,
        free: &'a [NodeSeat],
        is_to_be_mended: bool,
    ) -> Self {
        let samples = gauge.samples(&nodes);
        let least = samples.iter().copied().fold(AIM, f64::min);
        let target = |now: f64| {
            if is_to_be_mended {
                AIM
            } else if least < 0.0 {
                // An invalid neighbour has its own turn, and must only get no worse until then.
                least
            } else {
                now.min(AIM)
            }
        };
        let targets = samples.into_iter().map(target).collect();
        Self { gauge, nodes, free, is_to_be_mended, targets }
    }

    pub fn is_changed_by(&self, moves: &[Point]) -> bool {
        self.free.iter().any(|slot| moves[slot.in_zone] != [0.0; 3])
    }

    fn is_at_stake(&self, moves: &[Point]) -> bool {
        self.is_to_be_mended || self.is_changed_by(moves)
    }

    pub fn moved(&self, moves: &[Point]) -> Vec<f64> {
        let (mut nodes, dim) = (self.nodes.clone(), self.gauge.dim());
        // Adding zero would change the bits of -0.
        for slot in self.free.iter().filter(|slot| moves[slot.in_zone] != [0.0; 3]) {
            (0..dim).for_each(|d| nodes[slot.in_cell * dim + d] += moves[slot.in_zone][d]);
        }
        nodes
    }

    /// The samples that are below their targets, and by how much.
    pub fn shortfalls(&self, moves: &[Point]) -> Vec<(usize, f64)> {
        if !self.is_at_stake(moves) {
            return Vec::new();
        }
        let samples = self.gauge.samples(&self.moved(moves));
        let gaps = self.targets.iter().zip(samples).map(|(target, now)| target - now);
        let mut shortfalls: Vec<_> = gaps.enumerate().filter(|&(_, gap)| gap > 0.0).collect();
        shortfalls.sort_by(|a, b| b.1.total_cmp(&a.1));
        shortfalls.truncate(MAX_SHORTFALLS);
        shortfalls
    }

    pub fn rows(&self, in_zone: &[FreeNode], moves: &[Point]) -> impl Iterator<Item = Row> {
        let nodes = self.moved(moves);
        self.shortfalls(moves).into_iter().map(move |(sample, shortfall)| {
            let slopes = self.gauge.slopes(&nodes, sample);
            let of_slot = |slot: &NodeSeat| {
                (slot.in_zone, in_zone[slot.in_zone].allowed(slopes[slot.in_cell]))
            };
            Row { shortfall, slopes: self.free.iter().map(of_slot).collect() }
        })
    }

    /// Whether the cell is in the way of better moves.
    pub fn resists(&self, moves: &[Point]) -> bool {
        self.shortfalls(moves).first().is_some_and(|&(_, worst)| worst > NEAR_ENOUGH)
    }

    /// Raises the targets if they are met and det J still dips between the samples. Returns
    /// whether it did.
    pub fn allow_for_dip(&mut self, moves: &[Point]) -> bool {
        let Some(margin) = self.margin_at_stake(moves) else { return false };
        let least = self.gauge.samples(&self.moved(moves)).into_iter().fold(AIM, f64::min);
        let dip = least - margin;
        let matters = margin < GOOD && least > 0.0 && dip > AIM - GOOD && dip.is_finite();
        if matters {
            self.targets.iter_mut().for_each(|target| *target += dip);
        }
        matters
    }

    /// Its margin after the moves, if that tells whether they are any good.
    pub fn margin_at_stake(&self, moves: &[Point]) -> Option<f64> {
        if !self.is_at_stake(moves) {
            return None;
        }
        let margin = self.gauge.margin(&self.moved(moves));
        // A neighbour that is invalid has its own turn, and one that was poor may stay so.
        let has_suffered = || {
            let before = self.gauge.margin(&self.nodes);
            before > 0.0 && margin < 0.8 * before
        };
        (self.is_to_be_mended || (margin < AIM && has_suffered())).then_some(margin)
    }
}
