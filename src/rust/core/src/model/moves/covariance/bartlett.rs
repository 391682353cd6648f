//! Hamiltonian moves of a whole covariance matrix.
//!
//! If the contrasts' scatter matrix is `C Cᵀ`, write the covariance's Cholesky factor as `C A⁻¹`.
//! The likelihood alone makes the entries of the triangular `A` independent (Bartlett's
//! decomposition), and the prior only bends that, so a few gradients cross the posterior at
//! any number of traits. The move changes the shape of `A`; its norm is an auxiliary variable.

use crate::numerics::elementary::{dot, exp, ln};
use crate::numerics::hamiltonian::{LogDensity, Trajectory};
use crate::numerics::lanes::{LANES, Lanes, vectorized};
use crate::numerics::{Draw, steps::StepSize};
use crate::run::Sweep;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

/// A little over a quarter turn of a standard normal, so that successive draws anticorrelate.
const TRAJECTORY: f64 = 1.9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BartlettTuning {
    pub step: StepSize,
    /// The mean squared gradient of each coordinate.
    masses: Vec<f64>,
    /// How often lately the move has crossed a bound on the background mean.
    pub bound_hits: f64,
}

impl BartlettTuning {
    pub fn new(n_traits: usize, contrasts: f64) -> Self {
        let mut masses = vec![2.0 * contrasts; n_traits];
        masses.resize(n_traits * (n_traits + 1) / 2, 1.0);
        Self { step: StepSize::aiming_at(0.8, 0.3, 1.0), masses, bound_hits: 0.0 }
    }
}

/// The density of the shape of `A`.
#[derive(Clone, Copy)]
pub struct Target {
    pub contrasts: f64,
    pub power: f64,
    pub correlation_concentration: f64,
    pub trait_concentration: f64,
    /// Whether the background mean stays fixed, rather than the sum of squared contrasts.
    pub holds_mean: bool,
}

/// A position is the logs of the diagonal of `A`, then what lies below it, row by row.
struct Shape<'a> {
    buffers: &'a mut Bartlett,
    target: Target,
    /// The squared norm of `A` at the latest position.
    squares: f64,
}

impl LogDensity for Shape<'_> {
    #[inline(always)]
    fn evaluate(&mut self, position: &[f64], gradient: &mut [f64], wants_density: bool) -> f64 {
        let log_density;
        (log_density, self.squares) = self.buffers.evaluate(self.target, position, gradient, wants_density);
        log_density
    }
}

#[derive(Clone, Debug, Default)]
pub struct Bartlett {
    n: usize,
    diagonal: Vec<f64>,
    reciprocals: Vec<f64>,
    /// The columns of `C`, of `L = C A⁻¹` and of `L A⁻ᵀ`, for each block of traits in turn.
    scatter: Vec<Lanes>,
    factor: Vec<Lanes>,
    pulled: Vec<Lanes>,
    /// Each trait's variance, then the density's slope in it.
    variances: Vec<Lanes>,
}

/// Where the off-diagonal part of a row of `A` begins, after the diagonal.
#[inline(always)]
fn row_start(row: usize) -> usize {
    row * row.saturating_sub(1) / 2
}

impl Bartlett {
    fn new(n: usize) -> Self {
        let blocks = vec![Lanes::ZERO; n * n.div_ceil(LANES)];
        Self {
            n,
            diagonal: vec![0.0; n],
            reciprocals: vec![0.0; n],
            scatter: blocks.clone(),
            factor: blocks.clone(),
            pulled: blocks,
            variances: vec![Lanes::ZERO; n.div_ceil(LANES)],
        }
    }

    /// Proposes a new Cholesky factor for the same sum of squared contrasts, given `a` and `c`,
    /// and returns the log acceptance ratio.
    pub fn propose(
        &mut self,
        [a, c]: [&DMatrix<f64>; 2],
        target: Target,
        tuning: &mut BartlettTuning,
        trajectory: &mut Trajectory,
        sweep: &mut Sweep,
        factor: &mut [f64],
    ) -> f64 {
        let n = a.nrows();
        if self.n != n {
            *self = Self::new(n);
        }
        let norm = a.norm();
        let to_gauge = (2.0 * sweep.rng.gamma(0.5 * target.contrasts * n as f64)).sqrt() / norm;
        trajectory.resize(tuning.masses.len());
        for row in 0..n {
            trajectory.position[row] = (a[(row, row)] * to_gauge).ln();
            (0..row).for_each(|column| {
                trajectory.position[n + row_start(row) + column] = a[(row, column)] * to_gauge
            });
            (0..=row)
                .for_each(|column| self.scatter[row / LANES * n + column].0[row % LANES] = c[(row, column)]);
        }
        for (scale, mass) in trajectory.scales.iter_mut().zip(&tuning.masses) {
            *scale = mass.sqrt().recip();
        }
        let mut shape = Shape { buffers: self, target, squares: 0.0 };
        let log_ratio = vectorized(
            #[inline(always)]
            || trajectory.integrate(&mut shape, tuning.step.size, TRAJECTORY, sweep.rng),
        );
        let squares = shape.squares;
        if let Some(weight) = sweep.adaptation_weight() {
            for (mass, gradient) in tuning.masses.iter_mut().zip(&trajectory.first_gradient) {
                // Slow, because one squared gradient is noisy; capped, because a chain that is
                // still travelling has huge ones.
                *mass += weight.min(0.05) * ((gradient * gradient).min(10.0 * *mass) - *mass);
            }
        }
        let from_gauge = squares.sqrt() / norm;
        for (column, cells) in factor.chunks_exact_mut(n).enumerate() {
            for (row, cell) in cells.iter_mut().enumerate() {
                *cell = self.factor[row / LANES * n + column].0[row % LANES] * from_gauge;
            }
        }
        log_ratio
    }

