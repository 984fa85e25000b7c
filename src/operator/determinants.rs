//! det J of cells whose nodes are at the positions in a vector.

use std::sync::Arc;

use super::integrand::Goal;
use super::job::{Job, Run};
use super::workplace::Workplace;
use super::{Coefficients, PointWork, Setup};
use crate::backend::{
    Buffer, CellKernel, CellOutput, ElementType, FieldArgs, FieldSpec, MapArgs, Scatter,
};
use crate::element::{Basis, Quadrature};
use crate::error::Result;
use crate::form::{Binary, Graph, Leaf, Node, Scope};
use crate::mesh::{CellMaps, determinant_bounds, invalid_cells};
use crate::space::{Algebra, Recipe};

/// With more samples along a direction a cell no longer fits a GPU's shared memory.
const MOST_SAMPLES_ON_DEVICE: [usize; 2] = [20, 12];

fn on_reference_cell(setup: &Arc<Setup>, rule: Option<&Quadrature>) -> Vec<Workplace> {
    let places = Workplace::on_cells(setup, rule, ElementType::F64).into_iter();
    places.map(|place| Workplace { on_reference_cell: true, ..place }).collect()
}

fn determinant(scope: &Scope) -> Result<Vec<Node>> {
    Ok(scope.with_field(scope.dim, false).parse("det(grad(u))")?.entries)
}

/// At the points of a rule.
pub struct Determinants {
    work: PointWork,
    /// `[cell][point]`, as the last evaluation left them.
    pub values: Buffer,
}

impl Determinants {
    /// The set-up's vectors are positions.
    pub fn new(setup: &Arc<Setup>, algebra: &Algebra) -> Result<Self> {
        let (places, none) = (on_reference_cell(setup, None), Coefficients::default());
        let work = PointWork::new(places, &none, Goal::Points, determinant)?;
        let values = setup.queue.zeros(work.length(), ElementType::F64)?;
        // Where a cell has no point, the value is never the least.
        if setup.shapes().is_mixed() {
            algebra.combine(&[], f64::MAX.sqrt(), &values)?;
        }
        Ok(Self { values, work })
    }

    /// Evaluates them, and returns the least.
    pub fn least(&mut self, algebra: &Algebra, positions: &Buffer) -> Result<f64> {
        self.work.run_at(algebra, Some(positions), &self.values, true)?;
        least(algebra, &self.values)
    }

    /// The least ratio of the last values to some earlier ones, or one if none has fallen.
    pub fn worst_ratio(&self, algebra: &Algebra, earlier: &Buffer) -> Result<f64> {
        const FALL: Recipe = Recipe {
            name: "fall",
            vectors: "now before",
            maxima: &["1 - now / before"],
            ..Recipe::EMPTY
        };
        Ok(1.0 - algebra.run_now(&FALL, MapArgs::new(&[&self.values, earlier], &[]))?[0])
    }

    /// The sum of weight times |det J|, which is the volume of a valid mesh.
    pub fn volume(setup: &Arc<Setup>, algebra: &Algebra, positions: &Buffer) -> Result<f64> {
        let size = |scope: &Scope| {
            Ok(scope.with_field(scope.dim, false).parse("abs(det(grad(u))) * JxW")?.entries)
        };
        let (place, none) = (on_reference_cell(setup, None), Coefficients::default());
        let sum = setup.queue.zeros(1, ElementType::F64)?;
        PointWork::new(place, &none, Goal::Integrals, size)?.run_at(
            algebra,
            Some(positions),
            &sum,
            true,
        )?;
        Ok(setup.queue.download::<f64>(&sum)?[0])
    }
}

/// NaN if any value is.
fn least(algebra: &Algebra, values: &Buffer) -> Result<f64> {
    // Maxima start from zero, so the least positive value is found through its reciprocal.
    const EXTREMES: Recipe =
        Recipe { name: "least", vectors: "x", maxima: &["-x", "1 / abs(x)"], ..Recipe::EMPTY };
    let extremes = algebra.run_now(&EXTREMES, MapArgs::new(&[values], &[]))?;
    Ok(if extremes[0] == 0.0 { extremes[1].recip() } else { -extremes[0] })
}

/// Finds the cells in which det J is not positive throughout. The device clears those whose
/// Bernstein coefficients are all positive, and the host looks closely at the rest.
pub struct Validity {
    setup: Arc<Setup>,
    filter: Option<Filter>,
}

