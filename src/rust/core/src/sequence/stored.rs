//! The states of the sequence model and the joint model as named arrays.
//!
//! | Array | Content |
//! | --- | --- |
//! | `children`, `age` | Of each internal node. Tips come first in the order of the species, and the root last |
//! | `distance` | Expected substitutions a site above each node |
//! | `clock_mean`, `clock_sd`, `diversification`, `extinction` | As the columns |
//! | `subset_rate`, `gamma_shape`, `invariant`, `base_frequency`, `exchange_rate` | Subset by subset |
//! | `exchange_group` | For each exchange rate, the first of those that are tied to it |

use super::{Archive, Dated, JointModel, SequenceModel, State};
use super::{genealogy::Genealogy, joint, prior::Tempo, substitution::Substitution};
use crate::Result;
use crate::model::{archive::StateCounts, state, stored::TRAITS};
use crate::run::{Storable, Thinned};
use crate::stored::{Arrays, Kept, Record};
use std::array::from_fn;

const TREES: &str = "trees";
const SEQUENCES: &str = "sequences";

impl Dated {
    fn arrays(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put_integers("children", self.children.iter().flatten().map(|&child| child as usize));
        arrays.put_reals("age", self.ages.iter().copied());
        arrays
    }

    fn restore(arrays: &Arrays, n_tips: usize) -> Result<Self> {
        let n_branches = 2 * n_tips - 2;
        let children = arrays.indices("children", n_branches, n_branches)?;
        let children = children.as_chunks().0.iter().map(|pair| pair.map(|child| child as u32)).collect();
        Ok(Self { children, ages: arrays.exactly("age", n_tips - 1)? })
    }
}

impl SequenceModel {
    fn restore_subsets(&self, arrays: &Arrays) -> Result<Vec<Substitution>> {
        let count = self.subsets.len();
        let each = |name, size| arrays.exactly(name, size * count);
        let (rates, shapes, invariants) =
            (each("subset_rate", 1)?, each("gamma_shape", 1)?, each("invariant", 1)?);
        let (frequencies, exchange) = (each("base_frequency", 4)?, each("exchange_rate", 6)?);
        let groups = arrays.indices("exchange_group", 6 * count, 6)?;
        let subset = |index: usize| Substitution {
            rate: rates[index],
            shape: shapes[index],
            invariant: invariants[index],
            frequencies: from_fn(|base| frequencies[4 * index + base]),
            exchange: from_fn(|pair| exchange[6 * index + pair]),
            groups: from_fn(|pair| groups[6 * index + pair] as u8),
        };
        Ok((0..count).map(subset).collect())
    }
}

impl Storable for SequenceModel {
    fn store_state(&self, State { genealogy, tempo, subsets }: &State) -> Arrays {
        let mut arrays = Dated::new(genealogy).arrays();
        arrays.put_reals("distance", genealogy.distances.iter().copied());
        arrays.put_reals("clock_mean", [tempo.clock_mean]);
        arrays.put_reals("clock_sd", [tempo.clock_sd]);
        arrays.put_reals("diversification", [tempo.diversification]);
        arrays.put_reals("extinction", [tempo.extinction]);
        arrays.put_reals("subset_rate", subsets.iter().map(|subset| subset.rate));
        arrays.put_reals("gamma_shape", subsets.iter().map(|subset| subset.shape));
        arrays.put_reals("invariant", subsets.iter().map(|subset| subset.invariant));
        arrays.put_reals("base_frequency", subsets.iter().flat_map(|subset| subset.frequencies));
        arrays.put_reals("exchange_rate", subsets.iter().flat_map(|subset| subset.exchange));
        arrays
            .put_integers("exchange_group", subsets.iter().flat_map(|subset| subset.groups.map(usize::from)));
        arrays
    }

    fn restore_state(&self, arrays: &Arrays) -> Result<State> {
        let dated = Dated::restore(arrays, self.species.len())?;
        let (tree, ages) = (dated.tree(), dated.ages());
        Ok(State {
            genealogy: Genealogy { distances: arrays.exactly("distance", ages.len())?, tree, ages },
            tempo: Tempo {
                clock_mean: arrays.real("clock_mean")?,
                clock_sd: arrays.real("clock_sd")?,
                diversification: arrays.real("diversification")?,
                extinction: arrays.real("extinction")?,
            },
            subsets: self.restore_subsets(arrays)?,
        })
    }

    fn store_archive(&self, archive: &Archive) -> Kept {
        Kept::default()
            .with(TREES, archive.trees.series(Dated::arrays))
            .with(SEQUENCES, archive.states.series(|state| self.store_state(state)))
    }

    fn restore_archive(&self, kept: &Kept) -> Result<Archive> {
        Ok(Archive {
            trees: Thinned::restore(kept, TREES, |arrays| Dated::restore(arrays, self.species.len()))?,
            states: Thinned::restore(kept, SEQUENCES, |arrays| self.restore_state(arrays))?,
        })
    }
}

impl Storable for JointModel {
    fn store_state(&self, state: &joint::State) -> Arrays {
        self.sequences.store_state(&state.sequences).join(self.traits.arrays(&state.traits))
    }

    fn restore_state(&self, arrays: &Arrays) -> Result<joint::State> {
        Ok(joint::State {
            sequences: self.sequences.restore_state(arrays)?,
            traits: self.traits.state(arrays)?,
        })
    }

    fn store_archive(&self, archive: &joint::Archive) -> Kept {
        let arrays = |(dated, state): &(Dated, state::State)| dated.arrays().join(self.traits.arrays(state));
        Kept { counts: archive.counts.arrays(), ..self.sequences.store_archive(&archive.sequences) }
            .with(TRAITS, archive.snapshots.series(arrays))
    }

    fn restore_archive(&self, kept: &Kept) -> Result<joint::Archive> {
        let n_tips = self.sequences.species.len();
        let snapshot = |arrays: &Arrays| Ok((Dated::restore(arrays, n_tips)?, self.traits.state(arrays)?));
        Ok(joint::Archive {
            sequences: self.sequences.restore_archive(kept)?,
            snapshots: Thinned::restore(kept, TRAITS, snapshot)?,
            counts: StateCounts::restore(&kept.counts, (n_tips - 1) * self.traits.n_states())?,
        })
    }

    fn derived(&self) -> Vec<f64> {
        self.traits.derived()
    }

    fn prepare_for_results(&mut self, record: &Record) {
        self.traits.admit_latent_values(record);
    }
}
