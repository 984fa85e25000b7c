//! Writes arrays for NumPy.

use std::io::{BufWriter, Write};

use npyz::{WriteOptions, WriterBuilder};

use super::write_failed;
use crate::error::{Result, require_length};

/// Writes doubles as an `.npy` file, with the last index of `shape` fastest.
pub fn write_npy(values: &[f64], shape: &[usize], out: impl Write) -> Result<()> {
    let count = shape.iter().fold(1, |count: usize, &n| count.saturating_mul(n));
    require_length("values", values.len(), count, &format!("the shape is {shape:?}"))?;
    let shape: Vec<_> = shape.iter().map(|&n| n as u64).collect();
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let options = WriteOptions::new().default_dtype().shape(&shape);
    let mut writer = options.writer(&mut out).begin_nd().map_err(write_failed)?;
    writer.extend(values.iter().copied()).map_err(write_failed)?;
    writer.finish().and_then(|()| out.flush()).map_err(write_failed)
}
