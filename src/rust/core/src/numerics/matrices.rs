//! Small square matrices of `size` rows, each padded with zeros to whole vectors.

use super::lanes::{LANES, Lanes};

/// Runs a block with vector instructions, and with `$size` a constant when it is small.
#[macro_export]
macro_rules! sized {
    ($size:ident => $body:block) => {
        $crate::vectorized!({ $crate::unrolled!($size in [2, 3, 4, 5, 6] => $body) })
    };
}

/// Vectors in a row.
#[inline(always)]
pub fn width_of(size: usize) -> usize {
    size.div_ceil(LANES)
}

#[inline(always)]
pub fn cells(lanes: &[Lanes]) -> &[f64] {
    bytemuck::cast_slice(lanes)
}

#[inline(always)]
pub fn cells_mut(lanes: &mut [Lanes]) -> &mut [f64] {
    bytemuck::cast_slice_mut(lanes)
}

#[inline(always)]
pub fn place(size: usize, row: usize, column: usize) -> usize {
    row * width_of(size) * LANES + column
}

/// Cuts the front of `lanes` into matrices, or vectors, with these numbers of rows.
#[inline(always)]
pub fn parts<const N: usize>(size: usize, mut lanes: &mut [Lanes], rows: [usize; N]) -> [&mut [Lanes]; N] {
    let mut parts = [(); N].map(|_| &mut [][..]);
    for (part, rows) in parts.iter_mut().zip(rows) {
        (*part, lanes) = lanes.split_at_mut(rows * width_of(size));
    }
    parts
}

#[inline(always)]
pub fn add_scaled(out: &mut [Lanes], values: &[Lanes], factor: f64) {
    out.iter_mut().zip(values).for_each(|(out, &value)| *out += value * factor);
}

/// The rows of `matrix`, summed with a weight each.
#[inline(always)]
pub fn combine_rows(size: usize, matrix: &[Lanes], weight: impl Fn(usize) -> f64, out: &mut [Lanes]) {
    let (width, matrix) = (out.len(), &matrix[..size * out.len()]);
    for (block, out) in out.iter_mut().enumerate() {
        let mut sum = matrix[block] * weight(0);
        for row in 1..size {
            sum += matrix[row * width + block] * weight(row);
        }
        *out = sum;
    }
}

/// `left`, or its transpose, times `right`, whose rows have `width` vectors.
#[inline(always)]
pub fn multiply_wide<const TRANSPOSED: bool>(
    [size, width]: [usize; 2],
    left: &[Lanes],
    right: &[Lanes],
    out: &mut [Lanes],
) {
    let (left, out) = (cells(&left[..size * width_of(size)]), &mut out[..size * width]);
    for row in 0..size {
        combine_rows(
            size,
            right,
            #[inline(always)]
            |inner| left[if TRANSPOSED { place(size, inner, row) } else { place(size, row, inner) }],
            &mut out[row * width..][..width],
        );
    }
}

#[inline(always)]
pub fn multiply<const TRANSPOSED: bool>(size: usize, left: &[Lanes], right: &[Lanes], out: &mut [Lanes]) {
    multiply_wide::<TRANSPOSED>([size, width_of(size)], left, right, out);
}

/// `matrix` plus its transpose.
#[inline(always)]
pub fn symmetrise(size: usize, matrix: &[Lanes], out: &mut [Lanes]) {
    let (matrix, out) = (cells(matrix), cells_mut(out));
    for row in 0..size {
        for column in 0..size {
            out[place(size, row, column)] =
                matrix[place(size, row, column)] + matrix[place(size, column, row)];
        }
    }
}

/// The quadratic form of `matrix` in `vector`.
#[inline(always)]
pub fn quadratic_form(size: usize, matrix: &[Lanes], vector: &[Lanes]) -> f64 {
    let (width, mut sum) = (width_of(size), Lanes::ZERO);
    for cell in 0..size * width {
        sum += matrix[cell] * vector[cell % width] * cells(vector)[cell / width];
    }
    sum.sum()
}

/// Inverts a positive definite matrix in place. The product of the `pivots` is its determinant.
#[inline(always)]
pub fn invert(size: usize, matrix: &mut [Lanes], pivots: &mut [Lanes]) {
    let width = width_of(size);
    let matrix = &mut matrix[..size * width];
    pivots.fill(Lanes::ONE);
    for step in 0..size {
        // Whole vectors are written, since a read after the write of one cell would stall.
        let (home, lane) = (step / LANES, step % LANES);
        let unit = Lanes(std::array::from_fn(|each| f64::from(u8::from(each == lane))));
        let (pivot, others) = (matrix[step * width + home].0[lane], Lanes::ONE - unit);
        pivots[home].0[lane] = pivot;
        matrix[step * width + home] = matrix[step * width + home] * others + unit;
        let inverse = pivot.recip();
        matrix[step * width..][..width].iter_mut().for_each(|lanes| *lanes = *lanes * inverse);
        for row in 0..size {
            if row != step {
                let factor = matrix[row * width + home].0[lane];
                matrix[row * width + home] = matrix[row * width + home] * others;
                for block in 0..width {
                    let change = matrix[step * width + block] * factor;
                    matrix[row * width + block] -= change;
                }
            }
        }
    }
}

/// Adds to `out` a normal draw with this `variance`, which may be singular and is used up. The
/// largest variance goes first, so that none which is only rounding error divides a real one.
#[inline(always)]
pub fn add_normal(size: usize, variance: &mut [Lanes], out: &mut [Lanes], mut normal: impl FnMut() -> f64) {
    let (variance, out) = (cells_mut(variance), cells_mut(out));
    let mut left = u64::MAX >> (64 - size);
    let each = |set: u64| (0..size).filter(move |index| set >> index & 1 == 1);
    loop {
        let pivots = each(left).map(|index| (variance[place(size, index, index)], index));
        let Some((pivot, step)) = pivots.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 > 0.0)
        else {
            return;
        };
        let change = pivot.sqrt() * normal();
        out[step] += change;
        left &= !(1 << step);
        for row in each(left) {
            let slope = variance[place(size, step, row)] / pivot;
            out[row] += slope * change;
            for column in each(left) {
                variance[place(size, row, column)] -= slope * variance[place(size, step, column)];
            }
        }
    }
}
