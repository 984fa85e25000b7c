//! Differentiation, from which come transposes, point tensors, Hessians and `grad`.

use std::collections::HashMap;

use super::{Binary, Graph, Leaf, Node, Op, Unary};

impl Graph {
    /// The derivatives of `sum(seeds[i] * outputs[i])` by `inputs`, with the seeds held fixed.
    pub fn pull(&self, outputs: &[Node], seeds: &[Node], inputs: &[Leaf]) -> Vec<Node> {
        let active = self.dependents(outputs, |leaf| inputs.contains(&leaf));
        let mut adjoints = HashMap::new();
        let accumulate = |adjoints: &mut HashMap<Node, Node>, node, share| {
            let sum = adjoints.entry(node).or_insert(Node::ZERO);
            *sum = self.add(*sum, share);
        };
        outputs.iter().zip(seeds).for_each(|(&node, &seed)| accumulate(&mut adjoints, node, seed));
        for node in self.walk(outputs, |node| active.contains(&node)).into_iter().rev() {
            let Some(&adjoint) = adjoints.get(&node) else { continue };
            for (position, operand) in self.op(node).operands().enumerate() {
                if active.contains(&operand) {
                    accumulate(&mut adjoints, operand, self.share(node, position, adjoint));
                }
            }
        }
        inputs.iter().map(|&leaf| *adjoints.get(&self.leaf(leaf)).unwrap_or(&Node::ZERO)).collect()
    }

    /// The derivatives of `outputs` in the direction in which `inputs` change by `tangents`.
    pub fn push(&self, outputs: &[Node], inputs: &[Leaf], tangents: &[Node]) -> Vec<Node> {
        let mut known: HashMap<_, _> =
            inputs.iter().map(|&leaf| self.leaf(leaf)).zip(tangents.iter().copied()).collect();
        for node in self.walk(outputs, |_| true) {
            let shares: Vec<_> = (self.op(node).operands().enumerate())
                .filter_map(|(k, operand)| Some(self.share(node, k, *known.get(&operand)?)))
                .collect();
            if !shares.is_empty() {
                known.insert(node, self.sum(shares));
            }
        }
        outputs.iter().map(|output| *known.get(output).unwrap_or(&Node::ZERO)).collect()
    }

    /// The derivatives of one node.
    pub fn gradient(&self, output: Node, inputs: &[Leaf]) -> Vec<Node> {
        self.pull(&[output], &[Node::ONE], inputs)
    }

    /// `adjoint` times the derivative of `node` by its operand at `position`.
    fn share(&self, node: Node, position: usize, adjoint: Node) -> Node {
        // A branch that is not taken must add nothing, even where its own slope is NaN.
        if let Op::Select(condition, then, otherwise) = self.op(adjoint)
            && [then, otherwise].contains(&Node::ZERO)
        {
            let inside = |a| if a == Node::ZERO { a } else { self.share(node, position, a) };
            return self.select(condition, inside(then), inside(otherwise));
        }
        let only_if = |condition, holds: bool| {
            if holds {
                self.select(condition, adjoint, Node::ZERO)
            } else {
                self.select(condition, Node::ZERO, adjoint)
            }
        };
        let first = position == 0;
        match self.op(node) {
            Op::Constant(_) | Op::Leaf(_) => Node::ZERO,
            Op::Unary(op, a) => self.mul(adjoint, self.slope(op, a, node)),
            Op::Select(..) if first => Node::ZERO,
            Op::Select(condition, ..) => only_if(condition, position == 1),
            Op::Binary(op, a, b) => match op {
                Binary::Subtract if !first => self.neg(adjoint),
                Binary::Add | Binary::Subtract => adjoint,
                Binary::Multiply => self.mul(adjoint, if first { b } else { a }),
                Binary::Divide if first => self.div(adjoint, b),
                Binary::Divide => self.neg(self.mul(self.div(adjoint, b), node)),
                Binary::Power if first => {
                    let lowered = self.binary(Binary::Power, a, self.sub(b, Node::ONE));
                    self.mul(adjoint, self.mul(b, lowered))
                }
                Binary::Power => self.mul(adjoint, self.mul(node, self.unary(Unary::Log, a))),
                Binary::Atan2 => {
                    let radius_squared = self.add(self.mul(a, a), self.mul(b, b));
                    let numerator = if first { b } else { self.neg(a) };
                    self.mul(adjoint, self.div(numerator, radius_squared))
                }
                Binary::Min => only_if(self.binary(Binary::Less, a, b), first),
                Binary::Max => only_if(self.binary(Binary::Less, b, a), first),
                Binary::Less | Binary::LessOrEqual => Node::ZERO,
            },
        }
    }

