//! Running any [`Model`]: warm-up, threads, tempering, the stopping rule and checkpoints.
//!
//! A [`Run`] goes in rounds. Each round takes every chain to the same sweep and then decides,
//! from the draws alone, what comes next. Neither the number of threads nor a pause can therefore
//! change a draw.

mod assessment;
mod chain;
mod driver;
mod ladder;
mod memory;
mod model;
mod replicas;
mod schedule;
mod session;
mod stones;
mod storing;
#[cfg(test)]
mod tests;
mod thinned;
mod threads;

pub use assessment::{Assessment, ColumnCheck};
pub use driver::{Checkpointing, Control, Ending, Goal, Progress};
pub use memory::can_allocate;
pub use model::{Column, DiscreteCheck, Model, Sweep};
pub use session::{AnyRun, Finished, Session};
pub use storing::{Archived, SAMPLER_REVISION, Storable};
pub use thinned::Thinned;

use crate::numerics::random::stream;
use crate::stored::Record;
use chain::{Chain, Draws, Replicas};
use schedule::Schedule;
use serde::Deserialize;

/// What stays fixed for the life of a run.
#[derive(Clone, Debug, Deserialize)]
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

    fn n_stones(&self) -> usize {
        usize::from(self.stones) * self.heats
    }

    fn tunes_ladder(&self) -> bool {
        self.heats > 1 && !self.stones
    }
}

/// A model with its chains, at any point of its progress.
pub struct Run<M: Model> {
    model: M,
    settings: Settings,
    schedule: Schedule,
    columns: Vec<Column>,
    chains: Vec<Chain<M>>,
    /// The run as another sampler left it, until the chains have been tuned again.
    inherited: Option<Record>,
}

/// The model's columns, then the heated log likelihood at each stepping stone.
fn reported_columns(model: &impl Model, settings: &Settings) -> Vec<Column> {
    let stones = (1..=settings.n_stones()).map(|stone| Column::plain(format!("stone[{stone}]")));
    model.columns().into_iter().chain(stones).collect()
}

impl<M: Model> Run<M> {
    pub fn new(model: M, settings: Settings) -> Self {
        let columns = reported_columns(&model, &settings);
        let chain = |index| {
            let mut rng = stream(settings.seed, index);
            let states = (0..settings.heats).map(|_| model.start(&mut rng)).collect();
            let replicas = Replicas::new(&model, &settings, states, rng);
            Chain::new(Draws::none(columns.len()), replicas, (0..columns.len()).collect(), &settings)
        };
        let mut chains: Vec<Chain<M>> = (0..settings.chains).map(chain).collect();
        let cold = chains
            .iter_mut()
            .map(|Chain { replicas, .. }| (&mut replicas.states[0], &mut replicas.tunings[0]));
        model.spread_over_modes(
            &mut Vec::from_iter(cold),
            settings.heats > 1,
            &mut stream(!settings.seed, 0),
        );
        Self { schedule: Schedule::new(&settings), model, settings, columns, chains, inherited: None }
    }

    fn archives(&self) -> Vec<&M::Archive> {
        self.chains.iter().map(|chain| &chain.draws.archive).collect()
    }

    /// The number of draws that every chain has. A pause can leave some chains with more.
    fn n_draws(&self) -> usize {
        self.chains.iter().map(|chain| chain.draws.len()).min().unwrap_or(0)
    }

    /// One column's draws, chain by chain.
    fn draws(&self, column: usize) -> Vec<&[f64]> {
        let n_draws = self.n_draws();
        self.chains.iter().map(|chain| &chain.draws.trace[column][..n_draws]).collect()
    }
}
