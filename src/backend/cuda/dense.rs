//! The kernels for cells with dense bases: which of the two to take, its layout and its text.

use std::sync::Arc;

use super::arguments::{CellLaunch, FieldView};
use super::cells::KernelText;
use super::launch::as_bytes;
use super::shape::{Gpu, MAX_UNROLLED_OPERATIONS, REGISTERS_PER_MULTIPROCESSOR, WARP};
use super::source::{
    Printer, array_parameters, c_type, constants, flags, kernel_file, preamble, uniforms,
};
use crate::backend::{CellOutput, CellSpec, ElementType, FieldSpec, Mapping};
use crate::element::Matrix;
use crate::form::{Leaf, Rate};

/// A thread takes a whole cell only if its nodal values fit in so many registers, and the rule and
/// the matrices in so many bytes of the constant bank.
const MOST_CELL_REGISTERS: usize = 168;
const MOST_CONSTANT_BYTES: usize = 24 << 10;
/// A warp's cells, and the nodes or points, in one tile.
const TILE_CELLS: usize = 16;
const TILE: usize = 8;
/// Nodal values of more registers than this are kept in local memory; the source's not even there
/// if they would take more than so many bytes.
const MOST_TILE_REGISTERS: usize = 400;
const MOST_LOCAL_BYTES: usize = 6 << 10;

/// A block sums the results of cells with so few nodes in this many places of shared memory.
const MOST_SUMMING_NODES: usize = 10;
const SUMMED_NODES: usize = 1024;

/// A source or a target, with the matrices of the slots that the program uses.
#[derive(PartialEq)]
struct DenseField {
    element: ElementType,
    nodes: usize,
    components: usize,
    slots: Vec<usize>,
    is_identity: bool,
    /// `[point][node]`
    matrices: Vec<Matrix>,
    /// The node in each column of the tiles.
    columns: Vec<usize>,
}

impl DenseField {
    fn new(
        spec: Option<&FieldSpec>,
        slots: impl Iterator<Item = usize>,
        matrix: impl Fn(&FieldSpec, usize) -> Matrix,
    ) -> Self {
        let mut slots: Vec<_> = slots.filter(|_| spec.is_some()).collect();
        slots.sort_unstable();
        slots.dedup();
        let is_identity = spec.is_some_and(|spec| spec.basis.identity) && slots == [0];
        slots.retain(|_| !is_identity);
        Self {
            element: spec.map_or(ElementType::F64, |spec| spec.element),
            nodes: spec.map_or(1, |spec| spec.basis.n_nodes()),
            components: spec.map_or(0, |spec| spec.components),
            matrices: slots.iter().filter_map(|&slot| Some(matrix(spec?, slot))).collect(),
            columns: spec.map_or(vec![0], |spec| spec.basis.nodes_by_part.clone()),
            slots,
            is_identity,
        }
    }

    /// The nodal values that a kernel holds for one cell, with the nodes rounded up to `step`.
    fn n_values(&self, step: usize) -> usize {
        if self.is_identity { 0 } else { self.components * self.nodes.next_multiple_of(step) }
    }

    fn declaration(&self, name: &str, first_number: usize) -> String {
        let slots = self.slots.iter().rev().fold(0u64, |packed, &slot| packed << 4 | slot as u64);
        format!(
            "struct {name} {{\n  using Value = {};\n  static constexpr int NODES = {}, COMPONENTS = {}, \
             SLOTS = {}, FIRST_NUMBER = {first_number};\n{}  static constexpr int slot(int k) \
             {{ return {slots}ull >> 4 * k & 15; }}\n}};\n",
            c_type(self.element),
            self.nodes,
            self.components,
            self.slots.len(),
            flags("  static ", &[("IDENTITY", self.is_identity)]),
        )
    }

    /// For each four columns, their nodes in one word. Columns past the last node repeat it.
    fn packed_columns(&self, name: &str) -> String {
        let node = |column: usize| self.columns[column.min(self.nodes - 1)] as u64;
        let word = |first: usize| (0..4).map(|k| node(first + k) << (16 * k)).sum::<u64>();
        let firsts = (0..self.nodes.next_multiple_of(TILE)).step_by(4);
        let words: String = firsts.map(|first| format!("{}ull,", word(first))).collect();
        format!("__constant__ const u64 {name}[] = {{{words}}};\n")
    }

