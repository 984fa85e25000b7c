//! Where a block's tiles lie in shared memory and which thread takes which line, so that threads
//! which are served together use different banks.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::shape::WARP;

/// Marks a thread that has no line in a sweep.
pub const IDLE: u16 = u16::MAX;

/// Distances within the tiles, in numbers.
#[derive(Clone, Copy, Debug)]
pub struct Strides {
    pub y: usize,
    pub z: usize,
    pub tile: usize,
    pub cell: usize,
}

/// The tiles of one block, and the sweeps over them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub dim: usize,
    pub nodes: usize,
    pub points: usize,
    pub tiles: usize,
    pub cells: usize,
    /// How many numbers shared memory serves at once, if they lie in different banks.
    pub banks: usize,
    /// The nodes are the points, so that nothing is interpolated.
    pub identity: bool,
    pub gradients: bool,
}

/// A sweep's direction, and its lines along the two directions across that.
pub type TileSweep = [usize; 3];

impl Tiling {
    pub fn padded(self, row: usize, plane: usize, cell: usize) -> Strides {
        let extent = self.nodes.max(self.points);
        let y = extent + row;
        let z = y * extent + plane;
        let tile = [extent, y * extent, z * extent][self.dim - 1];
        Strides { y, z, tile, cell: tile * self.tiles + cell }
    }

    /// The padding with the fewest bank conflicts, where each 1% more memory must save 0.5%.
    pub fn strides(self) -> Strides {
        static SEARCHED: LazyLock<Mutex<HashMap<Tiling, Strides>>> = LazyLock::new(Mutex::default);
        if let Some(strides) = SEARCHED.lock().get(&self) {
            return *strides;
        }
        let planes = if self.dim == 3 { self.banks } else { 1 };
        let cells = if self.cells > 1 { self.banks } else { 1 };
        let candidate = |k: usize| self.padded(k / cells / planes, k / cells % planes, k % cells);
        let cost =
            |strides: &Strides| self.passes(strides) as f64 * (1.0 + strides.cell as f64).sqrt();
        let candidates = (0..4 * planes * cells).into_par_iter().with_min_len(32).map(candidate);
        let costs: Vec<_> = candidates.map(|strides| (cost(&strides), strides)).collect();
        let best = costs.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("a candidate").1;
        SEARCHED.lock().insert(self, best);
        best
    }

    /// The sweeps that touch only the tiles, so that any thread may take any line.
    pub fn free_sweeps(self) -> [TileSweep; 3] {
        let (p, q) = (self.nodes, self.points);
        [[0, if self.dim == 3 { q } else { p }, p], [0, q, q], [1, q, q]]
    }

    /// Where each thread's line of a free sweep starts.
    pub fn deal(self, sweep: TileSweep, strides: &Strides, threads: usize) -> Vec<u16> {
        let starts: Vec<_> = self.starts(sweep, strides).collect();
        let mut groups = vec![Vec::new(); starts.len().next_multiple_of(WARP) / self.banks];
        let mut dealt = vec![vec![0; self.banks]; groups.len()];
        for start in starts {
            let open = (0..groups.len()).filter(|&group| groups[group].len() < self.banks);
            let group =
                open.min_by_key(|&group| (dealt[group][start % self.banks], groups[group].len()));
            let group = group.expect("there is a thread for each line");
            dealt[group][start % self.banks] += 1;
            groups[group].push(start as u16);
        }
        groups.iter_mut().for_each(|group| group.resize(self.banks, IDLE));
        groups.concat().into_iter().chain(std::iter::repeat(IDLE)).take(threads).collect()
    }

    /// Of a sweep's lines, with the first direction across them fastest and the cell slowest.
    fn starts(
        self,
        [direction, a, b]: TileSweep,
        strides: &Strides,
    ) -> impl Iterator<Item = usize> {
        let [step_a, step_b] = [[strides.y, strides.z], [1, strides.z], [1, strides.y]][direction];
        let (b, cell) = (if self.dim == 3 { b } else { 1 }, strides.cell);
        let rows =
            (0..self.cells).flat_map(move |slot| (0..b).map(move |j| slot * cell + j * step_b));
        rows.flat_map(move |row| (0..a).map(move |i| row + i * step_a))
    }

    /// The passes through shared memory of a typical apply.
    fn passes(self, strides: &Strides) -> usize {
        let fullest_bank = |starts: &mut dyn Iterator<Item = usize>| {
            let mut hits = [0; WARP];
            starts.for_each(|start| hits[start & (self.banks - 1)] += 1);
            hits.into_iter().max().unwrap_or(0)
        };
        let in_order = |sweep| {
            let mut starts = self.starts(sweep, strides);
            let groups =
                std::iter::repeat_with(|| fullest_bank(&mut starts.by_ref().take(self.banks)));
            groups.take_while(|&passes| passes > 0).sum::<usize>()
        };
        let [along_x, slope_x, slope_y] =
            self.free_sweeps().map(|sweep| fullest_bank(&mut self.starts(sweep, strides)));
        let (p, q) = (self.nodes, self.points);
        let (gather, points) = (in_order([1, p, p]), in_order([self.dim - 1, q, q]));
        let interpolation = 2 * gather + 4 * along_x + 2 * points;
        let slopes =
            4 * slope_x + if self.dim == 3 { 4 * slope_y + 7 * points } else { 4 * points };
        usize::from(!self.identity) * interpolation + usize::from(self.gradients) * slopes
    }
}
