//! Drawing the tips' uncertain values.
//!
//! Given the other traits, what is left of one trait after regression on them is a Brownian
//! motion of its own, so all its uncertain cells are drawn together and exactly.

use super::observations::combine;
use super::{Cell, Specimens, UncertainTrait};
use crate::model::brownian::{Ancestors, Messages, VAGUE};
use crate::model::sampler::Sampler;
use crate::numerics::{steps::slice_sample, Draw, Rng};

impl UncertainTrait {
    /// What is known of a cell apart from the tree.
    fn evidence(&self, cell: &Cell, specimen_variance: f64, power: f64) -> (f64, f64) {
        let fallback =
            (0.0, if power < 1.0 { self.fallback_sd.powi(2) / (1.0 - power) } else { f64::INFINITY });
        combine(&cell.observations, specimen_variance).unwrap_or(fallback)
    }

    /// Under a log-uniform prior.
    fn update_specimen_variance(
        &self,
        specimens: Specimens,
        values: &[f64],
        variance: f64,
        bounds: [f64; 2],
        rng: &mut Rng,
    ) -> f64 {
        let (mut squares, mut count) = (specimens.squares, specimens.freedom);
        for (cell, value) in self.cells.iter().zip(values) {
            for observation in cell.observations.iter().filter(|observation| observation.specimen_share > 0.0)
            {
                squares += (observation.value - value).powi(2) / observation.specimen_share;
                count += 1.0;
            }
        }
        let [low, high] = bounds.map(f64::ln);
        let log_density = |log: f64| {
            if log < low || log > high {
                f64::NEG_INFINITY
            } else {
                -0.5 * (count * log + squares * (-log).exp())
            }
        };
        slice_sample(variance.ln().clamp(low, high), 5.0 / count.sqrt(), rng, log_density).exp()
    }
}

impl Sampler<'_> {
    pub fn update_latent_values(&mut self) {
        for (index, each) in self.model.tips.uncertain.iter().enumerate() {
            if self.sweep.power > 0.0 {
                self.impute(index, each);
            } else {
                self.impute_without_tree(index, each);
            }
            if let Some(specimens) = each.specimens {
                let (latent, bounds) = (&mut self.state.latent, self.model.priors.specimen_variance);
                let variance = &mut latent.specimen_variances[index];
                *variance = each.update_specimen_variance(
                    specimens,
                    &latent.values[index],
                    *variance,
                    bounds,
                    self.sweep.rng,
                );
            }
        }
    }

    fn impute_without_tree(&mut self, index: usize, each: &UncertainTrait) {
        for (place, cell) in each.cells.iter().enumerate() {
            let (mean, variance) = each.evidence(cell, self.state.latent.specimen_variances[index], 0.0);
            let change =
                mean + variance.sqrt() * self.sweep.rng.normal() - self.state.latent.values[index][place];
            self.change_cell(index, place, change);
        }
    }

    fn impute(&mut self, index: usize, each: &UncertainTrait) {
        let (work, latent, n_nodes) = (&mut *self.work, &self.state.latent, self.tree.n_nodes());
        let (mut residuals, mut ancestors) =
            work.single.take().unwrap_or_else(|| (Messages::new(n_nodes, 1), Ancestors::new(n_nodes, 1)));
        let direction = work.whitening.directions.row(each.column);
        let precision: f64 = direction.iter().map(|part| part * part).sum();
        let residual = |tip: usize| {
            direction.iter().zip(work.messages.means.row(tip)).map(|(a, b)| a * b).sum::<f64>() / precision
        };
        for tip in 0..self.tree.n_tips() {
            (residuals.means.row_mut(tip)[0], residuals.variances[tip]) =
                (residual(tip), work.messages.variances[tip]);
        }
        // Variances are counted in units of the residual's own heated rate.
        let heated_precision = self.sweep.power * precision;
        for (cell, value) in each.cells.iter().zip(&latent.values[index]) {
            let (mean, variance) = each.evidence(cell, latent.specimen_variances[index], self.sweep.power);
            residuals.means.row_mut(cell.tip)[0] += mean - value;
            residuals.variances[cell.tip] = (variance * heated_precision).min(VAGUE);
        }
        residuals.prune(self.tree, &work.branches.variances);
        ancestors.draw(
            self.tree,
            &residuals,
            &work.branches.variances,
            heated_precision.sqrt().recip(),
            self.sweep.rng,
        );
        for cell in &each.cells {
            ancestors.values.row_mut(cell.tip)[0] -= residual(cell.tip);
        }
        for (place, cell) in each.cells.iter().enumerate() {
            self.change_cell(index, place, ancestors.values.row(cell.tip)[0]);
        }
        self.work.single = Some((residuals, ancestors));
    }

    fn change_cell(&mut self, index: usize, place: usize, change: f64) {
        let (work, each) = (&mut *self.work, &self.model.tips.uncertain[index]);
        self.state.latent.values[index][place] += change;
        let whitened = work.messages.means.lanes_mut(each.cells[place].tip).iter_mut();
        whitened
            .zip(work.whitening.directions.lanes(each.column))
            .for_each(|(value, &direction)| *value += direction * change);
        (work.contrasts, work.messages_are_current) = (None, false);
    }
}
