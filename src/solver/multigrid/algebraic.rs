//! An assembled matrix on the device, with what aggregation needs to know of its nodes.

use std::sync::Arc;

use super::loops::{Blocks, FindDiagonal, PlaceNodes};
use super::not_positive;
use crate::backend::{BlockMatrix, Buffer, ElementType, MapArgs, Queue, VectorLayout};
use crate::error::Result;
use crate::operator::{Coefficients, Integrand, Setup};
use crate::solver::modes::rigid_motions;
use crate::space::{Algebra, Expected, Recipe};

const SIGNS: Recipe =
    Recipe { name: "signs", vectors: "d", sums: &["d > 0", "d < 0"], ..Recipe::EMPTY };

pub const EXPECTED: &[Expected] = &[Expected::Recipe(&SIGNS, "d")];

pub struct Nodes {
    /// Of the level's vectors.
    pub layout: VectorLayout,
    /// `[node][axis]`, with three axes.
    pub positions: Buffer,
    /// The vectors of low energy, `[node][component][mode]`.
    pub modes: Buffer,
}

pub struct Algebraic {
    pub matrix: BlockMatrix,
    /// `[node][component]`, and zero for what is no unknown.
    pub diagonal: Arc<Buffer>,
    pub n_unknowns: usize,
    pub nodes: Nodes,
}

impl Nodes {
    /// With the rigid motions as modes.
    pub fn of(setup: &Arc<Setup>, algebra: &Algebra) -> Result<Self> {
        let (dim, layout, queue) = (setup.dim(), setup.layout, &algebra.queue);
        let zeros = |per_node: usize| queue.zeros(per_node * layout.n_nodes, ElementType::F64);
        let coordinates = zeros(dim)?;
        Integrand { setup, coefficients: Coefficients::default(), u: None, rule: None }
            .nodal_values("position")?
            .run(algebra, &coordinates)?;
        let motions = rigid_motions(dim, layout.components);
        let mut table = Vec::new();
        for component in 0..layout.components {
            for motion in &motions {
                table.push(motion.offset[component]);
                table.extend(&motion.slope[component * dim..][..dim]);
                table.resize(table.len().next_multiple_of(4), 0.0);
            }
        }
        let values_per_node = layout.components * motions.len();
        let nodes = Self { layout, positions: zeros(3)?, modes: zeros(values_per_node)? };
        let (corner, table) = (queue.upload(&setup.some_corner())?, queue.upload(&table)?);
        let place = PlaceNodes {
            coordinates: coordinates.reals(),
            strides: setup.position_layout().strides(),
            corner: corner.reals(),
            motions: table.reals(),
            positions: nodes.positions.reals(),
            modes: nodes.modes.reals(),
            values_per_node,
            dim,
        };
        queue.for_each(layout.n_nodes, &place)?;
        Ok(nodes)
    }

    pub fn n_modes(&self) -> usize {
        self.modes.length() / self.layout.n_entries()
    }
}

fn blocks<'a>(matrix: &'a BlockMatrix, diagonal: &'a Buffer) -> Blocks<'a> {
    Blocks {
        rows: matrix.pattern.rows(),
        values: matrix.values.reals(),
        size: matrix.height,
        diagonal: diagonal.reals(),
    }
}

pub fn diagonal_of(queue: &Queue, matrix: &BlockMatrix) -> Result<Buffer> {
    let n_nodes = matrix.pattern.n_rows();
    let diagonal = queue.zeros(n_nodes * matrix.height, ElementType::F64)?;
    queue.for_each(n_nodes, &FindDiagonal { matrix: blocks(matrix, &diagonal) })?;
    Ok(diagonal)
}

impl Algebraic {
    /// Refuses a negative diagonal.
    pub fn new(
        matrix: BlockMatrix,
        diagonal: Buffer,
        nodes: Nodes,
        algebra: &Algebra,
    ) -> Result<Self> {
        let signs = algebra.run_now(&SIGNS, MapArgs::new(&[&diagonal], &[]))?;
        if signs[1] > 0.0 {
            return Err(not_positive());
        }
        Ok(Self { matrix, diagonal: diagonal.into(), n_unknowns: signs[0] as usize, nodes })
    }

    pub fn blocks(&self) -> Blocks<'_> {
        blocks(&self.matrix, &self.diagonal)
    }

    pub fn n_nodes(&self) -> usize {
        self.nodes.layout.n_nodes
    }
}
