//! Finds 3 by 3 adjugates and matrix products in a program, by their shape alone.

use std::collections::HashMap;

use super::fuse::{FusedOp, Fusion, Kind, varies};
use crate::form::{Op, Rate, Unary};

type Pair = [usize; 2];
type Operands = [usize; 3];

const DIFFERENCE: Kind = Kind::Products { terms: 2, added: 1, scaled: false };

struct PatternSearch<'a, 'p> {
    fusion: &'a mut Fusion<'p>,
    /// The longest chain of operations below each.
    depths: Vec<usize>,
}

pub fn join_matrix_work(fusion: &mut Fusion) {
    let mut depths = Vec::new();
    for op in &fusion.program.ops {
        depths.push(op.operands().map(|operand| depths[operand] + 1).max().unwrap_or(0));
    }
    depths.push(0);
    let mut search = PatternSearch { fusion, depths };
    search.join_adjugates();
    search.join_matrix_vector_products();
}

fn sorted<const N: usize>(mut ops: [usize; N]) -> [usize; N] {
    ops.sort_unstable();
    ops
}

fn both_ways([a, b]: Pair) -> [Pair; 2] {
    [[a, b], [b, a]]
}

fn partner(pair: Pair, factor: usize) -> Option<usize> {
    both_ways(pair).into_iter().find(|pair| pair[0] == factor).map(|pair| pair[1])
}

impl PatternSearch<'_, '_> {
    fn ops(&self) -> std::ops::Range<usize> {
        0..self.fusion.program.ops.len()
    }

    fn varies(&self, op: usize) -> bool {
        varies(self.fusion.program, op)
    }

    /// The work for an operation at the points.
    fn work(&self, op: usize) -> Option<&FusedOp> {
        self.fusion.works[op].as_ref().filter(|_| self.fusion.program.rates[op] >= Rate::Point)
    }

    /// The two products of `a b - c d`.
    fn difference(&self, op: usize) -> Option<[Pair; 2]> {
        let work = self.work(op).filter(|work| work.kind == DIFFERENCE)?;
        work.operands.as_chunks().0.try_into().ok()
    }

    /// The three products of a dot product, and its factor if it has one.
    fn dot(&self, op: usize) -> Option<([Pair; 3], Option<usize>)> {
        let work = self.work(op)?;
        let Kind::Products { terms: 3, added: 3, .. } = work.kind else { return None };
        let (pairs, factor) = work.operands.as_chunks();
        Some((pairs.try_into().ok()?, factor.first().copied()))
    }

    /// Replaces the work for each of the results. Every operand must be less deep than every
    /// result, so that no two instructions can wait for each other.
    fn join(&mut self, work: FusedOp) -> bool {
        let depth = |op: &usize| self.depths[*op];
        let is_alone = |&op: &usize| self.work(op).is_some_and(|work| work.results == [op]);
        let mut distinct = work.results.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let can_join = work.operands.iter().map(depth).max() < work.results.iter().map(depth).min()
            && distinct.len() == work.results.len()
            && distinct.iter().all(is_alone);
        if can_join {
            distinct.iter().for_each(|&op| self.fusion.works[op] = None);
            self.fusion.works[distinct[0]] = Some(work);
        }
        can_join
    }

    fn join_adjugates(&mut self) {
        let differences: HashMap<_, _> =
            self.ops().filter_map(|op| Some((self.difference(op)?.map(sorted), op))).collect();
        let cross = |a: Operands, b: Operands| {
            let entry = |i, j| differences.get(&[[a[i], b[j]], [a[j], b[i]]].map(sorted)).copied();
            Some([entry(1, 2)?, entry(2, 0)?, entry(0, 1)?])
        };
        for determinant in self.ops() {
            // Turning the columns round keeps the determinant, and may bring linear ones first.
            let turns = |[a, b, c]: [Operands; 3]| [[a, b, c], [b, c, a], [c, a, b]];
            let adjugate = |columns @ [a, b, c]: [Operands; 3]| {
                let rows = [cross(b, c)?, cross(c, a)?, cross(a, b)?];
                self.adjugate(columns, rows, determinant)
            };
            let guesses = self.guess_columns(determinant).into_iter();
            let confirmed = guesses.filter(|&(row, [_, b, c])| cross(b, c) == Some(row));
            let works = confirmed.flat_map(|(_, columns)| turns(columns)).filter_map(adjugate);
            if let Some(work) = works.max_by_key(|work| work.operands.len()) {
                self.join(work);
            }
        }
    }

