//! The ratio of normalising constants from one end of a ladder of powers to the other.
//!
//! Stepping stones (Xie et al. 2011) estimate each step from the hotter stone's draws. Here both
//! stones are used, by the optimal bridge of Bennett (1976). Its weights are bounded, so its
//! standard error can be trusted.

use super::{DiscreteCheck, Goal, Model, Run};
use crate::diagnostics::{basic_ess, rank_diagnostics};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// Monte Carlo standard error; infinite if some neighbouring stones do not overlap.
    pub error: f64,
}

/// A step that rests on fewer draws than this in the overlap of its stones has no usable error.
const FEWEST_SHARED_DRAWS: f64 = 10.0;

/// Only the mean at each stone is wanted, so the chains need agree less closely than for a fit.
const MAX_STONE_RHAT: f64 = 1.05;

impl<M: Model> Run<M> {
    fn stone_columns(&self) -> std::ops::Range<usize> {
        self.columns.len() - self.settings.n_stones()..self.columns.len()
    }

    /// None unless the heats are stones.
    pub(super) fn stepping_stones(&self) -> Option<Estimate> {
        let stones: Vec<Vec<f64>> = self.stone_columns().map(|column| self.draws(column).concat()).collect();
        let powers = &self.chains[0].replicas.ladder.powers;
        self.settings.stones.then(|| log_ratio(powers, &stones, self.chains.len()))
    }

    /// The stopping rule's checks of a run whose heats are stones.
    pub(super) fn check_stones(&self, goal: &Goal) -> Vec<DiscreteCheck> {
        let error = self.stepping_stones().map_or(0.0, |estimate| estimate.error);
        let max_error = goal.max_error.unwrap_or(f64::INFINITY);
        let rhat =
            self.stone_columns().map(|column| rank_diagnostics(&self.draws(column)).rhat).fold(1.0, f64::max);
        let check = |diagnostic: &str, value, threshold, shortfall| DiscreteCheck {
            diagnostic: diagnostic.into(),
            item: String::new(),
            value,
            threshold,
            shortfall,
        };
        vec![
            check("stone_error", error, max_error, (error / max_error).powi(2)),
            check("stone_rhat", rhat, MAX_STONE_RHAT, (rhat - 1.0) / (MAX_STONE_RHAT - 1.0)),
        ]
    }
}

/// `stones` holds the log likelihoods at each of the falling `powers`, one chain after another.
pub fn log_ratio(powers: &[f64], stones: &[Vec<f64>], n_chains: usize) -> Estimate {
    // Exchanges tie the stones together, so each sweep's pull on the sum is one series.
    let mut influences = vec![0.0; stones[0].len()];
    let (mut value, mut overlaps) = (0.0, true);
    for (powers, stones) in powers.windows(2).zip(stones.windows(2)) {
        let step = Step { gap: powers[0] - powers[1], cold: &stones[0], hot: &stones[1] };
        let root = step.solve();
        let ([_, shared], slopes) = step.totals(root);
        let slope = (slopes[0] + slopes[1]) / influences.len() as f64;
        influences
            .iter_mut()
            .zip(step.weights(root))
            .for_each(|(sum, [cold, hot])| *sum += (hot - cold) / slope);
        value += root;
        overlaps &= shared >= FEWEST_SHARED_DRAWS;
    }
    let variance = influences.iter().map(|pull| pull * pull).sum::<f64>() / influences.len() as f64;
    let ess = basic_ess(&influences.chunks(influences.len() / n_chains).collect::<Vec<_>>());
    let error = if variance < 1e-20 { 0.0 } else { (variance / ess).sqrt() };
    Estimate { value, error: if overlaps && !error.is_nan() { error } else { f64::INFINITY } }
}

struct Step<'a> {
    gap: f64,
    cold: &'a [f64],
    hot: &'a [f64],
}

impl Step<'_> {
    /// The chance that each draw came from the other stone, if the step's log ratio is `guess`.
    fn weights(&self, guess: f64) -> impl Iterator<Item = [f64; 2]> {
        let logistic = |x: f64| (1.0 + (-x).exp()).recip();
        let pairs = self.cold.iter().zip(self.hot);
        pairs.map(move |(cold, hot)| [guess - self.gap * cold, self.gap * hot - guess].map(logistic))
    }

    /// The sums of the weights, and of the sizes of their slopes.
    fn totals(&self, guess: f64) -> ([f64; 2], [f64; 2]) {
        let (mut sums, mut slopes) = ([0.0; 2], [0.0; 2]);
        for weights in self.weights(guess) {
            for (side, weight) in weights.into_iter().enumerate() {
                sums[side] += weight;
                slopes[side] += weight * (1.0 - weight);
            }
        }
        (sums, slopes)
    }

    /// By Newton's method, the log ratio at which the two sums of weights are equal.
    fn solve(&self) -> f64 {
        let mut guess = self.gap * self.cold.iter().sum::<f64>() / self.cold.len() as f64;
        for _ in 0..100 {
            let (sums, slopes) = self.totals(guess);
            let slope = slopes[0] / sums[0] + slopes[1] / sums[1];
            let change = ((sums[1] / sums[0]).ln() / slope.max(0.5)).clamp(-100.0, 100.0);
            guess += change;
            if change.abs() < 1e-9 {
                break;
            }
        }
        guess
    }
}

#[cfg(test)]
mod tests {
    use super::log_ratio;
    use crate::numerics::{Draw, Rng, random::stream};

    const PRECISION: f64 = 1e4;

    /// Autocorrelated draws under a standard normal prior and the likelihood exp(-PRECISION x² / 2).
    fn stone(power: f64, rng: &mut Rng) -> Vec<f64> {
        let mut score = rng.normal();
        let mut draw = || {
            score = 0.8 * score + 0.6 * rng.normal();
            -0.5 * PRECISION * score * score / (1.0 + power * PRECISION)
        };
        (0..1000).map(|_| draw()).collect()
    }

    #[test]
    fn the_estimate_is_right_to_within_its_error() {
        let powers: Vec<f64> = (0..=8).map(|rung| (1.0 - f64::from(rung) / 8.0).powi(4)).collect();
        let mut rng = stream(1, 0);
        let mut score = || {
            let stones: Vec<_> = powers.iter().map(|&power| stone(power, &mut rng)).collect();
            let estimate = log_ratio(&powers, &stones, 2);
            (estimate.value + 0.5 * PRECISION.ln_1p()) / estimate.error
        };
        let scores: Vec<f64> = (0..300).map(|_| score()).collect();
        let mean = scores.iter().sum::<f64>() / 300.0;
        let spread = (scores.iter().map(|score| score * score).sum::<f64>() / 300.0).sqrt();
        assert!(mean.abs() < 0.2 && (spread - 1.0).abs() < 0.15, "{mean} {spread}");
    }

    #[test]
    fn stones_that_do_not_overlap_have_no_error() {
        let mut rng = stream(2, 0);
        let mut around = |centre: f64| (0..1000).map(|_| centre + rng.normal()).collect::<Vec<_>>();
        assert!(log_ratio(&[1.0, 0.0], &[around(0.0), around(-40.0)], 2).error.is_infinite());
    }
}
