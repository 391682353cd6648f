//! The likelihood of independent Brownian traits of unit rate, given each branch's variance.
//!
//! Correlated traits are whitened first, so this one likelihood serves everything. A *message*
//! sums up one side of the tree as a mean and a variance.

mod ancestors;
mod slopes;
mod tour;

pub use ancestors::Ancestors;
pub use slopes::Slopes;
pub use tour::{Star, Tour};

use crate::numerics::elementary::{ln, sum};
use crate::numerics::lanes::{vectorized, Lanes};
use crate::numerics::rows::Rows;
use crate::tree::Tree;
use crate::unrolled;
use std::cell::Cell;

/// The variance of a message that says nothing. Beside it every real variance rounds away, so the
/// ordinary formulas skip tips without data exactly.
pub const VAGUE: f64 = 1e70;

#[inline(always)]
pub fn is_vague(variance: f64) -> bool {
    variance > 1e55
}

/// Felsenstein's contrasts, summed up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contrasts {
    /// The squared standardised contrasts, summed over traits.
    pub squares: f64,
    /// The sum of the logs of the contrasts' variances.
    pub log_variances: f64,
}

impl Contrasts {
    /// Without its constant.
    pub fn log_likelihood(&self, n_traits: usize) -> f64 {
        -0.5 * (self.squares + n_traits as f64 * self.log_variances)
    }
}

/// The message from below at each node. The caller sets those of the tips.
#[derive(Clone, Debug)]
pub struct Messages {
    pub means: Rows,
    pub variances: Vec<f64>,
    /// The variance of each fork's contrast, then its log.
    totals: Vec<f64>,
}

impl Messages {
    pub fn new(n_nodes: usize, n_traits: usize) -> Self {
        Self {
            means: Rows::zeros(n_nodes, n_traits),
            variances: vec![0.0; n_nodes],
            totals: vec![0.0; n_nodes / 2],
        }
    }

    /// Passes messages from the tips to the root.
    pub fn prune(&mut self, tree: &Tree, branch_variances: &[f64]) -> Contrasts {
        vectorized(
            #[inline(always)]
            || {
                let squares = self.pass_up(tree, branch_variances);
                self.sum_up(squares)
            },
        )
    }

    /// Pruning without its logs. Returns the sum of squared contrasts.
    #[inline(always)]
    pub fn pass_up(&mut self, tree: &Tree, branch_variances: &[f64]) -> f64 {
        let width = self.means.width();
        unrolled!(width in [1, 2, 3] => self.pass_rows_up(tree, branch_variances, width))
    }

    #[inline(always)]
    fn pass_rows_up(&mut self, tree: &Tree, branch_variances: &[f64], width: usize) -> f64 {
        let means = self.means.cells();
        let variances = &mut self.variances[..branch_variances.len()];
        let row = |node: usize| &means[node * width..][..width];
        let mut squares = Lanes::ZERO;
        for (fork, total) in tree.forks().iter().zip(&mut self.totals) {
            let [node, left, right] = fork.nodes();
            let arms = [variances[left] + branch_variances[left], variances[right] + branch_variances[right]];
            let merged = merge(row(node), [row(left), row(right)], arms);
            variances[node] = merged.variance;
            squares += merged.squares;
            *total = arms[0] + arms[1];
        }
        squares.sum()
    }

    /// Completes one [`Messages::pass_up`].
    #[inline(always)]
    pub fn sum_up(&mut self, squares: f64) -> Contrasts {
        self.totals.iter_mut().for_each(|total| *total = ln(if is_vague(*total) { 1.0 } else { *total }));
        Contrasts { squares, log_variances: sum(&self.totals) }
    }

    /// Writes the standardised contrast at `node`, after pruning.
    #[inline(always)]
    pub fn contrast(&self, [_, left, right]: [usize; 3], branch_variances: &[f64], out: &mut [Lanes]) {
        let total =
            self.variances[left] + branch_variances[left] + self.variances[right] + branch_variances[right];
        let scale = total.sqrt().recip();
        for (out, (&a, &b)) in out.iter_mut().zip(self.means.lanes(left).iter().zip(self.means.lanes(right)))
        {
            *out = (a - b) * scale;
        }
    }
}

struct Merged {
    variance: f64,
    squares: Lanes,
}

/// Combines two messages about one point.
#[inline(always)]
fn merge(out: &[Cell<Lanes>], means: [&[Cell<Lanes>]; 2], variances: [f64; 2]) -> Merged {
    let precision = (variances[0] + variances[1]).recip();
    let pull = variances[0] * precision;
    let mut squares = Lanes::ZERO;
    for (out, (a, b)) in out.iter().zip(means[0].iter().zip(means[1])) {
        let gap = b.get() - a.get();
        squares += gap * gap;
        out.set(a.get() + gap * pull);
    }
    Merged { variance: pull * variances[1], squares: squares * precision }
}
