//! Runs a program on the CPU, each instruction over a block of points that stays in cache.
//!
//! A sum of up to three products is one instruction, so an entry of an adjugate, a determinant or
//! a row of a matrix product costs one pass over the block.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::{LANES, Lanes};
use crate::form::{Binary, Leaf, Op, Program, Rate, Unary};

/// The most points in a block.
pub const BLOCK: usize = 16;
const MAX_TERMS: usize = 3;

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

enum Work<N> {
    /// The first `added` products are added, and the rest subtracted.
    Products {
        factors: Vec<[N; 2]>,
        added: usize,
    },
    Other(Op<N>),
}

impl<N: Copy> Work<N> {
    fn operands(&self) -> Vec<N> {
        match self {
            Self::Products { factors, .. } => factors.concat(),
            Self::Other(op) => op.operands().collect(),
        }
    }
}

struct Instruction {
    result: Place,
    work: Work<Place>,
}

/// The work of one rate. The caller fills in the leaves, then runs the instructions.
#[derive(Default)]
pub struct Phase {
    pub leaves: Vec<(Leaf, Place)>,
    instructions: Vec<Instruction>,
}

pub struct Bytecode {
    /// Constants and values of the parameters, each with its operation; `None` is the number one.
    uniforms: Vec<(Option<usize>, Place)>,
    pub cell: Phase,
    pub line: Phase,
    pub point: Phase,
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
        let works = fuse(program, one);
        // An output is read after everything else.
        let mut last_read = vec![0; one + 1];
        for (op, work) in works.iter().enumerate() {
            work.iter().flat_map(Work::operands).for_each(|operand| last_read[operand] = op);
        }
        program.outputs.iter().for_each(|&output| last_read[output] = usize::MAX);
        let is_busy_after = |tile, op| {
            let holds =
                |leaf: &Op<usize>| matches!(*leaf, Op::Leaf(leaf) if leaf_tile(leaf) == Some(tile));
            program.ops.iter().position(holds).is_some_and(|leaf| last_read[leaf] > op)
        };

