//! The back end's sparse primitives, against the same work on maps.

use std::collections::BTreeMap;

use sumfac::backend::{self, BackendOptions, BlockMatrix, Budgets, Queue, Sparsity};
use sumfac::space::{Galerkin, scan};

/// From `(row, column)` to a value. Whole numbers, so that sums are exact in any order.
type Entries = BTreeMap<(usize, usize), f64>;

fn queue() -> Queue {
    let device = backend::open(&BackendOptions::default()).unwrap().remove(0);
    Queue::new(device, Budgets::default(), Budgets::default()).unwrap()
}

/// Rows of about the given lengths, in blocks.
fn random(queue: &Queue, lengths: &[usize], n_columns: usize, block: [usize; 2]) -> BlockMatrix {
    let mut random = fastrand::Rng::with_seed(lengths.len() as u64 + n_columns as u64);
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for &length in lengths {
        let mut row: Vec<_> = (0..length).map(|_| random.u32(..n_columns as u32)).collect();
        row.sort_unstable();
        row.dedup();
        columns.extend(row);
        offsets.push(columns.len() as u32);
    }
    let [height, width] = block;
    let values: Vec<_> =
        (0..columns.len() * height * width).map(|_| f64::from(random.i32(1..9))).collect();
    let [offsets, columns] = [offsets, columns].map(|list| queue.upload(&list).unwrap().into());
    let pattern = Sparsity { n_columns, offsets, columns };
    BlockMatrix { pattern, height, width, values: queue.upload(&values).unwrap() }
}

fn entries(queue: &Queue, matrix: &BlockMatrix) -> Entries {
    let BlockMatrix { pattern, height, width, values } = matrix;
    let [offsets, columns] =
        [&pattern.offsets, &pattern.columns].map(|list| queue.download::<u32>(list).unwrap());
    let mut values = queue.download::<f64>(values).unwrap().into_iter();
    let mut entries = Entries::new();
    for (row, ends) in offsets.windows(2).enumerate() {
        let columns = &columns[ends[0] as usize..ends[1] as usize];
        assert!(columns.is_sorted_by(|a, b| a < b), "row {row} does not ascend");
        for &column in columns {
            for k in 0..height * width {
                let place = (row * height + k / width, column as usize * width + k % width);
                entries.insert(place, values.next().unwrap());
            }
        }
    }
    entries
}

fn times(left: &Entries, right: &Entries) -> Entries {
    let mut product = Entries::new();
    for (&(row, inner), a) in left {
        for (&(_, column), b) in right.range((inner, 0)..(inner + 1, 0)) {
            *product.entry((row, column)).or_default() += a * b;
        }
    }
    product
}

fn check_galerkin(queue: &Queue, a: BlockMatrix, p: &BlockMatrix) {
    let (of_a, of_p) = (entries(queue, &a), entries(queue, p));
    let flipped = of_p.iter().map(|(&(row, column), &value)| ((column, row), value)).collect();
    let patterns = Galerkin::new(queue, &a.pattern, &p.pattern).unwrap();
    let (transposed, product) = patterns.product(queue, a, p).unwrap();
    assert!(entries(queue, &transposed) == flipped);
    assert!(entries(queue, &product) == times(&flipped, &times(&of_a, &of_p)));
}

#[test]
fn galerkin_products_are_exact_for_every_size_of_block() {
    let queue = &queue();
    let lengths: Vec<_> = (0..60).map(|row| row % 7).collect();
    for [size, n_modes] in [[1, 1], [2, 3], [3, 6], [6, 6], [8, 8]] {
        let a = random(queue, &lengths, 60, [size, size]);
        check_galerkin(queue, a, &random(queue, &lengths, 25, [size, n_modes]));
    }
}

#[test]
fn rows_of_any_length_fit() {
    let (queue, n) = (&queue(), 12_000);
    let mut lengths = vec![1; n];
    lengths[..8].copy_from_slice(&[0, 31, 32, 33, 380, 500, 3000, 20_000]);
    let a = random(queue, &lengths, n, [1, 1]);
    check_galerkin(queue, a, &random(queue, &vec![1; n], 100_000, [1, 1]));
}

#[test]
fn a_product_of_only_long_rows_is_exact() {
    let queue = &queue();
    let a = random(queue, &[60; 90], 90, [1, 1]);
    check_galerkin(queue, a, &random(queue, &[3; 90], 70, [1, 1]));
}

#[test]
fn a_scan_sums_what_comes_before_and_refuses_an_overflow() {
    let queue = &queue();
    for length in [1, 32, 33, 40_000] {
        let counts = queue.upload(&vec![3u32; length]).unwrap();
        assert_eq!(scan(queue, &counts).unwrap(), 3 * (length - 1));
        let sums = queue.download::<u32>(&counts).unwrap();
        assert!(sums.into_iter().eq((0..).step_by(3).take(length)));
    }
    let error = scan(queue, &queue.upload(&[1u32 << 26; 100]).unwrap()).unwrap_err();
    assert!(error.to_string().contains("2^32"), "{error}");
}
