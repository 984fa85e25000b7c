//! Which global node each node of a cell is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::{CellMaps, parallel};
use super::{Elements, Spans};
use crate::element::{Element, Scratch};
use crate::error::{Result, invalid};

/// Cells may disagree on a shared node's position by this share of their size.
const POSITION_TOLERANCE: f64 = 1e-4;

/// A cell-to-node table whose entries are all in range.
#[derive(Clone, Debug)]
pub struct Numbering {
    pub n_nodes: usize,
    /// Of each cell's nodes.
    pub spans: Spans,
    /// `[cell][node]`
    pub table: Arc<Vec<u32>>,
}

impl Numbering {
    pub fn new(n_nodes: usize, spans: Spans, table: Vec<u32>) -> Result<Self> {
        assert_eq!(table.len(), spans.total());
        match table.par_iter().position_first(|&node| node as usize >= n_nodes) {
            None => Ok(Self { n_nodes, spans, table: table.into() }),
            Some(index) => Err(invalid!(
                "cell_dofs[{index}] (node {} of cell {}) is {}; it must be below n_dofs = {n_nodes}",
                spans.locate(index).1,
                spans.locate(index).0,
                table[index],
            )),
        }
    }

    pub fn n_cells(&self) -> usize {
        self.spans.count()
    }

    #[inline]
    pub fn cell(&self, cell: usize) -> &[u32] {
        &self.table[self.spans.of(cell)]
    }

    pub fn cells(&self) -> impl IndexedParallelIterator<Item = &[u32]> {
        let per_task = parallel::GRAIN.div_ceil(self.spans.widest());
        (0..self.n_cells()).into_par_iter().with_min_len(per_task).map(|cell| self.cell(cell))
    }

    /// The cells in an order that walks through a vector from front to back, so that cells which
    /// run at the same time touch the same cache lines.
    pub fn locality_order(&self) -> Vec<u32> {
        let last_node = |cell| self.cell(cell).iter().fold(0, |last, &node| node.max(last));
        let cells = || parallel::indices(self.n_cells());
        let mut order: Vec<_> = cells().map(last_node).collect();
        if parallel::is_sorted(&order) {
            order.par_iter_mut().zip(cells()).for_each(|(entry, cell)| *entry = cell as u32);
            return order;
        }
        let mut keys: Vec<_> =
            cells().map(|cell| u64::from(order[cell]) << 32 | cell as u64).collect();
        keys.par_sort_unstable();
        order.par_iter_mut().zip(keys).for_each(|(entry, key)| *entry = key as u32);
        order
    }

    /// The table of distinct cells, in some order.
    pub fn reordered(&self, order: &[u32]) -> Self {
        if order.len() == self.n_cells() && parallel::is_sorted(order) {
            self.clone()
        } else {
            self.picked(order.len(), |k| order[k])
        }
    }

    /// The table of `count` cells.
    pub fn picked(&self, count: usize, cell_of: impl Fn(usize) -> u32 + Sync) -> Self {
        let spans = self.spans.picked(count, |k| cell_of(k) as usize);
        let table =
            spans.table(|(), k, nodes| nodes.copy_from_slice(self.cell(cell_of(k) as usize)));
        Self { n_nodes: self.n_nodes, spans, table: table.into() }
    }

    /// Whether any cell lists a node twice, as one that is periodic with itself does.
    pub fn has_repeated_nodes(&self) -> bool {
        let repeats = |sorted: &mut Vec<u32>, nodes: &[u32]| {
            nodes.clone_into(sorted);
            sorted.sort_unstable();
            sorted.windows(2).any(|pair| pair[0] == pair[1])
        };
        self.cells().map_init(Vec::new, repeats).any(|found| found)
    }

    /// Refuses a table under which two cells put one node in different places.
    pub fn check_against(&self, maps: &CellMaps, elements: &Elements) -> Result<()> {
        // One number per node stands for its position: the distance along a skew direction.
        const SKEW: [f64; 3] = [0.731_618_9, 0.572_357_1, 0.370_300_7];
        let to_nodes =
            maps.elements().map(|own| own.values_at(&elements.on(own.reference()).nodes()));
        let buffers = || (Scratch::default(), Vec::new());
        let distances = |(scratch, skewed): &mut (Scratch, Vec<f64>), cell: usize, visit: Visit| {
            skewed.clear();
            let nodes = maps.cell(cell);
            let nodes = nodes.chunks_exact(maps.dim());
            skewed.extend(nodes.map(|x| x.iter().zip(SKEW).map(|(x, s)| x * s).sum::<f64>()));
            let at_nodes = to_nodes[cell].apply(scratch, skewed, 1);
            self.cell(cell)
                .iter()
                .zip(at_nodes)
                .position(|(&node, &distance)| visit(node, distance))
        };
        type Visit<'a> = &'a dyn Fn(u32, f64) -> bool;

        let seen: Vec<_> = (0..self.n_nodes).into_par_iter().map(|_| AtomicU64::new(0)).collect();
        let cells = || (0..self.n_cells()).into_par_iter();
        cells().for_each_init(buffers, |buffers, cell| {
            distances(buffers, cell, &|node, distance| {
                seen[node as usize].store(distance.to_bits(), Relaxed);
                false
            });
        });
        let disagreement = |buffers: &mut _, cell| {
            let size = maps.edge_lengths(cell).fold(0.0, f64::max);
            let tolerance = POSITION_TOLERANCE * size + 1e3 * maps.rounding(cell);
            let local = distances(buffers, cell, &|node, distance| {
                (f64::from_bits(seen[node as usize].load(Relaxed)) - distance).abs() > tolerance
            })?;
            Some((cell, local))
        };
        match cells().map_init(buffers, disagreement).find_map_first(|found| found) {
            None => Ok(()),
            Some((cell, local)) => Err(self.describe_disagreement(maps, elements, cell, local)),
        }
    }

    fn describe_disagreement(
        &self,
        maps: &CellMaps,
        elements: &Elements,
        cell: usize,
        local: usize,
    ) -> crate::Error {
        let (node, places) = (self.cell(cell)[local], elements.map(Element::nodes));
        let here = maps.position(cell, places[cell].get(local));
        let gap = |there: &[f64]| there.iter().zip(&here).map(|(a, b)| (a - b).abs()).sum::<f64>();
        let (other, there) = (0..self.table.len())
            .filter(|&index| self.table[index] == node)
            .map(|index| self.spans.locate(index))
            .map(|(cell, local)| (cell, maps.position(cell, places[cell].get(local))))
            .find(|(_, there)| {
                gap(there) > POSITION_TOLERANCE * maps.edge_lengths(cell).sum::<f64>() / 8.0
            })
            .unwrap_or((cell, here.clone()));
        invalid!(
            "cell_dofs: cell {cell} puts node {node} at {here:?}, but cell {other} puts it at \
             {there:?}. List a cell's nodes with x fastest in both cell_dofs and cell_nodes, or \
             set periodic if the mesh wraps around"
        )
    }
}
