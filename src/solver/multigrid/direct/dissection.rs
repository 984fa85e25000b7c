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

struct Subgraph {
    separator: Vec<u32>,
    halves: Vec<Subgraph>,
    height: usize,
}

struct Cutter<'a> {
    graph: &'a HostGraph,
    /// Each node's rank in the part that it was last in, or `UNPLACED` once it is a separator's.
    ranks: Vec<AtomicU32>,
}

/// Where to cut sorted nodes, given the least and the greatest rank next to each: the cut with the
/// smallest separator for its balance, and whether that separator lies below it.
fn best_cut(spans: &[Range<usize>]) -> (usize, bool) {
    let count = spans.len();
    // How the separator below a cut, and that above, change as the cut passes each rank.
    let mut changes = vec![[0i32; 2]; count + 1];
    for (rank, span) in spans.iter().enumerate() {
        changes[rank + 1][0] += 1;
        changes[span.end][0] -= 1;
        changes[span.start + 1][1] += 1;
        changes[rank + 1][1] -= 1;
    }
    let mut sizes = [0; 2];
    let mut best = (f64::INFINITY, count / 2, true);
    for (cut, change) in changes.iter().enumerate().take(count - count / 4) {
        sizes = [sizes[0] + change[0], sizes[1] + change[1]];
        let cost = f64::from(1 + sizes[0].min(sizes[1])) / cut.min(count - cut) as f64;
        if cut >= count / 4 && cost < best.0 {
            best = (cost, cut, sizes[0] <= sizes[1]);
        }
    }
    (best.1, best.2)
}

impl Cutter<'_> {
    fn sort_along_longest_side(&self, nodes: &mut [u32]) {
        let coordinate = |node: u32, axis: usize| self.graph.positions[3 * node as usize + axis];
        let extent = |axis| {
            let along = || nodes.iter().map(|&node| coordinate(node, axis));
            along().fold(f64::MIN, f64::max) - along().fold(f64::MAX, f64::min)
        };
        let extents = [0, 1, 2].map(extent);
        let axis = (0..3).max_by(|&a, &b| extents[a].total_cmp(&extents[b])).unwrap_or(0);
        nodes.par_sort_by(|&a, &b| coordinate(a, axis).total_cmp(&coordinate(b, axis)));
    }

    /// The nodes' neighbours are among them, or in separators.
    fn cut(&self, mut nodes: Vec<u32>) -> Subgraph {
        if nodes.len() * self.graph.size <= LEAF_UNKNOWNS {
            return Subgraph { separator: nodes, halves: Vec::new(), height: 0 };
        }
        self.sort_along_longest_side(&mut nodes);
        let set_rank = |node: u32, rank| self.ranks[node as usize].store(rank, Relaxed);
        nodes.iter().zip(0..).for_each(|(&node, rank)| set_rank(node, rank));
        let span = |(rank, &node): (usize, &u32)| {
            let ranks = self
                .graph
                .neighbours(node)
                .iter()
                .map(|&other| self.ranks[other as usize].load(Relaxed));
            let ranks = ranks.filter(|&other| other != UNPLACED).map(|other| other as usize);
            ranks.fold(rank..rank + 1, |span, other| span.start.min(other)..span.end.max(other + 1))
        };
        let spans: Vec<_> = nodes.par_iter().enumerate().with_min_len(1024).map(span).collect();
        let (cut, is_below) = best_cut(&spans);
        let (mut first, mut second, mut separator) = (Vec::new(), Vec::new(), Vec::new());
        for (rank, (node, span)) in nodes.into_iter().zip(spans).enumerate() {
            if (rank < cut) == is_below && span.start < cut && span.end > cut {
                set_rank(node, UNPLACED);
                separator.push(node);
            } else if rank < cut {
                first.push(node);
            } else {
                second.push(node);
            }
        }
        let (first, second) = rayon::join(|| self.cut(first), || self.cut(second));
        Subgraph {
            separator,
            height: 1 + first.height.max(second.height),
            halves: vec![first, second],
        }
    }
}

/// Lists the parts by their height, each with the heights and indices of its halves.
fn by_height(part: Subgraph, lists: &mut [Vec<Listed>]) -> (usize, usize) {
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
        let ranks = (0..graph.n_nodes()).map(|_| AtomicU32::new(UNPLACED)).collect();
        let nodes = (0..graph.n_nodes() as u32).filter(|&node| graph.has_unknowns(node)).collect();
        let root = Cutter { graph, ranks }.cut(nodes);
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
