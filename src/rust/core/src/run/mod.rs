//! Running any [`Model`]: warm-up, threads, tempering, the stopping rule and checkpoints.
//!
//! A [`Run`] goes in rounds. Each round takes every chain to the same sweep and then decides,
//! from the draws alone, what comes next. Neither the number of threads nor a pause can therefore
//! change a draw.

mod assessment;
mod chain;
pub mod checkpoint;
mod driver;
mod ladder;
mod model;
mod replicas;
mod schedule;
mod session;
mod thinned;
mod threads;

pub use assessment::{Assessment, ColumnCheck};
pub use driver::{Checkpointing, Control, Ending, Goal, Progress};
pub use model::{Column, DiscreteCheck, Model, Sweep};
pub use session::{AnyRun, Finished, Output, Session};
pub use thinned::Thinned;

use crate::numerics::random::stream;
use chain::Chain;
use schedule::Schedule;
use serde::{Deserialize, Serialize};

/// What stays fixed for the life of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub chains: usize,
    pub seed: u64,
    /// Coupled states in each chain, the cold one included.
    pub heats: usize,
    /// Whether the heats are stepping stones: fixed powers down to zero, each with a column.
    pub stones: bool,
    /// Sweeps of warm-up; by default, until the chains agree.
    pub warmup: Option<u64>,
    /// Sweeps from one kept draw to the next; by default, chosen from the autocorrelation.
    pub thin: Option<u64>,
}

impl Settings {
    pub fn new(chains: usize, seed: u64) -> Self {
        Self { chains, seed, heats: 1, stones: false, warmup: None, thin: None }
    }

    fn tunes_ladder(&self) -> bool {
        self.heats > 1 && !self.stones
    }
}

/// A model with its chains, at any point of its progress.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Run<M: Model> {
    model: M,
    settings: Settings,
    schedule: Schedule,
    chains: Vec<Chain<M>>,
}

impl<M: Model> Run<M> {
    pub fn new(model: M, settings: Settings) -> Self {
        let chains = (0..settings.chains)
            .map(|index| Chain::new(&model, &settings, stream(settings.seed, index)))
            .collect();
        Self { schedule: Schedule::new(&settings), model, settings, chains }
    }

    pub fn model(&self) -> &M {
        &self.model
    }

    pub fn archives(&self) -> Vec<&M::Archive> {
        self.chains.iter().map(|chain| &chain.archive).collect()
    }

    pub fn into_archives(self) -> (M, Vec<M::Archive>) {
        (self.model, self.chains.into_iter().map(|chain| chain.archive).collect())
    }

    /// The model's columns, then the heated log likelihood at each stepping stone.
    pub fn columns(&self) -> Vec<Column> {
        let stones = if self.settings.stones { self.settings.heats } else { 0 };
        let stones = (1..=stones).map(|stone| Column::plain(format!("stone[{stone}]")));
        self.model.columns().into_iter().chain(stones).collect()
    }

    /// The number of draws that every chain has. A pause can leave some chains with more.
    pub fn n_draws(&self) -> usize {
        self.chains.iter().map(Chain::n_draws).min().unwrap_or(0)
    }

    /// One column's draws, chain by chain.
    pub fn draws(&self, column: usize) -> Vec<&[f64]> {
        let n_draws = self.n_draws();
        self.chains.iter().map(|chain| &chain.trace[column][..n_draws]).collect()
    }
}
