//! One Hamiltonian move of every branch's rate, the states' rates, the mean and the spread.
//!
//! A branch's coordinate is its score standardised under the guide. That holds a rate still where
//! the traits know it and lets it follow the spread where they do not, so the coordinates are
//! nearly independent with one trait or with fifty. The spread may turn negative on the way, which
//! only mirrors the scores, so there is no wall at zero.

use super::log_median;
use crate::model::background::{guide::score_posterior, Guide};
use crate::model::brownian::{Contrasts, Messages, Slopes};
use crate::model::history::{segments, MOST_STATES};
use crate::model::sampler::{Branches, Sampler, Workspace};
use crate::model::spec::Priors;
use crate::numerics::elementary::{dot, exp, ln, sum};
use crate::numerics::hamiltonian::LogDensity;
use crate::numerics::{lanes::vectorized, rows::columns};
use crate::tree::Tree;

/// Well over a quarter turn, because the spread moves more slowly than the other coordinates.
const TRAJECTORY: f64 = 2.6;

/// A position is the branches' coordinates, the spread, and a level for each block of states.
struct Rates<'a> {
    tree: &'a Tree,
    priors: &'a Priors,
    guide: &'a Guide,
    power: f64,
    /// A block's log median rate is its level less this times the squared spread.
    sag: f64,
    /// Block by block, the share of each branch that is spent in it.
    shares: &'a [f64],
    messages: &'a mut Messages,
    slopes: &'a mut Slopes,
    /// The latest evaluation. Its effects are absolute rates.
    branches: &'a mut Branches,
    scores: &'a mut [f64],
    contrasts: Contrasts,
    buffers: [&'a mut [f64]; 4],
}

impl LogDensity for Rates<'_> {
    #[inline(always)]
    fn evaluate(&mut self, position: &[f64], gradient: &mut [f64], wants_density: bool) -> f64 {
        let n = self.tree.n_nodes();
        let (coordinates, spread, levels) = (&position[..n], position[n], &position[n + 1..]);
        let [residuals, sds, factors, slopes] = &mut self.buffers;
        let (residuals, sds, factors, slopes) =
            (&mut residuals[..n], &mut sds[..n], &mut factors[..n], &mut slopes[..n]);
        let (effects, variances) = (&mut self.branches.effects[..n], &mut self.branches.variances[..n]);
        let (scores, curvatures, lengths) =
            (&mut self.scores[..n], &self.guide.curvatures[..n], &self.tree.lengths[..n]);

        let mut rates = [0.0; MOST_STATES];
        residuals.copy_from_slice(&self.guide.slopes);
        effects.fill(0.0);
        for ((rate, level), shares) in rates.iter_mut().zip(levels).zip(self.shares.chunks_exact(n)) {
            let log_rate = level - self.sag * spread * spread;
            *rate = exp(log_rate);
            for node in 0..n {
                effects[node] += shares[node] * *rate;
                residuals[node] -= shares[node] * log_rate * curvatures[node];
            }
        }
        for node in 0..n {
            let sd = (1.0 + spread * spread * curvatures[node]).sqrt().recip();
            (sds[node], scores[node]) = (sd, sd * (spread * residuals[node] * sd + coordinates[node]));
        }
        for node in 0..n {
            factors[node] = lengths[node] * exp(spread * scores[node]);
            variances[node] = factors[node] * effects[node];
        }
        let squares = self.messages.pass_up(self.tree, variances);
        self.slopes.measure(self.tree, self.messages, variances, slopes);

        // The chain rule. Each buffer is overwritten by a branch's part of some slope.
        let (on_coordinates, on_rest) = gradient.split_at_mut(n);
        for node in 0..n {
            let (sd, slope) = (sds[node], self.power * slopes[node]);
            let on_log_rate = slope * variances[node];
            let on_score = spread * on_log_rate - scores[node];
            let shrinking = spread * curvatures[node] * sd * sd;
            let drift = sd
                * (residuals[node] * sd
                    - shrinking * (2.0 * spread * residuals[node] * sd + coordinates[node]));
            on_coordinates[node] = on_score * sd;
            slopes[node] = on_log_rate * scores[node] + on_score * drift - shrinking;
            (factors[node], residuals[node]) = (slope * factors[node], on_score * shrinking);
        }
        let (total, concentration) =
            (rates[..levels.len()].iter().sum::<f64>(), self.priors.state_concentration);
        on_rest[0] = sum(slopes) - spread.signum() / self.priors.background_sd;
        for (block, shares) in self.shares.chunks_exact(n).enumerate() {
            let slope = rates[block] * dot(shares, factors) - dot(shares, residuals);
            on_rest[0] -= 2.0 * self.sag * spread * slope;
            on_rest[1 + block] = slope + concentration * (1.0 - levels.len() as f64 * rates[block] / total);
        }
        if !wants_density {
            return 0.0;
        }

        self.contrasts = self.messages.sum_up(squares);
        sds.iter_mut().for_each(|sd| *sd = ln(*sd));
        self.power * self.contrasts.log_likelihood(self.messages.means.columns()) - 0.5 * dot(scores, scores)
            + sum(sds)
            - spread.abs() / self.priors.background_sd
            + concentration * rates[..levels.len()].iter().map(|rate| ln(rate / total)).sum::<f64>()
    }
}

