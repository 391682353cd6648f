//! From a run to its stored form, and back.

use super::chain::{Chain, Draws, Replicas};
use super::{Column, Model, Run, Settings, schedule::Schedule};
use crate::numerics::{random::stream, steps::Tally};
use crate::stored::{Arrays, ChainRecord, Kept, Record, Resume, Stored, damaged};
use crate::{Error, Result};
use std::collections::HashMap;

/// Raise it with any change to what a sweep draws, or to the meaning of a state or its tuning. A
/// run of another revision warms up again before it carries on.
pub const SAMPLER_REVISION: u32 = 6;

/// A model that can write its states as named arrays, and read those of any release.
pub trait Storable: Model {
    fn store_state(&self, state: &Self::State) -> Arrays;

    fn restore_state(&self, arrays: &Arrays) -> Result<Self::State>;

    fn store_archive(&self, _: &Self::Archive) -> Kept {
        Kept::default()
    }

    fn restore_archive(&self, _: &Kept) -> Result<Self::Archive> {
        Ok(Self::Archive::default())
    }

    /// What the model made of its input by rules that a release may change. If these differ, so
    /// does the posterior, and a stored run's draws are not added to.
    fn derived(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Adapts the model so that it can hold the states of a run whose derived numbers differ.
    fn prepare_for_results(&mut self, _: &Record) {}
}

/// A model with what its chains kept, which is all that results need.
pub struct Archived<M: Model> {
    pub model: M,
    pub archives: Vec<M::Archive>,
}

impl<M: Storable> Archived<M> {
    pub fn restore(mut model: M, record: &Record) -> Result<Self> {
        model.prepare_for_results(record);
        let archives = record.chains.iter().map(|chain| model.restore_archive(&chain.kept));
        Ok(Self { archives: archives.collect::<Result<_>>()?, model })
    }
}

/// The round's target, its suspects and each chain's replicas.
type Resumption<R> = (u64, Vec<usize>, Vec<R>);

impl<M: Storable> Run<M> {
    pub(super) fn record(&self) -> Result<Record> {
        if let Some(inherited) = &self.inherited {
            // Planning its next round may have thinned the draws.
            let mut record = Record { thin: self.schedule.thin, ..inherited.clone() };
            for (stored, Chain { draws, .. }) in record.chains.iter_mut().zip(&self.chains) {
                (stored.n_draws, stored.makers) = (draws.len(), draws.makers.clone().into());
            }
            return Ok(record);
        }
        let (model, schedule) = (&self.model, &self.schedule);
        let counts = |tally: Tally| [tally.tried, tally.accepted];
        let chain_record = |Chain { draws, replicas, .. }: &Chain<M>| ChainRecord {
            sweeps: draws.sweeps,
            n_draws: draws.len(),
            makers: draws.makers.clone().into(),
            kept: model.store_archive(&draws.archive),
            last: replicas.states.iter().map(|state| model.store_state(state)).collect(),
            powers: replicas.ladder.powers.clone(),
            moves: model
                .moves(&replicas.tunings[0])
                .into_iter()
                .map(|(name, tally)| (name, counts(tally)))
                .collect(),
            swaps: replicas.ladder.tallies().into_iter().map(counts).collect(),
        };
        let resumption: Resumption<_> = (
            schedule.target,
            schedule.suspects.clone(),
            self.chains.iter().map(|chain| &chain.replicas).collect(),
        );
        let bytes = rmp_serde::to_vec_named(&resumption).map_err(Error::internal)?.into();
        Ok(Record {
            columns: self.columns.iter().map(|column| (column.name.clone(), column.log_scale)).collect(),
            warm: schedule.warm,
            warmup: schedule.start,
            thin: schedule.thin,
            draws_apart: 0,
            chains: self.chains.iter().map(chain_record).collect(),
            derived: model.derived(),
            resume: Some(Resume { revision: SAMPLER_REVISION, bytes }),
        })
    }

