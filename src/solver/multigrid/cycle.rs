//! The multigrid cycle.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use parking_lot::Mutex;

use super::direct::Direct;
use super::smoothing::Smoothing;
use super::spectrum::largest_eigenvalue;
use crate::backend::{
    BlockMatrix, BlockVector, Buffer, ElementType, MapArgs, MatrixArgs, Recording, VectorLayout,
};
use crate::error::Result;
use crate::operator::{Interpolation, Operator, Setup};
use crate::solver::choices::Choices;
use crate::solver::interface::{LinearOperator, Preconditioner};
use crate::space::{Algebra, ConstraintAction, Expected, Recipe};

/// The estimate of the largest eigenvalue is from below, and the smoother diverges above its bound.
const EIGENVALUE_MARGIN: f64 = 1.09;

/// Large aggregates are too stiff, so their correction falls short by about this factor.
const OVERCORRECTION: f64 = 1.15;

const SMOOTH: Recipe = Recipe {
    name: "smooth",
    vectors: "x d r w",
    parameters: "keep take",
    with: "step = keep * d + take * w * r;",
    writes: &["x + step", "step"],
    ..Recipe::EMPTY
};
const SMOOTH_FIRST: Recipe =
    Recipe { name: "smooth first", vectors: "x r w", with: "step = take * w * r;", ..SMOOTH };
const SMOOTH_FROM_ZERO: Recipe =
    Recipe { name: "smooth from zero", vectors: "r w", writes: &["step", "step"], ..SMOOTH_FIRST };
const CORRECT: Recipe = Recipe {
    name: "correct",
    vectors: "x d w",
    with: "step = if(w, d, 0);",
    writes: &["x + step", "step"],
    ..Recipe::EMPTY
};
const SHARE: Recipe =
    Recipe { name: "share", vectors: "r shares", writes: &["r * shares"], ..Recipe::EMPTY };

pub const EXPECTED: &[Expected] = &[
    Expected::Recipe(&SMOOTH, "cccc>cc"),
    Expected::Recipe(&SMOOTH_FIRST, "ccc>cc"),
    Expected::Recipe(&SMOOTH_FROM_ZERO, "cc>cc"),
    Expected::Recipe(&CORRECT, "ccc>cc"),
    Expected::Recipe(&SHARE, "cc>c"),
    Expected::Combination("d>c"),
];

/// The operator of a level that is not assembled. Its x must be zero at Dirichlet entries, where y
/// may take any value.
pub struct MatrixFree(pub Arc<Mutex<Operator>>);

impl LinearOperator for MatrixFree {
    fn add(&self, _: &Algebra, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.0.lock().bound().add_free(x, y, scale)
    }
}

pub struct Assembled {
    pub matrix: BlockMatrix,
    pub layout: VectorLayout,
}

impl LinearOperator for Assembled {
    fn add(&self, algebra: &Algebra, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        let [x, y] = [x, y].map(|values| BlockVector { values, layout: self.layout });
        let product = MatrixArgs { scale, keep: true, ..MatrixArgs::new(&self.matrix, x, y) };
        algebra.queue.sparse().multiply(&product)
    }
}

/// From a level to the next coarser one, and back.
pub enum Transfer {
    /// With one over the number of cells at each free entry, and zero at the others.
    Degree { interpolation: Arc<Mutex<Interpolation>>, shares: Buffer },
    Aggregates {
        prolongation: BlockMatrix,
        restriction: BlockMatrix,
        /// The coarser matrix is so much smaller that a second turn costs little.
        is_cheap: bool,
    },
}

/// A level's correction and its residual.
pub struct Unknowns {
    x: Arc<Buffer>,
    r: Buffer,
    layout: VectorLayout,
    /// For a level that has nodes on the mesh, whose constraints it needs.
    setup: Option<Arc<Setup>>,
}

pub struct Level {
    operator: Box<dyn LinearOperator + Send>,
    /// One over the diagonal; zero where an entry is no unknown.
    pub weights: Buffer,
    /// Of the operator times the weights.
    pub largest_eigenvalue: f64,
    unknowns: Unknowns,
    /// The last step, which the residual may not yet show.
    d: Buffer,
    applies: Cell<usize>,
}

/// The cycle from some depth down, as one launch.
struct Recorded {
    depth: usize,
    launches: Box<dyn Recording>,
    fine_applies: usize,
}

