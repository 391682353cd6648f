//! Convergence diagnostics, shared by `diagnose()` and the sampler's stopping rule.
//!
//! The estimators of one column take `chains: &[&[f64]]`, one slice a chain, all of one length.
//! They give NaN when there are too few draws, when a draw is not finite, or when the column is
//! constant; [`constancy`] and [`is_rare_event`] say what a constant column means. The
//! diagnostics of sampled trees are in [`trees`].

mod autocovariance;
mod components;
mod constancy;
mod duplicates;
mod ess;
mod frozen;
pub mod limits;
mod moments;
mod ranks;
pub mod report;
mod scale_reduction;
mod stationarity;
pub mod trees;

pub use components::{Components, principal_components};
pub use constancy::{Constancy, constancy, is_rare_event};
pub use ess::{basic_ess, tail_ess, tracer_ess};
pub use frozen::{FrozenStretch, frozen_stretches};
pub use moments::{mean, quantile};
pub use ranks::{RankDiagnostics, rank_diagnostics};
pub use scale_reduction::{Psrf, psrf, split_rhat, variance_allowance};

#[cfg(test)]
mod tests;
