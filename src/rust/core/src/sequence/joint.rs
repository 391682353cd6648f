//! The tree and the trait model together. The traits have a say in every change of the tree.

use super::genealogy::{Genealogy, common_ancestor};
use super::moves::{self, Mover, TraitsOnTree};
use super::{Dated, SequenceModel};
use crate::model::archive::{MOST_SNAPSHOTS, StateCounts, check_histories, snapshot_capacity};
use crate::model::{TraitModel, sampler, scales::Scales, spec::Spec, state::State as TraitState};
use crate::numerics::{Rng, random::stream, steps::Tally};
use crate::results::Sample;
use crate::run::{Column, DiscreteCheck, Model, Sweep, Thinned};
use crate::tree::Place;
use crate::tree::Tree;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// A sweep of the traits costs a small part of one of the sequences.
const TRAIT_SWEEPS: u64 = 8;

#[derive(Clone, Debug)]
pub struct JointModel {
    pub sequences: SequenceModel,
    pub traits: TraitModel,
    /// Nodes come and go, so the history is watched at the common ancestors of these pairs of tips.
    landmarks: Vec<[usize; 2]>,
    columns: Vec<Column>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub(super) sequences: super::State,
    pub(super) traits: TraitState,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    pub(super) sequences: moves::Tuning,
    traits: sampler::Tuning,
}

pub struct Workspace {
    pub(super) sequences: moves::Workspace,
    traits: sampler::Workspace,
}

#[derive(Clone, Debug, Default)]
pub struct Archive {
    pub sequences: super::Archive,
    /// Draws of the trait model, each with its tree.
    pub(super) snapshots: Thinned<(Dated, TraitState)>,
    pub(super) counts: StateCounts,
}

/// A tree that no seed affects, and each tip's row in the data.
fn reference_tree(sequences: &SequenceModel) -> (Tree, Vec<usize>) {
    let tree = sequences.clustered_genealogy(sequences.prior.root_age.log_mean.exp(), || 1.0).tree;
    (tree, (0..sequences.species.len()).collect())
}

impl JointModel {
    /// The scales that the priors take from the data. Row `i` belongs to species `i` of `sequences`.
    pub fn scales(sequences: &SequenceModel, spec: &Spec) -> Result<Scales> {
        let (reference, rows) = reference_tree(sequences);
        Scales::measure(spec, &reference, &rows)
    }

    pub fn new(sequences: SequenceModel, spec: &Spec, scales: &Scales) -> Result<Self> {
        let (reference, rows) = reference_tree(&sequences);
        let traits = TraitModel::new(spec, scales, &reference, &rows)?;
        Ok(Self::of_parts(sequences.ignoring_data(spec.structure.prior_only), traits, &reference))
    }

    pub(super) fn of_parts(sequences: SequenceModel, traits: TraitModel, reference: &Tree) -> Self {
        let any_state = traits.draw_from(&traits.priors, reference, &mut stream(0, 0));
        let mut columns =
            traits.columns(reference, &any_state, &sampler::Workspace::new(&traits, reference, &any_state));
        columns.extend(sequences.columns());
        let mut tips: Vec<usize> = (0..reference.n_nodes()).collect();
        let landmarks = reference.forks().iter().map(|fork| {
            let [node, left, right] = fork.nodes();
            tips[node] = tips[left];
            [tips[left], tips[right]]
        });
        Self { landmarks: landmarks.collect(), sequences, traits, columns }
    }
}

impl JointModel {
    /// Each kept draw as a sample of its own. `find` gives the nodes of its tree that are asked about.
    pub fn samples(&self, archives: &[Archive], find: impl Fn(&Tree) -> Vec<Option<usize>>) -> Vec<Sample> {
        let model = Rc::new(self.traits.clone());
        let sample = |(dated, state): &(Dated, TraitState)| {
            let tree = dated.tree();
            let whole_branch = |node| Place { node, from: 0.0, to: 1.0 };
            let places = find(&tree).into_iter().map(|node| node.map(whole_branch)).collect();
            Sample {
                model: Rc::clone(&model),
                tree,
                places,
                states: vec![state.clone()],
                node_probabilities: None,
            }
        };
        archives.iter().flat_map(|archive| &archive.snapshots.items).map(sample).collect()
    }
}

/// The trait model while the tree moves under it.
struct MovingTraits<'a> {
    model: &'a TraitModel,
    state: &'a mut TraitState,
    work: &'a mut sampler::Workspace,
    accepted: Tree,
    power: f64,
}

