//! Every update must leave the posterior as it is.
//!
//! Parameters drawn from the prior, with data simulated from them, are an exact draw from the
//! posterior of those data. After any number of correct updates they still are, so no statistic
//! may drift on average. The replicates are independent, which makes this a plain z test.

use super::crossing::{CELLS, Umbrella};
use super::history::HistoryMove;
use super::{AnyMove, Chain, Effort};
use crate::model::likelihood::{Branches, Kernel};
use crate::model::sampler::{Tuning, Workspace};
use crate::model::simulate::{Chosen, Scenario, plain_model};
use crate::model::spec::{
    BackgroundKind, Covariate, Priors, PullKind, StateChanges, StateEffect, Structure, TransitionKind,
};
use crate::model::{TraitModel, characters::Character, rates::Role, state::State};
use crate::numerics::{Draw, Rng, random::stream, running::RunningMoments};
use crate::tree::Tree;
use crate::with_kernel;
use BackgroundKind::{Acln, Combined, Constant, Rlc, Ucln};

const REPLICATES: usize = 4000;
const REPEATS: u64 = 6;
const MOST_Z: f64 = 4.5;
/// A normal this wide stands in for a flat prior.
const WIDE: f64 = 200.0;

/// Eight tips, with a fossil, a polytomy and a tip on a branch of no length.
fn tree() -> Tree {
    let children = [[0, 1], [8, 2], [3, 4], [5, 6], [10, 11], [9, 12], [13, 7]];
    let lengths = vec![0.2, 0.1, 0.5, 0.3, 0.0, 0.4, 0.4, 1.0, 0.3, 0.3, 0.2, 0.0, 0.4, 0.2, 0.0];
    Tree::new(&children, 14, lengths)
}

#[derive(Clone)]
struct Case {
    scenario: Scenario,
    /// Below 1, the data are fixed and draws from the prior are weighted by the heated likelihood.
    power: f64,
    incomplete: bool,
    has_covariate: bool,
    integrates_errors: bool,
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| index.to_string()).collect()
}

/// Brownian motion without noise.
fn case(background: BackgroundKind) -> Case {
    let structure = Structure::paper(background);
    let priors = Priors {
        state_concentration: 1.5,
        trait_concentration: 2.0,
        correlation_concentration: 1.5,
        frequency_concentration: 1.5,
        background_mean: [0.3, 3.0],
        expected_shifts: 3.0,
        dependence_probability: 0.6,
        asymmetry_probability: 0.4,
        specimen_variance: [0.02, 0.5],
        inherited_sd: 0.7,
        noise_sd: 0.3,
        half_life: [0.6, 0.8],
        optimum_sd: 0.8,
        ..Priors::paper()
    };
    let scenario = Scenario {
        state_names: names(3),
        trait_names: names(3),
        structure,
        priors,
        chosen: Chosen::default(),
        least_share: None,
    };
    Case { scenario, power: 1.0, incomplete: false, has_covariate: false, integrates_errors: false }
}

/// With a shared pull and noise.
fn full(background: BackgroundKind) -> Case {
    let mut case = case(background);
    (case.scenario.structure.pull, case.scenario.structure.noise) = (PullKind::Shared, true);
    case.scenario.priors.background_mean = [1e-3, 1e3];
    case
}

/// With all the options that `full` lacks.
fn unusual(background: BackgroundKind) -> Case {
    full(background).with(|case| {
        (case.scenario.structure.pull, case.scenario.structure.stationary_root) = (PullKind::ByState, true);
        (case.scenario.priors.optimum, case.has_covariate) = (Some([0.5, 1.3]), true);
    })
}

