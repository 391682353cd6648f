//! The matrices of a NEXUS file, with what its other commands do to them.

use super::bad_file;
use super::blocks::{Block, read_blocks};
use super::command::Command;
use super::matrix_format::{DataType, Format};
use super::matrix_rows::Rows;
use super::partition::Sites;
use super::sets::{Definition, PUNCTUATION, Sets};
use super::taxa::Taxa;
use super::words::{Settings, Word, entries, excerpt, joined, name_key, some_of, words};
use crate::{Error, Result};
use std::collections::HashSet;

pub struct Matrix {
    pub title: String,
    pub format: Format,
    pub rows: Rows,
    /// Of each character, and of its states; empty where the file has none.
    pub labels: Vec<String>,
    pub state_labels: Vec<Vec<String>>,
    pub sites: Sites,
    /// From `OPTIONS GAPMODE=NEWSTATE`.
    pub gap_is_state: bool,
    /// In the order in which the file numbers them.
    taxa: Vec<String>,
    taxon_sets: Sets,
    deleted: Vec<bool>,
}

/// The matrices that have characters of a `wanted` type. The others are not looked into.
pub fn read_matrices(bytes: &[u8], wanted: &[DataType], notes: &mut Vec<String>) -> Result<Vec<Matrix>> {
    let (mut taxa, mut titles, mut matrices) = (Taxa::default(), Vec::new(), Vec::new());
    for block in read_blocks(bytes)?.iter().filter(|block| !block.name.ends_with("trees")) {
        block.commands.iter().try_for_each(|command| taxa.obey(command).map(drop))?;
        match block.name.as_str() {
            "data" | "characters" => {
                let title = block.all("title").next().map(|title| joined(&words(title.body(), b""), " "));
                titles.push(name_key(title.as_deref().unwrap_or("")));
                matrices.push(Matrix::read(block, title.unwrap_or_default(), wanted, &mut taxa)?);
            }
            "sets" | "assumptions" | "paup" | "mrbayes" => {}
            _ => continue,
        }
        let link =
            block.all("link").find_map(|link| Settings::new(link.body()).value("characters").map(name_key));
        for command in block.commands.iter().filter(|command| command.name() != "matrix") {
            obey(command, link.as_deref(), &titles, &mut matrices).map_err(|error| {
                let cause = format!(
                    "{} on line {} cannot be followed. {}",
                    command.name().to_uppercase(),
                    command.line,
                    error.cause
                );
                Error { cause, ..error }
            })?;
        }
    }
    let mut matrices: Vec<Matrix> = matrices.into_iter().flatten().collect();
    matrices.iter_mut().for_each(|matrix| matrix.drop_deleted(notes));
    Ok(matrices)
}

/// A command about characters is for the matrix that it or its block names, or else the latest.
fn obey(
    command: &Command,
    link: Option<&str>,
    titles: &[String],
    matrices: &mut [Option<Matrix>],
) -> Result<()> {
    let (name, words) = (command.name(), words(command.body(), PUNCTUATION));
    let definition = Definition::new(&words);
    if Sites::COMMANDS.split(' ').any(|known| known == name) {
        let target = match definition.settings.value("characters").map(name_key).as_deref().or(link) {
            Some(title) if titles.len() > 1 => {
                Some(titles.iter().rposition(|own| own == title).ok_or_else(|| {
                    bad_file(
                        format!("No matrix has the title {}.", excerpt(title)),
                        "Correct the name or the TITLE.",
                    )
                })?)
            }
            _ => matrices.len().checked_sub(1),
        };
        return target
            .and_then(|at| matrices[at].as_mut())
            .map_or(Ok(()), |matrix| matrix.sites.obey(&name, &words));
    }
    for matrix in matrices.iter_mut().flatten() {
        match name.as_str() {
            "taxset" => matrix.taxon_sets.define(&definition),
            "delete" | "restore" | "undelete" => {
                matrix.taxon_sets.mark(&words, &mut matrix.deleted, name == "delete")?
            }
            "options" | "format" => {
                let mode = Settings::new(command.body()).value("gapmode").map(name_key);
                matrix.gap_is_state = mode.map_or(matrix.gap_is_state, |mode| mode == "newstate");
            }
            _ => {}
        }
    }
    Ok(())
}

