//! The states' relative rates, and which states share one.

use super::history::{members, StateSet, MOST_STATES};
use super::spec::{Priors, StateEffect};
use crate::numerics::{log_gamma, Draw, Rng};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateRates {
    /// Their mean is 1.
    pub rates: Vec<f64>,
    /// For each state, the states that share its rate, one bit a state.
    pub blocks: Vec<StateSet>,
}

impl StateRates {
    pub fn from_rates(rates: Vec<f64>) -> Self {
        let block = |rate: &f64| {
            rates.iter().enumerate().map(|(state, other)| StateSet::from(other == rate) << state).sum()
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
    pub fn leaders(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.blocks.len()).filter(|&state| self.blocks[state].trailing_zeros() as usize == state)
    }

    /// The place of a state's block among the leaders.
    pub fn block_number(&self, state: usize) -> usize {
        self.leaders().take_while(|&leader| leader < self.blocks[state].trailing_zeros() as usize).count()
    }

    /// The log likelihood that one trait's contrast gains, on average, by being in the fastest
    /// state when it is and not in the slowest.
    pub fn evidence(&self) -> f64 {
        let rates = self.rates.iter().copied();
        let ratio = rates.clone().fold(0.0, f64::max) / rates.fold(f64::INFINITY, f64::min);
        0.5 * (ratio - 1.0 - ratio.ln())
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

    pub fn set_block(&mut self, block: StateSet, rate: f64) {
        for state in members(block) {
            (self.rates[state], self.blocks[state]) = (rate, block);
        }
    }

    /// The Dirichlet density of the blocks' log ratios, without its constant.
    pub fn log_density(&self, concentration: f64) -> f64 {
        let total: f64 = self.leaders().map(|state| self.rates[state]).sum();
        concentration * self.leaders().map(|state| (self.rates[state] / total).ln()).sum::<f64>()
    }

    /// The probability of this partition, and the constant of its Dirichlet.
    pub fn log_constant(&self, priors: &Priors) -> f64 {
        let (blocks, concentration) = (self.leaders().count() as f64, priors.state_concentration);
        let partition = if self.differ() {
            priors.dependence_probability / (completions(self.rates.len(), 0) - 1.0)
        } else {
            1.0 - priors.dependence_probability
        };
        partition.ln() + log_gamma(blocks * concentration) - blocks * log_gamma(concentration)
    }
}

/// The ways to place `left` more states, given `blocks` blocks so far.
fn completions(left: usize, blocks: usize) -> f64 {
    let mut ways = [1.0; MOST_STATES + 2];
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

#[cfg(test)]
mod tests {
    #[test]
    fn partitions_are_counted_by_the_bell_numbers() {
        let counts: Vec<f64> = (1..=8).map(|states| super::completions(states, 0)).collect();
        assert_eq!(counts, [1.0, 2.0, 5.0, 15.0, 52.0, 203.0, 877.0, 4140.0]);
        assert_eq!(super::completions(20, 0), 51_724_158_235_372.0);
        assert!((super::completions(50, 0) / 1.857_242_687_710_782_7e47 - 1.0).abs() < 1e-12);
        assert!(super::chance_that_a_pair_differs(super::MOST_STATES) < 1.0);
        assert_eq!(super::chance_that_a_pair_differs(3), 0.75);
    }
}
