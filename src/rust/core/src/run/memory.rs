//! How many draws a run keeps, and whether they fit in memory.

use super::{Goal, Model, Run, schedule::Schedule};
use crate::{Error, Result};

/// Two gigabytes of draws.
const MOST_VALUES: f64 = 2.5e8;
/// A run with very many columns thins more to stay near this size, if `min_ess` allows.
const USUAL_VALUES: f64 = 4.5e7;
/// With fewer draws for each effective sample, some of very many columns would fail by chance.
const LEAST_DRAWS_PER_SAMPLE: f64 = 2.25;

/// The address space of a thread's stack and heap, which counts against a cap on memory.
const THREAD_BYTES: f64 = 7e7;

/// Whether the system would grant this much memory. None of it is touched.
pub fn can_allocate(bytes: f64) -> bool {
    let mut room = Vec::<u8>::new();
    let granted = room.try_reserve_exact(bytes as usize).is_ok();
    std::hint::black_box(room);
    granted
}

impl<M: Model> Run<M> {
    /// The numbers in one draw of every chain.
    fn values_per_draw(&self) -> f64 {
        (self.chains.len() * self.columns.len()) as f64
    }

    fn least_draws(&self, goal: &Goal) -> f64 {
        (LEAST_DRAWS_PER_SAMPLE * goal.min_ess / self.chains.len() as f64).max(100.0)
    }

    /// Beyond this many draws a chain, thinning loses almost nothing.
    pub(super) fn ample_draws(&self, goal: &Goal) -> f64 {
        (6.0 * goal.min_ess / self.chains.len() as f64).max(2500.0)
    }

    /// The draws that one chain may keep.
    pub(super) fn most_draws(&self, goal: &Goal) -> f64 {
        let room = |values: f64| values / self.values_per_draw();
        let wanted = match (self.settings.stones, self.settings.thin) {
            // The error of stepping stones goes on falling with every draw.
            (true, _) => room(USUAL_VALUES),
            // A thinning that the user chose stands for as long as memory allows.
            (false, Some(_)) => room(MOST_VALUES),
            (false, None) => self.ample_draws(goal).min(room(USUAL_VALUES)),
        };
        wanted.max(self.least_draws(goal)).floor()
    }

    /// Refuses a goal whose draws are sure not to fit.
    pub(super) fn check_room(&self, goal: &Goal) -> Result<()> {
        let thin = if self.schedule.warm { self.schedule.thin } else { self.settings.thin.unwrap_or(1) };
        let draws = goal.sweeps.map_or(self.least_draws(goal), |sweeps| (sweeps / thin) as f64);
        let values = draws * self.values_per_draw();
        let bytes = self.bytes_to_come(draws)
            + goal.working_bytes
            + THREAD_BYTES * goal.cores.min(self.chains.len()) as f64;
        let cause = if values > MOST_VALUES {
            format!("The run would keep {values:.1e} numbers, and the limit is {MOST_VALUES:.1e}.")
        } else if !can_allocate(bytes) {
            format!(
                "With its draws the run needs about {:.2} GB of memory, and the system will not give R that much.",
                bytes / 1e9
            )
        } else {
            return Ok(());
        };
        Err(Error::new(
            "limit",
            cause,
            "Ask for a smaller `min_ess` or fewer sweeps, thin more, or use fewer traits.",
        ))
    }

    /// For the draws that are still to be made, and for the caller's copy of them all.
    fn bytes_to_come(&self, draws: f64) -> f64 {
        8.0 * self.values_per_draw() * ((draws - self.n_draws() as f64).max(0.0) + draws)
    }

    /// Reserves the draws of this round, unless the run could not then be handed over.
    /// A round that the stopping rule planned is halved until it fits or would add little.
    pub(super) fn make_room(&mut self, goal: &Goal) -> bool {
        while !self.reserve_round(goal) {
            let Schedule { warm, start, target, .. } = self.schedule;
            let reached = self.chains.iter().map(|chain| chain.sweeps()).max().unwrap_or(start);
            let shorter = target.saturating_sub(reached) / 2;
            if !warm || goal.sweeps.is_some() || shorter <= (reached - start) / 16 {
                return false;
            }
            self.schedule.target = reached + shorter;
        }
        true
    }

    fn reserve_round(&mut self, goal: &Goal) -> bool {
        let draws = self.schedule.span().div_ceil(self.schedule.thin) as usize;
        if self.chains.iter().all(|chain| chain.draws.trace[0].capacity() >= draws) {
            return true;
        }
        // The states that the chains keep, and their copies, take up to half of the working memory.
        can_allocate(self.bytes_to_come(draws as f64) + 0.5 * goal.working_bytes)
            && (self.chains.iter_mut().flat_map(|chain| &mut chain.draws.trace))
                .all(|column| column.try_reserve_exact(draws.saturating_sub(column.len())).is_ok())
    }
}
