//! Positions, Jacobians and integrals, worked out plainly from a mesh's nodes.

use sumfac::element::hypercube::{cube, digit};
use sumfac::element::{Matrix, Quadrature, Scratch, Tabulation};
use sumfac::mesh::{CellMaps, Face};

pub type Vector = [f64; 3];

pub fn dot(a: Vector, b: Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn cross(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|d| a[(d + 1) % 3] * b[(d + 2) % 3] - a[(d + 2) % 3] * b[(d + 1) % 3])
}

pub struct Sample {
    pub reference: Vector,
    pub position: Vector,
    pub weight: f64,
    pub determinant: f64,
    /// The gradient of each reference coordinate, times the determinant.
    pub normals: [Vector; 3],
}

/// A cell's map at the points that one rule per direction spans.
pub fn sample(maps: &CellMaps, cell: usize, rules: &[Quadrature]) -> Vec<Sample> {
    let (dim, nodes) = (maps.dim(), maps.elements().line());
    let derivative = |along: usize| {
        let matrix = |(d, rule): (usize, &Quadrature)| {
            (if d == along { Matrix::derivative } else { Matrix::interpolation })(
                nodes,
                &rule.points,
            )
        };
        let matrices: Vec<_> = rules.iter().enumerate().map(matrix).collect();
        Tabulation::of_factors(matrices)
            .apply(&mut Scratch::default(), &maps.cell(cell), dim)
            .to_vec()
    };
    let fields = [0, 1, 2, 3].map(derivative);
    let point = |q: usize| {
        let vector = |field: usize| {
            [0, 1, 2].map(|d| if d < dim { fields[field][q * dim + d] } else { 0.0 })
        };
        let tangents = [0, 1, 2]
            .map(|d| if d < dim { vector(d) } else { [0, 1, 2].map(|k| f64::from(k == d)) });
        let normals = [0, 1, 2].map(|d| cross(tangents[(d + 1) % 3], tangents[(d + 2) % 3]));
        let (mut reference, mut weight, mut rest) = ([0.0; 3], 1.0, q);
        for (x, rule) in reference.iter_mut().zip(rules) {
            (*x, weight) = (
                rule.points[rest % rule.n_points()],
                weight * rule.weights[rest % rule.n_points()],
            );
            rest /= rule.n_points();
        }
        Sample {
            reference,
            position: vector(3),
            weight,
            determinant: dot(tangents[0], normals[0]),
            normals,
        }
    };
    (0..fields[3].len() / dim).map(point).collect()
}

pub fn at(maps: &CellMaps, cell: usize, reference: &[f64]) -> Sample {
    let rules: Vec<_> =
        reference[..maps.dim()].iter().map(|&x| Quadrature::samples(vec![x])).collect();
    sample(maps, cell, &rules).remove(0)
}

pub fn on_face(maps: &CellMaps, face: Face, rule: Quadrature) -> Vec<Sample> {
    let mut rules = vec![rule; maps.dim()];
    rules[usize::from(face.side / 2)] = Quadrature::samples(vec![f64::from(face.side % 2)]);
    sample(maps, face.cell as usize, &rules)
}

pub fn volume_by(maps: &CellMaps, n_points: usize) -> f64 {
    let rules = vec![Quadrature::gauss(n_points); maps.dim()];
    let points = (0..maps.n_cells()).flat_map(|cell| sample(maps, cell, &rules));
    points.map(|point| point.weight * point.determinant).sum()
}

pub fn volume(maps: &CellMaps) -> f64 {
    volume_by(maps, (maps.dim() * maps.degree()).div_ceil(2))
}

pub fn measure(maps: &CellMaps, faces: &[Face]) -> f64 {
    let of_face = |&face: &Face| {
        let size = |normal| dot(normal, normal).sqrt();
        let points = on_face(maps, face, Quadrature::gauss(16));
        points
            .iter()
            .map(|point| point.weight * size(point.normals[usize::from(face.side / 2)]))
            .sum::<f64>()
    };
    faces.iter().map(of_face).sum()
}

/// The value and the reference gradient of each shape function.
pub fn shapes(degree: usize, reference: &[f64]) -> Vec<(f64, Vector)> {
    let nodes = Quadrature::lobatto(degree + 1).points;
    let (values, slopes) =
        (Matrix::interpolation(&nodes, reference), Matrix::derivative(&nodes, reference));
    let product = |i: usize, along: usize| {
        let factor = |d| if d == along { &slopes } else { &values }[(d, digit(i, degree + 1, d))];
        (0..reference.len()).map(factor).product::<f64>()
    };
    let gradient = |i| [0, 1, 2].map(|d| if d < reference.len() { product(i, d) } else { 0.0 });
    (0..cube(degree + 1, reference.len())).map(|i| (product(i, 3), gradient(i))).collect()
}
