//! The states' relative rates, and which states share one.

use super::characters::Digit;
use super::history::{MOST_STATES, StateSet, members};
use super::spec::{Priors, StateEffect};
use crate::numerics::{Draw, Rng, elementary::exp, log_gamma};
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateRates {
    /// Their mean is 1.
    pub rates: Vec<f64>,
    /// For each state, the states that share its rate, one bit a state.
    pub blocks: Vec<StateSet>,
    /// Empty unless there are several characters. The rates are then products of theirs, as of the
    /// last [`StateRates::normalise`], and only they have blocks.
    #[serde(default)]
    characters: Vec<StateRates>,
}

impl StateRates {
    pub fn from_rates(rates: Vec<f64>) -> Self {
        let mut state_rates = Self::as_given(rates);
        state_rates.normalise();
        state_rates
    }

    /// Left to be normalised. Equal rates share a block.
    pub fn as_given(rates: Vec<f64>) -> Self {
        let block = |rate: &f64| {
            rates.iter().enumerate().map(|(state, other)| StateSet::from(other == rate) << state).sum()
        };
        let blocks = rates.iter().map(block).collect();
        Self::new(rates, blocks)
    }

    pub fn new(rates: Vec<f64>, blocks: Vec<StateSet>) -> Self {
        Self { rates, blocks, characters: Vec::new() }
    }

    /// Of the combinations of characters with these rates.
    pub fn product(characters: impl IntoIterator<Item = Self>) -> Self {
        let mut characters = Vec::from_iter(characters);
        if characters.len() == 1 {
            return characters.remove(0);
        }
        let mut product = Self { characters, ..Self::default() };
        product.multiply_out();
        product
    }

    fn multiply_out(&mut self) {
        self.rates.clear();
        self.rates.push(1.0);
        for character in &self.characters {
            let stride = self.rates.len();
            (1..character.rates.len()).for_each(|_| self.rates.extend_from_within(..stride));
            for (rates, factor) in self.rates.chunks_exact_mut(stride).zip(&character.rates) {
                rates.iter_mut().for_each(|rate| *rate *= factor);
            }
        }
    }

    /// Each character's own rates.
    pub fn each(&self) -> &[Self] {
        if self.characters.is_empty() { std::slice::from_ref(self) } else { &self.characters }
    }

    pub fn each_mut(&mut self) -> &mut [Self] {
        if self.characters.is_empty() { std::slice::from_mut(self) } else { &mut self.characters }
    }

    /// Copies `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.rates.clone_from(&other.rates);
        self.blocks.clone_from(&other.blocks);
        self.characters.resize_with(other.characters.len(), Self::default);
        self.characters.iter_mut().zip(&other.characters).for_each(|(own, other)| own.copy_from(other));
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
        self.each().iter().any(|each| each.blocks[0].count_ones() as usize != each.blocks.len())
    }

    /// The first state of each block.
    pub fn leaders(&self) -> impl Iterator<Item = usize> {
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
        if !self.characters.is_empty() {
            let mean = self.characters.iter_mut().map(Self::normalise).product();
            self.multiply_out();
            return mean;
        }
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
        let log_shares = |each: &Self| {
            let total = each.total_of_blocks();
            each.leaders().map(|state| (each.rates[state] / total).ln()).sum::<f64>()
        };
        concentration * self.each().iter().map(log_shares).sum::<f64>()
    }

    fn total_of_blocks(&self) -> f64 {
        self.leaders().map(|state| self.rates[state]).sum()
    }

    /// The probability of one character's partition, and the constant of its Dirichlet.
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

/// The free log rates: one for each block of each character. A state's is the sum of its blocks'.
#[derive(Clone, Debug, Default)]
pub struct Blocks {
    /// Character by character: the block of each of its own states, and of each combination.
    of_own: Vec<usize>,
    of_combination: Vec<usize>,
    n_combinations: usize,
    /// For each block, how many its character has.
    peers: Vec<f64>,
}

impl Blocks {
    pub fn prepare(&mut self, state_rates: &StateRates) {
        self.n_combinations = state_rates.rates.len();
        self.of_own.clear();
        self.of_combination.clear();
        self.peers.clear();
        let digits = Digit::each(state_rates.each().iter().map(|each| each.rates.len()));
        for (each, digit) in state_rates.each().iter().zip(digits) {
            let (start, first, count) = (self.of_own.len(), self.count(), each.leaders().count());
            self.of_own.extend((0..digit.n_states).map(|state| first + each.block_number(state)));
            self.of_combination
                .extend((0..self.n_combinations).map(|state| self.of_own[start + digit.of(state)]));
            self.peers.resize(first + count, count as f64);
        }
    }

    pub fn count(&self) -> usize {
        self.peers.len()
    }

    /// Each state with each of its blocks.
    #[inline(always)]
    pub fn memberships(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.n_combinations).cycle().zip(self.of_combination.iter().copied())
    }

    /// Writes the blocks' log rates.
    pub fn read(&self, state_rates: &StateRates, logs: &mut [f64]) {
        let rates = state_rates.each().iter().flat_map(|each| &each.rates);
        rates.zip(&self.of_own).for_each(|(rate, &block)| logs[block] = rate.ln());
    }

    /// From the blocks' `logs`, sets the states' logs and their rates, which are left to be normalised.
    #[inline(always)]
    pub fn write(&self, logs: &[f64], state_logs: &mut [f64], state_rates: &mut StateRates) {
        state_logs[..self.n_combinations].fill(0.0);
        self.memberships().for_each(|(state, block)| state_logs[state] += logs[block]);
        let rates = state_rates.each_mut().iter_mut().flat_map(|each| &mut each.rates);
        rates.zip(&self.of_own).for_each(|(rate, &block)| *rate = exp(logs[block]));
        if !state_rates.characters.is_empty() {
            state_rates.multiply_out();
        }
    }

    /// Adds the derivatives of [`StateRates::log_density`].
    #[inline(always)]
    pub fn add_prior_gradient(&self, state_rates: &StateRates, concentration: f64, by_block: &mut [f64]) {
        let mut blocks = by_block.iter_mut().zip(&self.peers);
        for each in state_rates.each() {
            let total = each.total_of_blocks();
            for (state, (by, peers)) in each.leaders().zip(&mut blocks) {
                *by += concentration * (1.0 - peers * each.rates[state] / total);
            }
        }
    }

    /// Roughly each log rate's sd, from the `information` on each state's beside the others'.
    pub fn set_scales(&self, information: &[f64], concentration: f64, scales: &mut [f64]) {
        scales.fill(concentration);
        for (state, block) in self.memberships() {
            scales[block] += self.peers[block] / (self.peers[block] - 1.0).max(1.0) * information[state];
        }
        scales.iter_mut().for_each(|precision| *precision = precision.sqrt().recip());
    }
}

/// The ways to place `left` more states, given `blocks` blocks so far.
pub fn completions(left: usize, blocks: usize) -> f64 {
    static TABLE: LazyLock<Vec<[f64; MOST_STATES + 1]>> = LazyLock::new(|| {
        let mut table = vec![[1.0; MOST_STATES + 1]; MOST_STATES + 1];
        for left in 1..=MOST_STATES {
            for blocks in 0..=MOST_STATES - left {
                table[left][blocks] = blocks as f64 * table[left - 1][blocks] + table[left - 1][blocks + 1];
            }
        }
        table
    });
    TABLE[left][blocks]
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
            if opens { blocks - 1 } else { rng.index(blocks) }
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
