//! Gmsh files of mapped blocks, with groups of every dimension.

use std::fmt::Write;

use crate::support::{CreateMeshRequest, MeshInfo, Session, create_mesh_request::Source};

type Index = [usize; 3];

/// The number of the first cell, which is far from its index.
pub const FIRST_ELEMENT: usize = 7001;

pub struct Block {
    counts: Index,
    order: usize,
    nodes: String,
    names: Vec<String>,
    elements: Vec<String>,
    periodic: String,
}

fn lattice([nx, ny, nz]: Index) -> impl Iterator<Item = Index> {
    (0..nx * ny * nz).map(move |k| [k % nx, k / nx % ny, k / nx / ny])
}

impl Block {
    /// `map` takes the unit cube. Order 2 is for 2D only. The cells are the region 1.
    pub fn new(cells: &[usize], order: usize, map: impl Fn([f64; 3]) -> [f64; 3]) -> Self {
        let counts: Index = std::array::from_fn(|d| cells.get(d).copied().unwrap_or(0));
        let mut nodes = String::new();
        for (tag, at) in (1..).zip(lattice(counts.map(|n| order * n + 1))) {
            let [x, y, z] =
                map([0, 1, 2].map(|d| at[d] as f64 / (order * counts[d]).max(1) as f64));
            writeln!(nodes, "{tag} {x} {y} {z}").unwrap();
        }
        let (names, elements, periodic) = Default::default();
        Self { counts, order, nodes, names, elements, periodic }.group(cells.len(), 1, "", |_| true)
    }

    /// Adds the parts of dimension `dim` whose vertices all pass `has`.
    pub fn group(mut self, dim: usize, id: u32, name: &str, has: impl Fn(Index) -> bool) -> Self {
        let (kind, sites): (u32, &[Index]) = match (dim, self.order) {
            (0, _) => (15, &[[0; 3]]),
            (1, 1) => (1, &HEXAHEDRON[..2]),
            (2, 1) => (3, &HEXAHEDRON[..4]),
            (3, 1) => (5, &HEXAHEDRON),
            (2, 2) => (10, &QUADRATIC_QUADRILATERAL),
            other => panic!("no element for {other:?}"),
        };
        for directions in (0..8usize).filter(|bits| bits.count_ones() as usize == dim) {
            let axes: Vec<_> = (0..3).filter(|d| directions >> d & 1 == 1).collect();
            let origins = [0, 1, 2].map(|d| self.counts[d] + 1 - (directions >> d & 1));
            for origin in lattice(origins) {
                let node = |site: &Index| {
                    let mut at = origin.map(|i| i * self.order);
                    axes.iter().zip(site).for_each(|(&axis, step)| at[axis] += step);
                    at
                };
                if sites.iter().map(node).all(|at| has(at.map(|i| i / self.order))) {
                    let tags: String =
                        sites.iter().map(|s| format!(" {}", self.tag(node(s)))).collect();
                    let label = FIRST_ELEMENT + self.elements.len();
                    self.elements.push(format!("{label} {kind} 2 {id} {id}{tags}\n"));
                }
            }
        }
        if !name.is_empty() {
            self.names.push(format!("{dim} {id} \"{name}\"\n"));
        }
        self
    }

    /// Joins the two ends of each of these directions.
    pub fn periodic(mut self, directions: &[usize]) -> Self {
        let sizes = self.counts.map(|n| self.order * n + 1);
        let link = |&d: &usize| {
            let pair = |at: Index| {
                let mut original = at;
                original[d] = 0;
                format!("{} {}\n", self.tag(at), self.tag(original))
            };
            let pairs: Vec<_> =
                lattice(sizes).filter(|at| at[d] + 1 == sizes[d]).map(pair).collect();
            format!("1 {} {}\n{}\n{}", 90 + d, 95 + d, pairs.len(), pairs.concat())
        };
        let links: String = directions.iter().map(link).collect();
        self.periodic = format!("$Periodic\n{}\n{links}$EndPeriodic\n", directions.len());
        self
    }

    pub fn request(&self) -> CreateMeshRequest {
        let section = |name: &str, lines: &str| {
            format!("${name}\n{}\n{lines}$End{name}\n", lines.lines().count())
        };
        let text = [
            "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n".into(),
            section("PhysicalNames", &self.names.concat()),
            section("Nodes", &self.nodes),
            section("Elements", &self.elements.concat()),
            self.periodic.clone(),
        ];
        CreateMeshRequest::new(bytes::Bytes::from(text.concat()))
    }

    pub async fn mesh(&self, session: &Session) -> MeshInfo {
        session.create_mesh(self.request()).await.unwrap()
    }

    fn tag(&self, [i, j, k]: Index) -> usize {
        let [nx, ny, _] = self.counts.map(|n| self.order * n + 1);
        1 + i + nx * (j + ny * k)
    }
}

#[rustfmt::skip]
const HEXAHEDRON: [Index; 8] =
    [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];
#[rustfmt::skip]
const QUADRATIC_QUADRILATERAL: [Index; 9] =
    [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 0, 0], [2, 1, 0], [1, 2, 0], [0, 1, 0], [1, 1, 0]];

/// A quarter of the ring between radii 1 and 2, and in 3D of a pipe.
pub fn ring([r, angle, z]: [f64; 3]) -> [f64; 3] {
    let (sin, cos) = (angle * std::f64::consts::FRAC_PI_2).sin_cos();
    [(1.0 + r) * cos, (1.0 + r) * sin, 3.0 * z]
}

/// Refines the listed cells, or with none listed all.
pub async fn refined(session: &Session, mesh: &MeshInfo, cells: &[u32]) -> MeshInfo {
    let request = CreateMeshRequest {
        refinements: cells.is_empty().into(),
        refine_cells: crate::support::Indices::inline(cells),
        ..CreateMeshRequest::new(Source::Mesh(mesh.id.clone()))
    };
    session.create_mesh(request).await.unwrap()
}
