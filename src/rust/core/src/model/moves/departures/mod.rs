//! One Hamiltonian move of the shared covariance, the noise, and the departures with their spreads,
//! for the dense kernel. Then the tips' true and uncertain values are drawn.
//!
//! The spreads and the noise may turn negative on the way, so there is no wall at zero.

mod drift;
mod shared;
mod target;

use super::tip_values::specimen_variance;
use super::{Chain, Move, PINNED};
use crate::model::covariance::Covariance;
use crate::model::likelihood::{Ancestors, Kernel};
use crate::model::tips::{Cell, observations::combine};
use crate::model::{TraitModel, state::State};
use crate::numerics::hamiltonian::Trajectory;
use crate::numerics::running::RunningMoments;
use crate::numerics::steps::{StepSize, Tally};
use crate::numerics::{Draw, Rng};
use crate::run::Sweep;
use crate::tree::Tree;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use target::{Buffers, DRIFT_SPREAD, SPREADS, Target};

const TRAJECTORY: f64 = 2.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DepartureMove {
    pub(super) step: StepSize,
    spread_steps: [StepSize; 2],
    pub(super) learnt: Learnt,
    #[serde(skip)]
    trajectory: Trajectory,
    #[serde(skip)]
    buffers: Option<Box<Buffers>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Learnt {
    /// The usual shared covariance, by columns.
    pub covariance: Vec<f64>,
    /// For each dimension of a departure, what a fork says of it beside what a plain contrast would.
    pub efficiencies: Vec<f64>,
    /// Of the spreads and then the noise.
    moments: Vec<RunningMoments>,
    /// The mean squared derivatives in those, and then in the shared covariance.
    information: Vec<f64>,
    /// How often lately the background mean has met a bound of its prior.
    pub bound_hits: f64,
}

impl Move for DepartureMove {
    fn new(model: &TraitModel) -> Option<Self> {
        let (departures, size, count) =
            (model.departures.as_ref()?, model.n_traits(), model.n_contrasts().max(1.0));
        let noise = vec![model.priors.noise_sd; usize::from(model.structure.noise) * size];
        let priors = [departures.spread_mean, departures.drift_mean.unwrap_or(1.0)].into_iter().chain(noise);
        let sds = Vec::from_iter(priors.map(|mean| mean * (4.0 / count).min(0.1).sqrt()));
        let of_shared = (0..shared::count(model)).map(|index| if index < size { 2.0 * count } else { count });
        Some(Self {
            step: StepSize::aiming_at(0.85, 0.3, 1.0),
            spread_steps: [StepSize::new(0.5), StepSize::new(0.5)],
            learnt: Learnt {
                covariance: DMatrix::<f64>::identity(size, size).as_slice().to_vec(),
                efficiencies: vec![1.0; departures.dimensions()],
                moments: sds.iter().map(|&sd| RunningMoments::new(&[sd], sd * sd)).collect(),
                information: sds.iter().map(|sd| sd.powi(-2)).chain(of_shared).collect(),
                bound_hits: 0.0,
            },
            trajectory: Trajectory::default(),
            buffers: None,
        })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let model = chain.model;
        if chain.sweep.power == 0.0 {
            return draw_from_prior(model, chain.likelihood.state_mut(), chain.sweep.rng);
        }
        self.scale_spreads(chain);
        self.follow_trajectory(model, chain.tree, chain.likelihood.state_mut(), &mut chain.sweep);
        if model.structure.noise || !model.tips.uncertain.is_empty() {
            let ancestors = chain.likelihood.draw_ancestors(chain.sweep.rng).clone();
            draw_tips(model, chain.likelihood.state_mut(), &ancestors, chain.sweep.rng);
        }
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![
            ("covariances by state", self.step.tally),
            ("spread of trait effects", self.spread_steps.iter().map(|step| step.tally).sum()),
        ]
    }
}

impl DepartureMove {
    /// Scales the drift, or the effects with it. Large departures make some covariances nearly
    /// singular, where trajectories diverge; this keeps their axes and widens them.
    fn scale_spreads<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let Some(priors) = &chain.model.departures else { return };
        let scales_effects = priors.drift_mean.is_none() || chain.sweep.rng.coin();
        let step = &mut self.spread_steps[usize::from(scales_effects)];
        let log_factor = step.offset(chain.sweep.rng);
        let before =
            (chain.likelihood.contrasts().log_likelihood(), chain.likelihood.state().departures.clone());
        let (departures, factor) = (&mut chain.likelihood.state_mut().departures, log_factor.exp());
        let log_prior_ratio = |spread: f64, mean: f64| log_factor - spread * (factor - 1.0) / mean;
        let mut log_ratio =
            priors.drift_mean.map_or(0.0, |mean| log_prior_ratio(departures.drift.spread, mean));
        departures.drift.spread *= factor;
        if scales_effects {
            log_ratio += log_prior_ratio(departures.spread, priors.spread_mean);
            departures.set_spread(departures.spread * factor);
        }
        log_ratio += chain.likelihood.contrasts().log_likelihood() - before.0;
        if !step.decide(log_ratio, chain.sweep.tuning, chain.sweep.rng) {
            chain.likelihood.state_mut().departures = before.1;
        }
    }

    fn follow_trajectory(&mut self, model: &TraitModel, tree: &Tree, state: &mut State, sweep: &mut Sweep) {
        if let Some(weight) = sweep.adaptation_weight() {
            let present = state.covariance.factor() * state.covariance.factor().transpose();
            self.learnt
                .covariance
                .iter_mut()
                .zip(&present)
                .for_each(|(usual, cell)| *usual += weight * (cell - *usual));
        }
        let buffers = self.buffers.get_or_insert_with(|| Box::new(Buffers::new(model)));
        let Some(mut target) = Target::new((model, tree, state), &self.learnt, buffers) else { return };
        target.begin(state, &self.learnt, &mut self.trajectory, sweep.rng);
        let first = self.trajectory.position[target.first_scalar()..].to_vec();
        let log_ratio = self.trajectory.integrate(&mut target, self.step.size, TRAJECTORY, sweep.rng);
        let accepted = self.step.decide(log_ratio, sweep.tuning, sweep.rng);
        let is_allowed = accepted && target.finish(&self.trajectory.position, state);
        let Some(weight) = sweep.adaptation_weight() else { return };
        let Learnt { efficiencies, moments, information, bound_hits, .. } = &mut self.learnt;
        if accepted {
            let is_pinned =
                !is_allowed || (*bound_hits > PINNED && is_near_bound(model, state.background.mean));
            *bound_hits += weight.min(0.05) * (f64::from(u8::from(is_pinned)) - *bound_hits);
        }
        if sweep.number < 8 {
            return;
        }
        moments.iter_mut().zip(first).for_each(|(moments, value)| moments.add(&[value], weight));
        let squares = self.trajectory.first_gradient[target.first_scalar()..].iter().map(|by| by * by);
        let seen = squares.chain(target.first_efficiencies.iter().copied());
        for (usual, seen) in information.iter_mut().chain(efficiencies).zip(seen) {
            // Capped, because a chain that is still travelling has huge derivatives.
            *usual += weight.min(0.1) * (seen.min(10.0 * *usual) - *usual);
        }
    }
}

