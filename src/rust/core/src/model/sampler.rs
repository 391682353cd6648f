//! One sweep of the trait model, and the state, tuning and buffers that its updates share.

use super::background::{Background, Context, Guide, Setting};
use super::brownian::{Ancestors, Contrasts, Messages, Slopes, Tour, VAGUE};
use super::covariance::{Bartlett, BartlettTuning, Covariance, Whitening};
use super::effort::Effort;
use super::history::{Bridges, Candidates, Exposure, Fit, Generator, History, NodeStates, Process};
use super::overall_rate::Ridge;
use super::spec::StateEffect;
use super::state_rates::StateRates;
use super::tips::Latent;
use super::TraitModel;
use crate::numerics::steps::{StepSize, Tally};
use crate::numerics::{hamiltonian::Trajectory, rows::Rows};
use crate::run::Sweep;
use crate::tree::Tree;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

/// Every parameter but the tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub history: History,
    pub process: Process,
    pub state_rates: StateRates,
    pub background: Background,
    pub covariance: Covariance,
    pub latent: Latent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    pub guide: Guide,
    pub ridge: Ridge,
    pub effort: Effort,
    pub covariance: BartlettTuning,
    pub state_rate_strides: Vec<StepSize>,
    pub spread_stride: StepSize,
    pub root_stride: StepSize,
    pub joint_stride: StepSize,
    /// For all transition rates together, and for one.
    pub process_strides: [StepSize; 2],
    pub background_moves: Tally,
    pub node_moves: Tally,
    pub process_jumps: Tally,
    pub state_jumps: Tally,
}

impl Tuning {
    pub fn new(model: &TraitModel) -> Self {
        let stride = StepSize::new(5.0 / (model.tips.contrasts() + 5.0).sqrt());
        Self {
            guide: Guide::flat(model.n_nodes()),
            ridge: Ridge::default(),
            effort: Effort::default(),
            covariance: BartlettTuning::new(model.n_traits(), model.tips.contrasts()),
            state_rate_strides: vec![stride.clone(); model.n_states()],
            spread_stride: stride.clone(),
            root_stride: stride,
            joint_stride: StepSize::aiming_at(0.9, 0.2, 1.0),
            process_strides: [StepSize::new(0.8), StepSize::new(1.0)],
            background_moves: Tally::default(),
            node_moves: Tally::default(),
            process_jumps: Tally::default(),
            state_jumps: Tally::default(),
        }
    }

    pub fn moves(&self) -> Vec<(String, Tally)> {
        let total = |strides: &[StepSize]| {
            let mut total = Tally::default();
            strides.iter().for_each(|stride| total += stride.tally);
            total
        };
        let moves = [
            ("branch background rate", self.background_moves),
            ("all rates together", self.joint_stride.tally),
            ("background sd", self.spread_stride.tally),
            ("rate at the root", self.root_stride.tally),
            ("state rate", total(&self.state_rate_strides)),
            ("split or merge states", self.state_jumps),
            ("covariance", self.covariance.stride.tally),
            ("node state", self.node_moves),
            ("transition rate", total(&self.process_strides)),
            ("equal or free frequencies", self.process_jumps),
        ];
        moves
            .into_iter()
            .filter(|(_, tally)| tally.tried > 0)
            .map(|(name, tally)| (name.into(), tally))
            .collect()
    }
}

#[derive(Clone, Debug)]
pub struct Branches {
    /// The state-driven rate.
    pub effects: Vec<f64>,
    /// Background rate times state-driven rate times length.
    pub variances: Vec<f64>,
}

/// A proposal. Each move fills in the parts that it may change.
pub struct Trial {
    pub history: History,
    pub process: Process,
    pub state_rates: StateRates,
    pub background: Background,
    pub covariance: Covariance,
    pub branches: Branches,
    pub contrasts: Contrasts,
}

