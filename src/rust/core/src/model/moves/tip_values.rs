//! Drawing the tips' uncertain values.
//!
//! Given the other traits, what is left of one trait after regression on them is a process of its
//! own. All its uncertain cells are drawn together and exactly. With noise, or where much else is
//! hidden, the moves of a [`Residual`] come first.

use super::residual::{NoiseGrid, Residual};
use super::{Chain, Move};
use crate::model::TraitModel;
use crate::model::covariance::Covariance;
use crate::model::likelihood::{Branches, Kernel, Message, NoisyBrownian, Rescaling, VAGUE, Whitening};
use crate::model::state::State;
use crate::model::tips::observations::combine;
use crate::model::tips::{Cell, Specimens, UncertainTrait};
use crate::numerics::elementary::{dot, sum};
use crate::numerics::lanes::{LANES, Lanes, dot_lanes};
use crate::numerics::steps::{StepSize, slice_sample};
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::run::Sweep;
use crate::tree::Tree;
use crate::vectorized;
use nalgebra::{DMatrix, DVector, Matrix4, Vector3};
use serde::{Deserialize, Serialize};

/// Past this share of missing cells, the covariance mixes slowly given their values.
const MANY_MISSING: f64 = 0.35;

/// What a trait's grid varies.
#[derive(Clone, Copy, PartialEq)]
enum Varied {
    Noise,
    NoiseAgainstRate,
    Rate,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TipValues {
    /// For each trait, and each of [`Varied`].
    steps: Vec<[StepSize; 3]>,
    /// Whether the covariance moves here even without noise.
    pub(super) much_is_hidden: bool,
    #[serde(skip)]
    buffers: Option<Box<Buffers>>,
}

#[derive(Clone, Debug)]
struct Buffers {
    kernel: NoisyBrownian,
    /// For the traits as they are, but with rescaled variances.
    branches: Branches,
    rescaling: Rescaling,
    tips: Vec<Tip>,
    /// The tips' true values, rescaled.
    values: Rows,
    whitening: Whitening,
    /// What a unit of each trait adds to the whitened traits, as the covariance changes.
    whitened: Rows,
    /// What takes from the whitened traits a residual and three predictors, which are random
    /// mixtures of the other traits; each trait's weight in those four; and each tip's four.
    directions: Rows,
    weights: Vec<Lanes>,
    projections: Vec<Lanes>,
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
        let steps = vec![[(); 3].map(|_| StepSize::aiming_at(0.5, 0.3, 3.0)); model.n_traits()];
        let much_is_hidden = model.integrates_errors || model.tips.missing_share() > MANY_MISSING;
        (model.structure.noise || !model.tips.uncertain.is_empty()).then_some(Self {
            steps,
            much_is_hidden,
            buffers: None,
        })
    }

    fn update<K: Kernel>(&mut self, chain: &mut Chain<K>) {
        let (model, tree) = (chain.model, chain.tree);
        let buffers = self.buffers.get_or_insert_with(|| Box::new(Buffers::new(model)));
        buffers.branches.copy_variances(chain.likelihood.branches().1);
        chain.likelihood.condition_on_true_values(chain.sweep.rng);
        let state = chain.likelihood.state_mut();
        let branch_sd = (sum(&buffers.branches.variances) / tree.n_nodes() as f64).sqrt();
        buffers.rescale(model, tree, state);
        let moves_rows = model.structure.noise || (self.much_is_hidden && chain.sweep.power == 1.0);
        buffers.update((model, tree), state, (&mut self.steps, branch_sd, moves_rows), &mut chain.sweep);
    }
}

impl Buffers {
    fn new(model: &TraitModel) -> Self {
        let (n_tips, n_traits, mut kernel) = (model.n_tips(), model.n_traits(), NoisyBrownian::default());
        kernel.resize(model.n_nodes(), 1);
        Self {
            kernel,
            branches: Branches::new(model, n_traits),
            rescaling: Rescaling::default(),
            tips: vec![Tip::default(); n_tips],
            values: Rows::zeros(n_tips, n_traits),
            whitening: Whitening::default(),
            whitened: Rows::zeros(n_traits, n_traits),
            directions: Rows::zeros(LANES, n_traits),
            weights: vec![Lanes::ZERO; n_traits],
            projections: vec![Lanes::ZERO; n_tips],
        }
    }

