//! What a run that inferred its tree has to show.

use crate::convert::{parse, reply, Outcome};
use crate::results::histories_list;
use crate::sessions::field;
use extendr_api::prelude::*;
use musscrat_core::numerics::random::stream;
use musscrat_core::results::{Posterior, Sample};
use musscrat_core::run::{checkpoint::Stored, Run};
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
pub fn samples_on_credible_tree(run: &Run<JointModel>) -> Outcome<Vec<Sample>> {
    let (model, archives) = (run.model(), run.archives());
    let credible = credible(&model.sequences, &field(&archives, |&archive| &archive.sequences))?;
    let nodes = numbered(&credible.tree);
    Ok(model.samples(&archives, |tree| credible.find(&nodes, tree)))
}

fn credible(model: &SequenceModel, archives: &[&Archive]) -> Outcome<Credible> {
    Credible::new(archives, model.species.len()).ok_or_else(no_draws)
}

/// Every kept history of a joint run, each with its own tree.
#[extendr]
fn rust_inferred_histories(stored: &[u8]) -> List {
    reply(|| {
        let run = Stored::open(stored)?.run::<JointModel>()?;
        let samples =
            run.model().samples(&run.archives(), |tree| field(&cladewise(tree)[1..], |&node| Some(node)));
        let trees = List::from_values(field(&samples, |sample| phylo(&sample.tree)));
        Ok(list!(trees = trees, histories = histories_list(&Posterior::new(samples, 1)?)))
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
fn rust_sampled_trees(stored: &[u8]) -> List {
    let chain =
        |archive: &&Archive| List::from_values(archive.trees().iter().map(|dated| phylo(&dated.tree())));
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
            let credible = credible(model, archives)?;
            let (tree, inner) = (phylo(&credible.tree), &numbered(&credible.tree)[model.species.len()..]);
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
    fn rust_inferred_histories;
    fn rust_sampled_trees;
    fn rust_credible_tree;
    fn rust_check_substitution;
}
