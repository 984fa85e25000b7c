//! Joins a program's scalar operations into fewer instructions, which load and store less.

use super::patterns::join_matrix_work;
use crate::form::{Binary, Leaf, Op, Program, Rate, Unary};

const MAX_TERMS: usize = 3;

/// What an instruction does with its operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Pairs of factors, then the sum's own factor if it is `scaled`. The first `added` products
    /// are added, and the rest subtracted.
    Products { terms: usize, added: usize, scaled: bool },
    /// `a + b c`
    MultiplyAdd,
    /// A 3 by 3 matrix row by row, a vector, then the product's factor if it is `scaled`. The
    /// vector varies over a block, and so does all of the matrix unless it is `fixed`.
    MatrixVector { fixed: bool, scaled: bool },
    /// Takes three columns that vary over a block to the rows of their adjugate, and to their
    /// determinant, `inverted` or not. If `linear`, six slopes follow, and the one variable by
    /// which they are multiplied and added to the first two columns.
    Adjugate { linear: bool, inverted: bool },
    /// Its operands are positions among the instruction's.
    Other(Op<usize>),
}

/// An instruction on the program's operations. The one past the last is the number one.
#[derive(Clone)]
pub struct FusedOp {
    pub kind: Kind,
    pub operands: Vec<usize>,
    pub results: Vec<usize>,
}

/// The work for each operation; `None` for one that became part of another's.
pub struct Fusion<'a> {
    pub program: &'a Program,
    pub works: Vec<Option<FusedOp>>,
    pub uses: Vec<usize>,
}

/// Whether an operation's value differs between the points of a block.
pub fn varies(program: &Program, op: usize) -> bool {
    let is_along_line =
        |op| matches!(op, Op::Leaf(Leaf::PointWeight | Leaf::Reference { rate: Rate::Point, .. }));
    program.rates.get(op).is_some_and(|&rate| rate > Rate::Cell && !is_along_line(program.ops[op]))
}

/// The program's work, each after that of its operands.
pub fn fuse(program: &Program) -> Vec<FusedOp> {
    let mut uses = vec![0; program.ops.len() + 1];
    let operands = program.ops.iter().flat_map(|op| op.operands());
    operands.chain(program.outputs.iter().copied()).for_each(|operand| uses[operand] += 1);
    let mut fusion = Fusion { program, works: Vec::new(), uses };
    (0..program.ops.len()).for_each(|op| fusion.add_operation(op));
    fusion.works.push(None);
    (0..program.ops.len()).for_each(|op| fusion.simplify_products(op));
    join_matrix_work(&mut fusion);
    fusion.in_order()
}

impl Fusion<'_> {
    fn one(&self) -> usize {
        self.program.ops.len()
    }

    /// The terms of an operand, and how many are added, if it is a sum that only `op` needs.
    fn private_sum(&self, operand: usize, op: usize) -> Option<(usize, usize)> {
        let Kind::Products { terms, added, scaled: false } = self.works[operand].as_ref()?.kind
        else {
            return None;
        };
        let phase = |op: usize| self.program.rates[op].min(Rate::Point);
        (self.uses[operand] == 1 && phase(operand) == phase(op)).then_some((terms, added))
    }

    fn take_operands(&mut self, op: usize) -> Vec<usize> {
        self.works[op].take().map(|work| work.operands).unwrap_or_default()
    }

    fn add_operation(&mut self, index: usize) {
        let op = self.program.ops[index];
        let mut terms = match op {
            _ if self.program.rates[index] <= Rate::Uniform => vec![],
            Op::Binary(Binary::Multiply, a, b) => vec![([a, b], true)],
            Op::Binary(Binary::Add, a, b) => self.terms(index, &[(a, true), (b, true)]),
            Op::Binary(Binary::Subtract, a, b) => self.terms(index, &[(a, true), (b, false)]),
            Op::Unary(Unary::Negate, a) => self.terms(index, &[(a, false)]),
            _ => vec![],
        };
        terms.sort_by_key(|&(_, positive)| !positive);
        let (kind, operands) = if terms.is_empty() {
            let operands: Vec<_> = op.operands().collect();
            let position = |a| operands.iter().take_while(|&&b| b != a).count();
            (Kind::Other(op.map(position)), operands)
        } else {
            let added = terms.iter().filter(|(_, positive)| *positive).count();
            let kind = Kind::Products { terms: terms.len(), added, scaled: false };
            (kind, terms.into_iter().flat_map(|(pair, _)| pair).collect())
        };
        self.works.push(Some(FusedOp { kind, operands, results: vec![index] }));
    }

    /// The signed products that make up a sum, with those of its operands where they fit.
    fn terms(&mut self, op: usize, signed: &[(usize, bool)]) -> Vec<([usize; 2], bool)> {
        let mut terms = Vec::new();
        for (k, &(operand, positive)) in signed.iter().enumerate() {
            let room = MAX_TERMS - terms.len() - (signed.len() - 1 - k);
            match self.private_sum(operand, op) {
                Some((count, added)) if count <= room => {
                    let factors = self.take_operands(operand);
                    let pairs = factors.as_chunks().0.iter().enumerate();
                    terms.extend(pairs.map(|(k, &pair)| (pair, (k < added) == positive)));
                }
                _ => terms.push(([operand, self.one()], positive)),
            }
        }
        terms
    }

    /// Runs once all sums are known, as a product gains more by joining one of those.
    fn simplify_products(&mut self, op: usize) {
        let Some(FusedOp { kind, operands, .. }) = &self.works[op] else { return };
        let (kind, operands) = match (*kind, &operands[..]) {
            (Kind::Products { terms: 1, added: 1, .. }, &[a, b]) => {
                let [sum, factor] =
                    if self.private_sum(a, op) > self.private_sum(b, op) { [a, b] } else { [b, a] };
                let Some((terms, added)) = self.private_sum(sum, op) else { return };
                let operands = [self.take_operands(sum), vec![factor]].concat();
                (Kind::Products { terms, added, scaled: true }, operands)
            }
            (Kind::Products { terms: 2, added: 2, .. }, &[a, b, c, d]) if b == self.one() => {
                (Kind::MultiplyAdd, vec![a, c, d])
            }
            (Kind::Products { terms: 2, added: 2, .. }, &[a, b, c, d]) if d == self.one() => {
                (Kind::MultiplyAdd, vec![c, a, b])
            }
            _ => return,
        };
        self.works[op] = Some(FusedOp { kind, operands, results: vec![op] });
    }

    /// Depth first from the outputs, which keeps few values alive and drops what is not needed.
    fn in_order(mut self) -> Vec<FusedOp> {
        let mut homes = vec![self.one(); self.works.len()];
        for (home, work) in self.works.iter().enumerate() {
            work.iter().flat_map(|work| &work.results).for_each(|&result| homes[result] = home);
        }
        let mut order = Vec::new();
        let mut stack: Vec<_> = self.program.outputs.iter().rev().map(|&op| (op, false)).collect();
        while let Some((op, operands_done)) = stack.pop() {
            let work = &mut self.works[homes[op]];
            if operands_done {
                order.extend(work.take());
            } else if let Some(work) = work {
                stack.push((op, true));
                stack.extend(work.operands.iter().rev().map(|&operand| (operand, false)));
            }
        }
        order
    }
}
