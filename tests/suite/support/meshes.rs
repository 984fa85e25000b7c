//! Small meshes with numberings of their own.

use std::collections::HashMap;

use sumfac::element::Quadrature as Rule;

use super::reference::{Problem, Row, digits, lagrange, shapes};

pub type Map<'a> = &'a dyn Fn([f64; 3]) -> [f64; 3];

pub fn straight(x: [f64; 3]) -> [f64; 3] {
    x
}

pub fn sheared([x, y, z]: [f64; 3]) -> [f64; 3] {
    [1.5 * x + 0.25 * y, y - 0.125 * z + 0.25 * x, 0.75 * z + 0.125 * x]
}

/// Multilinear at geometry degree 1, and truly curved above that.
pub fn wavy([x, y, z]: [f64; 3]) -> [f64; 3] {
    [
        x + 0.07 * (2.0 * x + 1.3 * y + z).sin(),
        y + 0.06 * (1.7 * x * y + z).cos(),
        z + 0.08 * (x + 2.0 * y * z).sin(),
    ]
}

impl Problem {
    /// Cells given by their maps from the reference cell. Nodes in one place get one number, but
    /// only among cells with the same label.
    pub fn from_cells(
        dim: usize,
        degree: usize,
        geometry_degree: usize,
        cells: &[(usize, Map)],
    ) -> Self {
        let grid = |n: usize| {
            let points = Rule::lobatto(n).points;
            (0..n.pow(dim as u32))
                .map(move |index| digits(index, n).map(|i| points[i]))
                .collect::<Vec<_>>()
        };
        let (mut cell_nodes, mut cell_dofs, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        let geometry_nodes = Rule::lobatto(geometry_degree + 1).points;
        let at_nodes: Vec<_> =
            grid(degree + 1).iter().map(|node| shapes(&geometry_nodes, dim, node)).collect();
        for (label, map) in cells {
            let positions: Vec<_> = grid(geometry_degree + 1).into_iter().map(map).collect();
            cell_nodes.extend(positions.iter().flat_map(|position| &position[..dim]));
            for shapes in &at_nodes {
                let coordinate = |d| {
                    shapes
                        .iter()
                        .zip(&positions)
                        .map(|(shape, x): (_, &[f64; 3])| shape[0] * x[d])
                        .sum::<f64>()
                };
                let key: Vec<_> =
                    (0..dim).map(|d| (coordinate(d) * 1e5 + 0.123).round() as i64).collect();
                let next = numbers.len() as u32;
                cell_dofs.push(*numbers.entry((label, key)).or_insert(next));
            }
        }
        Self {
            nodes: Rule::lobatto(degree + 1).points,
            rule: Rule::gauss(degree + 2),
            n_dofs: numbers.len(),
            components: 1,
            interleaved: false,
            periodic: false,
            rows: Vec::new(),
            dim,
            geometry_degree,
            cell_nodes,
            cell_dofs,
        }
    }

    /// The image of the unit box, with its cells in a shuffled order.
    pub fn mapped_box(counts: &[usize], degree: usize, geometry_degree: usize, map: Map) -> Self {
        let [nx, ny, nz] = [0, 1, 2].map(|d| counts.get(d).copied().unwrap_or(1));
        let cell = |index: usize| {
            let at = [index % nx, index / nx % ny, index / nx / ny];
            move |point: [f64; 3]| {
                map(std::array::from_fn(|d| (at[d] as f64 + point[d]) / [nx, ny, nz][d] as f64))
            }
        };
        let mut cells: Vec<_> = (0..nx * ny * nz).map(cell).collect();
        fastrand::Rng::with_seed(7).shuffle(&mut cells);
        let cells: Vec<_> = cells.iter().map(|cell| (0, cell as Map)).collect();
        Self::from_cells(counts.len(), degree, geometry_degree, &cells)
    }

    /// The unit cell, and to its right half-size cells whose nodes on x = 1 hang on it.
    pub fn hanging(dim: usize, degree: usize, n_cells: usize) -> Self {
        let channels = 1 << (dim - 1);
        let corner = |fine: usize| {
            [2 + fine / channels, fine % channels % 2, fine % channels / 2].map(|i| i as f64 / 2.0)
        };
        let fine =
            |fine| move |point: [f64; 3]| std::array::from_fn(|d| corner(fine)[d] + point[d] / 2.0);
        let maps: Vec<_> = (0..n_cells - 1).map(fine).collect();
        let cells: Vec<_> = std::iter::once((0, &straight as Map))
            .chain(maps.iter().map(|map| (1, map as Map)))
            .collect();
        let mut problem = Self::from_cells(dim, degree, 1, &cells);

        let (n, nodes) = (degree + 1, problem.nodes.clone());
        let mut rows = HashMap::new();
        for (fine, map) in maps.iter().enumerate().take(channels) {
            for local in (0..problem.nodes_per_cell()).step_by(n) {
                let position = map(digits(local, n).map(|i| nodes[i]));
                let weight = |coarse| {
                    (1..dim).map(|d| lagrange(&nodes, digits(coarse, n)[d], position[d])).product()
                };
                let on_face = (degree..problem.nodes_per_cell()).step_by(n);
                let columns: Vec<_> =
                    on_face.map(|coarse| (problem.dofs(0)[coarse], weight(coarse))).collect();
                let entry = problem.dofs(1 + fine)[local];
                rows.insert(entry, Row::new(entry, &columns));
            }
        }
        problem.rows = rows.into_values().collect();
        problem
    }

    /// Quadrilaterals that all share the vertex at the origin.
    pub fn fan(n_cells: usize, degree: usize) -> Self {
        let ray = move |k: f64, length: f64| {
            let angle = std::f64::consts::TAU * k / n_cells as f64;
            [length * angle.cos(), length * angle.sin()]
        };
        let cell = |k: usize| {
            let [a, b, c] =
                [ray(k as f64, 1.0), ray(k as f64 + 1.0, 1.0), ray(k as f64 + 0.5, 1.5)];
            move |[s, t, _]: [f64; 3]| {
                let at = |d: usize| s * (1.0 - t) * a[d] + (1.0 - s) * t * b[d] + s * t * c[d];
                [at(0), at(1), 0.0]
            }
        };
        let cells: Vec<_> = (0..n_cells).map(cell).collect();
        Self::from_cells(
            2,
            degree,
            1,
            &cells.iter().map(|cell| (0, cell as Map)).collect::<Vec<_>>(),
        )
    }
}
