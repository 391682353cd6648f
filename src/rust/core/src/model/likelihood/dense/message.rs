//! Messages about all traits together, and what a fork does with them.
//!
//! A message is a variance matrix and then a mean. A join is what a fork keeps for the way down:
//! each side's gain, the contrast's precision, the contrast, their product, and the pivots of the
//! contrast's variance. No formula divides by a decay or inverts one message's variance.

use crate::model::departures::Covariances;
use crate::model::likelihood::{Branches, VAGUE};
use crate::numerics::lanes::{Lanes, dot_lanes};
use crate::numerics::matrices::{
    add_scaled, cells, cells_mut, combine_rows, invert, multiply, parts, place, width_of,
};
use crate::sized;
use crate::tree::Tree;

pub fn message_rows(size: usize) -> usize {
    size + 1
}

pub fn join_rows(size: usize) -> usize {
    3 * size + 3
}

#[derive(Clone, Copy)]
pub struct Join<'a> {
    pub gains: [&'a [Lanes]; 2],
    pub precision: &'a [Lanes],
    pub contrast: &'a [Lanes],
    pub weighted: &'a [Lanes],
    pivots: &'a [Lanes],
}

impl<'a> Join<'a> {
    #[inline(always)]
    pub fn of(size: usize, lanes: &'a [Lanes]) -> Self {
        let rows = |first: usize, count: usize| &lanes[first * width_of(size)..][..count * width_of(size)];
        Self {
            gains: [rows(0, size), rows(size, size)],
            precision: rows(2 * size, size),
            contrast: rows(3 * size, 1),
            weighted: rows(3 * size + 1, 1),
            pivots: rows(3 * size + 2, 1),
        }
    }

    #[inline(always)]
    pub fn squares(&self) -> f64 {
        dot_lanes(self.contrast, self.weighted)
    }

    #[inline(always)]
    pub fn log_determinant(&self) -> f64 {
        let mut sum = Lanes::ZERO;
        for pivots in self.pivots {
            sum += pivots.ln();
        }
        sum.sum()
    }

    /// Without its constant.
    #[inline(always)]
    pub fn log_density(&self) -> f64 {
        -0.5 * (self.squares() + self.log_determinant())
    }
}

/// A branch, or a stretch of one.
#[derive(Clone, Copy)]
pub struct Arm<'a> {
    pub decay: f64,
    pub variance: f64,
    pub shift: &'a [Lanes],
    pub shares: &'a [(usize, f64)],
    /// Its row of the drift.
    pub row: usize,
    /// Only above a root that has a flat prior.
    pub is_flat: bool,
}

impl<'a> Arm<'a> {
    #[inline(always)]
    pub fn of(tree: &Tree, branches: &'a Branches, covariances: &Covariances, node: usize) -> Self {
        let is_root = node == tree.root();
        Self {
            decay: if is_root { 0.0 } else { branches.decays[node] },
            variance: branches.variances[node],
            shift: branches.shifts.lanes(node),
            shares: &branches.shares[node],
            row: covariances.row_of(tree, node),
            is_flat: is_root && branches.flat_root,
        }
    }

    /// What a message from the bottom of this branch says of its decay times the value at the top.
    #[inline(always)]
    pub fn lift(&self, covariances: &Covariances, below: &[Lanes], out: &mut [Lanes]) {
        out.iter_mut().zip(below).for_each(|(out, &below)| *out = below);
        covariances.add(self.row, self.shares, self.variance, out);
        add_scaled(&mut out[below.len() - self.shift.len()..], self.shift, -1.0);
    }

    /// The distribution at the bottom of this branch, given that at its top.
    #[inline(always)]
    pub fn descend(&self, covariances: &Covariances, above: &[Lanes], out: &mut [Lanes]) {
        let length = above.len() - self.shift.len();
        let (variance, mean) = out.split_at_mut(length);
        variance.iter_mut().zip(above).for_each(|(out, &above)| *out = above * (self.decay * self.decay));
        covariances.add(self.row, self.shares, self.variance, variance);
        for ((out, &above), &shift) in mean.iter_mut().zip(&above[length..]).zip(self.shift) {
            *out = above * self.decay + shift;
        }
        let size = length / self.shift.len();
        (0..size).filter(|_| self.is_flat).for_each(|row| cells_mut(variance)[place(size, row, row)] = VAGUE);
    }
}

/// Contrasts two lifted messages, whose branches have these decays. Given `out`, also finds their
/// gains and the message about their parent.
pub fn merge(
    size: usize,
    sides: [&[Lanes]; 2],
    [a, b]: [f64; 2],
    join: &mut [Lanes],
    out: Option<&mut [Lanes]>,
) {
    sized!(size => {
        let (width, length) = (width_of(size), size * width_of(size));
        let (left, left_mean) = sides[0][..length + width].split_at(length);
        let (right, right_mean) = sides[1][..length + width].split_at(length);
        let [left_gain, right_gain, precision, contrast, weighted, pivots] = parts(size, join, [size, size, size, 1, 1, 1]);
        for cell in 0..length {
            precision[cell] = right[cell] * (a * a) + left[cell] * (b * b);
        }
        invert(size, precision, pivots);
        for block in 0..width {
            contrast[block] = left_mean[block] * b - right_mean[block] * a;
        }
        combine_rows(size, precision, |row| cells(contrast)[row], weighted);
        let Some(out) = out else { return };
        let [variance, mean] = parts(size, out, [size, 1]);
        multiply::<false>(size, right, precision, left_gain);
        multiply::<false>(size, left, precision, right_gain);
        multiply::<false>(size, left_gain, left, variance);
        for row in 0..size {
            let mut sum = Lanes::ZERO;
            for block in 0..width {
                sum += left_gain[row * width + block] * left_mean[block] * a
                    + right_gain[row * width + block] * right_mean[block] * b;
            }
            cells_mut(mean)[row] = sum.sum();
        }
    })
}

/// A gap is shaped like a message. Between the messages from the two sides of a branch, it has the
/// precision of their difference and the difference times that. This passes the gap `above` a fork
/// to its children's.
pub fn split(
    size: usize,
    [join, above]: [&[Lanes]; 2],
    [a, b]: [f64; 2],
    product: &mut [Lanes],
    children: [&mut [Lanes]; 2],
) {
    sized!(size => {
        let (width, length, join) = (width_of(size), size * width_of(size), Join::of(size, join));
        let (precision, residual) = above[..length + width].split_at(length);
        for ((child, gain), (decay, other)) in children.into_iter().zip(join.gains).zip([(a, b), (b, -a)]) {
            let [own_precision, own_residual] = parts(size, child, [size, 1]);
            combine_rows(size, gain, |row| decay * cells(residual)[row], own_residual);
            add_scaled(own_residual, join.weighted, other);
            multiply::<false>(size, precision, gain, product);
            multiply::<true>(size, gain, product, own_precision);
            for (own, &of_contrast) in own_precision.iter_mut().zip(join.precision) {
                *own = *own * (decay * decay) + of_contrast * (other * other);
            }
        }
    })
}
