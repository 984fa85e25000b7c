//! A form on a domain. An operator is a sum of terms.

use std::cell::OnceCell;
use std::sync::Arc;

use super::coefficients::Bindings;
use super::job::{Job, Run};
use super::nonlinear::Evaluations;
use super::plan::{Storage, Symmetries};
use super::point_check::PointCheck;
use super::workplace::Workplace;
use super::{BoundaryTerm, Coefficients, Definition, Setup, Update, diagonal};
use crate::backend::{Buffer, CellKernel, CellOutput};
use crate::error::{Result, require};
use crate::form::{Graph, Leaf, LinearForm, Node, Program, Scope};

pub(super) struct Term {
    pub form: LinearForm,
    pub factor: f64,
    pub coefficients: Coefficients,
    /// Which of its operator's [`Definition::parts`] it comes from, unless it was added later.
    pub part: Option<usize>,
    /// Which of that part's boundary terms it is.
    pub boundary: Option<usize>,
    pub evaluations: Evaluations,
    pub graph: Graph,
    pub job: Job,
    pub storage: Storage,
    /// Some component's value is tested against that component's own.
    pub has_mass: bool,
    /// By its expressions, and by the values of its present coefficients.
    symmetric: bool,
    values_are_symmetric: bool,
    check: PointCheck,
    /// The coefficients' version that the stored data is of; `None` if it is not to be trusted.
    refreshed_at: Option<u64>,
    pub apply: Box<dyn CellKernel>,
    transpose: OnceCell<Box<dyn CellKernel>>,
    pub diagonal_terms: Vec<Node>,
    pub diagonal: OnceCell<Box<dyn CellKernel>>,
    /// Where each cell's nodes lie among the cells' own diagonals.
    pub cell_diagonal_table: OnceCell<Buffer>,
}

/// A term whose stored data is up to date, with its coefficients as they were then.
#[derive(Clone)]
pub(super) struct BoundTerm<'a> {
    pub term: &'a Term,
    pub bindings: Bindings,
}

impl Term {
    /// One for each block.
    pub fn on_cells(setup: &Arc<Setup>, definition: &Definition) -> Result<Vec<Self>> {
        let on_reference_cell = definition.form.is_on_reference_cell();
        let term = |place| {
            Self::new(Workplace { on_reference_cell, ..place }, definition.form.clone(), definition)
        };
        Workplace::on_cells(setup, None, definition.precision).into_iter().map(term).collect()
    }

    pub fn on_faces(
        setup: &Arc<Setup>,
        definition: &Definition,
        boundary: &BoundaryTerm,
    ) -> Result<Vec<Self>> {
        let form = definition.form.on_faces(boundary.value.clone());
        let components = setup.layout.components;
        // An energy or a residual runs on this domain too, and may need more than its derivative.
        let reads = |scope: &Scope| match form.nonlinear() {
            Some(form) if form.has_energy() => Ok(vec![form.density(scope, components)?]),
            Some(form) => form.residual(scope, components),
            None => Ok(form.parse(scope, components)?.tested),
        };
        let places = Workplace::on_faces(
            setup,
            &boundary.faces,
            &setup.rule,
            &definition.coefficients,
            form.nonlinear().is_some(),
            reads,
        )?;
        let precision = definition.precision;
        let term = |place| Self::new(Workplace { precision, ..place }, form.clone(), definition);
        places.into_iter().map(term).collect()
    }