    /// `stored` has all its draws. The run keeps the columns that it began with.
    pub fn restore(model: M, settings: Settings, Stored { record, traces, .. }: Stored) -> Result<Self> {
        if record.chains.len() != settings.chains
            || record.chains.iter().any(|chain| chain.last.len() != settings.heats)
        {
            return Err(damaged("its chains do not match its settings"));
        }
        let exact = exact_resumption(&model, &record);
        let is_exact = exact.is_some();
        let (target, suspects, replicas) = match exact {
            Some(resumption) => resumption,
            None => untuned_resumption(&model, &settings, &record)?,
        };
        let columns = record
            .columns
            .iter()
            .map(|(name, log_scale)| Column { name: name.clone(), log_scale: *log_scale });
        let columns: Vec<Column> = columns.collect();
        let places = places_of(&columns, &super::reported_columns(&model, &settings))?;
        let mut chains = Vec::new();
        for ((stored, trace), replicas) in record.chains.iter().zip(traces).zip(replicas) {
            let (makers, archive) = (stored.makers.to_vec(), model.restore_archive(&stored.kept)?);
            let draws = Draws { sweeps: stored.sweeps, trace, makers, archive };
            chains.push(Chain::new(draws, replicas, places.clone(), &settings));
        }
        let schedule =
            Schedule { warm: record.warm, start: record.warmup, thin: record.thin, target, suspects };
        Ok(Self { model, settings, schedule, columns, chains, inherited: (!is_exact).then_some(record) })
    }
}

pub(super) fn has_same_posterior(model: &impl Storable, record: &Record) -> bool {
    let (now, then) = (model.derived(), &record.derived);
    now.iter().zip(then).all(|(now, then)| (now - then).abs() <= 1e-9 * then.abs())
}

/// None unless this sampler wrote the record. The revision should tell; the rest is a second guard.
fn exact_resumption<M: Storable>(model: &M, record: &Record) -> Option<Resumption<Replicas<M>>> {
    let resume = record.resume.as_ref().filter(|resume| resume.revision == SAMPLER_REVISION)?;
    let resumption: Resumption<Replicas<M>> = rmp_serde::from_slice(&resume.bytes).ok()?;
    let agrees = |(replicas, chain): (&Replicas<M>, &ChainRecord)| {
        replicas.states.iter().zip(&chain.last).all(|(state, last)| model.store_state(state) == *last)
    };
    (has_same_posterior(model, record) && resumption.2.iter().zip(&record.chains).all(agrees))
        .then_some(resumption)
}

fn untuned_resumption<M: Storable>(
    model: &M,
    settings: &Settings,
    record: &Record,
) -> Result<Resumption<Replicas<M>>> {
    let furthest = record.chains.iter().map(|chain| chain.sweeps).max().unwrap_or(0);
    let replicas = |(index, chain): (usize, &ChainRecord)| {
        let states = chain.last.iter().map(|arrays| model.restore_state(arrays)).collect::<Result<_>>()?;
        // Seeds are below 2^53, so these are the streams of no other run.
        let rng = stream(!settings.seed.wrapping_add(furthest << 20), index);
        Ok(Replicas::new(model, settings, states, rng))
    };
    Ok((furthest, Vec::new(), record.chains.iter().enumerate().map(replicas).collect::<Result<_>>()?))
}

/// Where each of `kept` stands among `reported`.
fn places_of(kept: &[Column], reported: &[Column]) -> Result<Vec<usize>> {
    if kept == reported {
        return Ok((0..kept.len()).collect());
    }
    let places: HashMap<&str, usize> = reported.iter().map(|column| column.name.as_str()).zip(0..).collect();
    let place = |Column { name, .. }: &Column| {
        places
            .get(name.as_str())
            .copied()
            .ok_or_else(|| damaged(&format!("its model has no column \"{name}\"")))
    };
    kept.iter().map(place).collect()
}
