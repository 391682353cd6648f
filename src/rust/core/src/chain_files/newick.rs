//! Newick text to topologies, with the tips matched by name.

use super::lines::{parse, text};
use super::progress::{some_of, too_large, Progress};
use super::runs::{Runs, Trees};
use super::MOST_TAXA;
use crate::diagnostics::trees::{Shape, TreeSample};
use crate::Result;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

/// Takes a quoted or bare name from the front of `rest`. A doubled quote is a quote.
pub fn take_name<'a>(rest: &mut &'a [u8]) -> Cow<'a, [u8]> {
    let bytes = rest.trim_ascii_start();
    let Some(&quote @ (b'\'' | b'"')) = bytes.first() else {
        let ends = |byte: &u8| matches!(byte, b'(' | b')' | b',' | b':' | b'=') || byte.is_ascii_whitespace();
        let (name, after) = bytes.split_at(bytes.iter().position(ends).unwrap_or(bytes.len()));
        *rest = after;
        return Cow::Borrowed(name);
    };
    let mut name = Vec::new();
    *rest = &bytes[1..];
    while let Some((&byte, after)) = rest.split_first() {
        *rest = after;
        if byte == quote {
            let Some(after) = after.strip_prefix(&[quote]) else { break };
            *rest = after;
        }
        name.push(byte);
    }
    Cow::Owned(name)
}

/// Takes `symbol` from the front of `rest`, if it is there.
pub fn take_symbol(rest: &mut &[u8], symbol: u8) -> bool {
    rest.trim_ascii_start().strip_prefix(&[symbol]).map(|after| *rest = after).is_some()
}

struct Node<'a> {
    /// Tips have one.
    label: Option<Cow<'a, [u8]>>,
    parent: usize,
    length: f64,
}

/// The nodes, each before its parent; `None` if the text is not one whole tree. A fork with one
/// child is a sampled ancestor if it has a name, and is otherwise dropped.
fn parse_nodes(mut rest: &[u8]) -> Result<Option<Vec<Node<'_>>>> {
    let take_length = |rest: &mut &[u8]| match take_symbol(rest, b':') {
        true => parse::<f64>(&take_name(rest)),
        false => Some(f64::NAN),
    };
    let mut nodes: Vec<Node> = Vec::new();
    // Nodes that wait for their parent, and where each open bracket's share of them starts.
    let (mut waiting, mut open) = (Vec::new(), Vec::new());
    loop {
        while take_symbol(&mut rest, b'(') {
            open.push(waiting.len() as u32);
        }
        let label = take_name(&mut rest);
        let (Some(length), false) = (take_length(&mut rest), label.is_empty()) else { return Ok(None) };
        waiting.push(nodes.len());
        nodes.push(Node { label: Some(label), parent: 0, length });
        while take_symbol(&mut rest, b')') {
            let label = take_name(&mut rest);
            let (Some(start), Some(length)) = (open.pop(), take_length(&mut rest)) else { return Ok(None) };
            let start = start as usize;
            if waiting.len() == start + 1 {
                if label.is_empty() {
                    nodes[waiting[start]].length += length;
                    continue;
                }
                waiting.push(nodes.len());
                nodes.push(Node { label: Some(label), parent: 0, length: 0.0 });
            }
            let fork = nodes.len();
            waiting.drain(start..).for_each(|child| nodes[child].parent = fork);
            waiting.push(fork);
            nodes.push(Node { label: None, parent: fork, length });
            if nodes.len() > 2 * MOST_TAXA {
                break;
            }
        }
        if nodes.len() > 2 * MOST_TAXA {
            return Err(too_large("taxa", MOST_TAXA));
        } else if open.is_empty() {
            return Ok(Some(nodes).filter(|nodes| nodes.len() > 1 && rest.trim_ascii().is_empty()));
        } else if !take_symbol(&mut rest, b',') {
            return Ok(None);
        }
    }
}

/// Where a tree belongs, and what its file says of its root.
#[derive(Clone, Copy)]
pub struct Heading {
    pub replicate: usize,
    pub generation: Option<f64>,
    pub rooted: Option<bool>,
}

