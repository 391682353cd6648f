//! What a chain keeps at hand about its Markov process.

use super::{Bridges, Exposures, Generator, History, JointProcess, NodeStates, Process, StateSet};
use crate::numerics::Rng;
use crate::tree::Tree;
use rand::Rng as _;

pub struct Transitions {
    generator: Generator,
    bridges: Bridges,
    bridges_are_current: bool,
    node_states: NodeStates,
    /// Of the history, from the move of the transition rates to the end of the sweep.
    pub exposure: Exposures,
}

impl Transitions {
    /// `tips` holds the states that each tip may be in, one bit a state.
    pub fn new(model: &JointProcess, tips: &[StateSet], process: &[Process]) -> Self {
        Self {
            generator: model.generator(process),
            bridges: Bridges::new(2 * tips.len() - 1, model.n_states, &model.hops()),
            bridges_are_current: false,
            node_states: NodeStates::new(tips, model.n_states),
            exposure: Exposures::default(),
        }
    }

    pub fn set_process(&mut self, model: &JointProcess, process: &[Process]) {
        model.fill(process, &mut self.generator);
        self.bridges_are_current = false;
    }

    pub fn generator(&self) -> &Generator {
        &self.generator
    }

    /// With the root's frequencies.
    pub fn bridges(&mut self, tree: &Tree) -> (&Bridges, &[f64], &mut NodeStates) {
        if !std::mem::replace(&mut self.bridges_are_current, true) {
            self.bridges.prepare(&self.generator, tree);
        }
        (&self.bridges, &self.generator.root, &mut self.node_states)
    }

    /// For a caller that prepares them itself, on another tree.
    pub fn bridges_mut(&mut self) -> (&mut Bridges, &Generator, &mut NodeStates) {
        self.bridges_are_current = false;
        (&mut self.bridges, &self.generator, &mut self.node_states)
    }

    /// The log probability of the tips' states; minus infinity outside the prior's support.
    pub fn prune(&mut self, tree: &Tree) -> f64 {
        if self.generator.fastest_exit() > Generator::speed_limit(tree) {
            return f64::NEG_INFINITY;
        }
        let (bridges, root, node_states) = self.bridges(tree);
        node_states.prune(tree, &bridges.chances, root)
    }

    /// Draws a history given the tips alone, after [`Transitions::prune`].
    pub fn draw_history(&mut self, tree: &Tree, history: &mut History, rng: &mut Rng) {
        let (bridges, root, node_states) = self.bridges(tree);
        node_states.draw(tree, &bridges.chances, root, &mut history.states, rng);
        for node in 0..tree.n_nodes() {
            bridges.draw(node, history.ends(tree, node), rng.next_u64(), &mut history.paths[node]);
        }
    }
}
