//! The kernel that multiplies by an assembled matrix, in single precision.

use crate::backend::{Buffer, ElementType, Queue, Sparse};
use crate::error::{Error, Result};

pub struct DeviceMatrix {
    /// Absent for a dense matrix, whose rows and columns are both `columns`.
    pub(in crate::backend) offsets: Option<Buffer>,
    pub(in crate::backend) columns: Buffer,
    pub(in crate::backend) values: Buffer,
    /// The least lengths of y and of x.
    extent: (usize, usize),
}

impl DeviceMatrix {
    pub fn sparse(queue: &Queue, matrix: &Sparse) -> Result<Self> {
        let count = matrix.n_entries();
        if count > u32::MAX as usize {
            return Err(Error::TooLarge(format!(
                "a coarse matrix has {count} entries; allowed are 2^32"
            )));
        }
        let (columns, values) =
            (queue.zeros(count, ElementType::U32)?, queue.zeros(count, ElementType::F32)?);
        let mut offsets = vec![0];
        for block in matrix.blocks() {
            let first = offsets[offsets.len() - 1];
            let rounded: Vec<_> = block.weights.iter().map(|&value| value as f32).collect();
            queue.write(&columns, 4 * first as usize, bytemuck::cast_slice(&block.columns))?;
            queue.write(&values, 4 * first as usize, bytemuck::cast_slice(&rounded))?;
            offsets.extend(block.offsets[1..].iter().map(|offset| first + offset));
        }
        let extent = (matrix.n_rows(), matrix.n_columns);
        Ok(Self { offsets: Some(queue.upload::<u32>(&offsets)?), columns, values, extent })
    }

    /// A matrix, given row by row, on the vector entries that `entries` lists.
    pub fn dense(queue: &Queue, entries: &[u32], values: &[f32]) -> Result<Self> {
        assert_eq!(values.len(), entries.len().pow(2));
        let length = entries.iter().max().map_or(0, |&last| last as usize + 1);
        Ok(Self {
            offsets: None,
            columns: queue.upload(entries)?,
            values: queue.upload(values)?,
            extent: (length, length),
        })
    }

    pub fn n_rows(&self) -> usize {
        self.offsets.as_ref().map_or(self.columns.length(), |offsets| offsets.length() - 1)
    }
}

/// `y = scale A x`, or with `keep` that added to y.
pub struct MatrixArgs<'a> {
    pub matrix: &'a DeviceMatrix,
    pub x: &'a Buffer,
    pub y: &'a Buffer,
    pub scale: f64,
    pub keep: bool,
}

impl MatrixArgs<'_> {
    /// Panics unless the launch stays inside its buffers.
    pub(in crate::backend) fn check(&self) {
        let (rows, columns) = self.matrix.extent;
        assert!(
            self.y.length() >= rows && self.x.length() >= columns && !std::ptr::eq(self.x, self.y)
        );
        assert_eq!([self.x, self.y].map(Buffer::element), [ElementType::F32; 2]);
    }
}

pub trait MatrixKernel: Send + Sync {
    fn run(&self, args: &MatrixArgs) -> Result<()>;
}
