//! Hamiltonian trajectories, for any density with a gradient.

use super::elementary::dot;
use super::{Draw, Rng, running::RunningMoments};
use serde::{Deserialize, Serialize};

const MOST_STEPS: f64 = 21.0;

/// The shares of a step by which the momentum and then the position move, in the three-stage
/// integrator of Blanes, Casas & Sanz-Serna (2014). Near a normal density it errs far less than
/// three leapfrog steps.
const KICKS: [f64; 3] = [2.0 * END_KICK, 0.5 - END_KICK, 0.5 - END_KICK];
const DRIFTS: [f64; 3] = [END_DRIFT, 1.0 - 2.0 * END_DRIFT, END_DRIFT];
const END_KICK: f64 = 0.118_880_1;
const END_DRIFT: f64 = 0.296_195;

pub trait LogDensity {
    /// Sets the gradient of the log density. The result is the log density, if that is wanted.
    fn evaluate(&mut self, position: &[f64], gradient: &mut [f64], wants_density: bool) -> f64;
}

/// What warm-up has learnt of one coordinate: its moments, and its mean squared derivative.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Width {
    pub moments: RunningMoments,
    information: f64,
}

impl Width {
    pub fn new(sd: f64) -> Self {
        Self { moments: RunningMoments::new(&[0.0], sd * sd), information: sd.powi(-2) }
    }

    pub fn learn(&mut self, coordinate: f64, derivative: f64, weight: f64) {
        self.moments.add(&[coordinate], weight);
        // Capped, because a chain that is still travelling has huge derivatives.
        self.information +=
            weight.min(0.1) * (derivative.powi(2).min(10.0 * self.information) - self.information);
    }

    /// Goes with `lean` from its standard deviation over all else toward the one given all else.
    pub fn scale(&self, lean: f64) -> f64 {
        let sd = self.moments.sd(0);
        sd * (sd * self.information.sqrt()).max(1.0).powf(-lean)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Trajectory {
    pub position: Vec<f64>,
    /// Roughly the standard deviation of each coordinate.
    pub scales: Vec<f64>,
    /// The gradient where the last trajectory began.
    pub first_gradient: Vec<f64>,
    gradient: Vec<f64>,
    momentum: Vec<f64>,
}

impl Trajectory {
    pub fn resize(&mut self, dimensions: usize) {
        let Self { position, scales, first_gradient, gradient, momentum } = self;
        for coordinates in [position, scales, first_gradient, gradient, momentum] {
            coordinates.resize(dimensions, 0.0);
        }
    }

    /// Moves for about `duration`, in which a standard normal turns by that many radians, with about
    /// one gradient a step.
    /// Returns the log acceptance ratio. The density was last evaluated at the new position.
    #[inline(always)]
    pub fn integrate(
        &mut self,
        density: &mut impl LogDensity,
        step_size: f64,
        duration: f64,
        rng: &mut Rng,
    ) -> f64 {
        let duration = duration.min(3.0 * step_size * MOST_STEPS);
        let steps = (duration / (3.0 * step_size) + rng.uniform()).floor().max(1.0);
        let (stages, step) = (3 * steps as usize, duration / steps * (0.85 + 0.3 * rng.uniform()));
        self.momentum.fill_with(|| rng.normal());
        let mut log_ratio = 0.5 * dot(&self.momentum, &self.momentum);
        for stage in 0..=stages {
            let at_an_end = stage == 0 || stage == stages;
            let log_density = density.evaluate(&self.position, &mut self.gradient, at_an_end);
            if stage == 0 {
                log_ratio -= log_density;
                self.first_gradient.copy_from_slice(&self.gradient);
            } else if stage == stages {
                log_ratio += log_density;
            }
            let kick = step * if at_an_end { END_KICK } else { KICKS[stage % 3] };
            let drift = if stage == stages { 0.0 } else { step * DRIFTS[stage % 3] };
            let moving = self.position.iter_mut().zip(&mut self.momentum);
            for ((position, momentum), (gradient, scale)) in
                moving.zip(self.gradient.iter().zip(&self.scales))
            {
                *momentum += kick * scale * gradient;
                *position += drift * scale * *momentum;
            }
        }
        log_ratio - 0.5 * dot(&self.momentum, &self.momentum)
    }
}

#[cfg(test)]
impl Trajectory {
    /// The largest relative gap between the gradient and central differences, where it may move.
    pub fn gradient_error(&mut self, density: &mut impl LogDensity) -> f64 {
        density.evaluate(&self.position, &mut self.first_gradient, true);
        let error = |index: usize| {
            let [above, below] = [1e-6, -1e-6].map(|step| {
                let mut position = self.position.clone();
                position[index] += step;
                density.evaluate(&position, &mut self.gradient, true)
            });
            let exact = self.first_gradient[index];
            ((above - below) / 2e-6 - exact).abs() / (1.0 + exact.abs())
        };
        (0..self.scales.len())
            .filter(|&index| self.scales[index] > 0.0)
            .map(error)
            .max_by(f64::total_cmp)
            .unwrap()
    }
}
