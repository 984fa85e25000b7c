//! Writes a grid as VTU: cells that share their points, and then the faces of its boundaries.

use super::cells::{CONVENTION, GROUP_ARRAYS, SET_PREFIXES};
use super::write::{Block, VtuField, VtuFile};
use crate::error::Result;
use crate::fem::grid::SharedNodes;
use crate::formats::element::Spacing;
use crate::formats::resample::line_nodes;
use crate::formats::write::Labelled;
use crate::formats::write_failed;

/// The group number of a cell that is in no region.
const NO_GROUP: f64 = -1.0;

pub(in crate::formats) fn write(
    labelled: &Labelled,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let Labelled { grid, regions, boundaries, faces } = labelled;
    let (dim, degree, n_cells) = (grid.mesh().dim, grid.mesh().degree, grid.mesh().n_cells());
    let SharedNodes { numbering, positions, warning, .. } =
        grid.shared_nodes(&line_nodes(Spacing::Equal, degree as u8))?;
    warnings.extend(warning);

    let (mut numbers, mut sets) = (Vec::new(), Vec::<(String, Vec<f64>)>::new());
    for (labels, prefix) in [regions, boundaries].into_iter().zip(SET_PREFIXES) {
        let attributes = labels.attributes(0..=u32::MAX, warnings);
        numbers.extend(labels.class_of.iter().map(|&class| {
            match labels.classes[class as usize][..] {
                [] => NO_GROUP,
                _ => attributes.of_class[class as usize].into(),
            }
        }));
        for (name, set) in attributes.sets {
            sets.push((format!("{prefix}{name}"), set.into_iter().map(f64::from).collect()));
        }
    }
    let field = |name, values| VtuField { name, components: 1, values };
    let file = VtuFile {
        n_points: positions.len(),
        blocks: &[
            Block { dim, degree, n_cells },
            Block { dim: dim - 1, degree, n_cells: faces.len() },
        ],
        fields: &[],
        cell_fields: &[field(GROUP_ARRAYS[0], &numbers[..])],
        grid_fields: &sets.iter().map(|(name, set)| field(name, set)).collect::<Vec<_>>(),
    };

    let (order, sides) = (CONVENTION.cell_order(dim, degree), CONVENTION.side_orders(dim, degree));
    let of_faces = faces.iter().map(|face| (face.cell as usize, &sides[usize::from(face.side)]));
    let elements = (0..n_cells).map(|cell| (cell, &order)).chain(of_faces);
    let connectivity = elements.flat_map(|(cell, order)| {
        let nodes = numbering.cell(cell);
        order.iter().map(|&place| nodes[place] as usize)
    });
    let mut bytes = Vec::new();
    file.write([positions], connectivity, &mut bytes).map_err(write_failed)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}
