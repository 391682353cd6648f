//! Updating every branch in one walk, with the ancestral values and the noise integrated out.
//!
//! A depth-first walk keeps exact the three messages that meet at the node it stands on.

use super::{Arm, Message, OrnsteinUhlenbeck};
use crate::model::history::{Stay, segments};
use crate::model::likelihood::{Branches, Regimes, Star, is_vague};
use crate::numerics::lanes::Lanes;
use crate::tree::Tree;
use crate::vectorized;

#[derive(Clone, Debug, Default)]
pub struct Traversal {
    /// For each internal node, the distribution of its parent given the tips outside its clade.
    outside: Vec<Message>,
    /// The shifts of the latest proposal, arm by arm.
    shifts: Vec<Lanes>,
    /// Nodes to enter, and with `true`, to leave.
    stack: Vec<(usize, bool)>,
    /// The forks of a clade, each before those below it.
    clade: Vec<usize>,
}

pub struct OuStar<'a> {
    tree: &'a Tree,
    kernel: &'a mut OrnsteinUhlenbeck,
    branches: &'a mut Branches,
    outside: &'a [Message],
    shifts: &'a mut [Lanes],
    clade: &'a mut Vec<usize>,
    nodes: [usize; 3],
    /// Most stars hear no proposal, so this waits for the first.
    log_density: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Change {
    factors: [f64; 3],
    /// The state-driven rate and the decay of each new path.
    paths: [Option<(f64, f64)>; 3],
    scales_clades: bool,
    log_density: f64,
}

impl Change {
    #[inline(always)]
    fn of(factors: [f64; 3]) -> Self {
        Self { factors, paths: [None; 3], scales_clades: false, log_density: 0.0 }
    }
}

#[inline(always)]
fn arm_above<'a>(tree: &Tree, branches: &'a Branches, node: usize, width: usize) -> Arm<'a> {
    if node == tree.root() { Arm::above_root(branches, tree, width) } else { Arm::of(branches, node, width) }
}

impl Arm<'_> {
    /// The distribution at the bottom of this branch, given that at its top.
    #[inline(always)]
    fn descend(&self, above: Message, block: usize) -> Message {
        Message {
            mean: above.mean * self.decay + self.shift[block],
            variance: above.variance * (self.decay * self.decay) + Lanes::splat(self.variance),
        }
    }
}

impl OuStar<'_> {
    #[inline(always)]
    fn arm(&self, change: &Change, index: usize) -> Arm<'_> {
        let width = self.kernel.width;
        let mut arm = arm_above(self.tree, self.branches, self.nodes[index], width);
        if let Some((_, decay)) = change.paths[index] {
            (arm.decay, arm.shift) = (decay, &self.shifts[index * width..][..width]);
        }
        Arm {
            variance: if is_vague(arm.variance) {
                arm.variance
            } else {
                arm.variance * change.factors[index]
            },
            ..arm
        }
    }

    /// The log likelihood after `change`, up to a term that the star's branches do not affect.
    fn evaluate(&self, change: &Change) -> f64 {
        vectorized!({
            let width = self.kernel.width;
            let arms = [self.arm(change, 0), self.arm(change, 1), self.arm(change, 2)];
            let (a, b) = (arms[1].decay, arms[2].decay);
            let mut total = Lanes::ZERO;
            for (block, (&outside, &live)) in self.outside.iter().zip(&self.kernel.live).enumerate() {
                let prior = arms[0].descend(outside, block);
                let left = arms[1].lift(self.kernel.messages[self.nodes[1] * width + block], block);
                let right = arms[2].lift(self.kernel.messages[self.nodes[2] * width + block], block);
                let gaps =
                    [left.mean - prior.mean * a, right.mean - prior.mean * b, left.mean * b - right.mean * a];
                let determinant = left.variance * right.variance
                    + prior.variance * (right.variance * (a * a) + left.variance * (b * b));
                let squares = gaps[0] * gaps[0] * right.variance
                    + gaps[1] * gaps[1] * left.variance
                    + gaps[2] * gaps[2] * prior.variance;
                total += (squares / determinant + determinant.ln()) * live;
            }
            -0.5 * total.sum()
        })
    }

    #[inline(always)]
    fn present(&mut self) -> f64 {
        if self.log_density.is_none() {
            self.log_density = Some(self.evaluate(&Change::of([1.0; 3])));
        }
        self.log_density.unwrap_or(f64::NAN)
    }

    #[inline(always)]
    fn weigh(&mut self, change: Change) -> (f64, Change) {
        let log_density = self.evaluate(&change);
        (log_density - self.present(), Change { log_density, ..change })
    }

    /// Multiplies the variances below `top` and prunes them again. Returns the log density of the
    /// contrasts there. Noise and pull do not scale with the rate, so there is no shorter way.
    fn rescale(&mut self, top: usize, factor: f64) -> f64 {
        vectorized!({
            let (tree, width) = (self.tree, self.kernel.width);
            self.clade.clear();
            self.clade.extend([top].into_iter().filter(|&node| !tree.is_tip(node)));
            let mut next = 0;
            while let Some(&node) = self.clade.get(next) {
                self.clade.extend(tree.children(node).into_iter().filter(|&node| !tree.is_tip(node)));
                next += 1;
            }
            let mut total = Lanes::ZERO;
            for &node in self.clade.iter().rev() {
                let [left, right] = tree.children(node);
                self.branches.variances[left] *= factor;
                self.branches.variances[right] *= factor;
                total += self.kernel.join([node, left, right], self.branches, 0, width);
                for (precision, &live) in self.kernel.precisions.iter().zip(&self.kernel.live) {
                    total -= precision.ln() * live;
                }
            }
            -0.5 * total.sum()
        })
    }
}

