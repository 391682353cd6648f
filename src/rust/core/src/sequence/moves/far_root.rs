//! Moving the root several branches at once, with every age following it.
//!
//! Under a relaxed clock, a long branch far from the usual root can also hold the root, with poor
//! places between the two. The distances between tips stay, so the sequences notice nothing.

use super::{Move, Mover, Proposal, TraitsOnTree};
use crate::numerics::Draw;
use crate::sequence::genealogy::Genealogy;

const MOST_STEPS: usize = 5;

impl<P: TraitsOnTree> Mover<'_, P> {
    pub(super) fn move_root_far(&mut self) {
        // The way back is a walk of the same length, and so as likely.
        let tree = &self.state.genealogy.tree;
        let mut walk = vec![tree.children(tree.root())[self.rng.index(2)]];
        for step in 0..=self.rng.index(MOST_STEPS) {
            if tree.is_tip(walk[step]) || self.work.pinned[walk[step]] {
                return;
            }
            walk.push(tree.children(walk[step])[self.rng.index(2)]);
        }
        let (path, target, left_behind) =
            (&walk[..walk.len() - 1], walk[walk.len() - 1], tree.sibling(walk[0]));
        let (first, last) = (path[0], path[path.len() - 1]);
        let (root, old_tempo) = self.save_all();
        let (genealogy, edit) = (&mut self.state.genealogy, &mut self.work.edit);

        // Each branch's rate, over the mean rate below it, stays with the branch.
        let heights = genetic_heights(genealogy);
        let Genealogy { tree, ages, distances } = genealogy;
        let mut paces: Vec<f64> =
            (0..root).map(|node| distances[node] / tree.lengths[node] * ages[node] / heights[node]).collect();
        let imbalance = distances[first]
            / distances[left_behind]
            / balancing_odds(distances[first] + distances[left_behind], heights[first], heights[left_behind]);
        let before = Measures::of(genealogy);

        let Genealogy { tree, distances, .. } = genealogy;
        edit.replace_child(tree, root, left_behind, target);
        edit.replace_child(tree, root, first, last);
        distances[left_behind] += distances[first];
        let first_pace = paces[first];
        for (step, &node) in path.iter().enumerate() {
            edit.replace_child(
                tree,
                node,
                walk[step + 1],
                if step == 0 { left_behind } else { path[step - 1] },
            );
            (distances[node], paces[node]) = (distances[walk[step + 1]], paces[walk[step + 1]]);
        }
        paces[last] = first_pace;
        edit.finish(genealogy);

        let heights = genetic_heights(genealogy);
        let Genealogy { tree, ages, distances } = genealogy;
        let odds = balancing_odds(distances[target], heights[last], heights[target]) * imbalance;
        distances[target] /= 1.0 + odds;
        distances[last] = distances[target] * odds;
        for (node, parent) in tree.branches_downward().filter(|&(node, _)| !tree.is_tip(node)) {
            ages[node] = ages[parent] / (1.0 + distances[node] / (heights[node] * paces[node]));
        }
        edit.set_lengths(genealogy);

        let after = Measures::of(genealogy);
        self.state.tempo.clock_mean *= (after.mean_log_rate - before.mean_log_rate).exp();
        let proposal = Proposal::new(Move::FarRoot, root, after.log_jacobian - before.log_jacobian);
        self.decide(Proposal { old_tempo: Some(old_tempo), ..proposal });
    }
}

/// The mean distance from each node to its tips.
fn genetic_heights(Genealogy { tree, distances, .. }: &Genealogy) -> Vec<f64> {
    let (mut heights, mut sizes) = (vec![0.0; tree.n_nodes()], vec![1.0; tree.n_nodes()]);
    for [node, left, right] in tree.forks().iter().map(|fork| fork.nodes()) {
        sizes[node] = sizes[left] + sizes[right];
        let total = |child: usize| sizes[child] * (heights[child] + distances[child]);
        heights[node] = (total(left) + total(right)) / sizes[node];
    }
    heights
}

/// How to share the root's `distance` between two clades so that their tips are most nearly level.
fn balancing_odds(distance: f64, height: f64, other_height: f64) -> f64 {
    let share = (0.5 + 0.5 * (other_height - height) / distance).clamp(0.25, 0.75);
    share / (1.0 - share)
}

struct Measures {
    mean_log_rate: f64,
    /// Of the ages, with respect to the log of each over its branch's length.
    log_jacobian: f64,
}

impl Measures {
    fn of(genealogy @ Genealogy { tree, ages, distances }: &Genealogy) -> Self {
        let log_rates = genealogy.branches().map(|node| (distances[node] / tree.lengths[node]).ln());
        let slope = |node: usize| (ages[node] * tree.lengths[node] / ages[tree.parent(node)]).ln();
        Self {
            mean_log_rate: log_rates.sum::<f64>() / tree.root() as f64,
            log_jacobian: (tree.n_tips()..tree.root()).map(slope).sum(),
        }
    }
}
