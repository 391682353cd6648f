//! Taking a run to its goal, round by round.

use super::{Assessment, Run, Storable, threads, threads::lock};
use super::{chain::Chain, chain::Draws, schedule::Schedule, storing::has_same_posterior};
use crate::stored;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Chains this close have forgotten where they began.
const WARM_RHAT: f64 = 1.15;
/// Chains that still disagree by more than `WARM_RHAT` after this many sweeps are in separate
/// modes, and more of the same will not join them.
const PATIENCE: u64 = 150_000;
/// So are chains whose histories or topologies are worth fewer samples than this.
const HOPELESS_ESS: f64 = 25.0;
/// A short warm-up can misjudge the mixing badly, so the run looks again by this many sweeps.
const LONGEST_FIRST_ROUND: u64 = 2048;
const FIRST_ROUND_OF_STONES: u64 = 200;
const SUSPECTS: usize = 4;
/// However often checkpoints are asked for, the chains run this many times as long as one takes.
const WORK_PER_SAVE: f64 = 4.0;

const OTHER_SAMPLER: &str =
    "Another version of the sampler made this run, so its chains warmed up again from their last states.";
const OTHER_POSTERIOR: &str = "This run was made under another rule for tied values, so its chains \
    warmed up again from their last states and its draws were replaced.";

/// When to stop, and with what resources.
#[derive(Clone, Debug, Deserialize)]
pub struct Goal {
    pub min_ess: f64,
    /// Stop after this many sweeps past warm-up, whatever the diagnostics say.
    pub sweeps: Option<u64>,
    /// For stepping stones, the standard error to reach.
    pub max_error: Option<f64>,
    pub max_seconds: f64,
    pub cores: usize,
    /// The memory that the run takes besides its draws.
    pub working_bytes: f64,
}

impl Goal {
    pub fn ess(min_ess: f64) -> Self {
        Self {
            min_ess,
            sweeps: None,
            max_error: None,
            max_seconds: f64::INFINITY,
            cores: 1,
            working_bytes: 0.0,
        }
    }
}

pub struct Checkpointing {
    pub path: PathBuf,
    pub every_seconds: f64,
    /// The caller's input, from which it can build the model again.
    pub input: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Converged,
    Length,
    TimeLimit,
    Interrupted,
    Disagreement,
    Memory,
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
    /// What was done to carry on from another sampler's run.
    pub handover: Mutex<Option<&'static str>>,
}

impl<M: Storable> Run<M> {
    /// Runs until the goal is met or `control` says stop.
    pub(super) fn execute(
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
            if self.inherited.is_some() && !(self.schedule.warm && self.is_at_target()) {
                self.take_over(goal, control, |now| stopped() || seconds(now) >= goal.max_seconds);
            }
            let has_room = self.make_room(goal);
            let pause_at = if has_room { goal.max_seconds.min(next_save) } else { 0.0 };
            if self.inherited.is_none() {
                self.advance(goal.cores, control, |now| stopped() || seconds(now) >= pause_at);
            }
            if self.is_at_target() {
                if let Some(end) = self.plan_next_round(goal, patience) {
                    break end;
                }
                if self.n_draws() == 0 {
                    continue;
                }
            }
            if !has_room {
                break (Ending::Memory, None);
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
        (ending, assessment.unwrap_or_else(|| self.assess(goal)))
    }

    fn is_at_target(&self) -> bool {
        self.chains.iter().all(|chain| chain.sweeps() >= self.schedule.target)
    }

    /// Tunes chains that another sampler left. A pause leaves their draws as they were inherited.
    fn take_over(&mut self, goal: &Goal, control: &Control, paused: impl Fn(Instant) -> bool + Sync) {
        let is_same = self.inherited.as_ref().is_some_and(|record| has_same_posterior(&self.model, record));
        let schedule = std::mem::replace(&mut self.schedule, Schedule::new(&self.settings));
        let set_aside =
            |chain: &mut Chain<M>| std::mem::replace(&mut chain.draws, Draws::none(self.columns.len()));
        let earlier: Vec<Draws<M>> = self.chains.iter_mut().map(set_aside).collect();
        while schedule.warm && !self.schedule.warm && !paused(Instant::now()) {
            self.advance(goal.cores, control, &paused);
            if self.is_at_target() {
                self.plan_after_warmup_stage(goal);
            }
        }
        let was_paused = schedule.warm && !self.schedule.warm;
        let replaces_draws = schedule.warm && !is_same;
        if !was_paused {
            self.inherited = None;
            *lock(&control.handover) = Some(if replaces_draws { OTHER_POSTERIOR } else { OTHER_SAMPLER });
        }
        if was_paused || (schedule.warm && is_same) {
            self.schedule = schedule;
            self.chains.iter_mut().zip(earlier).for_each(|(chain, draws)| chain.draws = draws);
        }
    }

    fn advance(&mut self, cores: usize, control: &Control, paused: impl Fn(Instant) -> bool + Sync) {
        let origin = if self.schedule.warm { self.schedule.start } else { 0 };
        *lock(&control.progress) = Progress {
            warm: self.schedule.warm,
            done: self.chains.iter().map(|chain| chain.sweeps() - origin).sum(),
            foreseen: (self.schedule.target - origin) * self.chains.len() as u64,
        };
        let on_turn = |sweeps| lock(&control.progress).done += sweeps;
        threads::advance(&self.model, &self.schedule, &mut self.chains, cores, paused, on_turn);
    }

    fn save(&self, checkpointing: Option<&Checkpointing>, control: &Control) {
        if let Some(saving) = checkpointing {
            *lock(&control.checkpoint_failure) = self.write_checkpoint(saving).err();
        }
    }

    pub(super) fn write_checkpoint(&self, saving: &Checkpointing) -> Result<()> {
        let (record, traces) =
            (self.record()?, Vec::from_iter(self.chains.iter().map(|chain| &chain.draws.trace)));
        stored::replace_file(&saving.path, |out| stored::encode(out, &saving.input, &record, &traces))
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
        let furthest = self.chains.iter().map(|chain| chain.sweeps()).max().unwrap_or(0);
        if furthest > self.schedule.target {
            self.schedule.target = furthest;
            return None;
        }
        // The full assessment waits until the columns that were worst last time pass.
        let mut assessment = self.assess_columns(&self.schedule.suspects, goal.min_ess, goal.cores);
        if assessment.shortfall() <= 1.0 {
            assessment = self.assess(goal);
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
        let model_columns: Vec<usize> = (0..self.columns.len() - self.settings.n_stones()).collect();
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
            chain.draws.forget();
            chain.replicas.ladder.settle();
        }
        if self.settings.stones {
            self.schedule.suspects.clear();
            self.schedule.target += FIRST_ROUND_OF_STONES;
            return;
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
        self.chains.iter_mut().for_each(|chain| chain.draws.forget());
    }

    fn lengthen(&mut self, span: u64, goal: &Goal) {
        // Where draws are scarce, the run is judged with as many as it may keep before it thins.
        let fullest = self.most_draws(goal) as u64 * self.schedule.thin;
        let is_scarce = self.most_draws(goal) < self.ample_draws(goal) && self.schedule.span() < fullest;
        let span = if is_scarce { span.min(fullest) } else { span };
        while (span / self.schedule.thin) as f64 > self.most_draws(goal) {
            self.schedule.thin *= 2;
            self.chains.iter_mut().for_each(|chain| chain.draws.drop_every_second());
        }
        self.schedule.target = self.schedule.start + span;
    }
}
