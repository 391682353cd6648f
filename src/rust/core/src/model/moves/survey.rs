//! A look along each state's rate for separate modes, before the chains start.
//!
//! Where the background cannot give a branch a rate of its own, a busy history can, with the
//! states' rates far apart in either direction. One chain is dragged from end to end of each
//! state's log ratio and back, while all else follows. The log posterior ratios of its steps add up
//! to the log marginal density, too low by the lag on the way there and too high on the way back
//! (Jarzynski 1997). It goes again, more slowly, for as long as a second mode is possible.

use super::crossing::{CELL_WIDTH, CELLS, Umbrella, grid_position, update_all_but_state_rates};
use super::{AnyMove, Chain, state_rates::StateRateMoves};
use crate::model::spec::StateEffect;
use crate::model::{TraitModel, likelihood::Kernel, rates::Role, state::State};
use crate::numerics::Draw;
use std::ops::Range;

/// A log density this far below the highest has no weight to speak of.
const NEGLIGIBLE: f64 = 5.0;
/// How far a pass of one round a cell may underrate a mode, even on its way back.
const PASS_ERROR: f64 = 12.0;
/// How far all passes may underrate a mode whose history is slow to build.
const LASTING_ERROR: f64 = 5.0;
/// A valley this deep makes a separate mode.
const VALLEY: f64 = 1.0;
/// Rounds for each cell: of the pass that must show a single mode, and of the slowest.
const QUICK_PASS: usize = 2;
const SLOWEST_PASS: usize = 32;
/// Rounds times nodes times the cost of a node. It takes a second or two, and no interrupt.
const BUDGET: usize = 80_000_000;

#[derive(Default)]
pub struct Survey {
    pub umbrellas: Vec<Umbrella>,
    /// At both ends and at the top of what has weight.
    pub starts: Vec<State>,
    /// Whether a valley lies between an ordinary start and some of the weight.
    pub has_valley: bool,
}

impl Survey {
    /// Every state, but of two the second tells all.
    fn states(model: &TraitModel) -> impl Iterator<Item = (usize, usize)> {
        model
            .own_states()
            .filter(|&(character, state)| state > 0 || model.process.each[character].n_states > 2)
    }

    /// The rounds for each cell that the budget allows, over all passes.
    fn allowance(model: &TraitModel) -> usize {
        let dense_cost = model.departures.as_ref().map_or(0, |_| 20 * model.n_traits().pow(2));
        let node_cost = model.n_traits() + dense_cost + 2 * model.n_states().pow(2);
        BUDGET / (2 * CELLS * Self::states(model).count() * node_cost) / model.n_nodes()
    }

    pub fn suits(model: &TraitModel) -> bool {
        !model.structure.prior_only
            && !model.structure.is_painted()
            && model.structure.state_effect != StateEffect::None
            && model.factors.find(Role::Own).is_none()
            && Self::allowance(model) > 0
    }

    /// From where the chain is. None if the likelihood fails on the way.
    pub fn make<K: Kernel>(moves: &mut [AnyMove], chain: &mut Chain<K>, heated: bool) -> Option<Self> {
        let (mut survey, allowance) = (Self::default(), Self::allowance(chain.model));
        for each in chain.likelihood.state_mut().state_rates.each_mut() {
            each.blocks.iter_mut().enumerate().for_each(|(state, block)| *block = 1 << state);
        }
        let ordinary = chain.likelihood.state().state_rates.clone();
        for state in Self::states(chain.model) {
            let ordinary_cell = nearest_cell(grid_position(&ordinary, state));
            let near_ordinary = ordinary_cell.saturating_sub(2)..CELLS.min(ordinary_cell + 3);
            let (mut scan, mut rounds) = (Scan::new(chain.model, state), 1);
            if heated {
                // Hot states favour the quiet mode and hand it down, however little it weighs.
                scan.favours[near_ordinary.clone()].fill(f64::INFINITY);
            }
            while rounds <= SLOWEST_PASS
                && scan.rounds + rounds <= allowance
                && (rounds <= QUICK_PASS || scan.may_have_two_modes())
            {
                scan.pass(rounds, moves, chain)?;
                rounds *= 2;
            }
            let profile = scan.profile(0.0);
            // Equal rates hold a chain as a valley does, since no small step leaves them.
            let is_trap =
                chain.model.structure.state_effect == StateEffect::Test && !profile.has_weight[CELLS / 2];
            survey.add(&scan, &profile, near_ordinary, is_trap);
            chain.likelihood.state_mut().clone_from(scan.visited[profile.top].as_ref()?);
        }
        Some(survey)
    }

