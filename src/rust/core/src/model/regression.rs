//! The optima and the slopes, which enter the tips' true values linearly.
//!
//! Their priors treat the traits alike, once each is divided by its prior's sd. Turning the traits
//! to the axes of their covariance then leaves one small regression an axis.

use super::likelihood::{Branches, Kernel, OrnsteinUhlenbeck, Pruned, Regimes};
use super::{TraitModel, history::History, state::State};
use crate::numerics::lanes::{Lanes, vectorized};
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;
use nalgebra::{Cholesky, DMatrix, DVector, Dyn, SymmetricEigen};

/// The predictors are each state's weight in a tip's expected value, then the covariates.
#[derive(Clone, Debug)]
pub struct Design {
    kernel: OrnsteinUhlenbeck,
    branches: Branches,
    /// Room for one contrast of the predictors and one of the traits.
    contrast: [Rows; 2],
    /// The predictors' sums of products with themselves, and with the whitened residuals.
    products: [Rows; 2],
    /// For the dense kernel, the predictors at the tips and room for their messages.
    tips: Rows,
    means: Rows,
}

impl Design {
    pub fn new(model: &TraitModel) -> Self {
        let (n_optima, count) = (model.n_optima(), model.n_optima() + model.covariates.len());
        let (mut kernel, mut branches) =
            (OrnsteinUhlenbeck::new(model.n_nodes(), count), Branches::new(model, count));
        (0..n_optima).for_each(|state| branches.optima.row_mut(state)[state] = -1.0);
        let mut tips = Rows::zeros(model.n_tips(), count);
        for (index, covariate) in model.covariates.iter().enumerate() {
            covariate
                .values
                .iter()
                .enumerate()
                .for_each(|(tip, &value)| tips.row_mut(tip)[n_optima + index] = value);
        }
        kernel.set_tips(&tips, &model.tips.has_data, &[]);
        let shaped = |rows: usize| [count, model.n_traits()].map(|columns| Rows::zeros(rows, columns));
        Self { kernel, branches, contrast: shaped(1), products: shaped(count), tips, means: Rows::default() }
    }

    /// `pruned` is the likelihood of the true values. None if the covariance is not finite.
    pub fn regress<K: Kernel>(
        &mut self,
        model: &TraitModel,
        tree: &Tree,
        state: &State,
        pruned: Pruned<K>,
        power: f64,
    ) -> Option<Regression> {
        let (count, n_traits) = (self.contrast[0].columns(), model.n_traits());
        let priors = model.pull.as_ref().and_then(|pull| pull.optimum_priors.as_ref());
        let prior = |column: usize| priors.map_or([0.0, 1.0], |priors| priors[column]);
        let offsets =
            DMatrix::from_fn(
                count,
                n_traits,
                |row, column| if row < model.n_optima() { prior(column)[0] } else { 0.0 },
            );
        let present = DMatrix::from_row_iterator(
            count,
            n_traits,
            state.pull.optima.iter().chain(&state.slopes).copied(),
        );
        if K::IS_DENSE {
            // No turn makes these traits independent, so they are one regression.
            let flatten = |matrix: DMatrix<f64>| {
                DMatrix::from_column_slice(count * n_traits, 1, matrix.transpose().as_slice())
            };
            let mut regression = Regression {
                gram: DMatrix::zeros(count * n_traits, count * n_traits),
                crossed: DMatrix::zeros(0, 0),
                precisions: vec![power],
                present: flatten(present - &offsets),
                from_whitened: DMatrix::identity(1, 1),
                to_traits: DMatrix::identity(1, 1),
                offsets: flatten(offsets),
                copies: Some(DVector::from_fn(n_traits, |column, _| prior(column)[1])),
                n_optima: model.n_optima(),
                has_centre: priors.is_none(),
                power,
            };
            self.remeasure(&mut regression, tree, (&state.history, state.regimes()), pruned);
            return Some(regression);
        }
        let mut scaled = state.covariance.factor().into_owned();
        (0..n_traits).for_each(|column| scaled.row_mut(column).unscale_mut(prior(column)[1]));
        let axes = SymmetricEigen::try_new(&scaled * scaled.transpose(), f64::EPSILON, 50 * n_traits)?;
        let [from_traits, to_traits] = [-1, 1].map(|sign| {
            DMatrix::from_fn(n_traits, n_traits, |row, axis| {
                axes.eigenvectors[(row, axis)] * prior(row)[1].powi(sign)
            })
        });
        let mut regression = Regression {
            gram: DMatrix::zeros(count, count),
            crossed: DMatrix::zeros(count, n_traits),
            precisions: axes.eigenvalues.iter().map(|variance| power / variance.max(1e-300)).collect(),
            present: (present - &offsets) * from_traits,
            from_whitened: scaled.transpose() * axes.eigenvectors,
            to_traits: to_traits.transpose(),
            offsets,
            copies: None,
            n_optima: model.n_optima(),
            has_centre: priors.is_none(),
            power,
        };
        self.remeasure(&mut regression, tree, (&state.history, state.regimes()), pruned);
        Some(regression)
    }

