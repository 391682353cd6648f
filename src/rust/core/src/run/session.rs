//! A run on a thread of its own, which the host language polls, stops and collects.

use super::{
    Assessment, Checkpointing, Control, Ending, Goal, Progress, Run, Storable, chain::Chain,
    stones::Estimate, threads::lock,
};
use crate::stored::Stored;
use crate::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::JoinHandle;
use std::time::Duration;

/// A [`Run`] of any model.
pub trait AnyRun: Send {
    /// Finds now what would fail after an hour: too little memory, or a path that cannot be written.
    fn prepare(&self, goal: &Goal, saving: Option<&Checkpointing>) -> Result<()>;

    fn complete(
        self: Box<Self>,
        goal: &Goal,
        saving: Option<&Checkpointing>,
        control: &Control,
    ) -> Result<Finished>;
}

pub struct Finished {
    pub stored: Stored,
    pub ending: Ending,
    pub assessment: Assessment,
    pub stepping_stones: Option<Estimate>,
    pub notes: Vec<Error>,
    /// What was done to carry on from another sampler's run.
    pub handover: Option<&'static str>,
}

impl<M: Storable> AnyRun for Run<M> {
    fn prepare(&self, goal: &Goal, saving: Option<&Checkpointing>) -> Result<()> {
        self.check_room(goal)?;
        saving.map_or(Ok(()), |saving| self.write_checkpoint(saving))
    }

    fn complete(
        mut self: Box<Self>,
        goal: &Goal,
        saving: Option<&Checkpointing>,
        control: &Control,
    ) -> Result<Finished> {
        let (ending, assessment) = self.execute(goal, saving, control);
        self.chains.iter_mut().for_each(Chain::rest);
        let mut notes = self.model.notes(&self.archives());
        notes.extend(lock(&control.checkpoint_failure).take());
        let (record, stepping_stones) = (self.record()?, self.stepping_stones());
        let traces = self.chains.into_iter().map(|chain| chain.draws.trace).collect();
        let (stored, handover) = (Stored { input: Vec::new(), record, traces }, *lock(&control.handover));
        Ok(Finished { stored, ending, assessment, stepping_stones, notes, handover })
    }
}

/// Dropping a session stops its threads and waits for them.
pub struct Session {
    control: Arc<Control>,
    /// Never sent to: it disconnects when the thread ends.
    alive: Receiver<()>,
    thread: Option<JoinHandle<Result<Finished>>>,
}

impl Session {
    pub fn start(run: Box<dyn AnyRun>, goal: Goal, saving: Option<Checkpointing>) -> Result<Self> {
        run.prepare(&goal, saving.as_ref())?;
        let control = Arc::new(Control::default());
        let (life, alive) = channel();
        let shared = Arc::clone(&control);
        let thread = std::thread::Builder::new().spawn(move || {
            let _life = life;
            run.complete(&goal, saving.as_ref(), &shared)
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
        })?
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
