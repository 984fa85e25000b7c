//! Work on a set-up that runs once: expressions at the points, integrals, loads and interpolation.

use std::sync::Arc;

use super::coefficients::Bindings;
use super::job::{Job, Run};
use super::workplace::Workplace;
use super::{BoundaryTerm, Coefficient, Coefficients, Setup};
use crate::backend::{
    ArraySpec, Buffer, CellKernel, CellOutput, ElementType, FieldArgs, FieldSpec, Layout,
};
use crate::element::{MAX_COMPONENTS, Quadrature};
use crate::error::{Result, require};
use crate::form::{Graph, Node, Rate, Scope, TestedTerms, WEIGHT};
use crate::mesh::Face;
use crate::space::{Algebra, Space};

/// The most numbers that one evaluation may give at each point.
pub const MAX_EVALUATED: usize = 128;
/// The most integrals that one call may take.
pub const MAX_INTEGRALS: usize = 16;

/// What expressions may refer to.
#[derive(Clone)]
pub struct Integrand<'a> {
    pub setup: &'a Arc<Setup>,
    pub coefficients: Coefficients,
    /// The field `u`, whose constrained entries are taken as they are.
    pub u: Option<Arc<Buffer>>,
    /// A rule in place of the set-up's.
    pub rule: Option<Quadrature>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Points,
    Integrals,
    Load,
    NodalValues,
    /// Over the cells at each node of the work's own space.
    NodalSums,
}

/// Parsed, planned and holding its inputs, but not yet run.
pub struct PointWork {
    goal: Goal,
    shares: Vec<Share>,
    coefficients: Coefficients,
    bindings: Bindings,
    u: Option<Arc<Buffer>>,
    /// For nodal sums.
    pub(super) space: Option<Arc<Space>>,
    /// Whether the jobs' stored arrays have been filled.
    is_fresh: bool,
}

/// The work on one domain.
struct Share {
    graph: Graph,
    job: Job,
    /// Built for the types of the first `u` and result.
    kernel: Option<Box<dyn CellKernel>>,
}

/// The scope's measure, with any weight that a model gives its integrals.
fn weighted_measure(scope: &Scope) -> Result<Node> {
    let weight = scope.meaning(WEIGHT)?.map_or(Node::ONE, |weight| weight.entries[0]);
    Ok(scope.graph.mul(weight, scope.measure()))
}

pub(super) fn parse_all(scope: &Scope, expressions: &[String], most: usize) -> Result<Vec<Node>> {
    let mut entries = Vec::new();
    for (i, text) in expressions.iter().enumerate() {
        entries.extend(
            scope
                .parse(text)
                .map_err(|error| error.in_field(&format!("expressions[{i}]")))?
                .entries,
        );
        require!(
            entries.len() <= most,
            "the expressions have more than the {most} entries allowed"
        );
    }
    require!(!entries.is_empty(), "expressions is empty; give at least one");
    Ok(entries)
}

