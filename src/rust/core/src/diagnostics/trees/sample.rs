//! The trees of one run. Each distinct topology is stored once.

use super::shape::{Grouping, KeyMap, Shape};
use crate::diagnostics::moments::quantile;
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TreeSample {
    pub n_taxa: usize,
    pub rooted: bool,
    /// The distinct topologies, each with the branch lengths of its latest draw.
    pub shapes: Vec<Shape>,
    /// Which of `shapes` each draw was.
    pub draws: Vec<u32>,
    /// Each draw's tree length; NaN without branch lengths.
    pub tree_lengths: Vec<f64>,
    numbers: KeyMap,
}

impl TreeSample {
    pub fn new(n_taxa: usize, rooted: bool) -> Self {
        let numbers = KeyMap::default();
        Self { n_taxa, rooted, shapes: vec![], draws: vec![], tree_lengths: vec![], numbers }
    }

    pub fn push_tree(&mut self, tree: &Tree) {
        self.push(Shape::of_tree(tree));
    }

    /// Returns the number of nodes newly stored.
    pub fn push(&mut self, shape: Shape) -> usize {
        self.tree_lengths.push(if shape.lengths.is_empty() { f64::NAN } else { shape.lengths.iter().sum() });
        let key = Grouping::clades_if(self.rooted).topology_key(&shape, self.n_taxa);
        let number = *self.numbers.entry(key).or_insert(self.shapes.len() as u32);
        self.draws.push(number);
        if let Some(stored) = self.shapes.get_mut(number as usize) {
            *stored = shape;
            return 0;
        }
        self.shapes.push(shape);
        self.shapes[number as usize].parents.len()
    }

    /// Keeps the first `count` draws.
    pub fn truncate(&mut self, count: usize) {
        self.draws.truncate(count);
        self.tree_lengths.truncate(count);
    }

    /// The draws left when the first `burnin` are dropped.
    pub fn after(&self, burnin: usize) -> PostBurnin<'_> {
        let burnin = burnin.min(self.draws.len());
        let (draws, tree_lengths) = (&self.draws[burnin..], &self.tree_lengths[burnin..]);
        PostBurnin { n_taxa: self.n_taxa, rooted: self.rooted, shapes: &self.shapes, draws, tree_lengths }
    }
}

/// A stretch of a [`TreeSample`].
#[derive(Clone, Copy, Debug)]
pub struct PostBurnin<'a> {
    pub n_taxa: usize,
    pub rooted: bool,
    pub shapes: &'a [Shape],
    pub draws: &'a [u32],
    pub tree_lengths: &'a [f64],
}

impl<'a> PostBurnin<'a> {
    /// The median tree length over the number of branches of a resolved tree.
    pub fn mean_branch_length(&self) -> f64 {
        let n_branches = 2 * self.n_taxa - if self.rooted { 2 } else { 3 };
        quantile(&mut self.tree_lengths.to_vec(), 0.5) / n_branches as f64
    }

    /// Numbers each draw's topology, adding those not seen before to `distinct`.
    pub(super) fn topologies(
        &self,
        grouping: Grouping,
        numbers: &mut KeyMap,
        distinct: &mut Vec<&'a Shape>,
    ) -> Vec<u32> {
        let mut known = vec![None; self.shapes.len()];
        let mut number = |shape: &'a Shape| {
            *numbers.entry(grouping.topology_key(shape, self.n_taxa)).or_insert_with(|| {
                distinct.push(shape);
                distinct.len() as u32 - 1
            })
        };
        let draws = self.draws.iter().map(|&draw| draw as usize);
        draws.map(|draw| *known[draw].get_or_insert_with(|| number(&self.shapes[draw]))).collect()
    }
}
