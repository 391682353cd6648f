//! The traits' true values at any place on the tree.
//!
//! Given a draw's rates and the true values at its tips, a trait at a place is normal, and
//! correlations do not enter: every trait has the same branch variances. The posterior is the
//! mixture of those normals, which has far less Monte Carlo error than one value sampled from each.
//! Where the covariance differs between branches, the dense kernel gives the normals.

use super::{Draw, Interval, Posterior, Table};
use crate::model::history::segments;
use crate::model::likelihood::{Branches, Dense, Kernel, Message, OrnsteinUhlenbeck, VAGUE};
use crate::numerics::lanes::{LANES, Lanes};
use crate::numerics::rows::Rows;
use crate::tree::Place;
use std::ops::Range;

/// What a stretch of a branch does to a few traits of unit rate.
#[derive(Clone, Copy)]
struct Stretch {
    decay: f64,
    shift: Lanes,
    variance: f64,
}

impl Stretch {
    const NONE: Self = Self { decay: 1.0, shift: Lanes::ZERO, variance: 0.0 };

    /// The posterior at the end of this stretch, given that at its start and the message from the
    /// end of the `rest` of the branch.
    fn descend(self, above: Message, rest: Self, below: Message) -> Message {
        let (expected, noise) = (above.mean * self.decay + self.shift, below.variance.0[0] + rest.variance);
        let total = noise + rest.decay * rest.decay * self.variance;
        let (gain, kept) = if self.variance > 0.0 {
            (rest.decay * self.variance / total, noise / total)
        } else {
            (0.0, 1.0)
        };
        Message {
            mean: expected * kept + (below.mean - rest.shift) * gain,
            variance: above.variance * (self.decay * kept).powi(2) + Lanes::splat(kept * self.variance),
        }
    }
}

impl Draw<'_> {
    fn stretch(&self, branches: &Branches, node: usize, [start, end]: [f64; 2]) -> Stretch {
        let (history, mut shift) = (&self.state.history, [Lanes::ZERO]);
        let inside = segments(&history.paths[node], history.states[node])
            .map(|(state, from, to)| (state, from.clamp(start, end), to.clamp(start, end)));
        let (rate, decay) =
            self.state.regimes().along(inside, self.tree.lengths[node], &branches.optima, &mut shift);
        Stretch {
            decay,
            shift: shift[0],
            variance: branches.variances[node] * rate / branches.state_driven[node],
        }
    }

    /// In the sampler's units. `tips` has every trait.
    fn posteriors(
        &self,
        traits: Range<usize>,
        tips: &Rows,
        kernel: &mut OrnsteinUhlenbeck,
    ) -> Vec<Option<Message>> {
        let Self { model, tree, state, .. } = *self;
        for (tip, &has_data) in model.tips.has_data.iter().enumerate() {
            let variance = Lanes::splat(if has_data { 0.0 } else { VAGUE });
            kernel.set_tip(tip, Message { mean: tips.lanes(tip)[traits.start / LANES], variance });
        }
        let branches = Branches::of(model, tree, state, traits.clone());
        kernel.prune(tree, &branches);
        let whole = |node: usize| Stretch {
            decay: branches.decays[node],
            shift: branches.shifts.lanes(node)[0],
            variance: branches.variances[node],
        };
        let (mut nodes, root) = (vec![kernel.message(tree.root()); tree.n_nodes()], tree.root());
        if !branches.flat_root {
            nodes[root] = whole(root).descend(Message::default(), Stretch::NONE, nodes[root]);
        }
        for (node, parent) in tree.branches_downward() {
            nodes[node] = whole(node).descend(nodes[parent], Stretch::NONE, kernel.message(node));
        }
        let at = |Place { node, to, .. }: Place| {
            if to < 1.0 && node != root {
                let [upper, lower] = [[0.0, to], [to, 1.0]].map(|ends| self.stretch(&branches, node, ends));
                return upper.descend(nodes[tree.parent(node)], lower, kernel.message(node));
            }
            // Only the tips have covariates. Elsewhere the traits are those at the covariates' means.
            let mut message = nodes[node];
            for (mean, column) in message.mean.0.iter_mut().zip(traits.clone()).filter(|_| tree.is_tip(node))
            {
                *mean += model.covariate_part(state, node, column);
            }
            message
        };
        self.places.iter().map(|place| place.map(at)).collect()
    }

    /// The same from the dense kernel.
    fn dense_posteriors(&self, traits: Range<usize>) -> Vec<Option<Message>> {
        let Self { model, tree, state, places } = *self;
        let posteriors =
            Dense::new(tree.n_nodes(), model.n_traits()).posteriors((model, tree, state), places);
        let message = |(moments, place): (Vec<[f64; 2]>, Place)| {
            let (mut message, is_tip) = (Message::default(), tree.is_tip(place.node) && place.to == 1.0);
            for (lane, column) in traits.clone().enumerate() {
                let [mean, variance] = moments[column];
                message.mean.0[lane] =
                    mean + if is_tip { model.covariate_part(state, place.node, column) } else { 0.0 };
                message.variance.0[lane] = variance / state.covariance.cell(column, column);
            }
            message
        };
        posteriors.into_iter().zip(places).map(|(moments, &place)| moments.zip(place).map(message)).collect()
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
            let (mut tips, mut kernel) = (
                Rows::zeros(model.n_tips(), model.n_traits()),
                OrnsteinUhlenbeck::new(tree.n_nodes(), traits.len()),
            );
            for state in &sample.states {
                model.fill_tips(state, false, &mut tips);
                let draw = Draw { model, tree, places, state };
                let posteriors = match model.departures {
                    Some(_) => draw.dense_posteriors(traits.clone()),
                    None => draw.posteriors(traits.clone(), &tips, &mut kernel),
                };
                for (lane, (column, [means, variances])) in traits.clone().zip(&mut tables).enumerate() {
                    let unit = model.tips.units[column];
                    let rate = state.covariance.cell(column, column) * unit.scale.powi(2);
                    for posterior in &posteriors {
                        means.values.push(
                            posterior.map_or(f64::NAN, |each| unit.centre + unit.scale * each.mean.0[lane]),
                        );
                        variances
                            .values
                            .push(posterior.map_or(f64::NAN, |each| rate * each.variance.0[lane]));
                    }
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
