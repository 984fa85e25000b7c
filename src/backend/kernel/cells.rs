//! The kernel that works on cells and their quadrature points.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::backend::{Buffer, ElementType, VectorLayout};
use crate::element::Basis;
use crate::element::{Matrix, Rule};
use crate::error::Result;
use crate::form::{Leaf, Program, Rate};
use crate::mesh::Numbering;

/// The most numbers that a cell may have at its points, over all components, for one GPU thread
/// to take it whole.
pub const MAX_ACROSS_VALUES: usize = 128;

/// How a GPU's threads share the cells. The CPU always works across them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mapping {
    /// A thread for each line of a cell, or with a dense basis a warp for 16 cells.
    WithinCells,
    /// A thread, or a SIMD lane, for each cell.
    AcrossCells,
}

/// The order of an array's numbers, slowest index first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Cell, index.
    Cell,
    /// The client's cell, index.
    ClientCell,
    /// The client's cell, point, index. Each cell has room for so many `points`.
    ClientPoint { points: usize },
    /// Group of `lanes` cells, then indices and points as the back end likes, then cell in the group.
    Point { lanes: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArraySpec {
    pub layout: Layout,
    /// The numbers per cell or point.
    pub width: usize,
    pub element: ElementType,
}

impl ArraySpec {
    pub fn rate(self) -> Rate {
        match self.layout {
            Layout::Cell | Layout::ClientCell => Rate::Cell,
            Layout::ClientPoint { .. } | Layout::Point { .. } => Rate::Point,
        }
    }

    pub fn length(self, n_cells: usize, points_per_cell: usize) -> usize {
        self.width
            * match self.layout {
                Layout::Cell | Layout::ClientCell => n_cells,
                Layout::ClientPoint { points } => n_cells * points,
                Layout::Point { lanes } => n_cells.next_multiple_of(lanes) * points_per_cell,
            }
    }
}

#[derive(Clone, Debug)]
pub struct FieldSpec {
    /// A source and a target that share this very basis must be given the same nodes too.
    pub basis: Arc<Basis>,
    pub components: usize,
    pub element: ElementType,
}

/// How a cell's results reach the target vector.
#[derive(Clone, Copy, Debug)]
pub struct Scatter {
    /// Replace the entries, rather than add to them.
    pub overwrite: bool,
    /// A cell may list a node twice, and its entries must still arrive in a fixed order.
    pub serial: bool,
}

/// What becomes of a program's outputs.
#[derive(Clone, Debug)]
pub enum CellOutput {
    /// For each component, the term tested against v and those against its reference derivatives.
    Integrate(FieldSpec, Scatter),
    /// For each component, one term for each of [`slot_pairs`].
    Diagonal(FieldSpec, Scatter),
    Array(ArraySpec),
}

/// The pairs `(i, j)` of a field's slots with `i <= j`.
pub fn slot_pairs(dim: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..=dim).flat_map(|j| (0..=j).map(move |i| (i, j)))
}

/// Gather, evaluate, run a program at each quadrature point, and integrate or store.
#[derive(Clone, Debug)]
pub struct CellSpec {
    pub dim: usize,
    pub rule: Arc<Rule>,
    /// The least precision of the arithmetic.
    pub precision: ElementType,
    /// A wish: cells too large for one thread are shared in any case.
    pub mapping: Mapping,
    pub source: Option<FieldSpec>,
    pub arrays: Vec<ArraySpec>,
    pub program: Program,
    pub output: CellOutput,
    /// Launches come with [`Vertices`], which a back end may read in place of array 0.
    pub has_vertices: bool,
}

/// Which parts of a field a program reads or writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub values: bool,
    pub gradients: bool,
}

impl Needs {
    fn of(slots: impl Iterator<Item = usize>) -> Self {
        slots.fold(Self::default(), |needs, slot| Self {
            values: needs.values || slot == 0,
            gradients: needs.gradients || slot > 0,
        })
    }
}

impl CellSpec {
    pub fn points_per_cell(&self) -> usize {
        self.rule.count()
    }

    pub fn nodes_per_cell(&self, field: &FieldSpec) -> usize {
        self.rule.in_all_factors(field.basis.n_nodes())
    }

