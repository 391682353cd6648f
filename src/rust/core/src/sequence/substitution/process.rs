//! A subset's substitution process, in the form that gives transition probabilities fastest.

use super::{PAIRS, SiteRates, Substitution, eigen::symmetric_eigen};
use crate::numerics::lanes::Lanes;
use nalgebra::Matrix4;
use std::array::from_fn;

/// A number for each base and, in the lanes, for each category of rate.
pub type Partial = [Lanes; 4];
/// Indexed by the base at the start of a branch and then by the base at its end.
pub type Transition = [Partial; 4];

#[derive(Clone)]
pub struct Process {
    /// The three non-zero eigenvalues, times each category's rate.
    decays: [Lanes; 3],
    /// The projection on each of their eigenvectors.
    projections: [[[f64; 4]; 4]; 3],
    /// The probability of each base and category at the root.
    pub root: Partial,
    /// The probability of an invariant site with a base in each set; `None` without such sites.
    pub invariant: Option<[f64; 16]>,
}

impl Process {
    pub fn new(parameters: &Substitution, site_rates: SiteRates) -> Self {
        let frequencies = parameters.frequencies;
        let roots = frequencies.map(f64::sqrt);
        let mut symmetric = Matrix4::<f64>::zeros();
        let mut flux = 0.0;
        for (&[a, b], exchange) in PAIRS.iter().zip(parameters.exchange) {
            symmetric[(a, b)] = exchange * roots[a] * roots[b];
            symmetric[(b, a)] = symmetric[(a, b)];
            symmetric[(a, a)] -= exchange * frequencies[b];
            symmetric[(b, b)] -= exchange * frequencies[a];
            flux += 2.0 * exchange * frequencies[a] * frequencies[b];
        }
        let (values, vectors) = symmetric_eigen(symmetric / flux);
        let stationary = values.imax();
        let others: [usize; 3] = from_fn(|k| k + usize::from(k >= stationary));
        let (rates, weights) = site_rates.categories(parameters.shape);
        let variable = 1.0 - parameters.invariant;
        let in_set = |set: usize| {
            (0..4).filter(|base| set >> base & 1 == 1).map(|base| frequencies[base]).sum::<f64>()
        };
        Self {
            decays: others.map(|k| rates * (values[k].min(0.0) * parameters.rate / variable)),
            projections: others.map(|k| {
                from_fn(|from| from_fn(|to| vectors[(from, k)] * vectors[(to, k)] * roots[to] / roots[from]))
            }),
            root: frequencies.map(|frequency| weights * (frequency * variable)),
            invariant: (parameters.invariant > 0.0)
                .then(|| from_fn(|set| parameters.invariant * in_set(set))),
        }
    }

    /// Built from `exp - 1`, which keeps the chance of a change exact on very short branches.
    #[inline(always)]
    pub fn transition(&self, distance: f64) -> Transition {
        let [first, second, third] = self.decays;
        let faded = exp_minus_one([first * distance, second * distance, third * distance]);
        let [a, b, c] = &self.projections;
        let mut transition = [[Lanes::ZERO; 4]; 4];
        for (from, row) in transition.iter_mut().enumerate() {
            for (to, chance) in row.iter_mut().enumerate() {
                *chance = faded[0] * a[from][to] + faded[1] * b[from][to] + faded[2] * c[from][to];
            }
            row[from] += Lanes([1.0; 4]);
        }
        transition
    }
}

/// For arguments that are not positive. The library's version does not vectorise.
#[inline(always)]
fn exp_minus_one(x: [Lanes; 3]) -> [Lanes; 3] {
    /// Adding this rounds to a whole number, and leaves it in the lowest bits.
    const ROUNDER: Lanes = Lanes([6_755_399_441_055_744.0; 4]);
    const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    const ONE: Lanes = Lanes([1.0; 4]);
    const TAYLOR: [f64; 13] = {
        let mut terms = [1.0; 13];
        let mut k = 1;
        while k < terms.len() {
            terms[k] = terms[k - 1] / (k + 1) as f64;
            k += 1;
        }
        terms
    };
    let mut powers = [Lanes::ZERO; 3];
    let mut rests = x;
    for (power, rest) in powers.iter_mut().zip(&mut rests) {
        for lane in &mut rest.0 {
            *lane = if *lane < -50.0 { -50.0 } else { *lane };
        }
        *power = *rest * std::f64::consts::LOG2_E + ROUNDER;
        let doublings = *power - ROUNDER;
        *rest = *rest - doublings * LN_2_HIGH - doublings * LN_2_LOW;
        for lane in &mut power.0 {
            *lane = f64::from_bits(lane.to_bits().wrapping_add(1023) << 52);
        }
    }
    // The three series advance together, so that none waits on its own last step.
    let mut series = [Lanes::ZERO; 3];
    for &term in TAYLOR.iter().rev() {
        for (sum, &rest) in series.iter_mut().zip(&rests) {
            *sum = (*sum + Lanes([term; 4])) * rest;
        }
    }
    for (sum, &power) in series.iter_mut().zip(&powers) {
        *sum = power * *sum + (power - ONE);
    }
    series
}
