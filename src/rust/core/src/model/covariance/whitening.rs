//! Turning correlated traits into independent ones of unit rate, and measuring how they scatter.

use super::Covariance;
use crate::model::brownian::Messages;
use crate::numerics::lanes::{vectorized, Lanes, LANES};
use crate::numerics::rows::Rows;
use crate::tree::Tree;
use nalgebra::DMatrix;

/// Contrasts are multiplied out in batches that stay in the fastest cache.
const BATCH: usize = 64;

#[derive(Clone, Debug)]
pub struct Whitening {
    /// Row `j` is what a unit of trait `j` adds to the whitened traits.
    pub directions: Rows,
    inverse: DMatrix<f64>,
    batch: Rows,
    products: Rows,
}

impl Whitening {
    pub fn new(n_traits: usize) -> Self {
        Self {
            directions: Rows::zeros(n_traits, n_traits),
            inverse: DMatrix::zeros(n_traits, n_traits),
            batch: Rows::zeros(BATCH, n_traits),
            products: Rows::zeros(n_traits.next_multiple_of(LANES), n_traits),
        }
    }

    /// Writes the whitened `tips` into the first rows of `out`.
    pub fn whiten(&mut self, covariance: &Covariance, tips: &Rows, n_tips: usize, out: &mut Rows) {
        self.inverse.fill_with_identity();
        covariance.factor().solve_lower_triangular_unchecked_mut(&mut self.inverse);
        let n_traits = tips.columns();
        for (row, column) in self.inverse.as_slice().chunks_exact(n_traits).enumerate() {
            self.directions.row_mut(row).copy_from_slice(column);
        }
        let width = self.directions.width();
        let directions = self.directions.all_lanes();
        vectorized(
            #[inline(always)]
            || {
                crate::unrolled!(width in [1, 2, 3] => for tip in 0..n_tips {
                    let values = tips.row(tip);
                    for (block, out) in out.lanes_mut(tip)[..width].iter_mut().enumerate() {
                        // Later traits add nothing to this block: the factor is triangular.
                        let earlier = values.iter().zip(directions.chunks_exact(width)).take(LANES * (block + 1));
                        *out = earlier.fold(Lanes::ZERO, |sum, (&value, direction)| sum + direction[block] * value);
                    }
                })
            },
        );
    }

    /// Each whitened trait's sum of squared contrasts.
    pub fn squares(&mut self, tree: &Tree, messages: &Messages, branch_variances: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        for fork in tree.forks() {
            messages.contrast(fork.nodes(), branch_variances, self.batch.lanes_mut(0));
            out.iter_mut().zip(self.batch.row(0)).for_each(|(sum, contrast)| *sum += contrast * contrast);
        }
    }

    /// Fills the lower triangle of `out` with the whitened contrasts' sums of products.
    pub fn scatter(
        &mut self,
        tree: &Tree,
        messages: &Messages,
        branch_variances: &[f64],
        out: &mut DMatrix<f64>,
    ) {
        let width = self.batch.width();
        self.products.cells().iter().for_each(|cell| cell.set(Lanes::ZERO));
        vectorized(
            #[inline(always)]
            || {
                for forks in tree.forks().chunks(BATCH) {
                    for (row, fork) in forks.iter().enumerate() {
                        messages.contrast(fork.nodes(), branch_variances, self.batch.lanes_mut(row));
                    }
                    for (down, across) in
                        (0..width).flat_map(|down| (0..=down).map(move |across| (down, across)))
                    {
                        let mut sums = [Lanes::ZERO; LANES];
                        for contrast in self.batch.all_lanes().chunks_exact(width).take(forks.len()) {
                            for (sum, value) in sums.iter_mut().zip(contrast[down].0) {
                                *sum += contrast[across] * value;
                            }
                        }
                        (0..LANES).for_each(|lane| {
                            self.products.lanes_mut(LANES * down + lane)[across] += sums[lane]
                        });
                    }
                }
            },
        );
        for row in 0..out.nrows() {
            (0..=row).for_each(|column| out[(row, column)] = self.products.row(row)[column]);
        }
    }
}
