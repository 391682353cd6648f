//! Marginal likelihoods and posterior predictive checks.

use crate::analyses::reopen;
use crate::convert::{reply, to_list};
use extendr_api::prelude::*;
use musscrat_core::checks::{observations, predictive, stones};
use musscrat_core::model::FixedTree;
use musscrat_core::numerics::random::stream;
use musscrat_core::run::checkpoint::Stored;

/// The log ratio of the normalising constants at the ends of a stored run's stepping stones.
#[extendr]
fn rust_stepping_stones(stored: &[u8]) -> List {
    reply(|| to_list(&stones::of_run(&reopen(&Stored::open(stored)?)?.output())))
}

#[extendr]
fn rust_observations_evidence(stored: &[u8]) -> List {
    reply(|| Ok(observations::log_evidence(&Stored::open(stored)?.run::<FixedTree>()?.model().traits)))
}

/// The statistics vary fastest.
#[extendr]
fn rust_predictive(stored: &[u8], count: usize, seed: f64) -> List {
    reply(|| {
        let run = Stored::open(stored)?.run::<FixedTree>()?;
        let draws = predictive::replicate(&run, count, &mut stream(seed as u64, 0));
        Ok(list!(
            statistic = predictive::STATISTICS.repeat(draws.len()),
            observed = draws.iter().flat_map(|draw| draw.observed).collect::<Vec<_>>(),
            replicated = draws.iter().flat_map(|draw| draw.replicated).collect::<Vec<_>>()
        ))
    })
}

extendr_module! {
    mod checks;
    fn rust_stepping_stones;
    fn rust_observations_evidence;
    fn rust_predictive;
}
