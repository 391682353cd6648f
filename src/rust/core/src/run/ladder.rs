//! The temperatures of a Metropolis-coupled chain.

use super::{Settings, Sweep};
use crate::numerics::{
    Draw,
    steps::{StepSize, Tally},
};
use serde::{Deserialize, Serialize};

const TARGET_SWAP_RATE: f64 = 0.3;
const FIRST_GAP: f64 = 0.2;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ladder {
    /// The power on the likelihood at each rung, coldest first.
    pub powers: Vec<f64>,
    /// The log ratio of each pair of neighbouring powers.
    gaps: Vec<StepSize>,
    /// A gap wanders as it is tuned, so sampling uses its running mean.
    mean_gaps: Vec<f64>,
    fixed: bool,
}

impl Ladder {
    pub fn new(settings: &Settings) -> Self {
        let steps = settings.heats - 1;
        let mut ladder = Self {
            powers: vec![1.0; settings.heats],
            gaps: vec![StepSize::aiming_at(TARGET_SWAP_RATE, FIRST_GAP, 3.0); steps],
            mean_gaps: vec![FIRST_GAP; steps],
            fixed: settings.stones,
        };
        if settings.stones {
            // The likelihood changes fastest near the prior, so the stones crowd there.
            ladder.powers = (0..=steps).map(|rung| (1.0 - rung as f64 / steps as f64).powi(4)).collect();
        } else {
            ladder.space_out();
        }
        ladder
    }

    fn space_out(&mut self) {
        for (colder, gap) in self.gaps.iter().enumerate() {
            self.powers[colder + 1] = self.powers[colder] * (-gap.size).exp();
        }
    }

    /// Ends the tuning.
    pub fn settle(&mut self) {
        if !self.fixed {
            self.gaps.iter_mut().zip(&self.mean_gaps).for_each(|(gap, &mean)| gap.size = mean);
            self.space_out();
        }
    }

    /// Decides whether rung `colder` and the next exchange their states.
    pub fn swaps(&mut self, colder: usize, log_likelihoods: [f64; 2], sweep: &mut Sweep) -> bool {
        let log_ratio =
            (self.powers[colder] - self.powers[colder + 1]) * (log_likelihoods[1] - log_likelihoods[0]);
        if sweep.tuning && self.fixed {
            return sweep.rng.accepts(log_ratio);
        }
        let accepted = self.gaps[colder].decide(log_ratio, sweep.tuning, sweep.rng);
        if let Some(weight) = sweep.adaptation_weight() {
            self.mean_gaps[colder] += weight * (self.gaps[colder].size - self.mean_gaps[colder]);
            self.space_out();
        }
        accepted
    }

    pub fn tallies(&self) -> Vec<Tally> {
        self.gaps.iter().map(|gap| gap.tally).collect()
    }
}
