//! Turns a draft into a grid: picks the cells, refuses or cuts simplices, and sorts the groups.

use std::mem::take;
use std::ops::Range;

use rayon::prelude::*;

use super::draft::{Draft, Element, Group, index, unsupported};
use super::element::{Figure, children};
use super::resample::{Resampler, Work};
use super::split::NewVertices;
use crate::error::{Result, require};
use crate::fem::grid::{FaceGroup, FaceMembers, GridParts, Patch, PeriodicLinks};
use crate::fem::{Grid, Mesh, Region, cube};

const AXES: [&str; 3] = ["x", "y", "z"];
/// A mesh is flat if it is thinner than this share of its extent.
const FLAT: f64 = 1e-7;
/// The most that finding the neighbours takes for each corner of a cell, and for each vertex.
const CORNER_BYTES: usize = 48;
const VERTEX_BYTES: usize = 16;
/// The most that an entry in the table of new vertices takes.
const NEW_VERTEX_BYTES: usize = 128;
/// The most that joining takes for one periodic pair, and finding pieces for one midpoint.
const JOINT_BYTES: usize = 2048;

pub(super) fn assemble(mut draft: Draft, split_simplices: bool) -> Result<Grid> {
    let dim = draft.dim();
    require!(dim > 0, "the file has no cells");
    let mut assembly = Assembly { split: false, dim, ranges: Vec::new() };
    assembly.split = assembly.must_split(&draft, split_simplices)?;
    let degree =
        assembly.cells(&draft).map(|element| draft.kind(element).degree()).max().unwrap_or(1);
    assembly.pay(&mut draft, degree)?;
    let mesh = assembly.mesh(&mut draft, degree)?;
    let mut parts = assembly.connections(&mut draft)?;
    let groups =
        take(&mut draft.numbered_groups).into_values().chain(take(&mut draft.named_groups));
    for group in groups {
        assembly.add_group(&mut draft, group, &mut parts)?;
    }
    parts.warnings = take(&mut draft.warnings);
    drop(draft);
    Grid::from_parts(mesh, parts)
}

struct Assembly {
    dim: usize,
    /// Every cell and facet is cut, so that they still fit together.
    split: bool,
    /// The cells, or the facets, that each element has become.
    ranges: Vec<Range<u32>>,
}

impl Assembly {
    fn cells(&self, draft: &Draft) -> impl Iterator<Item = Element> {
        draft
            .elements
            .iter()
            .copied()
            .filter(|&element| draft.kind(element).figure.dim() == self.dim)
    }

    fn n_pieces(&self, figure: Figure) -> usize {
        if self.split { figure.n_corners() } else { 1 }
    }

