//! A plan on the device: its passes compiled and its stored arrays filled.

use std::sync::Arc;

use super::coefficients::Bindings;
use super::geometry::CellGeometry;
use super::plan::{Pass, PassInput, Plan, Planner};
use super::schedule::{Phase, tasks};
use super::{Coefficients, Setup};
use crate::backend::*;
use crate::error::Result;
use crate::fem::{Basis, Quadrature, cube};
use crate::form::{Graph, Node, Program};

/// Where and how precisely a job works.
#[derive(Clone)]
pub struct Workplace {
    pub setup: Arc<Setup>,
    pub geometry: Arc<CellGeometry>,
    pub rule: Arc<Quadrature>,
    /// The set-up's basis at that rule's points.
    pub basis: Arc<Basis>,
    pub precision: ElementType,
    /// Gradients and the measure are those of the reference cell, and the geometry plays no part.
    pub on_reference_cell: bool,
}

impl Workplace {
    /// With the set-up's own rule, unless another is given.
    pub fn new(setup: &Arc<Setup>, rule: Option<Quadrature>, precision: ElementType) -> Self {
        let (basis, rule) = match rule {
            Some(rule) => (Arc::new(Basis::new(&setup.basis_nodes, &rule.points)), Arc::new(rule)),
            None => (setup.basis.clone(), setup.rule.clone()),
        };
        let geometry = setup.geometry();
        Self { setup: setup.clone(), geometry, rule, basis, precision, on_reference_cell: false }
    }

    pub fn points_per_cell(&self) -> usize {
        cube(self.rule.n_points(), self.setup.dim)
    }

    pub fn mapping(&self) -> Mapping {
        let setup = &self.setup;
        let nodes = setup.basis_nodes.len();
        let values = cube(self.rule.n_points().max(nodes), setup.dim) * setup.layout.components;
        let fits_registers = values <= if nodes == 2 { 27 } else { 16 };
        match setup.mapping {
            _ if !setup.queue.profile().is_gpu || setup.dim == 1 => Mapping::AcrossCells,
            Some(mapping) => mapping,
            None if fits_registers => Mapping::AcrossCells,
            None => Mapping::WithinCells,
        }
    }

    fn vertices(&self) -> Option<Vertices<'_>> {
        let positions = self.geometry.vertices.as_ref()?;
        Some(Vertices { table: &self.setup.finest().table, positions })
    }

    pub fn planner<'a>(&'a self, graph: &'a Graph, coefficients: &'a Coefficients) -> Planner<'a> {
        Planner {
            graph,
            setup: &self.setup,
            coefficients,
            shape: self.geometry.shape,
            on_reference_cell: self.on_reference_cell,
            n_points: self.rule.n_points(),
            precision: self.precision,
            mapping: self.mapping(),
        }
    }

    /// A field in the set-up's basis.
    pub fn field(&self, components: usize, element: ElementType) -> FieldSpec {
        FieldSpec { basis: self.basis.clone(), components, element }
    }

    /// A kernel's output that sums each of `width` values over each cell's points.
    pub fn cell_sums(&self, width: usize) -> CellOutput {
        let basis = Arc::new(Basis::constant(&self.rule.points));
        let field = FieldSpec { basis, components: width, element: ElementType::F64 };
        CellOutput::Integrate(field, Scatter { overwrite: true, serial: false })
    }

    /// Values as the terms that [`Self::cell_sums`] takes.
    pub fn as_summands(&self, values: &[Node]) -> Vec<Node> {
        let no_flux = || std::iter::repeat_n(Node::ZERO, self.setup.dim);
        values.iter().flat_map(|&value| std::iter::once(value).chain(no_flux())).collect()
    }
}

/// One run of a kernel.
pub struct Run<'a> {
    pub source: Option<FieldArgs<'a>>,
    pub target: FieldArgs<'a>,
    pub scale: f64,
    /// Only these cells, as items of their own.
    pub cell_list: Option<&'a Buffer>,
    /// Zero the target first.
    pub clear: bool,
}

