//! Steps of the states' rates, and jumps between partitions of the states. The background follows
//! each, so that the traits notice less.

use super::partitions::{Partitions, Quadratic};
use super::shifts::follow_state_rates;
use super::standardisation::{Scalars, Standardisation};
use super::{Chain, Move};
use crate::model::likelihood::Kernel;
use crate::model::{TraitModel, rates::Role, spec::StateEffect, state::Proposal};
use crate::model::{history::members, state_rates::StateRates};
use crate::numerics::steps::{StepSize, Tally};
use crate::numerics::{Draw, log_normal_density};
use serde::{Deserialize, Serialize};

/// The spreads from which a split's log ratio is drawn, to suit trees of any size.
const SPLIT_SDS: [f64; 4] = [1.6, 0.8, 0.3, 0.08];
/// With more states than this, splits and merges seldom reach equal rates, or leave them.
const FEW_STATES: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateRateMoves {
    steps: Vec<StepSize>,
    jumps: Tally,
    /// For each character and state, and the leaps that they steer.
    #[serde(default)]
    pub(super) quadratics: Vec<Vec<Quadratic>>,
    #[serde(default)]
    leaps: Tally,
    #[serde(skip)]
    proposal: Proposal,
    #[serde(skip)]
    follower: Follower,
}

/// Lognormal factors follow by keeping their standardised coordinates.
#[derive(Clone, Debug, Default)]
struct Follower {
    standardisation: Standardisation,
    coordinates: Vec<f64>,
    scalars: Scalars,
    /// Of the present scores, and of those that were proposed last.
    log_priors: [f64; 2],
}

impl Move for StateRateMoves {
    fn new(model: &TraitModel) -> Option<Self> {
        let step = StepSize::new(5.0 / (model.n_contrasts() + 5.0).sqrt());
        let quadratics =
            model.process.each.iter().map(|each| vec![Quadratic::default(); each.n_states]).collect();
        Some(Self { steps: vec![step; model.own_states().count()], quadratics, ..Self::default() })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let model = chain.model;
        // With lognormal factors the joint move does this work, but for some corners.
        let is_due = chain.sweep.number.is_multiple_of(chain.approximation.single_period);
        let rounds = if model.factors.are_lognormal() { usize::from(is_due) } else { 2 };
        let jumps = if model.structure.state_effect == StateEffect::Test { 2 * self.steps.len() } else { 0 };
        if rounds + jumps > 0 {
            self.begin(chain);
            (0..rounds).for_each(|_| self.step_each_block(chain, |_| 0.0));
            (0..jumps).for_each(|_| self.split_or_merge(chain));
        }
        for (character, each) in model.process.each.iter().enumerate() {
            if jumps > 0 && each.n_states > FEW_STATES {
                if let Some(weight) = chain.sweep.adaptation_weight() {
                    self.learn_quadratics(chain, character, weight);
                }
                (0..each.n_states / 2).for_each(|_| self.leap(chain, character));
            }
        }
    }

    fn update_again<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        self.begin(chain);
        self.step_each_block(chain, |_| 0.0);
    }

    fn tallies(&self) -> Vec<(&'static str, Tally)> {
        vec![
            ("state rate", self.steps.iter().map(|step| step.tally).sum()),
            ("split or merge states", self.jumps),
            ("equal rates or a new partition", self.leaps),
        ]
    }
}

fn mean_over_time(times: &[f64], value: impl Fn(usize) -> f64) -> f64 {
    times.iter().enumerate().map(|(state, time)| time * value(state)).sum::<f64>() / times.iter().sum::<f64>()
}

