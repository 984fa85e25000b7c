//! Which element each cell is or was cut from, and so what messages call it.

use std::iter::repeat_n;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct CellNames {
    /// A number for each cell's element. Empty where each cell is its own, and has no label.
    elements: Arc<[u64]>,
    /// The numbers are a file's.
    are_labels: bool,
}

impl CellNames {
    pub(super) fn new(labels: Vec<u64>) -> Self {
        Self { are_labels: !labels.is_empty(), elements: labels.into() }
    }

    pub fn label(&self, cell: usize) -> Option<u64> {
        self.elements.get(cell).copied().filter(|_| self.are_labels)
    }

    pub fn of(&self, cell: usize) -> String {
        self.label(cell).map_or_else(|| format!("cell {cell}"), |label| format!("element {label}"))
    }

    pub(super) fn inherited(&self, n_children: impl Iterator<Item = u32>) -> Self {
        let copies = |(cell, count)| repeat_n(self.element(cell), count as usize);
        Self { elements: n_children.enumerate().flat_map(copies).collect(), ..*self }
    }

    /// For each cell, the first that was cut from the same element.
    pub(super) fn first_cells(&self, n_cells: usize) -> Vec<u32> {
        let mut firsts: Vec<_> = (0..n_cells as u32).collect();
        for cell in (1..n_cells).filter(|&cell| self.element(cell) == self.element(cell - 1)) {
            firsts[cell] = firsts[cell - 1];
        }
        firsts
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.elements)
    }

    fn element(&self, cell: usize) -> u64 {
        self.elements.get(cell).copied().unwrap_or(cell as u64)
    }
}
