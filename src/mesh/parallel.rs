//! Building blocks for work on all cores. None gives a result that depends on their number.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use rayon::prelude::*;

use crate::error::Result;

/// Light work is shared out in no smaller portions than this.
pub const GRAIN: usize = 1 << 12;
/// The size of the pieces that [`stream_rows`] holds two of.
pub const PIECE_BYTES: usize = 1 << 23;

/// Logs how long a stage of building a mesh or a set-up takes.
pub fn timed<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    tracing::debug!(stage, seconds = start.elapsed().as_secs_f64(), "built");
    result
}

pub fn indices(count: usize) -> impl IndexedParallelIterator<Item = usize> {
    (0..count).into_par_iter().with_min_len(GRAIN)
}

/// Unlike `vec!`, this has all cores touch the new pages.
pub fn filled<T: Copy + Send + Sync>(value: T, count: usize) -> Vec<T> {
    indices(count).map(|_| value).collect()
}

/// `count` rows of `width` values each.
pub fn rows<T: Copy + Default + Send + Sync>(
    count: usize,
    width: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut values = filled(T::default(), count * width);
    fill_rows(&mut values, width, &|(), row, values| fill(row, values));
    values
}

/// `fill` gets buffers that it may reuse.
pub fn fill_rows<T: Send, B: Default>(
    values: &mut [T],
    width: usize,
    fill: &(impl Fn(&mut B, usize, &mut [T]) + Sync),
) {
    let per_task = GRAIN.div_ceil(width);
    let tasks = values.par_chunks_mut(per_task * width).enumerate();
    tasks.for_each_init(B::default, |buffers, (task, values)| {
        for (row, values) in (task * per_task..).zip(values.chunks_exact_mut(width)) {
            fill(buffers, row, values);
        }
    });
}

/// Passes rows on in pieces, and fills the next meanwhile. So they never all lie in memory.
pub fn stream_rows<T: Copy + Default + Send + Sync, B: Default>(
    count: usize,
    width: usize,
    fill: impl Fn(&mut B, usize, &mut [T]) + Sync,
    mut take: impl FnMut(&[T]) -> Result<()> + Send,
) -> Result<()> {
    let per_piece = PIECE_BYTES.div_ceil(width * size_of::<T>());
    let (mut ready, mut next) = (Vec::new(), Vec::new());
    for first in (0..count).step_by(per_piece) {
        let fill_next = || {
            let length = per_piece.min(count - first) * width;
            if next.is_empty() {
                next = filled(T::default(), length);
            }
            next.truncate(length);
            fill_rows(&mut next, width, &|buffers, row, values| fill(buffers, first + row, values));
        };
        rayon::join(|| if ready.is_empty() { Ok(()) } else { take(&ready) }, fill_next).0?;
        std::mem::swap(&mut ready, &mut next);
    }
    take(&ready)
}

/// What `add` gathers from each stretch of `0..count`, in order.
pub fn gathered<T: Default + Send>(count: usize, add: impl Fn(&mut T, usize) + Sync) -> Vec<T> {
    let gather = |first: usize| {
        let mut part = T::default();
        (first..count.min(first + GRAIN)).for_each(|item| add(&mut part, item));
        part
    };
    (0..count).into_par_iter().step_by(GRAIN).map(gather).collect()
}

/// Some lists one after another.
pub fn joined<T: Copy + Default + Send + Sync>(lists: &[impl AsRef<[T]>]) -> Vec<T> {
    let lists: Vec<_> = lists.iter().map(AsRef::as_ref).collect();
    let mut all = filled(T::default(), lists.iter().map(|list| list.len()).sum());
    let mut rest = &mut all[..];
    let places: Vec<_> = lists.iter().filter_map(|list| rest.split_off_mut(..list.len())).collect();
    places.into_par_iter().zip(lists).for_each(|(place, list)| place.copy_from_slice(list));
    all
}

pub fn atomics(value: u32, count: usize) -> Vec<AtomicU32> {
    indices(count).map(|_| AtomicU32::new(value)).collect()
}

/// In place.
pub fn into_atomics(values: Vec<u32>) -> Vec<AtomicU32> {
    values.into_iter().map(AtomicU32::new).collect()
}

/// In place.
pub fn into_plain(values: Vec<AtomicU32>) -> Vec<u32> {
    values.into_iter().map(AtomicU32::into_inner).collect()
}

/// Keeps the least of the values, and spares the locked instruction where it can.
#[inline]
pub fn lower(least: &AtomicU32, value: u32) {
    if value < least.load(Relaxed) {
        least.fetch_min(value, Relaxed);
    }
}

/// Replaces each count by the sum of those before it, modulo 2^32. Returns the sum of all.
pub fn sum_up(counts: &mut [u32]) -> usize {
    const CHUNK: usize = 16 * GRAIN;
    let sum = |chunk: &[u32]| chunk.iter().map(|&count| count as usize).sum::<usize>();
    let mut sums: Vec<_> = counts.par_chunks(CHUNK).map(sum).collect();
    let total = sums.iter_mut().fold(0, |before, sum| before + std::mem::replace(sum, before));
    counts.par_chunks_mut(CHUNK).zip(sums).for_each(|(chunk, before)| {
        let step = |sum: u32, count: &mut u32| sum.wrapping_add(std::mem::replace(count, sum));
        chunk.iter_mut().fold(before as u32, step);
    });
    total
}

pub fn is_sorted<T: Ord + Sync>(values: &[T]) -> bool {
    let ascends = |first: usize| values[first..values.len().min(first + GRAIN + 1)].is_sorted();
    (0..values.len()).into_par_iter().step_by(GRAIN).all(ascends)
}

/// Where each index lies in a permutation.
pub fn inverse(order: &[u32]) -> Vec<u32> {
    let places = atomics(0, order.len());
    indices(order.len()).for_each(|k| places[order[k] as usize].store(k as u32, Relaxed));
    into_plain(places)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_run_on_across_chunks() {
        let mut counts = filled(3, 40 * GRAIN + 1);
        assert_eq!(sum_up(&mut counts), 3 * (40 * GRAIN + 1));
        assert!(counts.iter().copied().eq((0..).step_by(3).take(counts.len())));
        assert!(is_sorted(&counts));
        counts.swap(GRAIN - 1, GRAIN);
        assert!(!is_sorted(&counts));
    }

    #[test]
    fn streamed_rows_arrive_once_and_in_order() {
        let count = 2 * PIECE_BYTES / 24 + 5;
        let fill = |(): &mut (), row: usize, values: &mut [usize]| values.fill(row);
        let mut taken = Vec::new();
        let take = |piece: &[usize]| {
            taken.extend_from_slice(piece);
            Ok(())
        };
        stream_rows(count, 3, fill, take).unwrap();
        assert!(taken.into_iter().eq((0..3 * count).map(|k| k / 3)));
    }
}
