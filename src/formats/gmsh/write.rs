//! Writes a grid as MSH 4.1 text. Each class of cells or faces is one entity.

use std::fmt::{self, Write};

use super::types::{CONVENTION, complete};
use crate::error::{Result, require};
use crate::fem::grid::SharedNodes;
use crate::formats::element::{Figure, Spacing};
use crate::formats::labels::Labels;
use crate::formats::resample::line_nodes;
use crate::formats::text_file::{TextFile, spaced};
use crate::formats::write::Labelled;

pub(in crate::formats) fn write(
    labelled: &Labelled,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let (dim, degree) = (labelled.grid.mesh().dim, labelled.grid.mesh().degree);
    let most = complete(Figure::cube(dim)).len();
    require!(
        degree <= most,
        "the geometry degree is {degree}, and Gmsh files hold at most {most} in {dim}D; write an \
         MFEM file"
    );
    let mut nodes = labelled.grid.shared_nodes(&line_nodes(Spacing::Equal, degree as u8))?;
    warnings.extend(nodes.warning.take());
    let mut layer = |dim, labels| Layer { dim, labels, groups: labels.numbered_groups(warnings) };
    let (cells, faces) = (layer(dim, &labelled.regions), layer(dim - 1, &labelled.boundaries));
    let writer = Writer { labelled, nodes, cells, faces };
    TextFile::print(|out| {
        writeln!(out, "$MeshFormat\n4.1 0 8\n$EndMeshFormat")?;
        writer.names(out)?;
        writer.entities(out)?;
        writer.nodes(out)?;
        writer.elements(out)?;
        writer.periodic(out)
    })
}

/// The elements of one dimension.
struct Layer<'a> {
    dim: usize,
    labels: &'a Labels<'a>,
    groups: Vec<(u32, Option<String>)>,
}

struct Writer<'a> {
    labelled: &'a Labelled<'a>,
    nodes: SharedNodes,
    cells: Layer<'a>,
    faces: Layer<'a>,
}

impl Writer<'_> {
    fn names(&self, out: &mut TextFile) -> fmt::Result {
        let named = [&self.faces, &self.cells].into_iter().flat_map(|layer| {
            layer.groups.iter().filter_map(|(id, name)| Some((layer.dim, id, name.as_ref()?)))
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
        counts[self.cells.dim] = self.cells.labels.classes.len();
        counts[self.faces.dim] = self.faces.labels.classes.len() + 2 * self.nodes.links.len();
        writeln!(out, "$Entities")?;
        spaced(out, counts)?;
        let bounds = [f64::min, f64::max].map(|bound| {
            let positions = self.nodes.positions.iter().copied();
            positions.reduce(|a, b| [0, 1, 2].map(|d| bound(a[d], b[d]))).unwrap_or_default()
        });
        for Layer { dim, labels, groups } in [&self.faces, &self.cells] {
            for class in 0..counts[*dim] {
                write!(out, "\n{} ", class + 1)?;
                match dim {
                    0 => spaced(out, self.point_entity(class))?,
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

    /// Where an entity of a 1D mesh's faces lies.
    fn point_entity(&self, class: usize) -> [f64; 3] {
        let Labels { class_of, classes, .. } = self.faces.labels;
        let node = match class.checked_sub(classes.len()) {
            Some(end) => self.nodes.links[end / 2].pairs[0][end % 2],
            None => {
                let face = self.labelled.faces[class_of.partition_point(|&c| (c as usize) < class)];
                let nodes = self.nodes.numbering.cell(face.cell as usize);
                nodes[usize::from(face.side) * (nodes.len() - 1)]
            }
        };
        self.nodes.positions[node as usize]
    }

    fn nodes(&self, out: &mut TextFile) -> fmt::Result {
        let count = self.nodes.positions.len();
        writeln!(out, "$Nodes\n1 {count} 1 {count}\n{} 1 0 {count}", self.cells.dim)?;
        out.lines(count, |line, node| write!(line, "{}", node + 1))?;
        out.lines(count, |line, node| spaced(line, self.nodes.positions[node]))?;
        writeln!(out, "$EndNodes")
    }

    fn elements(&self, out: &mut TextFile) -> fmt::Result {
        let (mesh, faces) = (self.labelled.grid.mesh(), &self.labelled.faces);
        let runs = |layer: &Layer| layer.labels.class_of.chunk_by(|a, b| a == b).count();
        let (n_blocks, count) =
            (runs(&self.cells) + runs(&self.faces), mesh.n_cells() + faces.len());
        writeln!(out, "$Elements\n{n_blocks} {count} 1 {count}")?;
        let sides = CONVENTION.side_orders(mesh.dim, mesh.degree);
        self.blocks(out, &self.faces, mesh.n_cells() + 1, |index| {
            (faces[index].cell as usize, &sides[usize::from(faces[index].side)])
        })?;
        let order = CONVENTION.cell_order(mesh.dim, mesh.degree);
        self.blocks(out, &self.cells, 1, |cell| (cell, &order))?;
        writeln!(out, "$EndElements")
    }

    /// Each run of one class is a block, which keeps the order. `element` gives a cell and places
    /// among its nodes.
    fn blocks<'o>(
        &self,
        out: &mut TextFile,
        layer: &Layer,
        first_tag: usize,
        element: impl Fn(usize) -> (usize, &'o Vec<usize>) + Sync,
    ) -> fmt::Result {
        let (dim, class_of) = (layer.dim, &layer.labels.class_of);
        let order = if dim == 0 { 1 } else { self.labelled.grid.mesh().degree };
        let kind = complete(Figure::cube(dim))[order - 1];
        out.lines(class_of.len(), |line, index| {
            let class = class_of[index];
            if index == 0 || class_of[index - 1] != class {
                let length = class_of[index..].iter().take_while(|&&next| next == class).count();
                writeln!(line, "{dim} {} {kind} {length}", class + 1)?;
            }
            let (cell, places) = element(index);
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
        writeln!(out, "$Periodic\n{}", links.len())?;
        for (link, copy) in links.iter().zip((self.faces.labels.classes.len() + 1..).step_by(2)) {
            writeln!(out, "{} {copy} {}", self.faces.dim, copy + 1)?;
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
