//! Sparse matrices of dense blocks on a device, and the work on them that each back end supplies.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::{Buffer, ElementType, Rows, VectorLayout};
use crate::error::Result;

/// The most rows or columns of a block.
pub const MAX_BLOCK: usize = crate::element::MAX_COMPONENTS;

/// Where a matrix has entries. Whoever makes one keeps the offsets and the columns in range.
#[derive(Clone)]
pub struct Sparsity {
    pub n_columns: usize,
    /// Where each row starts, and where the last ends.
    pub offsets: Arc<Buffer>,
    pub columns: Arc<Buffer>,
}

impl Sparsity {
    pub fn n_rows(&self) -> usize {
        self.offsets.length() - 1
    }

    pub fn n_entries(&self) -> usize {
        self.columns.length()
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows { offsets: self.offsets.indices(), columns: self.columns.indices() }
    }
}

/// The columns of each row ascend.
pub struct BlockMatrix {
    pub pattern: Sparsity,
    /// Of each block.
    pub height: usize,
    pub width: usize,
    /// `[entry][row in the block][column in the block]`
    pub values: Buffer,
}

impl BlockMatrix {
    fn check(&self, precision: ElementType) {
        assert!(self.height.max(self.width) <= MAX_BLOCK && self.values.element() == precision);
        assert_eq!(self.values.length(), self.pattern.n_entries() * self.height * self.width);
    }
}

/// A vector with a node for each row or column of blocks.
#[derive(Clone, Copy)]
pub struct BlockVector<'a> {
    pub values: &'a Buffer,
    pub layout: VectorLayout,
}

/// `y = scale A x`, or with `keep` that added to y, for some rows of A.
pub struct MatrixArgs<'a> {
    pub matrix: &'a BlockMatrix,
    pub rows: Range<usize>,
    /// About how many blocks each of those has.
    pub row_length: usize,
    /// It may be y too, if the rows read none of the entries that they write.
    pub x: BlockVector<'a>,
    pub y: BlockVector<'a>,
    /// The node of y that the first of the rows writes.
    pub first_node: usize,
    pub scale: f64,
    pub keep: bool,
}

impl<'a> MatrixArgs<'a> {
    /// `y = A x`
    pub fn new(matrix: &'a BlockMatrix, x: BlockVector<'a>, y: BlockVector<'a>) -> Self {
        let rows = 0..matrix.pattern.n_rows();
        let row_length = matrix.pattern.n_entries() / rows.len().max(1);
        Self { matrix, rows, row_length, x, y, first_node: 0, scale: 1.0, keep: false }
    }

    /// Panics unless the launch stays inside its buffers.
    pub(in crate::backend) fn check(&self) {
        let Self { matrix, rows, x, y, .. } = self;
        matrix.check(y.values.element());
        assert!(rows.end <= matrix.pattern.n_rows() && x.values.element() == y.values.element());
        assert!(x.layout.components == matrix.width && y.layout.components == matrix.height);
        assert!(x.layout.n_nodes >= matrix.pattern.n_columns);
        assert!(y.layout.n_nodes >= self.first_node + rows.len());
        assert!([x, y].iter().all(|vector| vector.values.length() >= vector.layout.n_entries()));
    }
}

/// The factors of a product's pattern, whose rows need not ascend.
#[derive(Clone, Copy)]
pub struct Factors<'a> {
    pub left: &'a Sparsity,
    /// A byte for each entry on the left, which counts only if that is odd.
    pub mask: Option<&'a Buffer>,
    pub right: &'a Sparsity,
}

impl Factors<'_> {
    pub(in crate::backend) fn check(&self, offsets: &Buffer) {
        assert_eq!(self.left.n_columns, self.right.n_rows());
        assert_eq!(self.left.offsets.length(), offsets.length());
        assert!(self.mask.is_none_or(|mask| mask.length() == self.left.n_entries()));
    }
}

/// Panics unless these are the factors and the result of a product in double precision.
pub(in crate::backend) fn check_product([left, right, product]: [&BlockMatrix; 3]) {
    [left, right, product].iter().for_each(|matrix| matrix.check(ElementType::F64));
    Factors { left: &left.pattern, mask: None, right: &right.pattern }
        .check(&product.pattern.offsets);
    assert_eq!(
        [left.height, left.width, right.width],
        [product.height, right.height, product.width]
    );
}

/// Every result has the same bits on every run.
pub trait SparseKernels {
    fn multiply(&self, args: &MatrixArgs) -> Result<()>;

    /// Writes each row's columns, which are distinct, to `sorted` in ascending order.
    fn sort_rows(&self, pattern: &Sparsity, sorted: &Buffer) -> Result<()>;

    /// Writes the length of each of the product's rows to `counts`, which has one entry more.
    fn count_product(&self, factors: Factors, counts: &Buffer) -> Result<()>;

    /// Writes the columns of a pattern whose offsets come from those counts.
    fn list_product(&self, factors: Factors, product: &Sparsity) -> Result<()>;

    /// Fills in the values of a product whose pattern is right, and whose values are zero.
    fn sum_product(
        &self,
        left: &BlockMatrix,
        right: &BlockMatrix,
        product: &BlockMatrix,
    ) -> Result<()>;
}
