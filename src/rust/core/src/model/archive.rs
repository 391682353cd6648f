//! What a chain keeps of its histories, and whether they have converged.
//!
//! A history is as discrete as a topology and can fail as quietly, so it gets the same two checks:
//! an effective sample size, and the spread across chains of each node's state probabilities.

use super::state::State;
use crate::Result;
use crate::diagnostics::variance_allowance;
use crate::run::{DiscreteCheck, Thinned};
use crate::stored::Arrays;

const MOST_BATCHES: usize = 32;
pub const MOST_SNAPSHOTS: usize = 256;
/// The numbers that one chain's snapshots may hold, which bounds a fit on a large tree.
const SNAPSHOT_BUDGET: usize = 1_000_000;
/// Probabilities nearer than this to 0 or 1 are given the Monte Carlo error of this one.
const RAREST: f64 = 0.01;

#[derive(Clone, Debug, Default)]
pub struct Archive {
    pub snapshots: Thinned<State>,
    pub counts: StateCounts,
}

pub fn snapshot_capacity(state: &State, most_snapshots: usize) -> usize {
    let size = state.history.states.len()
        + state.history.paths.iter().map(Vec::len).sum::<usize>()
        + state.covariance.factor().len()
        + state.departures.drift.scores.len()
        + state.noise.true_values.len()
        + state.history.states.len() * usize::from(state.background.factors.len() > 1)
        + state.latent.values.iter().map(Vec::len).sum::<usize>();
    (SNAPSHOT_BUDGET / size).max(16).min(most_snapshots)
}

impl Archive {
    pub fn offer(&mut self, state: &State, n_states: usize, most_snapshots: usize) {
        self.snapshots.offer(snapshot_capacity(state, most_snapshots), || state.clone());
        self.counts.add(&state.history.states, n_states);
    }
}

/// How often each node was in each state, in consecutive batches of draws.
#[derive(Clone, Debug, Default)]
pub struct StateCounts {
    /// Node by node within a batch. The last batch may be unfinished.
    batches: Vec<Vec<u32>>,
    doublings: u32,
    draws: usize,
}

impl StateCounts {
    pub fn add(&mut self, states: &[u8], n_states: usize) {
        if self.draws == MOST_BATCHES << self.doublings {
            let merge =
                |[first, second]: &[Vec<u32>; 2]| first.iter().zip(second).map(|(a, b)| a + b).collect();
            self.batches = self.batches.as_chunks().0.iter().map(merge).collect();
            self.doublings += 1;
        }
        let batch = self.draws >> self.doublings;
        if batch == self.batches.len() {
            self.batches.push(vec![0; states.len() * n_states]);
        }
        self.batches[batch]
            .chunks_exact_mut(n_states)
            .zip(states)
            .for_each(|(counts, &state)| counts[usize::from(state)] += 1);
        self.draws += 1;
    }

    pub fn arrays(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put_integers("state_counts", self.batches.iter().flatten().map(|&count| count as usize));
        arrays.put_integers("batch_doublings", [self.doublings as usize]);
        arrays.put_reals("counted_draws", [self.draws as f64]);
        arrays
    }

    /// `n_cells` is the number of nodes times the number of states.
    pub fn restore(arrays: &Arrays, n_cells: usize) -> Result<Self> {
        let (doublings, draws) =
            (arrays.indices("batch_doublings", 1, 32)?[0], arrays.real("counted_draws")? as usize);
        let size = draws.div_ceil(1 << doublings).saturating_mul(n_cells);
        let counts = arrays.indices("state_counts", size, usize::MAX)?;
        let batches =
            counts.chunks_exact(n_cells).map(|batch| batch.iter().map(|&count| count as u32).collect());
        Ok(Self { batches: batches.collect(), doublings: doublings as u32, draws })
    }

    /// Node by node, the probability of each state.
    pub fn probabilities(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.batches.first().map_or(0, Vec::len)];
        for batch in &self.batches {
            totals.iter_mut().zip(batch).for_each(|(total, &count)| *total += f64::from(count));
        }
        totals.into_iter().map(|total| total / self.draws as f64).collect()
    }
}

/// The mean of the chains' probabilities.
pub fn pool(chains: &[Vec<f64>]) -> Vec<f64> {
    (0..chains[0].len())
        .map(|cell| chains.iter().map(|chain| chain[cell]).sum::<f64>() / chains.len() as f64)
        .collect()
}

