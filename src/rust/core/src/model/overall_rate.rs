//! The updates of the background's mean and spread.

use super::{background::Background, sampler::Sampler};
use crate::numerics::steps::slice_sample;
use serde::{Deserialize, Serialize};

/// Where the spread lies in the posterior, and how the log background mean rises with its square.
/// Learnt in warm-up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ridge {
    /// Of the squared spread, the log mean and the spread.
    means: [f64; 3],
    variances: [f64; 3],
    /// Of the first two.
    covariance: f64,
}

impl Default for Ridge {
    fn default() -> Self {
        Self { means: [0.25, 0.0, 0.5], variances: [0.01; 3], covariance: 0.0025 }
    }
}

impl Ridge {
    fn learn(&mut self, background: &Background, weight: f64) {
        let point = [background.spread.powi(2), background.mean.ln(), background.spread];
        let gaps: [f64; 3] = std::array::from_fn(|axis| point[axis] - self.means[axis]);
        for (axis, gap) in gaps.into_iter().enumerate() {
            self.means[axis] += weight * gap;
            self.variances[axis] = (1.0 - weight) * (self.variances[axis] + weight * gap * gap);
        }
        self.covariance = (1.0 - weight) * (self.covariance + weight * gaps[0] * gaps[1]);
    }

    /// Between holding the mean rate and holding the median of a lognormal.
    pub fn slope(&self) -> f64 {
        (self.covariance / (self.variances[0] + 1e-30)).clamp(0.0, 0.5)
    }

    pub fn typical_spread(&self) -> f64 {
        self.means[2]
    }

    pub fn spread_sd(&self) -> f64 {
        self.variances[2].sqrt() + 1e-6
    }
}

impl Sampler<'_> {
    /// Rescales every branch at once, which the likelihood sees only through `squares`, the sum of
    /// squared contrasts. Leaves the workspace stale.
    pub fn update_background_mean(&mut self, squares: f64) {
        let (model, mean, power) = (self.model, self.state.background.mean, self.sweep.power);
        let half_count = 0.5 * power * model.tips.contrasts() * model.n_traits() as f64;
        let [low, high] = model.priors.background_mean.map(|bound| (bound / mean).ln());
        let log_factor =
            slice_sample(0.0, (4.0 / half_count.sqrt()).min(high - low), self.sweep.rng, |log_factor| {
                if log_factor < low || log_factor > high {
                    return f64::NEG_INFINITY;
                }
                -half_count * log_factor - 0.5 * power * squares * (-log_factor).exp()
            });
        self.state.background.mean = model.clamp_mean(mean * log_factor.exp());
    }

    /// Moves the mean while the effects follow, for a model in which it is only the root's rate.
    pub fn update_root_rate(&mut self) {
        self.begin_trial();
        self.work.trial.background.mean *= self.tuning.root_stride.offset(self.sweep.rng).exp();
        let log_ratio = self.follow_trial();
        if self.tuning.root_stride.decide(log_ratio, self.sweep.tuning, self.sweep.rng) {
            self.accept_trial();
        }
    }

    pub fn update_background_spread(&mut self) {
        let Some(time_power) = self.model.background().spread_time_power() else { return };
        self.begin_trial();
        let (present, trial) = (&self.state.background, &mut self.work.trial.background);
        // A spread of rates over time has no bearing on the rate at the root.
        let slope = if time_power == 0.0 { self.tuning.ridge.slope() } else { 0.0 };
        // Steps on the spread itself, reflected at zero, reach and leave small values quickly.
        let prior_mean = self.model.priors.background_sd;
        trial.spread = (present.spread + prior_mean * self.tuning.spread_stride.offset(self.sweep.rng)).abs();
        trial.mean *= (slope * (trial.spread.powi(2) - present.spread.powi(2))).exp();
        let log_ratio = (present.spread - trial.spread) / prior_mean + self.follow_trial();
        if self.tuning.spread_stride.decide(log_ratio, self.sweep.tuning, self.sweep.rng) {
            self.accept_trial();
        }
    }

    pub fn learn_ridge(&mut self) {
        if let Some(weight) = self.sweep.adaptation_weight() {
            self.tuning.ridge.learn(&self.state.background, weight);
        }
    }
}
