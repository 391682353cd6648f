//! A Gaussian sketch of what the traits say about each log rate, learnt during warm-up.
//!
//! It only steers proposals, so a poor sketch costs speed and never accuracy.

use serde::{Deserialize, Serialize};

/// The log likelihood of log rate `x` is taken to be `slope x - curvature x² / 2`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guide {
    pub slopes: Vec<f64>,
    pub curvatures: Vec<f64>,
}

impl Guide {
    pub fn flat(n_nodes: usize) -> Self {
        Self { slopes: vec![0.0; n_nodes], curvatures: vec![0.0; n_nodes] }
    }

    /// Averages in, with `weight`, the slope and curvature seen at `x`.
    #[inline(always)]
    pub fn learn(&mut self, node: usize, x: f64, (slope, curvature): (f64, f64), weight: f64) {
        // An outlier's curvature is huge while its rate is still far too low.
        let damping = (100.0 / curvature).min(1.0);
        let (slope, curvature) = (damping * (slope + curvature * x), damping * curvature);
        if slope.is_finite() {
            self.slopes[node] += weight * (slope - self.slopes[node]);
            self.curvatures[node] += weight * (curvature - self.curvatures[node]);
        }
    }
}

/// The mean and precision of a standard normal score `z` once a Gaussian likelihood with this
/// slope and curvature is put on `centre + sd z`.
#[inline(always)]
pub fn score_posterior(slope: f64, curvature: f64, centre: f64, sd: f64) -> (f64, f64) {
    let precision = 1.0 + sd * sd * curvature;
    (sd * (slope - curvature * centre) / precision, precision)
}

/// Moves a score to the same quantile of another normal. Also returns the log prior ratio and
/// Jacobian.
#[inline(always)]
pub fn carry_score(score: f64, from: (f64, f64), to: (f64, f64)) -> (f64, f64) {
    let stretch = (from.1 / to.1).sqrt();
    let carried = to.0 + (score - from.0) * stretch;
    (carried, 0.5 * (score * score - carried * carried) + crate::numerics::elementary::ln(stretch))
}
