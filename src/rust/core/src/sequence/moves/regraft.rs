//! Pruning a subtree and regrafting it far away, guided by parsimony (Zhang, Huelsenbeck &
//! Ronquist 2020).

use super::{Move, Mover, Proposal, TraitsOnTree, Workspace};
use crate::numerics::Draw;
use crate::sequence::genealogy::{Genealogy, common_ancestor};

/// The log likelihood that one more change is taken to cost. It is less than the true cost, so
/// that the guide does not hide places that parsimony misjudges.
const COST_OF_CHANGE: f64 = 0.7;
const MOST_PER_SWEEP: usize = 100;

impl<P: TraitsOnTree> Mover<'_, P> {
    pub(super) fn regraft_subtrees(&mut self) {
        let tree = &self.state.genealogy.tree;
        let (n_tips, root) = (tree.n_tips(), tree.root());
        if self.work.pinned[n_tips..root].contains(&false) {
            for _ in 0..n_tips.min(MOST_PER_SWEEP) {
                let subtree = self.rng.index(root);
                self.regraft(subtree);
            }
        }
    }

    fn regraft(&mut self, subtree: usize) {
        let genealogy @ Genealogy { tree, ages, .. } = &self.state.genealogy;
        let (joint, sibling) = (tree.parent(subtree), tree.sibling(subtree));
        if joint == tree.root() || self.work.pinned[joint] {
            return;
        }
        let log_stretch = if self.rng.coin() { 0.0 } else { 0.3 * self.rng.normal() };
        let old_age = ages[joint];
        let new_age = old_age + tree.lengths[subtree] * log_stretch.exp_m1();

        // Branches of the pruned tree are named by the node below them.
        let above = |node| tree.parent(if node == sibling { joint } else { node });
        let spans = |node: usize, age: f64| ages[node] < age && age < ages[above(node)];
        let Workspace { fitch, places, costs, pinned, .. } = self.work;
        places.clear();
        places.push(sibling);
        let others = genealogy.branches().filter(|node| ![subtree, joint, sibling].contains(node));
        places.extend(others.filter(|&node| spans(node, old_age) || spans(node, new_age)));
        if !places[1..].iter().any(|&place| spans(place, new_age)) {
            return;
        }
        fitch.costs(tree, subtree, places, costs);
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
        // The floor keeps every place possible.
        let weight = |at: usize| (self.power * COST_OF_CHANGE * (least - costs[at])).max(-200.0).exp();
        let choices = |age: f64, from: usize| -> Vec<f64> {
            (0..places.len())
                .map(|at| if at != from && spans(places[at], age) { weight(at) } else { 0.0 })
                .collect()
        };
        let forward = choices(new_age, 0);
        let chosen = self.rng.weighted(&forward);
        let backward = choices(old_age, chosen);
        let chance = |weights: &[f64], at: usize| (weights[at] / weights.iter().sum::<f64>()).ln();
        let log_hastings = chance(&backward, 0) - chance(&forward, chosen) + log_stretch;
        let guess = COST_OF_CHANGE * (costs[0] - costs[chosen]);

        let target = places[chosen];
        let (old_parent, new_parent) = (tree.parent(joint), tree.parent(target));
        let pivot = common_ancestor(tree, ages, old_parent, new_parent);
        let regrouped = |node| {
            std::iter::successors(Some(node), |&node| Some(tree.parent(node)))
                .take_while(|&node| node != pivot)
        };
        if regrouped(old_parent).chain(regrouped(new_parent)).any(|node| pinned[node]) {
            return self.count_refusal(Move::Regraft);
        }
        self.move_joint(subtree, target, new_age);
        self.decide(Proposal { guess, ..Proposal::new(Move::Regraft, pivot, log_hastings) });
    }

    /// No distance between the tips that stay changes. In log distances the Jacobian is 1.
    fn move_joint(&mut self, subtree: usize, target: usize, age: f64) {
        let genealogy = &mut self.state.genealogy;
        let (joint, sibling) = (genealogy.tree.parent(subtree), genealogy.tree.sibling(subtree));
        let (old_parent, new_parent) = (genealogy.tree.parent(joint), genealogy.tree.parent(target));
        let [old_subtree, old_joint, old_sibling, old_target] =
            [subtree, joint, sibling, target].map(|node| genealogy.node(node));
        let edit = &mut self.work.edit;
        edit.save(genealogy, [subtree, joint, sibling, target]);
        edit.replace_child(&mut genealogy.tree, old_parent, joint, sibling);
        edit.replace_child(&mut genealogy.tree, new_parent, target, joint);
        edit.replace_child(&mut genealogy.tree, joint, sibling, target);
        genealogy.ages[joint] = age;
        edit.finish(genealogy);

        // The two halves of the target branch get the ratio of rates that the old halves had.
        let Genealogy { tree, distances, .. } = genealogy;
        let rate_ratio = old_joint.distance / old_joint.length / (old_sibling.distance / old_sibling.length);
        let odds = rate_ratio * tree.lengths[joint] / tree.lengths[target];
        distances[sibling] += old_joint.distance;
        distances[target] = old_target.distance / (1.0 + odds);
        distances[joint] = distances[target] * odds;
        let (mean, length) = (self.state.tempo.clock_mean, tree.lengths[subtree]);
        self.state.genealogy.distances[subtree] =
            self.rescaled(old_subtree.distance, mean * old_subtree.length, mean * length);
    }
}
