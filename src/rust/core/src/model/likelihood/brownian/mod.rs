//! Brownian motion without noise, under which all traits share their messages' variances. A
//! *message* sums up one side of the tree as a mean and a variance.

mod traversal;

use super::{Ancestors, Branches, Contrasts, Gradient, Kernel, VAGUE, is_vague};
use crate::numerics::elementary::{ln, sum};
use crate::numerics::lanes::{Lanes, vectorized};
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;
use crate::{unrolled, vectorized};
use std::cell::Cell;
use traversal::{BrownianStar, Traversal};

pub struct Brownian {
    messages: Messages,
    traversal: Traversal,
    /// On each branch, the precision of the gap between the messages from its two sides.
    precisions: Vec<f64>,
}

/// The message from below at each node.
struct Messages {
    means: Rows,
    variances: Vec<f64>,
    /// The variance of each fork's contrast, then its log.
    totals: Vec<f64>,
}

impl Kernel for Brownian {
    type Star<'a> = BrownianStar<'a>;

    fn new(n_nodes: usize, n_traits: usize) -> Self {
        let messages = Messages {
            means: Rows::zeros(n_nodes, n_traits),
            variances: vec![0.0; n_nodes],
            totals: vec![0.0; n_nodes / 2],
        };
        Self { messages, traversal: Traversal::new(n_nodes, n_traits), precisions: vec![0.0; n_nodes] }
    }

    fn set_tips(&mut self, values: &Rows, has_data: &[bool], _: &[f64]) {
        let values = values.all_lanes();
        self.messages.means.all_lanes_mut()[..values.len()].copy_from_slice(values);
        for (variance, &has_data) in self.messages.variances.iter_mut().zip(has_data) {
            *variance = if has_data { 0.0 } else { VAGUE };
        }
    }

    fn prune(&mut self, tree: &Tree, branches: &Branches) -> Contrasts {
        vectorized(
            #[inline(always)]
            || {
                let squares = self.messages.pass_up(tree, &branches.variances);
                self.messages.sum_up(squares)
            },
        )
    }

    fn differentiate(&mut self, tree: &Tree, branches: &Branches, gradient: &mut Gradient) {
        vectorized!({
            self.messages.pass_up(tree, &branches.variances);
            let width = self.messages.means.width();
            unrolled!(width in [1, 2, 3] => self.pass_down(tree, &branches.variances, gradient, width));
        })
    }

    #[inline(always)]
    fn traverse<const CLADES: bool>(
        &mut self,
        tree: &Tree,
        branches: &mut Branches,
        visit: impl FnMut(&mut BrownianStar),
    ) {
        self.traversal.walk::<CLADES>(tree, &mut self.messages, branches, visit);
    }

    fn draw_ancestors(&self, tree: &Tree, branches: &Branches, ancestors: &mut Ancestors, rng: &mut Rng) {
        let (Messages { means, variances, .. }, root) = (&self.messages, tree.root());
        let root_sd = if is_vague(variances[root]) { 0.0 } else { variances[root].sqrt() };
        for (value, mean) in ancestors.values.row_mut(root).iter_mut().zip(means.row(root)) {
            *value = mean + root_sd * rng.normal();
        }
        ancestors.squares[root] = f64::NAN;
        for fork in tree.forks().iter().rev() {
            let [parent, left, right] = fork.nodes();
            for node in [left, right] {
                let (branch, below) = (branches.variances[node], variances[node]);
                let gain = if branch > 0.0 { branch / (branch + below) } else { 0.0 };
                let sd = (gain * below).sqrt();
                let (above, values) = ancestors.values.two_rows_mut(parent, node);
                let mut squares = 0.0;
                for ((value, above), mean) in values.iter_mut().zip(&*above).zip(means.row(node)) {
                    let change = gain * (mean - above) + if below > 0.0 { sd * rng.normal() } else { 0.0 };
                    *value = above + change;
                    squares += change * change;
                }
                ancestors.squares[node] = if is_vague(below) { f64::NAN } else { squares / branch };
            }
        }
    }

    fn n_contrasts(&self, tree: &Tree) -> usize {
        tree.forks().len()
    }

    #[inline(always)]
    fn contrast(&self, tree: &Tree, branches: &Branches, index: usize, out: &mut [Lanes]) -> f64 {
        let (Messages { means, variances, .. }, [_, left, right]) =
            (&self.messages, tree.forks()[index].nodes());
        let total = variances[left] + branches.variances[left] + variances[right] + branches.variances[right];
        let scale = total.sqrt().recip();
        for (out, (&a, &b)) in out.iter_mut().zip(means.lanes(left).iter().zip(means.lanes(right))) {
            *out = (a - b) * scale;
        }
        total
    }
}

impl Brownian {
    #[inline(always)]
    fn pass_down(&mut self, tree: &Tree, variances: &[f64], gradient: &mut Gradient, width: usize) {
        let (n, traits) = (variances.len(), self.messages.means.columns() as f64);
        let (below, precisions, by_variance) =
            (&self.messages.variances[..n], &mut self.precisions[..n], &mut gradient.variances[..n]);
        let (means, by_shift) = (self.messages.means.all_lanes(), gradient.shifts.cells());
        let (mean, by_shift) =
            (|node: usize| &means[node * width..][..width], |node: usize| &by_shift[node * width..][..width]);
        by_shift(tree.root()).iter().for_each(|cell| cell.set(Lanes::ZERO));
        (precisions[tree.root()], by_variance[tree.root()]) = (0.0, 0.0);
        for fork in tree.forks().iter().rev() {
            let [node, left, right] = fork.nodes();
            let arms = [below[left] + variances[left], below[right] + variances[right]];
            let precision = (arms[0] + arms[1]).recip();
            let shares = [arms[1] * precision, arms[0] * precision];
            let (above, children) = (by_shift(node), [by_shift(left), by_shift(right)]);
            let mut squares = [Lanes::ZERO; 2];
            for (lane, (&a, &b)) in mean(left).iter().zip(mean(right)).enumerate() {
                let (gap, above) = ((b - a) * precision, above[lane].get());
                let residuals = [above * shares[0] - gap, above * shares[1] + gap];
                for side in 0..2 {
                    children[side][lane].set(residuals[side]);
                    squares[side] += residuals[side] * residuals[side];
                }
            }
            let above = precisions[node];
            for (side, child) in [left, right].into_iter().enumerate() {
                precisions[child] = precision + shares[side] * shares[side] * above;
                by_variance[child] = 0.5 * (squares[side].sum() - traits * precisions[child]);
            }
        }
    }
}

impl Messages {
    /// Pruning without its logs. Returns the sum of squared contrasts.
    #[inline(always)]
    fn pass_up(&mut self, tree: &Tree, branch_variances: &[f64]) -> f64 {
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
    fn sum_up(&mut self, squares: f64) -> Contrasts {
        self.totals.iter_mut().for_each(|total| *total = ln(if is_vague(*total) { 1.0 } else { *total }));
        Contrasts { squares, log_determinant: self.means.columns() as f64 * sum(&self.totals) }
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
    let gain = variances[0] * precision;
    let mut squares = Lanes::ZERO;
    for (out, (a, b)) in out.iter().zip(means[0].iter().zip(means[1])) {
        let gap = b.get() - a.get();
        squares += gap * gap;
        out.set(a.get() + gap * gain);
    }
    Merged { variance: gain * variances[1], squares: squares * precision }
}