#[derive(Default)]
pub struct Cycle {
    /// With usual and with strong smoothing. They name the buffers below, and so go first.
    recorded: [OnceCell<Option<Recorded>>; 2],
    has_run: Cell<bool>,
    pub levels: Vec<Level>,
    /// One after each level but the last; after that too if there is a direct solver.
    pub transfers: Vec<Transfer>,
    pub direct: Option<(Direct, Unknowns)>,
    pub is_slender: bool,
    smoothing: Smoothing,
    is_strong: Cell<bool>,
}

impl Unknowns {
    pub fn new(
        layout: VectorLayout,
        setup: Option<Arc<Setup>>,
        precision: ElementType,
        algebra: &Algebra,
    ) -> Result<Self> {
        let vector = || algebra.queue.zeros(layout.n_entries(), precision);
        Ok(Self { x: vector()?.into(), r: vector()?, layout, setup })
    }

    fn vector<'a>(&self, values: &'a Buffer) -> BlockVector<'a> {
        BlockVector { values, layout: self.layout }
    }
}

impl Level {
    pub fn new(
        operator: impl LinearOperator + Send + 'static,
        unknowns: Unknowns,
        weights: Buffer,
        algebra: &Algebra,
    ) -> Result<Self> {
        let d = algebra.queue.zeros(weights.length(), weights.element())?;
        let vectors = [&weights, &d, &unknowns.r, &unknowns.x];
        Ok(Self {
            largest_eigenvalue: EIGENVALUE_MARGIN
                * largest_eigenvalue(algebra, vectors, &operator)?,
            operator: Box::new(operator),
            applies: Cell::new(0),
            unknowns,
            weights,
            d,
        })
    }

    /// Brings the residual up to date with the last step.
    fn settle(&self, algebra: &Algebra) -> Result<()> {
        self.applies.set(self.applies.get() + 1);
        self.operator.add(algebra, &self.d, &self.unknowns.r, -1.0)
    }
}

impl Preconditioner for Cycle {
    fn apply(&self, algebra: &Algebra, r: &Buffer, scale: f64, z: &Buffer) -> Result<()> {
        algebra.combine(&[(1.0, &*self.correction(algebra, r, scale)?)], 0.0, z)
    }

    fn correction(&self, algebra: &Algebra, r: &Buffer, scale: f64) -> Result<Arc<Buffer>> {
        // The first run compiles what it needs, which a recording cannot.
        if self.has_run.replace(true) && self.recorded().get().is_none() {
            let recorded = self.record(algebra)?;
            self.recorded().get_or_init(|| recorded);
        }
        let finest = self.unknowns(0);
        algebra.combine(&[(scale, r)], 0.0, &finest.r)?;
        self.solve(algebra, 0).map(|()| finest.x.clone())
    }

    fn work_harder(&self, is_slow: bool) {
        let has_degrees = matches!(self.transfers.first(), Some(Transfer::Degree { .. }));
        self.is_strong.set(is_slow && has_degrees && self.smoothing.may_grow);
    }

    fn fine_applies(&self) -> usize {
        self.levels.first().map_or(0, |level| level.applies.get())
    }

    fn choices(&self) -> Choices {
        Choices {
            is_for_modes: false,
            method: None,
            preconditioner: "Chebyshev smoothing",
            level_sizes: (0..self.depth()).map(|depth| self.unknowns(depth).x.length()).collect(),
            is_factorised: self.direct.is_some(),
            is_double: self.unknowns(0).x.element() == ElementType::F64,
            is_slender: self.is_slender,
        }
    }
}

impl Cycle {
    pub fn new(smoothing: Smoothing) -> Self {
        Self { smoothing, ..Self::default() }
    }

    fn recorded(&self) -> &OnceCell<Option<Recorded>> {
        &self.recorded[usize::from(self.is_strong.get())]
    }

    fn depth(&self) -> usize {
        self.levels.len() + usize::from(self.direct.is_some())
    }

    fn unknowns(&self, depth: usize) -> &Unknowns {
        let direct = || &self.direct.as_ref().expect("a transfer leads to a level").1;
        self.levels.get(depth).map_or_else(direct, |level| &level.unknowns)
    }

    fn count_applies(&self, total: usize) {
        self.levels.iter().take(1).for_each(|finest| finest.applies.set(total));
    }

    /// As much of the cycle as the device will take as one launch.
    fn record(&self, algebra: &Algebra) -> Result<Option<Recorded>> {
        let before = self.fine_applies();
        for depth in 0..self.depth() {
            let launches = algebra.queue.record(|| self.solve(algebra, depth));
            let fine_applies = self.fine_applies() - before;
            self.count_applies(before);
            if let Some(launches) = launches? {
                return Ok(Some(Recorded { depth, launches, fine_applies }));
            }
        }
        Ok(None)
    }

