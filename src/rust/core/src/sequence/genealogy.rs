//! A dated tree with a genetic distance on each branch, and changes to it that can be undone.

use crate::tree::Tree;
use serde::{Deserialize, Serialize};

/// The likelihood sees only the distances, so ages and clock rates can move at no cost while the
/// distances stay. A branch's rate is its distance over its length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Genealogy {
    /// Its lengths are times. The root keeps its number for ever.
    pub tree: Tree,
    pub ages: Vec<f64>,
    /// Expected substitutions a site on the branch above each node.
    pub distances: Vec<f64>,
}

/// All that a genealogy holds for one node.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub number: usize,
    pub age: f64,
    pub length: f64,
    pub distance: f64,
}

impl Genealogy {
    /// A tree under a strict clock, whose root is its last node.
    pub fn new(children: &[[usize; 2]], ages: Vec<f64>, rate: f64) -> Self {
        let mut tree = Tree::new(children, ages.len() - 1, vec![0.0; ages.len()]);
        tree.lengths = (0..ages.len()).map(|node| ages[tree.parent(node)] - ages[node]).collect();
        Self { distances: tree.lengths.iter().map(|length| length * rate).collect(), tree, ages }
    }

    pub fn node(&self, number: usize) -> Node {
        Node {
            number,
            age: self.ages[number],
            length: self.tree.lengths[number],
            distance: self.distances[number],
        }
    }

    pub fn root_age(&self) -> f64 {
        self.ages[self.tree.root()]
    }

    /// Every node but the root.
    pub fn branches(&self) -> impl Iterator<Item = usize> + use<> {
        0..self.tree.root()
    }

    /// The age of an internal node's older child.
    pub fn floor(&self, node: usize) -> f64 {
        let [left, right] = self.tree.children(node);
        self.ages[left].max(self.ages[right])
    }
}

pub fn common_ancestor(tree: &Tree, ages: &[f64], mut one: usize, mut other: usize) -> usize {
    while one != other {
        let younger = if ages[one] < ages[other] { &mut one } else { &mut other };
        *younger = tree.parent(*younger);
    }
    one
}

/// What a proposal has overwritten.
#[derive(Default)]
pub struct Edit {
    pub nodes: Vec<Node>,
    pub forks: Vec<(usize, [usize; 2])>,
}

impl Edit {
    /// Call it once for each node whose age, length or distance is about to change.
    pub fn save(&mut self, genealogy: &Genealogy, nodes: impl IntoIterator<Item = usize>) {
        self.nodes.extend(nodes.into_iter().map(|node| genealogy.node(node)));
    }

    /// Saves a node and all that lies below it.
    pub fn save_clade(&mut self, genealogy: &Genealogy, top: usize) {
        let mut next = self.nodes.len();
        self.save(genealogy, [top]);
        while let Some(&Node { number, .. }) = self.nodes.get(next) {
            if !genealogy.tree.is_tip(number) {
                self.save(genealogy, genealogy.tree.children(number));
            }
            next += 1;
        }
    }

    /// Puts `new` in the place of `old` among a node's children.
    pub fn replace_child(&mut self, tree: &mut Tree, node: usize, old: usize, new: usize) {
        let children = tree.children(node);
        self.forks.push((node, children));
        tree.set_children(node, children.map(|child| if child == old { new } else { child }));
    }

    /// Brings the parents, the order of the forks and the lengths in line with the changes.
    pub fn finish(&self, genealogy: &mut Genealogy) {
        self.reorder(&mut genealogy.tree);
        self.set_lengths(genealogy);
    }

    pub fn set_lengths(&self, Genealogy { tree, ages, .. }: &mut Genealogy) {
        for node in &self.nodes {
            tree.lengths[node.number] = ages[tree.parent(node.number)] - ages[node.number];
        }
    }

    pub fn undo(&self, genealogy: &mut Genealogy) {
        self.forks.iter().rev().for_each(|&(node, children)| genealogy.tree.set_children(node, children));
        self.reorder(&mut genealogy.tree);
        for node in &self.nodes {
            genealogy.ages[node.number] = node.age;
            genealogy.tree.lengths[node.number] = node.length;
            genealogy.distances[node.number] = node.distance;
        }
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.forks.clear();
    }

    fn reorder(&self, tree: &mut Tree) {
        if !self.forks.is_empty() {
            // A child that two forks held for a moment may name the wrong one as its parent.
            self.forks.iter().for_each(|&(node, _)| tree.set_children(node, tree.children(node)));
            tree.set_root_and_reorder(tree.root());
        }
    }
}
