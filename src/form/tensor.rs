//! Scalars, vectors and matrices of graph nodes.

use std::fmt;

use super::{Graph, Node};
use crate::error::{Error, Result};

/// The longest vector, and the most rows or columns of a matrix.
pub const MAX_EXTENT: usize = 9;

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// Empty for a scalar, the length of a vector, or a matrix's rows and columns.
    pub shape: Vec<usize>,
    /// Row by row.
    pub entries: Vec<Node>,
}

impl Tensor {
    pub fn scalar(node: Node) -> Self {
        Self { shape: Vec::new(), entries: vec![node] }
    }

    pub fn from_fn(shape: &[usize], entry: impl FnMut(usize) -> Node) -> Self {
        Self { shape: shape.to_vec(), entries: (0..shape.iter().product()).map(entry).collect() }
    }

    pub fn matrix(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> Node) -> Self {
        Self::from_fn(&[rows, columns], |k| entry(k / columns, k % columns))
    }

    pub fn identity(n: usize) -> Self {
        Self::matrix(n, n, |row, column| if row == column { Node::ONE } else { Node::ZERO })
    }

    /// The shape of a field's value: a scalar unless it has several components.
    pub fn field_shape(components: usize) -> Vec<usize> {
        if components == 1 { Vec::new() } else { vec![components] }
    }

    pub fn as_scalar(&self) -> Option<Node> {
        self.shape.is_empty().then(|| self.entries[0])
    }

    /// Whether this has the given shape, extents of one aside.
    pub fn fits(&self, shape: &[usize]) -> bool {
        self.shape.iter().filter(|&&n| n > 1).eq(shape.iter().filter(|&&n| n > 1))
    }

    /// This in the first of `shapes` that it fits, or a complaint. A plain zero fits any.
    pub fn fitted(self, shapes: &[&[usize]]) -> Result<Self, String> {
        if self.as_scalar() == Some(Node::ZERO) {
            return Ok(Self::from_fn(shapes[0], |_| Node::ZERO));
        }
        let Some(shape) = shapes.iter().find(|shape| self.fits(shape)) else {
            let allowed: Vec<_> = shapes.iter().map(|shape| ShapeName(shape).to_string()).collect();
            return Err(format!("is {self}; it must be {}", allowed.join(" or ")));
        };
        Ok(Self { shape: shape.to_vec(), ..self })
    }

    /// Likewise for the value of a request's field.
    pub fn shaped(self, field: &str, shapes: &[&[usize]]) -> Result<Self> {
        self.fitted(shapes).map_err(|complaint| Error::about(field, complaint))
    }

    /// The entries as a vector of three, filled up with zeros: ParaView takes no others.
    pub fn as_triple(&self) -> Self {
        Self::from_fn(&[3], |k| self.entries.get(k).copied().unwrap_or(Node::ZERO))
    }

    /// An entry of a matrix.
    pub fn at(&self, row: usize, column: usize) -> Node {
        self.entries[row * self.shape[1] + column]
    }

    pub fn map(&self, f: impl Fn(Node) -> Node) -> Self {
        Self::from_fn(&self.shape, |k| f(self.entries[k]))
    }

    pub fn zip(&self, other: &Self, f: impl Fn(Node, Node) -> Node) -> Self {
        Self::from_fn(&self.shape, |k| f(self.entries[k], other.entries[k]))
    }

    pub fn transposed(&self) -> Self {
        Self::matrix(self.shape[1], self.shape[0], |row, column| self.at(column, row))
    }

    pub fn scaled(&self, graph: &Graph, factor: Node) -> Self {
        self.map(|entry| graph.mul(factor, entry))
    }

    pub fn plus(&self, graph: &Graph, other: &Self) -> Self {
        self.zip(other, |a, b| graph.add(a, b))
    }

    pub fn minus(&self, graph: &Graph, other: &Self) -> Self {
        self.zip(other, |a, b| graph.sub(a, b))
    }

    /// Of two vectors of three.
    pub fn cross(&self, graph: &Graph, other: &Self) -> Self {
        let product = |i: usize, j: usize| graph.mul(self.entries[i % 3], other.entries[j % 3]);
        Self::from_fn(&[3], |i| graph.sub(product(i + 1, i + 2), product(i + 2, i + 1)))
    }

    /// A square matrix less its mean along the diagonal.
    pub fn deviator(&self, graph: &Graph) -> Self {
        let n = self.shape[0];
        let mean = graph.scale(1.0 / n as f64, self.trace(graph));
        self.minus(graph, &Self::identity(n).scaled(graph, mean))
    }

    pub fn symmetric_part(&self, graph: &Graph) -> Self {
        let mean = |a, b| if a == b { a } else { graph.scale(0.5, graph.add(a, b)) };
        self.zip(&self.transposed(), mean)
    }

    pub fn trace(&self, graph: &Graph) -> Node {
        graph.sum((0..self.shape[0]).map(|i| self.at(i, i)))
    }

    /// Sums over the last index of this and the first of `other`, which must be as long.
    pub fn contract(&self, graph: &Graph, other: &Self) -> Self {
        let (n, width) = (other.shape[0], other.entries.len() / other.shape[0]);
        let shape = [&self.shape[..self.shape.len() - 1], &other.shape[1..]].concat();
        Self::from_fn(&shape, |k| {
            graph
                .dot(n, |i| (self.entries[k / width * n + i], other.entries[i * width + k % width]))
        })
    }

    /// The sum of the products of matching entries.
    pub fn inner(&self, graph: &Graph, other: &Self) -> Node {
        graph.dot(self.entries.len(), |k| (self.entries[k], other.entries[k]))
    }

    /// The inverse times the determinant, of a square matrix with up to three rows.
    pub fn adjugate(&self, graph: &Graph) -> Self {
        let n = self.shape[0];
        let cyclic = |row: usize, column: usize| self.at(row % n, column % n);
        Self::matrix(n, n, |m, r| match n {
            1 => Node::ONE,
            2 if m == r => cyclic(r + 1, m + 1),
            2 => graph.neg(cyclic(r + 1, m + 1)),
            _ => graph.sub(
                graph.mul(cyclic(r + 1, m + 1), cyclic(r + 2, m + 2)),
                graph.mul(cyclic(r + 1, m + 2), cyclic(r + 2, m + 1)),
            ),
        })
    }

    pub fn determinant(&self, graph: &Graph) -> Node {
        let adjugate = self.adjugate(graph);
        graph.dot(self.shape[0], |r| (adjugate.at(0, r), self.at(r, 0)))
    }
}

/// Names a shape in an error message.
pub struct ShapeName<'a>(pub &'a [usize]);

impl fmt::Display for ShapeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [] => write!(f, "a scalar"),
            [length] => write!(f, "a vector of {length}"),
            [rows, columns, ..] => write!(f, "a {rows} by {columns} matrix"),
        }
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        ShapeName(&self.shape).fmt(f)
    }
}
