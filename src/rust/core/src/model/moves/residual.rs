//! One trait's row of the covariance and its noise, with its true values integrated out.
//!
//! Given the other traits, a trait is a regression on them plus a residual with a rate of its own.
//! The moves that condition on true values barely shift those where the noise is large.

use crate::model::TraitModel;
use crate::numerics::lanes::{LANES, Lanes};
use crate::numerics::{Draw, Rng, random::index_at, steps::bactrian};
use nalgebra::{Matrix3, Matrix4, Vector3};

/// In the units of a covariance that is not normalised, and with which the background mean stays.
#[derive(Clone, Copy, Debug)]
pub struct Residual {
    /// The trait's variance given the others, and what those explain.
    pub rate: f64,
    pub explained: f64,
    /// The sum of the other traits' variances.
    pub others: f64,
    pub background_mean: f64,
    pub noise_sd: f64,
}

impl Residual {
    /// Of the regression's slopes and the log rate.
    fn log_prior(&self, model: &TraitModel) -> f64 {
        let (priors, count, variance) = (&model.priors, model.n_traits() as f64, self.explained + self.rate);
        let (mean, concentration) =
            (self.background_mean * (self.others + variance) / count, priors.trait_concentration);
        if !model.allows_mean(mean) {
            return f64::NEG_INFINITY;
        }
        let shape = if model.structure.correlated {
            let on_variance = concentration - priors.correlation_concentration - 0.5 * (count - 1.0);
            priors.correlation_concentration * self.rate.ln() + on_variance * variance.ln()
        } else {
            concentration * self.rate.ln()
        };
        shape - count * concentration * (self.others + variance).ln() + model.mean_prior(mean).0
    }

    /// Draws changes in the slopes on the first `count` of three predictors, which are independent
    /// and of unit rate. `products` has their heated sums of products, after the residual's, and
    /// `present` the slopes so far.
    pub fn change_slopes(
        &mut self,
        model: &TraitModel,
        products: Matrix4<f64>,
        (present, count): (Vector3<f64>, usize),
        rng: &mut Rng,
    ) -> Vector3<f64> {
        let mut precision: Matrix3<f64> = products.fixed_view::<3, 3>(1, 1) / self.rate;
        (count..3).for_each(|idle| precision[(idle, idle)] = 1.0);
        // Where the traits say little, a normal that is about as wide as the prior steadies the draw.
        let steadying = 2.0 / (self.others / (model.n_traits() - 1) as f64);
        (0..count).for_each(|index| precision[(index, index)] += steadying);
        let Some(factor) = precision.cholesky() else { return Vector3::zeros() };
        let scores = Vector3::from_fn(|index, _| if index < count { rng.normal() } else { 0.0 });
        let change = factor.solve(
            &(products.fixed_view::<3, 1>(1, 0) / self.rate - present * steadying + factor.l() * scores),
        );
        let growth = (present + change).norm_squared() - present.norm_squared();
        let proposed = Self { explained: (self.explained + growth).max(0.0), ..*self };
        if !rng.accepts(proposed.log_prior(model) - self.log_prior(model) + 0.5 * steadying * growth) {
            return Vector3::zeros();
        }
        *self = proposed;
        change
    }
}

/// Pruning sees the noise and the rate only through their ratio. Each lane tries one ratio of a
/// grid, on which the present one has a random place. The grid is even near zero, and geometric
/// where the noise is large.
pub struct NoiseGrid {
    /// Each lane's noise sd over the root of the rate.
    ratios: Lanes,
    /// And its rate, for the pruning.
    rates: Lanes,
    log_jacobians: [f64; LANES],
    /// Known errors do not scale with the noise, so with them the pruning sees the rate too.
    has_errors: bool,
    present: usize,
}