/// What a test runs. A closure cannot be generic over the kernel, so this is a list.
#[derive(Clone, Copy)]
enum Update {
    /// The move whose name this is.
    Move(&'static str),
    Splits,
    Leaps,
    PullAlone,
    HoldingVariances,
    GivenInnovations,
    GivenAncestors,
    Blind,
    Local,
    Sweep,
    /// A sweep under arbitrary umbrellas, with its excursion.
    Crossing,
}
use Update::{Move, Sweep};

impl Update {
    fn run<K: Kernel>(self, tuning: &mut Tuning, chain: &mut Chain<K>) {
        chain.approximation.clone_from(&tuning.approximation);
        let mut history = HistoryMove::default();
        match self {
            Move(name) => {
                let each = tuning.moves.iter_mut().find(|each| each.name() == name).unwrap();
                each.update(chain, false);
            }
            Self::Splits => {
                let mut moves =
                    <super::state_rates::StateRateMoves as super::Move>::new(chain.model).unwrap();
                moves.begin(chain);
                (0..3).for_each(|_| moves.split_or_merge(chain));
            }
            Self::Leaps => {
                let mut moves =
                    <super::state_rates::StateRateMoves as super::Move>::new(chain.model).unwrap();
                for (state, known) in moves.quadratics[0].iter_mut().enumerate() {
                    (known.slope, known.precision) = ((state as f64).sin(), 0.3 * state as f64);
                }
                moves.begin(chain);
                moves.leap(chain, 0);
            }
            Self::PullAlone => <super::coefficients::Coefficients as super::Move>::new(chain.model)
                .unwrap()
                .update_pull_alone(chain),
            Self::HoldingVariances => {
                history.redraw.holding_variances(chain, chain.model.factors.find(Role::Own).unwrap())
            }
            Self::GivenInnovations => history.redraw.given_innovations(chain),
            Self::GivenAncestors => history.redraw.given_ancestors(chain),
            Self::Blind => history.blind.redraw_all(chain, true),
            Self::Local => history.local.update(chain),
            Sweep => Tuning::sweep(&mut tuning.effort, &mut tuning.crossing, &mut tuning.moves, chain),
            Self::Crossing => {
                let umbrella = |character: usize, state: usize| Umbrella {
                    state: (character, state),
                    log_weights: (0..CELLS)
                        .map(|cell| 2.0 * (0.4 * (cell + 3 * state) as f64).sin() - 0.5)
                        .collect(),
                };
                tuning.crossing.umbrellas = vec![umbrella(0, 0), umbrella(chain.model.labels.len() - 1, 1)];
                Sweep.run(tuning, chain);
                while tuning.crossing.is_away() {
                    Sweep.run(tuning, chain);
                }
            }
        }
        // A move that integrates the true values out leaves them to be drawn again.
        chain.likelihood.condition_on_true_values(chain.sweep.rng);
    }
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn incomplete(self) -> Self {
        Self { incomplete: true, ..self }
    }

    /// With errors at nearly every tip.
    fn blurred(self) -> Self {
        Self { incomplete: true, integrates_errors: true, ..self }
    }

    fn changing(self, state_changes: StateChanges) -> Self {
        self.with(|case| case.scenario.structure.state_changes = state_changes)
    }

    fn testing(self) -> Self {
        self.with(|case| case.scenario.structure.state_effect = StateEffect::Test)
    }

    /// With an ordered character of three states, and another of two.
    fn two_characters(mut self) -> Self {
        let character = |name: &str, n_states, transitions, forbidden| Character {
            name: name.into(),
            state_names: names(n_states),
            transitions,
            forbidden,
            root_frequencies: None,
        };
        self.scenario.state_names = names(6);
        self.scenario.structure.characters = vec![
            character("a", 3, TransitionKind::Ard, vec![[0, 2], [2, 0]]),
            character("b", 2, TransitionKind::Averaged, Vec::new()),
        ];
        self
    }