impl TraitsOnTree for MovingTraits<'_> {
    fn propose(&mut self, tree: &Tree, rng: &mut Rng) -> f64 {
        self.model.propose_tree([&self.accepted, tree], self.state, self.work, self.power, rng)
    }

    fn accept(&mut self, tree: &Tree) {
        self.model.accept_tree(tree, self.state, self.work, self.power);
        self.accepted.clone_from(tree);
    }
}

impl Model for JointModel {
    type State = State;
    type Tuning = Tuning;
    type Workspace = Workspace;
    type Archive = Archive;

    fn columns(&self) -> Vec<Column> {
        self.columns.clone()
    }

    fn start(&self, rng: &mut Rng) -> State {
        let sequences = self.sequences.start(rng);
        State { traits: self.traits.start(&sequences.genealogy.tree, rng), sequences }
    }

    fn tuning(&self) -> Tuning {
        Tuning { sequences: self.sequences.tuning(), traits: sampler::Tuning::new(&self.traits) }
    }

    fn workspace(&self, state: &State) -> Workspace {
        Workspace {
            sequences: self.sequences.workspace(&state.sequences),
            traits: sampler::Workspace::new(&self.traits, &state.sequences.genealogy.tree, &state.traits),
        }
    }

    fn sweep(&self, state: &mut State, tuning: &mut Tuning, work: &mut Workspace, sweep: &mut Sweep) {
        let State { sequences, traits } = state;
        let accepted = sequences.genealogy.tree.clone();
        let mut moving = MovingTraits {
            model: &self.traits,
            state: traits,
            work: &mut work.traits,
            accepted,
            power: sweep.power,
        };
        Mover::new(
            &self.sequences,
            sequences,
            &mut tuning.sequences,
            &mut work.sequences,
            &mut moving,
            sweep,
        )
        .sweep();
        let tree = &sequences.genealogy.tree;
        self.traits.settle_on(tree, traits, &mut work.traits, sweep.power);
        for turn in 0..TRAIT_SWEEPS {
            let mut sweep = Sweep { rng: sweep.rng, number: sweep.number * TRAIT_SWEEPS + turn, ..*sweep };
            self.traits.sweep(tree, traits, &mut tuning.traits, &mut work.traits, &mut sweep);
        }
    }

    fn heated_log_likelihood(&self, state: &State, work: &Workspace) -> f64 {
        let power = if self.traits.structure.prior_only { 0.0 } else { 1.0 };
        self.sequences.heated_log_likelihood(&state.sequences, &work.sequences)
            + power
                * self.traits.heated_log_likelihood(
                    &state.sequences.genealogy.tree,
                    &state.traits,
                    &work.traits,
                )
    }

    fn report(&self, state: &State, work: &Workspace, row: &mut Vec<f64>) {
        self.traits.report(&state.sequences.genealogy.tree, &state.traits, &work.traits, row);
        self.sequences.report(&state.sequences, &work.sequences, row);
    }

    fn archive(&self, state: &State, archive: &mut Archive) {
        let genealogy @ Genealogy { tree, ages, .. } = &state.sequences.genealogy;
        archive.sequences.offer(&state.sequences);
        let capacity = snapshot_capacity(&state.traits, MOST_SNAPSHOTS);
        archive.snapshots.offer(capacity, || (Dated::new(genealogy), state.traits.clone()));
        let at_landmark =
            |&[one, other]: &[usize; 2]| state.traits.history.states[common_ancestor(tree, ages, one, other)];
        archive
            .counts
            .add(&self.landmarks.iter().map(at_landmark).collect::<Vec<_>>(), self.traits.n_states());
    }

    fn check_archives(&self, archives: &[&Archive], min_ess: f64) -> Vec<DiscreteCheck> {
        let states = &self.traits.state_names;
        let name = |cell: usize| {
            let [one, other] = self.landmarks[cell / states.len()].map(|tip| &self.sequences.species[tip]);
            format!("ancestor of {one} and {other}, {}", states[cell % states.len()])
        };
        let (counts, trees): (Vec<_>, Vec<_>) =
            archives.iter().map(|archive| (&archive.counts, &archive.sequences)).unzip();
        [check_histories(&counts, min_ess, name), self.sequences.check_archives(&trees, min_ess)].concat()
    }

    fn notes(&self, archives: &[&Archive]) -> Vec<Error> {
        let snapshots = archives.iter().flat_map(|archive| &archive.snapshots.items);
        let mut notes = self.traits.notes(&snapshots.map(|(_, state)| state).collect::<Vec<_>>());
        notes.extend(
            self.sequences.notes(&archives.iter().map(|archive| &archive.sequences).collect::<Vec<_>>()),
        );
        notes
    }

    fn moves(&self, tuning: &Tuning) -> Vec<(String, Tally)> {
        [tuning.traits.moves(), self.sequences.moves(&tuning.sequences)].concat()
    }
}
