//! Other states near the root, which moves of one node at a time reach only slowly.

use super::Absorption;
use crate::model::history::StateSet;
use crate::model::{likelihood::Kernel, moves::Chain, state::Proposal};
use crate::numerics::Draw;
use rand::Rng as _;

/// Under a pull, draws the states of the nodes within a random distance of the root, given the others.
/// If any has changed, returns the log ratio but for the traits.
pub fn propose_near_root<K: Kernel>(
    chain: &mut Chain<K>,
    proposal: &mut Proposal,
    depths: &mut Vec<f64>,
) -> Option<f64> {
    let (model, tree, state, rng) =
        (chain.model, chain.tree, chain.likelihood.state(), &mut *chain.sweep.rng);
    let reach = chain.model.pull.as_ref()?.height * rng.uniform();
    let (bridges, root, node_states) = chain.transitions.bridges(tree);
    depths.resize(tree.n_nodes(), 0.0);
    depths[tree.root()] = 0.0;
    tree.branches_downward().for_each(|(node, parent)| depths[node] = depths[parent] + tree.lengths[node]);
    let allowed =
        |node: usize| if depths[node] <= reach { StateSet::MAX } else { 1 << state.history.states[node] };
    if !node_states.prune_among(tree, &bridges.chances, root, allowed).is_finite() {
        return None;
    }
    proposal.begin(state);
    let mut scores = Absorption::of(model, state, chain.sweep.power)
        .map(|each| (each, std::mem::take(&mut proposal.background.factors[each.place].scores)));
    let (history, mut log_ratio) = (proposal.new_history(state), 0.0);
    node_states.draw(tree, &bridges.chances, root, &mut history.states, rng);
    if history.states == state.history.states {
        return None;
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
    if let Some((absorption, scores)) = scores {
        proposal.background.factors[absorption.place].scores = scores;
    }
    Some(log_ratio)
}
