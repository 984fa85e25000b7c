//! A kernel's text: the files in `kernels/`, with constants and the form's functions between them.
//! Only numbers and fixed names are ever printed, never a client's text.

use std::sync::Arc;

use super::Gpu;
use super::arguments::{Action, CellLaunch, FieldView, MapLaunch, RowLaunch};
use super::shape::{Shape, Slopes, used_pairs};
use super::tiling::{IDLE, TileSweep};
use crate::backend::{
    ArraySpec, CellOutput, CellSpec, ElementType, FieldSpec, Layout, MapSpec, Needs, Reduction,
};
use crate::form::{Binary, Leaf, Op, Program, Rate, Unary};

macro_rules! kernel_file {
    ($name:literal) => {
        concat!("#line 1 \"", $name, "\"\n", include_str!(concat!("../../../kernels/", $name)))
    };
}

pub(super) use kernel_file;

pub const MAP_THREADS: usize = 256;
pub const MAP_ENTRIES_PER_THREAD: usize = 4;

impl Gpu {
    pub fn map_source(&self, spec: &MapSpec) -> String {
        let program = &spec.program;
        let printer = Printer::new(program, "launch", |leaf| match leaf {
            Leaf::Array { index, rate: Rate::Cell, .. } => format!("launch.scalars[{index}]"),
            Leaf::Array { array, index, .. } => {
                let element = c_type(spec.inputs[array]);
                format!(
                    "static_cast<const {element}*>(launch.inputs[{array}])[{index} * launch.n_entries + i]"
                )
            }
            _ => unreachable!("{leaf:?} in a vector program"),
        });
        let write = |(k, &element)| {
            format!("  static_cast<{}*>(launch.written[{k}])[i] = out[{k}];\n", c_type(element))
        };
        let is_maximum = |(r, &reduction)| usize::from(reduction == Reduction::Maximum) << r;
        [
            preamble(ElementType::F64),
            constants(&[
                ("THREADS", MAP_THREADS),
                ("ENTRIES_PER_THREAD", MAP_ENTRIES_PER_THREAD),
                ("N_WRITTEN", spec.written.len()),
                ("N_REDUCTIONS", spec.reductions.len()),
                ("IS_MAXIMUM", spec.reductions.iter().enumerate().map(is_maximum).sum()),
                ("N_INPUTS", spec.inputs.len()),
                ("N_UNIFORMS", printer.uniforms.len()),
            ]),
            MapLaunch::DECLARATION.into(),
            "INLINE void at_entry(const Launch& launch, u64 i, Real* out) {\n".into(),
            printer.statements(Rate::Cell..=Rate::Field) + &printer.outputs(),
            "}\nINLINE void write_entry(const Launch& launch, u64 i, const Real* out) {\n".into(),
            spec.written.iter().enumerate().map(write).collect::<String>() + "}\n",
            kernel_file!("map.cu").into(),
        ]
        .concat()
    }

    pub fn row_source(&self, precision: ElementType) -> String {
        preamble(precision)
            + RowLaunch::DECLARATION
            + &Action::declaration()
            + kernel_file!("rows.cu")
    }
}

pub fn cell_source(spec: &CellSpec, shape: &Shape) -> String {
    let same_basis = |(a, b): (&FieldSpec, &FieldSpec)| Arc::ptr_eq(&a.basis, &b.basis);
    let is_diagonal = matches!(spec.output, CellOutput::Diagonal(..));
    [
        preamble(spec.precision),
        constants(&[
            ("DIM", spec.dim),
            ("POINTS", spec.rule.n_points()),
            ("THREADS", shape.threads),
            ("MIN_BLOCKS", shape.min_blocks),
            ("CELLS_PER_BLOCK", shape.cells_per_block),
            ("CELLS_IN_FLIGHT", shape.cells_in_flight),
            ("TILES_PER_COMPONENT", shape.tiles_per_component),
            ("STRIDE_Y", shape.strides.y),
            ("STRIDE_Z", shape.strides.z),
            ("TILE_SIZE", shape.strides.tile),
            ("CELL_SIZE", shape.strides.cell),
            ("STAGED_SIZE", shape.staged_size),
            ("N_ARRAYS", spec.arrays.len()),
            ("N_UNIFORMS", uniforms(&spec.program).len()),
            ("N_OUTPUTS", spec.program.outputs.len()),
            ("USED_PAIRS", if is_diagonal { used_pairs(spec) } else { 0 }),
        ]),
        flags(
            "",
            &[
                ("ACROSS_CELLS", shape.across_cells),
                ("FROM_VERTICES", shape.from_vertices),
                ("CLEARS_AHEAD", shape.clears_ahead),
                ("UNROLL_CELL", shape.unroll_cell),
                ("UNROLL_POINTS", shape.unroll_points),
                ("TILES_IN_SHARED", shape.tiles_in_shared),
                ("OVERWRITE", spec.scatter().overwrite),
                ("SERIAL_SCATTER", spec.scatter().serial && !shape.across_cells),
                ("SAME_NODES", spec.source.as_ref().zip(spec.target()).is_some_and(same_basis)),
            ],
        ),
        kernel_file!("line.cuh").into(),
        field("Source", spec.source.as_ref(), spec.source_needs(), true),
        field("Target", spec.target(), spec.target_needs(), !is_diagonal),
        dealt_lines(shape),
        FieldView::DECLARATION.into(),
        CellLaunch::DECLARATION.into(),
        kernel_file!("block.cuh").into(),
        kernel_file!("field.cuh").into(),
        kernel_file!("site.cuh").into(),
        form_functions(spec, shape),
        if is_diagonal { kernel_file!("diagonal.cu") } else { kernel_file!("apply.cu") }.into(),
    ]
    .concat()
}

