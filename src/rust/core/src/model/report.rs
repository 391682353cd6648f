//! The reported parameters, in the user's units.

use super::TraitModel;
use super::spec::{StateEffect, TransitionKind};
use super::{characters::Labels, covariance::Covariance, history::Process, state_rates::StateRates};
use super::{sampler::Workspace, state::State};
use crate::numerics::log_normal_density;
use crate::run::Column;
use crate::tree::Tree;
use std::f64::consts::LN_2;
use std::fmt::Arguments;

/// The indices `(a, b)` with `a < b < count`.
fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(move |a| (a + 1..count).map(move |b| (a, b)))
}

/// Marks a column that is positive and skewed.
const LOGGED: bool = true;
const PLAIN: bool = false;

impl TraitModel {
    /// `state` can be any state of this model.
    pub fn columns(&self, tree: &Tree, state: &State, work: &Workspace) -> Vec<Column> {
        let mut columns = Vec::new();
        self.describe(tree, state, work, |name, log_scale, _| {
            columns.push(Column { name: name.to_string(), log_scale })
        });
        columns
    }

    pub fn report(&self, tree: &Tree, state: &State, work: &Workspace, row: &mut Vec<f64>) {
        self.describe(tree, state, work, |_, _, value| row.push(value));
    }

    /// Names and values come from one place, so they cannot fall out of step.
    #[inline(always)]
    fn describe(
        &self,
        tree: &Tree,
        state: &State,
        work: &Workspace,
        mut put: impl FnMut(Arguments, bool, f64),
    ) {
        for (labels, rates) in self.labels.iter().zip(state.state_rates.each()) {
            self.describe_state_rates(labels, rates, &mut put);
        }
        self.describe_departures(state, &mut put);
        let unit = self.rate_unit(&state.covariance);
        put(format_args!("background_mean"), LOGGED, state.background.mean * unit);
        for (factor, values) in self.factors.each.iter().zip(&state.background.factors) {
            let ([name, suffix], value) = factor.column(values);
            put(format_args!("{name}{suffix}"), PLAIN, value);
        }
        self.describe_means(state, &mut put);
        self.describe_traits(state, unit, &mut put);
        let mut history = 0.0;
        if !self.structure.is_painted() {
            self.describe_process(state, work, &mut put);
            put(format_args!("n_transitions"), PLAIN, work.transitions.exposure.n_transitions());
            history = work.transitions.exposure.log_density(&state.process, work.transitions.generator());
        }
        if !self.structure.prior_only {
            let log_jacobian: f64 =
                self.tips.units.iter().map(|unit| -self.n_contrasts() * unit.scale.ln()).sum();
            put(
                format_args!("log_likelihood"),
                PLAIN,
                self.trait_log_likelihood(tree, state, work, true) + log_jacobian + history,
            );
        }
    }

    #[inline(always)]
    fn describe_state_rates(
        &self,
        Labels { suffix, states: names }: &Labels,
        state_rates: &StateRates,
        put: &mut impl FnMut(Arguments, bool, f64),
    ) {
        let (rates, effect) = (&state_rates.rates, self.structure.state_effect);
        if effect == StateEffect::None {
            return;
        }
        names
            .iter()
            .zip(rates)
            .for_each(|(name, &rate)| put(format_args!("state_rate[{name}]"), LOGGED, rate));
        names
            .iter()
            .zip(rates)
            .skip(1)
            .for_each(|(name, rate)| put(format_args!("rate_ratio[{name}]"), LOGGED, rate / rates[0]));
        if effect == StateEffect::Test {
            put(format_args!("state_dependent{suffix}"), PLAIN, f64::from(u8::from(state_rates.differ())));
            for (a, b) in pairs(names.len()).filter(|_| names.len() > 2) {
                let differ = state_rates.blocks[a] != state_rates.blocks[b];
                put(
                    format_args!("states_differ[{},{}]", names[a], names[b]),
                    PLAIN,
                    f64::from(u8::from(differ)),
                );
            }
        }
    }

