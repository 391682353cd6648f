//! What a run that inferred its tree has to show.

use crate::convert::{parse, reply, Outcome};
use extendr_api::prelude::*;
use musscrat_core::numerics::random::stream;
use musscrat_core::run::checkpoint::Stored;
use musscrat_core::sequence::{Archive, Credible, JointModel, PredictiveCheck, SequenceModel};
use musscrat_core::tree::Tree;
use musscrat_core::Error as Failure;

/// Opens a run of either kind, for its sequence model and each chain's archive.
fn with_trees<T>(stored: &[u8], work: impl FnOnce(&SequenceModel, &[&Archive]) -> Outcome<T>) -> Outcome<T> {
    let stored = Stored::open(stored)?;
    if stored.holds::<JointModel>() {
        let run = stored.run::<JointModel>()?;
        work(
            &run.model().sequences,
            &run.archives().iter().map(|archive| &archive.sequences).collect::<Vec<_>>(),
        )
    } else {
        let run = stored.run::<SequenceModel>()?;
        work(run.model(), &run.archives())
    }
}

fn no_draws() -> Failure {
    Failure::new("no_draws", "The run has not kept a tree yet.", "Carry it on with `extend()`.")
}

/// The cells of ape's `edge` matrix and the edges' lengths, with the node that each of ape's
/// internal nodes stands for.
fn phylo(tree: &Tree) -> (List, Vec<usize>) {
    let mut numbers: Vec<i32> = (1..=tree.n_nodes() as i32).collect();
    let (mut order, mut inner, mut stack) = (Vec::new(), Vec::new(), vec![tree.root()]);
    while let Some(node) = stack.pop() {
        order.push(node);
        if !tree.is_tip(node) {
            inner.push(node);
            numbers[node] = (tree.n_tips() + inner.len()) as i32;
            stack.extend(tree.children(node));
        }
    }
    let below = || order[1..].iter().copied();
    let edge: Vec<i32> =
        below().map(|node| tree.parent(node)).chain(below()).map(|node| numbers[node]).collect();
    (list!(edge = edge, lengths = below().map(|node| tree.lengths[node]).collect::<Vec<_>>()), inner)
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
fn rust_sampled_trees(stored: &[u8]) -> List {
    let chain =
        |archive: &&Archive| List::from_values(archive.trees().iter().map(|dated| phylo(&dated.tree()).0));
    reply(|| {
        with_trees(stored, |model, archives| {
            Ok(list!(species = model.species.clone(), chains = List::from_values(archives.iter().map(chain))))
        })
    })
}

#[extendr]
fn rust_credible_tree(stored: &[u8]) -> List {
    reply(|| {
        with_trees(stored, |model, archives| {
            let credible = Credible::new(archives, model.species.len()).ok_or_else(no_draws)?;
            let (tree, inner) = phylo(&credible.tree);
            let support: Vec<f64> = inner.iter().map(|&node| credible.support[node]).collect();
            let ages: Vec<f64> = inner.iter().flat_map(|&node| credible.ages[node]).collect();
            Ok(list!(species = model.species.clone(), tree = tree, support = support, ages = ages))
        })
    })
}

#[extendr]
fn rust_check_substitution(stored: &[u8], draws: f64, seed: f64) -> List {
    reply(|| {
        with_trees(stored, |model, archives| {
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
    fn rust_sampled_trees;
    fn rust_credible_tree;
    fn rust_check_substitution;
}
