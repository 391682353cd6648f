//! Starting a run, watching it and collecting it.

use crate::analyses::{reopen, Analysis};
use crate::convert::{parse, reply, to_list, Outcome};
use extendr_api::prelude::*;
use musscrat_core::numerics::steps::Tally;
use musscrat_core::run::checkpoint::Stored;
use musscrat_core::run::{AnyRun, Assessment, Checkpointing, ColumnCheck, Output, Session};
use musscrat_core::Error as Failure;
use std::time::Duration;

fn launch(run: Box<dyn AnyRun>, goal: &Robj, saving: &Robj) -> Outcome<Robj> {
    let saving = (!saving.is_null()).then(|| -> extendr_api::Result<_> {
        Ok(Checkpointing {
            path: String::try_from(saving.dollar("path")?)?.into(),
            every_seconds: saving.dollar("every_seconds")?.try_into()?,
            note: <&[u8]>::try_from(&saving.dollar("note")?)?.to_vec(),
        })
    });
    let session = Session::start(run, parse(goal)?, saving.transpose().map_err(Failure::internal)?)?;
    Ok(ExternalPtr::new(session).into())
}

/// Whether the system would grant this much memory. None of it is touched.
#[extendr]
fn rust_can_allocate(bytes: f64) -> bool {
    let mut room = Vec::<u8>::new();
    let granted = room.try_reserve_exact(bytes as usize).is_ok();
    std::hint::black_box(room);
    granted
}

#[extendr]
fn rust_start(analysis: Robj, settings: Robj, goal: Robj, saving: Robj) -> List {
    reply(|| launch(parse::<Analysis>(&analysis)?.begin(parse(&settings)?)?, &goal, &saving))
}

#[extendr]
fn rust_resume(stored: &[u8], goal: Robj, saving: Robj) -> List {
    reply(|| launch(reopen(&Stored::open(stored)?)?, &goal, &saving))
}

/// The note that a checkpoint was written with.
#[extendr]
fn rust_stored_note(stored: &[u8]) -> List {
    reply(|| Ok(Raw::from_bytes(Stored::open(stored)?.note)))
}

/// The draws of a stored run.
#[extendr]
fn rust_stored_output(stored: &[u8]) -> List {
    reply(|| Ok(output_list(&reopen(&Stored::open(stored)?)?.output())))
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
            output = output_list(&finished.run.output()),
            assessment = assessment_list(&finished.assessment),
            checkpoint_failure = notes_list(finished.checkpoint_failure.as_slice()),
            stored = Raw::from_bytes(&finished.run.encode(&[])?)
        ))
    })
}

pub fn field<T, V>(items: &[T], value: impl Fn(&T) -> V) -> Vec<V> {
    items.iter().map(value).collect()
}

fn notes_list(notes: &[Failure]) -> List {
    List::from_values(field(notes, |note| {
        list!(kind = note.kind, cause = &note.cause, remedy = &note.remedy)
    }))
}

fn tallies_list(tallies: &[Tally]) -> List {
    list!(
        tried = field(tallies, |tally| tally.tried as f64),
        accepted = field(tallies, |tally| tally.accepted as f64)
    )
}

fn output_list(output: &Output) -> List {
    let moves = |moves: &Vec<(String, Tally)>| {
        list!(
            name = field(moves, |each| each.0.clone()),
            tallies = tallies_list(&field(moves, |each| each.1))
        )
    };
    list!(
        names = field(&output.columns, |column| column.name.clone()),
        log_scale = field(&output.columns, |column| column.log_scale),
        draws = List::from_values(output.draws.iter().map(|columns| columns.concat())),
        warm = output.warm,
        warmup = output.warmup as f64,
        sweeps = output.sweeps as f64,
        thin = output.thin as f64,
        moves = List::from_values(output.moves.iter().map(moves)),
        swaps = List::from_values(output.swaps.iter().map(|tallies| tallies_list(tallies))),
        powers = List::from_values(&output.powers),
        notes = notes_list(&output.notes)
    )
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
    fn rust_resume;
    fn rust_stored_note;
    fn rust_stored_output;
    fn rust_wait;
    fn rust_abandon;
    fn rust_finish;
}
