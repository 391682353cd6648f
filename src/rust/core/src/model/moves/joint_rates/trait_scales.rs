//! Each trait's rate and noise as coordinates of the joint trajectory, with the correlations held.
//!
//! On real data a trait's noise trades against the rates of the terminal branches, and moves that
//! hold either still barely shift the other. Each step must whiten the traits anew, so this serves
//! only where they are few, or where they predict each other so well that one can hardly move alone.

use crate::model::covariance::Covariance;
use crate::model::likelihood::{Gradient, Kernel, Likelihood, Whitening};
use crate::model::{TraitModel, state::Proposal};
use crate::numerics::elementary::{exp, ln};
use crate::numerics::hamiltonian::Width;
use crate::numerics::{
    lanes::{Lanes, dot_lanes},
    rows::Rows,
};
use serde::{Deserialize, Serialize};

const FEW_TRAITS: usize = 3;
const MOST_TRAITS: usize = 16;
const COLLINEAR: f64 = 0.6;

/// Its coordinates are the logs of the traits' sds, whose mean has no effect, and then their noise
/// sds, which may turn negative.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TraitScales {
    widths: Vec<Width>,
    /// The largest share of a trait's variance that the others explain.
    pub(in crate::model::moves) collinearity: f64,
    #[serde(skip)]
    buffers: Buffers,
}

#[derive(Clone, Debug, Default)]
struct Buffers {
    /// Where the trajectory began.
    start: Covariance,
    log_sds: Vec<f64>,
    /// Of the latest placing, and not yet normalised; each trait's share of the variance.
    covariance: Covariance,
    noise_sds: Vec<f64>,
    shares: Vec<f64>,
    whitening: Whitening,
    /// The tips as the gradient sees them but not whitened; and room for as many rows.
    values: Rows,
    rows: Rows,
}

impl TraitScales {
    pub fn new(model: &TraitModel) -> Option<Self> {
        (model.structure.noise && (2..=MOST_TRAITS).contains(&model.n_traits())).then(|| Self {
            widths: vec![Width::new(0.1); 2 * model.n_traits()],
            collinearity: 0.0,
            buffers: Buffers::default(),
        })
    }

    pub fn is_worthwhile(&self) -> bool {
        self.widths.len() <= 2 * FEW_TRAITS || self.collinearity > COLLINEAR
    }

    pub fn learn_collinearity(&mut self, covariance: &Covariance, whitening: &Whitening, weight: f64) {
        let inflation = |column: usize| {
            covariance.cell(column, column)
                * dot_lanes(whitening.direction(column), whitening.direction(column))
        };
        let most = (0..covariance.n_traits()).map(inflation).fold(1.0, f64::max);
        self.collinearity += weight * (1.0 - most.recip() - self.collinearity);
    }

    pub fn dimensions(&self) -> usize {
        self.widths.len()
    }

    /// After the likelihood has prepared its gradient.
    pub fn begin<K: Kernel>(
        &mut self,
        model: &TraitModel,
        likelihood: &mut Likelihood<K>,
        position: &mut [f64],
        scales: &mut [f64],
    ) {
        let (Buffers { start, log_sds, values, rows, .. }, n_traits) = (&mut self.buffers, model.n_traits());
        let Some((tips, whitening, state)) = likelihood.noisy_tips() else { return };
        [&mut *values, rows].into_iter().for_each(|each| each.shape(model.n_tips(), n_traits));
        tips.read(rows);
        whitening.colour(&state.covariance, (0..model.n_tips()).map(|tip| rows.row(tip)), values);
        start.copy_from(&state.covariance);
        log_sds.clear();
        log_sds.extend((0..n_traits).map(|column| 0.5 * start.cell(column, column).ln()));
        let mean = log_sds.iter().sum::<f64>() / n_traits as f64;
        position.iter_mut().zip(&*log_sds).for_each(|(coordinate, log_sd)| *coordinate = log_sd - mean);
        position[n_traits..].copy_from_slice(&state.noise.sds);
        for (scale, width) in scales.iter_mut().zip(&self.widths) {
            *scale = width.scale(0.5);
        }
    }

