//! Writes a mesh as MSH 4.1 text. Each class of a layer is one entity.

use std::fmt::{self, Write};

use super::types::{CONVENTION, complete};
use crate::error::{Result, require};
use crate::formats::element::Spacing;
use crate::formats::labels::Labels;
use crate::formats::layer::{Layer, Listing};
use crate::formats::resample::line_nodes;
use crate::formats::text_file::{TextFile, spaced};
use crate::mesh::{Mesh, SharedNodes};

pub(in crate::formats) fn write(
    mesh: &Mesh,
    mut layers: Vec<Layer>,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let degree = mesh.maps().degree();
    for figure in mesh.shapes().present().iter().map(|shape| shape.figure()) {
        let most = complete(figure).len();
        require!(
            degree <= most,
            "the geometry degree is {degree}, and Gmsh files hold at most {most} for {}; write an \
             MFEM file",
            figure.plural()
        );
    }
    let mut nodes = mesh.shared_nodes(&line_nodes(Spacing::Equal, degree as u8))?;
    warnings.extend(nodes.warning.take());
    layers[0].labels.group_the_rest(warnings);
    let groups = layers.iter().map(|layer| layer.labels.numbered_groups(warnings)).collect();
    let writer = GmshWriter { degree, nodes, layers, groups };
    TextFile::print(|out| {
        writeln!(out, "$MeshFormat\n4.1 0 8\n$EndMeshFormat")?;
        writer.names(out)?;
        writer.entities(out)?;
        writer.nodes(out)?;
        writer.elements(out)?;
        writer.periodic(out)
    })
}

struct GmshWriter<'a> {
    degree: usize,
    nodes: SharedNodes,
    /// The cells, the faces and then the rest.
    layers: Vec<Layer<'a>>,
    /// The numbers and names of each layer's groups.
    groups: Vec<Vec<(u32, Option<String>)>>,
}

