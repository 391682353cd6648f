//! The Bayes factor that the draws of an indicator give.

use crate::diagnostics::basic_ess;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Evidence {
    pub probability: f64,
    pub probability_error: f64,
    /// If `bound` is not empty, the bound.
    pub bayes_factor: f64,
    /// Monte Carlo standard error; NaN for a bound.
    pub bayes_factor_error: f64,
    /// ">" or "<" when the chains never visited one of the two models.
    pub bound: &'static str,
}

/// `least_ess` is that of the worst-mixing parameter. An indicator that never moves has no ESS of
/// its own, and is given that one.
pub fn weigh(chains: &[&[f64]], prior_probability: f64, least_ess: f64) -> Evidence {
    let draws = chains.iter().map(|chain| chain.len()).sum::<usize>() as f64;
    let probability = chains.iter().copied().flatten().sum::<f64>() / draws;
    let factor = |p: f64| p / (1.0 - p) * (1.0 - prior_probability) / prior_probability;
    if probability == 0.0 || probability == 1.0 {
        // The largest chance that so many independent draws would all miss one time in twenty.
        let unseen = 1.0 - 0.05f64.powf(least_ess.min(draws).recip());
        let (limit, bound) = if probability == 1.0 { (1.0 - unseen, ">") } else { (unseen, "<") };
        let nan = f64::NAN;
        return Evidence {
            probability,
            probability_error: nan,
            bayes_factor: factor(limit),
            bayes_factor_error: nan,
            bound,
        };
    }
    let variance = probability * (1.0 - probability);
    let probability_error = (variance / basic_ess(chains)).sqrt();
    let bayes_factor = factor(probability);
    let bayes_factor_error = bayes_factor * probability_error / variance;
    Evidence { probability, probability_error, bayes_factor, bayes_factor_error, bound: "" }
}

/// That the optima's spread is over a tenth of the mean of its exponential prior. The probability is
/// that for even odds beforehand, as in the test of the rates.
pub fn weigh_optima(spreads: &[Vec<f64>], prior_mean: f64, least_ess: f64) -> Evidence {
    const NEGLIGIBLE: f64 = 0.1;
    let differ = |chain: &Vec<f64>| {
        chain.iter().map(|&spread| f64::from(u8::from(spread > NEGLIGIBLE * prior_mean))).collect()
    };
    let chains: Vec<Vec<f64>> = spreads.iter().map(differ).collect();
    let evidence =
        weigh(&chains.iter().map(Vec::as_slice).collect::<Vec<_>>(), (-NEGLIGIBLE).exp(), least_ess);
    let odds = evidence.bayes_factor;
    Evidence {
        probability: odds / (1.0 + odds),
        probability_error: evidence.bayes_factor_error / (1.0 + odds).powi(2),
        ..evidence
    }
}

#[cfg(test)]
mod tests {
    use super::weigh;
    use crate::numerics::{Draw, random::stream};

    #[test]
    fn the_error_is_the_spread_between_runs() {
        let mut rng = stream(1, 0);
        let mut run = || {
            let mut value = 1.0;
            let mut step = || {
                value = if rng.uniform() < 0.3 { f64::from(u8::from(rng.uniform() < 0.8)) } else { value };
                value
            };
            weigh(&[&(0..4000).map(|_| step()).collect::<Vec<_>>()], 0.25, 100.0)
        };
        let scores = (0..300).map(|_| run()).map(|run| (run.bayes_factor - 12.0) / run.bayes_factor_error);
        let spread = (scores.map(|score| score * score).sum::<f64>() / 300.0).sqrt();
        assert!((spread - 1.0).abs() < 0.15, "{spread}");
    }

    #[test]
    fn an_unvisited_model_gives_the_rule_of_three() {
        let (always, never) = (weigh(&[&[1.0; 5000]], 0.5, 900.0), weigh(&[&[0.0; 5000]], 0.5, 900.0));
        assert_eq!((always.bound, never.bound), (">", "<"));
        assert!((always.bayes_factor - 300.0).abs() < 1.0 && (never.bayes_factor * 300.0 - 1.0).abs() < 0.01);
    }
}
