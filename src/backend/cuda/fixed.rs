//! The kernels whose text depends on no form. A device keeps each once it has loaded it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::CudaDevice;
use super::arguments::{EntryLaunch, LoopLaunch, MatrixLaunch, PatternLaunch};
use super::context::Module;
use super::source::{constants, kernel_file, preamble};
use crate::backend::{ElementType, LoopSource, MAX_BLOCK, MAX_LOOP_BYTES};
use crate::error::Result;

/// In a block.
pub const THREADS: usize = 128;

/// The pattern kernel gives a thread of its own to each row with fewer columns than this.
pub const LIST_SLOTS: usize = 32;

/// The most that a block of the pattern kernel has for its tables.
pub const TABLE_BYTES: usize = 32 << 10;

#[derive(Clone, Copy)]
pub enum FixedKernel {
    Matrix(ElementType),
    Pattern,
    Product,
    Loops(&'static LoopSource),
}

pub type FixedModules = Mutex<HashMap<&'static str, Arc<Module>>>;

impl FixedKernel {
    pub const SPARSE: [Self; 4] = [
        Self::Pattern,
        Self::Product,
        Self::Matrix(ElementType::F32),
        Self::Matrix(ElementType::F64),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Matrix(ElementType::F32) => "matrix32",
            Self::Matrix(_) => "matrix64",
            Self::Pattern => "pattern",
            Self::Product => "product",
            Self::Loops(source) => source.name,
        }
    }

    pub fn source(self) -> String {
        let start =
            preamble(if let Self::Matrix(precision) = self { precision } else { ElementType::F64 });
        match self {
            Self::Matrix(_) => start + MatrixLaunch::DECLARATION + kernel_file!("matrix.cu"),
            Self::Pattern => {
                let sizes = constants(&[("THREADS", THREADS), ("LIST_SLOTS", LIST_SLOTS)]);
                start + &sizes + PatternLaunch::DECLARATION + kernel_file!("pattern.cu")
            }
            Self::Product => {
                let sizes = constants(&[("MAX_BLOCK", MAX_BLOCK)]);
                start + &sizes + EntryLaunch::DECLARATION + kernel_file!("product.cu")
            }
            Self::Loops(source) => {
                let sizes = constants(&[("THREADS", THREADS), ("N_WORDS", MAX_LOOP_BYTES / 8)]);
                start + &sizes + LoopLaunch::DECLARATION + kernel_file!("loops.cuh") + source.cuda
            }
        }
    }
}

impl CudaDevice {
    pub(super) fn fixed_module(&self, kernel: FixedKernel) -> Result<Arc<Module>> {
        if let Some(module) = self.fixed.lock().get(kernel.name()) {
            return Ok(module.clone());
        }
        let module = self.module(&kernel.source(), TABLE_BYTES)?;
        Ok(self.fixed.lock().entry(kernel.name()).or_insert(module).clone())
    }

    /// Side by side. Whoever needs a kernel later meets any failure again, and reports it.
    pub(super) fn load_fixed(&self, kernels: impl Iterator<Item = FixedKernel>) {
        std::thread::scope(|scope| {
            for kernel in kernels.filter(|kernel| !self.fixed.lock().contains_key(kernel.name())) {
                scope.spawn(move || drop(self.fixed_module(kernel)));
            }
        });
    }
}