impl NoiseGrid {
    /// `unit` is the sd of a typical branch. With known errors the lanes' rates must be fixed
    /// beforehand: they stay, or they `give_way` to the noise.
    pub fn new(
        residual: &Residual,
        [unit, step]: [f64; 2],
        [has_errors, give_way]: [bool; 2],
        rng: &mut Rng,
    ) -> Self {
        let (unit, spacing, present) = (0.5 * unit, step * (0.5 + rng.uniform()), rng.index(LANES));
        let place = (residual.noise_sd / residual.rate.sqrt() / unit).asinh();
        let growths: [f64; LANES] =
            std::array::from_fn(|lane| (place + spacing * (lane as f64 - present as f64)).abs().exp());
        let ratios = Lanes(growths.map(|growth| 0.5 * unit * (growth - growth.recip())));
        let totals = if give_way { ratios * ratios + Lanes::splat(4.0 * unit * unit) } else { Lanes::ONE };
        let rates = Lanes::splat(residual.rate * totals.0[present]) / totals;
        Self {
            ratios,
            rates,
            log_jacobians: growths.map(|growth| (growth + growth.recip()).ln()),
            has_errors,
            present,
        }
    }

    /// A geometric grid of the rate alone.
    pub fn of_rates(residual: &Residual, step: f64, rng: &mut Rng) -> Self {
        let (spacing, present) = (step * (0.5 + rng.uniform()), rng.index(LANES));
        let logs: [f64; LANES] =
            std::array::from_fn(|lane| residual.rate.ln() + spacing * (lane as f64 - present as f64));
        let rates = Lanes(logs.map(f64::exp));
        let ratios = Lanes::splat(residual.noise_sd) / rates.sqrt();
        Self { ratios, rates, log_jacobians: logs.map(|log| -0.5 * log), has_errors: true, present }
    }

    /// Each lane's noise variance and rate.
    pub fn variances(&self) -> [Lanes; 2] {
        [self.ratios * self.ratios * self.rates, self.rates]
    }

    /// Takes each lane's heated squares and log determinant, and the power of the rate in the
    /// likelihood. Without known errors, the rate follows so that the standardised squares stay as
    /// they are. Returns the chosen lane, and the chance that it had of being another.
    pub fn choose(
        &self,
        model: &TraitModel,
        residual: &mut Residual,
        ([squares, log_determinants], half_count): ([Lanes; 2], f64),
        rng: &mut Rng,
    ) -> (usize, f64) {
        let before = *residual;
        let at = |lane: usize, rate: f64| {
            let each = Residual { rate, noise_sd: self.ratios.0[lane] * rate.sqrt(), ..before };
            let noise_jacobian = 0.5 * rate.ln() + self.log_jacobians[lane];
            let log_likelihood =
                -half_count * rate.ln() - 0.5 * (log_determinants.0[lane] + squares.0[lane] / rate);
            (
                each,
                each.log_prior(model) - each.noise_sd / model.priors.noise_sd
                    + noise_jacobian
                    + log_likelihood,
            )
        };
        let follow =
            |lane: usize| if self.has_errors { 1.0 } else { squares.0[lane] / squares.0[self.present] };
        let options: [_; LANES] = std::array::from_fn(|lane| at(lane, self.rates.0[lane] * follow(lane)));
        let weights =
            options.map(|(_, log)| (log - options[self.present].1).clamp(-700.0, 300.0).exp().max(0.0));
        let total: f64 = weights.iter().sum();
        if total < 1.0 {
            return (self.present, f64::NAN);
        }
        // Half a turn round the circle of weights leaves the present lane whenever it can.
        let place = weights[..self.present].iter().sum::<f64>() + rng.uniform();
        let lane = index_at(&weights, (place + 0.5 * total) % total);
        *residual = options[lane].0;
        if !self.has_errors {
            let (proposed, log_density) =
                at(lane, residual.rate * (2.0 * bactrian(rng) / (half_count.max(0.0) + 1.0).sqrt()).exp());
            *residual = if rng.accepts(log_density - options[lane].1) { proposed } else { *residual };
        }
        (lane, 1.0 - total.recip())
    }
}
