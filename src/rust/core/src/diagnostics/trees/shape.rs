//! One topology, and the 64-bit keys that stand for its splits or clades.

use crate::tree::Tree;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// A tree that may have polytomies. The tips come first, in the order of the taxa; every node
/// comes before its parent, and the last is the root, which is its own parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub parents: Vec<u32>,
    /// Of the branch above each node; empty when unknown.
    pub lengths: Vec<f64>,
}

impl Shape {
    pub fn of_tree(tree: &Tree) -> Self {
        Self::renumbered(tree).0
    }

    /// Also gives the new number of each of the tree's nodes.
    fn renumbered(tree: &Tree) -> (Self, Vec<u32>) {
        let mut numbers: Vec<u32> = (0..tree.n_nodes() as u32).collect();
        for (fork, number) in tree.forks().iter().zip(tree.n_tips() as u32..) {
            numbers[fork.nodes()[0]] = number;
        }
        let mut shape = Self { parents: numbers.clone(), lengths: tree.lengths.clone() };
        for (node, &number) in numbers.iter().enumerate() {
            shape.parents[number as usize] = numbers[tree.parent(node)];
            shape.lengths[number as usize] = tree.lengths[node];
        }
        (shape, numbers)
    }

    /// From each node's parent, with the tips first and the forks in any order; the root is its own
    /// parent. `None` if that is not a tree.
    pub fn of_parents(parents: &[usize], lengths: &[f64], n_taxa: usize) -> Option<Self> {
        if parents.iter().any(|&parent| parent < n_taxa) {
            return None;
        }
        let mut n_waiting = vec![0; parents.len()];
        for (node, &parent) in parents.iter().enumerate() {
            *n_waiting.get_mut(parent)? += usize::from(node != parent);
        }
        let (mut order, mut numbers): (Vec<usize>, _) = ((0..n_taxa).collect(), vec![0; parents.len()]);
        for number in 0..parents.len() {
            let node = *order.get(number)?;
            numbers[node] = number as u32;
            if parents[node] != node {
                n_waiting[parents[node]] -= 1;
                order.extend((n_waiting[parents[node]] == 0).then_some(parents[node]));
            }
        }
        let shape = Self {
            parents: order.iter().map(|&node| Some(numbers[*parents.get(node)?])).collect::<Option<_>>()?,
            lengths: order.iter().filter_map(|&node| lengths.get(node).copied()).collect(),
        };
        Some(shape).filter(|shape| shape.is_valid(n_taxa))
    }

    pub fn root(&self) -> usize {
        self.parents.len() - 1
    }

    /// Every node but the root as `(node, parent)`, each before its parent.
    pub fn branches(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.parents[..self.root()].iter().map(|&parent| parent as usize).enumerate()
    }

    /// The number of taxa under each node.
    pub(super) fn sizes(&self, n_taxa: usize) -> Vec<u32> {
        let mut sizes: Vec<u32> = (0..self.parents.len()).map(|node| u32::from(node < n_taxa)).collect();
        self.branches().for_each(|(node, parent)| sizes[parent] += sizes[node]);
        sizes
    }

    pub fn root_degree(&self) -> usize {
        self.branches().filter(|&(_, parent)| parent == self.root()).count()
    }

    /// Whether the numbering is as described above, with two or more children to a fork.
    pub fn is_valid(&self, n_taxa: usize) -> bool {
        let n_nodes = self.parents.len();
        let in_order = |(node, parent): (usize, usize)| parent > node && (n_taxa..n_nodes).contains(&parent);
        if n_nodes <= n_taxa || !self.branches().all(in_order) {
            return false;
        }
        let mut degrees = vec![0; n_nodes];
        self.branches().for_each(|(_, parent)| degrees[parent] += 1);
        degrees[n_taxa..].iter().all(|&degree| degree >= 2)
    }

