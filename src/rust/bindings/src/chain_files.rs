//! Chain files to R lists, and R matrices to logs.

use crate::chain_lists::{numbers, parameter_run, tree_run, whole_numbers};
use crate::convert::reply;
use extendr_api::prelude::*;
use musscrat_core::Error as Failure;
use musscrat_core::chain_files::{Rates, Source, read_analysis, write_log};
use std::io::BufWriter;

fn rate_tables(rates: &Rates) -> (List, List) {
    let Rates { moves, swaps, .. } = rates;
    let moves = list!(
        run = whole_numbers(moves.iter().map(|rate| rate.run)),
        name = moves.iter().map(|rate| rate.name.as_str()).collect::<Vec<_>>(),
        rate = numbers(moves.iter().map(|rate| rate.rate))
    );
    let swaps = list!(
        run = whole_numbers(swaps.iter().map(|rate| rate.run)),
        colder = whole_numbers(swaps.iter().map(|rate| rate.colder)),
        hotter = whole_numbers(swaps.iter().map(|rate| rate.hotter)),
        rate = numbers(swaps.iter().map(|rate| rate.rate))
    );
    (moves, swaps)
}

#[extendr]
fn rust_read_chains(paths: Vec<String>, named: Logicals, rooted: Option<bool>, encoding: &str) -> List {
    reply(|| {
        let source = |(path, named): (&String, Rbool)| Source { path: path.into(), named: named.is_true() };
        let analysis = read_analysis(paths.iter().zip(named.iter()).map(source).collect(), rooted, encoding)?;
        let (moves, swaps) = rate_tables(&analysis.rates);
        let first_trees = analysis.trees.first().map(|run| &run.samples);
        let notes = |is_warning: bool| -> Vec<&str> {
            analysis
                .notes
                .iter()
                .filter(|note| note.is_warning == is_warning)
                .map(|note| &*note.text)
                .collect()
        };
        Ok(list!(
            program = analysis.program,
            columns = analysis.parameters.first().map_or(vec![], |run| run.samples.names.to_vec()),
            taxa = first_trees.map_or(vec![], |trees| trees.taxa.to_vec()),
            rooted = first_trees.map(|trees| trees.sample.rooted),
            parameters = List::from_values(analysis.parameters.into_iter().map(parameter_run)),
            trees = List::from_values(analysis.trees.into_iter().map(tree_run)),
            moves = moves,
            swaps = swaps,
            heating = analysis.rates.heating,
            n_characters = analysis.n_characters.map(|count| count as f64),
            notes = notes(false),
            warnings = notes(true)
        ))
    })
}

#[extendr]
fn rust_write_log(path: &str, names: Vec<String>, values: &[f64], first: f64, interval: f64) -> List {
    reply(|| {
        let write = |file| write_log(BufWriter::new(file), &names, values, first as u64, interval as u64);
        std::fs::File::create(path)
            .and_then(write)
            .map_err(|error| Failure::new("file", error.to_string(), ""))
    })
}

extendr_module! {
    mod chain_files;
    fn rust_read_chains;
    fn rust_write_log;
}
