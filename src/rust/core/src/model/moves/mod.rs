//! The updates of the trait model. A sweep is a list of moves, built once from the model; each
//! owns its tuning, which is stored, and its buffers, which are not.

mod approximation;
mod branch_rates;
mod coefficients;
mod covariance;
mod crossing;
mod departures;
mod effort;
mod factor_steps;
mod history;
#[cfg(test)]
mod invariance;
mod joint_rates;
mod known_errors;
mod partitions;
mod residual;
mod shifts;
mod standardisation;
mod state_rates;
mod survey;
mod tip_values;
mod transition_rates;

pub use approximation::RateApproximation;
pub use covariance::match_covariance;
pub use crossing::Crossing;
pub use effort::Effort;
pub use history::BLIND_SWEEPS;
pub use survey::Survey;
pub use tip_values::TipValues;

use super::history::Transitions;
use super::likelihood::{Kernel, Likelihood};
use super::{TraitModel, state::Proposal};
use crate::numerics::{Draw, steps::Tally};
use crate::run::Sweep;
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

/// The share of sweeps that must meet a bound on the background mean before a move holds that mean.
const PINNED: f64 = 0.3;

/// A chain in the middle of a sweep.
pub struct Chain<'a, K> {
    pub model: &'a TraitModel,
    pub tree: &'a Tree,
    pub likelihood: Likelihood<'a, K>,
    pub transitions: &'a mut Transitions,
    pub approximation: &'a mut RateApproximation,
    pub sweep: Sweep<'a>,
}

impl<K: Kernel> Chain<'_, K> {
    /// The log ratio of a proposal's heated likelihood and of the prior on its background mean.
    fn log_ratio(&mut self, proposal: &Proposal) -> f64 {
        let (model, mean) = (self.model, proposal.background.mean);
        if !model.allows_mean(mean) {
            return f64::NEG_INFINITY;
        }
        let log_prior_ratio =
            model.mean_prior(mean).0 - model.mean_prior(self.likelihood.state().background.mean).0;
        log_prior_ratio + self.sweep.power * self.likelihood.log_ratio(proposal)
    }

    /// Accepts or refuses a proposal, given the rest of its log ratio.
    fn offer(&mut self, proposal: &mut Proposal, log_ratio: f64) -> bool {
        let log_ratio = log_ratio + self.log_ratio(proposal);
        let accepted = self.sweep.rng.accepts(log_ratio);
        if accepted {
            self.likelihood.accept(proposal);
        }
        accepted
    }
}

pub trait Move: Sized {
    /// None if the model, or its kernel, has no use for this move.
    fn new(model: &TraitModel) -> Option<Self>;

    /// Leaves the heated posterior as it is.
    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>);

    /// Its part in a round of [`Effort`].
    fn update_again<K: Kernel>(&mut self, _: &mut Chain<K>) {}

    /// Its Metropolis-Hastings steps, by name.
    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        Vec::new()
    }
}

macro_rules! sweep_order {
    ($($module:ident::$name:ident,)+) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum AnyMove {
            $($name(Box<$module::$name>),)+
        }

        impl AnyMove {
            pub fn list(model: &TraitModel) -> Vec<Self> {
                let moves = [$(<$module::$name>::new(model).map(Box::new).map(Self::$name),)+].into_iter().flatten();
                moves.filter(|each| model.departures.is_none() || !each.needs_whitening()).collect()
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)+
                }
            }

            pub fn update<K: Kernel>(&mut self, chain: &mut Chain<K>, again: bool) {
                match self {
                    $(Self::$name(each) if again => each.update_again(chain),)+
                    $(Self::$name(each) => each.update(chain),)+
                }
                debug_assert!(chain.likelihood.is_coherent(), "{} left a stale cache", self.name());
            }

            pub fn tallies(&self) -> Vec<(&'static str, Tally)> {
                match self {
                    $(Self::$name(each) => each.tallies(),)+
                }
            }
        }
    };
}

impl AnyMove {
    /// Whether it takes all branches to share one covariance.
    fn needs_whitening(&self) -> bool {
        matches!(self, Self::TipValues(_) | Self::CovarianceMove(_))
    }
}

// The last three need the tips' true values, and the others integrate them out.
sweep_order! {
    known_errors::KnownErrors,
    branch_rates::BranchRates,
    shifts::LocalClocks,
    history::HistoryMove,
    transition_rates::TransitionRates,
    joint_rates::JointRates,
    factor_steps::FactorSteps,
    state_rates::StateRateMoves,
    departures::DepartureMove,
    tip_values::TipValues,
    coefficients::Coefficients,
    covariance::CovarianceMove,
}
