//! Unit squares and cubes of every shape, whose cells come in any order and orientation.

use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub enum Family {
    Of(CellShape),
    /// Triangles and quadrilaterals, or all four solids.
    Mixed(usize),
}

pub const FAMILIES: [Family; 6] = [
    Family::Of(CellShape::Triangle),
    Family::Of(CellShape::Tetrahedron),
    Family::Of(CellShape::Prism),
    Family::Of(CellShape::Pyramid),
    Family::Mixed(2),
    Family::Mixed(3),
];

type Cell = (CellShape, Vec<u32>);

impl Family {
    pub fn dim(self) -> usize {
        match self {
            Self::Of(CellShape::Triangle) | Self::Mixed(2) => 2,
            _ => 3,
        }
    }

    pub fn max_degree(self) -> u32 {
        match self {
            Self::Of(CellShape::Prism | CellShape::Pyramid) | Self::Mixed(3) => 6,
            _ => 8,
        }
    }

    /// Whether the faces across a direction are two triangles, at `x` along the cube.
    fn splits(self, direction: usize, x: f64) -> bool {
        match self {
            Self::Of(CellShape::Prism) => direction == 2,
            Self::Of(shape) => shape != CellShape::Pyramid,
            Self::Mixed(_) => x > if direction == 2 { 0.34 } else { 0.7 },
        }
    }

    /// Those in one box of a lattice. `corners` has x fastest, and then the centre.
    fn cells(self, corners: &[u32], x: [f64; 2]) -> Vec<Cell> {
        let cell = |shape, picks: &[usize]| (shape, picks.iter().map(|&k| corners[k]).collect());
        let splits = |direction: usize, end: usize| {
            self.splits(direction, if direction == 0 { x[end] } else { x[0].midpoint(x[1]) })
        };
        if self.dim() == 2 && splits(2, 0) {
            return vec![
                cell(CellShape::Triangle, &[0, 1, 3]),
                cell(CellShape::Triangle, &[0, 3, 2]),
            ];
        } else if self.dim() == 2 {
            return vec![cell(CellShape::Quadrilateral, &[0, 1, 2, 3])];
        } else if !splits(2, 0) && matches!(self, Self::Mixed(_)) {
            return vec![cell(CellShape::Hexahedron, &[0, 1, 2, 3, 4, 5, 6, 7])];
        } else if splits(2, 0) && !splits(0, 1) {
            return [[0, 1, 3, 4, 5, 7], [0, 3, 2, 4, 7, 6]]
                .map(|own| cell(CellShape::Prism, &own))
                .into();
        }
        let on_face = |(direction, end): (usize, usize)| {
            let own: Vec<_> = (0..8).filter(|corner| corner >> direction & 1 == end).collect();
            let [a, b, c, d] = own[..] else { unreachable!() };
            match splits(direction, end) {
                true => [[a, b, d, 8], [a, d, c, 8]]
                    .map(|own| cell(CellShape::Tetrahedron, &own))
                    .into(),
                false => vec![cell(CellShape::Pyramid, &[a, b, c, d, 8])],
            }
        };
        (0..6).map(|side| (side / 2, side % 2)).flat_map(on_face).collect()
    }

    /// With `n` boxes along each side, whose inner vertices are moved by up to `distortion` of one.
    pub fn mesh(self, n: usize, distortion: f64) -> VertexMesh {
        let (dim, mut random) = (self.dim(), fastrand::Rng::with_seed(n as u64));
        let steps = |k: usize, base: usize| (0..dim as u32).map(move |d| k / base.pow(d) % base);
        let mut places: Vec<Vec<f64>> = Vec::new();
        for vertex in 0..(n + 1).pow(dim as u32) {
            let mut shift =
                |step| if step % n == 0 { 0.0 } else { distortion * (2.0 * random.f64() - 1.0) };
            places.push(
                steps(vertex, n + 1).map(|step| (step as f64 + shift(step)) / n as f64).collect(),
            );
        }
        let mut cells = Vec::new();
        for index in 0..n.pow(dim as u32) {
            let vertex = |corner| {
                let place: Vec<_> =
                    steps(index, n).zip(steps(corner, 2)).map(|(a, b)| a + b).collect();
                place.iter().rfold(0, |vertex, step| vertex * (n + 1) + step) as u32
            };
            let corners: Vec<_> = (0..1 << dim).map(vertex).chain([places.len() as u32]).collect();
            places.push(steps(index, n).map(|step| (step as f64 + 0.5) / n as f64).collect());
            cells.extend(
                self.cells(&corners, [0, 1].map(|end| (index % n + end) as f64 / n as f64)),
            );
        }
        random.shuffle(&mut cells);
        let mut numbers: Vec<_> = (0..places.len() as u32).collect();
        random.shuffle(&mut numbers);
        let mut vertices = vec![Vec::new(); places.len()];
        numbers.iter().zip(places).for_each(|(&number, place)| vertices[number as usize] = place);
        let corners = cells.iter().flat_map(|cell| turned(cell, &mut random));
        VertexMesh {
            dim: dim as u32,
            vertices: Reals::inline(vertices.concat()),
            cells: Indices::inline(
                corners.map(|vertex| numbers[vertex as usize]).collect::<Vec<_>>(),
            ),
            shapes: Indices::inline(cells.iter().map(|cell| cell.0 as u32).collect::<Vec<_>>()),
            ..Default::default()
        }
    }

    pub async fn straight(self, session: &Session, n: usize) -> MeshInfo {
        session.create_mesh(CreateMeshRequest::new(self.mesh(n, 0.12))).await.unwrap()
    }

    /// Quadratic cells on a lattice that has been bent where x is above `from`. The outline stays.
    pub async fn curved(self, session: &Session, n: usize, from: f64) -> MeshInfo {
        let mesh = session.create_mesh(CreateMeshRequest::new(self.mesh(n, 0.0))).await.unwrap();
        let setup = session.setup(CreateSetupRequest::new(&mesh, 2)).await;
        let [across, direction] =
            [["1", "[1, -0.7]"], ["sin(pi * z)", "[1, -0.7, 0.5]"]][self.dim() - 2];
        let wave = format!("max(x - {from}, 0) * sin(pi * x) * sin(pi * y) * {across}");
        let positions =
            session.interpolate(&setup, &format!("position + 0.15 * {wave} * {direction}")).await;
        let moved = MovedMesh { setup: setup.id, positions: Reals::inline(positions) };
        session.create_mesh(CreateMeshRequest::new(moved)).await.unwrap()
    }
}

/// The cell's corners after one of its symmetries.
fn turned((shape, corners): &Cell, random: &mut fastrand::Rng) -> Vec<u32> {
    let mut order: Vec<_> = (0..corners.len()).collect();
    match shape {
        CellShape::Triangle | CellShape::Tetrahedron => random.shuffle(&mut order),
        CellShape::Prism => {
            let (mut triangle, flip) = ([0, 1, 2], random.usize(..2));
            random.shuffle(&mut triangle);
            order.iter_mut().for_each(|k| *k = triangle[*k % 3] + 3 * ((*k / 3) ^ flip));
        }
        _ => {
            let n_moved = if corners.len() == 8 { 8 } else { 4 };
            let (flips, swaps) = (random.usize(..n_moved), random.bool());
            let swapped = |k: usize| if swaps && matches!(k % 4, 1 | 2) { k ^ 3 } else { k };
            order[..n_moved].iter_mut().for_each(|k| *k = swapped(*k) ^ flips);
        }
    }
    order.into_iter().map(|k| corners[k]).collect()
}
