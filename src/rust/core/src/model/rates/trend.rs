//! A trend through time, such as an early burst: a branch's log factor is the trend times the
//! distance from the root to its middle.
//!
//! Without it, a fall in rate is credited to whichever state can be placed on the early branches.

use super::{Factor, FactorValues, Role};
use crate::model::spec::Priors;
use crate::numerics::{Draw, Rng, elementary::exp};
use crate::tree::Tree;
use crate::vectorized;

/// Its spread is the trend, which has a sign and a normal prior. It has no scores.
#[derive(Debug)]
pub struct Trend;

impl Factor for Trend {
    fn role(&self) -> Role {
        Role::Trend
    }

    fn name(&self) -> &'static str {
        "trend"
    }

    fn spread_prior(&self, priors: &Priors) -> (f64, f64) {
        (priors.trend_sd, -1.0)
    }

    fn draw_spread(&self, rng: &mut Rng) -> f64 {
        rng.normal()
    }

    fn n_scores(&self, _: usize) -> usize {
        0
    }

    fn multiply(&self, values: &FactorValues, tree: &Tree, rates: &mut [f64], middles: &mut [f64]) {
        vectorized!({
            tree.middles(middles);
            rates.iter_mut().zip(middles).for_each(|(rate, middle)| *rate *= exp(values.spread * *middle));
        });
    }

    fn column(&self, values: &FactorValues) -> ([&'static str; 2], f64) {
        (["rate_trend", ""], values.spread)
    }
}
