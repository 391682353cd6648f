//! Inferring a dated tree from DNA, alone or together with the traits.
//!
//! [`SequenceModel`] samples the tree alone. Its moves consult a [`moves::TraitsOnTree`], which is
//! how the trait model joins in, as [`JointModel`].

mod archive;
mod data;
mod genealogy;
mod joint;
mod likelihood;
mod moves;
mod predictive;
mod prior;
mod spec;
mod start;
mod stored;
mod substitution;
mod summary;

pub use archive::{Archive, Dated};
pub use data::{Alignment, Clade};
pub use joint::JointModel;
pub use predictive::PredictiveCheck;
pub use spec::Spec;
pub use substitution::{Form, Matrix, SiteRates};
pub use summary::Credible;

use crate::Error;
use crate::model::notes::{FEWEST_STATES, pinning};
use crate::numerics::{Draw, Rng, steps::Tally};
use crate::run::{Column, DiscreteCheck, Model, Sweep};
use data::{Clades, PackedSites, Patterns};
use genealogy::Genealogy;
use moves::{Mover, Tuning, Workspace};
use prior::{Tempo, TreePrior};
use serde::{Deserialize, Serialize};
use substitution::{Process, Substitution};

#[derive(Clone, Debug)]
pub struct SequenceModel {
    pub species: Vec<String>,
    subsets: Vec<Patterns>,
    forms: Vec<Form>,
    /// Each subset's weight in the mean of the subsets' rates, which is 1.
    rate_weights: Vec<f64>,
    /// Each subset's unambiguous bases in a typical sequence.
    known_sites: Vec<f64>,
    sites: PackedSites,
    prior: TreePrior,
    constraints: Clades,
    /// The constraints, and the clades of the user's starting tree.
    starting_clades: Clades,
    prior_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    genealogy: Genealogy,
    tempo: Tempo,
    subsets: Vec<Substitution>,
}

impl SequenceModel {
    /// The distinct site patterns of each subset.
    pub fn n_patterns(&self) -> impl Iterator<Item = usize> {
        self.subsets.iter().map(|subset| subset.counts.len())
    }

    fn processes<'a>(&'a self, subsets: &'a [Substitution]) -> impl Iterator<Item = Process> + 'a {
        subsets.iter().zip(&self.forms).map(|(subset, form)| Process::new(subset, form.site_rates))
    }

    fn mean_rate(&self, subsets: &[Substitution]) -> f64 {
        subsets.iter().zip(&self.rate_weights).map(|(subset, weight)| subset.rate * weight).sum()
    }

    /// Passes on each reported value, with a way to name its column.
    fn describe(&self, state: &State, log_likelihood: f64, mut put: impl FnMut(&dyn Fn() -> Column, f64)) {
        let State { genealogy, tempo, subsets } = state;
        put(&|| Column::logged("clock_mean"), tempo.clock_mean);
        if self.prior.relaxed_clock {
            put(&|| Column::plain("clock_sd"), tempo.clock_sd);
        }
        if !self.prior.root_age.is_fixed() {
            put(&|| Column::plain("root_age"), genealogy.root_age());
        }
        put(&|| Column::plain("tree_length"), genealogy.tree.total_length());
        put(&|| Column::logged("diversification"), tempo.diversification);
        put(&|| Column::logged("extinction"), tempo.extinction);
        for ((parameters, form), Patterns { name, .. }) in subsets.iter().zip(&self.forms).zip(&self.subsets)
        {
            if subsets.len() > 1 {
                put(&|| Column::plain(format!("subset_rate[{name}]")), parameters.rate);
            }
            form.report(parameters, name, &mut put);
        }
        if !self.prior_only {
            put(&|| Column::plain("sequence_log_likelihood"), log_likelihood);
        }
    }
}

impl Model for SequenceModel {
    type State = State;
    type Tuning = Tuning;
    type Workspace = Workspace;
    type Archive = Archive;

    fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        self.describe(&self.placeholder(), 0.0, |column, _| columns.push(column()));
        columns
    }

    fn start(&self, rng: &mut Rng) -> State {
        let root_age = (self.prior.root_age.log_mean + self.prior.root_age.log_sd * rng.normal()).exp();
        let genealogy = self.clustered_genealogy(root_age, || (0.5 * rng.normal()).exp());
        self.state_around(genealogy, rng)
    }

    fn tuning(&self) -> Tuning {
        Tuning::new(self)
    }

    fn workspace(&self, state: &State) -> Workspace {
        Workspace::new(self, state)
    }

    fn sweep(&self, state: &mut State, tuning: &mut Tuning, work: &mut Workspace, sweep: &mut Sweep) {
        Mover::new(self, state, tuning, work, &mut (), sweep).sweep();
    }

    fn heated_log_likelihood(&self, _: &State, work: &Workspace) -> f64 {
        work.likelihood.total
    }

    fn report(&self, state: &State, work: &Workspace, row: &mut Vec<f64>) {
        self.describe(state, work.likelihood.total, |_, value| row.push(value));
    }

    fn archive(&self, state: &State, archive: &mut Archive) {
        archive.offer(state);
    }

    fn check_archives(&self, archives: &[&Archive], min_ess: f64) -> Vec<DiscreteCheck> {
        archive::check_topologies(archives, &self.species, min_ess)
    }

    fn notes(&self, archives: &[&Archive]) -> Vec<Error> {
        let states = archives.iter().flat_map(|archive| &archive.states.items);
        let rates: Vec<f64> = states.map(|state| state.tempo.clock_mean).collect();
        let bounds = [self.prior.least_clock_mean, self.prior.most_clock_mean];
        let note = |side| {
            Error::new(
                "bound",
                format!("The posterior of `clock_mean` is pressed against the {side} bound of its prior."),
                "Check that the sequences vary and are aligned. The priors \"may_moore\" need a root age near 1.",
            )
        };
        Vec::from_iter(
            pinning(&rates, bounds).filter(|_| !self.prior_only && rates.len() >= FEWEST_STATES).map(note),
        )
    }

    fn moves(&self, tuning: &Tuning) -> Vec<(String, Tally)> {
        tuning.tallies()
    }
}

#[cfg(test)]
mod tests;
