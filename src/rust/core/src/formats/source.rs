//! From a path to UTF-8 bytes.

use super::bad_file;
use super::words::{excerpt, text};
use crate::{Error, Result};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// Of a file that is read whole, once it is unpacked.
const MOST_BYTES: u64 = 250_000_000;

/// Unpacks gzip, and decodes from `encoding` unless a byte-order mark says otherwise. Bytes that are
/// not text come through, since they may be in a comment.
pub fn open(path: &Path, encoding: &str) -> Result<impl BufRead + use<>> {
    let encoding = Encoding::for_label_no_replacement(encoding.as_bytes()).ok_or_else(|| {
        let remedy = "Give one such as \"UTF-8\", \"windows-1252\", \"macintosh\" or \"UTF-16LE\".";
        Error::new("argument", format!("`encoding` cannot be \"{encoding}\"."), remedy)
    })?;
    let failed = |error| unreadable(&path.display().to_string(), &error);
    let mut file = BufReader::new(File::open(path).map_err(failed)?);
    let is_gzip = file.fill_buf().map_err(failed)?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|&encoding| encoding != UTF_8))
        .bom_override(true)
        .build(bytes);
    Ok(BufReader::with_capacity(1 << 16, decoded))
}

pub fn unreadable(name: &str, error: &std::io::Error) -> Error {
    bad_file(
        format!("{name} cannot be read: {error}."),
        "Check the path, the file's permissions, and that a compressed file is complete.",
    )
}

/// The whole file, with `\n` for every line end.
pub fn read_bytes(path: &Path, encoding: &str) -> Result<Vec<u8>> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    let size = path.metadata().map_or(0, |about| about.len());
    if size <= MOST_BYTES {
        bytes.reserve(size as usize);
        let mut input = open(path, encoding)?.take(MOST_BYTES + 1);
        input.read_to_end(&mut bytes).map_err(|error| unreadable(&name, &error))?;
    }
    if size.max(bytes.len() as u64) > MOST_BYTES {
        return Err(bad_file(
            format!("\"{name}\" is over the limit of {} MB.", MOST_BYTES / 1_000_000),
            "Keep fewer trees or columns in the file.",
        ));
    }
    if memchr::memchr(b'\r', &bytes).is_some() {
        let mut after_return = false;
        bytes.retain_mut(|byte| {
            let is_second_half = std::mem::replace(&mut after_return, *byte == b'\r') && *byte == b'\n';
            if after_return {
                *byte = b'\n';
            }
            !is_second_half
        });
    }
    Ok(bytes)
}

/// The bytes as text. `place` says where an offset into them is, for the error.
pub fn check_text(bytes: &[u8], place: impl Fn(usize) -> String) -> Result<&str> {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let undecoded = memchr::memmem::find(valid.as_bytes(), "\u{fffd}".as_bytes()).unwrap_or(valid.len());
    let at = bytes[..undecoded].iter().position(|&byte| byte < b'\t').unwrap_or(undecoded);
    let line_start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
    let near = || excerpt(text(&bytes[line_start.max(at.saturating_sub(30))..bytes.len().min(at + 1)]));
    match bytes.get(at) {
        None => Ok(valid),
        Some(code @ 1..b'\t') => Err(bad_file(
            format!("{} has the control character U+{code:04X}, at {}.", place(at), near()),
            "Delete it. If the file is not plain text, export it as text.",
        )),
        Some(_) => Err(bad_file(
            format!("{} is not text in the given `encoding` (UTF-8 by default), at {}.", place(at), near()),
            "Name the file's encoding, as in `encoding = \"windows-1252\"`, or save it as UTF-8. Of \
             compressed files, only gzip is read.",
        )),
    }
}

/// A file without comments as text.
pub fn check_lines(bytes: &[u8]) -> Result<&str> {
    check_text(bytes, |at| format!("The file, on line {},", count_lines(&bytes[..at]) + 1))
}

pub fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
