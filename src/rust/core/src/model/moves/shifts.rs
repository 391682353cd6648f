//! The moves of random local clocks.

use super::{Chain, Move};
use crate::model::TraitModel;
use crate::model::likelihood::{Kernel, Star};
use crate::model::rates::{Role, ShiftPrior, shift_factor};
use crate::model::state::{Proposal, State};
use crate::numerics::steps::{Tally, bactrian};
use crate::numerics::{Draw, Rng, elementary::ln, lanes::vectorized, rows::columns};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};
use std::f64::consts::FRAC_1_SQRT_2;

/// Moves of a whole clock in each sweep; each costs a pass over the tree.
const CLOCK_MOVES: usize = 2;
/// The precision that one trait gives a clock's log rate, for each of its branches.
const BRANCH_INFORMATION: f64 = 0.25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LocalClocks {
    place: usize,
    tally: Tally,
    #[serde(skip)]
    proposal: Proposal,
    #[serde(skip)]
    inside: Vec<bool>,
}

impl Move for LocalClocks {
    fn new(model: &TraitModel) -> Option<Self> {
        model.factors.find(Role::Shifts).map(|place| Self { place, ..Self::default() })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let prior = ShiftPrior::new(&chain.model.priors, chain.tree);
        let (log_odds, lengths, power, rng) =
            (prior.odds().ln(), &chain.tree.lengths, chain.sweep.power, &mut *chain.sweep.rng);
        chain.likelihood.traverse::<true>(
            #[inline(always)]
            |star, state| {
                let shifts = &mut state.background.factors[self.place].scores;
                let mut walker =
                    Walker { prior, log_odds, lengths, shifts, power, rng, tally: &mut self.tally };
                walker.add_or_remove(star, 1);
                walker.add_or_remove(star, 2);
                walker.rearrange(star);
            },
        );
        for _ in 0..CLOCK_MOVES {
            self.move_one_clock(chain, prior);
        }
        self.redraw_root(chain, prior);
    }

    fn update_again<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        self.update(chain);
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![("branch background rate", self.tally)]
    }
}

/// When the states' rates move, each clock takes back the mean change in its branches' log rates,
/// as far as the traits know its rate better than the prior does. Returns the log prior ratio.
pub fn follow_state_rates(
    (model, tree, state): (&TraitModel, &Tree, &State),
    place: usize,
    power: f64,
    proposal: &mut Proposal,
    scratch: &mut Vec<f64>,
) -> f64 {
    let prior = ShiftPrior::new(&model.priors, tree);
    let [changes, branches] = columns(scratch, tree.n_nodes());
    let (scale, background) = (proposal.background.mean / state.background.mean, &mut proposal.background);
    let shifts = &mut background.factors[place].scores;
    for (node, change) in changes.iter_mut().enumerate() {
        *change = scale * state.history.average(node, &proposal.state_rates.rates)
            / state.history.average(node, &state.state_rates.rates);
    }
    vectorized(
        #[inline(always)]
        || changes.iter_mut().for_each(|change| *change = ln(*change)),
    );
    branches.fill(1.0);
    for (node, parent) in tree.branches_downward().rev().filter(|&(node, _)| shifts[node] == 0.0) {
        changes[parent] += changes[node];
        branches[parent] += branches[node];
    }
    changes[tree.root()] /= branches[tree.root()];
    background.mean *= (-changes[tree.root()]).exp();
    let (mut log_ratio, information) = (0.0, BRANCH_INFORMATION * power * model.n_traits() as f64);
    for (node, parent) in tree.branches_downward() {
        let mut step = 0.0;
        if shifts[node] != 0.0 {
            let weight = information * branches[node] * prior.sd * prior.sd;
            step = (changes[node] / branches[node] - changes[parent]) * weight / (1.0 + weight);
            log_ratio += prior.log_density(shifts[node] - step) - prior.log_density(shifts[node]);
            shifts[node] -= step;
        }
        changes[node] = changes[parent] + step;
    }
    log_ratio
}

