//! The updates of the covariance, each with the background mean absorbed in it.

use super::bartlett::Target;
use super::Covariance;
use crate::model::sampler::Sampler;
use crate::numerics::{steps::slice_sample, Draw};
use nalgebra::{Cholesky, DMatrix};

/// The share of moves that must cross a bound before the background mean is held instead.
const PINNED: f64 = 0.3;

impl Sampler<'_> {
    /// Returns the sum of squared contrasts, and leaves the workspace stale.
    pub fn update_covariance(&mut self) -> f64 {
        let squares = self.prune().squares;
        if self.model.n_traits() == 1 {
            squares
        } else if !self.model.structure.correlated {
            self.update_trait_rates()
        } else if let Some(whitened) = self.whitened_scatter_factor() {
            self.work.scatter_factor.gemm(1.0, &self.state.covariance.factor(), &whitened, 0.0);
            let nearly_prior = self.sweep.power * self.model.tips.contrasts() < 1.0;
            let squares = if self.sweep.power == 0.0 || (nearly_prior && self.sweep.rng.coin()) {
                self.propose_covariance_from_prior(squares)
            } else {
                self.move_covariance(&whitened, squares)
            };
            self.work.scatter = whitened;
            squares
        } else {
            squares
        }
    }

    /// The Cholesky factor of the whitened contrasts' scatter, in the workspace's own matrix.
    fn whitened_scatter_factor(&mut self) -> Option<DMatrix<f64>> {
        let (work, n_traits) = (&mut *self.work, self.model.n_traits());
        let mut scatter = std::mem::replace(&mut work.scatter, DMatrix::zeros(0, 0));
        scatter.resize_mut(n_traits, n_traits, 0.0);
        work.whitening.scatter(self.tree, &work.messages, &work.branches.variances, &mut scatter);
        Cholesky::new(scatter).map(Cholesky::unpack)
    }

    /// Sets the covariance to that of the contrasts, where a chain can begin.
    pub fn match_covariance_to_contrasts(&mut self) {
        self.prune();
        if !self.model.structure.correlated {
            self.update_trait_rates();
        } else if let Some(mut whitened) = self.whitened_scatter_factor() {
            whitened.column_iter_mut().for_each(|mut column| column *= (0.3 * self.sweep.rng.normal()).exp());
            self.state.covariance = Covariance::from_factor(&(self.state.covariance.factor() * whitened));
        }
    }

    fn move_covariance(&mut self, whitened: &DMatrix<f64>, squares: f64) -> f64 {
        let (priors, work, tuning) = (&self.model.priors, &mut *self.work, &mut self.tuning.covariance);
        let target = Target {
            contrasts: self.model.tips.contrasts(),
            power: self.sweep.power,
            correlation_concentration: priors.correlation_concentration,
            trait_concentration: priors.trait_concentration,
            holds_mean: tuning.bound_hits > PINNED,
        };
        let proposed = &mut work.trial.covariance;
        let matrices = [whitened, &work.scatter_factor];
        let log_ratio = work.bartlett.propose(
            matrices,
            target,
            tuning,
            &mut work.trajectory,
            &mut self.sweep,
            &mut proposed.factor,
        );
        let accepted = tuning.stride.decide(log_ratio, self.sweep.tuning, self.sweep.rng);
        let factor = proposed.normalise();
        let mean = self.state.background.mean * factor;
        let allowed = self.model.allows_mean(mean);
        if let (true, Some(weight)) = (accepted, self.sweep.adaptation_weight()) {
            tuning.bound_hits += weight.min(0.05) * (f64::from(u8::from(!allowed)) - tuning.bound_hits);
        }
        if !accepted || !(allowed || target.holds_mean) {
            return squares;
        }
        std::mem::swap(&mut self.state.covariance, proposed);
        if target.holds_mean {
            return squares * factor;
        }
        self.state.background.mean = mean;
        squares
    }

    fn propose_covariance_from_prior(&mut self, squares: f64) -> f64 {
        let proposed = Covariance::draw(self.model.n_traits(), true, &self.model.priors, self.sweep.rng);
        proposed.factor().solve_lower_triangular_unchecked_mut(&mut self.work.scatter_factor);
        let new_squares = self.work.scatter_factor.norm_squared();
        let log_volume = proposed.log_determinant() - self.state.covariance.log_determinant();
        let log_ratio = -0.5 * (self.model.tips.contrasts() * log_volume + new_squares - squares);
        if !self.sweep.rng.accepts(self.sweep.power * log_ratio) {
            return squares;
        }
        self.state.covariance = proposed;
        new_squares
    }

    /// For independent traits: each one's absolute rate in turn.
    fn update_trait_rates(&mut self) -> f64 {
        let (model, work, n_traits) = (self.model, &mut *self.work, self.model.n_traits());
        let [own_squares] = crate::numerics::rows::columns(&mut work.scratch, n_traits);
        work.whitening.squares(self.tree, &work.messages, &work.branches.variances, own_squares);
        let (power, concentration, mean) =
            (self.sweep.power, model.priors.trait_concentration, self.state.background.mean);
        let half_count = 0.5 * power * model.tips.contrasts();
        let mut total = n_traits as f64;
        for (sd, squares) in
            self.state.covariance.factor.iter_mut().step_by(n_traits + 1).zip(own_squares.iter_mut())
        {
            let (rate, others) = (*sd * *sd, (total - *sd * *sd).max(0.0));
            let log_factor =
                slice_sample(0.0, 4.0 / (half_count + concentration).sqrt(), self.sweep.rng, |log_factor| {
                    let total = others + rate * log_factor.exp();
                    if log_factor != 0.0 && !model.allows_mean(mean * total / n_traits as f64) {
                        return f64::NEG_INFINITY;
                    }
                    (concentration - half_count) * log_factor
                        - n_traits as f64 * concentration * total.ln()
                        - 0.5 * power * *squares * (-log_factor).exp()
                });
            *sd *= (0.5 * log_factor).exp();
            *squares *= (-log_factor).exp();
            total = others + *sd * *sd;
        }
        self.state.background.mean = model.clamp_mean(mean * self.state.covariance.normalise());
        own_squares.iter().sum()
    }
}
