//! Set-ups from and to their messages.

use std::sync::Arc;

use rayon::prelude::*;

use super::arrays::{Resolver, known};
use super::meshes::{self, MAX_BOUNDARY_TERMS};
use super::proto::{self, create_setup_request::Mesh as MeshKind};
use crate::backend::Mapping;
use crate::element::{Element, MAX_COMPONENTS, MAX_DEGREE, MAX_POINTS, Quadrature, check_nodes};
use crate::error::{Result, invalid, require, require_in, require_length};
use crate::mesh::parallel::timed;
use crate::mesh::{BoxMesh, CellMaps, GeometryClass, Numbering};
use crate::operator::{Cells, Setup, SetupOptions, SetupSize, Sharing};
use crate::session::Limits;
use crate::space::{Assembly, ConstraintRows, Dirichlet};

pub fn quadrature(rule: &proto::Quadrature) -> Result<Quadrature> {
    let (gauss, lobatto) = (rule.gauss as usize, rule.lobatto as usize);
    let build = || match (gauss, lobatto, rule.points.len() + rule.weights.len()) {
        (1.., 0, 0) => {
            require_in("gauss", gauss, 1..=MAX_POINTS).map(|()| Quadrature::gauss(gauss))
        }
        (0, 1.., 0) => {
            require_in("lobatto", lobatto, 2..=MAX_POINTS).map(|()| Quadrature::lobatto(lobatto))
        }
        (0, 0, 1..) => Quadrature::new(rule.points.clone(), rule.weights.clone()),
        _ => Err(invalid!("give one of gauss, lobatto, and points with weights")),
    };
    build().map_err(|error| error.in_field("quadrature"))
}

/// The element of the cells' maps.
fn geometry(arrays: Resolver, request: &proto::CreateSetupRequest) -> Result<Element> {
    match &request.mesh {
        None => Err(invalid!("the mesh is missing; give box, cells or mesh_id")),
        Some(MeshKind::MeshId(id)) => Ok(arrays.objects.mesh(id)?.maps().element().clone()),
        Some(MeshKind::Box(given)) => box_mesh(given)?.geometry(),
        Some(MeshKind::Cells(cells)) => {
            CellMaps::element_of(cells.dim as usize, cells.geometry_degree.max(1) as usize)
        }
    }
}

fn options(
    arrays: Resolver,
    request: &proto::CreateSetupRequest,
    limits: &Limits,
) -> Result<SetupOptions> {
    let degree = request.degree as usize;
    require_in("degree", degree, 1..=MAX_DEGREE)?;
    let mut basis_nodes = request.basis_nodes.clone();
    if basis_nodes.is_empty() {
        basis_nodes = Quadrature::lobatto(degree + 1).points;
    }
    require_length("basis_nodes", basis_nodes.len(), degree + 1, "degree + 1")?;
    check_nodes("basis_nodes", &basis_nodes)?;
    let components = request.components.max(1) as usize;
    require_in("components", components, 1..=MAX_COMPONENTS)?;
    Ok(SetupOptions {
        rule: request
            .quadrature
            .as_ref()
            .map_or_else(|| Ok(Quadrature::gauss(degree + 2)), quadrature)?,
        interleaved: request.interleaved,
        allow_tangled: request.allow_tangled,
        assembly: match known("assembly", request.assembly)? {
            proto::Assembly::Unspecified | proto::Assembly::Atomics => Assembly::Atomics,
            proto::Assembly::Colouring => Assembly::Colouring,
        },
        mapping: match known("mapping", request.mapping)? {
            proto::Mapping::Unspecified => None,
            proto::Mapping::WithinCells => Some(Mapping::WithinCells),
            proto::Mapping::AcrossCells => Some(Mapping::AcrossCells),
        },
        max_constraint_weights: limits.max_constraint_weights as usize,
        cell_names: Default::default(),
        element: Element::new(geometry(arrays, request)?.reference(), &basis_nodes),
        components,
    })
}