impl LocalClocks {
    /// Changes the rate of the root's clock or of another, while the clocks inside it keep theirs.
    fn move_one_clock<K: Kernel>(&mut self, chain: &mut Chain<K>, prior: ShiftPrior) {
        self.proposal.begin(chain.likelihood.state());
        let (tree, background, rng) = (chain.tree, &mut self.proposal.background, &mut *chain.sweep.rng);
        let (shifts, inside) = (&mut background.factors[self.place].scores, &mut self.inside);
        let shifted = || (0..tree.n_nodes()).filter(|&node| shifts[node] != 0.0);
        let choice = if rng.coin() { None } else { Some(rng.index(shifted().count().max(1))) };
        let top = choice.and_then(|choice| shifted().nth(choice)).unwrap_or(tree.root());

        inside.clear();
        inside.resize(tree.n_nodes(), false);
        inside[top] = true;
        tree.branches_downward()
            .filter(|&(node, _)| shifts[node] == 0.0)
            .for_each(|(node, parent)| inside[node] = inside[parent]);
        let branches = inside.iter().filter(|&&inside| inside).count() * chain.model.n_traits();
        let information = BRANCH_INFORMATION * chain.sweep.power * branches as f64;
        let step = 2.0 * bactrian(rng) / (information + prior.sd.powi(-2)).sqrt();

        let mut log_ratio = 0.0;
        for (node, shift) in shifts.iter_mut().enumerate() {
            if *shift != 0.0 && (node == top || inside[tree.parent(node)]) {
                log_ratio -= prior.log_density(*shift);
                *shift += if node == top { step } else { -step };
                log_ratio += prior.log_density(*shift);
            }
        }
        if top == tree.root() {
            background.mean *= step.exp();
        }
        chain.offer(&mut self.proposal, log_ratio);
    }

    /// The branches see only the rates of the root's two children. Given those, this draws the
    /// root's own rate: that of either child, or a third.
    fn redraw_root<K: Kernel>(&mut self, chain: &mut Chain<K>, prior: ShiftPrior) {
        let (tree, state, rng) = (chain.tree, chain.likelihood.state(), &mut *chain.sweep.rng);
        let ([left, right], shifts) =
            (tree.children(tree.root()), &state.background.factors[self.place].scores);
        let gap = shifts[left] - shifts[right];
        let both = prior.odds() * FRAC_1_SQRT_2 * (-0.25 * (gap / prior.sd).powi(2)).exp();
        if gap == 0.0 || both == 0.0 || tree.lengths[left] == 0.0 || tree.lengths[right] == 0.0 {
            return;
        }
        let shift = match rng.weighted(&[both, prior.log_density(gap).exp(), prior.log_density(-gap).exp()]) {
            0 => 0.5 * (gap - prior.sd * prior.sd) + prior.sd * FRAC_1_SQRT_2 * rng.normal(),
            1 => gap,
            _ => 0.0,
        };
        self.proposal.begin(state);
        self.proposal.background.mean *= (shifts[left] - shift).exp();
        let shifts = &mut self.proposal.background.factors[self.place].scores;
        (shifts[left], shifts[right]) = (shift, shift - gap);
        chain.offer(&mut self.proposal, 0.0);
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
    fn present(&self, star: &impl Star) -> [f64; 3] {
        [self.shifts[star.nodes()[0]], self.shifts[star.nodes()[1]], self.shifts[star.nodes()[2]]]
    }

    /// Decides on new shifts for a star's three branches.
    #[inline(always)]
    fn decide(&mut self, star: &mut impl Star, new: [f64; 3], log_ratio: f64) {
        if (0..3).any(|arm| new[arm] != 0.0 && self.lengths[star.nodes()[arm]] == 0.0) {
            return;
        }
        let old = self.present(star);
        let above = new[0] - old[0];
        let below = [above + (new[1] - old[1]), above + (new[2] - old[2])];
        let clades = [shift_factor(below[0]), shift_factor(below[1])];
        let (gain, change) = star.scale_clades(shift_factor(above), clades, below);
        let accepted = self.rng.accepts(self.power * gain + log_ratio);
        self.tally.count(accepted);
        if accepted {
            star.apply(change);
            (0..3).for_each(|arm| self.shifts[star.nodes()[arm]] = new[arm]);
        }
    }

    #[inline(always)]
    fn decide_by_sizes(&mut self, star: &mut impl Star, new: [f64; 3]) {
        let log_density =
            |shifts: [f64; 3]| shifts.into_iter().map(|shift| self.prior.log_density(shift)).sum::<f64>();
        let log_ratio = log_density(new) - log_density(self.present(star));
        self.decide(star, new, log_ratio);
    }

    /// A new shift is drawn from its prior, so only the odds of having one remain in the ratio.
    #[inline(always)]
    fn add_or_remove(&mut self, star: &mut impl Star, arm: usize) {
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
    fn rearrange(&mut self, star: &mut impl Star) {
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
