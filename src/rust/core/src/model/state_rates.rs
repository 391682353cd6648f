//! The states' relative rates, and which states share one.

use super::sampler::Sampler;
use super::spec::{Priors, StateEffect};
use crate::numerics::{log_gamma, log_normal_density, Draw, Rng};
use serde::{Deserialize, Serialize};

/// The spreads from which a split's log ratio is drawn, to suit trees of any size.
const SPLIT_SDS: [f64; 4] = [1.6, 0.8, 0.3, 0.08];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateRates {
    /// Their mean is 1.
    pub rates: Vec<f64>,
    /// For each state, the states that share its rate, one bit a state.
    pub blocks: Vec<u32>,
}

impl StateRates {
    pub fn from_rates(rates: Vec<f64>) -> Self {
        let block = |rate: &f64| {
            rates.iter().enumerate().map(|(state, other)| u32::from(other == rate) << state).sum()
        };
        let mut state_rates = Self { blocks: rates.iter().map(block).collect(), rates };
        state_rates.normalise();
        state_rates
    }

    pub fn draw(n_states: usize, effect: StateEffect, priors: &Priors, rng: &mut Rng) -> Self {
        let labels = match effect {
            StateEffect::Estimate => (0..n_states).collect(),
            StateEffect::Test if rng.uniform() < priors.dependence_probability => {
                draw_partition(n_states, rng)
            }
            _ => vec![0; n_states],
        };
        let rates: Vec<f64> = (0..n_states).map(|_| rng.gamma(priors.state_concentration)).collect();
        Self::from_rates(labels.into_iter().map(|label: usize| rates[label]).collect())
    }

    pub fn differ(&self) -> bool {
        self.blocks[0].count_ones() as usize != self.blocks.len()
    }

    /// The first state of each block.
    fn leaders(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.blocks.len()).filter(|&state| self.blocks[state].trailing_zeros() as usize == state)
    }

    /// Restores a mean of 1, and returns the factor by which the background mean must make up.
    pub fn normalise(&mut self) -> f64 {
        // Equal rates are a point mass, which rounding would hide from the diagnostics.
        let mean = if self.differ() {
            self.rates.iter().sum::<f64>() / self.rates.len() as f64
        } else {
            self.rates[0]
        };
        self.rates.iter_mut().for_each(|rate| *rate /= mean);
        mean
    }

    fn set_block(&mut self, block: u32, rate: f64) {
        for state in members(block) {
            (self.rates[state], self.blocks[state]) = (rate, block);
        }
    }

    /// The Dirichlet density of the blocks' log ratios, without its constant.
    fn log_density(&self, concentration: f64) -> f64 {
        let total: f64 = self.leaders().map(|state| self.rates[state]).sum();
        concentration * self.leaders().map(|state| (self.rates[state] / total).ln()).sum::<f64>()
    }

    /// The probability of this partition, and the constant of its Dirichlet.
    fn log_constant(&self, priors: &Priors) -> f64 {
        let (blocks, concentration) = (self.leaders().count() as f64, priors.state_concentration);
        let partition = if self.differ() {
            priors.dependence_probability / (completions(self.rates.len(), 0) - 1.0)
        } else {
            1.0 - priors.dependence_probability
        };
        partition.ln() + log_gamma(blocks * concentration) - blocks * log_gamma(concentration)
    }
}

fn members(block: u32) -> impl Iterator<Item = usize> {
    (0..32 - block.leading_zeros() as usize).filter(move |state| block >> state & 1 == 1)
}

/// The ways to place `left` more states, given `blocks` blocks so far.
fn completions(left: usize, blocks: usize) -> f64 {
    let mut ways = [1.0; super::history::MOST_STATES + 2];
    for _ in 0..left {
        (blocks..blocks + left).for_each(|count| ways[count] = count as f64 * ways[count] + ways[count + 1]);
    }
    ways[blocks]
}

/// The prior probability that two given states differ, given that some do.
pub fn chance_that_a_pair_differs(n_states: usize) -> f64 {
    (completions(n_states, 0) - completions(n_states - 1, 0)) / (completions(n_states, 0) - 1.0)
}