    /// Given the branches' variances and decays.
    fn rescale(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        let Self { branches, rescaling, values, whitening, whitened, .. } = self;
        if model.pull.is_some() {
            for (row, optimum) in state.pull.optima(model).enumerate() {
                branches.optima.row_mut(row).copy_from_slice(optimum);
            }
            branches.find_transitions(&state.history);
            branches.set_shifts(tree, &state.history, state.regimes());
        }
        model.fill_tips(state, false, values);
        let mut variances = std::mem::take(&mut branches.variances);
        vectorized!({
            rescaling.set(tree, branches, &mut variances);
            for tip in 0..tree.n_tips() {
                for (block, lanes) in values.lanes_mut(tip).iter_mut().enumerate() {
                    *lanes = rescaling.apply(tip, block, *lanes);
                }
            }
        });
        if branches.flat_root {
            variances[tree.root()] = VAGUE;
        }
        branches.variances = variances;
        whitening.set(&state.covariance, model.structure.correlated, &[]);
        (0..model.n_traits())
            .for_each(|column| whitened.lanes_mut(column).copy_from_slice(whitening.direction(column)));
    }

    fn update(
        &mut self,
        (model, tree): (&TraitModel, &Tree),
        state: &mut State,
        (steps, branch_sd, moves_rows): (&mut [[StepSize; 3]], f64, bool),
        sweep: &mut Sweep,
    ) {
        let (power, has_noise, factor) = (sweep.power, model.structure.noise, state.covariance.factor());
        let mut covariance = if moves_rows { factor * factor.transpose() } else { DMatrix::zeros(0, 0) };
        for (column, steps) in steps.iter_mut().enumerate() {
            let index = model.tips.uncertain.iter().position(|each| each.column == column);
            if index.is_none() && !has_noise {
                continue;
            }
            self.gather(model, state, (column, index), power);
            let has_errors = index.is_some() && self.tips.iter().any(|tip| tip.variance.is_normal());
            let varied = match (has_noise, has_errors) {
                (false, _) => Varied::Rate,
                (true, false) => Varied::Noise,
                (true, true) => {
                    let kinds = [Varied::Noise, Varied::NoiseAgainstRate, Varied::Rate];
                    kinds[sweep.rng.index(2 + usize::from(model.integrates_errors))]
                }
            };
            let step = &mut steps[varied as usize];
            let moves_slopes = moves_rows && model.structure.correlated && power > 0.0;
            let n_predictors = if moves_slopes { (model.n_traits() - 1).min(LANES - 1) } else { 0 };
            let rate = self.project(column, n_predictors, sweep.rng);
            let mut residual = Residual {
                rate,
                explained: 0.0,
                others: 0.0,
                background_mean: state.background.mean,
                noise_sd: 0.0,
            };
            let (mut slopes, mut grid) = (Vector3::zeros(), None);
            if moves_rows {
                let variance = covariance[(column, column)];
                (residual.explained, residual.others) =
                    ((variance - rate).max(0.0), covariance.trace() - variance);
                residual.noise_sd = state.noise.sds.get(column).copied().unwrap_or(0.0);
                if n_predictors > 0 {
                    let products = self.products(tree, (residual, power));
                    let with_trait = self.weights.iter().zip(covariance.column(column));
                    let present = with_trait.fold(Lanes::ZERO, |sum, (&weights, &cell)| sum + weights * cell);
                    let present = Vector3::from_column_slice(&present.0[1..]);
                    slopes = residual.change_slopes(model, products, (present, n_predictors), sweep.rng);
                    self.add_slopes(&mut covariance, column, slopes);
                }
                grid = Some(if varied == Varied::Rate {
                    NoiseGrid::of_rates(&residual, step.size, sweep.rng)
                } else {
                    let give_way = varied == Varied::NoiseAgainstRate;
                    NoiseGrid::new(&residual, [branch_sd, step.size], [has_errors, give_way], sweep.rng)
                });
            }
            let chance = self.draw((model, tree), (&mut residual, grid), slopes, sweep);
            if moves_rows {
                state.noise.sds.get_mut(column).into_iter().for_each(|sd| *sd = residual.noise_sd);
                covariance[(column, column)] = residual.explained + residual.rate;
                step.adapt(chance, sweep.tuning);
            }
            self.rewhiten(column, [rate, residual.rate], slopes);
            self.scatter(model, state, (column, index), sweep.rng);
        }
        let mean = state.background.mean * covariance.trace() / model.n_traits() as f64;
        if let Some(factor) = covariance.cholesky().filter(|_| moves_rows) {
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
    fn project(&mut self, column: usize, n_predictors: usize, rng: &mut Rng) -> f64 {
        let own = self.whitened.lanes(column);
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
            for (weights, row) in
                self.weights.iter_mut().zip(self.whitened.all_lanes().chunks_exact(own.len()))
            {
                for (lane, weight) in weights.0.iter_mut().enumerate() {
                    *weight = dot_lanes(self.directions.lanes(lane), row);
                }
            }
            for (tip, projections) in self.projections.iter_mut().enumerate() {
                let (values, mut sums) = (self.values.row(tip), [Lanes::ZERO; 2]);
                for (weights, values) in self.weights.as_chunks::<2>().0.iter().zip(values.as_chunks::<2>().0)
                {
                    (0..2).for_each(|side| sums[side] += weights[side] * values[side]);
                }
                if values.len() % 2 == 1 {
                    sums[0] += self.weights[values.len() - 1] * values[values.len() - 1];
                }
                *projections = sums[0] + sums[1];
            }
        });
        rate
    }

