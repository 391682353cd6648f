//! Four categories of rate that stand in for a gamma distribution over sites.

use super::eigen::symmetric_eigen;
use crate::numerics::{lanes::Lanes, log_gamma};
use nalgebra::Matrix4;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SiteRates {
    Equal,
    /// The mean of each quarter of the distribution (Yang 1994).
    Gamma,
    /// Generalised Gauss-Laguerre quadrature (Felsenstein 2001).
    Quadrature,
}

impl SiteRates {
    /// The rates, slowest first, and their probabilities. The mean rate is 1.
    pub fn categories(self, shape: f64) -> (Lanes, Lanes) {
        let even = Lanes([0.25; 4]);
        match self {
            Self::Equal => (Lanes([1.0; 4]), even),
            Self::Gamma => {
                let [a, b, c] = [0.25, 0.5, 0.75].map(|share| mean_below_quantile(shape, share));
                (Lanes([a, b - a, c - b, 1.0 - c]) * 4.0, even)
            }
            Self::Quadrature => quadrature(shape),
        }
    }
}

/// The part of a gamma distribution's mean that lies below one of its quantiles.
fn mean_below_quantile(shape: f64, share: f64) -> f64 {
    // The log of the distribution function is concave in log x, so Newton's method climbs to the
    // quantile from this underestimate without passing it.
    let offset = log_gamma(shape + 1.0) + share.ln();
    let mut log_x = offset / shape;
    let mut tail = 0.0;
    for _ in 0..100 {
        let x = log_x.exp();
        let (mut term, mut divisor) = (1.0, shape);
        tail = 0.0;
        while term > 1e-17 * tail {
            divisor += 1.0;
            term *= x / divisor;
            tail += term;
        }
        let step = (offset + x - shape * log_x - tail.ln_1p()) * (1.0 + tail) / shape;
        log_x += step;
        if step < 1e-13 {
            break;
        }
    }
    share * tail / (1.0 + tail)
}

/// The nodes and weights come from the eigenvectors of the Jacobi matrix (Golub & Welsch 1969).
fn quadrature(shape: f64) -> (Lanes, Lanes) {
    let jacobi = Matrix4::from_fn(|row, column| {
        let k = row.max(column) as f64;
        match row.abs_diff(column) {
            0 => 2.0 * k + shape,
            1 => (k * (k + shape - 1.0)).sqrt(),
            _ => 0.0,
        }
    });
    let (values, vectors) = symmetric_eigen(jacobi);
    let mut order = [0, 1, 2, 3];
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    (Lanes(order.map(|k| values[k] / shape)), Lanes(order.map(|k| vectors[(0, k)].powi(2))))
}
