//! Sets of states, one bit a state.

use serde::{Deserialize, Deserializer};

pub type StateSet = u64;

pub const MOST_STATES: usize = StateSet::BITS as usize;

/// The bits that one of R's integers holds.
const WORD: usize = 31;

#[inline(always)]
pub fn all_states(n_states: usize) -> StateSet {
    StateSet::MAX >> (MOST_STATES - n_states)
}

/// In rising order.
#[inline(always)]
pub fn members(mut set: StateSet) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let state = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        state
    })
}

/// Each set comes as one word or, where that cannot hold the states, as several from the lowest up.
pub fn read_sets<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<StateSet>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Words {
        One(u32),
        Several(Vec<u32>),
    }
    let join = |words| match words {
        Words::One(word) => StateSet::from(word),
        Words::Several(words) => words.iter().rev().fold(0, |set, &word| set << WORD | StateSet::from(word)),
    };
    Ok(Vec::<Words>::deserialize(source)?.into_iter().map(join).collect())
}
