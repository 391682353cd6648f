//! Exact draws from the prior, for the tests of the likelihood and the moves.

mod invariance;
mod joint;
mod likelihood;
mod trees;

use super::predictive::simulate;
use super::substitution::LOG_SHAPE_SD;
use super::*;
use crate::numerics::{H, random::stream};

fn form(matrix: Matrix, site_rates: SiteRates, invariant: bool) -> Form {
    Form { matrix, empirical_frequencies: false, site_rates, invariant }
}

fn clade(tips: &[usize]) -> Clade {
    Clade { name: format!("{tips:?}"), tips: tips.to_vec() }
}

/// Its sequences are placeholders, which `with_simulated_data` replaces.
pub(super) fn spec(n_tips: usize, n_sites: usize, forms: &[Form]) -> Spec {
    let alignment = |at: usize| Alignment {
        name: format!("s{at}"),
        sequences: vec!["A".repeat(n_sites * (at + 1)); n_tips],
    };
    Spec {
        species: (0..n_tips).map(|tip| format!("t{tip}")).collect(),
        alignments: (0..forms.len()).map(alignment).collect(),
        forms: forms.to_vec(),
        relaxed_clock: true,
        root_age: vec![1.0, 1.0],
        sampling_fraction: 0.6,
        constraints: Vec::new(),
        starting_clades: Vec::new(),
        paper_priors: false,
    }
}

/// With a clock at which a few sites are informative.
pub(super) fn model(spec: &Spec) -> SequenceModel {
    let mut model = SequenceModel::new(spec).unwrap();
    (model.prior.least_clock_mean, model.prior.most_clock_mean) = (0.05, 2.0);
    model
}

/// The age below which this share of the nodes fall, from the closed form of Yang & Rannala (1997).
fn age_quantile(share: f64, tempo: &Tempo, fraction: f64, root_age: f64) -> f64 {
    let (net, death) = (tempo.diversification, tempo.extinction);
    let (a, b) = (fraction * (net + death), (net + death) * (1.0 - fraction) - death);
    let decay = (-net * root_age).exp();
    let g = share * (1.0 - decay) / (a + b * decay);
    -((1.0 - g * a) / (1.0 + g * b)).ln() / net
}

fn draw_substitution(form: &Form, rng: &mut Rng) -> Substitution {
    let groups = match form.matrix {
        Matrix::Gtr => [0, 1, 2, 3, 4, 5],
        Matrix::Hky => [0, 1, 0, 0, 1, 0],
        Matrix::Jc => [0; 6],
        Matrix::Averaged => loop {
            // Each partition has one spelling in which every rate names the first of its group.
            let groups: [u8; 6] = std::array::from_fn(|pair| rng.index(pair + 1) as u8);
            if groups.iter().all(|&first| groups[usize::from(first)] == first) {
                break groups;
            }
        },
    };
    let masses = rng.dirichlet(1.0, 6);
    let exchange = groups.map(|first| {
        masses[usize::from(first)] / groups.iter().filter(|&&group| group == first).count() as f64
    });
    let frequencies = if form.matrix == Matrix::Jc { vec![0.25; 4] } else { rng.dirichlet(1.0, 4) };
    Substitution {
        rate: 1.0,
        shape: (LOG_SHAPE_SD * rng.normal()).exp(),
        invariant: if form.invariant { rng.uniform() } else { 0.0 },
        frequencies: frequencies.try_into().unwrap(),
        exchange: exchange.map(|rate| rate / exchange.iter().sum::<f64>()),
        groups,
    }
}

/// Ignores the constraints.
pub(super) fn draw_prior(model: &SequenceModel, rng: &mut Rng) -> State {
    let (prior, n_tips) = (&model.prior, model.species.len());
    let [root_age, diversification, extinction] = [prior.root_age, prior.branching, prior.branching]
        .map(|prior| (prior.log_mean + prior.log_sd * rng.normal()).exp());
    let tempo = Tempo {
        clock_mean: prior.least_clock_mean
            * (prior.most_clock_mean / prior.least_clock_mean).powf(rng.uniform()),
        clock_sd: if prior.relaxed_clock { H * rng.exponential() } else { 0.0 },
        diversification,
        extinction,
    };
    let mut ages = vec![0.0; n_tips];
    ages.extend((2..n_tips).map(|_| age_quantile(rng.uniform(), &tempo, prior.sampling_fraction, root_age)));
    ages.push(root_age);
    // Node numbers say nothing about ages.
    let mut order: Vec<usize> = (n_tips..2 * n_tips - 1).collect();
    order.sort_by(|&a, &b| ages[a].total_cmp(&ages[b]));
    let mut open: Vec<usize> = (0..n_tips).collect();
    let mut children = vec![[0; 2]; n_tips - 1];
    for node in order {
        children[node - n_tips] = [(); 2].map(|_| open.swap_remove(rng.index(open.len())));
        open.push(node);
    }
    let mut genealogy = Genealogy::new(&children, ages, tempo.log_median_rate().exp());
    genealogy.distances.iter_mut().for_each(|distance| *distance *= (tempo.clock_sd * rng.normal()).exp());
    let shares = rng.dirichlet(1.0, model.forms.len());
    let subset = |at: usize| Substitution {
        rate: shares[at] / model.rate_weights[at],
        ..draw_substitution(&model.forms[at], rng)
    };
    State { genealogy, tempo, subsets: (0..shares.len()).map(subset).collect() }
}

pub(super) fn with_simulated_data(model: &SequenceModel, state: &State, rng: &mut Rng) -> SequenceModel {
    let simulated = model.subsets.iter().zip(model.processes(&state.subsets));
    let subsets: Vec<_> =
        simulated.map(|(data, process)| simulate(data, &state.genealogy, &process, rng)).collect();
    SequenceModel { sites: PackedSites::new(&subsets, model.species.len()), subsets, ..model.clone() }
}

fn run_sweeps(
    model: &SequenceModel,
    state: &mut State,
    power: f64,
    count: u64,
    rng: &mut Rng,
    mut visit: impl FnMut(&State, &Workspace),
) {
    let (mut tuning, mut work) = (model.tuning(), model.workspace(state));
    for number in 0..count {
        model.sweep(state, &mut tuning, &mut work, &mut Sweep { rng, power, tuning: number < 100, number });
        visit(state, &work);
    }
}

/// The tips below each node, one bit a tip.
pub(super) fn tip_sets(tree: &crate::tree::Tree) -> Vec<u64> {
    let mut sets: Vec<u64> = (0..tree.n_nodes()).map(|node| 1 << node).collect();
    for [node, left, right] in tree.forks().iter().map(|fork| fork.nodes()) {
        sets[node] = sets[left] | sets[right];
    }
    sets
}
