//! Running moments that forget their start, for what warm-up learns.

use serde::{Deserialize, Serialize};

/// The means and covariances of a few quantities.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunningMoments {
    means: Vec<f64>,
    /// Row by row.
    covariances: Vec<f64>,
}

impl RunningMoments {
    pub fn new(means: &[f64], variance: f64) -> Self {
        let n = means.len();
        let covariances = (0..n * n).map(|cell| if cell % (n + 1) == 0 { variance } else { 0.0 }).collect();
        Self { means: means.to_vec(), covariances }
    }

    /// Averages in `values` with `weight`, unless one is not finite.
    pub fn add(&mut self, values: &[f64], weight: f64) {
        if !values.iter().all(|value| value.is_finite()) {
            return;
        }
        let gap = |index: usize| values[index] - self.means[index];
        for (cell, covariance) in self.covariances.iter_mut().enumerate() {
            let product = gap(cell / values.len()) * gap(cell % values.len());
            *covariance = (1.0 - weight) * (*covariance + weight * product);
        }
        self.means.iter_mut().zip(values).for_each(|(mean, value)| *mean += weight * (value - *mean));
    }

    pub fn mean(&self, index: usize) -> f64 {
        self.means[index]
    }

    pub fn covariance(&self, first: usize, second: usize) -> f64 {
        self.covariances[first * self.means.len() + second]
    }

    pub fn sd(&self, index: usize) -> f64 {
        self.covariance(index, index).sqrt() + 1e-6
    }
}
