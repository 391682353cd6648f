//! The forward simulator.

use crate::convert::{element, parse, reply};
use extendr_api::prelude::*;
use musscrat_core::checks::invented::invent_character;
use musscrat_core::model::{history::Painting, simulate::Scenario, spec::Spec};
use musscrat_core::numerics::random::stream;
use musscrat_core::tree::EdgeList;

/// `rows` gives the given tip that each state and value belongs to.
#[extendr]
fn rust_simulate(scenario: Robj, tree: Robj, seed: f64) -> List {
    reply(|| {
        let given = parse::<EdgeList>(&tree)?.import()?;
        let painting: Option<Painting> = parse(&element(&scenario, "painting")?)?;
        let mut scenario: Scenario = parse(&scenario)?;
        scenario.chosen.history = painting.map(|painting| painting.history(&given));
        let simulated = scenario.simulate(&given.tree, &mut stream(seed as u64, 0))?;
        let (data, (names, truth)) = (&simulated.spec.data, simulated.truth(&given.tree)?);
        let values =
            data.traits.iter().map(|column| column.values.iter().flatten().copied().collect::<Vec<_>>());
        Ok(list!(
            rows = given.rows.iter().map(|&row| row as i32).collect::<Vec<_>>(),
            states = data.states.iter().map(|bit| bit.trailing_zeros() as i32).collect::<Vec<_>>(),
            traits = List::from_values(values),
            names = names,
            truth = truth
        ))
    })
}

/// Species by species, whether each state is possible, in a character like that of `spec`.
#[extendr]
fn rust_invent_character(spec: Robj, tree: Robj, seed: f64) -> List {
    reply(|| {
        let given = parse::<EdgeList>(&tree)?.import()?;
        let spec: Spec = parse(&spec)?;
        let n_states = spec.data.state_names.len();
        let sets = invent_character(spec, &given.tree, &given.rows, &mut stream(seed as u64, 0))?;
        Ok(sets
            .iter()
            .flat_map(|set| (0..n_states).map(move |state| set >> state & 1 == 1))
            .collect::<Vec<_>>())
    })
}

extendr_module! {
    mod simulation;
    fn rust_simulate;
    fn rust_invent_character;
}
