//! Products of many vectors with many, a tile at a time so that each is read seldom.

use faer::{Mat, MatRef};

use super::Algebra;
use super::algebra::entry;
use crate::backend::{Buffer, ElementType, MapArgs, Reduction};
use crate::error::Result;
use crate::form::Leaf;

/// The vectors along each side of a tile. A combination reads twice as many.
const TILE: usize = 6;

/// The last is repeated, so that one kernel serves every count.
fn padded<'a>(vectors: &[&'a Buffer], count: usize) -> impl Iterator<Item = &'a Buffer> {
    (0..count).map(|k| vectors[k.min(vectors.len() - 1)])
}

/// A matrix of dot products that fills on the device, and is read with one wait.
pub struct InnerProducts {
    shape: [usize; 2],
    tiles: Buffer,
}

impl InnerProducts {
    /// How many columns [`Self::fill`] takes.
    pub const WIDTH: usize = TILE;

    pub fn new(algebra: &Algebra, rows: usize, columns: usize) -> Result<Self> {
        let length = rows.next_multiple_of(TILE) * columns.next_multiple_of(TILE);
        Ok(Self { shape: [rows, columns], tiles: algebra.queue.zeros(length, ElementType::F64)? })
    }

    fn start_of(&self, row: usize, column: usize) -> usize {
        (column / TILE * self.shape[0].div_ceil(TILE) + row / TILE) * TILE * TILE
    }

    /// The first rows of the columns from `first`, which is a multiple of the width.
    pub fn fill(
        &self,
        algebra: &Algebra,
        rows: &[&Buffer],
        first: usize,
        columns: &[&Buffer],
    ) -> Result<()> {
        for (tile, rows) in rows.chunks(TILE).enumerate() {
            let inputs: Vec<_> = padded(rows, TILE).chain(padded(columns, TILE)).collect();
            let args = MapArgs::new(&inputs, &[])
                .with_results(&self.tiles, self.start_of(tile * TILE, first));
            algebra.map("tile of products", &args, |graph| {
                let product = |k| graph.mul(entry(graph, k / TILE), entry(graph, TILE + k % TILE));
                Ok((Vec::new(), (0..TILE * TILE).map(|k| (Reduction::Sum, product(k))).collect()))
            })?;
        }
        Ok(())
    }

    pub fn read(&self, algebra: &Algebra) -> Result<Mat<f64>> {
        let tiles = algebra.queue.download::<f64>(&self.tiles)?;
        let at = |i, j| tiles[self.start_of(i, j) + i % TILE * TILE + j % TILE];
        Ok(Mat::from_fn(self.shape[0], self.shape[1], at))
    }
}

impl Algebra {
    /// `[row][column]`
    pub fn inner_products(&self, rows: &[&Buffer], columns: &[&Buffer]) -> Result<Mat<f64>> {
        let products = InnerProducts::new(self, rows.len(), columns.len())?;
        for (tile, columns) in columns.chunks(TILE).enumerate() {
            products.fill(self, rows, tile * TILE, columns)?;
        }
        products.read(self)
    }

    /// Adds to each of `sums` the basis times its column of the weights.
    pub fn add_combinations(
        &self,
        basis: &[&Buffer],
        weights: MatRef<f64>,
        sums: &[&Buffer],
    ) -> Result<()> {
        const READ: usize = 2 * TILE;
        for (column, sums) in (0..).step_by(TILE).zip(sums.chunks(TILE)) {
            let written: Vec<_> = padded(sums, TILE).collect();
            for (row, basis) in (0..).step_by(READ).zip(basis.chunks(READ)) {
                // A repeated sum gets the same weights, and so the same values.
                let weight = |k: usize| match (k % READ, (k / READ).min(sums.len() - 1)) {
                    (i, j) if i < basis.len() => weights[(row + i, column + j)],
                    _ => 0.0,
                };
                let parameters: Vec<_> = (0..READ * TILE).map(weight).collect();
                let inputs: Vec<_> = padded(basis, READ).chain(written.iter().copied()).collect();
                let args = MapArgs::new(&inputs, &written).with_parameters(&parameters);
                self.map("tile of combinations", &args, |graph| {
                    let term =
                        |j: usize, i| (graph.leaf(Leaf::Parameter(j * READ + i)), entry(graph, i));
                    let sum =
                        |j| graph.add(entry(graph, READ + j), graph.dot(READ, |i| term(j, i)));
                    Ok(((0..TILE).map(sum).collect(), Vec::new()))
                })?;
            }
        }
        Ok(())
    }
}
