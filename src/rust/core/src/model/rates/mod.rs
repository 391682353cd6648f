//! Variation in rate that has nothing to do with the discrete character.
//!
//! A branch's background rate is a mean times a product of factors, and a background model is a
//! list of factors. Each factor turns a spread and one score a branch into a multiplier a branch.

mod inherited;
mod own;
mod shifts;
mod trend;

pub use shifts::{ShiftPrior, shift_factor};

use super::spec::{BackgroundKind, Priors};
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

fn factors_of(kind: BackgroundKind) -> Vec<&'static dyn Factor> {
    match kind {
        BackgroundKind::Constant => vec![],
        BackgroundKind::Ucln => vec![&own::Own],
        BackgroundKind::Rlc => vec![&shifts::Shifts],
        BackgroundKind::Acln => vec![&inherited::Inherited { alone: true }],
        BackgroundKind::Combined => vec![&own::Own, &inherited::Inherited { alone: false }, &trend::Trend],
    }
}

/// The factors that have moves of their own. Any other needs standard normal scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Own,
    Inherited,
    Shifts,
    Trend,
    Other,
}

pub trait Factor: std::fmt::Debug + Sync {
    fn role(&self) -> Role {
        Role::Other
    }

    /// What its column and its stored arrays are named after.
    fn name(&self) -> &'static str {
        "background"
    }

    /// The scale of the prior on its spread, and the power of time in that unit.
    fn spread_prior(&self, priors: &Priors) -> (f64, f64);

    /// Whether that prior counts time in heights of the tree even where the others do not.
    fn counts_heights(&self) -> bool {
        true
    }

    /// In units of that scale.
    fn draw_spread(&self, rng: &mut Rng) -> f64 {
        rng.exponential()
    }

    fn n_scores(&self, n_nodes: usize) -> usize {
        n_nodes
    }

    /// From a prior that depends on neither the tree's shape nor the spread.
    fn draw_scores(&self, _: &Priors, tree: &Tree, rng: &mut Rng) -> Vec<f64> {
        (0..self.n_scores(tree.n_nodes())).map(|_| rng.normal()).collect()
    }

    /// Multiplies each branch's rate. The root's entry is the rate that it starts from.
    fn multiply(&self, values: &FactorValues, tree: &Tree, rates: &mut [f64], scratch: &mut [f64]);

    /// Its column's name, in two parts, and value.
    fn column(&self, values: &FactorValues) -> ([&'static str; 2], f64) {
        ([self.name(), "_sd"], values.spread)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FactorValues {
    /// The standard deviation of its logs.
    pub spread: f64,
    pub scores: Vec<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Background {
    pub mean: f64,
    pub factors: Vec<FactorValues>,
}

impl Background {
    /// Copies `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.mean = other.mean;
        self.factors.resize_with(other.factors.len(), FactorValues::default);
        for (own, other) in self.factors.iter_mut().zip(&other.factors) {
            own.spread = other.spread;
            own.scores.clone_from(&other.scores);
        }
    }
}

/// A background model.
#[derive(Clone, Debug)]
pub struct Factors {
    pub each: Vec<&'static dyn Factor>,
    /// The scales of their spreads' priors, in the tree's own unit of time.
    pub spread_scales: Vec<f64>,
}

impl Factors {
    /// The priors count time in units of `time`, or of the tree's `height`.
    pub fn new(kind: BackgroundKind, priors: &Priors, time: f64, height: f64) -> Self {
        let each = factors_of(kind);
        let mean = |factor: &&dyn Factor| {
            let (mean, time_power) = factor.spread_prior(priors);
            mean * if factor.counts_heights() { height } else { time }.powf(time_power)
        };
        Self { spread_scales: each.iter().map(mean).collect(), each }
    }

    pub fn find(&self, role: Role) -> Option<usize> {
        self.each.iter().position(|factor| factor.role() == role)
    }

    /// Whether a factor's logs are normal, so that Hamiltonian moves serve it.
    pub fn are_lognormal(&self) -> bool {
        self.find(Role::Own).or(self.find(Role::Inherited)).is_some()
    }

    /// The log prior of the trend in `background`, and its derivative.
    pub fn trend_prior(&self, background: &Background) -> (f64, f64) {
        let Some(place) = self.find(Role::Trend) else { return (0.0, 0.0) };
        let score = background.factors[place].spread / self.spread_scales[place];
        (-0.5 * score * score, -score / self.spread_scales[place])
    }

    pub fn draw(&self, priors: &Priors, tree: &Tree, rng: &mut Rng) -> Vec<FactorValues> {
        let draw = |(factor, mean): (&&dyn Factor, &f64)| FactorValues {
            spread: mean * factor.draw_spread(rng),
            scores: factor.draw_scores(priors, tree, rng),
        };
        self.each.iter().zip(&self.spread_scales).map(draw).collect()
    }

    /// Each branch's background rate.
    #[inline(always)]
    pub fn rates(&self, background: &Background, tree: &Tree, rates: &mut [f64], scratch: &mut [f64]) {
        rates.fill(background.mean);
        for (factor, values) in self.each.iter().zip(&background.factors) {
            factor.multiply(values, tree, rates, scratch);
        }
    }
}
