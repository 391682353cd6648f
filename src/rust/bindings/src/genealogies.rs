//! What a run that inferred its tree has to show.

use crate::analyses::{AnyModel, archived, wrong_kind};
use crate::convert::{Outcome, field, parse, reply};
use crate::histories::histories_list;
use extendr_api::prelude::*;
use musscrat_core::Error as Failure;
use musscrat_core::numerics::random::stream;
use musscrat_core::results::{Posterior, Sample};
use musscrat_core::run::Archived;
use musscrat_core::sequence::{Archive, Credible, JointModel, PredictiveCheck, SequenceModel};
use musscrat_core::tree::Tree;

/// Opens a run of either kind, for its sequence model and each chain's archive.
fn with_trees<T>(run: &Robj, work: impl FnOnce(&SequenceModel, &[&Archive]) -> Outcome<T>) -> Outcome<T> {
    let model = match AnyModel::of_run(run)? {
        AnyModel::Tree(model) => *model,
        AnyModel::Joint(model) => model.sequences,
        _ => return Err(wrong_kind()),
    };
    let Archived { model, archives } = archived(model, run)?;
    work(&model, &Vec::from_iter(&archives))
}

fn no_draws() -> Failure {
    Failure::new("too_short", "The run has not kept a tree yet.", "Carry it on with `extend()`.")
}

/// Every node before those below it. But for the root, this is the order of ape's edges.
fn cladewise(tree: &Tree) -> Vec<usize> {
    let (mut order, mut stack) = (Vec::new(), vec![tree.root()]);
    while let Some(node) = stack.pop() {
        order.push(node);
        if !tree.is_tip(node) {
            stack.extend(tree.children(node));
        }
    }
    order
}

/// The nodes in the order of ape's numbers.
fn numbered(tree: &Tree) -> Vec<usize> {
    (0..tree.n_tips()).chain(cladewise(tree).into_iter().filter(|&node| !tree.is_tip(node))).collect()
}

/// The cells of ape's `edge` matrix, and the edges' lengths.
fn phylo(tree: &Tree) -> List {
    let mut numbers = vec![0; tree.n_nodes()];
    numbered(tree).into_iter().zip(1..).for_each(|(node, number)| numbers[node] = number);
    let below = &cladewise(tree)[1..];
    let edge = [field(below, |&node| numbers[tree.parent(node)]), field(below, |&node| numbers[node])];
    list!(edge = edge.concat(), lengths = field(below, |&node| tree.lengths[node]))
}

/// The places are the nodes of the MCC tree.
pub fn samples_on_credible_tree(Archived { model, archives }: &Archived<JointModel>) -> Outcome<Vec<Sample>> {
    let credible =
        credible(&model.sequences, &Vec::from_iter(archives.iter().map(|archive| &archive.sequences)))?;
    let nodes = numbered(&credible.tree);
    Ok(model.samples(archives, |tree| credible.find(&nodes, tree)))
}

fn credible(model: &SequenceModel, archives: &[&Archive]) -> Outcome<Credible> {
    Credible::new(archives, model.species.len()).ok_or_else(no_draws)
}

/// Every kept history of a joint run, each with its own tree.
#[extendr]
fn rust_inferred_histories(stored: Robj, character: Robj) -> List {
    reply(|| {
        let AnyModel::Joint(model) = AnyModel::of_run(&stored)? else { return Err(wrong_kind()) };
        let Archived { model, archives } = archived(*model, &stored)?;
        let samples = model.samples(&archives, |tree| field(&cladewise(tree)[1..], |&node| Some(node)));
        let trees = List::from_values(field(&samples, |sample| phylo(&sample.tree)));
        Ok(list!(
            trees = trees,
            histories = histories_list(&Posterior::new(samples, 1)?.of_character(parse(&character)?))
        ))
    })
}

/// The distinct site patterns of each subset. Fails if the model cannot be built.
#[extendr]
fn rust_count_patterns(spec: Robj) -> List {
    reply(|| {
        Ok(SequenceModel::new(&parse(&spec)?)?.n_patterns().map(|count| count as i32).collect::<Vec<_>>())
    })
}

/// Each chain's trees.
#[extendr]
fn rust_sampled_trees(stored: Robj) -> List {
    let chain =
        |archive: &&Archive| List::from_values(archive.trees().iter().map(|dated| phylo(&dated.tree())));
    reply(|| {
        with_trees(&stored, |model, archives| {
            Ok(list!(species = model.species.clone(), chains = List::from_values(archives.iter().map(chain))))
        })
    })
}

#[extendr]
fn rust_credible_tree(stored: Robj) -> List {
    reply(|| {
        with_trees(&stored, |model, archives| {
            let credible = credible(model, archives)?;
            let (tree, inner) = (phylo(&credible.tree), &numbered(&credible.tree)[model.species.len()..]);
            let support: Vec<f64> = inner.iter().map(|&node| credible.support[node]).collect();
            let ages: Vec<f64> = inner.iter().flat_map(|&node| credible.ages[node]).collect();
            Ok(list!(species = model.species.clone(), tree = tree, support = support, ages = ages))
        })
    })
}

#[extendr]
fn rust_check_substitution(stored: Robj, draws: f64, seed: f64) -> List {
    reply(|| {
        with_trees(&stored, |model, archives| {
            let checks = model.check_substitution(archives, draws as usize, &mut stream(seed as u64, 0));
            let checks = checks.ok_or_else(no_draws)?;
            let column = |value: fn(&PredictiveCheck) -> f64| checks.iter().map(value).collect::<Vec<_>>();
            Ok(list!(
                subset = checks.iter().map(|check| check.subset.as_str()).collect::<Vec<_>>(),
                statistic = checks.iter().map(|check| check.statistic).collect::<Vec<_>>(),
                observed = column(|check| check.observed),
                median = column(|check| check.predicted[1]),
                lower = column(|check| check.predicted[0]),
                upper = column(|check| check.predicted[2]),
                p_value = column(|check| check.p_value)
            ))
        })
    })
}

extendr_module! {
    mod genealogies;
    fn rust_count_patterns;
    fn rust_inferred_histories;
    fn rust_sampled_trees;
    fn rust_credible_tree;
    fn rust_check_substitution;
}
