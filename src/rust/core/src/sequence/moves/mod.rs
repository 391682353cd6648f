//! The updates of a sweep, and the decision that those of the tree share.

mod ages;
mod far_root;
mod learned;
mod regraft;
mod subsets;
mod tempo;
mod traversal;
mod tuning;

pub use tuning::{Move, Tuning};

use super::data::Fitch;
use super::genealogy::{Edit, Genealogy};
use super::likelihood::Likelihood;
use super::prior::Tempo;
use super::{SequenceModel, State};
use crate::numerics::{Draw, Rng};
use crate::run::Sweep;
use crate::tree::Tree;

/// Something else that evolves on the tree, and so has a say in every change of its shape or ages.
pub trait TraitsOnTree {
    /// Follows the tree to a proposed state, whose nodes keep their numbers. Returns its own
    /// factor of the log acceptance ratio.
    fn propose(&mut self, tree: &Tree, rng: &mut Rng) -> f64;
    /// Takes the latest proposal. A refusal needs nothing.
    fn accept(&mut self, tree: &Tree);
}

impl TraitsOnTree for () {
    fn propose(&mut self, _: &Tree, _: &mut Rng) -> f64 {
        0.0
    }
    fn accept(&mut self, _: &Tree) {}
}

pub struct Workspace {
    pub likelihood: Likelihood,
    /// The nodes that are constrained clades.
    pinned: Vec<bool>,
    edit: Edit,
    fitch: Fitch,
    places: Vec<usize>,
    costs: Vec<f64>,
}

impl Workspace {
    pub fn new(model: &SequenceModel, state: &State) -> Self {
        let tree = &state.genealogy.tree;
        Self {
            likelihood: Likelihood::new(&model.subsets, &state.genealogy, model.processes(&state.subsets)),
            pinned: model.constraints.pinned_nodes(tree),
            edit: Edit::default(),
            fitch: Fitch::new(&model.sites, tree.n_nodes()),
            places: Vec::new(),
            costs: Vec::new(),
        }
    }
}

/// One chain during one sweep.
pub struct Mover<'a, P> {
    model: &'a SequenceModel,
    state: &'a mut State,
    tuning: &'a mut Tuning,
    work: &'a mut Workspace,
    traits: &'a mut P,
    rng: &'a mut Rng,
    power: f64,
    warming_up: bool,
    number: u64,
    /// Roughly the precision of a branch's log distance, per unit of distance.
    information: f64,
    redating_rounds: usize,
}

/// An edited genealogy that awaits its decision.
struct Proposal {
    kind: Move,
    /// Every changed branch lies below it.
    pivot: usize,
    /// With the Jacobian, for a density of the ages and of the logs of all else.
    log_hastings: f64,
    /// A guess at the change in log likelihood, which the reverse move would negate.
    guess: f64,
    /// The shared parameters before the move, if it changes them. It must then save every node.
    old_tempo: Option<Tempo>,
}

impl Proposal {
    fn new(kind: Move, pivot: usize, log_hastings: f64) -> Self {
        Self { kind, pivot, log_hastings, guess: 0.0, old_tempo: None }
    }
}

impl<'a, P: TraitsOnTree> Mover<'a, P> {
    pub fn new(
        model: &'a SequenceModel,
        state: &'a mut State,
        tuning: &'a mut Tuning,
        work: &'a mut Workspace,
        traits: &'a mut P,
        sweep: &'a mut Sweep<'_>,
    ) -> Self {
        let sites: f64 =
            state.subsets.iter().zip(&model.known_sites).map(|(subset, sites)| subset.rate * sites).sum();
        let (power, warming_up, number) = (sweep.power, sweep.tuning, sweep.number);
        // Repeated changes at fast sites hide about half of what a count of substitutions would say.
        let information = 0.5 * power * sites;
        // About a sixth of the time of a sweep, however many sites there are.
        let n_patterns: usize = model.n_patterns().sum();
        let redating_rounds = (n_patterns / 100).clamp(2, 32);
        Self {
            model,
            state,
            tuning,
            work,
            traits,
            rng: sweep.rng,
            power,
            warming_up,
            number,
            information,
            redating_rounds,
        }
    }

    pub fn sweep(&mut self) {
        self.traverse();
        self.regraft_subtrees();
        self.scale_clades();
        self.move_whole_tree();
        self.redate();
        // Last, because it changes the rates from which `information` came.
        self.update_subsets();
    }

    fn offset(&mut self, kind: Move) -> f64 {
        self.tuning.stride(kind).offset(self.rng)
    }