    /// Sets the gradient. Returns the log density, if it is wanted, and the squared norm of `A`.
    #[inline(always)]
    fn evaluate(
        &mut self,
        target: Target,
        position: &[f64],
        gradient: &mut [f64],
        wants_density: bool,
    ) -> (f64, f64) {
        let (n, traits) = (self.n, self.n as f64);
        for ((diagonal, reciprocal), &log) in
            self.diagonal.iter_mut().zip(&mut self.reciprocals).zip(position)
        {
            *diagonal = exp(log);
            *reciprocal = diagonal.recip();
        }
        let (logs, below) = position.split_at(n);
        self.solve(below);
        let squares = dot(&self.diagonal, &self.diagonal) + dot(below, below);
        let variances = &mut bytemuck::cast_slice_mut::<Lanes, f64>(&mut self.variances)[..n];
        let trace: f64 = variances.iter().sum();

        // The powers of each variance, of their sum, of the squared norm and of each diagonal cell.
        let half_count = 0.5 * target.contrasts * traits;
        let on_variance =
            target.trait_concentration - target.correlation_concentration - 0.5 * (traits - 1.0);
        let held = if target.holds_mean { target.power } else { 0.0 };
        let on_trace = held * half_count - traits * target.trait_concentration;
        let on_squares = (1.0 - target.power + held) * half_count;
        let on_diagonal = |row: usize| {
            target.power * target.contrasts - 2.0 * (target.correlation_concentration + traits - 1.0)
                + row as f64
        };
        let misfit = 0.5 * held * trace / traits;
        let mut log_density = 0.0;
        if wants_density {
            log_density = logs.iter().enumerate().map(|(row, log)| on_diagonal(row) * log).sum::<f64>()
                + on_variance * variances.iter().map(|&variance| ln(variance)).sum::<f64>()
                + on_trace * ln(trace)
                + on_squares * ln(squares)
                - (0.5 + misfit) * squares;
        }

        let trace_slope = (on_trace - misfit * squares) / trace;
        variances.iter_mut().for_each(|variance| *variance = -2.0 * (on_variance / *variance + trace_slope));
        let shrink = 2.0 * (on_squares / squares - 0.5 - misfit);
        let (on_logs, on_below) = gradient.split_at_mut(n);
        on_logs.iter_mut().zip(&self.diagonal).for_each(|(gradient, cell)| *gradient = shrink * cell);
        on_below.iter_mut().zip(below).for_each(|(gradient, cell)| *gradient = shrink * cell);
        for (block, &slopes) in self.variances.iter().enumerate() {
            let reach = n.min(LANES * (block + 1));
            let (factor, pulled) = (&self.factor[block * n..][..reach], &self.pulled[block * n..][..reach]);
            for (row, &column) in factor.iter().enumerate() {
                let weighted = column * slopes;
                let gradients = on_below[row_start(row)..][..row].iter_mut();
                gradients.zip(pulled).for_each(|(gradient, &pulled)| *gradient += (weighted * pulled).sum());
                on_logs[row] += (weighted * pulled[row]).sum();
            }
        }
        for (row, (gradient, cell)) in on_logs.iter_mut().zip(&self.diagonal).enumerate() {
            *gradient = *gradient * cell + on_diagonal(row);
        }
        (log_density, squares)
    }

    /// Two triangular solves, four traits at a time.
    #[inline(always)]
    fn solve(&mut self, below: &[f64]) {
        let n = self.n;
        for (block, variance) in self.variances.iter_mut().enumerate() {
            let reach = n.min(LANES * (block + 1));
            let (factor, pulled) =
                (&mut self.factor[block * n..][..reach], &mut self.pulled[block * n..][..reach]);
            factor.copy_from_slice(&self.scatter[block * n..][..reach]);
            *variance = Lanes::ZERO;
            for row in (0..reach).rev() {
                let column = factor[row] * self.reciprocals[row];
                factor[row] = column;
                *variance += column * column;
                factor
                    .iter_mut()
                    .zip(&below[row_start(row)..][..row])
                    .for_each(|(earlier, &cell)| *earlier -= column * cell);
            }
            for row in 0..reach {
                let earlier = pulled.iter().zip(&below[row_start(row)..][..row]);
                pulled[row] = earlier.fold(factor[row], |rest, (&earlier, &cell)| rest - earlier * cell)
                    * self.reciprocals[row];
            }
        }
    }
}
