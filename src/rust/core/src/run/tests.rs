//! Storing and resuming, on a model that a later release changes.

use super::{
    AnyRun, Column, Control, DiscreteCheck, Ending, Finished, Goal, Model, Run, Settings, Storable, Sweep,
};
use crate::Result;
use crate::numerics::{Draw, Rng, steps::StepSize, steps::Tally};
use crate::stored::{Arrays, Stored};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// A normal of sd 50, whose sampler has the extra tuning `T`. Later releases report more columns.
struct Normal<T> {
    mean: f64,
    tuning: PhantomData<T>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Released {}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Later {
    added: f64,
}

trait Extra: super::model::Resumable + Default + 'static {
    const COLUMNS: &[&str];
}
impl Extra for Released {
    const COLUMNS: &[&str] = &["x"];
}
impl Extra for Later {
    const COLUMNS: &[&str] = &["added", "x"];
}

impl<T: Extra> Model for Normal<T> {
    type State = f64;
    type Tuning = (StepSize, T);
    type Workspace = ();
    type Archive = ();

    fn columns(&self) -> Vec<Column> {
        T::COLUMNS.iter().copied().map(Column::plain).collect()
    }
    fn start(&self, rng: &mut Rng) -> f64 {
        100.0 * rng.normal()
    }
    fn tuning(&self) -> Self::Tuning {
        (StepSize::aiming_at(0.3, 1.0, 1e3), T::default())
    }
    fn workspace(&self, _: &f64) {}
    fn sweep(&self, x: &mut f64, (step, _): &mut Self::Tuning, _: &mut (), sweep: &mut Sweep) {
        let trial = *x + step.offset(sweep.rng);
        let gain = self.heated_log_likelihood(&trial, &()) - self.heated_log_likelihood(x, &());
        if step.decide(sweep.power * gain, sweep.tuning, sweep.rng) {
            *x = trial;
        }
    }
    fn heated_log_likelihood(&self, x: &f64, _: &()) -> f64 {
        -0.5 * ((x - self.mean) / 50.0).powi(2)
    }
    fn report(&self, x: &f64, _: &(), row: &mut Vec<f64>) {
        row.extend(T::COLUMNS.iter().map(|&name| if name == "x" { *x } else { f64::NAN }));
    }
    fn archive(&self, _: &f64, _: &mut ()) {}
    fn check_archives(&self, _: &[&()], _: f64) -> Vec<DiscreteCheck> {
        Vec::new()
    }
    fn moves(&self, (step, _): &Self::Tuning) -> Vec<(String, Tally)> {
        vec![("x".into(), step.tally)]
    }
}

impl<T: Extra> Storable for Normal<T> {
    fn store_state(&self, x: &f64) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put_reals("x", [*x]);
        arrays
    }
    fn restore_state(&self, arrays: &Arrays) -> Result<f64> {
        arrays.real("x")
    }
    fn derived(&self) -> Vec<f64> {
        vec![self.mean]
    }
}

/// Goes to `goal`, from the start or from `earlier` by way of its bytes.
fn run_to<T: Extra>(mean: f64, earlier: Option<&Stored>, goal: Goal) -> Finished {
    let (model, settings) = (Normal::<T> { mean, tuning: PhantomData }, Settings::new(2, 1));
    let run = match earlier {
        Some(stored) => {
            Run::restore(model, settings, Stored::open(&stored.to_bytes().unwrap()).unwrap()).unwrap()
        }
        None => Run::new(model, settings),
    };
    Box::new(run).complete(&goal, None, &Control::default()).unwrap()
}

fn sweeps(count: u64) -> Goal {
    Goal { sweeps: Some(count), ..Goal::ess(1000.0) }
}

#[test]
fn a_field_added_to_the_tuning_costs_a_warm_up_and_no_draw() {
    let old = run_to::<Released>(0.0, None, sweeps(300)).stored;
    let same = run_to::<Released>(0.0, Some(&old), sweeps(5000));
    assert_eq!(same.stored.traces, run_to::<Released>(0.0, None, sweeps(5000)).stored.traces);
    assert!(same.handover.is_none());

    let later = run_to::<Later>(0.0, Some(&old), sweeps(5000));
    assert!(later.handover.unwrap().contains("warmed up again"));
    assert_eq!(later.stored.record.columns, old.record.columns);
    for (trace, first) in later.stored.traces.iter().zip(&old.traces) {
        assert_eq!((trace[0].len(), &trace[0][..300]), (5000, &first[0][..]));
    }
    // An untuned step of 1 would give about four effective samples.
    assert!(later.assessment.least_ess() > 1000.0);
}

#[test]
fn an_inherited_run_that_needs_no_sweep_or_is_paused_stays_as_it_was() {
    let old = run_to::<Released>(0.0, None, sweeps(300)).stored;
    for goal in [sweeps(300), Goal { max_seconds: 0.0, ..sweeps(600) }] {
        let later = run_to::<Later>(7.0, Some(&old), goal);
        assert_eq!(later.stored.to_bytes(), old.to_bytes());
    }
}

#[test]
fn draws_of_another_posterior_are_not_added_to() {
    let old = run_to::<Released>(0.0, None, sweeps(300)).stored;
    let later = run_to::<Released>(1000.0, Some(&old), sweeps(600));
    assert!(later.handover.unwrap().contains("replaced"));
    assert!(
        later.stored.traces.iter().all(|trace| trace[0].len() == 600 && trace[0].iter().all(|&x| x > 500.0))
    );
}

#[test]
fn a_run_thinned_in_storage_carries_on_as_one_thinned_throughout() {
    let whole = run_to::<Released>(0.0, None, sweeps(200)).stored.traces;
    for every in 1..9 {
        let mut stored = run_to::<Released>(0.0, None, sweeps(101)).stored;
        let thinned = |column: &[f64]| column.iter().copied().step_by(every).collect::<Vec<_>>();
        let apart = stored.set_draws_apart(|rows, trace| thinned(&trace[0][..rows]));
        stored.thin(every);
        let stored = stored.rejoin(&[&apart[0], &apart[1]]).unwrap();
        let longer = run_to::<Released>(0.0, Some(&stored), sweeps(200)).stored.traces;
        assert_eq!(longer[1][0], thinned(&whole[1][0]));
    }
}

#[test]
fn a_run_without_room_stops_with_its_draws() {
    let old = run_to::<Released>(0.0, None, sweeps(300)).stored;
    let stopped = run_to::<Released>(0.0, Some(&old), Goal { working_bytes: 1e18, ..sweeps(600) });
    assert_eq!((stopped.ending, stopped.stored.traces), (Ending::Memory, old.traces));
}