    fn describe_departures(&self, state: &State, put: &mut impl FnMut(Arguments, bool, f64)) {
        let Some(departures) = &self.departures else { return };
        let (covariances, traits) = (departures.by_state(state), &self.trait_names);
        let rate_unit = self.rate_unit(&state.covariance);
        for (name, covariance) in self.state_names.iter().zip(&covariances) {
            for (column, (of, unit)) in traits.iter().zip(&self.tips.units).enumerate() {
                let rate = covariance[(column, column)] * unit.scale.powi(2) / rate_unit;
                put(format_args!("state_rate[{name},{of}]"), LOGGED, rate);
            }
        }
        for (name, covariance) in self.state_names.iter().zip(&covariances).skip(1) {
            for (column, of) in traits.iter().enumerate() {
                let ratio = covariance[(column, column)] / covariances[0][(column, column)];
                put(format_args!("rate_ratio[{name},{of}]"), LOGGED, ratio);
            }
        }
        put(format_args!("trait_effect_sd"), PLAIN, state.departures.spread);
        if departures.drift_mean.is_some() {
            put(format_args!("trait_drift_sd"), PLAIN, state.departures.drift.spread);
        }
        for (name, covariance) in self.state_names.iter().zip(&covariances) {
            for (a, b) in pairs(if departures.changes_correlations { traits.len() } else { 0 }) {
                let correlation = covariance[(a, b)] / (covariance[(a, a)] * covariance[(b, b)]).sqrt();
                put(
                    format_args!("state_correlation[{name},{},{}]", traits[a], traits[b]),
                    PLAIN,
                    correlation,
                );
            }
        }
    }

    #[inline(always)]
    fn describe_means(&self, state: &State, put: &mut impl FnMut(Arguments, bool, f64)) {
        let traits = || self.trait_names.iter().zip(&self.tips.units);
        if let Some(pull) = &self.pull {
            for (name, rate) in self.state_names.iter().zip(&state.pull.rates) {
                match pull.n_rates {
                    1 => put(format_args!("half_life"), LOGGED, LN_2 / rate),
                    _ => put(format_args!("half_life[{name}]"), LOGGED, LN_2 / rate),
                }
            }
            let shown = if pull.optima_differ { self.n_states() } else { 1 };
            for (name, optima) in self.state_names.iter().zip(state.pull.optima(self)).take(shown) {
                for ((of, unit), optimum) in traits().zip(optima) {
                    match (pull.optima_differ, unit.centre + unit.scale * optimum) {
                        (true, value) => put(format_args!("optimum[{name},{of}]"), PLAIN, value),
                        (false, value) => put(format_args!("optimum[{of}]"), PLAIN, value),
                    }
                }
            }
            if pull.has_spread() {
                put(format_args!("optimum_sd"), LOGGED, state.pull.spread);
            }
        }
        for (covariate, slopes) in self.covariates.iter().zip(state.slopes.chunks_exact(self.n_traits())) {
            for ((of, unit), slope) in traits().zip(slopes) {
                put(format_args!("slope[{},{of}]", covariate.name), PLAIN, slope * unit.scale / covariate.sd);
            }
        }
    }

    #[inline(always)]
    fn describe_traits(&self, state: &State, rate_unit: f64, put: &mut impl FnMut(Arguments, bool, f64)) {
        let (names, units, covariance) = (&self.trait_names, &self.tips.units, &state.covariance);
        let mut precisions = [0.0; super::covariance::MOST_TRAITS];
        for (column, name) in names.iter().enumerate().filter(|_| names.len() > 1) {
            let variance = covariance.cell(column, column);
            precisions[column] = variance.sqrt().recip();
            put(
                format_args!("trait_rate[{name}]"),
                LOGGED,
                variance * units[column].scale.powi(2) / rate_unit,
            );
        }
        for (a, b) in pairs(if self.structure.correlated { names.len() } else { 0 }) {
            put(
                format_args!("correlation[{},{}]", names[a], names[b]),
                PLAIN,
                covariance.cell(a, b) * precisions[a] * precisions[b],
            );
        }
        for ((name, sd), unit) in names.iter().zip(&state.noise.sds).zip(units) {
            put(format_args!("noise_sd[{name}]"), PLAIN, sd * unit.scale);
        }
        for (each, variance) in self.tips.uncertain.iter().zip(&state.latent.specimen_variances) {
            if each.specimens.is_some() {
                put(
                    format_args!("specimen_variance[{}]", names[each.column]),
                    LOGGED,
                    variance * units[each.column].scale.powi(2),
                );
            }
        }
    }

