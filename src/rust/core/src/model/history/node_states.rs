//! Summing over, and drawing, the states of all nodes at once, given a weight for each pair of
//! end states on each branch.

use super::MOST_STATES;
use crate::numerics::{rows::Rows, Draw, Rng};
use crate::tree::Tree;
use crate::unrolled;

#[derive(Clone, Debug)]
pub struct NodeStates {
    n_states: usize,
    /// The relative weight of everything below each node, for each of its states.
    below: Vec<f64>,
}

impl NodeStates {
    /// `tips` holds the states that each tip may be in, one bit a state.
    pub fn new(tips: &[u32], n_states: usize) -> Self {
        let mut below = vec![0.0; (2 * tips.len() - 1) * n_states];
        for (row, tip) in below.chunks_exact_mut(n_states).zip(tips) {
            row.iter_mut().enumerate().for_each(|(state, weight)| *weight = f64::from(tip >> state & 1));
        }
        Self { n_states, below }
    }

    /// The log of the total weight; not finite if no assignment has any.
    pub fn prune(&mut self, tree: &Tree, weights: &Rows, root: &[f64]) -> f64 {
        let n = self.n_states;
        unrolled!(n in [2, 3] => self.prune_states(tree, weights, root, n))
    }

    #[inline(always)]
    fn prune_states(&mut self, tree: &Tree, weights: &Rows, root: &[f64], n: usize) -> f64 {
        let mut log_scale = 0.0;
        let mut products = [0.0; MOST_STATES];
        let products = &mut products[..n];
        for fork in tree.forks() {
            let [node, left, right] = fork.nodes();
            for (from, product) in products.iter_mut().enumerate() {
                let mut through = [0.0; 2];
                for (through, child) in through.iter_mut().zip([left, right]) {
                    let (weights, below) =
                        (&weights.row(child)[from * n..][..n], &self.below[child * n..][..n]);
                    (0..n).for_each(|to| *through += weights[to] * below[to]);
                }
                *product = through[0] * through[1];
            }
            let total: f64 = products.iter().sum();
            if !(1e-30..1e30).contains(&total) {
                products.iter_mut().for_each(|product| *product /= total);
                log_scale += total.ln();
            }
            self.below[node * n..][..n].copy_from_slice(products);
        }
        log_scale
            + root
                .iter()
                .zip(&self.below[tree.root() * n..])
                .map(|(root, below)| root * below)
                .sum::<f64>()
                .ln()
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