impl Learnt {
    /// Of the spreads, the noise and the shared covariance.
    fn scales(&self) -> impl Iterator<Item = f64> {
        self.information.iter().enumerate().map(|(index, information)| match self.moments.get(index) {
            // Between the standard deviation given all else, and the one over all else.
            Some(moments) => {
                moments.sd(0)
                    / (moments.sd(0) * information.sqrt()).max(1.0).powf(if index < SPREADS {
                        0.3
                    } else {
                        0.7
                    })
            }
            None => information.sqrt().recip(),
        })
    }

    fn drift_spread(&self) -> f64 {
        self.moments[DRIFT_SPREAD].mean(0)
    }
}

fn is_near_bound(model: &TraitModel, mean: f64) -> bool {
    model.priors.background_mean.iter().any(|bound| (mean / bound).ln().powi(2) < 2.0 / model.n_contrasts())
}

fn draw_from_prior(model: &TraitModel, state: &mut State, rng: &mut Rng) {
    state.covariance = Covariance::draw(model.n_traits(), model.structure.correlated, &model.priors, rng);
    state.background.mean = model.draw_mean(rng);
    state.noise.sds.fill_with(|| model.priors.noise_sd * rng.exponential());
    state.departures = model.draw_departures(rng);
}

/// Given the true values, the uncertain values with their noise, and then the specimens' variance.
fn draw_tips(model: &TraitModel, state: &mut State, ancestors: &Ancestors, rng: &mut Rng) {
    if model.structure.noise {
        model.take_true_values(&ancestors.values, state);
    }
    for (index, each) in model.tips.uncertain.iter().enumerate() {
        let (sd, variance) =
            (state.noise.sds.get(each.column).copied(), state.latent.specimen_variances[index]);
        let draw = |cell: &Cell| {
            let value = ancestors.values.row(cell.tip)[each.column]
                + model.covariate_part(state, cell.tip, each.column);
            let Some(sd) = sd else { return value };
            let (mean, error) = combine(&cell.observations, variance).unwrap_or((0.0, f64::INFINITY));
            let gain = sd * sd / (sd * sd + error);
            value + gain * (mean - value) + sd * (1.0 - gain).sqrt() * rng.normal()
        };
        state.latent.values[index] = each.cells.iter().map(draw).collect();
        if let Some(specimens) = each.specimens {
            let prior = (variance, model.priors.specimen_variance);
            state.latent.specimen_variances[index] =
                specimen_variance(each, specimens, &state.latent.values[index], prior, rng);
        }
    }
}

#[cfg(test)]
impl DepartureMove {
    /// The largest error of the gradient beside central differences, relative to its size.
    pub(super) fn gradient_error(
        &mut self,
        (model, tree, state): (&TraitModel, &Tree, &State),
        rng: &mut Rng,
    ) -> f64 {
        let mut buffers = Buffers::new(model);
        let mut target = Target::new((model, tree, state), &self.learnt, &mut buffers).unwrap();
        target.begin(state, &self.learnt, &mut self.trajectory, rng);
        // Nothing may linger from a trajectory that diverged.
        let Trajectory { position, first_gradient, .. } = &mut self.trajectory;
        position.fill(f64::NAN);
        crate::numerics::hamiltonian::LogDensity::evaluate(&mut target, position, first_gradient, true);
        target.begin(state, &self.learnt, &mut self.trajectory, rng);
        self.trajectory.gradient_error(&mut target)
    }
}
