//! One Hamiltonian move of every lognormal factor, the states' rates, the level and the size of
//! the noise.
//!
//! The spreads and the noise may turn negative on the way, so there is no wall at zero.

mod target;
mod trait_scales;
mod variances;

use super::{Chain, Move, PINNED};
use crate::model::{TraitModel, likelihood::Kernel, rates::Role};
use crate::numerics::hamiltonian::{LogDensity, Trajectory, Width};
use crate::numerics::steps::{StepSize, Tally};
use crate::numerics::{Rng, elementary::dot, running::RunningMoments};
use crate::vectorized;
use nalgebra::{Matrix4, Vector4};
use serde::{Deserialize, Serialize};
use target::{BLOCKS, Buffers, LEVEL, NOISE, ROOT, SPREADS, TREND, Target, ridge_terms};
use trait_scales::TraitScales;

/// Well over a quarter turn, because the spreads move more slowly than the other coordinates.
const TRAJECTORY: f64 = 2.9;
/// With this many traits and no noise, the approximation is good enough for the spreads to keep up.
const SHARP_TRAITS: usize = 4;
const SHORT_TRAJECTORY: f64 = 2.3;

/// Of the Fisher information, which overstates how well a low rate is known.
const CURVATURE_SHARE: f64 = 0.8;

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
    /// Of the coordinates from the level to the noise.
    widths: Vec<Width>,
    pub(super) traits: Option<TraitScales>,
    #[serde(skip)]
    trajectory: Trajectory,
    #[serde(skip)]
    buffers: Buffers,
}

fn shrinking<K: Kernel>(chain: &Chain<K>) -> f64 {
    chain
        .model
        .pull
        .as_ref()
        .map_or(0.0, |pull| pull.log_shrinkage(chain.likelihood.state().pull.mean_rate()))
}

