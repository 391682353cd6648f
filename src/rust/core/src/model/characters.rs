//! Several characters as one, whose states are their combinations.
//!
//! Independent Markov chains are together one chain on the combinations, so histories and kernels
//! know only that. Each character keeps its own transition rates and its own states' rates.

use super::history::{MOST_STATES, StateSet, members};
use super::spec::{Structure, TransitionKind};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Character {
    /// Empty for the only one.
    pub name: String,
    pub state_names: Vec<String>,
    pub transitions: TransitionKind,
    /// Forbidden transitions, as pairs of states.
    pub forbidden: Vec<[usize; 2]>,
    /// By default, the stationary distribution.
    pub root_frequencies: Option<Vec<f64>>,
}

impl Character {
    /// Those of a model, which may be the one whose states these are.
    pub fn list(structure: &Structure, state_names: &[String]) -> Result<Vec<Self>> {
        let only = || Self {
            name: String::new(),
            state_names: state_names.to_vec(),
            transitions: structure.transitions,
            forbidden: structure.forbidden.clone(),
            root_frequencies: structure.root_frequencies.clone(),
        };
        let list = if structure.characters.is_empty() { vec![only()] } else { structure.characters.clone() };
        let count: usize = list.iter().map(Self::n_states).product();
        if count != state_names.len() || count > MOST_STATES {
            return Err(Error::internal("the states are not the characters' combinations"));
        }
        Ok(list)
    }

    pub fn n_states(&self) -> usize {
        self.state_names.len()
    }

    /// What its own columns' names end with, and what they call its states.
    pub fn labels(&self) -> Labels {
        let is_alone = self.name.is_empty();
        let label = |state: &String| if is_alone { state.clone() } else { format!("{}:{state}", self.name) };
        Labels {
            suffix: if is_alone { String::new() } else { format!("[{}]", self.name) },
            states: self.state_names.iter().map(label).collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Labels {
    pub suffix: String,
    pub states: Vec<String>,
}

/// Where a character stands in a combination's number. The first varies fastest.
#[derive(Clone, Copy, Debug)]
pub struct Digit {
    pub stride: usize,
    pub n_states: usize,
}

impl Digit {
    /// For characters with these numbers of states.
    pub fn each(sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = Self> {
        sizes.scan(1, |stride, n_states| {
            Some(Self { stride: std::mem::replace(stride, *stride * n_states), n_states })
        })
    }

    /// The character's state.
    #[inline(always)]
    pub fn of(self, combination: usize) -> usize {
        combination / self.stride % self.n_states
    }

    pub fn of_set(self, combinations: StateSet) -> StateSet {
        members(combinations).fold(0, |set, combination| set | 1 << self.of(combination))
    }

    /// The combination that differs only in having this character in `state`.
    pub fn set(self, combination: usize, state: usize) -> usize {
        combination - self.of(combination) * self.stride + state * self.stride
    }
}
