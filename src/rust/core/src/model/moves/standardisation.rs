//! Coordinates in which the lognormal factors' scores are nearly independent and standard normal.
//!
//! Each score is standardised under the [`RateApproximation`], given the scores above it. That
//! holds a rate still where the traits know it, and lets it follow the spreads and the states'
//! rates where they do not. The approximation sees the log rates less their weighted mean, the
//! *level*, which is a coordinate of its own; an auxiliary normal takes up the slack.
//!
//! To the tips, a pull looks like a rate that rises through time. So where the model has a trend,
//! the approximation sees the sum of the two, and the pull can move without disturbing the rest.

use super::RateApproximation;
use crate::model::history::{History, segments};
use crate::model::rates::{Background, Role};
use crate::model::{TraitModel, state::State, state_rates::StateRates};
use crate::numerics::elementary::{dot, exp, ln, sum};
use crate::numerics::{Draw, Rng, rows::columns};
use crate::tree::Tree;
use crate::vectorized;

/// The numbers besides the scores' coordinates that give the rates, or the derivatives in them.
#[derive(Clone, Debug, Default)]
pub struct Scalars {
    /// Of the own and the inherited factor. A negative spread only mirrors the scores.
    pub spreads: [f64; 2],
    pub level: f64,
    /// The root's standardised log rate.
    pub root: f64,
    /// The states' log rates, whose mean has no effect; then any trend, with the pull's part.
    pub log_rates: Vec<f64>,
    /// That part.
    pub pull_trend: f64,
}

/// A standard normal score that, times `spread`, is seen through a normal likelihood whose slope
/// at zero is `slope`.
#[derive(Clone, Copy)]
struct Score {
    spread: f64,
    slope: f64,
    curvature: f64,
    /// Its posterior standard deviation.
    sd: f64,
}

impl Score {
    #[inline(always)]
    fn sd(spread: f64, curvature: f64) -> f64 {
        (1.0 + spread * spread * curvature).sqrt().recip()
    }

    #[inline(always)]
    fn at(self, coordinate: f64) -> f64 {
        self.sd * (self.spread * self.sd * self.slope + coordinate)
    }

    #[inline(always)]
    fn coordinate(self, score: f64) -> f64 {
        score / self.sd - self.spread * self.sd * self.slope
    }

