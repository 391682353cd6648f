//! The kernel for traits whose covariance differs between branches, so that no change of basis makes
//! them independent. It takes the traits as they are, and integrates out their noise, their known
//! errors and their missing values.

mod message;
mod places;
mod predictors;
#[cfg(test)]
mod tests;
mod traversal;

use super::{Ancestors, Branches, Contrasts, Gradient, Kernel, Regimes, VAGUE};
use crate::model::departures::Covariances;
use crate::model::history::{History, segments};
use crate::model::tips::observations::combine;
use crate::model::{TraitModel, state::State};
use crate::numerics::elementary::decay;
use crate::numerics::lanes::{LANES, Lanes, dot_lanes};
use crate::numerics::matrices::{add_normal, cells, cells_mut, parts, place, quadratic_form, width_of};
use crate::numerics::{Draw, Rng, rows::Rows};
use crate::tree::Tree;
use crate::{sized, vectorized};
use message::{Arm, Join, join_rows, merge, message_rows, split};
use nalgebra::{DMatrix, DVector};
use traversal::{DenseStar, Traversal};

#[derive(Clone, Debug, Default)]
pub struct Dense {
    size: usize,
    pub covariances: Covariances,
    /// Each trait's variance at a tip, in units of [`Branches::noise`].
    pub noise: Vec<f64>,
    /// Tip by tip, the known variance of each value.
    errors: Vec<f64>,
    /// What the log determinant must lose to be that of whitened traits without missing values.
    constant: f64,
    /// A row a node. A tip has no join, so the first row of `joins` serves the root's own branch.
    messages: Rows,
    gaps: Rows,
    joins: Rows,
    /// Room for three messages.
    scratch: Vec<Lanes>,
    traversal: Traversal,
}

/// Writes each state's share in the variance that `segments` of a branch add.
pub fn share_out(
    regimes: &Regimes,
    segments: impl Iterator<Item = (usize, f64, f64)>,
    length: f64,
    shares: &mut Vec<(usize, f64)>,
) {
    shares.clear();
    for (state, from, to) in segments {
        let (left, mean) = decay(regimes.pull(state) * (to - from) * length);
        shares.iter_mut().for_each(|share| share.1 *= left * left);
        let added = regimes.rates[state] * (to - from) * mean * (1.0 + left);
        match shares.iter_mut().find(|share| share.0 == state) {
            Some(share) => share.1 += added,
            None => shares.push((state, added)),
        }
    }
    let total = shares.iter().map(|share| share.1).sum::<f64>().max(f64::MIN_POSITIVE);
    shares.iter_mut().for_each(|share| share.1 /= total);
}

/// The same for every branch.
pub fn share_out_all(tree: &Tree, history: &History, regimes: &Regimes, shares: &mut [Vec<(usize, f64)>]) {
    for (node, shares) in shares.iter_mut().enumerate() {
        if history.paths[node].is_empty() {
            shares.clear();
            shares.push((history.state(node), 1.0));
        } else {
            share_out(
                regimes,
                segments(&history.paths[node], history.states[node]),
                tree.lengths[node],
                shares,
            );
        }
    }
}

fn blocks(count: usize, size: usize, rows: usize) -> Rows {
    Rows::zeros(count, rows * width_of(size) * LANES)
}

#[inline(always)]
fn join_row(tree: &Tree, node: usize) -> usize {
    node + 1 - tree.n_tips()
}

impl Dense {
    /// Takes all but the branches from `state`. The noise is in units of one.
    pub fn load(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        let mut values = Rows::zeros(model.n_tips(), self.size);
        model.fill_tips(state, true, &mut values);
        let noise = Vec::from_iter(state.noise.sds.iter().map(|sd| sd * sd));
        self.set_tips(&values, &model.tips.has_data, &noise);
        self.set_parameters(model, tree, state);
    }

