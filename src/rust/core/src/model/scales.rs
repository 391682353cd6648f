//! What the priors take from the data. These are measured once an analysis, and are the same for
//! every chain and tree.

use super::characters::{Character, Digit};
use super::history::{ProcessModel, StateSet, parsimony_count};
use super::likelihood::{Branches, Kernel, Message, OrnsteinUhlenbeck, VAGUE};
use super::spec::{PullKind, Spec};
use super::tips::Specimens;
use super::tips::observations::{Observations, combine, gather};
use crate::numerics::lanes::Lanes;
use crate::tree::Tree;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

const FEWEST_EXPECTED_TRANSITIONS: f64 = 5.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scales {
    /// What each trait is divided by, and the unit of time.
    pub traits: Vec<f64>,
    pub time: f64,
    pub tree_length: f64,
    pub expected_transitions: f64,
    /// Its parts, if there are several characters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected_by_character: Vec<f64>,
}

impl Scales {
    /// For priors that are stated in the user's own units.
    pub fn plain(spec: &Spec, tree: &Tree) -> Self {
        let (count, each) = (
            spec.structure.characters.len(),
            spec.priors.expected_transitions.unwrap_or(FEWEST_EXPECTED_TRANSITIONS),
        );
        Self {
            traits: vec![1.0; spec.data.traits.len()],
            time: 1.0,
            tree_length: spec.priors.tree_length.unwrap_or(tree.total_length()),
            expected_transitions: each * count.max(1) as f64,
            expected_by_character: vec![each; count],
        }
    }

    /// `rows` gives each tip's row in the data. Fails if the data are impossible on this tree.
    pub fn measure(spec: &Spec, tree: &Tree, rows: &[usize]) -> Result<Self> {
        let mut scales = Self::plain(spec, tree);
        let observations = gather(tree, rows, &spec.data)?;
        let fewest =
            if spec.structure.is_painted() { vec![0.0] } else { fewest_transitions(spec, tree, rows)? };
        if spec.priors.expected_transitions.is_none() {
            let expected = fewest.iter().map(|count| count.max(FEWEST_EXPECTED_TRANSITIONS));
            scales.expected_transitions = expected.clone().sum();
            scales.expected_by_character.iter_mut().zip(expected).for_each(|(part, count)| *part = count);
        }
        if spec.priors.unit_free {
            scales.time = tree.mean_height();
            let lengths: Vec<f64> = tree.lengths.iter().map(|length| length / scales.time).collect();
            for ((scale, observations), column) in
                scales.traits.iter_mut().zip(&observations).zip(&spec.data.traits)
            {
                let specimen_variance =
                    Specimens::of(column, 1.0).map_or(0.0, |specimens| specimens.pooled_variance());
                let [variance, rate] = variance_and_rate(tree, &lengths, observations, specimen_variance);
                // Noise on short branches inflates a rate without limit, and a pull changes its meaning.
                *scale = if spec.structure.noise || spec.structure.pull != PullKind::None {
                    variance
                } else {
                    rate
                }
                .sqrt();
                if !scale.is_normal() {
                    return Err(Error::new(
                        "constant_trait",
                        format!("\"{}\" does not vary between any two points of the tree.", column.name),
                        "Leave it out of `traits`.",
                    ));
                }
            }
        }
        Ok(scales)
    }

    /// The prior mean of each character's transition rate.
    pub fn transition_rates(&self) -> Vec<f64> {
        let (parts, total) = (&self.expected_by_character[..], [self.expected_transitions]);
        if parts.is_empty() { &total } else { parts }.iter().map(|count| count / self.tree_length).collect()
    }

    /// The unit of time in the priors that the paper lacks, whose defaults suit only a tree's height.
    pub fn height(&self, spec: &Spec, tree: &Tree) -> f64 {
        if spec.priors.unit_free { self.time } else { tree.mean_height() }
    }

