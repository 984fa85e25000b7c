//! The order in which a set-up keeps its cells, and which of them may run together.

use std::ops::Range;

use rayon::prelude::*;

use super::task_graph::TaskGraph;
use super::{Constraints, MAX_COLOURS};
use crate::backend::{Profile, VectorLayout};
use crate::element::difference;
use crate::error::{Result, invalid};
use crate::mesh::{CellMaps, Numbering};

/// On the CPU: enough tasks to share out, each long enough to be worth waking a thread for.
const MOST_TASKS: usize = 512;
const LEAST_POINTS_PER_TASK: usize = 1 << 13;

/// How cells that share a node add into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Assembly {
    #[default]
    Atomics,
    /// One colour after another, so that every result repeats to the bit.
    Colouring,
}

/// Ranges of cells that run together.
pub type Tasks = Vec<Range<usize>>;

pub struct Schedule {
    /// The client's number for each cell.
    pub order: Vec<u32>,
    /// For work that scatters into shared nodes.
    pub phases: Vec<Tasks>,
    /// On the CPU, which has one phase: the earlier tasks that each must wait for.
    pub waits: Vec<Vec<usize>>,
    /// The colour of each of the client's cells, where colouring was asked for.
    pub colours: Option<Vec<u32>>,
}

/// Splits work whose items are independent.
pub fn tasks(profile: Profile, n_items: usize, points_per_item: usize) -> Tasks {
    let size = if profile.scatters_with_atomics {
        n_items.max(1)
    } else {
        n_items.div_ceil(MOST_TASKS).max(LEAST_POINTS_PER_TASK.div_ceil(points_per_item))
    };
    let size = size.next_multiple_of(profile.lanes);
    (0..n_items).step_by(size).map(|first| first..n_items.min(first + size)).collect()
}

/// All cells, so that those which follow each other share nodes and cache lines.
pub fn cell_order(maps: &CellMaps, numbering: &Numbering) -> Vec<u32> {
    let order = numbering.locality_order();
    if jumps_about(maps, &order) { crate::mesh::morton_order(maps) } else { order }
}

impl Schedule {
    /// `order` is [`cell_order`], or those of it that have one shape.
    pub fn new(
        profile: Profile,
        assembly: Assembly,
        (mut order, numbering): (Vec<u32>, &Numbering),
        (layout, constraints): (VectorLayout, &Constraints),
        points_per_cell: usize,
    ) -> Result<Self> {
        let colours = match assembly {
            Assembly::Atomics => None,
            Assembly::Colouring => Some(colour_cells(numbering, layout, constraints, &order)?),
        };
        let tasks = tasks(profile, order.len(), points_per_cell);
        if !profile.scatters_with_atomics {
            // Cores have no cheap atomics, and whole tasks of one colour keep their locality.
            let (tasks, waits) = TaskGraph::new(numbering, &order, tasks).arranged();
            return Ok(Self { order, phases: vec![tasks], waits, colours });
        }
        let phases = match &colours {
            None => vec![tasks],
            Some(colours) => {
                order.par_sort_by_key(|&cell| colours[cell as usize]);
                let mut first = 0;
                let phase = |cells: &[u32]| {
                    first += cells.len();
                    std::iter::once(first - cells.len()..first).collect()
                };
                order
                    .chunk_by(|&a, &b| colours[a as usize] == colours[b as usize])
                    .map(phase)
                    .collect()
            }
        };
        Ok(Self { order, phases, waits: Vec::new(), colours })
    }

    pub fn n_colours(&self) -> usize {
        self.colours
            .as_ref()
            .and_then(|colours| colours.par_iter().max())
            .map_or(0, |&last| last as usize + 1)
    }
}

/// Whether most cells lie far from those just after them. The node numbers then say nothing of
/// position, and only an order by position lets neighbours share what they have loaded.
fn jumps_about(maps: &CellMaps, order: &[u32]) -> bool {
    const SAMPLES: usize = 256;
    const FAR_IN_CELLS: f64 = 12.0;
    let is_far = |cells: &&[u32]| {
        let [a, b] = [cells[0], cells[cells.len() - 1]].map(|cell| cell as usize);
        let reach = FAR_IN_CELLS * maps.edge_lengths(a).fold(0.0, f64::max);
        difference(maps.corner(a, 0), maps.corner(b, 0)).iter().any(|gap| gap.abs() > reach)
    };
    let samples = order.windows(5).step_by(order.len().div_ceil(SAMPLES));
    2 * samples.filter(is_far).count() > SAMPLES
}

/// Cells of one colour share no node, either directly or through a constraint.
fn colour_cells(
    numbering: &Numbering,
    layout: VectorLayout,
    constraints: &Constraints,
    order: &[u32],
) -> Result<Vec<u32>> {
    let tied = constraints.tied_nodes(layout);
    let nodes_of = |position: usize, nodes: &mut Vec<u32>| {
        let own = numbering.cell(order[position] as usize);
        nodes.extend(own);
        for &node in own.iter().filter(|&&node| tied[node as usize]) {
            for row in
                (0..layout.components).filter_map(|c| constraints.find(layout.entry(node, c)))
            {
                nodes.extend(constraints.matrix.entries(row).map(|(entry, _)| layout.node(entry)));
            }
        }
    };
    let in_order =
        crate::space::colour(order.len(), layout.n_nodes, nodes_of).ok_or_else(|| {
            invalid!("the cells need more than the {MAX_COLOURS} colours allowed; use atomics")
        })?;
    let mut colours = vec![0; numbering.n_cells()];
    order.iter().zip(in_order).for_each(|(&cell, colour)| colours[cell as usize] = colour);
    Ok(colours)
}