    /// Sets a fork's message and its join, from its children's messages.
    #[inline(always)]
    fn join(&mut self, tree: &Tree, branches: &Branches, [node, left, right]: [usize; 3]) -> Join<'_> {
        let (size, rows) = (self.size, message_rows(self.size));
        let mut lifted = parts(size, &mut self.scratch, [rows, rows]);
        for (child, lifted) in [left, right].into_iter().zip(&mut lifted) {
            let arm = Arm::of(tree, branches, &self.covariances, child);
            self.covariances.provide(arm.row, arm.shares);
            arm.lift(&self.covariances, self.messages.lanes(child), lifted);
        }
        let (decays, join) =
            ([branches.decays[left], branches.decays[right]], self.joins.lanes_mut(join_row(tree, node)));
        merge(size, [lifted[0], lifted[1]], decays, join, Some(self.messages.lanes_mut(node)));
        Join::of(size, join)
    }

    /// Contrasts the root's message with its own distribution.
    fn join_root(&mut self, tree: &Tree, branches: &Branches) {
        let (arm, rows) = (Arm::of(tree, branches, &self.covariances, tree.root()), message_rows(self.size));
        let [nothing, prior] = parts(self.size, &mut self.scratch, [rows, rows]);
        nothing.fill(Lanes::ZERO);
        self.covariances.provide(arm.row, arm.shares);
        arm.descend(&self.covariances, nothing, prior);
        merge(self.size, [self.messages.lanes(tree.root()), prior], [1.0; 2], self.joins.lanes_mut(0), None);
    }

    pub fn pass_up(&mut self, tree: &Tree, branches: &Branches) {
        vectorized!({
            let size = self.size;
            for (tip, errors) in self.errors.chunks_exact(size).enumerate() {
                let variance = self.messages.row_mut(tip);
                for (column, (error, noise)) in errors.iter().zip(&self.noise).enumerate() {
                    variance[place(size, column, column)] = error + noise * branches.noise;
                }
            }
            for fork in tree.forks() {
                self.join(tree, branches, fork.nodes());
            }
        });
        self.join_root(tree, branches);
    }

    /// After [`Dense::pass_up`].
    pub fn contrasts(&self, tree: &Tree, branches: &Branches) -> Contrasts {
        let at_root = if branches.flat_root { self.size as f64 * VAGUE.ln() } else { 0.0 };
        let mut sums = Contrasts { squares: 0.0, log_determinant: -self.constant - at_root };
        vectorized!({
            for row in 0..tree.n_tips() {
                let join = Join::of(self.size, self.joins.lanes(row));
                sums.squares += join.squares();
                sums.log_determinant += join.log_determinant();
            }
        });
        sums
    }

    /// Finds every branch's gap.
    fn pass_down(&mut self, tree: &Tree, branches: &Branches) {
        let (size, rows) = (self.size, message_rows(self.size));
        self.gaps.shape(tree.n_nodes(), self.messages.columns());
        let at_root = Join::of(size, self.joins.lanes(0));
        let [precision, residual] = parts(size, self.gaps.lanes_mut(tree.root()), [size, 1]);
        precision.copy_from_slice(at_root.precision);
        residual.copy_from_slice(at_root.weighted);
        let [above, scratch] = parts(size, &mut self.scratch, [rows, rows]);
        for fork in tree.forks().iter().rev() {
            let [node, left, right] = fork.nodes();
            above.copy_from_slice(self.gaps.lanes(node));
            let children = self.gaps.two_rows_mut(left, right);
            split(
                size,
                [self.joins.lanes(join_row(tree, node)), above],
                [branches.decays[left], branches.decays[right]],
                scratch,
                [children.0, children.1].map(bytemuck::cast_slice_mut),
            );
        }
    }

    /// After [`Dense::pass_down`], the derivatives in the traits' noise variances.
    fn by_noise(&self, tree: &Tree, out: &mut [f64]) {
        out.fill(0.0);
        for gap in (0..tree.n_tips()).map(|tip| self.gaps.row(tip)) {
            for (column, out) in out.iter_mut().enumerate() {
                *out += 0.5
                    * (gap[place(self.size, self.size, column)].powi(2)
                        - gap[place(self.size, column, column)]);
            }
        }
    }

    /// After [`Dense::pass_up`], gives [`Dense::covariances`] the derivatives in its matrices.
    pub fn differentiate_covariances(&mut self, tree: &Tree, branches: &Branches, by_noise: &mut [f64]) {
        self.pass_down(tree, branches);
        self.by_noise(tree, by_noise);
        self.covariances.clear_derivatives();
        let size = self.size;
        sized!(size => {
            let (width, length) = (width_of(size), size * width_of(size));
            for (node, shares) in branches.shares.iter().enumerate() {
                let (precision, residual) = self.gaps.lanes(node)[..length + width].split_at(length);
                let row = self.covariances.row_of(tree, node);
                for &(state, share) in shares {
                    let (weight, out) = (0.5 * share * branches.variances[node], &mut self.covariances.derivative_mut(row, state)[..length]);
                    for cell in 0..length {
                        out[cell] += (residual[cell % width] * cells(residual)[cell / width] - precision[cell]) * weight;
                    }
                }
            }
        })
    }
}

