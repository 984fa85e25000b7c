//! A program as instructions for the CPU, each to run over a block of points that stays in cache.

use super::fuse::{FusedOp, Kind, fuse, varies};
use super::{LANES, Lanes};
use crate::form::{Leaf, Op, Program, Rate};

/// The most points in a block.
pub const BLOCK: usize = 16;

/// Where a value lies in the arena.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    pub start: usize,
    /// 0 for a value that is the same over the block, else 1.
    pub step: usize,
    /// 1 for a value in a tile, where the block's position is added to `start`; else 0.
    pub tiled: usize,
}

impl Place {
    pub fn tile(start: usize) -> Self {
        Self { start, step: 1, tiled: 1 }
    }

    #[inline(always)]
    pub fn index(self, position: usize, point: usize) -> usize {
        self.start + self.tiled * position + self.step * point
    }
}

pub struct Instruction {
    pub kind: Kind,
    pub operands: Vec<Place>,
    pub results: Vec<Place>,
}

/// The work of one rate. The caller fills in the leaves, then runs the instructions.
#[derive(Default)]
pub struct Routine {
    pub leaves: Vec<(Leaf, Place)>,
    pub instructions: Vec<Instruction>,
}

pub struct Bytecode {
    /// Constants and values of the parameters, each with its operation; `None` is the number one.
    uniforms: Vec<(Option<usize>, Place)>,
    pub cell: Routine,
    pub line: Routine,
    pub point: Routine,
    pub outputs: Vec<Place>,
    /// The length that the arena must have.
    pub arena_size: usize,
}

impl Bytecode {
    /// The arena is the caller's below `first_free`. There it keeps the leaves that `leaf_tile`
    /// names, and wants the outputs that `output_tile` names; the two may share tiles.
    pub fn new(
        program: &Program,
        first_free: usize,
        leaf_tile: impl Fn(Leaf) -> Option<usize>,
        output_tile: impl Fn(usize) -> Option<usize>,
    ) -> Self {
        let one = program.ops.len();
        let works = fuse(program);
        // An output is read after everything else.
        let mut last_read = vec![0; one + 1];
        for (step, work) in works.iter().enumerate() {
            work.operands.iter().for_each(|&operand| last_read[operand] = step);
        }
        program.outputs.iter().for_each(|&output| last_read[output] = usize::MAX);
        let is_busy_after = |tile, step| {
            let holds =
                |leaf: &Op<usize>| matches!(*leaf, Op::Leaf(leaf) if leaf_tile(leaf) == Some(tile));
            program.ops.iter().position(holds).is_some_and(|leaf| last_read[leaf] > step)
        };

        let mut code = Self {
            uniforms: Vec::new(),
            cell: Routine::default(),
            line: Routine::default(),
            point: Routine::default(),
            outputs: Vec::new(),
            arena_size: first_free,
        };
        let mut places = vec![Place::default(); one + 1];
        places[one] = code.allocate(0);
        code.uniforms.push((None, places[one]));
        let mut spare = Vec::new();
        for (step, FusedOp { kind, operands, results }) in works.into_iter().enumerate() {
            let (op, rate) = (results[0], program.rates[results[0]]);
            if rate <= Rate::Uniform {
                places[op] = code.allocate(0);
                code.uniforms.push((Some(op), places[op]));
            } else if let Kind::Other(Op::Leaf(leaf)) = kind {
                places[op] = leaf_tile(leaf)
                    .map_or_else(|| code.allocate(varies(program, op).into()), Place::tile);
                if leaf_tile(leaf).is_none() {
                    code.routine(rate).leaves.push((leaf, places[op]));
                }
            } else {
                // Blocks are reused only within the point routine: the others' results must last.
                let mut ended = operands.clone();
                ended.retain(|&a| {
                    last_read[a] == step && a != one && program.rates[a] >= Rate::Point
                });
                ended.sort_unstable();
                ended.dedup();
                let ended = ended.iter().map(|&a| places[a]);
                spare.extend(ended.filter(|place| place.step == 1 && place.tiled == 0));
                for &op in &results {
                    let output = program.outputs.iter().position(|&output| output == op);
                    places[op] = match output.and_then(&output_tile) {
                        _ if rate < Rate::Point => code.allocate((rate == Rate::Line).into()),
                        Some(tile) if !is_busy_after(tile, step) => Place::tile(tile),
                        _ => spare.pop().unwrap_or_else(|| code.allocate(1)),
                    };
                }
                let [operands, results] =
                    [operands, results].map(|ops| ops.iter().map(|&op| places[op]).collect());
                code.routine(rate).instructions.push(Instruction { kind, operands, results });
            }
        }
        code.outputs = program.outputs.iter().map(|&output| places[output]).collect();
        code.move_outputs(output_tile, places[one]);
        code
    }

    /// Copies the outputs that are not yet in their tiles, by way of a block where they are in another.
    fn move_outputs(&mut self, output_tile: impl Fn(usize) -> Option<usize>, one: Place) {
        let copy = |from, result| Instruction {
            kind: Kind::Products { terms: 1, added: 1, scaled: false },
            operands: vec![from, one],
            results: vec![result],
        };
        let mut last_copies = Vec::new();
        for output in 0..self.outputs.len() {
            let mut from = self.outputs[output];
            let Some(tile) = output_tile(output).map(Place::tile).filter(|&tile| tile != from)
            else {
                continue;
            };
            if from.tiled == 1 {
                let block = self.allocate(1);
                self.point.instructions.push(copy(std::mem::replace(&mut from, block), block));
            }
            last_copies.push(copy(from, tile));
        }
        self.point.instructions.append(&mut last_copies);
    }

    fn allocate(&mut self, step: usize) -> Place {
        let start = self.arena_size;
        // One more than a block, so that blocks do not all start in the same cache sets.
        self.arena_size += 1 + step * BLOCK;
        Place { start, step, tiled: 0 }
    }

    fn routine(&mut self, rate: Rate) -> &mut Routine {
        match rate {
            Rate::Cell => &mut self.cell,
            Rate::Line => &mut self.line,
            _ => &mut self.point,
        }
    }

    /// Calls `work` with this thread's arena, holding the results of [`Program::uniform_values`].
    pub fn with_arena<T>(&self, values: &[f64], work: impl FnOnce(&mut [Lanes]) -> T) -> T {
        thread_local!(static ARENA: std::cell::RefCell<Vec<Lanes>> = const { std::cell::RefCell::new(Vec::new()) });
        ARENA.with_borrow_mut(|arena| {
            if arena.len() < self.arena_size {
                arena.resize(self.arena_size, Lanes::default());
            }
            for &(op, place) in &self.uniforms {
                arena[place.start] = Lanes([op.map_or(1.0, |op| values[op]); LANES]);
            }
            work(&mut arena[..self.arena_size])
        })
    }
}
