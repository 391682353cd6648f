//! The posterior in the trajectory's coordinates.

use super::{trait_scales::TraitScales, variances::Variances};
use crate::model::likelihood::{Gradient, Kernel, Likelihood};
use crate::model::moves::standardisation::{Scalars, Standardisation};
use crate::model::{TraitModel, rates::Role, state::Proposal, state_rates::Blocks};
use crate::numerics::elementary::{dot, sum};
use crate::numerics::hamiltonian::LogDensity;
use crate::tree::Tree;
use crate::vectorized;

/// After the scores' coordinates and any of [`TraitScales`], a position has these, and then the log rate of each block of
/// states. Those that the model lacks stand still.
pub const LEVEL: usize = 0;
pub const SPREADS: usize = 1;
pub const NOISE: usize = 3;
pub const ROOT: usize = 4;
pub const TREND: usize = 5;
pub const BLOCKS: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Buffers {
    pub standardisation: Standardisation,
    pub proposal: Proposal,
    pub gradient: Gradient,
    pub scalars: Scalars,
    pub by_scalar: Scalars,
    pub blocks: Blocks,
    /// The states' rates before they are normalised.
    pub rates: Vec<f64>,
    pub variances: Variances,
    /// The derivatives in the branches' log rates.
    pub by_branch: Vec<f64>,
    pub moves_traits: bool,
    /// Where the coordinates from the level on begin.
    pub rest: usize,
}

/// What the level must make up for, if the traits are to notice little: the squares of the spreads
/// and the noise, and how much the pull shrinks a typical contrast.
pub fn ridge_terms(rest: &[f64], shrinking: f64) -> [f64; 4] {
    [rest[SPREADS].powi(2), rest[SPREADS + 1].powi(2), rest[NOISE].powi(2), shrinking]
}

/// The density but for the likelihood, and the gradient with it.
pub struct Target<'a, 'b, K> {
    pub model: &'a TraitModel,
    pub tree: &'a Tree,
    pub likelihood: &'a mut Likelihood<'b, K>,
    pub power: f64,
    pub ridge: [f64; 4],
    pub shrinking: f64,
    /// A mean against its bound stays there, or every trajectory would cross it.
    pub holds_mean: bool,
    pub buffers: &'a mut Buffers,
    pub traits: Option<&'a mut TraitScales>,
}

impl<K: Kernel> Target<'_, '_, K> {
    /// Sets the proposal.
    fn place(&mut self, position: &[f64]) {
        let (coordinates, rest) = position.split_at(self.buffers.rest);
        let Buffers { standardisation, proposal, scalars, blocks, rates, variances, .. } = self.buffers;
        let (coordinates, of_traits) = coordinates.split_at(standardisation.dimensions());
        proposal.noise_sd = rest[NOISE].abs();
        scalars.level = rest[LEVEL] + dot(&self.ridge, &ridge_terms(rest, self.shrinking));
        (scalars.spreads, scalars.root) = ([rest[SPREADS], rest[SPREADS + 1]], rest[ROOT]);
        blocks.write(&rest[BLOCKS..], &mut scalars.log_rates, &mut proposal.state_rates);
        rates.clone_from(&proposal.state_rates.rates);
        scalars.log_rates[rates.len()..].fill(rest[TREND]);
        standardisation.place(self.tree, coordinates, scalars, &mut proposal.background);
        proposal.background.mean *= proposal.state_rates.normalise();
        if let Some(traits) = &mut self.traits {
            proposal.background.mean *= traits.place(self.model, of_traits, self.likelihood);
        }
        if self.holds_mean {
            let mean = self.likelihood.state().background.mean;
            scalars.level += (mean / std::mem::replace(&mut proposal.background.mean, mean)).ln();
        }
        variances.set(standardisation, scalars, rates);
    }

    /// The log likelihood ratio of the latest placing. [`Target::settle`] must follow.
    pub fn try_end(&mut self) -> f64 {
        let proposal = &mut self.buffers.proposal;
        for factor in &mut proposal.background.factors {
            if factor.spread < 0.0 && !factor.scores.is_empty() {
                factor.spread = -factor.spread;
                factor.scores.iter_mut().for_each(|score| *score = -*score);
            }
        }
        match &mut self.traits {
            Some(traits) => traits.exchange(self.model, self.likelihood, proposal),
            None => self.likelihood.log_ratio(proposal),
        }
    }

