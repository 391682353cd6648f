//! The density that [`DepartureMove`](super::DepartureMove) follows.
//!
//! A position has the drift's coordinates, the effects', the two spreads, the noise, and the shared
//! covariance's. Departures are turned to the axes of what a contrast says of them. In each
//! dimension, so are the contrasts among the states' effects.

use super::drift::DriftCoordinates;
use super::shared::{self, SharedCoordinates};
use super::{Learnt, PINNED};
use crate::model::covariance::Covariance;
use crate::model::departures::{CovarianceMap, DepartureModel, helmert};
use crate::model::likelihood::{Branches, Dense, Kernel};
use crate::model::{TraitModel, state::State};
use crate::numerics::hamiltonian::{LogDensity, Trajectory};
use crate::numerics::lanes::{LANES, Lanes};
use crate::numerics::matrices::add_scaled;
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;
use nalgebra::{DMatrix, DVector, SymmetricEigen};

pub const EFFECT_SPREAD: usize = 0;
pub const DRIFT_SPREAD: usize = 1;
pub const SPREADS: usize = 2;

#[derive(Clone, Debug)]
pub struct Buffers {
    kernel: Dense,
    branches: Branches,
    drift: DriftCoordinates,
    coordinates: Rows,
    by_drift: Rows,
    by_effects: Rows,
}

impl Buffers {
    pub fn new(model: &TraitModel) -> Self {
        Self {
            kernel: Dense::new(model.n_nodes(), model.n_traits()),
            branches: Branches::new(model, model.n_traits()),
            drift: DriftCoordinates::default(),
            coordinates: Rows::default(),
            by_drift: Rows::default(),
            by_effects: Rows::default(),
        }
    }
}

/// A contrast among the states' effects in one dimension, and what the traits say of it.
struct Axis {
    dimension: usize,
    weights: DVector<f64>,
    information: f64,
}

pub struct Target<'a> {
    tree: &'a Tree,
    departures: &'a DepartureModel,
    shared: SharedCoordinates<'a>,
    /// Its columns are the axes of a departure's first numbers.
    rotation: DMatrix<f64>,
    /// What a plain contrast says of each dimension.
    plain_information: Vec<f64>,
    axes: Vec<Axis>,
    /// 1 in the lanes that hold a dimension.
    live: Vec<Lanes>,
    buffers: &'a mut Buffers,
    /// What the gradient at the first position suggests for [`Learnt::efficiencies`].
    pub first_efficiencies: Vec<f64>,
}

/// With the eigenvalues rising. None if the matrix is not finite.
fn sorted_eigen(matrix: DMatrix<f64>) -> Option<(Vec<f64>, DMatrix<f64>)> {
    let mut order = Vec::from_iter(0..matrix.nrows());
    let eigen = SymmetricEigen::try_new(matrix, f64::EPSILON, 50 * order.len())?;
    order.sort_by(|&a, &b| eigen.eigenvalues[a].total_cmp(&eigen.eigenvalues[b]));
    Some((
        order.iter().map(|&index| eigen.eigenvalues[index]).collect(),
        eigen.eigenvectors.select_columns(&order),
    ))
}

/// Multiplies the first numbers of each of `values`' rows by `rotation`.
fn turn(values: &mut Rows, rotation: &DMatrix<f64>) {
    let mut before = vec![0.0; rotation.nrows()];
    for row in 0..values.all_lanes().len() / values.width() {
        before.copy_from_slice(&values.row(row)[..rotation.nrows()]);
        for (out, axis) in values.row_mut(row).iter_mut().zip(rotation.as_slice().chunks_exact(before.len()))
        {
            *out = axis.iter().zip(&before).map(|(weight, value)| weight * value).sum();
        }
    }
}

fn read_rows(values: &[f64], rows: &mut Rows) {
    for (row, values) in values.chunks_exact(rows.columns()).enumerate() {
        rows.row_mut(row).copy_from_slice(values);
    }
}

