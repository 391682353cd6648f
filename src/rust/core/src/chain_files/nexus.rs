//! Tree files: NEXUS, or bare Newick.

use super::lines::{after_prefix, leading_number, text};
use super::newick::{take_name, take_symbol, Heading, TreeCollector};
use super::progress::{too_large, Progress};
use super::{Options, LONGEST_LINE, MOST_TAXA};
use crate::Result;
use std::collections::HashMap;

/// How each program starts the name of a sampled tree; the generation follows.
const SAMPLE_NAMES: [(&str, &str); 3] = [("gen.", "MrBayes"), ("rep.", "MrBayes"), ("state_", "BEAST")];

/// The text up to a semicolon, without its comments.
#[derive(Default)]
pub struct Statement {
    pub bytes: Vec<u8>,
    /// From a `[&R]` or `[&U]`.
    pub rooted: Option<bool>,
    comment_depth: usize,
}

impl Statement {
    /// Reads on to a semicolon, and returns what follows it.
    pub fn read<'a>(&mut self, mut rest: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            while self.comment_depth > 0 {
                let bracket = memchr::memchr2(b'[', b']', rest)?;
                self.comment_depth =
                    if rest[bracket] == b'[' { self.comment_depth + 1 } else { self.comment_depth - 1 };
                rest = &rest[bracket + 1..];
            }
            let plain = rest.iter().position(|byte| matches!(byte, b'[' | b';' | b'\'' | b'"'));
            self.bytes.extend_from_slice(&rest[..plain.unwrap_or(rest.len())]);
            let (&mark, after) = rest[plain?..].split_first()?;
            let starts_name = self.bytes.last().is_none_or(|last| b" \t(),=*".contains(last));
            match mark {
                b';' => return Some(after),
                b'[' => {
                    let has_tag = |tag| after_prefix(after, tag).is_some();
                    self.rooted = [("&R]", true), ("&U]", false)]
                        .iter()
                        .find(|t| has_tag(t.0))
                        .map(|t| t.1)
                        .or(self.rooted);
                    self.comment_depth = 1;
                    rest = after;
                }
                _ => {
                    let quoted = &rest[plain?..];
                    rest = if starts_name { quoted } else { after };
                    if starts_name {
                        take_name(&mut rest);
                    }
                    self.bytes.extend_from_slice(&quoted[..quoted.len() - rest.len()]);
                }
            }
        }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        (self.rooted, self.comment_depth) = (None, 0);
    }

    fn is_empty(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    fn starts_with(&self, word: &str) -> bool {
        after_prefix(self.bytes.trim_ascii_start(), word).is_some()
    }
}

#[derive(Default)]
pub struct Nexus {
    pub trees: TreeCollector,
    pub n_characters: Option<usize>,
    statement: Statement,
    first_line: usize,
}

impl Nexus {
    pub fn read_line(&mut self, line: &[u8], options: Options, progress: &mut Progress) -> Result<()> {
        // A resumed job starts its next tree wherever the last one broke off, even in a comment.
        let is_sample = |&at: &usize| at > 0 && generation_in(&line[at + 5..]).is_some();
        let mut start = 0;
        for end in memchr::memmem::find_iter(line, b"tree ").filter(is_sample).chain([line.len()]) {
            let mut part = &line[start..end];
            if !self.statement.is_empty()
                && starts_tree(part)
                && (start > 0 || !self.statement.starts_with("tax"))
            {
                progress.skip_damaged(self.first_line)?;
                self.statement.clear();
            }
            loop {
                if self.statement.is_empty() {
                    self.first_line = progress.line;
                }
                let Some(rest) = self.statement.read(part) else { break };
                self.obey(options, progress)?;
                self.statement.clear();
                part = rest;
            }
            start = end;
        }
        if self.statement.is_empty() {
            self.statement.bytes.clear();
        } else if self.statement.starts_with("matrix") {
            self.statement.bytes = b"matrix ".to_vec();
        } else if self.statement.bytes.len() > LONGEST_LINE {
            return Err(too_large("bytes in one NEXUS command", LONGEST_LINE));
        } else if self.statement.comment_depth == 0 && self.statement.bytes.last() != Some(&b' ') {
            self.statement.bytes.push(b' ');
        }
        Ok(())
    }

    pub fn finish(&mut self, progress: &mut Progress) {
        if starts_tree(&self.statement.bytes) || self.statement.starts_with("(") {
            progress
                .tell(&format!("the last tree, on line {}, is cut off and was left out.", self.first_line));
        } else if self.statement.comment_depth > 0 {
            progress.warn(&format!(
                "the comment on line {} never ends, and hides what follows.",
                self.first_line
            ));
        }
    }

    fn obey(&mut self, options: Options, progress: &mut Progress) -> Result<()> {
        let mut rest = self.statement.bytes.as_slice();
        let mut generation = None;
        match take_name(&mut rest).to_ascii_lowercase().as_slice() {
            b"tree" | b"utree" | b"tree*" => {
                take_symbol(&mut rest, b'*');
                if let Some((number, program)) = generation_in(&take_name(&mut rest)) {
                    (generation, progress.program) = (Some(number), Some(program));
                }
                take_symbol(&mut rest, b'=');
            }
            b"" if rest.starts_with(b"(") => {}
            b"translate" => {
                let translation = read_translation(rest, progress)?;
                self.trees.translate(translation);
                return Ok(());
            }
            b"dimensions" => {
                while !rest.trim_ascii().is_empty() {
                    let key = take_name(&mut rest);
                    let value = take_symbol(&mut rest, b'=').then(|| take_name(&mut rest));
                    match value {
                        Some(value) if key.eq_ignore_ascii_case(b"nchar") => {
                            self.n_characters = leading_number(&value)
                        }
                        None if key.is_empty() => break,
                        _ => {}
                    }
                }
                return Ok(());
            }
            _ => return Ok(()),
        }
        // Consensus trees and checkpoints lie beside the samples in a folder.
        if generation.is_none() && !options.named {
            return Ok(());
        }
        let heading = Heading { replicate: 0, generation, rooted: options.rooted.or(self.statement.rooted) };
        if !self.trees.add(rest, heading, progress)? {
            progress.skip_damaged(self.first_line)?;
        }
        Ok(())
    }
}

fn starts_tree(bytes: &[u8]) -> bool {
    after_prefix(bytes.trim_ascii_start(), "tree")
        .is_some_and(|rest| rest.first().is_some_and(u8::is_ascii_whitespace))
}

fn generation_in(name: &[u8]) -> Option<(f64, &'static str)> {
    SAMPLE_NAMES
        .iter()
        .find_map(|&(prefix, program)| Some((leading_number(after_prefix(name, prefix)?)? as f64, program)))
}

fn read_translation(mut rest: &[u8], progress: &Progress) -> Result<HashMap<Vec<u8>, String>> {
    let mut translation = HashMap::new();
    while !rest.trim_ascii().is_empty() {
        let (label, name) = (take_name(&mut rest), take_name(&mut rest));
        let is_ended = take_symbol(&mut rest, b',') || rest.trim_ascii().is_empty();
        if name.is_empty() || !is_ended || translation.insert(label.to_vec(), text(&name)).is_some() {
            let cause =
                format!("the translate table cannot be read at \"{} {}\".", text(&label), text(&name));
            let remedy =
                "Give each number once, put commas between entries, and quote names that have spaces.";
            return Err(progress.error(&cause, remedy));
        } else if translation.len() > MOST_TAXA {
            return Err(too_large("taxa", MOST_TAXA));
        }
    }
    Ok(translation)
}