    /// A model of simulated data, with the state that made them.
    fn draw(&self, tree: &Tree, rng: &mut Rng) -> (TraitModel, State) {
        let mut made = self.scenario.simulate(tree, rng).unwrap();
        let (spec, state, n_traits) = (&mut made.spec, &mut made.state, self.scenario.trait_names.len());
        let wide = if self.power < 1.0 { 0.3 } else { WIDE };
        // Centred and of unit variance, both with and without the tip that loses its data.
        let covariate = [1.0, -1.0, 1.0, 1.0, -1.0, 0.0, -1.0, 0.0]
            .map(|z: f64| z * if self.incomplete { 7f64 / 6.0 } else { 8.0 / 6.0 }.sqrt());
        if self.has_covariate {
            spec.data.covariates = vec![Covariate { name: "z".into(), values: covariate.to_vec() }];
            state.slopes = (0..n_traits).map(|_| wide * rng.normal()).collect();
        }
        for (column, values) in spec.data.traits.iter_mut().enumerate() {
            let centre =
                if spec.priors.optimum.is_none() && self.power == 1.0 { wide * rng.normal() } else { 0.0 };
            state
                .pull
                .optima
                .iter_mut()
                .skip(column)
                .step_by(n_traits)
                .for_each(|optimum| *optimum += centre);
            for (tip, value) in values.values.iter_mut().enumerate() {
                let shift = centre + state.slopes.get(column).map_or(0.0, |slope| slope * covariate[tip]);
                *value = value.map(|value| value + shift);
                state
                    .noise
                    .true_values
                    .iter_mut()
                    .skip(tip * n_traits + column)
                    .take(1)
                    .for_each(|value| *value += shift);
            }
        }
        let truth = spec.data.traits.clone();
        let [low, high] = spec.priors.specimen_variance;
        let specimen_variance = low * (high / low).powf(rng.uniform());
        if self.incomplete {
            let traits = &mut spec.data.traits;
            traits.iter_mut().for_each(|column| column.values[5] = None);
            (traits[0].values[0], traits[0].values[1], traits[1].values[7]) = (None, None, None);
            traits[1].standard_errors = vec![0.4, 0.0, 0.2, 0.0, 0.3, 0.0, 0.0, 0.0];
            if self.integrates_errors {
                traits[1].standard_errors = vec![0.4, 0.9, 0.2, 0.6, 0.3, 0.0, 0.0, 0.0];
            }
            traits[2].specimens = vec![1.0, 2.0, 1.0, 3.0, 1.0, 0.0, 1.0, 1.0];
            traits[2].specimen_squares = specimen_variance * 2.0 * rng.gamma(1.5);
            for tip in 0..tree.n_tips() {
                let sds =
                    [traits[1].standard_errors[tip], (specimen_variance / traits[2].specimens[tip]).sqrt()];
                for (column, sd) in traits[1..].iter_mut().zip(sds) {
                    column.values[tip] = column.values[tip].map(|value| value + sd * rng.normal());
                }
            }
            spec.data.states[1] = (1 << spec.data.state_names.len()) - 1;
            spec.data.states[6] |= 1 << rng.index(spec.data.state_names.len());
        }
        let mut model = plain_model(spec, tree).unwrap();
        model.integrates_errors = self.integrates_errors;
        // Data that look rounded by chance are not from the model that is fitted to them.
        if model.tied_species > 0 {
            return self.draw(tree, rng);
        }
        let mut state = made.state_in(&model);
        for (index, each) in model.tips.uncertain.iter().enumerate() {
            let true_value =
                |tip: usize| truth[each.column].values[tip].unwrap() - model.tips.units[each.column].centre;
            state.latent.values[index] = each.cells.iter().map(|cell| true_value(cell.tip)).collect();
            state.latent.specimen_variances[index] = specimen_variance;
        }
        (model, state)
    }

    fn heated(&self, model: &TraitModel, tree: &Tree, state: &State) -> f64 {
        self.power * model.heated_log_likelihood(tree, state, &Workspace::new(model, tree, state))
    }

    /// A draw from the heated posterior of `model`'s data, by rejection from the prior.
    fn draw_heated(&self, model: &TraitModel, tree: &Tree, ceiling: f64, rng: &mut Rng) -> State {
        loop {
            let state = model.draw_from(&model.priors, tree, rng);
            if rng.accepts(self.heated(model, tree, &state) - ceiling) {
                return state;
            }
        }
    }

