//! Autocorrelated lognormal rates: the log rate moves down the tree as Brownian motion, and a
//! branch has the mean of the rates at its ends. Each effect is the standard normal score of a
//! branch's change in log rate.

use super::guide::{carry_score, score_posterior};
use super::{Background, BackgroundModel, Context, Guide, Setting};
use crate::model::brownian::Star;
use crate::model::{sampler::Sampler, spec::Priors};
use crate::numerics::elementary::exp;
use crate::numerics::steps::{bactrian, Tally};
use crate::numerics::{lanes::vectorized, rows::columns, Draw, Rng};
use crate::tree::Tree;

pub struct Autocorrelated;

impl BackgroundModel for Autocorrelated {
    fn spread_time_power(&self) -> Option<f64> {
        Some(-0.5)
    }

    fn draw_effects(&self, _: &Priors, tree: &Tree, rng: &mut Rng) -> Vec<f64> {
        (0..tree.n_nodes()).map(|_| rng.normal()).collect()
    }

    fn rates(&self, background: &Background, tree: &Tree, rates: &mut [f64]) {
        growths(background, tree, rates);
        rates[tree.root()] = background.mean;
        tree.branches_downward().for_each(|(node, parent)| rates[node] *= rates[parent]);
        tree.branches_downward()
            .rev()
            .for_each(|(node, parent)| rates[node] = 0.5 * (rates[node] + rates[parent]));
    }

    fn update(&self, sampler: &mut Sampler) {
        let Sampler { tree, state, work, tuning, sweep, .. } = sampler;
        let [growth, levels, information] = columns(&mut work.scratch, tree.n_nodes());
        growths(&state.background, tree, growth);
        levels[tree.root()] = state.background.mean.ln();
        information.copy_from_slice(&tuning.guide.curvatures);
        tree.branches_downward().rev().for_each(|(node, parent)| information[parent] += information[node]);
        let (lesson, effects) = (sweep.adaptation_weight(), &work.branches.effects);
        let mut walker = Walker {
            lengths: &tree.lengths,
            spread: state.background.spread,
            scores: &mut state.background.effects,
            growth,
            levels,
            power: sweep.power,
            rng: sweep.rng,
            tally: &mut tuning.background_moves,
        };
        work.tour.walk_scaling(
            tree,
            &mut work.messages,
            &mut work.branches.variances,
            #[inline(always)]
            |star| {
                walker.move_centre(star, tuning.guide.curvatures[star.nodes[0]]);
                for arm in [1, 2] {
                    walker.move_clade(star, arm, information[star.nodes[arm]]);
                }
                if let Some(weight) = lesson {
                    walker.teach(&mut tuning.guide, star, tree, effects, weight);
                }
            },
        );
        state.background.effects[tree.root()] = sweep.rng.normal();
        work.contrasts = None;
        work.messages_are_current = true;
        sampler.update_root_rate();
    }

    /// Holds each score at its quantile under the guide, given the log rate above it.
    fn follow(&self, from: Setting<&Background>, to: Setting<&mut Background>, context: Context) -> f64 {
        let Context { tree, guide, scratch, .. } = context;
        let [roots, slopes_0, curvatures_0, levels_0, slopes_1, curvatures_1, levels_1] =
            columns(scratch, tree.n_nodes());
        let mut sides = [
            Side {
                spread: from.background.spread,
                slopes: slopes_0,
                curvatures: curvatures_0,
                levels: levels_0,
            },
            Side {
                spread: to.background.spread,
                slopes: slopes_1,
                curvatures: curvatures_1,
                levels: levels_1,
            },
        ];
        vectorized(
            #[inline(always)]
            || {
                roots.iter_mut().zip(&tree.lengths).for_each(|(root, length)| *root = length.sqrt());
                sides[0].gather(tree, guide, from.state_effects, from.background.mean);
                sides[1].gather(tree, guide, to.state_effects, to.background.mean);
                let mut log_ratio = 0.0;
                for fork in tree.forks().iter().rev() {
                    let [parent, left, right] = fork.nodes();
                    for node in [left, right] {
                        let score = to.background.effects[node];
                        let [before, after] =
                            [0, 1].map(|side| sides[side].posterior(node, parent, roots[node]));
                        let (carried, change) = carry_score(score, before, after);
                        for (side, score) in sides.iter_mut().zip([score, carried]) {
                            side.levels[node] = side.levels[parent] + side.spread * roots[node] * score;
                        }
                        to.background.effects[node] = carried;
                        log_ratio += change;
                    }
                }
                log_ratio
            },
        )
    }
}

/// The rate at the bottom of each branch over the rate at its top.
fn growths(background: &Background, tree: &Tree, growths: &mut [f64]) {
    vectorized(
        #[inline(always)]
        || {
            for ((growth, score), length) in growths.iter_mut().zip(&background.effects).zip(&tree.lengths) {
                *growth = exp(background.spread * length.sqrt() * score);
            }
        },
    );
}

/// What the guide says about each node's log rate from below, before or after a move.
struct Side<'a> {
    spread: f64,
    slopes: &'a mut [f64],
    curvatures: &'a mut [f64],
    levels: &'a mut [f64],
}