impl Integrand<'_> {
    /// The expressions' entries at every point: `[cell][point][entry]`.
    pub fn evaluate(self, expressions: &[String]) -> Result<PointWork> {
        self.prepare(Goal::Points, None, |scope| parse_all(scope, expressions, MAX_EVALUATED))
    }

    /// The integral of each entry over some regions, or with none named over the mesh.
    pub fn integrals(mut self, expressions: &[String], regions: &[String]) -> Result<PointWork> {
        const INSIDE: &str = "_inside";
        let mut inside = "1";
        if !regions.is_empty() {
            let indicator = Coefficient::per_region(
                self.setup,
                Vec::new(),
                &[(&[crate::mesh::EVERYTHING.into()], &[0.0]), (regions, &[1.0])],
            )?;
            self.coefficients.0.insert(INSIDE.into(), indicator);
            inside = INSIDE;
        }
        self.prepare(Goal::Integrals, None, |scope| {
            let (inside, measure) = (scope.parse(inside)?.entries[0], weighted_measure(scope)?);
            let (graph, entries) = (scope.graph, parse_all(scope, expressions, MAX_INTEGRALS)?);
            Ok(entries
                .into_iter()
                .map(|entry| graph.select(inside, graph.mul(entry, measure), Node::ZERO))
                .collect())
        })
    }

    /// The integral of each entry over some faces, with the values of the cell that each is a side of.
    pub fn integrals_on(self, faces: &[Face], expressions: &[String]) -> Result<PointWork> {
        self.prepare(Goal::Integrals, Some(faces), |scope| {
            let entries = parse_all(scope, expressions, MAX_INTEGRALS)?;
            let measure = weighted_measure(scope)?;
            Ok(entries.into_iter().map(|entry| scope.graph.mul(entry, measure)).collect())
        })
    }

    /// The integral of the terms against every test function, with no constraints applied.
    pub fn load(self, terms: &TestedTerms) -> Result<PointWork> {
        let components = self.setup.layout.components;
        self.prepare(Goal::Load, None, |scope| Ok(terms.parse(scope, components)?.tested))
    }

    /// Likewise over faces.
    pub fn load_on(self, term: &BoundaryTerm) -> Result<PointWork> {
        let components = self.setup.layout.components;
        let terms = TestedTerms { value: term.value.clone(), flux: String::new() };
        self.prepare(Goal::Load, Some(&term.faces), |scope| {
            Ok(terms.parse(scope, components)?.tested)
        })
    }

    /// The expression at the nodes, as a vector with a component for each of its entries.
    pub fn nodal_values(mut self, expression: &str) -> Result<PointWork> {
        require!(
            !self.coefficients.has_point_data(),
            "coefficients: one given per point has no values at the nodes"
        );
        self.rule = Some(Quadrature::samples(self.setup.elements.line().to_vec()));
        self.prepare(Goal::NodalValues, None, |scope| {
            let entries =
                scope.parse(expression).map_err(|error| error.in_field("expression"))?.entries;
            let width = entries.len();
            require!(
                width <= MAX_COMPONENTS,
                "expression has {width} entries; allowed are {MAX_COMPONENTS}"
            );
            Ok(entries)
        })
    }

    pub(super) fn prepare(
        self,
        goal: Goal,
        faces: Option<&[Face]>,
        parse: impl Fn(&Scope) -> Result<Vec<Node>>,
    ) -> Result<PointWork> {
        let Self { setup, coefficients, u, rule } = self;
        u.iter().try_for_each(|u| setup.check_vector("u", u, None))?;
        let parse = |scope: &Scope| match u {
            Some(_) => parse(&scope.with_field(setup.layout.components, false)),
            None => parse(scope),
        };
        let places = match faces {
            Some(faces) => {
                let rule = rule.as_ref().unwrap_or(&setup.rule);
                Workplace::on_faces(setup, faces, rule, &coefficients, false, parse)?
            }
            None => Workplace::on_cells(setup, rule.as_ref(), ElementType::F64),
        };
        let work = PointWork::new(places, &coefficients, goal, parse)?;
        Ok(PointWork { u, ..work })
    }
}

impl PointWork {
    pub(super) fn new(
        places: Vec<Workplace>,
        coefficients: &Coefficients,
        goal: Goal,
        parse: impl Fn(&Scope) -> Result<Vec<Node>>,
    ) -> Result<Self> {
        let share = |place: Workplace| {
            let graph = Graph::default();
            let mut outputs = parse(&place.scope(&graph, coefficients, false)?)?;
            if goal == Goal::Load {
                outputs = place.domain.restate(&place.setup, &outputs);
            }
            let plan = place.planner(&graph, coefficients).once(&outputs, goal == Goal::Load);
            let job = Job::new(place, &graph, coefficients, plan)?;
            Ok(Share { graph, job, kernel: None })
        };
        let shares = places.into_iter().map(share).collect::<Result<_>>()?;
        Ok(Self {
            goal,
            shares,
            coefficients: coefficients.clone(),
            bindings: coefficients.bind(),
            u: None,
            space: None,
            is_fresh: false,
        })
    }

