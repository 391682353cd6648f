//! The covariance that a departure gives, and its derivatives.
//!
//! The departure fills a symmetric matrix `H` of trace zero. With rates by trait `H` is diagonal,
//! and each trait's variance is multiplied by the exponential of its cell. Otherwise the covariance
//! is `L (I + H/8)^8 L'`, where `L L'` is the shared one. That is close to the matrix exponential at
//! a fraction of its cost, and like it, it gives a prior that no order or rotation of the traits changes.

use super::{DepartureModel, helmert};
use crate::numerics::elementary::exp;
use crate::numerics::lanes::{Lanes, dot_lanes};
use crate::numerics::matrices::{
    add_scaled, cells, cells_mut, combine_rows, multiply, parts, place, symmetrise, width_of,
};
use crate::numerics::rows::Rows;
use crate::sized;
use nalgebra::{DMatrix, DMatrixView};
use std::f64::consts::FRAC_1_SQRT_2;

#[derive(Clone, Debug, Default)]
pub struct CovarianceMap {
    size: usize,
    changes_correlations: bool,
    /// Makes the spread of a departure that of the eigenvalues of `H`, whatever the number of traits.
    scale: f64,
    /// What each of a departure's first numbers adds to the diagonal of `H`.
    directions: Rows,
    factor: Rows,
    transposed: Rows,
    shared: Rows,
    /// Summed since the factor was set: in the factor's transpose or, with rates by trait, in the
    /// shared covariance.
    derivative: Rows,
    scratch: Vec<Lanes>,
}

impl CovarianceMap {
    pub fn new(model: &DepartureModel) -> Self {
        let size = model.n_traits;
        let square = Rows::zeros(size, size);
        let mut map = Self {
            size,
            changes_correlations: model.changes_correlations,
            scale: ((size - 1) as f64 / model.dimensions() as f64).sqrt(),
            directions: Rows::default(),
            factor: square.clone(),
            transposed: square.clone(),
            shared: square.clone(),
            derivative: square,
            scratch: vec![Lanes::ZERO; (6 * size + 1) * width_of(size)],
        };
        map.set_directions(&helmert(size));
        map
    }

    /// Any rotation of [`helmert`]'s rows.
    pub fn set_directions(&mut self, directions: &DMatrix<f64>) {
        self.directions = Rows::from_values((directions.transpose() * self.scale).as_slice(), self.size);
    }

    /// The Cholesky factor of the shared covariance.
    pub fn set_factor(&mut self, factor: DMatrixView<f64>) {
        for row in 0..self.size {
            for column in 0..self.size {
                self.factor.row_mut(row)[column] = factor[(row, column)];
                self.transposed.row_mut(column)[row] = factor[(row, column)];
            }
        }
        multiply::<false>(
            self.size,
            self.factor.all_lanes(),
            self.transposed.all_lanes(),
            self.shared.all_lanes_mut(),
        );
        self.derivative.all_lanes_mut().fill(Lanes::ZERO);
    }

    pub fn matrix(&mut self, departure: &[f64]) -> DMatrix<f64> {
        let mut rows = Rows::zeros(self.size, self.size);
        self.evaluate(departure, rows.all_lanes_mut());
        DMatrix::from_fn(self.size, self.size, |row, column| rows.row(row)[column])
    }

    /// Leaves in the scratch the factors on the traits' sds or else `I + H/8`, its square, its
    /// fourth power, and that times the factor's transpose.
    #[inline(always)]
    fn expand(&mut self, size: usize, departure: &[f64]) {
        let [diagonal, base, second, fourth, root] =
            parts(size, &mut self.scratch, [1, size, size, size, size]);
        let (contrasts, pairs) = departure.split_at(size - 1);
        combine_rows(size - 1, self.directions.all_lanes(), |row| contrasts[row], diagonal);
        if !self.changes_correlations {
            cells_mut(diagonal).iter_mut().for_each(|cell| *cell = exp(0.5 * *cell));
            return;
        }
        let (out, pairs) = (cells_mut(base), &pairs[..size * (size - 1) / 2]);
        for row in 0..size {
            out[place(size, row, row)] = 1.0 + 0.125 * cells(diagonal)[row];
            for column in 0..row {
                let cell = 0.125 * FRAC_1_SQRT_2 * self.scale * pairs[row * (row - 1) / 2 + column];
                (out[place(size, row, column)], out[place(size, column, row)]) = (cell, cell);
            }
        }
        multiply::<false>(size, base, base, second);
        multiply::<false>(size, second, second, fourth);
        multiply::<false>(size, fourth, self.transposed.all_lanes(), root);
    }

