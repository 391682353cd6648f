//! The Ornstein-Uhlenbeck process with noise at the tips. The noise differs between traits, so
//! each has its messages' variances in a lane of its own.
//!
//! A message from below is a measurement of a node's value, with a mean and a variance. No formula
//! divides by a decay or by one branch's variance, so either may be zero.

mod gradient;
mod traversal;

pub use gradient::NoisyTips;

use super::{Ancestors, Branches, Contrasts, Gradient, Kernel, VAGUE};
use crate::numerics::lanes::{LANES, Lanes, LogProduct};
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;
use crate::{unrolled, vectorized};
use traversal::{OuStar, Traversal};

#[derive(Clone, Copy, Debug, Default)]
pub struct Message {
    pub mean: Lanes,
    pub variance: Lanes,
}

#[derive(Clone, Debug, Default)]
pub struct OrnsteinUhlenbeck {
    width: usize,
    /// Node by node; and fork by fork, one over the variance of its contrast.
    messages: Vec<Message>,
    precisions: Vec<Lanes>,
    /// 1 in the lanes that hold a trait.
    live: Vec<Lanes>,
    noise: Vec<Lanes>,
    /// The unit in which the noise was last given to the tips; none if they were set one by one.
    noise_unit: Option<f64>,
    /// Tip by tip, what takes that unit's place; usually empty.
    fixed_units: Vec<f64>,
    has_data: Vec<bool>,
    n_vague_tips: f64,
    traversal: Traversal,
    noisy_tips: NoisyTips,
}

/// A branch as a kernel reads it.
#[derive(Clone, Copy)]
struct Arm<'a> {
    decay: f64,
    variance: f64,
    shift: &'a [Lanes],
}

impl<'a> Arm<'a> {
    #[inline(always)]
    fn of(branches: &'a Branches, node: usize, width: usize) -> Self {
        let shift = &branches.shifts.all_lanes()[node * width..][..width];
        Self { decay: branches.decays[node], variance: branches.variances[node], shift }
    }

    #[inline(always)]
    fn above_root(branches: &'a Branches, tree: &Tree, width: usize) -> Self {
        let arm = Self::of(branches, tree.root(), width);
        Self { decay: 0.0, variance: if branches.flat_root { VAGUE } else { arm.variance }, ..arm }
    }

    /// What a message from the bottom of this branch says of its decay times the value at the top.
    #[inline(always)]
    fn lift(&self, below: Message, block: usize) -> Message {
        Message {
            mean: below.mean - self.shift[block],
            variance: below.variance + Lanes::splat(self.variance),
        }
    }
}

/// Two lifted messages, combined into one about their parent; then their contrast's precision and square.
#[inline(always)]
fn merge([left, right]: [Message; 2], [a, b]: [f64; 2]) -> (Message, Lanes, Lanes) {
    let weights = [right.variance * a, left.variance * b];
    let precision = Lanes::ONE / (weights[0] * a + weights[1] * b);
    let contrast = left.mean * b - right.mean * a;
    let message = Message {
        mean: (left.mean * weights[0] + right.mean * weights[1]) * precision,
        variance: left.variance * right.variance * precision,
    };
    (message, precision, contrast * contrast * precision)
}

impl OrnsteinUhlenbeck {
    /// Gives a tip its own message, for a kernel of at most four columns.
    #[inline(always)]
    pub fn set_tip(&mut self, tip: usize, message: Message) {
        self.messages[tip] = message;
    }

    /// The message from below, for a kernel of at most four columns.
    pub fn message(&self, node: usize) -> Message {
        self.messages[node]
    }

    #[inline(always)]
    fn give_noise(&mut self, unit: f64) {
        if self.noise_unit.is_none_or(|given| given == unit) {
            return;
        }
        self.noise_unit = Some(unit);
        for (tip, (messages, &has_data)) in
            self.messages.chunks_exact_mut(self.width).zip(&self.has_data).enumerate()
        {
            let unit = self.fixed_units.get(tip).copied().unwrap_or(unit);
            for ((message, &noise), &live) in messages.iter_mut().zip(&self.noise).zip(&self.live) {
                // An idle lane has noise of its own, so that it never divides by zero.
                message.variance =
                    if has_data { noise * unit + (Lanes::ONE - live) } else { Lanes::splat(VAGUE) };
            }
        }
    }

