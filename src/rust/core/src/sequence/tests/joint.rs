//! The joint model, by the same test as the moves of the tree alone.

use super::super::joint::{State as JointState, Workspace as JointWorkspace};
use super::invariance::{largest_drift, replicates, statistics};
use super::*;
use crate::model::simulate::{Chosen, Scenario, plain_model};
use crate::model::spec::{BackgroundKind, Priors, Structure};

fn scenario(background: BackgroundKind) -> Scenario {
    let names = |count: usize| (0..count).map(|index| index.to_string()).collect();
    Scenario {
        state_names: names(2),
        trait_names: names(3),
        structure: Structure::paper(background),
        // A prior that took the length of the true tree would give that tree away.
        priors: Priors { tree_length: Some(4.0), expected_shifts: 3.0, ..Priors::paper() },
        chosen: Chosen::default(),
        least_share: None,
    }
}

/// A model of simulated sequences, states and traits, with the state that made them.
fn draw(background: BackgroundKind, rng: &mut Rng) -> (JointModel, JointState) {
    let blank =
        model(&Spec { root_age: vec![0.7, 1.4], ..spec(6, 5, &[form(Matrix::Jc, SiteRates::Equal, false)]) });
    let sequences = draw_prior(&blank, rng);
    let tree = &sequences.genealogy.tree;
    let mut simulated = scenario(background).simulate(tree, rng).unwrap();
    // One species has sequences and nothing else.
    simulated.spec.data.states[5] = 0b11;
    simulated.spec.data.traits.iter_mut().for_each(|column| column.values[5] = None);
    let traits = plain_model(&simulated.spec, tree).unwrap();
    simulated.state.latent = traits.tips.first_guess(traits.priors.specimen_variance);
    let model = JointModel::of_parts(with_simulated_data(&blank, &sequences, rng), traits, tree);
    (model, JointState { sequences, traits: simulated.state })
}

fn joint_statistics(model: &JointModel, state: &JointState, work: &JointWorkspace) -> Vec<f64> {
    let mut values = Vec::new();
    model.report(state, work, &mut values);
    values.iter_mut().for_each(|value| *value = value.asinh());
    values.extend(statistics(&model.sequences, &state.sequences, &work.sequences));
    values
}

fn drift(background: BackgroundKind, sweep: impl Fn(&JointModel, &mut JointState, &mut Sweep)) -> f64 {
    let rng = &mut stream(8, background as usize);
    largest_drift(replicates(1500), || {
        let (model, mut state) = draw(background, rng);
        let before = joint_statistics(&model, &state, &model.workspace(&state));
        for number in 0..2 {
            sweep(&model, &mut state, &mut Sweep { rng, power: 1.0, tuning: false, number });
        }
        [before, joint_statistics(&model, &state, &model.workspace(&state))]
    })
}

#[test]
fn joint_sweeps_keep_the_posterior() {
    use BackgroundKind::*;
    for background in [Constant, Ucln, Rlc, Acln] {
        let drift = drift(background, |model, state, sweep| {
            model.sweep(state, &mut model.tuning(), &mut model.workspace(state), sweep)
        });
        println!("joint sweep, {background:?}: {drift:.1}");
        assert!(drift < 4.2, "{background:?}: {drift}");
    }
}

#[test]
fn a_tree_that_ignored_the_traits_would_be_noticed() {
    let drift = drift(BackgroundKind::Constant, |model, state, sweep| {
        let (model, state) = (&model.sequences, &mut state.sequences);
        model.sweep(state, &mut model.tuning(), &mut model.workspace(state), sweep)
    });
    assert!(drift > 10.0, "{drift}");
}

#[test]
fn joint_draws_do_not_depend_on_the_history_of_the_caches() {
    let rng = &mut stream(9, 0);
    let (model, mut state) = draw(BackgroundKind::Ucln, rng);
    let (mut tuning, mut work) = (model.tuning(), model.workspace(&state));
    for number in 0..50 {
        let (mut twin, mut fresh) = (state.clone(), model.workspace(&state));
        let mut sweep = Sweep { rng: &mut rng.clone(), power: 1.0, tuning: true, number };
        model.sweep(&mut twin, &mut tuning.clone(), &mut fresh, &mut sweep);
        model.sweep(&mut state, &mut tuning, &mut work, &mut Sweep { rng, power: 1.0, tuning: true, number });
        assert_eq!(joint_statistics(&model, &state, &work), joint_statistics(&model, &twin, &fresh));
    }
}
