//! The DNA alignments of a NEXUS, FASTA or PHYLIP file, in upper-case IUPAC letters.

use super::bad_file;
use super::blocks::is_nexus;
use super::characters::unbracketed;
use super::matrix::{Matrix, read_matrices};
use super::matrix_format::DataType;
use super::partition::{Partition, Sites, Subset};
use super::plain_alignment::read_plain;
use super::source::check_lines;
use super::words::excerpt;
use crate::{Error, Result};

/// The letter for each set of bases, whose bits are A, C, G and T.
const LETTERS: &[u8; 16] = b"-ACMGRSVTWYHKDBN";

#[derive(Debug, PartialEq)]
pub struct Alignment {
    pub title: String,
    pub species: Vec<String>,
    /// Those of a FASTA file may differ in length, and then there are no `subsets`.
    pub sequences: Vec<Vec<u8>>,
    pub subsets: Vec<Subset>,
}

pub fn read_alignments(
    bytes: &[u8],
    partition: Partition,
    notes: &mut Vec<String>,
) -> Result<Vec<Alignment>> {
    if !is_nexus(bytes) {
        let (species, sequences): (_, Vec<Vec<u8>>) = read_plain(check_lines(bytes)?)?.into_iter().unzip();
        let n_sites = sequences.first().map_or(0, Vec::len);
        let mut subsets = Vec::new();
        if sequences.iter().all(|sequence| sequence.len() == n_sites) {
            subsets = Sites::new(n_sites, &[]).divide(partition, &vec![true; n_sites], notes)?;
        }
        return Ok(vec![Alignment { title: String::new(), species, sequences, subsets }]);
    }
    let matrices = read_matrices(bytes, &[DataType::Dna], notes)?;
    if matrices.is_empty() {
        return Err(bad_file(
            "This NEXUS file has no matrix with DATATYPE=DNA.",
            "Proteins are not supported. read_characters() reads other characters, and read_trees() trees.",
        ));
    } else if matrices.len() > 1 && matches!(partition, Partition::Named(_) | Partition::File(_)) {
        let cause = format!("`partition` is for one alignment, but the file has {}.", matrices.len());
        return Err(bad_file(cause, "Leave it out, and each matrix is a subset."));
    }
    matrices.into_iter().map(|matrix| of_matrix(matrix, partition, notes)).collect()
}

fn of_matrix(matrix: Matrix, partition: Partition, notes: &mut Vec<String>) -> Result<Alignment> {
    let Matrix { format, rows, sites, .. } = &matrix;
    if let Some(command) = sites.weighted_by.as_deref().or(matrix.gap_is_state.then_some("GAPMODE=NEWSTATE"))
    {
        return Err(bad_file(
            format!(
                "The file's {command} cannot be followed: every site counts once, and a gap is an unknown base."
            ),
            "Remove it from the file.",
        ));
    }
    let mut in_use = sites.in_use(notes);
    let others: Vec<usize> =
        (0..in_use.len()).filter(|&site| format.type_of(site) != Some(DataType::Dna)).collect();
    if !others.is_empty() {
        notes.push(format!("Left out the characters that are not DNA ({}).", others.len()));
    }
    others.into_iter().for_each(|site| in_use[site] = false);
    let letter_of = |cell: &str| if format.is_missing(cell) { Some(b'?') } else { iupac_letter(cell) };
    let letters: Vec<Option<u8>> = rows.texts.iter().map(|text| letter_of(format.equated(text))).collect();
    let sequence = |(species, cells): (&String, &Vec<u32>)| {
        let letter = |(site, &cell): (usize, &u32)| {
            let letter = if in_use[site] { letters[cell as usize] } else { Some(b'?') };
            letter.ok_or_else(|| not_dna(species, site, &rows.texts[cell as usize]))
        };
        cells.iter().enumerate().map(letter).collect()
    };
    let sequences = rows.names.iter().zip(&rows.cells).map(sequence).collect::<Result<_>>()?;
    let subsets = sites.divide(partition, &in_use, notes)?;
    if subsets.is_empty() {
        return Err(bad_file(
            "The file excludes every site of an alignment.",
            "Remove its EXSET or EXCLUDE.",
        ));
    }
    Ok(Alignment { title: matrix.title, species: matrix.rows.names, sequences, subsets })
}

pub(super) fn single_letter(letter: u8) -> Option<u8> {
    match letter.to_ascii_uppercase() {
        b'U' => Some(b'T'),
        b'X' => Some(b'N'),
        letter @ (b'A'..=b'D'
        | b'G'
        | b'H'
        | b'K'
        | b'M'
        | b'N'
        | b'R'..=b'T'
        | b'V'
        | b'W'
        | b'Y'
        | b'-'
        | b'?') => Some(letter),
        _ => None,
    }
}

/// Of one letter, or of a choice such as `{AG}`.
pub(super) fn iupac_letter(cell: &str) -> Option<u8> {
    if let &[letter] = cell.as_bytes() {
        return single_letter(letter);
    }
    let mut bases = 0;
    for member in unbracketed(cell).bytes().filter(|byte| !b" \t,/&".contains(byte)) {
        let letter = single_letter(member)?;
        // A gap is an unknown base.
        bases |= LETTERS.iter().position(|&known| known == letter).filter(|&bits| bits > 0).unwrap_or(15);
    }
    (bases > 0).then_some(LETTERS[bases])
}

pub(super) fn not_dna(species: &str, site: usize, cell: &str) -> Error {
    bad_file(
        format!(
            "The sequence of {} has {} at site {}, which is not a letter of DNA.",
            excerpt(species),
            excerpt(cell),
            site + 1
        ),
        "Use the IUPAC letters, with -, ? or N where a base is unknown. Proteins are not supported.",
    )
}
