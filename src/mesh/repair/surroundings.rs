//! What a repair must know of the whole mesh: which cells meet, and what lies on a group.

use foldhash::{HashMap, HashSet};

use crate::element::{Patch, mix};
use crate::mesh::{CellPart, Mesh};

pub struct Surroundings<'a> {
    pub mesh: &'a Mesh,
    /// Where each vertex's cells start in `cells`, and where the last one's end.
    starts: Vec<usize>,
    cells: Vec<u32>,
    /// By the key of each face, edge and point in a group, a hash of the groups that have it.
    groups: HashMap<Patch, u64>,
    /// For each cell, a hash of the regions that have it.
    regions: Vec<u64>,
}

impl<'a> Surroundings<'a> {
    pub fn new(mesh: &'a Mesh) -> Self {
        let topology = &mesh.topology;
        // A counting sort: each start begins at its vertex's end, and counts down.
        let mut starts = vec![0; topology.n_vertices + 1];
        topology.corners.iter().for_each(|&vertex| starts[vertex as usize] += 1);
        (1..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut cells = vec![0; topology.corners.len()];
        for cell in 0..mesh.n_cells() {
            for &vertex in topology.cell(cell) {
                starts[vertex as usize] -= 1;
                cells[starts[vertex as usize]] = cell as u32;
            }
        }

        let mut groups = HashMap::<Patch, u64>::default();
        let mut add = |number: u64, part: CellPart| {
            if part.dim() < mesh.dim() {
                let hash = groups.entry(topology.patch(part).key()).or_default();
                *hash = hash.wrapping_add(mix(number));
            }
        };
        for (number, boundary) in (1..).zip(&mesh.boundaries) {
            let faces = boundary.faces.iter();
            faces.for_each(|&face| add(number, CellPart::of_face(face, mesh.shapes())));
        }
        for (number, support) in (1 + mesh.boundaries.len() as u64..).zip(&mesh.supports) {
            support.parts.iter().for_each(|&part| add(number, part));
        }

        let mut regions = vec![0; mesh.n_cells()];
        for (number, region) in (1..).zip(&mesh.regions) {
            region.cells.iter().for_each(|&cell| regions[cell as usize] ^= mix(number));
        }
        Self { mesh, starts, cells, groups, regions }
    }

    /// Some cells, and then the others that share a vertex with one of them.
    pub fn with_neighbours(&self, cells: &[u32]) -> Vec<u32> {
        let mut seen: HashSet<_> = cells.iter().copied().collect();
        let vertices = cells.iter().flat_map(|&cell| self.mesh.topology.cell(cell as usize));
        let around = vertices.flat_map(|&vertex| self.cells_at(vertex as usize));
        cells.iter().chain(around.filter(|&&cell| seen.insert(cell))).copied().collect()
    }

    /// The same for the faces, edges or points that are in the same groups.
    pub fn groups_of(&self, key: Patch) -> Option<u64> {
        self.groups.get(&key).copied()
    }

    pub fn have_same_regions(&self, a: u32, b: u32) -> bool {
        self.regions[a as usize] == self.regions[b as usize]
    }

    /// Whether another cell has all the vertices of a cell's side.
    pub fn is_shared(&self, cell: u32, side: Patch) -> bool {
        let has_all = |other: u32| {
            let corners = self.mesh.topology.cell(other as usize);
            side.corners().iter().all(|vertex| corners.contains(vertex))
        };
        self.cells_at(side.least() as usize).iter().any(|&other| other != cell && has_all(other))
    }

    fn cells_at(&self, vertex: usize) -> &[u32] {
        &self.cells[self.starts[vertex]..self.starts[vertex + 1]]
    }
}
