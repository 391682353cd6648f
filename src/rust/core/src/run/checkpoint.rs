//! The stored form of a run, in a checkpoint file and inside a saved fit.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 8 | `musscrat` |
//! | 4 | the format version |
//! | 4 | the CRC-32 of all that follows |
//! | 8 + n | the model's kind |
//! | 8 + n | the caller's note |
//! | the rest | the run, as MessagePack with named fields |
//!
//! Integers are little-endian. MessagePack keeps infinities and every bit of a float.

use super::{Model, Run};
use crate::{Error, Result};
use std::io::Write;
use std::path::Path;

const MAGIC: &[u8; 8] = b"musscrat";
const HEADER_BYTES: usize = 16;
pub const FORMAT_VERSION: u32 = 1;

/// A stored run whose checksum has been verified.
pub struct Stored<'a> {
    pub kind: &'a [u8],
    pub note: &'a [u8],
    run: &'a [u8],
}

pub fn encode<M: Model>(run: &Run<M>, note: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &[0; 4]].concat();
    for part in [M::KIND.as_bytes(), note] {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend(part);
    }
    rmp_serde::encode::write_named(&mut bytes, run).map_err(Error::internal)?;
    let checksum = crc32fast::hash(&bytes[HEADER_BYTES..]);
    bytes[12..HEADER_BYTES].copy_from_slice(&checksum.to_le_bytes());
    Ok(bytes)
}

impl<'a> Stored<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| damaged("it does not begin as musscrat's do"))?;
        let cut_short = || damaged("it is cut short");
        let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let (checksum, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let version = u32::from_le_bytes(*version);
        if version != FORMAT_VERSION {
            return Err(Error::new(
                "checkpoint",
                format!(
                    "The stored run has format {version}, and this musscrat reads format {FORMAT_VERSION}."
                ),
                "Install the newest musscrat.",
            ));
        }
        if crc32fast::hash(rest) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum is wrong"));
        }
        let (kind, rest) = split_part(rest).ok_or_else(cut_short)?;
        let (note, run) = split_part(rest).ok_or_else(cut_short)?;
        Ok(Self { kind, note, run })
    }

    pub fn holds<M: Model>(&self) -> bool {
        self.kind == M::KIND.as_bytes()
    }

    pub fn run<M: Model>(&self) -> Result<Run<M>> {
        rmp_serde::from_slice(self.run).map_err(|error| damaged(&error.to_string()))
    }
}

fn split_part(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)
}

pub fn damaged(reason: &str) -> Error {
    Error::new(
        "checkpoint",
        format!("The stored run is damaged: {reason}."),
        "It was left as it is. Restore it from a copy, or start again under another file name.",
    )
}

/// Replaces the file in one step, so that a crash leaves either the old one or the new.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(".musscrat-draft");
    let written = std::fs::File::create(&draft).and_then(|mut file| {
        file.write_all(bytes)?;
        file.sync_all()?;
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
