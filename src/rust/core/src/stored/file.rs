//! The bytes of a stored run.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 8 | `musscrat` |
//! | 4 | the format version |
//! | 8 + n | the input |
//! | 8 + n | the [`Record`], as MessagePack with named fields |
//! | 8 each | the draws, chain by chain and column by column |
//! | 4 | the CRC-32 of all before it |
//!
//! Numbers are little-endian.

use super::{Record, Stored, Trace, arrays::read_reals, format_1};
use crate::{Error, Result};
use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

const MAGIC: &[u8; 8] = b"musscrat";
pub const FORMAT_VERSION: u32 = 2;

/// Streams the draws, so that writing them takes no second copy.
pub fn encode(
    mut out: impl Write,
    input: &[u8],
    record: &Record,
    traces: &[impl Borrow<Trace>],
) -> io::Result<()> {
    let mut checksum = crc32fast::Hasher::new();
    let mut put = |bytes: &[u8]| {
        checksum.update(bytes);
        out.write_all(bytes)
    };
    put(MAGIC)?;
    put(&FORMAT_VERSION.to_le_bytes())?;
    for part in [input, &rmp_serde::to_vec_named(record).map_err(io::Error::other)?] {
        put(&(part.len() as u64).to_le_bytes())?;
        put(part)?;
    }
    for column in traces.iter().flat_map(|trace| trace.borrow()) {
        put(little_endian(column).as_flattened())?;
    }
    out.write_all(&checksum.finalize().to_le_bytes())
}

fn little_endian(values: &[f64]) -> Vec<[u8; 8]> {
    values.iter().map(|value| value.to_le_bytes()).collect()
}

/// Tells a fit's draws from edited ones.
pub fn fingerprint(matrices: &[&[f64]]) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    for values in matrices.iter().flat_map(|matrix| matrix.chunks(4096)) {
        checksum.update(little_endian(values).as_flattened());
    }
    checksum.finalize()
}

impl Stored {
    /// Reads this format or any earlier one.
    pub fn open(bytes: &[u8]) -> Result<Self> {
        let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| damaged("it does not begin as musscrat's do"))?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        match u32::from_le_bytes(*version) {
            1 => format_1::migrate(rest),
            FORMAT_VERSION => {
                let (rest, checksum) = rest.split_last_chunk().ok_or_else(cut_short)?;
                verify(&bytes[..bytes.len() - checksum.len()], checksum)?;
                Self::decode(rest)
            }
            version => Err(Error::new(
                "checkpoint",
                format!(
                    "The stored run has format {version}, and this musscrat reads up to {FORMAT_VERSION}."
                ),
                "Install the newest musscrat.",
            )),
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let (input, rest) = split_part(bytes)?;
        let (record, mut draws) = split_part(rest)?;
        let record: Record = unpack(record)?;
        let mut traces = Vec::new();
        for chain in &record.chains {
            let rows = chain.n_draws.checked_sub(record.draws_apart).ok_or_else(cut_short)?;
            let column = |_| {
                let (column, rest) = draws.split_at_checked(rows.saturating_mul(8)).ok_or_else(cut_short)?;
                draws = rest;
                Ok(read_reals(column))
            };
            traces.push(record.columns.iter().map(column).collect::<Result<_>>()?);
        }
        Ok(Self { input: input.to_vec(), record, traces })
    }
}

pub(super) fn verify(bytes: &[u8], checksum: &[u8; 4]) -> Result<()> {
    let is_sound = crc32fast::hash(bytes) == u32::from_le_bytes(*checksum);
    is_sound.then_some(()).ok_or_else(|| damaged("its checksum is wrong"))
}

pub(super) fn unpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| damaged(&error.to_string()))
}

pub(super) fn split_part(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk().ok_or_else(cut_short)?;
    let length = usize::try_from(u64::from_le_bytes(*length)).unwrap_or(usize::MAX);
    rest.split_at_checked(length).ok_or_else(cut_short)
}

pub(super) fn cut_short() -> Error {
    damaged("it is cut short")
}

pub fn damaged(reason: &str) -> Error {
    Error::new(
        "checkpoint",
        format!("The stored run is damaged: {reason}."),
        "It was left as it is. Restore it from a copy, or start again under another file name.",
    )
}

/// Replaces the file in one step, so that a crash or a full disk leaves the old one.
pub fn replace_file(path: &Path, fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(".musscrat-draft");
    let written = File::create(&draft).map(BufWriter::new).and_then(|mut out| {
        fill(&mut out)?;
        out.into_inner()?.sync_all()?;
        std::fs::rename(&draft, path)
    });
    written.map_err(|error| {
        let _ = std::fs::remove_file(&draft);
        Error::new(
            "checkpoint",
            format!("The checkpoint \"{}\" could not be written: {error}.", path.display()),
            "Free some space or choose another folder. Any earlier checkpoint is intact.",
        )
    })
}