    pub fn evaluate(&mut self, departure: &[f64], out: &mut [Lanes]) {
        let size = self.size;
        sized!(size => {
            self.expand(size, departure);
            let ([sds, _, root], width) = (parts(size, &mut self.scratch, [1, 3 * size, size]), width_of(size));
            if self.changes_correlations {
                return multiply::<true>(size, root, root, out);
            }
            let (out, shared) = (&mut out[..size * width], &self.shared.all_lanes()[..size * width]);
            for cell in 0..size * width {
                out[cell] = shared[cell] * sds[cell % width] * cells(sds)[cell / width];
            }
        })
    }

    /// Turns the derivative in the covariance at `departure` into that in the departure, and adds
    /// to that in the factor.
    pub fn differentiate(&mut self, departure: &[f64], by_covariance: &[Lanes], out: &mut [f64]) {
        let size = self.size;
        sized!(size => {
            self.expand(size, departure);
            let (width, derivative) = (width_of(size), &mut self.derivative.all_lanes_mut()[..size * width_of(size)]);
            let [diagonal, base, second, fourth, root, first, other] =
                parts(size, &mut self.scratch, [1, size, size, size, size, size, size]);
            let (by_contrasts, by_pairs) = out.split_at_mut(size - 1);
            if self.changes_correlations {
                multiply::<false>(size, root, by_covariance, first);
                multiply::<false>(size, fourth, first, other);
                add_scaled(derivative, other, 2.0);
                multiply::<false>(size, first, self.factor.all_lanes(), other);
                for power in [second, base] {
                    symmetrise(size, other, first);
                    multiply::<false>(size, power, first, other);
                }
                let by_base = |row: usize, column: usize| cells(other)[place(size, row, column)];
                for row in 0..size {
                    cells_mut(diagonal)[row] = 0.25 * by_base(row, row);
                    for column in 0..row {
                        by_pairs[row * (row - 1) / 2 + column] =
                            0.25 * FRAC_1_SQRT_2 * self.scale * (by_base(row, column) + by_base(column, row));
                    }
                }
            } else {
                let (shared, by_covariance) = (&self.shared.all_lanes()[..size * width], &by_covariance[..size * width]);
                first[..width].fill(Lanes::ZERO);
                for cell in 0..size * width {
                    let by_shared = by_covariance[cell] * diagonal[cell % width] * cells(diagonal)[cell / width];
                    derivative[cell] += by_shared;
                    first[cell % width] += by_shared * shared[cell];
                }
                diagonal.copy_from_slice(&first[..width]);
            }
            for (by, direction) in by_contrasts.iter_mut().zip(self.directions.all_lanes().chunks_exact(width)) {
                *by = dot_lanes(direction, diagonal);
            }
        })
    }

    pub fn by_factor(&self) -> DMatrix<f64> {
        let [derivative, factor] = [&self.derivative, &self.transposed]
            .map(|rows| DMatrix::from_fn(self.size, self.size, |row, column| rows.row(column)[row]));
        if self.changes_correlations { derivative } else { derivative * factor * 2.0 }
    }

    /// What one contrast says of a departure's first numbers, for these correlations.
    pub fn information(model: &DepartureModel, covariance: &DMatrix<f64>) -> DMatrix<f64> {
        let size = model.n_traits;
        let Some(precision) = covariance.clone().try_inverse().filter(|_| !model.changes_correlations) else {
            return DMatrix::identity(size - 1, size - 1)
                * (0.5 * (size - 1) as f64 / model.dimensions() as f64);
        };
        let by_trait = (covariance.component_mul(&precision) + DMatrix::identity(size, size)) * 0.25;
        helmert(size) * by_trait * helmert(size).transpose()
    }
}
