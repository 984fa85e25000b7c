//! Lowers the degree of a mesh's cells without opening cracks at hanging nodes.

use rayon::prelude::*;

use super::Constraints;
use crate::backend::SparseRows;
use crate::element::Element;
use crate::element::{Point, difference};
use crate::error::Result;
use crate::mesh::{CellMaps, HangingNode, Mesh, Numbering};

/// `cells` are the mesh's, perhaps moved, and `numbering` is its own at `degree`.
pub fn lowered(
    mesh: &Mesh,
    cells: &CellMaps,
    degree: usize,
    numbering: &Numbering,
) -> Result<CellMaps> {
    let (lowered, dim) = (cells.interpolated(degree), cells.dim());
    if !mesh.has_hanging_nodes() {
        return Ok(lowered);
    }
    let (elements, nodes) = (lowered.elements().clone(), lowered.elements().map(Element::nodes));
    let add = |(rows, shifts): &mut (SparseRows, Vec<Point>), hanging: HangingNode| {
        let HangingNode { node, cell, weights } = hanging;
        let column = |&(local, weight): &(usize, f64)| (numbering.cell(cell)[local], weight);
        rows.push(node, weights.iter().map(column));
        // A node moves as the coarse cell does there, which is right across a periodic seam too.
        let place =
            [0, 1, 2].map(|d| weights.iter().map(|&(k, w)| w * nodes[cell].get(k)[d]).sum());
        let [new, old] =
            [&lowered, cells].map(|maps| maps.evaluate(cell, &maps.elements()[cell].at(place)).0);
        shifts.push(difference(new, old));
    };
    let (rows, shifts): (Vec<_>, Vec<_>) =
        mesh.gather_hanging_nodes(&elements, numbering, add).into_iter().unzip();
    let (rows, shifts) = (SparseRows::joined(rows).into(), shifts.concat());
    let chains = Constraints::new(&rows, numbering.n_nodes, u32::MAX as usize)?;
    let mut positions = lowered.into_nodes();
    for axis in 0..dim {
        let along_axis: Vec<_> = shifts.iter().map(|shift| shift[axis]).collect();
        let totals = chains.inhomogeneities(&along_axis)?;
        positions.par_chunks_mut(dim).zip(&numbering.table[..]).for_each(|(position, &node)| {
            position[axis] += chains.find(node).map_or(0.0, |row| totals[row]);
        });
    }
    CellMaps::new(elements, positions)
}
