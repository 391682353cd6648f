//! The arithmetic of pruning, with the four categories of rate in the lanes of a vector.

use super::classes::Classes;
use crate::numerics::lanes::Lanes;
use crate::sequence::substitution::{Partial, Transition};

/// About 2^-200. Three messages above it can be multiplied with room to spare.
const SMALL: f64 = 6e-61;

/// The probability of the data on one side of a branch, given the base at its other end.
#[derive(Clone, Default)]
pub struct Message {
    /// One for each class of patterns.
    pub values: Vec<Partial>,
    /// How often each value has been doubled against underflow; empty if none has.
    pub doublings: Vec<u32>,
}

/// A message, read by pattern.
#[derive(Clone, Copy)]
pub struct View<'a> {
    values: &'a [Partial],
    doublings: &'a [u32],
    classes: &'a [u32],
}

impl<'a> View<'a> {
    #[inline(always)]
    fn at(self, pattern: usize) -> &'a Partial {
        &self.values[self.classes[pattern] as usize]
    }

    #[inline(always)]
    fn doublings(self, pattern: usize) -> u32 {
        self.doublings.get(self.classes[pattern] as usize).copied().unwrap_or(0)
    }
}

impl Message {
    #[inline(always)]
    pub fn view<'a>(&'a self, classes: &'a Classes) -> View<'a> {
        View { values: &self.values, doublings: &self.doublings, classes: &classes.of_pattern }
    }

    #[inline(always)]
    pub fn set_to_tip(&mut self, transition: &Transition, bases: &[u8], classes: &Classes) {
        self.values.resize(classes.first.len(), [Lanes::ZERO; 4]);
        for (value, &pattern) in self.values.iter_mut().zip(&classes.first) {
            let mut set = bases[pattern as usize];
            let mut sum = [Lanes::ZERO; 4];
            while set != 0 {
                let to = set.trailing_zeros() as usize & 3;
                for (sum, row) in sum.iter_mut().zip(transition) {
                    *sum += row[to];
                }
                set &= set - 1;
            }
            *value = sum;
        }
    }

    /// Multiplies two messages and carries the product along a branch.
    #[inline(always)]
    pub fn set_to_join(&mut self, transition: &Transition, one: View, other: View, classes: &Classes) {
        self.values.resize(classes.first.len(), [Lanes::ZERO; 4]);
        // One entry bounds the largest from below, which is enough to rule out underflow.
        let mut has_small = false;
        for (value, &pattern) in self.values.iter_mut().zip(&classes.first) {
            let (a, b) = (one.at(pattern as usize), other.at(pattern as usize));
            let product = [a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]];
            for (value, row) in value.iter_mut().zip(transition) {
                *value =
                    (row[0] * product[0] + row[1] * product[1]) + (row[2] * product[2] + row[3] * product[3]);
            }
            has_small |= value[0].0[3] < SMALL;
        }
        self.doublings.clear();
        if has_small || !one.doublings.is_empty() || !other.doublings.is_empty() {
            self.rescale(one, other, classes);
        }
    }

    #[inline(always)]
    fn rescale(&mut self, one: View, other: View, classes: &Classes) {
        self.doublings.resize(self.values.len(), 0);
        for ((value, doublings), &pattern) in
            self.values.iter_mut().zip(&mut self.doublings).zip(&classes.first)
        {
            *doublings = one.doublings(pattern as usize) + other.doublings(pattern as usize);
            let size = ((value[0] + value[1]) + (value[2] + value[3])).sum();
            if size < SMALL && size > 0.0 {
                let more = 1022 - (size.to_bits() >> 52);
                value.iter_mut().for_each(|lanes| *lanes = *lanes * f64::from_bits((1023 + more) << 52));
                *doublings += more as u32;
            }
        }
    }
}

/// Patterns that are equally common, so that one logarithm serves them all.
pub struct Batch {
    pub patterns: std::ops::Range<usize>,
    pub count: f64,
}

impl Batch {
    /// A product of this many mantissas cannot overflow.
    pub const LARGEST: usize = 1000;
}

/// The log likelihood from the three messages that meet at a node. `invariant` holds the
/// probability of each pattern as an invariant site, or nothing, and `sites` has room for each.
#[inline(always)]
pub fn log_likelihood(views: [View; 3], batches: &[Batch], invariant: &[f64], sites: &mut [Lanes]) -> f64 {
    let [above, left, right] = views;
    // A pass of its own, because the compiler narrows these vectors if their sums are in sight.
    for (pattern, site) in sites.iter_mut().enumerate() {
        let (a, b, c) = (above.at(pattern), left.at(pattern), right.at(pattern));
        *site = (a[0] * b[0] * c[0] + a[1] * b[1] * c[1]) + (a[2] * b[2] * c[2] + a[3] * b[3] * c[3]);
    }
    let plain = invariant.is_empty() && views.iter().all(|view| view.doublings.is_empty());
    let mut total = 0.0;
    for batch in batches {
        let mut product = Product::ONE;
        if plain {
            for lanes in &sites[batch.patterns.clone()] {
                product.multiply(lanes.sum(), 0);
            }
        } else {
            for pattern in batch.patterns.clone() {
                let variable = sites[pattern].sum();
                let doublings = above.doublings(pattern) + left.doublings(pattern) + right.doublings(pattern);
                match invariant.get(pattern) {
                    Some(&fixed) if fixed > 0.0 => {
                        product.multiply(fixed + libm::scalbn(variable, -(doublings as i32)), 0)
                    }
                    _ => product.multiply(variable, doublings),
                }
            }
        }
        total += batch.count * product.log();
    }
    total
}

/// A product that keeps its exponent apart.
struct Product {
    mantissa: f64,
    exponent: i64,
    usable: bool,
}

impl Product {
    const ONE: Self = Self { mantissa: 1.0, exponent: 0, usable: true };

    #[inline(always)]
    fn multiply(&mut self, factor: f64, doublings: u32) {
        let bits = factor.to_bits();
        let exponent = (bits >> 52) as i64;
        // Zero, negative numbers and NaN all fall outside this range.
        self.usable &= (1..2047).contains(&exponent);
        self.exponent += exponent - 1023 - i64::from(doublings);
        self.mantissa *= f64::from_bits(bits & ((1 << 52) - 1) | 1023 << 52);
    }

    #[inline(always)]
    fn log(&self) -> f64 {
        if self.usable {
            self.mantissa.ln() + self.exponent as f64 * std::f64::consts::LN_2
        } else {
            f64::NEG_INFINITY
        }
    }
}
