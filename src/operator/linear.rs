//! A linear form on a set-up, which may be the derivative of a nonlinear one.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::coefficients::{Bindings, SURFACE};
use super::geometry::CellGeometry;
use super::job::{Job, Run, Workplace};
use super::nonlinear::Evaluations;
use super::plan::{Storage, Symmetries};
use super::point_check::PointCheck;
use super::{Algebra, BoundaryTerm, Coefficients, ConstraintAction, Setup};
use crate::backend::*;
use crate::error::{Result, quoted, require};
use crate::form::{Graph, Leaf, LinearForm, Node, Program, Rate};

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

/// All that an operator is, apart from its set-up.
#[derive(Clone)]
pub struct Definition {
    pub form: LinearForm,
    pub boundary: Vec<BoundaryTerm>,
    pub coefficients: Coefficients,
    pub precision: ElementType,
}

impl Definition {
    pub fn new(form: LinearForm) -> Self {
        Self {
            form,
            boundary: Vec::new(),
            coefficients: Coefficients::default(),
            precision: ElementType::F64,
        }
    }
}

pub struct Operator {
    pub(super) definition: Definition,
    /// An operator on the faces of each boundary term, and any that has been added.
    pub(super) other_terms: Vec<Operator>,
    pub(super) evaluations: Evaluations,
    /// Differs after every refresh, and between any two operators.
    generation: u64,
    pub(super) graph: Graph,
    pub(super) job: Job,
    storage: Storage,
    /// By its expressions, and by the values of its present coefficients.
    symmetric: bool,
    values_are_symmetric: bool,
    check: PointCheck,
    /// The coefficients' version that the stored data is of; `None` if it is not to be trusted.
    refreshed_at: Option<u64>,
    pub(super) apply: Box<dyn CellKernel>,
    transpose: OnceCell<Box<dyn CellKernel>>,
    pub(super) diagonal_terms: Vec<Node>,
    pub(super) diagonal: OnceCell<Box<dyn CellKernel>>,
    /// Where each cell's nodes lie among the cells' own diagonals.
    pub(super) cell_diagonal_table: OnceCell<Buffer>,
    /// The constrained entries of x and y during an apply.
    kept: Buffer,
}

impl Operator {
    pub fn new(setup: &Arc<Setup>, definition: Definition) -> Result<Self> {
        let Definition { ref form, ref coefficients, precision, .. } = definition;
        let (graph, on_reference_cell) = (Graph::default(), form.is_on_reference_cell());
        let place = Workplace { on_reference_cell, ..Workplace::new(setup, None, precision) };
        let (dim, components, nonlinear) = (setup.dim, setup.layout.components, form.nonlinear());
        let scope =
            coefficients.scope(&graph, setup, place.points_per_cell(), nonlinear.is_some())?;
        require!(
            nonlinear.is_none() || scope.state.len() == components,
            "coefficients: the state u must have the set-up's {components} components"
        );
        let terms = form.parse(&scope, components)?;
        let leaves = Leaf::of_field(components, dim);
        let tensor: Vec<_> =
            terms.tested.iter().map(|&term| graph.gradient(term, &leaves)).collect();
        let symmetries =
            if terms.symmetric { Symmetries::full(dim) } else { Symmetries::of(&tensor, dim) };
        let rows = |flux: bool| {
            tensor.iter().enumerate().filter(move |(i, _)| (i % (dim + 1) > 0) == flux)
        };
        let entries = |flux| rows(flux).flat_map(|(_, row)| row).copied().collect();
        let named: Vec<_> = match terms.coefficients.is_empty() {
            // A state is an input as any vector is, and what is not finite there shows in the result.
            true if nonlinear.is_some() => Vec::new(),
            true => vec![("value", entries(false)), ("flux", entries(true))],
            false => {
                terms.coefficients.into_iter().map(|(name, value)| (name, value.entries)).collect()
            }
        };

        let (plan, storage) =
            place.planner(&graph, coefficients).linear(&terms.tested, symmetries)?;
        let diagonal_terms =
            super::diagonal::terms(&graph, &symmetries.tensor(&graph, &plan.outputs), dim);
        // Refused now, not when the diagonal is first asked for.
        Program::new(&graph, &diagonal_terms)?;
        // A derivative that is symmetric at one state need not be at the next.
        let doubtful = (!symmetries.all && nonlinear.is_none()).then_some(&tensor[..]);
        let check = PointCheck::new(&place, &graph, coefficients, &named, doubtful)?;
        let job = Job::new(place, &graph, coefficients, plan)?;
        let on_cells = !coefficients.0.contains_key(SURFACE);
        let on_faces = |(k, term): (usize, &BoundaryTerm)| {
            let build = || {
                let (faces, coefficients) = setup.on_faces(&term.faces, None, coefficients)?;
                let form = form.on_faces(term.value.clone());
                Self::new(&faces, Definition { coefficients, precision, ..Definition::new(form) })
            };
            build().map_err(|error| error.in_field(&format!("boundary[{k}]")))
        };
        let mut operator = Self {
            other_terms: definition
                .boundary
                .iter()
                .enumerate()
                .map(on_faces)
                .collect::<Result<_>>()?,
            evaluations: Evaluations::default(),
            cell_diagonal_table: OnceCell::new(),
            generation: 0,
            apply: cell_kernel(&job, &graph, &job.plan.outputs)?,
            kept: setup
                .queue
                .zeros(if on_cells { 2 * setup.n_constrained() } else { 0 }, precision)?,
            transpose: OnceCell::new(),
            diagonal: OnceCell::new(),
            symmetric: symmetries.all,
            values_are_symmetric: false,
            refreshed_at: None,
            definition,
            graph,
            job,
            storage,
            check,
            diagonal_terms,
        };
        operator.bind()?;
        Ok(operator)
    }

