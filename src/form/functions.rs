//! The operators and functions of the expression language, on scalars, vectors and matrices.
//! An error here is a sentence; the parser adds the place.

use super::{Binary, Graph, Leaf, Node, Op, Rate, Scope, Tensor, Unary};

type Outcome = Result<Tensor, String>;

const TENSOR_FUNCTIONS: &str =
    "grad, div, dot, inner, outer, cross, norm, tr, det, inv, transpose, sym";

pub fn infix(scope: &Scope, sign: &str, a: &Tensor, b: &Tensor) -> Outcome {
    let graph = scope.graph;
    let compare = |op, a, b| {
        let fault = graph.add(nan_of(scope, a), nan_of(scope, b));
        Ok(Tensor::scalar(graph.add(graph.binary(op, a, b), fault)))
    };
    match (sign, a.as_scalar(), b.as_scalar()) {
        ("+", ..) if a.shape == b.shape => Ok(a.zip(b, |a, b| graph.add(a, b))),
        ("-", ..) if a.shape == b.shape => Ok(a.zip(b, |a, b| graph.sub(a, b))),
        ("*", Some(factor), _) => Ok(b.map(|entry| graph.mul(factor, entry))),
        ("*", _, Some(factor)) => Ok(a.map(|entry| graph.mul(entry, factor))),
        ("*", ..) if a.shape.len() + b.shape.len() == 2 => {
            Err("two vectors have no product with *; use dot, outer or cross".into())
        }
        ("*", ..) if a.shape.last() == b.shape.first() => Ok(a.contract(graph, b)),
        ("*", ..) if let Some([a, b]) = in_plane(scope, a, b) => Ok(a.contract(graph, &b)),
        ("/", _, Some(divisor)) => Ok(a.map(|entry| graph.div(entry, divisor))),
        ("^", Some(a), Some(b)) => Ok(Tensor::scalar(graph.binary(Binary::Power, a, b))),
        ("<", Some(a), Some(b)) | (">", Some(b), Some(a)) => compare(Binary::Less, a, b),
        ("<=", Some(a), Some(b)) | (">=", Some(b), Some(a)) => compare(Binary::LessOrEqual, a, b),
        _ => Err(format!("{sign} cannot combine {a} with {b}")),
    }
}

/// The factors of such a product as `stress * normal` in a 2D model, whose tensors are 3 by 3: the
/// matrix acts through its part in the plane.
fn in_plane(scope: &Scope, a: &Tensor, b: &Tensor) -> Option<[Tensor; 2]> {
    let dim = scope.dim;
    let part = |matrix: &Tensor| Tensor::matrix(dim, dim, |row, column| matrix.at(row, column));
    scope.vocabulary.as_ref()?;
    match (&a.shape[..], &b.shape[..]) {
        ([3, 3], &[length]) if length == dim => Some([part(a), b.clone()]),
        (&[length], [3, 3]) if length == dim => Some([a.clone(), part(b)]),
        _ => None,
    }
}

/// NaN where the node is NaN, and elsewhere zero. A comparison or a test would hide the NaN.
fn nan_of(scope: &Scope, node: Node) -> Node {
    let graph = scope.graph;
    let is_number = |node| match graph.op(node) {
        Op::Constant(bits) => f64::from_bits(bits).is_finite(),
        Op::Leaf(leaf) => matches!(leaf, Leaf::Position(_) | Leaf::Parameter(_)),
        Op::Binary(op, ..) => matches!(op, Binary::Less | Binary::LessOrEqual),
        _ => false,
    };
    // Looking through what cannot make a NaN lets many tests of one value share their check.
    match graph.op(node) {
        _ if !scope.passes_on_nan || is_number(node) => Node::ZERO,
        Op::Unary(Unary::Negate | Unary::Abs, a) => nan_of(scope, a),
        Op::Binary(Binary::Add | Binary::Subtract, a, b) if is_number(a) => nan_of(scope, b),
        Op::Binary(Binary::Add | Binary::Subtract, a, b) if is_number(b) => nan_of(scope, a),
        _ => {
            let is_ordered = graph.binary(Binary::LessOrEqual, node, node);
            graph.select(is_ordered, Node::ZERO, graph.constant(f64::NAN))
        }
    }
}

