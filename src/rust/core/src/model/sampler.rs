//! One sweep of the trait model: its moves in order, and what they share.

use super::TraitModel;
use super::history::Transitions;
use super::likelihood::{Cache, Kernel, Likelihood};
use super::moves::{AnyMove, Chain, Crossing, Effort, RateApproximation};
use super::state::{Proposal, State};
use crate::numerics::{Rng, steps::Tally};
use crate::run::Sweep;
use crate::tree::Tree;
use crate::with_kernel;
use serde::{Deserialize, Serialize};

/// What warm-up has learnt. It steers proposals, so it can cost speed but never accuracy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    pub(super) approximation: RateApproximation,
    pub(super) effort: Effort,
    pub(super) moves: Vec<AnyMove>,
    #[serde(default)]
    pub(super) crossing: Crossing,
}

impl Tuning {
    pub fn new(model: &TraitModel) -> Self {
        Self {
            approximation: RateApproximation::flat(model),
            effort: Effort::default(),
            moves: AnyMove::list(model),
            crossing: Crossing::default(),
        }
    }

    pub fn moves(&self) -> Vec<(String, Tally)> {
        let tallies = self.moves.iter().flat_map(AnyMove::tallies);
        tallies.filter(|(_, tally)| tally.tried > 0).map(|(name, tally)| (name.into(), tally)).collect()
    }

    pub(super) fn sweep<K: Kernel>(
        effort: &mut Effort,
        crossing: &mut Crossing,
        moves: &mut [AnyMove],
        chain: &mut Chain<K>,
    ) {
        if crossing.is_away() {
            crossing.round(moves, chain);
        } else {
            for _ in 0..effort.extra_rounds(chain) {
                moves.iter_mut().for_each(|each| each.update(chain, true));
            }
            moves.iter_mut().for_each(|each| each.update(chain, false));
        }
        crossing.choose_level(chain);
        chain.likelihood.refresh();
    }
}

/// Between sweeps, a function of the state and the tree alone.
pub struct Workspace {
    pub(super) cache: Box<dyn AnyCache>,
    pub(super) transitions: Transitions,
    /// For a change of the tree.
    pub(super) proposal: Proposal,
}

impl Workspace {
    pub fn new(model: &TraitModel, tree: &Tree, state: &State) -> Self {
        let mut transitions = Transitions::new(&model.process, &model.tip_states, &state.process);
        transitions.exposure.measure(&model.process, tree, &state.history);
        let cache =
            with_kernel!(model, K => Box::new(Cache::<K>::of(model, tree, state, true)) as Box<dyn AnyCache>);
        Self { cache, transitions, proposal: Proposal::default() }
    }
}

/// A model with its tree, its state and the power on its likelihood.
pub(super) type Heated<'a> = (&'a TraitModel, &'a Tree, &'a mut State, f64);

/// A cache of any kernel. The kernel is chosen here, once a sweep, so that inner loops know theirs.
pub(super) trait AnyCache: Send + Sync {
    fn sweep(
        &mut self,
        heated: Heated,
        transitions: &mut Transitions,
        tuning: &mut Tuning,
        sweep: &mut Sweep,
    );
    fn log_ratio_on(&mut self, heated: Heated, tree: &Tree, proposal: &Proposal) -> f64;
    fn accept(&mut self, heated: Heated, proposal: &mut Proposal);
    fn refresh(&mut self, heated: Heated);
    /// Without its constant, with the noise integrated out or given the true values.
    fn log_likelihood(&self, model: &TraitModel, tree: &Tree, state: &State, integrates_noise: bool) -> f64;
}

impl<K: Kernel> AnyCache for Cache<K> {
    fn sweep(
        &mut self,
        (model, tree, state, power): Heated,
        transitions: &mut Transitions,
        tuning: &mut Tuning,
        sweep: &mut Sweep,
    ) {
        let (Tuning { approximation, effort, moves, crossing }, sweep) =
            (tuning, Sweep { rng: sweep.rng, power, ..*sweep });
        let likelihood = Likelihood::new(model, tree, state, self, power);
        Tuning::sweep(
            effort,
            crossing,
            moves,
            &mut Chain { model, tree, likelihood, transitions, approximation, sweep },
        );
    }

    fn log_ratio_on(
        &mut self,
        (model, present, state, power): Heated,
        tree: &Tree,
        proposal: &Proposal,
    ) -> f64 {
        Likelihood::new(model, present, state, self, power).log_ratio_on(tree, proposal)
    }

    fn accept(&mut self, (model, tree, state, power): Heated, proposal: &mut Proposal) {
        Likelihood::new(model, tree, state, self, power).accept(proposal);
    }

    fn refresh(&mut self, (model, tree, state, power): Heated) {
        Likelihood::new(model, tree, state, self, power).refresh();
    }

    fn log_likelihood(&self, model: &TraitModel, tree: &Tree, state: &State, integrates_noise: bool) -> f64 {
        if self.integrates_noise() == (integrates_noise && model.structure.noise) {
            Cache::log_likelihood(self)
        } else {
            Self::of(model, tree, state, integrates_noise).log_likelihood()
        }
    }
}

impl TraitModel {
    /// The power on the traits' likelihood in a chain that is heated to `power`.
    pub(super) fn heat(&self, power: f64) -> f64 {
        if self.structure.prior_only { 0.0 } else { power }
    }

    /// Updates every parameter on `tree`, which the workspace must describe.
    pub fn sweep(
        &self,
        tree: &Tree,
        state: &mut State,
        tuning: &mut Tuning,
        work: &mut Workspace,
        sweep: &mut Sweep,
    ) {
        work.cache.sweep((self, tree, state, self.heat(sweep.power)), &mut work.transitions, tuning, sweep);
    }

    /// Hands `work` a chain at this state that has learnt nothing.
    pub(super) fn with_chain<K: Kernel, R>(
        &self,
        (tree, state): (&Tree, &mut State),
        (power, rng): (f64, &mut Rng),
        work: impl FnOnce(&mut Chain<K>) -> R,
    ) -> R {
        let mut transitions = Transitions::new(&self.process, &self.tip_states, &state.process);
        transitions.exposure.measure(&self.process, tree, &state.history);
        work(&mut Chain {
            model: self,
            tree,
            likelihood: Likelihood::new(self, tree, state, &mut Cache::new(self), power),
            transitions: &mut transitions,
            approximation: &mut RateApproximation::flat(self),
            sweep: Sweep { rng, power, tuning: false, number: 0 },
        })
    }
}
