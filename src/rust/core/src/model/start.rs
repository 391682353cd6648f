//! Where a chain begins.

use super::background::Background;
use super::covariance::Covariance;
use super::history::{Generator, History};
use super::sampler::{Sampler, State, Tuning, Workspace};
use super::spec::Priors;
use super::state_rates::StateRates;
use super::TraitModel;
use crate::numerics::{Draw, Rng};
use crate::run::Sweep;
use crate::tree::Tree;

impl TraitModel {
    /// Every parameter from `priors`, and a history run forward without regard to the tips.
    pub fn draw_from(&self, priors: &Priors, tree: &Tree, rng: &mut Rng) -> State {
        let process = self.process.draw(Generator::speed_limit(tree), rng);
        let [low, high] = priors.background_mean;
        State {
            history: History::simulate(tree, &self.process.generator(&process), rng),
            process,
            state_rates: StateRates::draw(self.n_states(), self.structure.state_effect, priors, rng),
            background: Background {
                mean: self.clamp_mean(low * (high / low).powf(rng.uniform())),
                spread: priors.background_sd * rng.exponential(),
                effects: self.background().draw_effects(priors, tree, rng),
            },
            covariance: Covariance::draw(self.n_traits(), self.structure.correlated, priors, rng),
            latent: self.tips.first_guess(priors.specimen_variance),
        }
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
        let widest = 2.0 * height.powf(self.background().spread_time_power().unwrap_or(0.0));
        state.background.spread = (state.background.spread + 0.2 * priors.background_sd).min(widest);
        let mut work = Workspace::new(self, tree, &state);
        work.bridges.prepare(&work.generator, tree);
        work.node_states.prune(tree, &work.bridges.chances, &work.generator.root);
        state.history.draw_given_tips(tree, &work.bridges, &work.node_states, &work.generator.root, rng);
        if self.structure.prior_only {
            return state;
        }
        let sweep = Sweep { rng, power: 1.0, tuning: false, number: 0 };
        let mut sampler = Sampler {
            model: self,
            tree,
            state: &mut state,
            tuning: &mut Tuning::new(self),
            work: &mut work,
            sweep,
        };
        sampler.match_scale_to_traits();
        sampler.update_latent_values();
        sampler.match_scale_to_traits();
        state
    }
}

impl Sampler<'_> {
    fn match_scale_to_traits(&mut self) {
        let model = self.model;
        self.work.refresh(model, self.tree, self.state);
        self.match_covariance_to_contrasts();
        self.work.refresh(model, self.tree, self.state);
        let misfit = self.prune().squares / (model.tips.contrasts() * model.n_traits() as f64);
        let mean = self.state.background.mean * misfit * (0.5 * self.sweep.rng.normal()).exp();
        if mean.is_normal() {
            self.state.background.mean = model.clamp_mean(mean);
        }
        self.work.refresh(model, self.tree, self.state);
    }
}