/// Between sweeps, the caches here are a function of the state and the tree alone.
pub struct Workspace {
    /// The tips' traits, with their latent values filled in.
    pub traits: Rows,
    pub branches: Branches,
    pub messages: Messages,
    pub messages_are_current: bool,
    /// None when the branches have changed since they were summed.
    pub contrasts: Option<Contrasts>,
    pub generator: Generator,
    pub exposure: Exposure,
    pub trial: Trial,
    pub tour: Tour,
    pub ancestors: Ancestors,
    pub slopes: Slopes,
    pub trajectory: Trajectory,
    /// The share of each branch that is spent in each block of states.
    pub shares: Vec<f64>,
    /// For imputing one trait.
    pub single: Option<(Messages, Ancestors)>,
    pub whitening: Whitening,
    pub bartlett: Bartlett,
    pub scatter: DMatrix<f64>,
    pub scatter_factor: DMatrix<f64>,
    pub bridges: Bridges,
    pub node_states: NodeStates,
    pub candidates: Candidates,
    pub fits: Vec<Fit>,
    pub scratch: Vec<f64>,
}

impl Workspace {
    pub fn new(model: &TraitModel, tree: &Tree, state: &State) -> Self {
        let (n_nodes, n_traits, n_states) = (model.n_nodes(), model.n_traits(), model.n_states());
        let branches = Branches::of(model, tree, state);
        let State { history, process, state_rates, background, covariance, .. } = state.clone();
        let contrasts = Contrasts::default();
        let mut work = Self {
            traits: model.tips.observed_rows(),
            trial: Trial {
                history,
                process,
                state_rates,
                background,
                covariance,
                branches: branches.clone(),
                contrasts,
            },
            branches,
            messages: Messages::new(n_nodes, n_traits),
            messages_are_current: false,
            contrasts: None,
            generator: Generator::default(),
            exposure: Exposure::default(),
            tour: Tour::new(n_nodes, n_traits),
            ancestors: Ancestors::new(n_nodes, n_traits),
            slopes: Slopes::new(n_nodes, n_traits),
            trajectory: Trajectory::default(),
            shares: Vec::new(),
            single: None,
            whitening: Whitening::new(n_traits),
            bartlett: Bartlett::new(n_traits),
            scatter: DMatrix::zeros(n_traits, n_traits),
            scatter_factor: DMatrix::zeros(n_traits, n_traits),
            bridges: Bridges::new(n_nodes, n_states, &model.process.hops()),
            node_states: NodeStates::new(&model.tip_states, n_states),
            candidates: Candidates::new(&model.tip_states, n_states),
            fits: vec![Fit::default(); n_nodes],
            scratch: Vec::new(),
        };
        for (variance, &has_data) in work.messages.variances.iter_mut().zip(&model.tips.has_data) {
            *variance = if has_data { 0.0 } else { VAGUE };
        }
        work.exposure.measure(&model.process, tree, &state.history);
        work.refresh(model, tree, state);
        work
    }

    /// Recomputes the caches, apart from the exposure.
    pub fn refresh(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        model.process.fill(&state.process, &mut self.generator);
        model.tips.fill_latent(&state.latent, &mut self.traits);
        self.whitening.whiten(&state.covariance, &self.traits, tree.n_tips(), &mut self.messages.means);
        self.branches.set(model, tree, state);
        self.contrasts = Some(self.messages.prune(tree, &self.branches.variances));
        self.messages_are_current = true;
    }
}

impl Branches {
    pub fn of(model: &TraitModel, tree: &Tree, state: &State) -> Self {
        let mut branches = Self { effects: vec![0.0; tree.n_nodes()], variances: vec![0.0; tree.n_nodes()] };
        branches.set(model, tree, state);
        branches
    }

    fn set(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        state.history.effects(&state.state_rates.rates, &mut self.effects);
        self.set_variances(model, tree, &state.background);
    }

    pub fn set_variances(&mut self, model: &TraitModel, tree: &Tree, background: &Background) {
        model.background().rates(background, tree, &mut self.variances);
        for ((variance, effect), length) in self.variances.iter_mut().zip(&self.effects).zip(&tree.lengths) {
            *variance *= effect * length;
        }
    }
}

