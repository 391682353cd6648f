//! The discrete character's history: the state at every node and the path along every branch.

mod bridges;
mod exposure;
mod joint;
mod node_states;
mod painting;
mod parsimony;
mod process;
mod state_sets;
mod transitions;

pub use bridges::Bridges;
pub use exposure::{Exposure, Exposures};
pub use joint::JointProcess;
pub use node_states::NodeStates;
pub use painting::Painting;
pub use parsimony::{hops, parsimony_count};
pub use process::{Generator, Process, ProcessModel};
pub use state_sets::{MOST_STATES, StateSet, all_states, members, read_sets};
pub use transitions::Transitions;

use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

/// The time in `state` that a transition ends, `until` that fraction of the way down a branch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u8, f64)", into = "(u8, f64)")]
pub struct Stay {
    pub state: u8,
    pub until: f64,
}

impl From<(u8, f64)> for Stay {
    fn from((state, until): (u8, f64)) -> Self {
        Self { state, until }
    }
}

impl From<Stay> for (u8, f64) {
    fn from(stay: Stay) -> Self {
        (stay.state, stay.until)
    }
}

/// A branch's states in order, each with the fractions of the branch at which it begins and ends.
#[inline(always)]
pub fn segments(stays: &[Stay], end_state: u8) -> impl Iterator<Item = (usize, f64, f64)> {
    let mut from = 0.0;
    let stays = stays.iter().copied().chain([Stay { state: end_state, until: 1.0 }]);
    stays.map(move |stay| (usize::from(stay.state), std::mem::replace(&mut from, stay.until), stay.until))
}

#[inline(always)]
pub fn path_average(stays: &[Stay], end_state: u8, per_state: &[f64]) -> f64 {
    let (mut total, mut from) = (0.0, 0.0);
    for stay in stays {
        total += per_state[usize::from(stay.state)] * (stay.until - from);
        from = stay.until;
    }
    total + per_state[usize::from(end_state)] * (1.0 - from)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub states: Vec<u8>,
    /// For each branch, its stays but the last, which is in the state of the node below.
    pub paths: Vec<Vec<Stay>>,
}

impl History {
    pub fn blank(n_nodes: usize) -> Self {
        Self { states: vec![0; n_nodes], paths: vec![Vec::new(); n_nodes] }
    }

    /// Runs the process down the tree.
    pub fn simulate(tree: &Tree, generator: &Generator, rng: &mut Rng) -> Self {
        let mut history = Self::blank(tree.n_nodes());
        history.states[tree.root()] = rng.weighted(&generator.root) as u8;
        for (node, parent) in tree.branches_downward() {
            let (mut state, mut until) = (usize::from(history.states[parent]), 0.0);
            loop {
                until += rng.exponential() / (generator.exits[state] * tree.lengths[node]);
                if until.is_nan() || until >= 1.0 {
                    break;
                }
                history.paths[node].push(Stay { state: state as u8, until });
                state = rng.weighted(generator.rates_from(state));
            }
            history.states[node] = state as u8;
        }
        history
    }

    /// Copies `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.states.clone_from(&other.states);
        self.paths.clone_from(&other.paths);
    }

    #[inline(always)]
    pub fn state(&self, node: usize) -> usize {
        usize::from(self.states[node])
    }

    /// The mean of `per_state` along a branch.
    #[inline(always)]
    pub fn average(&self, node: usize, per_state: &[f64]) -> f64 {
        path_average(&self.paths[node], self.states[node], per_state)
    }

    /// The states at the top and the bottom of a branch.
    #[inline(always)]
    pub fn ends(&self, tree: &Tree, node: usize) -> [usize; 2] {
        [self.state(tree.parent(node)), self.state(node)]
    }
}
