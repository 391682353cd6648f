//! The random number generator and the draws made from it.

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, Gamma, StandardNormal};

pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// Stream number `index` of `seed`. Streams never overlap.
pub fn stream(seed: u64, index: usize) -> Rng {
    let mut rng = Rng::seed_from_u64(seed);
    (0..index).for_each(|_| rng.jump());
    rng
}

/// The weight that covers `point`, when all are laid end to end.
#[inline(always)]
pub fn index_at(weights: &[f64], point: f64) -> usize {
    let (mut passed, mut chosen) = (0.0, 0);
    for weight in &weights[..weights.len() - 1] {
        passed += weight;
        chosen += usize::from(passed <= point);
    }
    chosen
}

/// The distributions that the samplers draw from.
pub trait Draw: rand::Rng + Sized {
    /// Uniform on [0, 1).
    #[inline(always)]
    fn uniform(&mut self) -> f64 {
        self.random()
    }

    #[inline(always)]
    fn normal(&mut self) -> f64 {
        StandardNormal.sample(self)
    }

    /// Exponential with mean 1.
    #[inline(always)]
    fn exponential(&mut self) -> f64 {
        Exp1.sample(self)
    }

    /// Gamma with scale 1; NaN unless `shape` is positive.
    fn gamma(&mut self, shape: f64) -> f64 {
        Gamma::new(shape, 1.0).map_or(f64::NAN, |gamma| gamma.sample(self).max(f64::MIN_POSITIVE))
    }

    /// Uniform on `0..count`.
    #[inline(always)]
    fn index(&mut self, count: usize) -> usize {
        self.random_range(0..count)
    }

    #[inline(always)]
    fn coin(&mut self) -> bool {
        self.random()
    }

    /// An index drawn in proportion to `weights`. A weight of zero is never chosen.
    #[inline(always)]
    fn weighted(&mut self, weights: &[f64]) -> usize {
        index_at(weights, self.uniform() * weights.iter().sum::<f64>())
    }

    /// A point of the simplex from a symmetric Dirichlet distribution.
    fn dirichlet(&mut self, concentration: f64, count: usize) -> Vec<f64> {
        let draws: Vec<f64> = (0..count).map(|_| self.gamma(concentration)).collect();
        let total: f64 = draws.iter().sum();
        draws.iter().map(|draw| draw / total).collect()
    }

    /// The Metropolis-Hastings decision. A ratio of NaN is refused.
    #[inline(always)]
    fn accepts(&mut self, log_ratio: f64) -> bool {
        log_ratio > -self.exponential()
    }
}

impl<R: rand::Rng> Draw for R {}