impl StateRateMoves {
    pub(super) fn begin<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        if !chain.model.factors.are_lognormal() {
            return;
        }
        let (Follower { standardisation, coordinates, scalars, log_priors }, state) =
            (&mut self.follower, chain.likelihood.state());
        self.proposal.begin(state);
        standardisation.prepare(chain.model, chain.tree, &state.history, chain.approximation);
        coordinates.resize(standardisation.dimensions(), 0.0);
        standardisation.standardise(chain.tree, state, (coordinates, scalars), chain.sweep.rng);
        log_priors[0] = standardisation.log_prior(&state.background);
    }

    /// The log posterior ratio of the proposed state rates, which need not yet have mean 1.
    fn log_ratio<K: Kernel>(&mut self, chain: &mut Chain<K>) -> f64 {
        self.follow(chain) + chain.log_ratio(&self.proposal)
    }

    /// Completes the proposal, and returns its log ratio but for the traits.
    fn follow<K: Kernel>(&mut self, chain: &Chain<K>) -> f64 {
        let (model, tree, state, proposal) =
            (chain.model, chain.tree, chain.likelihood.state(), &mut self.proposal);
        let Follower { standardisation, coordinates, scalars, log_priors } = &mut self.follower;
        proposal.background.mean *= proposal.state_rates.normalise();
        let concentration = model.priors.state_concentration;
        let mut log_ratio =
            proposal.state_rates.log_density(concentration) - state.state_rates.log_density(concentration);
        if model.factors.are_lognormal() {
            scalars
                .log_rates
                .iter_mut()
                .zip(&proposal.state_rates.rates)
                .for_each(|(log, rate)| *log = rate.ln());
            standardisation.place(tree, coordinates, scalars, &mut proposal.background);
            log_priors[1] = standardisation.log_prior(&proposal.background);
            log_ratio += log_priors[1] - log_priors[0];
        } else if let Some(place) = model.factors.find(Role::Shifts) {
            log_ratio +=
                follow_state_rates((model, tree, state), place, chain.sweep.power, proposal, coordinates);
        }
        log_ratio
    }

    /// The log posterior ratio of adding offsets to a character's log rates. The background mean slides along
    /// a bound that it meets, so this serves the survey and not the posterior.
    pub(super) fn try_offsets<K: Kernel>(
        &mut self,
        chain: &mut Chain<K>,
        character: usize,
        offset: impl Fn(usize) -> f64,
    ) -> f64 {
        self.begin(chain);
        self.proposal.begin(chain.likelihood.state());
        self.proposal.state_rates.each_mut()[character]
            .rates
            .iter_mut()
            .enumerate()
            .for_each(|(state, rate)| *rate *= offset(state).exp());
        let log_ratio = self.follow(chain);
        self.proposal.background.mean = chain.model.clamp_mean(self.proposal.background.mean);
        log_ratio + chain.log_ratio(&self.proposal)
    }

    pub(super) fn accept<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        chain.likelihood.accept(&mut self.proposal);
        self.follower.log_priors[0] = self.follower.log_priors[1];
    }

    /// Moves each block's absolute rate while the others keep theirs, under the posterior times a weight.
    pub(super) fn step_each_block<K: Kernel>(
        &mut self,
        chain: &mut Chain<K>,
        log_weight: impl Fn(&StateRates) -> f64,
    ) {
        for (place, (character, leader)) in chain.model.own_states().enumerate() {
            let state = chain.likelihood.state();
            let own = &state.state_rates.each()[character];
            let (block, rate) = (own.blocks[leader], own.rates[leader]);
            if block.trailing_zeros() as usize != leader {
                continue;
            }
            self.proposal.begin(state);
            self.proposal.state_rates.each_mut()[character]
                .set_block(block, rate * self.steps[place].offset(chain.sweep.rng).exp());
            let log_weight_ratio = log_weight(&self.proposal.state_rates) - log_weight(&state.state_rates);
            let log_ratio = self.log_ratio(chain) + log_weight_ratio;
            if self.steps[place].decide(log_ratio, chain.sweep.tuning, chain.sweep.rng) {
                self.accept(chain);
            }
        }
    }

    /// Proposes these log rates for a character, shifted to keep their mean over time. Returns the
    /// log posterior ratio, but for the partitions' constants.
    fn try_log_rates<K: Kernel>(&mut self, chain: &mut Chain<K>, character: usize, logs: &[f64]) -> f64 {
        self.proposal.begin(chain.likelihood.state());
        let (own, times) = (
            &mut self.proposal.state_rates.each_mut()[character],
            &chain.transitions.exposure.each[character].state_times,
        );
        let shift = mean_over_time(times, |state| own.rates[state].ln() - logs[state]);
        *own = StateRates::as_given(logs.iter().map(|log| (log + shift).exp()).collect());
        self.log_ratio(chain)
    }

    /// By central differences.
    fn learn_quadratics<K: Kernel>(&mut self, chain: &mut Chain<K>, character: usize, weight: f64) {
        const STEP: f64 = 0.5;
        let (present, concentration) =
            (&chain.likelihood.state().state_rates, chain.model.priors.state_concentration);
        let mut logs = Vec::from_iter(present.each()[character].rates.iter().map(|rate| rate.ln()));
        let mean =
            mean_over_time(&chain.transitions.exposure.each[character].state_times, |state| logs[state]);
        let present = present.log_density(concentration);
        for state in 0..logs.len() {
            let at = logs[state];
            let [below, above] = [-STEP, STEP].map(|step| {
                logs[state] = at + step;
                self.try_log_rates(chain, character, &logs) + present
                    - self.proposal.state_rates.log_density(concentration)
            });
            logs[state] = at;
            let precision = -(below + above) / (STEP * STEP);
            let slope = (above - below) / (2.0 * STEP) + precision * (at - mean);
            if slope.is_finite() {
                let known = &mut self.quadratics[character][state];
                known.slope += weight * (slope - known.slope);
                known.precision += weight * (precision - known.precision);
            }
        }
    }

    /// From equal rates to any partition, or back.
    pub(super) fn leap<K: Kernel>(&mut self, chain: &mut Chain<K>, character: usize) {
        let (priors, states) = (&chain.model.priors, self.quadratics[character].clone());
        let partitions = Partitions { states: &states, concentration: priors.state_concentration };
        let is_equal = !chain.likelihood.state().state_rates.each()[character].differ();
        let logs = if is_equal { partitions.draw(chain.sweep.rng) } else { vec![0.0; states.len()] };
        let log_ratio = self.try_log_rates(chain, character, &logs);
        let [present, proposed] =
            [&chain.likelihood.state().state_rates, &self.proposal.state_rates].map(|rates| {
                let own = &rates.each()[character];
                own.log_constant(priors) - if own.differ() { partitions.log_density(own) } else { 0.0 }
            });
        let accepted = chain.sweep.rng.accepts(log_ratio + proposed - present);
        self.leaps.count(accepted);
        if accepted {
            self.accept(chain);
        }
    }

    /// Picks two states of a character, and splits their block or merges their blocks. The mean log rate,
    /// weighted by time in each state, stays as it is.
    pub(super) fn split_or_merge<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        self.proposal.begin(chain.likelihood.state());
        let rng = &mut *chain.sweep.rng;
        let Some((character, first)) = chain.model.own_states().nth(rng.index(self.steps.len())) else {
            return;
        };
        let present = &chain.likelihood.state().state_rates.each()[character];
        let n_states = present.rates.len();
        let second = (first + 1 + rng.index(n_states - 1)) % n_states;
        let union = present.blocks[first] | present.blocks[second];
        let splitting = present.blocks[first] == present.blocks[second];
        let upper = if splitting {
            members(union)
                .filter(|&state| state == second || (state != first && rng.coin()))
                .map(|state| 1 << state)
                .sum()
        } else {
            present.blocks[second]
        };
        let times = &chain.transitions.exposure.each[character].state_times;
        let time = |block| members(block).map(|state| times[state] + 1e-300).sum::<f64>();
        let upper_share = time(upper) / time(union);
        let gap = if splitting {
            SPLIT_SDS[rng.index(SPLIT_SDS.len())] * rng.normal()
        } else {
            (present.rates[second] / present.rates[first]).ln()
        };
        let proposed = &mut self.proposal.state_rates.each_mut()[character];
        if splitting {
            proposed.set_block(upper, present.rates[first] * ((1.0 - upper_share) * gap).exp());
            proposed.set_block(union & !upper, present.rates[first] * (-upper_share * gap).exp());
        } else {
            proposed.set_block(union, present.rates[first] * (upper_share * gap).exp());
        }
        let gap_density = SPLIT_SDS.iter().map(|&sd| log_normal_density(gap, 0.0, sd).exp()).sum::<f64>()
            / SPLIT_SDS.len() as f64;
        let log_split_proposal =
            gap_density.ln() - f64::from(union.count_ones() - 2) * std::f64::consts::LN_2;
        let log_ratio = proposed.log_constant(&chain.model.priors)
            - present.log_constant(&chain.model.priors)
            + if splitting { -log_split_proposal } else { log_split_proposal };
        let log_ratio = log_ratio + self.log_ratio(chain);
        let accepted = chain.sweep.rng.accepts(log_ratio);
        self.jumps.count(accepted);
        if accepted {
            self.accept(chain);
        }
    }
}
