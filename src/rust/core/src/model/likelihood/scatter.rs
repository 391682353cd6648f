//! Sums of products of standardised contrasts.

use crate::numerics::lanes::{LANES, Lanes, vectorized};
use crate::numerics::rows::Rows;
use nalgebra::DMatrix;

/// Rows are multiplied out in batches that stay in the fastest cache.
const BATCH: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Scatter {
    batch: Rows,
    products: Rows,
}

impl Scatter {
    /// Sets `out` to the sums of products of `count` rows of `columns` numbers, which `write` gives.
    #[inline(always)]
    pub fn measure(
        &mut self,
        (count, columns): (usize, usize),
        mut write: impl FnMut(usize, &mut [Lanes]),
        out: &mut DMatrix<f64>,
    ) {
        self.batch.shape(BATCH, columns);
        self.products.shape(columns.next_multiple_of(LANES), columns);
        self.products.all_lanes_mut().fill(Lanes::ZERO);
        vectorized(
            #[inline(always)]
            || {
                for first in (0..count).step_by(BATCH) {
                    let size = BATCH.min(count - first);
                    for row in 0..size {
                        write(first + row, self.batch.lanes_mut(row));
                    }
                    self.add_batch(size);
                }
            },
        );
        out.resize_mut(columns, columns, 0.0);
        for row in 0..columns {
            for (column, &product) in self.products.row(row)[..=row].iter().enumerate() {
                (out[(row, column)], out[(column, row)]) = (product, product);
            }
        }
    }

    #[inline(always)]
    fn add_batch(&mut self, size: usize) {
        let width = self.batch.width();
        for (down, across) in (0..width).flat_map(|down| (0..=down).map(move |across| (down, across))) {
            let mut sums = [Lanes::ZERO; LANES];
            for row in self.batch.all_lanes().chunks_exact(width).take(size) {
                for (sum, value) in sums.iter_mut().zip(row[down].0) {
                    *sum += row[across] * value;
                }
            }
            (0..LANES).for_each(|lane| self.products.lanes_mut(LANES * down + lane)[across] += sums[lane]);
        }
    }
}
