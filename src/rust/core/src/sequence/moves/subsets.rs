//! Moves of the substitution parameters and the subsets' rates.
//!
//! The subsets' rates have a fixed mean. While they are updated, each is free to move alone, as if
//! the distances and the clock made up the difference; those are scaled once, at the end.

use super::{Move, Mover, TraitsOnTree};
use crate::numerics::{Draw, Rng, lanes::Lanes, log_gamma, steps::StepSize};
use crate::sequence::State;
use crate::sequence::substitution::{
    LOG_SHAPE_SD, Matrix, Process, RATE, SHAPE, SiteRates, Step, Substitution,
};

const LEARNED_STEPS: usize = 2;
const TIE_STEPS: usize = 2;
const SWEEPS_PER_SHAPE_JUMP: usize = 8;

impl<P: TraitsOnTree> Mover<'_, P> {
    pub(super) fn update_subsets(&mut self) {
        self.work.likelihood.begin_processes(&self.model.subsets, &self.state.genealogy);
        let log_distance = self.state.genealogy.distances.iter().sum::<f64>().ln();
        for subset in 0..self.model.subsets.len() {
            let form = &self.model.forms[subset];
            // Steps in one parameter find the scale of a posterior, and the way out of its tails.
            let slots = form.slots();
            let averaged = form.matrix == Matrix::Averaged;
            let n_steps = if self.warming_up { 6 } else { 1 + 2 * usize::from(averaged) };
            for turn in 0..n_steps {
                self.move_parameter(subset, slots[(self.number as usize * n_steps + turn) % slots.len()]);
            }
            for _ in 0..LEARNED_STEPS {
                self.move_subset(subset, log_distance);
            }
            if form.site_rates == SiteRates::Quadrature && self.rng.index(SWEEPS_PER_SHAPE_JUMP) == 0 {
                self.jump_in_shape(subset);
            }
            if averaged {
                (0..TIE_STEPS).for_each(|_| self.tie_or_untie(subset));
            }
        }
        self.restore_mean_rate();
    }

    fn move_parameter(&mut self, subset: usize, slot: usize) {
        let mut stride = self.tuning.subsets[subset].strides[slot].clone();
        let mut step = Step::default();
        step[slot] = stride.offset(self.rng);
        self.take_step(Move::Parameter, subset, &step, 0.0, &mut stride);
        self.tuning.subsets[subset].strides[slot] = stride;
    }

    fn move_subset(&mut self, subset: usize, log_distance: f64) {
        let learned = &mut self.tuning.subsets[subset].learned;
        let mut position = self.state.subsets[subset].coordinates();
        // The sequences know the subset's total distance, not its rate.
        position[RATE] += log_distance;
        if self.warming_up {
            learned.learn(&position);
        }
        let (step, log_hastings) = learned.propose(&position, self.rng);
        let mut stride = learned.stride.clone();
        self.take_step(Move::Subset, subset, &step, log_hastings, &mut stride);
        self.tuning.subsets[subset].learned.stride = stride;
    }

    /// At a tiny shape the quadrature puts nearly every site in one category, which mimics a large
    /// shape at another rate and can trap a chain. This draws the shape from its prior, and keeps
    /// the rate of a typical site roughly as it is.
    fn jump_in_shape(&mut self, subset: usize) {
        let log_shapes = [self.state.subsets[subset].shape.ln(), LOG_SHAPE_SD * self.rng.normal()];
        let [old, new] = log_shapes.map(|log_shape| {
            let (rates, weights) = SiteRates::Quadrature.categories(log_shape.exp());
            (Lanes(rates.0.map(f64::ln)) * weights).sum()
        });
        let mut step = Step::default();
        (step[SHAPE], step[RATE]) = (log_shapes[1] - log_shapes[0], old - new + 0.1 * self.rng.normal());
        let log_hastings = 0.5 * (log_shapes[1].powi(2) - log_shapes[0].powi(2)) / LOG_SHAPE_SD.powi(2);
        self.take_step(Move::Parameter, subset, &step, log_hastings, &mut StepSize::new(1.0));
    }

    fn take_step(
        &mut self,
        kind: Move,
        subset: usize,
        step: &Step,
        log_hastings: f64,
        stride: &mut StepSize,
    ) {
        let (form, old) = (&self.model.forms[subset], &self.state.subsets[subset]);
        let new = old.moved(step);
        let old_mean = self.mean_rate();
        let new_mean = old_mean + self.model.rate_weights[subset] * (new.rate - old.rate);
        let of_rates = step[RATE] - self.state.subsets.len() as f64 * (new_mean / old_mean).ln();
        let log_ratio = if self.model.prior.allows_clock_mean(self.state.tempo.clock_mean * new_mean) {
            self.tuning.hastings(log_hastings + of_rates) + form.log_prior(&new) - form.log_prior(old)
        } else {
            f64::NEG_INFINITY
        };
        self.try_parameters(kind, subset, new, log_ratio, stride);
    }

    fn tie_or_untie(&mut self, subset: usize) {
        let (new, log_ratio) = retied(&self.state.subsets[subset], self.rng);
        let mut stride = self.tuning.stride(Move::Tie).clone();
        self.try_parameters(Move::Tie, subset, new, self.tuning.hastings(log_ratio), &mut stride);
        *self.tuning.stride(Move::Tie) = stride;
    }

    fn try_parameters(
        &mut self,
        kind: Move,
        subset: usize,
        new: Substitution,
        log_ratio: f64,
        stride: &mut StepSize,
    ) {
        let mut decide = |log_ratio| stride.decide(log_ratio, self.warming_up, self.rng);
        if !(log_ratio.is_finite() && self.tuning.allows(kind)) {
            decide(f64::NEG_INFINITY);
            return;
        }
        let process = Process::new(&new, self.model.forms[subset].site_rates);
        let accepts = |change: f64| decide(log_ratio + self.power * change);
        if self.work.likelihood.try_process(
            &self.model.subsets,
            &self.state.genealogy,
            subset,
            process,
            accepts,
        ) {
            self.state.subsets[subset] = new;
        }
    }

    fn mean_rate(&self) -> f64 {
        self.model.mean_rate(&self.state.subsets)
    }

    fn restore_mean_rate(&mut self) {
        let mean = self.mean_rate();
        let State { genealogy, tempo, subsets } = &mut *self.state;
        subsets.iter_mut().for_each(|subset| subset.rate /= mean);
        tempo.clock_mean *= mean;
        for (distance, length) in genealogy.distances.iter_mut().zip(&genealogy.tree.lengths) {
            *distance =
                if self.model.prior.relaxed_clock { *distance * mean } else { length * tempo.clock_mean };
        }
        self.work.likelihood.reset(&self.model.subsets, genealogy, self.model.processes(subsets));
    }
}

