//! A pull as a change of units.
//!
//! Given the history, the pull and the optima, a trait less its expected value, over the product of
//! the decays above it, is Brownian motion. Passes that leave those three alone take half the work
//! in these units.

use super::{Branches, Gradient, Message, VAGUE};
use crate::numerics::lanes::{LANES, Lanes, LogProduct};
use crate::numerics::rows::{Rows, columns};
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;

#[derive(Clone, Debug, Default)]
pub struct Rescaling {
    /// What multiplies the traits at each node. The largest is 1.
    pub scales: Vec<f64>,
    expected: Rows,
}

impl Rescaling {
    /// Also puts the branches' `variances` in the new units.
    #[inline(always)]
    pub fn set(&mut self, tree: &Tree, branches: &Branches, variances: &mut [f64]) {
        let (root, width) = (tree.root(), branches.shifts.width());
        self.scales.resize(tree.n_nodes(), 1.0);
        self.expected.shape(tree.n_nodes(), branches.shifts.columns());
        self.expected.lanes_mut(root).copy_from_slice(branches.shifts.lanes(root));
        self.scales[root] = 1.0;
        let (expected, shifts, mut least) = (self.expected.all_lanes_mut(), branches.shifts.all_lanes(), 1.0);
        for fork in tree.forks().iter().rev() {
            let [parent, left, right] = fork.nodes();
            for node in [left, right] {
                let decay = branches.decays[node];
                self.scales[node] = self.scales[parent] * decay;
                least = if self.scales[node] < least { self.scales[node] } else { least };
                for block in 0..width {
                    expected[node * width + block] =
                        expected[parent * width + block] * decay + shifts[node * width + block];
                }
            }
        }
        for (scale, variance) in self.scales.iter_mut().zip(variances) {
            *scale = least / *scale;
            *variance *= *scale * *scale;
        }
    }

    /// A block of the traits at a node, in the new units.
    #[inline(always)]
    pub fn apply(&self, node: usize, block: usize, values: Lanes) -> Lanes {
        (values - self.expected.lanes(node)[block]) * self.scales[node]
    }
}

/// A fork's contrast times its precision, and that precision.
#[derive(Clone, Copy, Debug, Default)]
struct Contrast {
    weighted: Lanes,
    precision: Lanes,
}

/// Brownian motion from zero, with a variance of its own at each tip in each lane. Whoever prunes
/// it sets the tips' messages first.
#[derive(Clone, Debug, Default)]
pub struct NoisyBrownian {
    /// Node by node, and fork by fork.
    pub messages: Vec<Message>,
    contrasts: Vec<Contrast>,
    /// On each branch, the precision of the gap between the messages from its two sides.
    pub precisions: Vec<Lanes>,
    buffers: Vec<f64>,
}

impl NoisyBrownian {
    pub fn resize(&mut self, n_nodes: usize, width: usize) {
        self.messages.resize(n_nodes * width, Message::default());
        self.contrasts.resize(n_nodes / 2 * width, Contrast::default());
    }

    /// Passes each fork's gap and its contrast to `visit`.
    #[inline(always)]
    fn pass_up(
        &mut self,
        tree: &Tree,
        variances: &[f64],
        width: usize,
        mut visit: impl FnMut(Lanes, Contrast),
    ) {
        let messages = &mut self.messages[..variances.len() * width];
        for (fork, contrasts) in tree.forks().iter().zip(self.contrasts.chunks_exact_mut(width)) {
            let [node, left, right] = fork.nodes();
            let branch = [Lanes::splat(variances[left]), Lanes::splat(variances[right])];
            for (block, contrast) in contrasts.iter_mut().enumerate() {
                let (a, b) = (messages[left * width + block], messages[right * width + block]);
                let arms = [a.variance + branch[0], b.variance + branch[1]];
                let precision = Lanes::ONE / (arms[0] + arms[1]);
                let (shares, gap) = ([arms[1] * precision, arms[0] * precision], a.mean - b.mean);
                messages[node * width + block] =
                    Message { mean: a.mean * shares[0] + b.mean * shares[1], variance: arms[0] * shares[0] };
                *contrast = Contrast { weighted: gap * precision, precision };
                visit(gap, *contrast);
            }
        }
    }

    #[inline(always)]
    fn root_contrast(&self, tree: &Tree, variance: f64, index: usize) -> (Lanes, Contrast) {
        let below = self.messages[tree.root() * (self.messages.len() / tree.n_nodes()) + index];
        let precision = Lanes::ONE / (below.variance + Lanes::splat(variance));
        (below.mean, Contrast { weighted: below.mean * precision, precision })
    }

