//! Makes a mesh from arrays, from a box, or from what a reader has found.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::entities::Entities;
use super::face_finder::FaceFinder;
use super::groups::ascending;
use super::hanging::{self, Hanging};
use super::parallel::timed;
use super::seams::Seams;
use super::topology::Topology;
use super::{
    CellMaps, CellNames, Face, Mesh, PeriodicLinks, Region, SupportGroup, inspect, orientation,
    supports, unjoined,
};
use super::{CellShapes, parallel};
use crate::element::Patch;
use crate::element::ReferenceCell;
use crate::error::{Result, invalid, require, require_finite, require_length};

/// A mesh as a file gives it: cells, and groups that know faces only by their vertices.
#[derive(Debug, Default)]
pub struct MeshParts {
    /// `[cell][corner]`, x fastest.
    pub corners: Arc<Vec<u32>>,
    /// What messages call each cell; empty for its index.
    pub labels: Vec<u64>,
    /// `[vertex, a, b]` for each vertex that refinement has put half way between two others.
    pub midpoints: Vec<[u32; 3]>,
    pub links: PeriodicLinks,
    pub regions: Vec<Region>,
    /// The file's elements of one dimension less than the cells.
    pub facets: Vec<Patch>,
    pub face_groups: Vec<FaceGroup>,
    pub supports: Vec<SupportGroup>,
    pub warnings: Vec<String>,
    /// What the file held beside the mesh.
    pub unread: Vec<String>,
}

#[derive(Debug)]
pub struct FaceGroup {
    pub id: Option<u32>,
    pub name: Option<String>,
    pub members: Vec<FaceMembers>,
}

#[derive(Debug)]
pub enum FaceMembers {
    /// Places in [`MeshParts::facets`].
    Facets(Vec<u32>),
    /// The exterior faces that have only these vertices.
    Vertices(Vec<u32>),
    /// The exterior faces of these cells.
    Cells(Vec<u32>),
}

impl Mesh {
    /// Straight cells. `vertices` is `[vertex][coordinate]`, `cells` is `[cell][corner]` with x
    /// fastest, and `regions` is empty or has each cell's group number.
    pub fn from_arrays(
        shapes: &CellShapes,
        vertices: &[f64],
        cells: &[u32],
        regions: &[u32],
    ) -> Result<Self> {
        let (dim, spans) = (shapes.dim(), shapes.spans(ReferenceCell::n_corners));
        require!(
            !vertices.is_empty() && vertices.len().is_multiple_of(dim),
            "vertices has {} entries; expected a positive multiple of {dim}",
            vertices.len()
        );
        require_length("cells", cells.len(), spans.total(), "one for each corner of each cell")?;
        require_finite("vertices", vertices)?;
        let n_vertices = vertices.len() / dim;
        if let Some(index) =
            cells.par_iter().position_first(|&vertex| vertex as usize >= n_vertices)
        {
            let (cell, vertex) = (spans.locate(index).0, cells[index]);
            return Err(invalid!(
                "cells[{index}] (in cell {cell}) is {vertex}; there are only {n_vertices} vertices"
            ));
        }
        if !regions.is_empty() {
            require_length("regions", regions.len(), shapes.n_cells(), "one per cell")?;
        }
        let mut members: Vec<_> =
            regions.par_iter().copied().zip(0..regions.len() as u32).collect();
        members.par_sort_unstable();
        let regions = members.par_chunk_by(|a, b| a.0 == b.0).map(|same| Region {
            id: Some(same[0].0),
            name: None,
            cells: same.par_iter().map(|&(_, cell)| cell).collect(),
        });
        let corners = Arc::new(cells.par_iter().copied().collect::<Vec<_>>());
        let maps =
            CellMaps::of_vertices(shapes, vertices.par_iter().copied().collect(), corners.clone());
        Self::from_parts(
            maps,
            MeshParts { corners, regions: regions.collect(), ..Default::default() },
        )
    }

