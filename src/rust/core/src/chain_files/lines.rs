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

/// R's strings cannot hold a zero byte.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}")
}

pub fn parse<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    std::str::from_utf8(bytes).ok()?.parse().ok()
}

/// What follows `prefix`, in either letter case.
pub fn after_prefix<'a>(bytes: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

/// The digits that `bytes` starts with, as a number.
pub fn leading_number(bytes: &[u8]) -> Option<usize> {
    parse(&bytes[..bytes.iter().take_while(|byte| byte.is_ascii_digit()).count()])
}