impl Star for OuStar<'_> {
    type Change = Change;

    #[inline(always)]
    fn nodes(&self) -> [usize; 3] {
        self.nodes
    }

    #[inline(always)]
    fn variance(&self, arm: usize) -> f64 {
        self.branches.variances[self.nodes[arm]]
    }

    #[inline(always)]
    fn scale_branches(&mut self, factors: [f64; 3]) -> (f64, Change) {
        self.weigh(Change::of(factors))
    }

    #[inline(always)]
    fn scale_clades(&mut self, above: f64, clades: [f64; 2], _: [f64; 2]) -> (f64, Change) {
        let mut log_ratio = -self.present();
        let mut change = Change { scales_clades: true, ..Change::of([above, clades[0], clades[1]]) };
        for forward in [true, false] {
            for side in (0..2).filter(|&side| clades[side] != 1.0) {
                let factor = if forward { clades[side] } else { clades[side].recip() };
                log_ratio += self.rescale(self.nodes[side + 1], factor) * if forward { 1.0 } else { -1.0 };
            }
            if forward {
                change.log_density = self.evaluate(&change);
            }
        }
        (log_ratio + change.log_density, change)
    }

    #[inline(always)]
    fn change_paths(
        &mut self,
        regimes: &Regimes,
        paths: [Option<(&[Stay], u8)>; 3],
        mut factor: impl FnMut(usize, f64) -> f64,
    ) -> (f64, Change) {
        let (mut change, width) = (Change::of([1.0; 3]), self.kernel.width);
        for (arm, &node) in self.nodes.iter().enumerate() {
            if let Some((stays, end)) = paths[arm] {
                let shift = &mut self.shifts[arm * width..][..width];
                let path = regimes.along(
                    segments(stays, end),
                    self.tree.lengths[node],
                    &self.branches.optima,
                    shift,
                );
                change.factors[arm] = factor(arm, path.0 / self.branches.state_driven[node]);
                change.paths[arm] = Some(path);
            }
        }
        self.weigh(change)
    }

    #[inline(always)]
    fn apply(&mut self, change: Change) {
        let width = self.kernel.width;
        for (arm, node) in self.nodes.into_iter().enumerate() {
            self.branches.variances[node] *= change.factors[arm];
            if let Some(path) = change.paths[arm] {
                (self.branches.state_driven[node], self.branches.decays[node]) = path;
                self.branches.shifts.lanes_mut(node).copy_from_slice(&self.shifts[arm * width..][..width]);
            }
            if change.scales_clades && arm > 0 && change.factors[arm] != 1.0 {
                self.rescale(node, change.factors[arm]);
            }
        }
        self.log_density = Some(change.log_density);
    }
}

impl Traversal {
    #[inline(always)]
    pub fn walk(
        &mut self,
        tree: &Tree,
        kernel: &mut OrnsteinUhlenbeck,
        branches: &mut Branches,
        mut visit: impl FnMut(&mut OuStar),
    ) {
        let (width, slot) = (kernel.width, |node: usize| node - tree.n_tips());
        self.outside.resize(tree.forks().len() * width, Message::default());
        self.shifts.resize(3 * width, Lanes::ZERO);
        self.outside[slot(tree.root()) * width..][..width].fill(Message::default());
        self.stack.push((tree.root(), false));
        while let Some((node, leaving)) = self.stack.pop() {
            let [left, right] = tree.children(node);
            if leaving {
                kernel.join([node, left, right], branches, 0, width);
                continue;
            }
            if node != tree.root() {
                let (parent, sibling) = (tree.parent(node), tree.sibling(node));
                let (above, beside) =
                    (arm_above(tree, branches, parent, width), Arm::of(branches, sibling, width));
                for block in 0..width {
                    let prior = above.descend(self.outside[slot(parent) * width + block], block);
                    let seen = beside.lift(kernel.messages[sibling * width + block], block);
                    let weight = prior.variance * beside.decay;
                    let precision = Lanes::ONE / (seen.variance + weight * beside.decay);
                    self.outside[slot(node) * width + block] = Message {
                        mean: (prior.mean * seen.variance + seen.mean * weight) * precision,
                        variance: prior.variance * seen.variance * precision,
                    };
                }
            }
            visit(&mut OuStar {
                tree,
                kernel,
                branches,
                outside: &self.outside[slot(node) * width..][..width],
                shifts: &mut self.shifts,
                clade: &mut self.clade,
                nodes: [node, left, right],
                log_density: None,
            });
            self.stack.push((node, true));
            self.stack.extend(
                [right, left].into_iter().filter(|&child| !tree.is_tip(child)).map(|child| (child, false)),
            );
        }
    }
}
