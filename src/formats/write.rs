//! Chooses a mesh writer, and refuses what its format cannot hold.

use super::labels::{Labels, MAX_NAME_BYTES};
use super::{gmsh, mfem, vtk};
use crate::error::{Result, require};
use crate::fem::{Face, Grid, cube};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeshFormat {
    Gmsh,
    Mfem,
    Vtu,
}

impl MeshFormat {
    fn name(self) -> &'static str {
        match self {
            Self::Gmsh => "Gmsh",
            Self::Mfem => "MFEM",
            Self::Vtu => "VTU",
        }
    }
}

#[derive(Clone, Debug)]
pub struct WrittenMesh {
    pub bytes: Vec<u8>,
    /// What the file does not keep.
    pub warnings: Vec<String>,
}

/// A grid with its groups sorted for writing.
pub(super) struct Labelled<'a> {
    pub grid: &'a Grid,
    pub regions: Labels<'a>,
    pub boundaries: Labels<'a>,
    /// The members of `boundaries`.
    pub faces: Vec<Face>,
}

/// Writes the cells in their order, with their shapes, connections and groups.
pub fn write_mesh(grid: &Grid, format: MeshFormat) -> Result<WrittenMesh> {
    check_connections(grid, format)?;
    let (faces, boundaries) = Labels::of_faces(grid);
    let labelled = Labelled { grid, regions: Labels::of_cells(grid), boundaries, faces };
    for labels in [&labelled.regions, &labelled.boundaries] {
        labels.check_names(format.name(), format == MeshFormat::Vtu)?;
    }
    let write = match format {
        MeshFormat::Gmsh => gmsh::write::write,
        MeshFormat::Mfem => mfem::write::write,
        MeshFormat::Vtu => vtk::write_mesh::write,
    };
    let mut warnings = Vec::new();
    Ok(WrittenMesh { bytes: write(&labelled, &mut warnings)?, warnings })
}

fn check_connections(grid: &Grid, format: MeshFormat) -> Result<()> {
    let (hangs, wraps, name) = (grid.has_hanging_nodes(), grid.is_periodic(), format.name());
    require!(
        !(hangs && wraps),
        "the mesh is periodic and has hanging nodes; no format can be written with both"
    );
    require!(
        !hangs || format == MeshFormat::Mfem,
        "the mesh has hanging nodes, which {name} files cannot hold; write an MFEM file"
    );
    require!(
        !wraps || format != MeshFormat::Vtu,
        "the mesh is periodic, which {name} files cannot hold; write a Gmsh or an MFEM file"
    );
    Ok(())
}

/// No less than the host memory that [`write_mesh`] takes, so that a caller can refuse first.
pub fn bytes_to_write_mesh(grid: &Grid, format: MeshFormat) -> u64 {
    /// A class's share of the lists of groups, and its entity or its place in sets.
    const CLASS_BYTES: usize = 1024;
    /// Batches of positions and lines, and tables of node orders.
    const FIXED_BYTES: usize = 1 << 23;
    let mesh = grid.mesh();
    let (dim, n, n_cells) = (mesh.dim, mesh.degree + 1, mesh.n_cells());
    let in_regions: usize = grid.regions().iter().map(|region| region.cells.len()).sum();
    let n_faces: usize = grid.boundaries().iter().map(|boundary| boundary.faces.len()).sum();
    let n_nodes = grid.most_shared_nodes();
    let n_listed = n_cells * cube(n, dim) + n_faces * cube(n, dim - 1);
    let n_elements = n_cells + n_faces;

    // Numbers as text, with the space after them.
    let (real, index) = (25, n_nodes.max(n_elements).ilog10() as usize + 2);
    let file = match format {
        MeshFormat::Gmsh => {
            n_nodes * (index + 3 * real) + n_listed * index + n_elements * (3 * index + 5)
        }
        // Cells with gaps between them each have their own nodes.
        MeshFormat::Mfem => mesh.nodes.len() * real + n_elements * (17 + (index << dim)),
        MeshFormat::Vtu => 24 * n_nodes + 8 * n_listed + 17 * n_elements,
    };
    let classes = |n_groups: usize, n_members: usize| n_members.min(1 << n_groups.min(31));
    let n_groups = grid.regions().len() + grid.boundaries().len();
    let labels = CLASS_BYTES
        * (classes(grid.regions().len(), in_regions) + classes(grid.boundaries().len(), n_faces))
        + 64 * (in_regions + n_elements)
        + 24 * MAX_NAME_BYTES * n_groups;
    let has_joints = grid.is_periodic() || grid.has_hanging_nodes();
    let joints = if has_joints { 256 * (n_cells << dim) + 8 * index * n_listed } else { 0 };
    // The file is held twice while its parts are joined, or while it grows.
    grid.bytes_for_space(mesh.degree)
        + (2 * file + 40 * n_nodes + labels + joints + FIXED_BYTES) as u64
}
