//! Operators assembled in the plainest way, sharing no code with the server but its 1D rules.

use std::collections::BTreeMap;
use std::rc::Rc;

use sumfac::element::Quadrature as Rule;

use super::*;

/// `x[entry] = sum(weight * x[column]) + value`
#[derive(Clone, Debug)]
pub struct Row {
    pub entry: u32,
    pub columns: Vec<(u32, f64)>,
    pub value: f64,
}

impl Row {
    pub fn new(entry: u32, columns: &[(u32, f64)]) -> Self {
        Self { entry, columns: columns.into(), value: 0.0 }
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub dim: usize,
    pub nodes: Vec<f64>,
    pub rule: Rule,
    pub geometry_degree: usize,
    pub cell_nodes: Vec<f64>,
    pub cell_dofs: Vec<u32>,
    pub n_dofs: usize,
    pub components: usize,
    pub interleaved: bool,
    pub periodic: bool,
    pub rows: Vec<Row>,
}

/// A form at a position: how much slot `j` of component `d` of u is tested against slot `i` of
/// component `c` of v, given `(c, i)` and `(d, j)`. Slot 0 is the value, the rest the gradient.
pub type PointForm<'a> = &'a dyn Fn(&[f64; 3], (usize, usize), (usize, usize)) -> f64;

/// The point form of `helmholtz("1", "1")`.
pub fn unit_helmholtz(_: &[f64; 3], test: (usize, usize), trial: (usize, usize)) -> f64 {
    f64::from(test == trial)
}

pub fn lagrange(nodes: &[f64], i: usize, x: f64) -> f64 {
    (0..nodes.len()).filter(|&j| j != i).map(|j| (x - nodes[j]) / (nodes[i] - nodes[j])).product()
}

pub fn lagrange_slope(nodes: &[f64], i: usize, x: f64) -> f64 {
    let term = |k: usize| {
        let others = (0..nodes.len()).filter(|&j| j != i && j != k);
        others.map(|j| (x - nodes[j]) / (nodes[i] - nodes[j])).product::<f64>()
            / (nodes[i] - nodes[k])
    };
    (0..nodes.len()).filter(|&k| k != i).map(term).sum()
}

pub fn digits(index: usize, n: usize) -> [usize; 3] {
    [index % n, index / n % n, index / n / n]
}

/// Every tensor-product shape function at a point: its value and its reference derivatives.
pub fn shapes(nodes: &[f64], dim: usize, point: &[f64; 3]) -> Vec<[f64; 4]> {
    let shape = |index| {
        let at = digits(index, nodes.len());
        let factor = |slot, d: usize| if slot == 1 + d { lagrange_slope } else { lagrange }(nodes, at[d], point[d]);
        std::array::from_fn(|slot| {
            if slot > dim { 0.0 } else { (0..dim).map(|d| factor(slot, d)).product() }
        })
    };
    (0..nodes.len().pow(dim as u32)).map(shape).collect()
}

pub struct Point {
    pub position: [f64; 3],
    /// The weight times det J.
    pub measure: f64,
    /// Each shape function's value and physical gradient.
    pub shapes: Vec<[f64; 4]>,
}

impl Problem {
    pub fn nodes_per_cell(&self) -> usize {
        self.nodes.len().pow(self.dim as u32)
    }

    pub fn n_cells(&self) -> usize {
        self.cell_dofs.len() / self.nodes_per_cell()
    }

    pub fn length(&self) -> usize {
        self.n_dofs * self.components
    }

    pub fn dofs(&self, cell: usize) -> &[u32] {
        &self.cell_dofs[cell * self.nodes_per_cell()..][..self.nodes_per_cell()]
    }

    pub fn entry(&self, node: u32, component: usize) -> usize {
        if self.interleaved {
            node as usize * self.components + component
        } else {
            component * self.n_dofs + node as usize
        }
    }

    pub fn mesh(&self) -> CellMesh {
        CellMesh {
            dim: self.dim as u32,
            geometry_degree: self.geometry_degree as u32,
            cell_nodes: Reals::inline(&self.cell_nodes[..]),
            cell_dofs: Indices::inline(&self.cell_dofs[..]),
            n_dofs: self.n_dofs as u64,
            periodic: self.periodic,
            ..Default::default()
        }
    }

