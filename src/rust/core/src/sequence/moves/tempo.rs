//! Moves of the clock, the birth-death rates and the root.

use super::{Move, Mover, Proposal, TraitsOnTree};
use crate::numerics::{Draw, steps::slice_sample};
use crate::sequence::{State, prior::Tempo};

impl<P: TraitsOnTree> Mover<'_, P> {
    pub(super) fn move_whole_tree(&mut self) {
        for _ in 0..2 {
            self.trade_ages_for_clock();
            if self.model.prior.relaxed_clock {
                self.scale_clock_sd();
            }
            if !self.model.prior.root_age.is_fixed() {
                self.move_root_age();
                self.scale_time();
            }
        }
    }

    /// Redraws the shared parameters given the genealogy.
    pub(super) fn update_tempo(&mut self) {
        if !self.tuning.allows(Move::Tempo) {
            return;
        }
        let State { genealogy, tempo, .. } = &mut *self.state;
        let (prior, tree, rng) = (&self.model.prior, &genealogy.tree, &mut *self.rng);
        let mut redraw =
            |field: fn(&mut Tempo) -> &mut f64, width: f64, log_likelihood: &dyn Fn(&Tempo) -> f64| {
                let mut trial = *tempo;
                let log_value = slice_sample(field(tempo).ln(), width, rng, |log_value| {
                    *field(&mut trial) = log_value.exp();
                    prior.of_tempo(&trial) + log_likelihood(&trial)
                });
                *field(tempo) = log_value.exp();
            };
        if prior.relaxed_clock {
            let log_rates =
                || genealogy.branches().map(|node| (genealogy.distances[node] / tree.lengths[node]).ln());
            let n = tree.root() as f64;
            let mean = log_rates().sum::<f64>() / n;
            let variance = log_rates().map(|log_rate| (log_rate - mean).powi(2)).sum::<f64>() / n;
            let of_rates = |tempo: &Tempo| {
                let squares = variance + (mean - tempo.log_median_rate()).powi(2);
                -n * (tempo.clock_sd.ln() + 0.5 * squares / tempo.clock_sd.powi(2))
            };
            redraw(|tempo| &mut tempo.clock_mean, 1.0, &of_rates);
            redraw(|tempo| &mut tempo.clock_sd, 1.0, &of_rates);
        }
        let of_ages = |tempo: &Tempo| {
            let inner: f64 =
                genealogy.ages[tree.n_tips()..tree.root()].iter().map(|&age| prior.of_age(tempo, age)).sum();
            inner + prior.of_root_age(tempo, genealogy.root_age(), tree.n_tips())
        };
        redraw(|tempo| &mut tempo.diversification, 2.0, &of_ages);
        redraw(|tempo| &mut tempo.extinction, 2.0, &of_ages);
    }

    /// Saves every node, and returns the root and the shared parameters.
    pub(super) fn save_all(&mut self) -> (usize, Tempo) {
        let root = self.state.genealogy.tree.root();
        self.work.edit.save(&self.state.genealogy, 0..=root);
        (root, self.state.tempo)
    }

    /// Older nodes under a slower clock explain all but the root's two branches equally well.
    fn trade_ages_for_clock(&mut self) {
        let step = 0.05 * self.offset(Move::AgesAgainstClock);
        let (root, old) = self.save_all();
        let State { genealogy, tempo, .. } = &mut *self.state;
        let n_tips = genealogy.tree.n_tips();
        genealogy.ages[n_tips..root].iter_mut().for_each(|age| *age *= step.exp());
        tempo.clock_mean /= step.exp();
        self.work.edit.finish(genealogy);
        for child in self.state.genealogy.tree.children(root) {
            let saved = self.work.edit.nodes[child];
            let expected = self.state.tempo.clock_mean * self.state.genealogy.tree.lengths[child];
            self.state.genealogy.distances[child] =
                self.rescaled(saved.distance, old.clock_mean * saved.length, expected);
        }
        let log_hastings = (root - n_tips) as f64 * step;
        self.decide(Proposal {
            old_tempo: Some(old),
            ..Proposal::new(Move::AgesAgainstClock, root, log_hastings)
        });
    }

    /// Changes the unit of time, which the sequences cannot see.
    fn scale_time(&mut self) {
        let step = self.model.prior.root_age.log_sd * self.offset(Move::TimeScale);
        let (root, old) = self.save_all();
        let State { genealogy, tempo, .. } = &mut *self.state;
        genealogy.ages.iter_mut().for_each(|age| *age *= step.exp());
        for rate in [&mut tempo.clock_mean, &mut tempo.diversification, &mut tempo.extinction] {
            *rate /= step.exp();
        }
        self.work.edit.finish(genealogy);
        let log_hastings = (genealogy.tree.n_tips() - 1) as f64 * step;
        self.decide(Proposal { old_tempo: Some(old), ..Proposal::new(Move::TimeScale, root, log_hastings) });
    }

    fn move_root_age(&mut self) {
        let step = 0.3 * self.offset(Move::RootAge);
        let genealogy = &mut self.state.genealogy;
        let root = genealogy.tree.root();
        self.work.edit.save(genealogy, genealogy.tree.children(root).into_iter().chain([root]));
        let floor = genealogy.floor(root);
        genealogy.ages[root] = floor + (genealogy.ages[root] - floor) * step.exp();
        self.rescale_distances();
        self.decide(Proposal::new(Move::RootAge, root, step));
    }

    /// The likelihood sees only the sum of the distances at the root.
    pub(super) fn slide_root(&mut self) {
        let step = self.state.tempo.clock_sd * self.offset(Move::RootSlide);
        let genealogy = &mut self.state.genealogy;
        let root = genealogy.tree.root();
        let [left, right] = genealogy.tree.children(root);
        self.work.edit.save(genealogy, [left, right]);
        let distances = &mut genealogy.distances;
        let odds = distances[left] / distances[right] * step.exp();
        distances[right] = (distances[left] + distances[right]) / (1.0 + odds);
        distances[left] = distances[right] * odds;
        self.decide(Proposal::new(Move::RootSlide, root, 0.0));
    }

    /// Spreads the log rates with their sd, each as far as the sequences leave it free to go.
    /// Given the rates alone, the sd would stick wherever most branches are short.
    fn scale_clock_sd(&mut self) {
        let spread = if self.rng.coin() { 0.1 } else { 0.3 };
        let step = spread * self.offset(Move::ClockSd);
        let (root, old) = self.save_all();
        let centre = old.log_median_rate();
        let (median, sd) = (centre.exp(), old.clock_sd * step.exp());
        self.state.tempo = Tempo { clock_sd: sd, clock_mean: (centre + 0.5 * sd * sd).exp(), ..old };
        let mut log_hastings = 0.0;
        for saved in &self.work.edit.nodes[..root] {
            let log_factor = step * self.pliancy(median * saved.length, old.clock_sd * sd);
            let deviation = (saved.distance / saved.length).ln() - centre;
            self.state.genealogy.distances[saved.number] *= (deviation * log_factor.exp_m1()).exp();
            log_hastings += log_factor;
        }
        self.decide(Proposal { old_tempo: Some(old), ..Proposal::new(Move::ClockSd, root, log_hastings) });
    }
}
