//! One-dimensional moves that need no tuning by hand.

use super::{Draw, Rng, running::RunningMoments};
use serde::{Deserialize, Serialize};

/// How often a move was tried and accepted after warm-up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub tried: u64,
    pub accepted: u64,
}

impl Tally {
    #[inline(always)]
    pub fn count(&mut self, accepted: bool) {
        self.tried += 1;
        self.accepted += u64::from(accepted);
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.tried += other.tried;
        self.accepted += other.accepted;
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        tallies.for_each(|tally| total += tally);
        total
    }
}

/// A symmetric step of unit variance that avoids tiny moves (Yang & Rodriguez 2013).
#[inline(always)]
pub fn bactrian(rng: &mut Rng) -> f64 {
    let hump = if rng.coin() { 0.95 } else { -0.95 };
    hump + 0.312 * rng.normal()
}

/// A step size that tunes itself during warm-up towards an acceptance rate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepSize {
    pub size: f64,
    pub tally: Tally,
    target: f64,
    largest: f64,
    updates: u32,
}

impl StepSize {
    /// For [`StepSize::offset`], which mixes best when about 30% of its steps are accepted.
    pub fn new(size: f64) -> Self {
        Self::aiming_at(0.3, size, 8.0)
    }

    pub fn aiming_at(target: f64, size: f64, largest: f64) -> Self {
        Self { size, tally: Tally::default(), target, largest, updates: 0 }
    }

    #[inline(always)]
    pub fn offset(&self, rng: &mut Rng) -> f64 {
        self.size * bactrian(rng)
    }

    /// Accepts or refuses a proposal, and learns from it while `tuning`.
    #[inline]
    pub fn decide(&mut self, log_ratio: f64, tuning: bool, rng: &mut Rng) -> bool {
        let accepted = rng.accepts(log_ratio);
        self.adapt(if log_ratio.is_nan() { 0.0 } else { log_ratio.min(0.0).exp() }, tuning);
        if !tuning {
            self.tally.count(accepted);
        }
        accepted
    }

    /// While `tuning`, learns from a step that had this `chance` of moving.
    #[inline]
    pub fn adapt(&mut self, chance: f64, tuning: bool) {
        if tuning && chance.is_finite() {
            self.updates = self.updates.saturating_add(1);
            // The gain keeps a floor so that the size follows a chain that is still travelling.
            let gain = (2.0 / f64::from(self.updates).powf(0.6)).max(0.02);
            self.size =
                (self.size * (gain * (chance - self.target)).exp()).clamp(1e-9 * self.largest, self.largest);
        }
    }
}

/// Steps of one number that take turns: across its mean to about as far on the other side
/// (Thawornwattana, Dalquen & Yang 2018), and at random. Both are symmetric.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MirrorStep {
    pub walk: StepSize,
    pub moments: RunningMoments,
}

impl MirrorStep {
    pub fn new(walk: StepSize) -> Self {
        Self { walk, moments: RunningMoments::new(&[0.0], 1.0) }
    }

    /// Learns from the present value if there is a `weight`.
    pub fn offset(&mut self, x: f64, mirrors: bool, weight: Option<f64>, rng: &mut Rng) -> f64 {
        if !mirrors {
            return self.walk.offset(rng);
        }
        weight.inspect(|&weight| self.moments.add(&[x], weight));
        2.0 * (self.moments.mean(0) - x) + 0.5 * self.moments.sd(0) * rng.normal()
    }

    pub fn decide(&mut self, log_ratio: f64, mirrors: bool, tuning: bool, rng: &mut Rng) -> bool {
        if mirrors { rng.accepts(log_ratio) } else { self.walk.decide(log_ratio, tuning, rng) }
    }
}

/// One slice-sampling update of `x` (Neal 2003), with stepping out bounded so that it cannot hang.
#[inline]
pub fn slice_sample(x: f64, width: f64, rng: &mut Rng, mut log_density: impl FnMut(f64) -> f64) -> f64 {
    const MOST_STEPS: usize = 32;
    const MOST_SHRINKS: usize = 100;
    let level = log_density(x) - rng.exponential();
    let mut low = x - width * rng.uniform();
    let mut high = low + width;
    let steps_down = rng.index(MOST_STEPS);
    for _ in 0..steps_down {
        if log_density(low) > level {
            low -= width;
        } else {
            break;
        }
    }
    for _ in steps_down + 1..MOST_STEPS {
        if log_density(high) > level {
            high += width;
        } else {
            break;
        }
    }
    for _ in 0..MOST_SHRINKS {
        let candidate = low + (high - low) * rng.uniform();
        if log_density(candidate) > level {
            return candidate;
        }
        if candidate < x {
            low = candidate;
        } else {
            high = candidate;
        }
    }
    x
}
