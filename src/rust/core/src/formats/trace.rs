//! The tables in which samplers log their parameters and trees.

use super::words::{after_prefix, parse};

pub const MOST_COLUMNS: usize = 200_000;

/// What programs call their first column.
const COUNTERS: [&str; 5] = ["generation", "gen", "iteration", "state", "sample"];

/// If the line is a header, its separator. R's `write.csv()` puts an empty name first.
pub fn header_separator(line: &[u8]) -> Option<u8> {
    let line = line.trim_ascii_start();
    let line = line.strip_prefix(b"\"\"").unwrap_or(line);
    let line = line.strip_prefix(b",").or(line.strip_prefix(b";")).unwrap_or(line).trim_ascii_start();
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    let rest = COUNTERS.iter().find_map(|name| after_prefix(line, name))?;
    let rest = rest.strip_prefix(b"\"").unwrap_or(rest);
    match rest.iter().find(|&&byte| byte != b' ')? {
        &separator @ (b'\t' | b',' | b';' | b'|') => Some(separator),
        _ => rest.starts_with(b" ").then_some(b' '),
    }
}

/// A tab always separates. Other separators do not, inside quotes or brackets.
pub fn split_cells(line: &[u8], separator: u8) -> Vec<&[u8]> {
    let (mut depth, mut is_quoted) = (0usize, false);
    let mut separates = |&byte: &u8| {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'(' | b'[' | b'{' if !is_quoted => depth += 1,
            b')' | b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        byte == separator && depth == 0 && !is_quoted
    };
    fn tidy(cell: &[u8]) -> &[u8] {
        let cell = cell.trim_ascii();
        cell.strip_prefix(b"\"").and_then(|inside| inside.strip_suffix(b"\"")).unwrap_or(cell)
    }
    let most = MOST_COLUMNS + 2;
    match separator {
        b'\t' => {
            let mut cells = Vec::with_capacity(memchr::memchr_iter(b'\t', line).count().min(most) + 1);
            let mut start = 0;
            for end in memchr::memchr_iter(b'\t', line).chain([line.len()]).take(most) {
                cells.push(tidy(&line[start..end]));
                start = end + 1;
            }
            cells
        }
        b' ' => line.split(&mut separates).filter(|cell| !cell.is_empty()).take(most).map(tidy).collect(),
        _ => line.split(&mut separates).take(most).map(tidy).collect(),
    }
}

pub fn is_tree(cell: &[u8]) -> bool {
    (cell.starts_with(b"(") || cell.starts_with(b"[&")) && cell.ends_with(b";")
        || cell.starts_with(b"(") && cell.contains(&b':')
}

/// The generation in the name of a sampled tree, and the program that names trees so.
pub fn generation_in(name: &[u8]) -> Option<(f64, Option<&'static str>)> {
    [("gen.", "MrBayes"), ("rep.", "MrBayes"), ("state_", "BEAST")].into_iter().find_map(
        |(prefix, program)| {
            let rest = after_prefix(name, prefix)?;
            let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            // ExaBayes goes on after the number.
            Some((parse(digits)?, after.is_empty().then_some(program)))
        },
    )
}
