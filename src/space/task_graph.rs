//! Which of the CPU's tasks share a node, and so must not run together.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::Tasks;
use crate::mesh::{Numbering, parallel};

const BLOCK: u32 = u32::BITS;

/// Those of [`BLOCK`] consecutive nodes that one task touches.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Touch {
    block: u32,
    task: u32,
    nodes: u32,
}

pub(super) struct TaskGraph {
    tasks: Tasks,
    /// `[later][earlier]`
    shares_nodes: Vec<AtomicBool>,
}

impl TaskGraph {
    /// The tasks are ranges of `order`.
    pub fn new(numbering: &Numbering, order: &[u32], tasks: Tasks) -> Self {
        let blocks = || vec![0u32; numbering.n_nodes.div_ceil(BLOCK as usize)];
        let touches_of = |bits: &mut Vec<u32>, (task, cells): (usize, &Range<usize>)| {
            let mut touched = Vec::new();
            for &cell in &order[cells.clone()] {
                for &node in numbering.cell(cell as usize) {
                    let bits = &mut bits[(node / BLOCK) as usize];
                    if *bits == 0 {
                        touched.push(node / BLOCK);
                    }
                    *bits |= 1 << (node % BLOCK);
                }
            }
            let touch = |block: u32| Touch {
                block,
                task: task as u32,
                nodes: std::mem::take(&mut bits[block as usize]),
            };
            touched.into_iter().map(touch).collect::<Vec<_>>()
        };
        // Each run of tasks takes its own bits.
        let run = tasks.len().div_ceil(4 * rayon::current_num_threads());
        let numbered = tasks.par_iter().enumerate().with_min_len(run);
        let mut touches =
            parallel::joined(&numbered.map_init(blocks, touches_of).collect::<Vec<_>>());
        touches.par_sort_unstable();

        let shares_nodes: Vec<_> =
            (0..tasks.len().pow(2)).map(|_| AtomicBool::new(false)).collect();
        touches.par_chunk_by(|a, b| a.block == b.block).for_each(|same| {
            for (k, later) in same.iter().enumerate() {
                for earlier in same[..k].iter().filter(|earlier| earlier.nodes & later.nodes != 0) {
                    shares_nodes[later.task as usize * tasks.len() + earlier.task as usize]
                        .store(true, Relaxed);
                }
            }
        });
        Self { tasks, shares_nodes }
    }

    fn conflict(&self, a: usize, b: usize) -> bool {
        self.shares_nodes[a.max(b) * self.tasks.len() + a.min(b)].load(Relaxed)
    }

    /// The tasks by colour, so that one seldom has to wait, and for each the earlier ones that it
    /// waits for. So every node gets its sums in one order, whatever the number of threads.
    pub fn arranged(&self) -> (Tasks, Vec<Vec<usize>>) {
        let mut colours: Vec<usize> = Vec::new();
        for task in 0..self.tasks.len() {
            let mut is_taken = vec![false; task + 1];
            (0..task)
                .filter(|&other| self.conflict(task, other))
                .for_each(|other| is_taken[colours[other]] = true);
            colours.push(is_taken.into_iter().take_while(|&is_taken| is_taken).count());
        }
        let mut order: Vec<_> = (0..self.tasks.len()).collect();
        order.sort_by_key(|&task| colours[task]);
        let waits =
            |k: usize| (0..k).filter(|&earlier| self.conflict(order[k], order[earlier])).collect();
        (
            order.iter().map(|&task| self.tasks[task].clone()).collect(),
            (0..order.len()).map(waits).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mesh::BoxMesh;

    #[test]
    fn a_task_waits_for_just_those_that_share_a_node() {
        let numbering = BoxMesh::unit(vec![9, 8]).numbering(2);
        let mut order: Vec<_> = (0..72).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        let given = (0..72).step_by(3).map(|first| first..first + 3).collect();
        let (tasks, waits) = TaskGraph::new(&numbering, &order, given).arranged();
        let nodes = |task: usize| {
            order[tasks[task].clone()].iter().flat_map(|&cell| numbering.cell(cell as usize))
        };
        for (task, waits) in waits.iter().enumerate() {
            let shares = |&other: &usize| nodes(other).any(|a| nodes(task).any(|b| a == b));
            assert_eq!(*waits, Vec::from_iter((0..task).filter(shares)));
        }
    }
}
