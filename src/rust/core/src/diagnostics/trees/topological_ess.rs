//! Effective sample sizes of a run's topologies, from path distances.
//!
//! As the distance is Euclidean, its mean square at a lag follows from the lagged products of the
//! coordinates, so no matrix of distances between all trees is ever made.

use super::paths::PathTable;
use crate::diagnostics::autocovariance::PowerSpectrum;
use crate::diagnostics::moments::{dot, mean};
use crate::diagnostics::tracer_ess;
use crate::numerics::intervals::Interval;
use nalgebra::{DMatrix, DVector};

const MOST_LAGS: usize = 100;
/// The Fréchet ESS uses no lag that has fewer pairs of trees than this.
const FEWEST_PAIRS: usize = 5;
/// A run with more topologies than this is measured from `SPREAD_FOCI` evenly spaced draws.
const MOST_FOCI: usize = 1000;
const SPREAD_FOCI: usize = 100;

/// The statistics are NaN for a run with one topology or under ten draws.
#[derive(Clone, Debug)]
pub struct TopologicalEss {
    /// Lanfear et al. (2016).
    pub approximate_ess: f64,
    /// The lag, in draws, at which trees are about as far apart as they get.
    pub autocorrelation_time: f64,
    /// That lag lies past the end of `jumps`, so the approximate ESS is too high.
    pub is_upper_bound: bool,
    /// The Fréchet-correlation ESS, as in the R package treess.
    pub frechet_ess: f64,
    /// The mean squared distance at lags 1, 2, ...
    pub jumps: Vec<f64>,
}

impl PathTable {
    pub fn topological_ess(&self) -> TopologicalEss {
        self.topological_ess_of_first(self.draws.len())
    }

    pub fn topological_ess_of_first(&self, n: usize) -> TopologicalEss {
        let draws = &self.draws[..n];
        if n < 2 * FEWEST_PAIRS || draws.iter().all(|&draw| draw == draws[0]) {
            let (approximate_ess, autocorrelation_time, frechet_ess) = (f64::NAN, f64::NAN, f64::NAN);
            let (is_upper_bound, jumps) = (false, Vec::new());
            return TopologicalEss {
                approximate_ess,
                autocorrelation_time,
                is_upper_bound,
                frechet_ess,
                jumps,
            };
        }
        let moments = PathMoments::new(self, draws);
        let jumps: Vec<f64> = (1..=MOST_LAGS.min(n - 1)).map(|lag| moments.jump(lag)).collect();
        let plateau = fit_plateau(&jumps);
        let climbing = jumps.iter().take_while(|&&jump| jump <= 0.95 * plateau).count();
        let farthest = jumps.iter().copied().fold(0.0, f64::max);
        let overlap = |(jump, lag): (&f64, usize)| (1.0 - lag as f64 / n as f64) * (1.0 - jump / farthest);
        TopologicalEss {
            approximate_ess: n as f64
                / (1.0 + 2.0 * jumps[..climbing].iter().zip(1..).map(overlap).sum::<f64>()),
            autocorrelation_time: (climbing + 1) as f64,
            is_upper_bound: climbing == jumps.len(),
            frechet_ess: moments.frechet_ess(draws),
            jumps,
        }
    }

    /// The pseudo-ESS, over the choice of focal tree.
    pub fn pseudo_ess(&self) -> Interval {
        let n = self.draws.len();
        let chosen: Vec<usize> = if self.n_topologies <= MOST_FOCI {
            self.draws.iter().map(|&draw| draw as usize).collect()
        } else {
            (0..SPREAD_FOCI)
                .map(|focus| self.draws[(2 * focus + 1) * n / (2 * SPREAD_FOCI)] as usize)
                .collect()
        };
        let mut foci = chosen.clone();
        foci.sort_unstable();
        foci.dedup();
        let by_focus = self.focal_ess(&foci);
        let sizes: Vec<f64> =
            chosen.iter().map(|focus| by_focus[foci.partition_point(|f| f < focus)]).collect();
        Interval::of_draws(sizes)
    }