    /// The program's outputs for each component of the target.
    pub fn output_slots(&self) -> usize {
        match self.output {
            CellOutput::Diagonal(..) => slot_pairs(self.dim).count(),
            _ => self.dim + 1,
        }
    }

    /// For a dense basis: what takes the terms of one of those to the nodes, as `[point][node]`.
    pub fn tested_by(&self, slot: usize) -> Matrix {
        let basis = &self.target().expect("there is a target").basis;
        match (&self.output, slot_pairs(self.dim).nth(slot)) {
            (CellOutput::Diagonal(..), Some((i, j))) => {
                basis.slot(i).entrywise(basis.slot(j), |a, b| a * b)
            }
            _ => basis.slot(slot).clone(),
        }
    }

    pub fn target(&self) -> Option<&FieldSpec> {
        match &self.output {
            CellOutput::Integrate(field, _) | CellOutput::Diagonal(field, _) => Some(field),
            CellOutput::Array(_) => None,
        }
    }

    pub fn scatter(&self) -> Scatter {
        match self.output {
            CellOutput::Integrate(_, scatter) | CellOutput::Diagonal(_, scatter) => scatter,
            CellOutput::Array(_) => Scatter { overwrite: false, serial: false },
        }
    }

    pub fn source_needs(&self) -> Needs {
        let slot = |leaf| if let Leaf::Field { slot, .. } = leaf { Some(slot) } else { None };
        Needs::of(self.program.leaves().filter_map(slot))
    }

    pub fn target_needs(&self) -> Needs {
        let CellOutput::Integrate(..) = self.output else { return Needs::default() };
        Needs::of(self.nonzero_outputs().map(|output| output % (self.dim + 1)))
    }

