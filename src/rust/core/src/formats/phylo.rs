//! A parsed tree in the layout of ape's `phylo`.

use super::newick::Node;
use super::words::text;

/// Tips are numbered first, from 1, then the root and the other forks. Branches are in preorder.
#[derive(Debug, Default, PartialEq)]
pub struct Phylo {
    pub name: String,
    /// Which run of its file the tree was sampled in.
    pub run: usize,
    pub rooted: Option<bool>,
    /// Each tip's place among the file's names.
    pub tips: Vec<usize>,
    pub parents: Vec<i32>,
    pub children: Vec<i32>,
    /// Empty if no branch has one, as are the labels and the histories.
    pub lengths: Vec<f64>,
    pub fork_labels: Vec<String>,
    /// For each branch, its states and the time in each.
    pub histories: Vec<Vec<(String, f64)>>,
    pub root_length: Option<f64>,
}

impl Phylo {
    /// `tips` is left for the caller to fill, in the order of the nodes.
    pub(super) fn new(mut nodes: Vec<Node>, rooted: Option<bool>) -> Self {
        let is_painted = nodes[1..].iter().any(|node| !node.stays.is_empty());
        // A history runs from a root, whatever the tag says.
        let rooted = if is_painted { Some(true) } else { rooted };
        if rooted == Some(false) {
            unroot(&mut nodes);
        }
        let is_fork = |node: &&Node| node.n_children > 0;
        let (mut tip, mut fork) = (0, (nodes.len() - nodes.iter().filter(is_fork).count()) as i32);
        let next_number = |node: &Node| {
            let last = if node.n_children > 0 { &mut fork } else { &mut tip };
            *last += 1;
            *last
        };
        let numbers: Vec<i32> = nodes.iter().map(next_number).collect();
        let mut tree = Self {
            rooted,
            parents: nodes[1..].iter().map(|node| numbers[node.parent as usize]).collect(),
            children: numbers[1..].to_vec(),
            root_length: Some(nodes[0].length).filter(|length| !length.is_nan()),
            ..Self::default()
        };
        if nodes[1..].iter().any(|node| !node.length.is_nan()) {
            tree.lengths = nodes[1..].iter().map(|node| node.length).collect();
        }
        if nodes.iter().filter(is_fork).any(|node| !node.label.is_empty()) {
            tree.fork_labels = nodes.iter().filter(is_fork).map(|node| text(&node.label)).collect();
        }
        if is_painted {
            let history = |node: &Node| node.stays.iter().map(|&(state, time)| (text(state), time)).collect();
            tree.histories = nodes[1..].iter().map(history).collect();
        }
        tree
    }

    pub(super) fn reverse_histories(&mut self) {
        self.histories.iter_mut().for_each(|history| history.reverse());
    }

    /// How many branches start in another state than their node has, if histories run to the tips.
    pub(super) fn count_breaks(&self) -> usize {
        let mut states = vec![None; self.children.len() + 2];
        let mut n_breaks = 0;
        for ((history, &parent), &child) in self.histories.iter().zip(&self.parents).zip(&self.children) {
            let (Some(first), Some(last)) = (history.first(), history.last()) else { continue };
            n_breaks += usize::from(*states[parent as usize].get_or_insert(&first.0) != &first.0);
            states[child as usize] = Some(&last.0);
        }
        n_breaks
    }
}

/// Joins the two branches at the base, since ape tells a root by them.
fn unroot(nodes: &mut Vec<Node>) {
    nodes[0].length = f64::NAN;
    let basal: Vec<usize> = (1..nodes.len()).filter(|&node| nodes[node].parent == 0).collect();
    let [left, right] = basal[..] else { return };
    let Some((merged, other)) =
        [(left, right), (right, left)].into_iter().find(|pair| nodes[pair.0].n_children > 1)
    else {
        return;
    };
    nodes[other].length += nodes[merged].length;
    nodes.remove(merged);
    for node in nodes.iter_mut().filter(|node| node.parent as usize >= merged) {
        node.parent = if node.parent as usize == merged { 0 } else { node.parent - 1 };
    }
}
