//! The likelihood of the traits, and its one owner.
//!
//! A [`Likelihood`] borrows the state together with its [`Cache`]. The only ways to change the
//! state lead through it, and each says how much of the cache is now stale; every reading brings
//! what it needs up to date first. Debug builds check that after each move.

mod branches;
mod brownian;
mod dense;
mod kernel;
mod ornstein_uhlenbeck;
mod rescaled;
mod scatter;
mod whitening;

pub use branches::{Branches, Regimes};
pub use brownian::Brownian;
pub use dense::Dense;
pub use kernel::{Ancestors, Contrasts, Gradient, Kernel, Star, VAGUE, is_vague};
pub use ornstein_uhlenbeck::{Message, NoisyTips, OrnsteinUhlenbeck};
pub use rescaled::{NoisyBrownian, Rescaling};
pub use scatter::Scatter;
pub use whitening::Whitening;

use super::covariance::Covariance;
use super::history::{History, Process};
use super::state::{Proposal, State};
use super::{TraitModel, tips::SharedErrors};
use crate::numerics::{Rng, lanes::vectorized, rows::Rows};
use crate::tree::Tree;

/// Evaluates `$body` with `$kernel` naming the type of `$model`'s kernel.
#[macro_export]
macro_rules! with_kernel {
    ($model:expr, $kernel:ident => $body:expr_2021) => {
        if $model.is_brownian() {
            type $kernel = $crate::model::likelihood::Brownian;
            $body
        } else if $model.departures.is_some() {
            type $kernel = $crate::model::likelihood::Dense;
            $body
        } else {
            type $kernel = $crate::model::likelihood::OrnsteinUhlenbeck;
            $body
        }
    };
}

/// What follows from a state and a tree. Each of the first flags implies those above it.
pub struct Cache<K> {
    tips_are_current: bool,
    branches_are_current: bool,
    messages_are_current: bool,
    contrasts: Option<Contrasts>,
    /// Whether the likelihood is that of the noisy values, and not of the true ones.
    integrates_noise: bool,
    /// Within a sweep, what stands in for the tips while their true values are out of date.
    errors: Option<SharedErrors>,
    kernel: K,
    whitening: Whitening,
    /// The tips less their covariates' part, before and after whitening.
    values: Rows,
    whitened: Rows,
    branches: Branches,
    /// Of the proposal that was evaluated last.
    proposed: Branches,
    proposed_contrasts: Option<Contrasts>,
    ancestors: Ancestors,
}

impl<K: Kernel> Cache<K> {
    pub fn new(model: &TraitModel) -> Self {
        let (n_tips, n_traits) = (model.n_tips(), model.n_traits());
        let branches = Branches::new(model, if model.is_brownian() { 0 } else { n_traits });
        Self {
            tips_are_current: false,
            branches_are_current: false,
            messages_are_current: false,
            contrasts: None,
            integrates_noise: model.structure.noise,
            errors: None,
            kernel: K::new(model.n_nodes(), n_traits),
            whitening: Whitening::default(),
            values: Rows::zeros(n_tips, n_traits),
            whitened: Rows::zeros(n_tips, n_traits),
            proposed: branches.clone(),
            branches,
            proposed_contrasts: None,
            ancestors: Ancestors::default(),
        }
    }

    /// Brings everything up to date.
    pub fn of(model: &TraitModel, tree: &Tree, state: &State, integrates_noise: bool) -> Self {
        let mut cache =
            Self { integrates_noise: integrates_noise && model.structure.noise, ..Self::new(model) };
        cache.prune(model, tree, state);
        cache
    }

    /// Between sweeps; NaN otherwise.
    pub fn log_likelihood(&self) -> f64 {
        self.contrasts.map_or(f64::NAN, |contrasts| contrasts.log_likelihood())
    }

    pub fn integrates_noise(&self) -> bool {
        self.integrates_noise
    }

