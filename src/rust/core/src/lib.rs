//! MuSSCRat (May & Moore 2020): does a discrete character change how fast continuous traits
//! evolve? This crate holds the model, its sampler and the convergence diagnostics. It has no R
//! in it.

pub mod chain_files;
pub mod checks;
pub mod diagnostics;
pub mod error;
pub mod formats;
pub mod model;
pub mod numerics;
pub mod results;
pub mod run;
pub mod sequence;
pub mod stored;
pub mod tree;

pub use error::{Error, Result};