/// A label for each state, uniform over the partitions that have more than one block.
fn draw_partition(n_states: usize, rng: &mut Rng) -> Vec<usize> {
    loop {
        let mut blocks = 0;
        let mut place = |left: usize| {
            let opens = rng.uniform() * completions(left, blocks) < completions(left - 1, blocks + 1);
            blocks += usize::from(opens);
            if opens {
                blocks - 1
            } else {
                rng.index(blocks)
            }
        };
        let labels: Vec<usize> = (1..=n_states).rev().map(&mut place).collect();
        if blocks > 1 {
            return labels;
        }
    }
}

impl Sampler<'_> {
    /// The log posterior ratio of the trial's state rates, which need not yet have mean 1.
    fn try_state_rates(&mut self) -> f64 {
        let (trial, concentration) = (&mut self.work.trial, self.model.priors.state_concentration);
        trial.background.mean *= trial.state_rates.normalise();
        self.state.history.effects(&trial.state_rates.rates, &mut trial.branches.effects);
        let log_prior_ratio =
            trial.state_rates.log_density(concentration) - self.state.state_rates.log_density(concentration);
        log_prior_ratio + self.follow_trial()
    }

    /// Moves each block's absolute rate while the others keep theirs.
    pub fn update_state_rates(&mut self) {
        for state in 0..self.model.n_states() {
            let (block, rate) = (self.state.state_rates.blocks[state], self.state.state_rates.rates[state]);
            if block.trailing_zeros() as usize != state {
                continue;
            }
            self.begin_trial();
            let factor = self.tuning.state_rate_strides[state].offset(self.sweep.rng).exp();
            self.work.trial.state_rates.set_block(block, rate * factor);
            let log_ratio = self.try_state_rates();
            if self.tuning.state_rate_strides[state].decide(log_ratio, self.sweep.tuning, self.sweep.rng) {
                self.accept_trial();
            }
        }
    }

    /// Picks two states, and splits their block or merges their blocks. The mean log rate,
    /// weighted by time in each state, stays as it is. The exposure must be current.
    pub fn split_or_merge_states(&mut self) {
        self.begin_trial();
        let (rng, present, n_states) = (&mut *self.sweep.rng, &self.state.state_rates, self.model.n_states());
        let first = rng.index(n_states);
        let second = (first + 1 + rng.index(n_states - 1)) % n_states;
        let union = present.blocks[first] | present.blocks[second];
        let splitting = present.blocks[first] == present.blocks[second];
        let upper = if splitting {
            members(union)
                .filter(|&state| state == second || (state != first && rng.coin()))
                .map(|state| 1 << state)
                .sum()
        } else {
            present.blocks[second]
        };
        let time =
            |block| members(block).map(|state| self.work.exposure.state_times()[state] + 1e-300).sum::<f64>();
        let upper_share = time(upper) / time(union);
        let gap = if splitting {
            SPLIT_SDS[rng.index(SPLIT_SDS.len())] * rng.normal()
        } else {
            (present.rates[second] / present.rates[first]).ln()
        };
        let trial = &mut self.work.trial.state_rates;
        if splitting {
            trial.set_block(upper, present.rates[first] * ((1.0 - upper_share) * gap).exp());
            trial.set_block(union & !upper, present.rates[first] * (-upper_share * gap).exp());
        } else {
            trial.set_block(union, present.rates[first] * (upper_share * gap).exp());
        }
        let gap_density = SPLIT_SDS.iter().map(|&sd| log_normal_density(gap, 0.0, sd).exp()).sum::<f64>()
            / SPLIT_SDS.len() as f64;
        let log_split_proposal =
            gap_density.ln() - f64::from(union.count_ones() - 2) * std::f64::consts::LN_2;
        let log_ratio = trial.log_constant(&self.model.priors) - present.log_constant(&self.model.priors)
            + if splitting { -log_split_proposal } else { log_split_proposal };
        let log_ratio = log_ratio + self.try_state_rates();
        let accepted = self.sweep.rng.accepts(log_ratio);
        self.tuning.state_jumps.count(accepted);
        if accepted {
            self.accept_trial();
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn partitions_are_counted_by_the_bell_numbers() {
        let counts: Vec<f64> = (1..=8).map(|states| super::completions(states, 0)).collect();
        assert_eq!(counts, [1.0, 2.0, 5.0, 15.0, 52.0, 203.0, 877.0, 4140.0]);
        assert_eq!(super::completions(20, 0), 51_724_158_235_372.0);
        assert_eq!(super::chance_that_a_pair_differs(3), 0.75);
    }
}
