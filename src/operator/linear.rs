//! A linear form on a set-up.

use std::cell::OnceCell;
use std::sync::Arc;

use super::coefficients::Bindings;
use super::finite::FiniteCheck;
use super::job::{Job, Run, Workplace};
use super::plan::{Storage, Symmetries, field_leaves};
use super::{Algebra, Coefficients, ConstraintAction, Setup};
use crate::backend::*;
use crate::error::{Result, quoted, require};
use crate::form::{Graph, LinearForm, Node, Program, Rate};

/// `y = scale A x + keep y`, with the transpose of A if asked for.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub scale: f64,
    pub keep: f64,
    pub transpose: bool,
}

impl Update {
    pub const OVERWRITE: Self = Self { scale: 1.0, keep: 0.0, transpose: false };
}

pub struct Operator {
    form: LinearForm,
    coefficients: Coefficients,
    pub(super) graph: Graph,
    pub(super) job: Job,
    storage: Storage,
    symmetric: bool,
    finite: FiniteCheck,
    /// The coefficients' version that the stored data is of; `None` if it is not to be trusted.
    refreshed_at: Option<u64>,
    pub(super) apply: Box<dyn CellKernel>,
    transpose: OnceCell<Box<dyn CellKernel>>,
    pub(super) diagonal_terms: Vec<Node>,
    pub(super) diagonal: OnceCell<Box<dyn CellKernel>>,
    /// The constrained entries of x and y during an apply.
    kept: Buffer,
}

impl Operator {
    pub fn new(
        setup: &Arc<Setup>,
        form: LinearForm,
        coefficients: Coefficients,
        precision: ElementType,
    ) -> Result<Self> {
        let (graph, place) = (Graph::default(), Workplace::new(setup, None, precision));
        let (dim, components) = (setup.dim, setup.layout.components);
        let terms =
            form.parse(&coefficients.scope(&graph, setup, place.points_per_cell())?, components)?;

        let leaves = field_leaves(components, dim);
        let tensor: Vec<_> =
            terms.tested.iter().map(|&term| graph.gradient(term, &leaves)).collect();
        let symmetries = Symmetries::of(&tensor, dim);
        let rows = |flux: bool| {
            tensor.iter().enumerate().filter(move |(i, _)| (i % (dim + 1) > 0) == flux)
        };
        let entries = |flux| rows(flux).flat_map(|(_, row)| row).copied().collect();
        let named: Vec<_> = match terms.coefficients.is_empty() {
            true => vec![("value", entries(false)), ("flux", entries(true))],
            false => {
                terms.coefficients.into_iter().map(|(name, value)| (name, value.entries)).collect()
            }
        };

        let (plan, storage) =
            place.planner(&graph, &coefficients).linear(&terms.tested, symmetries)?;
        let diagonal_terms =
            super::diagonal::terms(&graph, &symmetries.tensor(&graph, &plan.outputs), dim);
        // Refused now, not when the diagonal is first asked for.
        Program::new(&graph, &diagonal_terms)?;
        let finite = FiniteCheck::new(&place, &graph, &coefficients, &named)?;
        let job = Job::new(place, &graph, &coefficients, plan)?;
        let mut operator = Self {
            apply: cell_kernel(&job, &graph, &job.plan.outputs)?,
            kept: setup.queue.zeros(2 * setup.n_constrained(), precision)?,
            transpose: OnceCell::new(),
            diagonal: OnceCell::new(),
            symmetric: symmetries.all,
            refreshed_at: None,
            form,
            coefficients,
            graph,
            job,
            storage,
            finite,
            diagonal_terms,
        };
        operator.bind()?;
        Ok(operator)
    }

    /// Gives some coefficients new values, or changes nothing.
    pub fn set_coefficients(&mut self, changes: Coefficients) -> Result<()> {
        let mut merged = self.coefficients.clone();
        for (name, coefficient) in changes.0 {
            let known: Vec<_> = merged.0.keys().map(String::as_str).collect();
            require!(
                known.contains(&name.as_str()),
                "coefficients: the operator has no {}, only {known:?}",
                quoted(&name)
            );
            merged.0.insert(name, coefficient);
        }
        if !merged.have_the_kinds_of(&self.coefficients) {
            *self = Self::new(self.setup(), self.form.clone(), merged, self.precision())?;
            return Ok(());
        }
        merged.scope(&Graph::default(), self.setup(), self.job.place.points_per_cell())?;
        let previous = std::mem::replace(&mut self.coefficients, merged);
        self.refreshed_at = None;
        let outcome = self.bind().map(drop);
        if outcome.is_err() {
            self.coefficients = previous;
        }
        outcome
    }

