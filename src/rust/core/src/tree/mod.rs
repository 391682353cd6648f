//! A rooted binary tree with branch lengths, whose shape may change.

mod import;
mod layout;

pub use import::{EdgeList, Imported, Place};
pub use layout::Layout;

use serde::{Deserialize, Serialize};

/// Tips are nodes `0..n` and the internal nodes are `n..2n - 1`, in any order. A branch takes the
/// number of the node below it, so per-branch arrays have an idle entry at the root. A polytomy
/// is a run of zero-length branches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The length of the branch above each node; zero at the root.
    pub lengths: Vec<f64>,
    parents: Vec<u32>,
    children: Vec<[u32; 2]>,
    root: u32,
    forks: Vec<Fork>,
}

/// An internal node with its two children.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork([u32; 3]);

impl Fork {
    #[inline(always)]
    pub fn nodes(self) -> [usize; 3] {
        [self.0[0] as usize, self.0[1] as usize, self.0[2] as usize]
    }
}

impl Tree {
    /// `children[i]` belongs to node `n + i`.
    pub fn new(children: &[[usize; 2]], root: usize, lengths: Vec<f64>) -> Self {
        let mut tree = Self {
            parents: vec![0; lengths.len()],
            children: vec![[0; 2]; children.len()],
            root: 0,
            forks: Vec::with_capacity(children.len()),
            lengths,
        };
        for (offset, &pair) in children.iter().enumerate() {
            tree.set_children(tree.n_tips() + offset, pair);
        }
        tree.set_root_and_reorder(root);
        tree
    }

    #[inline(always)]
    pub fn n_tips(&self) -> usize {
        self.children.len() + 1
    }

    #[inline(always)]
    pub fn n_nodes(&self) -> usize {
        self.lengths.len()
    }

    #[inline(always)]
    pub fn root(&self) -> usize {
        self.root as usize
    }

    #[inline(always)]
    pub fn is_tip(&self, node: usize) -> bool {
        node < self.n_tips()
    }

    /// The root is its own parent.
    #[inline(always)]
    pub fn parent(&self, node: usize) -> usize {
        self.parents[node] as usize
    }

    /// The children of an internal node.
    #[inline(always)]
    pub fn children(&self, node: usize) -> [usize; 2] {
        let [left, right] = self.children[node - self.n_tips()];
        [left as usize, right as usize]
    }

    /// The other child of a node's parent.
    #[inline(always)]
    pub fn sibling(&self, node: usize) -> usize {
        let [left, right] = self.children(self.parent(node));
        left + right - node
    }

    /// Every internal node, each after those below it.
    #[inline(always)]
    pub fn forks(&self) -> &[Fork] {
        &self.forks
    }

    /// Every node but the root as `(node, parent)`, each after its parent.
    pub fn branches_downward(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.forks.iter().rev().flat_map(|fork| {
            let [node, left, right] = fork.nodes();
            [(left, node), (right, node)]
        })
    }

    /// Each node's distance from the root.
    pub fn depths(&self) -> Vec<f64> {
        let mut depths = vec![0.0; self.n_nodes()];
        for (node, parent) in self.branches_downward() {
            depths[node] = depths[parent] + self.lengths[node];
        }
        depths
    }

    /// Writes the distance from the root to the middle of each branch.
    #[inline(always)]
    pub fn middles(&self, middles: &mut [f64]) {
        middles[self.root()] = 0.0;
        for fork in self.forks.iter().rev() {
            let [parent, left, right] = fork.nodes();
            let depth = middles[parent] + 0.5 * self.lengths[parent];
            (middles[left], middles[right]) =
                (depth + 0.5 * self.lengths[left], depth + 0.5 * self.lengths[right]);
        }
    }

    pub fn mean_height(&self) -> f64 {
        self.depths()[..self.n_tips()].iter().sum::<f64>() / self.n_tips() as f64
    }

    pub fn total_length(&self) -> f64 {
        self.lengths.iter().sum()
    }

    /// Rewires one node. Follow the last rewiring with [`Tree::set_root_and_reorder`].
    pub fn set_children(&mut self, node: usize, pair: [usize; 2]) {
        let offset = node - self.n_tips();
        self.children[offset] = pair.map(|child| child as u32);
        pair.iter().for_each(|&child| self.parents[child] = node as u32);
    }

    /// Names the root and rebuilds [`Tree::forks`], level by level so that neighbours in the list
    /// seldom wait on each other.
    pub fn set_root_and_reorder(&mut self, root: usize) {
        self.root = root as u32;
        self.parents[root] = self.root;
        self.lengths[root] = 0.0;
        self.forks.clear();
        self.push_fork(root);
        let mut next = 0;
        while let Some(fork) = self.forks.get(next) {
            let [_, left, right] = fork.nodes();
            self.push_fork(left);
            self.push_fork(right);
            next += 1;
        }
        self.forks.reverse();
    }

    fn push_fork(&mut self, node: usize) {
        if !self.is_tip(node) {
            let [left, right] = self.children[node - self.n_tips()];
            self.forks.push(Fork([node as u32, left, right]));
        }
    }
}