/// A reversible jump that picks two exchange rates, and merges their groups or splits their group
/// between them (Huelsenbeck, Larget & Alfaro 2004). Returns all of the log ratio but the likelihood.
fn retied(old: &Substitution, rng: &mut Rng) -> (Substitution, f64) {
    let one = rng.index(6);
    let other = (one + 1 + rng.index(5)) % 6;
    let splits = old.groups[one] == old.groups[other];
    let mut sides = [Vec::new(), Vec::new()];
    for pair in
        (0..6).filter(|&pair| old.groups[pair] == old.groups[one] || old.groups[pair] == old.groups[other])
    {
        let is_free = splits && pair != one && pair != other;
        let with_other =
            if is_free { rng.coin() } else { pair != one && old.groups[pair] == old.groups[other] };
        sides[usize::from(with_other)].push(pair);
    }
    let sizes = sides.each_ref().map(|side| side.len() as f64);
    let masses = sides.each_ref().map(|side| side.iter().map(|&pair| old.exchange[pair]).sum::<f64>());
    let (size, mass) = (sizes[0] + sizes[1], masses[0] + masses[1]);
    let concentration = [1.0, 4.0, 16.0][rng.index(3)];
    let [a, b] = sizes.map(|size| size * concentration);
    let parts = if splits { [rng.gamma(a), rng.gamma(b)] } else { masses };
    let shares = parts.map(|part| part / (parts[0] + parts[1]));

    let mut new = *old;
    for (side, pairs) in sides.iter().enumerate() {
        for &pair in pairs {
            new.groups[pair] = if splits { pairs[0] } else { sides[0][0].min(sides[1][0]) } as u8;
            new.exchange[pair] = if splits { mass * shares[side] / sizes[side] } else { mass / size };
        }
    }
    // The groups' masses have a flat Dirichlet prior, whose density is a factorial.
    let fewer_groups = old.leaders().count().min(new.leaders().count()) as f64;
    let log_beta = (a - 1.0) * shares[0].ln() + (b - 1.0) * shares[1].ln() + log_gamma(a + b)
        - log_gamma(a)
        - log_gamma(b);
    let of_split = (fewer_groups * mass * (size - 2.0).exp2()).ln() - log_beta;
    (new, if splits { of_split } else { -of_split })
}
