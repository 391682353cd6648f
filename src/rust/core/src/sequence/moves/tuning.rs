//! The kinds of move, with their step sizes and counts.

use super::learned::Learned;
use crate::numerics::steps::{StepSize, Tally};
use crate::sequence::SequenceModel;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Move {
    Distance,
    Age,
    AgeAlone,
    Clade,
    CladeAlone,
    AllAgesAlone,
    Interchange,
    Reroot,
    FarRoot,
    Regraft,
    RootSlide,
    RootAge,
    AgesAgainstClock,
    TimeScale,
    ClockSd,
    /// Slice sampling of the shared parameters, which never refuses.
    Tempo,
    Parameter,
    Subset,
    Tie,
}

impl Move {
    pub const NAMES: [(Self, &'static str); 19] = [
        (Self::Distance, "branch distance"),
        (Self::Age, "node age"),
        (Self::AgeAlone, "node age at fixed distances"),
        (Self::Clade, "clade ages"),
        (Self::CladeAlone, "clade ages at fixed distances"),
        (Self::AllAgesAlone, "all ages at fixed distances"),
        (Self::Interchange, "nearest-neighbour interchange"),
        (Self::Reroot, "reroot"),
        (Self::FarRoot, "reroot far away"),
        (Self::Regraft, "prune and regraft"),
        (Self::RootSlide, "root position"),
        (Self::RootAge, "root age"),
        (Self::AgesAgainstClock, "ages against the clock"),
        (Self::TimeScale, "time scale"),
        (Self::ClockSd, "clock sd with distances"),
        (Self::Tempo, "shared parameters"),
        (Self::Parameter, "one substitution parameter"),
        (Self::Subset, "all parameters of a subset"),
        (Self::Tie, "tie or untie exchange rates"),
    ];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubsetTuning {
    /// One for each entry of a step.
    pub strides: Vec<StepSize>,
    pub learned: Learned,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    strides: Vec<StepSize>,
    pub(super) subsets: Vec<SubsetTuning>,
    /// Tests look at one kind of move at a time, and check that they would notice a lost term.
    #[cfg(test)]
    pub only: Option<Move>,
    #[cfg(test)]
    pub drops_hastings: bool,
}

impl Tuning {
    pub fn new(model: &SequenceModel) -> Self {
        let subsets = model.forms.iter().map(|form| SubsetTuning {
            strides: vec![StepSize::new(0.5); 13],
            learned: Learned::new(form.coordinate_slots()),
        });
        Self {
            strides: vec![StepSize::new(1.0); Move::NAMES.len()],
            subsets: subsets.collect(),
            #[cfg(test)]
            only: None,
            #[cfg(test)]
            drops_hastings: false,
        }
    }

    pub(super) fn stride(&mut self, kind: Move) -> &mut StepSize {
        &mut self.strides[kind as usize]
    }

    pub fn tallies(&self) -> Vec<(String, Tally)> {
        let mut tallies: Vec<Tally> = self.strides.iter().map(|stride| stride.tally).collect();
        for subset in &self.subsets {
            subset.strides.iter().for_each(|stride| tallies[Move::Parameter as usize] += stride.tally);
            tallies[Move::Subset as usize] += subset.learned.stride.tally;
        }
        let named = Move::NAMES.iter().map(|&(kind, name)| (name.to_string(), tallies[kind as usize]));
        named.filter(|(_, tally)| tally.tried > 0).collect()
    }

    #[inline(always)]
    pub(super) fn allows(&self, _kind: Move) -> bool {
        #[cfg(test)]
        return self.only.is_none_or(|only| only == _kind);
        #[cfg(not(test))]
        true
    }

    #[inline(always)]
    pub(super) fn hastings(&self, log_hastings: f64) -> f64 {
        #[cfg(test)]
        if self.drops_hastings {
            return 0.0;
        }
        log_hastings
    }
}
