//! Site repeats (Kobert, Stamatakis & Flouri 2017): patterns that agree on the tips of a clade
//! have one partial likelihood there, so it is computed once.

/// A partition of the patterns, numbered in order of first appearance. It depends on which tips
/// a clade has and not on their arrangement.
#[derive(Clone, Default)]
pub struct Classes {
    pub of_pattern: Vec<u32>,
    /// The first pattern of each class.
    pub first: Vec<u32>,
}

/// An open-addressed hash table that is emptied by changing its stamp. The standard map takes
/// several times as long as the partial likelihoods that it would save.
pub struct Sorter {
    slots: Vec<Slot>,
    stamp: u32,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    key: u64,
    stamp: u32,
    class: u32,
}

impl Sorter {
    pub fn new(most_patterns: usize) -> Self {
        Self { slots: vec![Slot::default(); (4 * most_patterns).next_power_of_two()], stamp: 0 }
    }

    /// Puts patterns with equal keys in one class.
    pub fn sort(&mut self, keys: impl ExactSizeIterator<Item = u64>, classes: &mut Classes) {
        if self.stamp == u32::MAX {
            self.slots.fill(Slot::default());
            self.stamp = 0;
        }
        self.stamp += 1;
        let size = (4 * keys.len()).next_power_of_two();
        let (slots, stamp) = (&mut self.slots[..size], self.stamp);
        let Classes { of_pattern, first } = classes;
        first.clear();
        of_pattern.resize(keys.len(), 0);
        for ((key, class), pattern) in keys.zip(of_pattern).zip(0..) {
            let mut at = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - size.trailing_zeros())) as usize;
            while slots[at].stamp == stamp && slots[at].key != key {
                at = (at + 1) & (size - 1);
            }
            if slots[at].stamp != stamp {
                slots[at] = Slot { key, stamp, class: first.len() as u32 };
                first.push(pattern);
            }
            *class = slots[at].class;
        }
    }

    /// The classes of a clade, from those of its two halves.
    pub fn join(&mut self, left: &Classes, right: &Classes, classes: &mut Classes) {
        let pairs = left.of_pattern.iter().zip(&right.of_pattern);
        self.sort(pairs.map(|(&a, &b)| u64::from(a) << 24 ^ u64::from(b)), classes);
    }
}