    pub fn request(&self, assembly: Assembly) -> CreateSetupRequest {
        let column_of = |row: &Row| row.columns.clone();
        let (columns, weights): (Vec<_>, Vec<_>) = self.rows.iter().flat_map(column_of).unzip();
        let mut offsets = vec![0];
        self.rows
            .iter()
            .for_each(|row| offsets.push(offsets.last().unwrap() + row.columns.len() as u32));
        let Rule { points, weights: rule_weights, .. } = self.rule.clone();
        CreateSetupRequest {
            basis_nodes: self.nodes.clone(),
            quadrature: Some(Quadrature { points, weights: rule_weights, ..Default::default() }),
            constraints: Some(Constraints {
                dofs: Indices::inline(self.rows.iter().map(|row| row.entry).collect::<Vec<_>>()),
                offsets: Indices::inline(offsets),
                columns: Indices::inline(columns),
                weights: Reals::inline(weights),
                inhomogeneities: Reals::inline(
                    self.rows.iter().map(|row| row.value).collect::<Vec<_>>(),
                ),
            }),
            components: self.components as u32,
            interleaved: self.interleaved,
            assembly: assembly.into(),
            ..CreateSetupRequest::new(self.mesh(), self.nodes.len() as u32 - 1)
        }
    }

    pub fn points(&self, cell: usize) -> Vec<Point> {
        let (dim, n) = (self.dim, self.rule.n_points());
        let geometry_nodes = Rule::lobatto(self.geometry_degree + 1).points;
        let per_cell = self.cell_nodes.len() / self.n_cells();
        let cell_nodes = &self.cell_nodes[cell * per_cell..][..per_cell];
        let point = |q| {
            let at = digits(q, n);
            let reference = at.map(|i| self.rule.points[i]);
            let mut position = [0.0; 3];
            let mut jacobian: [[f64; 3]; 3] =
                std::array::from_fn(|r| std::array::from_fn(|m| f64::from(r == m && r >= dim)));
            for (shape, node) in
                shapes(&geometry_nodes, dim, &reference).iter().zip(cell_nodes.chunks(dim))
            {
                for r in 0..dim {
                    position[r] += shape[0] * node[r];
                    (0..dim)
                        .for_each(|m| jacobian[r][m] += shape[1 + m] * (node[r] - cell_nodes[r]));
                }
            }
            let j = |r: usize, m: usize| jacobian[r % 3][m % 3];
            let cofactor = |r: usize, m: usize| {
                j(r + 1, m + 1) * j(r + 2, m + 2) - j(r + 1, m + 2) * j(r + 2, m + 1)
            };
            let det: f64 = (0..3).map(|m| j(0, m) * cofactor(0, m)).sum();
            let physical = |shape: [f64; 4]| {
                let slope = |r| (0..3).map(|m| cofactor(r, m) * shape[1 + m]).sum::<f64>() / det;
                [shape[0], slope(0), slope(1), slope(2)]
            };
            let weight: f64 = at[..dim].iter().map(|&i| self.rule.weights[i]).product();
            let shapes = shapes(&self.nodes, dim, &reference).into_iter().map(physical).collect();
            Point { position, measure: weight * det, shapes }
        };
        (0..n.pow(dim as u32)).map(point).collect()
    }

    /// Row by row, with the components in blocks.
    pub fn cell_matrix(&self, cell: usize, form: PointForm) -> Vec<f64> {
        let (nodes, slots) = (self.nodes_per_cell(), self.dim + 1);
        let size = nodes * self.components;
        let mut matrix = vec![0.0; size * size];
        let parts = || (0..self.components * slots).map(|k| (k / slots, k % slots));
        for point in self.points(cell) {
            for (test, trial) in parts().flat_map(|test| parts().map(move |trial| (test, trial))) {
                let factor = point.measure * form(&point.position, test, trial);
                for (a, v) in point.shapes.iter().enumerate().filter(|_| factor != 0.0) {
                    let row = &mut matrix[(test.0 * nodes + a) * size + trial.0 * nodes..];
                    row.iter_mut()
                        .zip(&point.shapes)
                        .for_each(|(entry, u)| *entry += factor * v[test.1] * u[trial.1]);
                }
            }
        }
        matrix
    }

    /// Row `entry` of C, and that of g.
    pub fn resolved(&self, entry: usize, rows: &BTreeMap<usize, &Row>) -> (Vec<(usize, f64)>, f64) {
        let Some(row) = rows.get(&entry) else { return (vec![(entry, 1.0)], 0.0) };
        let (mut columns, mut value) = (Vec::new(), row.value);
        for &(column, weight) in &row.columns {
            let (inner, inner_value) = self.resolved(column as usize, rows);
            columns.extend(inner.into_iter().map(|(column, w)| (column, weight * w)));
            value += weight * inner_value;
        }
        (columns, value)
    }

    pub fn assemble(&self, form: PointForm) -> Assembled {
        self.assemble_cells(|cell| Rc::new(self.cell_matrix(cell, form)))
    }

