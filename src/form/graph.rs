//! A store of scalar operations in which equal subexpressions are one node.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::{Binary, Leaf, Op, Rate, Unary};

/// A node's operands always come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);

impl Node {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);
}

/// How a node depends on the input field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linearity {
    Independent,
    Linear,
    Nonlinear,
}

#[derive(Clone, Copy)]
struct Entry {
    op: Op<Node>,
    rate: Rate,
    linearity: Linearity,
}

/// Building takes `&self`, so that calls can nest as the formulas do.
#[derive(Clone)]
pub struct Graph {
    entries: RefCell<Vec<Entry>>,
    known: RefCell<HashMap<Op<Node>, Node>>,
    /// The nodes that built-in names stand for.
    n_uncounted: std::cell::Cell<usize>,
}

impl Default for Graph {
    fn default() -> Self {
        let graph =
            Self { entries: RefCell::default(), known: RefCell::default(), n_uncounted: 0.into() };
        assert_eq!([graph.constant(0.0), graph.constant(1.0)], [Node::ZERO, Node::ONE]);
        graph
    }
}

impl Graph {
    pub fn size(&self) -> usize {
        self.entries.borrow().len()
    }

    /// The size that counts against a user's limit.
    pub(super) fn counted_size(&self) -> usize {
        self.size() - self.n_uncounted.get()
    }

    /// What `build` adds stops counting once it is done.
    pub(super) fn uncounted<T>(&self, build: impl FnOnce() -> T) -> T {
        let before = self.counted_size();
        let built = build();
        self.n_uncounted.set(self.size() - before);
        built
    }

    pub fn op(&self, node: Node) -> Op<Node> {
        self.entry(node).op
    }

    pub fn rate(&self, node: Node) -> Rate {
        self.entry(node).rate
    }

    pub fn linearity(&self, node: Node) -> Linearity {
        self.entry(node).linearity
    }

