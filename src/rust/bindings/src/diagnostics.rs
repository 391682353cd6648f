//! Diagnostics of runs that R holds.

use crate::chain_lists::*;
use crate::convert::{Outcome, reply};
use extendr_api::prelude::*;
use musscrat_core::diagnostics::limits::{self, RankLimits};
use musscrat_core::diagnostics::principal_components;
use musscrat_core::diagnostics::report::{
    ParameterReport, Settings, Statistic, TopologyReport, draws_dropped,
};
use musscrat_core::diagnostics::trees::{
    Grouping, N_FOCAL_TREES, PostBurnin, SplitTable, SummaryTree, TreeSample, robinson_foulds,
};
use musscrat_core::numerics::intervals::posterior_quantile;

/// Runs and items are numbered from 1, and are NA where there is none.
fn statistic_table(statistics: &[Statistic]) -> List {
    let number = |index: Option<usize>| index.map(|index| index as i32 + 1);
    list!(
        diagnostic = statistics.iter().map(|statistic| statistic.diagnostic).collect::<Vec<_>>(),
        run = statistics.iter().map(|statistic| number(statistic.run)).collect::<Vec<_>>(),
        item = statistics.iter().map(|statistic| number(statistic.item)).collect::<Vec<_>>(),
        value = numbers(statistics.iter().map(|statistic| statistic.value))
    )
}

fn field_of_each(runs: &List, name: &str) -> Outcome<Vec<Robj>> {
    runs.values().map(|run| field(&run, name)).collect()
}

fn after_burnin(samples: &[TreeSample], burnin: f64) -> Vec<PostBurnin<'_>> {
    samples.iter().map(|sample| sample.after(draws_dropped(burnin, sample.draws.len()))).collect()
}

#[extendr]
fn rust_limits() -> List {
    list!(
        ess = limits::MIN_RUN_ESS,
        psrf = limits::MAX_PSRF,
        rhat = limits::MAX_RHAT,
        asdsf = limits::MAX_ASDSF,
        split_correlation = limits::MIN_SPLIT_CORRELATION,
        topological_ess = limits::MIN_RUN_ESS,
        pseudo_ess = limits::MIN_RUN_ESS,
        chain_share = limits::CHAIN_SHARE
    )
}

#[extendr]
fn rust_column_rank_limits(n_runs: usize, n_columns: usize, run_ess: f64) -> List {
    let RankLimits { rhat, bulk_ess, tail_ess } = RankLimits::new(n_runs, n_columns, run_ess);
    list!(rhat = rhat, bulk_ess = bulk_ess, tail_ess = tail_ess)
}

#[extendr]
fn rust_run_ess_of_fit(n_series: usize, n_draws: usize) -> f64 {
    limits::run_ess_of_fit(n_series, n_draws)
}

#[extendr]
fn rust_tree_rank_limits(n_runs: usize, run_ess: f64) -> List {
    let RankLimits { rhat, bulk_ess, .. } = RankLimits::new(n_runs, N_FOCAL_TREES, run_ess);
    list!(topological_rhat = rhat, topological_bulk_ess = bulk_ess, tree_length_rhat = rhat)
}

#[extendr]
fn rust_posterior_quantiles(draws: &[f64], probabilities: &[f64]) -> Vec<f64> {
    let mut draws = draws.to_vec();
    probabilities.iter().map(|&probability| posterior_quantile(&mut draws, probability)).collect()
}

#[extendr]
fn rust_draws_dropped(burnin: f64, n_draws: &[i32]) -> Vec<i32> {
    whole_numbers(n_draws.iter().map(|&count| draws_dropped(burnin, count as usize)))
}

#[extendr]
fn rust_parameter_report(runs: List, log_scale: Logicals, burnin: f64, ess_goal: f64, max_psrf: f64) -> List {
    reply(|| {
        let log_scale: Vec<bool> = log_scale.iter().map(|flag| flag.is_true()).collect();
        let (generations, values) = (field_of_each(&runs, "generations")?, field_of_each(&runs, "values")?);
        let runs = generations.iter().zip(&values).map(|(rows, values)| Ok((reals(rows)?, reals(values)?)));
        let runs: Vec<_> = runs.collect::<Outcome<_>>()?;
        if runs.iter().any(|(rows, values)| rows.is_empty() || values.len() != rows.len() * log_scale.len()) {
            return Err(damaged());
        }
        let report = ParameterReport::new(&runs, &log_scale, Settings { burnin, ess_goal });
        Ok(list!(
            statistics = statistic_table(&report.statistics),
            statuses = report.statuses.iter().map(|status| format!("{status:?}")).collect::<Vec<_>>(),
            correlated = whole_numbers(report.correlated.iter().map(|column| column + 1)),
            long_tailed = whole_numbers(report.long_tailed(max_psrf).map(|column| column + 1)),
            correlations = report.correlations.as_slice()
        ))
    })
}

