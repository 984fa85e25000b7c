//! The constraints' matrix C, with a block for each pair of nodes.

use rayon::prelude::*;

use crate::backend::{BlockMatrix, ElementType, Sparsity};
use crate::error::Result;
use crate::space::{Space, scan};

const NODES_PER_TASK: usize = 4096;

#[derive(Default)]
struct BlockRows {
    lengths: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

fn block_rows(space: &Space, nodes: std::ops::Range<usize>) -> BlockRows {
    let (layout, constraints) = (space.layout, &space.constraints.host);
    let size = layout.components;
    let mut rows = BlockRows::default();
    let mut terms = Vec::new();
    for node in nodes {
        for component in 0..size {
            let entry = layout.entry(node as u32, component);
            let term = |(column, weight)| {
                (layout.node(column), component * size + layout.component(column), weight)
            };
            match constraints.find(entry) {
                Some(row) => terms.extend(constraints.matrix.entries(row).map(term)),
                None => terms.push(term((entry, 1.0))),
            }
        }
        terms.sort_by_key(|&(other, ..)| other);
        let before = rows.columns.len();
        for block in terms.chunk_by(|a, b| a.0 == b.0) {
            rows.columns.push(block[0].0);
            let first = rows.values.len();
            rows.values.resize(first + size * size, 0.0);
            block.iter().for_each(|&(_, place, weight)| rows.values[first + place] = weight);
        }
        rows.lengths.push((rows.columns.len() - before) as u32);
        terms.clear();
    }
    rows
}

pub fn constraint_matrix(space: &Space) -> Result<BlockMatrix> {
    let (queue, n_nodes, size) = (&space.queue, space.layout.n_nodes, space.layout.components);
    let most_blocks = n_nodes + space.constraints.host.matrix.columns.len();
    let _host = queue.host_bytes.reserve((2 * most_blocks * (8 + 8 * size * size)) as u128)?;
    let firsts = (0..n_nodes).into_par_iter().step_by(NODES_PER_TASK);
    let pieces: Vec<_> =
        firsts.map(|first| block_rows(space, first..n_nodes.min(first + NODES_PER_TASK))).collect();
    let n_blocks = pieces.iter().map(|piece| piece.columns.len()).sum();
    let offsets = queue.zeros(n_nodes + 1, ElementType::U32)?;
    let columns = queue.zeros(n_blocks, ElementType::U32)?;
    let values = queue.zeros(n_blocks * size * size, ElementType::F64)?;
    let mut written = 0;
    for (index, piece) in pieces.iter().enumerate() {
        queue.write(&offsets, 4 * index * NODES_PER_TASK, bytemuck::cast_slice(&piece.lengths))?;
        queue.write(&columns, 4 * written, bytemuck::cast_slice(&piece.columns))?;
        queue.write(&values, 8 * written * size * size, bytemuck::cast_slice(&piece.values))?;
        written += piece.columns.len();
    }
    scan(queue, &offsets)?;
    let pattern = Sparsity { n_columns: n_nodes, offsets: offsets.into(), columns: columns.into() };
    Ok(BlockMatrix { pattern, height: size, width: size, values })
}
