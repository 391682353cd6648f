//! Each branch's own factor: independent and lognormal, with mean 1.

use super::{Factor, FactorValues, Role};
use crate::model::spec::Priors;
use crate::numerics::{elementary::exp, lanes::vectorized};
use crate::tree::Tree;

#[derive(Debug)]
pub struct Own;

impl Factor for Own {
    fn role(&self) -> Role {
        Role::Own
    }

    fn spread_prior(&self, priors: &Priors) -> (f64, f64) {
        (priors.background_sd, 0.0)
    }

    fn multiply(&self, values: &FactorValues, _: &Tree, rates: &mut [f64], _: &mut [f64]) {
        let spread = values.spread;
        vectorized(
            #[inline(always)]
            || {
                for (rate, score) in rates.iter_mut().zip(&values.scores) {
                    *rate *= exp(spread * (score - 0.5 * spread));
                }
            },
        );
    }
}
