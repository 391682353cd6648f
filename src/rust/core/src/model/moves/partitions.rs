//! A proposal for a whole partition of many states, with its rates.
//!
//! The prior is even over partitions, and of 28 states' only one in 10^14 has two blocks. Splits and
//! merges would have to pass through those, so they never join equal rates to unequal ones. Here
//! the states choose their blocks one by one, under a normal approximation that warm-up learns.

use crate::model::state_rates::{StateRates, completions};
use crate::numerics::{Draw, Rng, log_normal_density};
use serde::{Deserialize, Serialize};

/// A log density of `slope x - precision x² / 2` in a log rate.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Quadratic {
    pub slope: f64,
    pub precision: f64,
}

impl Quadratic {
    fn times(self, other: Self) -> Self {
        Self { slope: self.slope + other.slope, precision: self.precision + other.precision.max(0.0) }
    }

    fn mean(self) -> f64 {
        self.slope / self.precision
    }

    /// Up to a constant.
    fn log_integral(self) -> f64 {
        0.5 * (self.slope * self.mean() - self.precision.ln())
    }
}

pub struct Partitions<'a> {
    /// What the traits say about each state's log rate.
    pub states: &'a [Quadratic],
    pub concentration: f64,
}

impl Partitions<'_> {
    /// Each state's log rate, beside a mean that means nothing.
    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        let mut labels = Vec::new();
        let (blocks, _) = self.allocate(|state, weights| {
            labels.push(rng.weighted(weights));
            labels[state]
        });
        let logs =
            Vec::from_iter(blocks.iter().map(|block| block.mean() + rng.normal() / block.precision.sqrt()));
        labels.into_iter().map(|label| logs[label]).collect()
    }

    /// Of drawing this partition, and the log ratios of its blocks.
    pub fn log_density(&self, rates: &StateRates) -> f64 {
        let (blocks, log_chance) = self.allocate(|state, _| rates.block_number(state));
        let gaps = || {
            rates
                .leaders()
                .zip(&blocks)
                .map(|(state, block)| (rates.rates[state].ln() - block.mean(), block.precision))
        };
        // The density at the likeliest common shift, over that shift's own, integrates it out.
        let precision: f64 = gaps().map(|(_, precision)| precision).sum();
        let shift = gaps().map(|(gap, precision)| gap * precision).sum::<f64>() / precision;
        let log_density = |(gap, precision): (f64, f64)| log_normal_density(gap, shift, precision.powf(-0.5));
        log_chance + gaps().map(log_density).sum::<f64>() - log_density((shift, precision))
    }

    /// `choose` hears a state and the weights of the blocks so far, and last of a new one. Returns
    /// the blocks, and the log chance of those choices.
    fn allocate(&self, mut choose: impl FnMut(usize, &[f64]) -> usize) -> (Vec<Quadratic>, f64) {
        // About that of the log of a gamma, and so of a Dirichlet's share.
        let variance = self.concentration.recip() + 0.75 * self.concentration.powi(-2);
        let prior = Quadratic { slope: 0.0, precision: variance.recip() };
        let (mut blocks, mut weights, mut log_chance) = (vec![prior], Vec::new(), 0.0);
        for (state, &own) in self.states.iter().enumerate() {
            let (count, left) = (blocks.len() - 1, self.states.len() - state - 1);
            weights.clear();
            weights.extend(blocks.iter().enumerate().map(|(index, block)| {
                completions(left, count + usize::from(index == count)).ln() + block.times(own).log_integral()
                    - block.log_integral()
            }));
            // No choice is ruled out, or a chain could not leave a partition that had made it.
            let most = weights.iter().copied().fold(f64::MIN, f64::max);
            weights.iter_mut().for_each(|weight| *weight = (*weight - most).exp().max(1e-3));
            let chosen = choose(state, &weights);
            log_chance += (weights[chosen] / weights.iter().sum::<f64>()).ln();
            blocks[chosen] = blocks[chosen].times(own);
            blocks.extend((chosen == count).then_some(prior));
        }
        blocks.pop();
        (blocks, log_chance)
    }
}
