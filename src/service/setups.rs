//! Set-ups from and to their messages.

use std::sync::Arc;

use rayon::prelude::*;

use super::arrays::{Resolver, known};
use super::meshes::{self, MAX_BOUNDARY_TERMS};
use super::proto::{self, create_setup_request::Mesh as MeshKind};
use super::repeated::each;
use super::shapes;
use crate::backend::Mapping;
use crate::element::Figure;
use crate::element::{Element, MAX_COMPONENTS, MAX_POINTS, Quadrature, check_nodes};
use crate::error::{Result, invalid, require, require_in, require_length};
use crate::mesh::parallel::timed;
use crate::mesh::{BoxMesh, CellMaps, GeometryClass, Mesh, Numbering};
use crate::mesh::{CellShapes, Elements};
use crate::operator::{Cells, Setup, SetupOptions, SetupSize, Sharing};
use crate::session::Limits;
use crate::space::can_coarsen;
use crate::space::{Assembly, ConstraintRows, Dirichlet};

pub fn quadrature(rule: &proto::Quadrature, shapes: &CellShapes) -> Result<Quadrature> {
    let (gauss, lobatto) = (rule.gauss as usize, rule.lobatto as usize);
    let build = || match (gauss, lobatto, rule.points.len() + rule.weights.len()) {
        (1.., 0, 0) => {
            require_in("gauss", gauss, 1..=MAX_POINTS).map(|()| Quadrature::gauss(gauss))
        }
        (0, 1.., 0) | (0, 0, 1..) if !shapes.are_hypercubes() => {
            Err(invalid!("{} take only gauss", shapes.present()[0].figure().plural()))
        }
        (0, 1.., 0) => {
            require_in("lobatto", lobatto, 2..=MAX_POINTS).map(|()| Quadrature::lobatto(lobatto))
        }
        (0, 0, 1..) => Quadrature::new(rule.points.clone(), rule.weights.clone()),
        _ => Err(invalid!("give one of gauss, lobatto, and points with weights")),
    };
    build().map_err(|error| error.in_field("quadrature"))
}

/// The elements of the cells' maps.
fn geometry(arrays: Resolver, request: &proto::CreateSetupRequest) -> Result<Elements> {
    match &request.mesh {
        None => Err(invalid!("the mesh is missing; give box, cells or mesh_id")),
        Some(MeshKind::MeshId(id)) => Ok(arrays.objects.mesh(id)?.maps().elements().clone()),
        Some(MeshKind::Box(given)) => box_mesh(given)?.geometry(),
        Some(MeshKind::Cells(cells)) => {
            let degree = cells.geometry_degree.max(1) as usize;
            let count = |figure: Figure| {
                let elements =
                    CellMaps::elements_of(&CellShapes::uniform(figure.reference(), 0), degree)?;
                match arrays.length("cell_nodes", &cells.cell_nodes)? {
                    0 if request.dry_run && cells.n_cells > 0 => Ok(cells.n_cells as usize),
                    length => CellMaps::count_cells(elements.largest(), length),
                }
            };
            CellMaps::elements_of(
                &shapes::of_cells(arrays, cells.dim, (cells.shape, &cells.shapes), count)?,
                degree,
            )
        }
    }
}

pub fn options(
    shapes: &CellShapes,
    request: &proto::CreateSetupRequest,
    limits: &Limits,
) -> Result<SetupOptions> {
    let degree = request.degree as usize;
    shapes.check_degree("degree", degree, Figure::max_degree)?;
    let mut basis_nodes = request.basis_nodes.clone();
    if basis_nodes.is_empty() {
        basis_nodes = Quadrature::lobatto(degree + 1).points;
    }
    require_length("basis_nodes", basis_nodes.len(), degree + 1, "degree + 1")?;
    check_nodes("basis_nodes", &basis_nodes)?;
    require!(
        shapes.are_hypercubes() || can_coarsen(&basis_nodes),
        "basis_nodes must ascend from 0 to 1 and be symmetric on {}",
        shapes.present()[0].figure().plural()
    );
    let components = request.components.max(1) as usize;
    require_in("components", components, 1..=MAX_COMPONENTS)?;
    Ok(SetupOptions {
        rule: request
            .quadrature
            .as_ref()
            .map_or_else(|| Ok(Quadrature::usual(degree)), |rule| quadrature(rule, shapes))?,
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
        element: Element::new(shapes.largest(), &basis_nodes),
        components,
    })
}

