//! One Hamiltonian move of every lognormal factor, the states' rates, the level, the pull and the
//! size of the noise.
//!
//! The spreads and the noise may turn negative on the way, so there is no wall at zero.

use super::standardisation::{Scalars, Standardisation};
use super::{Chain, Move, PINNED};
use crate::model::likelihood::{Gradient, Kernel, Likelihood};
use crate::model::rates::Role;
use crate::model::state::Proposal;
use crate::model::{state_rates::Blocks, TraitModel};
use crate::numerics::elementary::{dot, exp, sum};
use crate::numerics::hamiltonian::{LogDensity, Trajectory};
use crate::numerics::lanes::dot_lanes;
use crate::numerics::running::RunningMoments;
use crate::numerics::steps::{StepSize, Tally};
use crate::tree::Tree;
use crate::vectorized;
use nalgebra::{Matrix4, Vector4};
use serde::{Deserialize, Serialize};

/// Well over a quarter turn, because the spreads move more slowly than the other coordinates.
const TRAJECTORY: f64 = 2.9;

/// After the scores' coordinates, a position has these, then the pulls, the root's coordinate,
/// the trend and the log rate of each block of states. Those that the model lacks stand still.
const LEVEL: usize = 0;
const SPREADS: usize = 1;
const NOISE: usize = 3;
const PULLS: usize = 4;
/// Counted from the end of the pulls.
const ROOT: usize = 0;
const TREND: usize = 1;
const BLOCKS: usize = 2;

/// How far the level may be taken to move with each of [`ridge_terms`].
const RIDGE_BOUNDS: [[f64; 2]; 4] =
    [[-0.5, 0.0], [f64::NEG_INFINITY, 0.0], [f64::NEG_INFINITY, 0.0], [-1.0, 2.0]];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JointRates {
    pub(super) step: StepSize,
    /// Of the level and the terms that it moves with, and its slopes on those.
    ridge_moments: RunningMoments,
    pub(super) ridge: [f64; 4],
    /// How often lately the background mean has lain against a bound of its prior.
    pub(super) pinned: f64,
    /// Of the coordinates from the level to the pulls, and their mean squared derivatives.
    moments: Vec<RunningMoments>,
    information: Vec<f64>,
    #[serde(skip)]
    trajectory: Trajectory,
    #[serde(skip)]
    buffers: Buffers,
}

#[derive(Clone, Debug, Default)]
struct Buffers {
    standardisation: Standardisation,
    proposal: Proposal,
    gradient: Gradient,
    scalars: Scalars,
    by_scalar: Scalars,
    blocks: Blocks,
    /// The derivatives in the log rates and the log pulls, by branch and by state.
    by_branch: [Vec<f64>; 3],
    by_state: Vec<[f64; 2]>,
}

/// What the level must make up for, if the traits are to notice little: the squares of the spreads
/// and the noise, and how much the pull shrinks a typical contrast.
fn ridge_terms(model: &TraitModel, rest: &[f64], mean_pull: f64) -> [f64; 4] {
    let shrinking = model.pull.as_ref().map_or(0.0, |pull| pull.log_shrinkage(mean_pull).0);
    [rest[SPREADS].powi(2), rest[SPREADS + 1].powi(2), rest[NOISE].powi(2), shrinking]
}

struct Target<'a, 'b, K> {
    model: &'a TraitModel,
    tree: &'a Tree,
    likelihood: &'a mut Likelihood<'b, K>,
    power: f64,
    ridge: [f64; 4],
    /// A mean against its bound stays there, or every trajectory would cross it.
    holds_mean: bool,
    buffers: &'a mut Buffers,
}

