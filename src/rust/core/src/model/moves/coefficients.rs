//! The optima and the slopes as one block, after steps of the history near the root, the pull and
//! the optima's spread with that block integrated out. A weak pull toward distant optima looks much
//! like a strong one toward near ones, and only these steps go along that ridge.

use super::{Chain, Move, history::propose_near_root};
use crate::model::regression::{Design, Regression};
use crate::model::{TraitModel, likelihood::Kernel, pull::PullModel, rates::Role, state::Proposal};
use crate::numerics::Draw;
use crate::numerics::steps::{MirrorStep, StepSize, Tally};
use serde::{Deserialize, Serialize};

/// In the traits' units, beyond which the history near the root is slow to change.
const FAR_APART: f64 = 0.4;
/// The share of warm-up spent there that earns a second round of steps.
const OFTEN_APART: f64 = 0.3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coefficients {
    spread_step: MirrorStep,
    pull_steps: Vec<MirrorStep>,
    histories: Tally,
    pub(super) share_apart: f64,
    #[serde(skip)]
    depths: Vec<f64>,
    #[serde(skip)]
    design: Option<Box<Design>>,
    #[serde(skip)]
    proposal: Proposal,
}

/// A regression with the spread of its optima, and the log density of those two.
struct Marginal {
    regression: Regression,
    spread: f64,
    log_density: f64,
}

/// Of the log spread, if that is a parameter.
fn log_density(pull: &PullModel, regression: &Regression, spread: f64) -> f64 {
    regression.log_evidence(spread)
        + if pull.has_spread() { spread.ln() - spread / pull.spread_mean } else { 0.0 }
}

impl Move for Coefficients {
    fn new(model: &TraitModel) -> Option<Self> {
        (model.n_optima() + model.covariates.len() > 0).then(|| Self {
            spread_step: MirrorStep::new(StepSize::aiming_at(0.4, 0.7, 3.0)),
            pull_steps: vec![
                MirrorStep::new(StepSize::aiming_at(0.35, 0.5, 3.0));
                model
                    .pull
                    .as_ref()
                    .map_or(0, |pull| pull.n_rates + usize::from(pull.n_rates > 1))
            ],
            histories: Tally::default(),
            share_apart: 0.0,
            depths: Vec::new(),
            design: None,
            proposal: Proposal::default(),
        })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        self.draw_after(chain, |moves, chain, pull, marginal| {
            // Optima with priors of their own always count as far apart.
            for _ in 0..1 + usize::from(pull.has_spread() && moves.share_apart > OFTEN_APART) {
                moves.step_all(chain, pull, marginal);
            }
        });
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![
            ("spread of optima", self.spread_step.walk.tally),
            ("states near the root", self.histories),
            ("half-life", self.pull_steps.iter().map(|step| step.walk.tally).sum()),
        ]
    }
}

impl Coefficients {
    /// Takes the `steps` of a model with a pull, and then draws the coefficients.
    fn draw_after<K: Kernel>(
        &mut self,
        chain: &mut Chain<K>,
        steps: impl Fn(&mut Self, &mut Chain<K>, &PullModel, &mut Marginal),
    ) {
        let model = chain.model;
        chain.likelihood.condition_on_true_values(chain.sweep.rng);
        let (state, pruned) = chain.likelihood.pruned();
        let design = self.design.get_or_insert_with(|| Box::new(Design::new(model)));
        let Some(regression) = design.regress(model, chain.tree, state, pruned, chain.sweep.power) else {
            return;
        };
        let mut marginal = Marginal { regression, spread: 0.0, log_density: 0.0 };
        if let Some(pull) = &model.pull {
            marginal.spread =
                if pull.has_spread() { state.pull.spread } else { f64::from(pull.optima_differ) };
            marginal.log_density = log_density(pull, &marginal.regression, marginal.spread);
            steps(self, chain, pull, &mut marginal);
        }
        let Some(mut optima) = marginal.regression.draw(marginal.spread, chain.sweep.rng) else { return };
        let likelihood = &mut chain.likelihood;
        let state =
            if model.covariates.is_empty() { likelihood.rates_mut().0 } else { likelihood.state_mut() };
        (state.slopes, state.pull.optima) = (optima.split_off(state.pull.optima.len()), optima);
        if model.pull.as_ref().is_some_and(PullModel::has_spread) {
            state.pull.spread = marginal.spread;
        }
    }

