//! Meshes that know how their cells meet: groups, refinement, and node numbers at any degree.

mod build;
mod cell_map;
mod entities;
mod face_finder;
mod groups;
mod hanging;
mod inspect;
mod locate;
mod orientation;
mod patch;
mod point_cloud;
mod refine;
mod seams;
mod space;
mod topology;

pub use build::{FaceGroup, FaceMembers, GridParts};
pub use groups::{Boundary, Face, Region};
pub use locate::locate;
pub use patch::Patch;
pub use point_cloud::PointCloud;
pub use seams::PeriodicLinks;
pub use space::Space;

use self::hanging::Hanging;
use self::topology::Topology;
use super::Mesh;
use crate::error::{Error, Result};

/// The twelve edges of every cell are counted in 32 bits.
const MAX_CELLS: usize = u32::MAX as usize / 12;

/// A mesh of segments, quadrilaterals or hexahedra, with its connections and its groups.
#[derive(Clone, Debug)]
pub struct Grid {
    mesh: Mesh,
    topology: Topology,
    /// The hanging edges, and then the hanging quadrilaterals.
    hanging: [Vec<Hanging>; 2],
    exterior: Vec<Face>,
    regions: Vec<Region>,
    boundaries: Vec<Boundary>,
    wraps: bool,
    rotated: bool,
    warnings: Vec<String>,
}

impl Grid {
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// What was odd about the input, though not wrong for certain.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    pub fn boundaries(&self) -> &[Boundary] {
        &self.boundaries
    }

    /// The faces with a cell on one side only, ascending. Hanging faces and seams have two.
    pub fn exterior_faces(&self) -> Vec<Face> {
        self.exterior.clone()
    }

    /// Whether a periodic seam turns vectors, so that their components cannot simply be shared.
    pub fn has_rotated_periodicity(&self) -> bool {
        self.rotated
    }

    /// The host memory that the grid holds.
    pub fn bytes(&self) -> usize {
        let regions = self.regions.iter().map(|region| size_of_val(&region.cells[..]));
        let boundaries = self.boundaries.iter().map(|boundary| size_of_val(&boundary.faces[..]));
        let hanging = self.hanging.iter().map(|hanging| size_of_val(&hanging[..]));
        size_of_val(&self.mesh.nodes[..])
            + size_of_val(&self.exterior[..])
            + self.topology.bytes()
            + regions.chain(boundaries).chain(hanging).sum::<usize>()
    }
}

fn require_countable(n_cells: u128) -> Result<()> {
    if n_cells > MAX_CELLS as u128 {
        let text = format!("the mesh would have {n_cells} cells; at most {MAX_CELLS} are allowed");
        return Err(Error::TooLarge(text));
    }
    Ok(())
}
