//! Transition probabilities, and paths with both ends given, by uniformisation.
//!
//! Events come at one pace and each moves the state by one stochastic matrix, so any branch,
//! however short, takes bounded time. A path is a function of a seed: candidates can be weighed
//! without being stored, and the chosen one drawn again.

use super::{Generator, Stay};
use crate::numerics::elementary::{decay, exp};
use crate::numerics::lanes::{Lanes, vectorized};
use crate::numerics::{
    Draw,
    rows::{Rows, columns},
};
use crate::tree::Tree;
use crate::unrolled;
use rand::SeedableRng;
use rand_xoshiro::SplitMix64;

/// The series stops at this share of the first term that reaches every state.
const TOLERANCE: f64 = 1e-13;

#[derive(Clone, Debug)]
pub struct Bridges {
    n_states: usize,
    /// The most transitions needed to get from one state to another.
    diameter: usize,
    /// The powers of the matrix that one event applies.
    steps: Rows,
    /// 1 / (n + 1), for each power n.
    reciprocals: Vec<f64>,
    /// For each branch, the expected events and the chance of none.
    events: Vec<f64>,
    quiet: Vec<f64>,
    /// For each branch, the chance of each end state from each start state.
    pub chances: Rows,
    /// For the closed form: the rate of entering each end state, for each start state.
    entries: Rows,
    scratch: Vec<f64>,
}

impl Bridges {
    pub fn new(n_nodes: usize, n_states: usize, hops: &[f64]) -> Self {
        Self {
            n_states,
            diameter: hops
                .iter()
                .filter(|count| count.is_finite())
                .fold(1, |most, &count| most.max(count as usize)),
            steps: Rows::zeros(0, n_states * n_states),
            reciprocals: Vec::new(),
            events: vec![0.0; n_nodes],
            quiet: vec![0.0; n_nodes],
            chances: Rows::zeros(n_nodes, n_states * n_states),
            entries: Rows::default(),
            scratch: Vec::new(),
        }
    }

    /// Prepares every branch.
    pub fn prepare(&mut self, generator: &Generator, tree: &Tree) {
        self.prepare_some(generator, tree, 0..tree.n_nodes());
    }

    pub fn prepare_some(&mut self, generator: &Generator, tree: &Tree, nodes: impl Iterator<Item = usize>) {
        let (pace, width) = (generator.fastest_exit(), self.steps.width());
        vectorized(
            #[inline(always)]
            || {
                for ((events, quiet), length) in
                    self.events.iter_mut().zip(&mut self.quiet).zip(&tree.lengths)
                {
                    *events = pace * length;
                    *quiet = exp(-*events);
                }
                let most_events =
                    self.events.iter().fold(0.0, |most, &events| if events > most { events } else { most });
                // Few kinds of length keep the loops' ends predictable.
                let limits = [0.25, 2.0, most_events].map(|limit| most_events.min(limit));
                let terms = limits.map(|events| self.terms_for(events));
                self.raise_steps(generator, terms[2]);
                if let Some(rates) = generator.entry_rates() {
                    return self.set_closed_forms(tree, nodes, &rates);
                }
                unrolled!(width in [1, 3] => for node in nodes {
                    let kind = usize::from(self.events[node] > limits[0]) + usize::from(self.events[node] > limits[1]);
                    self.sum_series(node, terms[kind], width);
                });
            },
        );
    }

    fn terms_for(&self, events: f64) -> usize {
        let (mut count, mut share) = (self.diameter + 2, 1.0);
        while share > TOLERANCE {
            // Far from the start, only the fall from the largest term matters.
            share = f64::min(share * events / (count - 1) as f64, 1.0);
            count += 1;
        }
        count
    }

