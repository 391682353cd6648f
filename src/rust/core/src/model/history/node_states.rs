//! Summing over, and drawing, the states of all nodes at once, given a weight for each pair of
//! end states on each branch.

use super::{MOST_STATES, StateSet, members};
use crate::numerics::{Draw, Rng, elementary::dot, rows::Rows};
use crate::tree::Tree;
use crate::{unrolled, vectorized};

/// A state less likely than this at a node says too little about the nodes below.
const NEGLIGIBLE: f64 = 1e-5;

#[derive(Clone, Debug)]
pub struct NodeStates {
    n_states: usize,
    /// The tips that may be in several states, with those.
    unsure: Vec<(usize, StateSet)>,
    /// The relative weight of everything below each node, for each of its states.
    below: Vec<f64>,
}

impl NodeStates {
    /// `tips` holds the states that each tip may be in.
    pub fn new(tips: &[StateSet], n_states: usize) -> Self {
        let mut below = vec![0.0; (2 * tips.len() - 1) * n_states];
        below.chunks_exact_mut(n_states).zip(tips).for_each(|(row, &tip)| indicate(row, tip));
        let unsure = tips.iter().copied().enumerate().filter(|(_, tip)| tip.count_ones() > 1).collect();
        Self { n_states, unsure, below }
    }

    /// The log of the total weight; not finite if no assignment has any.
    pub fn prune(&mut self, tree: &Tree, weights: &Rows, root: &[f64]) -> f64 {
        self.prune_among(tree, weights, root, |_| StateSet::MAX)
    }

    /// The same, with each node held to the states that `allowed` gives it. No other start state's
    /// weights are read. A tip whose state is known keeps it.
    #[inline(always)]
    pub fn prune_among(
        &mut self,
        tree: &Tree,
        weights: &Rows,
        root: &[f64],
        allowed: impl Fn(usize) -> StateSet,
    ) -> f64 {
        let n = self.n_states;
        for &(tip, states) in &self.unsure {
            indicate(&mut self.below[tip * n..][..n], states & allowed(tip));
        }
        vectorized!({ unrolled!(n in [2, 3] => self.prune_states(tree, weights, root, &allowed, n)) })
    }

    #[inline(always)]
    fn prune_states(
        &mut self,
        tree: &Tree,
        weights: &Rows,
        root: &[f64],
        allowed: impl Fn(usize) -> StateSet,
        n: usize,
    ) -> f64 {
        let mut log_scale = 0.0;
        let mut products = [0.0; MOST_STATES];
        let products = &mut products[..n];
        for fork in tree.forks() {
            let [node, left, right] = fork.nodes();
            let allowed = allowed(node);
            for (from, product) in products.iter_mut().enumerate() {
                *product = if allowed >> from & 1 == 1 {
                    self.through(weights, left, from, n) * self.through(weights, right, from, n)
                } else {
                    0.0
                };
            }
            let total: f64 = products.iter().sum();
            if !(1e-30..1e30).contains(&total) {
                products.iter_mut().for_each(|product| *product /= total);
                log_scale += total.ln();
            }
            self.below[node * n..][..n].copy_from_slice(products);
        }
        log_scale + dot(root, &self.below[tree.root() * n..]).ln()
    }

    /// The weight of a branch and all below it, given the state at its top.
    #[inline(always)]
    fn through(&self, weights: &Rows, node: usize, from: usize, n: usize) -> f64 {
        let (weights, below) = (&weights.row(node)[from * n..][..n], &self.below[node * n..][..n]);
        if n < 8 {
            weights.iter().zip(below).map(|(weight, below)| weight * below).sum()
        } else {
            dot(weights, below)
        }
    }

    /// Node by node, nearly each state's share of the weight, after a pruning whose result was finite.
    pub fn marginals(&self, tree: &Tree, weights: &Rows, root: &[f64], shares: &mut Vec<f64>) {
        let n = self.n_states;
        shares.clone_from(&self.below);
        vectorized!({
            let above = &mut [0.0; MOST_STATES][..n];
            let total = dot(root, &self.below[tree.root() * n..]);
            shares[tree.root() * n..].iter_mut().zip(root).for_each(|(share, root)| *share *= root / total);
            for (node, parent) in tree.branches_downward() {
                above.fill(0.0);
                for (from, share) in shares[parent * n..][..n].iter().enumerate() {
                    if *share > NEGLIGIBLE {
                        let scale = share / self.through(weights, node, from, n);
                        let row = &weights.row(node)[from * n..][..n];
                        above.iter_mut().zip(row).for_each(|(above, weight)| *above += scale * weight);
                    }
                }
                shares[node * n..].iter_mut().zip(&*above).for_each(|(share, above)| *share *= above);
            }
        })
    }

    /// Draws every node's state, after a pruning whose result was finite.
    pub fn draw(&self, tree: &Tree, weights: &Rows, root: &[f64], states: &mut [u8], rng: &mut Rng) {
        let n = self.n_states;
        unrolled!(n in [2, 3] => self.draw_states(tree, weights, root, states, rng, n));
    }

    #[inline(always)]
    fn draw_states(
        &self,
        tree: &Tree,
        weights: &Rows,
        root: &[f64],
        states: &mut [u8],
        rng: &mut Rng,
        n: usize,
    ) {
        let products = &mut [0.0; MOST_STATES][..n];
        states[tree.root()] = self.pick(tree.root(), root, products, rng);
        for fork in tree.forks().iter().rev() {
            let [node, left, right] = fork.nodes();
            let from = usize::from(states[node]);
            for child in [left, right] {
                states[child] = self.pick(child, &weights.row(child)[from * n..], products, rng);
            }
        }
    }

    #[inline(always)]
    fn pick(&self, node: usize, weights: &[f64], products: &mut [f64], rng: &mut Rng) -> u8 {
        let n = products.len();
        let (weights, below) = (&weights[..n], &self.below[node * n..][..n]);
        (0..n).for_each(|state| products[state] = weights[state] * below[state]);
        rng.weighted(products) as u8
    }
}

#[inline(always)]
fn indicate(row: &mut [f64], states: StateSet) {
    row.fill(0.0);
    members(states).for_each(|state| row[state] = 1.0);
}