    /// The largest drift of any statistic, in standard errors, and that statistic's place.
    fn drift(&self, update: Update, replicates: usize) -> (f64, usize) {
        let (tree, mut rng) = (tree(), stream(1, 0));
        let (mut fixed, made_it) = self.draw(&tree, &mut rng);
        fixed.tip_states = vec![(1 << fixed.n_states()) - 1; tree.n_tips()];
        let ceiling = self.heated(&fixed, &tree, &made_it) + 15.0 * self.power;
        let mut moments: Vec<[f64; 2]> = Vec::new();
        for replicate in 0..replicates {
            let (model, mut state) = if self.power < 1.0 {
                (fixed.clone(), self.draw_heated(&fixed, &tree, ceiling, &mut rng))
            } else {
                self.draw(&tree, &mut rng)
            };
            let before = statistics(&model, &tree, &state);
            let mut tuning = arbitrary_tuning(&model, &mut rng);
            with_kernel!(model, K => model.with_chain::<K, _>((&tree, &mut state), (self.power, &mut rng), |chain| {
                for number in 0..REPEATS {
                    chain.sweep.number = number;
                    chain.likelihood.integrate_noise();
                    update.run(&mut tuning, chain);
                    assert!(replicate > 100 || chain.likelihood.is_coherent(), "the cache is stale");
                }
            }));
            moments.resize(before.len(), [0.0; 2]);
            for ((moment, before), after) in
                moments.iter_mut().zip(before).zip(statistics(&model, &tree, &state))
            {
                *moment = [moment[0] + after - before, moment[1] + (after - before).powi(2)];
            }
        }
        assert!(moments.iter().any(|moment| moment[1] > 1.0), "the update moved nothing");
        let scores = moments.iter().map(|moment| moment[0].abs() / (moment[1] + 1e-12).sqrt());
        scores.zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
    }