impl Kernel for Dense {
    type Star<'a> = DenseStar<'a>;
    const IS_DENSE: bool = true;

    fn new(n_nodes: usize, size: usize) -> Self {
        Self {
            size,
            messages: blocks(n_nodes, size, message_rows(size)),
            joins: blocks(n_nodes / 2 + 1, size, join_rows(size)),
            scratch: vec![Lanes::ZERO; 3 * message_rows(size) * width_of(size)],
            ..Self::default()
        }
    }

    fn as_dense(&self) -> Option<&Dense> {
        Some(self)
    }

    fn set_tips(&mut self, values: &Rows, has_data: &[bool], noise: &[f64]) {
        let size = self.size;
        noise.clone_into(&mut self.noise);
        self.noise.resize(size, 0.0);
        self.errors.clear();
        for (tip, &has_data) in has_data.iter().enumerate() {
            self.messages.row_mut(tip)[place(size, size, 0)..][..size].copy_from_slice(values.row(tip));
            self.errors.resize((tip + 1) * size, if has_data { 0.0 } else { VAGUE });
        }
        self.constant = (size * has_data.iter().filter(|&&has| !has).count()) as f64 * VAGUE.ln();
    }

    fn set_parameters(&mut self, model: &TraitModel, tree: &Tree, state: &State) {
        let (size, Some(departures)) = (self.size, &model.departures) else { return };
        self.covariances.set(departures, tree, state);
        self.constant += model.n_contrasts() * state.covariance.log_determinant();
        for (each, &specimen_variance) in model.tips.uncertain.iter().zip(&state.latent.specimen_variances) {
            let absence = (VAGUE * std::f64::consts::TAU * model.tips.units[each.column].scale.powi(2)).ln();
            for cell in &each.cells {
                let seen = combine(&cell.observations, specimen_variance);
                let (mean, variance) = seen.unwrap_or((0.0, VAGUE));
                self.messages.row_mut(cell.tip)[place(size, size, each.column)] =
                    mean - model.covariate_part(state, cell.tip, each.column);
                self.errors[cell.tip * size + each.column] = variance;
                self.constant += seen.map_or(absence, |_| 0.0);
            }
        }
    }

    fn prune(&mut self, tree: &Tree, branches: &Branches) -> Contrasts {
        self.pass_up(tree, branches);
        self.contrasts(tree, branches)
    }

