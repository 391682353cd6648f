//! Tables of samples: every program's parameter log, and the tree files of RevBayes.

use super::lines::{after_prefix, parse, text, Ending};
use super::newick::{Heading, TreeCollector};
use super::nexus::Statement;
use super::progress::{too_large, Progress};
use super::runs::{Columns, Runs};
use super::{Options, MOST_COLUMNS};
use crate::Result;
use std::collections::HashMap;
use std::sync::Arc;

/// What each program calls its first column.
const COUNTERS: [(&str, &str); 5] = [
    ("generation", "MrBayes"),
    ("gen", "MrBayes"),
    ("iteration", "RevBayes"),
    ("state", "BEAST"),
    ("sample", "BEAST"),
];

/// If the line is a header, its separator and the program that wrote it.
pub fn header_style(line: &[u8]) -> Option<(u8, &'static str)> {
    let line = line.trim_ascii_start();
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    let (rest, program) =
        COUNTERS.iter().find_map(|&(name, program)| Some((after_prefix(line, name)?, program)))?;
    let rest = rest.strip_prefix(b"\"").unwrap_or(rest);
    match rest.iter().find(|&&byte| byte != b' ')? {
        &separator @ (b'\t' | b',' | b';' | b'|') => Some((separator, program)),
        _ => rest.starts_with(b" ").then_some((b' ', program)),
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
        b'\t' => line.split(|&byte| byte == b'\t').take(most).map(tidy).collect(),
        b' ' => line.split(&mut separates).filter(|cell| !cell.is_empty()).take(most).map(tidy).collect(),
        _ => line.split(&mut separates).take(most).map(tidy).collect(),
    }
}

fn number(cell: &[u8]) -> f64 {
    parse(cell).unwrap_or_else(|| match cell.to_ascii_lowercase().as_slice() {
        b"true" => 1.0,
        b"false" => 0.0,
        [b'-' | b'0'..=b'9', ..] => text(cell).replacen(',', ".", 1).parse().unwrap_or(f64::NAN),
        _ => f64::NAN,
    })
}

/// Looks like a number, but not as a program writes one: `1,5`, `1 234`, `(2)` or `3-`.
fn is_dressed(cell: &[u8]) -> bool {
    let is_text = |byte: &u8| (byte.is_ascii_alphabetic() && !b"eE".contains(byte)) || b"{[".contains(byte);
    cell.iter().any(u8::is_ascii_digit) && !cell.iter().any(is_text) && parse::<f64>(cell).is_none()
}

#[derive(Default)]
pub struct Table {
    pub parameters: Runs<Columns>,
    pub trees: TreeCollector,
    /// RevBayes's combined file, which holds several replicates.
    pub is_combined: bool,
    /// Of the columns after the generation and the replicate.
    names: Arc<[String]>,
    /// The values of the latest row under this header.
    latest: Vec<f64>,
    tree_column: Option<usize>,
    newick: Statement,
    has_dressed_numbers: bool,
}

impl Table {
    pub fn read_header(&mut self, cells: &[&[u8]], progress: &mut Progress) -> Result<()> {
        if cells.len() > MOST_COLUMNS {
            return Err(too_large("columns", MOST_COLUMNS));
        }
        self.is_combined = cells.get(1).is_some_and(|cell| cell.eq_ignore_ascii_case(b"Replicate_ID"));
        let end = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let mut uses = HashMap::new();
        let mut unique =
            |cell: &&[u8]| match *uses.entry(text(cell)).and_modify(|count| *count += 1).or_insert(1) {
                1 => text(cell),
                count => format!("{} ({count})", text(cell)),
            };
        self.names = cells[..end].iter().skip(self.n_counters()).map(&mut unique).collect();
        self.latest.clear();
        self.parameters.close();
        self.trees.runs.close();
        progress.store(self.names.len())
    }

    fn n_counters(&self) -> usize {
        1 + usize::from(self.is_combined)
    }