impl Side<'_> {
    #[inline(always)]
    fn gather(&mut self, tree: &Tree, guide: &Guide, state_effects: &[f64], mean: f64) {
        self.curvatures.copy_from_slice(&guide.curvatures);
        for (((out, slope), curvature), &effect) in
            self.slopes.iter_mut().zip(&guide.slopes).zip(&guide.curvatures).zip(state_effects)
        {
            *out = slope - curvature * crate::numerics::elementary::ln(effect);
        }
        for fork in tree.forks() {
            let [parent, left, right] = fork.nodes();
            for node in [left, right] {
                let passed =
                    (1.0 + self.spread * self.spread * tree.lengths[node] * self.curvatures[node]).recip();
                self.slopes[parent] += passed * self.slopes[node];
                self.curvatures[parent] += passed * self.curvatures[node];
            }
        }
        self.levels[tree.root()] = mean.ln();
    }

    #[inline(always)]
    fn posterior(&self, node: usize, parent: usize, root_length: f64) -> (f64, f64) {
        score_posterior(
            self.slopes[node],
            self.curvatures[node],
            self.levels[parent],
            self.spread * root_length,
        )
    }
}

struct Walker<'a> {
    lengths: &'a [f64],
    spread: f64,
    scores: &'a mut [f64],
    growth: &'a mut [f64],
    /// The log rate at each node that the walk has reached.
    levels: &'a mut [f64],
    power: f64,
    rng: &'a mut Rng,
    tally: &'a mut Tally,
}

impl Walker<'_> {
    #[inline(always)]
    fn sd(&self, node: usize) -> f64 {
        self.spread * self.lengths[node].sqrt()
    }

    /// Moves one node's rate and no other. The proposal preserves the prior given its neighbours.
    #[inline(always)]
    fn move_centre(&mut self, star: &mut Star, information: f64) {
        let nodes = star.nodes;
        let per_sd = [self.sd(nodes[0]).recip(), -self.sd(nodes[1]).recip(), -self.sd(nodes[2]).recip()];
        let precision: f64 = per_sd.iter().map(|per_sd| per_sd * per_sd).sum();
        if !precision.is_finite() {
            return;
        }
        let mean = -(0..3).map(|arm| self.scores[nodes[arm]] * per_sd[arm]).sum::<f64>() / precision;
        let memory = memory(information / precision);
        let shift = (1.0 - memory) * mean + ((1.0 - memory * memory) / precision).sqrt() * self.rng.normal();
        let (factor, growth) =
            (shift.exp(), [self.growth[nodes[0]], self.growth[nodes[1]], self.growth[nodes[2]]]);
        let change = star.scale_branches([
            (1.0 + growth[0] * factor) / (1.0 + growth[0]),
            (factor + growth[1]) / (1.0 + growth[1]),
            (factor + growth[2]) / (1.0 + growth[2]),
        ]);
        if self.rng.accepts(self.power * change.log_ratio) {
            star.apply(change);
            self.levels[nodes[0]] += shift;
            for arm in 0..3 {
                self.scores[nodes[arm]] += shift * per_sd[arm];
                self.growth[nodes[arm]] *= if arm == 0 { factor } else { factor.recip() };
            }
        }
    }

    /// Moves one branch's score, which rescales the whole clade below it.
    #[inline(always)]
    fn move_clade(&mut self, star: &mut Star, arm: usize, information: f64) {
        let node = star.nodes[arm];
        let (sd, old) = (self.sd(node), self.scores[node]);
        let weight = information * sd * sd;
        let (new, log_prior_ratio) = if weight < 4.0 {
            let memory = memory(weight);
            (memory * old + (1.0 - memory * memory).sqrt() * self.rng.normal(), 0.0)
        } else {
            let new = old + 2.0 * bactrian(self.rng) / (1.0 + weight).sqrt();
            (new, 0.5 * (old * old - new * new))
        };
        let (mut branches, mut clades, mut log_clades) = ([1.0; 3], [1.0; 2], [0.0; 2]);
        log_clades[arm - 1] = sd * (new - old);
        clades[arm - 1] = log_clades[arm - 1].exp();
        let growth = self.growth[node] * clades[arm - 1];
        branches[arm] = (1.0 + growth) / (1.0 + self.growth[node]);
        let change = star.scale_clades(branches, clades, log_clades);
        let accepted = self.rng.accepts(self.power * change.log_ratio + log_prior_ratio);
        self.tally.count(accepted);
        if accepted {
            star.apply(change);
            (self.scores[node], self.growth[node]) = (new, growth);
        }
        self.levels[node] = self.levels[star.nodes[0]] + sd * self.scores[node];
    }

    /// Shares what the traits say about each branch between the nodes at its ends.
    #[inline(always)]
    fn teach(&self, guide: &mut Guide, star: &Star, tree: &Tree, state_effects: &[f64], weight: f64) {
        let mut learn = |node: usize, (slope, curvature): (f64, f64)| {
            guide.learn(
                node,
                self.levels[node] + state_effects[node].ln(),
                (self.power * slope, self.power * curvature),
                weight,
            );
        };
        let mut centre = (0.0, 0.0);
        for (arm, &node) in star.nodes.iter().enumerate() {
            let (slope, curvature) = star.pull(arm);
            let lower = self.growth[node] / (1.0 + self.growth[node]);
            let share = if arm == 0 { lower } else { 1.0 - lower };
            centre = (centre.0 + share * slope, centre.1 + share * curvature);
            if tree.is_tip(node) {
                learn(node, (lower * slope, lower * curvature));
            }
        }
        learn(star.nodes[0], centre);
    }
}

/// How much of the old value a prior-preserving proposal keeps, when the data have `weight` times
/// the prior's precision. With weak data it overshoots, which speeds up diffusion.
#[inline(always)]
fn memory(weight: f64) -> f64 {
    (weight - 1.0) / (weight + 2.0)
}
