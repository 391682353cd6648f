//! The trait model on a tree that the user gives.

use super::archive::{Archive, MOST_SNAPSHOTS, check_histories};
use super::sampler::{Tuning, Workspace};
use super::state::State;
use super::{TraitModel, scales::Scales, spec::Spec};
use crate::numerics::{Rng, random::stream, steps::Tally};
use crate::run::{Column, DiscreteCheck, Model, Sweep};
use crate::tree::Imported;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct FixedTree {
    pub traits: TraitModel,
    pub given: Imported,
    columns: Vec<Column>,
    /// The most states that a chain's archive keeps.
    pub snapshots: usize,
}

impl FixedTree {
    pub fn new(spec: &Spec, scales: &Scales, given: Imported) -> Result<Self> {
        let traits = TraitModel::new(spec, scales, &given.tree, &given.rows)?;
        let any_state = traits.draw_from(&traits.priors, &given.tree, &mut stream(0, 0));
        let columns =
            traits.columns(&given.tree, &any_state, &Workspace::new(&traits, &given.tree, &any_state));
        Ok(Self { traits, given, columns, snapshots: MOST_SNAPSHOTS })
    }
}

impl Model for FixedTree {
    type State = State;
    type Tuning = Tuning;
    type Workspace = Workspace;
    type Archive = Archive;

    fn columns(&self) -> Vec<Column> {
        self.columns.clone()
    }

    fn start(&self, rng: &mut Rng) -> State {
        self.traits.start(&self.given.tree, rng)
    }

    fn tuning(&self) -> Tuning {
        Tuning::new(&self.traits)
    }

    fn spread_over_modes(&self, chains: &mut [(&mut State, &mut Tuning)], heated: bool, rng: &mut Rng) {
        self.traits.spread_over_modes(&self.given.tree, chains, heated, rng);
    }

    fn is_crossing(&self, tuning: &Tuning) -> bool {
        tuning.crossing.is_away()
    }

    fn workspace(&self, state: &State) -> Workspace {
        Workspace::new(&self.traits, &self.given.tree, state)
    }

    fn sweep(&self, state: &mut State, tuning: &mut Tuning, work: &mut Workspace, sweep: &mut Sweep) {
        self.traits.sweep(&self.given.tree, state, tuning, work, sweep);
    }

    fn heated_log_likelihood(&self, state: &State, work: &Workspace) -> f64 {
        self.traits.heated_log_likelihood(&self.given.tree, state, work)
    }

    fn report(&self, state: &State, work: &Workspace, row: &mut Vec<f64>) {
        self.traits.report(&self.given.tree, state, work, row);
    }

    fn archive(&self, state: &State, archive: &mut Archive) {
        archive.offer(state, self.traits.n_states(), self.snapshots);
    }

    fn check_archives(&self, archives: &[&Archive], min_ess: f64) -> Vec<DiscreteCheck> {
        if self.traits.structure.is_painted() {
            return Vec::new();
        }
        let names = &self.traits.state_names;
        let name = |cell: usize| {
            // A node that only resolves a polytomy has the state of the given node above it.
            let (tree, mut node) = (&self.given.tree, cell / names.len());
            while node != tree.root() && tree.lengths[node] == 0.0 {
                node = tree.parent(node);
            }
            let given = self.given.places.iter().position(|place| place.node == node && place.to == 1.0);
            format!("node {}, {}", given.unwrap_or(0) + 1, names[cell % names.len()])
        };
        check_histories(&archives.iter().map(|archive| &archive.counts).collect::<Vec<_>>(), min_ess, name)
    }

    fn notes(&self, archives: &[&Archive]) -> Vec<Error> {
        let states = Vec::from_iter(archives.iter().flat_map(|archive| &archive.snapshots.items));
        let mut notes = self.traits.notes(&states);
        notes.extend(self.traits.note_busy_history(&self.given.tree, &states));
        notes
    }

    fn moves(&self, tuning: &Tuning) -> Vec<(String, Tally)> {
        tuning.moves()
    }
}
