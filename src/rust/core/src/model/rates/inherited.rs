//! An inherited factor: its log moves down the tree as Brownian motion from zero, and a branch has
//! the mean of the factors at its ends. A score is a branch's standardised change in that log.

use super::{Factor, FactorValues, Role};
use crate::model::spec::Priors;
use crate::numerics::{elementary::exp, lanes::vectorized};
use crate::tree::Tree;

#[derive(Debug)]
pub struct Inherited {
    /// Alone, it takes the name and the prior of the background's spread.
    pub alone: bool,
}

impl Factor for Inherited {
    fn role(&self) -> Role {
        Role::Inherited
    }

    fn name(&self) -> &'static str {
        if self.alone { "background" } else { "inherited" }
    }

    fn spread_prior(&self, priors: &Priors) -> (f64, f64) {
        (if self.alone { priors.background_sd } else { priors.inherited_sd }, -0.5)
    }

    fn counts_heights(&self) -> bool {
        !self.alone
    }

    fn multiply(&self, values: &FactorValues, tree: &Tree, rates: &mut [f64], at_nodes: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                for ((growth, score), length) in at_nodes.iter_mut().zip(&values.scores).zip(&tree.lengths) {
                    *growth = exp(values.spread * length.sqrt() * score);
                }
                let rates = &mut rates[..at_nodes.len()];
                for fork in tree.forks().iter().rev() {
                    let [parent, left, right] = fork.nodes();
                    let above = at_nodes[parent];
                    for node in [left, right] {
                        at_nodes[node] *= above;
                        rates[node] *= 0.5 * (above + at_nodes[node]);
                    }
                }
            },
        );
    }
}