struct Filter {
    job: Job,
    find_coefficients: Box<dyn CellKernel>,
    count_doubtful: Box<dyn CellKernel>,
    coefficients: Buffer,
    counts: Buffer,
}

impl Validity {
    /// The set-up's vectors are positions.
    pub fn new(setup: &Arc<Setup>) -> Result<Self> {
        let bounds = determinant_bounds(&setup.elements)?;
        let points = &bounds.values()[0].line;
        let has_filter = setup.shapes().are_hypercubes()
            && points.len() <= MOST_SAMPLES_ON_DEVICE[setup.dim() - 2];
        let filter = has_filter.then(|| Filter::new(setup, points, Basis::to_bernstein(points)));
        Ok(Self { setup: setup.clone(), filter: filter.transpose()? })
    }

    /// In the client's numbers, ascending.
    pub fn invalid_cells(&self, positions: &Buffer) -> Result<Vec<u32>> {
        let queue = &self.setup.queue;
        let Some(filter) = &self.filter else {
            let maps = self.setup.maps_at(&queue.download(positions)?)?;
            return invalid_cells(&maps, || queue.check_wanted());
        };
        let mut cells = filter.doubtful_cells(positions)?;
        if cells.is_empty() {
            return Ok(cells);
        }
        cells.sort_unstable();
        let qualities = self.setup.judge(&self.cells_at(&cells, positions)?)?;
        let invalid = cells.into_iter().zip(qualities).filter(|(_, quality)| !quality.is_valid());
        Ok(invalid.map(|(cell, _)| cell).collect())
    }

    /// Some of the client's cells, on the host.
    pub fn cells_at(&self, cells: &[u32], positions: &Buffer) -> Result<CellMaps> {
        self.setup.cells_at(
            cells.len(),
            |k| cells[k] as usize,
            &self.setup.queue.download(positions)?,
        )
    }
}

impl Filter {
    fn new(setup: &Arc<Setup>, points: &[f64], to_bernstein: Basis) -> Result<Self> {
        let (graph, none, dim) = (Graph::default(), Coefficients::default(), setup.dim());
        let place = on_reference_cell(setup, Some(&Quadrature::samples(points.to_vec()))).remove(0);
        let plan =
            place.planner(&graph, &none).once(&determinant(&Scope::new(&graph, dim))?, false);
        let job = Job::new(place.clone(), &graph, &none, plan)?;
        let scalar =
            |basis| FieldSpec { basis: Arc::new(basis), components: 1, element: ElementType::F64 };
        let value = graph.leaf(Leaf::Field { component: 0, slot: 0 });
        let is_doubtful = graph.sub(Node::ONE, graph.binary(Binary::Less, Node::ZERO, value));
        let zeros = |per_cell| setup.queue.zeros(setup.n_cells() * per_cell, ElementType::F64);
        Ok(Self {
            find_coefficients: job.kernel(
                &graph,
                Some(place.field(dim, ElementType::F64)),
                &place.as_summands(&job.plan.outputs),
                CellOutput::Integrate(
                    scalar(to_bernstein),
                    Scatter { overwrite: true, serial: false },
                ),
            )?,
            count_doubtful: job.kernel(
                &graph,
                Some(scalar(Basis::new(points, points))),
                &place.as_summands(&[is_doubtful]),
                place.cell_sums(1),
            )?,
            coefficients: zeros(place.domain.points_per_item())?,
            counts: zeros(1)?,
            job,
        })
    }

    fn doubtful_cells(&self, positions: &Buffer) -> Result<Vec<u32>> {
        let (setup, bindings) = (&self.job.place.setup, Coefficients::default().bind());
        let [coefficients, counts] =
            [&self.coefficients, &self.counts].map(|values| FieldArgs::cellwise(values, 1));
        let nodes = self.job.place.nodal(positions, setup.dim());
        self.job.run(
            self.find_coefficients.as_ref(),
            &bindings,
            Run::new(Some(nodes), coefficients),
        )?;
        self.job.run(
            self.count_doubtful.as_ref(),
            &bindings,
            Run::new(Some(coefficients), counts),
        )?;
        let counts = self
            .job
            .place
            .domain
            .items
            .schedule
            .order
            .iter()
            .zip(setup.queue.download::<f64>(&self.counts)?);
        Ok(counts.filter(|&(_, count)| count > 0.0).map(|(&cell, _)| cell).collect())
    }
}