    /// Whitens the gradient's tips. Returns the factor by which the background mean must make up.
    #[inline(always)]
    pub fn place<K: Kernel>(
        &mut self,
        model: &TraitModel,
        position: &[f64],
        likelihood: &mut Likelihood<K>,
    ) -> f64 {
        let Buffers { start, log_sds, covariance, noise_sds, shares, whitening, values, rows } =
            &mut self.buffers;
        let (coordinates, noise) = position.split_at(log_sds.len());
        let offset = (log_sds.iter().sum::<f64>() - coordinates.iter().sum::<f64>()) / log_sds.len() as f64;
        covariance.copy_from(start);
        shares.clear();
        for (row, (coordinate, log_sd)) in coordinates.iter().zip(&*log_sds).enumerate() {
            let factor = exp(coordinate + offset - log_sd);
            covariance
                .cells_mut()
                .iter_mut()
                .skip(row)
                .step_by(log_sds.len())
                .for_each(|cell| *cell *= factor);
            shares.push(exp(2.0 * (coordinate + offset)));
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        noise_sds.clear();
        noise_sds.extend(noise.iter().map(|sd| sd.abs()));
        whitening.set(covariance, model.structure.correlated, noise_sds);
        whitening.whiten((0..model.n_tips()).map(|tip| values.row(tip)), rows);
        likelihood.noisy_tips().into_iter().for_each(|(tips, ..)| tips.write(rows, whitening.noise()));
        total / log_sds.len() as f64
    }

    /// After placing, given the likelihood's `gradient` and the derivative of the prior in the log
    /// mean. Returns the log prior.
    #[inline(always)]
    pub fn differentiate<K: Kernel>(
        &mut self,
        model: &TraitModel,
        (position, likelihood): (&[f64], &mut Likelihood<K>),
        (gradient, by_mean): (&Gradient, f64),
        out: &mut [f64],
    ) -> f64 {
        let Buffers { shares, whitening, values, rows, noise_sds, .. } = &mut self.buffers;
        let Some((tips, ..)) = likelihood.noisy_tips() else { return f64::NAN };
        whitening.pull_back((0..model.n_tips()).map(|tip| gradient.shifts.row(tip)), rows);
        let (n_traits, width, priors) = (model.n_traits(), rows.width(), &model.priors);
        let mut sums = Rows::zeros(2, n_traits);
        for block in 0..width {
            let (mut crossed, mut squares) = (Lanes::ZERO, Lanes::ZERO);
            let rows = rows.all_lanes().chunks_exact(width).zip(values.all_lanes().chunks_exact(width));
            for ((residuals, values), scale) in rows.zip(tips.scales()) {
                crossed += residuals[block] * values[block];
                squares += residuals[block] * residuals[block] * (scale * scale);
            }
            (sums.lanes_mut(0)[block], sums.lanes_mut(1)[block]) = (crossed, squares);
        }
        let (by_scale, by_noise) = out.split_at_mut(n_traits);
        for column in 0..n_traits {
            let direction: &[f64] = bytemuck::cast_slice(whitening.direction(column));
            let expected: f64 = direction
                .iter()
                .zip(tips.precisions())
                .map(|(part, precision)| part * part * precision)
                .sum();
            let sd = position[n_traits + column];
            let by_sd = sd * (sums.row(1)[column] - expected);
            by_noise[column] = by_sd - sd.signum() / priors.noise_sd;
            // A larger rate is to the likelihood what smaller values and less noise would be.
            by_scale[column] = sums.row(0)[column] - sd * by_sd
                + 2.0 * shares[column] * (by_mean - n_traits as f64 * priors.trait_concentration);
        }
        let mean = by_scale.iter().sum::<f64>() / n_traits as f64;
        by_scale.iter_mut().for_each(|by| *by -= mean);
        priors.trait_concentration * shares.iter().map(|&share| ln(share)).sum::<f64>()
            - noise_sds.iter().sum::<f64>() / priors.noise_sd
    }

    /// Swaps the state with the latest placing, whose other parts are in `proposal`, and returns the
    /// new log likelihood less the old.
    pub fn exchange<K: Kernel>(
        &mut self,
        model: &TraitModel,
        likelihood: &mut Likelihood<K>,
        proposal: &mut Proposal,
    ) -> f64 {
        let log_likelihood = |likelihood: &mut Likelihood<K>| {
            likelihood.contrasts().log_likelihood()
                - 0.5 * model.n_contrasts() * likelihood.state().covariance.log_determinant()
        };
        let before = log_likelihood(likelihood);
        self.buffers.covariance.normalise();
        self.swap(likelihood, proposal);
        log_likelihood(likelihood) - before
    }

    /// Undoes [`TraitScales::exchange`].
    pub fn swap<K: Kernel>(&mut self, likelihood: &mut Likelihood<K>, proposal: &mut Proposal) {
        let state = likelihood.state_mut();
        proposal.noise_sd = state.noise.mean_sd();
        proposal.exchange(state);
        std::mem::swap(&mut state.covariance, &mut self.buffers.covariance);
        std::mem::swap(&mut state.noise.sds, &mut self.buffers.noise_sds);
    }

    pub fn learn(&mut self, position: &[f64], derivatives: &[f64], weight: f64) {
        for ((width, &coordinate), &derivative) in self.widths.iter_mut().zip(position).zip(derivatives) {
            width.learn(coordinate, derivative, weight);
        }
    }
}