    /// Tracer's ESS of the distances to each of some topologies. Topology 0 is the first draw's.
    pub fn focal_ess(&self, foci: &[usize]) -> Vec<f64> {
        let mut products = DMatrix::zeros(self.n_topologies, foci.len());
        let mut squares = DVector::zeros(self.n_topologies);
        for block in self.blocks() {
            products.gemm(1.0, &block, &block.select_rows(foci).transpose(), 1.0);
            squares += block.component_mul(&block).column_sum();
        }
        let ess = |(column, &focus): (usize, &usize)| {
            let distance =
                |other: usize| (squares[other] + squares[focus] - 2.0 * products[(other, column)]).sqrt();
            tracer_ess(&self.draws.iter().map(|&draw| distance(draw as usize)).collect::<Vec<_>>())
        };
        foci.iter().enumerate().map(ess).collect()
    }
}

/// Sums over the draws as points about their mean.
struct PathMoments {
    /// By lag.
    products: Vec<f64>,
    /// Entry r is the summed squared length of the first r points.
    squares: Vec<f64>,
    /// Entry r is the squared length of the sum of the first r points, and so of the others too.
    drift: Vec<f64>,
}

impl PathMoments {
    fn new(table: &PathTable, draws: &[u32]) -> Self {
        let n = draws.len();
        let (mut spectrum, mut squares, mut drift) =
            (PowerSpectrum::new(n), vec![0.0; n + 1], vec![0.0; n + 1]);
        let mut series = Vec::new();
        for block in table.blocks() {
            series.clear();
            for column in block.as_slice().chunks(table.n_topologies) {
                series.extend(draws.iter().map(|&draw| column[draw as usize]));
            }
            for coordinate in series.chunks_mut(n) {
                let (centre, mut sum) = (mean(coordinate), 0.0);
                for ((value, square), drift) in
                    coordinate.iter_mut().zip(&mut squares[1..]).zip(&mut drift[1..])
                {
                    *value -= centre;
                    sum += *value;
                    *square += *value * *value;
                    *drift += sum * sum;
                }
            }
            spectrum.add(&series);
        }
        (1..=n).for_each(|count| squares[count] += squares[count - 1]);
        Self { products: spectrum.into_products(), squares, drift }
    }

    /// The summed squares of the points with a partner `lag` later, and of those partners.
    fn squares_of_ends(&self, lag: usize) -> (f64, f64) {
        let n = self.products.len();
        (self.squares[n - lag], self.squares[n] - self.squares[lag])
    }

    fn jump(&self, lag: usize) -> f64 {
        let (early, late) = self.squares_of_ends(lag);
        (early + late - 2.0 * self.products[lag]).max(0.0) / (self.products.len() - lag) as f64
    }

    fn frechet_ess(&self, draws: &[u32]) -> f64 {
        let n = draws.len();
        let mut stays = draws.chunk_by(|a, b| a == b).map(<[u32]>::len);
        let longest_still_end = stays.next().max(stays.next_back()).unwrap_or(n);
        let correlation = |lag: usize| {
            let count = n - lag;
            if lag == 0 || count <= longest_still_end {
                return 1.0;
            }
            let variance = |squares: f64, drift: f64| (squares - drift / count as f64) / (count - 1) as f64;
            let (early, late) = self.squares_of_ends(lag);
            let (early, late) = (variance(early, self.drift[count]), variance(late, self.drift[lag]));
            (early + late - self.jump(lag)) / (2.0 * (early * late).sqrt())
        };
        let pairs = (1..n - FEWEST_PAIRS).step_by(2).map(|lag| correlation(lag - 1) + correlation(lag));
        let smallest_yet = pairs.take_while(|&pair| pair >= 0.0).scan(f64::INFINITY, |smallest, pair| {
            *smallest = pair.min(*smallest);
            Some(*smallest)
        });
        let time = 2.0 * smallest_yet.sum::<f64>() - 1.0;
        n as f64 / if time > 0.0 { time } else { 1.0 }
    }
}

/// The height A of the least-squares curve A (1 - exp(-lag / scale)). The best height for a scale
/// is linear in the data, so only the scale is searched, on finer and finer grids.
fn fit_plateau(jumps: &[f64]) -> f64 {
    let fit = |log_scale: f64| {
        let rate = (-log_scale).exp();
        let curve: Vec<f64> = (1..=jumps.len()).map(|lag| -(-rate * lag as f64).exp_m1()).collect();
        let height = dot(&curve, jumps) / dot(&curve, &curve);
        (height, height * dot(&curve, jumps))
    };
    let mut best = 5.0;
    for step in [0.4, 0.02, 0.001] {
        let grid = (-20..=20).map(|index| best + step * f64::from(index)).map(|point| (point, fit(point).1));
        best = grid.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(best, |(point, _)| point);
    }
    fit(best).0
}
