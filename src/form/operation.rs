//! What a node of the graph can be.

/// How often a value changes. A node's rate is the highest among its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rate {
    Constant,
    /// With the parameters: once per launch.
    Uniform,
    Cell,
    /// Once per line of points along the last direction.
    Line,
    Point,
    /// With the input vector.
    Field,
}

/// An input of the graph. A field's `slot` is 0 for its value and `1 + d` for its derivative
/// along direction `d`: a physical direction in a form, a reference one after the pull-back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    /// The field that a kernel gathers from its input vector.
    Field {
        component: usize,
        slot: usize,
    },
    Parameter(usize),
    /// One of the `width` numbers that an array holds for this cell, point or entry.
    Array {
        array: usize,
        index: usize,
        rate: Rate,
    },
    /// A coordinate on the reference cell.
    Reference {
        direction: usize,
        rate: Rate,
    },
    /// The product of the quadrature weights across a line.
    LineWeight,
    /// The quadrature weight along a line.
    PointWeight,

    // The planner replaces the rest before a back end sees the graph.
    Position(usize),
    /// The quadrature weight times det J.
    Measure,
    /// A finite element field that serves as a coefficient.
    CoefficientField {
        id: usize,
        component: usize,
        slot: usize,
    },
    /// The map of a curved cell, less the cell's first node.
    CurvedMap {
        coordinate: usize,
        slot: usize,
    },
}

impl Leaf {
    pub fn rate(self) -> Rate {
        match self {
            Self::Field { .. } => Rate::Field,
            Self::Parameter(_) => Rate::Uniform,
            Self::Array { rate, .. } | Self::Reference { rate, .. } => rate,
            Self::LineWeight => Rate::Line,
            _ => Rate::Point,
        }
    }

    /// Those for a field's slots, in the order of a form's terms.
    pub fn of_field(components: usize, dim: usize) -> Vec<Self> {
        (0..components * (dim + 1))
            .map(|k| Self::Field { component: k / (dim + 1), slot: k % (dim + 1) })
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    /// `1/a` to within an ulp or two, for a normal `a`.
    Reciprocal,
    Abs,
    Sqrt,
    Cbrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Floor,
}

impl Unary {
    /// Those that an expression can call.
    pub const CALLABLE: [Self; 15] = {
        use Unary::*;
        [Abs, Sqrt, Cbrt, Exp, Log, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Floor]
    };

    /// The name in an expression, which for the callable ones is the name in CUDA too.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    #[inline(always)]
    pub fn apply(self, a: f64) -> f64 {
        match self {
            Self::Negate => -a,
            Self::Reciprocal => 1.0 / a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Cbrt => a.cbrt(),
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Asin => a.asin(),
            Self::Acos => a.acos(),
            Self::Atan => a.atan(),
            Self::Sinh => a.sinh(),
            Self::Cosh => a.cosh(),
            Self::Tanh => a.tanh(),
            Self::Floor => a.floor(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Atan2,
    /// NaN if either operand is, so that no fault is hidden. Likewise `Max`.
    Min,
    Max,
    /// One where the comparison holds, else zero. Likewise `LessOrEqual`.
    Less,
    LessOrEqual,
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        let pick = |first: bool| if first || a.is_nan() { a } else { b };
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
            Self::Atan2 => a.atan2(b),
            Self::Min => pick(a < b),
            Self::Max => pick(a > b),
            Self::Less => f64::from(a < b),
            Self::LessOrEqual => f64::from(a <= b),
        }
    }
}

/// An operation on operands of type `N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op<N> {
    /// The bits of a double.
    Constant(u64),
    Leaf(Leaf),
    Unary(Unary, N),
    Binary(Binary, N, N),
    /// The second operand where the first is not zero, else the third.
    Select(N, N, N),
}

impl<N: Copy> Op<N> {
    pub fn operands(self) -> impl DoubleEndedIterator<Item = N> {
        let operands = match self {
            Self::Constant(_) | Self::Leaf(_) => [None; 3],
            Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().flatten()
    }

    pub fn map<M>(self, mut f: impl FnMut(N) -> M) -> Op<M> {
        match self {
            Self::Constant(bits) => Op::Constant(bits),
            Self::Leaf(leaf) => Op::Leaf(leaf),
            Self::Unary(op, a) => Op::Unary(op, f(a)),
            Self::Binary(op, a, b) => Op::Binary(op, f(a), f(b)),
            Self::Select(a, b, c) => Op::Select(f(a), f(b), f(c)),
        }
    }

    /// Roughly how many multiply-adds take as long.
    pub fn cost(self) -> f64 {
        match self {
            Self::Constant(_) | Self::Leaf(_) | Self::Unary(Unary::Negate, _) => 0.0,
            Self::Unary(Unary::Abs | Unary::Floor, _) | Self::Select(..) => 1.0,
            Self::Unary(Unary::Reciprocal, _) => 4.0,
            Self::Unary(Unary::Sqrt, _) | Self::Binary(Binary::Divide, ..) => 12.0,
            Self::Unary(..) | Self::Binary(Binary::Power | Binary::Atan2, ..) => 60.0,
            // Most sums are fused into the product before them.
            Self::Binary(Binary::Add | Binary::Subtract, ..) => 0.1,
            Self::Binary(..) => 1.0,
        }
    }
}

impl Op<f64> {
    /// The result, unless this is a leaf.
    #[inline(always)]
    pub fn value(self) -> Option<f64> {
        Some(match self {
            Self::Constant(bits) => f64::from_bits(bits),
            Self::Leaf(_) => return None,
            Self::Unary(op, a) => op.apply(a),
            Self::Binary(op, a, b) => op.apply(a, b),
            Self::Select(0.0, _, otherwise) => otherwise,
            Self::Select(_, then, _) => then,
        })
    }
}
