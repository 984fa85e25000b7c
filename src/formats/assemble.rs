//! Turns a draft into a mesh: picks the cells, cuts simplices on request, and sorts the groups.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::draft::{Draft, FileElement, Group, index};
use super::element::{ElementKind, Spacing};
use super::flatten::flatten;
use super::resample::{Resampler, ResamplingBuffers};
use super::split::{Middles, NewVertices};
use super::{entities, loose};
use crate::element::{Figure, Patch, ReferenceCell};
use crate::error::{Result, invalid, quoted, require};
use crate::mesh::parallel::{self, timed};
use crate::mesh::{
    CellMaps, CellShapes, FaceGroup, FaceMembers, Mesh, MeshParts, PeriodicLinks, Region,
    SupportGroup, SupportMembers,
};

/// The most that finding the neighbours takes for each corner of a cell, and for each vertex.
const CORNER_BYTES: usize = 48;
const VERTEX_BYTES: usize = 16;
/// The most that an entry in the table of new vertices takes.
const NEW_VERTEX_BYTES: usize = 128;
/// The most that finding edges and points takes for each corner of a cell, and for each member.
const SUPPORT_CORNER_BYTES: usize = 40;
const SUPPORT_MEMBER_BYTES: usize = 100;
/// The most that joining takes for one periodic pair, and finding pieces for one midpoint.
const JOINT_BYTES: usize = 2048;

pub(super) fn assemble(mut draft: Draft, split_simplices: bool) -> Result<Mesh> {
    let dim = draft.dim();
    require!(dim > 0, "the file has no cells");
    let split = split_simplices && must_split(&draft, dim)?;
    let mut assembler =
        Assembler { split, dim, ranges: Vec::new(), pieces: Default::default(), edges: Vec::new() };
    let of_cells = draft.used_kinds().filter(|(kind, _)| kind.figure.dim() == dim);
    let degree = of_cells.map(|(kind, _)| kind.degree()).max().unwrap_or(1);
    assembler.pay(&mut draft, degree)?;
    flatten(&mut draft, dim)?;
    assembler.list_pieces(&draft);
    draft.budget.renew()?;
    if dim == 3 {
        loose::warn_of_lines(&mut draft)?;
    }
    entities::note_merged(&mut draft, dim);
    let loose_nodes = loose::nodes_of_sets(&mut draft, dim)?;
    let shapes = assembler.shapes(&draft);
    let mut parts = timed("connections", || assembler.connections(&mut draft, &shapes))?;
    draft.budget.renew()?;
    let maps = timed("cell maps", || assembler.maps(&draft, &shapes, degree, &parts.corners))?;
    let numbered = take(&mut draft.numbered_groups).into_values().map(|group| (group, 0));
    let named = take(&mut draft.named_groups).into_iter().zip(loose_nodes);
    for (group, n_loose) in numbered.chain(named) {
        if let Some(name) = &group.name
            && name.contains(char::REPLACEMENT_CHARACTER)
        {
            let name = quoted(name);
            draft.warn(&format!("the name {name} has unreadable letters; save the file as UTF-8"));
        }
        assembler.add_supports(&mut draft, &group, n_loose, &mut parts)?;
        assembler.add_group(&mut draft, group, &mut parts)?;
    }
    if !parts.supports.is_empty() {
        draft.budget.take(parts.corners.len(), SUPPORT_CORNER_BYTES, "groups")?;
    }
    parts.warnings = draft.warnings.take();
    parts.unread = draft.unread.take();
    draft.budget.renew()?;
    drop(draft);
    Mesh::from_parts(maps, parts)
}

/// Whether there are simplices to cut, in a mesh whose other cells can be cut to match.
fn must_split(draft: &Draft, dim: usize) -> Result<bool> {
    let figure = |element: FileElement| draft.kind(element).figure;
    let is_uncut = |&cell: &FileElement| matches!(figure(cell), Figure::Prism | Figure::Pyramid);
    if let Some(cell) = draft.elements_of_dim(dim).find(is_uncut) {
        return Err(invalid!(
            "the mesh has {}, such as element {}, which split_simplices cannot cut; read it \
             without that option",
            figure(cell).plural(),
            cell.label
        ));
    }
    Ok(draft.elements_of_dim(dim).any(|cell| figure(cell).is_simplex()))
}

/// An element, or one of the pieces that it is cut into.
#[derive(Clone, Copy)]
struct Child {
    /// Its place in the draft.
    element: u32,
    number: u8,
}

struct Assembler {
    dim: usize,
    /// Every cell and facet is cut, so that they still fit together.
    split: bool,
    /// The cells, the facets or the edges that each element has become.
    ranges: Vec<Range<u32>>,
    /// The cells, the facets and the edges.
    pieces: [Vec<Child>; 3],
    /// The ends of the lines of a 3D mesh.
    edges: Vec<[u32; 2]>,
}

