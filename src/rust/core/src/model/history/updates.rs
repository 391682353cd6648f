//! The updates of the history and its process, and when each is worth running.

use super::process_updates::Conditional;
use super::redraw::{Fit, Redraw};
use super::{Bridges, Generator, History, NodeStates};
use crate::model::brownian::is_vague;
use crate::model::sampler::{Sampler, Workspace};
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use rand::RngCore;

/// Warm-up begins with histories that ignore the traits. A history fitted to the starting rates
/// could lock them in place, in a mode of no weight that the chain would never leave.
const BLIND_SWEEPS: u64 = 24;

const STRONG_EVIDENCE: f64 = 10.0;

impl History {
    /// Draws a history given the tips alone, after `node_states` has pruned `bridges.chances`.
    pub fn draw_given_tips(
        &mut self,
        tree: &Tree,
        bridges: &Bridges,
        node_states: &NodeStates,
        root: &[f64],
        rng: &mut Rng,
    ) {
        node_states.draw(tree, &bridges.chances, root, &mut self.states, rng);
        for node in 0..tree.n_nodes() {
            let ends = [self.state(tree.parent(node)), self.state(node)];
            bridges.draw(node, ends, rng.next_u64(), &mut self.paths[node]);
        }
    }
}

impl Sampler<'_> {
    /// The choices here look only at parameters that these updates leave alone.
    pub fn update_history(&mut self) {
        self.work.bridges.prepare(&self.work.generator, self.tree);
        if self.sweep.tuning && self.sweep.number < BLIND_SWEEPS {
            let power = std::mem::replace(&mut self.sweep.power, 0.0);
            self.redraw_history_blind();
            self.sweep.power = power;
        } else if self.sweep.power == 0.0 || !self.state.state_rates.differ() {
            self.redraw_history_blind();
        } else if self.background_absorbs_history() {
            self.redraw_history_holding_variances();
            if self.sweep.number % 8 == 0 {
                self.update_history_locally();
            }
        } else {
            // Strong evidence ties short branches to the trait changes that were drawn for them,
            // so then the moves that integrate those out do most of the work.
            let strong = self.evidence_is_strong();
            self.update_history_locally();
            if self.sweep.power < 1.0 {
                self.redraw_history_blind();
            } else if !strong || self.sweep.number % 4 == 0 {
                self.redraw_history_given_changes();
            }
        }
        self.update_process();
    }

    /// The log likelihood that a contrast gains, on average, by being in the fastest state when it
    /// is and not in the slowest.
    pub(super) fn evidence_of_state(&self) -> f64 {
        let rates = self.state.state_rates.rates.iter().copied();
        let ratio = rates.clone().fold(0.0, f64::max) / rates.fold(f64::INFINITY, f64::min);
        0.5 * self.sweep.power * self.model.n_traits() as f64 * (ratio - 1.0 - ratio.ln())
    }

    pub fn evidence_is_strong(&self) -> bool {
        self.evidence_of_state() > STRONG_EVIDENCE
    }

    /// Whether a branch's background rate has more room than its trait change leaves its variance.
    fn background_absorbs_history(&self) -> bool {
        let information = 0.5 * self.sweep.power * self.model.n_traits() as f64;
        self.model.background().log_rates_are_independent_normals()
            && self.state.background.spread.powi(2) * information > 1.0
    }

    fn redraw_history(
        work: &mut Workspace,
        tree: &Tree,
        state_rates: &[f64],
        history: &mut History,
        rng: &mut Rng,
    ) {
        let Workspace { bridges, generator, branches, node_states, candidates, fits, .. } = work;
        let redraw = Redraw {
            tree,
            bridges,
            root: &generator.root,
            state_rates,
            effects: &branches.effects,
            node_states,
            history,
        };
        candidates.redraw(redraw, |node| fits[node], rng);
    }

    /// Each background rate moves to keep its branch's variance, so the traits notice nothing.
    pub fn redraw_history_holding_variances(&mut self) {
        let (state, work) = (&mut *self.state, &mut *self.work);
        let per_spread = state.background.spread.recip();
        for ((fit, score), &length) in
            work.fits.iter_mut().zip(&state.background.effects).zip(&self.tree.lengths)
        {
            let per_spread = if length > 0.0 { per_spread } else { 0.0 };
            *fit =
                Fit { linear: score * per_spread, quadratic: -0.5 * per_spread * per_spread, inverse: 0.0 };
        }
        Self::redraw_history(work, self.tree, &state.state_rates.rates, &mut state.history, self.sweep.rng);
        for (node, (score, effect)) in
            state.background.effects.iter_mut().zip(&mut work.branches.effects).enumerate()
        {
            let before = std::mem::replace(effect, state.history.average(node, &state.state_rates.rates));
            if before != *effect && self.tree.lengths[node] > 0.0 {
                *score -= (*effect / before).ln() * per_spread;
            }
        }
    }

    /// Given a draw of the trait change on every branch. Only for the unheated likelihood.
    pub fn redraw_history_given_changes(&mut self) {
        self.prune();
        let (state, work) = (&mut *self.state, &mut *self.work);
        work.ancestors.draw(self.tree, &work.messages, &work.branches.variances, 1.0, self.sweep.rng);
        let linear = -0.5 * self.model.n_traits() as f64;
        for (node, fit) in work.fits.iter_mut().enumerate() {
            let informs = work.branches.variances[node] > 0.0 && !is_vague(work.messages.variances[node]);
            let inverse = -0.5 * work.ancestors.strains[node];
            *fit = if informs { Fit { linear, quadratic: 0.0, inverse } } else { Fit::default() };
        }
        Self::redraw_history(work, self.tree, &state.state_rates.rates, &mut state.history, self.sweep.rng);
        self.recompute_branches();
    }

    /// Moves a transition rate with the history summed out, draws a history without looking at
    /// the traits, and lets the traits judge the pair. Exact when the states' rates are equal.
    /// Leaves the bridges stale.
    pub fn redraw_history_blind(&mut self) {
        let (model, tree) = (&self.model.process, self.tree);
        let indifferent = self.sweep.power == 0.0 || !self.state.state_rates.differ();
        self.begin_trial();
        let (work, rng) = (&mut *self.work, &mut *self.sweep.rng);
        let log_density = |work: &mut Workspace| {
            model.log_prior(&work.trial.process)
                + work.node_states.prune(tree, &work.bridges.chances, &work.generator.root)
        };
        let prepare = |work: &mut Workspace| {
            model.fill(&work.trial.process, &mut work.generator);
            let allowed = work.generator.fastest_exit() <= Generator::speed_limit(tree);
            if allowed {
                work.bridges.prepare(&work.generator, tree);
            }
            allowed
        };
        work.trial.process.clone_from(&self.state.process);
        let before = log_density(work);
        let one_group = work.trial.process.free && rng.coin();
        let stride = &mut self.tuning.process_strides[usize::from(one_group)];
        let factor = stride.offset(rng).exp();
        let groups = if one_group { rng.index(model.n_groups) } else { 0 };
        let groups = groups..if one_group { groups + 1 } else { model.n_groups };
        work.trial.process.rates[groups].iter_mut().for_each(|rate| *rate *= factor);
        let after = if prepare(work) { log_density(work) } else { f64::NEG_INFINITY };
        if !stride.decide(after - before, self.sweep.tuning, rng) {
            work.trial.process.clone_from(&self.state.process);
            prepare(work);
            log_density(work);
        }
        work.trial.history.draw_given_tips(tree, &work.bridges, &work.node_states, &work.generator.root, rng);
        work.trial.history.effects(&self.state.state_rates.rates, &mut work.trial.branches.effects);
        let accepted = indifferent || {
            let log_ratio = self.trial_log_likelihood_ratio(tree);
            self.sweep.rng.accepts(log_ratio)
        };
        if accepted {
            std::mem::swap(&mut self.state.history, &mut self.work.trial.history);
            std::mem::swap(&mut self.state.process, &mut self.work.trial.process);
            if self.state.state_rates.differ() {
                self.recompute_branches();
            }
        }
        model.fill(&self.state.process, &mut self.work.generator);
    }

    pub fn update_process(&mut self) {
        let (model, work) = (&self.model.process, &mut *self.work);
        work.exposure.measure(model, self.tree, &self.state.history);
        let speed_limit = Generator::speed_limit(self.tree);
        let mut conditional =
            Conditional { model, exposure: &work.exposure, speed_limit, generator: &mut work.generator };
        conditional.update(
            &mut self.state.process,
            &mut work.trial.process,
            &mut self.tuning.process_jumps,
            self.sweep.rng,
        );
    }
}
