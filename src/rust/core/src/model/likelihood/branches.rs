//! What each branch does to the traits: it multiplies them by a decay, adds a shift, and adds a
//! normal innovation. Under Brownian motion the decay is 1 and the shift 0.

use super::Gradient;
use crate::model::history::{path_average, segments, History};
use crate::model::rates::Background;
use crate::model::{state::State, TraitModel};
use crate::numerics::elementary::decay;
use crate::numerics::lanes::{dot_lanes, Lanes};
use crate::numerics::rows::{columns, Rows};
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

impl Regimes<'_> {
    #[inline(always)]
    pub fn pull(&self, state: usize) -> f64 {
        self.pulls.get(state).or(self.pulls.first()).copied().unwrap_or(0.0)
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
            let (left, mean) = decay(self.pull(state) * (to - from) * length);
            rate = rate * left * left + self.rates[state] * (to - from) * 0.5 * mean * (1.0 + left);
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
    /// The branches on which the state changes.
    mixed: Vec<usize>,
    /// On the others, the derivative of the log variance in the log pull.
    forgetting: Vec<f64>,
    scratch: Vec<f64>,
}

impl Branches {
    pub fn new(model: &TraitModel, n_columns: usize) -> Self {
        let plain = Self::brownian(&vec![0.0; model.n_nodes()], n_columns);
        Self { optima: Rows::zeros(model.n_states(), n_columns), flat_root: model.pull.is_none(), ..plain }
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
            for (rate, &state) in self.state_driven.iter_mut().zip(&history.states) {
                *rate = regimes.rates[usize::from(state)];
            }
            let mut root_span = 0.0;
            if let Some(pull) = &model.pull {
                self.set_decays(tree, history, regimes);
                self.set_shifts(tree, history, regimes);
                root_span = pull.root_span(regimes.pull(history.state(root)));
            } else {
                for &node in &self.mixed {
                    self.state_driven[node] =
                        path_average(&history.paths[node], history.states[node], regimes.rates);
                }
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
        })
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
        self.forgetting.resize(self.decays.len(), 0.0);
        let outputs = self.decays.iter_mut().zip(&mut self.state_driven).zip(&mut self.forgetting);
        for (((pull, rate), forgetting), length) in outputs.zip(&tree.lengths) {
            let (left, mean) = decay(*pull * length);
            let kept = 0.5 * mean * (1.0 + left);
            (*pull, *rate, *forgetting) = (left, *rate * kept, left * left / kept - 1.0);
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

    /// The derivative in the weight that a branch's shift gives to a state's optimum.
    #[inline(always)]
    fn by_optimum(&self, gradient: &Gradient, node: usize, state: usize) -> f64 {
        dot_lanes(gradient.shifts.lanes(node), self.optima.lanes(state))
    }

    /// The chain rule through [`Branches::set`]. It turns the derivatives in the log variances into
    /// those in each state's log rate and log pull. Branches without a transition get theirs by
    /// branch, in place and in `by_pull`; the others get zero there, and add to `by_state`.
    pub fn differentiate(
        &self,
        (model, tree, history): (&TraitModel, &Tree, &History),
        regimes: Regimes,
        gradient: &Gradient,
        [by_rate, by_pull]: [&mut [f64]; 2],
        by_state: &mut [[f64; 2]],
    ) {
        vectorized!({
            let Some(pull) = &model.pull else {
                for &node in &self.mixed {
                    let weight = std::mem::take(&mut by_rate[node]) / self.state_driven[node];
                    for (state, from, to) in segments(&history.paths[node], history.states[node]) {
                        by_state[state][0] += weight * regimes.rates[state] * (to - from);
                    }
                }
                return;
            };
            let (n, width, optima) = (by_pull.len(), self.shifts.width(), self.optima.all_lanes());
            let (states, decays, lengths) = (&history.states[..n], &self.decays[..n], &tree.lengths[..n]);
            unrolled!(width in [1, 2, 3] => for (node, by_shift) in gradient.shifts.all_lanes().chunks_exact(width).take(n).enumerate() {
                let state = usize::from(states[node]);
                let by_optimum = dot_lanes(by_shift, &optima[state * width..][..width]);
                by_pull[node] = regimes.pull(state) * lengths[node] * (decays[node] * by_optimum - gradient.log_decays[node]);
            });
            for ((by_pull, by_rate), forgetting) in by_pull.iter_mut().zip(&*by_rate).zip(&self.forgetting) {
                *by_pull += by_rate * forgetting;
            }
            by_pull[tree.root()] = if pull.stationary_root { -by_rate[tree.root()] } else { 0.0 };
            for &node in &self.mixed {
                let weight = std::mem::take(&mut by_rate[node]) / self.state_driven[node];
                by_pull[node] = 0.0;
                // The rate and the shift so far, and the decay that is still to come.
                let (mut rate, mut shift, mut later) = (0.0, 0.0, self.decays[node]);
                for (state, from, to) in segments(&history.paths[node], history.states[node]) {
                    let exponent = regimes.pull(state) * (to - from) * tree.lengths[node];
                    let ((left, mean), optimum) = (decay(exponent), self.by_optimum(gradient, node, state));
                    let (full, kept) = (regimes.rates[state] * (to - from), 0.5 * mean * (1.0 + left));
                    later /= left;
                    by_state[state][0] += weight * later * later * full * kept;
                    by_state[state][1] += exponent
                        * (later * left * (optimum - shift) - gradient.log_decays[node])
                        + weight
                            * later
                            * later
                            * (full * (left * left - kept) - 2.0 * exponent * left * left * rate);
                    (rate, shift) = (rate * left * left + full * kept, shift * left + optimum * (1.0 - left));
                }
            }
        })
    }
}
