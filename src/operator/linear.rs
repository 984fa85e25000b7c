//! A sum of terms on a set-up, which may be the derivative of a nonlinear form.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::geometry::CellGeometry;
use super::kept_matrix::KeptMatrix;
use super::plan::Storage;
use super::sum::Source;
use super::term::{BoundTerm, Term};
use super::workplace::Workplace;
use super::{Coefficients, Definition, Setup};
use crate::backend::{Buffer, ElementType, Kept, Mapping, RowAction};
use crate::error::{Result, quoted, require};
use crate::form::{Graph, Rate};
use crate::space::{Algebra, ConstraintAction};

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
    pub(super) definition: Definition,
    /// The first are on the set-up's blocks of cells.
    pub(super) terms: Vec<Term>,
    /// Where each part of the definition has its coefficients from.
    pub(super) sources: Vec<Source>,
    /// Those are other operators.
    pub(super) is_sum: bool,
    /// Differs after every refresh, and between any two operators.
    generation: u64,
    pub(super) kept_matrix: KeptMatrix,
    /// The constrained entries of x and y during an apply.
    kept: Buffer,
}

fn next_generation() -> u64 {
    static GENERATIONS: AtomicU64 = AtomicU64::new(0);
    GENERATIONS.fetch_add(1, Relaxed)
}

fn build_terms(setup: &Arc<Setup>, definition: &Definition) -> Result<Vec<Term>> {
    let Definition { precision, expects_diagonal, .. } = *definition;
    let mut terms = Vec::new();
    for (index, part) in definition.parts().enumerate() {
        let part = Definition { precision, expects_diagonal, ..part.clone() };
        let first = terms.len();
        terms.extend(Term::on_cells(setup, &part)?);
        for (k, boundary) in part.boundary.iter().enumerate() {
            let term = Term::on_faces(setup, &part, boundary);
            let mut own = term.map_err(|error| error.in_field(&format!("boundary[{k}]")))?;
            own.iter_mut().for_each(|term| term.boundary = Some(k));
            terms.extend(own);
        }
        terms[first..].iter_mut().for_each(|term| term.part = Some(index));
    }
    Ok(terms)
}

impl Operator {
    pub fn new(setup: &Arc<Setup>, definition: Definition) -> Result<Self> {
        Ok(Self {
            terms: build_terms(setup, &definition)?,
            sources: definition
                .parts()
                .map(|part| Source::new(part.coefficients.clone()))
                .collect(),
            is_sum: false,
            generation: next_generation(),
            kept_matrix: KeptMatrix::default(),
            kept: setup.queue.zeros(2 * setup.n_constrained(), definition.precision)?,
            definition,
        })
    }

    fn rebuild(&mut self, definition: Definition) -> Result<()> {
        self.terms = build_terms(self.setup(), &definition)?;
        self.definition = definition;
        self.generation = next_generation();
        Ok(())
    }

    /// Gives some coefficients new values, or changes nothing.
    pub fn set_coefficients(&mut self, changes: Coefficients) -> Result<()> {
        require!(!self.is_sum, "a sum has no coefficients of its own; update its operators");
        let previous = self.definition.coefficients.clone();
        let mut merged = previous.clone();
        for (name, coefficient) in changes.0 {
            let known: Vec<_> = merged.0.keys().map(String::as_str).collect();
            require!(
                known.contains(&name.as_str()),
                "coefficients: the operator has no {}, only {known:?}",
                quoted(&name)
            );
            merged.0.insert(name, coefficient);
        }
        let is_swap = merged.have_the_kinds_of(&previous);
        self.replace_coefficients(0, merged.clone())?;
        if is_swap && let Err(error) = self.bind().map(drop) {
            self.swap_coefficients(0, previous);
            return Err(error);
        }
        self.sources[0].publish(merged);
        Ok(())
    }

    /// Gives each part of its definition a new factor, which costs no work on the device.
    pub fn set_factors(&mut self, factors: &[f64]) {
        if self.factors() == factors {
            return;
        }
        factors
            .iter()
            .enumerate()
            .for_each(|(part, &factor)| self.definition.part_mut(part).factor = factor);
        for term in &mut self.terms {
            term.factor = term.part.map_or(term.factor, |part| factors[part]);
        }
        self.generation = next_generation();
    }

