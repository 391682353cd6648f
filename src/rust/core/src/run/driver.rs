//! Taking a run to its goal, round by round.

use super::{checkpoint, threads, threads::lock, Assessment, Model, Run};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Mutex;
use std::time::Instant;

/// Chains this close have forgotten where they began.
const WARM_RHAT: f64 = 1.15;
/// Chains that still disagree by more than `WARM_RHAT` after this many sweeps are in separate
/// modes, and more of the same will not join them.
const PATIENCE: u64 = 150_000;
/// So are chains whose histories or topologies are worth fewer samples than this.
const HOPELESS_ESS: f64 = 25.0;
/// Two gigabytes of draws.
const MOST_STORED_VALUES: f64 = 2.5e8;
/// A short warm-up can misjudge the mixing badly, so the run looks again by this many sweeps.
const LONGEST_FIRST_ROUND: u64 = 2048;
const SUSPECTS: usize = 4;
/// However often checkpoints are asked for, the chains run this many times as long as one takes.
const WORK_PER_SAVE: f64 = 4.0;

/// When to stop, and with what resources.
#[derive(Clone, Debug, Deserialize)]
pub struct Goal {
    pub min_ess: f64,
    /// Stop after this many sweeps past warm-up, whatever the diagnostics say.
    pub sweeps: Option<u64>,
    pub max_seconds: f64,
    pub cores: usize,
}

impl Goal {
    pub fn ess(min_ess: f64) -> Self {
        Self { min_ess, sweeps: None, max_seconds: f64::INFINITY, cores: 1 }
    }
}

pub struct Checkpointing {
    pub path: PathBuf,
    pub every_seconds: f64,
    /// Whatever the caller needs in order to make sense of the run again.
    pub note: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Converged,
    Length,
    TimeLimit,
    Interrupted,
    Disagreement,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub warm: bool,
    /// Sweeps made and foreseen in this phase, over all chains.
    pub done: u64,
    pub foreseen: u64,
}

/// What a run shares with whoever watches it.
#[derive(Default)]
pub struct Control {
    pub stop: AtomicBool,
    pub progress: Mutex<Progress>,
    /// Why the latest checkpoint could not be written. The run carries on regardless.
    pub checkpoint_failure: Mutex<Option<Error>>,
}

impl<M: Model> Run<M> {
    /// Refuses a goal whose draws would not fit in memory.
    pub fn check_goal(&self, goal: &Goal) -> Result<()> {
        let thin = if self.schedule.warm { self.schedule.thin } else { self.settings.thin.unwrap_or(1) };
        let draws = goal.sweeps.map_or(self.most_draws(goal), |sweeps| (sweeps / thin) as f64);
        let values = draws * (self.chains.len() * self.columns().len()) as f64;
        if values > MOST_STORED_VALUES {
            return Err(Error::new(
                "limit",
                format!(
                    "The run would keep {values:.1e} numbers, and the limit is {MOST_STORED_VALUES:.1e}."
                ),
                "Ask for a smaller `min_ess` or fewer sweeps, or thin more.",
            ));
        }
        Ok(())
    }

    /// Runs until the goal is met or `control` says stop.
    pub fn execute(
        &mut self,
        goal: &Goal,
        checkpointing: Option<&Checkpointing>,
        control: &Control,
    ) -> (Ending, Assessment) {
        let began = Instant::now();
        let seconds = |now: Instant| (now - began).as_secs_f64();
        let stopped = || control.stop.load(Ordering::Relaxed);
        let save_every = checkpointing.map_or(f64::INFINITY, |saving| saving.every_seconds);
        let mut next_save = save_every;
        let patience = PATIENCE.max(2 * self.schedule.target);
        self.aim_at_fixed_length(goal);
        let (ending, assessment) = loop {
            let pause_at = goal.max_seconds.min(next_save);
            self.advance(goal.cores, control, |now| stopped() || seconds(now) >= pause_at);
            if self.chains.iter().all(|chain| chain.sweeps >= self.schedule.target) {
                if let Some(end) = self.plan_next_round(goal, patience) {
                    break end;
                }
                if self.n_draws() == 0 {
                    continue;
                }
            }
            if stopped() {
                break (Ending::Interrupted, None);
            }
            if seconds(Instant::now()) >= goal.max_seconds {
                break (Ending::TimeLimit, None);
            }
            if seconds(Instant::now()) >= next_save {
                let saving = Instant::now();
                self.save(checkpointing, control);
                let rest = WORK_PER_SAVE * saving.elapsed().as_secs_f64();
                next_save = seconds(Instant::now()) + save_every.max(rest);
            }
        };
        self.save(checkpointing, control);
        (ending, assessment.unwrap_or_else(|| self.assess(goal.min_ess, goal.cores)))
    }

    fn advance(&mut self, cores: usize, control: &Control, paused: impl Fn(Instant) -> bool + Sync) {
        let origin = if self.schedule.warm { self.schedule.start } else { 0 };
        *lock(&control.progress) = Progress {
            warm: self.schedule.warm,
            done: self.chains.iter().map(|chain| chain.sweeps - origin).sum(),
            foreseen: (self.schedule.target - origin) * self.chains.len() as u64,
        };
        let on_turn = |sweeps| lock(&control.progress).done += sweeps;
        threads::advance(&self.model, &self.schedule, &mut self.chains, cores, paused, on_turn);
    }

