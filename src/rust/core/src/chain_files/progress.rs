//! Where a reader is in its file, what it has stored, and what it has to tell the user.

use super::MOST_VALUES;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub text: String,
    /// Samples may be missing or misread, so the user gets a warning.
    pub is_warning: bool,
}

impl Note {
    pub fn plain(text: String) -> Self {
        Self { text, is_warning: false }
    }

    pub fn warning(text: String) -> Self {
        Self { text, is_warning: true }
    }
}

pub fn too_large(what: &str, limit: usize) -> Error {
    Error::new(
        "limit",
        format!("The chains have more than {limit} {what}, which is the limit."),
        "Check that these are the right files; thin them, or read fewer at once.",
    )
}

#[derive(Default)]
pub struct Progress {
    pub file: String,
    pub line: usize,
    pub program: Option<&'static str>,
    /// Counted over the whole analysis.
    pub n_stored: usize,
    pub notes: Vec<Note>,
    pub damaged_lines: Vec<usize>,
    pub resumed_lines: Vec<usize>,
}

impl Progress {
    pub fn store(&mut self, count: usize) -> Result<()> {
        self.n_stored += count;
        if self.n_stored > MOST_VALUES {
            return Err(too_large("logged values and nodes of distinct trees", MOST_VALUES));
        }
        Ok(())
    }

    pub fn skip_damaged(&mut self, line: usize) -> Result<()> {
        self.damaged_lines.push(line);
        self.store(1)
    }

    pub fn tell(&mut self, text: &str) {
        self.notes.push(Note::plain(format!("{}: {text}", self.file)));
    }

    pub fn warn(&mut self, text: &str) {
        self.notes.push(Note::warning(format!("{}: {text}", self.file)));
    }

    pub fn error(&self, cause: &str, remedy: &str) -> Error {
        Error::new("chain_file", format!("{}, line {}: {cause}", self.file, self.line), remedy)
    }
}
