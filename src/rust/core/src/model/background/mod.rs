//! Variation in rate that has nothing to do with the discrete character.
//!
//! A background model turns a mean, a spread and one number a branch into a rate for each branch.
//! To add one, write a file that implements [`BackgroundModel`] and name it in [`model_of`].

mod acln;
mod constant;
mod guide;
mod rlc;
mod ucln;

pub use guide::Guide;

use super::sampler::Sampler;
use super::spec::{BackgroundKind, Priors};
use crate::numerics::Rng;
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Background {
    pub mean: f64,
    /// The standard deviation of the log rates, in a model that has one.
    pub spread: f64,
    /// One number a branch. Their prior depends on neither the tree's shape nor the two above.
    pub effects: Vec<f64>,
}

impl Background {
    /// Copies `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        (self.mean, self.spread) = (other.mean, other.spread);
        self.effects.copy_from_slice(&other.effects);
    }
}

/// A background with the state-driven rate of each branch.
pub struct Setting<'a, B> {
    pub background: B,
    pub state_effects: &'a [f64],
}

/// What [`BackgroundModel::follow`] may use.
pub struct Context<'a> {
    pub tree: &'a Tree,
    pub priors: &'a Priors,
    pub guide: &'a Guide,
    /// The number of traits times the power on their likelihood.
    pub heated_traits: f64,
    pub scratch: &'a mut Vec<f64>,
}

pub trait BackgroundModel {
    /// If the model has a spread, the power of time in its unit.
    fn spread_time_power(&self) -> Option<f64> {
        None
    }

    /// Draws [`Background::effects`] from the prior.
    fn draw_effects(&self, priors: &Priors, tree: &Tree, rng: &mut Rng) -> Vec<f64>;

    /// Each branch's rate, which is proportional to the mean.
    fn rates(&self, background: &Background, tree: &Tree, rates: &mut [f64]);

    /// Updates the effects.
    fn update(&self, sampler: &mut Sampler);

    /// Updates the states' rates and the spread.
    fn update_scales(&self, sampler: &mut Sampler) {
        for _ in 0..2 {
            sampler.update_state_rates();
            sampler.update_background_spread();
        }
    }

    /// When the mean, the spread or the state-driven rates move, the effects may move with them so
    /// that the traits notice less. Returns the log prior ratio and Jacobian of doing so.
    fn follow(&self, _from: Setting<&Background>, _to: Setting<&mut Background>, _: Context) -> f64 {
        0.0
    }

    /// Whether each log rate is a constant plus the spread times its own standard normal effect.
    fn log_rates_are_independent_normals(&self) -> bool {
        false
    }

    /// The name and value of a column of the model's own.
    fn report(&self, background: &Background) -> Option<(&'static str, f64)> {
        self.spread_time_power().map(|_| ("background_sd", background.spread))
    }
}

pub fn model_of(kind: BackgroundKind) -> &'static dyn BackgroundModel {
    match kind {
        BackgroundKind::Constant => &constant::Constant,
        BackgroundKind::Ucln => &ucln::Uncorrelated,
        BackgroundKind::Rlc => &rlc::LocalClocks,
        BackgroundKind::Acln => &acln::Autocorrelated,
    }
}
