//! The DIMENSIONS and FORMAT of a NEXUS matrix.

use super::bad_file;
use super::words::{Settings, excerpt, joined};
use crate::Result;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    Standard,
    Continuous,
    Dna,
    Protein,
}

/// Any other setting might change what the cells mean.
const KNOWN_SETTINGS: &str = "ntax nchar newtaxa datatype missing gap matchchar symbols equate items \
    statesformat respectcase labels transpose interleave interleaved tokens gapmode";

pub struct Format {
    pub settings: Settings,
    pub n_characters: usize,
    /// Each with its characters, counted from 1.
    pub types: Vec<(DataType, RangeInclusive<usize>)>,
    pub symbols: Vec<char>,
    /// What a continuous cell lists, if it lists several things.
    pub items: Vec<String>,
    equates: Vec<(String, String)>,
    missing: Vec<String>,
}

impl Format {
    pub fn new(settings: Settings) -> Result<Self> {
        let types = data_types(&settings)?;
        let is_restriction =
            settings.value("datatype").is_some_and(|name| name.eq_ignore_ascii_case("restriction"));
        let symbols = settings.value("symbols").unwrap_or(if is_restriction { "01" } else { "0~9A~Z" });
        let items = settings.values("items").unwrap_or_default().iter().map(|word| word.text.to_lowercase());
        let declared = ["missing", "gap"].into_iter().filter_map(|key| settings.value(key));
        Ok(Self {
            n_characters: settings.count("nchar").unwrap_or(0),
            types,
            symbols: expand_ranges(symbols),
            items: items
                .flat_map(|item| item.split_terminator(',').map(String::from).collect::<Vec<_>>())
                .collect(),
            equates: equates(settings.value("equate").unwrap_or("")),
            missing: declared.chain(["?", "-"]).map(String::from).collect(),
            settings,
        })
    }

    pub fn check(&self) -> Result<()> {
        let is_known = |key: &str| {
            KNOWN_SETTINGS.split(' ').any(|known| key == known || key.strip_prefix("no") == Some(known))
        };
        let is_discrete = self.types.iter().any(|part| part.0 != DataType::Continuous);
        let unsupported = self.settings.0.iter().find(|(key, values)| match key.as_str() {
            "items" => is_discrete && values.iter().any(|value| !value.is("states")),
            "statesformat" => is_discrete && values.iter().any(|value| !value.is("statespresent")),
            "labels" => values.iter().any(|value| value.is("right")),
            "transpose" => self.types.len() > 1,
            key => !is_known(key),
        });
        if let Some((key, values)) = unsupported {
            let setting = format!("{key} {}", joined(values, " ")).to_uppercase();
            return Err(bad_file(
                format!("A matrix has the FORMAT {}, which is not supported.", excerpt(setting)),
                "Check that FORMAT ends with a semicolon, or export one plain value a cell.",
            ));
        }
        Ok(())
    }

    /// Of a character counted from 0.
    pub fn type_of(&self, character: usize) -> Option<DataType> {
        self.types.iter().find(|part| part.1.contains(&(character + 1))).map(|part| part.0)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.settings.switch(key) == Some(true)
    }

    pub fn same_symbol(&self, one: &str, other: &str) -> bool {
        one == other || (one.eq_ignore_ascii_case(other) && !self.is_on("respectcase"))
    }

    pub fn is_missing(&self, cell: &str) -> bool {
        self.missing.iter().any(|missing| self.same_symbol(missing, cell))
    }

    /// What EQUATE makes of a cell.
    pub fn equated<'a>(&'a self, cell: &'a str) -> &'a str {
        self.equates.iter().find(|equate| self.same_symbol(&equate.0, cell)).map_or(cell, |equate| &equate.1)
    }
}

fn data_types(settings: &Settings) -> Result<Vec<(DataType, RangeInclusive<usize>)>> {
    let given = settings.values("datatype").unwrap_or_default();
    let named = |name: &str| match name.to_lowercase().as_str() {
        "standard" | "restriction" | "binary" => Some(DataType::Standard),
        "continuous" => Some(DataType::Continuous),
        "dna" | "rna" | "nucleotide" => Some(DataType::Dna),
        "protein" => Some(DataType::Protein),
        _ => None,
    };
    let mut latest = None;
    let part = |part: &str| {
        let (name, range) = part.split_once(':').map_or((None, part), |(name, range)| (Some(name), range));
        latest = name.map_or(latest, named);
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some((latest?, first.parse().ok()?..=if last == "." { usize::MAX } else { last.parse().ok()? }))
    };
    let types = match given {
        [] => Some(vec![(DataType::Standard, 1..=usize::MAX)]),
        [mixed, parts @ ..] if mixed.is("mixed") => joined(parts, "").split(',').map(part).collect(),
        [name, ..] => named(&name.text).map(|kind| vec![(kind, 1..=usize::MAX)]),
    };
    types.ok_or_else(|| {
        bad_file(
            format!("A matrix has the DATATYPE {}.", excerpt(joined(given, " "))),
            "Give CONTINUOUS, STANDARD, RESTRICTION or DNA, or a mixture as in MIXED(STANDARD:1-4,DNA:5-90).",
        )
    })
}

/// The distinct symbols of a list, in which `0~3` stands for 0, 1, 2 and 3.
pub fn expand_ranges(list: &str) -> Vec<char> {
    let listed: Vec<char> = list.chars().filter(|symbol| !symbol.is_whitespace()).collect();
    let (mut symbols, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for (at, &symbol) in listed.iter().enumerate() {
        let range = match (symbol, listed.get(at.wrapping_sub(1)), listed.get(at + 1)) {
            ('~', Some(&first), Some(&last)) if last.is_ascii() => first..=last,
            _ => symbol..=symbol,
        };
        symbols.extend(range.filter(|&symbol| seen.insert(symbol)));
    }
    symbols
}

/// From the likes of `R={AG} U=T`.
fn equates(mut rest: &str) -> Vec<(String, String)> {
    let mut equates = Vec::new();
    while let Some((symbol, after)) = rest.split_once('=') {
        let after = after.trim_start();
        let end = match after.starts_with(['(', '{']) {
            true => after.find([')', '}']).map(|end| end + 1),
            false => after.find([' ', '\t', '\n', ',']),
        };
        let meaning;
        (meaning, rest) = after.split_at(end.unwrap_or(after.len()));
        equates.push((symbol.trim_start_matches(',').trim().into(), meaning.into()));
    }
    equates
}