impl<K: Kernel> Target<'_, '_, K> {
    /// Sets the proposal.
    fn place(&mut self, position: &[f64]) {
        let Buffers { standardisation, proposal, scalars, blocks, .. } = self.buffers;
        let (coordinates, rest) = position.split_at(standardisation.dimensions());
        let (pulls, last) = rest[PULLS..].split_at(proposal.pull.rates.len());
        if let Some(pull) = &self.model.pull {
            proposal
                .pull
                .rates
                .iter_mut()
                .zip(pulls)
                .for_each(|(rate, logit)| *rate = pull.most_rate / (1.0 + exp(-logit)));
        }
        proposal.noise_sd = rest[NOISE].abs();
        scalars.level =
            rest[LEVEL] + dot(&self.ridge, &ridge_terms(self.model, rest, proposal.pull.mean_rate()));
        (scalars.spreads, scalars.root) = ([rest[SPREADS], rest[SPREADS + 1]], last[ROOT]);
        blocks.write(&last[BLOCKS..], &mut scalars.log_rates, &mut proposal.state_rates);
        scalars.log_rates[self.model.n_states()..].fill(last[TREND]);
        scalars.pull_trend = standardisation.pull_trend(proposal.pull.mean_rate());
        standardisation.place(self.tree, coordinates, scalars, &mut proposal.background);
        proposal.background.mean *= proposal.state_rates.normalise();
        if self.holds_mean {
            let mean = self.likelihood.state().background.mean;
            scalars.level += (mean / std::mem::replace(&mut proposal.background.mean, mean)).ln();
        }
    }
}

impl<K: Kernel> LogDensity for Target<'_, '_, K> {
    fn evaluate(&mut self, position: &[f64], out: &mut [f64], wants_density: bool) -> f64 {
        vectorized!({
            self.place(position);
            let (model, tree, power, moves_noise) =
                (self.model, self.tree, self.power, self.likelihood.integrates_noise());
            let Buffers {
                standardisation,
                proposal,
                gradient,
                scalars,
                by_scalar,
                blocks,
                by_branch,
                by_state,
            } = self.buffers;
            let (log_likelihood, state, branches) =
                self.likelihood.differentiate(proposal, gradient, wants_density);
            let ((coordinates, rest), (by_coordinate, by_rest)) = (
                position.split_at(standardisation.dimensions()),
                out.split_at_mut(standardisation.dimensions()),
            );

            let [by_log_rate, by_state_rate, by_pull] = by_branch;
            for ((by, by_variance), variance) in
                by_state_rate.iter_mut().zip(&gradient.variances).zip(&branches.variances)
            {
                *by = by_variance * variance;
            }
            by_log_rate.iter_mut().zip(&*by_state_rate).for_each(|(heated, by)| *heated = power * by);
            by_state.fill([0.0; 2]);
            branches.differentiate(
                (model, tree, &state.history),
                proposal.regimes(),
                gradient,
                [by_state_rate, by_pull],
                by_state,
            );
            let ((of_mean, by_mean), (of_trend, by_trend)) =
                (model.mean_prior(proposal.background.mean), model.factors.trend_prior(&proposal.background));
            let (mut log_density, by_mean) =
                (of_mean + of_trend, if self.holds_mean { -sum(by_log_rate) } else { by_mean });
            standardisation.differentiate(
                tree,
                (coordinates, scalars, &proposal.background),
                (by_log_rate, [by_mean, by_trend]),
                (by_coordinate, by_scalar),
            );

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
            if moves_noise {
                let (sd, count) = (rest[NOISE], model.n_traits() as f64);
                log_density += (count - 1.0) * sd.abs().ln() - count * sd.abs() / model.priors.noise_sd;
                by_rest[NOISE] = (2.0 * gradient.log_noise + count - 1.0) / sd
                    - count * sd.signum() / model.priors.noise_sd
                    + 2.0 * self.ridge[2] * sd * by_scalar.level;
            }
            let (by_pulls, by_last) = by_rest[PULLS..].split_at_mut(proposal.pull.rates.len());
            let (rates, concentration) = (&proposal.state_rates.rates, model.priors.state_concentration);
            (by_last[ROOT], by_last[TREND]) =
                (by_scalar.root, by_scalar.log_rates[rates.len()..].iter().sum());
            for (state, shares) in standardisation.shares().take(rates.len()).enumerate() {
                by_state[state][0] = by_scalar.log_rates[state]
                    + power * (by_state[state][0] + dot(shares, by_state_rate))
                    + by_mean * rates[state] / rates.len() as f64;
                if let Some(by) = by_pulls.get_mut(state.min(by_pulls.len().max(1) - 1)) {
                    *by += power * (by_state[state][1] + dot(shares, by_pull));
                }
            }
            blocks.memberships().for_each(|(state, block)| by_last[BLOCKS + block] += by_state[state][0]);
            blocks.add_prior_gradient(&proposal.state_rates, concentration, &mut by_last[BLOCKS..]);
            if let Some(pull) = &model.pull {
                let along_ridge =
                    (by_scalar.level * self.ridge[3] * pull.log_shrinkage(proposal.pull.mean_rate()).1
                        + standardisation.pull_trend(by_scalar.pull_trend))
                        / by_pulls.len() as f64;
                for (by, rate) in by_pulls.iter_mut().zip(&proposal.pull.rates) {
                    let ((log_prior, by_prior), room) =
                        (pull.log_prior(rate.ln()), 1.0 - rate / pull.most_rate);
                    log_density += log_prior + room.ln();
                    *by = (*by + by_prior + along_ridge * rate) * room - (1.0 - room);
                }
            }
            if !wants_density {
                return f64::NAN;
            }
            log_density
                + power * log_likelihood
                + proposal.state_rates.log_density(concentration)
                + standardisation.log_prior(&proposal.background)
                + standardisation.log_jacobian(scalars)
        })
    }
}

