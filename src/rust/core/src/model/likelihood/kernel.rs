//! What a kernel is: message passing for independent traits of unit rate or, in the dense kernel,
//! for the traits as they are.

use super::{Branches, Dense, NoisyTips, Regimes};
use crate::model::{TraitModel, history::Stay, state::State};
use crate::numerics::{
    Rng,
    lanes::{Lanes, dot_lanes},
    rows::Rows,
};
use crate::tree::Tree;

/// The variance of a message that says nothing. Beside it every real variance rounds away, so the
/// ordinary formulas skip tips without data exactly.
pub const VAGUE: f64 = 1e70;

#[inline(always)]
pub fn is_vague(variance: f64) -> bool {
    variance > 1e55
}

/// Felsenstein's contrasts, summed over the tree and the traits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contrasts {
    /// Of the standardised contrasts.
    pub squares: f64,
    /// The sum of the logs of their variances.
    pub log_determinant: f64,
}

impl Contrasts {
    /// Without its constant.
    pub fn log_likelihood(&self) -> f64 {
        -0.5 * (self.squares + self.log_determinant)
    }
}

/// The derivatives of the log likelihood, branch by branch.
#[derive(Clone, Debug, Default)]
pub struct Gradient {
    pub variances: Vec<f64>,
    pub shifts: Rows,
    /// Only from a kernel that has noise.
    pub log_noise: f64,
    /// Only from the dense kernel.
    pub(super) squares: Vec<f64>,
}

impl Gradient {
    /// The squared length of the derivative in a branch's shift, once the traits are whitened.
    #[inline(always)]
    pub fn shift_squares(&self, node: usize) -> f64 {
        let by_shift = self.shifts.lanes(node);
        self.squares.get(node).copied().unwrap_or_else(|| dot_lanes(by_shift, by_shift))
    }
}

/// One joint draw of the traits at every node.
#[derive(Clone, Debug, Default)]
pub struct Ancestors {
    pub values: Rows,
    /// Each branch's squared innovation over its variance; NaN if the branch says nothing.
    pub squares: Vec<f64>,
}

pub trait Kernel: Send + Sync + 'static {
    type Star<'a>: Star;
    const IS_DENSE: bool = false;

    fn new(n_nodes: usize, n_traits: usize) -> Self;

    fn as_dense(&self) -> Option<&Dense> {
        None
    }

    /// `noise` is each trait's variance at a tip, in units of [`Branches::noise`].
    fn set_tips(&mut self, values: &Rows, has_data: &[bool], noise: &[f64]);

    /// Follows [`Kernel::set_tips`], and gives each tip a unit of its own for its noise.
    fn fix_noise_units(&mut self, _: &[f64]) {}

    /// Follows [`Kernel::set_tips`], for a kernel with parameters of its own.
    fn set_parameters(&mut self, _: &TraitModel, _: &Tree, _: &State) {}

    /// Passes messages from the tips to the root. The methods that take `&self` read those.
    fn prune(&mut self, tree: &Tree, branches: &Branches) -> Contrasts;

    /// Comes before [`Kernel::differentiate`], and puts a copy of the branches' `variances` in the
    /// units that it takes.
    fn prepare_gradient(&mut self, _: &Tree, _: &Branches, _variances: &mut [f64]) {}

    /// For branches that differ from the prepared ones only in their variances and noise. It steers
    /// trajectories, whose ends [`Kernel::prune`] judges.
    fn differentiate(&mut self, tree: &Tree, branches: &Branches, gradient: &mut Gradient);

    /// The tips as the gradient sees them, if the whitening alone carries the covariance and the noise.
    fn noisy_tips(&mut self) -> Option<&mut NoisyTips> {
        None
    }

    /// Visits every internal node, parents first, and leaves the messages current. They must be so
    /// at the start, unless `visit` may scale `CLADES`.
    fn traverse<const CLADES: bool>(
        &mut self,
        tree: &Tree,
        branches: &mut Branches,
        visit: impl FnMut(&mut Self::Star<'_>),
    );

    fn draw_ancestors(&self, tree: &Tree, branches: &Branches, ancestors: &mut Ancestors, rng: &mut Rng);

    /// One for each of [`Tree::forks`], in that order, and perhaps one at the root.
    fn n_contrasts(&self, tree: &Tree) -> usize;

    /// Writes a standardised contrast, and returns its variance in the first trait.
    fn contrast(&self, tree: &Tree, branches: &Branches, index: usize, out: &mut [Lanes]) -> f64;
}

/// The three branches at a node, with the rest of the tree summed up at their far ends. Arm 0 goes
/// up, and arms 1 and 2 go to the children. A proposal returns its log likelihood ratio, with the
/// change that makes it so; only the latest can be applied.
pub trait Star {
    type Change;

    fn nodes(&self) -> [usize; 3];

    fn variance(&self, arm: usize) -> f64;

    /// Multiplies the variances of the three branches.
    fn scale_branches(&mut self, factors: [f64; 3]) -> (f64, Self::Change);

    /// Multiplies the variance of the branch `above`, and those of each child's whole clade.
    fn scale_clades(&mut self, above: f64, clades: [f64; 2], log_clades: [f64; 2]) -> (f64, Self::Change);

    /// Gives some arms new paths, each with its end state. `factor` hears an arm and the ratio of
    /// its state-driven rates, and returns the factor on its variance.
    fn change_paths(
        &mut self,
        regimes: &Regimes,
        paths: [Option<(&[Stay], u8)>; 3],
        factor: impl FnMut(usize, f64) -> f64,
    ) -> (f64, Self::Change);

    fn apply(&mut self, change: Self::Change);
}
