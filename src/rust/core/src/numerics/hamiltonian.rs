//! Hamiltonian trajectories, for any density with a gradient.

use super::elementary::dot;
use super::{steps::Stride, Draw, Rng};

const MOST_STEPS: usize = 64;

pub trait Surface {
    /// Sets the gradient of the log density. The result is the log density, if that is wanted.
    fn evaluate(&mut self, position: &[f64], gradient: &mut [f64], wants_density: bool) -> f64;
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

    /// Leapfrogs for about `duration`, in which a standard normal turns by that many radians.
    /// Returns the log acceptance ratio. The surface was last evaluated at the new position.
    #[inline(always)]
    pub fn fly(&mut self, surface: &mut impl Surface, stride: &Stride, duration: f64, rng: &mut Rng) -> f64 {
        let steps = ((duration / stride.size).round() as usize).clamp(1, MOST_STEPS);
        let stride = stride.size * (0.85 + 0.3 * rng.uniform());
        self.momentum.fill_with(|| rng.normal());
        let mut log_ratio = 0.5 * dot(&self.momentum, &self.momentum);
        for step in 0..=steps {
            let at_an_end = step == 0 || step == steps;
            let log_density = surface.evaluate(&self.position, &mut self.gradient, at_an_end);
            if step == 0 {
                log_ratio -= log_density;
                self.first_gradient.copy_from_slice(&self.gradient);
            } else if step == steps {
                log_ratio += log_density;
            }
            let kick = if at_an_end { 0.5 * stride } else { stride };
            let drift = if step == steps { 0.0 } else { stride };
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