fn write_rows(rows: &Rows, values: &mut [f64]) {
    for (row, values) in values.chunks_exact_mut(rows.columns()).enumerate() {
        values.copy_from_slice(rows.row(row));
    }
}

impl<'a> Target<'a> {
    /// It depends on no parameter that the move changes.
    pub fn new(
        (model, tree, state): (&'a TraitModel, &'a Tree, &State),
        learnt: &Learnt,
        buffers: &'a mut Buffers,
    ) -> Option<Self> {
        let (departures, size, n_states) = (model.departures.as_ref()?, model.n_traits(), model.n_states());
        let (usual, dimensions) =
            (DMatrix::from_column_slice(size, size, &learnt.covariance), departures.dimensions());
        let (mut plain_information, rotation) = sorted_eigen(CovarianceMap::information(departures, &usual))?;
        plain_information.resize(dimensions, plain_information[0]);
        let information = plain_information
            .iter()
            .zip(&learnt.efficiencies)
            .map(|(plain, share)| plain * share.clamp(0.01, 4.0));
        let information = Vec::from_iter(information);
        buffers.drift.prepare(tree, (&state.history, n_states), &information);

        let (contrasts, mut axes) = (helmert(n_states), Vec::new());
        // An effect that the shared covariance does not follow also shows in the mean over the tree.
        let imbalance = &contrasts * DVector::from_column_slice(&buffers.drift.state_shares);
        let imbalance = &imbalance * imbalance.transpose() * model.n_contrasts();
        for (block, own) in information.chunks(LANES).enumerate() {
            let among = buffers
                .drift
                .effect_information(block, departures.drift_mean.map_or(0.0, |_| learnt.drift_spread()));
            for (lane, &own) in own.iter().enumerate() {
                let among =
                    DMatrix::from_iterator(n_states, n_states, among.iter().map(|lanes| lanes.0[lane]));
                let (values, vectors) =
                    sorted_eigen(&contrasts * among * contrasts.transpose() + &imbalance * own)?;
                axes.extend(values.iter().zip(vectors.column_iter()).map(|(information, vector)| Axis {
                    dimension: block * LANES + lane,
                    weights: contrasts.tr_mul(&vector),
                    information: information.max(0.0),
                }));
            }
        }
        let (reference, holds_mean) = (usual.cholesky()?.unpack(), learnt.bound_hits > PINNED);
        Some(Self {
            tree,
            departures,
            shared: SharedCoordinates { model, reference, mean: state.background.mean, holds_mean },
            rotation,
            plain_information,
            axes,
            live: Rows::from_values(&vec![1.0; dimensions], dimensions).all_lanes().to_vec(),
            buffers,
            first_efficiencies: Vec::new(),
        })
    }

    fn first_effect(&self) -> usize {
        self.departures.n_drifting(self.tree.n_tips()) * self.departures.dimensions()
    }

    pub fn first_scalar(&self) -> usize {
        self.first_effect() + self.axes.len()
    }

