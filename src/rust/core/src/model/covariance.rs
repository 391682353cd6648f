//! The traits' relative rates and correlations.

use super::spec::Priors;
use crate::numerics::{Draw, Rng};
use nalgebra::{DMatrix, DMatrixView};
use serde::{Deserialize, Serialize};

pub const MOST_TRAITS: usize = 200;

/// A covariance matrix whose diagonal has mean 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Covariance {
    n_traits: usize,
    /// Its lower Cholesky factor, column by column.
    factor: Vec<f64>,
}

impl Covariance {
    /// From the Cholesky factor of any multiple of it.
    pub fn from_factor(factor: &DMatrix<f64>) -> Self {
        let mut covariance = Self { n_traits: factor.nrows(), factor: factor.as_slice().to_vec() };
        covariance.normalise();
        covariance
    }

    pub fn identity(n_traits: usize) -> Self {
        Self::from_factor(&DMatrix::identity(n_traits, n_traits))
    }

    /// Dirichlet rates and LKJ correlations.
    pub fn draw(n_traits: usize, correlated: bool, priors: &Priors, rng: &mut Rng) -> Self {
        let mut factor = DMatrix::identity(n_traits, n_traits);
        for row in 0..n_traits {
            if correlated {
                (0..row).for_each(|column| factor[(row, column)] = rng.normal());
                let shape = priors.correlation_concentration + 0.5 * (n_traits - 1 - row) as f64;
                factor[(row, row)] = (2.0 * rng.gamma(shape)).sqrt();
            }
            let scale = rng.gamma(priors.trait_concentration).sqrt() / factor.row(row).norm();
            factor.row_mut(row).scale_mut(scale);
        }
        Self::from_factor(&factor)
    }

    /// Copies `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.n_traits = other.n_traits;
        self.factor.clone_from(&other.factor);
    }

    pub fn n_traits(&self) -> usize {
        self.n_traits
    }

    pub fn cells(&self) -> &[f64] {
        &self.factor
    }

    /// The factor's cells. Follow a change with [`Covariance::normalise`].
    pub fn cells_mut(&mut self) -> &mut [f64] {
        &mut self.factor
    }

    pub fn factor(&self) -> DMatrixView<'_, f64> {
        DMatrixView::from_slice(&self.factor, self.n_traits, self.n_traits)
    }

    /// Restores a mean of 1, and returns the factor by which the background mean must make up.
    pub fn normalise(&mut self) -> f64 {
        let mean = self.factor.iter().map(|cell| cell * cell).sum::<f64>() / self.n_traits as f64;
        let scale = mean.sqrt().recip();
        self.factor.iter_mut().for_each(|cell| *cell *= scale);
        mean
    }

    /// The covariance of traits `a` and `b`, where `a <= b`.
    #[inline]
    pub fn cell(&self, a: usize, b: usize) -> f64 {
        self.factor.chunks_exact(self.n_traits).take(a + 1).map(|column| column[a] * column[b]).sum()
    }

    /// Turns whitened values back into traits.
    pub fn colour(&self, values: &mut [f64]) {
        for (column, cells) in self.factor.chunks_exact(self.n_traits).enumerate().rev() {
            let whitened = std::mem::take(&mut values[column]);
            values[column..]
                .iter_mut()
                .zip(&cells[column..])
                .for_each(|(value, cell)| *value += cell * whitened);
        }
    }

    pub fn log_determinant(&self) -> f64 {
        2.0 * self.factor.iter().step_by(self.n_traits + 1).map(|cell| cell.ln()).sum::<f64>()
    }
}
