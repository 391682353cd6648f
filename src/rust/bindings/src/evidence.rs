//! The tests of whether the states differ.

use crate::convert::{parse, reply, to_list};
use extendr_api::prelude::*;
use musscrat_core::model::{
    evidence::{weigh, weigh_optima},
    state_rates::chance_that_a_pair_differs,
};

#[extendr]
fn rust_evidence(chains: Robj, prior_probability: f64, least_ess: f64) -> List {
    reply(|| {
        let chains: Vec<Vec<f64>> = parse(&chains)?;
        to_list(&weigh(&chains.iter().map(Vec::as_slice).collect::<Vec<_>>(), prior_probability, least_ess))
    })
}

#[extendr]
fn rust_optima_evidence(spreads: Robj, prior_mean: f64, least_ess: f64) -> List {
    reply(|| to_list(&weigh_optima(&parse::<Vec<Vec<f64>>>(&spreads)?, prior_mean, least_ess)))
}

#[extendr]
fn rust_chance_that_a_pair_differs(n_states: usize) -> f64 {
    chance_that_a_pair_differs(n_states)
}

extendr_module! {
    mod evidence;
    fn rust_evidence;
    fn rust_optima_evidence;
    fn rust_chance_that_a_pair_differs;
}
