//! The updates of the covariance and the background mean, which see the traits only through their
//! contrasts' sums of products.

mod bartlett;

use super::{Chain, Move, PINNED};
use crate::model::TraitModel;
use crate::model::covariance::Covariance;
use crate::model::likelihood::{Kernel, Scatter};
use crate::numerics::Draw;
use crate::numerics::hamiltonian::Trajectory;
use crate::numerics::rows::Rows;
use crate::numerics::steps::{Tally, slice_sample};
use bartlett::{Bartlett, BartlettTuning, Target};
use nalgebra::{Cholesky, DMatrix};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CovarianceMove {
    pub(super) tuning: BartlettTuning,
    #[serde(skip)]
    buffers: Buffers,
}

#[derive(Clone, Debug, Default)]
struct Buffers {
    scatter: Scatter,
    /// The Cholesky factors of the contrasts' sums of products, whitened and not.
    whitened: DMatrix<f64>,
    coloured: DMatrix<f64>,
    bartlett: Bartlett,
    trajectory: Trajectory,
    proposed: Covariance,
}

impl Move for CovarianceMove {
    fn new(model: &TraitModel) -> Option<Self> {
        Some(Self {
            tuning: BartlettTuning::new(model.n_traits(), model.n_contrasts()),
            buffers: Buffers::default(),
        })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        chain.likelihood.condition_on_true_values(chain.sweep.rng);
        let (model, mut squares) = (chain.model, chain.likelihood.contrasts().squares);
        if model.n_traits() > 1 && !model.structure.correlated {
            squares = update_trait_rates(chain);
        } else if model.n_traits() > 1 && self.buffers.measure(chain) {
            let nearly_prior = chain.sweep.power * model.n_contrasts() < 1.0;
            squares = if chain.sweep.power == 0.0 || (nearly_prior && chain.sweep.rng.coin()) {
                self.propose_from_prior(chain, squares)
            } else {
                self.move_shape(chain, squares)
            };
        }
        update_background_mean(chain, squares);
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![("covariance", self.tuning.step.tally)]
    }
}

/// Sets the covariance and the background mean near those of the contrasts, where a chain can begin.
pub fn match_covariance<K: Kernel>(chain: &mut Chain<K>) {
    let (model, mut buffers) = (chain.model, Buffers::default());
    chain.likelihood.condition_on_true_values(chain.sweep.rng);
    if !model.structure.correlated {
        update_trait_rates(chain);
    } else if buffers.measure(chain) {
        buffers
            .coloured
            .column_iter_mut()
            .for_each(|mut column| column *= (0.3 * chain.sweep.rng.normal()).exp());
        chain.likelihood.state_mut().covariance = Covariance::from_factor(&buffers.coloured);
    }
    let misfit = chain.likelihood.contrasts().squares / (model.n_contrasts() * model.n_traits() as f64);
    let mean = &mut chain.likelihood.state_mut().background.mean;
    let matched = *mean * misfit * (0.5 * chain.sweep.rng.normal()).exp();
    if matched.is_normal() {
        *mean = model.clamp_mean(matched);
    }
}

impl Buffers {
    /// Whether the sums of products have full rank.
    fn measure<K: Kernel>(&mut self, chain: &mut Chain<K>) -> bool {
        let (tree, n_traits, (state, pruned)) =
            (chain.tree, chain.model.n_traits(), chain.likelihood.pruned());
        self.scatter.measure(
            (pruned.kernel.n_contrasts(tree), n_traits),
            #[inline(always)]
            |index, row| _ = pruned.kernel.contrast(tree, pruned.branches, index, row),
            &mut self.whitened,
        );
        let Some(factor) = Cholesky::new(std::mem::take(&mut self.whitened)) else { return false };
        self.whitened = factor.unpack();
        self.coloured.resize_mut(n_traits, n_traits, 0.0);
        self.coloured.gemm(1.0, &state.covariance.factor(), &self.whitened, 0.0);
        true
    }
}

