//! The fewest transitions that explain the tips.

use super::StateSet;
use crate::tree::Tree;

/// The fewest transitions from each state to each other, row by row; infinite if there is no way.
pub fn hops(n_states: usize, allowed: impl Fn(usize, usize) -> bool) -> Vec<f64> {
    let direct = |from, to| match (from == to, allowed(from, to)) {
        (true, _) => 0.0,
        (false, true) => 1.0,
        (false, false) => f64::INFINITY,
    };
    let mut hops: Vec<f64> =
        (0..n_states * n_states).map(|cell| direct(cell / n_states, cell % n_states)).collect();
    for via in 0..n_states {
        for cell in 0..hops.len() {
            let (from, to) = (cell / n_states, cell % n_states);
            hops[cell] = hops[cell].min(hops[from * n_states + via] + hops[via * n_states + to]);
        }
    }
    hops
}

/// Sankoff's count, with no change allowed on a branch of no length. If no history is possible,
/// the error is the lowest node at which that shows.
pub fn parsimony_count(
    tree: &Tree,
    tips: &[StateSet],
    hops: &[f64],
    may_be_root: &[bool],
) -> Result<f64, usize> {
    let n_states = may_be_root.len();
    let mut costs = vec![0.0; tree.n_nodes() * n_states];
    for (cell, cost) in costs.iter_mut().enumerate().take(tips.len() * n_states) {
        *cost = if tips[cell / n_states] >> (cell % n_states) & 1 == 1 { 0.0 } else { f64::INFINITY };
    }
    for fork in tree.forks() {
        let [node, left, right] = fork.nodes();
        for from in 0..n_states {
            let cheapest = |child: usize| {
                let ends = if tree.lengths[child] > 0.0 { 0..n_states } else { from..from + 1 };
                ends.map(|to| hops[from * n_states + to] + costs[child * n_states + to])
                    .fold(f64::INFINITY, f64::min)
            };
            costs[node * n_states + from] = cheapest(left) + cheapest(right);
        }
        if costs[node * n_states..][..n_states].iter().all(|cost| cost.is_infinite()) {
            return Err(node);
        }
    }
    let at_root = costs[tree.root() * n_states..].iter().zip(may_be_root).filter(|&(_, &may)| may);
    let count = at_root.map(|(&cost, _)| cost).fold(f64::INFINITY, f64::min);
    if count.is_finite() { Ok(count) } else { Err(tree.root()) }
}