    /// Gives some coefficients new values, or changes nothing.
    pub fn set_coefficients(&mut self, changes: Coefficients) -> Result<()> {
        let mut merged = self.definition.coefficients.clone();
        for (name, coefficient) in changes.0 {
            let known: Vec<_> = merged.0.keys().map(String::as_str).collect();
            require!(
                known.contains(&name.as_str()),
                "coefficients: the operator has no {}, only {known:?}",
                quoted(&name)
            );
            merged.0.insert(name, coefficient);
        }
        if !merged.have_the_kinds_of(&self.definition.coefficients) {
            *self = Self::new(
                self.setup(),
                Definition { coefficients: merged, ..self.definition.clone() },
            )?;
            return Ok(());
        }
        let (points, has_state) = (self.job.place.points_per_cell(), self.is_nonlinear());
        merged.scope(&Graph::default(), self.setup(), points, has_state)?;
        let previous = self.swap_coefficients(merged);
        let outcome = self.bind().map(drop);
        if outcome.is_err() {
            self.swap_coefficients(previous);
        }
        outcome
    }

    /// The new ones must be of the same kinds.
    pub(super) fn swap_coefficients(&mut self, coefficients: Coefficients) -> Coefficients {
        for term in &mut self.other_terms {
            let mut own = term.definition.coefficients.clone();
            let shared = own.for_faces().0.into_keys();
            own.0.extend(
                shared.filter_map(|name| Some((name.clone(), coefficients.0.get(&name)?.clone()))),
            );
            term.swap_coefficients(own);
        }
        (self.refreshed_at, self.evaluations.version) = (None, None);
        std::mem::replace(&mut self.definition.coefficients, coefficients)
    }

    /// Replaces the terms after the first by one on the same nodes, which shares its parameters
    /// and its state.
    pub fn set_second_term(&mut self, term: Option<Self>) {
        (self.other_terms, self.refreshed_at) = (Vec::from_iter(term), None);
    }

    /// Takes up the set-up's present geometry.
    pub(super) fn follow_nodes(&mut self) -> Result<()> {
        let geometry = self.setup().geometry();
        if Arc::ptr_eq(&geometry, &self.job.place.geometry) {
            return Ok(());
        }
        (self.refreshed_at, self.evaluations) = (None, Evaluations::default());
        let kind = |geometry: &CellGeometry| (geometry.shape, geometry.vertices.is_some());
        if kind(&geometry) == kind(&self.job.place.geometry) && self.other_terms.is_empty() {
            self.job.place.geometry = geometry;
        } else {
            // The old plan's data goes first, so that both need not fit at once.
            self.job.release();
            *self = Self::new(self.setup(), self.definition.clone())?;
        }
        Ok(())
    }