    pub fn read_row(
        &mut self,
        cells: &[&[u8]],
        ending: Ending,
        options: Options,
        progress: &mut Progress,
    ) -> Result<()> {
        let is_whole = self.add_row(cells, ending, options, progress)?;
        match (is_whole, ending) {
            (true, Ending::EndOfFile) => progress
                .tell("the last row has no line ending; it was kept, but its last value may be cut short."),
            (false, Ending::EndOfFile) => progress.tell("the last row is cut off and was left out."),
            (false, _) => progress.skip_damaged(progress.line)?,
            (true, _) => {}
        }
        Ok(())
    }

    fn add_row<'a>(
        &mut self,
        cells: &[&'a [u8]],
        ending: Ending,
        options: Options,
        progress: &mut Progress,
    ) -> Result<bool> {
        let Some((counters, cells)) = cells.split_at_checked(self.n_counters()) else { return Ok(false) };
        let generation = Some(number(counters[0])).filter(|generation| generation.is_finite());
        let replicate = counters.get(1).map_or(Some(0), |cell| parse(cell));
        let n_filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let (Some(_), Some(replicate), 1..) = (generation, replicate, n_filled) else { return Ok(false) };
        if self.latest.is_empty() {
            self.learn_layout(&cells[..n_filled.max(self.names.len()).min(cells.len())], ending, progress);
        }
        if !(n_filled..=cells.len()).contains(&self.names.len()) {
            return Ok(false);
        }
        let mut odd_cell = None;
        let mut value = |(column, &cell): (usize, &&'a [u8])| {
            if Some(column) == self.tree_column {
                return f64::NAN;
            }
            parse(cell).unwrap_or_else(|| {
                odd_cell = odd_cell.or(Some(cell).filter(|cell| is_dressed(cell)));
                number(cell)
            })
        };
        let values: Vec<f64> = cells[..self.names.len()].iter().enumerate().map(&mut value).collect();
        let is_lost = |(value, latest): (&f64, &f64)| value.is_nan() && !latest.is_nan();
        if ending == Ending::EndOfFile && values.iter().zip(&self.latest).any(is_lost) {
            return Ok(false);
        }
        if let Some(cell) = odd_cell.filter(|_| !std::mem::replace(&mut self.has_dressed_numbers, true)) {
            progress.warn(&format!(
                "\"{:.40}\" on line {} is not a plain number. One comma is read as a decimal mark, and \
                 any other such cell as missing.",
                text(cell),
                progress.line
            ));
        }
        let n_resumptions = progress.resumed_lines.len();
        if let Some(column) = self.tree_column {
            self.newick.clear();
            self.newick.read(cells[column]);
            let heading = Heading { replicate, generation, rooted: options.rooted.or(self.newick.rooted) };
            if !self.trees.add(&self.newick.bytes, heading, progress)? {
                return Ok(false);
            }
            progress.resumed_lines.truncate(n_resumptions);
        }
        let empty = || Columns { names: self.names.clone(), values: vec![Vec::new(); values.len()] };
        let columns = self.parameters.admit(replicate, generation, progress, empty)?;
        columns.values.iter_mut().zip(&values).for_each(|(column, &value)| column.push(value));
        self.latest = values;
        progress.store(self.latest.len()).map(|()| true)
    }

    fn learn_layout(&mut self, cells: &[&[u8]], ending: Ending, progress: &mut Progress) {
        if cells.len() < self.names.len() && ending == Ending::Newline {
            progress.warn(&format!(
                "the header has {} names but the first row {} values, so the columns are known only by number.",
                self.names.len(),
                cells.len()
            ));
            self.names =
                (0..cells.len()).map(|column| format!("column {}", column + self.n_counters() + 1)).collect();
        }
        let is_tree = |cell: &[u8]| {
            (cell.starts_with(b"(") || cell.starts_with(b"[&")) && cell.ends_with(b";")
                || cell.starts_with(b"(") && cell.contains(&b':')
        };
        let mut with_trees = (0..cells.len().min(self.names.len())).filter(|&column| is_tree(cells[column]));
        self.tree_column = with_trees.next();
        if let (Some(first), Some(_), Ending::Newline) = (self.tree_column, with_trees.next(), ending) {
            progress.warn(&format!("several columns hold trees; only {} was read.", self.names[first]));
        }
    }
}
