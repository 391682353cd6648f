//! Tables of samples: every program's parameter log, and the tree files of RevBayes.

use super::Options;
use super::lines::Ending;
use super::program::program_of;
use super::progress::{Progress, too_large};
use super::runs::{Columns, Runs};
use super::trees::{Heading, TreeCollector};
use crate::Result;
use crate::formats::Command;
use crate::formats::trace::{MOST_COLUMNS, is_tree};
use crate::formats::words::{parse, parse_real, text};
use std::collections::HashMap;
use std::sync::Arc;

fn number(cell: &[u8]) -> f64 {
    parse_real(cell).unwrap_or_else(|| match cell.to_ascii_lowercase().as_slice() {
        b"true" => 1.0,
        b"false" => 0.0,
        [b'-' | b'0'..=b'9', ..] => text(cell).replacen(',', ".", 1).parse().unwrap_or(f64::NAN),
        _ => f64::NAN,
    })
}

/// How R, Java and the C libraries spell values that are not finite, beyond what Rust parses.
fn is_non_finite(cell: &[u8]) -> bool {
    let cell = text(cell.strip_prefix(b"-").unwrap_or(cell)).to_lowercase();
    matches!(cell.as_str(), "na" | "null" | "\u{221e}" | "\u{fffd}")
        || cell.starts_with("nan(")
        || cell.starts_with("1.#")
}

/// Looks like a number, but not as a program writes one: `1,5`, `1 234`, `(2)` or `3-`.
fn is_dressed(cell: &[u8]) -> bool {
    let is_text = |byte: &u8| (byte.is_ascii_alphabetic() && !b"eE".contains(byte)) || b"{[".contains(byte);
    cell.iter().any(u8::is_ascii_digit) && !cell.iter().any(is_text) && parse_real(cell).is_none()
}

#[derive(Default)]
pub struct Table {
    pub parameters: Runs<Columns>,
    pub trees: TreeCollector,
    /// RevBayes's combined file, which holds several replicates.
    pub is_combined: bool,
    /// This package wrote the file, so its columns' names mean nothing special.
    pub is_own: bool,
    /// R wrote the file, with a row name before the generation.
    has_row_names: bool,
    /// Of the columns after the generation and the replicate.
    names: Arc<[String]>,
    /// The same without the column of trees.
    value_names: Arc<[String]>,
    /// The values of the latest row under this header.
    latest: Option<Vec<f64>>,
    tree_column: Option<usize>,
    newick: Command,
    has_dressed_numbers: bool,
}

impl Table {
    pub fn read_header(&mut self, cells: &[&[u8]], progress: &mut Progress) -> Result<()> {
        if cells.len() > MOST_COLUMNS {
            return Err(too_large("columns", MOST_COLUMNS));
        }
        self.has_row_names = cells.first().is_some_and(|cell| cell.is_empty());
        let cells = &cells[usize::from(self.has_row_names)..];
        if !self.is_own {
            let names: Vec<String> = cells.iter().map(|cell| text(cell)).collect();
            progress.program = program_of(&names, &progress.file).or(progress.program);
        }
        self.is_combined =
            !self.is_own && cells.get(1).is_some_and(|cell| cell.eq_ignore_ascii_case(b"Replicate_ID"));
        let end = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let mut uses = HashMap::new();
        let mut unique =
            |cell: &&[u8]| match *uses.entry(text(cell)).and_modify(|count| *count += 1).or_insert(1) {
                1 => text(cell),
                count => format!("{} ({count})", text(cell)),
            };
        self.names = cells[..end].iter().skip(self.n_counters()).map(&mut unique).collect();
        self.latest = None;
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
        if self.latest.is_none() && self.starts_with_row_name(cells) {
            self.has_row_names = true;
            progress.tell("each row has one more value than the header has names, so the first is taken for a row name.");
        }
        let cells = cells.get(usize::from(self.has_row_names)..).unwrap_or_default();
        let Some((counters, cells)) = cells.split_at_checked(self.n_counters()) else { return Ok(false) };
        let generation = Some(number(counters[0])).filter(|generation| generation.is_finite());
        let replicate = counters.get(1).map_or(Some(0), |cell| parse(cell));
        let n_filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let (Some(_), Some(replicate), 1..) = (generation, replicate, n_filled) else { return Ok(false) };
        if self.latest.is_none() {
            self.learn_layout(&cells[..n_filled.max(self.names.len()).min(cells.len())], ending, progress);
        }
        if !(n_filled..=cells.len()).contains(&self.names.len()) {
            return Ok(false);
        }
        let tree_column = self.tree_column;
        let value_cells = || {
            (0..self.names.len()).filter(|&column| Some(column) != tree_column).map(|column| cells[column])
        };
        let mut odd_cell = None;
        let value = |cell: &'a [u8]| {
            parse_real(cell).unwrap_or_else(|| {
                odd_cell = odd_cell.or(Some(cell).filter(|cell| is_dressed(cell)));
                number(cell)
            })
        };
        let mut values = Vec::with_capacity(self.names.len());
        values.extend(value_cells().map(value));
        let is_lost = |(value, latest): (&f64, &f64)| value.is_nan() && !latest.is_nan();
        if ending == Ending::EndOfFile && values.iter().zip(self.latest.iter().flatten()).any(is_lost) {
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
        let empty = || Columns {
            names: self.value_names.clone(),
            values: vec![Vec::new(); values.len()],
            is_numeric: vec![false; values.len()],
        };
        let columns = self.parameters.admit(replicate, generation, progress, empty)?;
        columns.values.iter_mut().zip(&values).for_each(|(column, &value)| column.push(value));
        if columns.is_numeric.contains(&false) {
            for ((is_numeric, cell), value) in columns.is_numeric.iter_mut().zip(value_cells()).zip(&values) {
                *is_numeric =
                    *is_numeric || !value.is_nan() || parse_real(cell).is_some() || is_non_finite(cell);
            }
        }
        progress.store(self.latest.insert(values).len()).map(|()| true)
    }

    /// `write.table()` gives row names no header. A whole generation must follow.
    fn starts_with_row_name(&self, cells: &[&[u8]]) -> bool {
        !self.has_row_names
            && cells.len() == self.n_counters() + self.names.len() + 1
            && cells.last().is_some_and(|cell| !cell.is_empty())
            && parse_real(cells[1]).is_some_and(|generation| generation >= 0.0 && generation.fract() == 0.0)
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
        let mut with_trees = (0..cells.len().min(self.names.len())).filter(|&column| is_tree(cells[column]));
        self.tree_column = with_trees.next();
        let value_columns = (0..self.names.len()).filter(|&column| Some(column) != self.tree_column);
        self.value_names = value_columns.map(|column| self.names[column].clone()).collect();
        if self.tree_column.is_some() {
            progress.program = progress.program.or(Some("RevBayes"));
        }
        if let (Some(first), Some(_), Ending::Newline) = (self.tree_column, with_trees.next(), ending) {
            progress.warn(&format!("several columns hold trees; only {} was read.", self.names[first]));
        }
    }
}