pub fn box_mesh(given: &proto::BoxMesh) -> Result<BoxMesh> {
    let unit = BoxMesh::unit(given.cells.iter().map(|&n| n as usize).collect());
    let corner = |given: &Vec<f64>, default: Vec<f64>| {
        if given.is_empty() { default } else { given.clone() }
    };
    let (shape, dim) = (given.shape.into(), unit.dim());
    let figure = (shape != 0).then(|| shapes::figure("shape", shape, dim)).transpose();
    let mesh = BoxMesh {
        figure: figure.map_err(|error| error.in_field("box"))?,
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
    geometry: &Elements,
    options: &SetupOptions,
) -> Result<SetupSize> {
    let (degree, components) = (request.degree as usize, options.components);
    let (element, shapes, geometry) =
        (options.element.clone(), geometry.shapes(), geometry.largest().clone());
    let (n_cells, n_nodes, mut constraint_rows) =
        match request.mesh.as_ref().expect("it has an element") {
            MeshKind::MeshId(id) => {
                let size = SetupSize::on_mesh(arrays.objects.mesh(id)?, options);
                (size.n_cells, size.n_nodes, size.constraint_rows)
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
                let n_cells = shapes.n_cells();
                if !request.dry_run || arrays.length("cell_nodes", &cells.cell_nodes)? > 0 {
                    check_cell_arrays(arrays, cells, shapes, degree)?;
                }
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

/// Refuses arrays that do not agree with the cells' shapes.
fn check_cell_arrays(
    arrays: Resolver,
    cells: &proto::CellMesh,
    shapes: &CellShapes,
    degree: usize,
) -> Result<()> {
    let (declared, n_cells) = (cells.n_cells as usize, shapes.n_cells());
    let n_nodes = |degree: usize| shapes.sum(|shape| shape.n_points(degree + 1));
    require_length(
        "cell_nodes",
        arrays.length("cell_nodes", &cells.cell_nodes)?,
        shapes.dim() * n_nodes(cells.geometry_degree.max(1) as usize),
        "dim coordinates for each node of each cell",
    )?;
    require!(
        declared == 0 || declared == n_cells,
        "n_cells is {declared}, but cell_nodes holds {n_cells} cells"
    );
    let counts: Vec<_> =
        shapes.present().iter().map(|shape| shape.n_points(degree + 1).to_string()).collect();
    let shape = format!("{n_cells} cells of {} nodes", counts.join(" or "));
    require_length(
        "cell_dofs",
        arrays.length("cell_dofs", &cells.cell_dofs)?,
        n_nodes(degree),
        &shape,
    )?;
    match arrays.length("materials", &cells.materials)? {
        0 => Ok(()),
        length => require_length("materials", length, n_cells, "one per cell"),
    }
}

pub fn estimate(
    arrays: Resolver,
    request: &proto::CreateSetupRequest,
    limits: &Limits,
) -> Result<proto::SetupEstimate> {
    let geometry = geometry(arrays, request)?;
    let size = size(arrays, request, &geometry, &options(geometry.shapes(), request, limits)?)?;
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
    let geometry = geometry(arrays, request)?;
    let options = options(geometry.shapes(), request, limits)?;
    let size = size(arrays, request, &geometry, &options)?;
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
                geometry.clone(),
                arrays.on_host("cell_nodes", &cells.cell_nodes)?,
            )?,
            numbering: Numbering::new(
                size.n_nodes as usize,
                geometry.of_degree(degree).spans(1),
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
    let mesh = arrays.objects.mesh(id)?;
    let degree = options.element.degree();
    require!(
        options.element == options.element.of_degree(degree),
        "on a mesh_id, leave basis_nodes out"
    );
    let conditions = dirichlet(mesh, conditions, options.components, false)?;
    timed("set-up", || Setup::on_mesh(arrays.queue, mesh, conditions, rows, options))
}

pub fn dirichlet(
    mesh: &Mesh,
    conditions: &[proto::Dirichlet],
    n_components: usize,
    has_time: bool,
) -> Result<Vec<Dirichlet>> {
    let count = conditions.len();
    require!(
        count <= MAX_BOUNDARY_TERMS,
        "dirichlet has {count} conditions; allowed are {MAX_BOUNDARY_TERMS}"
    );
    each("dirichlet", conditions.iter().collect(), |given: &proto::Dirichlet| {
        let mut components: Vec<_> = given.components.iter().map(|&c| c as usize).collect();
        if components.is_empty() {
            components.extend(0..n_components);
        }
        require!(!given.on.is_empty(), "on is missing; name a group, or \"all\"");
        require_in("the number of components", components.len(), 1..=n_components)?;
        let parts = timed("held parts", || mesh.select_parts(&given.on))
            .map_err(|error| error.in_field("on"))?;
        Ok(Dirichlet { parts, components, value: given.value.clone(), is_normal: false, has_time })
    })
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
    let geometry = || CellMaps::elements_of(setup.shapes(), geometry_degree);
    let mut host_bytes = 24 * arrays.length("inhomogeneities", inhomogeneities)? as u128;
    if cell_nodes.is_some() {
        let elements = geometry()?;
        let per_cell = CellMaps::numbers_per_cell(elements.largest());
        let shape = format!(
            "{} cells of {}{per_cell} numbers, at geometry_degree {geometry_degree}",
            setup.n_cells(),
            if setup.shapes().is_mixed() { "up to " } else { "" }
        );
        require_length(
            "cell_nodes",
            arrays.length("cell_nodes", cell_nodes)?,
            elements.spans(setup.dim()).total(),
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
        GeometryClass::Multilinear | GeometryClass::Curved(1) => proto::Geometry::Multilinear,
        GeometryClass::Quadratic | GeometryClass::Curved(2) => proto::Geometry::Quadratic,
        GeometryClass::Curved(_) => proto::Geometry::Curved,
    };
    proto::SetupInfo {
        id: id.to_owned(),
        dim: setup.dim() as u32,
        degree: setup.degree() as u32,
        components: setup.layout.components as u32,
        n_cells: setup.n_cells() as u64,
        n_dofs: setup.layout.n_nodes as u64,
        vector_length: setup.layout.n_entries() as u64,
        n_constrained: setup.n_constrained() as u64,
        points_per_cell: setup.points_per_cell() as u32,
        geometry: geometry.into(),
        n_colours: setup.n_colours() as u32,
        device_bytes: setup.device_bytes() as u64,
        shapes: shapes::describe(setup.shapes()),
        n_affine_cells: setup.n_affine_cells() as u64,
        n_hanging: setup.origin.as_ref().map_or(0, |origin| origin.n_hanging as u64),
    }
}
