//! Format 1, which release 0.1.0 wrote: its whole run, serialised.
//!
//! After the version came a CRC-32 of the rest, the model's kind and the input (each after an
//! 8-byte length), and the run as MessagePack with named fields. The structs in this module are
//! frozen copies of that release's, cut down to the fields that are read. They use no live type.

mod sequences;
mod traits;

use super::file::{cut_short, split_part, unpack, verify};
use super::{Arrays, ChainRecord, Kept, Record, Series, Stored, damaged};
use crate::Result;
use serde::{Deserialize, de::DeserializeOwned};

pub fn migrate(bytes: &[u8]) -> Result<Stored> {
    let (checksum, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    verify(rest, checksum)?;
    let (kind, rest) = split_part(rest)?;
    let (input, run) = split_part(rest)?;
    match kind {
        b"traits on a fixed tree" => unpack::<Run<traits::FixedTree>>(run)?.migrate(input),
        b"a tree from sequences" => unpack::<Run<sequences::SequenceModel>>(run)?.migrate(input),
        b"traits and a tree from sequences" => unpack::<Run<sequences::JointModel>>(run)?.migrate(input),
        _ => Err(damaged("it holds an unknown kind of analysis")),
    }
}

trait Model: DeserializeOwned {
    type State: DeserializeOwned;
    type Tuning: DeserializeOwned;
    type Archive: DeserializeOwned;

    fn columns(&self) -> Vec<(String, bool)>;
    fn derived(&self) -> Vec<f64>;
    fn arrays(&self, state: &Self::State) -> Arrays;
    fn kept(&self, archive: &Self::Archive) -> Kept;
    fn moves(tuning: &Self::Tuning) -> Vec<(&'static str, [u64; 2])>;
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct Run<M: Model> {
    model: M,
    schedule: Schedule,
    chains: Vec<Chain<M>>,
}

#[derive(Deserialize)]
struct Schedule {
    warm: bool,
    start: u64,
    thin: u64,
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct Chain<M: Model> {
    sweeps: u64,
    trace: Vec<Vec<f64>>,
    makers: Vec<u8>,
    archive: M::Archive,
    ladder: Ladder,
    tunings: Vec<M::Tuning>,
    states: Vec<M::State>,
}

#[derive(Deserialize)]
struct Ladder {
    powers: Vec<f64>,
    gaps: Vec<Stride>,
}

#[derive(Clone, Copy, Deserialize)]
struct Stride {
    tally: Tally,
}

#[derive(Clone, Copy, Deserialize)]
struct Tally {
    tried: u64,
    accepted: u64,
}

#[derive(Deserialize)]
struct Thinned<T> {
    items: Vec<T>,
    doublings: u32,
    offered: u64,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    log_scale: bool,
}

fn named(columns: &[Column]) -> Vec<(String, bool)> {
    columns.iter().map(|column| (column.name.clone(), column.log_scale)).collect()
}

fn total<'a>(strides: impl IntoIterator<Item = &'a Stride>) -> [u64; 2] {
    strides.into_iter().fold([0; 2], |sum, Stride { tally }| [sum[0] + tally.tried, sum[1] + tally.accepted])
}

impl<T> Thinned<T> {
    fn series(&self, arrays: impl Fn(&T) -> Arrays) -> Series {
        Series {
            states: self.items.iter().map(arrays).collect(),
            doublings: self.doublings,
            offered: self.offered,
        }
    }
}

impl<M: Model> Run<M> {
    fn migrate(self, input: &[u8]) -> Result<Stored> {
        let Self { model, schedule: Schedule { warm, start: warmup, thin }, chains } = self;
        let columns = model.columns();
        if chains.iter().any(|chain| chain.trace.len() != columns.len()) {
            return Err(damaged("its draws do not match its columns"));
        }
        let migrate_chain = |chain: Chain<M>| {
            let moves = chain.tunings.iter().take(1).flat_map(M::moves).filter(|(_, [tried, _])| *tried > 0);
            let record = ChainRecord {
                sweeps: chain.sweeps,
                n_draws: chain.trace.first().map_or(0, Vec::len),
                makers: chain.makers.into(),
                kept: model.kept(&chain.archive),
                last: chain.states.iter().map(|state| model.arrays(state)).collect(),
                powers: chain.ladder.powers,
                moves: moves.map(|(name, tally)| (name.into(), tally)).collect(),
                swaps: chain.ladder.gaps.iter().map(|gap| total([gap])).collect(),
            };
            (record, chain.trace)
        };
        let (chains, traces) = chains.into_iter().map(migrate_chain).unzip();
        let derived = model.derived();
        let record = Record { columns, warm, warmup, thin, draws_apart: 0, chains, derived, resume: None };
        Ok(Stored { input: input.to_vec(), record, traces })
    }
}
