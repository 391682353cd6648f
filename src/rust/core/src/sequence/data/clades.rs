//! Groups of species that must be clades.

use crate::{Error, Result, tree::Tree};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clade {
    /// What an error calls it.
    pub name: String,
    pub tips: Vec<usize>,
}

/// Clades that one tree can have together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clades {
    /// The clades that hold each tip, the largest first.
    around: Vec<Vec<u32>>,
    /// One tip of each clade, and its size.
    members: Vec<(usize, usize)>,
}

impl Clades {
    pub fn new<'a>(clades: impl IntoIterator<Item = &'a Clade>, species: &[String]) -> Result<Self> {
        let mut clades: Vec<&Clade> = clades.into_iter().filter(|clade| !clade.tips.is_empty()).collect();
        clades.sort_by_key(|clade| std::cmp::Reverse(clade.tips.len()));
        let mut around = vec![Vec::new(); species.len()];
        for (index, clade) in clades.iter().enumerate() {
            // A clade fits if all its tips lie in the same smallest clade so far.
            let smallest = |tip: &&usize| around[**tip].last().copied();
            let inner = clade.tips.iter().max_by_key(smallest).unwrap_or(&0);
            if clade.tips.iter().any(|tip| smallest(&tip) != smallest(&inner)) {
                let other: &Clade = clades[smallest(&inner).unwrap_or(0) as usize];
                return Err(Error::new(
                    "constraints",
                    format!(
                        "No tree has both {} and {}: they share \"{}\", but neither holds the other.",
                        other.name, clade.name, species[*inner]
                    ),
                    "Drop one of them, or change it so that they are nested or share no species.",
                ));
            }
            clade.tips.iter().for_each(|&tip| around[tip].push(index as u32));
        }
        Ok(Self { around, members: clades.iter().map(|clade| (clade.tips[0], clade.tips.len())).collect() })
    }

    /// The number of clades that hold both tips.
    pub fn shared(&self, one: usize, other: usize) -> usize {
        let (one, other) = (&self.around[one], &self.around[other]);
        one.partition_point(|clade| other.binary_search(clade).is_ok())
    }

    /// Marks the nodes that are these clades, in a tree that has them all.
    pub fn pinned_nodes(&self, tree: &Tree) -> Vec<bool> {
        let mut sizes = vec![1; tree.n_nodes()];
        for [node, left, right] in tree.forks().iter().map(|fork| fork.nodes()) {
            sizes[node] = sizes[left] + sizes[right];
        }
        let mut pinned = vec![false; tree.n_nodes()];
        for &(mut node, size) in &self.members {
            while sizes[node] < size && node != tree.root() {
                node = tree.parent(node);
            }
            pinned[node] = true;
        }
        pinned
    }
}