    #[inline(always)]
    fn raise_steps(&mut self, generator: &Generator, count: usize) {
        let (n, pace) = (self.n_states, generator.fastest_exit());
        self.steps.resize(count);
        self.reciprocals.truncate(count);
        self.reciprocals.extend((self.reciprocals.len()..count).map(|power| 1.0 / (power + 1) as f64));
        let (identity, step) = self.steps.two_rows_mut(0, 1);
        step.iter_mut().zip(&generator.rates).for_each(|(step, rate)| *step = rate / pace);
        for (state, exit) in generator.exits.iter().enumerate() {
            identity[state * (n + 1)] = 1.0;
            step[state * (n + 1)] = 1.0 - exit / pace;
        }
        for power in 2..count {
            let (before, raised) = self.steps.two_rows_mut(power - 1, power);
            raised.fill(0.0);
            for (from, raised) in raised.chunks_exact_mut(n).enumerate() {
                for (via, before) in before.chunks_exact(n).enumerate() {
                    let exit = if via == from { pace - generator.exits[from] } else { 0.0 };
                    let step = (generator.rates[from * n + via] + exit) / pace;
                    raised.iter_mut().zip(before).for_each(|(cell, before)| *cell += step * before);
                }
            }
        }
    }

    /// For a process that enters each state at one rate, from wherever it is.
    #[inline(always)]
    fn set_closed_forms(&mut self, tree: &Tree, nodes: impl Iterator<Item = usize>, entry_rates: &[f64]) {
        let (total, width) = (entry_rates.iter().sum::<f64>(), self.steps.width());
        let [memories, times] = columns(&mut self.scratch, tree.n_nodes());
        for ((memory, time), length) in memories.iter_mut().zip(&mut *times).zip(&tree.lengths) {
            let (left, mean) = decay(total * length);
            (*memory, *time) = (left, length * mean);
        }
        self.entries.shape(1, self.n_states * self.n_states);
        self.entries
            .row_mut(0)
            .chunks_exact_mut(self.n_states)
            .for_each(|row| row.copy_from_slice(entry_rates));
        unrolled!(width in [1, 3] => for node in nodes {
            let (identity, entries) = (&self.steps.all_lanes()[..width], &self.entries.all_lanes()[..width]);
            for (block, chances) in self.chances.lanes_mut(node)[..width].iter_mut().enumerate() {
                *chances = identity[block] * memories[node] + entries[block] * times[node];
            }
        });
    }

    /// By Horner's rule.
    #[inline(always)]
    fn sum_series(&mut self, node: usize, terms: usize, width: usize) {
        let (events, quiet) = (self.events[node], self.quiet[node]);
        let (steps, reciprocals) = (&self.steps.all_lanes()[..terms * width], &self.reciprocals[..terms]);
        let chances = &mut self.chances.lanes_mut(node)[..width];
        chances.fill(Lanes::ZERO);
        for (steps, reciprocal) in steps.chunks_exact(width).zip(reciprocals).rev() {
            for (chance, &step) in chances.iter_mut().zip(steps) {
                *chance = step * quiet + *chance * (events * reciprocal);
            }
        }
    }

    #[inline(always)]
    pub fn chance(&self, node: usize, from: usize, to: usize) -> f64 {
        self.chances.row(node)[from * self.n_states + to]
    }

    /// The chance that one event leaves `state` as it is.
    #[inline(always)]
    fn idleness(&self, state: usize) -> f64 {
        self.steps.row(1)[state * (self.n_states + 1)]
    }

    /// The chance of ending in `state` after too few events to have left it. Most paths do.
    #[inline(always)]
    fn under_two_events(&self, node: usize, state: usize) -> f64 {
        self.quiet[node] * (1.0 + self.events[node] * self.idleness(state))
    }

    /// The odds of the paths that [`Bridges::detour_seed`] picks against never leaving `state`.
    #[inline(always)]
    pub fn detour_odds(&self, node: usize, state: usize) -> f64 {
        let eventful = (self.chance(node, state, state) - self.under_two_events(node, state)).max(0.0);
        eventful * exp(self.events[node] * (1.0 - self.idleness(state)))
    }

    /// Turns a seed into that of a path from `state` to itself with events enough to leave it.
    #[inline(always)]
    pub fn detour_seed(&self, node: usize, state: usize, seed: u64) -> u64 {
        let eventful = 1.0 - self.under_two_events(node, state) / self.chance(node, state, state);
        !((seed as f64 * eventful) as u64)
    }