    /// The taxa under `node`. For a split, the side that lacks the first taxon.
    pub fn members(&self, node: usize, n_taxa: usize, grouping: Grouping) -> Vec<usize> {
        let mut inside = vec![false; self.parents.len()];
        inside[node] = true;
        self.branches().rev().for_each(|(node, parent)| inside[node] |= inside[parent]);
        let flipped = grouping == Grouping::Splits && inside[0];
        (0..n_taxa).filter(|&taxon| inside[taxon] != flipped).collect()
    }
}

/// The group of taxa on the branch above `node`, and the branch of the next larger group.
pub(super) struct Nesting {
    pub node: usize,
    pub within: Option<usize>,
    pub size: usize,
}

/// What counts as the same group of taxa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// The two sides of a branch, whatever the root.
    Splits,
    /// The taxa under a node.
    Clades,
}

impl Grouping {
    pub fn clades_if(rooted: bool) -> Self {
        if rooted { Self::Clades } else { Self::Splits }
    }

    /// The key of the group under each node. It is a sum of one random number a taxon, so it
    /// takes the same room for any number of taxa; among ten million groups, the chance that any
    /// two share a key is three in a million.
    pub fn keys(self, shape: &Shape, n_taxa: usize) -> Vec<u64> {
        let mut keys: Vec<u64> = (1..=n_taxa as u64).map(scramble).collect();
        keys.resize(shape.parents.len(), 0);
        shape.branches().for_each(|(node, parent)| keys[parent] = keys[parent].wrapping_add(keys[node]));
        if self == Self::Splits {
            let all = keys[shape.root()];
            keys.iter_mut().for_each(|key| *key = all.wrapping_sub(*key).min(*key));
        }
        keys
    }

    /// [`Grouping::keys`] in the numbering of `tree`.
    pub fn keys_of_tree(self, tree: &Tree) -> Vec<u64> {
        let (shape, numbers) = Shape::renumbered(tree);
        let keys = self.keys(&shape, tree.n_tips());
        numbers.iter().map(|&number| keys[number as usize]).collect()
    }

    /// `(node, key)` for each group that a tree could lack.
    pub(super) fn groups(self, shape: &Shape, n_taxa: usize) -> impl Iterator<Item = (usize, u64)> + use<> {
        // The two branches of a two-way root are one split. The later child is the node just
        // before the root, and its split is trivial or also the earlier child's.
        let repeats = self == Self::Splits && shape.root_degree() == 2;
        let end = shape.root() - usize::from(repeats);
        self.keys(shape, n_taxa).into_iter().enumerate().take(end).skip(n_taxa)
    }

    /// The group of every branch, each after the one that it lies within. A split stands for its
    /// side without the first taxon, which turns the branches above that taxon upside down.
    pub(super) fn nestings(self, shape: &Shape, n_taxa: usize) -> Vec<Nesting> {
        let sizes = shape.sizes(n_taxa);
        let (mut nestings, mut branch_into) = (Vec::new(), (0..sizes.len()).map(Some).collect::<Vec<_>>());
        branch_into[shape.root()] = None;
        let (mut node, mut within) = (0, None);
        while self == Self::Splits && node != shape.root() {
            nestings.push(Nesting { node, within, size: n_taxa - sizes[node] as usize });
            (node, within) = (shape.parents[node] as usize, Some(node));
            branch_into[node] = within;
        }
        let upright = shape.branches().rev().filter(|&(node, parent)| branch_into[parent] != Some(node));
        let nesting =
            |(node, parent)| Nesting { node, within: branch_into[parent], size: sizes[node] as usize };
        nestings.extend(upright.map(nesting));
        nestings
    }

    /// Equal for trees with the same groups.
    pub(super) fn topology_key(self, shape: &Shape, n_taxa: usize) -> u64 {
        self.groups(shape, n_taxa).fold(0, |sum, (_, key)| sum.wrapping_add(scramble(key)))
    }
}

/// The output function of SplitMix64.
fn scramble(value: u64) -> u64 {
    let value = value.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ (value >> 31)
}

/// Numbers things by their keys, which are random already and need little hashing.
pub(super) type KeyMap = HashMap<u64, u32, BuildHasherDefault<KeyHasher>>;

#[derive(Clone, Default)]
pub(super) struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = (self.0 ^ key).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
