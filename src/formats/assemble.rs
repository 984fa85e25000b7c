//! Turns a draft into a mesh: picks the cells, refuses or cuts simplices, and sorts the groups.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::draft::{Draft, FileElement, Group, index, unsupported};
use super::element::{Figure, Spacing};
use super::flatten::flatten;
use super::resample::{Resampler, ResamplingBuffers};
use super::split::{Middles, NewVertices};
use super::{entities, loose};
use crate::element::Patch;
use crate::element::hypercube::cube;
use crate::error::{Result, quoted, require};
use crate::mesh::parallel::{self, timed};
use crate::mesh::{
    CellMaps, FaceGroup, FaceMembers, Mesh, MeshParts, PeriodicLinks, Region, SupportGroup,
    SupportMembers,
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
    let mut assembler = Assembler {
        split: false,
        dim,
        ranges: Vec::new(),
        pieces: Default::default(),
        edges: Vec::new(),
    };
    assembler.split = assembler.must_split(&draft, split_simplices)?;
    let degree =
        draft.elements_of_dim(dim).map(|element| draft.kind(element).degree()).max().unwrap_or(1);
    assembler.pay(&mut draft, degree)?;
    flatten(&mut draft, dim)?;
    assembler.list_pieces(&draft);
    draft.budget.renew()?;
    if dim == 3 {
        loose::warn_of_lines(&mut draft)?;
    }
    entities::note_merged(&mut draft, dim);
    let loose_nodes = loose::nodes_of_sets(&mut draft, dim)?;
    let mut parts = timed("connections", || assembler.connections(&mut draft))?;
    draft.budget.renew()?;
    let maps = timed("cell maps", || assembler.maps(&draft, degree, &parts.corners))?;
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

    fn must_split(&self, draft: &Draft, allowed: bool) -> Result<bool> {
        let is_simplex = |&element: &FileElement| draft.kind(element).figure.is_simplex();
        let of_cells = draft.elements_of_dim(self.dim).find(is_simplex);
        match of_cells.or_else(|| draft.elements.iter().copied().find(is_simplex)) {
            Some(element) if !allowed => {
                let name =
                    if draft.kind(element).figure.dim() == 2 { "triangles" } else { "tetrahedra" };
                Err(unsupported(&format!("{name}, such as element {}", element.label)))
            }
            _ => Ok(of_cells.is_some()),
        }
    }

    /// Takes from the budget all that the rest of the reading needs, but for the groups.
    fn pay(&self, draft: &mut Draft, degree: usize) -> Result<()> {
        let pieces = |element: FileElement| self.n_pieces(draft.kind(element).figure);
        let n_cells: usize = draft.elements_of_dim(self.dim).map(pieces).sum();
        let n_pieces: usize = draft.elements.iter().copied().map(pieces).sum();
        index(n_pieces)?;
        let per_cell = cube(degree + 1, self.dim);
        let Draft { budget, kinds, points, midpoints, periodic, n_vertices, .. } = draft;
        *n_vertices = points.len().max(*n_vertices);
        budget.take(n_cells, 8 * per_cell * self.dim + (CORNER_BYTES << self.dim), "cells")?;
        budget.take(n_pieces, 64 + usize::from(self.split) * 2 * NEW_VERTEX_BYTES, "cells")?;
        budget.take(*n_vertices, VERTEX_BYTES, "vertices")?;
        budget.take(midpoints.len() + periodic.len(), JOINT_BYTES, "periodic and hanging nodes")?;
        for kind in kinds.iter().filter(|kind| kind.figure.dim() == self.dim) {
            let width = if kind.figure.is_simplex() { 6 * kind.sites.len() } else { 16 };
            budget.take(per_cell + kind.sites.len(), 8 * width, "element types")?;
        }
        Ok(())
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

    fn maps(&self, draft: &Draft, degree: usize, corners: &Arc<Vec<u32>>) -> Result<CellMaps> {
        let (dim, cells) = (self.dim, &self.pieces[0]);
        let geometry = CellMaps::element_of(dim, degree)?;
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
            return Ok(CellMaps::of_vertices(geometry.reference(), vertices, corners.clone()));
        }
        let resamplers: Vec<_> = (draft.kinds.iter())
            .map(|kind| {
                (kind.figure.dim() == dim && (self.split || !kind.figure.is_simplex()))
                    .then(|| Resampler::new(kind, degree, self.split))
            })
            .collect();
        let resample = |buffers: &mut ResamplingBuffers, cell: usize, nodes: &mut [f64]| {
            let element = draft.elements[cells[cell].element as usize];
            let positions =
                draft.nodes(element).iter().map(|&node| &draft.points[node as usize][..dim]);
            if let Some(resampler) = &resamplers[element.kind as usize] {
                nodes.copy_from_slice(resampler.cell(
                    cells[cell].number.into(),
                    positions,
                    buffers,
                ));
            }
        };
        CellMaps::from_fn(geometry, cells.len(), resample).finite()
    }

    fn connections(&mut self, draft: &mut Draft) -> Result<MeshParts> {
        let links = PeriodicLinks::new(take(&mut draft.periodic))?;
        let new = self.split.then(|| NewVertices::new(draft)).transpose()?;
        let element = |child: &Child| draft.elements[child.element as usize];
        let fill = |child: &Child, corners: &mut [u32]| match &new {
            Some(new) => {
                let own = new.child(child.element, child.number.into());
                corners.iter_mut().zip(own).for_each(|(corner, vertex)| *corner = vertex);
            }
            // An uncut triangle gets a fourth corner that matches no face.
            None => {
                let own = draft.vertices(element(child)).iter().cycle();
                corners.iter_mut().zip(own).for_each(|(corner, &vertex)| *corner = vertex);
            }
        };
        let corners_of = |pieces: &[Child], dim: usize| {
            parallel::rows(pieces.len(), 1 << dim, |k, corners| fill(&pieces[k], corners))
        };
        let [cells, facets, edges] = &self.pieces;
        let facets = corners_of(facets, self.dim - 1);
        let mut parts = MeshParts {
            corners: corners_of(cells, self.dim).into(),
            labels: cells.par_iter().map(|cell| element(cell).label).collect(),
            facets: facets
                .par_chunks(1 << (self.dim - 1))
                .map(|own| Patch::new(own.iter().copied()))
                .collect(),
            links,
            ..Default::default()
        };
        self.edges = corners_of(edges, 1).as_chunks().0.to_vec();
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
