//! Crossing between modes of the states' rates, by umbrella sampling (Torrie & Valleau 1977).
//!
//! A chain has two levels. At home it samples the posterior. Away it samples the posterior times a
//! weight that fills the valleys between modes, and walks through them. Only sweeps that end at
//! home count, and a chain that is watched on part of its space keeps its distribution there. So
//! the weights, which come from the [survey](super::survey), can cost speed but never accuracy.

use super::{AnyMove, Chain};
use crate::model::{likelihood::Kernel, state_rates::StateRates};
use crate::numerics::Draw;
use serde::{Deserialize, Serialize};

/// The grid of log ratios, whose middle is zero.
pub const CELLS: usize = 40;
pub const CELL_WIDTH: f64 = 0.25;

/// A chain that is away for longer is caught where the weight is too high, and wears it down.
const LONGEST_EXCURSION: u32 = 20_000;
const WEAR: f64 = 0.002;

/// Where a state's log rate, less the mean of the others', lies on the grid.
pub fn grid_position(rates: &StateRates, (character, state): (usize, usize)) -> f64 {
    let rates = &rates.each()[character];
    let (own, total) = (rates.rates[state].ln(), rates.rates.iter().map(|rate| rate.ln()).sum::<f64>());
    (own - (total - own) / (rates.rates.len() - 1) as f64) / CELL_WIDTH + 0.5 * (CELLS - 1) as f64
}

/// A log weight for each cell of one state's grid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Umbrella {
    /// A character, and one of its states.
    pub state: (usize, usize),
    pub log_weights: Vec<f64>,
}

impl Umbrella {
    /// The cell below these rates, and how far they are toward the next.
    fn locate(&self, rates: &StateRates) -> (usize, f64) {
        let position = grid_position(rates, self.state).clamp(0.0, (CELLS - 1) as f64);
        let cell = (position as usize).min(CELLS - 2);
        (cell, position - cell as f64)
    }

    fn weight(&self, rates: &StateRates) -> f64 {
        let (cell, share) = self.locate(rates);
        ((1.0 - share) * self.log_weights[cell] + share * self.log_weights[cell + 1]).exp()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Crossing {
    pub umbrellas: Vec<Umbrella>,
    /// One more than the rounds of the present excursion; zero at home.
    away: u32,
}

impl Crossing {
    pub fn is_away(&self) -> bool {
        self.away > 0
    }

    /// Equal rates are a point mass, which the ordinary sweep enters and leaves.
    fn weight(&self, rates: &StateRates) -> f64 {
        let covering = self.umbrellas.iter().filter(|umbrella| rates.each()[umbrella.state.0].differ());
        covering.map(|umbrella| umbrella.weight(rates)).sum()
    }

    /// Draws the level given the state. Heated chains stay at home.
    pub fn choose_level<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        if self.umbrellas.is_empty() || chain.sweep.power < 1.0 {
            return;
        }
        let weight = self.weight(&chain.likelihood.state().state_rates);
        let is_away = chain.sweep.rng.uniform() * (1.0 + weight) > 1.0;
        self.away = if is_away { self.away.saturating_add(1) } else { 0 };
    }

    /// What a chain that is away does in place of a sweep.
    pub fn round<K: Kernel>(&mut self, moves: &mut [AnyMove], chain: &mut Chain<K>) {
        update_all_but_state_rates(moves, chain, |steps, chain| {
            steps.begin(chain);
            (0..3).for_each(|_| steps.step_each_block(chain, |rates| self.weight(rates).ln()));
        });
        for umbrella in self.umbrellas.iter_mut().filter(|_| self.away > LONGEST_EXCURSION) {
            let cell = umbrella.locate(&chain.likelihood.state().state_rates).0;
            umbrella.log_weights[cell..=cell + 1].iter_mut().for_each(|weight| *weight -= WEAR);
        }
    }
}

/// A sweep that tunes nothing, in which only `move_state_rates` changes the states' rates.
pub(super) fn update_all_but_state_rates<K: Kernel>(
    moves: &mut [AnyMove],
    chain: &mut Chain<K>,
    mut move_state_rates: impl FnMut(&mut super::state_rates::StateRateMoves, &mut Chain<K>),
) {
    let as_it_was = (chain.sweep.tuning, chain.sweep.number);
    // Every period of a move divides this.
    (chain.sweep.tuning, chain.sweep.number) = (false, chain.sweep.rng.index(840) as u64);
    chain.likelihood.integrate_noise();
    for each in moves {
        match each {
            AnyMove::StateRateMoves(steps) => move_state_rates(steps, chain),
            AnyMove::JointRates(joint) => joint.follow_trajectory(chain, false),
            AnyMove::HistoryMove(history) => history.update_widely(chain),
            _ => each.update(chain, false),
        }
    }
    (chain.sweep.tuning, chain.sweep.number) = as_it_was;
}
