//! The traits at any place on the tree.
//!
//! Given a draw's rates and its completed tips, a trait at a place is normal, and correlations do
//! not enter: every trait has the same branch variances. The posterior is the mixture of those
//! normals, which has far less Monte Carlo error than one value sampled from each.

use super::{Draw, Interval, Posterior, Table};
use crate::model::brownian::{Messages, VAGUE};
use crate::model::sampler::Branches;
use crate::numerics::{lanes::LANES, rows::Rows};
use crate::tree::Place;
use std::ops::Range;

/// What is known at a point from the whole tree, for a few traits of unit rate.
#[derive(Clone, Copy, Default)]
struct Belief {
    means: [f64; LANES],
    variance: f64,
}

impl Belief {
    /// Moves from a parent down a branch of variance `branch`, of which the share `part` is passed.
    fn descend(&self, messages: &Messages, node: usize, branch: f64, part: f64) -> Self {
        let (passed, below) = (part * branch, messages.variances[node] + (1.0 - part) * branch);
        let pull = if passed > 0.0 { passed / (passed + below) } else { 0.0 };
        let mut means = self.means;
        means.iter_mut().zip(messages.means.row(node)).for_each(|(mean, own)| *mean += pull * (own - *mean));
        Self { means, variance: (1.0 - pull).powi(2) * self.variance + pull * below }
    }
}

impl Draw<'_> {
    /// In the sampler's units. `tips` has every trait, and `messages` has room for `traits`.
    fn beliefs(&self, traits: Range<usize>, tips: &Rows, messages: &mut Messages) -> Vec<Option<Belief>> {
        let Self { model, tree, state, .. } = *self;
        for (tip, &has_data) in model.tips.has_data.iter().enumerate() {
            messages.means.row_mut(tip).copy_from_slice(&tips.row(tip)[traits.clone()]);
            messages.variances[tip] = if has_data { 0.0 } else { VAGUE };
        }
        let Branches { effects, variances } = Branches::of(model, tree, state);
        messages.prune(tree, &variances);
        let (mut nodes, root) = (vec![Belief::default(); tree.n_nodes()], tree.root());
        nodes[root] = Belief { means: messages.means.lanes(root)[0].0, variance: messages.variances[root] };
        for (node, parent) in tree.branches_downward() {
            nodes[node] = nodes[parent].descend(messages, node, variances[node], 1.0);
        }
        let at = |Place { node, to, .. }: Place| {
            if to == 1.0 {
                return nodes[node];
            }
            let part = self.state_effect(Place { node, from: 0.0, to }) / effects[node];
            nodes[tree.parent(node)].descend(messages, node, variances[node], part.min(1.0))
        };
        self.places.iter().map(|place| place.map(at)).collect()
    }
}

impl Posterior {
    /// Trait by trait, the value at each place, in the user's units.
    pub fn trait_values(&self) -> Vec<Interval> {
        let n_traits = self.samples[0].model.n_traits();
        // A few traits at a time, so that memory does not grow with their number.
        (0..n_traits)
            .step_by(LANES)
            .flat_map(|first| self.some_traits(first..n_traits.min(first + LANES)))
            .collect()
    }

    fn some_traits(&self, traits: Range<usize>) -> Vec<Interval> {
        let table = || Table::new(self.n_places(), self.n_draws());
        let mut tables: Vec<[Table; 2]> = traits.clone().map(|_| [table(), table()]).collect();
        for sample in &self.samples {
            let (model, tree, places) = (&*sample.model, &sample.tree, &sample.places);
            let (mut tips, mut messages) =
                (model.tips.observed_rows(), Messages::new(tree.n_nodes(), traits.len()));
            for state in &sample.states {
                model.tips.fill_latent(&state.latent, &mut tips);
                let beliefs =
                    Draw { model, tree, places, state }.beliefs(traits.clone(), &tips, &mut messages);
                for (lane, (column, [means, variances])) in traits.clone().zip(&mut tables).enumerate() {
                    let unit = model.tips.units[column];
                    let rate = state.covariance.cell(column, column) * unit.scale.powi(2);
                    let each = |value: fn(&Belief, usize) -> f64| {
                        beliefs
                            .iter()
                            .map(move |belief| belief.as_ref().map_or(f64::NAN, |belief| value(belief, lane)))
                    };
                    means.values.extend(
                        each(|belief, lane| belief.means[lane]).map(|mean| unit.centre + unit.scale * mean),
                    );
                    variances
                        .values
                        .extend(each(|belief, _| belief.variance).map(|variance| rate * variance));
                }
            }
        }
        let intervals = |[means, variances]: [Table; 2]| {
            (0..self.n_places())
                .map(move |place| Interval::of_normals(means.item(place), variances.item(place)))
        };
        tables.into_iter().flat_map(intervals).collect()
    }
}
