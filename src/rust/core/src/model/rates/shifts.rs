//! A random local clock: a branch inherits its parent's factor unless it has a shift. A score is
//! the log of a shift's multiplier, and exactly zero where there is none.

use super::{Factor, FactorValues, Role};
use crate::model::spec::Priors;
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;

#[derive(Debug)]
pub struct Shifts;

#[derive(Clone, Copy)]
pub struct ShiftPrior {
    pub probability: f64,
    pub sd: f64,
}

impl ShiftPrior {
    /// Branches of no length are not branches: they only resolve polytomies.
    pub fn new(priors: &Priors, tree: &Tree) -> Self {
        let branches = tree.lengths.iter().filter(|&&length| length > 0.0).count();
        Self { probability: priors.expected_shifts / branches as f64, sd: priors.shift_sd }
    }

    pub fn odds(self) -> f64 {
        self.probability / (1.0 - self.probability)
    }

    pub fn draw_size(self, rng: &mut Rng) -> f64 {
        self.sd * (rng.normal() - 0.5 * self.sd)
    }

    /// Of a shift's size, without its constant; zero where there is no shift.
    #[inline(always)]
    pub fn log_density(self, shift: f64) -> f64 {
        if shift == 0.0 { 0.0 } else { -0.5 * (shift / self.sd + 0.5 * self.sd).powi(2) }
    }
}

#[inline(always)]
pub fn shift_factor(shift: f64) -> f64 {
    if shift == 0.0 { 1.0 } else { shift.exp() }
}

impl Factor for Shifts {
    fn role(&self) -> Role {
        Role::Shifts
    }

    /// The shifts' spread is a setting, not a parameter.
    fn spread_prior(&self, _: &Priors) -> (f64, f64) {
        (0.0, 0.0)
    }

    fn draw_scores(&self, priors: &Priors, tree: &Tree, rng: &mut Rng) -> Vec<f64> {
        let prior = ShiftPrior::new(priors, tree);
        let draw = |&length: &f64| {
            if length > 0.0 && rng.uniform() < prior.probability { prior.draw_size(rng) } else { 0.0 }
        };
        tree.lengths.iter().map(draw).collect()
    }

    fn multiply(&self, values: &FactorValues, tree: &Tree, rates: &mut [f64], factors: &mut [f64]) {
        factors[tree.root()] = 1.0;
        for fork in tree.forks().iter().rev() {
            let [parent, left, right] = fork.nodes();
            let above = factors[parent];
            for node in [left, right] {
                factors[node] = above * shift_factor(values.scores[node]);
            }
        }
        rates.iter_mut().zip(factors).for_each(|(rate, factor)| *rate *= *factor);
    }

    fn column(&self, values: &FactorValues) -> ([&'static str; 2], f64) {
        (["n_shifts", ""], values.scores.iter().filter(|&&shift| shift != 0.0).count() as f64)
    }
}
