//! A random local clock: a branch inherits its parent's rate unless it carries a shift. Each
//! effect is the log of a shift's multiplier, and exactly zero where there is none.

use super::{Background, BackgroundModel, Context, Setting};
use crate::model::brownian::Star;
use crate::model::{sampler::Sampler, spec::Priors};
use crate::numerics::steps::{bactrian, Tally};
use crate::numerics::{elementary::ln, lanes::vectorized, rows::columns, Draw, Rng};
use crate::tree::Tree;
use std::f64::consts::FRAC_1_SQRT_2;

/// Moves of a whole clock in each sweep; each costs a pass over the tree.
const CLOCK_MOVES: usize = 2;
/// The precision that one trait gives a clock's log rate, for each of its branches.
const BRANCH_INFORMATION: f64 = 0.25;

pub struct LocalClocks;

#[derive(Clone, Copy)]
struct ShiftPrior {
    probability: f64,
    sd: f64,
}

impl ShiftPrior {
    /// Branches of no length are not branches: they only resolve polytomies.
    fn new(priors: &Priors, tree: &Tree) -> Self {
        let branches = tree.lengths.iter().filter(|&&length| length > 0.0).count();
        Self { probability: priors.expected_shifts / branches as f64, sd: priors.shift_sd }
    }

    fn draw_size(self, rng: &mut Rng) -> f64 {
        self.sd * (rng.normal() - 0.5 * self.sd)
    }

    /// Of a shift's size, without its constant; zero where there is no shift.
    #[inline(always)]
    fn log_density(self, shift: f64) -> f64 {
        if shift == 0.0 {
            0.0
        } else {
            -0.5 * (shift / self.sd + 0.5 * self.sd).powi(2)
        }
    }
}

impl BackgroundModel for LocalClocks {
    fn draw_effects(&self, priors: &Priors, tree: &Tree, rng: &mut Rng) -> Vec<f64> {
        let prior = ShiftPrior::new(priors, tree);
        let draw = |&length: &f64| {
            if length > 0.0 && rng.uniform() < prior.probability {
                prior.draw_size(rng)
            } else {
                0.0
            }
        };
        tree.lengths.iter().map(draw).collect()
    }

    fn rates(&self, background: &Background, tree: &Tree, rates: &mut [f64]) {
        rates[tree.root()] = background.mean;
        tree.branches_downward()
            .for_each(|(node, parent)| rates[node] = rates[parent] * factor(background.effects[node]));
    }

    fn update(&self, sampler: &mut Sampler) {
        let prior = ShiftPrior::new(&sampler.model.priors, sampler.tree);
        let Sampler { tree, state, work, tuning, sweep, .. } = sampler;
        let mut walker = Walker {
            prior,
            log_odds: (prior.probability / (1.0 - prior.probability)).ln(),
            lengths: &tree.lengths,
            shifts: &mut state.background.effects,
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
                walker.add_or_remove(star, 1);
                walker.add_or_remove(star, 2);
                walker.rearrange(star);
            },
        );
        work.contrasts = None;
        work.messages_are_current = true;
        for _ in 0..CLOCK_MOVES {
            move_one_clock(sampler, prior);
        }
        redraw_root(sampler, prior);
    }

    /// Each clock takes back the mean change in its branches' log rates, as far as the traits know
    /// its rate better than the prior does.
    fn follow(&self, from: Setting<&Background>, to: Setting<&mut Background>, context: Context) -> f64 {
        let (tree, prior) = (context.tree, ShiftPrior::new(context.priors, context.tree));
        let [changes, branches] = columns(context.scratch, tree.n_nodes());
        let (shifts, scale) = (&mut to.background.effects, to.background.mean / from.background.mean);
        vectorized(
            #[inline(always)]
            || {
                for ((change, before), after) in
                    changes.iter_mut().zip(from.state_effects).zip(to.state_effects)
                {
                    *change = ln(scale * after / before);
                }
            },
        );
        branches.fill(1.0);
        for (node, parent) in tree.branches_downward().rev().filter(|&(node, _)| shifts[node] == 0.0) {
            changes[parent] += changes[node];
            branches[parent] += branches[node];
        }
        changes[tree.root()] /= branches[tree.root()];
        to.background.mean *= (-changes[tree.root()]).exp();
        let mut log_ratio = 0.0;
        for (node, parent) in tree.branches_downward() {
            let mut step = 0.0;
            if shifts[node] != 0.0 {
                let weight =
                    BRANCH_INFORMATION * context.heated_traits * branches[node] * prior.sd * prior.sd;
                step = (changes[node] / branches[node] - changes[parent]) * weight / (1.0 + weight);
                log_ratio += prior.log_density(shifts[node] - step) - prior.log_density(shifts[node]);
                shifts[node] -= step;
            }
            changes[node] = changes[parent] + step;
        }
        log_ratio
    }

    fn report(&self, background: &Background) -> Option<(&'static str, f64)> {
        Some(("n_shifts", background.effects.iter().filter(|&&shift| shift != 0.0).count() as f64))
    }
}

