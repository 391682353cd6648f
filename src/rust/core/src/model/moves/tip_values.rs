//! Drawing the tips' uncertain values.
//!
//! Given the other traits, what is left of one trait after regression on them is a process of its
//! own. All its uncertain cells are drawn together and exactly. With noise, the moves of a
//! [`Residual`] come first.

use super::residual::{NoiseGrid, Residual};
use super::{Chain, Move};
use crate::model::covariance::Covariance;
use crate::model::likelihood::{Ancestors, Branches, Kernel, Message, OrnsteinUhlenbeck, VAGUE};
use crate::model::state::State;
use crate::model::tips::observations::combine;
use crate::model::tips::{Cell, Specimens, UncertainTrait};
use crate::model::TraitModel;
use crate::numerics::elementary::{dot, sum};
use crate::numerics::lanes::{dot_lanes, Lanes, LANES};
use crate::numerics::steps::{slice_sample, StepSize};
use crate::numerics::{rows::Rows, Draw, Rng};
use crate::run::Sweep;
use crate::tree::Tree;
use crate::vectorized;
use nalgebra::{DMatrix, Matrix4, Vector3};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TipValues {
    /// For each trait's noise, with its rate as it is and giving way.
    steps: Vec<[StepSize; 2]>,
    #[serde(skip)]
    buffers: Option<Box<Buffers>>,
}

#[derive(Clone, Debug)]
struct Buffers {
    kernel: OrnsteinUhlenbeck,
    branches: Branches,
    ancestors: Ancestors,
    tips: Vec<Tip>,
    /// The whitened tips and optima, then what a unit of each trait adds to a whitened row.
    whitened: Rows,
    /// Each of those rows' residual, then three predictors: random mixtures of the other traits.
    projections: Vec<Lanes>,
    /// What takes those four from a row.
    directions: Rows,
}

/// One trait at one tip.
#[derive(Clone, Copy, Debug, Default)]
struct Tip {
    /// Its true value, and the change that is drawn.
    value: f64,
    change: f64,
    /// What the observations say of its value with noise.
    mean: f64,
    variance: f64,
}

impl Move for TipValues {
    fn new(model: &TraitModel) -> Option<Self> {
        let steps = vec![[(); 2].map(|_| StepSize::aiming_at(0.45, 0.3, 3.0)); model.n_traits()];
        (model.structure.noise || !model.tips.uncertain.is_empty()).then_some(Self { steps, buffers: None })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        chain.likelihood.condition_on_true_values(chain.sweep.rng);
        let (model, (state, branches, whitening, tips)) = (chain.model, chain.likelihood.tips_mut());
        let buffers = self.buffers.get_or_insert_with(|| Box::new(Buffers::new(model)));
        buffers.branches.copy_variances(branches);
        buffers.branches.find_transitions(&state.history);
        let optima = (0..model.n_optima()).map(|each| branches.optima.lanes(each));
        let rows = [tips.all_lanes()]
            .into_iter()
            .chain(optima)
            .chain((0..model.n_traits()).map(|column| whitening.direction(column)));
        buffers
            .whitened
            .all_lanes_mut()
            .iter_mut()
            .zip(rows.flatten())
            .for_each(|(own, &lanes)| *own = lanes);
        buffers.update(model, chain.tree, state, &mut self.steps, &mut chain.sweep);
    }
}

impl Buffers {
    fn new(model: &TraitModel) -> Self {
        let (n_nodes, n_rows) = (model.n_nodes(), model.n_tips() + model.n_optima() + model.n_traits());
        Self {
            kernel: OrnsteinUhlenbeck::new(n_nodes, LANES),
            branches: Branches::new(model, LANES),
            ancestors: Ancestors { values: Rows::zeros(n_nodes, LANES), squares: vec![0.0; n_nodes] },
            tips: vec![Tip::default(); model.n_tips()],
            whitened: Rows::zeros(n_rows, model.n_traits()),
            projections: vec![Lanes::ZERO; n_rows],
            directions: Rows::zeros(LANES, model.n_traits()),
        }
    }