impl Move for JointRates {
    fn new(model: &TraitModel) -> Option<Self> {
        let count = PULLS + model.pull.as_ref().map_or(0, |pull| pull.n_rates);
        let inherited =
            model.factors.find(Role::Inherited).map_or(1.0, |place| model.factors.spread_scales[place]);
        let sd = |index: usize| if index == SPREADS + 1 { 0.1 * inherited } else { 0.1 };
        (model.factors.are_lognormal() || !model.is_brownian()).then(|| Self {
            step: StepSize::aiming_at(0.85, 0.2, 1.0),
            ridge_moments: RunningMoments::new(&[0.0; 5], 0.0),
            ridge: [-0.25, 0.0, 0.0, model.factors.find(Role::Trend).map_or(1.0, |_| 0.0)],
            pinned: 0.0,
            moments: (0..count).map(|index| RunningMoments::new(&[0.0], sd(index).powi(2))).collect(),
            information: (0..count).map(|index| sd(index).powi(-2)).collect(),
            trajectory: Trajectory::default(),
            buffers: Buffers::default(),
        })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        self.follow_trajectory(chain, true);
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![("all rates together", self.step.tally)]
    }
}

impl JointRates {
    pub(super) fn follow_trajectory<K: Kernel>(&mut self, chain: &mut Chain<K>, moves_state_rates: bool) {
        self.begin(chain);
        if !moves_state_rates {
            let n_blocks = self.buffers.blocks.count();
            self.trajectory.scales.iter_mut().rev().take(n_blocks).for_each(|scale| *scale = 0.0);
        }
        let (
            Self { trajectory, buffers, ridge, pinned, step, .. },
            Chain { model, tree, likelihood, sweep, .. },
        ) = (&mut *self, &mut *chain);
        let mut target = Target {
            model,
            tree,
            likelihood,
            power: sweep.power,
            ridge: *ridge,
            holds_mean: *pinned > PINNED,
            buffers,
        };
        let log_ratio = vectorized!({ trajectory.integrate(&mut target, step, TRAJECTORY, sweep.rng) });
        let proposal = &mut self.buffers.proposal;
        let accepted = self.step.decide(log_ratio, chain.sweep.tuning, chain.sweep.rng);
        if accepted && chain.model.allows_mean(proposal.background.mean) {
            for factor in proposal
                .background
                .factors
                .iter_mut()
                .filter(|factor| factor.spread < 0.0 && !factor.scores.is_empty())
            {
                factor.spread = -factor.spread;
                factor.scores.iter_mut().for_each(|score| *score = -*score);
            }
            chain.likelihood.accept(proposal);
        }
        if let Some(weight) = chain.sweep.adaptation_weight() {
            self.learn(chain, weight);
        }
    }

