//! Extra work while the transition rate is unusually high.
//!
//! Traits that tell the states apart clearly can give the history a second, busier mode. Chains
//! enter and leave it only at high transition rates, so that is where more updates pay. Their
//! number depends on nothing that they change, which keeps the posterior as it is.

use super::{Chain, history::evidence_is_strong};
use crate::model::{likelihood::Kernel, rates::Role};
use crate::numerics::running::RunningMoments;
use serde::{Deserialize, Serialize};

const MOST_ROUNDS: f64 = 24.0;

/// Of the log transition rate, and of whether the evidence of the state is strong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Effort(pub(super) RunningMoments);

impl Default for Effort {
    fn default() -> Self {
        Self(RunningMoments::new(&[0.0; 2], 0.0))
    }
}

impl Effort {
    pub fn extra_rounds<K: Kernel>(&mut self, chain: &Chain<K>) -> usize {
        if chain.model.factors.find(Role::Own).is_some() || chain.model.structure.is_painted() {
            return 0;
        }
        let log_rate = chain.model.process.overall_rate(&chain.likelihood.state().process).ln();
        if let Some(weight) = chain.sweep.adaptation_weight() {
            self.0.add(&[log_rate, f64::from(u8::from(evidence_is_strong(chain)))], weight);
            return 0;
        }
        let excess = ((log_rate - self.0.mean(0)) / self.0.sd(0) - 0.75).max(0.0);
        (4.0 * self.0.mean(1) * excess * excess).min(MOST_ROUNDS) as usize
    }
}