    pub fn as_constant(&self, node: Node) -> Option<f64> {
        match self.op(node) {
            Op::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn as_leaf(&self, node: Node) -> Option<Leaf> {
        match self.op(node) {
            Op::Leaf(leaf) => Some(leaf),
            _ => None,
        }
    }

    pub fn constant(&self, value: f64) -> Node {
        // Adding zero turns -0 into 0.
        self.intern(Op::Constant((value + 0.0).to_bits()))
    }

    pub fn leaf(&self, leaf: Leaf) -> Node {
        self.intern(Op::Leaf(leaf))
    }

    pub fn unary(&self, op: Unary, a: Node) -> Node {
        self.build(Op::Unary(op, a))
    }

    pub fn binary(&self, op: Binary, a: Node, b: Node) -> Node {
        self.build(Op::Binary(op, a, b))
    }

    pub fn select(&self, condition: Node, then: Node, otherwise: Node) -> Node {
        self.build(Op::Select(condition, then, otherwise))
    }

    pub fn neg(&self, a: Node) -> Node {
        self.unary(Unary::Negate, a)
    }

    pub fn add(&self, a: Node, b: Node) -> Node {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&self, a: Node, b: Node) -> Node {
        self.binary(Binary::Subtract, a, b)
    }

    pub fn mul(&self, a: Node, b: Node) -> Node {
        self.binary(Binary::Multiply, a, b)
    }

    pub fn div(&self, a: Node, b: Node) -> Node {
        self.binary(Binary::Divide, a, b)
    }

    pub fn scale(&self, factor: f64, a: Node) -> Node {
        self.mul(self.constant(factor), a)
    }

    pub fn sum(&self, terms: impl IntoIterator<Item = Node>) -> Node {
        terms.into_iter().fold(Node::ZERO, |sum, term| self.add(sum, term))
    }

    /// The sum over `0..n` of the products of the pairs that `factors` gives.
    pub fn dot(&self, n: usize, factors: impl Fn(usize) -> (Node, Node)) -> Node {
        self.sum((0..n).map(factors).map(|(a, b)| self.mul(a, b)))
    }

    /// Adds an operation, or returns a simpler node with the same value.
    pub fn build(&self, op: Op<Node>) -> Node {
        if op.operands().all(|a| self.rate(a) == Rate::Constant)
            && let Some(value) = op.map(|a| self.as_constant(a).unwrap_or_default()).value()
        {
            return self.constant(value);
        }
        self.simplified(op).unwrap_or_else(|| match op {
            Op::Binary(op @ (Binary::Add | Binary::Multiply), a, b) => {
                self.intern(Op::Binary(op, a.min(b), a.max(b)))
            }
            op => self.intern(op),
        })
    }

    fn simplified(&self, op: Op<Node>) -> Option<Node> {
        use Binary::{Add, Divide, Multiply, Power, Subtract};
        let negated = |node| match self.op(node) {
            Op::Unary(Unary::Negate, inner) => Some(inner),
            _ => (self.as_constant(node) == Some(-1.0)).then_some(Node::ONE),
        };
        Some(match op {
            Op::Unary(Unary::Negate, a) => negated(a)?,
            Op::Binary(Add | Subtract, a, Node::ZERO) | Op::Binary(Add, Node::ZERO, a) => a,
            Op::Binary(Subtract, Node::ZERO, b) => self.neg(b),
            Op::Binary(Add, a, b) => match (negated(a), negated(b)) {
                (Some(a), Some(b)) => self.neg(self.add(a, b)),
                (_, Some(b)) => self.sub(a, b),
                (a, _) => self.sub(b, a?),
            },
            Op::Binary(Subtract, a, b) => self.add(a, negated(b)?),
            Op::Binary(Multiply | Divide, Node::ZERO, _) | Op::Binary(Multiply, _, Node::ZERO) => {
                Node::ZERO
            }
            Op::Binary(Multiply | Divide, a, Node::ONE) | Op::Binary(Multiply, Node::ONE, a) => a,
            Op::Binary(Multiply, a, b) => match (negated(a), negated(b)) {
                (Some(a), _) => self.neg(self.mul(a, b)),
                (_, b) => self.neg(self.mul(a, b?)),
            },
            Op::Binary(Power, a, b) => self.simple_power(a, self.as_constant(b)?)?,
            Op::Select(_, a, b) if a == b => a,
            Op::Select(condition, a, b) => [a, b][usize::from(self.as_constant(condition)? == 0.0)],
            _ => return None,
        })
    }

    fn simple_power(&self, base: Node, exponent: f64) -> Option<Node> {
        // So that an even power of a norm has a slope at zero.
        if let Op::Unary(Unary::Sqrt, square) = self.op(base)
            && exponent > 0.0
            && exponent % 2.0 == 0.0
            && self.linearity(square) == Linearity::Nonlinear
        {
            return self.simple_power(square, exponent / 2.0);
        }
        Some(match exponent {
            0.0 => Node::ONE,
            0.5 => self.unary(Unary::Sqrt, base),
            _ if exponent.fract() != 0.0 || !(-16.0..=16.0).contains(&exponent) => return None,
            ..0.0 => self.div(Node::ONE, self.simple_power(base, -exponent)?),
            _ => {
                let half = self.simple_power(base, (exponent / 2.0).floor())?;
                self.mul(self.mul(half, half), if exponent % 2.0 == 1.0 { base } else { Node::ONE })
            }
        })
    }

    fn intern(&self, op: Op<Node>) -> Node {
        *self.known.borrow_mut().entry(op).or_insert_with(|| {
            let rate = match op {
                Op::Leaf(leaf) => leaf.rate(),
                _ => op.operands().map(|a| self.rate(a)).max().unwrap_or(Rate::Constant),
            };
            let entry = Entry { op, rate, linearity: self.linearity_of(op, rate) };
            self.entries.borrow_mut().push(entry);
            Node(self.size() as u32 - 1)
        })
    }

    fn linearity_of(&self, op: Op<Node>, rate: Rate) -> Linearity {
        use Binary::{Add, Divide, Multiply, Subtract};
        if rate < Rate::Field {
            return Linearity::Independent;
        }
        let linear = |a| a == Node::ZERO || self.linearity(a) == Linearity::Linear;
        let fixed = |a| self.rate(a) < Rate::Field;
        let is_linear = match op {
            Op::Leaf(_) => true,
            Op::Unary(Unary::Negate, a) => linear(a),
            Op::Binary(Add | Subtract, a, b) => linear(a) && linear(b),
            Op::Binary(Multiply, a, b) => linear(a) && fixed(b) || fixed(a) && linear(b),
            Op::Binary(Divide, a, b) => linear(a) && fixed(b),
            Op::Select(condition, a, b) => fixed(condition) && linear(a) && linear(b),
            _ => false,
        };
        if is_linear { Linearity::Linear } else { Linearity::Nonlinear }
    }

    fn entry(&self, node: Node) -> Entry {
        self.entries.borrow()[node.0 as usize]
    }

    /// The nodes that `roots` need, each after its operands, going no deeper where `enter` fails.
    pub fn walk(&self, roots: &[Node], enter: impl Fn(Node) -> bool) -> Vec<Node> {
        let mut seen = vec![false; self.size()];
        let mut order = Vec::new();
        let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((node, operands_done)) = stack.pop() {
            if operands_done {
                order.push(node);
            } else if !std::mem::replace(&mut seen[node.0 as usize], true) {
                stack.push((node, true));
                if enter(node) {
                    stack.extend(self.op(node).operands().rev().map(|operand| (operand, false)));
                }
            }
        }
        order
    }

    pub fn leaves(&self, roots: &[Node]) -> Vec<Leaf> {
        self.walk(roots, |_| true).into_iter().filter_map(|node| self.as_leaf(node)).collect()
    }

    /// The nodes that depend on a leaf that `matches`, among those that `roots` need.
    pub fn dependents(&self, roots: &[Node], matches: impl Fn(Leaf) -> bool) -> HashSet<Node> {
        let mut found = HashSet::new();
        for node in self.walk(roots, |_| true) {
            let inherits = self.op(node).operands().any(|operand| found.contains(&operand));
            if inherits || self.as_leaf(node).is_some_and(&matches) {
                found.insert(node);
            }
        }
        found
    }

    /// The first nodes below `rate` on each path down from `roots`.
    pub fn frontier(&self, roots: &[Node], rate: Rate) -> Vec<Node> {
        let mut nodes = self.walk(roots, |node| self.rate(node) >= rate);
        nodes.retain(|&node| self.rate(node) < rate);
        nodes
    }

    /// Rebuilds `roots` with the nodes that `replacement` names swapped for others.
    pub fn rewrite(&self, roots: &[Node], replacement: impl Fn(Node) -> Option<Node>) -> Vec<Node> {
        let mut rebuilt = HashMap::new();
        for node in self.walk(roots, |node| replacement(node).is_none()) {
            let new =
                replacement(node).unwrap_or_else(|| self.build(self.op(node).map(|a| rebuilt[&a])));
            rebuilt.insert(node, new);
        }
        roots.iter().map(|root| rebuilt[root]).collect()
    }

    /// Rebuilds `roots` so that all divisions by one number share its quick reciprocal.
    pub fn with_reciprocals(&self, roots: &[Node]) -> Vec<Node> {
        let mut rebuilt = HashMap::new();
        for node in self.walk(roots, |_| true) {
            let new = match self.op(node).map(|a| rebuilt[&a]) {
                Op::Binary(Binary::Divide, a, b) => self.mul(a, self.unary(Unary::Reciprocal, b)),
                op => self.build(op),
            };
            rebuilt.insert(node, new);
        }
        roots.iter().map(|root| rebuilt[root]).collect()
    }

    /// Rebuilds `roots` with some leaves swapped for other nodes.
    pub fn substitute(
        &self,
        roots: &[Node],
        replacement: impl Fn(Leaf) -> Option<Node>,
    ) -> Vec<Node> {
        self.rewrite(roots, |node| replacement(self.as_leaf(node)?))
    }
}