impl GmshWriter<'_> {
    fn listing(&self, layer: &Layer) -> Listing {
        layer.listing(self.degree, |figure| CONVENTION.cell_order(figure, self.degree))
    }

    fn names(&self, out: &mut TextFile) -> fmt::Result {
        let named = self.layers.iter().zip(&self.groups).rev().flat_map(|(layer, groups)| {
            groups.iter().filter_map(|(id, name)| Some((layer.dim, id, name.as_ref()?)))
        });
        writeln!(out, "$PhysicalNames\n{}", named.clone().count())?;
        for (dim, id, name) in named {
            writeln!(out, "{dim} {id} \"{name}\"")?;
        }
        writeln!(out, "$EndPhysicalNames")
    }

    /// After those of the faces come two empty entities for each periodic link to refer to.
    fn entities(&self, out: &mut TextFile) -> fmt::Result {
        let mut counts = [0; 4];
        self.layers.iter().for_each(|layer| counts[layer.dim] = layer.labels.classes.len());
        counts[self.layers[1].dim] += 2 * self.nodes.links.len();
        writeln!(out, "$Entities")?;
        spaced(out, counts)?;
        let bounds = [f64::min, f64::max].map(|bound| {
            let positions = self.nodes.positions.iter().copied();
            positions.reduce(|a, b| [0, 1, 2].map(|d| bound(a[d], b[d]))).unwrap_or_default()
        });
        for (layer @ Layer { dim, labels, .. }, groups) in
            self.layers.iter().zip(&self.groups).rev()
        {
            for class in 0..counts[*dim] {
                write!(out, "\n{} ", class + 1)?;
                match dim {
                    0 => spaced(out, self.point_entity(layer, class))?,
                    _ => spaced(out, bounds.as_flattened())?,
                }
                let own = labels.classes.get(class).map_or(&[][..], Vec::as_slice);
                write!(out, " {}", own.len())?;
                own.iter().try_for_each(|&group| write!(out, " {}", groups[group].0))?;
                out.write_str(if *dim > 0 { " 0" } else { "" })?;
            }
        }
        writeln!(out, "\n$EndEntities")
    }

    /// Where an entity of no dimension lies.
    fn point_entity(&self, layer: &Layer, class: usize) -> [f64; 3] {
        let Labels { class_of, classes, .. } = &layer.labels;
        let node = match class.checked_sub(classes.len()) {
            Some(end) => self.nodes.links[end / 2].pairs[0][end % 2],
            None => {
                let first = class_of.partition_point(|&c| (c as usize) < class);
                let listing = self.listing(layer);
                let (cell, places) = layer.element(first, &listing);
                self.nodes.numbering.cell(cell)[places[0]]
            }
        };
        self.nodes.positions[node as usize]
    }

    fn nodes(&self, out: &mut TextFile) -> fmt::Result {
        let count = self.nodes.positions.len();
        writeln!(out, "$Nodes\n1 {count} 1 {count}\n{} 1 0 {count}", self.layers[0].dim)?;
        out.lines(count, |line, node| write!(line, "{}", node + 1))?;
        out.lines(count, |line, node| spaced(line, self.nodes.positions[node]))?;
        writeln!(out, "$EndNodes")
    }

    /// The cells have the first numbers, though they come last.
    fn elements(&self, out: &mut TextFile) -> fmt::Result {
        let runs = |layer: &Layer| (0..layer.len()).filter(|&k| starts_block(layer, k)).count();
        let n_blocks: usize = self.layers.iter().map(runs).sum();
        let count: usize = self.layers.iter().map(Layer::len).sum();
        writeln!(out, "$Elements\n{n_blocks} {count} 1 {count}")?;
        let mut first_tag = count + 1;
        for layer in self.layers.iter().rev() {
            first_tag -= layer.len();
            self.blocks(out, layer, first_tag)?;
        }
        writeln!(out, "$EndElements")
    }

    /// Each run of one class and figure is a block, which keeps the order.
    fn blocks(&self, out: &mut TextFile, layer: &Layer, first_tag: usize) -> fmt::Result {
        let (dim, class_of) = (layer.dim, &layer.labels.class_of);
        let order = if dim == 0 { 1 } else { self.degree };

        let listing = self.listing(layer);
        out.lines(class_of.len(), |line, index| {
            if starts_block(layer, index) {
                let rest = (index + 1..layer.len()).take_while(|&next| !starts_block(layer, next));
                let kind = complete(layer.figure(index))[order - 1];
                writeln!(line, "{dim} {} {kind} {}", class_of[index] + 1, 1 + rest.count())?;
            }
            let (cell, places) = layer.element(index, &listing);
            let nodes = self.nodes.numbering.cell(cell);
            write!(line, "{} ", first_tag + index)?;
            spaced(line, places.iter().map(|&place| nodes[place] + 1))
        })
    }

    fn periodic(&self, out: &mut TextFile) -> fmt::Result {
        let links = &self.nodes.links;
        if links.is_empty() {
            return Ok(());
        }
        let faces = &self.layers[1];
        writeln!(out, "$Periodic\n{}", links.len())?;
        for (link, copy) in links.iter().zip((faces.labels.classes.len() + 1..).step_by(2)) {
            writeln!(out, "{} {copy} {}", faces.dim, copy + 1)?;
            match link.motion {
                Some(rows) => {
                    write!(out, "16 ")?;
                    spaced(out, rows.as_flattened().iter().chain(&[0.0, 0.0, 0.0, 1.0]))?
                }
                None => write!(out, "0")?,
            }
            writeln!(out, "\n{}", link.pairs.len())?;
            out.lines(link.pairs.len(), |line, i| {
                spaced(line, link.pairs[i].map(|node| node + 1))
            })?;
        }
        writeln!(out, "$EndPeriodic")
    }
}

fn starts_block(layer: &Layer, index: usize) -> bool {
    let key = |index: usize| (layer.labels.class_of[index], layer.figure(index));
    index == 0 || key(index - 1) != key(index)
}
