//! Arrays of numbers, found by name.

use super::damaged;
use crate::Result;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;

/// An array that is absent reads as empty, so a parameter can be added without a new format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Arrays(BTreeMap<String, Array>);

/// The bytes in each number, and the numbers, little-endian. Eight bytes make a double, and fewer
/// an unsigned integer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Array(u8, ByteBuf);

impl Arrays {
    pub fn put_reals(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        self.put(name, 8, values.into_iter().flat_map(f64::to_le_bytes).collect());
    }

    /// Stores them in as few bytes as the largest needs, which is at most four.
    pub fn put_integers(&mut self, name: &str, values: impl IntoIterator<Item = usize>) {
        let values: Vec<u32> = values.into_iter().map(|value| value as u32).collect();
        let width = values.iter().max().and_then(|largest| largest.checked_ilog2()).unwrap_or(0) / 8 + 1;
        let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width as usize));
        self.put(name, width as u8, bytes.collect());
    }

    fn put(&mut self, name: &str, width: u8, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.0.insert(name.into(), Array(width, bytes.into()));
        }
    }

    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn reals(&self, name: &str) -> Vec<f64> {
        self.0.get(name).filter(|array| array.0 == 8).map_or(Vec::new(), |array| read_reals(&array.1))
    }

    pub fn integers(&self, name: &str) -> Vec<usize> {
        let Some(Array(width @ 1..=4, bytes)) = self.0.get(name) else { return Vec::new() };
        let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte));
        bytes.chunks_exact(usize::from(*width)).map(value).collect()
    }

    /// Fails unless there are `count` of them.
    pub fn exactly(&self, name: &str, count: usize) -> Result<Vec<f64>> {
        Some(self.reals(name)).filter(|values| values.len() == count).ok_or_else(|| misfit(name))
    }

    /// `count` copies of `absent` if the array is not there, as in a run from before it was added.
    pub fn exactly_or(&self, name: &str, count: usize, absent: f64) -> Result<Vec<f64>> {
        match self.0.contains_key(name) {
            true => self.exactly(name, count),
            false => Ok(vec![absent; count]),
        }
    }

    pub fn real(&self, name: &str) -> Result<f64> {
        Ok(self.exactly(name, 1)?[0])
    }

    /// Fails unless there are `count` of them, each less than `bound`.
    pub fn indices(&self, name: &str, count: usize, bound: usize) -> Result<Vec<usize>> {
        let fits = |values: &Vec<usize>| values.len() == count && values.iter().all(|&value| value < bound);
        Some(self.integers(name)).filter(fits).ok_or_else(|| misfit(name))
    }
}

pub(super) fn read_reals(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
}

fn misfit(name: &str) -> crate::Error {
    damaged(&format!("its `{name}` does not fit its input"))
}

#[cfg(test)]
mod tests {
    use super::Arrays;
    use crate::numerics::{Draw, random::stream};

    #[test]
    fn numbers_of_any_size_come_back() {
        let mut rng = stream(1, 0);
        for bits in 0..=32 {
            let integers: Vec<usize> =
                (0..9).map(|_| rng.index(1 << bits)).chain([(1 << bits) - 1]).collect();
            let reals = [rng.normal(), f64::INFINITY, f64::MIN_POSITIVE];
            let mut arrays = Arrays::default();
            arrays.put_integers("integers", integers.clone());
            arrays.put_reals("reals", reals);
            let arrays: Arrays = rmp_serde::from_slice(&rmp_serde::to_vec(&arrays).unwrap()).unwrap();
            assert_eq!(arrays.indices("integers", 10, 1 << bits).unwrap(), integers);
            assert_eq!(arrays.exactly_or("reals", 3, 1.0).unwrap(), reals);
            assert_eq!(arrays.exactly_or("added later", 2, 1.0).unwrap(), [1.0; 2]);
            assert!(arrays.exactly("reals", 2).is_err() && arrays.indices("integers", 10, 0).is_err());
        }
    }
}