    /// Sets the trajectory's position and scales from the state.
    pub fn begin(&mut self, state: &State, learnt: &Learnt, trajectory: &mut Trajectory, rng: &mut Rng) {
        let (model, tree, dimensions) = (self.shared.model, self.tree, self.departures.dimensions());
        let (first_effect, first_scalar, present) =
            (self.first_effect(), self.first_scalar(), &state.departures);
        trajectory.resize(first_scalar + SPREADS + state.noise.sds.len() + shared::count(model));
        let Buffers { kernel, branches, drift, coordinates, by_drift, by_effects } = self.buffers;
        read_rows(&state.pull.optima, &mut branches.optima);
        branches.noise = 1.0;
        branches.find_transitions(&state.history);
        branches.set(model, tree, &state.history, state.regimes(), &state.background);
        kernel.load(model, tree, state);
        let covariances = &mut kernel.covariances;
        covariances.map.set_directions(&self.rotation.tr_mul(&helmert(model.n_traits())));
        turn(&mut covariances.effects, &self.rotation);
        by_effects.shape(model.n_states(), dimensions);
        by_drift.shape((first_effect / dimensions).max(1), dimensions);

        let position = &mut trajectory.position;
        if first_effect > 0 {
            coordinates.shape(first_effect / dimensions, dimensions);
            coordinates.all_lanes_mut().fill(Lanes::ZERO);
            read_rows(&present.drift.scores, coordinates);
            coordinates.row_mut(tree.root() - tree.n_tips()).fill_with(|| rng.normal());
            turn(coordinates, &self.rotation);
            turn(&mut covariances.drift, &self.rotation);
            drift.standardise(&covariances.effects, (&covariances.drift, present.drift.spread), coordinates);
            write_rows(coordinates, &mut position[..first_effect]);
        }
        for (out, axis) in position[first_effect..].iter_mut().zip(&self.axes) {
            let effects = (0..model.n_states()).map(|state| covariances.effects.row(state)[axis.dimension]);
            let contrast: f64 = effects.zip(&axis.weights).map(|(effect, weight)| effect * weight).sum();
            *out = contrast * (present.spread.powi(-2) + axis.information).sqrt();
        }
        let (scalars, of_shared) = position[first_scalar..].split_at_mut(SPREADS + state.noise.sds.len());
        (scalars[EFFECT_SPREAD], scalars[DRIFT_SPREAD]) = (present.spread, present.drift.spread);
        scalars[SPREADS..].copy_from_slice(&state.noise.sds);
        self.shared.standardise(state.covariance.factor().into_owned(), rng.normal(), of_shared);

        trajectory.scales.fill(1.0);
        trajectory.scales[first_scalar..]
            .iter_mut()
            .zip(learnt.scales())
            .for_each(|(out, scale)| *out = scale);
        trajectory.scales[first_scalar + DRIFT_SPREAD] *= f64::from(u8::from(first_effect > 0));
    }

    /// The spreads, the noise and the shared covariance's coordinates.
    fn scalars<'b>(&self, position: &'b [f64]) -> [&'b [f64]; 3] {
        let (spreads, rest) = position[self.first_scalar()..].split_at(SPREADS);
        let (noise, of_shared) = rest.split_at(rest.len() - shared::count(self.shared.model));
        [spreads, noise, of_shared]
    }

    /// Moves the state to `position`, at which the density was evaluated last, if its prior allows.
    pub fn finish(&mut self, position: &[f64], state: &mut State) -> bool {
        let [spreads, noise, of_shared] = self.scalars(position);
        let (factor, mean) = self.shared.place(of_shared);
        if !self.shared.model.allows_mean(mean) {
            return false;
        }
        (state.covariance, state.background.mean) = (Covariance::from_factor(&factor), mean);
        state.noise.sds.iter_mut().zip(noise).for_each(|(sd, signed)| *sd = signed.abs());
        let (Buffers { kernel, drift, coordinates, .. }, new) = (&mut *self.buffers, &mut state.departures);
        turn(&mut kernel.covariances.effects, &self.rotation.transpose());
        write_rows(&kernel.covariances.effects, &mut new.effects);
        (new.spread, new.drift.spread) = (spreads[EFFECT_SPREAD].abs(), spreads[DRIFT_SPREAD].abs());
        if !new.drift.scores.is_empty() {
            drift.scores(coordinates);
            turn(coordinates, &self.rotation.transpose());
            write_rows(coordinates, &mut new.drift.scores);
        }
        true
    }
}