    fn add(&mut self, scan: &Scan, profile: &Profile, mut near_ordinary: Range<usize>, is_trap: bool) {
        let span = scan.profile(LASTING_ERROR).span_of_modes();
        let has_valley =
            is_trap || span.is_some() || near_ordinary.any(|cell| profile.valley(cell) > 0.5 * VALLEY);
        if let Some([first, last]) = span {
            let weight = |cell: usize| -profile.log_densities[cell.clamp(first, last)];
            self.umbrellas
                .push(Umbrella { state: scan.state, log_weights: (0..CELLS).map(weight).collect() });
        }
        if !self.has_valley {
            self.starts.clear();
        }
        if has_valley || !self.has_valley {
            let weighty = Vec::from_iter((0..CELLS).filter(|&cell| profile.has_weight[cell]));
            let cells = [weighty[0], weighty[weighty.len() - 1], profile.top];
            self.starts.extend(cells.into_iter().filter_map(|cell| scan.visited[cell].clone()));
        }
        self.has_valley |= has_valley;
    }
}

fn nearest_cell(position: f64) -> usize {
    (position.round() as usize).min(CELLS - 1)
}

/// The passes along one state's log ratio.
struct Scan {
    /// A character, and one of its states.
    state: (usize, usize),
    /// What is added to each cell's log density in judging whether it has weight.
    favours: [f64; CELLS],
    /// The rise in log density from each cell to the next as seen going up, and going down, times
    /// the rounds that saw it.
    rises: [[f64; CELLS - 1]; 2],
    rounds: usize,
    /// The chain as it last left each cell.
    visited: Vec<Option<State>>,
}

impl Scan {
    fn new(model: &TraitModel, state: (usize, usize)) -> Self {
        // Equal rates weigh on the two middle cells, where the prior's density is about a quarter.
        let odds = model.priors.dependence_probability.recip() - 1.0;
        let mut favours = [0.0; CELLS];
        if model.structure.state_effect == StateEffect::Test {
            favours[CELLS / 2 - 1..=CELLS / 2].fill((4.0 * odds / (2.0 * CELL_WIDTH)).ln_1p());
        }
        Self { state, favours, rises: [[0.0; CELLS - 1]; 2], rounds: 0, visited: vec![None; CELLS] }
    }

    /// To the top of the grid, to its bottom and back.
    fn pass<K: Kernel>(&mut self, rounds: usize, moves: &mut [AnyMove], chain: &mut Chain<K>) -> Option<()> {
        let first = nearest_cell(grid_position(&chain.likelihood.state().state_rates, self.state));
        self.drag(first as f64, moves, chain)?;
        let mut from = first;
        for to in (first + 1..CELLS).chain((0..CELLS - 1).rev()).chain(1..=first) {
            let direction = to as f64 - from as f64;
            for round in 1..=rounds {
                let position = from as f64 + direction * round as f64 / rounds as f64;
                self.rises[usize::from(to < from)][from.min(to)] +=
                    direction * rounds as f64 * self.drag(position, moves, chain)?;
            }
            self.visited[to] = Some(chain.likelihood.state().clone());
            from = to;
        }
        self.rounds += rounds;
        Some(())
    }