impl<'a> Run<'a> {
    pub fn new(source: Option<FieldArgs<'a>>, target: FieldArgs<'a>) -> Self {
        Self { source, target, scale: 1.0, cell_list: None, clear: false }
    }
}

pub struct Job {
    pub place: Workplace,
    pub plan: Plan,
    pass_kernels: Vec<Box<dyn CellKernel>>,
    /// By the plan's array numbers.
    stored: Vec<Option<Buffer>>,
    /// Which arrays the main kernel reads. The other stored ones live only during a refresh.
    is_read: Vec<bool>,
    /// The cells, for work whose results they do not share.
    independent: Phase,
}

impl Job {
    /// Compiles the passes; [`Self::refresh`] runs them.
    pub fn new(
        place: Workplace,
        graph: &Graph,
        coefficients: &Coefficients,
        plan: Plan,
    ) -> Result<Self> {
        if let Some(fault) = place.geometry.fault.clone().filter(|_| plan.needs_valid_cells) {
            return Err(fault);
        }
        let main = Program::new(graph, &plan.outputs)?;
        let mut job = Self {
            independent: tasks(
                place.setup.queue.profile(),
                place.setup.n_cells(),
                place.points_per_cell(),
            ),
            stored: plan.arrays.iter().map(|_| None).collect(),
            is_read: (0..plan.arrays.len()).map(|array| main.reads_array(array)).collect(),
            pass_kernels: Vec::new(),
            place,
            plan,
        };
        let kernels = job.plan.passes.iter().map(|pass| job.pass_kernel(graph, coefficients, pass));
        job.pass_kernels = kernels.collect::<Result<_>>()?;
        Ok(job)
    }

    fn pass_kernel(
        &self,
        graph: &Graph,
        coefficients: &Coefficients,
        pass: &Pass,
    ) -> Result<Box<dyn CellKernel>> {
        let place = &self.place;
        let source = match pass.input {
            PassInput::Nothing => None,
            PassInput::CoefficientField(id) => coefficients.0.values().nth(id).map(|field| {
                let basis =
                    Arc::new(Basis::new(&place.setup.finest().basis_nodes, &place.rule.points));
                FieldSpec { basis, components: field.width(), element: field.element() }
            }),
            PassInput::CurvedMap => {
                let nodes = Quadrature::lobatto(place.geometry.shape.degree() + 1).points;
                let basis = Arc::new(Basis::new(&nodes, &place.rule.points));
                Some(FieldSpec { basis, components: place.setup.dim, element: ElementType::F64 })
            }
        };
        let array = self.plan.arrays[pass.array];
        let mut spec = self.spec(graph, source, &pass.outputs, CellOutput::Array(array))?;
        spec.precision = ElementType::F64;
        if array.layout == Layout::Cell {
            spec.rule = Arc::new(Quadrature::gauss(1));
        }
        place.setup.queue.cell_kernel(&spec)
    }

    fn spec(
        &self,
        graph: &Graph,
        source: Option<FieldSpec>,
        outputs: &[Node],
        output: CellOutput,
    ) -> Result<CellSpec> {
        Ok(CellSpec {
            dim: self.place.setup.dim,
            rule: self.place.rule.clone(),
            precision: self.place.precision,
            mapping: self.place.mapping(),
            arrays: self.plan.arrays.clone(),
            program: Program::new(graph, outputs)?,
            source,
            output,
            has_vertices: self.place.vertices().is_some(),
        })
    }

    /// A kernel for the plan's outputs, or for others derived from them.
    pub fn kernel(
        &self,
        graph: &Graph,
        source: Option<FieldSpec>,
        outputs: &[Node],
        output: CellOutput,
    ) -> Result<Box<dyn CellKernel>> {
        self.place.setup.queue.cell_kernel(&self.spec(graph, source, outputs, output)?)
    }

