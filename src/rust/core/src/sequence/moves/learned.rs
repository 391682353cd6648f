//! A proposal for all of a subset's parameters, fitted to their posterior during warm-up.
//!
//! It is a Crank-Nicolson step that preserves a multivariate t distribution. Where that fits,
//! the step grows until it is an independent draw; where it does not, it shrinks to a random walk.

use crate::numerics::{Draw, Rng, steps::StepSize};
use crate::sequence::substitution::Step;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

const DEGREES_OF_FREEDOM: f64 = 8.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Learned {
    pub stride: StepSize,
    slots: Vec<usize>,
    mean: Vec<f64>,
    covariance: Vec<f64>,
    /// A lower-triangular square root of the covariance, by columns.
    factor: Vec<f64>,
    lessons: f64,
}

impl Learned {
    pub fn new(slots: Vec<usize>) -> Self {
        let n = slots.len();
        Self {
            stride: StepSize::aiming_at(0.3, 0.5, 1.0),
            slots,
            mean: vec![0.0; n],
            covariance: vec![0.0; n * n],
            factor: DMatrix::from_diagonal_element(n, n, 0.3).as_slice().to_vec(),
            lessons: 0.0,
        }
    }

    fn deviation(&self, position: &Step) -> DVector<f64> {
        DVector::from_iterator(
            self.slots.len(),
            self.slots.iter().zip(&self.mean).map(|(&slot, mean)| position[slot] - mean),
        )
    }

    /// Later positions weigh more, so that the way from the starting point is forgotten.
    pub fn learn(&mut self, position: &Step) {
        let n = self.slots.len();
        let weight = 4.0 / (self.lessons + 4.0);
        self.lessons += 1.0;
        let deviation = self.deviation(position);
        self.mean.iter_mut().zip(&deviation).for_each(|(mean, deviation)| *mean += weight * deviation);
        let mut covariance = DMatrix::from_column_slice(n, n, &self.covariance);
        covariance.ger(weight * (1.0 - weight), &deviation, &deviation, 1.0 - weight);
        self.covariance.copy_from_slice(covariance.as_slice());
        // Few positions give correlations that are mostly noise.
        let trust = self.lessons / (self.lessons + 2.0 * n as f64);
        let shrunk =
            covariance.map_with_location(|row, column, x| if row == column { x + 1e-8 } else { x * trust });
        if let Some(cholesky) = shrunk.cholesky() {
            self.factor.copy_from_slice(cholesky.unpack().as_slice());
        }
    }

    /// A step and its log Hastings ratio.
    pub fn propose(&self, position: &Step, rng: &mut Rng) -> (Step, f64) {
        let n = self.slots.len();
        let factor = DMatrix::from_column_slice(n, n, &self.factor);
        let old = factor.solve_lower_triangular_unchecked(&self.deviation(position));
        let exponent = 0.5 * (n as f64 + DEGREES_OF_FREEDOM);
        let spread = |white: &DVector<f64>| 0.5 * (DEGREES_OF_FREEDOM + white.norm_squared());
        let size = self.stride.size;
        let noise = size * (spread(&old) / rng.gamma(exponent)).sqrt();
        let new = old.map(|white| white * (1.0 - size * size).sqrt() + noise * rng.normal());
        let mut step = Step::default();
        self.slots.iter().zip(&(factor * (&new - &old))).for_each(|(&slot, &change)| step[slot] = change);
        (step, exponent * (spread(&new) / spread(&old)).ln())
    }
}
