//! Rates along the tree, in the user's units. An edge of no length has no rate.

use super::{Draw, Interval, Posterior, Table, share};
use crate::model::history::segments;
use crate::model::{rates::Role, spec::BackgroundKind};
use crate::numerics::elementary::dot;
use crate::tree::Place;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RateKind {
    Background,
    StateDriven,
    /// The product of the other two.
    Overall,
}

pub struct CladeRate {
    pub rate: Interval,
    /// Over the rate in the rest of the tree.
    pub relative: Interval,
    pub probability_faster: f64,
}

/// What happens to the rate along one edge.
pub struct Shift {
    /// The overall rate at the edge's end over that at its start.
    pub change: Interval,
    pub transition_probability: f64,
    /// The probability that a local clock starts here, and its median multiplier if one does.
    pub clock_probability: f64,
    pub clock_multiplier: f64,
    /// For a clock here against none. NaN if the model has no local clocks.
    pub clock_bayes_factor: f64,
}

/// Variances of the log rates across branches, weighted by their lengths.
pub struct Variation {
    pub state_driven: Interval,
    pub background: Interval,
    /// The first over the sum of the two.
    pub share: Interval,
    /// The same of the inherited factor and the branches' own; NaN unless the model has both.
    pub inherited: Interval,
}

/// One draw's rates.
struct Rates<'a> {
    draw: Draw<'a>,
    /// At each node: a branch of no length passes on the rate above it, and the root has the mean.
    background: Vec<f64>,
}

impl<'a> Rates<'a> {
    fn new(draw: Draw<'a>) -> Self {
        let Draw { model, tree, state, .. } = draw;
        let mut background = vec![0.0; tree.n_nodes()];
        model.factors.rates(&state.background, tree, &mut background, &mut vec![0.0; tree.n_nodes()]);
        background[tree.root()] = state.background.mean;
        for (node, parent) in tree.branches_downward().filter(|&(node, _)| tree.lengths[node] == 0.0) {
            background[node] = background[parent];
        }
        let unit = model.rate_unit(&state.covariance);
        background.iter_mut().for_each(|rate| *rate *= unit);
        Self { draw, background }
    }

    /// The rate times the time over which it acts.
    #[inline]
    fn total(&self, kind: RateKind, place: Place) -> f64 {
        let (background, length) = (self.background[place.node], self.draw.tree.lengths[place.node]);
        match kind {
            RateKind::Background => background * self.draw.edge_length(place),
            RateKind::StateDriven => self.draw.state_effect(place) * length,
            RateKind::Overall => background * self.draw.state_effect(place) * length,
        }
    }

    fn mean(&self, kind: RateKind, place: Place) -> f64 {
        self.total(kind, place) / self.draw.edge_length(place)
    }

    /// A branch's background rate starts at its top, so only its first edge can see it change.
    fn background_change(&self, place: Place) -> f64 {
        if self.draw.edge_length(place) == 0.0 {
            return f64::NAN;
        }
        let above = if place.from == 0.0 { self.draw.tree.parent(place.node) } else { place.node };
        self.background[place.node] / self.background[above]
    }
}

impl Draw<'_> {
    /// The integral of the state's rate over a stretch, with the whole branch as the unit of time.
    #[inline]
    pub(super) fn state_effect(&self, Place { node, from, to }: Place) -> f64 {
        let (history, rates) = (&self.state.history, &self.state.state_rates.rates);
        segments(&history.paths[node], history.states[node])
            .map(|(state, start, end)| rates[state] * (end.min(to) - start.max(from)).max(0.0))
            .sum()
    }

    fn inherited_share(&self) -> Option<f64> {
        let (factors, n_nodes) = (&self.model.factors, self.tree.n_nodes());
        let [own, inherited] = [factors.find(Role::Own)?, factors.find(Role::Inherited)?].map(|place| {
            let mut rates = vec![1.0; n_nodes];
            factors.each[place].multiply(
                &self.state.background.factors[place],
                self.tree,
                &mut rates,
                &mut vec![0.0; n_nodes],
            );
            log_variance(&self.tree.lengths, |node| rates[node])
        });
        Some(inherited / (own + inherited))
    }

    /// The sum of `total` below each place, and over the whole tree.
    fn clade_totals(&self, total: impl Fn(Place) -> f64) -> (Vec<f64>, f64) {
        let mut below = vec![0.0; self.tree.n_nodes()];
        for (node, parent) in self.tree.branches_downward().rev() {
            below[parent] += below[node] + total(whole(node));
        }
        let clades =
            self.at_places(|place| below[place.node] + total(Place { from: place.to, to: 1.0, ..place }));
        (clades.collect(), below[self.tree.root()])
    }
}

fn whole(node: usize) -> Place {
    Place { node, from: 0.0, to: 1.0 }
}

impl Posterior {
    fn table(&self) -> Table {
        Table::new(self.n_places(), self.n_draws())
    }

    /// The mean rate along the edge above each place.
    pub fn branch_rates(&self, kind: RateKind) -> Vec<Interval> {
        let mut table = self.table();
        for rates in self.draws().map(Rates::new) {
            table.values.extend(rates.draw.at_places(|place| rates.mean(kind, place)));
        }
        table.intervals()
    }