    #[inline(always)]
    fn describe_process(&self, state: &State, work: &Workspace, put: &mut impl FnMut(Arguments, bool, f64)) {
        for (character, exposure) in work.transitions.exposure.each.iter().enumerate() {
            self.describe_transition_rates(character, &state.process[character], put);
            if self.labels.len() > 1 {
                put(
                    format_args!("n_transitions{}", self.labels[character].suffix),
                    PLAIN,
                    exposure.n_transitions(),
                );
            }
        }
    }

    #[inline(always)]
    fn describe_transition_rates(
        &self,
        character: usize,
        process: &Process,
        put: &mut impl FnMut(Arguments, bool, f64),
    ) {
        let (model, Labels { suffix, states: names }, rates) =
            (&self.process.each[character], &self.labels[character], &process.rates);
        put(format_args!("transition_rate{suffix}"), LOGGED, model.overall_rate(rates));
        if model.free_probability == 0.0 {
            return;
        }
        if model.kind == TransitionKind::Averaged {
            let total: f64 = rates.iter().sum();
            for (name, rate) in names.iter().zip(rates) {
                // Equal frequencies are a point mass, which rounding would hide from the diagnostics.
                let share = if process.free { rate / total } else { 1.0 / names.len() as f64 };
                put(format_args!("state_frequency[{name}]"), PLAIN, share);
            }
            if model.jumps() {
                put(format_args!("asymmetric{suffix}"), PLAIN, f64::from(u8::from(process.free)));
            }
            return;
        }
        for (cell, group) in model.groups.iter().enumerate() {
            let (from, to) = (cell / names.len(), cell % names.len());
            if let Some(group) = group.filter(|_| model.kind == TransitionKind::Ard || from < to) {
                put(format_args!("pair_rate[{},{}]", names[from], names[to]), LOGGED, rates[group]);
            }
        }
        if model.kind == TransitionKind::Ard && model.root_frequencies.is_none() {
            names
                .iter()
                .zip(&model.generator(process).root)
                .for_each(|(name, &share)| put(format_args!("state_frequency[{name}]"), PLAIN, share));
        }
    }

    /// What turns a rate of the scaled traits into the mean rate of the user's traits.
    pub fn rate_unit(&self, covariance: &Covariance) -> f64 {
        let rates = self
            .tips
            .units
            .iter()
            .enumerate()
            .map(|(column, unit)| covariance.cell(column, column) * unit.scale.powi(2));
        rates.sum::<f64>() / self.n_traits() as f64
    }

    /// Of the completed data, in the sampler's units, `with_noise` integrated out or not.
    fn trait_log_likelihood(&self, tree: &Tree, state: &State, work: &Workspace, with_noise: bool) -> f64 {
        let per_contrast = self.n_traits() as f64 * log_normal_density(0.0, 0.0, 1.0)
            - 0.5 * state.covariance.log_determinant();
        work.cache.log_likelihood(self, tree, state, with_noise) + self.n_contrasts() * per_contrast
    }

    pub fn heated_log_likelihood(&self, tree: &Tree, state: &State, work: &Workspace) -> f64 {
        self.trait_log_likelihood(tree, state, work, false)
            + self.tips.heating_offset(&state.latent)
            + self.flat_prior_offset(state)
    }

    /// Heating hands each flat prior, which is flat in the user's units, to a normal one.
    fn flat_prior_offset(&self, state: &State) -> f64 {
        let mut offset = 0.0;
        for (column, unit) in self.tips.units.iter().enumerate() {
            offset -= match &self.pull {
                Some(pull) if pull.optimum_priors.is_some() => unit.scale.ln(),
                Some(_) => log_normal_density(state.pull.centre(self, column), 0.0, 1.0),
                None => 0.0,
            };
            for (covariate, slope) in
                self.covariates.iter().zip(state.slopes.iter().skip(column).step_by(self.n_traits()))
            {
                offset += (unit.scale / covariate.sd).ln()
                    - log_normal_density(*slope, 0.0, self.flat_prior_sd(column));
            }
        }
        offset
    }
}
