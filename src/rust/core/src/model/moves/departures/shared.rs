//! Coordinates for the shared covariance times the background mean.
//!
//! Its Cholesky factor is a reference factor, times a triangular matrix of unit diagonal, times a
//! diagonal one. The coordinates are the logs of that diagonal, then the triangle column by column.

use crate::model::TraitModel;
use nalgebra::DMatrix;

pub struct SharedCoordinates<'a> {
    pub model: &'a TraitModel,
    pub reference: DMatrix<f64>,
    /// The background mean that goes with a factor whose covariance has a mean variance of 1.
    pub mean: f64,
    /// A mean against its bound stays there. The factor's size is then idle, with a normal prior.
    pub holds_mean: bool,
}

pub fn count(model: &TraitModel) -> usize {
    model.n_traits() + triangle(model).count()
}

fn triangle(model: &TraitModel) -> impl Iterator<Item = (usize, usize)> + use<> {
    let size = if model.structure.correlated { model.n_traits() } else { 0 };
    (0..size).flat_map(move |column| (column + 1..size).map(move |row| (row, column)))
}

fn mean_variance(factor: &DMatrix<f64>) -> f64 {
    factor.norm_squared() / factor.nrows() as f64
}

impl SharedCoordinates<'_> {
    fn idle_precision(&self) -> f64 {
        0.5 * self.model.n_contrasts()
    }

    /// `normal` is a fresh standard normal draw.
    pub fn standardise(&self, mut factor: DMatrix<f64>, normal: f64, out: &mut [f64]) {
        if self.holds_mean {
            factor *= (0.5 * normal / self.idle_precision().sqrt()).exp();
        }
        self.reference.solve_lower_triangular_unchecked_mut(&mut factor);
        let logs = (0..factor.nrows()).map(|column| factor[(column, column)].ln());
        let cells =
            triangle(self.model).map(|(row, column)| factor[(row, column)] / factor[(column, column)]);
        out.iter_mut().zip(logs.chain(cells)).for_each(|(out, value)| *out = value);
    }

    fn relative(&self, coordinates: &[f64]) -> DMatrix<f64> {
        let (logs, cells) = coordinates.split_at(self.model.n_traits());
        let mut relative = DMatrix::identity(logs.len(), logs.len());
        triangle(self.model).zip(cells).for_each(|(cell, &value)| relative[cell] = value);
        relative.column_iter_mut().zip(logs).for_each(|(mut column, log)| column *= log.exp());
        relative
    }

    /// The factor that the traits see, beside the branches' variances as they were, and the new mean.
    pub fn place(&self, coordinates: &[f64]) -> (DMatrix<f64>, f64) {
        let factor = &self.reference * self.relative(coordinates);
        let size = mean_variance(&factor);
        if self.holds_mean { (factor / size.sqrt(), self.mean) } else { (factor, self.mean * size) }
    }

    /// Takes the likelihood's derivative in the factor that it saw, and returns the log prior.
    pub fn differentiate(&self, coordinates: &[f64], mut by_factor: DMatrix<f64>, out: &mut [f64]) -> f64 {
        let (model, relative) = (self.model, self.relative(coordinates));
        let (factor, n_traits) = (&self.reference * &relative, model.n_traits() as f64);
        let (size, total) = (mean_variance(&factor), factor.norm_squared());
        let (mut log_prior, by_log_size) = if self.holds_mean {
            by_factor = (&by_factor - &factor * (by_factor.dot(&factor) / total)) / size.sqrt();
            (-0.5 * self.idle_precision() * size.ln().powi(2), -self.idle_precision() * size.ln())
        } else {
            model.mean_prior(self.mean * size)
        };
        let (on_rates, on_correlations) =
            (model.priors.trait_concentration, model.priors.correlation_concentration);
        let on_variance = on_rates
            - if model.structure.correlated { on_correlations + 0.5 * (n_traits - 1.0) } else { 0.0 };
        log_prior -= n_traits * on_rates * total.ln();
        for (row, mut by_row) in factor.row_iter().zip(by_factor.row_iter_mut()) {
            let variance = row.norm_squared();
            log_prior += on_variance * variance.ln();
            by_row += row * (2.0 * (on_variance / variance + (by_log_size - n_traits * on_rates) / total));
        }
        let by_relative = self.reference.tr_mul(&by_factor);
        let (by_logs, by_cells) = out.split_at_mut(model.n_traits());
        for (column, by_log) in by_logs.iter_mut().enumerate() {
            // From the determinant in the LKJ density, and from the Jacobian.
            let power = if model.structure.correlated {
                2.0 * (on_correlations - 1.0 + n_traits - column as f64)
            } else {
                0.0
            };
            log_prior += power * coordinates[column];
            *by_log = power + by_relative.column(column).dot(&relative.column(column));
        }
        for (by, (row, column)) in by_cells.iter_mut().zip(triangle(model)) {
            *by = by_relative[(row, column)] * relative[(column, column)];
        }
        log_prior
    }
}
