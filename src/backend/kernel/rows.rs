//! The kernel that works on some rows of a vector.

use crate::backend::{Buffer, ElementType, Queue};
use crate::error::Result;
use crate::fem::SparseRows;

/// [`SparseRows`] on a device. The rows are distinct.
pub struct RowMatrix {
    pub(in crate::backend) rows: Buffer,
    pub(in crate::backend) offsets: Buffer,
    pub(in crate::backend) columns: Buffer,
    pub(in crate::backend) weights: Buffer,
    /// One past the highest row, and one past the highest column.
    extent: (usize, usize),
}

impl RowMatrix {
    pub fn new(queue: &Queue, matrix: &SparseRows) -> Result<Self> {
        let extent = |indices: &[u32]| indices.iter().max().map_or(0, |&last| last as usize + 1);
        Ok(Self {
            rows: queue.upload(&matrix.rows)?,
            offsets: queue.upload(&matrix.offsets)?,
            columns: queue.upload(&matrix.columns)?,
            weights: queue.upload(&matrix.weights)?,
            extent: (extent(&matrix.rows), extent(&matrix.columns)),
        })
    }

    pub fn n_rows(&self) -> usize {
        self.rows.length()
    }

    pub fn bytes(&self) -> usize {
        [&self.rows, &self.offsets, &self.columns, &self.weights].map(Buffer::bytes).iter().sum()
    }
}

/// What a row kernel does to each row of its matrix M. Where x and y are one vector, no row of M
/// may be a column too.
#[derive(Clone, Copy)]
pub enum RowAction<'a> {
    /// `y = scale`
    Fill,
    /// `y = scale (M x + constants)`
    Assign { constants: Option<&'a Buffer> },
    /// `y += scale M x`
    Add,
    /// The same with M's weights squared.
    AddSquared,
    /// Keeps x and y, then sets `x = M x` and `y = 0`. With this and `AfterApply` around them, the
    /// cell kernels need not know about constraints.
    BeforeApply(Kept<'a>),
    /// Puts x back, and sets y to what it was plus `scale x`.
    AfterApply(Kept<'a>),
}

/// Room for two numbers for each row.
#[derive(Clone, Copy)]
pub struct Kept<'a> {
    pub buffer: &'a Buffer,
    /// Saves a scattered read and write.
    pub y_is_zero: bool,
}

pub struct RowArgs<'a> {
    pub matrix: &'a RowMatrix,
    pub action: RowAction<'a>,
    pub x: &'a Buffer,
    pub y: &'a Buffer,
    pub scale: f64,
}

impl RowArgs<'_> {
    /// Panics unless the launch stays inside its buffers.
    pub(in crate::backend) fn check(&self, precision: ElementType) {
        let (rows, columns) = self.matrix.extent;
        let holds = |buffer: &Buffer, length, element| {
            buffer.length() >= length && buffer.element() == element
        };
        assert!(holds(self.x, columns, precision) && holds(self.y, rows, precision));
        assert!(match self.action {
            RowAction::Assign { constants: Some(constants) } => {
                holds(constants, self.matrix.n_rows(), ElementType::F64)
            }
            RowAction::BeforeApply(kept) | RowAction::AfterApply(kept) => {
                holds(kept.buffer, 2 * self.matrix.n_rows(), precision) && self.x.length() >= rows
            }
            _ => true,
        });
    }
}

pub trait RowKernel: Send + Sync {
    fn run(&self, args: &RowArgs) -> Result<()>;
}