#[inline(always)]
fn factor(shift: f64) -> f64 {
    if shift == 0.0 {
        1.0
    } else {
        shift.exp()
    }
}

/// Changes the rate of the root's clock or of another, while the clocks inside it keep theirs.
fn move_one_clock(sampler: &mut Sampler, prior: ShiftPrior) {
    sampler.begin_trial();
    let Sampler { tree, work, sweep, .. } = sampler;
    let (trial, rng) = (&mut work.trial.background, &mut *sweep.rng);
    let shifted = || (0..tree.n_nodes()).filter(|&node| trial.effects[node] != 0.0);
    let choice = if rng.coin() { None } else { Some(rng.index(shifted().count().max(1))) };
    let top = choice.and_then(|choice| shifted().nth(choice)).unwrap_or(tree.root());

    let [inside] = columns(&mut work.scratch, tree.n_nodes());
    inside.fill(0.0);
    inside[top] = 1.0;
    tree.branches_downward()
        .filter(|&(node, _)| trial.effects[node] == 0.0)
        .for_each(|(node, parent)| inside[node] = inside[parent]);
    let information =
        BRANCH_INFORMATION * sweep.power * work.messages.means.columns() as f64 * inside.iter().sum::<f64>();
    let step = 2.0 * bactrian(rng) / (information + prior.sd.powi(-2)).sqrt();

    let mut log_ratio = 0.0;
    for node in 0..tree.n_nodes() {
        let shift = &mut trial.effects[node];
        if *shift != 0.0 && (node == top || inside[tree.parent(node)] == 1.0) {
            log_ratio -= prior.log_density(*shift);
            *shift += if node == top { step } else { -step };
            log_ratio += prior.log_density(*shift);
        }
    }
    if top == tree.root() {
        trial.mean *= step.exp();
    }
    log_ratio += sampler.trial_log_likelihood_ratio(sampler.tree);
    if sampler.sweep.rng.accepts(log_ratio) {
        sampler.accept_trial();
    }
}

/// The branches see only the rates of the root's two children. Given those, this draws the root's
/// own rate: that of either child, or a third.
fn redraw_root(sampler: &mut Sampler, prior: ShiftPrior) {
    let (tree, background, rng) = (sampler.tree, &mut sampler.state.background, &mut *sampler.sweep.rng);
    let [left, right] = tree.children(tree.root());
    let gap = background.effects[left] - background.effects[right];
    if gap == 0.0 || tree.lengths[left] == 0.0 || tree.lengths[right] == 0.0 {
        return;
    }
    let both = prior.probability / (1.0 - prior.probability)
        * FRAC_1_SQRT_2
        * (-0.25 * (gap / prior.sd).powi(2)).exp();
    let shift = match rng.weighted(&[both, prior.log_density(gap).exp(), prior.log_density(-gap).exp()]) {
        0 => 0.5 * (gap - prior.sd * prior.sd) + prior.sd * FRAC_1_SQRT_2 * rng.normal(),
        1 => gap,
        _ => 0.0,
    };
    let mean = background.mean * (background.effects[left] - shift).exp();
    if both > 0.0 && sampler.model.allows_mean(mean) {
        (background.mean, background.effects[left], background.effects[right]) = (mean, shift, shift - gap);
    }
}

