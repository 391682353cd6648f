//! Every update must leave the posterior as it is.
//!
//! Parameters drawn from the prior, with data simulated from them, are an exact draw from the
//! posterior of those data. After any number of correct updates they still are, so no statistic
//! may drift on average. The replicates are independent, which makes this a plain z test.

use super::effort::Effort;
use super::sampler::{Sampler, State, Tuning, Workspace};
use super::simulate::{plain_model, Chosen, Scenario, Simulated};
use super::spec::{BackgroundKind, Priors, StateEffect, Structure, TransitionKind};
use super::TraitModel;
use crate::numerics::{random::stream, Draw, Rng};
use crate::run::Sweep;
use crate::tree::Tree;

const REPLICATES: usize = 4000;
const REPEATS: usize = 6;
const MOST_Z: f64 = 4.5;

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
}

fn case(background: BackgroundKind) -> Case {
    let names = |count: usize| (0..count).map(|index| index.to_string()).collect();
    let structure = Structure {
        background,
        transitions: TransitionKind::Averaged,
        forbidden: Vec::new(),
        root_frequencies: None,
        state_effect: StateEffect::Estimate,
        correlated: true,
        prior_only: false,
    };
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
    Case { scenario, power: 1.0, incomplete: false }
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// A model of simulated data, with the state that made them.
    fn draw(&self, tree: &Tree, rng: &mut Rng) -> (TraitModel, State) {
        let Simulated { mut spec, mut state } = self.scenario.simulate(tree, rng).unwrap();
        let truth = spec.data.traits.clone();
        let [low, high] = spec.priors.specimen_variance;
        let specimen_variance = low * (high / low).powf(rng.uniform());
        if self.incomplete {
            let traits = &mut spec.data.traits;
            traits.iter_mut().for_each(|column| column.values[5] = None);
            (traits[0].values[0], traits[0].values[1], traits[1].values[7]) = (None, None, None);
            traits[1].standard_errors = vec![0.4, 0.0, 0.2, 0.0, 0.3, 0.0, 0.0, 0.0];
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
        let model = plain_model(&spec, tree).unwrap();
        state.latent = model.tips.first_guess(spec.priors.specimen_variance);
        for (index, each) in model.tips.uncertain.iter().enumerate() {
            let true_value =
                |tip: usize| truth[each.column].values[tip].unwrap() - model.tips.units[each.column].centre;
            state.latent.values[index] = each.cells.iter().map(|cell| true_value(cell.tip)).collect();
            state.latent.specimen_variances[index] = specimen_variance;
        }
        (model, state)
    }

    /// A draw from the heated posterior of `model`'s data, by rejection from the prior.
    fn draw_heated(&self, model: &TraitModel, tree: &Tree, ceiling: f64, rng: &mut Rng) -> State {
        loop {
            let state = model.draw_from(&model.priors, tree, rng);
            let heated =
                self.power * model.heated_log_likelihood(&state, &Workspace::new(model, tree, &state));
            if rng.accepts(heated - ceiling) {
                return state;
            }
        }
    }

    /// The largest drift of any statistic, in standard errors, and that statistic's place.
    fn drift(&self, update: impl Fn(&mut Sampler)) -> (f64, usize) {
        let (tree, mut rng) = (tree(), stream(1, 0));
        let (mut fixed, made_it) = self.draw(&tree, &mut rng);
        fixed.tip_states = vec![(1 << fixed.n_states()) - 1; tree.n_tips()];
        let ceiling = self.power
            * (fixed.heated_log_likelihood(&made_it, &Workspace::new(&fixed, &tree, &made_it)) + 12.0);
        let mut moments: Vec<[f64; 2]> = Vec::new();
        for _ in 0..REPLICATES {
            let (model, mut state) = if self.power < 1.0 {
                (fixed.clone(), self.draw_heated(&fixed, &tree, ceiling, &mut rng))
            } else {
                self.draw(&tree, &mut rng)
            };
            let before = statistics(&model, &tree, &state);
            let mut tuning = arbitrary_tuning(&model, &mut rng);
            for number in 0..REPEATS as u64 {
                let mut work = Workspace::new(&model, &tree, &state);
                work.bridges.prepare(&work.generator, &tree);
                let sweep = Sweep { rng: &mut rng, power: self.power, tuning: false, number };
                update(&mut Sampler {
                    model: &model,
                    tree: &tree,
                    state: &mut state,
                    tuning: &mut tuning,
                    work: &mut work,
                    sweep,
                });
            }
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
    fn check(&self, update: impl Fn(&mut Sampler)) {
        let (z, statistic) = self.drift(update);
        assert!(z < MOST_Z, "statistic {statistic} drifted by {z:.1} standard errors");
    }
}

/// Updates must be right whatever the tuning has learnt.
fn arbitrary_tuning(model: &TraitModel, rng: &mut Rng) -> Tuning {
    let mut tuning = Tuning::new(model);
    tuning.guide.slopes.fill_with(|| 0.5 * rng.normal());
    tuning.guide.curvatures.fill_with(|| rng.exponential());
    tuning.joint_stride.size = 0.3;
    tuning.effort = Effort { mean: 0.0, variance: 0.5, strong: 0.5 };
    tuning.covariance.bound_hits = f64::from(u8::from(rng.coin()));
    tuning
}

/// Every reported column and every branch's parts, each with a measure of its spread.
fn statistics(model: &TraitModel, tree: &Tree, state: &State) -> Vec<f64> {
    let (work, mut values) = (Workspace::new(model, tree, state), Vec::new());
    model.report(state, &work, &mut values);
    for (value, column) in values.iter_mut().zip(model.columns(state, &work)) {
        *value = if column.log_scale { value.ln() } else { *value };
    }
    let effects = &state.background.effects;
    values.extend([
        work.contrasts.unwrap().squares.ln(),
        state.covariance.log_determinant(),
        effects.iter().sum(),
    ]);
    values.push(effects.iter().map(|effect| effect * effect).sum());
    values.extend(work.branches.variances.iter().map(|variance| (variance + 1e-9).ln()));
    values.extend(effects.iter().chain(state.latent.values.iter().flatten()));
    values.extend(state.history.states.iter().map(|&state| f64::from(state)));
    values.extend(state.history.paths.iter().map(|path| path.iter().map(|stay| stay.until).sum::<f64>()));
    values.iter().flat_map(|value| [*value, value.abs()]).collect()
}

const BACKGROUNDS: [BackgroundKind; 4] =
    [BackgroundKind::Constant, BackgroundKind::Ucln, BackgroundKind::Rlc, BackgroundKind::Acln];

#[test]
fn branch_rates() {
    for &background in &BACKGROUNDS[1..] {
        case(background)
            .with(|case| case.incomplete = true)
            .check(|sampler| sampler.model.background().update(sampler));
    }
}

#[test]
fn background_spread() {
    for background in [BackgroundKind::Ucln, BackgroundKind::Acln] {
        case(background).check(|sampler| sampler.update_background_spread());
    }
}

#[test]
fn all_lognormal_rates_together() {
    for effect in [StateEffect::Estimate, StateEffect::Test] {
        let mut case = case(BackgroundKind::Ucln).with(|case| case.incomplete = true);
        case.scenario.structure.state_effect = effect;
        case.check(|sampler| {
            sampler.sweep.number = 1;
            sampler.model.background().update_scales(sampler);
        });
    }
}

#[test]
fn background_mean() {
    case(BackgroundKind::Ucln).check(|sampler| {
        let squares = sampler.prune().squares;
        sampler.update_background_mean(squares);
    });
}

#[test]
fn state_rates() {
    for background in BACKGROUNDS {
        case(background).check(|sampler| sampler.update_state_rates());
    }
}

#[test]
fn splits_and_merges() {
    for n_states in [2, 4] {
        let mut case = case(BackgroundKind::Ucln);
        case.scenario.state_names = (0..n_states).map(|state| state.to_string()).collect();
        case.scenario.structure.state_effect = StateEffect::Test;
        case.check(|sampler| (0..3).for_each(|_| sampler.split_or_merge_states()));
        case.check(|sampler| sampler.update_state_rates());
    }
}

#[test]
fn covariance() {
    for (n_traits, correlated) in [(2, true), (5, true), (3, false)] {
        let mut case = case(BackgroundKind::Constant);
        case.scenario.trait_names = (0..n_traits).map(|column| column.to_string()).collect();
        case.scenario.structure.correlated = correlated;
        case.check(|sampler| {
            let squares = sampler.update_covariance();
            sampler.update_background_mean(squares);
        });
    }
}

#[test]
fn history() {
    let case = case(BackgroundKind::Ucln).with(|case| case.incomplete = true);
    case.check(|sampler| sampler.redraw_history_holding_variances());
    case.check(|sampler| sampler.redraw_history_given_changes());
    case.check(|sampler| sampler.redraw_history_blind());
    case.check(|sampler| sampler.update_history_locally());
}

#[test]
fn transition_rates() {
    for transitions in
        [TransitionKind::Averaged, TransitionKind::Er, TransitionKind::Sym, TransitionKind::Ard]
    {
        case(BackgroundKind::Constant)
            .with(|case| case.scenario.structure.transitions = transitions)
            .check(|sampler| sampler.update_process());
    }
}

#[test]
fn an_irreversible_ordered_character() {
    let mut case = case(BackgroundKind::Constant);
    case.scenario.structure.transitions = TransitionKind::Ard;
    case.scenario.structure.forbidden = vec![[0, 2], [1, 0], [2, 0], [2, 1]];
    case.scenario.structure.root_frequencies = Some(vec![0.8, 0.2, 0.0]);
    case.check(|sampler| sampler.update_history());
}

#[test]
fn latent_values() {
    case(BackgroundKind::Ucln)
        .with(|case| case.incomplete = true)
        .check(|sampler| sampler.update_latent_values());
}

#[test]
fn whole_sweeps() {
    for background in BACKGROUNDS {
        let mut case = case(background).with(|case| case.incomplete = true);
        case.scenario.structure.state_effect = StateEffect::Test;
        case.check(|sampler| sampler.update_everything());
    }
}

#[test]
fn heated_sweeps() {
    for (background, power) in BACKGROUNDS.into_iter().zip([0.1, 0.2, 0.0, 0.15]) {
        case(background).with(|case| case.power = power).check(|sampler| sampler.update_everything());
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
    for (background, other) in BACKGROUNDS.into_iter().zip([&second, &third, &third, &second]) {
        let (mut case, mut rng) = (case(background), stream(2, 0));
        case.scenario.trait_names.truncate(1);
        case.scenario.priors.tree_length = Some(first.total_length());
        // What leaves one tree must balance what arrives, in probability and in every statistic.
        let mut flows = [[0.0; 2]; 4];
        for (trees, sign) in
            [([&first, other], 1.0), ([other, &first], -1.0)].into_iter().cycle().take(10 * REPLICATES)
        {
            let (model, mut state) = case.draw(trees[0], &mut rng);
            let (before, mut work) = (state.clone(), Workspace::new(&model, trees[0], &state));
            let log_ratio = model.propose_tree(trees, &state, &mut work, 1.0, &mut rng);
            if rng.accepts(log_ratio) {
                model.accept_tree(&mut state, &mut work);
                let on_first = if sign > 0.0 { &before } else { &state };
                let transitions = on_first.history.paths.iter().map(Vec::len).sum::<usize>() as f64;
                let values =
                    [1.0, transitions, f64::from(on_first.history.states[8]), on_first.process.rates[0].ln()];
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
