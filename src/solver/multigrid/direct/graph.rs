//! A level's matrix on the host.

use std::ops::Range;

use crate::backend::{Queue, Reservation};
use crate::error::Result;
use crate::solver::multigrid::algebraic::Algebraic;

/// All but the matrix's values.
pub struct HostGraph {
    offsets: Vec<u32>,
    columns: Vec<u32>,
    /// The components at each node.
    pub size: usize,
    /// For each, one over the root of its diagonal; zero if it is no unknown.
    pub scales: Vec<f64>,
    pub positions: Vec<f64>,
    _host_bytes: Reservation,
}

impl HostGraph {
    pub fn new(queue: &Queue, problem: &Algebraic) -> Result<Self> {
        let pattern = &problem.matrix.pattern;
        let bytes = 3 * pattern.columns.bytes() + 128 * problem.diagonal.length();
        let _host_bytes = queue.host_bytes.reserve(bytes as u128)?;
        let scale = |entry: f64| if entry > 0.0 { entry.sqrt().recip() } else { 0.0 };
        Ok(Self {
            offsets: queue.download(&pattern.offsets)?,
            columns: queue.download(&pattern.columns)?,
            size: problem.matrix.height,
            scales: queue.download(&problem.diagonal)?.into_iter().map(scale).collect(),
            positions: queue.download(&problem.nodes.positions)?,
            _host_bytes,
        })
    }

    pub fn n_nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn entries(&self, node: u32) -> Range<usize> {
        self.offsets[node as usize] as usize..self.offsets[node as usize + 1] as usize
    }

    pub fn neighbours(&self, node: u32) -> &[u32] {
        &self.columns[self.entries(node)]
    }

    pub fn scales_at(&self, node: u32) -> &[f64] {
        &self.scales[node as usize * self.size..][..self.size]
    }

    pub fn has_unknowns(&self, node: u32) -> bool {
        self.scales_at(node).iter().any(|&scale| scale > 0.0)
    }
}

/// The matrix scaled to a diagonal of ones, with zeros for what is no unknown.
pub struct ScaledMatrix<'a> {
    pub graph: &'a HostGraph,
    pub values: Vec<f64>,
}

impl ScaledMatrix<'_> {
    /// Visits `(row, column, value)` in the block at one of a node's entries.
    pub fn visit(&self, node: u32, entry: usize, mut visit: impl FnMut(usize, usize, f64)) {
        let (graph, size) = (self.graph, self.graph.size);
        let rows = self.values[entry * size * size..].chunks_exact(size).zip(graph.scales_at(node));
        let of_columns = graph.scales_at(graph.columns[entry]);
        for (r, (values, of_row)) in rows.enumerate() {
            for (c, (value, of_column)) in values.iter().zip(of_columns).enumerate() {
                visit(r, c, of_row * value * of_column);
            }
        }
    }
}
