//! A set-up's nodes as a vector of positions, which has a component for each dimension.

use super::{Setup, Sharing};
use crate::backend::VectorLayout;
use crate::element::Scratch;
use crate::error::{Result, require, require_finite, require_length};
use crate::mesh::Elements;
use crate::mesh::{CellMaps, CellQuality, Face, judge_cells};
use crate::space::{ConstraintRows, Constraints, ContinuousNodes, unshared_faces};

impl Setup {
    pub fn position_layout(&self) -> VectorLayout {
        VectorLayout { components: self.dim(), ..self.layout }
    }

    /// About what the work in this file takes on the host.
    pub fn host_bytes_for_positions(&self) -> u128 {
        self.size(self.degree()).bytes().1 + 64 * self.layout.n_nodes as u128
    }

    /// Refuses a set-up whose cells no vector of positions can describe.
    fn require_positions(&self) -> Result<()> {
        require!(
            self.sharing != Sharing::Periodic,
            "the mesh is periodic, so its nodes have no single position each and cannot be moved"
        );
        require!(
            self.position_layout().n_entries() <= u32::MAX as usize,
            "the nodes have more than 2^32 coordinates in all"
        );
        Ok(())
    }

    /// A node that no cell has is at the first cell's first corner.
    pub fn node_positions(&self) -> Result<Vec<f64>> {
        self.require_positions()?;
        let (degree, needed) = (self.degree(), self.shape().degree());
        require!(
            degree >= needed,
            "the set-up has degree {degree}, so its nodes cannot describe cells of degree {needed}"
        );
        let (maps, numbering, layout) = (self.maps()?, self.numbering(), self.position_layout());
        let origin = maps.corner(0, 0);
        let corner = |entry| origin[layout.component(entry)];
        let mut positions: Vec<_> = (0..layout.n_entries() as u32).map(corner).collect();
        let at_nodes = resampled(maps.nodes().into_owned(), maps.elements(), &self.elements);
        for (&node, position) in numbering.table.iter().zip(at_nodes.chunks(self.dim())) {
            for (axis, &x) in position.iter().enumerate() {
                positions[layout.entry(node, axis) as usize] = x;
            }
        }
        Ok(positions)
    }

    /// Checks a client's positions, and closes any cracks at hanging nodes.
    pub fn accept_positions(&self, field: &str, mut positions: Vec<f64>) -> Result<Vec<f64>> {
        self.require_positions()?;
        require_length(
            field,
            positions.len(),
            self.position_layout().n_entries(),
            "nodes times dim",
        )?;
        require_finite(field, &positions)?;
        self.conform(&mut positions).map(|()| positions)
    }

    /// The cells whose nodes are at `positions`, which have been accepted.
    pub fn maps_at(&self, positions: &[f64]) -> Result<CellMaps> {
        self.cells_at(self.n_cells(), |cell| cell, positions)
    }

    /// Likewise, for `count` of the cells.
    pub(super) fn cells_at(
        &self,
        count: usize,
        cell_of: impl Fn(usize) -> usize + Sync,
        positions: &[f64],
    ) -> Result<CellMaps> {
        let (dim, layout) = (self.dim(), self.position_layout());
        let own = Elements::new(&self.shapes().picked(count, &cell_of), self.elements.line());
        let nodes = own.spans(dim).table(|(), k, coordinates: &mut [f64]| {
            for (position, &node) in
                coordinates.chunks_exact_mut(dim).zip(self.numbering().cell(cell_of(k)))
            {
                (0..dim).for_each(|d| position[d] = positions[layout.entry(node, d) as usize]);
            }
        });
        let lobatto = own.of_degree(self.degree());
        let nodes = resampled(nodes, &own, &lobatto);
        CellMaps::new(lobatto, nodes)
    }

    pub fn judge(&self, cells: &CellMaps) -> Result<Vec<CellQuality>> {
        judge_cells(cells, || self.queue.check_wanted())
    }

    /// Puts the nodes that hang where their neighbours say, since anywhere else they would open a crack.
    fn conform(&self, positions: &mut [f64]) -> Result<()> {
        let (rows, layout) = (self.hanging_rows()?, self.position_layout());
        if rows.dofs.is_empty() {
            return Ok(());
        }
        let rows = Constraints::new(&rows, layout.n_nodes, self.max_constraint_weights)?.matrix;
        for (i, axis) in
            (0..rows.rows.len()).flat_map(|i| (0..self.dim()).map(move |axis| (i, axis)))
        {
            let entry = |node| layout.entry(node, axis) as usize;
            let own = positions[entry(rows.rows[i])];
            let gap: f64 =
                rows.entries(i).map(|(node, weight)| weight * (positions[entry(node)] - own)).sum();
            // One that is there to rounding keeps its bits.
            if gap.abs() > 64.0 * f64::EPSILON * own.abs() {
                positions[entry(rows.rows[i])] += gap;
            }
        }
        Ok(())
    }

    /// Over node numbers.
    pub(super) fn hanging_rows(&self) -> Result<ConstraintRows> {
        match self.mesh().ok().filter(|mesh| mesh.has_hanging_nodes()) {
            Some(mesh) => Ok(ContinuousNodes::new(mesh, self.degree())?.constraints),
            None => Ok(ConstraintRows::default()),
        }
    }

    /// Those of its mesh; where it has none, the faces that no two cells share.
    pub fn exterior_faces(&self) -> Result<Vec<Face>> {
        if let Ok(mesh) = self.mesh() {
            return Ok(mesh.exterior_faces().to_vec());
        }
        require!(
            self.dim() > 1 && self.elements.have_nodes_on_faces(),
            "finding the boundary needs 2D or 3D cells, and basis nodes that begin with 0 and end with 1"
        );
        Ok(unshared_faces(self.numbering(), &self.elements))
    }
}

/// Cells' positions at the nodes of some elements, from those at others'.
fn resampled(nodes: Vec<f64>, from: &Elements, to: &Elements) -> Vec<f64> {
    if from.line() == to.line() {
        return nodes;
    }
    let values = from.map(|own| own.values_at(&to.on(own.reference()).nodes()));
    let (dim, given) = (from.dim(), from.spans(from.dim()));
    to.spans(dim).table(|scratch: &mut Scratch, cell, result| {
        result.copy_from_slice(values[cell].apply(scratch, &nodes[given.of(cell)], dim));
    })
}
