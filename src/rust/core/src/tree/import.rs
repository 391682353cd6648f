//! From an edge list as R's ape keeps it to a [`Tree`] that does not depend on how it was written.

use super::Tree;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

/// Nodes are numbered from 0, tips first. A node may have any number of children.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EdgeList {
    pub parents: Vec<usize>,
    pub children: Vec<usize>,
    pub lengths: Vec<f64>,
    /// Each tip's row in the data. Rows fix the order in which children are taken.
    pub rows: Vec<usize>,
}

/// Where a given node lies: on the branch above `node`, with its own edge covering the stretch
/// `from..to` of that branch. Only single-child nodes make the stretch less than `0..1`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub node: usize,
    pub from: f64,
    pub to: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Imported {
    pub tree: Tree,
    /// Each tip's row in the data.
    pub rows: Vec<usize>,
    /// The place of each given node.
    pub places: Vec<Place>,
}

impl EdgeList {
    /// Resolves polytomies with zero-length branches and joins the branches at single-child
    /// nodes. Whatever lies above the first split is dropped.
    pub fn import(&self) -> Result<Imported> {
        let n_tips = self.rows.len();
        let Outline { mut below, downward, above } = self.outline()?;
        let mut first_row = vec![0; below.len()];
        for &node in downward.iter().rev() {
            below[node].sort_by_key(|&child| first_row[child]);
            first_row[node] = below[node].first().map_or_else(|| self.rows[node], |&child| first_row[child]);
        }

        // Numbering depth first keeps each clade together in memory.
        let mut order = Vec::with_capacity(below.len());
        let mut stack = vec![downward[0]];
        while let Some(node) = stack.pop() {
            order.push(node);
            stack.extend(&below[node]);
        }
        let mut places = vec![Place { node: 0, from: 0.0, to: 0.0 }; below.len()];
        let (mut rows, mut children) = (Vec::new(), Vec::new());
        let mut lengths = vec![0.0; 2 * n_tips - 1];
        for &given in order.iter().rev() {
            let join = |left, right| {
                children.push([left, right]);
                n_tips + children.len() - 1
            };
            let node =
                below[given].iter().map(|&child| places[child].node).reduce(join).unwrap_or_else(|| {
                    rows.push(self.rows[given]);
                    rows.len() - 1
                });
            // For now, distances up from the node.
            places[given] = Place { node, from: lengths[node] + above[given], to: lengths[node] };
            lengths[node] += above[given];
        }
        let tree = Tree::new(&children, places[downward[0]].node, lengths);
        for place in &mut places {
            let length = tree.lengths[place.node];
            let fractions =
                if length > 0.0 { [1.0 - place.from / length, 1.0 - place.to / length] } else { [0.0, 1.0] };
            [place.from, place.to] = fractions;
        }
        Ok(Imported { tree, rows, places })
    }

    pub(super) fn outline(&self) -> Result<Outline> {
        let broken = |how: &str| {
            Error::new(
                "tree",
                format!("The tree's `edge` matrix is broken: {how}."),
                "Read the tree from its file again.",
            )
        };
        let (n_tips, n_nodes) = (self.rows.len(), self.children.len() + 1);
        let mut outline =
            Outline { below: vec![Vec::new(); n_nodes], downward: Vec::new(), above: vec![0.0; n_nodes] };
        let mut has_parent = vec![false; n_nodes];
        for ((&parent, &child), &length) in self.parents.iter().zip(&self.children).zip(&self.lengths) {
            if parent.max(child) >= n_nodes || std::mem::replace(&mut has_parent[child], true) {
                return Err(broken("its nodes do not each have one parent"));
            }
            outline.below[parent].push(child);
            outline.above[child] = length;
        }
        if n_tips < 2
            || n_tips >= n_nodes
            || (0..n_nodes).any(|node| outline.below[node].is_empty() != (node < n_tips))
        {
            return Err(broken("its tips do not match the tip labels"));
        }
        outline.downward.extend(has_parent.iter().position(|has| !has));
        let mut next = 0;
        while let Some(&node) = outline.downward.get(next) {
            outline.downward.extend(&outline.below[node]);
            next += 1;
        }
        if outline.downward.len() < n_nodes {
            return Err(broken("some nodes cannot be reached from the root"));
        }
        Ok(outline)
    }
}

pub(super) struct Outline {
    pub below: Vec<Vec<usize>>,
    /// Every node after its parent.
    pub downward: Vec<usize>,
    pub above: Vec<f64>,
}
