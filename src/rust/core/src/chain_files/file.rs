//! One file, of whatever kind.

use super::json::{self, JsonLine};
use super::lines::{Ending, Lines};
use super::nexus::Nexus;
use super::progress::{Note, Progress, too_large};
use super::rates::{Rates, Screen};
use super::runs::{Columns, Run, Trees};
use super::table::Table;
use super::{LOG_MARK, LONGEST_LINE};
use crate::formats::trace::{header_separator, split_cells};
use crate::formats::unreadable;
use crate::formats::words::{after_prefix, some_of, text};
use crate::{Error, Result};
use std::collections::BTreeSet;
use std::io::BufRead;

/// Besides comments, this many lines may come before a header. The screen output of BEAST has
/// more than that above its table, which is not a log.
const MOST_TITLE_LINES: usize = 8;
/// A file that has shown no sign of what it is by this line is not read on.
const MOST_STRANGE_LINES: usize = 200;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The user named this file, rather than its folder.
    pub named: bool,
    /// Overrides what the file says.
    pub rooted: Option<bool>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    pub program: Option<&'static str>,
    pub parameters: Vec<Run<Columns>>,
    pub trees: Vec<Run<Trees>>,
    /// Taxa that only some of the trees have.
    pub varying_taxa: BTreeSet<String>,
    pub screen_rates: Option<Rates>,
    pub table_rates: Option<Rates>,
    pub n_characters: Option<usize>,
    pub notes: Vec<Note>,
}

enum Kind {
    /// With the number of lines, other than comments, that have gone by.
    Unknown(usize),
    Nexus,
    Separated(u8),
    /// With the names in the run's first sample.
    Json(Vec<String>),
}

#[derive(Default)]
struct Readers {
    nexus: Nexus,
    table: Table,
    screen: Screen,
}

/// A file that is none of the known kinds gives empty contents. `n_stored` counts the values that
/// the analysis holds.
pub fn read_file(
    input: impl BufRead,
    name: &str,
    options: Options,
    n_stored: &mut usize,
) -> Result<Contents> {
    let mut progress = Progress { file: name.into(), n_stored: *n_stored, ..Progress::default() };
    let (mut lines, mut kind, mut readers) = (Lines::new(input), Kind::Unknown(0), Readers::default());
    while let Some((line, ending)) = lines.next_line().map_err(|error| unreadable(name, &error))? {
        progress.line += 1;
        if let Kind::Unknown(n_strange) = kind {
            kind = recognise(line, n_strange);
            readers.table.is_own |= line.starts_with(LOG_MARK.as_bytes());
        }
        match kind {
            Kind::Unknown(_) if ending == Ending::TooLong => break,
            Kind::Unknown(MOST_STRANGE_LINES..) if !readers.screen.is_mrbayes => break,
            _ if ending == Ending::TooLong => return Err(too_large("bytes in one line", LONGEST_LINE)),
            _ => readers.read_line(&mut kind, line, ending, options, &mut progress)?,
        }
    }
    let contents = readers.finish(options, &mut progress)?;
    *n_stored = progress.n_stored;
    Ok(contents)
}

fn is_comment(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    matches!(line.strip_prefix(b"\"").unwrap_or(line).first(), None | Some(b'#' | b'['))
}

fn recognise(line: &[u8], n_strange: usize) -> Kind {
    let start = line.trim_ascii_start();
    if n_strange <= MOST_TITLE_LINES {
        let is_newick = n_strange == 0 && (start.starts_with(b"(") || start.starts_with(b"[&"));
        if is_newick
            || after_prefix(start, "#nexus").is_some()
            || after_prefix(start, "begin trees").is_some()
        {
            return Kind::Nexus;
        } else if let Some(separator) = header_separator(line) {
            return Kind::Separated(separator);
        } else if start.starts_with(b"{") && !matches!(json::read_line(line), JsonLine::Damaged) {
            return Kind::Json(Vec::new());
        }
    }
    Kind::Unknown(n_strange + usize::from(!is_comment(line)))
}

