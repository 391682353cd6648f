//! From the data table to what is known about each tip's traits.

use crate::model::spec::{Data, Trait};
use crate::tree::Tree;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

/// A measurement of a tip's true value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub value: f64,
    pub known_variance: f64,
    /// The share of the variance among specimens that remains in their mean.
    pub specimen_share: f64,
}

impl Observation {
    fn new(column: &Trait, row: usize) -> Option<Self> {
        column.values[row].map(|value| Self {
            value,
            known_variance: column.standard_errors.get(row).map_or(0.0, |error| error * error),
            specimen_share: column.specimens.get(row).map_or(0.0, |count| count.recip()),
        })
    }

    pub fn variance(&self, specimen_variance: f64) -> f64 {
        self.known_variance + self.specimen_share * specimen_variance
    }

    pub fn is_exact(&self) -> bool {
        self.variance(1.0) == 0.0
    }
}

/// One trait's observations at each tip.
pub type Observations = Vec<Vec<Observation>>;

/// The mean and variance that a tip's observations give together.
pub fn combine(observations: &[Observation], specimen_variance: f64) -> Option<(f64, f64)> {
    let each =
        observations.iter().map(|observation| (observation.value, observation.variance(specimen_variance)));
    each.reduce(|(mean, variance), (value, noise)| {
        let pull = variance / (variance + noise);
        (mean + pull * (value - mean), pull * noise)
    })
}

/// Tips at distance zero have one true value, so one of them takes all their observations.
pub fn gather(tree: &Tree, rows: &[usize], data: &Data) -> Result<Vec<Observations>> {
    let mut points: Vec<usize> = (0..tree.n_nodes()).collect();
    tree.branches_downward()
        .filter(|&(node, _)| tree.lengths[node] == 0.0)
        .for_each(|(node, parent)| points[node] = points[parent]);
    let mut first_tips = vec![None; tree.n_nodes()];
    let holders: Vec<usize> =
        (0..rows.len()).map(|tip| *first_tips[points[tip]].get_or_insert(tip)).collect();
    let gather_trait = |column: &Trait| {
        let mut observations: Observations = vec![Vec::new(); rows.len()];
        let mut exact: Vec<Option<(usize, f64)>> = vec![None; rows.len()];
        for (&row, &holder) in rows.iter().zip(&holders) {
            let Some(observation) = Observation::new(column, row) else { continue };
            match exact[holder].filter(|_| observation.is_exact()) {
                Some((_, value)) if value == observation.value => {}
                Some((other, _)) => {
                    return Err(conflict([&data.species[other], &data.species[row]], &column.name));
                }
                None => observations[holder].push(observation),
            }
            exact[holder] = exact[holder].or(observation.is_exact().then_some((row, observation.value)));
        }
        Ok(observations)
    };
    data.traits.iter().map(gather_trait).collect()
}

fn conflict([first, second]: [&str; 2], name: &str) -> Error {
    Error::new(
        "zero_distance",
        format!("\"{first}\" and \"{second}\" are at distance zero on the tree, yet differ in \"{name}\"."),
        "No rate can make a difference in no time. Give their branches a length, give `standard_errors`, or drop one of them.",
    )
}
