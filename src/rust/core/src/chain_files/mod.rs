//! Reading the output of MrBayes, RevBayes and BEAST, and writing logs of our own.
//!
//! Files are untrusted, are told apart by their content, and are read a line at a time.
//! [`read_file`] takes one file; [`read_analysis`] joins the files of an analysis.

mod analysis;
mod file;
mod json;
mod lines;
mod names;
mod nexus;
mod program;
mod progress;
mod pruning;
mod rates;
mod runs;
mod table;
mod trees;
mod write;

pub use analysis::{Analysis, Source, read_analysis};
pub use file::{Contents, Options, read_file};
pub use progress::Note;
pub use rates::{MoveRate, Rates, SwapRate};
pub use runs::{Columns, Run, Trees};
use write::LOG_MARK;
pub use write::write_log;

pub const MOST_TAXA: usize = 100_000;
pub const MOST_RUNS: usize = 256;
/// The longest line, or tree without its comments, in bytes.
pub const LONGEST_LINE: usize = 64 << 20;
/// In one analysis: logged values, plus the nodes of each run's distinct topologies.
pub const MOST_VALUES: usize = 200_000_000;

#[cfg(test)]
mod tests;
