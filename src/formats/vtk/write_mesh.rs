//! Writes a mesh as VTU: cells that share their points, and then the members of its groups.

use super::arrays::{GROUP_ARRAYS, NO_GROUP, set_prefix};
use super::cells::written_type;
use super::edge_order::written_order;
use super::write::{ByteSink, GridArrays, VtuField, VtuFile};
use crate::element::Figure;
use crate::error::{Result, require};
use crate::formats::element::Spacing;
use crate::formats::layer::{Layer, Listing};
use crate::formats::resample::line_nodes;
use crate::formats::serendipity::widest_gap;
use crate::mesh::{Mesh, SharedNodes};

pub(in crate::formats) fn write(
    mesh: &Mesh,
    layers: Vec<Layer>,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let degree = mesh.maps().degree();
    check_pyramids(mesh)?;
    let mut nodes = mesh.shared_nodes(&line_nodes(Spacing::Equal, degree as u8))?;
    warnings.extend(nodes.warning.take());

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
    let order = |figure| {
        let mut order = written_order(figure, degree);
        if figure == Figure::Pyramid {
            order.truncate(PYRAMID_NODES);
        }
        order
    };
    let listings = layers.iter().map(|layer| layer.listing(degree, order)).collect();
    let grid = MeshArrays { degree, nodes, layers: &layers, listings };
    let file = VtuFile {
        n_points: grid.nodes.positions.len(),
        n_cells: numbers.len(),
        n_listed: grid.elements().map(|(_, places)| places.len()).sum(),
        fields: &[],
        cell_fields: &[field(GROUP_ARRAYS[0], &numbers[..])],
        grid_fields: &sets.iter().map(|(name, set)| field(name, set)).collect::<Vec<_>>(),
    };

    let mut bytes = Vec::with_capacity(file.bytes()?);
    file.write(&grid, &mut |piece| {
        bytes.extend_from_slice(piece);
        Ok(())
    })?;
    Ok(bytes)
}

/// Those of VTK's quadratic pyramid, which lacks the centre of the base.
const PYRAMID_NODES: usize = 13;

fn check_pyramids(mesh: &Mesh) -> Result<()> {
    let (maps, pyramid) = (mesh.maps(), Figure::Pyramid.reference());
    if maps.degree() == 1 || maps.shapes().count(pyramid) == 0 {
        return Ok(());
    }

    require!(
        maps.degree() == 2 && widest_gap(maps, Figure::Pyramid) == 0.0,
        "the mesh has curved pyramids that VTK's of {PYRAMID_NODES} nodes cannot hold; write a Gmsh file"
    );
    Ok(())
}

struct MeshArrays<'a> {
    degree: usize,
    nodes: SharedNodes,
    layers: &'a [Layer<'a>],
    listings: Vec<Listing>,
}

impl MeshArrays<'_> {
    /// Each one's cell, and the places of its nodes there.
    fn elements(&self) -> impl Iterator<Item = (usize, &[usize])> {
        let layers = self.layers.iter().zip(&self.listings);
        layers.flat_map(|(layer, listing)| (0..layer.len()).map(|k| layer.element(k, listing)))
    }
}

impl GridArrays for MeshArrays<'_> {
    fn types(&self, out: &mut ByteSink) -> Result<()> {
        let mut figures =
            self.layers.iter().flat_map(|layer| (0..layer.len()).map(|k| layer.figure(k)));
        figures.try_for_each(|figure| out(&[written_type(figure, self.degree) as u8]))
    }

    fn ends(&self, out: &mut ByteSink) -> Result<()> {
        let mut end = 0;
        self.elements().try_for_each(|(_, places)| {
            end += places.len() as i64;
            out(&end.to_ne_bytes())
        })
    }

    fn connectivity(&self, out: &mut ByteSink) -> Result<()> {
        self.elements().try_for_each(|(cell, places)| {
            let nodes = self.nodes.numbering.cell(cell);
            places.iter().try_for_each(|&place| out(&i64::from(nodes[place]).to_ne_bytes()))
        })
    }

    fn positions(&self, out: &mut ByteSink) -> Result<()> {
        out(bytemuck::cast_slice(&self.nodes.positions))
    }
}