    /// The geometric mean over a sample of trees.
    pub fn pool(each: &[Self]) -> Self {
        let mean = |value: &dyn Fn(&Self) -> f64| {
            let first = value(&each[0]);
            first
                * (each.iter().map(|scales| (value(scales) / first).ln()).sum::<f64>() / each.len() as f64)
                    .exp()
        };
        Self {
            traits: (0..each[0].traits.len()).map(|column| mean(&|scales| scales.traits[column])).collect(),
            time: mean(&|scales| scales.time),
            tree_length: mean(&|scales| scales.tree_length),
            expected_transitions: mean(&|scales| scales.expected_transitions),
            expected_by_character: (0..each[0].expected_by_character.len())
                .map(|place| mean(&|scales| scales.expected_by_character[place]))
                .collect(),
        }
    }
}

/// One trait's variance across the tips, and its REML rate. Measurement error is weighed against
/// the first.
fn variance_and_rate(
    tree: &Tree,
    lengths: &[f64],
    observations: &Observations,
    specimen_variance: f64,
) -> [f64; 2] {
    let known: Vec<_> =
        observations.iter().map(|observations| combine(observations, specimen_variance)).collect();
    let count = known.iter().flatten().count() as f64;
    let centre = known.iter().flatten().map(|(mean, _)| mean).sum::<f64>() / count;
    let variance = known.iter().flatten().map(|(mean, _)| (mean - centre).powi(2)).sum::<f64>() / count;
    let mut kernel = OrnsteinUhlenbeck::new(tree.n_nodes(), 1);
    for (tip, known) in known.into_iter().enumerate() {
        let (mean, variance) = known.map_or((0.0, VAGUE), |(mean, noise)| (mean - centre, noise / variance));
        kernel.set_tip(tip, Message { mean: Lanes([mean, 0.0, 0.0, 0.0]), variance: Lanes::splat(variance) });
    }
    [variance, kernel.prune(tree, &Branches::brownian(lengths, 1)).squares / (count - 1.0)]
}

/// For each character.
pub fn fewest_transitions(spec: &Spec, tree: &Tree, rows: &[usize]) -> Result<Vec<f64>> {
    let characters = Character::list(&spec.structure, &spec.data.state_names)?;
    let digits = Digit::each(characters.iter().map(Character::n_states));
    characters.iter().zip(digits).map(|each| fewest_of_character(spec, each, tree, rows)).collect()
}

fn fewest_of_character(
    spec: &Spec,
    (character, digit): (&Character, Digit),
    tree: &Tree,
    rows: &[usize],
) -> Result<f64> {
    let (data, hops) = (&spec.data, ProcessModel::new(character, &spec.priors, 1.0)?.hops());
    let may_be_root =
        |state: usize| character.root_frequencies.as_ref().is_none_or(|frequencies| frequencies[state] > 0.0);
    let may_be_root: Vec<bool> = (0..character.n_states()).map(may_be_root).collect();
    let tips: Vec<StateSet> = rows.iter().map(|&row| digit.of_set(data.states[row])).collect();
    parsimony_count(tree, &tips, &hops, &may_be_root).map_err(|node| {
        let (mut stack, mut here) = (vec![node], Vec::new());
        while let Some(node) = stack.pop() {
            if tree.is_tip(node) {
                here.push(node);
            } else {
                stack.extend(tree.children(node).into_iter().filter(|&child| tree.lengths[child] == 0.0));
            }
        }
        if here.len() > 1 && here.iter().fold(StateSet::MAX, |shared, &tip| shared & tips[tip]) == 0 {
            let names: Vec<String> =
                here.iter().take(8).map(|&tip| format!("\"{}\"", data.species[rows[tip]])).collect();
            return Error::new(
                "zero_distance",
                format!("{} are at distance zero on the tree, yet differ in state.", names.join(" and ")),
                "No transition can happen in no time. Give their branches a length, or drop one of them.",
            );
        }
        Error::new(
            "transitions",
            "No history can give the tips their states from this root with these transitions.",
            "Forbid fewer transitions, or allow other states at the root.",
        )
    })
}