    /// Sets the trajectory's position and scales from the state.
    fn begin<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let (model, tree, state) = (chain.model, chain.tree, chain.likelihood.state());
        let Buffers { standardisation, proposal, gradient, scalars, blocks, by_branch, by_state, .. } =
            &mut self.buffers;
        proposal.begin(state);
        standardisation.prepare(model, tree, &state.history, chain.approximation);
        gradient.shifts.shape(tree.n_nodes(), model.n_traits());
        for by in by_branch.iter_mut().chain([&mut gradient.variances, &mut gradient.log_decays]) {
            by.resize(tree.n_nodes(), 0.0);
        }
        by_state.resize(model.n_states(), [0.0; 2]);
        blocks.prepare(&state.state_rates);

        let count = standardisation.dimensions();
        self.trajectory.resize(count + self.moments.len() + BLOCKS + blocks.count());
        let (coordinates, rest) = self.trajectory.position.split_at_mut(count);
        standardisation.standardise(tree, state, (coordinates, scalars), chain.sweep.rng);
        rest[SPREADS..NOISE].copy_from_slice(&scalars.spreads);
        rest[NOISE] = proposal.noise_sd;
        rest[LEVEL] = scalars.level - dot(&self.ridge, &ridge_terms(model, rest, state.pull.mean_rate()));
        let (pulls, last) = rest[PULLS..].split_at_mut(state.pull.rates.len());
        if let Some(pull) = &model.pull {
            pulls
                .iter_mut()
                .zip(&state.pull.rates)
                .for_each(|(logit, rate)| *logit = (rate / (pull.most_rate - rate)).ln());
        }
        (last[ROOT], last[TREND]) = (scalars.root, scalars.log_rates[model.n_states()..].iter().sum());
        blocks.read(&state.state_rates, &mut last[BLOCKS..]);