    pub fn factors(&self) -> Vec<f64> {
        self.definition.factors()
    }

    /// Takes up the coefficients and the factors of a definition that is otherwise its own.
    pub fn follow_coefficients(&mut self, definition: &Definition) -> Result<()> {
        self.set_factors(&definition.factors());
        let mut parts = definition.parts().enumerate();
        parts.try_for_each(|(index, part)| {
            self.replace_coefficients(index, part.coefficients.clone())
        })
    }

    /// For one part of the definition. Kernels are built again only if the kinds differ.
    pub(super) fn replace_coefficients(&mut self, part: usize, new: Coefficients) -> Result<()> {
        if new.have_the_kinds_of(&self.definition.part_mut(part).coefficients) {
            self.place().scope(&Graph::default(), &new, self.is_nonlinear())?;
            self.swap_coefficients(part, new);
            return Ok(());
        }
        let mut definition = self.definition.clone();
        definition.part_mut(part).coefficients = new;
        self.rebuild(definition)
    }

    /// The new ones must be of the same kinds.
    pub(super) fn swap_coefficients(&mut self, part: usize, new: Coefficients) -> Coefficients {
        for term in &mut self.terms {
            match term.part {
                Some(own) if own == part => term.set_coefficients(new.clone()),
                Some(_) => {}
                None => term.set_coefficients(term.coefficients.sharing_with(&new)),
            }
        }
        std::mem::replace(&mut self.definition.part_mut(part).coefficients, new)
    }

    /// Replaces the added term that has `parameter` by those of an operator on the same nodes,
    /// which shares this one's parameters and its state.
    pub fn replace_term(&mut self, parameter: &str, other: Option<Self>) {
        self.terms
            .retain(|term| term.part.is_some() || !term.coefficients.0.contains_key(parameter));
        let mut terms = other.map_or_else(Vec::new, |other| other.terms);
        terms.iter_mut().for_each(|term| term.part = None);
        let n_blocks = self.setup().blocks.len();
        self.terms.splice(n_blocks..n_blocks, terms);
        self.generation = next_generation();
    }

    /// Takes up the set-up's present geometry.
    pub(super) fn follow_nodes(&mut self) -> Result<()> {
        let blocks = self.setup().cells();
        if Arc::ptr_eq(&blocks[0].geometry, &self.place().domain.geometry) {
            return Ok(());
        }
        let kind = |geometry: &CellGeometry| (geometry.shape, geometry.vertices.is_some());
        let present = |term: &Term| {
            let block = term.place().domain.block().filter(|_| term.part.is_some())?;
            Some(&blocks[block].geometry)
                .filter(|new| kind(new) == kind(&term.place().domain.geometry))
        };
        let geometries: Option<Vec<_>> = self.terms.iter().map(present).collect();
        self.terms.iter_mut().for_each(Term::invalidate);
        if let Some(geometries) = geometries {
            for (term, geometry) in self.terms.iter_mut().zip(geometries) {
                term.job.place.domain.geometry = geometry.clone();
            }
            return Ok(());
        }
        // The old plans' data goes first, so that both need not fit at once.
        self.terms.iter_mut().for_each(|term| term.job.release());
        self.rebuild(self.definition.clone())
    }

