//! Every tree of a Newick or NEXUS file, or of a RevBayes trace.

use super::bad_file;
use super::blocks::{Block, is_nexus, read_blocks};
use super::command::Command;
use super::newick::read_nodes;
use super::phylo::Phylo;
use super::source::check_text;
use super::taxa::Taxa;
use super::trace::{generation_in, header_separator, is_tree, split_cells};
use super::words::{excerpt, parse, text};
use crate::Result;
use std::collections::HashMap;

#[derive(Debug, Default)]
pub struct TreeFile {
    pub trees: Vec<Phylo>,
    /// Of the tips.
    pub names: Vec<String>,
    /// The trees are named by generation, so the first may be burn-in.
    pub is_chain: bool,
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Reader {
    file: TreeFile,
    taxa: Taxa,
    /// The place in `names` of each label met since the taxa last changed.
    known_labels: HashMap<Vec<u8>, usize>,
    rooted: Option<bool>,
}

/// `rooted` overrides the trees' tags.
pub fn read_trees(bytes: &[u8], rooted: Option<bool>) -> Result<TreeFile> {
    let mut reader = Reader { rooted, ..Reader::default() };
    let lines = || bytes.split(|&byte| byte == b'\n');
    let first_line = lines().find(|line| !matches!(line.trim_ascii().first(), None | Some(b'#')));
    if is_nexus(bytes) {
        for (run, block) in read_blocks(bytes)?.iter().enumerate() {
            reader.read_block(block, run)?;
        }
    } else if let Some(separator) = first_line.and_then(header_separator) {
        reader.read_trace(lines(), separator)?;
    } else if bytes.contains(&b'(') {
        for command in read_blocks(bytes)?.iter().flat_map(|block| &block.commands) {
            // PHYLIP and PAML put counts above the trees.
            let counts =
                command.bytes.iter().take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_whitespace());
            reader.add(
                command,
                command.tree().unwrap_or((String::new(), &command.bytes[counts.count()..])),
                0,
            )?;
        }
    }
    orient_histories(&mut reader.file.trees);
    Ok(reader.file)
}

impl Reader {
    fn read_block(&mut self, block: &Block, run: usize) -> Result<()> {
        let holds_trees = matches!(block.name.as_str(), "trees" | "smptrees");
        for command in &block.commands {
            if self.taxa.obey(command)? {
                self.known_labels.clear();
            } else if let Some(tree) = command.tree().filter(|_| holds_trees || block.name.is_empty()) {
                self.file.is_chain |= generation_in(tree.0.as_bytes()).is_some();
                self.add(command, tree, run)?;
            } else if holds_trees && command.bytes.contains(&b'(') {
                // Skipping a damaged command, as NEXUS allows, would lose a tree without a word.
                return Err(bad_file(
                    format!(
                        "The TREES block has a tree outside a TREE command, at {}.",
                        excerpt(&command.bytes)
                    ),
                    "Write each as \"TREE name = (...);\" and end the command before it with a semicolon.",
                ));
            }
        }
        Ok(())
    }

    fn read_trace<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>, separator: u8) -> Result<()> {
        let (mut header, mut tree_column, mut runs, mut n_headers) = (Vec::new(), None, HashMap::new(), 0);
        let mut command = Command::default();
        self.file.is_chain = true;
        for (line, number) in lines.zip(1..) {
            let cells = split_cells(line, separator);
            if header_separator(line).is_some() {
                (header, tree_column, n_headers) = (cells, None, n_headers + 1);
                continue;
            } else if line.starts_with(b"#") || cells.iter().all(|cell| cell.is_empty()) {
                continue;
            }
            if tree_column.is_none() {
                tree_column = cells.iter().position(|cell| is_tree(cell));
                if cells.iter().filter(|cell| is_tree(cell)).count() > 1 {
                    self.file.notes.push("Several columns hold trees; only the first was read.".into());
                }
            }
            let Some(column) = tree_column else { break };
            let replicate = header.iter().position(|name| name.eq_ignore_ascii_case(b"Replicate_ID"));
            let replicate = replicate.and_then(|column| parse::<usize>(cells.get(column)?));
            let n_runs = runs.len();
            let run = *runs.entry((n_headers, replicate)).or_insert(n_runs);
            command.clear();
            command.line = number;
            command.read(cells.get(column).copied().unwrap_or_default());
            self.add(&command, (String::new(), &command.bytes), run)?;
        }
        Ok(())
    }

    fn add(&mut self, command: &Command, (name, newick): (String, &[u8]), run: usize) -> Result<()> {
        let place = || format!("Tree {} in the file, from line {},", self.file.trees.len() + 1, command.line);
        check_text(&command.bytes, |_| place())?;
        let nodes = read_nodes(newick).map_err(|fault| {
            let at = if fault.at.trim_ascii().is_empty() { "its end".into() } else { excerpt(fault.at) };
            bad_file(
                format!("{} {}, at {at}.", place(), fault.problem),
                "Check that the file is complete, and that names with ( ) , : or ; are in single quotes.",
            )
        })?;
        let n_painted = nodes[1..].iter().filter(|node| !node.stays.is_empty()).count();
        if (1..nodes.len() - 1).contains(&n_painted) {
            let cause = format!("{} has a painted history on only some of its branches.", place());
            return Err(bad_file(cause, "Write every branch as {state,time}."));
        }
        let tips = nodes.iter().filter(|node| node.n_children == 0);
        let tips = tips.map(|node| self.place_of(&node.label)).collect::<Result<_>>()?;
        let n_branches = nodes.len() - 1;
        let tree = Phylo { name, run, tips, ..Phylo::new(nodes, self.rooted.or(command.rooted)) };
        if tree.parents.len() < n_branches && self.rooted.is_none() && self.file.notes.is_empty() {
            self.file
                .notes
                .push("Trees tagged [&U] were unrooted. `rooted = TRUE` keeps their roots.".into());
        }
        self.file.trees.push(tree);
        Ok(())
    }

    fn place_of(&mut self, label: &[u8]) -> Result<usize> {
        if let Some(&place) = self.known_labels.get(label) {
            return Ok(place);
        }
        self.known_labels.insert(label.to_vec(), self.file.names.len());
        self.file.names.push(self.taxa.name_of(&text(label))?);
        Ok(self.file.names.len() - 1)
    }
}

/// SIMMAP writes a branch's states from its younger end, and some programs from its older. Only the
/// right order makes the states meet at the nodes.
fn orient_histories(trees: &mut [Phylo]) {
    let mut painted: Vec<&mut Phylo> = trees.iter_mut().filter(|tree| !tree.histories.is_empty()).collect();
    let as_written: usize = painted.iter().map(|tree| tree.count_breaks()).sum();
    painted.iter_mut().for_each(|tree| tree.reverse_histories());
    if painted.iter().map(|tree| tree.count_breaks()).sum::<usize>() > as_written {
        painted.iter_mut().for_each(|tree| tree.reverse_histories());
    }
}
