//! Chooses a mesh writer, and refuses what its format cannot hold.

use foldhash::HashSet;

use super::labels::MAX_NAME_BYTES;
use super::layer::Layer;
use super::{abaqus, gmsh, mfem, vtk};
use crate::error::{Result, quoted, require};
use crate::mesh::{Mesh, Support, SupportKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeshFormat {
    Gmsh,
    Mfem,
    Vtu,
    Abaqus,
}

impl MeshFormat {
    fn name(self) -> &'static str {
        match self {
            Self::Gmsh => "Gmsh",
            Self::Mfem => "MFEM",
            Self::Vtu => "VTU",
            Self::Abaqus => "Abaqus",
        }
    }
}

#[derive(Clone, Debug)]
pub struct WrittenMesh {
    pub bytes: Vec<u8>,
    /// What the file does not keep.
    pub warnings: Vec<String>,
}

/// Writes the cells in their order, with their shapes, connections and groups.
pub fn write_mesh(mesh: &Mesh, format: MeshFormat) -> Result<WrittenMesh> {
    check_connections(mesh, format)?;
    let mut layers = Layer::all(mesh);
    if format == MeshFormat::Mfem {
        layers.truncate(2);
    }
    for layer in &layers {
        layer.labels.check_names(format.name(), format == MeshFormat::Vtu)?;
    }
    let write = match format {
        MeshFormat::Gmsh => gmsh::write::write,
        MeshFormat::Mfem => mfem::write::write,
        MeshFormat::Vtu => vtk::write_mesh::write,
        MeshFormat::Abaqus => abaqus::write::write,
    };
    let mut warnings = lost_supports(mesh, format);
    Ok(WrittenMesh { bytes: write(mesh, layers, &mut warnings)?, warnings })
}

/// Warnings on the edges, points and node sets that the file will not hold as they are.
fn lost_supports(mesh: &Mesh, format: MeshFormat) -> Vec<String> {
    const LISTED: usize = 10;
    let warning = |applies: &dyn Fn(&Support) -> bool, text: &str| {
        let describe = |support: &Support| match &support.name {
            Some(name) => quoted(name),
            None => support.id.unwrap_or_default().to_string(),
        };
        let mut groups = mesh.supports().iter().filter(|support| applies(support));
        let listed: Vec<_> = groups.by_ref().take(LISTED).map(describe).collect();
        let more = if groups.next().is_some() { " and more" } else { "" };
        (!listed.is_empty()).then(|| format!("{text}: {}{more}", listed.join(", ")))
    };
    if format == MeshFormat::Mfem {
        let text = "an MFEM file has no edges, points or node sets, and keeps only the faces of";
        return warning(&|_| true, text).into_iter().collect();
    }
    let dim = mesh.dim();
    let boundaries: HashSet<_> = mesh.boundaries().iter().map(|side| &side.name).collect();
    let widens_boundary = |support: &Support| {
        boundaries.contains(&support.name) && support.inner_faces(mesh.shapes()).next().is_some()
    };
    let loose = warning(
        &|support| support.n_loose > 0,
        "members that are no edge or corner of a cell are left out of these groups",
    );
    if format == MeshFormat::Abaqus {
        let text = "these groups become node sets, which hold all that has only their nodes";
        let widened = warning(&|support| support.kind != SupportKind::NodeSet, text);
        return loose.into_iter().chain(widened).collect();
    }
    let warnings = [
        loose,
        warning(
            &|support| support.parts.iter().any(|part| part.dim() == dim),
            "the nodes of whole cells are left out of these node sets",
        ),
        warning(
            &widens_boundary,
            "loads and integrals will take in the inner faces of these node sets too",
        ),
    ];
    warnings.into_iter().flatten().collect()
}

fn check_connections(mesh: &Mesh, format: MeshFormat) -> Result<()> {
    let (hangs, wraps, name) = (mesh.has_hanging_nodes(), mesh.is_periodic(), format.name());
    require!(
        !(hangs && wraps),
        "the mesh is periodic and has hanging nodes; no format can be written with both"
    );
    require!(
        !hangs || format == MeshFormat::Mfem,
        "the mesh has hanging nodes, which {name} files cannot hold; write an MFEM file"
    );
    require!(
        !wraps || matches!(format, MeshFormat::Gmsh | MeshFormat::Mfem),
        "the mesh is periodic, which {name} files cannot hold; write a Gmsh or an MFEM file"
    );
    Ok(())
}

/// No less than the host memory that [`write_mesh`] takes, so that a caller can refuse first.
pub fn bytes_to_write_mesh(mesh: &Mesh, format: MeshFormat) -> u64 {
    /// A class's share of the lists of groups, and its entity or its place in sets.
    const CLASS_BYTES: usize = 1024;
    /// Batches of positions and lines, and tables of node orders.
    const FIXED_BYTES: usize = 1 << 23;
    let maps = mesh.maps();
    let (shapes, n_cells) = (maps.shapes(), maps.n_cells());
    let in_cells = shapes.sum(|shape| shape.n_points(maps.degree() + 1));
    let reference = shapes.largest();
    let in_regions: usize = mesh.regions().iter().map(|region| region.cells.len()).sum();
    let n_faces: usize = mesh.boundaries().iter().map(|boundary| boundary.faces.len()).sum();
    // An edge or a point takes no more than a face.
    let n_faces = n_faces + mesh.supports().iter().map(|group| group.parts.len()).sum::<usize>();
    let n_sides = mesh.boundaries().len() + mesh.supports().len();
    let n_nodes = mesh.most_shared_nodes();
    let n_listed = in_cells + n_faces * reference.n_points_on_side(maps.degree() + 1);
    let n_elements = n_cells + n_faces;

    // Numbers as text, with the space after them.
    let (real, index) = (25, n_nodes.max(n_elements).ilog10() as usize + 2);
    let file = match format {
        MeshFormat::Gmsh => {
            n_nodes * (index + 3 * real) + n_listed * index + n_elements * (3 * index + 6)
        }
        // Cells with gaps between them each have their own nodes.
        MeshFormat::Mfem => {
            in_cells * maps.dim() * real + n_elements * (17 + index * reference.n_corners())
        }
        // Each cell may start a block, and a face is in a surface and in a node set.
        MeshFormat::Abaqus => {
            n_nodes * (index + 3 * real)
                + (n_listed + 2 * n_elements + in_regions) * (index + 1)
                + 24 * n_elements
        }
        MeshFormat::Vtu => 24 * n_nodes + 8 * n_listed + 17 * n_elements,
    };
    let classes = |n_groups: usize, n_members: usize| n_members.min(1 << n_groups.min(31));
    let n_groups = mesh.regions().len() + n_sides;
    let labels = CLASS_BYTES
        * (classes(mesh.regions().len(), in_regions) + classes(n_sides, n_faces))
        + 64 * (in_regions + n_elements)
        + 24 * MAX_NAME_BYTES * n_groups;
    let has_joints = mesh.is_periodic() || mesh.has_hanging_nodes();
    let joints =
        if has_joints { 256 * n_cells * reference.n_corners() + 8 * index * n_listed } else { 0 };
    // The file is held twice while its parts are joined, or while it grows.
    mesh.bytes_to_number_nodes(maps.degree())
        + (2 * file + 40 * n_nodes + labels + joints + FIXED_BYTES) as u64
}
