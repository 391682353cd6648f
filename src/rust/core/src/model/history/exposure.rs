//! What a history says about the characters' processes.

use super::{Generator, History, JointProcess, Process, ProcessModel, segments};
use crate::tree::Tree;

/// Of one character.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    /// Transitions in each group of rates, and the time during which they could have happened.
    pub counts: Vec<f64>,
    pub times: Vec<f64>,
    /// The time spent in each state.
    pub state_times: Vec<f64>,
    root_state: usize,
}

impl Exposure {
    fn clear(&mut self, model: &ProcessModel) {
        for (totals, count) in [
            (&mut self.counts, model.n_groups),
            (&mut self.times, model.n_groups),
            (&mut self.state_times, model.n_states),
        ] {
            totals.clear();
            totals.resize(count, 0.0);
        }
    }

    pub fn n_transitions(&self) -> f64 {
        self.counts.iter().sum()
    }

    /// Of the waiting times and the jumps.
    fn log_density_along(&self, process: &Process) -> f64 {
        let groups = process.rates.iter().zip(&self.counts).zip(&self.times);
        groups.map(|((rate, count), time)| count * rate.ln() - time * rate).sum()
    }

    /// The log density of the character's history, under its own generator.
    pub fn log_density(&self, process: &Process, generator: &Generator) -> f64 {
        self.log_density_along(process) + generator.root[self.root_state].ln()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Exposures {
    pub each: Vec<Exposure>,
    /// Of the combinations.
    state_times: Vec<f64>,
    root_state: usize,
}

impl Exposures {
    pub fn measure(&mut self, joint: &JointProcess, tree: &Tree, history: &History) {
        self.each.resize_with(joint.each.len(), Exposure::default);
        self.each.iter_mut().zip(&joint.each).for_each(|(exposure, model)| exposure.clear(model));
        self.state_times.clear();
        self.state_times.resize(joint.n_states, 0.0);
        self.root_state = history.state(tree.root());
        for ((path, &end), length) in history.paths.iter().zip(&history.states).zip(&tree.lengths) {
            if path.is_empty() {
                self.state_times[usize::from(end)] += length;
                continue;
            }
            let mut before = usize::from(path[0].state);
            for (state, from, to) in segments(path, end) {
                self.state_times[state] += length * (to - from);
                for ((exposure, model), digit) in self.each.iter_mut().zip(&joint.each).zip(&joint.digits) {
                    if let Some(group) = model.groups[digit.of(before) * model.n_states + digit.of(state)] {
                        exposure.counts[group] += 1.0;
                    }
                }
                before = state;
            }
        }
        for ((exposure, model), digit) in self.each.iter_mut().zip(&joint.each).zip(&joint.digits) {
            exposure.root_state = digit.of(self.root_state);
            for (state, time) in self.state_times.iter().enumerate() {
                exposure.state_times[digit.of(state)] += time;
            }
            for (row, time) in model.groups.chunks_exact(model.n_states).zip(&exposure.state_times) {
                row.iter().flatten().for_each(|&group| exposure.times[group] += time);
            }
        }
    }

    pub fn n_transitions(&self) -> f64 {
        self.each.iter().map(Exposure::n_transitions).sum()
    }

    /// The log density of the history, under the joint generator: root frequency, waiting times and
    /// jump rates.
    pub fn log_density(&self, processes: &[Process], generator: &Generator) -> f64 {
        let along = self.each.iter().zip(processes).map(|(each, process)| each.log_density_along(process));
        along.sum::<f64>() + generator.root[self.root_state].ln()
    }
}
