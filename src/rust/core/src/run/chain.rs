//! One chain: its coupled states, its random numbers and the draws that it has kept.

use super::{Model, Settings, Sweep, ladder::Ladder, schedule::Schedule};
use crate::numerics::Rng;
use crate::stored::Trace;
use serde::{Deserialize, Serialize};

pub struct Chain<M: Model> {
    pub draws: Draws<M>,
    pub replicas: Replicas<M>,
    /// Where each kept column stands among those that are reported.
    pub places: Vec<usize>,
    stones: bool,
    workspaces: Vec<M::Workspace>,
    row: Vec<f64>,
}

/// What a chain has to show.
pub struct Draws<M: Model> {
    pub sweeps: u64,
    pub trace: Trace,
    /// The replica that made each kept draw; empty if there is only one.
    pub makers: Vec<u8>,
    pub archive: M::Archive,
}

/// All that decides a chain's next sweep.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Replicas<M: Model> {
    pub states: Vec<M::State>,
    pub tunings: Vec<M::Tuning>,
    pub ladder: Ladder,
    /// Each state's first rung, which names it as it moves along the ladder.
    names: Vec<u8>,
    rng: Rng,
}

impl<M: Model> Replicas<M> {
    pub fn new(model: &M, settings: &Settings, states: Vec<M::State>, rng: Rng) -> Self {
        let (tunings, ladder) = (vec![model.tuning(); settings.heats], Ladder::new(settings));
        Self { states, tunings, ladder, names: (0..settings.heats).map(|rung| rung as u8).collect(), rng }
    }
}

impl<M: Model> Draws<M> {
    pub fn none(n_columns: usize) -> Self {
        Self {
            sweeps: 0,
            trace: vec![Vec::new(); n_columns],
            makers: Vec::new(),
            archive: M::Archive::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.trace.first().map_or(0, Vec::len)
    }

    pub fn forget(&mut self) {
        self.trace.iter_mut().for_each(Vec::clear);
        self.makers.clear();
        self.archive = M::Archive::default();
    }

    pub fn drop_every_second(&mut self) {
        fn halve<T>(values: &mut Vec<T>) {
            let mut is_kept = false;
            values.retain(|_| {
                is_kept = !is_kept;
                is_kept
            });
        }
        self.trace.iter_mut().for_each(halve);
        halve(&mut self.makers);
    }
}

impl<M: Model> Chain<M> {
    pub fn new(draws: Draws<M>, replicas: Replicas<M>, places: Vec<usize>, settings: &Settings) -> Self {
        Self { draws, replicas, places, stones: settings.stones, workspaces: Vec::new(), row: Vec::new() }
    }

    pub fn sweeps(&self) -> u64 {
        self.draws.sweeps
    }

    /// Frees the buffers, which the next step would make again.
    pub fn rest(&mut self) {
        self.workspaces.clear();
    }

    pub fn step(&mut self, model: &M, schedule: &Schedule) {
        let (Replicas { states, tunings, ladder, names, rng }, works) =
            (&mut self.replicas, &mut self.workspaces);
        if works.is_empty() {
            *works = states.iter().map(|state| model.workspace(state)).collect();
        }
        let (tuning, number) = (!schedule.warm, self.draws.sweeps);
        for (rung, &power) in ladder.powers.iter().enumerate() {
            let mut sweep = Sweep { rng, power, tuning: schedule.tunes(number), number };
            model.sweep(&mut states[rung], &mut tunings[rung], &mut works[rung], &mut sweep);
            if model.is_crossing(&tunings[0]) {
                return;
            }
        }
        // Even and odd pairs take turns, which carries a state along the ladder without diffusing.
        for colder in ((number % 2) as usize..states.len() - 1).step_by(2) {
            let log_likelihoods =
                [colder, colder + 1].map(|rung| model.heated_log_likelihood(&states[rung], &works[rung]));
            if ladder.swaps(colder, log_likelihoods, &mut Sweep { rng, power: 1.0, tuning, number }) {
                names.swap(colder, colder + 1);
                states.swap(colder, colder + 1);
                works.swap(colder, colder + 1);
            }
        }
        if schedule.keeps(number) {
            self.keep_draw(model);
        }
        self.draws.sweeps += 1;
    }

    fn keep_draw(&mut self, model: &M) {
        let Self { draws, replicas: Replicas { states, names, .. }, workspaces, row, .. } = self;
        row.clear();
        model.report(&states[0], &workspaces[0], row);
        if self.stones {
            row.extend(
                states.iter().zip(&*workspaces).map(|(state, work)| model.heated_log_likelihood(state, work)),
            );
        }
        draws.trace.iter_mut().zip(&self.places).for_each(|(column, &place)| column.push(row[place]));
        if names.len() > 1 {
            draws.makers.push(names[0]);
        }
        model.archive(&states[0], &mut draws.archive);
    }
}
