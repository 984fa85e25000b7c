//! A plan on the device: its passes compiled and its stored arrays filled.

use std::sync::Arc;

use super::cell_map::GEOMETRY_ARRAY;
use super::coefficients::Bindings;
use super::domain::Domain;
use super::domain::FieldNodes;
use super::plan::{Pass, PassInput, Plan};
use super::workplace::Workplace;
use super::{CoefficientValues, Coefficients};
use crate::backend::{
    Buffer, CellArgs, CellKernel, CellOutput, CellSpec, ElementType, FieldArgs, FieldSpec, Layout,
    NodeSource, RowAction, RowMatrix, SparseRows,
};
use crate::element::Element;
use crate::element::Quadrature;
use crate::error::{Result, require};
use crate::form::{Graph, Leaf, Node, Program};
use crate::space::{Tasks, tasks};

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

pub(super) struct Job {
    pub place: Workplace,
    pub plan: Plan,
    passes: Vec<CompiledPass>,
    /// On faces: for each coefficient per cell that is read, its id and what takes it to the items.
    gathers: Vec<(usize, RowMatrix)>,
    /// By the plan's array numbers.
    stored: Vec<Option<Buffer>>,
    /// Which arrays the main kernel reads. The other stored ones live only during a refresh.
    is_read: Vec<bool>,
    /// The cells, for work whose results they do not share.
    independent: Tasks,
}

struct CompiledPass {
    kernel: Box<dyn CellKernel>,
    /// Where its input is a coefficient.
    nodes: Option<FieldNodes>,
}

/// Takes `width` numbers for each of the client's cells to the faces beside them.
fn gather_matrix(place: &Workplace, width: usize) -> Result<RowMatrix> {
    let (setup, n_items) = (&place.setup, place.n_items());
    require!(
        setup.n_cells().max(n_items) * width <= u32::MAX as usize,
        "a coefficient on faces may have 2^32 entries in all"
    );
    let _host = setup.queue.host_bytes.reserve((64 * n_items * width) as u128)?;
    let width = width as u32;
    let mut rows = SparseRows::default();
    for item in 0..n_items as u32 {
        let cell = place.domain.client_cell(item);
        (0..width).for_each(|k| rows.push(item * width + k, [(cell * width + k, 1.0)]));
    }
    RowMatrix::new(&setup.queue, &rows)
}

impl Job {
    /// Compiles the passes; [`Self::refresh`] runs them.
    pub fn new(
        place: Workplace,
        graph: &Graph,
        coefficients: &Coefficients,
        plan: Plan,
    ) -> Result<Self> {
        if let Some(fault) = place.domain.geometry.fault.clone().filter(|_| plan.needs_valid_cells)
        {
            return Err(fault);
        }
        let main = Program::new(graph, &plan.outputs)?;
        let mut job = Self {
            independent: tasks(
                place.setup.queue.profile(),
                place.n_items(),
                place.domain.points_per_item(),
            ),
            stored: plan.arrays.iter().map(|_| None).collect(),
            is_read: (0..plan.arrays.len()).map(|array| main.reads_array(array)).collect(),
            passes: Vec::new(),
            gathers: Vec::new(),
            place,
            plan,
        };
        let passes = job.plan.passes.iter().map(|pass| job.compile(graph, coefficients, pass));
        job.passes = passes.collect::<Result<_>>()?;
        if job.place.domain.faces().is_some() {
            let in_passes = job.plan.passes.iter().flat_map(|pass| &pass.outputs);
            let roots: Vec<_> = in_passes.chain(&job.plan.outputs).copied().collect();
            let leaves = graph.leaves(&roots);
            for (id, coefficient) in coefficients.0.values().enumerate() {
                let is_own =
                    |leaf: &Leaf| matches!(*leaf, Leaf::Array { array, .. } if array == 1 + id);
                if matches!(coefficient.values, CoefficientValues::PerCell(_))
                    && leaves.iter().any(is_own)
                {
                    job.gathers.push((id, gather_matrix(&job.place, coefficient.width())?));
                }
            }
        }
        Ok(job)
    }