    /// Brings the stored data up to date with the nodes and the coefficients.
    pub fn bind(&mut self) -> Result<BoundOperator<'_>> {
        let geometry = self.setup().geometry();
        if geometry.shape != self.job.place.geometry.shape {
            // The old plan's data goes first, so that both need not fit at once.
            self.job.release();
            self.refreshed_at = None;
            *self = Self::new(
                self.setup(),
                self.form.clone(),
                self.coefficients.clone(),
                self.precision(),
            )?;
        } else if !Arc::ptr_eq(&geometry, &self.job.place.geometry) {
            self.job.place.geometry = geometry;
            self.refreshed_at = None;
        }
        let (version, bindings) = (self.coefficients.version(), self.coefficients.bind());
        if self.refreshed_at.take() != Some(version) {
            self.finite.run(&self.job.place, &bindings)?;
            self.job.refresh(&bindings)?;
        }
        self.refreshed_at = Some(version);
        Ok(BoundOperator { operator: self, bindings })
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.job.place.setup
    }

    pub fn precision(&self) -> ElementType {
        self.job.place.precision
    }

    pub fn mapping(&self) -> Mapping {
        self.job.place.mapping()
    }

    pub fn storage(&self) -> Storage {
        self.storage
    }

    /// Whether the form's expressions show it to be symmetric.
    pub fn is_symmetric(&self) -> bool {
        self.symmetric
    }

    /// The numbers stored for each cell, and for each point.
    pub fn stored_widths(&self) -> (usize, usize) {
        (self.job.stored_width(Rate::Cell), self.job.stored_width(Rate::Point))
    }

    pub fn device_bytes(&self) -> usize {
        self.job.device_bytes() + self.kept.bytes()
    }

    fn kernel(&self, transpose: bool) -> Result<&dyn CellKernel> {
        if !transpose || self.symmetric {
            return Ok(self.apply.as_ref());
        }
        get_or_build(&self.transpose, || {
            let leaves = field_leaves(self.setup().layout.components, self.setup().dim);
            let seeds: Vec<_> = leaves.iter().map(|&leaf| self.graph.leaf(leaf)).collect();
            cell_kernel(
                &self.job,
                &self.graph,
                &self.graph.pull(&self.job.plan.outputs, &seeds, &leaves),
            )
        })
    }
}

pub(super) fn get_or_build(
    cell: &OnceCell<Box<dyn CellKernel>>,
    build: impl FnOnce() -> Result<Box<dyn CellKernel>>,
) -> Result<&dyn CellKernel> {
    if let Some(kernel) = cell.get() {
        return Ok(kernel.as_ref());
    }
    let kernel = build()?;
    Ok(cell.get_or_init(|| kernel).as_ref())
}

fn cell_kernel(job: &Job, graph: &Graph, outputs: &[Node]) -> Result<Box<dyn CellKernel>> {
    let place = &job.place;
    let field = place.field(place.setup.layout.components, place.precision);
    job.kernel(
        graph,
        Some(field.clone()),
        outputs,
        CellOutput::Integrate(field, place.setup.scatter(false)),
    )
}

/// An operator whose stored data is up to date, with its coefficients as they were then.
pub struct BoundOperator<'a> {
    pub(super) operator: &'a Operator,
    pub(super) bindings: Bindings,
}

impl BoundOperator<'_> {
    /// x and y must be different buffers. x's constrained entries change during the call.
    pub fn apply(&self, algebra: &Algebra, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let (setup, Update { scale, keep, transpose }) = (self.operator.setup(), update);
        setup.check_vector("x", x, Some(self.operator.precision()))?;
        setup.check_vector("y", y, Some(self.operator.precision()))?;
        let kernel = self.operator.kernel(transpose)?;
        match keep {
            0.0 => setup.queue.zero(y)?,
            1.0 => (),
            _ => algebra.combine(&[(keep, y)], 0.0, y)?,
        }
        let (constraints, kept) =
            (&setup.constraints, Kept { buffer: &self.operator.kept, y_is_zero: keep == 0.0 });
        constraints.run(&constraints.rows, RowAction::BeforeApply(kept), x, y, scale)?;
        let outcome = self
            .add_cells(kernel, x, y, scale)
            .and_then(|()| constraints.run(&constraints.transposed, RowAction::Add, y, y, 1.0));
        constraints.run(&constraints.rows, RowAction::AfterApply(kept), x, y, scale).and(outcome)
    }

    /// Turns a load vector F into `C^T (F - A g)`, in place. `zeros` is a spare vector of zeros.
    pub fn lift(&self, load: &Buffer, zeros: &Buffer) -> Result<()> {
        let setup = self.operator.setup();
        setup.constraints.apply(ConstraintAction::Distribute, zeros)?;
        self.add_cells(self.operator.apply.as_ref(), zeros, load, -1.0)?;
        setup.constraints.apply(ConstraintAction::Condense, load)
    }

    /// `y += scale A x`, with no constraints.
    fn add_cells(&self, kernel: &dyn CellKernel, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        let setup = self.operator.setup();
        let field = |values| setup.field(values, setup.layout.components);
        self.operator.job.run(
            kernel,
            &self.bindings,
            Run { scale, ..Run::new(Some(field(x)), field(y)) },
        )
    }
}