pub fn move_all_rates(sampler: &mut Sampler) {
    sampler.begin_trial();
    let Sampler { model, tree, state, work, tuning, sweep } = sampler;
    let Workspace { messages, slopes, trial, trajectory, scratch, shares, .. } = &mut **work;
    let (n, present, guide) = (tree.n_nodes(), &state.background, &tuning.guide);
    let (mut block_of, mut n_blocks) = ([0; MOST_STATES], 0);
    for (state, block) in state.state_rates.blocks.iter().enumerate() {
        let leader = block.trailing_zeros() as usize;
        block_of[state] = if leader == state { n_blocks } else { block_of[leader] };
        n_blocks += usize::from(leader == state);
    }
    shares.clear();
    shares.resize(n_blocks * n, 0.0);
    for (node, (path, &end)) in state.history.paths.iter().zip(&state.history.states).enumerate() {
        if path.is_empty() {
            shares[block_of[usize::from(end)] * n + node] = 1.0;
        } else {
            segments(path, end).for_each(|(state, from, to)| shares[block_of[state] * n + node] += to - from);
        }
    }

    let (sag, typical_spread) = (0.5 - tuning.ridge.slope(), tuning.ridge.typical_spread());
    trajectory.resize(n + 1 + n_blocks);
    let (coordinates, rest) = trajectory.position.split_at_mut(n);
    rest[0] = present.spread;
    for (block, rate) in block_of.iter().zip(&state.state_rates.rates) {
        rest[1 + block] = log_median(present) + rate.ln() + sag * present.spread.powi(2);
    }
    trajectory.scales[..n].fill(1.0);
    trajectory.scales[n] = tuning.ridge.spread_sd();
    let [centres, information] = columns(scratch, n);
    vectorized(
        #[inline(always)]
        || {
            centres.fill(-sag * present.spread.powi(2));
            for (information, curvature) in information.iter_mut().zip(&guide.curvatures) {
                *information = curvature / (1.0 + typical_spread * typical_spread * curvature);
            }
            for (block, shares) in shares.chunks_exact(n).enumerate() {
                centres.iter_mut().zip(shares).for_each(|(centre, share)| *centre += share * rest[1 + block]);
                let precision = dot(shares, information) + model.priors.state_concentration;
                trajectory.scales[n + 1 + block] = precision.sqrt().recip();
            }
            let (slopes, curvatures, scores) =
                (&guide.slopes[..n], &guide.curvatures[..n], &present.effects[..n]);
            for node in 0..n {
                let (mean, precision) =
                    score_posterior(slopes[node], curvatures[node], centres[node], present.spread);
                coordinates[node] = (scores[node] - mean) * precision.sqrt();
            }
        },
    );

    let mut rates = Rates {
        tree,
        priors: &model.priors,
        guide,
        power: sweep.power,
        sag,
        shares,
        messages,
        slopes,
        branches: &mut trial.branches,
        scores: &mut trial.background.effects,
        contrasts: Contrasts::default(),
        buffers: columns(scratch, n),
    };
    let log_ratio = vectorized(
        #[inline(always)]
        || trajectory.integrate(&mut rates, &tuning.joint_stride, TRAJECTORY, sweep.rng),
    );
    trial.contrasts = rates.contrasts;
    work.messages_are_current = false;
    if !tuning.joint_stride.decide(log_ratio, sweep.tuning, sweep.rng) {
        return;
    }

    let (trial, position) = (&mut work.trial, &work.trajectory.position);
    let spread = position[n];
    for (rate, block) in trial.state_rates.rates.iter_mut().zip(block_of) {
        *rate = exp(position[n + 1 + block] - sag * spread * spread);
    }
    let median = trial.state_rates.normalise();
    (trial.background.mean, trial.background.spread) = (median * (0.5 * spread * spread).exp(), spread.abs());
    if model.allows_mean(trial.background.mean) {
        trial.background.effects.iter_mut().for_each(|score| *score *= spread.signum());
        state.history.effects(&trial.state_rates.rates, &mut trial.branches.effects);
        sampler.accept_trial();
    }
}
