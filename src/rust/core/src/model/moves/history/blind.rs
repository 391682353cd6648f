//! Histories that are drawn without looking at the traits, which then judge them.

use super::Absorption;
use crate::model::history::{Process, StateSet};
use crate::model::likelihood::Kernel;
use crate::model::moves::Chain;
use crate::model::state::Proposal;
use crate::numerics::steps::{StepSize, Tally};
use crate::numerics::Draw;
use rand::RngCore;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blind {
    /// For all transition rates together, and for one.
    pub steps: [StepSize; 2],
    pub near_root: Tally,
    /// The share of whole histories that the traits accepted late in warm-up.
    acceptance: f64,
    #[serde(skip)]
    buffers: Buffers,
}

#[derive(Clone, Debug, Default)]
struct Buffers {
    proposal: Proposal,
    processes: Vec<Process>,
    depths: Vec<f64>,
}

impl Default for Blind {
    fn default() -> Self {
        Self {
            steps: [StepSize::new(0.8), StepSize::new(1.0)],
            near_root: Tally::default(),
            acceptance: 1.0,
            buffers: Buffers::default(),
        }
    }
}

impl Blind {
    /// On a large tree the traits refuse nearly every whole history.
    pub fn is_promising<K: Kernel>(&self, chain: &Chain<K>) -> bool {
        chain.sweep.tuning || self.acceptance > 0.05
    }

    /// Moves a transition rate with the history summed out, and draws a whole history. Unless the
    /// traits `judge` the pair, it is exact only where they do not see the history.
    pub fn redraw_all<K: Kernel>(&mut self, chain: &mut Chain<K>, judge: bool) {
        let (joint, tree, Buffers { proposal, processes, .. }) =
            (&chain.model.process, chain.tree, &mut self.buffers);
        let (present, transitions, rng) =
            (&chain.likelihood.state().process, &mut *chain.transitions, &mut *chain.sweep.rng);
        processes.clone_from(present);
        let character = if joint.each.len() > 1 { rng.index(joint.each.len()) } else { 0 };
        let (model, process) = (&joint.each[character], &mut processes[character]);
        let before = model.log_prior(process) + transitions.prune(tree);
        let one_group = process.free && rng.coin();
        let step = &mut self.steps[usize::from(one_group)];
        let factor = step.offset(rng).exp();
        let first = if one_group { rng.index(model.n_groups) } else { 0 };
        process.rates[first..if one_group { first + 1 } else { model.n_groups }]
            .iter_mut()
            .for_each(|rate| *rate *= factor);
        let log_prior = model.log_prior(process);
        transitions.set_process(joint, processes);
        if !step.decide(log_prior + transitions.prune(tree) - before, chain.sweep.tuning, rng) {
            processes.clone_from(present);
            transitions.set_process(joint, processes);
            transitions.prune(tree);
        }
        let accepted = if judge {
            proposal.begin(chain.likelihood.state());
            transitions.draw_history(tree, proposal.new_history(chain.likelihood.state()), rng);
            chain.offer(proposal, 0.0)
        } else {
            transitions.draw_history(tree, &mut chain.likelihood.rates_mut().0.history, rng);
            true
        };
        if judge && chain.sweep.tuning {
            self.acceptance += 0.05 * (f64::from(u8::from(accepted)) - self.acceptance);
        }
        let present = chain.likelihood.process_mut().0;
        if accepted {
            present.swap_with_slice(processes);
        } else {
            chain.transitions.set_process(joint, present);
        }
    }

    /// Draws the states of the nodes within a random distance of the root, given the others. A new
    /// state at the root would move every tip, so the optima shift to hold the tips where they are.
    pub fn redraw_near_root<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let (model, tree, state, rng) =
            (chain.model, chain.tree, chain.likelihood.state(), &mut *chain.sweep.rng);
        let (Some(pull), Buffers { proposal, depths, .. }) = (&model.pull, &mut self.buffers) else {
            return;
        };
        let reach = pull.height * rng.uniform().powi(2);
        let (bridges, root, node_states) = chain.transitions.bridges(tree);
        depths.resize(tree.n_nodes(), 0.0);
        depths[tree.root()] = 0.0;
        tree.branches_downward()
            .for_each(|(node, parent)| depths[node] = depths[parent] + tree.lengths[node]);
        let allowed =
            |node: usize| if depths[node] <= reach { StateSet::MAX } else { 1 << state.history.states[node] };
        if !node_states.prune_among(tree, &bridges.chances, root, allowed).is_finite() {
            return;
        }
        proposal.begin(state);
        let mut scores = Absorption::of(model, state, chain.sweep.power)
            .map(|each| (each, std::mem::take(&mut proposal.background.factors[each.place].scores)));
        let (history, mut log_ratio) = (proposal.new_history(state), 0.0);
        node_states.draw(tree, &bridges.chances, root, &mut history.states, rng);
        if history.states == state.history.states {
            return;
        }
        for node in 0..tree.n_nodes() {
            let ends = history.ends(tree, node);
            if ends == state.history.ends(tree, node) {
                continue;
            }
            bridges.draw(node, ends, rng.next_u64(), &mut history.paths[node]);
            if let Some((absorption, scores)) = &mut scores {
                let rates = &state.state_rates.rates;
                let (shift, log_prior_ratio) = absorption.shift(
                    scores[node],
                    (history.average(node, rates) / state.history.average(node, rates)).ln(),
                );
                scores[node] += shift;
                log_ratio += log_prior_ratio;
            }
        }
        let [old, new] = [state.history.state(tree.root()), history.state(tree.root())]
            .map(|root| &state.pull.optima[root * model.n_traits()..]);
        if let Some((absorption, scores)) = scores {
            proposal.background.factors[absorption.place].scores = scores;
        }
        let memory = (-state.pull.mean_rate() * pull.height).exp();
        for optimum in proposal.pull.optima.chunks_exact_mut(model.n_traits()) {
            optimum
                .iter_mut()
                .zip(old.iter().zip(new))
                .for_each(|(optimum, (old, new))| *optimum += memory * (old - new));
        }
        let log_prior = |each| pull.log_prior_of_centre(model, each, chain.sweep.power);
        log_ratio += log_prior(&proposal.pull) - log_prior(&state.pull);
        self.near_root.count(chain.offer(proposal, log_ratio));
    }
}
