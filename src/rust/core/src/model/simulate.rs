//! The model run forwards.

use super::brownian::{Ancestors, Messages, VAGUE};
use super::covariance::Covariance;
use super::history::{Generator, History};
use super::sampler::{Branches, State, Workspace};
use super::scales::Scales;
use super::spec::{Data, Priors, Spec, Structure, Trait};
use super::state_rates::StateRates;
use super::TraitModel;
use crate::numerics::{rows::Rows, Rng};
use crate::tree::Tree;
use crate::{Error, Result};
use nalgebra::DMatrix;
use serde::Deserialize;

/// Values to use in place of draws from the prior.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Chosen {
    pub state_rates: Option<Vec<f64>>,
    pub background_mean: Option<f64>,
    pub background_sd: Option<f64>,
    pub trait_rates: Option<Vec<f64>>,
    /// Column by column.
    pub correlation: Option<Vec<f64>>,
    pub transition_rate: Option<f64>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Scenario {
    pub state_names: Vec<String>,
    pub trait_names: Vec<String>,
    pub structure: Structure,
    /// Taken in the tree's own units: there are no data to take scales from.
    pub priors: Priors,
    pub chosen: Chosen,
    /// The history is drawn again until every state has more than this share of the tips.
    pub least_share: Option<f64>,
}

pub struct Simulated {
    /// The data are in the order of the tree's tips.
    pub spec: Spec,
    pub state: State,
}

impl Scenario {
    pub fn simulate(&self, tree: &Tree, rng: &mut Rng) -> Result<Simulated> {
        let blank = |name: &String| Trait::exact(name, vec![None; tree.n_tips()]);
        let data = Data {
            species: (1..=tree.n_tips()).map(|tip| tip.to_string()).collect(),
            state_names: self.state_names.clone(),
            states: vec![1; tree.n_tips()],
            traits: self.trait_names.iter().map(blank).collect(),
        };
        let mut spec = Spec { data, structure: self.structure.clone(), priors: self.priors.clone() };
        let model = plain_model(&spec, tree)?;
        let state = self.draw_state(&model, tree, rng)?;
        let values = simulate_traits(&model, tree, &state, rng);
        for tip in 0..tree.n_tips() {
            spec.data.states[tip] = 1 << state.history.states[tip];
            spec.data
                .traits
                .iter_mut()
                .zip(values.row(tip))
                .for_each(|(column, &value)| column.values[tip] = Some(value));
        }
        Ok(Simulated { spec, state })
    }

    fn draw_state(&self, model: &TraitModel, tree: &Tree, rng: &mut Rng) -> Result<State> {
        for _ in 0..10_000 {
            let mut state = model.draw_from(&model.priors, tree, rng);
            self.chosen.apply(&mut state, model, tree, rng)?;
            let tips = &state.history.states[..tree.n_tips()];
            let share = |state: usize| {
                tips.iter().filter(|&&tip| usize::from(tip) == state).count() as f64 / tips.len() as f64
            };
            if self.least_share.is_none_or(|least| (0..model.n_states()).all(|state| share(state) > least)) {
                return Ok(state);
            }
        }
        Err(Error::new(
            "simulation",
            "In 10,000 tries, no history gave every state its share of the tips.",
            "Lower `min_share`, or raise the transition rate.",
        ))
    }
}

impl Chosen {
    fn apply(&self, state: &mut State, model: &TraitModel, tree: &Tree, rng: &mut Rng) -> Result<()> {
        if let Some(rates) = &self.state_rates {
            state.state_rates = StateRates::from_rates(rates.clone());
        }
        state.background.mean = self.background_mean.unwrap_or(state.background.mean);
        state.background.spread = self.background_sd.unwrap_or(state.background.spread);

        let n = model.n_traits();
        let mut factor = state.covariance.factor().into_owned();
        let rates = self
            .trait_rates
            .clone()
            .unwrap_or_else(|| factor.row_iter().map(|row| row.norm_squared()).collect());
        if let Some(correlation) = &self.correlation {
            let remedy = "Give correlations that some data could have.";
            let impossible = || Error::new("argument", "`correlation` is not positive definite.", remedy);
            factor =
                DMatrix::from_column_slice(n, n, correlation).cholesky().ok_or_else(impossible)?.unpack();
        }
        factor.row_iter_mut().zip(rates).for_each(|(mut row, rate)| row *= rate.sqrt() / row.norm());
        state.covariance = Covariance::from_factor(&factor);

        if let Some(rate) = self.transition_rate {
            state.process =
                model.process.with_overall_rate(state.process.rates.clone(), rate, state.process.free);
            let generator = model.process.generator(&state.process);
            if generator.fastest_exit() > Generator::speed_limit(tree) {
                return Err(Error::new("limit", "`transition_rate` is too high for this tree.", "Lower it."));
            }
            state.history = History::simulate(tree, &generator, rng);
        }
        Ok(())
    }
}

/// The model whose priors are in the units of `spec`, with its rows in the order of the tips.
pub fn plain_model(spec: &Spec, tree: &Tree) -> Result<TraitModel> {
    TraitModel::new(spec, &Scales::plain(spec, tree), tree, &(0..tree.n_tips()).collect::<Vec<_>>())
}

/// The traits at every node, from zero at the root, in the sampler's units.
pub fn simulate_traits(model: &TraitModel, tree: &Tree, state: &State, rng: &mut Rng) -> Rows {
    let (n_nodes, n_traits) = (tree.n_nodes(), model.n_traits());
    let mut silence = Messages::new(n_nodes, n_traits);
    silence.variances.fill(VAGUE);
    let mut ancestors = Ancestors::new(n_nodes, n_traits);
    ancestors.draw(tree, &silence, &Branches::of(model, tree, state).variances, 1.0, rng);
    (0..n_nodes).for_each(|node| state.covariance.colour(ancestors.values.row_mut(node)));
    ancestors.values
}

impl Simulated {
    /// The true value of each column that a fit would report.
    pub fn truth(&self, tree: &Tree) -> Result<(Vec<String>, Vec<f64>)> {
        let model = plain_model(&self.spec, tree)?;
        let state =
            State { latent: model.tips.first_guess(model.priors.specimen_variance), ..self.state.clone() };
        let (work, mut values) = (Workspace::new(&model, tree, &state), Vec::new());
        model.report(&state, &work, &mut values);
        Ok((model.columns(&state, &work).into_iter().map(|column| column.name).collect(), values))
    }
}