#[extendr]
fn rust_topology_report(
    runs: List,
    n_taxa: usize,
    rooted: bool,
    clades: bool,
    burnin: f64,
    ess_goal: f64,
) -> List {
    reply(|| {
        let (samples, generations) =
            (tree_samples(&runs, n_taxa, rooted)?, field_of_each(&runs, "generations")?);
        let generations: Vec<&[f64]> = generations.iter().map(reals).collect::<Outcome<_>>()?;
        let (kept, settings) = (after_burnin(&samples, burnin), Settings { burnin, ess_goal });
        let report = TopologyReport::new(&kept, &generations, Grouping::clades_if(clades), settings);
        let split_list = |(taxa, sdsf, frequencies): (Vec<usize>, f64, Vec<f64>)| {
            list!(
                taxa = whole_numbers(taxa.iter().map(|taxon| taxon + 1)),
                sdsf = sdsf,
                frequencies = frequencies
            )
        };
        Ok(list!(
            statistics = statistic_table(&report.statistics),
            is_settled = report.is_settled,
            worst_splits = List::from_values(report.worst_splits.into_iter().map(split_list)),
            frequencies = report.frequencies,
            asdsf_trace = report.asdsf_trace,
            jumps = List::from_values(report.jumps),
            upper_bounds = report.upper_bounds
        ))
    })
}

/// The MCC tree comes with the run and topology where R has its branch lengths.
#[extendr]
fn rust_summary_trees(runs: List, n_taxa: usize, rooted: bool, clades: bool, burnin: f64) -> List {
    reply(|| {
        let samples = tree_samples(&runs, n_taxa, rooted)?;
        let kept = after_burnin(&samples, burnin);
        let table = SplitTable::new(&kept, Grouping::clades_if(clades));
        let (run, draw) = table.most_credible().ok_or_else(damaged)?;
        let topology = kept[run].draws[draw] as usize;
        let tree = |tree: SummaryTree| list!(shape = shape_list(&tree.shape), support = tree.support);
        let trees = list!(
            consensus_50 = tree(table.consensus(0.5)),
            consensus_95 = tree(table.consensus(0.95)),
            mcc = tree(table.with_support(samples[run].shapes[topology].clone()))
        );
        Ok(list!(trees = trees, mcc_run = run + 1, mcc_topology = topology + 1))
    })
}

/// For each internal node but the root, the SDSF of its group and each run's frequency.
#[extendr]
fn rust_greedy_consensus(runs: List, n_taxa: usize, rooted: bool, clades: bool, burnin: f64) -> List {
    reply(|| {
        let samples = tree_samples(&runs, n_taxa, rooted)?;
        let table = SplitTable::new(&after_burnin(&samples, burnin), Grouping::clades_if(clades));
        let (tree, splits) = table.greedy_consensus();
        let by_run = |&split: &usize| table.run_frequencies(split);
        Ok(list!(
            shape = shape_list(&tree.shape),
            support = tree.support,
            sdsf = numbers(splits.iter().map(|&split| table.sdsf(split))),
            frequencies = splits.iter().flat_map(by_run).collect::<Vec<_>>()
        ))
    })
}

#[extendr]
fn rust_robinson_foulds(a: Robj, b: Robj, n_taxa: usize) -> List {
    reply(|| {
        let (distance, share) = robinson_foulds(&shape_from(&a, n_taxa)?, &shape_from(&b, n_taxa)?, n_taxa);
        Ok(vec![distance as f64, share])
    })
}

#[extendr]
fn rust_tree_sample(trees: List, n_taxa: usize, rooted: bool) -> List {
    reply(|| {
        let mut sample = TreeSample::new(n_taxa, rooted);
        for tree in trees.values() {
            sample.push(shape_of_phylo(&tree, n_taxa)?);
        }
        Ok(tree_list(sample))
    })
}

#[extendr]
fn rust_principal_components(table: &[f64], n_rows: usize, most: usize) -> List {
    let components = principal_components(table, n_rows, most);
    list!(
        loadings = components.loadings.as_slice(),
        scores = components.scores.as_slice(),
        shares = components.shares
    )
}

extendr_module! {
    mod diagnostics;
    fn rust_limits;
    fn rust_column_rank_limits;
    fn rust_run_ess_of_fit;
    fn rust_tree_rank_limits;
    fn rust_posterior_quantiles;
    fn rust_greedy_consensus;
    fn rust_draws_dropped;
    fn rust_parameter_report;
    fn rust_topology_report;
    fn rust_summary_trees;
    fn rust_robinson_foulds;
    fn rust_tree_sample;
    fn rust_principal_components;
}