/// For each thread, the starts of its lines in the dealt sweeps, 16 bits each.
fn dealt_lines(shape: &Shape) -> String {
    let is_sweep = |(k, ([direction, a, b], _)): (usize, &(TileSweep, _))| {
        format!("direction == {direction} && a == {a} && b == {b} ? {k} : ")
    };
    let starts = |thread: usize| {
        let packed = shape
            .dealt
            .iter()
            .rev()
            .fold(0, |word, (_, starts)| word << 16 | u64::from(starts[thread]));
        format!("{packed},")
    };
    format!(
        "constexpr int dealt_sweep(int direction, int a, int b) {{ return {}-1; }}\n\
         __device__ const u64 DEALT_STARTS[THREADS] = {{{}}};\nconstexpr u32 IDLE = {IDLE};\n",
        shape.dealt.iter().enumerate().map(is_sweep).collect::<String>(),
        (0..shape.threads).map(starts).collect::<String>(),
    )
}

/// The operations whose results the host computes and passes with each launch.
pub fn uniforms(program: &Program) -> Vec<usize> {
    program.exports(Rate::Uniform..=Rate::Uniform)
}

pub fn c_type(element: ElementType) -> &'static str {
    match element {
        ElementType::F64 => "double",
        ElementType::F32 => "float",
        ElementType::U32 | ElementType::Byte => unreachable!("kernels work on real numbers"),
    }
}

pub fn preamble(precision: ElementType) -> String {
    format!("using Real = {};\n{}", c_type(precision), kernel_file!("common.cuh"))
}

pub fn constants(values: &[(&str, usize)]) -> String {
    values.iter().map(|(name, value)| format!("constexpr int {name} = {value};\n")).collect()
}

pub fn flags(storage: &str, values: &[(&str, bool)]) -> String {
    values
        .iter()
        .map(|(name, value)| format!("{storage}constexpr bool {name} = {value};\n"))
        .collect()
}

/// Describes a field. An absent one has one node and no components.
fn field(
    name: &str,
    spec: Option<&FieldSpec>,
    needs: Needs,
    may_skip_interpolation: bool,
) -> String {
    let symmetry =
        |order| spec.map_or(crate::element::Symmetry::None, |spec| spec.basis.symmetry(order));
    let slopes = Slopes::of(spec, needs);
    format!(
        "struct {name} {{\n  using Value = {};\n  static constexpr int NODES = {}, COMPONENTS = {};\n  \
         static constexpr Symmetry VALUE_SYMMETRY = Symmetry::{:?}, SLOPE_SYMMETRY = Symmetry::{:?};\n{}}};\n",
        spec.map_or("Real", |spec| c_type(spec.element)),
        spec.map_or(1, |spec| spec.basis.n_nodes()),
        spec.map_or(0, |spec| spec.components),
        symmetry(0),
        symmetry(1),
        flags(
            "  static ",
            &[
                ("VALUES", needs.values),
                (
                    "IDENTITY",
                    may_skip_interpolation && spec.is_some_and(|spec| spec.basis.identity)
                ),
                ("COLLOCATED", slopes == Slopes::Collocated),
                ("DIRECT", slopes == Slopes::Direct),
            ]
        ),
    )
}

pub fn array_parameters(array: ArraySpec) -> String {
    let (layout, lanes) = match array.layout {
        Layout::Point { lanes } => ("Point".to_owned(), lanes),
        Layout::ClientPoint { points } => ("ClientPoint".to_owned(), points),
        layout => (format!("{layout:?}"), 1),
    };
    format!("<{}, Layout::{layout}, {}, {lanes}>", c_type(array.element), array.width)
}