    /// Every contrast of one block of lanes, the root's too.
    #[inline(always)]
    fn prune(&mut self, tree: &Tree, variances: &[f64], mut visit: impl FnMut(Lanes, Contrast)) {
        self.pass_up(tree, variances, 1, &mut visit);
        let (gap, contrast) = self.root_contrast(tree, variances[tree.root()], 0);
        visit(gap, contrast);
    }

    /// Each of four columns' squares and log determinant.
    #[inline(always)]
    pub fn prune_columns(&mut self, tree: &Tree, variances: &[f64]) -> [Lanes; 2] {
        let (mut squares, mut precisions) = (Lanes::ZERO, LogProduct::ONE);
        self.prune(
            tree,
            variances,
            #[inline(always)]
            |gap, contrast| {
                squares += gap * contrast.weighted;
                precisions.multiply(contrast.precision);
            },
        );
        [squares, Lanes::ZERO - precisions.ln()]
    }

    /// The contrasts' sums of products, for four columns that share their variances.
    #[inline(always)]
    pub fn prune_products(&mut self, tree: &Tree, variances: &[f64]) -> [Lanes; LANES] {
        let mut sums = [Lanes::ZERO; LANES];
        self.prune(
            tree,
            variances,
            #[inline(always)]
            |gap, contrast| (0..LANES).for_each(|lane| sums[lane] += gap * contrast.weighted.0[lane]),
        );
        sums
    }

    /// After pruning four columns: one joint draw of one of them at every node. The variances were
    /// in units of the square of `spread`.
    #[inline(always)]
    pub fn draw(
        &mut self,
        tree: &Tree,
        variances: &[f64],
        (lane, spread): (usize, f64),
        rng: &mut Rng,
    ) -> &[f64] {
        let n = variances.len();
        let [values, keeps, scores] = columns(&mut self.buffers, n);
        for (node, below) in self.messages[..n].iter().enumerate() {
            (values[node], keeps[node], scores[node]) =
                (below.mean.0[lane], below.variance.0[lane], rng.normal());
        }
        for node in 0..n {
            let (below, branch) = (keeps[node], variances[node]);
            let precision = (below + branch).recip();
            let (keep, gain) =
                if branch > 0.0 { (below * precision, branch * precision) } else { (1.0, 0.0) };
            (values[node], keeps[node]) =
                (gain * values[node] + spread * (keep * branch).sqrt() * scores[node], keep);
        }
        for fork in tree.forks().iter().rev() {
            let [parent, left, right] = fork.nodes();
            let above = values[parent];
            values[left] += keeps[left] * above;
            values[right] += keeps[right] * above;
        }
        values
    }

    /// Sets the derivatives in the branches' variances and shifts.
    #[inline(always)]
    pub fn differentiate(&mut self, tree: &Tree, branches: &Branches, gradient: &mut Gradient, width: usize) {
        let (root, variances) = (tree.root(), &branches.variances[..]);
        self.pass_up(tree, variances, width, |_, _| ());
        self.precisions.resize(self.messages.len(), Lanes::ZERO);
        let (count, mut at_root) = (variances.len() * width, Lanes::ZERO);
        let (residuals, by_variance) =
            (&mut gradient.shifts.all_lanes_mut()[..count], &mut gradient.variances[..variances.len()]);
        for block in 0..width {
            let (_, contrast) =
                self.root_contrast(tree, if branches.flat_root { VAGUE } else { variances[root] }, block);
            (residuals[root * width + block], self.precisions[root * width + block]) =
                (contrast.weighted, contrast.precision);
            at_root += contrast.weighted * contrast.weighted - contrast.precision;
        }
        by_variance[root] = 0.5 * at_root.sum();
        let (messages, precisions) = (&self.messages[..count], &mut self.precisions[..count]);
        for (fork, contrasts) in tree.forks().iter().zip(self.contrasts.chunks_exact(width)).rev() {
            let [node, left, right] = fork.nodes();
            let branch = [Lanes::splat(variances[left]), Lanes::splat(variances[right])];
            let mut sums = [Lanes::ZERO; 2];
            for (block, contrast) in contrasts.iter().enumerate() {
                let (here, below) = (node * width + block, [left * width + block, right * width + block]);
                let (residual, precision) = (residuals[here], precisions[here]);
                let arms = [messages[below[0]].variance + branch[0], messages[below[1]].variance + branch[1]];
                let shares = [arms[1] * contrast.precision, arms[0] * contrast.precision];
                let parts =
                    [residual * shares[0] + contrast.weighted, residual * shares[1] - contrast.weighted];
                for side in 0..2 {
                    let precision = contrast.precision + shares[side] * shares[side] * precision;
                    (residuals[below[side]], precisions[below[side]]) = (parts[side], precision);
                    sums[side] += parts[side] * parts[side] - precision;
                }
            }
            (by_variance[left], by_variance[right]) = (0.5 * sums[0].sum(), 0.5 * sums[1].sum());
        }
    }
}