    fn new(place: Workplace, form: LinearForm, definition: &Definition) -> Result<Self> {
        let graph = Graph::default();
        let coefficients = &definition.coefficients;
        let dim = place.domain.dim();
        let components = place.setup.layout.components;
        let is_nonlinear = form.nonlinear().is_some();
        let scope = place.scope(&graph, coefficients, is_nonlinear)?;
        require!(
            !is_nonlinear || scope.state.len() == components,
            "coefficients: the state u must have the set-up's {components} components"
        );
        let terms = form.parse(&scope, components)?;
        let tested = place.domain.restate(&place.setup, &terms.tested);
        let leaves = Leaf::of_field(components, dim);
        let tensor: Vec<_> = tested.iter().map(|&term| graph.gradient(term, &leaves)).collect();
        let symmetries =
            if terms.symmetric { Symmetries::full(dim) } else { Symmetries::of(&tensor, dim) };
        let rows = |flux: bool| {
            tensor.iter().enumerate().filter(move |(i, _)| (i % (dim + 1) > 0) == flux)
        };
        let entries = |flux| rows(flux).flat_map(|(_, row)| row).copied().collect();
        let named: Vec<_> = if !terms.coefficients.is_empty() {
            terms.coefficients.into_iter().map(|(name, value)| (name, value.entries)).collect()
        } else if is_nonlinear {
            // A state is an input as any vector is, and what is not finite there shows in the result.
            Vec::new()
        } else {
            vec![("value", entries(false)), ("flux", entries(true))]
        };

        let at_points = place.clone();
        let place = if is_nonlinear { place } else { place.for_tensor(&graph, &tensor) };
        let (plan, storage) = place.planner(&graph, coefficients).linear(&tested, symmetries)?;
        let diagonal_terms =
            diagonal::terms(&graph, &symmetries.tensor(&graph, &plan.outputs), dim);
        // Refused now, not when the diagonal is first asked for.
        Program::new(&graph, &diagonal_terms)?;
        // A derivative that is symmetric at one state need not be at the next.
        let doubtful = (!symmetries.all && !is_nonlinear).then_some(&tensor[..]);
        let check = PointCheck::new(&at_points, &graph, coefficients, &named, doubtful)?;
        let job = Job::new(place, &graph, coefficients, plan)?;
        let mut term = Self {
            apply: cell_kernel(&job, &graph, &job.plan.outputs)?,
            factor: definition.factor,
            coefficients: coefficients.clone(),
            part: None,
            boundary: None,
            evaluations: Evaluations::default(),
            transpose: OnceCell::new(),
            diagonal: OnceCell::new(),
            cell_diagonal_table: OnceCell::new(),
            has_mass: (0..tensor.len()).step_by(dim + 1).any(|k| tensor[k][k] != Node::ZERO),
            symmetric: symmetries.all,
            values_are_symmetric: false,
            refreshed_at: None,
            form,
            graph,
            job,
            storage,
            check,
            diagonal_terms,
        };
        if definition.expects_diagonal {
            term.diagonal_kernel()?;
        }
        term.refresh().map(|()| term)
    }

    pub fn place(&self) -> &Workplace {
        &self.job.place
    }

    /// The new ones must be of the same kinds.
    pub fn set_coefficients(&mut self, coefficients: Coefficients) {
        self.coefficients = coefficients;
        self.refreshed_at = None;
        self.evaluations.version = None;
    }

    /// Forgets all that was computed from the nodes' positions.
    pub fn invalidate(&mut self) {
        self.refreshed_at = None;
        self.evaluations = Evaluations::default();
    }

    pub fn is_fresh(&self) -> bool {
        self.refreshed_at == Some(self.coefficients.version())
    }

    /// Brings the stored data up to date with the coefficients.
    pub fn refresh(&mut self) -> Result<()> {
        self.refreshed_at = None;
        self.coefficients.check_spaces(&self.job.place.setup)?;
        let version = self.coefficients.version();
        let bindings = self.coefficients.bind();
        self.values_are_symmetric = self.check.run(&self.job.place, &bindings)?;
        self.job.refresh(&bindings)?;
        self.refreshed_at = Some(version);
        Ok(())
    }

    pub fn bound(&self) -> BoundTerm<'_> {
        BoundTerm { term: self, bindings: self.coefficients.bind() }
    }

    /// Whether the form is symmetric at every point, as of the last refresh.
    pub fn is_symmetric(&self) -> bool {
        self.symmetric || self.values_are_symmetric
    }

    pub fn kernel(&self, transpose: bool) -> Result<&dyn CellKernel> {
        if !transpose || self.symmetric {
            return Ok(self.apply.as_ref());
        }
        get_or_build(&self.transpose, || {
            let place = self.place();
            let leaves = Leaf::of_field(place.setup.layout.components, place.domain.dim());
            let seeds: Vec<_> = leaves.iter().map(|&leaf| self.graph.leaf(leaf)).collect();
            let outputs = self.graph.pull(&self.job.plan.outputs, &seeds, &leaves);
            cell_kernel(&self.job, &self.graph, &outputs)
        })
    }
}

impl BoundTerm<'_> {
    /// Runs one of the term's kernels, times the term's factor.
    pub fn run(&self, kernel: &dyn CellKernel, run: Run) -> Result<()> {
        self.term.job.run(
            kernel,
            &self.bindings,
            Run { scale: run.scale * self.term.factor, ..run },
        )
    }

    /// Adds to y, or with a `keep` of 0 overwrites it.
    pub fn apply(&self, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let place = self.term.place();
        let run = Run::new(Some(place.vector(x)), place.vector(y));
        let run = Run { scale: update.scale, clear: update.keep == 0.0, ..run };
        self.run(self.term.kernel(update.transpose)?, run)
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
    let output = CellOutput::Integrate(field.clone(), place.domain.items.scatter(false));
    job.kernel(graph, Some(field), outputs, output)
}