    #[inline(always)]
    fn join(
        &mut self,
        [node, left, right]: [usize; 3],
        branches: &Branches,
        slot: usize,
        width: usize,
    ) -> Lanes {
        let arms = [Arm::of(branches, left, width), Arm::of(branches, right, width)];
        let mut squares = Lanes::ZERO;
        for (block, precision) in self.precisions[slot * width..][..width].iter_mut().enumerate() {
            let lifted = [
                arms[0].lift(self.messages[left * width + block], block),
                arms[1].lift(self.messages[right * width + block], block),
            ];
            let square;
            (self.messages[node * width + block], *precision, square) =
                merge(lifted, [arms[0].decay, arms[1].decay]);
            squares += square;
        }
        squares
    }

    /// Pruning without its logs. Returns the squared contrasts.
    #[inline(always)]
    fn pass_up(&mut self, tree: &Tree, branches: &Branches, width: usize) -> Lanes {
        self.give_noise(branches.noise);
        let mut squares = Lanes::ZERO;
        for (slot, fork) in tree.forks().iter().enumerate() {
            squares += self.join(fork.nodes(), branches, slot, width);
        }
        for block in 0..width {
            let gap = self.root_gap(tree, branches, block);
            squares += gap.mean * gap.mean / gap.variance;
        }
        squares
    }

    /// Between the message from below and the root's own distribution.
    #[inline(always)]
    fn root_gap(&self, tree: &Tree, branches: &Branches, block: usize) -> Message {
        Arm::above_root(branches, tree, self.width)
            .lift(self.messages[tree.root() * self.width + block], block)
    }

    #[inline(always)]
    fn log_determinants(&self, tree: &Tree, branches: &Branches) -> Lanes {
        let vague = (self.n_vague_tips + f64::from(u8::from(branches.flat_root))) * VAGUE.ln();
        let mut total = Lanes::ZERO;
        for (block, &live) in self.live.iter().enumerate() {
            let mut product = LogProduct::ONE;
            self.precisions
                .chunks_exact(self.width)
                .for_each(|precisions| product.multiply(precisions[block]));
            total +=
                (self.root_gap(tree, branches, block).variance.ln() - product.ln() - Lanes::splat(vague))
                    * live;
        }
        total
    }

    /// Turns the node's standard scores into its values. Returns its squared innovation over its variance.
    #[inline(always)]
    fn draw_node(&self, (node, parent, arm): (usize, usize, Arm), values: &mut [Lanes], width: usize) -> f64 {
        let mut squares = Lanes::ZERO;
        for block in 0..width {
            let expected = values[parent * width + block] * arm.decay + arm.shift[block];
            let (below, mut value) = (self.messages[node * width + block], expected);
            if arm.variance > 0.0 {
                let precision = Lanes::ONE / (below.variance + Lanes::splat(arm.variance));
                let sd = (below.variance * precision * arm.variance).sqrt();
                value = (below.mean * arm.variance + expected * below.variance) * precision
                    + sd * values[node * width + block];
            }
            values[node * width + block] = value;
            squares += (value - expected) * (value - expected);
        }
        squares.sum() / arm.variance
    }
}

impl Kernel for OrnsteinUhlenbeck {
    type Star<'a> = OuStar<'a>;

    fn new(n_nodes: usize, n_traits: usize) -> Self {
        let width = n_traits.div_ceil(LANES);
        Self {
            width,
            messages: vec![Message::default(); n_nodes * width],
            precisions: vec![Lanes::ZERO; n_nodes / 2 * width],
            live: Rows::from_values(&vec![1.0; n_traits], n_traits).all_lanes().to_vec(),
            noise: vec![Lanes::ZERO; width],
            ..Self::default()
        }
    }