    /// `[point][slot][node]`
    fn by_points(&self, n_points: usize) -> impl Iterator<Item = f64> {
        let rows = (0..n_points).flat_map(move |point| {
            self.matrices
                .iter()
                .map(move |matrix| &matrix.entries[point * self.nodes..][..self.nodes])
        });
        rows.flatten().copied()
    }

    /// `[tile of points][slot][tile of nodes]`, each tile in the order of `places`: its point and
    /// its node for each entry.
    fn by_tiles(&self, n_points: usize, places: &[[usize; 2]], numbers: &mut Vec<f64>) {
        for first_point in (0..n_points).step_by(TILE) {
            for matrix in &self.matrices {
                for first_node in (0..self.nodes).step_by(TILE) {
                    numbers.extend(places.iter().map(|[point, node]| {
                        let (point, node) =
                            (first_point + point, self.columns.get(first_node + node));
                        node.filter(|_| point < n_points).map_or(0.0, |&node| matrix[(point, node)])
                    }));
                }
            }
        }
    }
}

struct DenseKernel<'a> {
    spec: &'a CellSpec,
    gpu: &'a Gpu,
    source: DenseField,
    target: DenseField,
    /// The weights and the points.
    rule: Vec<f64>,
    /// Of the form, at one point.
    operations: usize,
    /// The results that it keeps from a cell's data.
    cell_values: Vec<usize>,
}

pub fn text(spec: &CellSpec, gpu: &Gpu) -> KernelText {
    let read = |leaf| if let Leaf::Field { slot, .. } = leaf { Some(slot) } else { None };
    let written = spec.nonzero_outputs().map(|output| output % spec.output_slots());
    let kernel = DenseKernel {
        source: DenseField::new(
            spec.source.as_ref(),
            spec.program.leaves().filter_map(read),
            |field, slot| field.basis.slot(slot).clone(),
        ),
        target: DenseField::new(spec.target(), written, |_, slot| spec.tested_by(slot)),
        rule: [&spec.rule.weights[..], &spec.rule.points].concat(),
        operations: spec.program.cost(Rate::Line..=Rate::Field) as usize,
        cell_values: spec.program.exports(Rate::Cell..=Rate::Cell),
        spec,
        gpu,
    };
    kernel.with_a_thread_each().unwrap_or_else(|| kernel.in_tiles())
}

/// For the entries of a matrix's tile in the order in which threads load them: the operand's
/// column that each multiplies, and the result's that it adds to.
fn product_places(has_tensor_cores: bool) -> impl Iterator<Item = [usize; 2]> {
    (0..TILE * TILE).map(move |k| match has_tensor_cores {
        true => {
            // So that the threads meet in no bank, whether they read the tile or its transpose.
            let k = k ^ (k / 16 * 4);
            [k % 2 * 4 + k / 2 % 4, k / 8]
        }
        false => {
            let (other, thread) = (k / 16, k / 4 % 4);
            [k / 2 % 2 * 4 + (thread ^ other), 2 * thread + k % 2]
        }
    })
}

fn register_cap(wanted: usize) -> usize {
    [48, 64, 80, 96, 128, 168].into_iter().find(|&cap| cap >= wanted).unwrap_or(255)
}

