//! Characters that look like the user's but have nothing to do with the traits.
//!
//! Likeness is judged by the parsimony count and the states' numbers of species. Neither depends on
//! the traits, as a fit's own count of transitions does.

use crate::model::history::{Generator, History, StateSet};
use crate::model::scales::fewest_transitions;
use crate::model::spec::{Spec, Structure};
use crate::numerics::{Draw, Rng};
use crate::tree::Tree;
use crate::{Error, Result};

const TRIES: usize = 2000;
/// The factors by which the parsimony count may differ, and a state's species may be fewer.
const CHANGES_FACTOR: f64 = 1.25;
const SPECIES_FACTOR: f64 = 2.0;
/// Parsimony misses changes, so a history is given up to this many times its count.
const MOST_UNSEEN: f64 = 5.0;

/// Each row's possible states, one bit a state: the first history that is like the real character,
/// or else the likest. `rows` gives each tip's row in the data.
pub fn invent_character(mut spec: Spec, tree: &Tree, rows: &[usize], rng: &mut Rng) -> Result<Vec<StateSet>> {
    let (real, n_states) = (spec.data.states.clone(), spec.data.state_names.len());
    let changes = fewest_transitions(&spec, tree, rows)?[0].max(1.0);
    let mut counts = species_counts(&real, n_states);
    let unit = unit_generator(&counts, &spec.structure);
    counts.sort_by(f64::total_cmp);
    let mut best = (f64::INFINITY, Vec::new());
    for _ in 0..TRIES {
        let rate = changes * MOST_UNSEEN.powf(rng.uniform()) / tree.total_length();
        let scaled = |rates: &[f64]| rates.iter().map(|each| each * rate).collect();
        let generator = Generator { rates: scaled(&unit.rates), exits: scaled(&unit.exits), ..unit.clone() };
        let history = History::simulate(tree, &generator, rng);
        for (tip, &row) in rows.iter().enumerate() {
            spec.data.states[row] = as_uncertain(history.state(tip), real[row], n_states, rng);
        }
        let mut found = species_counts(&spec.data.states, n_states);
        found.sort_by(f64::total_cmp);
        let shortfall = counts.iter().zip(&found).map(|(real, found)| real / found).fold(1.0, f64::max);
        let mut mismatch = shortfall.log(SPECIES_FACTOR);
        if mismatch < best.0 {
            let ratio = fewest_transitions(&spec, tree, rows)?[0] / changes;
            mismatch = mismatch.max(ratio.log(CHANGES_FACTOR).abs());
        }
        if mismatch < best.0 {
            best = (mismatch, spec.data.states.clone());
        }
        if best.0 <= 1.0 {
            break;
        }
    }
    if best.0.is_infinite() {
        return Err(Error::new(
            "simulation",
            "No invented character showed as many states as the real one.",
            "Merge the rarest states, or drop their species.",
        ));
    }
    Ok(best.1)
}

/// The species that are known to be in each state.
fn species_counts(states: &[StateSet], n_states: usize) -> Vec<f64> {
    (0..n_states).map(|state| states.iter().filter(|&&bits| bits == 1 << state).count() as f64).collect()
}

/// Allowed transitions lead to each state in proportion to its species, about once in unit time.
fn unit_generator(counts: &[f64], structure: &Structure) -> Generator {
    let n = counts.len();
    // A state that no species has may still lie between two others.
    let weights: Vec<f64> = counts.iter().map(|count| count.max(0.5)).collect();
    let is_allowed = |from, to| from != to && !structure.forbidden.contains(&[from, to]);
    let mut rates: Vec<f64> =
        (0..n * n).map(|cell| if is_allowed(cell / n, cell % n) { weights[cell % n] } else { 0.0 }).collect();
    let flow: f64 = rates.iter().enumerate().map(|(cell, rate)| weights[cell / n] * rate).sum();
    let mean_exit = flow / weights.iter().sum::<f64>();
    rates.iter_mut().for_each(|rate| *rate /= mean_exit);
    let exits = rates.chunks_exact(n).map(|row| row.iter().sum()).collect();
    Generator { rates, exits, root: structure.root_frequencies.clone().unwrap_or(weights) }
}

/// `state` among as many possibilities as the `real` tip has.
fn as_uncertain(state: usize, real: StateSet, n_states: usize, rng: &mut Rng) -> StateSet {
    let mut bits: StateSet = 1 << state;
    while bits.count_ones() < real.count_ones() {
        bits |= 1 << rng.index(n_states);
    }
    bits
}
