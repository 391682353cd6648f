//! What the user supplies, checked and packed for the sampler.

mod clades;
mod parsimony;
mod patterns;

pub use clades::{Clade, Clades};
pub use parsimony::{Fitch, PackedSites};
pub use patterns::{ANY_BASE, Alignment, Patterns};
