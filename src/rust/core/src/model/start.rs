//! Where a chain begins.

use super::covariance::Covariance;
use super::history::{Generator, History};
use super::likelihood::Kernel;
use super::moves::{match_covariance, Chain, Move, TipValues};
use super::rates::Background;
use super::spec::Priors;
use super::state::{Noise, State};
use super::state_rates::StateRates;
use super::TraitModel;
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use crate::with_kernel;

impl TraitModel {
    /// Every parameter from `priors`, and a history run forward without regard to the tips.
    pub fn draw_from(&self, priors: &Priors, tree: &Tree, rng: &mut Rng) -> State {
        let (process, n_traits) = (self.process.draw(Generator::speed_limit(tree), rng), self.n_traits());
        State {
            history: History::simulate(tree, &self.process.generator(&process), rng),
            process,
            state_rates: StateRates::draw(self.n_states(), self.structure.state_effect, priors, rng),
            background: Background {
                mean: self.draw_mean(rng),
                factors: self.factors.draw(priors, tree, rng),
            },
            covariance: Covariance::draw(n_traits, self.structure.correlated, priors, rng),
            latent: self.tips.first_guess(priors.specimen_variance),
            pull: self
                .pull
                .as_ref()
                .map(|pull| pull.draw(self.n_states(), n_traits, rng))
                .unwrap_or_default(),
            noise: if self.structure.noise { self.draw_noise(rng) } else { Noise::default() },
            slopes: (0..self.covariates.len() * n_traits)
                .map(|cell| self.flat_prior_sd(cell % n_traits) * rng.normal())
                .collect(),
        }
    }

    fn draw_noise(&self, rng: &mut Rng) -> Noise {
        let sds: Vec<f64> = (0..self.n_traits()).map(|_| self.priors.noise_sd * rng.exponential()).collect();
        let true_values =
            self.tips.values.iter().zip(sds.iter().cycle()).map(|(value, sd)| value + sd * rng.normal());
        Noise { true_values: true_values.collect(), sds }
    }

    /// A draw from the prior, made to agree with the tip states and roughly with the traits' scale.
    pub fn start(&self, tree: &Tree, rng: &mut Rng) -> State {
        // Very diffuse priors would start some rates at numerical zero.
        let priors = Priors {
            state_concentration: self.priors.state_concentration.max(1.0),
            trait_concentration: self.priors.trait_concentration.max(1.0),
            correlation_concentration: self.priors.correlation_concentration.max(1.0),
            ..self.priors.clone()
        };
        let mut state = self.draw_from(&priors, tree, rng);
        let height = tree.depths().into_iter().fold(0.0, f64::max);
        for ((values, factor), mean) in
            state.background.factors.iter_mut().zip(&self.factors.each).zip(&self.factors.spread_scales)
        {
            values.spread =
                (values.spread + 0.2 * mean).min(2.0 * height.powf(factor.spread_prior(&priors).1));
        }
        if !self.structure.prior_only {
            // The first sweep draws these, and in the data's units their priors may be far off.
            state.pull.optima.iter_mut().chain(&mut state.slopes).for_each(|coefficient| *coefficient = 0.0);
            state
                .noise
                .true_values
                .iter_mut()
                .zip(&self.tips.values)
                .for_each(|(true_value, &value)| *true_value = value);
        }
        with_kernel!(self, K => self.with_chain::<K, _>((tree, &mut state), (1.0, rng), match_data));
        state
    }
}

fn match_data<K: Kernel>(chain: &mut Chain<K>) {
    chain.transitions.prune(chain.tree);
    chain.transitions.draw_history(chain.tree, &mut chain.likelihood.state_mut().history, chain.sweep.rng);
    if chain.model.structure.prior_only {
        return;
    }
    chain.likelihood.keep_true_values();
    match_covariance(chain);
    if let Some(mut tips) = TipValues::new(chain.model) {
        tips.update(chain);
    }
    match_covariance(chain);
}
