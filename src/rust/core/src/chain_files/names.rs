//! What the names of files say about the runs in them.

use std::path::Path;

pub fn short_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// For `X.run2.p` and `X_run_2.log`: the name without that part, and the number.
pub fn without_run(name: &str) -> Option<(String, usize)> {
    [".run", "_run_"].iter().find_map(|mark| {
        let (before, rest) = name.rsplit_once(mark)?;
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        Some((format!("{before}{after}"), digits.parse().ok()?))
    })
}

/// Sorts run10 after run9.
pub fn natural_key(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let parts = bytes.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    parts.map(|part| (if part[0].is_ascii_digit() { part.len() } else { 0 }, part.to_vec())).collect()
}

pub fn looks_like_chain(name: &str) -> bool {
    [".p", ".t", ".log", ".trees"].iter().any(|suffix| name.ends_with(suffix))
}