    /// For other branches, at the same coefficients and covariance.
    pub fn remeasure<K: Kernel>(
        &mut self,
        regression: &mut Regression,
        tree: &Tree,
        (history, regimes): (&History, Regimes),
        pruned: Pruned<K>,
    ) {
        self.measure(tree, history, regimes, pruned);
        let count = regression.gram.nrows();
        let [gram, residuals] = self
            .products
            .each_ref()
            .map(|rows| DMatrix::from_fn(count, rows.columns(), |row, column| rows.row(row)[column]));
        (regression.crossed, regression.gram) =
            (residuals * &regression.from_whitened + &gram * &regression.present, gram);
    }

    fn measure<K: Kernel>(&mut self, tree: &Tree, history: &History, regimes: Regimes, pruned: Pruned<K>) {
        self.branches.copy_variances(pruned.branches);
        self.branches.find_transitions(history);
        if !regimes.pulls.is_empty() {
            self.branches.set_shifts(tree, history, regimes);
        }
        if let Some(dense) = pruned.kernel.as_dense() {
            return dense.measure_predictors(
                tree,
                (&self.tips, &self.branches),
                &mut self.means,
                &mut self.products,
            );
        }
        self.kernel.prune(tree, &self.branches);
        let Self { kernel, branches, contrast, products, .. } = self;
        products.iter_mut().for_each(|rows| rows.all_lanes_mut().fill(Lanes::ZERO));
        vectorized(
            #[inline(always)]
            || {
                for index in 0..pruned.kernel.n_contrasts(tree) {
                    kernel.contrast(tree, branches, index, contrast[0].lanes_mut(0));
                    pruned.kernel.contrast(tree, pruned.branches, index, contrast[1].lanes_mut(0));
                    // Within a clade of one state, most predictors have no contrast.
                    for (row, &weight) in
                        contrast[0].row(0).iter().enumerate().filter(|&(_, &weight)| weight != 0.0)
                    {
                        for (products, contrast) in products.iter_mut().zip(&*contrast) {
                            products
                                .lanes_mut(row)
                                .iter_mut()
                                .zip(contrast.lanes(0))
                                .for_each(|(sum, &value)| *sum += value * weight);
                        }
                    }
                }
            },
        );
    }
}

/// The conditional posterior of the coefficients. Each method takes the optima's `spread`, which is
/// zero if the states share them.
#[derive(Clone)]
pub struct Regression {
    gram: DMatrix<f64>,
    /// Axis by axis, the products of the predictors with the traits, and the heated precision.
    crossed: DMatrix<f64>,
    precisions: Vec<f64>,
    /// The state's coefficients on those axes, and the ways to and from the axes.
    present: DMatrix<f64>,
    from_whitened: DMatrix<f64>,
    to_traits: DMatrix<f64>,
    offsets: DMatrix<f64>,
    /// If one axis has a copy of each coefficient for each trait, the sds of their priors.
    copies: Option<DVector<f64>>,
    n_optima: usize,
    /// Whether the optima scatter about a centre, and do not each have a prior of their own.
    has_centre: bool,
    power: f64,
}