    /// Without the steps of the spread, which would mend most of an error in these.
    #[cfg(test)]
    pub(super) fn update_pull_alone<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        self.draw_after(chain, |moves, chain, pull, marginal| {
            (0..8).for_each(|_| moves.step_pull(chain, pull, (0, false), marginal));
        });
    }

    fn step_all<K: Kernel>(&mut self, chain: &mut Chain<K>, pull: &PullModel, marginal: &mut Marginal) {
        if !chain.model.structure.is_painted() {
            // How far the states draw their species apart, which the history's steps leave as it is.
            let reach = -(-chain.likelihood.state().pull.mean_rate() * pull.height).exp_m1();
            let is_apart = marginal.spread * reach > FAR_APART;
            if let Some(weight) = chain.sweep.adaptation_weight() {
                self.share_apart += weight * (f64::from(u8::from(is_apart)) - self.share_apart);
            }
            (0..1 + 2 * usize::from(is_apart)).for_each(|_| self.step_history(chain, pull, marginal));
        }
        for mirrors in [false, true] {
            (0..self.pull_steps.len())
                .for_each(|index| self.step_pull(chain, pull, (index, mirrors), marginal));
            if pull.has_spread() {
                self.step_spread(chain, pull, mirrors, marginal);
            }
        }
    }

    fn step_spread<K: Kernel>(
        &mut self,
        chain: &mut Chain<K>,
        pull: &PullModel,
        mirrors: bool,
        marginal: &mut Marginal,
    ) {
        let offset = self.spread_step.offset(
            marginal.spread.ln(),
            mirrors,
            chain.sweep.adaptation_weight(),
            chain.sweep.rng,
        );
        let spread = marginal.spread * offset.exp();
        let proposed = log_density(pull, &marginal.regression, spread);
        if self.spread_step.decide(
            proposed - marginal.log_density,
            mirrors,
            chain.sweep.tuning,
            chain.sweep.rng,
        ) {
            (marginal.spread, marginal.log_density) = (spread, proposed);
        }
    }

    /// The background and the spread move too, so that the tips notice less. An `index` past the
    /// last pull steps the weakest, and adds as much to the others: a trend can undo just that.
    fn step_pull<K: Kernel>(
        &mut self,
        chain: &mut Chain<K>,
        pull: &PullModel,
        (index, mirrors): (usize, bool),
        marginal: &mut Marginal,
    ) {
        let (Self { proposal, pull_steps, .. }, state) = (&mut *self, chain.likelihood.state());
        proposal.begin(state);
        let (pulls, step) = (&state.pull.rates, &mut pull_steps[index]);
        let before =
            pulls.get(index).copied().unwrap_or_else(|| pulls.iter().copied().fold(f64::MAX, f64::min));
        let rate = before
            * step.offset(before.ln(), mirrors, chain.sweep.adaptation_weight(), chain.sweep.rng).exp();
        let (mut log_ratio, mut stretch) = (0.0, 1.0);
        for each in &mut proposal.pull.rates[if index < pulls.len() { index..index + 1 } else { 0..index }] {
            let moved = rate + (*each - before);
            log_ratio += if moved < pull.most_rate {
                pull.log_prior(moved.ln()) - pull.log_prior(each.ln())
            } else {
                f64::NEG_INFINITY
            };
            (stretch, *each) = (stretch * moved / *each, moved);
        }
        log_ratio += (rate / before).ln() - stretch.ln();
        let [old, new] = [&state.pull, &proposal.pull].map(|each| each.mean_rate());
        let (factors, background) = (&chain.model.factors, &mut proposal.background);
        if let Some(place) = factors.find(Role::Trend).filter(|_| chain.sweep.rng.coin()) {
            background.factors[place].spread -= 2.0 * (new - old);
            background.mean *= (2.0 * (new - old) * pull.height).exp();
        } else {
            background.mean *= (pull.log_shrinkage(new) - pull.log_shrinkage(old)).exp();
        }
        log_ratio += factors.trend_prior(background).0 - factors.trend_prior(&state.background).0;
        let spread = marginal.spread * if pull.has_spread() { (old / new).sqrt() } else { 1.0 };
        let (log_ratio, proposed) = self.weigh(chain, pull, (marginal, spread), log_ratio);
        if self.pull_steps[index].decide(log_ratio, mirrors, chain.sweep.tuning, chain.sweep.rng) {
            chain.likelihood.accept(&mut self.proposal);
            *marginal = proposed;
        }
    }

    /// Where the states' optima differ, another history near the root needs other optima.
    fn step_history<K: Kernel>(&mut self, chain: &mut Chain<K>, pull: &PullModel, marginal: &mut Marginal) {
        let Some(log_ratio) = propose_near_root(chain, &mut self.proposal, &mut self.depths) else { return };
        let (log_ratio, proposed) = self.weigh(chain, pull, (marginal, marginal.spread), log_ratio);
        let accepted = chain.sweep.rng.accepts(log_ratio);
        self.histories.count(accepted);
        if accepted {
            chain.likelihood.accept(&mut self.proposal);
            *marginal = proposed;
            chain.transitions.exposure.measure(
                &chain.model.process,
                chain.tree,
                &chain.likelihood.state().history,
            );
        }
    }

    /// Completes the log ratio of the proposal with another `spread`, with the coefficients integrated out.
    fn weigh<K: Kernel>(
        &mut self,
        chain: &mut Chain<K>,
        pull: &PullModel,
        (present, spread): (&Marginal, f64),
        mut log_ratio: f64,
    ) -> (f64, Marginal) {
        let mut proposed = Marginal { regression: present.regression.clone(), spread, log_density: f64::NAN };
        if log_ratio.is_finite() {
            log_ratio += chain.log_ratio(&self.proposal);
        }
        if let Some(design) = self.design.as_mut().filter(|_| log_ratio.is_finite()) {
            let paths = (self.proposal.history(chain.likelihood.state()), self.proposal.regimes());
            design.remeasure(&mut proposed.regression, chain.tree, paths, chain.likelihood.proposed());
            proposed.log_density = log_density(pull, &proposed.regression, spread);
            log_ratio += proposed.log_density - present.log_density;
        }
        (log_ratio, proposed)
    }
}
