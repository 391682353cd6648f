//! The discrete character's history.

use super::{Draw, Interval, Posterior, Sample, Table};
use crate::model::{characters::Digit, history::segments};
use crate::tree::Place;

/// One history, on the edges above the places.
#[derive(Default)]
pub struct Mapping {
    /// The state at each place, if the draw's tree has it.
    pub states: Vec<Option<usize>>,
    /// For the edges on which the state changes: the place, a state, and the time spent in it.
    pub stays: Vec<(usize, usize, f64)>,
}

impl Draw<'_> {
    /// `at` is a fraction of the way down the branch above `node`.
    #[inline]
    pub(super) fn state_at(&self, node: usize, at: f64) -> usize {
        let history = &self.state.history;
        history.paths[node]
            .iter()
            .find(|stay| stay.until > at)
            .map_or(history.state(node), |stay| stay.state.into())
    }

    #[inline]
    pub(super) fn changes_state(&self, Place { node, from, to }: Place) -> bool {
        // Only a painted history changes at the very top of a branch.
        self.state.history.paths[node]
            .iter()
            .any(|stay| (from < stay.until || from == 0.0) && stay.until <= to)
    }

    fn mapping(&self, digit: Digit) -> Mapping {
        let (history, mut mapping) = (&self.state.history, Mapping::default());
        for (index, place) in self.places.iter().enumerate() {
            mapping.states.push(place.map(|place| digit.of(self.state_at(place.node, place.to))));
            let Some(Place { node, from, to }) = place.filter(|&place| self.changes_state(place)) else {
                continue;
            };
            let inside = segments(&history.paths[node], history.states[node])
                .filter(|&(_, start, end)| start <= to && end > from)
                .map(|(state, start, end)| {
                    (index, digit.of(state), (end.min(to) - start.max(from)) * self.tree.lengths[node])
                });
            mapping.stays.extend(inside);
        }
        // Another character's transition ends no stay of this one.
        mapping.stays.dedup_by(|later, stay| {
            let goes_on = (later.0, later.1) == (stay.0, stay.1);
            stay.2 += if goes_on { later.2 } else { 0.0 };
            goes_on
        });
        mapping
    }
}

impl Sample {
    /// Place by place, each state's probability; zeros where the tree lacks the place.
    fn state_probabilities(&self) -> Vec<f64> {
        let Self { model, tree, places, states, node_probabilities } = self;
        let n_states = model.n_states();
        let mut probabilities = vec![0.0; places.len() * n_states];
        let mut uncounted = Vec::new();
        for (cells, place) in probabilities.chunks_exact_mut(n_states).zip(places) {
            match (place, node_probabilities) {
                (Some(place), Some(counted)) if place.to == 1.0 => {
                    cells.copy_from_slice(&counted[place.node * n_states..][..n_states]);
                }
                (Some(place), _) => uncounted.push((cells, place)),
                (None, _) => {}
            }
        }
        for draw in states.iter().map(|state| Draw { model, tree, places, state }) {
            for (cells, place) in &mut uncounted {
                cells[draw.state_at(place.node, place.to)] += 1.0;
            }
        }
        uncounted.into_iter().flat_map(|(cells, _)| cells).for_each(|cell| *cell /= states.len() as f64);
        probabilities
    }
}

impl Posterior {
    /// Place by place, each state's probability, given that the tree has the place.
    pub fn state_probabilities(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.n_places() * self.n_states()];
        for sample in &self.samples {
            let (digit, count) = (self.digit(), sample.model.n_states());
            for (cell, each) in sample.state_probabilities().into_iter().enumerate() {
                totals[cell / count * digit.n_states + digit.of(cell % count)] += each;
            }
        }
        for cells in totals.chunks_exact_mut(self.n_states()) {
            let weight: f64 = cells.iter().sum();
            cells.iter_mut().for_each(|cell| *cell /= weight);
        }
        totals
    }

    /// The number of changes over the whole tree: a row for each state left, a cell for each entered.
    pub fn transition_counts(&self) -> Vec<Interval> {
        let (n_states, digit) = (self.n_states(), self.digit());
        let mut table = Table::new(n_states * n_states, self.n_draws());
        for history in self.draws().map(|draw| &draw.state.history) {
            let mut counts = vec![0.0; table.width];
            for (path, &end) in history.paths.iter().zip(&history.states) {
                let entered = path.iter().skip(1).map(|stay| stay.state).chain([end]);
                for (stay, entered) in path.iter().zip(entered) {
                    let [from, to] = [stay.state, entered].map(|state| digit.of(state.into()));
                    counts[from * n_states + to] += f64::from(u8::from(from != to));
                }
            }
            table.values.extend(counts);
        }
        table.intervals()
    }

    /// One for each draw.
    pub fn mappings(&self) -> impl Iterator<Item = Mapping> {
        self.draws().map(|draw| draw.mapping(self.digit()))
    }
}
