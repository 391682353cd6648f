//! The topology that a tree gives to some of its taxa.

use super::runs::Trees;
use crate::diagnostics::trees::{Shape, TreeSample};
use std::sync::Arc;

/// A node, in a list that has each before its parent.
pub struct Link {
    pub parent: usize,
    pub length: f64,
    /// A fork that has one is a sampled ancestor, and gets a tip on a branch of no length.
    pub taxon: Option<u32>,
}

/// Leaves out branches that lead to no taxon, and forks with one child.
pub fn shape_of(links: &[Link], n_taxa: usize) -> Shape {
    let mut degrees = vec![0u32; links.len()];
    let mut n_nodes = n_taxa;
    for (node, link) in links.iter().enumerate() {
        degrees[node] += u32::from(link.taxon.is_some());
        n_nodes += usize::from(degrees[node] > 1);
        degrees[link.parent] += u32::from(degrees[node] > 0 && link.parent != node);
    }
    let mut shape = Shape { parents: vec![0; n_nodes], lengths: vec![0.0; n_nodes] };
    let (root, mut fork) = (n_nodes - 1, n_nodes);
    // For each node, the nearest fork at or above it, and the distance to that.
    let mut above = vec![(root, 0.0); links.len()];
    for (node, link) in links.iter().enumerate().rev() {
        above[node] = (above[link.parent].0, above[link.parent].1 + link.length);
        if degrees[node] > 1 {
            fork -= 1;
            (shape.parents[fork], shape.lengths[fork]) = (above[node].0 as u32, above[node].1);
            above[node] = (fork, 0.0);
        }
        if let Some(tip) = link.taxon {
            (shape.parents[tip as usize], shape.lengths[tip as usize]) =
                (above[node].0 as u32, above[node].1);
        }
    }
    shape.lengths[root] = 0.0;
    if !shape.lengths.iter().all(|length| length.is_finite()) {
        shape.lengths = Vec::new();
    }
    shape
}

/// Prunes a run's trees to some of its taxa, which are sorted. Each draw keeps its whole length.
pub fn keep_taxa(trees: &mut Trees, taxa: &Arc<[String]>) {
    let numbers: Vec<_> =
        trees.taxa.iter().map(|name| taxa.binary_search(name).ok().map(|at| at as u32)).collect();
    let mut pruned = TreeSample::new(taxa.len(), trees.sample.rooted);
    for shape in &trees.sample.shapes {
        let link = |(node, &parent): (usize, &u32)| Link {
            parent: parent as usize,
            length: shape.lengths.get(node).copied().unwrap_or(f64::NAN),
            taxon: numbers.get(node).copied().flatten(),
        };
        pruned.push(shape_of(&shape.parents.iter().enumerate().map(link).collect::<Vec<_>>(), taxa.len()));
    }
    pruned.draws = trees.sample.draws.iter().map(|&draw| pruned.draws[draw as usize]).collect();
    pruned.tree_lengths = std::mem::take(&mut trees.sample.tree_lengths);
    *trees = Trees { taxa: taxa.clone(), sample: pruned };
}
