//! A run on a thread of its own, which the host language polls, stops and collects.

use super::{
    checkpoint, threads::lock, Assessment, Checkpointing, Column, Control, Ending, Goal, Model, Progress, Run,
};
use crate::numerics::steps::Tally;
use crate::{Error, Result};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{channel, Receiver, RecvTimeoutError};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

/// A [`Run`] of any model.
pub trait AnyRun: Send {
    fn check_goal(&self, goal: &Goal) -> Result<()>;
    fn execute(
        &mut self,
        goal: &Goal,
        saving: Option<&Checkpointing>,
        control: &Control,
    ) -> (Ending, Assessment);
    fn encode(&self, note: &[u8]) -> Result<Vec<u8>>;
    fn output(&self) -> Output<'_>;
}

/// What a run has to show. Outer vectors go chain by chain.
pub struct Output<'a> {
    pub columns: Vec<Column>,
    /// Each column's draws.
    pub draws: Vec<Vec<&'a [f64]>>,
    /// If false, the draws are those of the latest stage of warm-up.
    pub warm: bool,
    /// The sweeps before the first draw, and those since.
    pub warmup: u64,
    pub sweeps: u64,
    pub thin: u64,
    pub moves: Vec<Vec<(String, Tally)>>,
    pub swaps: Vec<Vec<Tally>>,
    pub powers: Vec<Vec<f64>>,
    pub notes: Vec<Error>,
}

impl<M: Model> AnyRun for Run<M> {
    fn check_goal(&self, goal: &Goal) -> Result<()> {
        Run::check_goal(self, goal)
    }

    fn execute(
        &mut self,
        goal: &Goal,
        saving: Option<&Checkpointing>,
        control: &Control,
    ) -> (Ending, Assessment) {
        Run::execute(self, goal, saving, control)
    }

    fn encode(&self, note: &[u8]) -> Result<Vec<u8>> {
        checkpoint::encode(self, note)
    }

    fn output(&self) -> Output<'_> {
        let (chains, n_draws) = (self.chains.iter(), self.n_draws());
        Output {
            columns: self.columns(),
            draws: chains
                .clone()
                .map(|chain| chain.trace.iter().map(|column| &column[..n_draws]).collect())
                .collect(),
            warm: self.schedule.warm,
            warmup: self.schedule.start,
            sweeps: chains.clone().map(|chain| chain.sweeps - self.schedule.start).min().unwrap_or(0),
            thin: self.schedule.thin,
            moves: chains.clone().map(|chain| self.model.moves(&chain.tunings[0])).collect(),
            swaps: chains.clone().map(|chain| chain.ladder.tallies()).collect(),
            notes: self.model.notes(&self.archives()),
            powers: chains.map(|chain| chain.ladder.powers.clone()).collect(),
        }
    }
}

pub struct Finished {
    pub run: Box<dyn AnyRun>,
    pub ending: Ending,
    pub assessment: Assessment,
    pub checkpoint_failure: Option<Error>,
}

/// Dropping a session stops its threads and waits for them.
pub struct Session {
    control: Arc<Control>,
    /// Never sent to: it disconnects when the thread ends.
    alive: Receiver<()>,
    thread: Option<JoinHandle<Finished>>,
}

impl Session {
    pub fn start(mut run: Box<dyn AnyRun>, goal: Goal, saving: Option<Checkpointing>) -> Result<Self> {
        run.check_goal(&goal)?;
        if let Some(saving) = &saving {
            // A path that cannot be written is better found now than after an hour.
            checkpoint::write(&saving.path, &run.encode(&saving.note)?)?;
        }
        let control = Arc::new(Control::default());
        let (life, alive) = channel();
        let shared = Arc::clone(&control);
        let thread = std::thread::Builder::new().spawn(move || {
            let _life = life;
            let (ending, assessment) = run.execute(&goal, saving.as_ref(), &shared);
            let checkpoint_failure = lock(&shared.checkpoint_failure).take();
            Finished { run, ending, assessment, checkpoint_failure }
        });
        let thread = thread.map_err(|error| {
            Error::new("threads", format!("No thread could be started: {error}."), "Close other programs.")
        })?;
        Ok(Self { control, alive, thread: Some(thread) })
    }

    /// Waits up to `patience` and returns the progress, or `None` once the run has ended.
    pub fn wait(&self, patience: Duration) -> Option<Progress> {
        (self.alive.recv_timeout(patience) == Err(RecvTimeoutError::Timeout))
            .then(|| *lock(&self.control.progress))
    }

    /// Stops the run if it is still going, and hands it over.
    pub fn finish(&mut self) -> Result<Finished> {
        self.control.stop.store(true, Ordering::Relaxed);
        let thread = self.thread.take().ok_or_else(|| Error::internal("the run was collected twice"))?;
        thread.join().map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            Error::internal(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a chain panicked"))
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
