//! What a fit says about the branches, nodes and tips of a tree.
//!
//! Everything here is computed from the complete states that the chains kept. Those may lie on one
//! tree or on many, so a result is asked for at *places*: each tree says where the nodes that the
//! user asked about lie on it, if it has them.

mod rates;
mod states;
#[cfg(test)]
mod tests;
mod traits;

pub use crate::numerics::intervals::Interval;
pub use rates::{CladeRate, RateKind, Shift, Variation};
pub use states::Mapping;

use crate::model::{FixedTree, TraitModel, archive::pool, characters::Digit, state::State};
use crate::run::Archived;
use crate::tree::{Place, Tree};
use crate::{Error, Result};
use std::rc::Rc;

/// Draws that share a tree.
pub struct Sample {
    pub model: Rc<TraitModel>,
    pub tree: Tree,
    pub places: Vec<Option<Place>>,
    pub states: Vec<State>,
    /// Node by node, each state's probability over all draws, if those were counted.
    pub node_probabilities: Option<Vec<f64>>,
}

impl Sample {
    /// Its places are the nodes of the tree as it was given.
    pub fn of_fixed_tree(Archived { model, archives }: Archived<FixedTree>) -> Self {
        let counted: Vec<Vec<f64>> = archives
            .iter()
            .map(|archive| archive.counts.probabilities())
            .filter(|probabilities| !probabilities.is_empty())
            .collect();
        Self {
            model: Rc::new(model.traits),
            tree: model.given.tree,
            places: model.given.places.into_iter().map(Some).collect(),
            states: archives.into_iter().flat_map(|archive| archive.snapshots.items).collect(),
            node_probabilities: (!counted.is_empty()).then(|| pool(&counted)),
        }
    }

    /// Keeps the places `chosen`, in that order, each moved up its edge by the share in `raised`.
    pub fn choose(&mut self, chosen: &[usize], raised: impl IntoIterator<Item = f64>) {
        let raise = |(&index, share): (&usize, f64)| {
            let place = (*self.places.get(index)?)?;
            Some(Place { to: place.to - share * (place.to - place.from), ..place })
        };
        self.places = chosen.iter().zip(raised).map(raise).collect();
    }
}

/// Samples of equal weight, all with the same number of places.
pub struct Posterior {
    samples: Vec<Sample>,
    /// The character whose states are reported. Without one, they are all the characters' combinations.
    character: Option<usize>,
}

#[derive(Clone, Copy)]
struct Draw<'a> {
    model: &'a TraitModel,
    tree: &'a Tree,
    places: &'a [Option<Place>],
    state: &'a State,
}

impl Posterior {
    /// Thins every sample to the size of the smallest, and to no more than `most` draws.
    pub fn new(mut samples: Vec<Sample>, most: usize) -> Result<Self> {
        let size = samples.iter().map(|sample| sample.states.len().min(most)).min().unwrap_or(0);
        if size == 0 {
            return Err(Error::new("too_short", "The fit has no draws.", "Carry it on with `extend(fit)`."));
        }
        for sample in &mut samples {
            let (count, mut seen) = (sample.states.len(), 0);
            sample.states.retain(|_| {
                seen += 1;
                seen * size % count < size
            });
        }
        Ok(Self { samples, character: None })
    }

    pub fn of_character(self, character: Option<usize>) -> Self {
        Self { character, ..self }
    }

    pub fn n_draws(&self) -> usize {
        self.samples.len() * self.samples[0].states.len()
    }

    fn n_places(&self) -> usize {
        self.samples[0].places.len()
    }

    /// What turns a history's states into the reported ones.
    fn digit(&self) -> Digit {
        let process = &self.samples[0].model.process;
        self.character.map_or(Digit { stride: 1, n_states: process.n_states }, |each| process.digits[each])
    }

    fn n_states(&self) -> usize {
        self.digit().n_states
    }

    fn draws(&self) -> impl Iterator<Item = Draw<'_>> {
        self.samples.iter().flat_map(|Sample { model, tree, places, states, .. }| {
            states.iter().map(move |state| Draw { model, tree, places, state })
        })
    }
}

impl Draw<'_> {
    /// A value for each place; NaN where this tree lacks it.
    fn at_places<'a>(&'a self, value: impl Fn(Place) -> f64 + 'a) -> impl Iterator<Item = f64> + 'a {
        self.places.iter().map(move |place| place.map_or(f64::NAN, &value))
    }

    fn edge_length(&self, place: Place) -> f64 {
        (place.to - place.from) * self.tree.lengths[place.node]
    }
}

/// Values laid down draw by draw and read back item by item.
struct Table {
    width: usize,
    values: Vec<f64>,
}

impl Table {
    fn new(width: usize, n_draws: usize) -> Self {
        Self { width, values: Vec::with_capacity(width * n_draws) }
    }

    /// Without the draws in which the item has no value.
    fn item(&self, index: usize) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.values.len() / self.width);
        values.extend(self.values[index..].iter().step_by(self.width).filter(|value| !value.is_nan()));
        values
    }

    fn intervals(&self) -> Vec<Interval> {
        (0..self.width).map(|index| Interval::of_draws(self.item(index))).collect()
    }
}

/// NaN if there are no values.
fn share(values: &[f64], counts: impl Fn(f64) -> bool) -> f64 {
    values.iter().filter(|&&value| counts(value)).count() as f64 / values.len() as f64
}
