//! Turns a draft into a mesh: picks the cells, refuses or cuts simplices, and sorts the groups.

use std::mem::take;
use std::ops::Range;

use rayon::prelude::*;

use super::draft::{Draft, FileElement, Group, index, unsupported};
use super::element::{Figure, children};
use super::flatten::flatten;
use super::resample::{Resampler, ResamplingBuffers};
use super::split::NewVertices;
use super::{entities, loose};
use crate::element::Patch;
use crate::element::hypercube::cube;
use crate::error::{Result, quoted, require};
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
    let mut assembler = Assembler { split: false, dim, ranges: Vec::new(), edges: Vec::new() };
    assembler.split = assembler.must_split(&draft, split_simplices)?;
    let degree =
        draft.elements_of_dim(dim).map(|element| draft.kind(element).degree()).max().unwrap_or(1);
    assembler.pay(&mut draft, degree)?;
    let maps = assembler.maps(&mut draft, degree)?;
    draft.budget.renew()?;
    if dim == 3 {
        loose::warn_of_lines(&mut draft)?;
    }
    entities::note_merged(&mut draft, dim);
    let loose_nodes = loose::nodes_of_sets(&mut draft, dim)?;
    let mut parts = assembler.connections(&mut draft)?;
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

struct Assembler {
    dim: usize,
    /// Every cell and facet is cut, so that they still fit together.
    split: bool,
    /// The cells, the facets or the edges that each element has become.
    ranges: Vec<Range<u32>>,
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

    fn maps(&self, draft: &mut Draft, degree: usize) -> Result<CellMaps> {
        flatten(draft, self.dim)?;
        let (draft, dim) = (&*draft, self.dim);
        let resamplers: Vec<_> = (draft.kinds.iter())
            .map(|kind| {
                (kind.figure.dim() == dim && (self.split || !kind.figure.is_simplex()))
                    .then(|| Resampler::new(kind, degree, self.split))
            })
            .collect();
        let pieces = |element: FileElement| {
            (0..self.n_pieces(draft.kind(element).figure)).map(move |child| (element, child))
        };
        let cells: Vec<_> = draft.elements_of_dim(self.dim).flat_map(pieces).collect();
        let geometry = CellMaps::element_of(dim, degree)?;
        let per_cell = CellMaps::numbers_per_cell(&geometry);
        let mut nodes = vec![0.0; cells.len() * per_cell];
        nodes.par_chunks_mut(per_cell).zip(cells).for_each_init(
            ResamplingBuffers::default,
            |work, (nodes, (element, child))| {
                let positions =
                    draft.nodes(element).iter().map(|&node| &draft.points[node as usize][..dim]);
                if let Some(resampler) = &resamplers[element.kind as usize] {
                    nodes.copy_from_slice(resampler.cell(child, positions, work));
                }
            },
        );
        CellMaps::new(geometry, nodes)
    }

    fn connections(&mut self, draft: &mut Draft) -> Result<MeshParts> {
        let links = PeriodicLinks::new(take(&mut draft.periodic))?;
        let mut parts =
            MeshParts { midpoints: take(&mut draft.midpoints), links, ..Default::default() };
        let mut new =
            NewVertices::new(draft.n_vertices, if self.split { &parts.midpoints } else { &[] });
        let mut cell_corners = Vec::new();
        let cuts: Vec<_> = draft.kinds.iter().map(|kind| children(kind.figure)).collect();
        for &element in &draft.elements {
            let (figure, vertices) = (draft.kind(element).figure, draft.vertices(element));
            let depth = self.dim - figure.dim();
            let count = |parts: &MeshParts, edges: &[_]| match depth {
                0 => parts.labels.len() as u32,
                1 => parts.facets.len() as u32,
                _ => edges.len() as u32,
            };
            let first = count(&parts, &self.edges);
            for cut in &cuts[element.kind as usize][..self.n_pieces(figure)] {
                let corners = if self.split { &new.child(vertices, cut)? } else { vertices };
                if depth == 0 {
                    cell_corners.extend(corners);
                    parts.labels.push(element.label);
                } else if depth == 1 {
                    // An uncut triangle gets a fourth corner that matches no face.
                    parts
                        .facets
                        .push(Patch::new(corners.iter().copied().cycle().take(1 << figure.dim())));
                } else if let [a, b] = *corners {
                    self.edges.push([a, b]);
                }
            }
            self.ranges.push(first..count(&parts, &self.edges));
        }
        parts.corners = cell_corners.into();
        if self.split && !parts.links.entries().is_empty() {
            let mut entries = parts.links.entries().to_vec();
            for entry in new.periodic_images(&parts.links) {
                draft.budget.take(1, JOINT_BYTES, "periodic nodes")?;
                entries.push(entry);
            }
            parts.links = PeriodicLinks::new(entries)?;
        }
        // The halves of a hanging edge must be found on the coarse one too.
        if self.split && !parts.midpoints.is_empty() {
            parts.midpoints = new.midpoints();
            draft.budget.take(parts.midpoints.len(), JOINT_BYTES, "hanging nodes")?;
        }
        if self.split {
            new.extend_sets(&mut draft.named_groups, &mut draft.budget)?;
        }
        Ok(parts)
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
