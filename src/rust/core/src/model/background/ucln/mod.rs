//! Independent lognormal rates. Each effect is the standard normal score of a branch's log rate.

mod joint;

use super::guide::{carry_score, score_posterior};
use super::{Background, BackgroundModel, Context, Setting};
use crate::model::{brownian::Star, sampler::Sampler, spec::Priors};
use crate::numerics::elementary::{exp, ln, sum};
use crate::numerics::{lanes::vectorized, rows::columns, Draw, Rng};
use crate::tree::Tree;

pub struct Uncorrelated;

/// The joint move does most of the work. Moves of one parameter teach the guide in warm-up, and
/// afterwards free a chain from corners that a trajectory cannot leave. The shorter its steps, the
/// dearer a trajectory is beside them.
fn single_moves_are_due(sampler: &Sampler) -> bool {
    sampler.sweep.number % ((20.0 * sampler.tuning.joint_stride.size) as u64).clamp(1, 8) == 0
}

/// The mean of the log rates.
fn log_median(background: &Background) -> f64 {
    background.mean.ln() - 0.5 * background.spread.powi(2)
}

impl BackgroundModel for Uncorrelated {
    fn spread_time_power(&self) -> Option<f64> {
        Some(0.0)
    }

    fn draw_effects(&self, _: &Priors, tree: &Tree, rng: &mut Rng) -> Vec<f64> {
        (0..tree.n_nodes()).map(|_| rng.normal()).collect()
    }

    fn rates(&self, background: &Background, _: &Tree, rates: &mut [f64]) {
        let (centre, spread) = (log_median(background), background.spread);
        vectorized(
            #[inline(always)]
            || {
                rates
                    .iter_mut()
                    .zip(&background.effects)
                    .for_each(|(rate, score)| *rate = exp(centre + spread * score))
            },
        );
    }

    fn update(&self, sampler: &mut Sampler) {
        if !sampler.sweep.tuning && !single_moves_are_due(sampler) {
            return;
        }
        sampler.freshen_messages();
        propose_scores(sampler);
        let Sampler { tree, state, work, tuning, sweep, .. } = sampler;
        let (centre, spread) = (log_median(&state.background), state.background.spread);
        let (scores, effects) = (&mut state.background.effects, &work.branches.effects);
        let [proposed, factors, hurdles] = columns(&mut work.scratch, tree.n_nodes());
        let (power, lesson) = (sweep.power, sweep.adaptation_weight());
        work.tour.walk(
            tree,
            &mut work.messages,
            &mut work.branches.variances,
            #[inline(always)]
            |star| {
                for arm in [1, 2] {
                    let node = star.nodes[arm];
                    let mut branches = [1.0; 3];
                    branches[arm] = factors[node];
                    let change = star.scale_branches(branches);
                    let accepted = power * change.log_ratio > hurdles[node];
                    tuning.background_moves.count(accepted);
                    if accepted {
                        star.apply(change);
                        scores[node] = proposed[node];
                    }
                    if let Some(weight) = lesson {
                        let (slope, curvature) = star.pull(arm);
                        let log_rate = centre + spread * scores[node] + effects[node].ln();
                        tuning.guide.learn(node, log_rate, (power * slope, power * curvature), weight);
                    }
                }
                if spread > 1.0 {
                    exchange_variances(star, scores, spread, power, sweep.rng);
                }
            },
        );
        scores[tree.root()] = sweep.rng.normal();
        work.contrasts = None;
    }

    fn update_scales(&self, sampler: &mut Sampler) {
        joint::move_all_rates(sampler);
        if single_moves_are_due(sampler) {
            sampler.update_state_rates();
            sampler.update_background_spread();
        }
    }

    fn follow(&self, from: Setting<&Background>, to: Setting<&mut Background>, context: Context) -> f64 {
        let Context { guide, scratch, .. } = context;
        let n = from.state_effects.len();
        let centres = [log_median(from.background), log_median(to.background)];
        let spreads = [from.background.spread, to.background.spread];
        let [log_ratios] = columns(scratch, n);
        let (slopes, curvatures) = (&guide.slopes[..n], &guide.curvatures[..n]);
        let (before, after, scores) =
            (from.state_effects, &to.state_effects[..n], &mut to.background.effects[..n]);
        vectorized(
            #[inline(always)]
            || {
                for node in 0..n {
                    let from = score_posterior(
                        slopes[node],
                        curvatures[node],
                        centres[0] + ln(before[node]),
                        spreads[0],
                    );
                    let to = score_posterior(
                        slopes[node],
                        curvatures[node],
                        centres[1] + ln(after[node]),
                        spreads[1],
                    );
                    (scores[node], log_ratios[node]) = carry_score(scores[node], from, to);
                }
                sum(log_ratios)
            },
        )
    }

    fn log_rates_are_independent_normals(&self) -> bool {
        true
    }
}

/// Where rates differ widely, a large change in the traits belongs to one branch or to its
/// neighbour, and seldom to both. This passes between the two by swapping their variances.
#[inline(always)]
fn exchange_variances(star: &mut Star, scores: &mut [f64], spread: f64, power: f64, rng: &mut Rng) {
    let [first, second] = [[1, 2], [1, 2], [0, 1], [0, 2]][rng.index(4)];
    let factor = star.variance(second) / star.variance(first);
    if !factor.is_normal() {
        return;
    }
    let mut branches = [1.0; 3];
    (branches[first], branches[second]) = (factor, factor.recip());
    let change = star.scale_branches(branches);
    let (first, second, shift) = (star.nodes[first], star.nodes[second], ln(factor) / spread);
    if rng.accepts(power * change.log_ratio + shift * (scores[second] - scores[first] - shift)) {
        star.apply(change);
        scores[first] += shift;
        scores[second] -= shift;
    }
}

/// Fills the scratch space with each branch's proposed score, the factor on its rate, and the log
/// likelihood ratio that it must beat. Nothing here waits on the tour, so it all vectorises.
fn propose_scores(sampler: &mut Sampler) {
    let Sampler { tree, state, work, tuning, sweep, .. } = sampler;
    let n = tree.n_nodes();
    let [proposed, factors, hurdles] = columns(&mut work.scratch, n);
    proposed.fill_with(|| sweep.rng.normal());
    hurdles.fill_with(|| -sweep.rng.exponential());
    // Mostly a fresh draw from the guide. A short step under the prior frees a rate that the
    // guide has wrong.
    let (trust, memory) = if sweep.rng.index(5) == 0 { (0.0, 0.9) } else { (1.0, -0.3f64) };
    let innovation = (1.0 - memory * memory).sqrt();
    let (centre, spread) = (log_median(&state.background), state.background.spread);
    let (slopes, curvatures) = (&tuning.guide.slopes[..n], &tuning.guide.curvatures[..n]);
    let (scores, effects) = (&state.background.effects[..n], &work.branches.effects[..n]);
    vectorized(
        #[inline(always)]
        || {
            for node in 0..n {
                let (mean, precision) = score_posterior(
                    trust * slopes[node],
                    trust * curvatures[node],
                    centre + ln(effects[node]),
                    spread,
                );
                let precision = 0.5 * (1.0 + precision);
                let (old, offset) = (scores[node], scores[node] - mean);
                let new_offset = memory * offset + innovation * proposed[node] / precision.sqrt();
                let new = mean + new_offset;
                let hastings = 0.5 * precision * (new_offset * new_offset - offset * offset);
                hurdles[node] -= 0.5 * (old * old - new * new) + hastings;
                (proposed[node], factors[node]) = (new, exp(spread * (new - old)));
            }
        },
    );
}
