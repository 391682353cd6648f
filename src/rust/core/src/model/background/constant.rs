//! One background rate for the whole tree.

use super::{Background, BackgroundModel};
use crate::model::{sampler::Sampler, spec::Priors};
use crate::numerics::Rng;
use crate::tree::Tree;

pub struct Constant;

impl BackgroundModel for Constant {
    fn draw_effects(&self, _: &Priors, _: &Tree, _: &mut Rng) -> Vec<f64> {
        Vec::new()
    }

    fn rates(&self, background: &Background, _: &Tree, rates: &mut [f64]) {
        rates.fill(background.mean);
    }

    fn update(&self, _: &mut Sampler) {}
}