    /// How far a branch's log distance follows a change in its log expected value: fully where the
    /// clock says more about it than the sequences do, and hardly at all where they say more. A
    /// move and its reverse must pass the same `expected`.
    fn pliancy(&self, expected: f64, variance: f64) -> f64 {
        let pliancy = 1.0 / (1.0 + self.information * expected * variance);
        // A distance that stays as it is needs no new message.
        if pliancy < 0.1 { 0.0 } else { pliancy }
    }

    /// Lets a distance follow its expected value from `old` to `new`.
    fn rescaled(&self, distance: f64, old: f64, new: f64) -> f64 {
        distance * (new / old).powf(self.pliancy((old * new).sqrt(), self.state.tempo.clock_sd.powi(2)))
    }

    /// Finishes the edit, and lets the distances of its nodes follow their new lengths.
    fn rescale_distances(&mut self) {
        self.work.edit.finish(&mut self.state.genealogy);
        let mean = self.state.tempo.clock_mean;
        for old in &self.work.edit.nodes {
            let length = self.state.genealogy.tree.lengths[old.number];
            if length != old.length {
                self.state.genealogy.distances[old.number] =
                    self.rescaled(old.distance, mean * old.length, mean * length);
            }
        }
    }

    /// Accepts the edit or undoes it. A proposal that is poor by its prior and its guess is mostly
    /// refused before any likelihood is computed (delayed acceptance; Christen & Fox 2005).
    fn decide(&mut self, proposal: Proposal) {
        /// The first stage ignores this much, so that it seldom refuses what the second would take.
        const SLACK: f64 = 2.0;
        let Self { model, state, work, .. } = self;
        let (genealogy, n_tips) = (&state.genealogy, state.genealogy.tree.n_tips());
        let old_nodes = || work.edit.nodes.iter().copied();
        let old_tempo = proposal.old_tempo.unwrap_or(state.tempo);
        let mut log_ratio = self.tuning.hastings(proposal.log_hastings)
            + model.prior.of_nodes(&state.tempo, n_tips, old_nodes().map(|old| genealogy.node(old.number)))
            - model.prior.of_nodes(&old_tempo, n_tips, old_nodes());
        if proposal.old_tempo.is_some() {
            log_ratio += model.prior.of_tempo(&state.tempo) - model.prior.of_tempo(&old_tempo);
        }
        let expected = log_ratio + self.power * proposal.guess;
        // A move of the root alone cannot change the likelihood, only the messages that give it.
        let slack =
            if matches!(proposal.kind, Move::Reroot | Move::FarRoot | Move::RootSlide) { 0.0 } else { SLACK };
        let first_stage = expected - expected.clamp(-slack, slack);
        let accepted = if self.tuning.allows(proposal.kind) && self.rng.accepts(first_stage) {
            self.second_stage(&proposal, log_ratio - first_stage)
        } else {
            self.count_refusal(proposal.kind);
            false
        };
        if !accepted {
            self.work.edit.undo(&mut self.state.genealogy);
            self.state.tempo = old_tempo;
        }
        self.work.edit.clear();
    }

    fn second_stage(&mut self, proposal: &Proposal, mut log_ratio: f64) -> bool {
        let Workspace { likelihood, edit, .. } = self.work;
        let genealogy @ Genealogy { tree, distances, .. } = &self.state.genealogy;
        let rescaled =
            || edit.nodes.iter().filter(|old| old.distance != distances[old.number]).map(|old| old.number);
        let rewired = !edit.forks.is_empty();
        let moves_traits = rewired || edit.nodes.iter().any(|old| old.length != tree.lengths[old.number]);
        if moves_traits {
            log_ratio += self.traits.propose(tree, self.rng);
        }
        let total = (log_ratio > f64::NEG_INFINITY && (rewired || rescaled().next().is_some())).then(|| {
            let forks = edit.forks.iter().map(|fork| fork.0);
            likelihood.propose(&self.model.subsets, genealogy, proposal.pivot, rescaled(), forks)
        });
        log_ratio += total.map_or(0.0, |total| self.power * (total - likelihood.total));
        let accepted = self.tuning.stride(proposal.kind).decide(log_ratio, self.warming_up, self.rng);
        match (total, accepted) {
            (Some(total), true) => likelihood.accept(total),
            (Some(_), false) => likelihood.reject(),
            (None, _) => {}
        }
        if moves_traits && accepted {
            self.traits.accept(tree);
        }
        accepted
    }

    fn count_refusal(&mut self, kind: Move) {
        self.tuning.stride(kind).decide(f64::NEG_INFINITY, self.warming_up, self.rng);
    }
}