    pub fn settle(&mut self, accepted: bool) {
        match &mut self.traits {
            Some(traits) if !accepted => traits.swap(self.likelihood, &mut self.buffers.proposal),
            None if accepted => self.likelihood.accept(&mut self.buffers.proposal),
            _ => {}
        }
    }
}

impl<K: Kernel> LogDensity for Target<'_, '_, K> {
    fn evaluate(&mut self, position: &[f64], out: &mut [f64], wants_density: bool) -> f64 {
        vectorized!({
            self.place(position);
            let (model, tree, power) = (self.model, self.tree, self.power);
            let Buffers {
                standardisation,
                proposal,
                gradient,
                scalars,
                by_scalar,
                blocks,
                rates,
                variances,
                by_branch,
                rest,
                ..
            } = self.buffers;
            // Traits that are whitened anew have their noise in the whitening.
            let noise_sd = if self.traits.is_some() { 1.0 } else { proposal.noise_sd };
            self.likelihood.differentiate(&mut variances.values, noise_sd, gradient);
            let ((coordinates, rest), (by_coordinate, by_rest)) =
                (position.split_at(*rest), out.split_at_mut(*rest));
            let (coordinates, of_traits) = coordinates.split_at(standardisation.dimensions());
            let (by_coordinate, by_trait) = by_coordinate.split_at_mut(coordinates.len());
            for ((by, by_variance), variance) in
                by_branch.iter_mut().zip(&gradient.variances).zip(&variances.values)
            {
                *by = power * by_variance * variance;
            }
            let ((of_mean, by_mean), (of_trend, by_trend)) =
                (model.mean_prior(proposal.background.mean), model.factors.trend_prior(&proposal.background));
            let (mut log_density, by_mean) =
                (of_mean + of_trend, if self.holds_mean { -sum(by_branch) } else { by_mean });
            standardisation.differentiate(
                tree,
                (coordinates, scalars, &proposal.background),
                ([by_branch, &variances.lower_shares], [by_mean, by_trend]),
                (by_coordinate, by_scalar),
            );
            variances.differentiate(by_branch, rates, &mut by_scalar.log_rates);

            by_rest.fill(0.0);
            by_rest[LEVEL] = by_scalar.level;
            for (side, role) in [Role::Own, Role::Inherited].into_iter().enumerate() {
                if let Some(place) = model.factors.find(role) {
                    let (spread, mean) = (rest[SPREADS + side], model.factors.spread_scales[place]);
                    log_density -= spread.abs() / mean;
                    by_rest[SPREADS + side] = by_scalar.spreads[side] - spread.signum() / mean
                        + 2.0 * self.ridge[side] * spread * by_scalar.level;
                }
            }
            if let Some(traits) = &mut self.traits {
                log_density +=
                    traits.differentiate(model, (of_traits, self.likelihood), (gradient, by_mean), by_trait);
            } else if self.likelihood.integrates_noise() {
                let (sd, count) = (rest[NOISE], model.n_traits() as f64);
                log_density += (count - 1.0) * sd.abs().ln() - count * sd.abs() / model.priors.noise_sd;
                by_rest[NOISE] = (2.0 * gradient.log_noise + count - 1.0) / sd
                    - count * sd.signum() / model.priors.noise_sd
                    + 2.0 * self.ridge[2] * sd * by_scalar.level;
            }
            let (rates, concentration) = (&proposal.state_rates.rates, model.priors.state_concentration);
            (by_rest[ROOT], by_rest[TREND]) =
                (by_scalar.root, by_scalar.log_rates[rates.len()..].iter().sum());
            for (state, block) in blocks.memberships() {
                by_rest[BLOCKS + block] +=
                    by_scalar.log_rates[state] + by_mean * rates[state] / rates.len() as f64;
            }
            blocks.add_prior_gradient(&proposal.state_rates, concentration, &mut by_rest[BLOCKS..]);
            if !wants_density {
                return f64::NAN;
            }
            log_density
                + proposal.state_rates.log_density(concentration)
                + standardisation.log_prior(&proposal.background)
                + standardisation.log_jacobian(scalars)
        })
    }
}