    /// The length of the result.
    pub fn length(&self) -> usize {
        let Job { place, plan, .. } = &self.shares[0].job;
        let width = plan.outputs.len();
        match self.goal {
            Goal::Points => place.setup.n_cells() * place.domain.client_points * width,
            Goal::Integrals => width,
            Goal::Load => place.setup.layout.n_entries(),
            Goal::NodalValues => place.setup.layout.n_nodes * width,
            Goal::NodalSums => self.space.as_ref().map_or(0, |space| space.layout.n_nodes) * width,
        }
    }

    /// `result` has that length, and holds doubles for integrals.
    pub fn run(mut self, algebra: &Algebra, result: &Buffer) -> Result<()> {
        if self.goal == Goal::Points && self.shares[0].job.place.setup.shapes().is_mixed() {
            algebra.queue.zero(result)?;
        }
        let u = self.u.take();
        self.run_at(algebra, u.as_deref(), result, true)
    }

    /// Its result for `u`, on the host. It may run again.
    pub fn values(&mut self, algebra: &Algebra, u: Option<&Buffer>) -> Result<Vec<f64>> {
        let values = algebra.queue.zeros(self.length(), ElementType::F64)?;
        self.run_at(algebra, u, &values, true)?;
        algebra.queue.download(&values)
    }

    /// For integrals over the set-up's cells: each cell's share of the first.
    pub fn by_cell(&mut self, algebra: &Algebra, u: &Buffer) -> Result<Vec<f64>> {
        self.make_ready(Some(u), ElementType::F64)?;
        let mut by_cell = vec![0.0; self.shares[0].job.place.setup.n_cells()];
        for share in &self.shares {
            let sums = algebra.queue.download::<f64>(&share.item_sums(&self.bindings, Some(u))?)?;
            let cells = &share.job.place.domain.items.schedule.order;
            cells.iter().zip(sums).for_each(|(&cell, sum)| by_cell[cell as usize] = sum);
        }
        Ok(by_cell)
    }

    /// Adds a load to `result`.
    pub fn add_to(mut self, algebra: &Algebra, result: &Buffer) -> Result<()> {
        let u = self.u.take();
        self.run_at(algebra, u.as_deref(), result, false)
    }

    /// Takes up new values of those coefficients that it has.
    pub fn change(&mut self, changes: &Coefficients) {
        self.rebind(&self.coefficients.changed(changes));
    }

    /// Takes up new values of the same coefficients.
    pub(super) fn rebind(&mut self, coefficients: &Coefficients) {
        (self.bindings, self.is_fresh) = (coefficients.bind(), false);
        self.coefficients = coefficients.clone();
    }

    /// Starts to compile its kernel, for a `u` and a result in double precision.
    pub fn compiling(mut self) -> Result<Self> {
        self.build_kernels(Some(ElementType::F64), ElementType::F64).map(|()| self)
    }

    /// May run again, for another `u` and `result` of the same types. Where a cell has no point,
    /// `result` stays as it is.
    pub(super) fn run_at(
        &mut self,
        algebra: &Algebra,
        u: Option<&Buffer>,
        result: &Buffer,
        overwrite: bool,
    ) -> Result<()> {
        self.make_ready(u, result.element())?;
        for (k, share) in self.shares.iter().enumerate() {
            let (place, width) = (&share.job.place, share.job.plan.outputs.len());
            let target = match (self.goal, &self.space) {
                (Goal::Integrals, _) => {
                    let by_item = share.item_sums(&self.bindings, u)?;
                    if k == 0 {
                        algebra.sum_blocks(&by_item, result)?;
                        continue;
                    }
                    let sums = algebra.queue.zeros(width, ElementType::F64)?;
                    algebra.sum_blocks(&by_item, &sums)?;
                    algebra.combine(&[(1.0, result), (1.0, &sums)], 0.0, result)?;
                    continue;
                }
                (Goal::Points, _) => FieldArgs::cellwise(result, 1),
                (Goal::Load, _) => place.vector(result),
                (_, Some(space)) => space.blocks[k].field(result, space.layout),
                (_, None) => place.nodal(result, width),
            };
            share.run(&self.bindings, u, target, overwrite && k == 0 && target.shares_nodes())?;
        }
        Ok(())
    }

