//! A normal approximation to what the traits say about each branch's log rate, learnt in warm-up.
//!
//! It only steers proposals, so a poor one costs speed and never accuracy.

use crate::model::TraitModel;
use serde::{Deserialize, Serialize};

/// The log likelihood of log rate `x` is taken to be `slope x - curvature x² / 2`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RateApproximation {
    pub slopes: Vec<f64>,
    pub curvatures: Vec<f64>,
    /// How far a branch's log variance per unit time usually lies above `x`.
    pub offsets: Vec<f64>,
    /// The usual spreads of the own and the inherited factor.
    pub spreads: [f64; 2],
    /// The sweeps between moves of single rates, which cost more the less a trajectory does.
    pub single_period: u64,
}

impl RateApproximation {
    pub fn flat(model: &TraitModel) -> Self {
        let zeros = vec![0.0; model.n_nodes()];
        Self {
            slopes: zeros.clone(),
            curvatures: zeros.clone(),
            offsets: zeros,
            spreads: [0.0; 2],
            single_period: 1,
        }
    }

    /// Averages in, with `weight`, the slope and curvature seen at `x`.
    #[inline(always)]
    pub fn learn(
        &mut self,
        node: usize,
        [x, log_variance]: [f64; 2],
        (slope, curvature): (f64, f64),
        weight: f64,
    ) {
        // An outlier's curvature is huge while its rate is still far too low.
        let damping = (100.0 / curvature).min(1.0);
        let (slope, curvature) = (damping * (slope + curvature * x), damping * curvature);
        if (slope + log_variance).is_finite() {
            self.offsets[node] += weight * (log_variance - x - self.offsets[node]);
            self.slopes[node] += weight * (slope - self.slopes[node]);
            self.curvatures[node] += weight * (curvature - self.curvatures[node]);
        }
    }
}
