//! Carrying the history and the branch rates onto a proposed tree.
//!
//! Background effects stay with their node numbers. A branch that only changes length keeps its
//! path, stretched. Where the topology changes, paths are drawn again, with the states of the
//! nodes that moved summed out.

use super::history::{segments, Generator};
use super::sampler::{State, Workspace};
use super::TraitModel;
use crate::numerics::Rng;
use crate::tree::Tree;
use rand::RngCore;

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
        state: &State,
        work: &mut Workspace,
        power: f64,
        rng: &mut Rng,
    ) -> f64 {
        if work.generator.fastest_exit() > Generator::speed_limit(new) {
            return f64::NEG_INFINITY;
        }
        work.trial.history.copy_from(&state.history);
        let mut log_ratio = stretch_log_ratio([old, new], state, &work.generator);
        if (0..old.n_nodes()).any(|node| old.parent(node) != new.parent(node)) {
            log_ratio -= weigh_rewired([old, new], old, state, work);
            log_ratio += weigh_rewired([old, new], new, state, work);
            if !log_ratio.is_finite() {
                return f64::NEG_INFINITY;
            }
            let history = &mut work.trial.history;
            work.node_states.draw(new, &work.bridges.chances, &work.generator.root, &mut history.states, rng);
            for node in (0..new.n_nodes()).filter(|&node| is_rewired(node, old, new)) {
                let ends = [history.state(new.parent(node)), history.state(node)];
                work.bridges.draw(node, ends, rng.next_u64(), &mut history.paths[node]);
            }
        }

        let trial = &mut work.trial;
        trial.background.copy_from(&state.background);
        if !trial.background.effects.is_empty() {
            trial.background.effects.swap(old.root(), new.root());
        }
        trial.history.effects(&state.state_rates.rates, &mut trial.branches.effects);
        trial.branches.set_variances(self, new, &trial.background);
        trial.contrasts = work.messages.prune(new, &trial.branches.variances);
        work.messages_are_current = false;
        let present = work.contrasts.map_or(f64::NAN, |contrasts| contrasts.log_likelihood(self.n_traits()));
        let power = if self.structure.prior_only { 0.0 } else { power };
        log_ratio + power * (trial.contrasts.log_likelihood(self.n_traits()) - present)
    }

    /// Takes the proposal that was made last.
    pub fn accept_tree(&self, state: &mut State, work: &mut Workspace) {
        std::mem::swap(&mut state.history, &mut work.trial.history);
        std::mem::swap(&mut state.background, &mut work.trial.background);
        std::mem::swap(&mut work.branches, &mut work.trial.branches);
        work.contrasts = Some(work.trial.contrasts);
    }

    /// Readies the workspace for a sweep, after moves of the tree.
    pub fn settle_on(&self, tree: &Tree, state: &State, work: &mut Workspace) {
        work.exposure.measure(&self.process, tree, &state.history);
        work.refresh(self, tree, state);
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
fn weigh_rewired([old, new]: [&Tree; 2], tree: &Tree, state: &State, work: &mut Workspace) -> f64 {
    let (history, n_states) = (&state.history, work.generator.root.len());
    work.bridges.prepare_some(
        &work.generator,
        tree,
        (0..tree.n_nodes()).filter(|&node| is_rewired(node, old, new)),
    );
    for node in (0..tree.n_nodes()).filter(|&node| !is_rewired(node, old, new)) {
        let weights = work.bridges.chances.row_mut(node);
        weights.fill(0.0);
        weights[history.state(old.parent(node)) * n_states + history.state(node)] = 1.0;
    }
    work.node_states.prune(tree, &work.bridges.chances, &work.generator.root)
}
