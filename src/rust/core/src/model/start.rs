//! Where a chain begins.

use super::TraitModel;
use super::covariance::Covariance;
use super::history::{Generator, History};
use super::likelihood::{Kernel, OrnsteinUhlenbeck};
use super::moves::{AnyMove, BLIND_SWEEPS, Chain, Move, Survey, TipValues, match_covariance};
use super::rates::Background;
use super::sampler::{Tuning, Workspace};
use super::spec::Priors;
use super::state::{Noise, State};
use super::state_rates::StateRates;
use crate::numerics::{Draw, Rng};
use crate::run::Sweep;
use crate::tree::Tree;
use crate::with_kernel;

impl TraitModel {
    /// Every parameter from `priors`, and a history run forward without regard to the tips.
    pub fn draw_from(&self, priors: &Priors, tree: &Tree, rng: &mut Rng) -> State {
        let (process, n_traits) = (self.process.draw(Generator::speed_limit(tree), rng), self.n_traits());
        State {
            history: self
                .painted
                .clone()
                .unwrap_or_else(|| History::simulate(tree, &self.process.generator(&process), rng)),
            process,
            state_rates: StateRates::product(
                self.process
                    .each
                    .iter()
                    .map(|each| StateRates::draw(each.n_states, self.structure.state_effect, priors, rng)),
            ),
            background: Background {
                mean: self.draw_mean(rng),
                factors: self.factors.draw(priors, tree, rng),
            },
            covariance: Covariance::draw(n_traits, self.structure.correlated, priors, rng),
            departures: self.draw_departures(rng),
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
        if let Some(departures) = &self.departures {
            // They start small, so a kernel that ignores them finds the traits' scale.
            state.departures.set_spread(0.05 + 0.2 * state.departures.spread.min(2.0));
            state.departures.drift.spread =
                departures.drift_mean.map_or(0.0, |mean| mean * 0.2 * rng.uniform());
            self.with_chain::<OrnsteinUhlenbeck, _>((tree, &mut state), (1.0, rng), match_data);
        } else {
            with_kernel!(self, K => self.with_chain::<K, _>((tree, &mut state), (1.0, rng), match_data));
        }
        state
    }

    /// Moves chains to the modes that a survey finds, and gives them the means to cross between
    /// those. Unless a valley could trap them, every other chain keeps its independent start.
    pub fn spread_over_modes(
        &self,
        tree: &Tree,
        chains: &mut [(&mut State, &mut Tuning)],
        heated: bool,
        rng: &mut Rng,
    ) {
        let Some(survey) = self.survey(tree, heated, rng) else { return };
        chains.iter_mut().for_each(|(_, tuning)| tuning.crossing.umbrellas.clone_from(&survey.umbrellas));
        let moved = chains.iter_mut().enumerate().filter(|(index, _)| survey.has_valley || index % 2 == 1);
        for ((_, (state, tuning)), start) in moved.zip(survey.starts.iter().cycle()) {
            state.clone_from(start);
            for each in &mut tuning.moves {
                if let AnyMove::HistoryMove(history) = each {
                    history.starts_fitted = true;
                }
            }
        }
    }

    fn survey(&self, tree: &Tree, heated: bool, rng: &mut Rng) -> Option<Survey> {
        if !Survey::suits(self) {
            return None;
        }
        let (mut state, mut tuning) = (self.start(tree, rng), Tuning::new(self));
        let mut work = Workspace::new(self, tree, &state);
        for number in 0..BLIND_SWEEPS {
            self.sweep(
                tree,
                &mut state,
                &mut tuning,
                &mut work,
                &mut Sweep { rng, power: 1.0, tuning: true, number },
            );
        }
        with_kernel!(self, K => self.with_chain::<K, _>((tree, &mut state), (1.0, rng), |chain| {
            chain.approximation.clone_from(&tuning.approximation);
            Survey::make(&mut tuning.moves, chain, heated)
        }))
    }
}

fn match_data<K: Kernel>(chain: &mut Chain<K>) {
    if !chain.model.structure.is_painted() {
        chain.transitions.prune(chain.tree);
        chain.transitions.draw_history(
            chain.tree,
            &mut chain.likelihood.state_mut().history,
            chain.sweep.rng,
        );
    }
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
