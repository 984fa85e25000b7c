//! Where a node's components lie in a vector.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorLayout {
    pub n_nodes: usize,
    pub components: usize,
    /// A node's components are adjacent, rather than each component being one block.
    pub interleaved: bool,
}

impl VectorLayout {
    pub fn n_entries(self) -> usize {
        self.n_nodes * self.components
    }

    pub fn node_stride(self) -> usize {
        if self.interleaved { self.components } else { 1 }
    }

    pub fn component_stride(self) -> usize {
        if self.interleaved { 1 } else { self.n_nodes }
    }

    pub fn entry(self, node: u32, component: usize) -> u32 {
        (node as usize * self.node_stride() + component * self.component_stride()) as u32
    }

    pub fn component(self, entry: u32) -> usize {
        entry as usize / self.component_stride() % self.components
    }

    pub fn node(self, entry: u32) -> u32 {
        (entry as usize / self.node_stride() % self.n_nodes) as u32
    }
}