impl Move for JointRates {
    fn new(model: &TraitModel) -> Option<Self> {
        let inherited =
            model.factors.find(Role::Inherited).map_or(1.0, |place| model.factors.spread_scales[place]);
        let sd = |index: usize| if index == SPREADS + 1 { 0.1 * inherited } else { 0.1 };
        (model.factors.are_lognormal() || model.structure.noise).then(|| Self {
            step: StepSize::aiming_at(0.85, 0.2, 1.0),
            ridge_moments: RunningMoments::new(&[0.0; 5], 0.0),
            ridge: [-0.25, 0.0, 0.0, model.factors.find(Role::Trend).map_or(1.0, |_| 0.0)],
            pinned: 0.0,
            widths: (0..=NOISE).map(|index| Width::new(sd(index))).collect(),
            traits: TraitScales::new(model),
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
        let is_sharp = chain.model.is_brownian() && chain.model.n_traits() >= SHARP_TRAITS;
        let duration = if is_sharp { SHORT_TRAJECTORY } else { TRAJECTORY };
        let (step, (mut target, trajectory, rng)) = (self.step.size, self.target(chain));
        let log_ratio = vectorized!({ trajectory.integrate(&mut target, step, duration, rng) });
        let is_allowed = target.model.allows_mean(target.buffers.proposal.background.mean);
        let log_ratio = log_ratio + target.power * target.try_end();
        let accepted = self.step.decide(log_ratio, chain.sweep.tuning, chain.sweep.rng);
        self.target(chain).0.settle(accepted && is_allowed);
        if let Some(weight) = chain.sweep.adaptation_weight() {
            self.learn(chain, weight);
        }
    }

    fn target<'a, 'b, K: Kernel>(
        &'a mut self,
        chain: &'a mut Chain<'b, K>,
    ) -> (Target<'a, 'b, K>, &'a mut Trajectory, &'a mut Rng) {
        let target = Target {
            model: chain.model,
            tree: chain.tree,
            power: chain.sweep.power,
            ridge: self.ridge,
            shrinking: shrinking(chain),
            holds_mean: self.pinned > PINNED,
            likelihood: &mut chain.likelihood,
            traits: self.traits.as_mut().filter(|_| self.buffers.moves_traits),
            buffers: &mut self.buffers,
        };
        (target, &mut self.trajectory, chain.sweep.rng)
    }

    /// Sets the trajectory's position and scales from the state.
    fn begin<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let Buffers {
            standardisation,
            proposal,
            gradient,
            scalars,
            blocks,
            variances,
            by_branch,
            moves_traits,
            rest: count,
            ..
        } = &mut self.buffers;
        variances.begin(chain.tree, &mut chain.likelihood);
        *moves_traits = self.traits.as_ref().is_some_and(TraitScales::is_worthwhile)
            && self.pinned <= PINNED
            && chain.likelihood.noisy_tips().is_some();
        let traits = self.traits.as_mut().filter(|_| *moves_traits);
        let (model, tree, state, shrinking) =
            (chain.model, chain.tree, chain.likelihood.state(), shrinking(chain));
        proposal.begin(state);
        standardisation.prepare(model, tree, &state.history, chain.approximation);
        gradient.shifts.shape(tree.n_nodes(), model.n_traits());
        gradient.variances.resize(tree.n_nodes(), 0.0);
        by_branch.resize(tree.n_nodes(), 0.0);
        blocks.prepare(&state.state_rates);

        let first = standardisation.dimensions();
        *count = first + traits.as_ref().map_or(0, |traits| traits.dimensions());
        let count = *count;
        self.trajectory.resize(count + BLOCKS + blocks.count());
        let (coordinates, rest) = self.trajectory.position.split_at_mut(count);
        standardisation.standardise(tree, state, (&mut coordinates[..first], scalars), chain.sweep.rng);
        rest[SPREADS..NOISE].copy_from_slice(&scalars.spreads);
        rest[NOISE] = proposal.noise_sd;
        rest[LEVEL] = scalars.level - dot(&self.ridge, &ridge_terms(rest, shrinking));
        (rest[ROOT], rest[TREND]) = (scalars.root, scalars.log_rates[model.n_states()..].iter().sum());
        blocks.read(&state.state_rates, &mut rest[BLOCKS..]);

        self.trajectory.scales.fill(1.0);
        let scales = &mut self.trajectory.scales[count..];
        for (index, (scale, width)) in scales.iter_mut().zip(&self.widths).enumerate() {
            *scale = width.scale(if (SPREADS..NOISE).contains(&index) { 0.25 } else { 0.5 });
        }
        for (side, role) in [Role::Own, Role::Inherited].into_iter().enumerate() {
            scales[SPREADS + side] *= f64::from(u8::from(model.factors.find(role).is_some()));
        }
        scales[LEVEL] *= f64::from(u8::from(self.pinned <= PINNED));
        scales[NOISE] *= f64::from(u8::from(chain.likelihood.integrates_noise() && traits.is_none()));
        scales[TREND] = model.factors.find(Role::Trend).map_or(0.0, |place| {
            (standardisation.state_information[model.n_states()]
                + model.factors.spread_scales[place].powi(-2))
            .powf(-0.5)
        });
        blocks.set_scales(
            &standardisation.state_information,
            model.priors.state_concentration,
            &mut scales[BLOCKS..],
        );
        if let Some(traits) = traits {
            let Trajectory { position, scales, .. } = &mut self.trajectory;
            traits.begin(
                model,
                &mut chain.likelihood,
                &mut position[first..count],
                &mut scales[first..count],
            );
        }
    }

    /// From the state as the move has left it.
    fn learn<K: Kernel>(&mut self, chain: &mut Chain<K>, weight: f64) {
        let (model, tree, power) = (chain.model, chain.tree, chain.sweep.power);
        if let Some((traits, (_, whitening, state))) = self.traits.as_mut().zip(chain.likelihood.noisy_tips())
        {
            traits.learn_collinearity(&state.covariance, whitening, weight);
        }
        self.begin(chain);
        let (mut target, trajectory, _) = self.target(chain);
        target.evaluate(&trajectory.position, &mut trajectory.first_gradient, false);
        let (shrinking, Buffers { standardisation, gradient, scalars, variances, by_branch, .. }) =
            (shrinking(chain), &self.buffers);
        let ((state, branches), (centres, level)) =
            (chain.likelihood.branches(), standardisation.log_rates(scalars));
        for (node, &slope) in by_branch.iter().enumerate() {
            let squares = 0.5 * power * variances.values[node] * gradient.shift_squares(node);
            // A branch makes only this share of the variance of the gap between its two sides.
            let share =
                (2.0 * (squares - slope) / (power * model.n_traits() as f64 + 1e-300)).clamp(0.0, 1.0);
            let curvature = CURVATURE_SHARE * share * squares;
            let log_rates = [centres[node] + level, (branches.variances[node] / tree.lengths[node]).ln()];
            chain.approximation.learn(node, log_rates, (slope, curvature), weight);
        }

        let (first, count) = (standardisation.dimensions(), self.buffers.rest);
        let (rest, derivatives) =
            (&self.trajectory.position[count..], &self.trajectory.first_gradient[count..]);
        // Other moves trade the level against the covariance, which hides nothing from this one.
        let level = scalars.level + state.covariance.log_determinant() / model.n_traits() as f64;
        let terms = ridge_terms(rest, shrinking);
        self.ridge_moments.add(&[level, terms[0], terms[1], terms[2], terms[3]], weight);
        if chain.sweep.number < 8 {
            chain.approximation.spreads = scalars.spreads;
            return;
        }
        for ((width, &coordinate), &derivative) in self.widths.iter_mut().zip(rest).zip(derivatives) {
            width.learn(coordinate, derivative, weight);
        }
        if let Some(traits) = &mut self.traits {
            traits.learn(
                &self.trajectory.position[first..count],
                &self.trajectory.first_gradient[first..count],
                weight,
            );
        }
        let least = 0.25 / standardisation.total_curvature();
        let is_near =
            |bound: &f64| power > 0.0 && (state.background.mean / bound).ln().powi(2) < least.min(0.01);
        self.pinned += weight.min(0.05)
            * (f64::from(u8::from(model.priors.background_mean.iter().any(is_near))) - self.pinned);
        self.widths[LEVEL].moments = RunningMoments::new(&[0.0], self.fit_ridge().max(least));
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
        struct Whole<'a, 'b, K>(Target<'a, 'b, K>);
        impl<K: Kernel> LogDensity for Whole<'_, '_, K> {
            fn evaluate(&mut self, position: &[f64], gradient: &mut [f64], _: bool) -> f64 {
                let Self(target) = self;
                let log_density = target.evaluate(position, gradient, true) + target.power * target.try_end();
                target.settle(false);
                target.likelihood.prepare_gradient(&mut Vec::new());
                log_density
            }
        }
        self.begin(chain);
        let (target, trajectory, _) = self.target(chain);
        trajectory.gradient_error(&mut Whole(target))
    }
}
