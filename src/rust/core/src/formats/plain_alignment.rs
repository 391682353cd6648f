//! FASTA and PHYLIP.

use super::alignment::{iupac_letter, not_dna, single_letter};
use super::bad_file;
use super::words::excerpt;
use crate::Result;

type Sequences = Vec<(String, Vec<u8>)>;

pub fn read_plain(text: &str) -> Result<Sequences> {
    let lines: Vec<&str> =
        text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(';')).collect();
    let first = lines.first().copied().unwrap_or("");
    let mut counts = first.split_whitespace().map(|word| word.parse::<usize>().ok());
    match (counts.next().flatten(), counts.next().flatten()) {
        _ if first.trim_start().starts_with('>') => read_fasta(&lines),
        (Some(n_species @ 1..), Some(n_sites)) => read_phylip(&lines[1..], n_species, n_sites),
        _ => Err(bad_file(
            format!("A file that starts with {} is neither FASTA, PHYLIP nor NEXUS.", excerpt(first)),
            "Give a partition file as `partition`. ape::read.dna() reads Clustal files; give its result.",
        )),
    }
}

fn append((species, sequence): &mut (String, Vec<u8>), line: &str) -> Result<()> {
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let is_choice = matches!(first, '{' | '(');
        let end = is_choice.then(|| rest.find(['}', ')'])).flatten().map_or(first.len_utf8(), |end| end + 1);
        let letter = if end == 1 { single_letter(first as u8) } else { iupac_letter(&rest[..end]) };
        sequence.push(letter.ok_or_else(|| not_dna(species, sequence.len(), &rest[..end]))?);
        rest = rest[end..].trim_start();
    }
    Ok(())
}

fn read_fasta(lines: &[&str]) -> Result<Sequences> {
    let mut sequences = Sequences::new();
    for line in lines {
        match (line.trim_start().strip_prefix('>'), sequences.last_mut()) {
            (None, Some(sequence)) => append(sequence, line)?,
            (name, _) => sequences.push((name.unwrap_or("").trim().into(), Vec::new())),
        }
    }
    Ok(sequences)
}

/// The file does not say whether a name ends at a space or after ten letters, nor whether it is
/// interleaved. The right layout is the one that gives every species its number of sites.
fn read_phylip(lines: &[&str], n_species: usize, n_sites: usize) -> Result<Sequences> {
    let read = |is_strict, is_interleaved| read_layout(lines, n_species, n_sites, is_strict, is_interleaved);
    read(false, true).or_else(|error| {
        read(false, false).or_else(|_| read(true, true)).or_else(|_| read(true, false)).or(Err(error))
    })
}

fn read_layout(
    lines: &[&str],
    n_species: usize,
    n_sites: usize,
    is_strict: bool,
    is_interleaved: bool,
) -> Result<Sequences> {
    let mut sequences = Sequences::new();
    for (number, &line) in lines.iter().enumerate() {
        let is_named = match is_interleaved {
            true => number < n_species,
            false => sequences.last().is_none_or(|last| last.1.len() >= n_sites),
        };
        let (name, after_name) = match is_strict {
            true => line.split_at(line.char_indices().nth(10).map_or(line.len(), |letter| letter.0)),
            false => line.trim_start().split_once(char::is_whitespace).unwrap_or((line, "")),
        };
        if is_named {
            sequences.push((name.trim().into(), Vec::new()));
        }
        let row = if is_interleaved { number % n_species } else { sequences.len() - 1 };
        let repeats_name = name.trim() == sequences[row].0 && !after_name.trim().is_empty();
        append(&mut sequences[row], if is_named || repeats_name { after_name } else { line })?;
    }
    let found = match sequences.iter().find(|sequence| sequence.1.len() != n_sites) {
        Some((species, sequence)) => format!("{} has {} sites", excerpt(species), sequence.len()),
        None if sequences.len() != n_species => format!("it has {} species", sequences.len()),
        None => return Ok(sequences),
    };
    Err(bad_file(
        format!("The PHYLIP file announces {n_species} species of {n_sites} sites, but {found}."),
        "Check that it is complete, holds one alignment, and has a space after each name and none within.",
    ))
}