    fn solve(&self, algebra: &Algebra, depth: usize) -> Result<()> {
        if let Some(Some(recorded)) = self.recorded().get()
            && recorded.depth == depth
        {
            self.count_applies(self.fine_applies() + recorded.fine_applies);
            return recorded.launches.run();
        }
        let Some(level) = self.levels.get(depth) else {
            let (direct, Unknowns { r, x, .. }) =
                self.direct.as_ref().expect("a transfer leads to a level");
            return direct.solve(&algebra.queue, r, x);
        };
        self.smooth(algebra, depth, true)?;
        let Some(transfer) = self.transfers.get(depth) else { return Ok(()) };
        // Aggregates correct less well than degrees do, and a second turn keeps the iterations from
        // growing with the number of levels.
        let twice = (1..self.levels.len() - 1).contains(&depth)
            && matches!(transfer, Transfer::Aggregates { is_cheap: true, .. });
        for _ in 0..1 + usize::from(twice) {
            level.settle(algebra)?;
            self.correct(algebra, depth, transfer)?;
            level.settle(algebra)?;
            self.smooth(algebra, depth, false)?;
        }
        Ok(())
    }

    fn smooth(&self, algebra: &Algebra, depth: usize, from_zero: bool) -> Result<()> {
        let level = &self.levels[depth];
        let Level { unknowns: Unknowns { x, r, .. }, d, weights: w, .. } = level;
        let x = &**x;
        let on_mesh = level.unknowns.setup.as_ref();
        let steps = match on_mesh.map(|setup| (setup.degree(), setup.shapes().are_hypercubes())) {
            Some((2.., _)) if self.is_strong.get() => Smoothing::strong_steps(),
            Some((4.., false)) => self.smoothing.for_dense_basis().steps(),
            _ => self.smoothing.steps(),
        };
        for (i, step) in steps.into_iter().enumerate() {
            let (written, parameters) = ([x, d], [step.keep, step.take / level.largest_eigenvalue]);
            let (recipe, inputs) = match (i, from_zero) {
                (0, true) => (&SMOOTH_FROM_ZERO, &[r, w][..]),
                (0, false) => (&SMOOTH_FIRST, &[x, r, w][..]),
                _ => (level.settle(algebra).map(|()| &SMOOTH)?, &[x, d, r, w][..]),
            };
            algebra.run(recipe, MapArgs::new(inputs, &written).with_parameters(&parameters))?;
        }
        Ok(())
    }

    /// Takes a step with the next level's solution for this one's residual.
    fn correct(&self, algebra: &Algebra, depth: usize, transfer: &Transfer) -> Result<()> {
        let Level { unknowns: fine, d, weights, .. } = &self.levels[depth];
        let (coarse, sparse) = (self.unknowns(depth + 1), algebra.queue.sparse());
        match transfer {
            Transfer::Aggregates { prolongation, restriction, is_cheap } => {
                let (r, coarse_r) = (fine.vector(&fine.r), coarse.vector(&coarse.r));
                sparse.multiply(&MatrixArgs::new(restriction, r, coarse_r))?;
                self.solve(algebra, depth + 1)?;
                let (coarse_x, step) = (coarse.vector(&coarse.x), fine.vector(d));
                let scale = if *is_cheap { OVERCORRECTION } else { 1.0 };
                sparse.multiply(&MatrixArgs {
                    scale,
                    ..MatrixArgs::new(prolongation, coarse_x, step)
                })?;
            }
            Transfer::Degree { interpolation, shares } => {
                let tied = coarse.setup.as_ref().filter(|setup| setup.has_ties());
                let constrain = |action, x| tied.map_or(Ok(()), |setup| setup.constrain(action, x));
                algebra.run(&SHARE, MapArgs::new(&[&fine.r, shares], &[d]))?;
                algebra.queue.zero(&coarse.r)?;
                interpolation.lock().add_restriction(d, &coarse.r)?;
                constrain(ConstraintAction::Condense, &coarse.r)?;
                self.solve(algebra, depth + 1)?;
                constrain(ConstraintAction::DistributeHomogeneous, &coarse.x)?;
                interpolation.lock().prolong(&coarse.x, d)?;
            }
        }
        algebra.run(&CORRECT, MapArgs::new(&[&fine.x, d, weights], &[&fine.x, d]))
    }
}
