//! Where a run stands and how far its next round goes.

use super::Settings;

const FIRST_WARMUP_STAGE: u64 = 64;
/// A ladder learns from one swap in two sweeps, and successive swaps are much alike.
const FIRST_HEATED_STAGE: u64 = 256;
/// A sampler that has learnt from fewer sweeps stays slow for as long as it runs.
const FEWEST_TUNING_SWEEPS: u64 = 48;
/// Warm-up ends here even if the chains disagree, so that the user sees how they disagree.
const LONGEST_WARMUP: u64 = 65_536;
/// Enough draws to judge a stage of warm-up by.
const DRAWS_PER_STAGE: u64 = 256;

#[derive(Clone, Debug)]
pub struct Schedule {
    /// Whether warm-up is over.
    pub warm: bool,
    /// The sweep at which the kept draws begin: the end of warm-up, or the start of its stage.
    pub start: u64,
    /// The sweep at which this round ends.
    pub target: u64,
    pub thin: u64,
    /// The columns that mixed worst when all were last assessed.
    pub suspects: Vec<usize>,
}

impl Schedule {
    pub fn new(settings: &Settings) -> Self {
        let first_stage = if settings.tunes_ladder() { FIRST_HEATED_STAGE } else { FIRST_WARMUP_STAGE };
        let target = settings.warmup.unwrap_or(first_stage);
        Self { warm: false, start: 0, target, thin: (target / DRAWS_PER_STAGE).max(1), suspects: Vec::new() }
    }

    /// Whether the moves adapt in this sweep. They do so past a warm-up that the user cut too short.
    pub fn tunes(&self, sweep: u64) -> bool {
        !self.warm || sweep < FEWEST_TUNING_SWEEPS
    }

    pub fn keeps(&self, sweep: u64) -> bool {
        (sweep - self.start).is_multiple_of(self.thin)
    }

    /// The sweeps of this phase at the end of this round.
    pub fn span(&self) -> u64 {
        self.target - self.start
    }

    /// The first stage travels from the starting point, so it says nothing about agreement.
    pub fn in_first_stage(&self) -> bool {
        self.start == 0
    }

    pub fn may_warm_up_longer(&self) -> bool {
        self.target < LONGEST_WARMUP
    }

    /// Begins a stage of warm-up as long as all those before it.
    pub fn double_warmup(&mut self) {
        self.start = self.target;
        self.target *= 2;
        self.thin = (self.start / DRAWS_PER_STAGE).max(1);
    }

    pub fn begin_sampling(&mut self, thin: u64) {
        self.warm = true;
        self.start = self.target;
        self.thin = thin;
    }
}
