//! A run as it is stored, in a checkpoint file and inside a saved fit.
//!
//! | Section | Content | Read by |
//! | --- | --- | --- |
//! | The input | The caller's own, with every setting resolved. The model is rebuilt from it | Everything |
//! | [`Record`] and the draws | Named [`Arrays`] in the user's units | Results, and every later release |
//! | [`Resume`] | Tuning, random streams and the states bit for bit | The same sampler alone |
//!
//! The types here are the format: add to them only with a default for what is absent. Nothing here
//! knows a model, which reads and writes its own arrays through [`crate::run::Storable`].

mod arrays;
mod file;
mod format_1;

pub use arrays::Arrays;
pub use file::{FORMAT_VERSION, damaged, encode, fingerprint, replace_file};

use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;

/// One chain's draws, column by column.
pub type Trace = Vec<Vec<f64>>;

pub struct Stored {
    /// Empty inside a fit, which has the input beside it.
    pub input: Vec<u8>,
    pub record: Record,
    /// Each chain's draws but the first [`Record::draws_apart`].
    pub traces: Vec<Trace>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Each column's name, and whether diagnostics take its log.
    pub columns: Vec<(String, bool)>,
    /// If false, the draws are those of the latest stage of warm-up.
    pub warm: bool,
    /// The sweeps before the first draw.
    pub warmup: u64,
    pub thin: u64,
    /// A fit holds these first draws of each chain itself, so that none is kept twice.
    pub draws_apart: usize,
    pub chains: Vec<ChainRecord>,
    /// See [`crate::run::Storable::derived`].
    pub derived: Vec<f64>,
    pub resume: Option<Resume>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChainRecord {
    pub sweeps: u64,
    /// A pause can leave some chains with more than others.
    pub n_draws: usize,
    /// The replica that made each draw; empty if there is only one.
    pub makers: ByteBuf,
    pub kept: Kept,
    /// The state at each heat, coldest first.
    pub last: Vec<Arrays>,
    pub powers: Vec<f64>,
    /// Proposals tried and accepted: by each move, and between each pair of heats.
    pub moves: Vec<(String, [u64; 2])>,
    pub swaps: Vec<[u64; 2]>,
}

/// What a chain keeps besides its columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kept {
    pub series: BTreeMap<String, Series>,
    pub counts: Arrays,
}

/// States at even intervals: one in `2^doublings` of those offered.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Series {
    pub states: Vec<Arrays>,
    pub doublings: u32,
    pub offered: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    pub revision: u32,
    pub bytes: ByteBuf,
}

impl Kept {
    pub fn with(mut self, name: &str, series: Series) -> Self {
        self.series.insert(name.into(), series);
        self
    }
}

impl Record {
    /// The draws that every chain has.
    pub fn n_draws(&self) -> usize {
        self.chains.iter().map(|chain| chain.n_draws).min().unwrap_or(0)
    }

    /// The sweeps that every chain has made since warm-up.
    pub fn sweeps(&self) -> u64 {
        self.chains.iter().map(|chain| chain.sweeps.saturating_sub(self.warmup)).min().unwrap_or(0)
    }
}

impl Stored {
    /// Takes back the draws that a fit holds: a matrix for each chain, column by column.
    pub fn rejoin(mut self, matrices: &[&[f64]]) -> Result<Self> {
        let rows = std::mem::take(&mut self.record.draws_apart);
        if rows == 0 {
            return Ok(self);
        }
        let size = rows.saturating_mul(self.record.columns.len());
        if matrices.len() != self.traces.len() || matrices.iter().any(|matrix| matrix.len() != size) {
            return Err(Error::new(
                "edited",
                "The fit's draws are not those of its run.",
                "Use the whole fit.",
            ));
        }
        for (trace, matrix) in self.traces.iter_mut().zip(matrices) {
            for (column, first) in trace.iter_mut().zip(matrix.chunks_exact(rows)) {
                *column = [first, column].concat();
            }
        }
        Ok(self)
    }

    /// Gives up the draws that every chain has. `take` hears their number, and reads one chain's.
    pub fn set_draws_apart<T>(&mut self, take: impl Fn(usize, &Trace) -> T) -> Vec<T> {
        let rows = self.record.n_draws() - self.record.draws_apart;
        self.record.draws_apart += rows;
        let give_up = |trace: &mut Trace| {
            let taken = take(rows, trace);
            trace.iter_mut().for_each(|column| *column = column[rows..].to_vec());
            taken
        };
        self.traces.iter_mut().map(give_up).collect()
    }

    /// Keeps the first draw in `every`, as if the run had always thinned that much more.
    pub fn thin(&mut self, every: usize) {
        let record = &mut self.record;
        let first = record.draws_apart.next_multiple_of(every) - record.draws_apart;
        for (chain, trace) in record.chains.iter_mut().zip(&mut self.traces) {
            chain.n_draws = chain.n_draws.div_ceil(every);
            *chain.makers = chain.makers.iter().copied().step_by(every).collect();
            for column in trace {
                *column = column.iter().copied().skip(first).step_by(every).collect();
            }
        }
        record.draws_apart = record.draws_apart.div_ceil(every);
        record.thin *= every as u64;
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        encode(&mut bytes, &self.input, &self.record, &self.traces).map_err(Error::internal)?;
        Ok(bytes)
    }
}
