//! A whole file as blocks of commands.

use super::bad_file;
use super::command::Command;
use super::source::count_lines;
use super::words::{after_prefix, excerpt, text};
use crate::Result;

/// Commands outside any block, such as bare Newick trees, make a block without a name.
#[derive(Default)]
pub struct Block {
    /// In lower case.
    pub name: String,
    pub commands: Vec<Command>,
}

impl Block {
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Command> {
        self.commands.iter().filter(move |command| command.name() == name)
    }
}

/// The `#NEXUS` line is optional.
pub fn is_nexus(bytes: &[u8]) -> bool {
    let starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1));
    starts.filter(|&start| bytes.get(start) != Some(&b'\n')).any(|start| {
        let indent = bytes[start..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let line = &bytes[start + indent..];
        let block = after_prefix(line, "begin").unwrap_or_default().trim_ascii_start();
        let begins =
            |name| after_prefix(block, name).is_some_and(|rest| rest.trim_ascii_start().starts_with(b";"));
        after_prefix(line, "#nexus").is_some()
            || ["data", "characters", "taxa", "trees", "sets"].into_iter().any(begins)
    })
}

pub fn read_blocks(mut rest: &[u8]) -> Result<Vec<Block>> {
    let (mut blocks, mut block, mut line) = (Vec::new(), Block::default(), 1);
    while !rest.is_empty() {
        let mut command = Command::default();
        command.line = line + count_lines(&rest[..rest.len() - rest.trim_ascii_start().len()]);
        let after = command.read(rest).unwrap_or_default();
        if command.is_open() {
            return Err(bad_file(
                format!(
                    "A bracket or quotation mark has no partner, from line {}: {}.",
                    command.line,
                    excerpt(rest)
                ),
                "Close the comment or the quoted name.",
            ));
        }
        line += count_lines(&rest[..rest.len() - after.len()]);
        rest = after;
        if block.name.is_empty() {
            drop_title(&mut command);
        }
        let name = command.name();
        if matches!(name.as_str(), "begin" | "end" | "endblock") {
            let name =
                if name == "begin" { text(command.body()).trim().to_lowercase() } else { String::new() };
            blocks.push(std::mem::replace(&mut block, Block { name, commands: Vec::new() }));
        }
        if !command.is_empty() {
            block.commands.push(command);
        }
    }
    blocks.push(block);
    Ok(blocks)
}

/// `#NEXUS` and a title may stand above a block, without a semicolon.
fn drop_title(command: &mut Command) {
    let last_line =
        command.bytes.trim_ascii().rsplit(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    let begin = [command.bytes.trim_ascii(), last_line].into_iter().find_map(|start| {
        let start = after_prefix(start, "#nexus").unwrap_or(start).trim_ascii_start();
        text(after_prefix(start, "begin")?).starts_with(char::is_whitespace).then(|| start.to_vec())
    });
    if let Some(begin) = begin {
        command.bytes = begin;
    }
}
