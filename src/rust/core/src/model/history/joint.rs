//! The characters' independent processes as one process on their combinations.

use super::{Generator, Process, ProcessModel, hops};
use crate::Result;
use crate::model::characters::{Character, Digit};
use crate::model::spec::Priors;
use crate::numerics::Rng;

/// Its methods take one [`Process`] for each character.
#[derive(Clone, Debug)]
pub struct JointProcess {
    pub each: Vec<ProcessModel>,
    pub digits: Vec<Digit>,
    pub n_states: usize,
}

impl JointProcess {
    /// `mean_rates` are the prior means of the characters' overall rates.
    pub fn new(characters: &[Character], priors: &Priors, mean_rates: &[f64]) -> Result<Self> {
        let model = |(character, &rate)| ProcessModel::new(character, priors, rate);
        let sizes = characters.iter().map(Character::n_states);
        Ok(Self {
            each: characters.iter().zip(mean_rates).map(model).collect::<Result<_>>()?,
            digits: Digit::each(sizes.clone()).collect(),
            n_states: sizes.product(),
        })
    }

    pub fn hops(&self) -> Vec<f64> {
        hops(self.n_states, |from, to| {
            self.each.iter().zip(&self.digits).any(|(model, digit)| {
                let [left, entered] = [from, to].map(|state| digit.of(state));
                digit.set(from, entered) == to && model.groups[left * model.n_states + entered].is_some()
            })
        })
    }

    /// The Kronecker sum of the characters' rates, and the product of their roots.
    pub fn fill(&self, processes: &[Process], generator: &mut Generator) {
        if let [only] = &self.each[..] {
            return only.fill(&processes[0], generator);
        }
        let n = self.n_states;
        *generator = Generator { rates: vec![0.0; n * n], exits: vec![0.0; n], root: vec![1.0; n] };
        for ((model, process), digit) in self.each.iter().zip(processes).zip(&self.digits) {
            let own = model.generator(process);
            for from in 0..n {
                generator.exits[from] += own.exits[digit.of(from)];
                generator.root[from] *= own.root[digit.of(from)];
                for (state, rate) in own.rates_from(digit.of(from)).iter().enumerate() {
                    generator.rates[from * n + digit.set(from, state)] += rate;
                }
            }
        }
    }

    pub fn generator(&self, processes: &[Process]) -> Generator {
        let mut generator = Generator::default();
        self.fill(processes, &mut generator);
        generator
    }

    /// Transitions of any character per unit time.
    pub fn overall_rate(&self, processes: &[Process]) -> f64 {
        self.each.iter().zip(processes).map(|(model, process)| model.overall_rate(&process.rates)).sum()
    }

    /// A draw from the prior, whose mass near `speed_limit` must be small.
    pub fn draw(&self, speed_limit: f64, rng: &mut Rng) -> Vec<Process> {
        let share = speed_limit / self.each.len() as f64;
        self.each.iter().map(|model| model.draw(share, rng)).collect()
    }
}
