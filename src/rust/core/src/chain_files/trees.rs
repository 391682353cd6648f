//! Newick text to topologies, with the tips matched by name.

use super::MOST_TAXA;
use super::progress::{Progress, too_large};
use super::pruning::{Link, keep_taxa, shape_of};
use super::runs::{Runs, Trees};
use crate::Result;
use crate::diagnostics::trees::TreeSample;
use crate::formats::newick::{Node, TOO_LARGE, read_nodes};
use crate::formats::words::{some_of, text};
use crate::formats::{Command, Taxa};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Fewer taxa have only one unrooted topology.
pub const FEWEST_SHARED_TAXA: usize = 4;

/// Where a tree belongs, and what its file says of its root.
#[derive(Clone, Copy)]
pub struct Heading {
    pub replicate: usize,
    pub generation: Option<f64>,
    pub rooted: Option<bool>,
}

/// Collects the trees of one file, pruned to the taxa that they all have.
#[derive(Default)]
pub struct TreeCollector {
    pub runs: Runs<Trees>,
    /// The taxa that only some trees have, as when fossils are sampled as ancestors.
    pub varying: BTreeSet<String>,
    names: Taxa,
    taxa: Arc<[String]>,
    /// The taxon, if it is kept, of each label met since `names` or `taxa` last changed.
    known_labels: FxHashMap<Vec<u8>, Option<u32>>,
}

/// A tip, or a sampled ancestor: a named node with one child.
fn is_taxon(node: &Node) -> bool {
    node.n_children < 2 && !node.label.is_empty()
}

impl TreeCollector {
    pub fn obey(&mut self, command: &Command, progress: &Progress) -> Result<()> {
        if self.names.obey(command).map_err(|error| progress.error(&error.cause, &error.remedy))? {
            self.known_labels.clear();
        }
        Ok(())
    }

    /// Takes Newick without comments or its semicolon, and says whether it was a whole tree.
    pub fn add(&mut self, newick: &[u8], heading: Heading, progress: &mut Progress) -> Result<bool> {
        let nodes = match read_nodes(newick) {
            Err(fault) if fault.problem == TOO_LARGE => return Err(too_large("taxa", MOST_TAXA)),
            Err(_) => return Ok(false),
            Ok(nodes) => nodes,
        };
        let links = match self.links_of(&nodes) {
            Some(links) => links,
            None => {
                self.share_taxa(&nodes, progress)?;
                self.links_of(&nodes).unwrap_or_default()
            }
        };
        let shape = shape_of(&links, self.taxa.len());
        let rooted = heading.rooted.unwrap_or_else(|| shape.root_degree() == 2);
        let empty = || Trees { taxa: self.taxa.clone(), sample: TreeSample::new(self.taxa.len(), rooted) };
        let trees = self.runs.admit(heading.replicate, heading.generation, progress, empty)?;
        let n_stored = trees.sample.push(shape);
        if !self.varying.is_empty() {
            // Earlier trees were measured before anything was pruned.
            let length = nodes[1..].iter().map(|node| node.length).sum();
            trees.sample.tree_lengths.last_mut().into_iter().for_each(|last| *last = length);
        }
        progress.store(n_stored).map(|()| true)
    }

    /// `None` unless every label is known and the tree has each of `taxa` once.
    fn links_of(&self, nodes: &[Node]) -> Option<Vec<Link>> {
        let mut seen = vec![false; self.taxa.len()];
        let mut links = Vec::with_capacity(nodes.len());
        for node in nodes.iter().rev() {
            let taxon = if is_taxon(node) { *self.known_labels.get(&*node.label)? } else { None };
            if taxon.is_some_and(|taxon| std::mem::replace(&mut seen[taxon as usize], true)) {
                return None;
            }
            links.push(Link { parent: nodes.len() - 1 - node.parent as usize, length: node.length, taxon });
        }
        (!seen.contains(&false)).then_some(links)
    }

    /// Learns the tree's labels, and gives up the taxa that it lacks.
    fn share_taxa(&mut self, nodes: &[Node], progress: &Progress) -> Result<()> {
        let labels: Vec<&[u8]> =
            nodes.iter().filter(|node| is_taxon(node)).map(|node| &*node.label).collect();
        if labels.len() > MOST_TAXA {
            return Err(too_large("taxa", MOST_TAXA));
        }
        let names: Result<Vec<String>> =
            labels.iter().map(|label| self.names.name_of(&text(label))).collect();
        let names = names.map_err(|error| progress.error(&error.cause, &error.remedy))?;
        let mut sorted = names.clone();
        sorted.sort_unstable();
        if self.taxa.is_empty() {
            self.taxa = sorted.clone().into();
        }
        let (shared, lost): (Vec<String>, Vec<String>) =
            self.taxa.iter().cloned().partition(|name| sorted.binary_search(name).is_ok());
        let is_repeated = sorted.array_windows().any(|[a, b]| a == b);
        if is_repeated || (*sorted != *self.taxa && shared.len() < FEWEST_SHARED_TAXA) {
            let cause = format!("the tree {}.", taxon_mismatch(&sorted, &self.taxa));
            return Err(progress
                .error(&cause, "The trees of an analysis must share four taxa or more, and repeat none."));
        }
        if !lost.is_empty() {
            self.taxa = shared.into();
            self.runs.samples_mut().for_each(|trees| keep_taxa(trees, &self.taxa));
            self.known_labels.clear();
            self.varying.extend(lost);
        }
        for (label, name) in labels.into_iter().zip(names) {
            let taxon = self.taxa.binary_search(&name).ok();
            self.known_labels.insert(label.to_vec(), taxon.map(|taxon| taxon as u32));
            self.varying.extend(taxon.is_none().then_some(name));
        }
        Ok(())
    }
}

/// How sorted `names` differ from the sorted `taxa` of the first tree.
pub fn taxon_mismatch(names: &[String], taxa: &[String]) -> String {
    let lacking = |all: &[String], some: &[String]| {
        some_of(all.iter().filter(|name| some.binary_search(name).is_err()))
    };
    let repeated = some_of(names.array_windows().filter(|[a, b]| a == b).map(|[name, _]| name));
    let faults = [("repeats", repeated), ("lacks", lacking(taxa, names)), ("adds", lacking(names, taxa))];
    let told =
        faults.iter().filter(|fault| !fault.1.is_empty()).map(|(verb, names)| format!("{verb} {names}"));
    told.collect::<Vec<_>>().join("; ")
}
