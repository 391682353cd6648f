//! The covariance below each fork in each state, worked out when a branch first needs it.

use super::{CovarianceMap, DepartureModel};
use crate::model::state::State;
use crate::numerics::lanes::Lanes;
use crate::numerics::matrices::{add_scaled, cells, cells_mut, width_of};
use crate::numerics::rows::Rows;
use crate::tree::Tree;
use crate::vectorized;

const ABSENT: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub struct Covariances {
    pub map: CovarianceMap,
    /// Follow a change of these, or of the map, with [`Covariances::forget`].
    pub effects: Rows,
    pub drift: Rows,
    n_states: usize,
    drifts: bool,
    /// Vectors in a matrix.
    length: usize,
    /// Each entry's row of the drift and its state, and the way back.
    entries: Vec<[usize; 2]>,
    places: Vec<u32>,
    matrices: Vec<Lanes>,
    derivatives: Vec<Lanes>,
    departure: [Vec<Lanes>; 2],
}

impl Covariances {
    pub fn of(model: &DepartureModel, tree: &Tree, state: &State) -> Self {
        let mut covariances = Self::default();
        covariances.set(model, tree, state);
        covariances
    }

    pub fn set(&mut self, model: &DepartureModel, tree: &Tree, state: &State) {
        let dimensions = model.dimensions();
        if self.length == 0 {
            (self.map, self.length) = (CovarianceMap::new(model), model.n_traits * width_of(model.n_traits));
            (self.n_states, self.drifts) =
                (state.departures.effects.len() / dimensions, model.drift_mean.is_some());
            self.places = vec![ABSENT; model.n_drifting(tree.n_tips()).max(1) * self.n_states];
            self.departure = [(); 2].map(|_| vec![Lanes::ZERO; width_of(dimensions)]);
        }
        self.map.set_factor(state.covariance.factor());
        self.effects = Rows::from_values(&state.departures.effects, dimensions);
        state.departures.accumulate_drift(tree, dimensions, &mut self.drift);
        self.forget();
    }

    pub fn forget(&mut self) {
        for [row, state] in self.entries.drain(..) {
            self.places[row * self.n_states + state] = ABSENT;
        }
    }

    /// The row of the drift that acts on the branch above `node`. The root has its own.
    #[inline(always)]
    pub fn row_of(&self, tree: &Tree, node: usize) -> usize {
        match (self.drifts, node == tree.root()) {
            (false, _) => 0,
            (true, true) => node - tree.n_tips(),
            (true, false) => tree.parent(node) - tree.n_tips(),
        }
    }

    #[inline(always)]
    fn start(&self, row: usize, state: usize) -> usize {
        self.places[row * self.n_states + state] as usize * self.length
    }

    #[inline(always)]
    fn set_departure(&mut self, [row, state]: [usize; 2]) {
        let sum = self.departure[0].iter_mut().zip(self.drift.lanes(row)).zip(self.effects.lanes(state));
        sum.for_each(|((sum, &drift), &effect)| *sum = drift + effect);
    }

    /// Comes before the methods that read these states' matrices.
    #[inline(always)]
    pub fn provide(&mut self, row: usize, shares: &[(usize, f64)]) {
        for &(state, _) in shares {
            if self.places[row * self.n_states + state] != ABSENT {
                continue;
            }
            self.places[row * self.n_states + state] = self.entries.len() as u32;
            self.entries.push([row, state]);
            let start = self.start(row, state);
            if self.matrices.len() == start {
                self.matrices.resize(start + self.length, Lanes::ZERO);
            }
            self.set_departure([row, state]);
            self.map.evaluate(cells(&self.departure[0]), &mut self.matrices[start..]);
        }
    }

    #[inline(always)]
    pub fn matrix(&self, row: usize, state: usize) -> &[Lanes] {
        &self.matrices[self.start(row, state)..][..self.length]
    }

    /// Adds the variance of a branch on which the states have these `shares`.
    #[inline(always)]
    pub fn add(&self, row: usize, shares: &[(usize, f64)], variance: f64, out: &mut [Lanes]) {
        for &(state, share) in shares {
            add_scaled(out, self.matrix(row, state), variance * share);
        }
    }

    pub fn clear_derivatives(&mut self) {
        self.derivatives.clear();
        self.derivatives.resize(self.entries.len() * self.length, Lanes::ZERO);
    }

    #[inline(always)]
    pub fn derivative_mut(&mut self, row: usize, state: usize) -> &mut [Lanes] {
        let start = self.start(row, state);
        &mut self.derivatives[start..][..self.length]
    }

    /// From the derivatives in the matrices. The map keeps that in the factor.
    pub fn differentiate(&mut self, by_effects: &mut Rows, by_drift: &mut Rows) {
        vectorized!({
            by_effects.all_lanes_mut().fill(Lanes::ZERO);
            by_drift.all_lanes_mut().fill(Lanes::ZERO);
            for index in 0..self.entries.len() {
                let entry @ [row, state] = self.entries[index];
                self.set_departure(entry);
                let [departure, by] = &mut self.departure;
                self.map.differentiate(
                    cells(departure),
                    &self.derivatives[index * self.length..],
                    cells_mut(by),
                );
                add_scaled(by_effects.lanes_mut(state), by, 1.0);
                add_scaled(by_drift.lanes_mut(row), by, 1.0);
            }
        })
    }
}
