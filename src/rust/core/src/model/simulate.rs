//! The model run forwards.

use super::TraitModel;
use super::covariance::Covariance;
use super::departures::{Covariances, helmert};
use super::history::{Generator, History};
use super::likelihood::Branches;
use super::scales::Scales;
use super::spec::{Data, Priors, Spec, Structure, Trait};
use super::state_rates::StateRates;
use super::{sampler::Workspace, state::State};
use crate::numerics::{Draw, Rng, matrices::add_normal, rows::Rows};
use crate::tree::Tree;
use crate::{Error, Result};
use nalgebra::DMatrix;
use serde::Deserialize;

/// Values to use in place of draws from the prior.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Chosen {
    /// Character by character.
    pub state_rates: Option<Vec<f64>>,
    pub background_mean: Option<f64>,
    pub background_sd: Option<f64>,
    pub trait_rates: Option<Vec<f64>>,
    /// Column by column.
    pub correlation: Option<Vec<f64>>,
    pub transition_rate: Option<f64>,
    pub inherited_sd: Option<f64>,
    pub rate_trend: Option<f64>,
    /// One, or one for each state.
    pub half_life: Option<Vec<f64>>,
    /// State by state.
    pub optima: Option<Vec<f64>>,
    pub noise_sd: Option<Vec<f64>>,
    pub trait_effect_sd: Option<f64>,
    pub trait_drift_sd: Option<f64>,
    /// With rates by trait, state by state, the factor on each trait's rate. Only their contrasts count.
    pub trait_effects: Option<Vec<f64>>,
    #[serde(skip)]
    pub history: Option<History>,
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
            covariates: Vec::new(),
        };
        let priors = Priors { unit_free: false, ..self.priors.clone() };
        let mut spec = Spec { data, structure: self.structure.clone(), priors };
        let model = plain_model(&spec, tree)?;
        let mut state = self.draw_state(&model, tree, rng)?;
        let values = simulate_traits(&model, tree, &mut state, rng);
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
            let share = |(character, state): (usize, usize)| {
                let digit = model.process.digits[character];
                tips.iter().filter(|&&tip| digit.of(tip.into()) == state).count() as f64 / tips.len() as f64
            };
            if self.least_share.is_none_or(|least| model.own_states().all(|state| share(state) > least)) {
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
            let mut rates = rates.iter().copied();
            let each = model.process.each.iter().map(|each| rates.by_ref().take(each.n_states).collect());
            state.state_rates = StateRates::product(each.map(StateRates::from_rates));
        }
        state.background.mean = self.background_mean.unwrap_or(state.background.mean);
        for (factor, values) in model.factors.each.iter().zip(&mut state.background.factors) {
            let chosen = match factor.name() {
                "inherited" => self.inherited_sd,
                "trend" => self.rate_trend,
                _ => self.background_sd,
            };
            values.spread = chosen.unwrap_or(values.spread);
        }
        let half_lives = self.half_life.iter().flatten().cycle();
        state
            .pull
            .rates
            .iter_mut()
            .zip(half_lives)
            .for_each(|(rate, time)| *rate = std::f64::consts::LN_2 / time);
        state
            .pull
            .optima
            .iter_mut()
            .zip(self.optima.iter().flatten().cycle())
            .for_each(|(optimum, &chosen)| *optimum = chosen);
        state
            .noise
            .sds
            .iter_mut()
            .zip(self.noise_sd.iter().flatten().cycle())
            .for_each(|(sd, &chosen)| *sd = chosen);

        let n = model.n_traits();
        if let Some(spread) = self.trait_effect_sd {
            state.departures.set_spread(spread);
        }
        state.departures.drift.spread = self.trait_drift_sd.unwrap_or(state.departures.drift.spread);
        if let Some(factors) = &self.trait_effects {
            let logs = DMatrix::from_iterator(n, model.n_states(), factors.iter().map(|factor| factor.ln()));
            let among_states = helmert(model.n_states());
            let contrasts = helmert(n) * logs * among_states.transpose();
            state.departures.spread = contrasts.norm() / (contrasts.len() as f64).sqrt();
            state.departures.effects = (contrasts * among_states).as_slice().to_vec();
        }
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
            for (process, each) in state.process.iter_mut().zip(&model.process.each) {
                *process = each.with_overall_rate(process.rates.clone(), rate, process.free);
            }
            let generator = model.process.generator(&state.process);
            if generator.fastest_exit() > Generator::speed_limit(tree) {
                return Err(Error::new("limit", "`transition_rate` is too high for this tree.", "Lower it."));
            }
            state.history = History::simulate(tree, &generator, rng);
        }
        if let Some(history) = &self.history {
            state.history.copy_from(history);
        }
        Ok(())
    }
}

