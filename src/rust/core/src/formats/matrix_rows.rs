//! Cutting the body of a MATRIX into rows of cells, whatever its layout.

use super::bad_file;
use super::matrix_format::{DataType, Format};
use super::words::{excerpt, name_key, take_word, text};
use crate::Result;
use std::collections::HashMap;

/// A cell is a place in `texts`, whose first 128 are the ASCII characters.
pub struct Rows {
    pub names: Vec<String>,
    pub cells: Vec<Vec<u32>>,
    pub texts: Vec<String>,
}

impl Rows {
    /// `listed` holds the taxa of TAXLABELS. The result has a row for each species, and under
    /// TRANSPOSE the characters' names come with it.
    pub fn read(body: &str, format: &Format, listed: &[String]) -> Result<(Self, Vec<String>)> {
        let texts = (0..128u8).map(|code| char::from(code).to_string()).collect();
        let mut rows = Self { names: Vec::new(), cells: Vec::new(), texts };
        let (is_transposed, has_names) =
            (format.is_on("transpose"), format.settings.switch("labels") != Some(false));
        let declared = format.settings.count("ntax");
        if (is_transposed || !has_names) && (listed.is_empty() || declared.is_some_and(|n| n != listed.len()))
        {
            let cause = "A matrix with the FORMAT TRANSPOSE or NOLABELS does not name its species.";
            return Err(bad_file(cause, "List them all in TAXLABELS, before the matrix."));
        }
        let n_species = declared.unwrap_or(listed.len());
        let (n_rows, width) =
            if is_transposed { (format.n_characters, n_species) } else { (n_species, format.n_characters) };
        let lines: Vec<&str> = body.lines().filter(|line| !line.trim().is_empty()).collect();
        if format.is_on("interleave") || format.is_on("interleaved") {
            rows.read_sections(&lines, format, has_names, n_rows);
        } else {
            rows.read_in_turn(&lines, format, has_names, width);
        }
        rows.check_width(width, if is_transposed { "NTAX" } else { "NCHAR" })?;
        let (found, is_counted) = (rows.cells.len(), declared.is_some() || is_transposed || !has_names);
        if found == 0 || (is_counted && found != n_rows) {
            let (what, key) = if is_transposed { ("characters", "NCHAR") } else { ("species", "NTAX") };
            return Err(bad_file(
                format!("The matrix has {found} {what}, but {key} is {n_rows}."),
                format!("Check that the file is complete, then correct {key}."),
            ));
        }
        let mut character_names = Vec::new();
        if is_transposed {
            rows.cells =
                (0..width).map(|species| rows.cells.iter().map(|row| row[species]).collect()).collect();
            character_names = std::mem::take(&mut rows.names);
        }
        if is_transposed || !has_names {
            rows.names = listed.to_vec();
        }
        rows.copy_matches(format);
        Ok((rows, character_names))
    }

    fn add_row(&mut self, name: String) -> usize {
        self.names.push(name);
        self.cells.push(Vec::new());
        self.cells.len() - 1
    }

    fn read_sections(&mut self, lines: &[&str], format: &Format, has_names: bool, n_rows: usize) {
        let (mut by_name, mut by_key) = (HashMap::new(), HashMap::new());
        for (number, &line) in lines.iter().enumerate() {
            let (name, cells) =
                if has_names { split_name(line) } else { ((number % n_rows + 1).to_string(), line) };
            let respelled = || by_key.get(&name_key(&name)).filter(|_| self.cells.len() >= n_rows);
            let row = by_name.get(&name).or_else(respelled).copied().unwrap_or_else(|| {
                by_key.insert(name_key(&name), self.cells.len());
                by_name.insert(name.clone(), self.cells.len());
                self.add_row(name)
            });
            self.append(row, cells, format, usize::MAX);
        }
        if !has_names {
            self.names.fill(String::new());
        }
    }

    /// A row runs on over further lines until it is full. It starts a line, unless all share one.
    fn read_in_turn(&mut self, lines: &[&str], format: &Format, has_names: bool, width: usize) {
        let most = if lines.len() == 1 || !has_names { width } else { usize::MAX };
        for mut line in lines.iter().copied() {
            if let Some(last) = self.cells.len().checked_sub(1).filter(|&last| self.cells[last].len() < width)
            {
                let before = self.cells[last].len();
                let after = self.append(last, line, format, most);
                if self.cells[last].len() <= width {
                    line = after;
                } else {
                    self.cells[last].truncate(before);
                }
            }
            while !line.trim().is_empty() {
                let (name, cells) = if has_names { split_name(line) } else { (String::new(), line) };
                let row = self.add_row(name);
                line = self.append(row, cells, format, most);
            }
        }
    }

    /// Adds cells until the row has `most`, and returns what is left of the line.
    fn append<'a>(&mut self, row: usize, mut line: &'a str, format: &Format, most: usize) -> &'a str {
        let has_tokens = format.is_on("tokens");
        let has_numbers = format.types.iter().any(|part| part.0 == DataType::Continuous);
        let cells = &mut self.cells[row];
        while cells.len() < most {
            line = line.trim_start();
            let Some(first) = line.chars().next() else { break };
            let is_word =
                has_tokens || (has_numbers && format.type_of(cells.len()) == Some(DataType::Continuous));
            let end = match first {
                '(' | '{' => line[1..].find(['(', '{', ')', '}']).map_or(1, |end| end + 2),
                '?' if has_numbers => 1,
                _ if is_word => {
                    let mut rest = line.as_bytes();
                    take_word(&mut rest, b"({");
                    line.len() - rest.len()
                }
                _ => {
                    let mut end = first.len_utf8();
                    while matches!(line.as_bytes()[end..], [b'&' | b'/', next, ..] if next.is_ascii_alphanumeric())
                    {
                        end += 2;
                    }
                    end
                }
            };
            cells.push(if end == 1 { first as u32 } else { self.texts.len() as u32 });
            if end > 1 {
                self.texts.push(line[..end].into());
            }
            line = &line[end..];
        }
        line
    }

    fn check_width(&self, width: usize, key: &str) -> Result<()> {
        let Some(row) = self.cells.iter().position(|cells| cells.len() != width) else { return Ok(()) };
        let name =
            if self.names[row].is_empty() { format!("Row {}", row + 1) } else { excerpt(&self.names[row]) };
        Err(bad_file(
            format!("{name} has {} cells in the matrix, but {key} is {width}.", self.cells[row].len()),
            "Write ? for a missing cell, put names with spaces in single quotes, and add INTERLEAVE to FORMAT if \
             the matrix comes in sections.",
        ))
    }

    /// PAUP's dot is understood without MATCHCHAR, unless it has another meaning.
    fn copy_matches(&mut self, format: &Format) {
        let has_numbers = format.types.iter().any(|part| part.0 == DataType::Continuous);
        let is_dot_free = !has_numbers
            && !format.symbols.contains(&'.')
            && !format.is_missing(".")
            && format.equated(".") == ".";
        let Some(mark) = format.settings.value("matchchar").or(is_dot_free.then_some(".")) else { return };
        let is_mark: Vec<bool> = self.texts.iter().map(|text| text == mark).collect();
        let Some((first, others)) = self.cells.split_first_mut() else { return };
        for (cell, &above) in others.iter_mut().flat_map(|row| row.iter_mut().zip(first.iter())) {
            if is_mark[*cell as usize] {
                *cell = above;
            }
        }
    }
}

fn split_name(line: &str) -> (String, &str) {
    let mut rest = line.as_bytes();
    let name = text(&take_word(&mut rest, b""));
    (name, &line[line.len() - rest.len()..])
}