impl DenseKernel<'_> {
    fn contractions(&self) -> usize {
        [&self.source, &self.target].map(|field| field.n_values(1) * field.slots.len()).iter().sum()
    }

    /// The values of a field at one point.
    fn point_values(&self) -> usize {
        let [source, target] =
            [&self.source, &self.target].map(|field| field.components * field.slots.len());
        source.max(target)
    }

    /// That pays where a cell has so little to compute that its additions to global memory take longest.
    fn sums_in_blocks(&self) -> bool {
        let Self { spec, target, .. } = self;
        let adds_freely = !spec.scatter().overwrite && !spec.scatter().serial;
        adds_freely
            && spec.precision == ElementType::F64
            && self.source.n_values(1) == target.nodes
            && target.n_values(1) == target.nodes
            && target.nodes <= MOST_SUMMING_NODES
            && spec.points_per_cell() <= target.nodes
            && self.operations <= 40
    }

    fn with_a_thread_each(&self) -> Option<KernelText> {
        let Self { spec, source, target, .. } = self;
        let (n_points, words) = (spec.points_per_cell(), spec.precision.size() / 4);
        let held = words * (source.n_values(1) + target.n_values(1));
        let has_only_sums = source.n_values(1) == 0 && target.nodes == 1;
        if spec.mapping == Mapping::WithinCells && !has_only_sums || held > MOST_CELL_REGISTERS {
            return None;
        }
        let mut numbers = self.rule.clone();
        numbers.extend(source.by_points(n_points));
        let mut firsts = [self.rule.len(); 2];
        if source.matrices != target.matrices {
            firsts[1] = numbers.len();
            numbers.extend(target.by_points(n_points));
        }
        if numbers.len() * spec.precision.size() > MOST_CONSTANT_BYTES {
            return None;
        }
        let temporaries =
            2 * self.point_values() + self.cell_values.len() + self.operations.min(120) / 6;
        let registers = register_cap(16 + target.nodes + held + words * temporaries);
        let sums_in_blocks = self.sums_in_blocks();
        let (threads, registers) =
            if sums_in_blocks { (256, registers.min(80)) } else { (128, registers) };
        let min_blocks = (REGISTERS_PER_MULTIPROCESSOR / (threads * registers))
            .min(self.gpu.threads_per_multiprocessor / threads);
        let unrolls = n_points * (self.contractions() + self.operations) <= MAX_UNROLLED_OPERATIONS;
        let printed: String = numbers.iter().map(|number| format!("{number:e},")).collect();
        let source = [
            self.head(spec.precision, firsts, [threads, min_blocks], unrolls),
            constants(&[("SUMMED_NODES", if sums_in_blocks { SUMMED_NODES } else { 0 })]),
            format!("__constant__ Real NUMBERS[] = {{{printed}}};\n"),
            kernel_file!("dense_cells.cu").into(),
        ];
        Some(KernelText {
            source: source.concat(),
            threads,
            cells_per_block: threads,
            contractions: self.contractions(),
            min_blocks,
            ..KernelText::default()
        })
    }

    fn in_tiles(&self) -> KernelText {
        let Self { spec, gpu, source, target, .. } = self;
        let has_tensor_cores = gpu.has_double_tensor_cores() && spec.precision == ElementType::F64;
        let precision = spec.precision;
        let (n_points, words) = (spec.points_per_cell(), precision.size() / 4);

        // On the way back the points lie as a result does, and the nodes as an operand.
        let forth = |[operand, result]: [usize; 2]| [result, operand];
        let back = |[operand, result]: [usize; 2]| {
            [operand % 4 * 2 + operand / 4, result % 2 * 4 + result / 2]
        };
        let [forth, back] =
            [forth, back].map(|way| product_places(has_tensor_cores).map(way).collect::<Vec<_>>());
        let mut numbers = self.rule.clone();
        numbers.resize(numbers.len().next_multiple_of(TILE * TILE), 0.0);
        let mut firsts = [numbers.len(); 2];
        source.by_tiles(n_points, &forth, &mut numbers);
        let reuses_matrices = has_tensor_cores
            && source.matrices == target.matrices
            && source.columns == target.columns;
        if !reuses_matrices {
            firsts[1] = numbers.len();
            target.by_tiles(n_points, &back, &mut numbers);
        }

        // A thread has half as many of a cell's values as the cell has.
        let held = words * (source.n_values(TILE) + target.n_values(TILE)) / 2;
        let operands =
            if has_tensor_cores { 0 } else { 16 * (1 + source.components.max(target.components)) };
        let others = 4 * self.point_values() + 2 * self.cell_values.len() + operands;
        let registers = register_cap(40 + held + words * others).max(96);
        let warps = REGISTERS_PER_MULTIPROCESSOR / (WARP * registers) / 4 * 4;
        let bytes = numbers.len() * precision.size();
        let shared_bytes = if bytes <= gpu.shared_bytes * 2 / 3 { bytes } else { 0 };
        // Blocks each have a copy of the matrices, and the vectors want the rest of that memory as cache.
        let min_blocks =
            if shared_bytes * warps / 4 <= gpu.shared_bytes / 4 { warps / 4 } else { 1 };
        let threads = warps / min_blocks * WARP;
        let unrolls = 4 * self.operations <= MAX_UNROLLED_OPERATIONS;
        let text = [
            self.head(precision, firsts, [threads, min_blocks], unrolls),
            format!("#define TENSOR_CORES {}\n", u8::from(has_tensor_cores)),
            constants(&[("N_NUMBERS", numbers.len())]),
            flags(
                "",
                &[
                    ("NUMBERS_IN_SHARED", shared_bytes > 0),
                    ("REUSES_MATRICES", reuses_matrices),
                    ("UNROLL_NODES", held <= MOST_TILE_REGISTERS),
                    ("HOLDS_SOURCE", 4 * held <= MOST_LOCAL_BYTES),
                    ("SERIAL_SCATTER", spec.scatter().serial),
                ],
            ),
            source.packed_columns("SOURCE_COLUMNS"),
            target.packed_columns("TARGET_COLUMNS"),
            kernel_file!("dense_tiles.cu").into(),
        ];
        KernelText {
            source: text.concat(),
            numbers: as_bytes(&numbers, precision),
            cells_per_block: threads / WARP * TILE_CELLS,
            contractions: self.contractions(),
            is_persistent: true,
            threads,
            min_blocks,
            shared_bytes,
            ..KernelText::default()
        }
    }

    /// What both kernels begin with. `firsts` has where the source's and the target's matrices start.
    fn head(
        &self,
        precision: ElementType,
        firsts: [usize; 2],
        [threads, min_blocks]: [usize; 2],
        unrolls_points: bool,
    ) -> String {
        let spec = self.spec;
        let same_basis = |(a, b): (&FieldSpec, &FieldSpec)| Arc::ptr_eq(&a.basis, &b.basis);
        [
            preamble(precision),
            constants(&[
                ("DIM", spec.dim),
                ("POINTS", spec.points_per_cell()),
                ("THREADS", threads),
                ("MIN_BLOCKS", min_blocks),
                ("N_ARRAYS", spec.arrays.len()),
                ("N_UNIFORMS", uniforms(&spec.program).len()),
                ("N_OUTPUTS", spec.program.outputs.len()),
                ("OUTPUT_SLOTS", spec.output_slots()),
            ]),
            flags(
                "",
                &[
                    ("UNROLL_POINTS", unrolls_points),
                    ("OVERWRITE", spec.scatter().overwrite),
                    ("SAME_NODES", spec.source.as_ref().zip(spec.target()).is_some_and(same_basis)),
                ],
            ),
            self.source.declaration("Source", firsts[0]),
            self.target.declaration("Target", firsts[1]),
            FieldView::DECLARATION.into(),
            CellLaunch::DECLARATION.into(),
            kernel_file!("dense.cuh").into(),
            self.form_functions(),
        ]
        .concat()
    }

    fn form_functions(&self) -> String {
        let spec = self.spec;
        let printer = Printer::new(&spec.program, "site.launch", |leaf| match leaf {
            Leaf::Field { component, slot } => format!("in[{component}][{slot}]"),
            Leaf::Reference { direction, .. } => format!("site.reference({direction})"),
            Leaf::LineWeight => "site.weight()".into(),
            Leaf::Array { array, index, .. } => {
                format!("site.read{}({array}, {index})", array_parameters(spec.arrays[array]))
            }
            _ => unreachable!("the planner left {leaf:?}"),
        });
        let each_kept =
            |print: fn(&usize) -> String| self.cell_values.iter().map(print).collect::<String>();
        let write = match spec.output {
            CellOutput::Array(array) => {
                format!(
                    "  FOR_UNROLLED(i, N_OUTPUTS) site.write{}(i, out[i]);\n",
                    array_parameters(array)
                )
            }
            _ => String::new(),
        };
        [
            "#line 1 \"form\"\nstruct CellValues {\n",
            &each_kept(|op| format!("  Real v{op};\n")),
            "};\nINLINE CellValues for_cell(const Site& site) {\n",
            &printer.statements(Rate::Cell..=Rate::Cell),
            &format!("  return {{{}}};\n}}\n", each_kept(|op| format!("v{op}, "))),
            "INLINE void at_point(const Site& site, const CellValues& cell, const FieldAtPoint& in, Real* out) {\n",
            &each_kept(|op| format!("  const Real v{op} = cell.v{op};\n")),
            &printer.statements(Rate::Line..=Rate::Field),
            &printer.outputs(),
            "}\nINLINE void write_array(const Site& site, const Real* out) {\n",
            &write,
            "}\n",
        ]
        .concat()
    }
}
