//! Writes a mesh as VTU: cells that share their points, and then the members of its groups.

use super::arrays::{GROUP_ARRAYS, NO_GROUP, set_prefix};
use super::cells::CONVENTION;
use super::edge_order::written_order;
use super::write::{CellBlock, VtuField, VtuFile};
use crate::error::Result;
use crate::formats::element::Spacing;
use crate::formats::layer::{Layer, Listing};
use crate::formats::resample::line_nodes;

use crate::mesh::{Mesh, SharedNodes};

pub(in crate::formats) fn write(
    mesh: &Mesh,
    layers: Vec<Layer>,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let degree = mesh.maps().degree();
    let SharedNodes { numbering, positions, warning, .. } =
        mesh.shared_nodes(&line_nodes(Spacing::Equal, degree as u8))?;
    warnings.extend(warning);

    let (mut numbers, mut sets) = (Vec::new(), Vec::<(String, Vec<f64>)>::new());
    for Layer { dim, labels, .. } in &layers {
        let prefix = set_prefix(mesh.dim(), *dim);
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
    let block = |layer: &Layer| CellBlock { dim: layer.dim, degree, n_cells: layer.len() };
    let file = VtuFile {
        n_points: positions.len(),
        blocks: layers.iter().map(block).collect(),
        fields: &[],
        cell_fields: &[field(GROUP_ARRAYS[0], &numbers[..])],
        grid_fields: &sets.iter().map(|(name, set)| field(name, set)).collect::<Vec<_>>(),
    };

    let listing = |layer: &Layer| match layer.dim {
        3 => Listing::in_order(written_order(3, degree), mesh.maps().element()),
        _ => layer.listing(CONVENTION, mesh.maps().element()),
    };
    let listings: Vec<_> = layers.iter().map(listing).collect();
    let elements = layers
        .iter()
        .zip(&listings)
        .flat_map(|(layer, listing)| (0..layer.len()).map(|index| layer.element(index, listing)));
    let mut connectivity = elements.flat_map(|(cell, places)| {
        let nodes = numbering.cell(cell);
        places.map(|place| i64::from(nodes[place]))
    });
    let mut bytes = Vec::new();

    file.write(
        |out| out(bytemuck::cast_slice(&positions)),
        |out| connectivity.try_for_each(|point| out(&point.to_ne_bytes())),
        &mut |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        },
    )?;
    bytes.shrink_to_fit();
    Ok(bytes)
}
