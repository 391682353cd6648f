//! Extra work while the transition rate is unusually high.
//!
//! Traits that tell the states apart clearly can give the history a second, busier mode. Chains
//! enter and leave it only at high transition rates, so that is where more updates pay. Their
//! number depends on nothing that they change, which keeps the posterior as it is.

use super::sampler::Sampler;
use serde::{Deserialize, Serialize};

const MOST_ROUNDS: f64 = 24.0;

/// Running averages, learnt in warm-up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Effort {
    /// Of the log transition rate.
    pub mean: f64,
    pub variance: f64,
    /// The share of sweeps with strong evidence of the state.
    pub strong: f64,
}

impl Sampler<'_> {
    pub fn work_harder_at_high_rates(&mut self) {
        let background = self.model.background();
        if background.log_rates_are_independent_normals() {
            return;
        }
        let gap = self.model.process.overall_rate(&self.state.process.rates).ln() - self.tuning.effort.mean;
        if let Some(weight) = self.sweep.adaptation_weight() {
            let strong = f64::from(u8::from(self.evidence_is_strong()));
            let effort = &mut self.tuning.effort;
            effort.mean += weight * gap;
            effort.variance = (1.0 - weight) * (effort.variance + weight * gap * gap);
            effort.strong += weight * (strong - effort.strong);
            return;
        }
        let effort = &self.tuning.effort;
        let excess = (gap / (effort.variance.sqrt() + 1e-6) - 0.75).max(0.0);
        let rounds = (4.0 * effort.strong * excess * excess).min(MOST_ROUNDS) as usize;
        if rounds > 0 {
            self.work.bridges.prepare(&self.work.generator, self.tree);
        }
        for _ in 0..rounds {
            self.update_history_locally();
            self.update_state_rates();
            background.update(self);
        }
    }
}