/// Each of these takes and returns the sum of squared contrasts.
impl CovarianceMove {
    fn move_shape<K: Kernel>(&mut self, chain: &mut Chain<K>, squares: f64) -> f64 {
        let (model, tuning, sweep) = (chain.model, &mut self.tuning, &mut chain.sweep);
        let Buffers { whitened, coloured, bartlett, trajectory, proposed, .. } = &mut self.buffers;
        let target = Target {
            contrasts: model.n_contrasts(),
            power: sweep.power,
            correlation_concentration: model.priors.correlation_concentration,
            trait_concentration: model.priors.trait_concentration,
            holds_mean: tuning.bound_hits > PINNED,
        };
        let state = chain.likelihood.state_mut();
        proposed.copy_from(&state.covariance);
        let log_ratio =
            bartlett.propose([whitened, coloured], target, tuning, trajectory, sweep, proposed.cells_mut());
        let accepted = tuning.step.decide(log_ratio, sweep.tuning, sweep.rng);
        let factor = proposed.normalise();
        let mean = state.background.mean * factor;
        let allowed = model.allows_mean(mean)
            && sweep.rng.accepts(model.mean_prior(mean).0 - model.mean_prior(state.background.mean).0);
        if let (true, Some(weight)) = (accepted, sweep.adaptation_weight()) {
            tuning.bound_hits += weight.min(0.05) * (f64::from(u8::from(!allowed)) - tuning.bound_hits);
        }
        if !accepted || !(allowed || target.holds_mean) {
            return squares;
        }
        std::mem::swap(&mut state.covariance, proposed);
        if target.holds_mean {
            return squares * factor;
        }
        state.background.mean = mean;
        squares
    }

    fn propose_from_prior<K: Kernel>(&mut self, chain: &mut Chain<K>, squares: f64) -> f64 {
        let (model, state) = (chain.model, chain.likelihood.state_mut());
        let proposed = Covariance::draw(model.n_traits(), true, &model.priors, chain.sweep.rng);
        proposed.factor().solve_lower_triangular_unchecked_mut(&mut self.buffers.coloured);
        let new_squares = self.buffers.coloured.norm_squared();
        let log_volume = proposed.log_determinant() - state.covariance.log_determinant();
        let log_ratio = -0.5 * (model.n_contrasts() * log_volume + new_squares - squares);
        if !chain.sweep.rng.accepts(chain.sweep.power * log_ratio) {
            return squares;
        }
        state.covariance = proposed;
        new_squares
    }
}

/// For independent traits: each one's absolute rate in turn. Returns the sum of squared contrasts.
fn update_trait_rates<K: Kernel>(chain: &mut Chain<K>) -> f64 {
    let (model, tree, n_traits, power) = (chain.model, chain.tree, chain.model.n_traits(), chain.sweep.power);
    let (mut sums, pruned) = (Rows::zeros(2, n_traits), chain.likelihood.pruned().1);
    for index in 0..pruned.kernel.n_contrasts(tree) {
        pruned.kernel.contrast(tree, pruned.branches, index, sums.lanes_mut(0));
        let (contrast, squares) = sums.two_rows_mut(0, 1);
        squares.iter_mut().zip(contrast).for_each(|(sum, contrast)| *sum += *contrast * *contrast);
    }
    let state = chain.likelihood.state_mut();
    let (concentration, mean, half_count) =
        (model.priors.trait_concentration, state.background.mean, 0.5 * power * model.n_contrasts());
    let mut total = n_traits as f64;
    for (sd, squares) in state.covariance.cells_mut().iter_mut().step_by(n_traits + 1).zip(sums.row_mut(1)) {
        let (rate, others) = (*sd * *sd, (total - *sd * *sd).max(0.0));
        let log_factor =
            slice_sample(0.0, 4.0 / (half_count + concentration).sqrt(), chain.sweep.rng, |log_factor| {
                let total = others + rate * log_factor.exp();
                let mean = mean * total / n_traits as f64;
                if log_factor != 0.0 && !model.allows_mean(mean) {
                    return f64::NEG_INFINITY;
                }
                (concentration - half_count) * log_factor
                    - n_traits as f64 * concentration * total.ln()
                    - 0.5 * power * *squares * (-log_factor).exp()
                    + model.mean_prior(mean).0
            });
        *sd *= (0.5 * log_factor).exp();
        *squares *= (-log_factor).exp();
        total = others + *sd * *sd;
    }
    state.background.mean = model.clamp_mean(mean * state.covariance.normalise());
    sums.row(1).iter().sum()
}

/// Rescales every branch at once, which the likelihood sees only through `squares`.
fn update_background_mean<K: Kernel>(chain: &mut Chain<K>, squares: f64) {
    let (model, power, mean) =
        (chain.model, chain.sweep.power, &mut chain.likelihood.state_mut().background.mean);
    let half_count = 0.5 * power * model.n_contrasts() * model.n_traits() as f64;
    let [low, high] = model.priors.background_mean.map(|bound| (bound / *mean).ln());
    let log_factor =
        slice_sample(0.0, (4.0 / half_count.sqrt()).min(high - low), chain.sweep.rng, |log_factor| {
            if log_factor < low || log_factor > high {
                return f64::NEG_INFINITY;
            }
            let factor = log_factor.exp();
            -half_count * log_factor - 0.5 * power * squares / factor + model.mean_prior(*mean * factor).0
        });
    *mean = model.clamp_mean(*mean * log_factor.exp());
}
