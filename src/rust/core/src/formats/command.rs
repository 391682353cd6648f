//! Cutting NEXUS or Newick text at its semicolons.

use super::source::check_text;
use super::words::{after_prefix, take_quoted, take_symbol, text};
use crate::Result;

/// The text up to a semicolon, without its comments. A comment does not end a word.
#[derive(Clone, Default)]
pub struct Command {
    pub bytes: Vec<u8>,
    /// From a `[&R]` or `[&U]`.
    pub rooted: Option<bool>,
    /// Where it starts in its file.
    pub line: usize,
    comment_depth: usize,
    open_quote: Option<u8>,
}

impl Command {
    /// Reads on to a semicolon, and returns what follows it. The text may come a line at a time.
    pub fn read<'a>(&mut self, mut rest: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            while self.comment_depth > 0 {
                let bracket = memchr::memchr2(b'[', b']', rest)?;
                self.comment_depth =
                    if rest[bracket] == b'[' { self.comment_depth + 1 } else { self.comment_depth - 1 };
                rest = &rest[bracket + 1..];
            }
            let plain = match self.open_quote {
                Some(quote) => memchr::memchr(quote, rest),
                None => {
                    // In pieces, so that neither search runs far past the other's find.
                    rest.chunks(256).enumerate().find_map(|(number, piece)| {
                        let mark = memchr::memchr3(b'[', b';', b'\'', piece);
                        let quote = memchr::memchr(b'"', &piece[..mark.unwrap_or(piece.len())]);
                        Some(256 * number + quote.or(mark)?)
                    })
                }
            };
            self.bytes.extend_from_slice(&rest[..plain.unwrap_or(rest.len())]);
            let mark = rest[plain?];
            rest = &rest[plain? + 1..];
            match mark {
                b';' => return Some(rest),
                // SIMMAP 1.5 writes a branch's history as a comment, and Newick's parser reads it.
                b'[' if rest.starts_with(b"&map={") && self.bytes.ends_with(b":") => self.bytes.push(mark),
                b'[' => {
                    let tag = [("&R]", true), ("&U]", false)]
                        .into_iter()
                        .find(|t| after_prefix(rest, t.0).is_some());
                    self.rooted = tag.map(|tag| tag.1).or(self.rooted);
                    self.comment_depth = 1;
                }
                _ if self.open_quote.is_some() && rest.first() == Some(&mark) => {
                    self.bytes.extend([mark; 2]);
                    rest = &rest[1..];
                }
                _ => {
                    // Quotes enclose whole words, so that O'Hara needs none.
                    let starts_word = self.bytes.last().is_none_or(|last| b" \t\n(),=:*/-".contains(last));
                    self.open_quote = (self.open_quote.is_none() && starts_word).then_some(mark);
                    self.bytes.push(mark);
                }
            }
        }
    }

    pub fn end_line(&mut self) {
        if self.comment_depth == 0 && self.bytes.last() != Some(&b'\n') {
            self.bytes.push(b'\n');
        }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        (self.rooted, self.comment_depth, self.open_quote) = (None, 0, None);
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    /// Whether a comment or a quoted word is still open.
    pub fn is_open(&self) -> bool {
        self.comment_depth > 0 || self.open_quote.is_some()
    }

    fn split(&self) -> (&[u8], &[u8]) {
        let bytes = unindented(&self.bytes);
        let (name, body) = bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        (name, unindented(body))
    }

    /// The first word, in lower case.
    pub fn name(&self) -> String {
        text(self.split().0).to_ascii_lowercase()
    }

    /// All after the name.
    pub fn body(&self) -> &[u8] {
        self.split().1
    }

    /// The body, which must be text because names are taken from it.
    pub fn text(&self) -> Result<&str> {
        check_text(self.body(), |_| format!("The command that starts on line {}", self.line))
    }

    /// The name and the Newick text, if this is a TREE command or a bare tree.
    pub fn tree(&self) -> Option<(String, &[u8])> {
        let mut rest = self.body();
        match self.name().as_str() {
            "" if rest.starts_with(b"(") => Some((String::new(), rest)),
            "tree" | "utree" => {
                take_symbol(&mut rest, b'*');
                let name = take_quoted(&mut rest).unwrap_or_else(|| {
                    let end = memchr::memchr(b'=', rest).or_else(|| memchr::memchr(b'(', rest));
                    let name;
                    (name, rest) = rest.split_at(end.unwrap_or(0));
                    name.trim_ascii().to_vec()
                });
                take_symbol(&mut rest, b'=');
                Some((text(&name), rest))
            }
            _ => None,
        }
    }
}

/// Text copied from a web page has no-break spaces, which would hide a command or a block.
fn unindented(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.trim_ascii_start().strip_prefix("\u{a0}".as_bytes()) {
        bytes = rest;
    }
    bytes.trim_ascii_start()
}
