//! The updates of the background's mean and spread.

use super::sampler::Sampler;
use crate::numerics::steps::slice_sample;
use serde::{Deserialize, Serialize};

/// How the log background mean rises with the squared spread in the posterior, learnt in warm-up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ridge {
    centre: [f64; 2],
    variance: f64,
    covariance: f64,
}

impl Ridge {
    fn learn(&mut self, point: [f64; 2], weight: f64) {
        let gap = [point[0] - self.centre[0], point[1] - self.centre[1]];
        self.centre = [self.centre[0] + weight * gap[0], self.centre[1] + weight * gap[1]];
        self.variance = (1.0 - weight) * (self.variance + weight * gap[0] * gap[0]);
        self.covariance = (1.0 - weight) * (self.covariance + weight * gap[0] * gap[1]);
    }

    /// Between holding the mean rate and holding the median of a lognormal.
    fn slope(&self) -> f64 {
        if self.variance > 0.0 {
            (self.covariance / self.variance).clamp(0.0, 0.5)
        } else {
            0.25
        }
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
        if let Some(weight) = self.sweep.lesson_weight() {
            self.tuning
                .ridge
                .learn([self.state.background.spread.powi(2), self.state.background.mean.ln()], weight);
        }
    }
}
