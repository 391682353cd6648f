//! Updating the transition rates given a history, which they see only through a few totals.

use super::{Chain, Move};
use crate::model::history::{Exposure, Generator, Process, ProcessModel};
use crate::model::{TraitModel, likelihood::Kernel};
use crate::numerics::steps::{Tally, bactrian, slice_sample};
use crate::numerics::{Draw, Rng, log_gamma};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TransitionRates {
    jumps: Tally,
    #[serde(skip)]
    spare: Process,
    #[serde(skip)]
    generator: Generator,
}

impl Move for TransitionRates {
    fn new(model: &TraitModel) -> Option<Self> {
        (!model.structure.is_painted()).then(Self::default)
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let (joint, (processes, history)) = (&chain.model.process, chain.likelihood.process_mut());
        chain.transitions.exposure.measure(joint, chain.tree, history);
        for (character, (model, exposure)) in
            joint.each.iter().zip(&chain.transitions.exposure.each).enumerate()
        {
            // The limit is on the characters' rates together.
            let mut speed_limit = Generator::speed_limit(chain.tree);
            for other in (0..processes.len()).filter(|&other| other != character) {
                joint.each[other].fill(&processes[other], &mut self.generator);
                speed_limit -= self.generator.fastest_exit();
            }
            self.spare.rates.resize(model.n_groups, 0.0);
            Conditional { model, exposure, speed_limit, generator: &mut self.generator }.update(
                &mut processes[character],
                &mut self.spare,
                &mut self.jumps,
                chain.sweep.rng,
            );
        }
        chain.transitions.set_process(joint, processes);
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![("equal or free frequencies", self.jumps)]
    }
}

/// The conditional posterior of a process, with room to try another.
struct Conditional<'a> {
    model: &'a ProcessModel,
    exposure: &'a Exposure,
    speed_limit: f64,
    generator: &'a mut Generator,
}

impl Conditional<'_> {
    fn log_density(&mut self, process: &Process) -> f64 {
        self.model.fill(process, self.generator);
        if self.generator.fastest_exit() > self.speed_limit {
            return f64::NEG_INFINITY;
        }
        self.model.log_prior(process) + self.exposure.log_density(process, self.generator)
    }

    fn update(&mut self, process: &mut Process, spare: &mut Process, jumps: &mut Tally, rng: &mut Rng) {
        if self.model.jumps() {
            jumps.count(self.jump(process, spare, rng));
        }
        if process.free {
            self.update_each_rate(process, rng);
        }
        self.update_overall_rate(process, rng);
    }

    fn update_each_rate(&mut self, process: &mut Process, rng: &mut Rng) {
        let mut current = self.log_density(process);
        for group in (0..self.model.n_groups).cycle().take(2 * self.model.n_groups) {
            let before = process.rates[group];
            let stride = 2.2 / (self.exposure.counts[group] + self.model.concentration).sqrt();
            process.rates[group] *= (stride * bactrian(rng)).exp();
            let proposed = self.log_density(process);
            if rng.accepts(proposed - current) {
                current = proposed;
            } else {
                process.rates[group] = before;
            }
        }
    }

    fn update_overall_rate(&mut self, process: &mut Process, rng: &mut Rng) {
        let (model, exposure) = (self.model, self.exposure);
        model.fill(process, self.generator);
        let headroom = (self.speed_limit / self.generator.fastest_exit()).ln();
        let count = exposure.n_transitions();
        let expected: f64 = process.rates.iter().zip(&exposure.times).map(|(rate, time)| rate * time).sum();
        let offset = model.overall_rate(&process.rates).ln() - model.log_rate_mean;
        let precision = model.log_rate_sd.powi(-2);
        let shift = slice_sample(0.0, 4.0 / (count + precision).sqrt(), rng, |shift| {
            if shift > headroom {
                return f64::NEG_INFINITY;
            }
            count * shift - expected * shift.exp() - 0.5 * precision * (offset + shift).powi(2)
        });
        let factor = shift.exp();
        process.rates.iter_mut().for_each(|rate| *rate *= factor);
    }

    /// The shape and rate of a gamma near the posterior of one group's rate, or of a rate common to
    /// all. With many states, its errors multiply.
    fn guess(&self, group: Option<usize>) -> (f64, f64) {
        let (model, exposure) = (self.model, self.exposure);
        let prior_count = model.log_rate_sd.powi(-2);
        let prior_rate = model.log_rate_mean.exp() / (model.n_states - 1) as f64;
        let count = exposure.n_transitions() + prior_count;
        let time = exposure.times.iter().sum::<f64>() + prior_count / prior_rate;
        let Some(group) = group else { return (count, time) };
        let concentration = model.concentration.max(0.2);
        (exposure.counts[group] + concentration, exposure.times[group] + concentration * time / count)
    }

    fn log_jump_weight(&mut self, process: &Process) -> f64 {
        let log_guess = |group: Option<usize>| {
            let (shape, rate) = self.guess(group);
            let scaled = rate * process.rates[group.unwrap_or(0)];
            shape * scaled.ln() - scaled - log_gamma(shape)
        };
        let log_proposal = if process.free {
            (0..self.model.n_groups).map(Some).map(log_guess).sum()
        } else {
            log_guess(None)
        };
        self.log_density(process) + self.model.log_prior_constant(process.free) - log_proposal
    }

    /// Between equal and free rates, with the rates drawn afresh.
    fn jump(&mut self, process: &mut Process, spare: &mut Process, rng: &mut Rng) -> bool {
        let mut draw = |group| {
            let (shape, rate) = self.guess(group);
            rng.gamma(shape) / rate
        };
        spare.free = !process.free;
        if spare.free {
            spare.rates.iter_mut().enumerate().for_each(|(group, rate)| *rate = draw(Some(group)));
        } else {
            spare.rates.fill(draw(None));
        }
        let accepted = rng.accepts(self.log_jump_weight(spare) - self.log_jump_weight(process));
        if accepted {
            std::mem::swap(process, spare);
        }
        accepted
    }
}
