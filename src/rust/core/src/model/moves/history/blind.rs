//! Histories that are drawn without looking at the traits, which then judge them.

use crate::model::history::Process;
use crate::model::likelihood::Kernel;
use crate::model::moves::Chain;
use crate::model::state::Proposal;
use crate::numerics::Draw;
use crate::numerics::steps::StepSize;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blind {
    /// For all transition rates together, and for one.
    pub steps: [StepSize; 2],
    /// The share of whole histories that the traits accepted late in warm-up.
    acceptance: f64,
    #[serde(skip)]
    buffers: Buffers,
}

#[derive(Clone, Debug, Default)]
struct Buffers {
    proposal: Proposal,
    processes: Vec<Process>,
}

impl Default for Blind {
    fn default() -> Self {
        Self { steps: [StepSize::new(0.8), StepSize::new(1.0)], acceptance: 1.0, buffers: Buffers::default() }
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
}
