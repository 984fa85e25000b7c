//! A material's own directions, from the constant `axes`. Where that is zero they are x, y and z.

use super::{Limit, MaterialPoint};
use crate::form::{Binary, Graph, Node, Tensor, Unary};

/// Directions typed with three digits are at right angles to within this cosine.
const MOST_COSINE: f64 = 2e-3;

/// The given directions, as vectors of three.
fn given(point: &MaterialPoint) -> Option<Vec<Tensor>> {
    let row = |entries: &[Node]| Tensor::from_fn(&[entries.len()], |k| entries[k]).as_triple();
    Some(point.values.get("axes")?.entries.chunks(point.scope.dim).map(row).collect())
}

fn unit(graph: &Graph, vector: &Tensor, otherwise: usize) -> Tensor {
    let length = graph.unary(Unary::Sqrt, vector.inner(graph, vector));
    Tensor::from_fn(&[3], |k| {
        let along = if k == otherwise { Node::ONE } else { Node::ZERO };
        graph.select(length, graph.div(vector.entries[k], length), along)
    })
}

/// The rotation whose rows are the material's directions, if it has any.
pub(super) fn rotation(point: &MaterialPoint) -> Option<Tensor> {
    let (graph, given) = (point.graph(), given(point)?);
    let first = unit(graph, &given[0], 0);
    let third = match point.scope.dim {
        3 => unit(graph, &first.cross(graph, &given[1]), 2),
        _ => Tensor::from_fn(&[3], |k| if k == 2 { Node::ONE } else { Node::ZERO }),
    };
    let second = third.cross(graph, &first);
    Some(Tensor {
        shape: vec![3, 3],
        entries: [first.entries, second.entries, third.entries].concat(),
    })
}

/// `rotation^T matrix rotation`, for a matrix of any size along the material's directions.
pub(super) fn to_global(graph: &Graph, rotation: &Tensor, matrix: &Tensor) -> Tensor {
    let n = matrix.shape[0];
    let rotation = Tensor::matrix(n, n, |i, j| rotation.at(i, j));
    rotation.transposed().contract(graph, &matrix.contract(graph, &rotation))
}

pub(super) fn limit(point: &MaterialPoint) -> Option<Limit> {
    let (graph, given) = (point.graph(), given(point)?);
    let squares: Vec<_> = given.iter().map(|row| row.inner(graph, row)).collect();
    let is_positive = |value| graph.binary(Binary::Less, Node::ZERO, value);
    let mut holds = Node::ONE;
    for &needed in &squares[..(point.scope.dim - 1).max(1)] {
        holds = graph.mul(holds, is_positive(needed));
    }
    for (i, j) in (0..given.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let product = given[i].inner(graph, &given[j]);
        let most = graph.scale(MOST_COSINE.powi(2), graph.mul(squares[i], squares[j]));
        holds =
            graph.mul(holds, graph.binary(Binary::LessOrEqual, graph.mul(product, product), most));
    }
    let holds = graph.select(graph.sum(squares), holds, Node::ONE);
    Some(Limit::holding("axes", holds, "a list of directions at right angles"))
}