    /// The derivatives take the states' shares of each branch as fixed.
    fn differentiate(&mut self, tree: &Tree, branches: &Branches, gradient: &mut Gradient) {
        self.pass_up(tree, branches);
        self.pass_down(tree, branches);
        let (size, mut by_noise) = (self.size, vec![0.0; self.size]);
        self.by_noise(tree, &mut by_noise);
        gradient.log_noise =
            branches.noise * by_noise.iter().zip(&self.noise).map(|(by, noise)| by * noise).sum::<f64>();
        gradient.squares.resize(tree.n_nodes(), 0.0);
        sized!(size => {
            let (width, length) = (width_of(size), size * width_of(size));
            for (node, shares) in branches.shares.iter().enumerate() {
                let (precision, residual) = self.gaps.lanes(node)[..length + width].split_at(length);
                let (row, mut squares, mut expected) = (self.covariances.row_of(tree, node), 0.0, 0.0);
                for &(state, share) in shares {
                    let matrix = &self.covariances.matrix(row, state)[..length];
                    squares += share * quadratic_form(size, matrix, residual);
                    expected += share * dot_lanes(matrix, precision);
                }
                (gradient.squares[node], gradient.variances[node]) = (squares, 0.5 * (squares - expected));
            }
        })
    }

    fn traverse<const CLADES: bool>(
        &mut self,
        tree: &Tree,
        branches: &mut Branches,
        mut visit: impl FnMut(&mut DenseStar),
    ) {
        if CLADES {
            self.pass_up(tree, branches);
        }
        let mut traversal = std::mem::take(&mut self.traversal);
        traversal.walk(tree, self, branches, &mut visit);
        self.traversal = traversal;
        self.join_root(tree, branches);
    }

    /// It leaves the squares as NaN.
    fn draw_ancestors(&self, tree: &Tree, branches: &Branches, ancestors: &mut Ancestors, rng: &mut Rng) {
        let (size, rows, root) = (self.size, message_rows(self.size), tree.root());
        let mut scratch = vec![Lanes::ZERO; (3 * rows + join_rows(size)) * width_of(size)];
        let [parent, prior, posterior, join] = parts(size, &mut scratch, [rows, rows, rows, join_rows(size)]);
        ancestors.squares.fill(f64::NAN);
        vectorized!({
            let length = size * width_of(size);
            for (node, above) in [(root, root)].into_iter().chain(tree.branches_downward()) {
                let arm = Arm::of(tree, branches, &self.covariances, node);
                parent[length..].copy_from_slice(ancestors.values.lanes(above));
                arm.descend(&self.covariances, parent, prior);
                let value = ancestors.values.lanes_mut(node);
                if arm.variance == 0.0 && !arm.is_flat {
                    value.copy_from_slice(&prior[length..]);
                    continue;
                }
                merge(size, [self.messages.lanes(node), prior], [1.0; 2], join, Some(posterior));
                value.copy_from_slice(&posterior[length..]);
                add_normal(size, posterior, value, || rng.normal());
            }
        })
    }

    fn n_contrasts(&self, tree: &Tree) -> usize {
        tree.forks().len() + 1
    }

    /// It is standardised by the Cholesky factor of its variance.
    fn contrast(&self, tree: &Tree, _: &Branches, index: usize, out: &mut [Lanes]) -> f64 {
        let row = tree.forks().get(index).map_or(0, |fork| join_row(tree, fork.nodes()[0]));
        let (size, last, join) = (self.size, self.size - 1, Join::of(self.size, self.joins.lanes(row)));
        // With the traits in reverse, the precision's own factor is the inverse that is wanted.
        let precision =
            DMatrix::from_fn(size, size, |a, b| cells(join.precision)[place(size, last - a, last - b)]);
        let contrast = DVector::from_fn(size, |a, _| cells(join.contrast)[last - a]);
        let Some(factor) = precision.cholesky().map(|factor| factor.unpack()) else { return VAGUE };
        cells_mut(out)
            .iter_mut()
            .zip(factor.tr_mul(&contrast).iter().rev())
            .for_each(|(out, &score)| *out = score);
        factor[(last, last)].powi(-2)
    }
}
