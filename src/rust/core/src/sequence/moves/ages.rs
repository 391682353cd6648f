//! Moves of the ages of single nodes and of clades.

use super::{Move, Mover, Proposal, TraitsOnTree};
use crate::numerics::Draw;
use crate::sequence::genealogy::common_ancestor;

const CLADES_PER_SWEEP: usize = 4;

impl<P: TraitsOnTree> Mover<'_, P> {
    /// The step is even on the arcsine scale, as is the error in the share of a Poisson count.
    pub(super) fn move_age(&mut self, node: usize) {
        let (share, room) = self.place(node);
        let tempo = &self.state.tempo;
        let variance =
            1.0 / (4.0 + self.information * tempo.clock_mean * room) + 0.25 * tempo.clock_sd.powi(2);
        let new_share = (share.sqrt().asin() + self.offset(Move::Age) * variance.sqrt()).sin().powi(2);
        let pivot = self.set_place(node, new_share);
        self.rescale_distances();
        let log_hastings = 0.5 * (new_share * (1.0 - new_share) / (share * (1.0 - share))).ln();
        self.decide(Proposal::new(Move::Age, pivot, log_hastings));
    }

    pub(super) fn scale_clades(&mut self) {
        (0..CLADES_PER_SWEEP).for_each(|_| self.scale_clade());
    }

    /// Moves that keep every distance between tips, and so cost almost nothing.
    pub(super) fn redate(&mut self) {
        let tree = &self.state.genealogy.tree;
        let (n_tips, root) = (tree.n_tips(), tree.root());
        for round in 0..if self.model.prior.relaxed_clock { self.redating_rounds } else { 1 } {
            if self.model.prior.relaxed_clock {
                (n_tips..root).for_each(|node| self.move_age_alone(node));
                for _ in 0..3 {
                    self.warp_clade();
                    self.warp_clade();
                    self.warp_tree();
                    self.move_root();
                }
            }
            if round % 4 == 0 {
                self.update_tempo();
            }
        }
    }

    fn move_root(&mut self) {
        for _ in 0..3 {
            let tree = &self.state.genealogy.tree;
            let node = tree.children(tree.root())[self.rng.index(2)];
            if !tree.is_tip(node) {
                self.move_age_alone(node);
                if !self.work.pinned[node] {
                    self.reroot(node);
                }
            }
        }
        self.slide_root();
        (0..3).for_each(|_| self.move_root_far());
    }

    fn move_age_alone(&mut self, node: usize) {
        let (share, _) = self.place(node);
        let step = self.offset(Move::AgeAlone) * self.state.tempo.clock_sd.min(1.0);
        let odds = share / (1.0 - share) * step.exp();
        let new_share = odds / (1.0 + odds);
        let pivot = self.set_place(node, new_share);
        self.work.edit.finish(&mut self.state.genealogy);
        let log_hastings = (new_share * (1.0 - new_share) / (share * (1.0 - share))).ln();
        self.decide(Proposal::new(Move::AgeAlone, pivot, log_hastings));
    }

    /// How far up a node lies between its older child and its parent, and the time between those.
    fn place(&self, node: usize) -> (f64, f64) {
        let genealogy = &self.state.genealogy;
        let floor = genealogy.floor(node);
        let room = genealogy.ages[genealogy.tree.parent(node)] - floor;
        ((genealogy.ages[node] - floor) / room, room)
    }

    /// Returns the node's parent.
    fn set_place(&mut self, node: usize, share: f64) -> usize {
        let (_, room) = self.place(node);
        let genealogy = &mut self.state.genealogy;
        let [left, right] = genealogy.tree.children(node);
        self.work.edit.save(genealogy, [node, left, right]);
        genealogy.ages[node] = genealogy.floor(node) + share * room;
        genealogy.tree.parent(node)
    }

    /// Multiplies every age in a random clade by one factor.
    fn scale_clade(&mut self) {
        let offset = self.offset(Move::Clade);
        let genealogy = &mut self.state.genealogy;
        let top = genealogy.tree.n_tips() + self.rng.index(genealogy.tree.n_tips() - 2);
        let pivot = genealogy.tree.parent(top);
        self.work.edit.save_clade(genealogy, top);
        let n_ages = (self.work.edit.nodes.len() / 2) as f64;
        let tempo = &self.state.tempo;
        let expected = tempo.clock_mean * genealogy.ages[pivot];
        let variance = tempo.clock_sd.min(1.0).powi(2) + 1.0 / (1.0 + self.information * expected);
        let step = offset * (variance / n_ages).sqrt();
        let factor = step.exp();
        self.work.edit.nodes.iter().for_each(|node| genealogy.ages[node.number] *= factor);
        self.rescale_distances();
        self.decide(Proposal::new(Move::Clade, pivot, n_ages * step));
    }

    /// Scales the young ages of a clade and squeezes the old ones against the node above it, which
    /// no age can then pass. Large clades are chosen most.
    fn warp_clade(&mut self) {
        let offset = self.offset(Move::CladeAlone);
        let genealogy = &mut self.state.genealogy;
        let tree = &genealogy.tree;
        let [one, other] = [(); 2].map(|_| self.rng.index(tree.n_tips()));
        let top = common_ancestor(tree, &genealogy.ages, one, other);
        if !tree.is_tip(top) && top != tree.root() {
            let pivot = tree.parent(top);
            self.work.edit.save_clade(genealogy, top);
            let step =
                offset * self.state.tempo.clock_sd.min(1.0) / (self.work.edit.nodes.len() as f64).sqrt();
            let log_hastings = self.warp(pivot, step);
            self.decide(Proposal::new(Move::CladeAlone, pivot, log_hastings));
        }
    }

    /// The same for all ages, with a clock that keeps up with the branches' rates.
    fn warp_tree(&mut self) {
        let step = self.offset(Move::AllAgesAlone) * self.state.tempo.clock_sd.min(1.0);
        let (root, old) = self.save_all();
        let log_hastings = self.warp(root, step);
        let lengths = &self.state.genealogy.tree.lengths;
        let stretches =
            self.work.edit.nodes[..root].iter().map(|old| (lengths[old.number] / old.length).ln());
        self.state.tempo.clock_mean /= (stretches.sum::<f64>() / root as f64).exp();
        self.decide(Proposal {
            old_tempo: Some(old),
            ..Proposal::new(Move::AllAgesAlone, root, log_hastings)
        });
    }

    /// Adds `step` to the logit of each saved age as a share of the age of `ceiling`, and returns
    /// the log Jacobian.
    fn warp(&mut self, ceiling: usize, step: f64) -> f64 {
        let genealogy = &mut self.state.genealogy;
        let (limit, factor) = (genealogy.ages[ceiling], step.exp());
        let mut log_jacobian = 0.0;
        for node in self.work.edit.nodes.iter().filter(|node| node.age > 0.0 && node.number != ceiling) {
            let divisor = 1.0 + (factor - 1.0) * node.age / limit;
            genealogy.ages[node.number] *= factor / divisor;
            log_jacobian += step - 2.0 * divisor.ln();
        }
        self.work.edit.finish(genealogy);
        log_jacobian
    }
}