    fn save(&self, checkpointing: Option<&Checkpointing>, control: &Control) {
        if let Some(saving) = checkpointing {
            let saved = checkpoint::encode(self, &saving.note)
                .and_then(|bytes| checkpoint::write(&saving.path, &bytes));
            *lock(&control.checkpoint_failure) = saved.err();
        }
    }

    fn aim_at_fixed_length(&mut self, goal: &Goal) {
        if let (true, Some(sweeps)) = (self.schedule.warm, goal.sweeps) {
            self.schedule.target = self.schedule.start + sweeps;
        }
    }

    /// Sets the next target, or says why there is none.
    fn plan_next_round(&mut self, goal: &Goal, patience: u64) -> Option<(Ending, Option<Assessment>)> {
        if !self.schedule.warm {
            self.plan_after_warmup_stage(goal);
            return None;
        }
        if goal.sweeps.is_some() {
            return Some((Ending::Length, None));
        }
        // A fixed length that was cut short can leave some chains ahead of the target.
        let furthest = self.chains.iter().map(|chain| chain.sweeps).max().unwrap_or(0);
        if furthest > self.schedule.target {
            self.schedule.target = furthest;
            return None;
        }
        // The full assessment waits until the columns that were worst last time pass.
        let mut assessment = self.assess_columns(&self.schedule.suspects, goal.min_ess, goal.cores);
        if assessment.shortfall() <= 1.0 {
            assessment = self.assess(goal.min_ess, goal.cores);
            if assessment.shortfall() <= 1.0 {
                return Some((Ending::Converged, Some(assessment)));
            }
            self.schedule.suspects = assessment.worst_columns(SUSPECTS);
        }
        let hopeless = goal.min_ess.max(1000.0) / HOPELESS_ESS;
        let far_apart = assessment.largest_rhat() > WARM_RHAT
            || assessment.discrete.iter().any(|check| check.shortfall > hopeless);
        if self.schedule.target >= patience && far_apart {
            return Some((Ending::Disagreement, None));
        }
        let growth = (1.05 * assessment.shortfall()).clamp(1.15, 2.5);
        self.lengthen((self.schedule.span() as f64 * growth).ceil() as u64, goal);
        None
    }

    fn plan_after_warmup_stage(&mut self, goal: &Goal) {
        let automatic = self.settings.warmup.is_none();
        if automatic && self.schedule.in_first_stage() {
            return self.warm_up_longer();
        }
        let model_columns: Vec<usize> = (0..self.model.columns().len()).collect();
        let assessment = self.assess_columns(&model_columns, goal.min_ess, goal.cores);
        if automatic && assessment.largest_rhat() > WARM_RHAT && self.schedule.may_warm_up_longer() {
            return self.warm_up_longer();
        }
        let chains = self.chains.len() as f64;
        let sweeps_per_sample = (self.schedule.span() as f64 * chains / assessment.least_ess()).max(1.0);
        let thin = if goal.sweeps.is_some() { 1 } else { ((sweeps_per_sample / 4.0) as u64).clamp(1, 16) };
        self.schedule.suspects = assessment.worst_columns(SUSPECTS);
        self.schedule.begin_sampling(self.settings.thin.unwrap_or(thin));
        for chain in &mut self.chains {
            chain.forget_draws();
            chain.ladder.settle();
        }
        // Warm-up is short and still adapting, so its estimate errs on the slow side.
        let draws = (goal.min_ess / chains * (0.5 * sweeps_per_sample / self.schedule.thin as f64).max(1.0))
            .max(100.0);
        let sweeps = draws.min(self.most_draws(goal)).ceil() as u64 * self.schedule.thin;
        self.schedule.target += sweeps.min((2 * self.schedule.start).max(LONGEST_FIRST_ROUND));
        self.aim_at_fixed_length(goal);
    }

    fn warm_up_longer(&mut self) {
        self.schedule.double_warmup();
        self.chains.iter_mut().for_each(|chain| chain.forget_draws());
    }

    /// The draws that one chain may keep. Beyond these, thinning loses almost nothing.
    fn most_draws(&self, goal: &Goal) -> f64 {
        let enough = (6.0 * goal.min_ess / self.chains.len() as f64).max(2500.0);
        let room = (MOST_STORED_VALUES / (self.chains.len() * self.columns().len()) as f64).floor();
        // A thinning that the user chose stands for as long as memory allows.
        self.settings.thin.map_or(enough, |_| enough.max(room))
    }

    fn lengthen(&mut self, span: u64, goal: &Goal) {
        while (span / self.schedule.thin) as f64 > self.most_draws(goal) {
            self.schedule.thin *= 2;
            self.chains.iter_mut().for_each(|chain| chain.drop_every_second_draw());
        }
        self.schedule.target = self.schedule.start + span;
    }
}
