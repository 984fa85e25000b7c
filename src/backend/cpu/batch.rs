//! Eight cells, and how their nodal values come from a vector and go back to one.

use std::ops::Range;

use fearless_simd::Simd;

use super::view::{Real, View, indices};
use super::{LANES, Lanes};
use crate::backend::{CellArgs, ElementType, FieldArgs, NodeSource, VectorLayout};

/// Up to eight items. The lanes past the last repeat it, and are never written anywhere.
pub struct Batch<'a> {
    pub args: &'a CellArgs<'a>,
    pub count: usize,
    first: usize,
    cell_list: Option<&'a [u32]>,
}

/// What is done with an entry of a vector and its place in a tile.
trait Movement: Copy {
    /// # Safety
    /// The entry must be in a live buffer, and no other task may write it or, if this does, read it.
    unsafe fn transfer<T: Real>(self, entry: *mut T, lane: &mut f64);
}

#[derive(Clone, Copy)]
struct Read;

#[derive(Clone, Copy)]
struct Write;

#[derive(Clone, Copy)]
struct AddTimes(f64);

impl Movement for Read {
    #[inline(always)]
    unsafe fn transfer<T: Real>(self, entry: *mut T, lane: &mut f64) {
        // SAFETY: the caller's promise.
        *lane = unsafe { *entry }.into();
    }
}

impl Movement for Write {
    #[inline(always)]
    unsafe fn transfer<T: Real>(self, entry: *mut T, lane: &mut f64) {
        // SAFETY: the caller's promise.
        unsafe { *entry = T::rounded(*lane) };
    }
}

impl Movement for AddTimes {
    #[inline(always)]
    unsafe fn transfer<T: Real>(self, entry: *mut T, lane: &mut f64) {
        // SAFETY: the caller's promise.
        unsafe { *entry = T::rounded((*entry).into() + self.0 * *lane) };
    }
}

impl<'a> Batch<'a> {
    /// The first eight of `items`, or as many as there are.
    #[inline(always)]
    pub fn new(args: &'a CellArgs, Range { start, end }: Range<usize>) -> Self {
        let cell_list = args.cell_list.map(indices);
        Self { args, count: LANES.min(end - start), first: start, cell_list }
    }

    #[inline(always)]
    pub fn cell(&self, lane: usize) -> usize {
        let item = self.first + lane.min(self.count - 1);
        self.cell_list.map_or(item, |list| list[item] as usize)
    }

    /// Whether the cells fill one group of the layout that stored point data has.
    #[inline(always)]
    pub fn is_group(&self) -> bool {
        self.cell_list.is_none() && self.first.is_multiple_of(LANES)
    }

    /// The nodes of each item in turn; none where they are in blocks.
    #[inline(always)]
    pub fn table(&self, field: &FieldArgs<'a>, n_nodes: usize) -> &'a [u32] {
        let NodeSource::Table(table) = field.nodes else { return &[] };
        &indices(table)[self.first * n_nodes..][..self.count * n_nodes]
    }

    pub fn gather<S: Simd>(
        &self,
        simd: S,
        field: &FieldArgs,
        component: usize,
        tile: &mut [Lanes],
    ) {
        self.transfer(simd, Read, field, component, tile);
        if self.count < LANES {
            for Lanes(lanes) in tile {
                let last = lanes[self.count - 1];
                lanes[self.count..].fill(last);
            }
        }
    }

    pub fn scatter<S: Simd>(&self, simd: S, component: usize, tile: &mut [Lanes], overwrite: bool) {
        let field = &self.args.target;
        match overwrite {
            true => self.transfer(simd, Write, field, component, tile),
            false => self.transfer(simd, AddTimes(self.args.scale), field, component, tile),
        }
    }

    #[inline(always)]
    fn transfer<S: Simd>(
        &self,
        simd: S,
        action: impl Movement,
        field: &FieldArgs,
        component: usize,
        tile: &mut [Lanes],
    ) {
        let table = self.table(field, tile.len());
        let highest = simd.vectorize(
            #[inline(always)]
            || table.iter().fold(0, |highest, &node| node.max(highest)),
        );
        match field.values.element() {
            ElementType::F32 => self.visit::<f32>(action, field, component, (table, highest), tile),
            _ => self.visit::<f64>(action, field, component, (table, highest), tile),
        }
    }

    /// `table` has the batch's nodes, of which `highest` is the highest, or is empty for blocks.
    #[inline(never)]
    fn visit<T: Real>(
        &self,
        action: impl Movement,
        field: &FieldArgs,
        component: usize,
        (table, highest): (&[u32], u32),
        tile: &mut [Lanes],
    ) {
        let (view, n_nodes) = (View::new(field.values), tile.len());
        let (start, stride) =
            (component * field.layout.component_stride(), field.layout.node_stride());
        if !field.shares_nodes() {
            for (lane, item) in (self.first..self.first + self.count).enumerate() {
                let block = match field.nodes {
                    NodeSource::ClientBlocks => indices(self.args.client_cells)[item] as usize,
                    _ => item,
                };
                let first = start + (field.first_node + block * n_nodes) * stride;
                let entries = view.strided::<T>(first, stride, n_nodes - 1);
                for (local, lanes) in tile.iter_mut().enumerate() {
                    // SAFETY: `strided` has checked the last entry, and the block is this item's.
                    unsafe { action.transfer(entries.add(local * stride), &mut lanes.0[lane]) };
                }
            }
            return;
        }
        let entries = view.strided::<T>(start, stride, highest as usize);
        assert_eq!(table.len(), self.count * n_nodes);
        let mut by_node = |count: usize, stride: usize| {
            for (local, lanes) in tile.iter_mut().enumerate() {
                for (lane, value) in lanes.0[..count].iter_mut().enumerate() {
                    // SAFETY: the table has `count` rows, `strided` has checked its highest node,
                    // and the schedule keeps other tasks from the nodes that this one writes.
                    unsafe {
                        let node = *table.get_unchecked(lane * n_nodes + local) as usize;
                        action.transfer(entries.add(node * stride), value);
                    }
                }
            }
        };
        // With constants the lanes are unrolled, and no address takes a multiplication.
        match (self.count, stride) {
            (LANES, 1) => by_node(LANES, 1),
            (LANES, _) => by_node(LANES, stride),
            (count, _) => by_node(count, stride),
        }
    }
}

/// Asks the caches for a batch's entries of a vector, a few at a time, while other work goes on.
pub struct Lookahead<'a> {
    view: View<'a>,
    layout: VectorLayout,
    nodes: &'a [u32],
    /// Only one node of each row of a cell is asked for, as the rest tend to lie beside it.
    row_length: usize,
    per_step: usize,
}

impl<'a> Lookahead<'a> {
    #[inline(always)]
    pub fn new(field: &FieldArgs<'a>, nodes: &'a [u32], row_length: usize, n_steps: usize) -> Self {
        let per_step = nodes.len().div_ceil(row_length * n_steps) * row_length;
        Self { view: View::new(field.values), layout: field.layout, nodes, row_length, per_step }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        let nodes;
        (nodes, self.nodes) = self.nodes.split_at(self.per_step.min(self.nodes.len()));
        let stride = self.layout.node_stride();
        for component in 0..self.layout.components {
            let start = component * self.layout.component_stride();
            let mut k = self.row_length - 1;
            while let Some(&node) = nodes.get(k) {
                self.view.prefetch(start + node as usize * stride);
                k += self.row_length;
            }
        }
    }
}
