//! What the run loop needs from a model.

use crate::Error;
use crate::numerics::{Rng, steps::Tally};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// What a thread can own, and a stored run can hold bit for bit.
pub trait Resumable: Clone + Send + Sync + Serialize + DeserializeOwned {}
impl<T: Clone + Send + Sync + Serialize + DeserializeOwned> Resumable for T {}

/// The data and priors of an analysis, shared by its chains, with the updates that sample it.
pub trait Model: Send + Sync + 'static {
    /// The parameters. Coupled chains exchange these.
    type State: Resumable;
    /// Step sizes and acceptance counts. These stay with their temperature.
    type Tuning: Resumable;
    /// Buffers and caches, which follow their state in an exchange. They are rebuilt on resuming,
    /// so the draws may not depend on how they came to hold what they hold.
    type Workspace: Send + Sync;
    /// What a chain keeps besides its columns, such as trees or histories. Its size is bounded.
    type Archive: Send + Sync + Default;

    /// The reported parameters. Those that the model fixes are left out.
    fn columns(&self) -> Vec<Column>;

    /// A starting point, dispersed more widely than the posterior.
    fn start(&self, rng: &mut Rng) -> Self::State;

    fn tuning(&self) -> Self::Tuning;

    /// May move the cold states of a new run to separate modes, and ready their tuning to cross.
    fn spread_over_modes(
        &self,
        _chains: &mut [(&mut Self::State, &mut Self::Tuning)],
        _heated: bool,
        _: &mut Rng,
    ) {
    }

    /// Whether the last sweep left a cold state on its way between modes. It is then no draw from
    /// the posterior, and that sweep does not count.
    fn is_crossing(&self, _: &Self::Tuning) -> bool {
        false
    }

    fn workspace(&self, state: &Self::State) -> Self::Workspace;

    /// Updates every parameter. An interrupt waits for it, so it takes well under a second.
    fn sweep(
        &self,
        state: &mut Self::State,
        tuning: &mut Self::Tuning,
        work: &mut Self::Workspace,
        sweep: &mut Sweep,
    );

    /// The part of the log posterior that [`Sweep::power`] multiplies, after a sweep.
    fn heated_log_likelihood(&self, state: &Self::State, work: &Self::Workspace) -> f64;

    /// Appends one value for each of [`Model::columns`], after a sweep.
    fn report(&self, state: &Self::State, work: &Self::Workspace, row: &mut Vec<f64>);

    /// Offers a draw to the archive.
    fn archive(&self, state: &Self::State, archive: &mut Self::Archive);

    /// Convergence of what has no column: histories and topologies.
    fn check_archives(&self, archives: &[&Self::Archive], min_ess: f64) -> Vec<DiscreteCheck>;

    /// What the user should know about the result, although the run did not fail.
    fn notes(&self, _archives: &[&Self::Archive]) -> Vec<Error> {
        Vec::new()
    }

    /// The counts of each Metropolis-Hastings move, by name.
    fn moves(&self, tuning: &Self::Tuning) -> Vec<(String, Tally)>;
}

/// The conditions of one sweep.
pub struct Sweep<'a> {
    pub rng: &'a mut Rng,
    /// The power on the likelihood: 1 for the posterior, 0 for the prior.
    pub power: f64,
    /// Whether this is warm-up, when moves may adapt.
    pub tuning: bool,
    /// The number of earlier sweeps, for moves that do not run every time.
    pub number: u64,
}

impl Sweep<'_> {
    /// During warm-up, the weight of this sweep in a running average that forgets the start.
    pub fn adaptation_weight(&self) -> Option<f64> {
        self.tuning.then(|| 3.0 / (self.number as f64 + 3.0))
    }
}

/// A reported parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// Whether moment-based diagnostics take its log, because its variance may be infinite.
    pub log_scale: bool,
}

impl Column {
    pub fn plain(name: impl Into<String>) -> Self {
        Self { name: name.into(), log_scale: false }
    }

    pub fn logged(name: impl Into<String>) -> Self {
        Self { name: name.into(), log_scale: true }
    }
}

/// One convergence check of a history, a topology or the replicas.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiscreteCheck {
    pub diagnostic: String,
    /// The worst node, split or column, where the check has one.
    pub item: String,
    pub value: f64,
    pub threshold: f64,
    /// How many times longer the run must be for the check to pass; at most 1 if it passes.
    pub shortfall: f64,
}