/// Collects the trees of one file. The first tree fixes the taxa.
#[derive(Default)]
pub struct TreeCollector {
    pub runs: Runs<Trees>,
    translation: HashMap<Vec<u8>, String>,
    taxa: Arc<[String]>,
    /// The taxon of each label met since the last translate table.
    known_labels: HashMap<Vec<u8>, usize>,
}

impl TreeCollector {
    pub fn translate(&mut self, translation: HashMap<Vec<u8>, String>) {
        self.translation = translation;
        self.known_labels.clear();
    }

    /// Takes Newick without comments or its semicolon, and says whether it was a whole tree.
    pub fn add(&mut self, newick: &[u8], heading: Heading, progress: &mut Progress) -> Result<bool> {
        let Some(nodes) = parse_nodes(newick)? else { return Ok(false) };
        let shape = self.shape_of(&nodes, progress)?;
        let rooted = heading.rooted.unwrap_or_else(|| shape.root_degree() == 2);
        let empty = || Trees { taxa: self.taxa.clone(), sample: TreeSample::new(self.taxa.len(), rooted) };
        let trees = self.runs.admit(heading.replicate, heading.generation, progress, empty)?;
        progress.store(trees.sample.push(shape)).map(|()| true)
    }

    fn name_of(&self, label: &[u8]) -> String {
        self.translation.get(label).cloned().unwrap_or_else(|| text(label))
    }

    fn sorted_names(&self, nodes: &[Node]) -> Vec<String> {
        let mut names: Vec<String> =
            nodes.iter().flat_map(|node| &node.label).map(|l| self.name_of(l)).collect();
        names.sort_unstable();
        names
    }

    fn taxon_of(&mut self, label: &[u8]) -> Option<usize> {
        if let Some(&taxon) = self.known_labels.get(label) {
            return Some(taxon);
        }
        let taxon = self.taxa.binary_search(&self.name_of(label)).ok()?;
        self.known_labels.insert(label.to_vec(), taxon);
        Some(taxon)
    }

    fn shape_of(&mut self, nodes: &[Node], progress: &Progress) -> Result<Shape> {
        if self.taxa.is_empty() {
            self.taxa = self.sorted_names(nodes).into();
        }
        let n_taxa = self.taxa.len();
        if n_taxa > MOST_TAXA {
            return Err(too_large("taxa", MOST_TAXA));
        }
        let mut seen = vec![false; n_taxa];
        let mut forks = n_taxa..;
        let mut number = |node: &Node| match &node.label {
            Some(label) => self.taxon_of(label).filter(|&taxon| !std::mem::replace(&mut seen[taxon], true)),
            None => forks.next(),
        };
        let numbers: Option<Vec<usize>> = nodes.iter().map(&mut number).collect();
        let Some(numbers) = numbers.filter(|_| !seen.contains(&false)) else {
            let cause = format!("the tree {}.", taxon_mismatch(&self.sorted_names(nodes), &self.taxa));
            return Err(
                progress.error(&cause, "Every tree of an analysis must have the same taxa, once each.")
            );
        };
        let mut shape = Shape { parents: vec![0; nodes.len()], lengths: vec![0.0; nodes.len()] };
        for (node, &number) in nodes.iter().zip(&numbers) {
            shape.parents[number] = numbers[node.parent] as u32;
            shape.lengths[number] = node.length;
        }
        shape.lengths[nodes.len() - 1] = 0.0;
        if !shape.lengths.iter().all(|length| length.is_finite()) {
            shape.lengths = Vec::new();
        }
        Ok(shape)
    }
}

/// How sorted `names` differ from the sorted `taxa` of the first tree.
pub fn taxon_mismatch(names: &[String], taxa: &[String]) -> String {
    let lacking = |all: &[String], some: &[String]| {
        some_of(all.iter().filter(|name| some.binary_search(name).is_err()))
    };
    let repeated = some_of(names.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| &pair[0]));
    let faults = [("repeats", repeated), ("lacks", lacking(taxa, names)), ("adds", lacking(names, taxa))];
    let told =
        faults.iter().filter(|fault| !fault.1.is_empty()).map(|(verb, names)| format!("{verb} {names}"));
    told.collect::<Vec<_>>().join("; ")
}