    /// The mean rate over all the time below each place.
    pub fn clade_rates(&self, kind: RateKind) -> Vec<CladeRate> {
        let (mut inside, mut relative) = (self.table(), self.table());
        for rates in self.draws().map(Rates::new) {
            let (totals, tree_total) = rates.draw.clade_totals(|place| rates.total(kind, place));
            let (times, tree_time) = rates.draw.clade_totals(|place| rates.draw.edge_length(place));
            for (total, time) in totals.into_iter().zip(times) {
                inside.values.push(total / time);
                relative.values.push(total / time / ((tree_total - total) / (tree_time - time)));
            }
        }
        let clade = |index: usize| {
            let ratios = relative.item(index);
            CladeRate {
                rate: Interval::of_draws(inside.item(index)),
                // Rates that are equal may differ by rounding.
                probability_faster: share(&ratios, |ratio| ratio > 1.0 + 1e-9),
                relative: Interval::of_draws(ratios),
            }
        };
        (0..self.n_places()).map(clade).collect()
    }

    /// For the edge above each place.
    pub fn shifts(&self) -> Vec<Shift> {
        let (mut changes, mut backgrounds) = (self.table(), self.table());
        let mut transitions = vec![0.0; self.n_places()];
        for rates in self.draws().map(Rates::new) {
            let (draw, state_rates) = (rates.draw, &rates.draw.state.state_rates.rates);
            backgrounds.values.extend(draw.at_places(|place| rates.background_change(place)));
            changes.values.extend(draw.at_places(|place| {
                let [start, end] =
                    [place.from, place.to].map(|at| state_rates[draw.state_at(place.node, at)]);
                rates.background_change(place) * end / start
            }));
            for (count, place) in transitions.iter_mut().zip(draw.places) {
                *count += f64::from(u8::from(place.is_some_and(|place| draw.changes_state(place))));
            }
        }
        let prior_odds = self.clock_prior_odds().unwrap_or(f64::NAN);
        let shift = |(index, transitions): (usize, f64)| {
            let mut multipliers = backgrounds.item(index);
            let n_draws = multipliers.len() as f64;
            multipliers.retain(|&multiplier| multiplier != 1.0);
            // An outcome that no draw had is given half of one, which makes the factor a bound.
            let [with, without] =
                [multipliers.len() as f64, n_draws - multipliers.len() as f64].map(|count| count.max(0.5));
            Shift {
                clock_bayes_factor: if n_draws > 0.0 { with / without / prior_odds } else { f64::NAN },
                change: Interval::of_draws(changes.item(index)),
                transition_probability: transitions / n_draws,
                clock_probability: multipliers.len() as f64 / n_draws,
                clock_multiplier: Interval::of_draws(multipliers).median,
            }
        };
        transitions.into_iter().enumerate().map(shift).collect()
    }

    fn clock_prior_odds(&self) -> Option<f64> {
        let (model, tree) = (&self.samples[0].model, &self.samples[0].tree);
        let branches = tree.lengths.iter().filter(|&&length| length > 0.0).count() as f64;
        let shifts = model.priors.expected_shifts;
        (model.structure.background == BackgroundKind::Rlc).then(|| shifts / (branches - shifts))
    }

    pub fn rate_variation(&self) -> Variation {
        let mut table = Table::new(4, self.n_draws());
        for Rates { draw, background } in self.draws().map(Rates::new) {
            let lengths = &draw.tree.lengths;
            let by_state = log_variance(lengths, |node| draw.state_effect(whole(node)));
            let other = log_variance(lengths, |node| background[node]);
            // Rates that do not vary leave the state nothing to explain.
            table.values.extend([
                by_state,
                other,
                if by_state > 0.0 { by_state / (by_state + other) } else { 0.0 },
                draw.inherited_share().unwrap_or(f64::NAN),
            ]);
        }
        let [state_driven, background, share, inherited] =
            [0, 1, 2, 3].map(|index| Interval::of_draws(table.item(index)));
        Variation { state_driven, background, share, inherited }
    }

    /// State by state and trait by trait, the rate at the tree's mean background rate, and the
    /// stationary variance that the pull would hold it to. The second holds only for combinations.
    pub fn state_rates(&self) -> [Vec<Interval>; 2] {
        let width = self.n_states() * self.samples[0].model.n_traits();
        let mut tables = [(); 2].map(|_| Table::new(width, self.n_draws()));
        for Rates { draw: Draw { model, tree, state, .. }, background } in self.draws().map(Rates::new) {
            let mean =
                dot(&background, &tree.lengths) / tree.total_length() / model.rate_unit(&state.covariance);
            let departed = model.departures.as_ref().map(|departures| {
                let weights =
                    Vec::from_iter(background.iter().zip(&tree.lengths).map(|(rate, length)| rate * length));
                (departures.by_state(state), departures.mean_variances(tree, state, &weights))
            });
            let shown = self.character.map_or(&state.state_rates, |each| &state.state_rates.each()[each]);
            for (each, relative) in shown.rates.iter().enumerate() {
                let rates = model.tips.units.iter().enumerate().map(|(column, unit)| {
                    let shared = state.covariance.cell(column, column);
                    let rate = departed.as_ref().map_or(relative * shared, |(by_state, drifted)| {
                        by_state[each][(column, column)] * drifted[column] / shared
                    });
                    mean * rate * unit.scale.powi(2)
                });
                tables[0].values.extend(rates.clone());
                tables[1].values.extend(rates.map(|rate| 0.5 * rate / state.regimes().pull(each)));
            }
        }
        tables.map(|table| table.intervals())
    }
}

fn log_variance(weights: &[f64], value: impl Fn(usize) -> f64) -> f64 {
    let (first, mut sums) = (value(0).ln(), [0.0; 3]);
    for (index, weight) in weights.iter().enumerate() {
        let log = value(index).ln() - first;
        sums = [sums[0] + weight, sums[1] + weight * log, sums[2] + weight * log * log];
    }
    let variance = sums[2] / sums[0] - (sums[1] / sums[0]).powi(2);
    // Below this it is rounding error.
    if variance > 1e-24 { variance } else { 0.0 }
}
