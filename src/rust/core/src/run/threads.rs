//! Spreading work over threads that end with the call. A standing pool would hang in a forked
//! R worker.

use super::{Model, chain::Chain, schedule::Schedule};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Chains take turns this long, so that a pause finds them level.
const TURN: Duration = Duration::from_millis(20);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on the calling thread and on up to `threads - 1` others.
fn on_threads(threads: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the system refuses a thread, those that exist do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, &work);
        }
        work();
    });
}

pub fn map<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    on_threads(threads.min(items.len()), || {
        loop {
            let Some((item, result)) = lock(&queue).next() else { break };
            *result = Some(work(item));
        }
    });
    results.into_iter().flatten().collect()
}

/// Advances the chains to the schedule's target or until `paused`, which still leaves each with a
/// draw. `on_turn` hears how many sweeps each turn made.
pub fn advance<M: Model>(
    model: &M,
    schedule: &Schedule,
    chains: &mut [Chain<M>],
    threads: usize,
    paused: impl Fn(Instant) -> bool + Sync,
    on_turn: impl Fn(u64) + Sync,
) {
    let due =
        |chain: &Chain<M>, now| chain.sweeps() < schedule.target && (chain.draws.len() == 0 || !paused(now));
    let threads = threads.min(chains.len());
    let waiting = Mutex::new(chains.iter_mut().collect::<Vec<_>>());
    let take_laggard = || {
        let mut waiting = lock(&waiting);
        let now = Instant::now();
        let place =
            (0..waiting.len()).filter(|&at| due(waiting[at], now)).min_by_key(|&at| waiting[at].sweeps())?;
        Some(waiting.swap_remove(place))
    };
    on_threads(threads, || {
        while let Some(chain) = take_laggard() {
            let (began, sweeps_before) = (Instant::now(), chain.sweeps());
            let mut now = began;
            while due(chain, now) && now - began < TURN {
                chain.step(model, schedule);
                now = Instant::now();
            }
            on_turn(chain.sweeps() - sweeps_before);
            lock(&waiting).push(chain);
        }
    });
}