pub fn box_mesh(given: &proto::BoxMesh) -> Result<BoxMesh> {
    let unit = BoxMesh::unit(given.cells.iter().map(|&n| n as usize).collect());
    let corner = |given: &Vec<f64>, default: Vec<f64>| {
        if given.is_empty() { default } else { given.clone() }
    };
    let mesh = BoxMesh {
        lower: corner(&given.lower, unit.lower),
        upper: corner(&given.upper, unit.upper),
        cells: unit.cells,
        distortion: given.distortion,
        seed: given.seed,
        kershaw: if given.kershaw == 0.0 { 1.0 } else { given.kershaw },
        geometry_degree: given.geometry_degree.max(1) as usize,
        bend: given.bend,
    };
    mesh.check().map_err(|error| error.in_field("box"))?;
    Ok(mesh)
}

/// The counts of a request, found without reading any of its arrays.
fn size(
    arrays: Resolver,
    request: &proto::CreateSetupRequest,
    options: &SetupOptions,
) -> Result<SetupSize> {
    let (degree, components) = (request.degree as usize, options.components);
    let (element, geometry) = (options.element.clone(), geometry(arrays, request)?);
    let (n_cells, n_nodes, mut constraint_rows) =
        match request.mesh.as_ref().expect("it has an element") {
            MeshKind::MeshId(id) => {
                let mesh = arrays.objects.mesh(id)?;
                let (n_cells, faces) =
                    (mesh.n_cells() as u128, mesh.exterior_faces().len() as u128);
                // Each cell has its own inner nodes and those of its lower sides; the rest are outside.
                let outside = faces * mesh.reference().n_points_on_side(degree + 1) as u128;
                let n_nodes = n_cells * mesh.reference().n_points(degree) as u128 + outside;
                (n_cells, n_nodes, outside * components as u128)
            }
            MeshKind::Box(given) => {
                let mesh = box_mesh(given)?;
                let on_sides = if given.dirichlet {
                    mesh.n_boundary_nodes(degree) * components as u128
                } else {
                    0
                };
                (mesh.n_cells(), mesh.n_nodes(degree), on_sides)
            }
            MeshKind::Cells(cells) => {
                let n_cells = match arrays.length("cell_nodes", &cells.cell_nodes)? {
                    0 if request.dry_run && cells.n_cells > 0 => cells.n_cells as usize,
                    length => check_cell_arrays(
                        arrays,
                        cells,
                        CellMaps::count_cells(&geometry, length)?,
                        &element,
                    )?,
                };
                require!(cells.n_dofs > 0, "n_dofs is 0; give the number of nodes");
                (n_cells as u128, cells.n_dofs.into(), 0)
            }
        };
    let mut constraint_weights = 0;
    if let Some(given) = &request.constraints {
        let per_row =
            [arrays.length("dofs", &given.dofs)?, arrays.length("offsets", &given.offsets)?];
        let values = arrays.length("inhomogeneities", &given.inhomogeneities)?;
        constraint_rows += per_row.into_iter().fold(values, usize::max) as u128;
        constraint_weights = arrays
            .length("columns", &given.columns)?
            .max(arrays.length("weights", &given.weights)?) as u128;
    }
    let copy = SetupSize::bytes_of_maps(&geometry, n_cells);
    let lowered = if degree < geometry.degree() { copy } else { 0 };
    let map_bytes = match &request.mesh {
        Some(MeshKind::MeshId(_)) => lowered,
        Some(MeshKind::Box(given)) => box_mesh(given)?.map_bytes() + lowered,
        _ => copy,
    };
    Ok(SetupSize {
        map_bytes,
        element,
        geometry,
        components,
        n_cells,
        n_nodes,
        constraint_rows,
        constraint_weights,
        inhomogeneous: !request.dirichlet.is_empty()
            || request.constraints.as_ref().is_some_and(|given| given.inhomogeneities.is_some()),
    })
}

/// Passes on `n_cells` if the other arrays agree with it.
fn check_cell_arrays(
    arrays: Resolver,
    cells: &proto::CellMesh,
    n_cells: usize,
    element: &Element,
) -> Result<usize> {
    let (declared, per_cell) = (cells.n_cells as usize, element.n_nodes());
    require!(
        declared == 0 || declared == n_cells,
        "n_cells is {declared}, but cell_nodes holds {n_cells} cells"
    );
    let shape = format!("{n_cells} cells of {per_cell} nodes");
    require_length(
        "cell_dofs",
        arrays.length("cell_dofs", &cells.cell_dofs)?,
        n_cells * per_cell,
        &shape,
    )?;
    match arrays.length("materials", &cells.materials)? {
        0 => Ok(n_cells),
        length => require_length("materials", length, n_cells, "one per cell").map(|()| n_cells),
    }
}