    /// One round, which takes the state to `position`. Returns the log posterior ratio of that step.
    fn drag<K: Kernel>(&self, position: f64, moves: &mut [AnyMove], chain: &mut Chain<K>) -> Option<f64> {
        let mut log_ratio = f64::NAN;
        update_all_but_state_rates(moves, chain, |steps, chain| {
            let step =
                (position - grid_position(&chain.likelihood.state().state_rates, self.state)) * CELL_WIDTH;
            let (character, own) = self.state;
            let times = &chain.transitions.exposure.each[character].state_times;
            let share = times[own] / times.iter().sum::<f64>();
            log_ratio = steps
                .try_offsets(chain, character, |state| step * (f64::from(u8::from(state == own)) - share));
            if log_ratio.is_finite() {
                steps.accept(chain);
                self.step_the_others(steps, chain);
            }
        });
        log_ratio.is_finite().then_some(log_ratio)
    }

    /// Steps of the other states' rates that keep this one's position.
    fn step_the_others<K: Kernel>(&self, steps: &mut StateRateMoves, chain: &mut Chain<K>) {
        for (character, each) in chain.model.process.each.iter().enumerate() {
            let (n_others, is_own) = (each.n_states - 1, character == self.state.0);
            for _ in usize::from(is_own)..n_others.min(4) {
                let held = if is_own { self.state.1 } else { 0 };
                let other = (held + 1 + chain.sweep.rng.index(n_others)) % (n_others + 1);
                let step = 0.4 * chain.sweep.rng.normal();
                let log_ratio = steps.try_offsets(chain, character, |state| match state {
                    _ if state == other => step,
                    _ if state == held && is_own => step / n_others as f64,
                    _ => 0.0,
                });
                if chain.sweep.rng.accepts(log_ratio) {
                    steps.accept(chain);
                }
            }
        }
    }

    fn profile(&self, error: f64) -> Profile {
        let [up, down] = &self.rises;
        self.add_up(|cell| 0.5 * (up[cell] + down[cell]), error)
    }

    /// The way back to the top flatters every other cell, so a mode that it lacks is not there.
    fn may_have_two_modes(&self) -> bool {
        let (profile, error) = (self.profile(LASTING_ERROR), PASS_ERROR / (self.rounds as f64).sqrt());
        let flattering = self.add_up(|cell| self.rises[usize::from(cell >= profile.top)][cell], error);
        profile.span_of_modes().or(flattering.span_of_modes()).is_some()
    }

    /// A cell has weight if it would have, were it higher by `error`.
    fn add_up(&self, rise_after: impl Fn(usize) -> f64, error: f64) -> Profile {
        let (mut log_densities, mut top) = ([0.0; CELLS], 0);
        for cell in 1..CELLS {
            log_densities[cell] = log_densities[cell - 1] + rise_after(cell - 1) / self.rounds as f64;
            top = if log_densities[cell] > log_densities[top] { cell } else { top };
        }
        let log_densities = log_densities.map(|each| each - log_densities[top]);
        let has_weight =
            std::array::from_fn(|cell| log_densities[cell] + self.favours[cell] + error > -NEGLIGIBLE);
        Profile { log_densities, has_weight, top }
    }
}

/// The log marginal density in each cell, less the highest.
struct Profile {
    log_densities: [f64; CELLS],
    has_weight: [bool; CELLS],
    top: usize,
}

impl Profile {
    /// How far the way from a cell to the top falls below it.
    fn valley(&self, cell: usize) -> f64 {
        let between = &self.log_densities[cell.min(self.top)..=cell.max(self.top)];
        self.log_densities[cell] - between.iter().copied().fold(0.0, f64::min)
    }

    /// The first and last cells of the modes that have weight, if there are several.
    fn span_of_modes(&self) -> Option<[usize; 2]> {
        let mut apart = (0..CELLS).filter(|&cell| self.has_weight[cell] && self.valley(cell) > VALLEY);
        let first = apart.next()?;
        Some([first.min(self.top), apart.next_back().unwrap_or(first).max(self.top)])
    }
}
