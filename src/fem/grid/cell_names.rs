//! What messages call cells.

use std::iter::repeat_n;
use std::sync::Arc;

/// The file's number for the element that each cell is, or was cut from. Empty without a file.
#[derive(Clone, Debug, Default)]
pub struct CellNames(Arc<[u64]>);

impl CellNames {
    pub(super) fn new(labels: Vec<u64>) -> Self {
        Self(labels.into())
    }

    pub fn label(&self, cell: usize) -> Option<u64> {
        self.0.get(cell).copied()
    }

    pub fn of(&self, cell: usize) -> String {
        self.label(cell).map_or_else(|| format!("cell {cell}"), |label| format!("element {label}"))
    }

    pub(super) fn inherited(&self, n_children: impl Iterator<Item = u32>) -> Self {
        let copies = |(&label, count)| repeat_n(label, count as usize);
        Self(self.0.iter().zip(n_children).flat_map(copies).collect())
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
