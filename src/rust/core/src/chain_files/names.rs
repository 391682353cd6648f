//! What the names of files say about the runs in them.

use std::path::Path;

pub fn short_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// The name that a compressed file had before.
pub fn unpacked(name: &str) -> &str {
    let suffixes = [".gz", ".bz2", ".xz", ".zip", ".zst", ".7z"];
    suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// The name without its suffix.
pub fn stem(name: &str) -> &str {
    unpacked(name).rsplit_once('.').map_or(unpacked(name), |parts| parts.0)
}

/// For `X.run2.p` and `X_run_2.log`: the name without that part, and the number.
pub fn without_run(name: &str) -> Option<(String, usize)> {
    [".run", "_run_"].iter().find_map(|mark| {
        let (before, rest) = unpacked(name).rsplit_once(mark)?;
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
    let name = name.to_lowercase();
    let suffixes = [".p", ".t", ".log", ".trees", ".trace", ".treelist"];
    suffixes.iter().any(|suffix| unpacked(&name).ends_with(suffix)) || without_run(&name).is_some()
}
