//! Meshes that know how their cells meet: groups, refinement, and node numbers at any degree.

mod bisection;
mod box_cells;
mod box_mesh;
mod box_tree;
mod build;
mod cell_maps;
mod cell_names;
mod cell_part;
mod disjoint_sets;
mod entities;
mod face_finder;
mod faces;
mod geometry;
mod group_index;
mod groups;
mod hanging;
mod hanging_nodes;
mod held_nodes;
mod held_parts;
mod inspect;
mod locate;
mod matches;
mod node_links;
mod node_numbers;
mod numbering;
mod orientation;
pub mod parallel;
mod point_cloud;
mod points;
mod quality;
mod refine;
mod repair;
mod rim;
mod seams;
mod selection;
mod shapes;
mod shared_nodes;
mod spans;
mod supports;
mod topology;
mod unjoined;
mod validity;
mod vertex_table;

pub use box_mesh::BoxMesh;
pub use build::{FaceGroup, FaceMembers, MeshParts};
pub use cell_maps::{CellMaps, CellNodes};
pub use cell_names::CellNames;
pub use cell_part::CellPart;
pub use disjoint_sets::DisjointSets;
pub use faces::{cofactors, face_sample_width, sample_faces, scaled_normal};
pub use geometry::{CellBlock, Geometry, GeometryClass, Polynomials};
pub use groups::{Boundary, Face, Region, ascending};
pub use hanging_nodes::HangingNode;
pub use held_nodes::{HeldNode, held_nodes};
pub use held_parts::HeldPart;
pub use locate::{CellPlace, locate, try_locate};
pub use matches::Matches;
pub use node_links::NodeLink;
pub use node_numbers::require_32_bits;
pub use numbering::Numbering;
pub use point_cloud::PointCloud;
pub use points::{cell_positions, morton_order};
pub use quality::{
    CellQuality, MAX_DETERMINANT_SAMPLES, determinant_bounds, invalid_cells, judge_cells,
    least_determinants,
};
pub use repair::Repair;
pub use rim::Rim;
pub use seams::PeriodicLinks;
pub use selection::{EVERYTHING, RegionIndex};
pub use shapes::{ByShape, CellShapes, Elements};
pub use shared_nodes::SharedNodes;
pub use spans::Spans;
pub use supports::{Support, SupportGroup, SupportKind, SupportMembers};
pub use validity::{check_named_orientation, check_orientation, find_inverted};
pub use vertex_table::VertexTable;

use self::hanging::Hanging;
use self::topology::Topology;

use crate::error::{Error, Result, require};

/// The twelve edges of every cell are counted in 32 bits.
const MAX_CELLS: usize = u32::MAX as usize / 12;

/// Cells of any shapes, with its connections and its groups.
#[derive(Clone, Debug)]
pub struct Mesh {
    maps: CellMaps,
    topology: Topology,
    /// The hanging edges, and then the hanging quadrilaterals.
    hanging: [Vec<Hanging>; 2],
    exterior: Vec<Face>,
    regions: Vec<Region>,
    boundaries: Vec<Boundary>,
    supports: Vec<Support>,
    names: CellNames,
    /// The box whose cells and vertices these are, wherever they have moved.
    lattice: Option<BoxMesh>,
    /// Its cells are known to form one body.
    is_connected: bool,
    wraps: bool,
    rotated: bool,
    warnings: Vec<String>,
    unread: Vec<String>,
    repair: Option<Box<Repair>>,
}

impl Mesh {
    pub fn maps(&self) -> &CellMaps {
        &self.maps
    }

    pub fn shapes(&self) -> &CellShapes {
        self.maps.shapes()
    }

    pub fn dim(&self) -> usize {
        self.maps.dim()
    }

    pub fn n_cells(&self) -> usize {
        self.maps.n_cells()
    }

    /// The same cells, connections and groups with moved nodes, perhaps of another degree.
    pub fn with_maps(&self, maps: CellMaps) -> Result<Self> {
        let (dim, n_cells) = (self.maps.dim(), self.maps.n_cells());
        require!(
            (maps.dim(), maps.n_cells()) == (dim, n_cells),
            "the moved mesh has {} cells in {}D; expected {n_cells} cells in {dim}D",
            maps.n_cells(),
            maps.dim()
        );
        require!(maps.shapes() == self.shapes(), "the moved mesh's cells have other shapes");
        Ok(Self {
            maps,
            topology: self.topology.clone(),
            hanging: self.hanging.clone(),
            exterior: self.exterior.clone(),
            regions: self.regions.clone(),
            boundaries: self.boundaries.clone(),
            supports: self.supports.clone(),
            names: self.names.clone(),
            lattice: self.lattice.clone(),
            warnings: self.warnings.clone(),
            unread: self.unread.clone(),
            repair: None,
            ..*self
        })
    }

    /// What was odd about the input, though not wrong for certain.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What the file held beside the mesh.
    pub fn unread(&self) -> &[String] {
        &self.unread
    }

    /// What was mended as this very mesh was made, if that was asked for.
    pub fn repair(&self) -> Option<&Repair> {
        self.repair.as_deref()
    }

    pub fn with_repair(self, repair: Option<Repair>) -> Self {
        Self { repair: repair.map(Box::new), ..self }
    }

    pub fn cell_names(&self) -> &CellNames {
        &self.names
    }

    pub fn supports(&self) -> &[Support] {
        &self.supports
    }

    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    pub fn boundaries(&self) -> &[Boundary] {
        &self.boundaries
    }

    /// The faces with a cell on one side only, ascending. Hanging faces and seams have two.
    pub fn exterior_faces(&self) -> &[Face] {
        &self.exterior
    }

    /// Whether its cells are known to form one body.
    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    pub fn has_hanging_nodes(&self) -> bool {
        self.hanging.iter().any(|pieces| !pieces.is_empty())
    }

    pub fn is_periodic(&self) -> bool {
        self.wraps
    }

    /// Whether a periodic seam turns vectors, so that their components cannot simply be shared.
    pub fn has_rotated_periodicity(&self) -> bool {
        self.rotated
    }

    /// The host memory that it holds.
    pub fn bytes(&self) -> usize {
        let regions = self.regions.iter().map(|region| size_of_val(&region.cells[..]));
        let boundaries = self.boundaries.iter().map(|boundary| size_of_val(&boundary.faces[..]));
        let supports = self.supports.iter().map(|support| size_of_val(&support.parts[..]));
        let hanging = self.hanging.iter().map(|hanging| size_of_val(&hanging[..]));
        self.maps.bytes()
            + size_of_val(&self.exterior[..])
            + self.topology.bytes()
            + self.names.bytes()
            + regions.chain(boundaries).chain(supports).chain(hanging).sum::<usize>()
    }
}

fn require_countable(n_cells: u128) -> Result<()> {
    if n_cells > MAX_CELLS as u128 {
        let text = format!("the mesh would have {n_cells} cells; at most {MAX_CELLS} are allowed");
        return Err(Error::TooLarge(text));
    }
    Ok(())
}
