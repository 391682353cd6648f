//! What each branch does to the traits: it multiplies them by a decay, adds a shift, and adds a
//! normal innovation. Under Brownian motion the decay is 1 and the shift 0.

use crate::model::history::{History, segments};
use crate::model::rates::Background;
use crate::model::{TraitModel, state::State};
use crate::numerics::elementary::decay;
use crate::numerics::lanes::Lanes;
use crate::numerics::rows::{Rows, columns};
use crate::tree::Tree;
use crate::{unrolled, vectorized};
use std::ops::Range;

/// The parameters that the states switch between.
#[derive(Clone, Copy)]
pub struct Regimes<'a> {
    pub rates: &'a [f64],
    /// None, one that the states share, or one for each.
    pub pulls: &'a [f64],
}

#[inline(always)]
fn forgetting(exponent: f64) -> (f64, f64) {
    let (left, mean) = decay(exponent);
    (left, 0.5 * mean * (1.0 + left))
}

impl Regimes<'_> {
    #[inline(always)]
    pub fn pull(&self, state: usize) -> f64 {
        self.pulls.get(state).or(self.pulls.first()).copied().unwrap_or(0.0)
    }

    /// The decay over a `time` in a state, and the share of the variance made then that is left.
    #[inline(always)]
    pub fn forgetting(&self, state: usize, time: f64) -> (f64, f64) {
        forgetting(self.pull(state) * time)
    }

    /// The state-driven rate and the decay over `segments` of a branch, each a state and the
    /// fractions at its ends. Also writes the `shift` toward `optima`, which has a row a state.
    #[inline(always)]
    pub fn along(
        &self,
        segments: impl Iterator<Item = (usize, f64, f64)>,
        length: f64,
        optima: &Rows,
        shift: &mut [Lanes],
    ) -> (f64, f64) {
        let (mut rate, mut total_decay) = (0.0, 1.0);
        shift.fill(Lanes::ZERO);
        for (state, from, to) in segments {
            let (left, kept) = self.forgetting(state, (to - from) * length);
            rate = rate * left * left + self.rates[state] * (to - from) * kept;
            total_decay *= left;
            for (shift, &optimum) in shift.iter_mut().zip(optima.lanes(state)) {
                *shift = *shift * left + optimum * (1.0 - left);
            }
        }
        (rate, total_decay)
    }
}

/// The root's entry is a branch too: from nothing, it gives the root its starting distribution.
#[derive(Clone, Debug, Default)]
pub struct Branches {
    /// The mean of the states' rates along the branch, less what the pull undoes before its end.
    pub state_driven: Vec<f64>,
    /// Length times state-driven rate times background rate.
    pub variances: Vec<f64>,
    pub decays: Vec<f64>,
    /// These have no columns for a kernel without shifts. There is an optimum for each state.
    pub shifts: Rows,
    pub optima: Rows,
    /// The unit of the tips' variances.
    pub noise: f64,
    /// Whether the root has a flat prior in place of its entry here.
    pub flat_root: bool,
    /// For the dense kernel, the states on each branch with their shares of its variance.
    pub shares: Vec<Vec<(usize, f64)>>,
    /// The branches on which the state changes.
    mixed: Vec<usize>,
    scratch: Vec<f64>,
}

impl Branches {
    pub fn new(model: &TraitModel, n_columns: usize) -> Self {
        let plain = Self::brownian(&vec![0.0; model.n_nodes()], n_columns);
        let shares = vec![Vec::new(); model.departures.as_ref().map_or(0, |_| model.n_nodes())];
        Self {
            optima: Rows::zeros(model.n_states(), n_columns),
            shares,
            flat_root: model.pull.is_none(),
            ..plain
        }
    }

    /// Brownian motion with these variances.
    pub fn brownian(variances: &[f64], n_columns: usize) -> Self {
        let (ones, shifts) = (vec![1.0; variances.len()], Rows::zeros(variances.len(), n_columns));
        Self {
            state_driven: ones.clone(),
            variances: variances.to_vec(),
            decays: ones,
            shifts,
            flat_root: true,
            ..Self::default()
        }
    }