    /// The ways in which `op` might be `a . (b x c)`: that cross product, and the three columns.
    fn guess_columns(&self, op: usize) -> Vec<(Operands, [Operands; 3])> {
        let Some((terms, None)) = self.dot(op) else { return Vec::new() };
        let guess = |choice: usize| {
            let terms = [0, 1, 2].map(|k| both_ways(terms[k])[choice >> k & 1]);
            let (first, second) = (self.difference(terms[0][0])?, self.difference(terms[1][0])?);
            let [[b1, c2], [b2, c1]] = [0, 1].map(|k| both_ways(first[k])[choice >> (3 + k) & 1]);
            let (c0, b0) = (partner(second[0], b2)?, partner(second[1], c2)?);
            let [row, a] = [0, 1].map(|side| terms.map(|term| term[side]));
            Some((row, [a, [b0, b1, b2], [c0, c1, c2]]))
        };
        (0..1 << 5).filter_map(guess).collect()
    }

    fn adjugate(
        &self,
        columns: [Operands; 3],
        rows: [Operands; 3],
        determinant: usize,
    ) -> Option<FusedOp> {
        let entries = columns.as_flattened();
        if !entries.iter().all(|&entry| self.varies(entry)) {
            return None;
        }
        let lines: Vec<_> = entries[..6].iter().map_while(|&entry| self.line(entry)).collect();
        let linear = lines.len() == 6 && lines.iter().all(|line| line[2] == lines[0][2]);
        let part = |k: usize| lines.iter().map(|line| line[k]).collect::<Vec<_>>();
        let operands = match linear {
            true => [&part(0), &entries[6..], &part(1), &lines[0][2..]].concat(),
            false => entries.to_vec(),
        };
        let reciprocal = Op::Unary(Unary::Reciprocal, determinant);
        let inverse = self.fusion.program.ops.iter().position(|&op| op == reciprocal);
        let inverse = inverse.filter(|_| self.fusion.uses[determinant] == 1);
        Some(FusedOp {
            kind: Kind::Adjugate { linear, inverted: inverse.is_some() },
            operands,
            results: [rows.as_flattened(), &[inverse.unwrap_or(determinant)]].concat(),
        })
    }

    /// An offset and a slope that vary over a block, and a variable that does not.
    fn line(&self, op: usize) -> Option<Operands> {
        let operands = &self.work(op).filter(|work| work.kind == Kind::MultiplyAdd)?.operands;
        let lines = both_ways([operands[1], operands[2]]).map(|[b, c]| [operands[0], b, c]);
        lines.into_iter().find(|line| line.map(|op| self.varies(op)) == [true, true, false])
    }

    fn join_matrix_vector_products(&mut self) {
        // The dot products so far with each vector and factor, and the rows that they take.
        let mut waiting = HashMap::<_, Vec<(usize, Operands)>>::new();
        for op in self.ops() {
            let Some((terms, factor)) = self.dot(op) else { continue };
            for choice in 0..1 << 3 {
                let mut terms = [0, 1, 2].map(|k| both_ways(terms[k])[choice >> k & 1]);
                terms.sort_unstable();
                let [vector, row] = [0, 1].map(|side| terms.map(|term| term[side]));
                let fixed = !self.varies(row[0]);
                if !(0..3).all(|k| self.varies(vector[k]) && self.varies(row[k]) != fixed) {
                    continue;
                }
                let dots = waiting.entry((vector, factor, fixed)).or_default();
                dots.retain(|&(other, _)| other != op && self.dot(other).is_some());
                dots.push((op, row));
                let Some(dots) = dots.last_chunk::<3>() else { continue };
                let matrix = dots.iter().flat_map(|(_, row)| *row);
                if self.join(FusedOp {
                    kind: Kind::MatrixVector { fixed, scaled: factor.is_some() },
                    operands: matrix.chain(vector).chain(factor).collect(),
                    results: dots.iter().map(|&(op, _)| op).collect(),
                }) {
                    break;
                }
            }
        }
    }
}
