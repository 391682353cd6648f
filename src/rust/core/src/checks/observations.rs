//! How probable it is that repeated measurements of one true value agree as they do: the specimens
//! of a species, and species at distance zero. The tree has no say in that.

use crate::model::TraitModel;
use crate::model::tips::observations::combine;
use crate::model::tips::{Specimens, UncertainTrait};
use crate::numerics::log_normal_density;

const GRID_POINTS: usize = 2000;

/// The log density of the observations with each true value integrated out under a flat prior. The
/// heated likelihood already has the Jacobian of the observations themselves.
pub fn log_evidence(model: &TraitModel) -> f64 {
    let of_trait = |each: &UncertainTrait| match each.specimens {
        None => agreement(each, 0.0),
        Some(specimens) => {
            let jacobian = -specimens.freedom * model.tips.units[each.column].scale.ln();
            jacobian + over_specimen_variance(each, specimens, model.priors.specimen_variance)
        }
    };
    model.tips.uncertain.iter().map(of_trait).sum()
}

/// Each observation of a cell as predicted by those before it.
fn agreement(each: &UncertainTrait, specimen_variance: f64) -> f64 {
    let mut total = 0.0;
    for observations in each.cells.iter().map(|cell| &cell.observations) {
        for (count, observation) in observations.iter().enumerate() {
            if let Some((mean, variance)) = combine(&observations[..count], specimen_variance) {
                let sd = (variance + observation.variance(specimen_variance)).sqrt();
                total += log_normal_density(observation.value, mean, sd);
            }
        }
    }
    total
}

/// By the midpoint rule, under the log-uniform prior.
fn over_specimen_variance(each: &UncertainTrait, specimens: Specimens, bounds: [f64; 2]) -> f64 {
    let shares =
        each.cells.iter().flat_map(|cell| &cell.observations).map(|observation| observation.specimen_share);
    let of_means: f64 = shares.filter(|&share| share > 0.0).map(|share| 0.5 * share.ln()).sum();
    let log_density = |log: f64| {
        specimens.freedom * log_normal_density(0.0, 0.0, (0.5 * log).exp()) + agreement(each, log.exp())
            - 0.5 * specimens.squares * (-log).exp()
    };
    let [mut low, mut high] = bounds.map(f64::ln);
    let prior = -(high - low).ln();
    let mut integral = f64::NAN;
    // Many specimens make a narrow peak, which the first pass only locates.
    for _ in 0..2 {
        let (start, width) = (low, (high - low) / GRID_POINTS as f64);
        let heights: Vec<f64> =
            (0..GRID_POINTS).map(|at| log_density(start + width * (at as f64 + 0.5))).collect();
        let peak = heights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        integral = peak + (width * heights.iter().map(|height| (height - peak).exp()).sum::<f64>()).ln();
        let matters = |height: &f64| *height > peak - 40.0;
        low = low.max(start + width * (heights.iter().position(matters).unwrap_or(0) as f64 - 1.0));
        high =
            high.min(start + width * (heights.iter().rposition(matters).unwrap_or(GRID_POINTS) + 2) as f64);
    }
    of_means + prior + integral
}
