//! Tree files, NEXUS or bare Newick, a line at a time and perhaps broken off by a crash.

use super::progress::{Progress, too_large};
use super::trees::{Heading, TreeCollector};
use super::{LONGEST_LINE, Options};
use crate::Result;
use crate::formats::Command;
use crate::formats::trace::generation_in;
use crate::formats::words::{Settings, after_prefix};

#[derive(Default)]
pub struct Nexus {
    pub trees: TreeCollector,
    pub n_characters: Option<usize>,
    command: Command,
}

impl Nexus {
    pub fn read_line(&mut self, line: &[u8], options: Options, progress: &mut Progress) -> Result<()> {
        // A resumed job starts its next tree wherever the last one broke off, even in a comment.
        let is_sample = |&at: &usize| at > 0 && generation_in(&line[at + 5..]).is_some();
        let mut start = 0;
        for end in memchr::memmem::find_iter(line, b"tree ").filter(is_sample).chain([line.len()]) {
            let mut part = &line[start..end];
            if !self.command.is_empty()
                && starts_tree(part)
                && (start > 0 || self.command.name() != "taxlabels")
            {
                progress.skip_damaged(self.command.line)?;
                self.command.clear();
            }
            loop {
                if self.command.is_empty() {
                    self.command.line = progress.line;
                }
                let Some(rest) = self.command.read(part) else { break };
                self.obey(options, progress)?;
                self.command.clear();
                part = rest;
            }
            start = end;
        }
        if self.command.is_empty() {
            self.command.bytes.clear();
        } else if self.command.name() == "matrix" {
            self.command.bytes = b"matrix ".to_vec();
        } else if self.command.bytes.len() > LONGEST_LINE {
            return Err(too_large("bytes in one NEXUS command", LONGEST_LINE));
        } else {
            self.command.end_line();
        }
        Ok(())
    }

    pub fn finish(&mut self, progress: &mut Progress) {
        let line = self.command.line;
        if self.command.tree().is_some() {
            progress.tell(&format!("the last tree, on line {line}, is cut off and was left out."));
        } else if self.command.is_open() {
            progress.warn(&format!(
                "the comment or quotation on line {line} never ends, and hides what follows."
            ));
        }
    }

    fn obey(&mut self, options: Options, progress: &mut Progress) -> Result<()> {
        let Some((name, newick)) = self.command.tree() else {
            if self.command.name() == "dimensions" {
                self.n_characters = Settings::new(self.command.body()).count("nchar").or(self.n_characters);
            }
            return self.trees.obey(&self.command, progress);
        };
        let (generation, program) = generation_in(name.as_bytes()).unzip();
        progress.program = program.flatten().or(progress.program);
        // Consensus trees and checkpoints lie beside the samples in a folder.
        if generation.is_none() && !options.named {
            return Ok(());
        }
        let heading = Heading { replicate: 0, generation, rooted: options.rooted.or(self.command.rooted) };
        if !self.trees.add(newick, heading, progress)? {
            progress.skip_damaged(self.command.line)?;
        }
        Ok(())
    }
}

fn starts_tree(bytes: &[u8]) -> bool {
    after_prefix(bytes.trim_ascii_start(), "tree")
        .is_some_and(|rest| rest.first().is_some_and(u8::is_ascii_whitespace))
}