impl Assembler {
    fn n_pieces(&self, figure: Figure) -> usize {
        if self.split { figure.n_corners() } else { 1 }
    }

    /// That of the cells which an element becomes.
    fn cell_figure(&self, figure: Figure) -> Figure {
        if self.split { Figure::cube(self.dim) } else { figure }
    }

    /// Takes from the budget all that the rest of the reading needs, but for the groups.
    fn pay(&self, draft: &mut Draft, degree: usize) -> Result<()> {
        let (mut n_pieces, mut cell_bytes, mut kind_bytes) = (0, 0, 0);
        for (kind, count) in draft.used_kinds() {
            let count = count * self.n_pieces(kind.figure);
            n_pieces += count;
            if kind.figure.dim() == self.dim {
                let shape = self.cell_figure(kind.figure).reference();
                let n_nodes = shape.n_points(degree + 1);
                cell_bytes += count * (8 * n_nodes * self.dim + CORNER_BYTES * shape.n_corners());
                let width = if kind.figure.is_hypercube() { 48 } else { 6 * kind.sites.len() + 48 };
                kind_bytes += (n_nodes + kind.sites.len()) * 8 * width;
            }
        }
        index(n_pieces)?;
        let Draft { budget, points, midpoints, periodic, n_vertices, .. } = draft;
        *n_vertices = points.len().max(*n_vertices);
        budget.take(cell_bytes, 1, "cells")?;
        budget.take(n_pieces, 64 + usize::from(self.split) * 2 * NEW_VERTEX_BYTES, "cells")?;
        budget.take(*n_vertices, VERTEX_BYTES, "vertices")?;
        budget.take(midpoints.len() + periodic.len(), JOINT_BYTES, "periodic and hanging nodes")?;
        budget.take(kind_bytes, 1, "element types")
    }

    fn list_pieces(&mut self, draft: &Draft) {
        self.ranges.reserve_exact(draft.elements.len());
        for (&given, element) in draft.elements.iter().zip(0..) {
            let figure = draft.kind(given).figure;
            let depth = self.dim - figure.dim();
            let count = if depth < 2 || figure.dim() == 1 { self.n_pieces(figure) } else { 0 };
            let pieces = &mut self.pieces[depth.min(2)];
            self.ranges.push(pieces.len() as u32..(pieces.len() + count) as u32);
            pieces.extend((0..count as u8).map(|number| Child { element, number }));
        }
    }

    fn shapes(&self, draft: &Draft) -> CellShapes {
        let cells = &self.pieces[0];
        CellShapes::from_fn(cells.len(), |cell| {
            self.cell_figure(draft.kind(draft.elements[cells[cell].element as usize]).figure)
        })
    }

    fn maps(
        &self,
        draft: &Draft,
        shapes: &CellShapes,
        degree: usize,
        corners: &Arc<Vec<u32>>,
    ) -> Result<CellMaps> {
        let (dim, cells) = (self.dim, &self.pieces[0]);
        let elements = CellMaps::elements_of(shapes, degree)?;
        let has_only_its_vertices = |cell: &Child| {
            let element = draft.elements[cell.element as usize];
            let at_corners = draft.corners_among(element.kind, draft.nodes(element));
            draft.kind(element).spacing == Spacing::Equal
                && at_corners.starts_with(draft.vertices(element))
        };
        if degree == 1 && !self.split && cells.par_iter().all(has_only_its_vertices) {
            let copy =
                |k: usize, vertex: &mut [f64]| vertex.copy_from_slice(&draft.points[k][..dim]);
            let vertices = parallel::rows(draft.points.len(), dim, copy);
            return Ok(CellMaps::of_vertices(shapes, vertices, corners.clone()));
        }
        let resampler = |(kind, number): (&ElementKind, u32)| {
            let is_needed = kind.figure.dim() == dim && draft.count(number) > 0;
            is_needed.then(|| Resampler::new(kind, degree, self.split))
        };
        let resamplers: Vec<_> = draft.kinds.iter().zip(0..).map(resampler).collect();
        let resample = |buffers: &mut ResamplingBuffers, cell: usize, nodes: &mut [f64]| {
            let element = draft.elements[cells[cell].element as usize];
            let positions = draft.nodes(element).iter().map(|&node| &draft.points[node as usize]);
            if let Some(resampler) = &resamplers[element.kind as usize] {
                resampler.cell(cells[cell].number.into(), positions, buffers, nodes);
            }
        };
        CellMaps::from_fn(elements, resample).finite()
    }

