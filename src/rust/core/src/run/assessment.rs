//! The stopping rule: how far the draws are from being enough.

use super::{DiscreteCheck, Goal, Model, Run, replicas, threads};
use crate::diagnostics::limits::{CHAIN_SHARE, MAX_PSRF, MAX_RHAT, run_ess_of_fit};
use crate::diagnostics::{
    Constancy, Psrf, constancy, frozen_stretches, is_rare_event, rank_diagnostics, tracer_ess,
};

/// One column's diagnostics; NaN where one does not apply.
#[derive(Clone, Debug)]
pub struct ColumnCheck {
    pub bulk_ess: f64,
    pub rhat: f64,
    /// Tracer's ESS in the worst chain.
    pub chain_ess: f64,
    /// As [`Psrf::judged`] has it.
    pub psrf: f64,
    /// How many times longer the run must be; at most 1 if it is long enough.
    pub shortfall: f64,
}

impl ColumnCheck {
    pub fn new(chains: &[&[f64]], log_scale: bool, min_ess: f64, run_ess: f64) -> Self {
        let nan = f64::NAN;
        let mut check = Self { bulk_ess: nan, rhat: nan, chain_ess: nan, psrf: nan, shortfall: 0.0 };
        if constancy(chains) == Constancy::Fixed && chains[0].len() > 1 {
            return check;
        }
        let ranked = rank_diagnostics(chains);
        (check.bulk_ess, check.rhat) = (ranked.bulk_ess, ranked.rhat);
        if !is_rare_event(chains) {
            let logs: Vec<Vec<f64>> = chains
                .iter()
                .filter(|_| log_scale)
                .map(|chain| chain.iter().map(|x| x.ln()).collect())
                .collect();
            let logs: Vec<&[f64]> = logs.iter().map(Vec::as_slice).collect();
            let moments = if log_scale { &logs } else { chains };
            check.chain_ess = moments.iter().map(|chain| tracer_ess(chain)).fold(nan, f64::min);
            check.psrf = Psrf::of(moments).judged();
        }
        // A small `min_ess` lowers the bar for each chain too.
        let chain_goal = run_ess.min(CHAIN_SHARE * min_ess / chains.len() as f64);
        let shortfalls = [
            if check.bulk_ess.is_nan() { f64::INFINITY } else { min_ess / check.bulk_ess },
            (check.rhat - 1.0) / (MAX_RHAT - 1.0),
            chain_goal / check.chain_ess,
            (check.psrf - 1.0) / (MAX_PSRF - 1.0),
        ];
        let frozen =
            frozen_stretches(chains).into_iter().map(|stretch| stretch.length as f64 / stretch.limit);
        check.shortfall = shortfalls.into_iter().chain(frozen).fold(0.0, f64::max);
        check
    }
}

#[derive(Clone, Debug)]
pub struct Assessment {
    pub columns: Vec<ColumnCheck>,
    pub discrete: Vec<DiscreteCheck>,
}

impl Assessment {
    pub fn shortfall(&self) -> f64 {
        let columns = self.columns.iter().map(|check| check.shortfall);
        columns.chain(self.discrete.iter().map(|check| check.shortfall)).fold(0.0, f64::max)
    }

    /// Between chains, or between the replicas of heated chains.
    pub fn largest_rhat(&self) -> f64 {
        let between_replicas = self.discrete.iter().filter_map(replicas::rhat);
        self.columns.iter().map(|check| check.rhat).chain(between_replicas).fold(1.0, f64::max)
    }

    /// NaN if no column has one.
    pub fn least_ess(&self) -> f64 {
        self.columns.iter().map(|check| check.bulk_ess).fold(f64::NAN, f64::min)
    }

    /// The places of the `count` worst columns.
    pub fn worst_columns(&self, count: usize) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.columns.len()).collect();
        places.sort_by(|&a, &b| self.columns[b].shortfall.total_cmp(&self.columns[a].shortfall));
        places.truncate(count);
        places
    }
}

impl<M: Model> Run<M> {
    /// Assesses the chosen columns alone, and the replicas.
    pub(super) fn assess_columns(&self, chosen: &[usize], min_ess: f64, cores: usize) -> Assessment {
        let columns = &self.columns;
        let run_ess = run_ess_of_fit(self.chains.len() * columns.len(), self.n_draws());
        let check = |&column: &usize| {
            ColumnCheck::new(&self.draws(column), columns[column].log_scale, min_ess, run_ess)
        };
        let discrete = self.check_replicas(min_ess).into_iter().collect();
        Assessment { columns: threads::map(chosen, cores, check), discrete }
    }

    /// Assesses every column, and the history or the topology.
    pub(super) fn assess(&self, goal: &Goal) -> Assessment {
        if self.settings.stones {
            return Assessment { columns: Vec::new(), discrete: self.check_stones(goal) };
        }
        let every: Vec<usize> = (0..self.columns.len()).collect();
        let mut assessment = self.assess_columns(&every, goal.min_ess, goal.cores);
        assessment.discrete.extend(self.model.check_archives(&self.archives(), goal.min_ess));
        assessment
    }
}