    /// The derivative of `result = op(a)`.
    fn slope(&self, op: Unary, a: Node, result: Node) -> Node {
        let square = |x| self.mul(x, x);
        let inverse = |x| self.div(Node::ONE, x);
        let arcsine = || inverse(self.unary(Unary::Sqrt, self.sub(Node::ONE, square(a))));
        let less = |x, y| self.binary(Binary::Less, x, y);
        match op {
            Unary::Negate => self.constant(-1.0),
            Unary::Reciprocal => self.neg(square(result)),
            Unary::Abs => self.sub(less(Node::ZERO, a), less(a, Node::ZERO)),
            Unary::Sqrt => self.div(self.constant(0.5), result),
            Unary::Cbrt => self.div(self.constant(1.0 / 3.0), square(result)),
            Unary::Exp => result,
            Unary::Log => inverse(a),
            Unary::Sin => self.unary(Unary::Cos, a),
            Unary::Cos => self.neg(self.unary(Unary::Sin, a)),
            Unary::Tan => self.add(Node::ONE, square(result)),
            Unary::Asin => arcsine(),
            Unary::Acos => self.neg(arcsine()),
            Unary::Atan => inverse(self.add(Node::ONE, square(a))),
            Unary::Sinh => self.unary(Unary::Cosh, a),
            Unary::Cosh => self.unary(Unary::Sinh, a),
            Unary::Tanh => self.sub(Node::ONE, square(result)),
            Unary::Floor => Node::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::form::{Program, Scope, Tensor};

    #[test]
    fn every_operation_matches_finite_differences() {
        let calls = Unary::CALLABLE.map(|op| format!("{}(a * b)", op.name()));
        let others = [
            "a / b - b",
            "-a ^ b",
            "a ^ 5 * b ^ -2",
            "atan2(a, b)",
            "min(a, b) + 2 * max(a, b)",
            "if(a < b, a * a, b) + if(a >= b, a, b * b)",
        ];
        for text in calls.iter().map(String::as_str).chain(others) {
            let graph = Graph::default();
            let mut scope = Scope::new(&graph, 1);
            let inputs = [Leaf::Parameter(0), Leaf::Parameter(1)];
            for (name, leaf) in ["a", "b"].into_iter().zip(inputs) {
                scope.define(name, Tensor::scalar(graph.leaf(leaf))).unwrap();
            }
            let output = scope.parse(text).unwrap().entries[0];
            let roots = [vec![output], graph.gradient(output, &inputs)].concat();
            let program = Program::new(&graph, &roots).unwrap();
            let at = |a, b| {
                let values = program.uniform_values(&[a, b]);
                program.outputs.iter().map(|&output| values[output]).collect::<Vec<_>>()
            };
            let (a, b, h) = (0.4, 0.7, 1e-6);
            let differences =
                [at(a + h, b)[0] - at(a - h, b)[0], at(a, b + h)[0] - at(a, b - h)[0]];
            for (exact, difference) in at(a, b)[1..].iter().zip(differences) {
                assert!((exact - difference / (2.0 * h)).abs() < 1e-8, "{text}");
            }
        }
    }
}
