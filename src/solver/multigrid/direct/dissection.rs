//! Nested dissection by position (George, 1973): the order in which to eliminate a level's nodes.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::graph::HostGraph;

/// A part with no more unknowns than this is not cut. Each cut adds two launches to a solve.
const LEAF_UNKNOWNS: usize = 192;

pub const UNPLACED: u32 = u32::MAX;

/// Nodes that are eliminated together. All are known by their places in the order.
pub struct Front {
    pub pivots: Range<usize>,
    /// The later nodes that they are coupled to by then, ascending.
    pub boundary: Vec<u32>,
    pub children: Vec<usize>,
}

pub struct Dissection {
    /// The node at each place, and the place of each node that has unknowns.
    pub order: Vec<u32>,
    pub places: Vec<u32>,
    pub fronts: Vec<Front>,
    /// Runs of fronts, each of which needs only those of earlier runs.
    pub stages: Vec<Range<usize>>,
}

struct Part {
    separator: Vec<u32>,
    halves: Vec<Part>,
    height: usize,
}

struct Cutter<'a> {
    graph: &'a HostGraph,
    /// For each node, the first node of the half that it was last put in.
    halves: Vec<AtomicU32>,
}

impl Cutter<'_> {
    /// Sorts the nodes along their longest side, and finds the widest gap near the middle, so that
    /// a layer of nodes is not torn by rounding.
    fn middle(&self, nodes: &mut [u32]) -> usize {
        let coordinate = |node: u32, axis: usize| self.graph.positions[3 * node as usize + axis];
        let extent = |axis| {
            let along = || nodes.iter().map(|&node| coordinate(node, axis));
            along().fold(f64::MIN, f64::max) - along().fold(f64::MAX, f64::min)
        };
        let extents = [0, 1, 2].map(extent);
        let axis = (0..3).max_by(|&a, &b| extents[a].total_cmp(&extents[b])).unwrap_or(0);
        nodes.par_sort_by(|&a, &b| coordinate(a, axis).total_cmp(&coordinate(b, axis)));
        let count = nodes.len();
        let merit = |&cut: &usize| {
            let gap = coordinate(nodes[cut], axis) - coordinate(nodes[cut - 1], axis);
            (gap + 1e-9 * extents[axis] + f64::MIN_POSITIVE) * (cut.min(count - cut) as f64).powi(2)
        };
        let cuts = count / 3..=count - count / 3;
        cuts.max_by(|a, b| merit(a).total_cmp(&merit(b))).unwrap_or(count / 2)
    }

    fn cut(&self, mut nodes: Vec<u32>) -> Part {
        if nodes.len() * self.graph.size <= LEAF_UNKNOWNS {
            return Part { separator: nodes, halves: Vec::new(), height: 0 };
        }
        let middle = self.middle(&mut nodes);
        let halves = [&nodes[..middle], &nodes[middle..]];
        for half in halves {
            half.iter().for_each(|&node| self.halves[node as usize].store(half[0], Relaxed));
        }
        let split = |side: usize| -> (Vec<u32>, Vec<u32>) {
            let is_across =
                |&node: &u32| self.halves[node as usize].load(Relaxed) == halves[1 - side][0];
            halves[side]
                .par_iter()
                .partition(|&&node| self.graph.neighbours(node).iter().any(is_across))
        };
        let (low, high) = (split(0), split(1));
        let (separator, first, second) = if low.0.len() <= high.0.len() {
            (low.0, low.1, halves[1].to_vec())
        } else {
            (high.0, halves[0].to_vec(), high.1)
        };
        separator.iter().for_each(|&node| self.halves[node as usize].store(UNPLACED, Relaxed));
        let (first, second) = rayon::join(|| self.cut(first), || self.cut(second));
        Part { separator, height: 1 + first.height.max(second.height), halves: vec![first, second] }
    }
}

/// Lists the parts by their height, each with the heights and indices of its halves.
fn by_height(part: Part, lists: &mut [Vec<Listed>]) -> (usize, usize) {
    let halves = part.halves.into_iter().map(|half| by_height(half, lists)).collect();
    lists[part.height].push(Listed { nodes: part.separator, halves });
    (part.height, lists[part.height].len() - 1)
}

#[derive(Clone)]
struct Listed {
    nodes: Vec<u32>,
    halves: Vec<(usize, usize)>,
}

impl Dissection {
    /// Of the nodes that have unknowns.
    pub fn new(graph: &HostGraph) -> Self {
        let halves = (0..graph.n_nodes()).map(|_| AtomicU32::new(UNPLACED)).collect();
        let nodes = (0..graph.n_nodes() as u32).filter(|&node| graph.has_unknowns(node)).collect();
        let root = Cutter { graph, halves }.cut(nodes);
        let mut lists = vec![Vec::new(); root.height + 1];
        by_height(root, &mut lists);
        let (mut order, mut fronts) = (Vec::new(), Vec::new());
        let mut stages: Vec<Range<usize>> = Vec::new();
        for list in lists {
            stages.push(fronts.len()..fronts.len() + list.len());
            for Listed { nodes, halves } in list {
                let children = halves.iter().map(|&(height, k)| stages[height].start + k).collect();
                let pivots = order.len()..order.len() + nodes.len();
                fronts.push(Front { pivots, boundary: Vec::new(), children });
                order.extend(nodes);
            }
        }
        let mut places = vec![UNPLACED; graph.n_nodes()];
        order.iter().zip(0..).for_each(|(&node, place)| places[node as usize] = place);
        let mut dissection = Self { order, places, fronts, stages };
        dissection.find_boundaries(graph);
        dissection
    }

    fn find_boundaries(&mut self, graph: &HostGraph) {
        for stage in &self.stages {
            let (earlier, rest) = self.fronts.split_at_mut(stage.start);
            rest[..stage.len()].par_iter_mut().for_each(|front| {
                let neighbours = self.order[front.pivots.clone()]
                    .iter()
                    .flat_map(|&node| graph.neighbours(node));
                let inherited = front.children.iter().flat_map(|&child| &earlier[child].boundary);
                front.boundary = neighbours
                    .map(|&node| self.places[node as usize])
                    .chain(inherited.copied())
                    .filter(|&place| place != UNPLACED && place as usize >= front.pivots.end)
                    .collect();
                front.boundary.sort_unstable();
                front.boundary.dedup();
            });
        }
    }

    /// The operations of a factorisation with `size` unknowns at each node.
    pub fn flops(&self, size: usize) -> f64 {
        let of_front = |front: &Front| {
            let [m, b] = [front.pivots.len(), front.boundary.len()].map(|n| (n * size) as f64);
            m * (m * m / 1.5 + 2.0 * m * b + b * b)
        };
        self.fronts.iter().map(of_front).sum()
    }

    /// The places of one stage's pivots.
    pub fn pivots(&self, stage: &Range<usize>) -> Range<usize> {
        self.fronts[stage.start].pivots.start..self.fronts[stage.end - 1].pivots.end
    }
}
