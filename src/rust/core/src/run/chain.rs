//! One chain: its coupled states, its random numbers and the draws that it has kept.

use super::{ladder::Ladder, schedule::Schedule, Model, Settings, Sweep};
use crate::numerics::Rng;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Chain<M: Model> {
    pub sweeps: u64,
    /// The kept draws of each column.
    pub trace: Vec<Vec<f64>>,
    /// The replica that made each kept draw; empty if there is only one.
    pub makers: Vec<u8>,
    pub archive: M::Archive,
    pub ladder: Ladder,
    pub tunings: Vec<M::Tuning>,
    states: Vec<M::State>,
    /// Each state's first rung, which names it as it moves along the ladder.
    replicas: Vec<u8>,
    stones: bool,
    rng: Rng,
    #[serde(skip)]
    workspaces: Vec<M::Workspace>,
    #[serde(skip)]
    row: Vec<f64>,
}

impl<M: Model> Chain<M> {
    pub fn new(model: &M, settings: &Settings, mut rng: Rng) -> Self {
        Self {
            sweeps: 0,
            trace: vec![Vec::new(); model.columns().len() + if settings.stones { settings.heats } else { 0 }],
            makers: Vec::new(),
            archive: M::Archive::default(),
            ladder: Ladder::new(settings),
            tunings: vec![model.tuning(); settings.heats],
            states: (0..settings.heats).map(|_| model.start(&mut rng)).collect(),
            replicas: (0..settings.heats).map(|rung| rung as u8).collect(),
            stones: settings.stones,
            rng,
            workspaces: Vec::new(),
            row: Vec::new(),
        }
    }

    pub fn n_draws(&self) -> usize {
        self.trace.first().map_or(0, Vec::len)
    }

    pub fn step(&mut self, model: &M, schedule: &Schedule) {
        if self.workspaces.is_empty() {
            self.workspaces = self.states.iter().map(|state| model.workspace(state)).collect();
        }
        let tuning = !schedule.warm;
        for (rung, &power) in self.ladder.powers.iter().enumerate() {
            let mut sweep = Sweep { rng: &mut self.rng, power, tuning, number: self.sweeps };
            model.sweep(
                &mut self.states[rung],
                &mut self.tunings[rung],
                &mut self.workspaces[rung],
                &mut sweep,
            );
        }
        // Even and odd pairs take turns, which carries a state along the ladder without diffusing.
        for colder in ((self.sweeps % 2) as usize..self.states.len() - 1).step_by(2) {
            let log_likelihoods = [colder, colder + 1].map(|rung| self.heated_log_likelihood(model, rung));
            let mut sweep = Sweep { rng: &mut self.rng, power: 1.0, tuning, number: self.sweeps };
            if self.ladder.swaps(colder, log_likelihoods, &mut sweep) {
                self.replicas.swap(colder, colder + 1);
                self.states.swap(colder, colder + 1);
                self.workspaces.swap(colder, colder + 1);
            }
        }
        if schedule.keeps(self.sweeps) {
            self.keep_draw(model);
        }
        self.sweeps += 1;
    }

    fn heated_log_likelihood(&self, model: &M, rung: usize) -> f64 {
        model.heated_log_likelihood(&self.states[rung], &self.workspaces[rung])
    }

    fn keep_draw(&mut self, model: &M) {
        self.row.clear();
        model.report(&self.states[0], &self.workspaces[0], &mut self.row);
        if self.stones {
            for rung in 0..self.states.len() {
                self.row.push(self.heated_log_likelihood(model, rung));
            }
        }
        self.trace.iter_mut().zip(&self.row).for_each(|(column, &value)| column.push(value));
        if self.replicas.len() > 1 {
            self.makers.push(self.replicas[0]);
        }
        model.archive(&self.states[0], &mut self.archive);
    }

    pub fn forget_draws(&mut self) {
        self.trace.iter_mut().for_each(Vec::clear);
        self.makers.clear();
        self.archive = M::Archive::default();
    }

    pub fn drop_every_second_draw(&mut self) {
        for column in &mut self.trace {
            *column = column.iter().copied().step_by(2).collect();
        }
        self.makers = self.makers.iter().copied().step_by(2).collect();
    }
}
