//! An expression with its numbers taken out, so that materials that differ only in their numbers
//! share one piece of a kernel.

use std::collections::HashMap;

use crate::error::Result;
use crate::form::{Binary, Formula, Graph, Leaf, Node, Op, Scope, TIME, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operand {
    /// The next of the numbers.
    Number,
    /// The result of an earlier step.
    Step(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub shape: Vec<usize>,
    steps: Vec<Op<Operand>>,
    entries: Vec<Operand>,
}

/// What a value may depend on, beside the position.
#[derive(Clone, Copy)]
pub(super) struct Variables {
    pub dim: usize,
    pub has_time: bool,
    pub u_components: Option<usize>,
}

/// Stands for the time in a pattern.
const TIME_LEAF: Leaf = Leaf::Parameter(0);

/// One material's value of one constant.
pub(super) struct ConstantValue {
    pub pattern: Pattern,
    pub numbers: Vec<f64>,
}

impl ConstantValue {
    pub fn of_numbers(shape: &[usize], numbers: Vec<f64>) -> Self {
        let entries = vec![Operand::Number; numbers.len()];
        Self { pattern: Pattern { shape: shape.into(), steps: Vec::new(), entries }, numbers }
    }

    pub fn parse(
        formula: &Formula,
        key: &str,
        shapes: &[&[usize]],
        variables: Variables,
    ) -> Result<Self> {
        let Variables { dim, has_time, u_components } = variables;
        let plain = |shape: &&[usize]| Some(Self::of_numbers(shape, formula.numbers(shape)?));
        // In 1D a matrix is taken for a scalar.
        if let Some(instance) = shapes.iter().take(dim).find_map(plain) {
            return Ok(instance);
        }
        let graph = Graph::default();
        let mut scope = Scope::new(&graph, dim);
        if has_time {
            scope.define(TIME, Tensor::scalar(graph.leaf(TIME_LEAF)))?;
        }
        if let Some(components) = u_components {
            scope = scope.with_field(components, false);
        }
        let value = formula.parse(&scope, key)?.shaped(key, shapes)?;
        Ok(Self::of_tensor(&graph, value))
    }

    fn of_tensor(graph: &Graph, value: Tensor) -> Self {
        let mut nodes = graph.walk(&value.entries, |_| true);
        nodes.retain(|&node| graph.as_constant(node).is_none());
        let places: HashMap<Node, usize> = nodes.iter().copied().zip(0..).collect();
        let mut numbers = Vec::new();
        let mut operand = |node| {
            numbers.extend(graph.as_constant(node));
            places.get(&node).map_or(Operand::Number, |&place| Operand::Step(place))
        };
        // The graph orders these operands by their age, which the numbers' values change.
        let number_first = |op| match op {
            Op::Binary(op @ (Binary::Add | Binary::Multiply), a, b) if !places.contains_key(&b) => {
                Op::Binary(op, b, a)
            }
            op => op,
        };
        let steps =
            nodes.iter().map(|&node| number_first(graph.op(node)).map(&mut operand)).collect();
        let entries = value.entries.iter().copied().map(operand).collect();
        Self { pattern: Pattern { shape: value.shape, steps, entries }, numbers }
    }
}

impl Pattern {
    pub fn n_steps(&self) -> usize {
        self.steps.len()
    }

    pub fn uses_u(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Op::Leaf(Leaf::Field { .. })))
    }

    pub fn uses_time(&self) -> bool {
        self.steps.contains(&Op::Leaf(TIME_LEAF))
    }

    /// The expression at the scope's position, with these in the places of its numbers. Its `u` is
    /// the kernel's input field.
    pub fn build(&self, scope: &Scope, mut numbers: impl Iterator<Item = Node>) -> Result<Tensor> {
        let position = scope.named("position")?;
        let mut node = |operand, results: &[Node]| match operand {
            Operand::Number => numbers.next().expect("a number for each place"),
            Operand::Step(step) => results[step],
        };
        let mut results = Vec::new();
        for step in &self.steps {
            results.push(match step.map(|operand| node(operand, &results)) {
                Op::Leaf(Leaf::Position(axis)) => position.entries[axis],
                Op::Leaf(TIME_LEAF) => scope.named(TIME)?.entries[0],
                op => scope.graph.build(op),
            });
        }
        Ok(Tensor::from_fn(&self.shape, |k| node(self.entries[k], &results)))
    }
}