impl LogDensity for Target<'_> {
    fn evaluate(&mut self, position: &[f64], out: &mut [f64], wants_density: bool) -> f64 {
        let (model, tree, first_effect) = (self.shared.model, self.tree, self.first_effect());
        let ([spreads, noise, of_shared], of_effects) = (self.scalars(position), &position[first_effect..]);
        let (by_departures, by_scalars) = out.split_at_mut(self.first_scalar());
        let Buffers { kernel, branches, drift, coordinates, by_drift, by_effects } = self.buffers;
        let (covariances, spread) = (&mut kernel.covariances, spreads[EFFECT_SPREAD]);
        // The share of an effect's prior variance that the traits leave.
        let left = |axis: &Axis| (1.0 + spread * spread * axis.information).recip();
        covariances.effects.all_lanes_mut().fill(Lanes::ZERO);
        for (axis, coordinate) in self.axes.iter().zip(of_effects) {
            let contrast = spread * left(axis).sqrt() * coordinate;
            for (state, weight) in axis.weights.iter().enumerate() {
                covariances.effects.row_mut(state)[axis.dimension] += weight * contrast;
            }
        }
        if first_effect > 0 {
            read_rows(&position[..first_effect], coordinates);
            drift.place(coordinates, &covariances.effects, spreads[DRIFT_SPREAD], &mut covariances.drift);
        }
        covariances.map.set_factor(self.shared.place(of_shared).0.as_view());
        covariances.forget();
        kernel.noise.iter_mut().zip(noise).for_each(|(variance, sd)| *variance = sd * sd);
        kernel.pass_up(tree, branches);

        let (by_spreads, by_rest) = by_scalars.split_at_mut(SPREADS);
        let (by_noise, by_shared) = by_rest.split_at_mut(noise.len());
        kernel.differentiate_covariances(tree, branches, by_noise);
        kernel.covariances.differentiate(by_effects, by_drift);
        if self.first_efficiencies.is_empty() {
            let mut total = Rows::zeros(1, by_effects.columns());
            (0..model.n_states())
                .for_each(|state| add_scaled(total.lanes_mut(0), by_effects.lanes(state), 1.0));
            let each = total.row(0).iter().zip(&self.plain_information);
            self.first_efficiencies.extend(each.map(|(by, plain)| by * by / (plain * model.n_contrasts())));
        }
        let mut log_density =
            self.shared.differentiate(of_shared, kernel.covariances.map.by_factor(), by_shared);
        by_noise.iter_mut().zip(noise).for_each(|(by, sd)| *by *= 2.0 * sd);
        by_spreads.fill(0.0);
        if first_effect > 0 {
            by_spreads[DRIFT_SPREAD] = drift.differentiate(&self.live, by_drift, by_effects);
            write_rows(by_drift, &mut by_departures[..first_effect]);
            log_density += if wants_density { drift.log_prior(&self.live) } else { 0.0 };
        }
        for ((axis, coordinate), by) in
            self.axes.iter().zip(of_effects).zip(&mut by_departures[first_effect..])
        {
            let by_states = (0..model.n_states()).map(|state| by_effects.row(state)[axis.dimension]);
            let (by_contrast, left) =
                (by_states.zip(&axis.weights).map(|(by, weight)| by * weight).sum::<f64>(), left(axis));
            log_density += 0.5 * (left.ln() - left * coordinate * coordinate);
            *by = by_contrast * spread * left.sqrt() - left * coordinate;
            by_spreads[EFFECT_SPREAD] += by_contrast * coordinate * left * left.sqrt()
                + spread * axis.information * left * (left * coordinate * coordinate - 1.0);
        }
        let means = [self.departures.spread_mean, self.departures.drift_mean.unwrap_or(f64::INFINITY)];
        let means = means.into_iter().chain(std::iter::repeat(model.priors.noise_sd));
        for ((by, sd), mean) in
            by_spreads.iter_mut().chain(by_noise).zip(spreads.iter().chain(noise)).zip(means)
        {
            log_density -= sd.abs() / mean;
            *by -= sd.signum() / mean;
        }
        if wants_density { log_density + kernel.contrasts(tree, branches).log_likelihood() } else { f64::NAN }
    }
}
