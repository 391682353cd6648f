//! What a chain keeps at hand about its Markov process.

use super::{segments, Bridges, Generator, History, NodeStates, Process, ProcessModel, StateSet};
use crate::numerics::Rng;
use crate::tree::Tree;
use rand::RngCore;

pub struct Transitions {
    generator: Generator,
    bridges: Bridges,
    bridges_are_current: bool,
    node_states: NodeStates,
    /// Of the history, from the move of the transition rates to the end of the sweep.
    pub exposure: Exposure,
}

impl Transitions {
    /// `tips` holds the states that each tip may be in, one bit a state.
    pub fn new(model: &ProcessModel, tips: &[StateSet], process: &Process) -> Self {
        Self {
            generator: model.generator(process),
            bridges: Bridges::new(2 * tips.len() - 1, model.n_states, &model.hops()),
            bridges_are_current: false,
            node_states: NodeStates::new(tips, model.n_states),
            exposure: Exposure::default(),
        }
    }

    pub fn set_process(&mut self, model: &ProcessModel, process: &Process) {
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

/// What a history says about its process.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    /// Transitions in each group of rates, and the time during which they could have happened.
    pub counts: Vec<f64>,
    pub times: Vec<f64>,
    state_times: Vec<f64>,
    root_state: usize,
}

impl Exposure {
    pub fn measure(&mut self, model: &ProcessModel, tree: &Tree, history: &History) {
        let n = model.n_states;
        for (totals, count) in [
            (&mut self.counts, model.n_groups),
            (&mut self.times, model.n_groups),
            (&mut self.state_times, n),
        ] {
            totals.clear();
            totals.resize(count, 0.0);
        }
        self.root_state = history.state(tree.root());
        for ((path, &end), length) in history.paths.iter().zip(&history.states).zip(&tree.lengths) {
            if path.is_empty() {
                self.state_times[usize::from(end)] += length;
                continue;
            }
            let mut before = usize::from(path[0].state);
            for (state, from, to) in segments(path, end) {
                self.state_times[state] += length * (to - from);
                if let Some(group) = model.groups[before * n + state] {
                    self.counts[group] += 1.0;
                }
                before = state;
            }
        }
        for (row, time) in model.groups.chunks_exact(n).zip(&self.state_times) {
            row.iter().flatten().for_each(|&group| self.times[group] += time);
        }
    }

    pub fn n_transitions(&self) -> f64 {
        self.counts.iter().sum()
    }

    /// The time spent in each state.
    pub fn state_times(&self) -> &[f64] {
        &self.state_times
    }

    /// The log density of the history: root frequency, waiting times and jump rates.
    pub fn log_density(&self, process: &Process, generator: &Generator) -> f64 {
        let groups = process.rates.iter().zip(&self.counts).zip(&self.times);
        let along: f64 = groups.map(|((rate, count), time)| count * rate.ln() - time * rate).sum();
        along + generator.root[self.root_state].ln()
    }
}
