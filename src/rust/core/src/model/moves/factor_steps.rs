//! Plain steps for any factor with standard normal scores. They are all that a new factor needs,
//! and they free the others from corners that a trajectory cannot leave, such as a bound on the mean.

use super::{Chain, Move};
use crate::model::likelihood::Kernel;
use crate::model::rates::Role;
use crate::model::{TraitModel, state::Proposal};
use crate::numerics::Draw;
use crate::numerics::steps::{StepSize, Tally};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FactorSteps {
    /// Each factor's place, and the steps of its spread and of its scores.
    steps: Vec<(usize, [StepSize; 2])>,
    #[serde(skip)]
    proposal: Proposal,
}

impl Move for FactorSteps {
    fn new(model: &TraitModel) -> Option<Self> {
        let places = (0..model.factors.each.len()).filter(|&place| {
            matches!(model.factors.each[place].role(), Role::Own | Role::Inherited | Role::Other)
        });
        let steps: Vec<_> =
            places.map(|place| (place, [StepSize::new(0.3), StepSize::aiming_at(0.3, 0.3, 1.0)])).collect();
        (!steps.is_empty()).then(|| Self { steps, proposal: Proposal::default() })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let Chain { model, likelihood, approximation, sweep, .. } = chain;
        let is_due = sweep.tuning || sweep.number.is_multiple_of(approximation.single_period);
        for (place, steps) in &mut self.steps {
            let role = model.factors.each[*place].role();
            if !is_due && role != Role::Other {
                continue;
            }
            let moves_scores = role != Role::Own && sweep.rng.coin();
            self.proposal.begin(likelihood.state());
            let (factor, step) =
                (&mut self.proposal.background.factors[*place], &mut steps[usize::from(moves_scores)]);
            let (before, mean) = (factor.spread, model.factors.spread_scales[*place]);
            if moves_scores {
                let memory = (1.0 - step.size * step.size).sqrt();
                factor
                    .scores
                    .iter_mut()
                    .for_each(|score| *score = memory * *score + step.size * sweep.rng.normal());
            } else {
                factor.spread = (before + mean * step.offset(sweep.rng)).abs();
            }
            let log_prior_ratio = (before - factor.spread) / mean;
            let log_ratio = log_prior_ratio + sweep.power * likelihood.log_ratio(&self.proposal);
            if step.decide(log_ratio, sweep.tuning, sweep.rng) {
                likelihood.accept(&mut self.proposal);
            }
        }
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![("background sd", self.steps.iter().flat_map(|(_, steps)| steps).map(|step| step.tally).sum())]
    }
}