    /// From the derivative in spread times score, those in the coordinate, the slope and the
    /// spread, with the score's prior and the Jacobian.
    #[inline(always)]
    fn pull_back(self, coordinate: f64, score: f64, by_product: f64) -> [f64; 3] {
        let Self { spread, slope, curvature, sd } = self;
        let (by_score, shrinking) = (spread * by_product - score, spread * curvature * sd * sd);
        let drift = sd * (slope * sd - shrinking * (2.0 * spread * slope * sd + coordinate));
        [by_score * sd, by_score * spread * sd * sd, by_product * score + by_score * drift - shrinking]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Standardisation {
    n: usize,
    /// The places of the own and the inherited factor in the background.
    factors: [Option<usize>; 2],
    trend: Option<usize>,
    height: f64,
    /// State by state, the share of each branch that is spent in it; then, for a trend, their times.
    shares: Vec<f64>,
    slopes: Vec<f64>,
    curvatures: Vec<f64>,
    total_curvature: f64,
    /// What a clade says about the inherited step above it, at the usual spreads: the curvature,
    /// the fall of the slope with the parent's log rate, the slope, and its fall with each state's.
    step_curvatures: Vec<f64>,
    step_couplings: Vec<f64>,
    step_slopes: Vec<f64>,
    root_lengths: Vec<f64>,
    /// The root's mean and its fall with each state's log rate, and its variance as a constant and
    /// a multiple of the squared inherited spread.
    root_means: Vec<f64>,
    root_variances: [f64; 2],
    /// What the traits say about each state's log rate beside the others'.
    pub state_information: Vec<f64>,
    /// Of the latest placing.
    auxiliary: f64,
    buffers: Vec<f64>,
}

impl Standardisation {
    /// The number of the scores' coordinates.
    pub fn dimensions(&self) -> usize {
        self.n * self.factors.iter().flatten().count()
    }

    pub fn total_curvature(&self) -> f64 {
        self.total_curvature
    }

    pub fn prepare(
        &mut self,
        model: &TraitModel,
        tree: &Tree,
        history: &History,
        approximation: &RateApproximation,
    ) {
        vectorized!({
            let (n, n_states) = (tree.n_nodes(), model.n_states());
            (self.n, self.factors) = (n, [Role::Own, Role::Inherited].map(|role| model.factors.find(role)));
            self.shares.clear();
            (self.trend, self.height) =
                (model.factors.find(Role::Trend), model.pull.as_ref().map_or(0.0, |pull| pull.height));
            self.shares.resize((n_states + self.trend.iter().count()) * n, 0.0);
            if self.trend.is_some() {
                tree.middles(&mut self.shares[n_states * n..]);
            }
            for (node, (path, &end)) in history.paths.iter().zip(&history.states).enumerate() {
                if path.is_empty() {
                    self.shares[usize::from(end) * n + node] = 1.0;
                } else {
                    segments(path, end)
                        .for_each(|(state, from, to)| self.shares[state * n + node] += to - from);
                }
            }
            let RateApproximation { slopes, curvatures, spreads, .. } = approximation;
            let centre = sum(slopes) / (sum(curvatures) + 1e-9);
            self.slopes.clear();
            self.slopes
                .extend(slopes.iter().zip(curvatures).map(|(slope, curvature)| slope - curvature * centre));
            // A little more keeps the level defined when the traits say nothing.
            self.curvatures.clear();
            self.curvatures.extend(curvatures.iter().map(|curvature| curvature + 1.0 / n as f64));
            self.total_curvature = sum(&self.curvatures);
            self.gather_clades(tree, *spreads, self.shares.len() / n);
        })
    }

    /// Passes the approximation up the tree, with the own factor integrated out.
    #[inline(always)]
    fn gather_clades(&mut self, tree: &Tree, [own, inherited]: [f64; 2], n_columns: usize) {
        let (n, root, is_inherited) = (self.n, tree.root(), self.factors[1].is_some());
        let [dampings, seen, below, gains] = columns(&mut self.buffers, n);
        for ((damping, seen), curvature) in dampings.iter_mut().zip(&mut *seen).zip(&self.curvatures) {
            *damping = (1.0 + own * own * curvature).recip();
            *seen = *damping * curvature;
        }
        let unshared = sum(seen);
        let mut at_root = unshared;
        if is_inherited {
            self.root_lengths.clear();
            self.root_lengths.extend(tree.lengths.iter().map(|length| length.sqrt()));
            self.step_curvatures.resize(n, 0.0);
            self.step_couplings.resize(n, 0.0);
            self.step_slopes.resize((1 + n_columns) * n, 0.0);
            below.fill(0.0);
            for fork in tree.forks() {
                let [parent, left, right] = fork.nodes();
                for node in [left, right] {
                    let (curvature, coupling) =
                        (0.25 * seen[node] + below[node], 0.5 * seen[node] + below[node]);
                    let variance = inherited * inherited * tree.lengths[node];
                    gains[node] = variance / (1.0 + variance * curvature);
                    below[parent] += seen[node] + below[node] - gains[node] * coupling * coupling;
                    (self.step_curvatures[node], self.step_couplings[node]) = (curvature, coupling);
                }
            }
            at_root = seen[root] + below[root];
        }
        self.root_variances = [
            unshared.recip(),
            (at_root.recip() - unshared.recip()).max(0.0) / (inherited * inherited + 1e-300),
        ];
        self.root_means.clear();
        self.state_information.clear();
        for column in 0..=n_columns {
            let shares = &self.shares[column.saturating_sub(1) * n..][..n];
            let weights = if column == 0 { &self.slopes } else { &self.curvatures };
            for node in 0..n {
                seen[node] = dampings[node] * weights[node] * if column == 0 { 1.0 } else { shares[node] };
            }
            let (mut total, mut information) = (sum(seen), dot(seen, shares));
            if is_inherited {
                let slopes = &mut self.step_slopes[column * n..][..n];
                below.fill(0.0);
                for fork in tree.forks() {
                    let [parent, left, right] = fork.nodes();
                    for node in [left, right] {
                        slopes[node] = 0.5 * seen[node] + below[node];
                        below[parent] +=
                            seen[node] + below[node] - gains[node] * self.step_couplings[node] * slopes[node];
                        information -= gains[node] * slopes[node] * slopes[node];
                    }
                }
                total = seen[root] + below[root];
            }
            self.root_means.push(total / at_root);
            self.state_information
                .extend((column > 0).then_some((information - total * total / at_root).max(0.0)));
        }
    }

    fn root_sd(&self, scalars: &Scalars) -> f64 {
        (self.root_variances[0] + self.root_variances[1] * scalars.spreads[1].powi(2)).sqrt()
    }

    fn root_mean(&self, scalars: &Scalars) -> f64 {
        self.root_means[0] - dot(&self.root_means[1..], &scalars.log_rates)
    }

    /// `out` less each state's log rate times its row of `rows`.
    #[inline(always)]
    fn subtract_states(out: &mut [f64], rows: &[f64], log_rates: &[f64], sign: f64) {
        for (row, log_rate) in rows.chunks_exact(out.len()).zip(log_rates) {
            out.iter_mut().zip(row).for_each(|(out, value)| *out -= sign * log_rate * value);
        }
    }

    /// Finds the coordinates of a state's rates.
    pub fn standardise(
        &mut self,
        tree: &Tree,
        State { background, state_rates: StateRates { rates, .. }, pull, .. }: &State,
        (coordinates, scalars): (&mut [f64], &mut Scalars),
        rng: &mut Rng,
    ) {
        vectorized!({
            let (n, [own, inherited]) =
                (self.n, self.factors.map(|place| place.map(|place| &background.factors[place])));
            scalars.spreads = [own, inherited].map(|factor| factor.map_or(0.0, |factor| factor.spread));
            scalars.log_rates.clear();
            scalars.log_rates.extend(rates.iter().map(|rate| rate.ln()));
            scalars.pull_trend = self.trend.map_or(0.0, |_| 2.0 * pull.mean_rate());
            scalars
                .log_rates
                .extend(self.trend.map(|place| background.factors[place].spread + scalars.pull_trend));
            let (root_mean, root_sd) = (self.root_mean(scalars), self.root_sd(scalars));
            let [centres, nodes, above, slopes] = columns(&mut self.buffers, n);
            centres.fill(0.0);
            Self::subtract_states(centres, &self.shares, &scalars.log_rates, -1.0);
            if let Some(factor) = inherited {
                (nodes[tree.root()], above[tree.root()]) = (0.0, 0.0);
                for (node, parent) in tree.branches_downward() {
                    above[node] = nodes[parent];
                    nodes[node] = above[node] + factor.spread * self.root_lengths[node] * factor.scores[node];
                    centres[node] += 0.5 * (above[node] + nodes[node]);
                }
            }
            let own_part = own.map_or(0.0, |factor| factor.spread * dot(&self.curvatures, &factor.scores));
            let mean = (dot(&self.curvatures, centres) + own_part) / self.total_curvature;
            let root = rng.normal() / self.total_curvature.sqrt() - mean;
            self.auxiliary = root + mean;
            scalars.level = background.mean.ln() - 0.5 * scalars.spreads[0].powi(2) + mean
                - scalars.pull_trend * self.height;
            scalars.root = (root - root_mean) / root_sd;
            let (own_coordinates, step_coordinates) =
                coordinates.split_at_mut(if own.is_some() { n } else { 0 });
            if let Some(factor) = own {
                let (spread, scores, all_slopes, curvatures) =
                    (factor.spread, &factor.scores[..n], &self.slopes[..n], &self.curvatures[..n]);
                for (node, coordinate) in own_coordinates.iter_mut().enumerate() {
                    let (curvature, slope) =
                        (curvatures[node], all_slopes[node] - curvatures[node] * (root + centres[node]));
                    *coordinate = Score { spread, slope, curvature, sd: Score::sd(spread, curvature) }
                        .coordinate(scores[node]);
                }
            }
            if let Some(factor) = inherited {
                slopes.copy_from_slice(&self.step_slopes[..n]);
                Self::subtract_states(slopes, &self.step_slopes[n..], &scalars.log_rates, 1.0);
                for (node, coordinate) in step_coordinates[..n].iter_mut().enumerate() {
                    let (spread, curvature) =
                        (factor.spread * self.root_lengths[node], self.step_curvatures[node]);
                    let slope = slopes[node] - self.step_couplings[node] * (root + above[node]);
                    *coordinate = Score { spread, slope, curvature, sd: Score::sd(spread, curvature) }
                        .coordinate(factor.scores[node]);
                }
            }
        })
    }

    /// Sets the mean and the lognormal factors of `background`, for states' rates of `exp(log_rates)`.
    pub fn place(
        &mut self,
        tree: &Tree,
        coordinates: &[f64],
        scalars: &Scalars,
        background: &mut Background,
    ) {
        vectorized!({
            let (n, root) = (self.n, self.root_mean(scalars) + scalars.root * self.root_sd(scalars));
            let [centres, above, nodes, own_slopes, own_sds, step_slopes, step_sds, keeps] =
                columns(&mut self.buffers, n);
            let (own_coordinates, step_coordinates) =
                coordinates.split_at(if self.factors[0].is_some() { n } else { 0 });
            centres.fill(if self.factors[1].is_some() { 0.0 } else { root });
            Self::subtract_states(centres, &self.shares, &scalars.log_rates, -1.0);
            if let Some(factor) = self.factors[1].map(|place| &mut background.factors[place]) {
                factor.spread = scalars.spreads[1];
                let (roots, curvatures, couplings) =
                    (&self.root_lengths[..n], &self.step_curvatures[..n], &self.step_couplings[..n]);
                let (coordinates, scores) = (&step_coordinates[..n], &mut factor.scores[..n]);
                step_slopes.copy_from_slice(&self.step_slopes[..n]);
                Self::subtract_states(step_slopes, &self.step_slopes[n..], &scalars.log_rates, 1.0);
                for node in 0..n {
                    let (spread, curvature) = (scalars.spreads[1] * roots[node], curvatures[node]);
                    let sd = Score::sd(spread, curvature);
                    nodes[node] = spread
                        * Score { spread, slope: step_slopes[node], curvature, sd }.at(coordinates[node]);
                    (step_sds[node], keeps[node]) = (sd, 1.0 - (spread * sd).powi(2) * couplings[node]);
                }
                (nodes[tree.root()], above[tree.root()]) = (root, root);
                for fork in tree.forks().iter().rev() {
                    let [parent, left, right] = fork.nodes();
                    let at_parent = nodes[parent];
                    for node in [left, right] {
                        (above[node], nodes[node]) = (at_parent, nodes[node] + keeps[node] * at_parent);
                    }
                }
                for node in 0..n {
                    step_slopes[node] -= couplings[node] * above[node];
                    let spread = scalars.spreads[1] * roots[node];
                    scores[node] =
                        Score { spread, slope: step_slopes[node], curvature: 0.0, sd: step_sds[node] }
                            .at(coordinates[node]);
                    centres[node] += 0.5 * (above[node] + nodes[node]);
                }
            }
            if let Some(factor) = self.factors[0].map(|place| &mut background.factors[place]) {
                let (spread, slopes, curvatures) =
                    (scalars.spreads[0], &self.slopes[..n], &self.curvatures[..n]);
                let (coordinates, scores) = (&own_coordinates[..n], &mut factor.scores[..n]);
                factor.spread = spread;
                for node in 0..n {
                    let (curvature, slope) =
                        (curvatures[node], slopes[node] - curvatures[node] * centres[node]);
                    (own_slopes[node], own_sds[node]) = (slope, Score::sd(spread, curvature));
                    scores[node] =
                        Score { spread, slope, curvature, sd: own_sds[node] }.at(coordinates[node]);
                    centres[node] += spread * scores[node];
                }
            }
            self.auxiliary = dot(&self.curvatures, centres) / self.total_curvature;
            let median = scalars.level - self.auxiliary + root + scalars.pull_trend * self.height;
            background.mean = exp(median + 0.5 * scalars.spreads[0].powi(2));
            if let Some((place, trend)) = self.trend.zip(scalars.log_rates.last()) {
                background.factors[place].spread = trend - scalars.pull_trend;
            }
        })
    }

    /// After placing: the branches' log rates as the approximation sees them, without any shifts,
    /// and a term to add to each.
    #[inline(always)]
    pub fn log_rates(&self, scalars: &Scalars) -> (&[f64], f64) {
        (&self.buffers[..self.n], scalars.level - self.auxiliary)
    }

    /// After placing: the log of any inherited factor at the top and the bottom of each branch.
    #[inline(always)]
    pub fn inherited_ends(&self) -> Option<[&[f64]; 2]> {
        self.factors[1].map(|_| [1, 2].map(|column| &self.buffers[column * self.n..][..self.n]))
    }

    /// After placing: the log density of the scores and the auxiliary normal.
    pub fn log_prior(&self, background: &Background) -> f64 {
        vectorized!({
            let squares = self.factors.iter().flatten().map(|&place| &background.factors[place].scores);
            -0.5 * (squares.map(|scores| dot(scores, scores)).sum::<f64>()
                + self.total_curvature * self.auxiliary.powi(2))
        })
    }

    /// After placing: the log Jacobian, which depends only on the spreads.
    pub fn log_jacobian(&mut self, scalars: &Scalars) -> f64 {
        vectorized!({
            let mut total = self.root_sd(scalars).ln();
            let [_, _, _, _, own_sds, _, step_sds, _, logs] = columns(&mut self.buffers, self.n);
            for (sds, factor) in [own_sds, step_sds].into_iter().zip(self.factors) {
                if factor.is_some() {
                    logs.iter_mut().zip(sds).for_each(|(log, sd)| *log = ln(*sd));
                    total += sum(logs);
                }
            }
            total
        })
    }

    /// After placing: the chain rule, with the two terms above. It takes the derivatives in each
    /// branch's log rate, the shares of those at the branches' lower ends, and the priors' derivatives
    /// in the log mean and in the trend.
    pub fn differentiate(
        &mut self,
        tree: &Tree,
        (coordinates, scalars, background): (&[f64], &Scalars, &Background),
        ([by_rate, lower_shares], [by_mean, by_trend]): ([&[f64]; 2], [f64; 2]),
        (by_coordinate, by_scalar): (&mut [f64], &mut Scalars),
    ) {
        vectorized!({
            let (n, root_sd) = (self.n, self.root_sd(scalars));
            let [_, _, _, own_slopes, own_sds, step_slopes, step_sds, keeps, by_centre, parts, by_node] =
                columns(&mut self.buffers, n);
            let own_count = if self.factors[0].is_some() { n } else { 0 };
            let (by_own, by_step) = by_coordinate.split_at_mut(own_count);
            let (by_rate, curvatures) = (&by_rate[..n], &self.curvatures[..n]);
            by_scalar.level = sum(by_rate) + by_mean;
            let by_weight = -by_scalar.level / self.total_curvature - self.auxiliary;
            by_scalar.spreads = [by_mean * scalars.spreads[0], 0.0];
            if let Some(place) = self.factors[0] {
                let (spread, scores) = (scalars.spreads[0], &background.factors[place].scores[..n]);
                let (coordinates, by_own) = (&coordinates[..n], &mut by_own[..n]);
                for node in 0..n {
                    let (curvature, direct) =
                        (curvatures[node], by_rate[node] + by_weight * curvatures[node]);
                    let score = Score { spread, slope: own_slopes[node], curvature, sd: own_sds[node] };
                    let by = score.pull_back(coordinates[node], scores[node], direct);
                    (by_own[node], by_centre[node], parts[node]) = (by[0], direct - by[1] * curvature, by[2]);
                }
                by_scalar.spreads[0] += sum(parts);
            } else {
                (0..n).for_each(|node| by_centre[node] = by_rate[node] + by_weight * curvatures[node]);
            }
            by_scalar.log_rates.clear();
            for shares in self.shares.chunks_exact(n) {
                by_scalar.log_rates.push(dot(shares, by_centre));
            }
            let mut by_root = by_mean + sum(by_centre);
            if let Some(place) = self.factors[1] {
                let (roots, step_curvatures, couplings) =
                    (&self.root_lengths[..n], &self.step_curvatures[..n], &self.step_couplings[..n]);
                let (coordinates, scores, by_step) = (
                    &coordinates[own_count..][..n],
                    &background.factors[place].scores[..n],
                    &mut by_step[..n],
                );
                for (node, lower_share) in lower_shares[..n].iter().enumerate() {
                    let tilt = by_rate[node] * (lower_share - 0.5);
                    let through_score = scores[node]
                        * scalars.spreads[1]
                        * roots[node]
                        * step_sds[node].powi(2)
                        * couplings[node];
                    by_node[node] = 0.5 * by_centre[node] + tilt;
                    parts[node] = 0.5 * by_centre[node] - tilt + through_score;
                }
                for fork in tree.forks() {
                    let [parent, left, right] = fork.nodes();
                    by_node[parent] += keeps[left] * by_node[left]
                        + parts[left]
                        + keeps[right] * by_node[right]
                        + parts[right];
                }
                by_root = by_node[tree.root()] + parts[tree.root()] + by_mean;
                for node in 0..n {
                    let spread = scalars.spreads[1] * roots[node];
                    let score = Score {
                        spread,
                        slope: step_slopes[node],
                        curvature: step_curvatures[node],
                        sd: step_sds[node],
                    };
                    let by = score.pull_back(coordinates[node], scores[node], by_node[node]);
                    (by_step[node], by_centre[node], parts[node]) = (by[0], by[1], by[2] * roots[node]);
                }
                let widening = self.root_variances[1] * scalars.spreads[1] / root_sd;
                by_scalar.spreads[1] = sum(parts) + widening * (by_root * scalars.root + root_sd.recip());
                for (by, slopes) in by_scalar.log_rates.iter_mut().zip(self.step_slopes[n..].chunks_exact(n))
                {
                    *by -= dot(slopes, by_centre);
                }
            }
            by_scalar.root = by_root * root_sd;
            if let Some(by) = by_scalar.log_rates.last_mut().filter(|_| self.trend.is_some()) {
                *by += by_trend;
            }
            by_scalar
                .log_rates
                .iter_mut()
                .zip(&self.root_means[1..])
                .for_each(|(by, share)| *by -= by_root * share);
        })
    }
}
