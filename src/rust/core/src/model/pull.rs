//! The pull of the traits toward their states' optima.

use super::TraitModel;
use super::scales::Scales;
use super::spec::{PullKind, Spec};
use super::tips::Tips;
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::f64::consts::LN_2;

/// The prior is cut off where the pull times the tree's height passes this, at a half-life of
/// about a hundredth of that height. The messages then stay within the range of a float.
const MOST_PULL: f64 = 80.0;
/// A sampled ancestor at the root cannot be held to the optimum, so the root then has the variance
/// of a branch with this share of the tree's height.
const ROOT_SLACK: f64 = 0.01;

/// All empty under Brownian motion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    /// One, or one for each state: ln 2 over the half-life.
    pub rates: Vec<f64>,
    /// State by state, even where the states share them.
    pub optima: Vec<f64>,
    /// The standard deviation of the optima about their centre.
    pub spread: f64,
}

impl Pull {
    /// Copies `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.rates.clone_from(&other.rates);
        self.optima.clone_from(&other.optima);
        self.spread = other.spread;
    }

    pub fn optima(&self, model: &TraitModel) -> impl Iterator<Item = &[f64]> + use<'_> {
        self.optima.chunks_exact(model.n_traits())
    }

    /// One trait's mean optimum.
    pub fn centre(&self, model: &TraitModel, column: usize) -> f64 {
        self.optima(model).map(|optimum| optimum[column]).sum::<f64>() / model.n_states() as f64
    }

    pub fn mean_rate(&self) -> f64 {
        self.rates.iter().sum::<f64>() / self.rates.len().max(1) as f64
    }
}

#[derive(Clone, Debug)]
pub struct PullModel {
    pub n_rates: usize,
    pub optima_differ: bool,
    pub stationary_root: bool,
    pub log_rate_mean: f64,
    pub log_rate_sd: f64,
    pub most_rate: f64,
    /// Trait by trait, the mean and sd of every optimum's own prior. Without them the optima are
    /// normal about a centre that has a flat prior.
    pub optimum_priors: Option<Vec<[f64; 2]>>,
    pub spread_mean: f64,
    /// The mean distance from the root of a tip, and the mean age of a fork.
    pub height: f64,
    fork_age: f64,
    root_slack: f64,
}

impl PullModel {
    /// None under Brownian motion.
    pub fn new(spec: &Spec, scales: &Scales, tips: &Tips, tree: &Tree) -> Result<Option<Self>> {
        let (structure, priors) = (&spec.structure, &spec.priors);
        let n_rates = match structure.pull {
            PullKind::None => return Ok(None),
            PullKind::Shared => 1,
            PullKind::ByState => spec.data.state_names.len(),
        };
        let depths = tree.depths();
        let (at_tips, at_forks) = depths.split_at(tree.n_tips());
        let deepest = at_tips.iter().copied().fold(0.0, f64::max);
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let (median, log_rate_sd) = (priors.half_life[0] * scales.height(spec, tree), priors.half_life[1]);
        let has_tip_at_root = at_tips.iter().zip(&tips.has_data).any(|(&depth, &has)| depth == 0.0 && has);
        let scaled = |[mean, sd]: [f64; 2]| {
            tips.units.iter().map(|unit| [(mean - unit.centre) / unit.scale, sd / unit.scale]).collect()
        };
        let model = Self {
            n_rates,
            optima_differ: !structure.shared_optimum,
            stationary_root: structure.stationary_root,
            log_rate_mean: (LN_2 / median).ln(),
            log_rate_sd,
            most_rate: MOST_PULL / deepest,
            optimum_priors: priors.optimum.map(scaled),
            spread_mean: priors.optimum_sd,
            height: mean(at_tips),
            fork_age: deepest - mean(at_forks),
            root_slack: if has_tip_at_root { ROOT_SLACK * deepest } else { 0.0 },
        };
        if model.log_rate_mean > model.most_rate.ln() + log_rate_sd {
            return Err(Error::new(
                "limit",
                format!(
                    "The prior expects a half-life of {:.2e}, and this tree's limit is {:.2e}.",
                    median,
                    LN_2 / model.most_rate
                ),
                "Raise the median in `half_life` of the priors. So strong a pull leaves only noise.",
            ));
        }
        Ok(Some(model))
    }

    /// The length of the branch whose variance the root has.
    pub fn root_span(&self, rate: f64) -> f64 {
        if self.stationary_root { 0.5 / rate } else { self.root_slack }
    }

    /// Roughly the log of how many times a pull shrinks a typical contrast's variance.
    pub fn log_shrinkage(&self, rate: f64) -> f64 {
        (2.0 * self.fork_age * rate).ln_1p()
    }

    /// Whether [`Pull::spread`] is a parameter.
    pub fn has_spread(&self) -> bool {
        self.optima_differ && self.optimum_priors.is_none()
    }

    /// The density of a log rate, without its constant.
    pub fn log_prior(&self, log_rate: f64) -> f64 {
        -0.5 * ((log_rate - self.log_rate_mean) / self.log_rate_sd).powi(2)
    }

    /// A flat centre is drawn from the standard normal that stands in for it in a heated chain.
    pub fn draw(&self, n_states: usize, n_traits: usize, rng: &mut Rng) -> Pull {
        let mut rate = || loop {
            let rate = (self.log_rate_mean + self.log_rate_sd * rng.normal()).exp();
            if rate < self.most_rate {
                return rate;
            }
        };
        let rates = (0..self.n_rates).map(|_| rate()).collect();
        let spread = if self.has_spread() { self.spread_mean * rng.exponential() } else { 0.0 };
        let mut optima = vec![0.0; n_states * n_traits];
        for column in 0..n_traits {
            let scores: Vec<f64> = (0..n_states).map(|_| rng.normal()).collect();
            let (centre, mean_score) = (rng.normal(), scores.iter().sum::<f64>() / n_states as f64);
            for (state, &score) in scores.iter().enumerate() {
                optima[state * n_traits + column] =
                    match self.optimum_priors.as_ref().map(|each| each[column]) {
                        Some([mean, sd]) => mean + sd * if self.optima_differ { score } else { centre },
                        None => centre + spread * (score - mean_score),
                    };
            }
        }
        Pull { rates, optima, spread }
    }
}