pub fn estimate(
    arrays: Resolver,
    request: &proto::CreateSetupRequest,
    limits: &Limits,
) -> Result<proto::SetupEstimate> {
    let size = size(arrays, request, &options(arrays, request, limits)?)?;
    let (device, host) = size.bytes();
    Ok(proto::SetupEstimate {
        device_bytes: device as f64,
        host_bytes: host as f64,
        vector_bytes: 8.0 * size.n_nodes as f64 * size.components as f64,
        refusal: size.admit(arrays.queue).err().map(|error| error.to_string()).unwrap_or_default(),
    })
}

pub fn create(
    arrays: Resolver,
    request: &proto::CreateSetupRequest,
    limits: &Limits,
) -> Result<Arc<Setup>> {
    let options = options(arrays, request, limits)?;
    let size = size(arrays, request, &options)?;
    let _host_bytes = size.admit(arrays.queue)?;
    let degree = size.element.degree();
    let given = request.constraints.clone().unwrap_or_default();
    let has_mesh = matches!(request.mesh, Some(MeshKind::MeshId(_)));
    require!(
        has_mesh || request.dirichlet.is_empty(),
        "dirichlet needs a mesh_id; give a box or cells their constraints"
    );
    let mut rows = ConstraintRows {
        dofs: arrays.on_host("dofs", &given.dofs)?,
        offsets: arrays.on_host("offsets", &given.offsets)?,
        columns: arrays.on_host("columns", &given.columns)?,
        weights: arrays.on_host("weights", &given.weights)?,
        inhomogeneities: arrays.on_host("inhomogeneities", &given.inhomogeneities)?,
    };
    let cells = match request.mesh.as_ref().expect("`size` has passed") {
        MeshKind::Box(given) => {
            let mesh = box_mesh(given)?;
            let mut maps = mesh.maps()?;
            let numbering = mesh.numbering_beside(maps.corner_table(), degree);
            if given.dirichlet {
                let layout = options.layout(numbering.n_nodes);
                let nodes = mesh.boundary_nodes(degree);
                let entries = |&node| (0..layout.components).map(move |c| layout.entry(node, c));
                let mut entries: Vec<_> = nodes.iter().flat_map(entries).collect();
                entries.par_sort_unstable();
                let given = std::mem::take(&mut rows);
                rows.hold(entries.into_par_iter().map(|entry| (entry, 0.0)));
                rows.append(given, layout.n_entries())
                    .map_err(|error| error.in_field("constraints"))?;
            }
            // The box's numbering joins cells at the first and the last node of each line.
            require!(
                options.element.has_nodes_on_faces(),
                "on a box, basis_nodes must begin with 0 and end with 1"
            );
            if maps.is_too_curved_for(degree, size.components) {
                maps = maps.interpolated(degree);
            }
            Cells {
                maps,
                numbering,
                sharing: Sharing::Known,
                materials: Vec::new(),
                is_connected: true,
                mesh: None,
            }
        }
        MeshKind::MeshId(id) => {
            return on_mesh(arrays, id, &request.dirichlet, rows, options).map(Arc::new);
        }
        MeshKind::Cells(cells) => Cells {
            maps: CellMaps::new(
                size.geometry.clone(),
                arrays.on_host("cell_nodes", &cells.cell_nodes)?,
            )?,
            numbering: Numbering::new(
                size.n_nodes as usize,
                size.element.n_nodes(),
                arrays.on_host("cell_dofs", &cells.cell_dofs)?,
            )?,
            sharing: if cells.periodic { Sharing::Periodic } else { Sharing::Checked },
            materials: arrays.on_host("materials", &cells.materials)?,
            is_connected: false,
            mesh: None,
        },
    };
    Ok(Arc::new(Setup::new(arrays.queue, cells, &rows, options)?))
}