    fn compile(
        &self,
        graph: &Graph,
        coefficients: &Coefficients,
        pass: &Pass,
    ) -> Result<CompiledPass> {
        let place = &self.place;
        let mut nodes = None;
        let source = match pass.input {
            PassInput::Nothing => None,
            PassInput::CoefficientField(id) => {
                let field = coefficients.0.values().nth(id).expect("the plan is for these");
                let space = field.space(&place.setup);
                nodes = Some(place.domain.nodes_of(space, &place.setup)?);
                let basis = Arc::new(place.domain.basis(space));
                Some(FieldSpec { basis, components: field.width(), element: field.element() })
            }
            PassInput::CurvedMap => {
                let Domain { rule, geometry, .. } = &place.domain;
                let basis =
                    Arc::new(Element::lobatto(rule.reference, geometry.shape.degree()).basis(rule));
                Some(FieldSpec { basis, components: place.setup.dim(), element: ElementType::F64 })
            }
        };
        let array = self.plan.arrays[pass.array];
        let mut spec = self.spec(graph, source, &pass.outputs, CellOutput::Array(array))?;
        spec.precision = ElementType::F64;
        if array.layout == Layout::Cell {
            spec.rule = Arc::new(spec.rule.reference.rule(&Quadrature::gauss(1)));
        }
        Ok(CompiledPass { kernel: place.setup.queue.cell_kernel(&spec)?, nodes })
    }

    fn spec(
        &self,
        graph: &Graph,
        source: Option<FieldSpec>,
        outputs: &[Node],
        output: CellOutput,
    ) -> Result<CellSpec> {
        Ok(CellSpec {
            dim: self.place.domain.dim(),
            rule: self.place.domain.rule.clone(),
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
        for (id, matrix) in &self.gathers {
            let per_cell = bindings.buffers[*id].as_deref().expect("it is an array");
            let per_face = setup.queue.zeros(matrix.n_rows(), per_cell.element())?;
            setup.constraints.run(matrix, RowAction::Add, per_cell, &per_face, 1.0)?;
            self.stored[1 + id] = Some(per_face);
        }
        for (pass, CompiledPass { kernel, nodes }) in self.plan.passes.iter().zip(&self.passes) {
            let spec = self.plan.arrays[pass.array];
            let buffer = match self.stored[pass.array].take() {
                Some(buffer) => buffer,
                None => setup.queue.zeros(
                    spec.length(self.place.n_items(), self.place.domain.points_per_item()),
                    spec.element,
                )?,
            };
            let source = match pass.input {
                PassInput::Nothing => None,
                PassInput::CurvedMap => {
                    Some(FieldArgs::cellwise(&self.place.domain.geometry.offsets, setup.dim()))
                }
                PassInput::CoefficientField(id) => nodes
                    .as_ref()
                    .zip(bindings.buffers[id].as_deref())
                    .map(|(nodes, values)| nodes.field(values)),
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
        kernel.wait_for_compiler()?;
        let setup = &self.place.setup;
        let domain = &self.place.domain;
        let items = &domain.items;
        let mut arrays: Vec<_> = self.stored.iter().map(Option::as_ref).collect();
        if kernel.needs_polynomials() {
            arrays[GEOMETRY_ARRAY] = Some(domain.geometry.polynomials(setup)?);
        }
        if let Some(faces) = domain.faces() {
            arrays[1 + bindings.buffers.len()] = Some(&faces.data);
        } else {
            for (buffer, array) in bindings.buffers.iter().zip(1..) {
                // A field is read by its own pass, and has only a placeholder among the arrays.
                let is_array = self.plan.arrays[array].layout != Layout::Cell;
                arrays[array] = buffer.as_deref().filter(|_| is_array);
            }
        }
        let Run { source, target, scale, cell_list, clear } = run;
        let own_table =
            matches!(target.nodes, NodeSource::Table(table) if std::ptr::eq(table, &*items.table));
        let clear_ahead =
            (clear && own_table && setup.queue.profile().clears_ahead).then_some(&items.reach);
        if clear && clear_ahead.is_none() {
            setup.queue.zero(target.values)?;
        }
        let parameters = &bindings.parameters;
        let mut args = CellArgs {
            source,
            target,
            arrays: &arrays,
            parameters,
            client_cells: &items.order,
            n_client_cells: items.numbering.n_cells(),
            cell_list,
            waits: match (cell_list, target.shares_nodes()) {
                (None, true) => &items.schedule.waits,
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
                &tasks(setup.queue.profile(), list.length(), self.place.domain.points_per_item()),
            ),
            (None, false) => kernel.run(&args, &self.independent),
            (None, true) => items.schedule.phases.iter().try_for_each(|phase| {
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
