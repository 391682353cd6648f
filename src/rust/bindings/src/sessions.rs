//! Starting a run, watching it and collecting it.

use crate::analyses::{AnyModel, open_with_draws};
use crate::convert::{Outcome, element, field, matrices, parse, reply, to_list};
use extendr_api::prelude::*;
use musscrat_core::Error as Failure;
use musscrat_core::run::{Assessment, Checkpointing, ColumnCheck, Session, can_allocate};
use musscrat_core::stored::{ChainRecord, Record, Stored, Trace, fingerprint};
use std::time::Duration;

fn checkpointing(saving: &Robj) -> extendr_api::Result<Checkpointing> {
    Ok(Checkpointing {
        path: String::try_from(saving.dollar("path")?)?.into(),
        every_seconds: saving.dollar("every_seconds")?.try_into()?,
        input: <&[u8]>::try_from(&saving.dollar("input")?)?.to_vec(),
    })
}

#[extendr]
fn rust_can_allocate(bytes: f64) -> bool {
    can_allocate(bytes)
}

/// A run that has `bytes` carries on from them.
#[extendr]
fn rust_start(run: Robj, settings: Robj, goal: Robj, saving: Robj) -> List {
    reply(|| {
        let stored = (!element(&run, "bytes")?.is_null()).then(|| open_with_draws(&run)).transpose()?;
        let run = AnyModel::of_run(&run)?.run(parse(&settings)?, stored)?;
        let saving =
            (!saving.is_null()).then(|| checkpointing(&saving)).transpose().map_err(Failure::internal)?;
        Ok(ExternalPtr::new(Session::start(run, parse(&goal)?, saving)?))
    })
}

/// How far a stored run has come, and the input that a checkpoint was written with.
#[extendr]
fn rust_stored_outline(bytes: &[u8]) -> List {
    reply(|| {
        let Stored { input, record, .. } = Stored::open(bytes)?;
        let (warmup, sweeps) = (record.warmup as f64, record.sweeps() as f64);
        Ok(list!(input = Raw::from_bytes(&input), warm = record.warm, warmup = warmup, sweeps = sweeps))
    })
}

#[extendr]
fn rust_stored_output(run: Robj) -> List {
    reply(|| output_list(open_with_draws(&run)?))
}

/// The caller thins the draws that it holds.
#[extendr]
fn rust_thin_stored(bytes: &[u8], every: usize) -> List {
    reply(|| {
        let mut stored = Stored::open(bytes)?;
        stored.thin(every);
        Ok(Raw::from_bytes(&stored.to_bytes()?))
    })
}

#[extendr]
fn rust_fingerprint(draws: List) -> f64 {
    fingerprint(&matrices(&draws.values().collect::<Vec<_>>())).into()
}

/// The run's progress after waiting up to `seconds`, or NULL once it has ended.
#[extendr]
fn rust_wait(session: ExternalPtr<Session>, seconds: f64) -> Robj {
    session.wait(Duration::from_secs_f64(seconds)).map_or(().into(), |progress| {
        list!(warm = progress.warm, done = progress.done as f64, foreseen = progress.foreseen as f64).into()
    })
}

/// Ends the run's threads, if they have not ended, and discards it.
#[extendr]
fn rust_abandon(mut session: ExternalPtr<Session>) {
    let _ = session.finish();
}

/// Stops the run if it is still going, and returns all that it has.
#[extendr]
fn rust_finish(mut session: ExternalPtr<Session>) -> List {
    reply(|| {
        let finished = session.finish()?;
        Ok(list!(
            ending = to_list(&finished.ending)?,
            assessment = assessment_list(&finished.assessment),
            notes = notes_list(&finished.notes),
            handover = finished.handover.map_or(().into(), Robj::from),
            stepping_stones = to_list(&finished.stepping_stones)?,
            output = output_list(finished.stored)?
        ))
    })
}

fn notes_list(notes: &[Failure]) -> List {
    List::from_values(field(notes, |note| {
        list!(kind = note.kind, cause = &note.cause, remedy = &note.remedy)
    }))
}

fn tallies_list(tallies: &[[u64; 2]]) -> List {
    list!(tried = field(tallies, |tally| tally[0] as f64), accepted = field(tallies, |tally| tally[1] as f64))
}

/// One chain as coda has it. R would copy the draws to give them these attributes.
fn mcmc(rows: usize, trace: &Trace, names: &Robj, [warmup, thin]: [f64; 2]) -> extendr_api::Result<Robj> {
    let mut matrix = Robj::from(Doubles::new(rows * trace.len()));
    let cells = matrix.as_real_slice_mut().unwrap_or_default().chunks_exact_mut(rows.max(1));
    cells.zip(trace).for_each(|(cells, column)| cells.copy_from_slice(&column[..rows]));
    matrix.set_attrib("dim", [rows as i32, trace.len() as i32])?;
    matrix.set_attrib("dimnames", list!((), names))?;
    matrix.set_attrib("mcpar", [warmup + 1.0, warmup + 1.0 + (rows as f64 - 1.0) * thin, thin])?;
    matrix.set_class(["mcmc"])?;
    Ok(matrix)
}

/// The draws, and the `bytes` of all the rest.
fn output_list(mut stored: Stored) -> Outcome<List> {
    let names = Robj::from(field(&stored.record.columns, |column| column.0.clone()));
    let spacing = [stored.record.warmup as f64, stored.record.thin as f64];
    let draws = stored.set_draws_apart(|rows, trace| mcmc(rows, trace, &names, spacing));
    let draws: Vec<Robj> = draws.into_iter().collect::<Result<_, _>>().map_err(Failure::internal)?;
    let Record { columns, chains, warm, .. } = &stored.record;
    let moves = |ChainRecord { moves, .. }: &ChainRecord| {
        list!(
            name = field(moves, |each| each.0.clone()),
            tallies = tallies_list(&field(moves, |each| each.1))
        )
    };
    Ok(list!(
        names = names,
        log_scale = field(columns, |column| column.1),
        draws = List::from_values(draws),
        warm = *warm,
        warmup = spacing[0],
        sweeps = stored.record.sweeps() as f64,
        moves = List::from_values(chains.iter().map(moves)),
        swaps = List::from_values(chains.iter().map(|chain| tallies_list(&chain.swaps))),
        powers = List::from_values(chains.iter().map(|chain| &chain.powers)),
        bytes = Raw::from_bytes(&stored.to_bytes()?)
    ))
}

fn assessment_list(Assessment { columns, discrete }: &Assessment) -> List {
    let column = |value: fn(&ColumnCheck) -> f64| field(columns, value);
    list!(
        columns = list!(
            bulk_ess = column(|check| check.bulk_ess),
            rhat = column(|check| check.rhat),
            chain_ess = column(|check| check.chain_ess),
            psrf = column(|check| check.psrf),
            shortfall = column(|check| check.shortfall)
        ),
        discrete = list!(
            diagnostic = field(discrete, |check| check.diagnostic.clone()),
            item = field(discrete, |check| check.item.clone()),
            value = field(discrete, |check| check.value),
            threshold = field(discrete, |check| check.threshold),
            shortfall = field(discrete, |check| check.shortfall)
        )
    )
}

extendr_module! {
    mod sessions;
    fn rust_can_allocate;
    fn rust_start;
    fn rust_stored_outline;
    fn rust_thin_stored;
    fn rust_fingerprint;
    fn rust_stored_output;
    fn rust_wait;
    fn rust_abandon;
    fn rust_finish;
}
