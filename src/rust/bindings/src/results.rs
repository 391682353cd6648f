//! Results on the branches, nodes and tips of a fit's trees.
//!
//! `sources` is a list with an entry for each run: the run as `stored`, the `nodes` asked
//! about, counted from 0, and how far each is `raised` up its edge. Any `character` is the one
//! whose states are reported, counted from 0.

use crate::analyses::{AnyModel, archived, wrong_kind};
use crate::convert::{Outcome, element, field, parse, reply};
use crate::genealogies::samples_on_credible_tree;
use crate::histories::histories_list;
use extendr_api::prelude::*;
use musscrat_core::model::spec::{Priors, StateEffect};
use musscrat_core::model::state_rates::StateRates;
use musscrat_core::numerics::random::stream;
use musscrat_core::results::{Interval, Posterior, RateKind, Sample};
use musscrat_core::tree::EdgeList;

/// The places of each sample are the nodes of the tree that R shows for this kind of run.
fn samples(run: &Robj) -> Outcome<Vec<Sample>> {
    match AnyModel::of_run(run)? {
        AnyModel::FixedTree(model) => Ok(vec![Sample::of_fixed_tree(archived(*model, run)?)]),
        AnyModel::Joint(model) => samples_on_credible_tree(&archived(*model, run)?),
        _ => Err(wrong_kind()),
    }
}

fn open(sources: &List, most_draws: usize) -> Outcome<Posterior> {
    let (mut all, mut character) = (Vec::new(), None);
    for source in sources.values() {
        let part = |name: &str| element(&source, name);
        let (nodes, raised): (Vec<usize>, Vec<f64>) = (parse(&part("nodes")?)?, parse(&part("raised")?)?);
        character = parse(&part("character")?)?;
        for mut sample in samples(&part("stored")?)? {
            sample.choose(&nodes, raised.iter().copied());
            all.push(sample);
        }
    }
    Ok(Posterior::new(all, most_draws)?.of_character(character))
}

/// Replies with the `columns` that `work` makes and the number of `draws` behind them.
fn summarise<T: Into<Robj>>(sources: &List, work: impl FnOnce(&Posterior) -> Outcome<T>) -> List {
    reply(|| {
        let posterior = open(sources, usize::MAX)?;
        Ok(list!(columns = work(&posterior)?.into(), draws = posterior.n_draws() as i32))
    })
}

fn intervals<T>(items: &[T], interval: impl Fn(&T) -> Interval) -> List {
    list!(
        mean = field(items, |item| interval(item).mean),
        median = field(items, |item| interval(item).median),
        lower = field(items, |item| interval(item).lower),
        upper = field(items, |item| interval(item).upper)
    )
}

#[extendr]
fn rust_branch_rates(sources: List, kinds: List) -> List {
    summarise(&sources, |posterior| {
        let kinds: Vec<RateKind> = parse(&kinds.into())?;
        let rates: Vec<_> = kinds.into_iter().flat_map(|kind| posterior.branch_rates(kind)).collect();
        Ok(intervals(&rates, |&rate| rate))
    })
}

#[extendr]
fn rust_clade_rates(sources: List, kinds: List) -> List {
    summarise(&sources, |posterior| {
        let kinds: Vec<RateKind> = parse(&kinds.into())?;
        let clades: Vec<_> = kinds.into_iter().flat_map(|kind| posterior.clade_rates(kind)).collect();
        Ok(list!(
            rate = intervals(&clades, |clade| clade.rate),
            relative = intervals(&clades, |clade| clade.relative),
            probability_faster = field(&clades, |clade| clade.probability_faster)
        ))
    })
}

#[extendr]
fn rust_rate_shifts(sources: List) -> List {
    summarise(&sources, |posterior| {
        let shifts = posterior.shifts();
        Ok(list!(
            change = intervals(&shifts, |shift| shift.change),
            transition_probability = field(&shifts, |shift| shift.transition_probability),
            shift_probability = field(&shifts, |shift| shift.clock_probability),
            shift_size = field(&shifts, |shift| shift.clock_multiplier),
            bayes_factor = field(&shifts, |shift| shift.clock_bayes_factor)
        ))
    })
}

#[extendr]
fn rust_rate_variation(sources: List) -> List {
    summarise(&sources, |posterior| {
        let variation = posterior.rate_variation();
        Ok(intervals(
            &[variation.share, variation.state_driven, variation.background, variation.inherited],
            |&part| part,
        ))
    })
}

#[extendr]
fn rust_state_rates(sources: List) -> List {
    summarise(&sources, |posterior| {
        let [rates, variances] = posterior.state_rates();
        Ok(list!(
            rate = intervals(&rates, |&each| each),
            stationary_variance = intervals(&variances, |&each| each)
        ))
    })
}

#[extendr]
fn rust_state_probabilities(sources: List) -> List {
    summarise(&sources, |posterior| Ok(list!(probability = posterior.state_probabilities())))
}

#[extendr]
fn rust_transition_counts(sources: List) -> List {
    summarise(&sources, |posterior| Ok(intervals(&posterior.transition_counts(), |&count| count)))
}

#[extendr]
fn rust_trait_values(sources: List) -> List {
    summarise(&sources, |posterior| Ok(intervals(&posterior.trait_values(), |&value| value)))
}

/// At most `most` histories from each source.
#[extendr]
fn rust_histories(sources: List, most: usize) -> List {
    reply(|| Ok(histories_list(&open(&sources, most)?)))
}

/// Draw by draw, the states' rates under the prior. The seed is fixed, so a figure never varies.
#[extendr]
fn rust_prior_state_rates(priors: Robj, effect: Robj, n_states: usize, n_draws: usize) -> List {
    reply(|| {
        let (priors, effect, mut rng) =
            (parse::<Priors>(&priors)?, parse::<StateEffect>(&effect)?, stream(1, 0));
        let draws = (0..n_draws).flat_map(|_| StateRates::draw(n_states, effect, &priors, &mut rng).rates);
        Ok(draws.collect::<Vec<_>>())
    })
}

#[extendr]
fn rust_tree_layout(tree: Robj) -> List {
    reply(|| {
        let layout = parse::<EdgeList>(&tree)?.layout()?;
        Ok(list!(
            depth = layout.depths,
            height = layout.heights,
            entry = field(&layout.entries, |&time| time as i32),
            exit = field(&layout.exits, |&time| time as i32)
        ))
    })
}

extendr_module! {
    mod results;
    fn rust_branch_rates;
    fn rust_clade_rates;
    fn rust_rate_shifts;
    fn rust_rate_variation;
    fn rust_state_rates;
    fn rust_state_probabilities;
    fn rust_transition_counts;
    fn rust_trait_values;
    fn rust_histories;
    fn rust_prior_state_rates;
    fn rust_tree_layout;
}