    fn update(
        &mut self,
        model: &TraitModel,
        tree: &Tree,
        state: &mut State,
        steps: &mut [[StepSize; 2]],
        sweep: &mut Sweep,
    ) {
        let (power, has_noise, factor) = (sweep.power, model.structure.noise, state.covariance.factor());
        let mut covariance = if has_noise { factor * factor.transpose() } else { DMatrix::zeros(0, 0) };
        let branch_sd = (sum(&self.branches.variances) / tree.n_nodes() as f64).sqrt();
        for (column, steps) in steps.iter_mut().enumerate() {
            let index = model.tips.uncertain.iter().position(|each| each.column == column);
            if index.is_none() && !has_noise {
                continue;
            }
            self.gather(model, state, (column, index), power);
            let has_errors = self.tips.iter().any(|tip| tip.variance.is_normal());
            let give_way = has_noise && has_errors && sweep.rng.coin();
            let step = &mut steps[usize::from(give_way)];
            let moves_slopes = has_noise && model.structure.correlated && power > 0.0;
            let n_predictors = if moves_slopes { (model.n_traits() - 1).min(LANES - 1) } else { 0 };
            let rate = self.project(model, column, n_predictors, sweep.rng);
            let mut residual = Residual {
                rate,
                explained: 0.0,
                others: 0.0,
                background_mean: state.background.mean,
                noise_sd: 0.0,
            };
            let (mut slopes, mut grid) = (Vector3::zeros(), None);
            if has_noise {
                let variance = covariance[(column, column)];
                (residual.explained, residual.others) =
                    ((variance - rate).max(0.0), covariance.trace() - variance);
                residual.noise_sd = state.noise.sds[column];
                if n_predictors > 0 {
                    let products = self.products(model, tree, state, (residual, power));
                    let present = Vector3::from_fn(|index, _| {
                        self.covariance_with(model, &covariance, column, 1 + index)
                    });
                    slopes = residual.change_slopes(model, products, (present, n_predictors), sweep.rng);
                    self.add_slopes(model, &mut covariance, column, slopes);
                }
                grid = Some(NoiseGrid::new(
                    &residual,
                    [branch_sd, step.size],
                    [has_errors, give_way],
                    sweep.rng,
                ));
            }
            let chance = self.draw((model, tree, state), (&mut residual, grid), slopes, sweep);
            if has_noise {
                (state.noise.sds[column], covariance[(column, column)]) =
                    (residual.noise_sd, residual.explained + residual.rate);
                step.adapt(chance, sweep.tuning);
            }
            self.rewhiten([rate, residual.rate], slopes);
            self.scatter(model, state, (column, index), sweep.rng);
        }
        let mean = state.background.mean * covariance.trace() / model.n_traits() as f64;
        if let Some(factor) = covariance.cholesky().filter(|_| has_noise) {
            (state.covariance, state.background.mean) =
                (Covariance::from_factor(&factor.unpack()), model.clamp_mean(mean));
        }
    }

    /// Reads a trait, which is at `index` among the uncertain ones if it is one.
    fn gather(
        &mut self,
        model: &TraitModel,
        state: &State,
        (column, index): (usize, Option<usize>),
        power: f64,
    ) {
        for (number, tip) in self.tips.iter_mut().enumerate() {
            let (cell, has_data) = (number * model.n_traits() + column, model.tips.has_data[number]);
            (tip.mean, tip.variance) = (model.tips.values[cell], if has_data { 0.0 } else { f64::INFINITY });
            tip.value = state.noise.true_values.get(cell).copied().unwrap_or(tip.mean);
        }
        let Some(index) = index else { return };
        let each = &model.tips.uncertain[index];
        for (cell, &value) in each.cells.iter().zip(&state.latent.values[index]) {
            let tip = &mut self.tips[cell.tip];
            (tip.mean, tip.variance) = evidence(each, cell, state.latent.specimen_variances[index], power);
            tip.value = if model.structure.noise { tip.value } else { value };
        }
    }

    /// Chooses the predictors, which are orthogonal to each other and to the residual in the whitened
    /// traits, and fills the projections. Returns the residual's rate.
    fn project(&mut self, model: &TraitModel, column: usize, n_predictors: usize, rng: &mut Rng) -> f64 {
        let own = self.whitened.lanes(model.n_tips() + model.n_optima() + column);
        let rate = dot_lanes(own, own).recip();
        self.directions.all_lanes_mut().fill(Lanes::ZERO);
        self.directions.lanes_mut(0).iter_mut().zip(own).for_each(|(out, &part)| *out = part * rate);
        for index in 1..=n_predictors {
            self.directions.row_mut(index).fill_with(|| rng.normal());
            for earlier in 0..index {
                let (earlier, later) = self.directions.two_rows_mut(earlier, index);
                let shared = dot(earlier, later) / dot(earlier, earlier);
                later.iter_mut().zip(earlier).for_each(|(later, earlier)| *later -= shared * *earlier);
            }
            let norm = dot(self.directions.row(index), self.directions.row(index)).sqrt();
            self.directions.row_mut(index).iter_mut().for_each(|part| *part /= norm);
        }
        vectorized!({
            let rows = self.whitened.all_lanes().chunks_exact(own.len());
            for (projections, row) in self.projections.iter_mut().zip(rows) {
                *projections = Lanes::ZERO;
                for lane in 0..=n_predictors {
                    projections.0[lane] = dot_lanes(self.directions.lanes(lane), row);
                }
            }
        });
        rate
    }