impl Regression {
    fn n_copies(&self) -> usize {
        self.copies.as_ref().map_or(1, DVector::len)
    }

    /// The coefficients as a matrix times a centre and standard scores, and those numbers' prior
    /// precisions. A standard normal takes over from a flat prior as the likelihood is heated away.
    fn basis(&self, spread: f64) -> (DMatrix<f64>, DVector<f64>) {
        let (count, n_optima) = (self.gram.nrows() / self.n_copies(), self.n_optima);
        let is_score = |column: usize| (1..=n_optima).contains(&column);
        let basis = DMatrix::from_fn(count, count + 1, |row, column| {
            let unit = f64::from(u8::from(row + 1 == column));
            match (row < n_optima, column) {
                (true, 0) => f64::from(u8::from(self.has_centre || spread == 0.0)),
                (true, _) if is_score(column) && self.has_centre => spread * (unit - 1.0 / n_optima as f64),
                (true, _) => spread * unit,
                (false, _) => unit,
            }
        });
        let is_flat = |column: usize| column > n_optima || (column == 0 && self.has_centre && n_optima > 0);
        let precision =
            |column: usize, _| if is_flat(column / self.n_copies()) { 1.0 - self.power } else { 1.0 };
        let basis = match &self.copies {
            Some(sds) => basis.kronecker(&DMatrix::from_diagonal(sds)),
            None => basis,
        };
        (basis, DVector::from_fn((count + 1) * self.n_copies(), precision))
    }

    /// Passes on each axis with the Cholesky factor of its precision and its whitened mean.
    fn each_axis(
        &self,
        spread: f64,
        mut visit: impl FnMut(usize, &Cholesky<f64, Dyn>, &mut DVector<f64>),
    ) -> Option<DMatrix<f64>> {
        let (basis, priors) = self.basis(spread);
        let (gram, crossed) = (basis.tr_mul(&(&self.gram * &basis)), basis.tr_mul(&self.crossed));
        let (mut matrix, mut mean) = (gram.clone(), priors.clone());
        for (axis, &precision) in self.precisions.iter().enumerate() {
            matrix.zip_apply(&gram, |cell, gram| *cell = precision * gram);
            priors.iter().enumerate().for_each(|(index, prior)| matrix[(index, index)] += prior);
            let factor = Cholesky::new(matrix)?;
            mean.zip_apply(&crossed.column(axis), |cell, crossed| *cell = precision * crossed);
            factor.l_dirty().solve_lower_triangular_unchecked_mut(&mut mean);
            visit(axis, &factor, &mut mean);
            matrix = factor.unpack_dirty();
        }
        Some(basis)
    }

    /// The log likelihood with the coefficients integrated out, less that at the state's own.
    pub fn log_evidence(&self, spread: f64) -> f64 {
        let fits = (&self.gram * &self.present * 0.5 - &self.crossed).component_mul(&self.present);
        let mut total: f64 =
            fits.column_iter().zip(&self.precisions).map(|(fit, precision)| precision * fit.sum()).sum();
        let done = self.each_axis(spread, |_, factor, mean| {
            total += 0.5 * (mean.norm_squared() - factor.ln_determinant())
        });
        done.map_or(f64::NAN, |_| total)
    }

    /// The optima and then the slopes, each trait by trait.
    pub fn draw(&self, spread: f64, rng: &mut Rng) -> Option<Vec<f64>> {
        let mut scores = DMatrix::zeros(self.gram.nrows() + self.n_copies(), self.precisions.len());
        let basis = self.each_axis(spread, |axis, factor, mean| {
            mean.iter_mut().for_each(|mean| *mean += rng.normal());
            factor.l_dirty().tr_solve_lower_triangular_unchecked_mut(mean);
            scores.set_column(axis, mean);
        })?;
        let coefficients = (basis * scores * &self.to_traits + &self.offsets).transpose();
        coefficients.iter().all(|value| value.is_finite()).then(|| coefficients.as_slice().to_vec())
    }
}
