//! Whether heated chains cross between modes, or only pass them around.
//!
//! A replica is one state, followed through its swaps. If two replicas sit in two modes and neither
//! ever leaves, the cold draws still hop between the modes, with a fine ESS and the wrong weights.
//! At equilibrium a draw does not depend on the replica that made it, so the replicas must agree as
//! chains must.

use super::{DiscreteCheck, Model, Run};
use crate::diagnostics::{mean, variance_allowance};

const DIAGNOSTIC: &str = "replica_spread";

impl<M: Model> Run<M> {
    /// The largest share of a column's variance that lies between replicas. The limit is what
    /// replicas that had just reached `min_ess` would exceed somewhere at most one time in twenty.
    pub(super) fn check_replicas(&self, min_ess: f64) -> Option<DiscreteCheck> {
        if !self.settings.tunes_ladder() {
            return None;
        }
        let mut makers = Vec::new();
        for (index, chain) in self.chains.iter().enumerate() {
            let number = |&maker: &u8| index * self.settings.heats + usize::from(maker);
            makers.extend(chain.draws.makers[..self.n_draws()].iter().map(number));
        }
        let mut counts = vec![0.0; self.chains.len() * self.settings.heats];
        makers.iter().for_each(|&maker| counts[maker] += 1.0);
        let freedom =
            counts.iter().filter(|&&count| count > 0.0).count().checked_sub(1).filter(|&n| n > 0)? as f64;

        let columns = &self.columns;
        let threshold = freedom * variance_allowance(freedom, columns.len()) / min_ess;
        let shares = columns.iter().enumerate().map(|(index, column)| {
            let mut values = self.draws(index).concat();
            if column.log_scale {
                values.iter_mut().for_each(|value| *value = value.ln());
            }
            (&column.name, share_between(&values, &makers, &counts))
        });
        let (item, value) =
            shares.filter(|(_, share)| share.is_finite()).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(DiscreteCheck {
            diagnostic: DIAGNOSTIC.into(),
            item: item.clone(),
            value,
            threshold,
            shortfall: value / threshold,
        })
    }
}

/// The same disagreement on the scale of R-hat, if this is the replicas' check.
pub fn rhat(check: &DiscreteCheck) -> Option<f64> {
    (check.diagnostic == DIAGNOSTIC).then(|| (1.0 - check.value).max(0.0).sqrt().recip())
}

/// NaN for a constant column.
fn share_between(values: &[f64], groups: &[usize], counts: &[f64]) -> f64 {
    let centre = mean(values);
    let (mut sums, mut squares) = (vec![0.0; counts.len()], 0.0);
    for (value, &group) in values.iter().zip(groups) {
        sums[group] += value - centre;
        squares += (value - centre).powi(2);
    }
    sums.iter().zip(counts).map(|(sum, count)| sum * sum / count.max(1.0)).sum::<f64>() / squares
}