impl Readers {
    fn read_line(
        &mut self,
        kind: &mut Kind,
        line: &[u8],
        ending: Ending,
        options: Options,
        progress: &mut Progress,
    ) -> Result<()> {
        match kind {
            Kind::Unknown(_) => progress.store(self.screen.read_line(&text(line))),
            Kind::Nexus => {
                let line = after_prefix(line.trim_ascii_start(), "#nexus").unwrap_or(line);
                self.nexus.read_line(line, options, progress)
            }
            _ if is_comment(line) => Ok(()),
            Kind::Separated(separator) => {
                if let Some(found) = header_separator(line) {
                    *separator = found;
                    return self.table.read_header(&split_cells(line, *separator), progress);
                }
                let cells = split_cells(line, *separator);
                if cells.iter().all(|cell| cell.is_empty()) {
                    return Ok(());
                }
                self.table.read_row(&cells, ending, options, progress)
            }
            Kind::Json(names) => match json::read_line(line) {
                JsonLine::Header => {
                    names.clear();
                    Ok(())
                }
                JsonLine::Damaged => self.table.read_row(&[], ending, options, progress),
                JsonLine::Sample(cells) => {
                    if names.is_empty() {
                        progress.program = Some("RevBayes");
                        *names = cells.iter().map(|cell| cell.0.clone()).collect();
                        self.table
                            .read_header(&names.iter().map(String::as_bytes).collect::<Vec<_>>(), progress)?;
                    }
                    self.table.read_row(&json::in_order(&cells, names), Ending::Newline, options, progress)
                }
            },
        }
    }

    fn finish(mut self, options: Options, progress: &mut Progress) -> Result<Contents> {
        self.nexus.finish(progress);
        let mut contents = Contents {
            program: progress.program,
            parameters: self.table.parameters.finish(),
            trees: self.table.trees.runs.finish(),
            varying_taxa: &self.table.trees.varying | &self.nexus.trees.varying,
            screen_rates: self.screen.is_mrbayes.then_some(self.screen.rates),
            n_characters: self.screen.n_characters.or(self.nexus.n_characters),
            ..Contents::default()
        };
        if self.table.is_combined {
            number_by_sample(&mut contents.trees);
            if number_by_sample(&mut contents.parameters) {
                progress.tell("a combined file keeps no generations, so its samples are numbered instead.");
            }
        }
        contents.trees.extend(self.nexus.trees.runs.finish());
        let [n_rows, n_trees] = [count_samples(&contents.parameters), count_samples(&contents.trees)];
        if n_rows + n_trees == 0 && !options.named {
            return Ok(Contents { program: None, ..contents });
        }
        report_damage(n_rows.max(n_trees), progress)?;
        if let Some(run) = contents.parameters.last().filter(|run| Rates::is_table(&run.samples)) {
            contents.table_rates = Some(Rates::of_table(&run.samples));
            contents.parameters.clear();
            return Ok(contents);
        }
        let gaps: Vec<f64> = match n_rows {
            0 => contents.trees.iter().flat_map(Run::gaps).collect(),
            _ => contents.parameters.iter().flat_map(Run::gaps).collect(),
        };
        if !gaps.is_empty() {
            progress.warn(&format!("the sampling interval is irregular after generation {}.", some_of(gaps)));
        }
        Ok(Contents { notes: std::mem::take(&mut progress.notes), ..contents })
    }
}

fn count_samples<T>(runs: &[Run<T>]) -> usize {
    runs.iter().map(|run| run.generations.len()).sum()
}

/// Replaces the row counter of a combined file, if that is what its generations are.
fn number_by_sample<T>(runs: &mut [Run<T>]) -> bool {
    let is_counter = runs.array_windows().any(|[a, b]| a.generations[0] != b.generations[0]);
    for run in runs.iter_mut().filter(|_| is_counter) {
        run.generations = (0..run.generations.len()).map(|sample| sample as f64).collect();
    }
    is_counter
}

fn report_damage(n_samples: usize, progress: &mut Progress) -> Result<()> {
    let damaged = some_of(&progress.damaged_lines);
    if progress.damaged_lines.len() > n_samples {
        return Err(Error::new(
            "chain_file",
            format!("{}: most samples cannot be read, on line {damaged}.", progress.file),
            "Each row needs a generation and one value for each name in the header, and each tree must be whole.",
        ));
    } else if !damaged.is_empty() {
        progress.warn(&format!("damaged samples were left out, on line {damaged}."));
    }
    if !progress.resumed_lines.is_empty() {
        let lines = some_of(&progress.resumed_lines);
        progress.tell(&format!(
            "the job was resumed on line {lines}; the samples that it repeated were left out."
        ));
    }
    Ok(())
}
