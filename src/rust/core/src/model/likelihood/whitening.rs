//! The change of basis that makes correlated traits independent and of unit rate.
//!
//! With noise, the basis is turned further until the noise is independent too. That leaves each
//! whitened trait a noise variance of its own.

use crate::model::covariance::Covariance;
use crate::numerics::lanes::{LANES, Lanes, vectorized};
use crate::numerics::rows::Rows;
use nalgebra::{DMatrix, SymmetricEigen};

#[derive(Clone, Debug, Default)]
pub struct Whitening {
    /// Row `j` is what a unit of trait `j` adds to the whitened traits.
    directions: Rows,
    /// Each whitened trait's noise variance.
    noise: Vec<f64>,
    /// Whether later traits add nothing to earlier whitened ones.
    triangular: bool,
    inverse: DMatrix<f64>,
}

impl Whitening {
    /// `noise_sds` is empty if there is no noise.
    pub fn set(&mut self, covariance: &Covariance, correlated: bool, noise_sds: &[f64]) {
        let n = covariance.n_traits();
        self.inverse.resize_mut(n, n, 0.0);
        self.inverse.fill_with_identity();
        // A general solver would not know that each column begins with zeros.
        let factor = covariance.cells();
        for (first, column) in self.inverse.as_mut_slice().chunks_exact_mut(n).enumerate() {
            for (row, cells) in factor.chunks_exact(n).enumerate().skip(first) {
                let solved = column[row] / cells[row];
                column[row] = solved;
                column[row + 1..]
                    .iter_mut()
                    .zip(&cells[row + 1..])
                    .for_each(|(rest, cell)| *rest -= solved * cell);
            }
        }
        self.triangular = noise_sds.is_empty() || !correlated || n == 1;
        self.noise.clear();
        self.noise.resize(n, 0.0);
        if self.triangular {
            for (index, sd) in noise_sds.iter().enumerate() {
                self.noise[index] = (sd * self.inverse[(index, index)]).powi(2);
            }
        } else {
            let mut scaled = self.inverse.clone();
            scaled.column_iter_mut().zip(noise_sds).for_each(|(mut column, sd)| column *= *sd);
            // A matrix that is not finite never converges, and then gives a likelihood of NaN.
            match SymmetricEigen::try_new(&scaled * scaled.transpose(), f64::EPSILON, 50 * n) {
                Some(eigen) => {
                    self.inverse = eigen.eigenvectors.transpose() * &self.inverse;
                    self.noise
                        .iter_mut()
                        .zip(&eigen.eigenvalues)
                        .for_each(|(noise, value)| *noise = value.max(0.0));
                }
                None => self.noise.fill(f64::NAN),
            }
        }
        self.directions.shape(n, n);
        for (row, column) in self.inverse.as_slice().chunks_exact(n).enumerate() {
            self.directions.row_mut(row).copy_from_slice(column);
        }
    }

    pub fn noise(&self) -> &[f64] {
        &self.noise
    }

    pub fn direction(&self, column: usize) -> &[Lanes] {
        self.directions.lanes(column)
    }

    /// The matrix that whitens a column of traits.
    pub fn matrix(&self) -> &DMatrix<f64> {
        &self.inverse
    }

    /// Writes each of `rows`, whitened, to the next row of `out`.
    pub fn whiten<'a>(&self, rows: impl Iterator<Item = &'a [f64]>, out: &mut Rows) {
        combine(rows, &self.directions, self.triangular, out);
    }

    /// Turns derivatives in the whitened traits into those in the traits.
    pub fn pull_back<'a>(&self, rows: impl Iterator<Item = &'a [f64]>, out: &mut Rows) {
        combine(rows, &Rows::from_values(self.inverse.transpose().as_slice(), self.noise.len()), false, out);
    }

    /// The inverse of [`Whitening::whiten`], for the covariance that was set.
    pub fn colour<'a>(&self, covariance: &Covariance, rows: impl Iterator<Item = &'a [f64]>, out: &mut Rows) {
        let factor = covariance.factor();
        let inverse = factor * (&self.inverse * factor).transpose();
        combine(rows, &Rows::from_values(inverse.as_slice(), covariance.n_traits()), false, out);
    }
}

/// Each row of `out` is the sum of `directions`, weighted by the next of `rows`.
fn combine<'a>(rows: impl Iterator<Item = &'a [f64]>, directions: &Rows, triangular: bool, out: &mut Rows) {
    let (width, directions) = (directions.width(), directions.all_lanes());
    vectorized(
        #[inline(always)]
        || {
            crate::unrolled!(width in [1, 2, 3] => for (values, out) in rows.zip(out.all_lanes_mut().chunks_exact_mut(width)) {
                out.fill(Lanes::ZERO);
                for (index, (&value, direction)) in values.iter().zip(directions.chunks_exact(width)).enumerate() {
                    let first = if triangular && width > 3 { index / LANES } else { 0 };
                    out[first..].iter_mut().zip(&direction[first..]).for_each(|(out, &part)| *out += part * value);
                }
            })
        },
    );
}