pub fn call(scope: &Scope, name: &str, arguments: &[Tensor]) -> Outcome {
    let Scope { graph, dim, .. } = *scope;
    let unary = Unary::CALLABLE.into_iter().find(|op| op.name() == name);
    let binary = match name {
        "min" => Some(Binary::Min),
        "max" => Some(Binary::Max),
        "pow" => Some(Binary::Power),
        "atan2" => Some(Binary::Atan2),
        _ => None,
    };
    let scalars: Option<Vec<_>> = arguments.iter().map(Tensor::as_scalar).collect();
    let square = |a: &Tensor| matches!(a.shape[..], [rows, columns] if rows == columns);
    let invertible = |a: &Tensor| square(a) && a.shape[0] <= 3;
    Ok(match (name, arguments, unary, binary, scalars.as_deref()) {
        (_, _, Some(op), _, Some(&[a])) => Tensor::scalar(graph.unary(op, a)),
        (_, _, _, Some(op), Some(&[a, b])) => Tensor::scalar(graph.binary(op, a, b)),
        ("if", [test, a, b], ..) if test.shape.is_empty() && a.shape == b.shape => {
            // A factor, which keeps a linear form linear.
            let one_or_nan = graph.add(Node::ONE, nan_of(scope, test.entries[0]));
            a.zip(b, |a, b| graph.mul(one_or_nan, graph.select(test.entries[0], a, b)))
        }
        ("isfinite", .., Some(&[a])) => {
            let infinity = graph.constant(f64::INFINITY);
            Tensor::scalar(graph.binary(Binary::Less, graph.unary(Unary::Abs, a), infinity))
        }
        ("grad", [a], ..) if a.shape.len() < 2 => gradient(scope, a)?,
        ("div", [a], ..) if a.shape.last().unwrap_or(&1) == &dim => {
            let slopes = gradient(scope, a)?.entries;
            let row_sum = |row| graph.sum((0..dim).map(|d| slopes[(row * dim + d) * dim + d]));
            Tensor::from_fn(&a.shape[..a.shape.len().saturating_sub(1)], row_sum)
        }
        ("dot", [a, b], ..) if !a.shape.is_empty() && a.shape.last() == b.shape.first() => {
            a.contract(graph, b)
        }
        ("dot", [a, b], ..) if let Some([a, b]) = in_plane(scope, a, b) => a.contract(graph, &b),
        ("inner", [a, b], ..) if a.shape == b.shape => Tensor::scalar(a.inner(graph, b)),
        ("outer", [a, b], ..) if a.shape.len() == 1 && b.shape.len() == 1 => {
            Tensor::matrix(a.shape[0], b.shape[0], |i, j| graph.mul(a.entries[i], b.entries[j]))
        }
        ("cross", [a, b], ..) if a.shape == [3] && b.shape == [3] => a.cross(graph, b),
        ("norm", [a], ..) => Tensor::scalar(graph.unary(Unary::Sqrt, a.inner(graph, a))),
        ("tr", [a], ..) if square(a) => Tensor::scalar(a.trace(graph)),
        ("det", [a], ..) if invertible(a) => Tensor::scalar(a.determinant(graph)),
        ("inv", [a], ..) if invertible(a) => {
            let inverse = graph.div(Node::ONE, a.determinant(graph));
            a.adjugate(graph).map(|entry| graph.mul(entry, inverse))
        }
        ("transpose", [a], ..) if a.shape.len() == 2 => a.transposed(),
        ("sym", [a], ..) if square(a) => a.symmetric_part(graph),
        _ => return Err(misuse(name, arguments)),
    })
}

fn misuse(name: &str, arguments: &[Tensor]) -> String {
    let scalar_functions = Unary::CALLABLE.map(Unary::name).join(", ");
    let known =
        format!("{scalar_functions}, atan2, pow, min, max, if, isfinite, {TENSOR_FUNCTIONS}");
    if !known.split(", ").any(|function| function == name) {
        return format!("unknown function; there are {known}");
    }
    let given: Vec<_> = arguments.iter().map(Tensor::to_string).collect();
    format!("{name} cannot take {}", given.join(" and "))
}

/// The physical gradient of any expression, by the chain rule. It adds a last index.
pub fn gradient(scope: &Scope, of: &Tensor) -> Outcome {
    let Scope { graph, dim, .. } = *scope;
    let mut leaves = graph.leaves(&of.entries);
    leaves.retain(|leaf| leaf.rate() > Rate::Cell);
    let leaf_slope = |leaf, d| match leaf {
        Leaf::Position(axis) => Ok(if axis == d { Node::ONE } else { Node::ZERO }),
        Leaf::Field { component, slot: 0 } => {
            Ok(graph.leaf(Leaf::Field { component, slot: 1 + d }))
        }
        Leaf::CoefficientField { id, component, slot: 0 } => {
            Ok(graph.leaf(Leaf::CoefficientField { id, component, slot: 1 + d }))
        }
        _ => Err("gradients, JxW, the normal and values given per point cannot be differentiated"
            .to_owned()),
    };
    let mut entries = Vec::new();
    for &entry in &of.entries {
        let partials = graph.gradient(entry, &leaves);
        for d in 0..dim {
            let slopes: Vec<_> =
                leaves.iter().map(|&leaf| leaf_slope(leaf, d)).collect::<Result<_, _>>()?;
            entries.push(graph.dot(leaves.len(), |k| (partials[k], slopes[k])));
        }
        check_size(graph)?;
    }
    Ok(Tensor { shape: [&of.shape[..], &[dim]].concat(), entries })
}

pub fn check_size(graph: &Graph) -> Result<(), String> {
    let allowed = super::MAX_FORM_OPERATIONS;
    if graph.counted_size() <= allowed {
        Ok(())
    } else {
        Err(format!("the expressions take more than the {allowed} operations allowed"))
    }
}
