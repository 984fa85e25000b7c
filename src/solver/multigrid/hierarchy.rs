//! Builds a cycle, and keeps all of it that stays the same when coefficients or nodes change.

use std::sync::Arc;

use super::algebraic::{Algebraic, Nodes, diagonal_of};
use super::coarse_levels::CoarseLevels;
use super::cycle::{Cycle, Level};
use super::degrees::{Degree, KeptOperator};
use super::{Design, MULTIGRID_LOOPS, Smoothing};
use crate::error::{Result, require};
use crate::operator::{Definition, MatrixAssembler, Setup};
use crate::solver::aside::Aside;
use crate::space::{Algebra, can_coarsen};

/// A slender body whose matrix is smaller than this is assembled at any degree.
const SMALL_MATRIX_BYTES: u64 = 1 << 30;

pub struct Hierarchy {
    pub design: Design,
    /// From the finest, as far as they have been built.
    degrees: Vec<Arc<Degree>>,
    /// For the last degree.
    assembler: Option<MatrixAssembler>,
    to_assemble: KeptOperator,
    coarse_levels: CoarseLevels,
    /// The patterns take about as much as the matrix, so a full device frees them as it goes.
    has_room_to_keep: bool,
}

impl Hierarchy {
    pub fn new(design: Design) -> Self {
        Self {
            design,
            degrees: Vec::new(),
            assembler: None,
            to_assemble: KeptOperator::default(),
            coarse_levels: CoarseLevels::new(design),
            has_room_to_keep: true,
        }
    }

    /// Takes up the set-up's present nodes, and returns the finest degree.
    fn follow(&mut self, setup: &Arc<Setup>) -> Arc<Degree> {
        if self.degrees.is_empty() {
            let finest =
                if self.design.keeps_rule { setup.clone() } else { setup.with_least_rule() };
            self.degrees.push(Degree::new(finest));
        }
        self.degrees.iter().for_each(|degree| degree.setup.follow_nodes_of(setup));
        self.degrees[0].clone()
    }

    /// Smoothing alone.
    pub fn one_level(
        &mut self,
        definition: &Definition,
        setup: &Arc<Setup>,
        smoothing: Smoothing,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        let mut cycle = Cycle::new(smoothing);
        let finest = self.follow(setup);
        cycle.levels.push(finest.level(definition, self.design.precision, algebra)?);
        Ok(cycle)
    }

    /// The definition's form must be positive.
    pub fn all_levels(
        &mut self,
        definition: &Definition,
        setup: &Arc<Setup>,
        smoothing: Smoothing,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        require!(
            can_coarsen(setup.elements.line()),
            "multigrid needs basis nodes that ascend from 0 to 1 and are symmetric"
        );
        let precision = self.design.precision;
        let mut degree = self.follow(setup);
        // Each part has kernels to compile, so all are built side by side.
        std::thread::scope(|scope| {
            scope.spawn(|| algebra.queue.compile_loops(&MULTIGRID_LOOPS));
            let level = |degree: Arc<Degree>| {
                Aside::start(scope, move || degree.level(definition, precision, algebra))
            };
            let mut parts = Vec::new();
            loop {
                let prefers_matrix =
                    algebra.queue.profile().prefers_matrices || !setup.shapes().are_hypercubes();
                let has_matrix = degree.setup.degree() == 1 && prefers_matrix;
                let smoother = (!has_matrix).then(|| level(degree.clone()));
                let Some(coarse) = self.degree_below(parts.len())? else {
                    return self.finish(smoother, parts, definition, smoothing, algebra);
                };
                let (fine, lower) = (std::mem::replace(&mut degree, coarse.clone()), coarse);
                let transfer =
                    Aside::start(scope, move || fine.interpolate_from(&lower, precision));
                parts.push((smoother.expect("its degree is above one"), transfer));
            }
        })
    }

    /// `None` if the degree at this depth is the one to assemble.
    fn degree_below(&mut self, depth: usize) -> Result<Option<Arc<Degree>>> {
        let setup = self.degrees[depth].setup.clone();
        setup.queue.check_wanted()?;
        if depth + 1 == self.degrees.len() {
            let degree = setup.degree();
            let is_affordable = degree <= 4 || setup.assembled_bytes() <= SMALL_MATRIX_BYTES;
            let keeps_bending =
                self.design.is_slender && is_affordable && setup.has_room_for_matrix();
            if self.assembler.is_some() || degree == 1 || keeps_bending {
                return Ok(None);
            }
            self.degrees.push(Degree::new(setup.coarsened(self.design.has_point_data)?));
        }
        Ok(Some(self.degrees[depth + 1].clone()))
    }

    /// `last` is any level of the degree to assemble, and `higher` has the others with their transfers.
    fn finish(
        &mut self,
        last: Option<Aside<Level>>,
        higher: Vec<(Aside<Level>, Aside<()>)>,
        definition: &Definition,
        smoothing: Smoothing,
        algebra: &Algebra,
    ) -> Result<Cycle> {
        let problem = self.assemble(definition, algebra);
        let setup = self.assembled_setup();
        let coarse =
            problem.and_then(|problem| self.coarse_levels.build(problem, &setup, last, algebra));
        if !self.has_room_to_keep {
            self.coarse_levels = CoarseLevels::new(self.design);
        }
        let mut cycle = Cycle::new(smoothing);
        for (degree, (level, interpolation)) in self.degrees.iter().zip(higher) {
            let level = level.finish()?;
            interpolation.finish()?;
            cycle.transfers.push(degree.transfer(&level, algebra)?);
            cycle.levels.push(level);
        }
        let mut coarse = coarse?;
        cycle.levels.append(&mut coarse.levels);
        cycle.transfers.append(&mut coarse.transfers);
        cycle.direct = coarse.direct.take();
        cycle.is_slender = self.design.is_slender;
        Ok(cycle)
    }

    fn assembled_setup(&self) -> Arc<Setup> {
        self.degrees[self.degrees.len() - 1].setup.clone()
    }

    fn assemble(&mut self, definition: &Definition, algebra: &Algebra) -> Result<Algebraic> {
        let setup = &self.assembled_setup();
        self.has_room_to_keep &= setup.has_room_for_matrix();
        let Self { assembler, to_assemble, .. } = self;
        let problem = std::thread::scope(|scope| {
            let nodes = Aside::start(scope, || Nodes::of(setup, algebra));
            let operator = Aside::start(scope, || to_assemble.following(definition.clone(), setup));
            let assembler = match assembler {
                Some(assembler) => assembler,
                unbuilt => unbuilt.insert(MatrixAssembler::new(setup)?),
            };
            let matrix = assembler.assemble(&operator.finish()?.lock().bound(), algebra)?;
            let diagonal = diagonal_of(&algebra.queue, &matrix)?;
            Algebraic::new(matrix, diagonal, nodes.finish()?, algebra)
        });
        self.assembler.take_if(|_| !self.has_room_to_keep);
        problem
    }
}