    /// Brings the stored data up to date with the nodes and the coefficients.
    pub fn bind(&mut self) -> Result<BoundOperator<'_>> {
        static GENERATIONS: AtomicU64 = AtomicU64::new(0);
        self.follow_nodes()?;
        let (version, bindings) =
            (self.definition.coefficients.version(), self.definition.coefficients.bind());
        if self.refreshed_at.take() != Some(version) {
            self.generation = GENERATIONS.fetch_add(1, Relaxed);
            self.other_terms.iter_mut().try_for_each(|term| term.bind().map(drop))?;
            self.values_are_symmetric = self.check.run(&self.job.place, &bindings)?;
            self.job.refresh(&bindings)?;
        }
        self.refreshed_at = Some(version);
        Ok(BoundOperator { operator: self, bindings })
    }

    /// Whether an apply is sure to take only microseconds, with nothing to compile or refresh.
    pub fn applies_at_once(&self) -> bool {
        let (setup, place) = (self.setup(), &self.job.place);
        let most_values = if setup.queue.profile().is_gpu { 1 << 20 } else { 1 << 12 };
        self.other_terms.is_empty()
            && (setup.n_cells() * place.points_per_cell() * setup.layout.components)
                .max(setup.layout.n_entries())
                <= most_values
            && self.refreshed_at == Some(self.definition.coefficients.version())
            && Arc::ptr_eq(&setup.geometry(), &place.geometry)
            && setup.constraints.is_ready(place.precision)
    }

    /// As the last `bind` left it, for a caller who knows that nothing has changed since.
    pub fn bound(&self) -> BoundOperator<'_> {
        BoundOperator { operator: self, bindings: self.definition.coefficients.bind() }
    }

    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    pub fn generation(&self) -> u64 {
        self.generation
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

    /// Whether the form is symmetric at every point, as of the last `bind`.
    pub fn is_symmetric(&self) -> bool {
        (self.symmetric || self.values_are_symmetric)
            && self.other_terms.iter().all(Self::is_symmetric)
    }

    /// The numbers stored for each cell, and for each point.
    pub fn stored_widths(&self) -> (usize, usize) {
        (self.job.stored_width(Rate::Cell), self.job.stored_width(Rate::Point))
    }

    pub fn device_bytes(&self) -> usize {
        let on_faces =
            self.other_terms.iter().map(|term| term.device_bytes() + term.setup().table.bytes());
        self.job.device_bytes() + self.kept.bytes() + on_faces.sum::<usize>()
    }

    fn kernel(&self, transpose: bool) -> Result<&dyn CellKernel> {
        if !transpose || self.symmetric {
            return Ok(self.apply.as_ref());
        }
        get_or_build(&self.transpose, || {
            let leaves = Leaf::of_field(self.setup().layout.components, self.setup().dim);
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
#[derive(Clone)]
pub struct BoundOperator<'a> {
    pub operator: &'a Operator,
    pub(super) bindings: Bindings,
}

impl BoundOperator<'_> {
    /// x and y must be different buffers. x's constrained entries change during the call.
    pub fn apply(&self, algebra: &Algebra, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let (setup, Update { scale, keep, transpose }) = (self.operator.setup(), update);
        setup.check_vector("x", x, Some(self.operator.precision()))?;
        setup.check_vector("y", y, Some(self.operator.precision()))?;
        // Compiled before anything is written, so that a failure changes nothing.
        self.terms().try_for_each(|term| term.operator.kernel(transpose).map(drop))?;
        if keep != 0.0 && keep != 1.0 {
            algebra.combine(&[(keep, y)], 0.0, y)?;
        }
        let (constraints, kept) =
            (&setup.constraints, Kept { buffer: &self.operator.kept, y_is_zero: keep == 0.0 });
        constraints.run(&constraints.rows, RowAction::BeforeApply(kept), x, y, scale)?;
        let outcome = self
            .run_terms(x, y, update)
            .and_then(|()| constraints.run(&constraints.transposed, RowAction::Add, y, y, 1.0));
        constraints.run(&constraints.rows, RowAction::AfterApply(kept), x, y, scale).and(outcome)
    }

    /// Turns a load vector F into `C^T (F - A g)`, in place. `zeros` is a spare vector of zeros.
    pub fn lift(&self, load: &Buffer, zeros: &Buffer) -> Result<()> {
        let setup = self.operator.setup();
        setup.constraints.apply(ConstraintAction::Distribute, zeros)?;
        self.add_terms(zeros, load, -1.0)?;
        setup.constraints.apply(ConstraintAction::Condense, load)
    }

    /// `y += scale C^T A C x` on the free rows, with the fewest launches, for iterations.
    ///
    /// x must be zero at Dirichlet entries, and its other constrained entries are overwritten.
    /// y must be zero at tied entries and stays so; its Dirichlet entries may take any value.
    pub fn add_free(&self, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.update_free(x, y, Update { scale, keep: 1.0, transpose: false })
    }

    /// Likewise, where `keep` is 0 or 1.
    pub fn update_free(&self, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let setup = self.operator.setup();
        if !setup.has_ties() {
            return self.run_terms(x, y, update);
        }
        setup.constraints.apply(ConstraintAction::DistributeHomogeneous, x)?;
        self.run_terms(x, y, update)?;
        setup.constraints.apply(ConstraintAction::Condense, y)
    }

    /// `y += scale A x`, with no constraints.
    pub fn add_terms(&self, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.run_terms(x, y, Update { scale, keep: 1.0, transpose: false })
    }

    /// Adds to y, or with a `keep` of 0 overwrites it.
    fn run_terms(
        &self,
        x: &Buffer,
        y: &Buffer,
        Update { scale, keep, transpose }: Update,
    ) -> Result<()> {
        self.terms().enumerate().try_for_each(|(k, BoundOperator { operator, bindings })| {
            let (setup, clear) = (operator.setup(), k == 0 && keep == 0.0);
            let field = |values| setup.field(values, setup.layout.components);
            let run = Run { scale, clear, ..Run::new(Some(field(x)), field(y)) };
            operator.job.run(operator.kernel(transpose)?, &bindings, run)
        })
    }

    /// The term over the cells, and then those over faces.
    pub(super) fn terms(&self) -> impl Iterator<Item = Self> {
        std::iter::once(self.clone()).chain(self.operator.other_terms.iter().map(Operator::bound))
    }
}