    /// Between sweeps.
    pub fn pruned(&self) -> Pruned<'_, K> {
        debug_assert!(self.messages_are_current);
        Pruned {
            kernel: &self.kernel,
            branches: &self.branches,
            whitening: &self.whitening,
            tips: &self.whitened,
        }
    }

    fn forget_branches(&mut self) {
        (self.branches_are_current, self.messages_are_current, self.contrasts) = (false, false, None);
    }

    fn forget_tips(&mut self) {
        self.tips_are_current = false;
        self.forget_branches();
    }

    fn set_tips(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        if std::mem::replace(&mut self.tips_are_current, true) {
            return;
        }
        let unit = state.noise.mean_sd();
        let noise: Vec<f64> =
            state.noise.sds.iter().filter(|_| self.integrates_noise).map(|sd| sd / unit).collect();
        if K::IS_DENSE {
            self.whitening.set(&Covariance::identity(model.n_traits()), false, &noise);
        } else {
            let sds = self.errors.as_ref().map_or(&noise, |errors| &errors.sds);
            self.whitening.set(&state.covariance, model.structure.correlated, sds);
        }
        model.fill_tips(state, self.integrates_noise, &mut self.values);
        let values = self.errors.as_ref().map_or(&self.values, |errors| &errors.values);
        self.whitening.whiten((0..model.n_tips()).map(|tip| values.row(tip)), &mut self.whitened);
        self.kernel.set_tips(&self.whitened, &model.tips.has_data, self.whitening.noise());
        self.errors.iter().for_each(|errors| self.kernel.fix_noise_units(&errors.weights));
        self.kernel.set_parameters(model, tree, state);
    }

    fn set_branches(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        self.set_tips(model, tree, state);
        if std::mem::replace(&mut self.branches_are_current, true) {
            return;
        }
        let branches = &mut self.branches;
        branches.noise = state.noise.mean_sd().powi(2);
        if model.pull.is_some() {
            self.whitening.whiten(state.pull.optima(model), &mut branches.optima);
        }
        branches.find_transitions(&state.history);
        branches.set(model, tree, &state.history, state.regimes(), &state.background);
    }

    fn prune(&mut self, model: &TraitModel, tree: &Tree, state: &State) -> Contrasts {
        self.set_branches(model, tree, state);
        self.messages_are_current = true;
        *self.contrasts.insert(self.kernel.prune(tree, &self.branches))
    }

    fn set_messages(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        if !self.messages_are_current {
            self.prune(model, tree, state);
        }
    }
}

/// A likelihood whose messages are current.
pub struct Pruned<'a, K> {
    pub kernel: &'a K,
    pub branches: &'a Branches,
    pub whitening: &'a Whitening,
    /// Whitened.
    pub tips: &'a Rows,
}

pub struct Likelihood<'a, K> {
    model: &'a TraitModel,
    tree: &'a Tree,
    state: &'a mut State,
    cache: &'a mut Cache<K>,
    is_heated: bool,
}

impl<'a, K: Kernel> Likelihood<'a, K> {
    /// The `cache` must have followed this state and tree. Heating flattens the likelihood of the
    /// true values, so a heated chain never integrates the noise out.
    pub fn new(
        model: &'a TraitModel,
        tree: &'a Tree,
        state: &'a mut State,
        cache: &'a mut Cache<K>,
        power: f64,
    ) -> Self {
        let mut likelihood = Self { model, tree, state, cache, is_heated: power < 1.0 };
        likelihood.integrate_noise();
        likelihood
    }

    #[inline(always)]
    pub fn state(&self) -> &State {
        self.state
    }

    /// To change anything.
    pub fn state_mut(&mut self) -> &mut State {
        self.cache.forget_tips();
        self.state
    }

    /// To change the history, the rates or the pull, given the branches as they were.
    pub fn rates_mut(&mut self) -> (&mut State, &Branches, &Ancestors) {
        self.cache.set_branches(self.model, self.tree, self.state);
        self.cache.forget_branches();
        (self.state, &self.cache.branches, &self.cache.ancestors)
    }

    /// Without a pull, to change the history and the background so that every branch keeps its
    /// variance. `change` hears the branches' state-driven rates as they were.
    pub fn change_holding_variances(&mut self, change: impl FnOnce(&mut State, &[f64])) {
        self.cache.set_branches(self.model, self.tree, self.state);
        change(self.state, &self.cache.branches.state_driven);
        self.cache.branches.find_transitions(&self.state.history);
        self.cache.branches.set_state_driven(&self.state.history, self.state.regimes());
    }

    /// The traits do not see the transition rates.
    pub fn process_mut(&mut self) -> (&mut [Process], &History) {
        (&mut self.state.process, &self.state.history)
    }

    /// Whether the noise is integrated out of the likelihood at present.
    pub fn integrates_noise(&self) -> bool {
        self.cache.integrates_noise
    }