        let mut code = Self {
            uniforms: Vec::new(),
            cell: Phase::default(),
            line: Phase::default(),
            point: Phase::default(),
            outputs: Vec::new(),
            arena_size: first_free,
        };
        let mut places = vec![Place::default(); one + 1];
        places[one] = code.allocate(0);
        code.uniforms.push((None, places[one]));
        let mut spare = Vec::new();
        for (op, work) in works.iter().enumerate() {
            let (Some(work), rate) = (work, program.rates[op]) else { continue };
            if rate <= Rate::Uniform {
                places[op] = code.allocate(0);
                code.uniforms.push((Some(op), places[op]));
            } else if let Work::Other(Op::Leaf(leaf)) = *work {
                let varies = rate > Rate::Cell
                    && !matches!(
                        leaf,
                        Leaf::PointWeight | Leaf::Reference { rate: Rate::Point, .. }
                    );
                places[op] =
                    leaf_tile(leaf).map_or_else(|| code.allocate(varies.into()), Place::tile);
                if leaf_tile(leaf).is_none() {
                    code.phase(rate).leaves.push((leaf, places[op]));
                }
            } else {
                // Blocks are reused only within the point phase: the others' results must last.
                let mut operands = work.operands();
                operands
                    .retain(|&a| last_read[a] == op && a != one && program.rates[a] >= Rate::Point);
                operands.sort_unstable();
                operands.dedup();
                spare.extend(
                    operands
                        .iter()
                        .map(|&a| places[a])
                        .filter(|place| place.step == 1 && place.tiled == 0),
                );
                let wanted =
                    program.outputs.iter().position(|&output| output == op).and_then(&output_tile);
                places[op] = match wanted {
                    _ if rate < Rate::Point => code.allocate((rate == Rate::Line).into()),
                    Some(tile) if !is_busy_after(tile, op) => Place::tile(tile),
                    _ => spare.pop().unwrap_or_else(|| code.allocate(1)),
                };
                let work = match work {
                    Work::Products { factors, added } => Work::Products {
                        factors: factors.iter().map(|pair| pair.map(|a| places[a])).collect(),
                        added: *added,
                    },
                    Work::Other(other) => Work::Other(other.map(|a| places[a])),
                };
                code.phase(rate).instructions.push(Instruction { result: places[op], work });
            }
        }
        code.outputs = program.outputs.iter().map(|&output| places[output]).collect();
        code.move_outputs(output_tile, places[one]);
        code
    }

    /// Copies the outputs that are not yet in their tiles, by way of a block where they are in another.
    fn move_outputs(&mut self, output_tile: impl Fn(usize) -> Option<usize>, one: Place) {
        let copy = |from, result| Instruction {
            result,
            work: Work::Products { factors: vec![[from, one]], added: 1 },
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

    fn phase(&mut self, rate: Rate) -> &mut Phase {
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

/// The work for each operation; `None` for one that became part of a later sum of products.
fn fuse(program: &Program, one: usize) -> Vec<Option<Work<usize>>> {
    let mut uses = vec![0; program.ops.len()];
    let operands = program.ops.iter().flat_map(|op| op.operands());
    operands.chain(program.outputs.iter().copied()).for_each(|operand| uses[operand] += 1);

    let mut works: Vec<Option<Work<usize>>> = Vec::new();
    for (index, &op) in program.ops.iter().enumerate() {
        let rate = program.rates[index];
        let signed = match op {
            _ if rate <= Rate::Uniform => vec![],
            Op::Binary(Binary::Add, a, b) => vec![(a, true), (b, true)],
            Op::Binary(Binary::Subtract, a, b) => vec![(a, true), (b, false)],
            Op::Unary(Unary::Negate, a) => vec![(a, false)],
            _ => vec![],
        };
        let mut terms = Vec::new();
        for (k, &(operand, positive)) in signed.iter().enumerate() {
            let room = MAX_TERMS - terms.len() - (signed.len() - 1 - k);
            let absorbs = |work: &mut Work<usize>| {
                let fits = matches!(work, Work::Products { factors, .. } if factors.len() <= room);
                fits && uses[operand] == 1
                    && program.rates[operand].min(Rate::Point) == rate.min(Rate::Point)
            };
            match works[operand].take_if(absorbs) {
                Some(Work::Products { factors, added }) => {
                    terms.extend(
                        factors
                            .into_iter()
                            .enumerate()
                            .map(|(k, pair)| (pair, (k < added) == positive)),
                    );
                }
                _ => terms.push(([operand, one], positive)),
            }
        }
        terms.sort_by_key(|&(_, positive)| !positive);
        let added = terms.iter().filter(|(_, positive)| *positive).count();
        works.push(Some(match op {
            Op::Binary(Binary::Multiply, a, b) if rate > Rate::Uniform => {
                Work::Products { factors: vec![[a, b]], added: 1 }
            }
            _ if terms.is_empty() => Work::Other(op),
            _ => {
                Work::Products { factors: terms.into_iter().map(|(pair, _)| pair).collect(), added }
            }
        }));
    }
    works
}

/// A block of `count` points at `position` in the tiles of an arena.
#[derive(Clone, Copy)]
struct Block {
    arena: *mut Lanes,
    position: usize,
    count: usize,
}

impl Phase {
    /// # Safety
    /// The arena must have the bytecode's size, `count` be at most [`BLOCK`] (one for the cell
    /// phase), and every tile that the bytecode was told of hold `position + count` entries.
    #[inline(never)]
    pub unsafe fn run<S: Simd>(&self, simd: S, arena: &mut [Lanes], position: usize, count: usize) {
        let block = Block { arena: arena.as_mut_ptr(), position, count };
        simd.vectorize(
            #[inline(always)]
            || {
                for instruction in &self.instructions {
                    // SAFETY: the caller's promise.
                    unsafe { block.execute(simd, instruction) }
                }
            },
        );
    }
}

impl Block {
    /// # Safety
    /// As for [`Phase::run`]; likewise the methods below.
    #[inline(always)]
    unsafe fn execute<S: Simd>(self, simd: S, &Instruction { result, ref work }: &Instruction) {
        // SAFETY: the caller's promise.
        unsafe {
            match *work {
                Work::Products { ref factors, added } => match (factors.len(), added) {
                    (1, 0) => self.products::<S, 1, 0>(simd, factors, result),
                    (1, _) => self.products::<S, 1, 1>(simd, factors, result),
                    (2, 0) => self.products::<S, 2, 0>(simd, factors, result),
                    (2, 1) => self.products::<S, 2, 1>(simd, factors, result),
                    (2, _) => self.products::<S, 2, 2>(simd, factors, result),
                    (_, 0) => self.products::<S, 3, 0>(simd, factors, result),
                    (_, 1) => self.products::<S, 3, 1>(simd, factors, result),
                    (_, 2) => self.products::<S, 3, 2>(simd, factors, result),
                    (_, _) => self.products::<S, 3, 3>(simd, factors, result),
                },
                // The common operations are spelt out, so that their loops are vectorised.
                Work::Other(Op::Unary(Unary::Reciprocal, a)) => {
                    self.by_lane(a, a, result, |a, _| 1.0 / a)
                }
                Work::Other(Op::Unary(Unary::Sqrt, a)) => {
                    self.by_lane(a, a, result, |a, _| a.sqrt())
                }
                Work::Other(Op::Unary(Unary::Abs, a)) => self.by_lane(a, a, result, |a, _| a.abs()),
                Work::Other(Op::Binary(Binary::Divide, a, b)) => {
                    self.by_lane(a, b, result, |a, b| a / b)
                }
                Work::Other(op) => {
                    for (point, lane) in (0..self.count * LANES).map(|k| (k / LANES, k % LANES)) {
                        let value = op.map(|operand| (*self.at(operand, point)).0[lane]).value();
                        (*self.at(result, point)).0[lane] =
                            value.expect("leaves are no instructions");
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn at(self, place: Place, point: usize) -> *mut Lanes {
        self.arena.wrapping_add(place.index(self.position, point))
    }

    #[inline(always)]
    unsafe fn products<S: Simd, const TERMS: usize, const ADDED: usize>(
        self,
        simd: S,
        factors: &[[Place; 2]],
        result: Place,
    ) {
        let mut cursors = [[(self.arena, 0); 2]; TERMS];
        for (cursor, &[a, b]) in cursors.iter_mut().zip(&factors[..TERMS]) {
            *cursor = [(self.at(a, 0), a.step), (self.at(b, 0), b.step)];
        }
        let results = self.at(result, 0);
        for point in 0..self.count {
            let mut sum = f64x8::splat(simd, -0.0);
            for (term, [a, b]) in cursors.iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                let (left, right) =
                    unsafe { (f64x8::simd_from(simd, (*a.0).0), f64x8::simd_from(simd, (*b.0).0)) };
                sum = if term < ADDED { left } else { -left }.mul_add(right, sum);
                (a.0, b.0) = (a.0.wrapping_add(a.1), b.0.wrapping_add(b.1));
            }
            // SAFETY: the caller's promise.
            unsafe { (*results.add(point)).0 = sum.into() };
        }
    }

    #[inline(always)]
    unsafe fn by_lane(
        self,
        a: Place,
        b: Place,
        result: Place,
        operation: impl Fn(f64, f64) -> f64,
    ) {
        for point in 0..self.count {
            // SAFETY: the caller's promise.
            let (mut a, b) = unsafe { (*self.at(a, point), *self.at(b, point)) };
            for lane in 0..LANES {
                a.0[lane] = operation(a.0[lane], b.0[lane]);
            }
            // SAFETY: the caller's promise.
            unsafe { *self.at(result, point) = a };
        }
    }
}