    pub fn assemble_cells(&self, matrix: impl Fn(usize) -> Rc<Vec<f64>>) -> Assembled {
        let rows: BTreeMap<_, _> = self.rows.iter().map(|row| (row.entry as usize, row)).collect();
        let entries = |cell| {
            (0..self.components)
                .flat_map(move |c| self.dofs(cell).iter().map(move |&node| self.entry(node, c)))
        };
        let (c, g) = (0..self.length()).map(|entry| self.resolved(entry, &rows)).unzip();
        Assembled {
            cells: (0..self.n_cells())
                .map(|cell| (entries(cell).collect(), matrix(cell)))
                .collect(),
            constrained: rows.into_keys().collect(),
            c,
            g,
        }
    }
}

/// A as dense cell matrices with their entries' numbers, and C as rows.
pub struct Assembled {
    cells: Vec<(Vec<usize>, Rc<Vec<f64>>)>,
    c: Vec<Vec<(usize, f64)>>,
    pub g: Vec<f64>,
    pub constrained: Vec<usize>,
}

impl Assembled {
    pub fn c_times(&self, x: &[f64]) -> Vec<f64> {
        self.c
            .iter()
            .map(|row| row.iter().map(|&(column, weight)| weight * x[column]).sum())
            .collect()
    }

    pub fn c_transposed_times(&self, x: &[f64]) -> Vec<f64> {
        let mut y = vec![0.0; x.len()];
        for (row, x) in self.c.iter().zip(x) {
            row.iter().for_each(|&(column, weight)| y[column] += weight * x);
        }
        y
    }

    pub fn a_times(&self, x: &[f64], transpose: bool) -> Vec<f64> {
        let mut y = vec![0.0; x.len()];
        for (entries, matrix) in &self.cells {
            for (&i, row) in entries.iter().zip(matrix.chunks(entries.len())) {
                if transpose {
                    entries.iter().zip(row).for_each(|(&j, a)| y[j] += a * x[i])
                } else {
                    y[i] += entries.iter().zip(row).map(|(&j, a)| a * x[j]).sum::<f64>()
                }
            }
        }
        y
    }

    pub fn apply(&self, x: &[f64], transpose: bool) -> Vec<f64> {
        let mut y = self.c_transposed_times(&self.a_times(&self.c_times(x), transpose));
        self.constrained.iter().for_each(|&row| y[row] = x[row]);
        y
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.c.len()];
        for (entries, matrix) in &self.cells {
            let mut columns = BTreeMap::<usize, Vec<_>>::new();
            for (a, &entry) in entries.iter().enumerate() {
                self.c[entry]
                    .iter()
                    .for_each(|&(j, weight)| columns.entry(j).or_default().push((a, weight)));
            }
            for (j, column) in columns {
                for (&(a, v), &(b, w)) in
                    column.iter().flat_map(|a| column.iter().map(move |b| (a, b)))
                {
                    diagonal[j] += v * matrix[a * entries.len() + b] * w;
                }
            }
        }
        self.constrained.iter().for_each(|&row| diagonal[row] = 1.0);
        diagonal
    }

    /// Compares an operator's apply and diagonal, both written over NaN.
    pub async fn check(&self, session: &Session, operator: &OperatorInfo, what: impl Debug) {
        let x = noise(self.c.len(), 1);
        let (y, diagonal) = apply_and_diagonal(session, operator, &x).await;
        self.assert_equal(y, self.apply(&x, false), (&what, "apply"));
        self.assert_equal(diagonal, self.diagonal(), (&what, "diagonal"));
    }

    /// The constrained rows exactly, and the rest to 1e-12 of their own largest.
    #[track_caller]
    pub fn assert_equal(&self, mut found: Vec<f64>, mut expected: Vec<f64>, what: impl Debug) {
        for &row in &self.constrained {
            assert_eq!(
                std::mem::take(&mut found[row]),
                std::mem::take(&mut expected[row]),
                "{what:?}, row {row}"
            );
        }
        assert_close(&found, &expected, 1e-12, what);
    }
}

/// Both go into a resident vector that was full of NaN.
pub async fn apply_and_diagonal(
    session: &Session,
    operator: &OperatorInfo,
    x: &[f64],
) -> (Vec<f64>, Vec<f64>) {
    let over_nan = async |task: Task| {
        let y = session.upload(&vec![f64::NAN; x.len()]).await.unwrap();
        session.run(task.output_array(&y)).await.unwrap();
        let values = session.download(&y).await.unwrap();
        session.delete(&y).await.unwrap();
        values
    };
    let y = over_nan(Task::new(ApplyStep::new(&operator.id)).input(x)).await;
    (y, over_nan(Task::new(DiagonalStep { operator: operator.id.clone() })).await)
}
