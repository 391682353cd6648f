//! The gradient, in the units that remove the pull.

use super::OrnsteinUhlenbeck;
use crate::model::likelihood::{Branches, Gradient, NoisyBrownian, Rescaling, VAGUE};
use crate::numerics::{lanes::Lanes, rows::Rows};
use crate::tree::Tree;
use crate::{unrolled, vectorized};

/// The whitened tips in those units. A trajectory that changes the whitening rewrites them.
#[derive(Clone, Debug, Default)]
pub struct NoisyTips {
    rescaling: Rescaling,
    kernel: NoisyBrownian,
    noise: Vec<Lanes>,
    /// The precisions of the tips' gaps, each times its squared scale, summed.
    precisions: Vec<Lanes>,
}

impl NoisyTips {
    pub fn scales(&self) -> &[f64] {
        &self.rescaling.scales
    }

    /// Of the latest gradient.
    pub fn precisions(&self) -> &[f64] {
        bytemuck::cast_slice(&self.precisions)
    }

    pub fn read(&self, values: &mut Rows) {
        values
            .all_lanes_mut()
            .iter_mut()
            .zip(&self.kernel.messages)
            .for_each(|(value, tip)| *value = tip.mean);
    }

    #[inline(always)]
    pub fn write(&mut self, values: &Rows, noise: &[f64]) {
        self.kernel.messages.iter_mut().zip(values.all_lanes()).for_each(|(tip, &value)| tip.mean = value);
        bytemuck::cast_slice_mut(&mut self.noise)[..noise.len()].copy_from_slice(noise);
    }
}

impl OrnsteinUhlenbeck {
    pub(super) fn rescale_tips(&mut self, tree: &Tree, branches: &Branches, variances: &mut [f64]) {
        let NoisyTips { rescaling, kernel, noise, precisions } = &mut self.noisy_tips;
        kernel.resize(tree.n_nodes(), self.width);
        noise.clone_from(&self.noise);
        precisions.resize(self.width, Lanes::ZERO);
        vectorized!({
            rescaling.set(tree, branches, variances);
            let tips =
                kernel.messages.chunks_exact_mut(self.width).zip(self.messages.chunks_exact(self.width));
            for (tip, (rescaled, plain)) in tips.take(tree.n_tips()).enumerate() {
                for (block, (rescaled, plain)) in rescaled.iter_mut().zip(plain).enumerate() {
                    rescaled.mean = rescaling.apply(tip, block, plain.mean);
                }
            }
        })
    }

    pub(super) fn differentiate_rescaled(
        &mut self,
        tree: &Tree,
        branches: &Branches,
        gradient: &mut Gradient,
    ) {
        let width = self.width;
        vectorized!({
            unrolled!(width in [1, 2, 3] => self.differentiate_blocks(tree, branches, gradient, width))
        })
    }

    #[inline(always)]
    fn differentiate_blocks(
        &mut self,
        tree: &Tree,
        branches: &Branches,
        gradient: &mut Gradient,
        width: usize,
    ) {
        let NoisyTips { rescaling, kernel, noise, precisions } = &mut self.noisy_tips;
        let (noise, live, scales) =
            (&noise[..width], &self.live[..width], &rescaling.scales[..tree.n_tips()]);
        for (tip, ((messages, scale), &has_data)) in
            kernel.messages.chunks_exact_mut(width).zip(scales).zip(&self.has_data).enumerate()
        {
            let unit = self.fixed_units.get(tip).unwrap_or(&branches.noise);
            let (unit, seen) = (unit * scale * scale, f64::from(u8::from(has_data)));
            for block in 0..width {
                messages[block].variance = noise[block] * unit + (Lanes::ONE - live[block] * seen) * VAGUE;
            }
        }
        kernel.differentiate(tree, branches, gradient, width);
        let mut by_noise = Lanes::ZERO;
        for (block, total) in precisions.iter_mut().enumerate() {
            let mut sums = [Lanes::ZERO; 2];
            let tips =
                gradient.shifts.all_lanes().chunks_exact(width).zip(kernel.precisions.chunks_exact(width));
            for (scale, (residuals, precisions)) in scales.iter().zip(tips) {
                sums[0] += residuals[block] * residuals[block] * (scale * scale);
                sums[1] += precisions[block] * (scale * scale);
            }
            *total = sums[1];
            by_noise += (sums[0] - sums[1]) * noise[block];
        }
        gradient.log_noise = 0.5 * branches.noise * by_noise.sum();
    }
}
