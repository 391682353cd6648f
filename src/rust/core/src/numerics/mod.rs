//! Numerical building blocks that know nothing of the model.

pub mod elementary;
pub mod hamiltonian;
pub mod intervals;
pub mod lanes;
pub mod matrices;
pub mod random;
pub mod rows;
pub mod running;
pub mod steps;

pub use random::{Draw, Rng};

/// The standard deviation of a lognormal whose central 95% spans a factor of ten.
pub const H: f64 = 0.587405;

/// The log density of a normal distribution.
#[inline]
pub fn log_normal_density(x: f64, mean: f64, sd: f64) -> f64 {
    const HALF_LOG_TAU: f64 = 0.918_938_533_204_672_7;
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln() - HALF_LOG_TAU
}

/// The log of the gamma function.
pub fn log_gamma(x: f64) -> f64 {
    libm::lgamma(x)
}