/// The model whose priors are in the units of `spec`, with its rows in the order of the tips.
pub fn plain_model(spec: &Spec, tree: &Tree) -> Result<TraitModel> {
    TraitModel::new(spec, &Scales::plain(spec, tree), tree, &(0..tree.n_tips()).collect::<Vec<_>>())
}

/// The traits at the tips with their noise, in the sampler's units and without the covariates'
/// part. A flat root is at zero. The state takes their true values.
pub fn simulate_traits(model: &TraitModel, tree: &Tree, state: &mut State, rng: &mut Rng) -> Rows {
    let (n_traits, root) = (model.n_traits(), tree.root());
    let branches = Branches::of(model, tree, state, 0..n_traits);
    let (mut values, mut innovation) = (Rows::zeros(tree.n_nodes(), n_traits), vec![0.0; n_traits]);
    let mut covariances = model.departures.as_ref().map(|each| Covariances::of(each, tree, state));
    for (node, parent) in [(root, root)].into_iter().chain(tree.branches_downward()) {
        if let Some(covariances) = &mut covariances {
            let (row, shares) = (covariances.row_of(tree, node), &branches.shares[node]);
            let (mut variance, mut drawn) = (Rows::zeros(n_traits, n_traits), Rows::zeros(1, n_traits));
            covariances.provide(row, shares);
            covariances.add(row, shares, branches.variances[node], variance.all_lanes_mut());
            add_normal(n_traits, variance.all_lanes_mut(), drawn.lanes_mut(0), || rng.normal());
            innovation.copy_from_slice(drawn.row(0));
        } else {
            innovation.fill_with(|| branches.variances[node].sqrt() * rng.normal());
            state.covariance.colour(&mut innovation);
        }
        for (column, innovation) in innovation.iter().enumerate() {
            values.row_mut(node)[column] = branches.decays[node] * values.row(parent)[column]
                + branches.shifts.row(node)[column]
                + innovation;
        }
    }
    values.resize(tree.n_tips());
    for (tip, true_values) in state.noise.true_values.chunks_exact_mut(n_traits).enumerate() {
        true_values.copy_from_slice(values.row(tip));
        values
            .row_mut(tip)
            .iter_mut()
            .zip(&state.noise.sds)
            .for_each(|(value, sd)| *value += sd * rng.normal());
    }
    values
}

impl Simulated {
    /// The state that made the data, as `model` of those data has it: about each trait's mean.
    pub fn state_in(&self, model: &TraitModel) -> State {
        let mut state =
            State { latent: model.tips.first_guess(model.priors.specimen_variance), ..self.state.clone() };
        for values in [&mut state.pull.optima, &mut state.noise.true_values] {
            values
                .iter_mut()
                .zip(model.tips.units.iter().cycle())
                .for_each(|(value, unit)| *value -= unit.centre);
        }
        state
    }

    /// The true value of each column that a fit would report.
    pub fn truth(&self, tree: &Tree) -> Result<(Vec<String>, Vec<f64>)> {
        let model = plain_model(&self.spec, tree)?;
        let state = self.state_in(&model);
        let (work, mut values) = (Workspace::new(&model, tree, &state), Vec::new());
        model.report(tree, &state, &work, &mut values);
        Ok((model.columns(tree, &state, &work).into_iter().map(|column| column.name).collect(), values))
    }
}
