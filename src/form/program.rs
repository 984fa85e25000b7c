//! The part of a graph that some outputs need, as a straight list of operations.

use std::collections::HashMap;

use super::{Graph, Leaf, MAX_KERNEL_OPERATIONS, Node, Op, Rate};
use crate::error::{Error, Result};

/// Operands and outputs are indices into `ops`; an operation's operands come before it.
#[derive(Clone, Debug)]
pub struct Program {
    pub ops: Vec<Op<usize>>,
    pub rates: Vec<Rate>,
    pub outputs: Vec<usize>,
}

impl Program {
    pub fn new(graph: &Graph, outputs: &[Node]) -> Result<Self> {
        let nodes = graph.walk(outputs, |_| true);
        if nodes.len() > MAX_KERNEL_OPERATIONS {
            return Err(Error::TooLarge(format!(
                "the form takes {} operations after differentiation; allowed are {MAX_KERNEL_OPERATIONS}",
                nodes.len()
            )));
        }
        let index: HashMap<_, _> = nodes.iter().enumerate().map(|(i, &node)| (node, i)).collect();
        Ok(Self {
            ops: nodes.iter().map(|&node| graph.op(node).map(|operand| index[&operand])).collect(),
            rates: nodes.iter().map(|&node| graph.rate(node)).collect(),
            outputs: outputs.iter().map(|output| index[output]).collect(),
        })
    }

    pub fn leaves(&self) -> impl Iterator<Item = Leaf> {
        self.ops.iter().filter_map(|op| if let Op::Leaf(leaf) = op { Some(*leaf) } else { None })
    }

    pub fn reads_array(&self, wanted: usize) -> bool {
        self.leaves().any(|leaf| matches!(leaf, Leaf::Array { array, .. } if array == wanted))
    }

    pub fn is_zero(&self, output: usize) -> bool {
        self.ops[self.outputs[output]] == Op::Constant(0)
    }

    /// The operations with a rate in `rates` whose results are outputs or feed a higher rate.
    pub fn exports(&self, rates: std::ops::RangeInclusive<Rate>) -> Vec<usize> {
        let later = self.ops.iter().zip(&self.rates).filter(|(_, rate)| *rate > rates.end());
        let used = later.flat_map(|(op, _)| op.operands()).chain(self.outputs.iter().copied());
        let mut exports: Vec<_> = used.filter(|&op| rates.contains(&self.rates[op])).collect();
        exports.sort_unstable();
        exports.dedup();
        exports
    }

    /// The results of the operations that need only the parameters; NaN for the rest.
    pub fn uniform_values(&self, parameters: &[f64]) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.ops.len());
        for (&op, &rate) in self.ops.iter().zip(&self.rates) {
            values.push(match op {
                Op::Leaf(Leaf::Parameter(index)) => parameters[index],
                _ if rate > Rate::Uniform => f64::NAN,
                _ => op.map(|operand| values[operand]).value().unwrap_or(f64::NAN),
            });
        }
        values
    }

    /// The cost in multiply-adds of the operations with a rate in `rates`.
    pub fn cost(&self, rates: std::ops::RangeInclusive<Rate>) -> f64 {
        let ops = self.ops.iter().zip(&self.rates);
        ops.filter(|(_, rate)| rates.contains(rate)).map(|(op, _)| op.cost()).sum()
    }
}
