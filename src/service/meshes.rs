//! Meshes and their groups from and to their messages.

use std::sync::Arc;

use super::arrays::Resolver;
use super::proto::{self, create_mesh_request::Source};
use super::setups::box_mesh;
use super::shapes;
use crate::backend::{Charged, ElementType, Reservation};
use crate::element::Figure;
use crate::error::{Result, invalid, require, require_length};
use crate::formats::read_mesh_reserving;
use crate::mesh::parallel::timed;
use crate::mesh::{CellMaps, Face, Mesh, SupportKind};
use crate::operator::{BoundaryTerm, Setup};

/// The most terms or conditions on faces that one request may have.
pub const MAX_BOUNDARY_TERMS: usize = 64;
/// The most that a mesh takes while it is built, for each number in its arrays.
const BYTES_PER_NUMBER: u128 = 64;

fn read_file(arrays: Resolver, bytes: &[u8], split_simplices: bool) -> Result<Mesh> {
    let queue = arrays.queue;
    let mut held = None;
    read_mesh_reserving(bytes, split_simplices, move |needed| {
        queue.check_wanted()?;
        // Asked for as a whole, so that a file that can never fit is told from one that must wait.
        drop(held.take());
        held = Some(queue.host_bytes.reserve(needed)?);
        Ok(())
    })
}

/// A set-up's cells with their nodes at `positions`, and the host memory for working on them.
pub fn moved(
    arrays: Resolver,
    setup: &Setup,
    positions: &Option<proto::Reals>,
) -> Result<(CellMaps, Reservation)> {
    let (given, expected) =
        (arrays.length("positions", positions)?, setup.position_layout().n_entries());
    require_length("positions", given, expected, "nodes times dim")?;
    let host = arrays.queue.host_bytes.reserve(setup.host_bytes_for_positions())?;
    let positions = setup.accept_positions("positions", arrays.on_host("positions", positions)?)?;
    Ok((setup.maps_at(&positions)?, host))
}

fn read(arrays: Resolver, request: &proto::CreateMeshRequest) -> Result<Mesh> {
    let (queue, host) = (arrays.queue, &arrays.queue.host_bytes);
    match request
        .source
        .as_ref()
        .ok_or_else(|| invalid!("give one of file, file_array, vertices, box, mesh and moved"))?
    {
        Source::File(bytes) => read_file(arrays, bytes, request.split_simplices),
        Source::FileArray(id) => {
            let file = arrays.objects.array(id)?.read();
            require!(
                file.element() == ElementType::Byte,
                "file_array holds {}; it must hold bytes",
                file.element()
            );
            let _host = host.reserve(file.bytes() as u128)?;
            read_file(arrays, &queue.download(&file)?, request.split_simplices)
        }
        Source::Vertices(given) => {
            let lengths = [
                arrays.length("vertices", &given.vertices)?,
                arrays.length("cells", &given.cells)?,
                arrays.length("regions", &given.regions)?,
            ];
            let _host = host.reserve(BYTES_PER_NUMBER * lengths.iter().sum::<usize>() as u128)?;
            let (vertices, cells) = (
                arrays.on_host("vertices", &given.vertices)?,
                arrays.on_host("cells", &given.cells)?,
            );
            let count = |figure: Figure| {
                let (length, each) = (cells.len(), figure.n_corners());
                require!(
                    length > 0 && length.is_multiple_of(each),
                    "cells has {length} entries; expected a positive multiple of {each}"
                );
                Ok(length / each)
            };
            Mesh::from_arrays(
                &shapes::of_cells(arrays, given.dim, (given.shape, &given.shapes), count)?,
                &vertices,
                &cells,
                &arrays.on_host("regions", &given.regions)?,
            )
        }
        Source::Box(given) => {
            require!(
                !given.dirichlet,
                "box.dirichlet is for CreateSetup; give a set-up on this mesh its own conditions"
            );
            let shape = box_mesh(given)?;
            let _host = host.reserve(shape.mesh_bytes())?;
            Mesh::from_box(&shape)
        }
        Source::Moved(given) => {
            let setup = arrays.objects.setup(&given.setup)?;
            let (mesh, (maps, _host)) = (setup.mesh()?, moved(arrays, setup, &given.positions)?);
            host.reserve(mesh.bytes() as u128).and_then(|_host| mesh.with_maps(maps))
        }
        Source::Mesh(id) => {
            let mesh = arrays.objects.mesh(id)?;
            host.reserve(mesh.bytes() as u128).map(|_host| Mesh::clone(mesh))
        }
    }
}