    /// Computes the stored arrays from the present geometry and coefficients.
    pub fn refresh(&mut self, bindings: &Bindings) -> Result<()> {
        let setup = self.place.setup.clone();
        for (pass, kernel) in self.plan.passes.iter().zip(&self.pass_kernels) {
            let spec = self.plan.arrays[pass.array];
            let buffer = match self.stored[pass.array].take() {
                Some(buffer) => buffer,
                None => setup.queue.zeros(
                    spec.length(setup.n_cells(), self.place.points_per_cell()),
                    spec.element,
                )?,
            };
            let source = match pass.input {
                PassInput::Nothing => None,
                PassInput::CurvedMap => {
                    Some(FieldArgs::cellwise(&self.place.geometry.offsets, setup.dim))
                }
                PassInput::CoefficientField(id) => {
                    let (field, owner) = (bindings.buffers[id].as_deref(), setup.finest());
                    field.map(|field| owner.field(field, field.length() / owner.layout.n_nodes))
                }
            };
            self.run(kernel.as_ref(), bindings, Run::new(source, FieldArgs::cellwise(&buffer, 1)))?;
            self.stored[pass.array] = Some(buffer);
        }
        for (buffer, &is_read) in self.stored.iter_mut().zip(&self.is_read) {
            buffer.take_if(|_| !is_read);
        }
        Ok(())
    }

    /// Frees the stored arrays until the next refresh.
    pub fn release(&mut self) {
        self.stored.fill_with(|| None);
    }

    pub fn run(&self, kernel: &dyn CellKernel, bindings: &Bindings, run: Run) -> Result<()> {
        let setup = &self.place.setup;
        // A field is read by its own pass, and has only a placeholder among the arrays.
        fn as_array<'a>(
            (buffer, spec): (&'a Option<Arc<Buffer>>, &ArraySpec),
        ) -> Option<&'a Buffer> {
            buffer.as_deref().filter(|_| spec.layout != Layout::Cell)
        }
        let given = std::iter::once(Some(&self.place.geometry.coefficients))
            .chain(bindings.buffers.iter().zip(&self.plan.arrays[1..]).map(as_array));
        let mut arrays: Vec<_> = self.stored.iter().map(Option::as_ref).collect();
        arrays.iter_mut().zip(given).for_each(|(array, given)| *array = given);
        let Run { source, target, scale, cell_list, clear } = run;
        let own_table =
            matches!(target.nodes, NodeSource::Table(table) if std::ptr::eq(table, &*setup.table));
        let clear_ahead =
            (clear && own_table && setup.queue.profile().is_gpu).then_some(&*setup.reach);
        if clear && clear_ahead.is_none() {
            setup.queue.zero(target.values)?;
        }
        let parameters = &bindings.parameters;
        let mut args = CellArgs {
            source,
            target,
            arrays: &arrays,
            parameters,
            client_cells: &setup.client_cells,
            cell_list,
            waits: match (cell_list, target.shares_nodes()) {
                (None, true) => &setup.schedule.waits,
                _ => &[],
            },
            scale,
            vertices: self.place.vertices(),
            clear: clear_ahead,
            continues: false,
        };
        match (cell_list, target.shares_nodes()) {
            (Some(list), _) => kernel.run(
                &args,
                &tasks(setup.queue.profile(), list.length(), self.place.points_per_cell()),
            ),
            (None, false) => kernel.run(&args, &self.independent),
            (None, true) => setup.schedule.phases.iter().try_for_each(|phase| {
                kernel.run(&args, phase)?;
                (args.clear, args.continues) = (None, true);
                Ok(())
            }),
        }
    }

    pub fn device_bytes(&self) -> usize {
        self.stored.iter().flatten().map(Buffer::bytes).sum()
    }

    /// The numbers that are kept for each cell or each point.
    pub fn stored_width(&self, rate: crate::form::Rate) -> usize {
        let kept = self.plan.passes.iter().filter(|pass| self.is_read[pass.array]);
        kept.map(|pass| self.plan.arrays[pass.array])
            .filter(|spec| spec.rate() == rate)
            .map(|spec| spec.width)
            .sum()
    }
}