fn on_mesh(
    arrays: Resolver,
    id: &str,
    conditions: &[proto::Dirichlet],
    rows: ConstraintRows,
    options: SetupOptions,
) -> Result<Setup> {
    let (mesh, count) = (arrays.objects.mesh(id)?, conditions.len());
    require!(
        count <= MAX_BOUNDARY_TERMS,
        "dirichlet has {count} conditions; allowed are {MAX_BOUNDARY_TERMS}"
    );
    let degree = options.element.degree();
    require!(
        options.element == options.element.of_degree(degree),
        "on a mesh_id, leave basis_nodes out"
    );
    let convert = |given: &proto::Dirichlet| {
        let mut components: Vec<_> = given.components.iter().map(|&c| c as usize).collect();
        if components.is_empty() {
            components.extend(0..options.components);
        }
        require!(!given.on.is_empty(), "on is missing; name a group, or \"all\"");
        require_in("the number of components", components.len(), 1..=options.components)?;
        let parts = timed("held parts", || mesh.select_parts(&given.on))
            .map_err(|error| error.in_field("on"))?;
        Ok(Dirichlet { parts, components, value: given.value.clone() })
    };
    let numbered =
        |(k, given)| convert(given).map_err(|error| error.in_field(&format!("dirichlet[{k}]")));
    let conditions = conditions.iter().enumerate().map(numbered).collect::<Result<Vec<_>>>()?;
    let bytes = mesh.bytes_for_space(degree) as u128;
    let _host = arrays.queue.host_bytes.reserve(bytes * options.components as u128)?;
    timed("set-up", || Setup::on_mesh(arrays.queue, mesh, conditions, rows, options))
}

pub fn update(arrays: Resolver, setup: &Setup, request: &proto::UpdateSetupRequest) -> Result<()> {
    let proto::UpdateSetupRequest { cell_nodes, inhomogeneities, positions, .. } = request;
    require!(
        cell_nodes.is_some() || positions.is_some() || inhomogeneities.is_some(),
        "give cell_nodes or positions, inhomogeneities or both"
    );
    require!(
        cell_nodes.is_none() || positions.is_none(),
        "give only one of cell_nodes and positions"
    );
    let geometry_degree = request.geometry_degree.max(1) as usize;
    let geometry = || CellMaps::element_of(setup.dim(), geometry_degree);
    let mut host_bytes = 24 * arrays.length("inhomogeneities", inhomogeneities)? as u128;
    if cell_nodes.is_some() {
        let per_cell = CellMaps::numbers_per_cell(&geometry()?);
        let shape = format!(
            "{} cells of {per_cell} numbers, at geometry_degree {geometry_degree}",
            setup.n_cells()
        );
        require_length(
            "cell_nodes",
            arrays.length("cell_nodes", cell_nodes)?,
            setup.n_cells() * per_cell,
            &shape,
        )?;
        host_bytes += setup.size(geometry_degree).bytes().1;
    }
    if let Some(id) = positions.as_ref().map(|given| &given.array).filter(|id| !id.is_empty()) {
        setup.require_own("positions", arrays.objects.array(id)?)?;
    }
    let moved = positions.is_some().then(|| meshes::moved(arrays, setup, positions)).transpose()?;
    let (moved, _moved_bytes) = moved.unzip();
    let _host_bytes = arrays.queue.host_bytes.reserve(host_bytes)?;
    let given = || CellMaps::new(geometry()?, arrays.on_host("cell_nodes", cell_nodes)?);
    let values = arrays.on_host("inhomogeneities", inhomogeneities)?;
    setup.update(
        cell_nodes.is_some().then(given).transpose()?.or(moved),
        inhomogeneities.is_some().then_some(&values),
    )
}

pub fn describe(id: &str, setup: &Setup) -> proto::SetupInfo {
    let geometry = match setup.shape() {
        GeometryClass::Affine => proto::Geometry::Affine,
        GeometryClass::Multilinear => proto::Geometry::Multilinear,
        GeometryClass::Quadratic => proto::Geometry::Quadratic,
        GeometryClass::Curved(_) => proto::Geometry::Curved,
    };
    proto::SetupInfo {
        id: id.to_owned(),
        dim: setup.dim() as u32,
        degree: setup.element.degree() as u32,
        components: setup.layout.components as u32,
        n_cells: setup.n_cells() as u64,
        n_dofs: setup.layout.n_nodes as u64,
        vector_length: setup.layout.n_entries() as u64,
        n_constrained: setup.n_constrained() as u64,
        points_per_cell: setup.points_per_cell() as u32,
        geometry: geometry.into(),
        n_colours: setup.n_colours() as u32,
        device_bytes: setup.device_bytes() as u64,
        n_hanging: setup.origin.as_ref().map_or(0, |origin| origin.n_hanging as u64),
    }
}
