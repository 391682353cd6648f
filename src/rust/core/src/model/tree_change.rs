//! The history and the branch rates on a proposed tree.
//!
//! The background's scores stay with their node numbers. A branch that only changes length keeps its
//! path, stretched. Where the topology changes, paths are drawn again, with the states of the
//! nodes that moved summed out.

use super::history::{Generator, Transitions, segments};
use super::{TraitModel, sampler::Workspace, state::State};
use crate::numerics::Rng;
use crate::tree::Tree;
use rand::Rng as _;

/// Whether the path above `node` is drawn again. Exchanging the trees gives the same answer.
fn is_rewired(node: usize, old: &Tree, new: &Tree) -> bool {
    let parent = old.parent(node);
    parent != new.parent(node)
        || (node != parent
            && old.parent(parent) != new.parent(parent)
            && old.sibling(node) != new.sibling(node))
}

impl TraitModel {
    /// The log acceptance ratio of everything in this model, for a move from `old` to `new`. Follow
    /// it with [`TraitModel::accept_tree`] if the move is accepted; a refusal needs nothing.
    pub fn propose_tree(
        &self,
        [old, new]: [&Tree; 2],
        state: &mut State,
        Workspace { cache, transitions, proposal }: &mut Workspace,
        power: f64,
        rng: &mut Rng,
    ) -> f64 {
        if transitions.generator().fastest_exit() > Generator::speed_limit(new) {
            return f64::NEG_INFINITY;
        }
        proposal.begin(state);
        for factor in proposal.background.factors.iter_mut().filter(|factor| !factor.scores.is_empty()) {
            factor.scores.swap(old.root(), new.root());
        }
        let mut log_ratio = stretch_log_ratio([old, new], state, transitions.generator());
        if (0..old.n_nodes()).any(|node| old.parent(node) != new.parent(node)) {
            log_ratio -= weigh_rewired([old, new], old, state, transitions);
            log_ratio += weigh_rewired([old, new], new, state, transitions);
            if !log_ratio.is_finite() {
                return f64::NEG_INFINITY;
            }
            let (history, (bridges, generator, node_states)) =
                (proposal.new_history(state), transitions.bridges_mut());
            node_states.draw(new, &bridges.chances, &generator.root, &mut history.states, rng);
            for node in (0..new.n_nodes()).filter(|&node| is_rewired(node, old, new)) {
                bridges.draw(node, history.ends(new, node), rng.next_u64(), &mut history.paths[node]);
            }
        }
        let power = self.heat(power);
        log_ratio + power * cache.log_ratio_on((self, old, state, power), new, proposal)
    }

    /// Takes the proposal that was made last, which was for `tree`.
    pub fn accept_tree(&self, tree: &Tree, state: &mut State, work: &mut Workspace, power: f64) {
        work.cache.accept((self, tree, state, self.heat(power)), &mut work.proposal);
    }

    /// Readies the workspace for a sweep, after moves of the tree.
    pub fn settle_on(&self, tree: &Tree, state: &mut State, work: &mut Workspace, power: f64) {
        work.transitions.set_process(&self.process, &state.process);
        work.transitions.exposure.measure(&self.process, tree, &state.history);
        work.cache.refresh((self, tree, state, self.heat(power)));
    }
}

/// The change in the density of the paths that are kept, their times being fractions of a branch.
fn stretch_log_ratio([old, new]: [&Tree; 2], state: &State, generator: &Generator) -> f64 {
    let stretched = (0..old.n_nodes())
        .filter(|&node| old.lengths[node] != new.lengths[node] && !is_rewired(node, old, new));
    let log_ratio = |node: usize| {
        let path = &state.history.paths[node];
        let exit: f64 = segments(path, state.history.states[node])
            .map(|(state, from, to)| generator.exits[state] * (to - from))
            .sum();
        let jumps = if path.is_empty() {
            0.0
        } else {
            path.len() as f64 * (new.lengths[node] / old.lengths[node]).ln()
        };
        jumps - exit * (new.lengths[node] - old.lengths[node])
    };
    stretched.map(log_ratio).sum()
}

/// The log probability, on `tree`, of the states around the rewired branches. Every other branch
/// is given a weight of one for its present ends and of zero for the rest.
fn weigh_rewired([old, new]: [&Tree; 2], tree: &Tree, state: &State, transitions: &mut Transitions) -> f64 {
    let (bridges, generator, node_states) = transitions.bridges_mut();
    bridges.prepare_some(generator, tree, (0..tree.n_nodes()).filter(|&node| is_rewired(node, old, new)));
    for node in (0..tree.n_nodes()).filter(|&node| !is_rewired(node, old, new)) {
        let ([from, to], weights) = (state.history.ends(old, node), bridges.chances.row_mut(node));
        weights.fill(0.0);
        weights[from * generator.root.len() + to] = 1.0;
    }
    node_states.prune(tree, &bridges.chances, &generator.root)
}