pub fn create(arrays: Resolver, request: &proto::CreateMeshRequest) -> Result<Arc<Charged<Mesh>>> {
    let queue = arrays.queue;
    let refine = |mesh: Mesh, cells: Option<&[u32]>| {
        queue.check_wanted()?;
        let _host = queue
            .host_bytes
            .reserve(mesh.bytes_for_refining(cells) as u128 + mesh.bytes() as u128)?;
        timed("refinement", || mesh.refined(cells))
    };
    let mut mesh = timed("mesh", || read(arrays, request))?;
    let mut repair = None;
    if request.repair {
        let _host = queue.host_bytes.reserve(3 * mesh.bytes() as u128)?;
        let repaired = timed("repair", || mesh.repaired(|| queue.check_wanted()))?;
        (mesh, repair) = (repaired.0, Some(repaired.1));
    }
    // Refused now, and not after the rounds that do fit.
    let growth =
        (mesh.growth_by_refining() as u128).saturating_pow(request.refinements).min(1 << 64);
    drop(queue.host_bytes.reserve(mesh.bytes() as u128 * growth)?);
    for _ in 0..request.refinements {
        mesh = refine(mesh, None)?;
    }
    let mut chosen = arrays.on_host("refine_cells", &request.refine_cells)?;
    if !request.refine_regions.is_empty() {
        chosen.extend(
            mesh.select_cells(&request.refine_regions)
                .map_err(|error| error.in_field("refine_regions"))?,
        );
    }
    if !chosen.is_empty() {
        chosen.sort_unstable();
        chosen.dedup();
        mesh = refine(mesh, Some(&chosen))?;
    }
    queue.host_bytes.charge(mesh.bytes(), mesh.with_repair(repair)).map(Arc::new)
}

/// The faces of the named groups, and those listed.
pub fn faces(
    arrays: Resolver,
    setup: &Setup,
    on: &[String],
    listed: &Option<proto::Indices>,
) -> Result<Vec<Face>> {
    let mut faces = if on.is_empty() { Vec::new() } else { setup.mesh()?.select_faces(on)? };
    let shapes = setup.shapes();
    let count = arrays.length("faces", listed)?;
    let all = setup.n_cells() * shapes.most_sides();
    require!(count <= all, "faces has {count} entries, and the cells have only {all} sides");
    for (i, face) in arrays.on_host("faces", listed)?.into_iter().enumerate() {
        require!(
            (face as usize) < all,
            "faces[{i}] is {face}; it must be below n_cells times a cell's sides, {all}"
        );
        let Face { cell, side } = shapes.face(face);
        let n_sides = shapes.of(cell as usize).n_sides();
        require!(
            usize::from(side) < n_sides,
            "faces[{i}] is side {side} of cell {cell}, which has {n_sides}"
        );
        faces.push(Face { cell, side });
    }
    faces.sort_unstable();
    faces.dedup();
    require!(!faces.is_empty(), "no faces are selected; give on or faces");
    Ok(faces)
}

pub fn boundary_terms(
    arrays: Resolver,
    setup: &Setup,
    given: &[proto::BoundaryTerm],
) -> Result<Vec<BoundaryTerm>> {
    require!(
        given.len() <= MAX_BOUNDARY_TERMS,
        "boundary has {} terms; allowed are {MAX_BOUNDARY_TERMS}",
        given.len()
    );
    let convert = |(k, term): (usize, &proto::BoundaryTerm)| match faces(
        arrays,
        setup,
        &term.on,
        &term.faces,
    ) {
        Ok(faces) => Ok(BoundaryTerm { faces: faces.into(), value: term.value.clone() }),
        Err(error) => Err(error.in_field(&format!("boundary[{k}]"))),
    };
    given.iter().enumerate().map(convert).collect()
}

pub fn describe(id: &str, mesh: &Mesh) -> proto::MeshInfo {
    let group = |number, name: &Option<String>, size: usize| proto::Group {
        number,
        name: name.clone().unwrap_or_default(),
        size: size as u64,
    };
    let supports = |kinds: &[SupportKind]| {
        let chosen = mesh.supports().iter().filter(|support| kinds.contains(&support.kind));
        chosen.map(|support| group(support.id, &support.name, support.parts.len())).collect()
    };
    proto::MeshInfo {
        id: id.to_owned(),
        dim: mesh.dim() as u32,
        geometry_degree: mesh.maps().degree() as u32,
        n_cells: mesh.n_cells() as u64,
        n_exterior_faces: mesh.exterior_faces().len() as u64,
        regions: mesh
            .regions()
            .iter()
            .map(|region| group(region.id, &region.name, region.cells.len()))
            .collect(),
        boundaries: mesh
            .boundaries()
            .iter()
            .map(|side| group(side.id, &side.name, side.faces.len()))
            .collect(),
        warnings: mesh.warnings().to_vec(),
        edges: supports(&[SupportKind::Edges]),
        points: supports(&[SupportKind::Points, SupportKind::NodeSet]),
        unread: mesh.unread().to_vec(),
        shapes: shapes::describe(mesh.shapes()),
        repair: mesh.repair().map(|repair| proto::Repair {
            cells: repair.cells.clone(),
            n_moved_nodes: repair.n_moved_nodes as u64,
            n_moved_surface_nodes: repair.n_moved_surface_nodes as u64,
            largest_surface_move: repair.largest_surface_move,
        }),
    }
}