    /// Calls `stay` for each transition of the path that `seed` picks. Its ends must be possible.
    #[inline(always)]
    fn follow(&self, node: usize, [from, to]: [usize; 2], seed: u64, mut stay: impl FnMut(Stay)) {
        let cell = from * self.n_states + to;
        let mut point = (seed >> 11) as f64 / (1u64 << 53) as f64 * self.chances.row(node)[cell];
        if from == to && point < self.under_two_events(node, from) {
            return;
        }
        let mut rng = SplitMix64::seed_from_u64(seed);
        let (mut term, mut events) = (self.quiet[node], 0);
        for (power, reciprocal) in self.reciprocals.iter().enumerate() {
            let weight = term * self.steps.row(power)[cell];
            if weight > 0.0 {
                events = power;
            }
            point -= weight;
            if point < 0.0 {
                break;
            }
            term *= self.events[node] * reciprocal;
        }
        let (mut state, mut ahead) = (from, 1.0);
        for left in (1..=events).rev() {
            // The earliest of `left` uniform times.
            ahead *= match left {
                1 => rng.uniform(),
                2 => rng.uniform().sqrt(),
                _ => rng.uniform().powf(self.reciprocals[left - 1]),
            };
            let next = if left == 1 { to } else { self.next_state([state, to], left, rng.uniform()) };
            if next != state {
                stay(Stay { state: state as u8, until: 1.0 - ahead });
                state = next;
            }
        }
    }

    #[inline(always)]
    fn next_state(&self, [from, to]: [usize; 2], events_left: usize, uniform: f64) -> usize {
        let n = self.n_states;
        let (step, rest) = (&self.steps.row(1)[from * n..][..n], self.steps.row(events_left - 1));
        let (mut point, mut next) = (uniform * self.steps.row(events_left)[from * n + to], from);
        for (via, step) in step.iter().enumerate() {
            let weight = step * rest[via * n + to];
            if (weight > 0.0) & (point >= 0.0) {
                next = via;
            }
            point -= weight;
        }
        next
    }

    /// The mean of `state_rates` along the path that `seed` picks.
    #[inline(always)]
    pub fn average(&self, node: usize, ends: [usize; 2], seed: u64, state_rates: &[f64]) -> f64 {
        let (mut total, mut from) = (0.0, 0.0);
        self.follow(node, ends, seed, |stay| {
            total += state_rates[usize::from(stay.state)] * (stay.until - from);
            from = stay.until;
        });
        total + state_rates[ends[1]] * (1.0 - from)
    }

    /// Replaces `path` by the one that `seed` picks.
    #[inline(always)]
    pub fn draw(&self, node: usize, ends: [usize; 2], seed: u64, path: &mut Vec<Stay>) {
        path.clear();
        self.follow(node, ends, seed, |stay| path.push(stay));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::random::stream;
    use nalgebra::DMatrix;

    #[test]
    fn chances_are_those_of_the_matrix_exponential() {
        let (tree, mut rng) = (Tree::new(&[[0, 1], [3, 2]], 4, vec![1e-9, 0.1, 3.0, 0.0, 0.0]), stream(1, 0));
        for (n, has_entry_rates) in [(3, true), (4, true), (4, false), (28, true), (28, false)] {
            let drawn = DMatrix::from_fn(n, n, |_, _| rng.exponential() / n as f64);
            let mut matrix =
                DMatrix::from_fn(n, n, |from, to| drawn[(if has_entry_rates { 0 } else { from }, to)]);
            matrix.fill_diagonal(0.0);
            let exits = matrix.column_sum();
            let generator = Generator {
                rates: matrix.transpose().data.into(),
                exits: exits.as_slice().into(),
                root: Vec::new(),
            };
            assert_eq!(generator.entry_rates().is_some(), has_entry_rates);
            let mut bridges = Bridges::new(5, n, &[1.0]);
            bridges.prepare(&generator, &tree);
            matrix.set_diagonal(&-exits);
            for (node, &length) in tree.lengths.iter().enumerate() {
                let found = DMatrix::from_fn(n, n, |from, to| bridges.chance(node, from, to));
                assert!((found - (&matrix * length).exp()).amax() < 1e-12, "{n} states, branch {node}");
            }
        }
    }
}