    pub fn nonzero_outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.program.outputs.len()).filter(|&output| !self.program.is_zero(output))
    }

    /// Panics unless a launch stays inside its buffers, given tables and cell lists in range.
    pub(in crate::backend) fn check(&self, args: &CellArgs, ranges: &[Range<usize>]) {
        let n_items = ranges.iter().map(|range| range.end).max().unwrap_or(0);
        let n_cells = args.client_cells.length();
        assert!(n_items <= args.cell_list.map_or(n_cells, Buffer::length));
        let check_array = |spec: ArraySpec, buffer: &Buffer| {
            assert_eq!(buffer.element(), spec.element);
            let is_clients = matches!(spec.layout, Layout::ClientCell | Layout::ClientPoint { .. });
            let n_cells = if is_clients { args.n_client_cells } else { n_cells };
            assert!(
                !matches!(spec.layout, Layout::ClientPoint { points } if points < self.points_per_cell())
            );
            assert!(buffer.length() >= spec.length(n_cells, self.points_per_cell()));
        };
        let check_field = |spec: &FieldSpec, field: &FieldArgs| {
            assert_eq!(field.values.element(), spec.element);
            assert_eq!(field.layout.components, spec.components);
            assert!(field.values.length() >= field.layout.n_entries());
            let (listed, needed) = match field.nodes {
                NodeSource::Table(table) => (table.length(), n_items),
                NodeSource::Blocks => {
                    ((field.layout.n_nodes - field.first_node).min(1 << 32), n_items)
                }
                NodeSource::ClientBlocks => {
                    ((field.layout.n_nodes - field.first_node).min(1 << 32), args.n_client_cells)
                }
            };
            assert!(listed >= needed * self.nodes_per_cell(spec));
            assert!(field.first_node == 0 || !field.shares_nodes());
        };
        for (array, &spec) in self.arrays.iter().enumerate() {
            match args.arrays[array] {
                Some(buffer) => check_array(spec, buffer),
                None if array == 0 && self.has_vertices => (),
                None => assert!(!self.program.reads_array(array)),
            }
        }
        let corners = args.vertices.map_or(0, |vertices| vertices.table.length());
        assert!(!self.has_vertices || corners == n_cells << self.dim);
        assert!(args.clear.is_none_or(|reach| {
            matches!(ranges, [range] if range.start == 0)
                && reach.of(n_items) <= args.target.layout.n_nodes
        }));
        if let Some(spec) = &self.source {
            check_field(spec, args.source.as_ref().expect("the kernel has a source"));
        }
        match &self.output {
            CellOutput::Array(spec) => check_array(*spec, args.target.values),
            CellOutput::Integrate(spec, _) | CellOutput::Diagonal(spec, _) => {
                check_field(spec, &args.target)
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct FieldArgs<'a> {
    pub values: &'a Buffer,
    pub nodes: NodeSource<'a>,
    pub layout: VectorLayout,
    /// Added to every node's number.
    pub first_node: usize,
}

/// Where an item's node numbers come from.
#[derive(Clone, Copy)]
pub enum NodeSource<'a> {
    /// `[item][node]`. Items may share nodes.
    Table(&'a Buffer),
    /// Each item has a block of nodes of its own, in the items' order.
    Blocks,
    /// Likewise, in the client's order of cells.
    ClientBlocks,
}

impl<'a> FieldArgs<'a> {
    /// Values kept item by item, each component in one block; or a kernel's output array.
    pub fn cellwise(values: &'a Buffer, components: usize) -> Self {
        let layout =
            VectorLayout { n_nodes: values.length() / components, components, interleaved: false };
        Self { values, nodes: NodeSource::Blocks, layout, first_node: 0 }
    }

    pub fn shares_nodes(&self) -> bool {
        matches!(self.nodes, NodeSource::Table(_))
    }
}

/// The corners of multilinear cells, in an eighth of the room that the cells' own polynomials take.
#[derive(Clone, Copy)]
pub struct Vertices<'a> {
    /// `[cell][corner]`
    pub table: &'a Buffer,
    /// `[axis][vertex]`
    pub positions: &'a Buffer,
}

/// How far into a vector the cells have got, so that it can be zeroed just ahead of them.
pub struct Reach(Vec<u32>);

impl Reach {
    const CELLS_PER_ENTRY: usize = 256;

    pub fn new(numbering: &Numbering) -> Self {
        let groups = numbering.table.par_chunks(Self::CELLS_PER_ENTRY * numbering.spans.widest());
        let mut ends: Vec<_> =
            groups.map(|nodes| nodes.iter().fold(0, |end, node| end.max(node + 1))).collect();
        (1..ends.len()).for_each(|k| ends[k] = ends[k].max(ends[k - 1]));
        Self(ends)
    }

    /// The first `n_cells` cells touch only the nodes below this.
    pub fn of(&self, n_cells: usize) -> usize {
        self.0[(n_cells - 1) / Self::CELLS_PER_ENTRY] as usize
    }
}

pub struct CellArgs<'a> {
    pub source: Option<FieldArgs<'a>>,
    pub target: FieldArgs<'a>,
    /// Those that the program does not read may be missing.
    pub arrays: &'a [Option<&'a Buffer>],
    pub parameters: &'a [f64],
    /// The client's number for each cell.
    pub client_cells: &'a Buffer,
    /// All of those numbers are below this.
    pub n_client_cells: usize,
    /// The cell of each item. Without one the items are the cells.
    pub cell_list: Option<&'a Buffer>,
    /// For the CPU: the earlier ranges that each must wait for. Empty if none shares a node.
    pub waits: &'a [Vec<usize>],
    /// Multiplies what is added to the target.
    pub scale: f64,
    pub vertices: Option<Vertices<'a>>,
    /// For a GPU and one range of cells from the first: zero the target before adding to it.
    pub clear: Option<&'a Reach>,
    /// The work before this on the queue was this kernel on other cells, with these arguments.
    pub continues: bool,
}

pub trait CellKernel: Send + Sync {
    /// Whether it reads array 0, and not the vertices in its place.
    fn needs_polynomials(&self) -> bool {
        true
    }

    /// Whether a run is known to start at once. A kernel may be handed out while it compiles.
    fn is_ready(&self) -> bool {
        true
    }

    /// Gives any error from its compilation.
    fn wait_for_compiler(&self) -> Result<()> {
        Ok(())
    }

    /// Works on the items in `ranges`, which may run at the same time.
    fn run(&self, args: &CellArgs, ranges: &[Range<usize>]) -> Result<()>;
}
