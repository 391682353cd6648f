//! The file formats of phylogenetics: Newick, NEXUS, FASTA, PHYLIP and partition files.
//!
//! [`Command`] cuts NEXUS or Newick text at its semicolons and drops the comments, [`newick`] parses
//! one tree, and [`Taxa`] names its tips. [`read_trees`], [`read_characters`] and
//! [`read_alignments`] use them on a whole file, and `chain_files` a line at a time.

mod alignment;
mod blocks;
mod characters;
mod command;
mod matrix;
mod matrix_format;
mod matrix_rows;
pub mod newick;
mod partition;
mod phylo;
mod plain_alignment;
mod sets;
mod source;
mod taxa;
pub mod trace;
mod tree_file;
pub mod words;

pub use alignment::{Alignment, read_alignments};
pub use blocks::is_nexus;
pub use characters::{Character, Characters, Values, read_characters};
pub use command::Command;
pub use partition::{Partition, Subset, read_partition};
pub use phylo::Phylo;
pub use source::{check_lines, open, read_bytes, unreadable};
pub use taxa::Taxa;
pub use tree_file::{TreeFile, read_trees};

use crate::Error;

fn bad_file(cause: impl Into<String>, remedy: impl Into<String>) -> Error {
    Error::new("file", cause, remedy)
}

#[cfg(test)]
mod tests;
