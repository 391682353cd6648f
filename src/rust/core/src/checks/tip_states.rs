//! The discrete character alone, with its history summed out. Stepping stones through this model
//! give the probability of the tip states.

use crate::Result;
use crate::model::history::{Bridges, Generator, JointProcess, NodeStates, Process, StateSet};
use crate::model::{TraitModel, scales::Scales, spec::Spec};
use crate::numerics::steps::{StepSize, Tally};
use crate::numerics::{Draw, Rng};
use crate::run::{Column, DiscreteCheck, Model, Storable, Sweep};
use crate::stored::Arrays;
use crate::tree::{Imported, Tree};

const MOST_SINGLE_MOVES: usize = 12;

#[derive(Clone, Debug)]
pub struct TipStates {
    process: JointProcess,
    tips: Vec<StateSet>,
    tree: Tree,
}

pub struct Pruning {
    generator: Generator,
    bridges: Bridges,
    node_states: NodeStates,
    log_likelihood: f64,
}

impl TipStates {
    pub fn new(spec: &Spec, scales: &Scales, given: Imported) -> Result<Self> {
        let model = TraitModel::new(spec, scales, &given.tree, &given.rows)?;
        Ok(Self { process: model.process, tips: model.tip_states, tree: given.tree })
    }

    /// None outside the prior's support.
    fn log_likelihood(&self, process: &[Process], work: &mut Pruning) -> Option<f64> {
        self.process.fill(process, &mut work.generator);
        let is_allowed = work.generator.fastest_exit() <= Generator::speed_limit(&self.tree)
            && process.iter().flat_map(|each| &each.rates).all(|rate| rate.is_normal());
        is_allowed.then(|| {
            work.bridges.prepare(&work.generator, &self.tree);
            work.node_states.prune(&self.tree, &work.bridges.chances, &work.generator.root)
        })
    }

    /// `decide` hears the heated log likelihood ratio.
    fn offer(
        &self,
        trial: Vec<Process>,
        state: &mut Vec<Process>,
        work: &mut Pruning,
        power: f64,
        decide: impl FnOnce(f64) -> bool,
    ) {
        let new = self.log_likelihood(&trial, work).filter(|value| value.is_finite());
        if decide(new.map_or(f64::NEG_INFINITY, |new| power * (new - work.log_likelihood))) {
            (*state, work.log_likelihood) = (trial, new.unwrap_or(f64::NAN));
        }
    }
}

impl Model for TipStates {
    type State = Vec<Process>;
    /// For all rates together, and for one.
    type Tuning = [StepSize; 2];
    type Workspace = Pruning;
    type Archive = ();

    fn columns(&self) -> Vec<Column> {
        vec![Column::logged("transition_rate")]
    }

    fn start(&self, rng: &mut Rng) -> Vec<Process> {
        self.process.draw(Generator::speed_limit(&self.tree), rng)
    }

    fn tuning(&self) -> [StepSize; 2] {
        [StepSize::new(0.8), StepSize::new(1.0)]
    }

    fn workspace(&self, state: &Vec<Process>) -> Pruning {
        let n_states = self.process.n_states;
        let mut work = Pruning {
            generator: Generator::default(),
            bridges: Bridges::new(self.tree.n_nodes(), n_states, &self.process.hops()),
            node_states: NodeStates::new(&self.tips, n_states),
            log_likelihood: 0.0,
        };
        work.log_likelihood = self.log_likelihood(state, &mut work).unwrap_or(f64::MIN);
        work
    }

    fn sweep(
        &self,
        state: &mut Vec<Process>,
        strides: &mut [StepSize; 2],
        work: &mut Pruning,
        sweep: &mut Sweep,
    ) {
        for (character, model) in self.process.each.iter().enumerate() {
            if model.free_probability > 0.0 {
                // The prior makes the shares independent of the overall rate, so it cancels.
                let (drawn, mut trial) = (model.draw(f64::INFINITY, sweep.rng), state.clone());
                let overall = model.overall_rate(&state[character].rates);
                trial[character] = model.with_overall_rate(drawn.rates, overall, drawn.free);
                self.offer(trial, state, work, sweep.power, |log_ratio| sweep.rng.accepts(log_ratio));
            }
            let singles = if state[character].free { model.n_groups.min(MOST_SINGLE_MOVES) } else { 0 };
            for turn in 0..=singles {
                let stride = &mut strides[usize::from(turn > 0)];
                let (mut trial, factor) = (state.clone(), stride.offset(sweep.rng).exp());
                match turn {
                    0 => trial[character].rates.iter_mut().for_each(|rate| *rate *= factor),
                    _ => trial[character].rates[sweep.rng.index(model.n_groups)] *= factor,
                }
                let prior = model.log_prior(&trial[character]) - model.log_prior(&state[character]);
                let power = sweep.power;
                self.offer(trial, state, work, power, |ratio| {
                    stride.decide(ratio + prior, sweep.tuning, sweep.rng)
                });
            }
        }
    }

    fn heated_log_likelihood(&self, _: &Vec<Process>, work: &Pruning) -> f64 {
        work.log_likelihood
    }

    fn report(&self, state: &Vec<Process>, _: &Pruning, row: &mut Vec<f64>) {
        row.push(self.process.overall_rate(state));
    }

    fn archive(&self, _: &Vec<Process>, _: &mut ()) {}

    fn check_archives(&self, _: &[&()], _: f64) -> Vec<DiscreteCheck> {
        Vec::new()
    }

    fn moves(&self, strides: &[StepSize; 2]) -> Vec<(String, Tally)> {
        vec![("transition rate".into(), strides[0].tally)]
    }
}

impl Storable for TipStates {
    fn store_state(&self, state: &Vec<Process>) -> Arrays {
        let mut arrays = Arrays::default();
        self.process.put(state, &mut arrays);
        arrays
    }

    fn restore_state(&self, arrays: &Arrays) -> Result<Vec<Process>> {
        self.process.restore(arrays)
    }
}
