//! Sampled trees as series of numbers, to which the diagnostics of a column apply.

use super::sample::PostBurnin;
use super::splits::SplitTable;
use crate::diagnostics::moments::latest;
use crate::diagnostics::{FrozenStretch, RankDiagnostics, frozen_stretches, is_rare_event, rank_diagnostics};

/// The number of focal trees, spread evenly over the runs laid end to end.
pub const N_FOCAL_TREES: usize = 8;

impl SplitTable<'_> {
    /// The number of each draw's topology.
    pub fn topology_trace(&self, run: usize) -> Vec<f64> {
        self.draws[run].iter().map(|&topology| f64::from(topology)).collect()
    }

    /// The Robinson-Foulds distance of every draw from one topology, by run.
    fn distance_traces(&self, focus: usize) -> Vec<Vec<f64>> {
        let mut in_focus = vec![false; self.n_splits()];
        self.contents[focus].iter().for_each(|&split| in_focus[split as usize] = true);
        let distance = |splits: &Vec<u32>| {
            let shared = splits.iter().filter(|&&split| in_focus[split as usize]).count();
            (splits.len() + self.contents[focus].len() - 2 * shared) as f64
        };
        let distances: Vec<f64> = self.contents.iter().map(distance).collect();
        self.draws.iter().map(|draws| draws.iter().map(|&draw| distances[draw as usize]).collect()).collect()
    }

    /// The worst R-hat and bulk ESS of the distance to any focal tree. Unlike the ASDSF they see
    /// runs that drift together, and no outlying tree can mask them. NaN if no distance varies.
    pub fn rank_diagnostics(&self) -> RankDiagnostics {
        let pooled = self.draws.concat();
        let mut worst = RankDiagnostics { bulk_ess: f64::NAN, rhat: f64::NAN };
        for focus in
            (0..N_FOCAL_TREES).filter_map(|k| pooled.get((2 * k + 1) * pooled.len() / (2 * N_FOCAL_TREES)))
        {
            let traces = self.distance_traces(*focus as usize);
            let runs = latest(&traces.iter().map(Vec::as_slice).collect::<Vec<_>>());
            if !is_rare_event(&runs) {
                let RankDiagnostics { bulk_ess, rhat } = rank_diagnostics(&runs);
                worst =
                    RankDiagnostics { bulk_ess: worst.bulk_ess.min(bulk_ess), rhat: worst.rhat.max(rhat) };
            }
        }
        worst
    }

    /// Of the topology or the tree length, in the `runs` of which this table was made.
    pub fn frozen_stretches(&self, runs: &[PostBurnin]) -> Vec<FrozenStretch> {
        let topologies: Vec<Vec<f64>> = (0..runs.len()).map(|run| self.topology_trace(run)).collect();
        let mut stretches = frozen_stretches(&topologies.iter().map(Vec::as_slice).collect::<Vec<_>>());
        stretches.extend(frozen_stretches(&runs.iter().map(|run| run.tree_lengths).collect::<Vec<_>>()));
        stretches.sort_by_key(|stretch| stretch.run);
        stretches.dedup_by_key(|stretch| stretch.run);
        stretches
    }
}
