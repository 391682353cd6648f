//! A matrix whose rows are padded with zeros to whole vectors.

use super::lanes::{LANES, Lanes};
use std::cell::Cell;

#[derive(Clone, Debug, Default)]
pub struct Rows {
    lanes: Vec<Lanes>,
    columns: usize,
    width: usize,
}

impl Rows {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let width = columns.div_ceil(LANES);
        Self { lanes: vec![Lanes::ZERO; rows * width], columns, width }
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Vectors in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn lanes(&self, row: usize) -> &[Lanes] {
        &self.lanes[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self, row: usize) -> &mut [Lanes] {
        &mut self.lanes[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &bytemuck::cast_slice(self.lanes(row))[..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        let columns = self.columns;
        &mut bytemuck::cast_slice_mut(self.lanes_mut(row))[..columns]
    }

    #[inline(always)]
    pub fn two_rows_mut(&mut self, first: usize, second: usize) -> (&mut [f64], &mut [f64]) {
        let stride = self.width * LANES;
        let flat: &mut [f64] = bytemuck::cast_slice_mut(&mut self.lanes);
        let (low, high) = flat.split_at_mut(first.max(second) * stride);
        let (low, high) = (&mut low[first.min(second) * stride..][..self.columns], &mut high[..self.columns]);
        if first < second { (low, high) } else { (high, low) }
    }

    #[inline(always)]
    pub fn all_lanes(&self) -> &[Lanes] {
        &self.lanes
    }

    #[inline(always)]
    pub fn all_lanes_mut(&mut self) -> &mut [Lanes] {
        &mut self.lanes
    }

    /// From values that run row by row.
    pub fn from_values(values: &[f64], columns: usize) -> Self {
        let mut rows = Self::zeros(values.len() / columns, columns);
        for (row, values) in values.chunks_exact(columns).enumerate() {
            rows.row_mut(row).copy_from_slice(values);
        }
        rows
    }

    /// Takes this shape. The content is kept only if it had that shape already.
    pub fn shape(&mut self, rows: usize, columns: usize) {
        if self.columns != columns || self.lanes.len() != rows * self.width {
            *self = Self::zeros(rows, columns);
        }
    }

    /// All the rows end to end, for reading some while writing another.
    #[inline(always)]
    pub fn cells(&mut self) -> &[Cell<Lanes>] {
        Cell::from_mut(self.lanes.as_mut_slice()).as_slice_of_cells()
    }

    /// Grows or shrinks to `rows` rows; new rows are zero.
    pub fn resize(&mut self, rows: usize) {
        self.lanes.resize(rows * self.width, Lanes::ZERO);
    }
}

/// `N` slices of `length` numbers from a buffer that grows once and is then reused.
#[inline(always)]
pub fn columns<const N: usize>(buffer: &mut Vec<f64>, length: usize) -> [&mut [f64]; N] {
    if buffer.len() < N * length {
        buffer.resize(N * length, 0.0);
    }
    let mut rest = buffer.as_mut_slice();
    std::array::from_fn(|_| {
        let column;
        (column, rest) = std::mem::take(&mut rest).split_at_mut(length);
        column
    })
}

/// Evaluates `$body` with `$name` a constant when it is small, so that loops over it unroll.
#[macro_export]
macro_rules! unrolled {
    ($name:ident in [$($small:literal),+] => $body:expr) => {
        match $name {
            $($small => {
                let $name: usize = $small;
                $body
            })+
            _ => $body,
        }
    };
}
