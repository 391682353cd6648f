//! Vector arithmetic in a portable build.
//!
//! Code inlined into [`vectorized`] is compiled once for the baseline processor and once for
//! AVX2, and the processor picks at run time. Neither copy fuses a multiply with an add, so both
//! give the same bits.

use super::elementary::ln;
use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

/// Runs `work` with the widest vector instructions that this processor has. Mark the closure, and
/// the hot functions that it calls, `#[inline(always)]`.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn vectorized<R, F: FnOnce() -> R>(work: F) -> R {
    work()
}

/// Runs a block through [`vectorized`]. The function around it is then compiled once, however many
/// others call it.
#[macro_export]
macro_rules! vectorized {
    ($body:block) => {
        $crate::numerics::lanes::vectorized(
            #[inline(always)]
            || $body,
        )
    };
}

pub const LANES: usize = 4;

/// Four numbers that move together.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);
    pub const ONE: Self = Self([1.0; LANES]);

    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self([self.0[0].sqrt(), self.0[1].sqrt(), self.0[2].sqrt(), self.0[3].sqrt()])
    }

    #[inline(always)]
    pub fn ln(self) -> Self {
        Self([ln(self.0[0]), ln(self.0[1]), ln(self.0[2]), ln(self.0[3])])
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        (self.0[0] + self.0[2]) + (self.0[1] + self.0[3])
    }
}

macro_rules! lanewise {
    ($operator:ident, $method:ident) => {
        impl $operator for Lanes {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let (a, b) = (self.0, other.0);
                Self([a[0].$method(b[0]), a[1].$method(b[1]), a[2].$method(b[2]), a[3].$method(b[3])])
            }
        }
    };
}
lanewise!(Add, add);
lanewise!(Sub, sub);
lanewise!(Mul, mul);
lanewise!(Div, div);

impl Mul<f64> for Lanes {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self * Self([factor; LANES])
    }
}

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Lanes {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

#[inline(always)]
pub fn dot_lanes(left: &[Lanes], right: &[Lanes]) -> f64 {
    let mut sums = Lanes::ZERO;
    for (&a, &b) in left.iter().zip(right) {
        sums += a * b;
    }
    sums.sum()
}

/// A product of positive numbers that neither overflows nor needs a log for each.
#[derive(Clone, Copy)]
pub struct LogProduct {
    mantissas: Lanes,
    exponents: [i64; LANES],
}

impl LogProduct {
    pub const ONE: Self = Self { mantissas: Lanes::ONE, exponents: [0; LANES] };

    #[inline(always)]
    pub fn multiply(&mut self, factors: Lanes) {
        let products = self.mantissas * factors;
        for lane in 0..LANES {
            let bits = products.0[lane].to_bits();
            self.exponents[lane] += (bits >> 52) as i64 - 1023;
            self.mantissas.0[lane] = f64::from_bits(bits & ((1 << 52) - 1) | 1.0f64.to_bits());
        }
    }

    #[inline(always)]
    pub fn ln(self) -> Lanes {
        self.mantissas.ln() + Lanes(self.exponents.map(|exponent| exponent as f64)) * std::f64::consts::LN_2
    }
}
