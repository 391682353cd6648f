//! Lines of bytes, however they end.

use super::LONGEST_LINE;
use std::io::{BufRead, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Newline,
    /// The file stops here, perhaps in the middle of the line.
    EndOfFile,
    TooLong,
}

pub struct Lines<R> {
    input: R,
    line: Vec<u8>,
    after_return: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: Vec::new(), after_return: false }
    }

    pub fn next_line(&mut self) -> Result<Option<(&[u8], Ending)>> {
        self.line.clear();
        let ending = loop {
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() {
                if self.line.is_empty() {
                    return Ok(None);
                }
                break Ending::EndOfFile;
            }
            if std::mem::take(&mut self.after_return) && bytes[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            self.after_return = end.is_some_and(|end| bytes[end] == b'\r');
            let used = end.map_or(bytes.len(), |end| end + 1);
            self.input.consume(used);
            if self.line.len() > LONGEST_LINE {
                break Ending::TooLong;
            } else if end.is_some() {
                break Ending::Newline;
            }
        };
        // Files joined end to end can have a byte-order mark on any line.
        Ok(Some((self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line), ending)))
    }
}
