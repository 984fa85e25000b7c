//! det J of one cell with its nodes anywhere, as a share of that of the straight cell.

use std::cell::RefCell;

use crate::element::{
    DeterminantBounds, Element, Figure, Gradients, Point, Quadrature, Scratch, determinant,
    difference, dot, padded,
};
use crate::mesh::CellMaps;

/// The tables for all cells of one shape.
pub struct Gauges {
    element: Element,
    /// `[sample][node]`: the gradients of the shape functions where det J is raised. The samples
    /// are dense enough that it dips little between them.
    at_samples: Vec<Vec<Point>>,
    bounds: DeterminantBounds,
    at_bounds: Gradients,
    /// Those of the straight cell, at the points of a small rule.
    straight: Gradients,
    scratch: RefCell<[Scratch; 3]>,
}

impl Gauges {
    pub fn new(element: &Element) -> Self {
        let (reference, degree) = (element.reference(), element.degree());
        let bounds = DeterminantBounds::new(reference, degree);
        // At a pyramid's tip det J depends on the way there, and a lattice has one point for all.
        let points = match reference.figure() {
            Figure::Pyramid => bounds.points.clone(),
            _ => reference.points(&Quadrature::lobatto(bounds.line.len() + 2).points),
        };
        let gradients = |sample| element.at(points.get(sample)).gradients().collect();
        let rule = reference.rule(&Quadrature::gauss(2));
        Self {
            element: element.clone(),
            at_samples: (0..points.count()).map(gradients).collect(),
            at_bounds: element.gradients_at(&bounds.points),
            straight: element.of_degree(1).gradients_at(&rule.point_set()),
            bounds,
            scratch: RefCell::default(),
        }
    }

    pub fn of(&self, maps: &CellMaps, cell: usize) -> Gauge<'_> {
        let dim = maps.dim();
        let corners = self.element.reference().whole().corners();
        let corners: Vec<_> =
            corners.flat_map(|k| maps.corner(cell, k).into_iter().take(dim)).collect();
        let straight = self.determinants(&self.straight, &corners, 1.0);
        let mean = straight.iter().map(|det| det.abs()).sum::<f64>() / straight.len() as f64;
        // A cell that is flat even when straight has only its edges to tell its size.
        let size = maps.edge_lengths(cell).fold(0.0, f64::max).powi(dim as i32);
        Gauge { tables: self, unit: if mean > 1e-12 * size { mean } else { size } }
    }

    fn determinants(&self, gradients: &Gradients, nodes: &[f64], unit: f64) -> Vec<f64> {
        let first = nodes[..self.element.dim()].iter().cycle();
        let relative: Vec<_> = nodes.iter().zip(first).map(|(x, first)| x - first).collect();
        let scratch = &mut self.scratch.borrow_mut();
        gradients
            .tangents(scratch, &relative)
            .iter()
            .map(|along| determinant(along) / unit)
            .collect()
    }
}

/// Its methods take the cell's `[node][coordinate]`.
pub struct Gauge<'a> {
    tables: &'a Gauges,
    /// The mean det J of the straight cell on the corners that the mesh gave it.
    unit: f64,
}

impl Gauge<'_> {
    pub fn dim(&self) -> usize {
        self.tables.element.dim()
    }

    pub fn samples(&self, nodes: &[f64]) -> Vec<f64> {
        let offsets = self.offsets(nodes);
        let sample = |k| determinant(self.tangents(&offsets, k)) / self.unit;
        (0..self.tables.at_samples.len()).map(sample).collect()
    }

    /// The gradient of one of the samples in each node's position.
    pub fn slopes(&self, nodes: &[f64], sample: usize) -> Vec<Point> {
        let cofactors = crate::mesh::cofactors(self.tangents(&self.offsets(nodes), sample));
        let by_axis = [0, 1, 2].map(|axis| cofactors.map(|cofactor| cofactor[axis] / self.unit));
        let gradients = self.tables.at_samples[sample].iter();
        gradients.map(|&gradient| by_axis.map(|row| dot(row, gradient))).collect()
    }

    /// From the first node, so that a cell far from the origin loses no digits.
    fn offsets(&self, nodes: &[f64]) -> Vec<Point> {
        let first = padded(&nodes[..self.dim()]);
        nodes.chunks_exact(self.dim()).map(|node| difference(padded(node), first)).collect()
    }

    /// Missing directions have unit ones.
    fn tangents(&self, offsets: &[Point], sample: usize) -> [Point; 3] {
        let plus = |sum: Point, k: f64, x: &Point| {
            [sum[0] + k * x[0], sum[1] + k * x[1], sum[2] + k * x[2]]
        };
        let [mut a, mut b, mut c] = [[0.0; 3]; 3];
        for (offset, gradient) in offsets.iter().zip(&self.tables.at_samples[sample]) {
            a = plus(a, gradient[0], offset);
            b = plus(b, gradient[1], offset);
            c = plus(c, gradient[2], offset);
        }
        let mut tangents = [a, b, c];
        (self.dim()..3).for_each(|d| tangents[d][d] = 1.0);
        tangents
    }

    /// det J is nowhere below this.
    pub fn margin(&self, nodes: &[f64]) -> f64 {
        let samples = self.tables.determinants(&self.tables.at_bounds, nodes, self.unit);
        let bound = self.tables.bounds.lower_bound(&mut Scratch::default(), &samples);
        // As for a cell with all its corners in one place.
        if bound.is_finite() { bound } else { f64::NEG_INFINITY }
    }
}