/// A chain's trait model in the middle of a sweep. Each part's file adds its own updates.
pub struct Sampler<'a> {
    pub model: &'a TraitModel,
    pub tree: &'a Tree,
    pub state: &'a mut State,
    pub tuning: &'a mut Tuning,
    pub work: &'a mut Workspace,
    pub sweep: Sweep<'a>,
}

impl Sampler<'_> {
    pub fn update_everything(&mut self) {
        self.update_latent_values();
        self.model.background().update(self);
        self.work_harder_at_high_rates();
        self.update_history();
        self.model.background().update_scales(self);
        self.learn_ridge();
        if self.model.structure.state_effect == StateEffect::Test {
            (0..2 * self.model.n_states()).for_each(|_| self.split_or_merge_states());
        }
        let squares = self.update_covariance();
        self.update_background_mean(squares);
        self.work.refresh(self.model, self.tree, self.state);
    }

    /// Brings the messages and the contrasts up to date.
    pub fn prune(&mut self) -> Contrasts {
        let work = &mut *self.work;
        let contrasts = work.contrasts.filter(|_| work.messages_are_current);
        let contrasts = contrasts.unwrap_or_else(|| work.messages.prune(self.tree, &work.branches.variances));
        (work.contrasts, work.messages_are_current) = (Some(contrasts), true);
        contrasts
    }

    pub fn freshen_messages(&mut self) {
        if !self.work.messages_are_current {
            self.prune();
        }
    }

    /// After a change of history that the background did not absorb.
    pub fn recompute_branches(&mut self) {
        let work = &mut *self.work;
        work.branches.set(self.model, self.tree, self.state);
        (work.contrasts, work.messages_are_current) = (None, false);
    }

    /// Starts a trial from the present background and state rates.
    pub fn begin_trial(&mut self) {
        let (trial, state) = (&mut self.work.trial, &*self.state);
        trial.background.copy_from(&state.background);
        trial.state_rates.rates.copy_from_slice(&state.state_rates.rates);
        trial.state_rates.blocks.copy_from_slice(&state.state_rates.blocks);
        trial.branches.effects.copy_from_slice(&self.work.branches.effects);
    }

    /// The heated log likelihood ratio of the trial's background and effects on `tree`.
    pub fn trial_log_likelihood_ratio(&mut self, tree: &Tree) -> f64 {
        if !self.model.allows_mean(self.work.trial.background.mean) {
            return f64::NEG_INFINITY;
        }
        let present = self.work.contrasts.unwrap_or_else(|| self.prune());
        let (work, n_traits) = (&mut *self.work, self.model.n_traits());
        work.trial.branches.set_variances(self.model, tree, &work.trial.background);
        work.trial.contrasts = work.messages.prune(tree, &work.trial.branches.variances);
        work.messages_are_current = false;
        self.sweep.power * (work.trial.contrasts.log_likelihood(n_traits) - present.log_likelihood(n_traits))
    }

    /// Lets the background's effects follow the trial, and returns its log ratio but for the
    /// priors of what the caller moved.
    pub fn follow_trial(&mut self) -> f64 {
        let work = &mut *self.work;
        let from = Setting { background: &self.state.background, state_effects: &work.branches.effects };
        let to =
            Setting { background: &mut work.trial.background, state_effects: &work.trial.branches.effects };
        let context = Context {
            tree: self.tree,
            priors: &self.model.priors,
            guide: &self.tuning.guide,
            heated_traits: self.sweep.power * self.model.n_traits() as f64,
            scratch: &mut work.scratch,
        };
        let log_ratio = self.model.background().follow(from, to, context);
        log_ratio + self.trial_log_likelihood_ratio(self.tree)
    }

    /// Takes the background and state rates of the trial that was evaluated last.
    pub fn accept_trial(&mut self) {
        let work = &mut *self.work;
        std::mem::swap(&mut self.state.background, &mut work.trial.background);
        std::mem::swap(&mut self.state.state_rates, &mut work.trial.state_rates);
        std::mem::swap(&mut work.branches, &mut work.trial.branches);
        (work.contrasts, work.messages_are_current) = (Some(work.trial.contrasts), true);
    }
}
