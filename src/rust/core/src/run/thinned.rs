//! An evenly spaced sample of a stream of unknown length, in bounded memory.

use crate::Result;
use crate::stored::{Arrays, Kept, Series};

#[derive(Clone, Debug)]
pub struct Thinned<T> {
    pub items: Vec<T>,
    doublings: u32,
    offered: u64,
}

impl<T> Default for Thinned<T> {
    fn default() -> Self {
        Self { items: Vec::new(), doublings: 0, offered: 0 }
    }
}

impl<T> Thinned<T> {
    /// Keeps at least half of `capacity` items, once that many have been offered.
    pub fn offer(&mut self, capacity: usize, item: impl FnOnce() -> T) {
        if self.offered.is_multiple_of(1 << self.doublings) {
            self.items.push(item());
        }
        self.offered += 1;
        if self.items.len() > capacity {
            self.items = std::mem::take(&mut self.items).into_iter().step_by(2).collect();
            self.doublings += 1;
        }
    }

    pub fn series(&self, arrays: impl Fn(&T) -> Arrays) -> Series {
        Series {
            states: self.items.iter().map(arrays).collect(),
            doublings: self.doublings,
            offered: self.offered,
        }
    }

    /// Empty if the chain kept no such series.
    pub fn restore(kept: &Kept, name: &str, item: impl Fn(&Arrays) -> Result<T>) -> Result<Self> {
        let Some(Series { states, doublings, offered }) = kept.series.get(name) else {
            return Ok(Self::default());
        };
        Ok(Self {
            items: states.iter().map(item).collect::<Result<_>>()?,
            doublings: *doublings,
            offered: *offered,
        })
    }
}