    /// From here on, as far as heating allows, the true values are integrated out.
    pub fn integrate_noise(&mut self) {
        debug_assert!(self.cache.errors.is_none(), "the true values were not drawn again");
        let integrates = self.model.structure.noise && (K::IS_DENSE || !self.is_heated);
        if std::mem::replace(&mut self.cache.integrates_noise, integrates) != integrates {
            self.cache.forget_tips();
        }
    }

    /// From here on their known errors are integrated out too, and the size of the noise must stay.
    pub fn integrate_errors(&mut self, rng: &mut Rng) {
        self.condition_on_true_values(rng);
        self.cache.errors = Some(SharedErrors::draw(self.model, self.state, rng));
        self.cache.forget_tips();
    }

    /// From here on the tips are exact. If their true values were integrated out, they are drawn.
    /// The dense kernel has no need of that, and goes on integrating them out.
    pub fn condition_on_true_values(&mut self, rng: &mut Rng) {
        if !(self.cache.integrates_noise || self.cache.errors.is_some()) || K::IS_DENSE {
            return;
        }
        self.draw_ancestors(rng);
        let Cache { whitening, ancestors, values, .. } = self.cache;
        let tips = (0..self.tree.n_tips()).map(|tip| ancestors.values.row(tip));
        whitening.colour(&self.state.covariance, tips, values);
        self.model.take_true_values(values, self.state);
        self.keep_true_values();
    }

    /// From here on the tips are exact, at the true values that the state has.
    pub fn keep_true_values(&mut self) {
        (self.cache.integrates_noise, self.cache.errors) = (false, None);
        self.cache.forget_tips();
    }

    pub fn contrasts(&mut self) -> Contrasts {
        self.cache.contrasts.unwrap_or_else(|| self.cache.prune(self.model, self.tree, self.state))
    }

    pub fn branches(&mut self) -> (&State, &Branches) {
        self.cache.set_branches(self.model, self.tree, self.state);
        (self.state, &self.cache.branches)
    }

    pub fn pruned(&mut self) -> (&State, Pruned<'_, K>) {
        self.cache.set_messages(self.model, self.tree, self.state);
        (self.state, self.cache.pruned())
    }

    /// [`Likelihood::rates_mut`] gives the draw too.
    pub fn draw_ancestors(&mut self, rng: &mut Rng) -> &Ancestors {
        self.cache.set_messages(self.model, self.tree, self.state);
        let Cache { kernel, branches, ancestors, .. } = self.cache;
        ancestors.values.shape(self.tree.n_nodes(), self.model.n_traits());
        ancestors.squares.resize(self.tree.n_nodes(), 0.0);
        kernel.draw_ancestors(self.tree, branches, ancestors, rng);
        ancestors
    }