    fn make_ready(&mut self, u: Option<&Buffer>, result: ElementType) -> Result<()> {
        self.build_kernels(u.map(Buffer::element), result)?;
        if !self.is_fresh {
            self.shares.iter_mut().try_for_each(|share| share.job.refresh(&self.bindings))?;
            self.is_fresh = true;
        }
        Ok(())
    }

    fn build_kernels(&mut self, u: Option<ElementType>, element: ElementType) -> Result<()> {
        let mut unbuilt = self.shares.iter_mut().filter(|share| share.kernel.is_none());
        unbuilt.try_for_each(|share| share.build_kernel(self.goal, u, element))
    }
}

impl Share {
    fn reads_u(&self) -> bool {
        self.job.plan.outputs.iter().any(|&output| self.graph.rate(output) == Rate::Field)
    }

    fn run(
        &self,
        bindings: &Bindings,
        u: Option<&Buffer>,
        target: FieldArgs,
        clear: bool,
    ) -> Result<()> {
        let source = u.filter(|_| self.reads_u()).map(|u| self.job.place.vector(u));
        let kernel = self.kernel.as_deref().expect("it has been built");
        self.job.run(kernel, bindings, Run { clear, ..Run::new(source, target) })
    }

    /// `[entry][item]`
    fn item_sums(&self, bindings: &Bindings, u: Option<&Buffer>) -> Result<Buffer> {
        let (place, width) = (&self.job.place, self.job.plan.outputs.len());
        let sums = place.setup.queue.zeros(width * place.n_items(), ElementType::F64)?;
        self.run(bindings, u, FieldArgs::cellwise(&sums, width), false).map(|()| sums)
    }

    fn build_kernel(
        &mut self,
        goal: Goal,
        u: Option<ElementType>,
        element: ElementType,
    ) -> Result<()> {
        let (place, values) = (&self.job.place, &self.job.plan.outputs);
        let (width, components) = (values.len(), place.setup.layout.components);
        let integrate = |width, overwrite| {
            CellOutput::Integrate(
                place.field(width, element),
                place.domain.items.scatter(overwrite),
            )
        };
        let (outputs, output) = match goal {
            Goal::Points => {
                let layout = Layout::ClientPoint { points: place.domain.client_points };
                let array = ArraySpec { layout, width, element };
                (values.clone(), CellOutput::Array(array))
            }
            Goal::Integrals => (place.as_summands(values), place.cell_sums(width)),
            Goal::Load => (values.clone(), integrate(components, false)),
            // The points are the nodes, so integrating is copying.
            Goal::NodalValues => (place.as_summands(values), integrate(width, true)),
            Goal::NodalSums => {
                // A basis of its own tells the kernel that its nodes are not the source's.
                let basis = Arc::new(place.domain.basis(&place.setup));
                let field = FieldSpec { basis, ..place.field(width, element) };
                (
                    place.as_summands(values),
                    CellOutput::Integrate(field, place.domain.items.scatter(false)),
                )
            }
        };
        let source = u.filter(|_| self.reads_u()).map(|u| place.field(components, u));
        self.kernel = Some(self.job.kernel(&self.graph, source, &outputs, output)?);
        Ok(())
    }
}