    /// For the traits in `columns` as they are, not whitened.
    pub fn of(model: &TraitModel, tree: &Tree, state: &State, columns: Range<usize>) -> Self {
        let mut branches = Self::new(model, columns.len());
        for (row, optimum) in state.pull.optima(model).enumerate() {
            branches.optima.row_mut(row).copy_from_slice(&optimum[columns.clone()]);
        }
        branches.find_transitions(&state.history);
        branches.set(model, tree, &state.history, state.regimes(), &state.background);
        branches
    }

    /// Takes the decays and variances of `other`, for columns of its own.
    pub fn copy_variances(&mut self, other: &Self) {
        self.variances.copy_from_slice(&other.variances);
        self.decays.copy_from_slice(&other.decays);
    }

    /// Comes before the other methods, whenever the history has changed.
    #[inline(always)]
    pub fn find_transitions(&mut self, history: &History) {
        self.mixed.clear();
        self.mixed.extend((0..history.paths.len()).filter(|&node| !history.paths[node].is_empty()));
    }

    /// Everything but the noise, given the optima.
    pub fn set(
        &mut self,
        model: &TraitModel,
        tree: &Tree,
        history: &History,
        regimes: Regimes,
        background: &Background,
    ) {
        vectorized!({
            let (n, root) = (tree.n_nodes(), tree.root());
            self.set_state_driven(history, regimes);
            let mut root_span = 0.0;
            if let Some(pull) = &model.pull {
                self.set_decays(tree, history, regimes);
                self.set_shifts(tree, history, regimes);
                root_span = pull.root_span(regimes.pull(history.state(root)));
            }
            let [scratch] = columns(&mut self.scratch, n);
            model.factors.rates(background, tree, &mut self.variances, scratch);
            let at_root = self.variances[root] * self.state_driven[root] * root_span;
            for ((variance, rate), length) in
                self.variances.iter_mut().zip(&self.state_driven).zip(&tree.lengths)
            {
                *variance *= rate * length;
            }
            self.variances[root] = at_root;
        });
        super::dense::share_out_all(tree, history, &regimes, &mut self.shares);
    }

    /// As if there were no pull.
    #[inline(always)]
    pub fn set_state_driven(&mut self, history: &History, regimes: Regimes) {
        for (rate, &state) in self.state_driven.iter_mut().zip(&history.states) {
            *rate = regimes.rates[usize::from(state)];
        }
        for &node in &self.mixed {
            self.state_driven[node] = history.average(node, regimes.rates);
        }
    }

    /// As if no branch had a transition; [`Branches::set_shifts`] mends those that have.
    #[inline(always)]
    fn set_decays(&mut self, tree: &Tree, history: &History, regimes: Regimes) {
        if let [shared] = regimes.pulls {
            self.decays.fill(*shared);
        } else {
            self.decays.iter_mut().zip(&history.states).for_each(|(pull, &state)| {
                *pull = regimes.pulls[usize::from(state)];
            });
        }
        for ((pull, rate), length) in self.decays.iter_mut().zip(&mut self.state_driven).zip(&tree.lengths) {
            let (left, kept) = forgetting(*pull * length);
            (*pull, *rate) = (left, *rate * kept);
        }
        self.decays[tree.root()] = 0.0;
    }

    /// Given the decays and the optima.
    pub fn set_shifts(&mut self, tree: &Tree, history: &History, regimes: Regimes) {
        vectorized!({
            let (width, optima) = (self.shifts.width(), self.optima.all_lanes());
            let shifts = self.shifts.all_lanes_mut();
            if width > 0 {
                unrolled!(width in [1, 2, 3] => {
                    for ((shift, left), &state) in shifts.chunks_exact_mut(width).zip(&self.decays).zip(&history.states) {
                        let optimum = &optima[usize::from(state) * width..][..width];
                        shift.iter_mut().zip(optimum).for_each(|(shift, &optimum)| *shift = optimum * (1.0 - left));
                    }
                });
            }
            for &node in &self.mixed {
                let segments = segments(&history.paths[node], history.states[node]);
                (self.state_driven[node], self.decays[node]) =
                    regimes.along(segments, tree.lengths[node], &self.optima, self.shifts.lanes_mut(node));
            }
        })
    }
}