impl Matrix {
    fn read(block: &Block, title: String, wanted: &[DataType], taxa: &mut Taxa) -> Result<Option<Self>> {
        let settings = block.all("dimensions").chain(block.all("format"));
        let format =
            Format::new(Settings(settings.flat_map(|command| Settings::new(command.body()).0).collect()))?;
        if !format.types.iter().any(|part| wanted.contains(&part.0)) {
            return Ok(None);
        }
        format.check()?;
        let ([body], count @ 1..) = (&block.all("matrix").collect::<Vec<_>>()[..], format.n_characters)
        else {
            return Err(bad_file(
                "A block of characters needs one MATRIX, and DIMENSIONS that give NCHAR.",
                "Add what is missing, and check that the command before each ends with a semicolon.",
            ));
        };
        let (mut rows, mut labels) = Rows::read(body.text()?, &format, taxa.listed())?;
        if let Some(character) = (0..count).find(|&character| format.type_of(character).is_none()) {
            let cause = format!("DATATYPE=MIXED gives no type to character {}.", character + 1);
            return Err(bad_file(cause, "Make its ranges cover NCHAR."));
        }
        // A DATA block brings its own taxa, so a number there is a name.
        let names = rows.names.iter().map(|name| match block.name.as_str() {
            "characters" => taxa.name_of(name).unwrap_or_else(|_| name.clone()),
            _ => name.clone(),
        });
        rows.names = taxa.adopt(names.collect());
        let mut seen = HashSet::new();
        let repeated = some_of(rows.names.iter().filter(|name| !seen.insert(*name)).map(excerpt));
        if !repeated.is_empty() {
            return Err(bad_file(format!("The matrix repeats {repeated}."), "Give each species one row."));
        }
        let state_labels = read_labels(block, count, &mut labels)?;
        let taxa = if taxa.listed().is_empty() { rows.names.clone() } else { taxa.listed().to_vec() };
        Ok(Some(Self {
            sites: Sites::new(count, &labels),
            taxon_sets: Sets::new(taxa.len(), &taxa),
            deleted: vec![false; taxa.len()],
            gap_is_state: false,
            title,
            format,
            rows,
            labels,
            state_labels,
            taxa,
        }))
    }

    fn drop_deleted(&mut self, notes: &mut Vec<String>) {
        let deleted: Vec<&String> =
            self.taxa.iter().zip(&self.deleted).filter(|taxon| *taxon.1).map(|taxon| taxon.0).collect();
        if deleted.is_empty() {
            return;
        }
        notes.push(format!(
            "Left out the species that the file deletes: {}.",
            some_of(deleted.iter().map(excerpt))
        ));
        let deleted: HashSet<&String> = deleted.into_iter().collect();
        let rows = std::mem::take(&mut self.rows.names).into_iter().zip(std::mem::take(&mut self.rows.cells));
        (self.rows.names, self.rows.cells) = rows.filter(|row| !deleted.contains(&row.0)).unzip();
    }
}

/// Adds to the characters' `labels`, and returns those of their states. `_` is NEXUS for no label.
fn read_labels(block: &Block, count: usize, labels: &mut Vec<String>) -> Result<Vec<Vec<String>>> {
    let label = |word: &Word| if word.is("_") { String::new() } else { word.text.clone() };
    let misfit = |entry: &[Word]| {
        bad_file(
            format!(
                "The labels of the characters do not fit NCHAR, which is {count}, at {}.",
                excerpt(joined(entry, " "))
            ),
            "Give each character at most one label, in single quotes if it has spaces.",
        )
    };
    let mut state_labels = Vec::new();
    for command in &block.commands {
        let name = command.name();
        if !matches!(name.as_str(), "charlabels" | "charstatelabels" | "statelabels") {
            continue;
        }
        let words = words(command.text()?.as_bytes(), if name == "charstatelabels" { b",/" } else { b"," });
        let is_numbered = words.iter().any(|word| word.is(",")) && words[0].text.parse::<usize>().is_ok();
        if name == "charlabels" && !is_numbered {
            *labels = words.iter().filter(|word| !word.is(",")).map(label).collect();
            if labels.len() > count {
                return Err(misfit(&words[count..]));
            }
            continue;
        }
        labels.resize(count, String::new());
        state_labels.resize(count, Vec::new());
        // Some programs leave out the commas between characters that have no states.
        let is_pairs = name != "statelabels" && !words.iter().any(|word| word.is(",") || word.is("/"));
        for entry in entries(&words).flat_map(|entry| entry.chunks(if is_pairs { 2 } else { entry.len() })) {
            let number = entry[0].text.parse().ok().filter(|number| (1..=count).contains(number));
            let slash = entry.iter().position(|word| word.is("/"));
            let (own, states) = match slash {
                _ if name == "statelabels" => (&[][..], &entry[1..]),
                Some(slash) => (&entry[slash.min(1)..slash], &entry[slash + 1..]),
                None => (&entry[1..], &[][..]),
            };
            let (Some(number), 0..=1) = (number, own.len()) else { return Err(misfit(entry)) };
            own.iter().for_each(|word| labels[number - 1] = label(word));
            if !states.is_empty() {
                state_labels[number - 1] = states.iter().map(label).collect();
            }
        }
    }
    Ok(state_labels)
}