/// `name` describes a cell, which is a node's number times the number of states plus a state.
pub fn check_histories(
    chains: &[&StateCounts],
    min_ess: f64,
    name: impl Fn(usize) -> String,
) -> Vec<DiscreteCheck> {
    if chains.iter().any(|chain| chain.draws == 0) {
        return Vec::new();
    }
    let each: Vec<Vec<f64>> = chains.iter().map(|chain| chain.probabilities()).collect();
    let pooled = pool(&each);
    let ess = history_ess(chains, &pooled);
    let mut checks = vec![DiscreteCheck {
        diagnostic: "history_ess".into(),
        item: String::new(),
        value: ess,
        threshold: min_ess,
        shortfall: min_ess / ess,
    }];
    checks.extend(worst_spread(&each, &pooled, min_ess).map(|(cell, spread, limit)| DiscreteCheck {
        diagnostic: "node_state_spread".into(),
        item: name(cell),
        value: spread,
        threshold: limit,
        shortfall: (spread / limit).powi(2),
    }));
    checks
}

/// By batch means about the pooled mean, summed over nodes and states, so that chains which
/// disagree lower it.
fn history_ess(chains: &[&StateCounts], pooled: &[f64]) -> f64 {
    let draws: f64 = chains.iter().map(|chain| chain.draws as f64).sum();
    let (mut squares, mut batches) = (0.0, 0.0);
    for chain in chains {
        let size = f64::from(1u32 << chain.doublings);
        for batch in &chain.batches[..chain.draws >> chain.doublings] {
            squares += batch
                .iter()
                .zip(pooled)
                .map(|(&count, p)| (f64::from(count) - size * p).powi(2))
                .sum::<f64>()
                / size;
            batches += 1.0;
        }
    }
    // A history that is all but certain is judged as if one node were just in doubt.
    let variance = pooled.iter().map(|p| p * (1.0 - p)).sum::<f64>().max(2.0 * RAREST);
    draws * (variance * (batches - 1.0f64).max(1.0) / squares).min(1.0)
}

/// The cell whose standard deviation across chains is largest beside its limit. The limit is what
/// chains that had just reached `min_ess` would exceed somewhere at most one time in twenty.
fn worst_spread(each: &[Vec<f64>], pooled: &[f64], min_ess: f64) -> Option<(usize, f64, f64)> {
    let freedom = Some(each.len() as f64 - 1.0).filter(|&freedom| freedom > 0.0)?;
    let in_doubt = pooled.iter().filter(|&&p| p.min(1.0 - p) > RAREST).count().max(1);
    let allowance = variance_allowance(freedom, in_doubt) * each.len() as f64 / min_ess;
    let spreads = pooled.iter().enumerate().map(|(cell, p)| {
        let variance = each.iter().map(|chain| (chain[cell] - p).powi(2)).sum::<f64>() / freedom;
        (cell, variance.sqrt(), (allowance * (p * (1.0 - p)).max(RAREST)).sqrt())
    });
    spreads.max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::{Draw, random::stream};

    /// Twenty nodes, each flipping with probability `flip` a draw; node 0 is stuck if asked.
    fn chain(index: usize, flip: f64, stuck: bool) -> StateCounts {
        let (mut rng, mut counts) = (stream(3, index), StateCounts::default());
        let mut states: Vec<u8> = (0..20).map(|_| u8::from(rng.coin())).collect();
        for _ in 0..8000 {
            states.iter_mut().for_each(|state| *state ^= u8::from(rng.uniform() < flip));
            states[0] = if stuck { (index % 2) as u8 } else { states[0] };
            counts.add(&states, 2);
        }
        counts
    }

    fn checks(flip: f64, stuck: bool) -> Vec<DiscreteCheck> {
        let chains: Vec<StateCounts> = (0..4).map(|index| chain(index, flip, stuck)).collect();
        check_histories(&chains.iter().collect::<Vec<_>>(), 1000.0, |cell| (cell / 2).to_string())
    }

    #[test]
    fn ess_is_that_of_a_two_state_chain() {
        // The autocorrelation time of a chain that flips with probability f is (1 - f) / f.
        let checks = checks(0.1, false);
        assert!((checks[0].value / (32_000.0 / 9.0) - 1.0).abs() < 0.1, "{checks:?}");
        assert!(checks.iter().all(|check| check.shortfall < 1.0));
    }

    #[test]
    fn one_stuck_node_is_named() {
        let checks = checks(0.5, true);
        assert!(checks[1].shortfall > 10.0 && checks[1].item == "0", "{checks:?}");
    }
}
