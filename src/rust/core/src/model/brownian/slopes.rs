//! The likelihood's slope in every branch's variance, in one pass down the tree.

use super::Messages;
use crate::numerics::{lanes::Lanes, rows::Rows};
use crate::tree::Tree;
use crate::unrolled;

#[derive(Clone, Debug)]
pub struct Slopes {
    /// On each internal branch, the gap between the messages from its two sides times the
    /// precision of that gap, and that precision.
    pulls: Rows,
    precisions: Vec<f64>,
}

impl Slopes {
    pub fn new(n_nodes: usize, n_traits: usize) -> Self {
        Self { pulls: Rows::zeros(n_nodes, n_traits), precisions: vec![0.0; n_nodes] }
    }

    /// After pruning with `variances`.
    #[inline(always)]
    pub fn measure(&mut self, tree: &Tree, messages: &Messages, variances: &[f64], slopes: &mut [f64]) {
        let width = messages.means.width();
        unrolled!(width in [1, 2, 3] => self.measure_rows(tree, messages, variances, slopes, width));
    }

    #[inline(always)]
    fn measure_rows(
        &mut self,
        tree: &Tree,
        messages: &Messages,
        variances: &[f64],
        slopes: &mut [f64],
        width: usize,
    ) {
        let (n, traits) = (variances.len(), messages.means.columns() as f64);
        let (below, precisions, slopes) =
            (&messages.variances[..n], &mut self.precisions[..n], &mut slopes[..n]);
        let (means, pulls) = (messages.means.all_lanes(), self.pulls.cells());
        let (mean, pull) =
            (|node: usize| &means[node * width..][..width], |node: usize| &pulls[node * width..][..width]);
        pull(tree.root()).iter().for_each(|pull| pull.set(Lanes::ZERO));
        (precisions[tree.root()], slopes[tree.root()]) = (0.0, 0.0);
        for fork in tree.forks().iter().rev() {
            let [node, left, right] = fork.nodes();
            let arms = [below[left] + variances[left], below[right] + variances[right]];
            let precision = (arms[0] + arms[1]).recip();
            let shares = [arms[1] * precision, arms[0] * precision];
            let (above, children) = (pull(node), [pull(left), pull(right)]);
            let mut squares = [Lanes::ZERO; 2];
            for (lane, (&a, &b)) in mean(left).iter().zip(mean(right)).enumerate() {
                let (gap, above) = ((b - a) * precision, above[lane].get());
                let pulls = [above * shares[0] - gap, above * shares[1] + gap];
                for side in 0..2 {
                    children[side][lane].set(pulls[side]);
                    squares[side] += pulls[side] * pulls[side];
                }
            }
            let above = precisions[node];
            for (side, child) in [left, right].into_iter().enumerate() {
                precisions[child] = precision + shares[side] * shares[side] * above;
                slopes[child] = 0.5 * (squares[side].sum() - traits * precisions[child]);
            }
        }
    }
}
