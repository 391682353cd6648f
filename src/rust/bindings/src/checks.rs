//! Marginal likelihoods and posterior predictive checks.

use crate::analyses::{archived, fixed_tree};
use crate::convert::reply;
use extendr_api::prelude::*;
use musscrat_core::checks::{observations, predictive};
use musscrat_core::numerics::random::stream;

#[extendr]
fn rust_observations_evidence(stored: Robj) -> List {
    reply(|| Ok(observations::log_evidence(&fixed_tree(&stored)?.traits)))
}

/// The statistics vary fastest.
#[extendr]
fn rust_predictive(stored: Robj, count: usize, seed: f64) -> List {
    reply(|| {
        let run = archived(fixed_tree(&stored)?, &stored)?;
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
    fn rust_observations_evidence;
    fn rust_predictive;
}