    fn must_split(&self, draft: &Draft, allowed: bool) -> Result<bool> {
        let is_simplex = |&element: &Element| draft.kind(element).figure.is_simplex();
        let of_cells = self.cells(draft).find(is_simplex);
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
        let pieces = |element: Element| self.n_pieces(draft.kind(element).figure);
        let n_cells: usize = self.cells(draft).map(pieces).sum();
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

    fn mesh(&self, draft: &mut Draft, degree: usize) -> Result<Mesh> {
        self.flatten(draft)?;
        let (draft, dim) = (&*draft, self.dim);
        let resamplers: Vec<_> = (draft.kinds.iter())
            .map(|kind| {
                (kind.figure.dim() == dim && (self.split || !kind.figure.is_simplex()))
                    .then(|| Resampler::new(kind, degree, self.split))
            })
            .collect();
        let pieces = |element: Element| {
            (0..self.n_pieces(draft.kind(element).figure)).map(move |child| (element, child))
        };
        let cells: Vec<_> = self.cells(draft).flat_map(pieces).collect();
        let per_cell = Mesh::numbers_per_cell(dim, degree)?;
        let mut nodes = vec![0.0; cells.len() * per_cell];
        nodes.par_chunks_mut(per_cell).zip(cells).for_each_init(
            Work::default,
            |work, (nodes, (element, child))| {
                let positions =
                    draft.nodes(element).iter().map(|&node| &draft.points[node as usize][..dim]);
                if let Some(resampler) = &resamplers[element.kind as usize] {
                    nodes.copy_from_slice(resampler.cell(child, positions, work));
                }
            },
        );
        Mesh::new(dim, degree, nodes)
    }

    /// Moves the coordinates along which the mesh extends to the front.
    fn flatten(&self, draft: &mut Draft) -> Result<()> {
        if self.dim == 3 {
            return Ok(());
        }
        let mut bounds = [[f64::INFINITY, f64::NEG_INFINITY]; 3];
        for &node in self.cells(draft).flat_map(|element| draft.nodes(element)) {
            for ([low, high], x) in bounds.iter_mut().zip(draft.points[node as usize]) {
                (*low, *high) = (low.min(x), high.max(x));
            }
        }
        let extent = bounds.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
        let varies = |&d: &usize| {
            let [low, high] = bounds[d];
            high - low > FLAT * extent + 16.0 * f64::EPSILON * high.abs()
        };
        let axes: Vec<_> = (0..3).filter(varies).collect();
        let spans: Vec<_> = axes
            .iter()
            .map(|&d| format!("{} runs from {} to {}", AXES[d], bounds[d][0], bounds[d][1]))
            .collect();
        require!(
            axes.len() <= self.dim,
            "the {}D mesh is not flat along the coordinate axes: {}. Curves and surfaces in space \
             are not supported; if these elements only bound the body, save its cells too (in \
             Gmsh, put them in a physical group)",
            self.dim,
            spans.join(", ")
        );
        if axes.len() == self.dim && axes[self.dim - 1] >= self.dim {
            for (to, &from) in axes.iter().enumerate().filter(|&(to, &from)| to != from) {
                draft.points.iter_mut().for_each(|point| point[to] = point[from]);
                draft.warn(&format!(
                    "the file's {} coordinate is taken as {}",
                    AXES[from], AXES[to]
                ));
            }
        }
        Ok(())
    }

    fn connections(&mut self, draft: &mut Draft) -> Result<GridParts> {
        let links = PeriodicLinks::new(take(&mut draft.periodic))?;
        let mut parts =
            GridParts { midpoints: take(&mut draft.midpoints), links, ..Default::default() };
        let mut new =
            NewVertices::new(draft.n_vertices, if self.split { &parts.midpoints } else { &[] });
        let cuts: Vec<_> = draft.kinds.iter().map(|kind| children(kind.figure)).collect();
        for &element in &draft.elements {
            let (figure, vertices) = (draft.kind(element).figure, draft.vertices(element));
            let is_cell = figure.dim() == self.dim;
            let count = |parts: &GridParts| match is_cell {
                true => parts.labels.len() as u32,
                false => parts.facets.len() as u32,
            };
            let first = count(&parts);
            for cut in &cuts[element.kind as usize][..self.n_pieces(figure)] {
                let corners = if self.split { &new.child(vertices, cut)? } else { vertices };
                if is_cell {
                    parts.corners.extend(corners);
                    parts.labels.push(element.label);
                } else if figure.dim() + 1 == self.dim {
                    // An uncut triangle gets a fourth corner that matches no face.
                    parts
                        .facets
                        .push(Patch::new(corners.iter().copied().cycle().take(1 << figure.dim())));
                }
            }
            self.ranges.push(first..count(&parts));
        }
        if self.split && !parts.links.entries().is_empty() {
            let mut entries = parts.links.entries().to_vec();
            for entry in new.periodic_images(&parts.links) {
                draft.budget.take(1, JOINT_BYTES, "periodic nodes")?;
                entries.push(entry);
            }
            parts.links = PeriodicLinks::new(entries)?;
        }
        if self.split {
            new.extend_sets(&mut draft.named_groups, &mut draft.budget)?;
        }
        Ok(parts)
    }

    fn add_group(&self, draft: &mut Draft, group: Group, parts: &mut GridParts) -> Result<()> {
        let n_members = group.elements.len() + group.skin_of.len();
        draft.budget.grow::<u32>(n_members * if self.split { 8 } else { 1 }, "groups")?;
        draft.budget.grow::<[u32; 6]>(group.vertices.len() + group.skin_of.len(), "groups")?;
        let pieces = |elements: &[u32], dim: usize| -> Vec<u32> {
            let has_dim = |&&e: &&u32| draft.kind(draft.elements[e as usize]).figure.dim() == dim;
            elements.iter().filter(has_dim).flat_map(|&e| self.ranges[e as usize].clone()).collect()
        };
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