        self.trajectory.scales.fill(1.0);
        let (learnt, last) = self.trajectory.scales[count..].split_at_mut(self.moments.len());
        for (index, ((scale, moments), information)) in
            learnt.iter_mut().zip(&self.moments).zip(&self.information).enumerate()
        {
            // Between the standard deviation given all else, and the one over all else.
            let (sd, lean) = (moments.sd(0), if (SPREADS..NOISE).contains(&index) { 0.25 } else { 0.5 });
            *scale = sd * (sd * information.sqrt()).max(1.0).powf(-lean);
        }
        for (side, role) in [Role::Own, Role::Inherited].into_iter().enumerate() {
            learnt[SPREADS + side] *= f64::from(u8::from(model.factors.find(role).is_some()));
        }
        learnt[LEVEL] *= f64::from(u8::from(self.pinned <= PINNED));
        learnt[NOISE] *= f64::from(u8::from(chain.likelihood.integrates_noise()));
        last[TREND] = model.factors.find(Role::Trend).map_or(0.0, |place| {
            (standardisation.state_information[model.n_states()]
                + model.factors.spread_scales[place].powi(-2))
            .powf(-0.5)
        });
        blocks.set_scales(
            &standardisation.state_information,
            model.priors.state_concentration,
            &mut last[BLOCKS..],
        );
        chain.likelihood.begin(proposal);
    }

    /// From the state as the move has left it.
    fn learn<K: Kernel>(&mut self, chain: &mut Chain<K>, weight: f64) {
        let (model, tree, power) = (chain.model, chain.tree, chain.sweep.power);
        self.begin(chain);
        let Self { trajectory, buffers, ridge, pinned, .. } = self;
        let mut target = Target {
            model,
            tree,
            likelihood: &mut chain.likelihood,
            power,
            ridge: *ridge,
            holds_mean: *pinned > PINNED,
            buffers,
        };
        target.evaluate(&trajectory.position, &mut trajectory.first_gradient, false);
        let Buffers { standardisation, gradient, scalars, by_branch, .. } = &self.buffers;
        let (state, branches) = chain.likelihood.branches();
        for (node, &slope) in by_branch[0].iter().enumerate() {
            let residuals = gradient.shifts.lanes(node);
            let curvature = 0.5 * power * branches.variances[node] * dot_lanes(residuals, residuals);
            let log_rates = [
                standardisation.log_rate(node, scalars),
                (branches.variances[node] / tree.lengths[node]).ln(),
            ];
            chain.approximation.learn(node, log_rates, (slope, curvature), weight);
        }

        let count = standardisation.dimensions();
        let (rest, derivatives) =
            (&self.trajectory.position[count..], &self.trajectory.first_gradient[count..]);
        // Other moves trade the level against the covariance, which hides nothing from this one.
        let level = scalars.level + state.covariance.log_determinant() / model.n_traits() as f64;
        let terms = ridge_terms(model, rest, state.pull.mean_rate());
        self.ridge_moments.add(&[level, terms[0], terms[1], terms[2], terms[3]], weight);
        if chain.sweep.number < 8 {
            chain.approximation.spreads = scalars.spreads;
            return;
        }
        for (index, (moments, information)) in self.moments.iter_mut().zip(&mut self.information).enumerate()
        {
            moments.add(&[rest[index]], weight);
            // Capped, because a chain that is still travelling has huge derivatives.
            *information +=
                weight.min(0.1) * (derivatives[index].powi(2).min(10.0 * *information) - *information);
        }
        let least = 0.25 / standardisation.total_curvature();
        let is_near =
            |bound: &f64| power > 0.0 && (state.background.mean / bound).ln().powi(2) < least.min(0.01);
        self.pinned += weight.min(0.05)
            * (f64::from(u8::from(model.priors.background_mean.iter().any(is_near))) - self.pinned);
        self.moments[LEVEL] = RunningMoments::new(&[0.0], self.fit_ridge().max(least));
        chain.approximation.spreads = [0, 1].map(|side| self.ridge_moments.mean(1 + side).sqrt());
        chain.approximation.single_period = ((30.0 * self.step.size) as u64).clamp(1, 8);
    }

    /// Regresses the level on its terms, and returns the variance that is left.
    fn fit_ridge(&mut self) -> f64 {
        let moments = &self.ridge_moments;
        let mut among = Matrix4::from_fn(|row, column| moments.covariance(1 + row, 1 + column));
        let with_level = Vector4::from_fn(|row, _| moments.covariance(0, 1 + row));
        let steadied = among.map_diagonal(|variance| 1.02 * variance + 1e-200);
        let exact = among;
        among.set_diagonal(&steadied);
        if let Some(slopes) = among.cholesky().map(|factor| factor.solve(&with_level)) {
            self.ridge =
                std::array::from_fn(|term| slopes[term].clamp(RIDGE_BOUNDS[term][0], RIDGE_BOUNDS[term][1]));
        }
        let slopes = Vector4::from(self.ridge);
        moments.covariance(0, 0) - 2.0 * slopes.dot(&with_level) + slopes.dot(&(exact * slopes))
    }
}

#[cfg(test)]
impl JointRates {
    /// The largest error of the gradient beside central differences, relative to its size.
    pub(super) fn gradient_error<K: Kernel>(&mut self, chain: &mut Chain<K>) -> f64 {
        self.begin(chain);
        let Self { trajectory, buffers, ridge, pinned, .. } = self;
        let (model, tree, power) = (chain.model, chain.tree, chain.sweep.power);
        let mut target = Target {
            model,
            tree,
            likelihood: &mut chain.likelihood,
            power,
            ridge: *ridge,
            holds_mean: *pinned > PINNED,
            buffers,
        };
        trajectory.gradient_error(&mut target)
    }
}
