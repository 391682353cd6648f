//! Checks of a fitted model: its marginal likelihood, and whether it predicts its own data.
//!
//! A marginal likelihood has three factors. Stepping stones heat only the traits' Brownian motion,
//! so at power zero the [`observations`] and the [`TipStates`] are still conditioned on.

pub mod invented;
pub mod observations;
pub mod predictive;
mod tip_states;

pub use tip_states::TipStates;