    /// The rate of covariance between a trait and a predictor.
    fn covariance_with(
        &self,
        model: &TraitModel,
        covariance: &DMatrix<f64>,
        column: usize,
        lane: usize,
    ) -> f64 {
        let weights = &self.projections[model.n_tips() + model.n_optima()..];
        weights.iter().zip(covariance.column(column)).map(|(weights, cell)| weights.0[lane] * cell).sum()
    }

    /// Changes a trait's covariances with the others, which its variance has yet to follow.
    fn add_slopes(
        &self,
        model: &TraitModel,
        covariance: &mut DMatrix<f64>,
        column: usize,
        slopes: Vector3<f64>,
    ) {
        for other in (0..model.n_traits()).filter(|&other| other != column) {
            let change: f64 = (0..3)
                .map(|index| slopes[index] * self.covariance_with(model, covariance, other, 1 + index))
                .sum();
            covariance[(other, column)] += change;
            covariance[(column, other)] = covariance[(other, column)];
        }
    }

    /// Gives the kernel the columns that `pick` makes of the projections, with the observations'
    /// pull on the residual in `observed` lanes. Variances count in units of one over `precision`.
    #[inline(always)]
    fn load(
        &mut self,
        (model, tree, state): Setting,
        pick: impl Fn(Lanes) -> Lanes,
        observed: Lanes,
        (noise, precision): (Lanes, Lanes),
    ) {
        for (number, (tip, &projections)) in self.tips.iter().zip(&self.projections).enumerate() {
            let variance = if tip.variance.is_finite() {
                (noise + Lanes::splat(tip.variance)) * precision
            } else {
                Lanes::splat(VAGUE)
            };
            self.kernel.set_tip(
                number,
                Message { mean: pick(projections) + observed * (tip.mean - tip.value), variance },
            );
        }
        if model.pull.is_some() {
            let optima = self.branches.optima.all_lanes_mut().iter_mut();
            optima
                .zip(&self.projections[model.n_tips()..])
                .for_each(|(optimum, &projections)| *optimum = pick(projections));
            self.branches.set_shifts(tree, &state.history, state.regimes());
        }
    }

    /// The heated sums of products of the contrasts in the residual and the predictors.
    fn products(
        &mut self,
        model: &TraitModel,
        tree: &Tree,
        state: &State,
        (residual, power): (Residual, f64),
    ) -> Matrix4<f64> {
        let noise = (Lanes::splat(residual.noise_sd.powi(2)), Lanes::splat(power / residual.rate));
        let sums = vectorized!({
            self.load((model, tree, state), |projections| projections, Lanes([1.0, 0.0, 0.0, 0.0]), noise);
            self.kernel.prune_products(tree, &self.branches)
        });
        Matrix4::from_fn(|row, column| power * sums[row].0[column])
    }

