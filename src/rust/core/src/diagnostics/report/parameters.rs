//! The diagnostics of logged values.

use super::{Fingerprints, Settings, Statistic, draws_dropped, duplicates};
use crate::diagnostics::moments::{latest, mean};
use crate::diagnostics::stationarity::{burnin_length, geweke};
use crate::diagnostics::{
    Constancy, Psrf, constancy, frozen_stretches, is_rare_event, rank_diagnostics, tail_ess, tracer_ess,
};
use nalgebra::DMatrix;
use std::borrow::Cow;

/// Correlations take the square of the columns, so only the first this many that vary get them.
const MOST_CORRELATED: usize = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Varying,
    Rare,
    Fixed,
    Stuck,
    NonFinite,
}

impl Status {
    /// From the runs after burn-in, and whole.
    fn of(chains: &[&[f64]], whole: &[&[f64]]) -> Self {
        match constancy(chains) {
            _ if !chains.iter().copied().flatten().all(|value| value.is_finite()) => Self::NonFinite,
            Constancy::Fixed if stuck_in_burnin(whole) => Self::Stuck,
            Constancy::Fixed => Self::Fixed,
            Constancy::Stuck => Self::Stuck,
            Constancy::Varying if is_rare_event(chains) => Self::Rare,
            Constancy::Varying => Self::Varying,
        }
    }
}

/// For a column that is constant after burn-in. A count or an indicator can rightly settle on one
/// value, but a continuous parameter cannot.
fn stuck_in_burnin(whole: &[&[f64]]) -> bool {
    let known = || whole.iter().copied().flatten().filter(|value| value.is_finite());
    if known().all(|value| Some(value) == whole[0].last()) || is_rare_event(whole) {
        return false;
    }
    known().any(|value| value.fract() != 0.0) || (whole.len() == 1 && !frozen_stretches(whole).is_empty())
}

pub struct ParameterReport {
    pub statistics: Vec<Statistic>,
    /// By column.
    pub statuses: Vec<Status>,
    /// The columns in `correlations`, which is the mean over runs of the correlations within each.
    pub correlated: Vec<usize>,
    pub correlations: DMatrix<f64>,
    psrfs: Vec<(usize, Psrf)>,
}

/// One column's draws after burn-in, by run.
struct Column<'a> {
    raw: Vec<&'a [f64]>,
    /// For the diagnostics that rest on moments: the logs, where they were asked for and exist.
    scaled: Vec<Cow<'a, [f64]>>,
}

impl<'a> Column<'a> {
    fn new(whole: &[&'a [f64]], burnin: f64, log_scale: bool) -> Self {
        let raw: Vec<&[f64]> = whole.iter().map(|run| &run[draws_dropped(burnin, run.len())..]).collect();
        let takes_log = log_scale && raw.iter().copied().flatten().all(|&value| value > 0.0);
        let scale = |&run: &&'a [f64]| {
            if takes_log { run.iter().map(|value| value.ln()).collect() } else { run.into() }
        };
        Self { scaled: raw.iter().map(scale).collect(), raw }
    }
}

impl ParameterReport {
    /// Each run is its generations, of which there must be some, and its columns end to end.
    pub fn new(runs: &[(&[f64], &[f64])], log_scale: &[bool], settings: Settings) -> Self {
        let mut report = Self {
            statistics: vec![],
            statuses: vec![],
            correlated: vec![],
            correlations: DMatrix::zeros(0, 0),
            psrfs: vec![],
        };
        let (mut arrivals, mut varying) = (vec![0; runs.len()], Vec::new());
        let n_kept = |rows: &[f64]| rows.len() - draws_dropped(settings.burnin, rows.len());
        let mut fingerprints: Vec<_> =
            runs.iter().map(|(rows, _)| Fingerprints::new(rows, n_kept(rows))).collect();
        for (index, &log_scale) in log_scale.iter().enumerate() {
            let whole: Vec<&[f64]> =
                runs.iter().map(|(rows, values)| &values[index * rows.len()..][..rows.len()]).collect();
            let column = Column::new(&whole, settings.burnin, log_scale);
            let status = Status::of(&column.raw, &whole);
            fingerprints.iter_mut().zip(&column.raw).for_each(|(run, draws)| run.add_column(draws));
            report.statuses.push(status);
            report.add_column(index, &column, status, runs, settings);
            if status == Status::Varying {
                arrivals
                    .iter_mut()
                    .zip(&whole)
                    .for_each(|(latest, run)| *latest = burnin_length(run).max(*latest));
                if varying.len() < MOST_CORRELATED {
                    report.correlated.push(index);
                    varying.push(column);
                }
            }
        }
        for (run, (arrival, (rows, _))) in arrivals.iter().zip(runs).enumerate() {
            let value = (100 * arrival).div_ceil(rows.len()) as f64 / 100.0;
            report.statistics.push(Statistic {
                diagnostic: "suggested_burnin",
                run: Some(run),
                item: None,
                value,
            });
        }
        report.statistics.extend(duplicates(&fingerprints));
        report.correlations = correlations(&varying, runs.len());
        report
    }

