//! The diagnostics of sampled trees.

use super::{Fingerprints, Settings, Statistic, duplicates};
use crate::diagnostics::moments::{latest, mean};
use crate::diagnostics::rank_diagnostics;
use crate::diagnostics::trees::{Grouping, PathTable, PostBurnin, SplitTable};

/// The ASDSF is followed through this many equal parts of the kept draws.
pub const TRACE_PARTS: usize = 20;
const WORST_NAMED: usize = 10;
/// Rarer splits would only pile up at the origin of a plot.
const LEAST_PLOTTED: f64 = 0.02;

#[derive(Default)]
pub struct TopologyReport {
    pub statistics: Vec<Statistic>,
    /// All runs rest on one topology, so an ESS has nothing to measure.
    pub is_settled: bool,
    /// The splits on which the runs differ most: their taxa, their SDSF and each run's frequency.
    pub worst_splits: Vec<(Vec<usize>, f64, Vec<f64>)>,
    /// For each split worth plotting, each run's frequency.
    pub frequencies: Vec<f64>,
    pub asdsf_trace: Vec<f64>,
    /// By run: the mean squared path distance at each lag.
    pub jumps: Vec<Vec<f64>>,
    /// By run: the approximate ESS is only an upper bound.
    pub upper_bounds: Vec<bool>,
}

impl TopologyReport {
    /// Each run's draws after burn-in, and the generations of all its draws.
    pub fn new(runs: &[PostBurnin], generations: &[&[f64]], grouping: Grouping, settings: Settings) -> Self {
        let mut report = Self::default();
        let table = SplitTable::new(runs, grouping);
        report.compare_runs(&table, runs.len());
        report.check_traces(&table, runs, generations);
        for (index, (&run, generations)) in runs.iter().zip(generations).enumerate() {
            report.add_run(index, run, generations, settings);
        }
        report
    }

    fn add(&mut self, diagnostic: &'static str, run: Option<usize>, value: f64) {
        self.statistics.push(Statistic { diagnostic, run, item: None, value });
    }

    fn compare_runs(&mut self, table: &SplitTable, n_runs: usize) {
        let agreement = table.agreement();
        let pairs = (0..n_runs).flat_map(|a| (a + 1..n_runs).map(move |b| (a, b)));
        self.is_settled = table.is_settled();
        self.add("asdsf", None, agreement.asdsf);
        self.add("max_sdsf", None, agreement.max_sdsf);
        self.add(
            "split_correlation",
            None,
            mean(&pairs.clone().map(|(a, b)| table.correlation(a, b)).collect::<Vec<_>>()),
        );
        self.add("n_topologies", None, table.n_topologies() as f64);
        self.add("credible_set_size", None, table.credible_set_size(95) as f64);
        for (a, b) in pairs {
            let value = table.agreement_of(&[a, b]).asdsf;
            self.statistics.push(Statistic {
                diagnostic: "pairwise_asdsf",
                run: Some(a),
                item: Some(b),
                value,
            });
        }
        if n_runs > 1 {
            let by_run = |split: usize| table.run_frequencies(split);
            let worst = agreement.splits.iter().take(WORST_NAMED).filter(|split| split.1 > 0.0);
            self.worst_splits = worst.map(|&(split, sd)| (table.members(split), sd, by_run(split))).collect();
            let is_plotted =
                |&split: &usize| by_run(split).iter().any(|&frequency| frequency >= LEAST_PLOTTED);
            self.frequencies = (0..table.n_splits()).filter(is_plotted).flat_map(by_run).collect();
            self.asdsf_trace = table.asdsf_trace(TRACE_PARTS);
        }
    }

    /// What a column is checked for, on the traces that trees leave.
    fn check_traces(&mut self, table: &SplitTable, runs: &[PostBurnin], generations: &[&[f64]]) {
        let ranked = table.rank_diagnostics();
        self.add("topological_rhat", None, ranked.rhat);
        self.add("topological_bulk_ess", None, ranked.bulk_ess);
        let tree_lengths: Vec<&[f64]> = runs.iter().map(|run| run.tree_lengths).collect();
        self.add("tree_length_rhat", None, rank_diagnostics(&latest(&tree_lengths)).rhat);
        for stretch in table.frozen_stretches(runs) {
            self.add("frozen_trees", Some(stretch.run), stretch.length as f64);
        }
        let fingerprint = |(index, run): (usize, &PostBurnin)| {
            let mut fingerprints = Fingerprints::new(generations[index], run.draws.len());
            fingerprints.add_column(&table.topology_trace(index));
            fingerprints.add_column(run.tree_lengths);
            fingerprints
        };
        self.statistics.extend(duplicates(&runs.iter().enumerate().map(fingerprint).collect::<Vec<_>>()));
    }

    fn add_run(&mut self, index: usize, run: PostBurnin, generations: &[f64], settings: Settings) {
        let paths = PathTable::new(run);
        let ess = paths.topological_ess();
        let ess_of_first = |count| paths.topological_ess_of_first(count).approximate_ess;
        let pseudo_ess = paths.pseudo_ess();
        for (diagnostic, value) in [
            ("topological_ess", ess.approximate_ess),
            ("topological_autocorrelation_time", ess.autocorrelation_time),
            (
                "topological_ess_generation",
                settings.generation_reached(generations, ess.approximate_ess, ess_of_first),
            ),
            ("pseudo_ess", pseudo_ess.median),
            ("pseudo_ess_lower", pseudo_ess.lower),
            ("pseudo_ess_upper", pseudo_ess.upper),
            ("frechet_ess", ess.frechet_ess),
            ("mean_branch_length", run.mean_branch_length()),
        ] {
            self.add(diagnostic, Some(index), value);
        }
        self.upper_bounds.push(ess.is_upper_bound);
        self.jumps.push(ess.jumps);
    }
}