    fn connections(&mut self, draft: &mut Draft, shapes: &CellShapes) -> Result<MeshParts> {
        let links = PeriodicLinks::new(take(&mut draft.periodic))?;
        let new = self.split.then(|| NewVertices::new(draft)).transpose()?;
        let element = |child: &Child| draft.elements[child.element as usize];
        let fill = |child: &Child, corners: &mut [u32]| match &new {
            Some(new) => {
                let own = new.child(child.element, child.number.into());
                corners.iter_mut().zip(own).for_each(|(corner, vertex)| *corner = vertex);
            }
            None => corners.copy_from_slice(draft.vertices(element(child))),
        };
        let facet = |child: &Child| match &new {
            Some(new) => Patch::new(new.child(child.element, child.number.into())),
            None => Patch::new(draft.vertices(element(child)).iter().copied()),
        };
        let [cells, facets, edges] = &self.pieces;
        let spans = shapes.spans(ReferenceCell::n_corners);
        let mut parts = MeshParts {
            corners: spans.table(|(), cell, corners| fill(&cells[cell], corners)).into(),
            labels: cells.par_iter().map(|cell| element(cell).label).collect(),
            facets: facets.par_iter().map(facet).collect(),
            links,
            ..Default::default()
        };
        self.edges =
            parallel::rows(edges.len(), 2, |k, ends| fill(&edges[k], ends)).as_chunks().0.to_vec();
        let needs_middles = !parts.links.entries().is_empty()
            || !draft.midpoints.is_empty()
            || draft.named_groups.iter().any(|group| !group.vertices.is_empty());
        let middles = new.filter(|_| needs_middles).map(|new| new.middles());
        parts.midpoints = take(&mut draft.midpoints);
        if let Some(middles) = middles {
            Self::join_middles(draft, &middles, &mut parts)?;
        }
        Ok(parts)
    }

    /// Makes the new vertices periodic, hanging and members of sets, as those around them are.
    fn join_middles(draft: &mut Draft, middles: &Middles, parts: &mut MeshParts) -> Result<()> {
        if !parts.links.entries().is_empty() {
            let mut entries = parts.links.entries().to_vec();
            for entry in middles.periodic_images(&parts.links) {
                draft.budget.take(1, JOINT_BYTES, "periodic nodes")?;
                entries.push(entry);
            }
            parts.links = PeriodicLinks::new(entries)?;
        }
        // The halves of a hanging edge must be found on the coarse one too.
        if !parts.midpoints.is_empty() {
            parts.midpoints = middles.midpoints();
            draft.budget.take(parts.midpoints.len(), JOINT_BYTES, "hanging nodes")?;
        }
        middles.extend_sets(&mut draft.named_groups, &mut draft.budget)
    }

    /// What those of some elements that have the dimension `dim` have become.
    fn pieces(&self, draft: &Draft, elements: &[u32], dim: usize) -> impl Iterator<Item = u32> {
        let chosen = elements.iter().filter(move |&&element| draft.dim_of(element) == dim);
        chosen.flat_map(|&element| self.ranges[element as usize].clone())
    }

    /// A group's edges and points, and its nodes, of which `n_loose` cannot be held.
    fn add_supports(
        &self,
        draft: &mut Draft,
        group: &Group,
        n_loose: usize,
        parts: &mut MeshParts,
    ) -> Result<()> {
        let Group { id, name, elements, vertices, .. } = group;
        let mut small = elements.clone();
        small.retain(|&element| draft.dim_of(element) + 1 < self.dim);
        draft.budget.take(2 * small.len() + vertices.len(), SUPPORT_MEMBER_BYTES, "groups")?;
        let edges: Vec<_> = self.pieces(draft, &small, 1).map(|e| self.edges[e as usize]).collect();
        small.retain(|&element| draft.dim_of(element) == 0);
        let points: Vec<_> =
            small.iter().map(|&point| draft.vertices(draft.elements[point as usize])[0]).collect();
        let mut add =
            |members| parts.supports.push(SupportGroup { id: *id, name: name.clone(), members });
        if !edges.is_empty() {
            add(SupportMembers::Edges(edges));
        }
        if !points.is_empty() {
            add(SupportMembers::Points(points));
        }
        if !vertices.is_empty() {
            add(SupportMembers::Nodes { vertices: vertices.clone(), n_loose });
        }
        Ok(())
    }

    fn add_group(&self, draft: &mut Draft, group: Group, parts: &mut MeshParts) -> Result<()> {
        let n_members = group.elements.len() + group.skin_of.len();
        draft.budget.grow::<u32>(n_members * if self.split { 8 } else { 1 }, "groups")?;
        draft.budget.grow::<[u32; 6]>(group.vertices.len() + group.skin_of.len(), "groups")?;
        let pieces = |elements: &[u32], dim| self.pieces(draft, elements, dim).collect();
        let Group { id, name, elements, vertices, skin_of } = group;
        parts.regions.push(Region { id, name: name.clone(), cells: pieces(&elements, self.dim) });
        let members = vec![
            FaceMembers::Facets(pieces(&elements, self.dim - 1)),
            FaceMembers::Cells(pieces(&skin_of, self.dim)),
            FaceMembers::Vertices(vertices),
        ];
        parts.face_groups.push(FaceGroup { id, name, members });
        Ok(())
    }
}