    /// Changes a trait's covariances with the others, which its variance has yet to follow.
    fn add_slopes(&self, covariance: &mut DMatrix<f64>, column: usize, slopes: Vector3<f64>) {
        let of_trait = |weights: &Lanes| dot(&weights.0[1..], slopes.as_slice());
        let changes =
            &*covariance * DVector::from_iterator(self.weights.len(), self.weights.iter().map(of_trait));
        for (other, change) in changes.iter().enumerate().filter(|&(other, _)| other != column) {
            covariance[(other, column)] += change;
            covariance[(column, other)] = covariance[(other, column)];
        }
    }

    /// Gives the kernel the columns that `pick` makes of the projections, with the observations'
    /// pull on the residual in `observed` lanes. Variances count in units of one over `precision`.
    #[inline(always)]
    fn load(&mut self, pick: impl Fn(Lanes) -> Lanes, observed: Lanes, (noise, precision): (Lanes, Lanes)) {
        let tips = self.tips.iter().zip(&self.projections).zip(&self.rescaling.scales);
        for (message, ((tip, &projections), scale)) in self.kernel.messages.iter_mut().zip(tips) {
            let variance = if tip.variance.is_finite() {
                (noise + Lanes::splat(tip.variance)) * precision * (scale * scale)
            } else {
                Lanes::splat(VAGUE)
            };
            *message =
                Message { mean: pick(projections) + observed * ((tip.mean - tip.value) * scale), variance };
        }
    }

    /// The heated sums of products of the contrasts in the residual and the predictors.
    fn products(&mut self, tree: &Tree, (residual, power): (Residual, f64)) -> Matrix4<f64> {
        let noise = (Lanes::splat(residual.noise_sd.powi(2)), Lanes::splat(power / residual.rate));
        let sums = vectorized!({
            self.load(|projections| projections, Lanes([1.0, 0.0, 0.0, 0.0]), noise);
            self.kernel.prune_products(tree, &self.branches.variances)
        });
        Matrix4::from_fn(|row, column| power * sums[row].0[column])
    }

    /// Draws the noise on its grid, if there is one, and then the changes in the true values, once
    /// the predictors have taken `slopes` of the residual. Returns the noise's chance of moving.
    fn draw(
        &mut self,
        (model, tree): (&TraitModel, &Tree),
        (residual, grid): (&mut Residual, Option<NoiseGrid>),
        slopes: Vector3<f64>,
        sweep: &mut Sweep,
    ) -> f64 {
        let (power, rng) = (sweep.power, &mut *sweep.rng);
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
        let [squares, log_determinants] = vectorized!({
            self.load(
                |projections| Lanes::splat((projections * weights).sum()),
                Lanes::ONE,
                (noise, precision),
            );
            self.kernel.prune_columns(tree, &self.branches.variances)
        });
        let (lane, chance) = grid.map_or((0, f64::NAN), |grid| {
            let unseen = self.tips.iter().filter(|tip| tip.variance.is_infinite()).count() as f64;
            let free = unseen - (model.n_tips() as f64 - 1.0 - model.tips.contrasts());
            let half_count = 0.5 * (power * model.n_contrasts() - free);
            grid.choose(model, residual, ([squares * power, log_determinants], half_count), rng)
        });
        let spread = (residual.rate / power).sqrt();
        vectorized!({
            let drawn = self.kernel.draw(tree, &self.branches.variances, (lane, spread), rng);
            let tips = self.tips.iter_mut().zip(drawn).zip(&self.projections).zip(&self.rescaling.scales);
            for (((tip, drawn), &projections), scale) in tips {
                tip.change = (drawn - (projections * weights).sum()) / scale;
            }
        });
        chance
    }

    /// Takes the new values, and whitens under the new covariance.
    fn rewhiten(&mut self, column: usize, [old_rate, new_rate]: [f64; 2], slopes: Vector3<f64>) {
        let (of_residual, stretch, direction) =
            (residual_weights(slopes), (old_rate / new_rate).sqrt(), self.directions.lanes(0));
        vectorized!({
            for (row, &weights) in
                self.whitened.all_lanes_mut().chunks_exact_mut(direction.len()).zip(&self.weights)
            {
                let change = (stretch * (weights * of_residual).sum() - weights.0[0]) / old_rate;
                row.iter_mut().zip(direction).for_each(|(value, &part)| *value += part * change);
            }
            for (number, (tip, scale)) in self.tips.iter().zip(&self.rescaling.scales).enumerate() {
                self.values.row_mut(number)[column] += tip.change * scale;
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
pub(super) fn specimen_variance(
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