fn form_functions(spec: &CellSpec, shape: &Shape) -> String {
    let printer = Printer::new(&spec.program, "site.launch", |leaf| match leaf {
        Leaf::Field { component, slot } => format!("in[{component}][{slot}]"),
        Leaf::Reference { direction, .. } => format!("site.reference({direction}, k)"),
        Leaf::LineWeight => "site.line_weight()".into(),
        Leaf::PointWeight => "site.rule.weights[k]".into(),
        Leaf::Array { array, index, .. } => {
            match shape.staged.iter().find(|staged| staged.0 == array) {
                Some((_, offset)) => format!("site.staged[{}]", offset + index),
                None => format!(
                    "site.read{}({array}, {index}, k)",
                    array_parameters(spec.arrays[array])
                ),
            }
        }
        _ => unreachable!("the planner left {leaf:?}"),
    });
    let kept = spec.program.exports(Rate::Cell..=Rate::Line);
    let each_kept = |print: fn(&usize) -> String| kept.iter().map(print).collect::<String>();
    let stage = |&(array, offset): &(usize, usize)| {
        let ArraySpec { element, width, .. } = spec.arrays[array];
        if shape.from_vertices {
            return "  block.stage_from_vertices();\n".into();
        }
        format!("  block.stage<{}, {width}>({array}, {offset});\n", c_type(element))
    };
    let write = match spec.output {
        CellOutput::Array(array) => {
            format!(
                "  FOR_UNROLLED(i, N_OUTPUTS) site.write{}(i, k, out[i]);\n",
                array_parameters(array)
            )
        }
        _ => String::new(),
    };
    [
        "#line 1 \"form\"\nINLINE void stage_cell_arrays(const Block& block) {\n",
        &shape.staged.iter().map(stage).collect::<String>(),
        "}\nstruct LineValues {\n",
        &each_kept(|op| format!("  Real v{op};\n")),
        "};\nINLINE LineValues along_line(const Site& site, int k = 0) {\n",
        &printer.statements(Rate::Cell..=Rate::Line),
        &format!("  return {{{}}};\n}}\n", each_kept(|op| format!("v{op}, "))),
        "INLINE void at_point(const Site& site, const LineValues& line, int k, const FieldAtPoint& in, Real* out) {\n",
        &each_kept(|op| format!("  const Real v{op} = line.v{op};\n")),
        &printer.statements(Rate::Point..=Rate::Field),
        &printer.outputs(),
        "}\nINLINE void write_array(const Site& site, int k, const Real* out) {\n",
        &write,
        "}\n",
    ]
    .concat()
}

/// Prints a program's operations as statements that define `v0`, `v1` and so on.
pub struct Printer<'a, F> {
    program: &'a Program,
    uniforms: Vec<usize>,
    /// The expression for the kernel's `Launch`.
    launch: &'static str,
    leaf: F,
}

impl<'a, F: Fn(Leaf) -> String> Printer<'a, F> {
    pub fn new(program: &'a Program, launch: &'static str, leaf: F) -> Self {
        Self { program, uniforms: uniforms(program), launch, leaf }
    }

    fn operand(&self, op: usize) -> String {
        match (self.program.ops[op], self.uniforms.binary_search(&op)) {
            (Op::Constant(bits), _) if f64::from_bits(bits).is_finite() => {
                format!("Real({:e})", f64::from_bits(bits))
            }
            (Op::Constant(bits), _) => format!("Real(__longlong_as_double({bits:#x}ull))"),
            (_, Ok(index)) => format!("Real({}.uniforms[{index}])", self.launch),
            _ => format!("v{op}"),
        }
    }

    fn expression(&self, op: usize) -> String {
        let (op, x) = (self.program.ops[op], |operand| self.operand(operand));
        match op {
            Op::Constant(_) => unreachable!("constants are printed where they are used"),
            Op::Leaf(leaf) => (self.leaf)(leaf),
            Op::Unary(Unary::Negate, a) => format!("-{}", x(a)),
            Op::Unary(function, a) => format!("{}({})", function.name(), x(a)),
            Op::Select(condition, a, b) => format!("{} != 0 ? {} : {}", x(condition), x(a), x(b)),
            Op::Binary(op, a, b) => match (op, x(a), x(b)) {
                (Binary::Add, a, b) => format!("{a} + {b}"),
                (Binary::Subtract, a, b) => format!("{a} - {b}"),
                (Binary::Multiply, a, b) => format!("{a} * {b}"),
                (Binary::Divide, a, b) => format!("{a} / {b}"),
                (Binary::Less, a, b) => format!("{a} < {b}"),
                (Binary::LessOrEqual, a, b) => format!("{a} <= {b}"),
                (Binary::Power, a, b) => format!("pow({a}, {b})"),
                (Binary::Atan2, a, b) => format!("atan2({a}, {b})"),
                (Binary::Min, a, b) => format!("least({a}, {b})"),
                (Binary::Max, a, b) => format!("greatest({a}, {b})"),
            },
        }
    }

    pub fn statements(&self, rates: std::ops::RangeInclusive<Rate>) -> String {
        let ops = (0..self.program.ops.len()).filter(|&op| rates.contains(&self.program.rates[op]));
        ops.map(|op| format!("  const Real v{op} = {};\n", self.expression(op))).collect()
    }

    pub fn outputs(&self) -> String {
        let outputs = self.program.outputs.iter().enumerate();
        outputs.map(|(k, &op)| format!("  out[{k}] = {};\n", self.operand(op))).collect()
    }
}
