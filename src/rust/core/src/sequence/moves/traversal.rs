//! A walk round the tree that updates each branch, age and split as it passes.

use super::{Move, Mover, Proposal, TraitsOnTree};
use crate::numerics::Draw;
use crate::sequence::genealogy::Genealogy;
use crate::tree::Tree;

/// One side of a branch: the way down, or the way back up.
#[derive(Clone, Copy)]
struct Side {
    node: usize,
    descending: bool,
}

impl Side {
    fn next(self, tree: &Tree) -> Self {
        let Self { node, descending } = self;
        let parent = tree.parent(node);
        match descending {
            true if tree.is_tip(node) => Self { node, descending: false },
            true => Self { node: tree.children(node)[0], descending },
            false if tree.children(parent)[0] == node || parent == tree.root() => {
                Self { node: tree.sibling(node), descending: true }
            }
            false => Self { node: parent, descending },
        }
    }
}

impl<P: TraitsOnTree> Mover<'_, P> {
    /// The walk starts on a random side and takes a fixed number of steps. Each step permutes the
    /// sides, so the position stays uniform and independent of the tree, however the tree changes.
    pub(super) fn traverse(&mut self) {
        let n_branches = self.state.genealogy.tree.n_nodes() - 1;
        let mut side = Side { node: self.rng.index(n_branches), descending: self.rng.coin() };
        for _ in 0..2 * n_branches {
            if side.descending && self.model.prior.relaxed_clock {
                self.move_distance(side.node);
            }
            if !self.state.genealogy.tree.is_tip(side.node) {
                if !side.descending {
                    self.move_age(side.node);
                }
                if !self.work.pinned[side.node] {
                    self.interchange(side.node);
                }
            }
            side = side.next(&self.state.genealogy.tree);
        }
    }

    fn move_distance(&mut self, node: usize) {
        let offset = self.offset(Move::Distance);
        let (genealogy, tempo) = (&mut self.state.genealogy, &self.state.tempo);
        let expected = tempo.clock_mean * genealogy.tree.lengths[node];
        let precision = self.information * expected + tempo.clock_sd.powi(-2);
        self.work.edit.save(genealogy, [node]);
        genealogy.distances[node] *= (offset / precision.sqrt()).exp();
        let pivot = genealogy.tree.parent(node);
        self.decide(Proposal::new(Move::Distance, pivot, 0.0));
    }

    fn interchange(&mut self, node: usize) {
        let log_hastings = self.swap_with_sibling(node);
        self.decide(Proposal::new(Move::Interchange, self.state.genealogy.tree.parent(node), log_hastings));
    }

    /// An interchange at a child of the root leaves the unrooted tree as it was, and this one
    /// keeps its distances as well.
    pub(super) fn reroot(&mut self, node: usize) {
        let log_hastings = self.swap_with_sibling(node);
        let [old, sibling, leaving, staying] = [0, 1, 2, 3].map(|at| self.work.edit.nodes[at]);
        let Genealogy { tree, distances, .. } = &mut self.state.genealogy;
        distances[staying.number] = staying.distance;
        distances[sibling.number] = sibling.distance + old.distance;
        // The root's two branches keep the ratio of their rates. The Jacobian of all this is 1.
        let rate_ratio = old.distance / old.length / (sibling.distance / sibling.length);
        let odds = rate_ratio * tree.lengths[node] / tree.lengths[leaving.number];
        distances[leaving.number] = leaving.distance / (1.0 + odds);
        distances[node] = distances[leaving.number] * odds;
        let root = tree.root();
        self.decide(Proposal::new(Move::Reroot, root, log_hastings));
    }

    /// Swaps a node's sibling with one of its children, and returns the log Hastings ratio.
    fn swap_with_sibling(&mut self, node: usize) -> f64 {
        let genealogy = &mut self.state.genealogy;
        let (parent, sibling) = (genealogy.tree.parent(node), genealogy.tree.sibling(node));
        let leaving = genealogy.tree.children(node)[self.rng.index(2)];
        let old_room = genealogy.ages[parent] - genealogy.floor(node);
        let edit = &mut self.work.edit;
        edit.save(genealogy, [node, sibling, leaving, genealogy.tree.sibling(leaving)]);
        edit.replace_child(&mut genealogy.tree, node, leaving, sibling);
        edit.replace_child(&mut genealogy.tree, parent, sibling, leaving);

        // The branch keeps its length where there is ample room, and its share of the room where
        // there is little, measured against the time that a few substitutions take.
        let new_room = genealogy.ages[parent] - genealogy.floor(node);
        let pace = self.information * self.state.tempo.clock_mean / 4.0;
        let squeeze = |time: f64| time / (1.0 + pace * time);
        let (old_length, stretch) = (genealogy.tree.lengths[node], squeeze(new_room) / squeeze(old_room));
        let squeezed = squeeze(old_length) * stretch;
        let new_length = squeezed / (1.0 - pace * squeezed);
        genealogy.ages[node] = genealogy.ages[parent] - new_length;
        self.rescale_distances();
        (stretch * ((1.0 + pace * new_length) / (1.0 + pace * old_length)).powi(2)).ln()
    }
}