    /// Draws the noise on its grid, if there is one, and then the changes in the true values, once
    /// the predictors have taken `slopes` of the residual. Returns the noise's chance of moving.
    fn draw(
        &mut self,
        setting: Setting,
        (residual, grid): (&mut Residual, Option<NoiseGrid>),
        slopes: Vector3<f64>,
        sweep: &mut Sweep,
    ) -> f64 {
        let ((model, tree, _), power, rng) = (setting, sweep.power, &mut *sweep.rng);
        if power == 0.0 {
            residual.noise_sd = grid.map_or(0.0, |_| model.priors.noise_sd * rng.exponential());
            for tip in &mut self.tips {
                let value = tip.mean + (tip.variance + residual.noise_sd.powi(2)).sqrt() * rng.normal();
                tip.change = if tip.variance.is_finite() { value - tip.value } else { 0.0 };
            }
            return f64::NAN;
        }
        let [noise, rates] =
            grid.as_ref().map_or([Lanes::ZERO, Lanes::splat(residual.rate)], NoiseGrid::variances);
        let (weights, precision) = (residual_weights(slopes), Lanes::splat(power) / rates);
        vectorized!({
            self.load(
                setting,
                |projections| Lanes::splat((projections * weights).sum()),
                Lanes::ONE,
                (noise, precision),
            )
        });
        let [squares, log_determinants] = self.kernel.prune_columns(tree, &self.branches);
        let (lane, chance) = grid.map_or((0, f64::NAN), |grid| {
            let free = self
                .tips
                .iter()
                .zip(&model.tips.has_data)
                .filter(|(tip, &has)| has && tip.variance.is_infinite());
            let half_count = 0.5 * (power * model.n_contrasts() - free.count() as f64);
            grid.choose(model, residual, ([squares * power, log_determinants], half_count), rng)
        });
        let spread = (residual.rate / power).sqrt();
        vectorized!({
            self.kernel.draw(
                tree,
                &self.branches,
                &mut self.ancestors,
                #[inline(always)]
                |_| Lanes::splat(spread * rng.normal()),
            )
        });
        for ((tip, drawn), &projections) in
            self.tips.iter_mut().zip(self.ancestors.values.all_lanes()).zip(&self.projections)
        {
            tip.change = drawn.0[lane] - (projections * weights).sum();
        }
        chance
    }

    /// Makes the whitened rows those of the new values under the new covariance.
    fn rewhiten(&mut self, [old_rate, new_rate]: [f64; 2], slopes: Vector3<f64>) {
        let (weights, stretch, direction) =
            (residual_weights(slopes), (old_rate / new_rate).sqrt(), self.directions.lanes(0));
        vectorized!({
            let rows = self.whitened.all_lanes_mut().chunks_exact_mut(direction.len());
            for (number, (row, &projections)) in rows.zip(&self.projections).enumerate() {
                let residual =
                    (projections * weights).sum() + self.tips.get(number).map_or(0.0, |tip| tip.change);
                let change = (stretch * residual - projections.0[0]) / old_rate;
                row.iter_mut().zip(direction).for_each(|(value, &part)| *value += part * change);
            }
        });
    }

    /// Writes the true values back, and draws the uncertain values with noise given those.
    fn scatter(
        &self,
        model: &TraitModel,
        state: &mut State,
        (column, index): (usize, Option<usize>),
        rng: &mut Rng,
    ) {
        let true_values = state.noise.true_values.iter_mut().skip(column).step_by(model.n_traits());
        for ((value, tip), &has_data) in true_values.zip(&self.tips).zip(&model.tips.has_data) {
            *value += if has_data { tip.change } else { 0.0 };
        }
        let Some(index) = index else { return };
        let (each, values) = (&model.tips.uncertain[index], &mut state.latent.values[index]);
        for (cell, value) in each.cells.iter().zip(values.iter_mut()) {
            let tip = self.tips[cell.tip];
            *value = tip.value + tip.change;
            if let Some(sd) = state.noise.sds.get(column) {
                let gain = sd * sd / (sd * sd + tip.variance);
                *value += gain * (tip.mean - *value) + sd * (1.0 - gain).sqrt() * rng.normal();
            }
        }
        if let Some(specimens) = each.specimens {
            let variance = &mut state.latent.specimen_variances[index];
            *variance =
                specimen_variance(each, specimens, values, (*variance, model.priors.specimen_variance), rng);
        }
    }
}

type Setting<'a> = (&'a TraitModel, &'a Tree, &'a State);

/// What makes the new residual of a row's projections.
fn residual_weights(slopes: Vector3<f64>) -> Lanes {
    Lanes([1.0, -slopes[0], -slopes[1], -slopes[2]])
}

/// What is known of a cell apart from the tree.
fn evidence(each: &UncertainTrait, cell: &Cell, specimen_variance: f64, power: f64) -> (f64, f64) {
    let fallback = (0.0, if power < 1.0 { each.fallback_sd.powi(2) / (1.0 - power) } else { f64::INFINITY });
    combine(&cell.observations, specimen_variance).unwrap_or(fallback)
}

/// Under a log-uniform prior.
fn specimen_variance(
    each: &UncertainTrait,
    specimens: Specimens,
    values: &[f64],
    (variance, bounds): (f64, [f64; 2]),
    rng: &mut Rng,
) -> f64 {
    let (mut squares, mut count) = (specimens.squares, specimens.freedom);
    for (cell, value) in each.cells.iter().zip(values) {
        for observation in cell.observations.iter().filter(|observation| observation.specimen_share > 0.0) {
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
