//! The limits of the diagnostics, for `diagnose()` and the stopping rule alike.

use super::variance_allowance;

/// In each run, for a column or for the topology. This and the next three are the limits of
/// Harrington, Wishingrad & Thomson (2021).
pub const MIN_RUN_ESS: f64 = 200.0;
pub const MAX_PSRF: f64 = 1.02;
pub const MAX_ASDSF: f64 = 0.01;
pub const MIN_SPLIT_CORRELATION: f64 = 0.9;
/// The limit of Vehtari et al. (2021).
pub const MAX_RHAT: f64 = 1.01;
/// The sampler asks each chain for this part of an equal share of its `min_ess`.
pub const CHAIN_SHARE: f64 = 0.8;

/// With more runs times columns than this, a fit keeps too few draws for [`MIN_RUN_ESS`] in all.
const MANY_SERIES: usize = 40_000;

/// What a fit's every run is asked for in every column. Tracer's estimate is noisy, so with very
/// many columns it is lowered to what independent draws seldom fall under in any.
pub fn run_ess_of_fit(n_series: usize, n_draws: usize) -> f64 {
    if n_series <= MANY_SERIES {
        return MIN_RUN_ESS;
    }
    independent_run_ess(n_series, n_draws).floor().clamp(1.0, MIN_RUN_ESS)
}

/// The estimated autocorrelation time has an exponential tail, whose scale was found by simulation.
fn independent_run_ess(n_series: usize, n_draws: usize) -> f64 {
    n_draws as f64 / (1.0 + 8.0 * (20.0 * n_series as f64).ln() / (n_draws as f64).sqrt())
}

/// Limits for the diagnostics that rest on ranks, which pool the runs.
pub struct RankLimits {
    pub rhat: f64,
    pub bulk_ess: f64,
    pub tail_ess: f64,
}

impl RankLimits {
    /// For runs that are asked for `run_ess` each. A sampler can run on until every R-hat is under
    /// [`MAX_RHAT`], but among the many columns of a finished analysis some exceed it by chance.
    /// So the limit is what runs of twice that ESS exceed in at most one analysis of 200.
    pub fn new(n_runs: usize, n_columns: usize, run_ess: f64) -> Self {
        let n_halves = 2 * n_runs.max(1);
        // Each column has an R-hat of its ranks and one of its folded ranks.
        let allowance = variance_allowance((n_halves - 1) as f64, 10 * 2 * n_columns.max(1));
        let rhat = (1.0 + allowance / run_ess.min(MIN_RUN_ESS)).sqrt().max(MAX_RHAT);
        let total_ess = run_ess * n_runs as f64;
        Self { rhat: (1000.0 * rhat).round() / 1000.0, bulk_ess: total_ess / 2.0, tail_ess: total_ess / 4.0 }
    }
}