struct Walker<'a> {
    prior: ShiftPrior,
    log_odds: f64,
    lengths: &'a [f64],
    shifts: &'a mut [f64],
    power: f64,
    rng: &'a mut Rng,
    tally: &'a mut Tally,
}

impl Walker<'_> {
    #[inline(always)]
    fn present(&self, star: &Star) -> [f64; 3] {
        [self.shifts[star.nodes[0]], self.shifts[star.nodes[1]], self.shifts[star.nodes[2]]]
    }

    /// Decides on new shifts for a star's three branches.
    #[inline(always)]
    fn decide(&mut self, star: &mut Star, new: [f64; 3], log_ratio: f64) {
        if (0..3).any(|arm| new[arm] != 0.0 && self.lengths[star.nodes[arm]] == 0.0) {
            return;
        }
        let old = self.present(star);
        let above = new[0] - old[0];
        let below = [above + (new[1] - old[1]), above + (new[2] - old[2])];
        let clades = [factor(below[0]), factor(below[1])];
        let change = star.scale_clades([factor(above), clades[0], clades[1]], clades, below);
        let accepted = self.rng.accepts(self.power * change.log_ratio + log_ratio);
        self.tally.count(accepted);
        if accepted {
            star.apply(change);
            (0..3).for_each(|arm| self.shifts[star.nodes[arm]] = new[arm]);
        }
    }

    #[inline(always)]
    fn decide_by_sizes(&mut self, star: &mut Star, new: [f64; 3]) {
        let log_density =
            |shifts: [f64; 3]| shifts.into_iter().map(|shift| self.prior.log_density(shift)).sum::<f64>();
        let log_ratio = log_density(new) - log_density(self.present(star));
        self.decide(star, new, log_ratio);
    }

    /// A new shift is drawn from its prior, so only the odds of having one remain in the ratio.
    #[inline(always)]
    fn add_or_remove(&mut self, star: &mut Star, arm: usize) {
        let mut new = self.present(star);
        let adding = new[arm] == 0.0;
        new[arm] = if adding { self.prior.draw_size(self.rng) } else { 0.0 };
        self.decide(star, new, if adding { self.log_odds } else { -self.log_odds });
        let mut new = self.present(star);
        if new[arm] != 0.0 {
            new[arm] += self.prior.sd * bactrian(self.rng) * 0.1f64.powf(1.5 * self.rng.uniform().powi(2));
            self.decide_by_sizes(star, new);
        }
    }

    /// Moves shifts among a star's branches, keeping their number.
    #[inline(always)]
    fn rearrange(&mut self, star: &mut Star) {
        let mut new = self.present(star);
        if new == [0.0; 3] {
            return;
        }
        let spared = self.rng.index(3);
        new.swap((spared + 1) % 3, (spared + 2) % 3);
        if new != self.present(star) {
            self.decide(star, new, 0.0);
        }
        // Two shifts can give both clades the same rates in three ways, one for each bare branch.
        let old = self.present(star);
        let mut bare = (0..3).filter(|&arm| old[arm] == 0.0);
        if let (Some(bare), None) = (bare.next(), bare.next()) {
            let (left, right) = (old[0] + old[1], old[0] + old[2]);
            let ways = [[0.0, left, right], [left, 0.0, right - left], [right, left - right, 0.0]];
            let way = (bare + 1 + self.rng.index(2)) % 3;
            self.decide_by_sizes(star, ways[way]);
        }
    }
}
