//! The continuous and standard characters of a NEXUS file, joined by species.

use super::bad_file;
use super::matrix::{Matrix, read_matrices};
use super::matrix_format::{DataType, expand_ranges};
use super::words::{excerpt, name_key, words};
use crate::{Error, Result};
use std::collections::HashMap;

#[derive(Debug, PartialEq)]
pub enum Values {
    /// NaN where missing.
    Numbers(Vec<f64>),
    /// A choice of states is written `a&b`.
    States(Vec<Option<String>>),
}

#[derive(Debug, PartialEq)]
pub struct Character {
    /// Empty if the file gives none.
    pub label: String,
    /// From 1, through the continuous and standard matrices of the file.
    pub number: usize,
    /// Which of several ITEMS this is; otherwise empty.
    pub item: String,
    /// The place among the file's species of each value. Other species have none.
    pub species: Vec<usize>,
    pub values: Values,
}

#[derive(Debug, Default, PartialEq)]
pub struct Characters {
    pub species: Vec<String>,
    pub characters: Vec<Character>,
    pub notes: Vec<String>,
}

pub fn read_characters(bytes: &[u8]) -> Result<Characters> {
    let mut file = Characters::default();
    let (mut places, mut n_before) = (HashMap::new(), 0);
    for matrix in read_matrices(bytes, &[DataType::Standard, DataType::Continuous], &mut file.notes)? {
        let mut place_of = |name: &String| {
            *places.entry(name.clone()).or_insert_with(|| {
                file.species.push(name.clone());
                file.species.len() - 1
            })
        };
        let species: Vec<usize> = matrix.rows.names.iter().map(&mut place_of).collect();
        let in_use = matrix.sites.in_use(&mut file.notes);
        for column in (0..in_use.len()).filter(|&column| in_use[column]) {
            let label = matrix.labels.get(column).cloned().unwrap_or_default();
            let mut add = |item: &str, values| {
                let (label, number, species) = (label.clone(), n_before + column + 1, species.clone());
                file.characters.push(Character { label, number, item: item.into(), species, values });
            };
            match (matrix.format.type_of(column), &matrix.format.items[..]) {
                (Some(DataType::Standard), _) => add("", states(&matrix, column)?),
                (Some(DataType::Continuous), [] | [_]) => add("", numbers(&matrix, column, 0)?),
                (Some(DataType::Continuous), items) => {
                    for (at, item) in items.iter().enumerate() {
                        add(item, numbers(&matrix, column, at)?);
                    }
                }
                _ => {}
            }
        }
        n_before += in_use.len();
    }
    if file.characters.is_empty() || file.species.is_empty() {
        return Err(bad_file(
            "This NEXUS file has no continuous or standard characters in use.",
            "read_trees() reads trees, and sequence_model() reads sequences.",
        ));
    }
    Ok(file)
}

fn cells(matrix: &Matrix, column: usize) -> impl Iterator<Item = (usize, &str)> {
    let texts = matrix.rows.cells.iter().map(move |row| &matrix.rows.texts[row[column] as usize]);
    texts.map(|text| matrix.format.equated(text)).enumerate()
}

fn bad_cell(matrix: &Matrix, row: usize, column: usize, wanted: &str) -> Error {
    let (species, cell) =
        (&matrix.rows.names[row], &matrix.rows.texts[matrix.rows.cells[row][column] as usize]);
    bad_file(
        format!(
            "Character {} of {} is {}, which is not {wanted}.",
            column + 1,
            excerpt(species),
            excerpt(cell)
        ),
        "Correct the cell, or write ? if it is missing.",
    )
}

/// What is between a cell's brackets, or the cell if it has none.
pub(super) fn unbracketed(cell: &str) -> &str {
    cell.strip_prefix(['(', '{']).and_then(|inside| inside.strip_suffix([')', '}'])).unwrap_or(cell)
}

fn numbers(matrix: &Matrix, column: usize, item: usize) -> Result<Values> {
    let n_items = matrix.format.items.len().max(1);
    let is_missing = |text: &str| text == "NA" || matrix.format.is_missing(text);
    let number = |(row, cell): (usize, &str)| {
        let inside = unbracketed(cell);
        let is_gap = |letter: char| letter.is_whitespace() || (letter == ',' && n_items > 1);
        let mut items = inside.split(is_gap).filter(|item| !item.is_empty());
        let text =
            Some(items.clone().count()).filter(|&count| count == n_items).and_then(|_| items.nth(item));
        match text {
            _ if is_missing(inside) || text.is_some_and(is_missing) => Ok(f64::NAN),
            _ => text.and_then(|text| text.parse().ok()).ok_or_else(|| match n_items {
                1 => bad_cell(matrix, row, column, "a number"),
                _ => bad_cell(matrix, row, column, &format!("a number for each of the {n_items} ITEMS")),
            }),
        }
    };
    cells(matrix, column).map(number).collect::<Result<_>>().map(Values::Numbers)
}

fn states(matrix: &Matrix, column: usize) -> Result<Values> {
    let mut known = HashMap::new();
    let state = |(row, cell)| {
        known.entry(cell).or_insert_with(|| state_of(matrix, column, cell)).clone().ok_or_else(|| {
            let symbols: String = matrix.format.symbols.iter().collect();
            bad_cell(
                matrix,
                row,
                column,
                &format!("among the SYMBOLS {} or the states' labels", excerpt(symbols)),
            )
        })
    };
    cells(matrix, column).map(state).collect::<Result<_>>().map(Values::States)
}

/// `None` if the cell is faulty, and `Some(None)` if it is missing.
fn state_of(matrix: &Matrix, column: usize, cell: &str) -> Option<Option<String>> {
    let (format, labels) = (&matrix.format, matrix.state_labels.get(column).map_or(&[][..], Vec::as_slice));
    let members: Vec<String> = if format.is_on("tokens") {
        let words = words(unbracketed(cell).as_bytes(), b",").into_iter();
        words.filter(|word| !word.is(",")).map(|word| word.text).collect()
    } else {
        let symbols = expand_ranges(unbracketed(cell)).into_iter();
        symbols.filter(|&symbol| cell.len() == 1 || !"&/,".contains(symbol)).map(String::from).collect()
    };
    let gap = format.settings.value("gap").unwrap_or("-");
    let (gaps, members): (Vec<String>, _) =
        members.into_iter().partition(|member| matrix.gap_is_state && member == gap);
    if members.iter().any(|member| format.is_missing(member)) {
        return Some(None);
    }
    let symbols: Vec<String> = format.symbols.iter().map(char::to_string).collect();
    let place_of = |member: &String| {
        let by_label =
            labels.iter().position(|label| format.is_on("tokens") && name_key(label) == name_key(member));
        by_label
            .or_else(|| symbols.iter().position(|symbol| symbol == member))
            .or_else(|| symbols.iter().position(|symbol| format.same_symbol(symbol, member)))
    };
    let places: std::collections::BTreeSet<usize> = members.iter().map(place_of).collect::<Option<_>>()?;
    let name_of = |place: usize| labels.get(place).filter(|label| !label.is_empty()).or(symbols.get(place));
    let names: Vec<&str> = places
        .into_iter()
        .filter_map(name_of)
        .map(String::as_str)
        .chain(gaps.first().map(|_| "gap"))
        .collect();
    (!names.is_empty()).then(|| Some(names.join("&")))
}
