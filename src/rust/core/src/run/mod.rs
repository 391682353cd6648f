//! Running any [`Model`]: warm-up, threads, tempering, the stopping rule and checkpoints.

mod model;

pub use model::{Column, DiscreteCheck, Model, Sweep};
