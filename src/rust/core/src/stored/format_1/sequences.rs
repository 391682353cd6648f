//! The sequence model and the joint model of release 0.1.0.

use super::traits::{self, FixedTree, StateCounts, TraitModel};
use super::{Arrays, Column, Kept, Model, Stride, Thinned, named, total};
use serde::Deserialize;

/// In the order of their strides.
const MOVES: [&str; 19] = [
    "branch distance",
    "node age",
    "node age at fixed distances",
    "clade ages",
    "clade ages at fixed distances",
    "all ages at fixed distances",
    "nearest-neighbour interchange",
    "reroot",
    "reroot far away",
    "prune and regraft",
    "root position",
    "root age",
    "ages against the clock",
    "time scale",
    "clock sd with distances",
    "shared parameters",
    "one substitution parameter",
    "all parameters of a subset",
    "tie or untie exchange rates",
];

#[derive(Deserialize)]
pub struct SequenceModel {
    subsets: Vec<Patterns>,
    forms: Vec<Form>,
    prior: TreePrior,
    prior_only: bool,
}

#[derive(Deserialize)]
struct Patterns {
    name: String,
}

#[derive(Deserialize)]
struct Form {
    matrix: String,
    empirical_frequencies: bool,
    site_rates: String,
    invariant: bool,
}

#[derive(Deserialize)]
struct TreePrior {
    relaxed_clock: bool,
    root_age: LogNormal,
}

#[derive(Deserialize)]
struct LogNormal {
    log_sd: f64,
}

#[derive(Deserialize)]
pub struct State {
    genealogy: Genealogy,
    tempo: Tempo,
    subsets: Vec<Substitution>,
}

#[derive(Deserialize)]
struct Genealogy {
    tree: Tree,
    ages: Vec<f64>,
    distances: Vec<f64>,
}

#[derive(Deserialize)]
struct Tree {
    children: Vec<[usize; 2]>,
}

#[derive(Deserialize)]
struct Tempo {
    clock_mean: f64,
    clock_sd: f64,
    diversification: f64,
    extinction: f64,
}

#[derive(Deserialize)]
struct Substitution {
    rate: f64,
    shape: f64,
    invariant: f64,
    frequencies: [f64; 4],
    exchange: [f64; 6],
    groups: [usize; 6],
}

#[derive(Deserialize)]
struct Dated {
    children: Vec<[usize; 2]>,
    ages: Vec<f64>,
}

#[derive(Deserialize)]
pub struct Archive {
    trees: Thinned<Dated>,
    states: Thinned<State>,
}

#[derive(Deserialize)]
pub struct Tuning {
    strides: Vec<Stride>,
    subsets: Vec<SubsetTuning>,
}

#[derive(Deserialize)]
struct SubsetTuning {
    strides: Vec<Stride>,
    learned: Learned,
}

#[derive(Deserialize)]
struct Learned {
    stride: Stride,
}

#[derive(Deserialize)]
pub struct JointModel {
    sequences: SequenceModel,
    traits: TraitModel,
    columns: Vec<Column>,
}

#[derive(Deserialize)]
pub struct Both<S, T> {
    sequences: S,
    traits: T,
}

#[derive(Deserialize)]
pub struct JointArchive {
    sequences: Archive,
    snapshots: Thinned<(Dated, traits::State)>,
    counts: StateCounts,
}

/// `ages` are those of the internal nodes.
fn tree_arrays(children: &[[usize; 2]], ages: &[f64]) -> Arrays {
    let mut arrays = Arrays::default();
    arrays.put_integers("children", children.iter().flatten().copied());
    arrays.put_reals("age", ages.iter().copied());
    arrays
}

impl Model for SequenceModel {
    type State = State;
    type Tuning = Tuning;
    type Archive = Archive;

    fn columns(&self) -> Vec<(String, bool)> {
        let mut columns = Vec::new();
        let mut put =
            |wanted: bool, name: &str, logged| columns.extend(wanted.then(|| (name.into(), logged)));
        put(true, "clock_mean", true);
        put(self.prior.relaxed_clock, "clock_sd", false);
        put(self.prior.root_age.log_sd != 0.0, "root_age", false);
        put(true, "tree_length", false);
        put(true, "diversification", true);
        put(true, "extinction", true);
        for (form, Patterns { name }) in self.forms.iter().zip(&self.subsets) {
            let matrix = form.matrix.as_str();
            put(self.subsets.len() > 1, &format!("subset_rate[{name}]"), false);
            put(form.site_rates != "equal", &format!("gamma_shape[{name}]"), true);
            put(form.invariant, &format!("invariant[{name}]"), false);
            for base in ["A", "C", "G", "T"] {
                put(
                    matrix != "JC" && !form.empirical_frequencies,
                    &format!("base_frequency[{name},{base}]"),
                    false,
                );
            }
            put(matrix == "HKY", &format!("kappa[{name}]"), true);
            for pair in ["AC", "AG", "AT", "CG", "CT", "GT"] {
                put(!matches!(matrix, "HKY" | "JC"), &format!("exchange_rate[{name},{pair}]"), false);
            }
            put(matrix == "averaged", &format!("n_exchange_rates[{name}]"), false);
        }
        put(!self.prior_only, "sequence_log_likelihood", false);
        columns
    }

    fn derived(&self) -> Vec<f64> {
        Vec::new()
    }

    fn arrays(&self, State { genealogy, tempo, subsets }: &State) -> Arrays {
        let children = &genealogy.tree.children;
        let mut arrays = tree_arrays(children, &genealogy.ages[children.len() + 1..]);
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
        arrays.put_integers("exchange_group", subsets.iter().flat_map(|subset| subset.groups));
        arrays
    }

    fn kept(&self, archive: &Archive) -> Kept {
        Kept::default()
            .with("trees", archive.trees.series(|dated| tree_arrays(&dated.children, &dated.ages)))
            .with("sequences", archive.states.series(|state| self.arrays(state)))
    }

    fn moves(tuning: &Tuning) -> Vec<(&'static str, [u64; 2])> {
        let tally = |(name, stride)| {
            let of_subsets = tuning.subsets.iter().flat_map(|subset| match name {
                "one substitution parameter" => &subset.strides[..],
                "all parameters of a subset" => std::slice::from_ref(&subset.learned.stride),
                _ => &[],
            });
            (name, total(of_subsets.chain([stride])))
        };
        MOVES.into_iter().zip(&tuning.strides).map(tally).collect()
    }
}

impl Model for JointModel {
    type State = Both<State, traits::State>;
    type Tuning = Both<Tuning, traits::Tuning>;
    type Archive = JointArchive;

    fn columns(&self) -> Vec<(String, bool)> {
        named(&self.columns)
    }

    fn derived(&self) -> Vec<f64> {
        self.traits.derived()
    }

    fn arrays(&self, state: &Self::State) -> Arrays {
        self.sequences.arrays(&state.sequences).join(self.traits.arrays(&state.traits))
    }

    fn kept(&self, archive: &JointArchive) -> Kept {
        let arrays = |(dated, state): &(Dated, traits::State)| {
            tree_arrays(&dated.children, &dated.ages).join(self.traits.arrays(state))
        };
        Kept { counts: archive.counts.arrays(), ..self.sequences.kept(&archive.sequences) }
            .with("traits", archive.snapshots.series(arrays))
    }

    fn moves(tuning: &Self::Tuning) -> Vec<(&'static str, [u64; 2])> {
        [FixedTree::moves(&tuning.traits), SequenceModel::moves(&tuning.sequences)].concat()
    }
}