    /// The columns whose PSRF is over `limit` only for the correction that long tails inflate.
    pub fn long_tailed(&self, limit: f64) -> impl Iterator<Item = usize> {
        let is_forgiven = move |psrf: &Psrf| psrf.published > limit && psrf.judged() <= limit;
        self.psrfs.iter().filter(move |(_, psrf)| is_forgiven(psrf)).map(|&(column, _)| column)
    }

    fn add_column(
        &mut self,
        index: usize,
        column: &Column,
        status: Status,
        runs: &[(&[f64], &[f64])],
        settings: Settings,
    ) {
        let mut add = |diagnostic, run, value| {
            self.statistics.push(Statistic { diagnostic, run, item: Some(index), value })
        };
        if status == Status::Fixed {
            return add("fixed", None, column.raw[0][0]);
        }
        for (run, (raw, scaled)) in column.raw.iter().zip(&column.scaled).enumerate() {
            let n_broken = raw.iter().filter(|value| !value.is_finite()).count();
            if n_broken > 0 {
                add("non_finite", Some(run), n_broken as f64);
            } else if status == Status::Stuck && constancy(&[raw]) == Constancy::Fixed {
                add("stuck", Some(run), raw[0]);
            } else {
                let ess = tracer_ess(scaled);
                add("ess", Some(run), ess);
                add("autocorrelation_time", Some(run), raw.len() as f64 / ess);
                let reached =
                    settings.generation_reached(runs[run].0, ess, |count| tracer_ess(&scaled[..count]));
                add("ess_generation", Some(run), reached);
                add("geweke", Some(run), geweke(scaled));
            }
        }
        if status == Status::NonFinite {
            return;
        }
        if runs.len() > 1 {
            let chains = latest(&column.scaled.iter().map(|run| &**run).collect::<Vec<_>>());
            let psrf = Psrf::of(&chains);
            self.psrfs.push((index, psrf));
            add("psrf", None, psrf.published);
            if let Some(value) = psrf.uncorrected {
                add("uncorrected_psrf", None, value);
            }
        }
        for stretch in frozen_stretches(&column.raw) {
            if stretch.length < column.raw[stretch.run].len() {
                add("frozen", Some(stretch.run), stretch.length as f64);
            }
        }
        let chains = latest(&column.raw);
        let ranked = rank_diagnostics(&chains);
        add("rhat", None, ranked.rhat);
        add("bulk_ess", None, ranked.bulk_ess);
        add("tail_ess", None, tail_ess(&chains));
    }
}

fn correlations(columns: &[Column], n_runs: usize) -> DMatrix<f64> {
    let mut total = DMatrix::zeros(columns.len(), columns.len());
    for run in (0..n_runs).filter(|_| !columns.is_empty()) {
        let mut unit = DMatrix::zeros(columns[0].raw[run].len(), columns.len());
        for (mut unit, column) in unit.column_iter_mut().zip(columns) {
            unit.copy_from_slice(&column.scaled[run]);
            unit.add_scalar_mut(-mean(&column.scaled[run]));
            unit.normalize_mut();
        }
        total.gemm(1.0 / n_runs as f64, &unit.transpose(), &unit, 1.0);
    }
    total
}