    #[track_caller]
    fn check(&self, update: Update) {
        if self.drift(update, REPLICATES).0 < MOST_Z {
            return;
        }
        // One of so many statistics may pass the limit by chance. That drift halves; a real one doubles.
        let (z, statistic) = self.drift(update, 4 * REPLICATES);
        assert!(z < MOST_Z, "statistic {statistic} drifted by {z:.1} standard errors");
    }
}

/// Updates must be right whatever the tuning has learnt.
fn arbitrary_tuning(model: &TraitModel, rng: &mut Rng) -> Tuning {
    let mut tuning = Tuning::new(model);
    tuning.approximation.slopes.fill_with(|| 0.5 * rng.normal());
    tuning.approximation.curvatures.fill_with(|| rng.exponential());
    tuning.approximation.spreads = [rng.uniform(), rng.uniform()];
    tuning.effort = Effort(RunningMoments::new(&[0.0, 0.5], 0.5));
    for each in &mut tuning.moves {
        match each {
            AnyMove::JointRates(each) => {
                (each.step.size, each.ridge, each.pinned) =
                    (0.3, [-0.3, -0.1, -0.4, 0.8], rng.uniform().powi(4));
                each.traits.take_if(|_| rng.coin());
                each.traits.iter_mut().for_each(|traits| traits.collinearity = 1.0);
            }
            AnyMove::Coefficients(each) => each.share_apart = rng.uniform().powi(3),
            AnyMove::TipValues(each) => each.much_is_hidden = rng.coin(),
            AnyMove::CovarianceMove(each) => each.tuning.bound_hits = f64::from(u8::from(rng.coin())),
            AnyMove::DepartureMove(each) => {
                (each.step.size, each.learnt.bound_hits) = (0.15, f64::from(u8::from(rng.coin())));
                each.learnt.efficiencies.fill_with(|| rng.exponential());
                let size = model.n_traits();
                if model.structure.correlated {
                    (each.learnt.covariance[1], each.learnt.covariance[size]) = (0.3, 0.3);
                }
            }
            _ => {}
        }
    }
    tuning
}

/// Every reported column and every branch's parts, each with a measure of its spread.
fn statistics(model: &TraitModel, tree: &Tree, state: &State) -> Vec<f64> {
    let (work, mut values) = (Workspace::new(model, tree, state), Vec::new());
    model.report(tree, state, &work, &mut values);
    for (value, column) in values.iter_mut().zip(model.columns(tree, state, &work)) {
        *value = if column.log_scale { value.ln() } else { *value };
    }
    values.extend([
        state.covariance.log_determinant(),
        model.heated_log_likelihood(tree, state, &work).clamp(-1e6, 1e6),
    ]);
    for scores in state.background.factors.iter().map(|factor| &factor.scores) {
        values.extend([scores.iter().sum(), scores.iter().map(|score| score * score).sum::<f64>()]);
        values.extend(scores);
    }
    values.extend(
        Branches::of(model, tree, state, 0..1).variances.iter().map(|variance| (variance + 1e-9).ln()),
    );
    // The root is the last node, and its scores are idle.
    let drift = &state.departures.drift.scores;
    let drift = &drift[..drift.len() - drift.len() / (tree.n_tips() - 1)];
    values.extend(state.departures.effects.iter().chain(drift));
    values.push(drift.iter().map(|score| score * score).sum());
    values.extend(state.latent.values.iter().flatten().chain(&state.pull.optima));
    values.extend(state.noise.true_values.iter().zip(&model.tips.values).map(|(value, seen)| value - seen));
    values.extend(state.history.states.iter().map(|&state| f64::from(state)));
    values.extend(state.history.paths.iter().map(|path| path.iter().map(|stay| stay.until).sum::<f64>()));
    values.iter().flat_map(|value| [*value, value.abs()]).collect()
}

const BACKGROUNDS: [BackgroundKind; 4] = [Constant, Ucln, Rlc, Acln];

#[test]
fn the_joint_gradient_is_that_of_the_density() {
    let (tree, mut rng) = (tree(), stream(3, 0));
    let noisy = full(Ucln).with(|case| case.scenario.structure.pull = PullKind::None);
    let wide = unusual(Combined).with(|case| case.scenario.trait_names = names(6));
    for case in [
        case(Ucln),
        case(Acln),
        case(Combined).testing(),
        noisy,
        full(Rlc),
        full(Combined).testing().incomplete(),
        wide,
        case(Ucln).blurred(),
        full(Combined).blurred(),
        full(Combined).testing().two_characters(),
    ] {
        for power in [1.0, 0.4].repeat(10) {
            let (model, mut state) = case.draw(&tree, &mut rng);
            let mut tuning = arbitrary_tuning(&model, &mut rng);
            let Some(AnyMove::JointRates(joint)) =
                tuning.moves.iter_mut().find(|each| each.name() == "JointRates")
            else {
                panic!()
            };
            let error = with_kernel!(model, K => model.with_chain::<K, _>((&tree, &mut state), (power, &mut rng), |chain| {
                chain.approximation.clone_from(&tuning.approximation);
                if model.integrates_errors {
                    chain.likelihood.integrate_errors(chain.sweep.rng);
                }
                joint.gradient_error(chain)
            }));
            assert!(error < 1e-4, "{error} in {:?}", model.structure);
        }
    }
}

#[test]
fn branch_rates() {
    case(Ucln).incomplete().check(Move("BranchRates"));
    unusual(Combined).incomplete().check(Move("BranchRates"));
}

#[test]
fn local_clocks() {
    case(Rlc).incomplete().check(Move("LocalClocks"));
    unusual(Rlc).incomplete().check(Move("LocalClocks"));
}

#[test]
fn plain_steps_of_a_factor() {
    case(Acln).check(Move("FactorSteps"));
}

#[test]
fn all_rates_together() {
    for case in [case(Ucln), case(Acln).testing(), full(Combined).testing(), unusual(Constant)] {
        case.incomplete().check(Move("JointRates"));
    }
}

#[test]
fn state_rates() {
    for case in BACKGROUNDS.map(case).into_iter().chain([full(Combined)]) {
        case.check(Move("StateRateMoves"));
    }
}

#[test]
fn splits_and_merges() {
    for (n_states, case) in [(2, case(Ucln)), (4, case(Ucln)), (2, full(Combined))] {
        let case = case.testing().with(|case| case.scenario.state_names = names(n_states));
        case.check(Update::Splits);
        case.check(Move("StateRateMoves"));
    }
}

#[test]
fn leaps_between_partitions() {
    for case in [case(Constant), case(Rlc), full(Combined)] {
        case.testing().with(|case| case.scenario.state_names = names(7)).check(Update::Leaps);
    }
}

#[test]
fn covariance() {
    for (n_traits, correlated) in [(1, true), (2, true), (5, true), (3, false)] {
        for mut case in [case(Constant), full(Constant)] {
            (case.scenario.trait_names, case.scenario.structure.correlated) = (names(n_traits), correlated);
            case.check(Move("CovarianceMove"));
        }
    }
}

#[test]
fn coefficients() {
    let shared = |case: Case| case.with(|case| case.scenario.structure.shared_optimum = true);
    let slopes = |case: Case| case.with(|case| case.has_covariate = true);
    for case in [
        slopes(full(Constant)),
        unusual(Constant),
        shared(full(Constant)),
        shared(unusual(Constant)),
        slopes(case(Constant)),
        full(Combined),
    ] {
        case.incomplete().check(Move("Coefficients"));
    }
}

#[test]
fn pull_alone() {
    full(Constant).check(Update::PullAlone);
}

#[test]
fn history() {
    let noisy = full(Ucln).with(|case| case.scenario.structure.pull = PullKind::None);
    for case in [case(Ucln).incomplete(), noisy.incomplete()] {
        for update in [Update::HoldingVariances, Update::GivenInnovations, Update::Blind, Update::Local] {
            case.check(update);
        }
    }
}

#[test]
fn history_with_optima() {
    for case in [full(Combined).incomplete(), unusual(Constant)] {
        for update in [Update::GivenAncestors, Update::Blind, Update::Local] {
            case.check(update);
        }
    }
}

#[test]
fn history_among_shortlists() {
    let many = |case: Case| case.incomplete().with(|case| case.scenario.state_names = names(7));
    many(case(Ucln)).check(Update::GivenInnovations);
    many(full(Combined)).check(Update::GivenAncestors);
}

#[test]
fn several_characters() {
    let default = full(Combined).testing().incomplete().two_characters();
    for update in [Move("TransitionRates"), Move("StateRateMoves"), Move("JointRates"), Update::Blind, Sweep]
    {
        default.check(update);
    }
    case(Constant).testing().two_characters().check(Update::Crossing);
}

#[test]
fn transition_rates() {
    for transitions in
        [TransitionKind::Averaged, TransitionKind::Er, TransitionKind::Sym, TransitionKind::Ard]
    {
        case(Constant)
            .with(|case| case.scenario.structure.transitions = transitions)
            .check(Move("TransitionRates"));
    }
}

#[test]
fn an_irreversible_ordered_character() {
    let mut case = case(Constant);
    case.scenario.structure.transitions = TransitionKind::Ard;
    case.scenario.structure.forbidden = vec![[0, 2], [1, 0], [2, 0], [2, 1]];
    case.scenario.structure.root_frequencies = Some(vec![0.8, 0.2, 0.0]);
    case.check(Sweep);
}

#[test]
fn tip_values() {
    let exact = full(Ucln)
        .with(|case| case.scenario.structure.noise = false)
        .with(|case| case.scenario.priors.background_mean = [0.3, 3.0]);
    for case in [case(Ucln), full(Ucln), unusual(Constant), exact] {
        case.incomplete().check(Move("TipValues"));
    }
}

#[test]
fn known_errors() {
    let with_slopes = case(Ucln).with(|case| case.has_covariate = true).blurred();
    with_slopes.check(Move("KnownErrors"));
    with_slopes.check(Sweep);
    full(Combined).blurred().check(Move("TipValues"));
    full(Combined).blurred().check(Sweep);
}

#[test]
fn the_gradient_of_the_departures_is_that_of_their_density() {
    let (tree, mut rng) = (tree(), stream(3, 0));
    let wide = |size: usize| unusual(Combined).with(|case| case.scenario.trait_names = names(size));
    for case in [case(Constant), case(Acln).incomplete(), full(Combined).incomplete(), wide(5), wide(7)] {
        for changes in [StateChanges::TraitRates, StateChanges::Covariance].repeat(4) {
            let (model, state) = case.clone().changing(changes).draw(&tree, &mut rng);
            for each in &mut arbitrary_tuning(&model, &mut rng).moves {
                if let AnyMove::DepartureMove(each) = each {
                    let error = each.gradient_error((&model, &tree, &state), &mut rng);
                    assert!(error < 1e-3, "{error} in {:?}", model.structure);
                }
            }
        }
    }
}

#[test]
fn departures() {
    let independent = case(Acln).with(|case| case.scenario.structure.correlated = false);
    independent.changing(StateChanges::TraitRates).check(Move("DepartureMove"));
    full(Combined).incomplete().changing(StateChanges::TraitRates).check(Move("DepartureMove"));
    case(Acln).incomplete().changing(StateChanges::Covariance).check(Move("DepartureMove"));
}

#[test]
fn other_moves_with_the_dense_kernel() {
    let combined = unusual(Combined).incomplete().changing(StateChanges::Covariance);
    for name in ["BranchRates", "HistoryMove", "Coefficients"] {
        combined.check(Move(name));
    }
    case(Rlc).changing(StateChanges::TraitRates).check(Move("LocalClocks"));
    case(Ucln).changing(StateChanges::Covariance).check(Move("HistoryMove"));
    full(Combined).changing(StateChanges::TraitRates).check(Move("JointRates"));
}

#[test]
fn whole_sweeps() {
    for case in BACKGROUNDS.map(case).into_iter().chain([full(Combined), unusual(Rlc)]) {
        case.incomplete().testing().check(Sweep);
    }
}

#[test]
fn crossing() {
    for case in [case(Constant).testing(), case(Acln), full(Rlc)] {
        case.check(Update::Crossing);
    }
}

#[test]
fn heated_sweeps() {
    let cases = BACKGROUNDS.map(case).into_iter().chain([full(Combined), full(Combined), unusual(Constant)]);
    for (case, power) in cases.zip([0.1, 0.2, 0.0, 0.15, 0.0, 0.1, 0.08]) {
        case.with(|case| (case.power, case.scenario.priors.background_mean) = (power, [0.3, 3.0]))
            .check(Sweep);
    }
}

/// Two trees that differ by a regrafting that moves the root and by a stretch, with equal prior
/// weight. Whichever made the data, a move to the other must be as likely as the move back.
#[test]
fn moves_of_the_tree() {
    let first =
        Tree::new(&[[0, 1], [5, 2], [3, 4], [6, 7]], 8, vec![0.2, 0.2, 0.5, 0.6, 0.6, 0.3, 0.5, 0.4, 0.0]);
    let second =
        Tree::new(&[[0, 1], [5, 7], [3, 4], [6, 2]], 8, vec![0.5, 0.5, 1.0, 0.2, 0.2, 0.2, 0.3, 0.5, 0.0]);
    let third =
        Tree::new(&[[0, 1], [8, 2], [3, 4], [5, 7]], 6, vec![0.1, 0.1, 1.0, 0.6, 0.6, 0.7, 0.0, 0.2, 0.2]);
    let cases = BACKGROUNDS.map(case).into_iter().chain([full(Combined)]);
    for (mut case, other) in cases.zip([&second, &third, &third, &second, &third]) {
        let mut rng = stream(2, 0);
        case.scenario.trait_names.truncate(1);
        case.scenario.priors.tree_length = Some(first.total_length());
        // What leaves one tree must balance what arrives, in probability and in every statistic.
        let mut flows = [[0.0; 2]; 4];
        for (trees, sign) in
            [([&first, other], 1.0), ([other, &first], -1.0)].into_iter().cycle().take(10 * REPLICATES)
        {
            let (model, mut state) = case.draw(trees[0], &mut rng);
            let (before, mut work) = (state.clone(), Workspace::new(&model, trees[0], &state));
            let log_ratio = model.propose_tree(trees, &mut state, &mut work, 1.0, &mut rng);
            if rng.accepts(log_ratio) {
                model.accept_tree(trees[1], &mut state, &mut work, 1.0);
                let on_first = if sign > 0.0 { &before } else { &state };
                let transitions = on_first.history.paths.iter().map(Vec::len).sum::<usize>() as f64;
                let values = [
                    1.0,
                    transitions,
                    f64::from(on_first.history.states[8]),
                    on_first.process[0].rates[0].ln(),
                ];
                flows
                    .iter_mut()
                    .zip(values)
                    .for_each(|(flow, value)| *flow = [flow[0] + sign * value, flow[1] + value * value]);
            }
        }
        assert!(
            flows[0][1] > 1000.0 && flows.iter().all(|flow| flow[0].abs() < MOST_Z * flow[1].sqrt()),
            "{flows:?}"
        );
    }
}