    /// Visits every star. Whatever `visit` applies to one, it must also do to the state.
    #[inline(always)]
    pub fn traverse<const CLADES: bool>(&mut self, mut visit: impl FnMut(&mut K::Star<'_>, &mut State)) {
        if CLADES {
            self.cache.set_branches(self.model, self.tree, self.state);
        } else {
            self.cache.set_messages(self.model, self.tree, self.state);
        }
        let (Cache { kernel, branches, .. }, state) = (&mut *self.cache, &mut *self.state);
        vectorized(
            #[inline(always)]
            || {
                kernel.traverse::<CLADES>(
                    self.tree,
                    branches,
                    #[inline(always)]
                    |star| visit(star, state),
                )
            },
        );
        (self.cache.messages_are_current, self.cache.contrasts) = (true, None);
    }

    fn set_proposed(&mut self, tree: &Tree, proposal: &Proposal) {
        let (history, Cache { proposed, whitening, .. }) = (proposal.history(self.state), &mut *self.cache);
        proposed.find_transitions(history);
        if self.model.pull.is_some() {
            whitening.whiten(proposal.pull.optima(self.model), &mut proposed.optima);
        }
        proposed.noise = proposal.noise_sd.powi(2);
        proposed.set(self.model, tree, history, proposal.regimes(), &proposal.background);
        self.cache.messages_are_current = false;
    }

    /// The log likelihood ratio of `proposal`.
    pub fn log_ratio(&mut self, proposal: &Proposal) -> f64 {
        self.log_ratio_on(self.tree, proposal)
    }

    /// The same, on another tree. Whoever accepts it must move on to that tree.
    pub fn log_ratio_on(&mut self, tree: &Tree, proposal: &Proposal) -> f64 {
        let present = self.contrasts();
        self.set_proposed(tree, proposal);
        let proposed = self.cache.kernel.prune(tree, &self.cache.proposed);
        self.cache.proposed_contrasts = Some(proposed);
        proposed.log_likelihood() - present.log_likelihood()
    }

    /// Comes before [`Likelihood::differentiate`], and gives the present `variances` in its units.
    pub fn prepare_gradient(&mut self, variances: &mut Vec<f64>) {
        self.cache.set_branches(self.model, self.tree, self.state);
        variances.clone_from(&self.cache.branches.variances);
        self.cache.kernel.prepare_gradient(self.tree, &self.cache.branches, variances);
    }

    /// After that, the tips that the gradient reads, if it integrates their noise out.
    pub fn noisy_tips(&mut self) -> Option<(&mut NoisyTips, &Whitening, &State)> {
        let Cache { kernel, whitening, integrates_noise, .. } = self.cache;
        kernel.noisy_tips().filter(|_| *integrates_noise).map(|tips| (tips, &*whitening, &*self.state))
    }

    /// At other variances and noise, with all else as it is.
    pub fn differentiate(&mut self, variances: &mut Vec<f64>, noise_sd: f64, gradient: &mut Gradient) {
        let Cache { kernel, branches, .. } = self.cache;
        let noise = std::mem::replace(&mut branches.noise, noise_sd.powi(2));
        std::mem::swap(&mut branches.variances, variances);
        kernel.differentiate(self.tree, branches, gradient);
        std::mem::swap(&mut branches.variances, variances);
        (branches.noise, self.cache.messages_are_current) = (noise, false);
    }

    /// Straight after [`Likelihood::log_ratio`], the likelihood of that proposal.
    pub fn proposed(&self) -> Pruned<'_, K> {
        debug_assert!(!self.cache.messages_are_current && self.cache.proposed_contrasts.is_some());
        let Cache { kernel, proposed, whitening, whitened, .. } = &*self.cache;
        Pruned { kernel, branches: proposed, whitening, tips: whitened }
    }

    /// Takes the proposal that was evaluated last, which is left with the old parameters.
    pub fn accept(&mut self, proposal: &mut Proposal) {
        proposal.exchange(self.state);
        let cache = &mut *self.cache;
        std::mem::swap(&mut cache.branches, &mut cache.proposed);
        cache.contrasts = cache.proposed_contrasts.take();
        (cache.branches_are_current, cache.messages_are_current) = (true, cache.contrasts.is_some());
    }

    /// Makes the cache a function of the state alone, to the last bit, as it is after resuming.
    pub fn refresh(&mut self) {
        self.integrate_noise();
        self.cache.forget_tips();
        self.contrasts();
    }

    /// Whether all that the cache holds to be current is so.
    pub fn is_coherent(&self) -> bool {
        let (cache, errors) = (&*self.cache, self.cache.errors.clone());
        let mut fresh =
            Cache { integrates_noise: cache.integrates_noise, errors, ..Cache::<K>::new(self.model) };
        fresh.prune(self.model, self.tree, self.state);
        let close = |a: f64, b: f64| a == b || (a - b).abs() <= 1e-7 * (a.abs() + b.abs()) + 1e-12;
        let all_close = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(&a, &b)| close(a, b));
        let flat = |rows: &Rows| bytemuck::cast_slice(rows.all_lanes()).to_vec();
        let branch_values = |branches: &Branches| {
            [&branches.variances[..], &branches.decays, &flat(&branches.shifts)].concat()
        };
        let contrast_values = |cache: &Cache<K>| {
            let mut rows = Rows::zeros(cache.kernel.n_contrasts(self.tree), self.model.n_traits());
            for index in 0..cache.kernel.n_contrasts(self.tree) {
                cache.kernel.contrast(self.tree, &cache.branches, index, rows.lanes_mut(index));
            }
            flat(&rows)
        };
        (!cache.tips_are_current || all_close(&flat(&cache.whitened), &flat(&fresh.whitened)))
            && (!cache.branches_are_current
                || all_close(&branch_values(&cache.branches), &branch_values(&fresh.branches)))
            && (!cache.messages_are_current || all_close(&contrast_values(cache), &contrast_values(&fresh)))
            && cache
                .contrasts
                .is_none_or(|contrasts| close(contrasts.log_likelihood(), fresh.log_likelihood()))
    }
}