    fn set_tips(&mut self, values: &Rows, has_data: &[bool], noise: &[f64]) {
        self.messages.iter_mut().zip(values.all_lanes()).for_each(|(message, &value)| message.mean = value);
        bytemuck::cast_slice_mut(&mut self.noise)[..noise.len()].copy_from_slice(noise);
        has_data.clone_into(&mut self.has_data);
        self.n_vague_tips = has_data.iter().filter(|&&has| !has).count() as f64;
        self.noise_unit = Some(f64::NAN);
        self.fixed_units.clear();
    }

    fn fix_noise_units(&mut self, units: &[f64]) {
        units.clone_into(&mut self.fixed_units);
    }

    fn prune(&mut self, tree: &Tree, branches: &Branches) -> Contrasts {
        let width = self.width;
        vectorized!({
            let squares = unrolled!(width in [1, 2, 3] => self.pass_up(tree, branches, width)).sum();
            Contrasts { squares, log_determinant: self.log_determinants(tree, branches).sum() }
        })
    }

    fn prepare_gradient(&mut self, tree: &Tree, branches: &Branches, variances: &mut [f64]) {
        self.rescale_tips(tree, branches, variances);
    }

    fn differentiate(&mut self, tree: &Tree, branches: &Branches, gradient: &mut Gradient) {
        self.differentiate_rescaled(tree, branches, gradient);
    }

    fn noisy_tips(&mut self) -> Option<&mut NoisyTips> {
        Some(&mut self.noisy_tips)
    }

    #[inline(always)]
    fn traverse<const CLADES: bool>(
        &mut self,
        tree: &Tree,
        branches: &mut Branches,
        visit: impl FnMut(&mut OuStar),
    ) {
        if CLADES {
            self.prune(tree, branches);
        }
        let mut traversal = std::mem::take(&mut self.traversal);
        traversal.walk(tree, self, branches, visit);
        self.traversal = traversal;
    }

    fn draw_ancestors(&self, tree: &Tree, branches: &Branches, ancestors: &mut Ancestors, rng: &mut Rng) {
        let width = self.width;
        vectorized!({
            ancestors.values.all_lanes_mut().fill(Lanes::ZERO);
            (0..tree.n_nodes()).for_each(|node| ancestors.values.row_mut(node).fill_with(|| rng.normal()));
            let values = ancestors.values.all_lanes_mut();
            self.draw_node((tree.root(), tree.root(), Arm::above_root(branches, tree, width)), values, width);
            ancestors.squares[tree.root()] = f64::NAN;
            unrolled!(width in [1, 2, 3] => for fork in tree.forks().iter().rev() {
                let [parent, left, right] = fork.nodes();
                for node in [left, right] {
                    ancestors.squares[node] = self.draw_node((node, parent, Arm::of(branches, node, width)), values, width);
                }
            });
        });
    }

    fn n_contrasts(&self, tree: &Tree) -> usize {
        tree.forks().len() + 1
    }

    #[inline(always)]
    fn contrast(&self, tree: &Tree, branches: &Branches, index: usize, out: &mut [Lanes]) -> f64 {
        let (width, mut first) = (self.width, f64::NAN);
        for (block, out) in out.iter_mut().enumerate().rev() {
            let gap = if let Some(fork) = tree.forks().get(index) {
                let [_, left, right] = fork.nodes();
                let (a, b) = (branches.decays[left], branches.decays[right]);
                let left = Arm::of(branches, left, width).lift(self.messages[left * width + block], block);
                let right = Arm::of(branches, right, width).lift(self.messages[right * width + block], block);
                Message {
                    mean: left.mean * b - right.mean * a,
                    variance: right.variance * (a * a) + left.variance * (b * b),
                }
            } else {
                self.root_gap(tree, branches, block)
            };
            (*out, first) = (gap.mean / gap.variance.sqrt(), gap.variance.0[0]);
        }
        first
    }
}