    /// Brings the stored data up to date with the nodes and the coefficients.
    pub fn bind(&mut self) -> Result<BoundOperator<'_>> {
        self.follow_sources()?;
        self.follow_nodes()?;
        for term in self.terms.iter_mut().filter(|term| !term.is_fresh()) {
            self.generation = next_generation();
            term.refresh()?;
        }
        self.keep_matrix_if_due()?;
        Ok(self.bound())
    }

    /// Whether `bind` would have nothing to do.
    pub fn is_up_to_date(&self) -> bool {
        self.terms.iter().all(Term::is_fresh)
            && !self.sources.iter().any(Source::has_news)
            && Arc::ptr_eq(&self.setup().geometry(), &self.place().domain.geometry)
    }

    /// Whether an apply is sure to take only microseconds, with nothing to compile or refresh.
    pub fn applies_at_once(&self) -> bool {
        let (setup, place) = (self.setup(), self.place());
        let most_values = setup.queue.profile().values_at_once;
        let per_cell = place.domain.points_per_item().max(place.domain.items.nodes_per_item());
        let values = setup.n_cells() * per_cell * setup.layout.components;
        matches!(&self.terms[..], [term] if term.apply.is_ready())
            && values.max(setup.layout.n_entries()) <= most_values
            && self.is_up_to_date()
            && !self.matrix_is_due()
            && setup.constraints.is_ready(place.precision)
    }

    /// As the last `bind` left it, for a caller who knows that nothing has changed since.
    pub fn bound(&self) -> BoundOperator<'_> {
        let terms = self.terms.iter().map(Term::bound).collect();
        BoundOperator { operator: self, terms, is_transposed: false }
    }

    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Those of its own form on the cells.
    pub(super) fn cell_terms(&self) -> &[Term] {
        &self.terms[..self.setup().blocks.len()]
    }

    /// That of the first term.
    pub(super) fn place(&self) -> &Workplace {
        self.terms[0].place()
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.place().setup
    }

    pub fn precision(&self) -> ElementType {
        self.place().precision
    }

    pub fn mapping(&self) -> Mapping {
        self.place().mapping()
    }

    pub fn storage(&self) -> Storage {
        self.cell_terms().last().expect("there is a block").storage
    }

    /// Whether the form is symmetric at every point, as of the last `bind`.
    pub fn is_symmetric(&self) -> bool {
        self.terms.iter().all(Term::is_symmetric)
    }

    /// Whether the form has a mass or a reaction on the cells.
    pub fn has_mass(&self) -> bool {
        self.terms.iter().any(|term| term.has_mass && term.place().domain.faces().is_none())
    }

    /// Those at which an apply runs its form on the cells.
    pub fn n_points(&self) -> usize {
        let of_term = |term: &Term| term.place().n_items() * term.place().domain.points_per_item();
        self.cell_terms().iter().map(of_term).sum()
    }

    /// The most numbers stored for a cell, and for a point.
    pub fn stored_widths(&self) -> (usize, usize) {
        let on_cells = || self.terms.iter().filter(|term| term.place().domain.faces().is_none());
        let in_block = |block, rate| {
            let own = on_cells().filter(|term| term.place().domain.block() == Some(block));
            own.map(|term| term.job.stored_width(rate)).sum()
        };
        let blocks = || 0..self.setup().blocks.len();
        let width = |rate| blocks().map(|block| in_block(block, rate)).max().unwrap_or(0);
        (width(Rate::Cell), width(Rate::Point))
    }

    pub fn device_bytes(&self) -> usize {
        let bytes = |term: &Term| {
            let domain = &term.place().domain;
            term.job.device_bytes() + domain.faces().map_or(0, |_| domain.device_bytes())
        };
        self.kept.bytes() + self.kept_matrix.bytes() + self.terms.iter().map(bytes).sum::<usize>()
    }
}

/// An operator whose stored data is up to date, with its coefficients as they were then.
#[derive(Clone)]
pub struct BoundOperator<'a> {
    pub operator: &'a Operator,
    pub(super) terms: Vec<BoundTerm<'a>>,
    is_transposed: bool,
}

impl BoundOperator<'_> {
    /// A view whose products are with the transpose.
    pub fn transposed(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self.clone() }
    }

    /// x and y must be different buffers. x's constrained entries change during the call.
    pub fn apply(&self, algebra: &Algebra, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let (setup, Update { scale, keep, transpose }) = (self.operator.setup(), update);
        setup.check_vector("x", x, Some(self.operator.precision()))?;
        setup.check_vector("y", y, Some(self.operator.precision()))?;
        // Compiled before anything is written, so that a failure changes nothing.
        let transpose = transpose != self.is_transposed;
        self.terms
            .iter()
            .try_for_each(|bound| bound.term.kernel(transpose)?.wait_for_compiler())?;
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
    fn run_terms(&self, x: &Buffer, y: &Buffer, mut update: Update) -> Result<()> {
        update.transpose ^= self.is_transposed;
        if let Some(outcome) = self.multiply(x, y, update) {
            return outcome;
        }
        for term in &self.terms {
            term.apply(x, y, update)?;
            update.keep = 1.0;
        }
        Ok(())
    }
}