    /// Vertex numbers may have gaps, but memory is taken for all up to the highest.
    pub fn from_parts(mut maps: CellMaps, parts: MeshParts) -> Result<Self> {
        let MeshParts { corners, labels, midpoints, links, facets, face_groups, .. } = parts;
        let shapes = maps.shapes().clone();
        super::require_countable(maps.n_cells() as u128)?;
        require_length(
            "corners",
            corners.len(),
            shapes.sum(ReferenceCell::n_corners),
            "one per corner",
        )?;
        let names = CellNames::new(labels);
        let name = |cell: u32| names.of(cell as usize);
        let highest = corners.par_iter().chain(midpoints.as_flattened()).max();
        let n_vertices = highest.map_or(0, |&vertex| vertex as usize + 1);
        let mut topology = Topology::new(&shapes, n_vertices, corners);
        let cells = parallel::indices(maps.n_cells());
        if let Some(cell) = cells.position_first(|cell| topology.repeats_a_vertex(cell)) {
            return Err(invalid!(
                "{} has one vertex at two corners; give a collapsed cell as the triangle, prism, \
                 pyramid or tetrahedron that it is",
                name(cell as u32)
            ));
        }
        midpoints.into_iter().for_each(|[vertex, a, b]| topology.set_midpoint([a, b], vertex));
        timed("orientation", || orientation::turn_mirrored_cells(&mut maps, &mut topology));
        if !links.entries().is_empty() {
            topology.seams = Seams::find(&Entities::faces(&topology), &links);
        }

        let mut mesh = Self::unconnected(maps, topology);
        let faces = timed("faces", || Entities::faces(&mesh.topology));
        timed("check of faces", || check_faces(&mesh.maps, &faces, name))?;
        (mesh.hanging, mesh.exterior) = timed("exterior", || connect(&mesh.topology, &faces))?;
        mesh.wraps =
            !mesh.topology.seams.is_empty() || timed("seams", || inspect::vertices_wrap(&mesh));
        mesh.rotated = mesh.wraps && inspect::seams_rotate(&mesh, &faces);
        mesh.names = names;
        let bodies = timed("bodies", || unjoined::bodies(&mesh.topology));
        mesh.is_connected = bodies.par_iter().all(|&body| body == bodies[0]);
        let finder = FaceFinder::new(&mesh, &faces, &facets);
        let boundaries =
            face_groups.into_iter().filter_map(|group| finder.boundary(group)).collect();
        let n_stray = finder.n_stray_facets();
        let stray = "elements of lower dimension are no face of any cell, and are left out";
        let found = [
            (n_stray > 0).then(|| format!("{n_stray} {stray}")),
            ignored_links(&mesh, &links),
            timed("joints", || {
                inspect::unmerged_vertices(&mesh).or_else(|| unjoined::warning(&mesh, &bodies))
            }),
        ];
        mesh.boundaries = boundaries;
        mesh.supports = supports::find(&mesh, parts.supports);
        mesh.unread = parts.unread;
        mesh.unread.extend((n_stray > 0).then(|| format!("{n_stray} loose elements")));
        let sorted = |region: Region| Region { cells: ascending(region.cells), ..region };
        mesh.regions =
            parts.regions.into_iter().filter(|r| !r.cells.is_empty()).map(sorted).collect();
        let found = found.into_iter().chain([mesh.ambiguous_names()]).flatten();
        mesh.warnings = parts.warnings.into_iter().chain(found).collect();
        Ok(mesh)
    }

    pub(super) fn unconnected(maps: CellMaps, topology: Topology) -> Self {
        Self {
            maps,
            topology,
            hanging: Default::default(),
            exterior: Vec::new(),
            regions: Vec::new(),
            boundaries: Vec::new(),
            supports: Vec::new(),
            names: CellNames::default(),
            lattice: None,
            is_connected: false,
            wraps: false,
            rotated: false,
            warnings: Vec::new(),
            unread: Vec::new(),
            repair: None,
        }
    }

    pub(super) fn hanging_faces(&self) -> &[Hanging] {
        &self.hanging[self.maps.dim().saturating_sub(2)]
    }
}

/// Finds what hangs, and the exterior faces.
pub(super) fn connect(
    topology: &Topology,
    faces: &Entities,
) -> Result<([Vec<Hanging>; 2], Vec<Face>)> {
    let on_faces = hanging::find(topology, faces)?;
    let covered: HashSet<_> =
        on_faces.iter().flat_map(|piece| [piece.coarse, piece.fine]).collect();
    let alone = faces.par_groups().filter(|slots| slots.len() == 1 && !covered.contains(&slots[0]));
    let exterior = ascending(alone.map(|slots| faces.face(slots[0])).collect());
    if topology.dim() < 3 || topology.midpoints.is_empty() {
        return Ok(([on_faces, Vec::new()], exterior));
    }
    Ok(([hanging::find(topology, &Entities::new(topology, 1))?, on_faces], exterior))
}

pub(super) fn check_faces(
    maps: &CellMaps,
    faces: &Entities,
    name: impl Fn(u32) -> String + Sync,
) -> Result<()> {
    let name = |slot| name(faces.face(slot).cell);
    let overlap = |a, b| {
        faces.side_of_cell(a) == faces.side_of_cell(b)
            && faces.written(a).key() == faces.written(b).key()
            && inspect::faces_touch(maps, faces, [a, b])
    };
    let fault = |slots: &[u32]| match *slots {
        [a, b] if overlap(a, b) => Some(invalid!(
            "{} and {} overlap: they lie on the same side of a face that they share",
            name(a),
            name(b)
        )),
        [a, b, c, ..] => Some(invalid!(
            "{}, {} and {} share a face; at most two cells may",
            name(a),
            name(b),
            name(c)
        )),
        _ => None,
    };
    faces.par_groups().find_map_first(fault).map_or(Ok(()), Err)
}

fn ignored_links(mesh: &Mesh, links: &PeriodicLinks) -> Option<String> {
    links.entries().first()?;
    let is_corner = mesh.topology.are_corners();
    let original = |vertex| mesh.topology.seams.original(Patch::new([vertex]));
    let ignored = links.entries().iter().filter(|&&[vertex, _, image]| {
        is_corner.get(vertex as usize) == Some(&true) && original(vertex) != original(image)
    });
    let count = ignored.count();
    (count > 0).then(|| {
        format!("{count} periodic node pairs lie on no matching exterior faces, and are not joined")
    })
}
