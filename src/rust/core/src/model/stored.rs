//! The trait model's state as named arrays in the user's units.
//!
//! Nodes are numbered as in the [`Tree`](crate::tree::Tree) that the input makes, and states and
//! traits as in the data. An array keeps its name and meaning for ever. A new parameter takes one
//! line in [`TraitModel::arrays`], and one in [`TraitModel::state`] that gives its value in a run
//! that lacks it ([`Arrays::exactly_or`]).
//!
//! With several characters, the history's states are their combinations, and `pair_rate`,
//! `asymmetric`, `state_rate` and `state_block` run through the characters in turn.
//!
//! | Array | Content |
//! | --- | --- |
//! | `node_state` | The state at each node |
//! | `change_node`, `change_from`, `change_at` | Each transition's branch, the state left, and its fraction of the way down |
//! | `pair_rate`, `asymmetric` | The rate matrix by rows, with a zero diagonal; whether its rates may differ |
//! | `state_rate`, `state_block` | Each state's relative rate, and the first state that shares it |
//! | `trait_factor` | The lower Cholesky factor of the traits' covariance, whose diagonal has mean 1, by columns |
//! | `background_mean`, `background_sd`, `background_effect` | As the columns; each branch's standard score, or its log shift |
//! | `latent_tip`, `latent_trait`, `latent_value` | The values that were sampled. The others are as observed |
//! | `specimen_variance`, `noise_sd` | By trait |
//! | `inherited_sd`, `inherited_effect` | The same as `background_sd` and its effects, for a second factor |
//! | `trend_sd` | The column `rate_trend` |
//! | `pull`, `optimum`, `optimum_sd` | ln 2 over each half-life; each state's optima; their spread, as the column |
//! | `true_value` | Tip by tip, the traits without their noise |
//! | `slope` | Covariate by covariate, each trait's slope |
//! | `trait_effect`, `trait_drift`, `trait_effect_sd`, `trait_drift_sd` | The [`Departures`]: each state's effect, each inner node's scores, and their spreads |

use super::archive::{Archive, StateCounts};
use super::covariance::Covariance;
use super::departures::Departures;
use super::history::{History, JointProcess, Process, Stay};
use super::pull::Pull;
use super::rates::{Background, Factor, FactorValues};
use super::state::{Noise, State};
use super::state_rates::StateRates;
use super::tips::{Cell, Latent, UncertainTrait};
use super::{FixedTree, TraitModel};
use crate::Result;
use crate::run::{Storable, Thinned};
use crate::stored::{Arrays, Kept, Record};
use nalgebra::DMatrix;
use std::collections::{BTreeSet, HashMap};

/// The series of a chain's kept states.
pub const TRAITS: &str = "traits";

impl TraitModel {
    pub fn arrays(&self, state: &State) -> Arrays {
        let State {
            history,
            process,
            state_rates,
            background,
            covariance,
            departures,
            latent,
            pull,
            noise,
            slopes,
        } = state;
        let mut arrays = Arrays::default();
        put_history(history, &mut arrays);
        self.process.put(process, &mut arrays);
        arrays.put_reals("state_rate", state_rates.each().iter().flat_map(|each| &each.rates).copied());
        arrays.put_integers(
            "state_block",
            state_rates
                .each()
                .iter()
                .flat_map(|each| &each.blocks)
                .map(|bits| bits.trailing_zeros() as usize),
        );
        let (factor, rate_unit) = (covariance.factor(), self.rate_unit(covariance));
        let cell = |(row, column)| factor[(row, column)] * self.tips.units[row].scale / rate_unit.sqrt();
        arrays.put_reals("trait_factor", lower_triangle(self.n_traits()).map(cell));
        arrays.put_reals("background_mean", [background.mean * rate_unit]);
        for (factor, values) in self.factors.each.iter().zip(&background.factors) {
            arrays.put_reals(&format!("{}_sd", factor.name()), [values.spread]);
            arrays.put_reals(&format!("{}_effect", factor.name()), values.scores.iter().copied());
        }
        if self.departures.is_some() {
            arrays.put_reals("trait_effect", departures.effects.iter().copied());
            arrays.put_reals("trait_drift", departures.drift.scores.iter().copied());
            arrays.put_reals("trait_effect_sd", [departures.spread]);
            arrays.put_reals("trait_drift_sd", [departures.drift.spread]);
        }
        self.put_latent(latent, &mut arrays);
        arrays.put_reals("pull", pull.rates.iter().copied());
        arrays.put_reals("optimum_sd", self.pull.as_ref().map(|_| pull.spread));
        for (name, values) in [
            ("optimum", &pull.optima),
            ("true_value", &noise.true_values),
            ("noise_sd", &noise.sds),
            ("slope", slopes),
        ] {
            arrays.put_reals(
                name,
                values.iter().zip(self.units_of(name)).map(|(value, [zero, unit])| zero + unit * value),
            );
        }
        arrays
    }

    pub fn state(&self, arrays: &Arrays) -> Result<State> {
        let (covariance, per_rate_unit) = self.covariance(arrays)?;
        let factor = |factor: &&dyn Factor| -> Result<_> {
            let (name, count) = (factor.name(), factor.n_scores(self.n_nodes()));
            let spread = arrays.real(&format!("{name}_sd"))?;
            Ok(FactorValues { spread, scores: arrays.exactly(&format!("{name}_effect"), count)? })
        };
        let by_trait = |name: &str, rows: usize| -> Result<Vec<f64>> {
            let values = arrays.exactly(name, rows * self.n_traits())?;
            Ok(values
                .iter()
                .zip(self.units_of(name))
                .map(|(value, [zero, unit])| (value - zero) / unit)
                .collect())
        };
        let has_noise = usize::from(self.structure.noise);
        Ok(State {
            history: self.history(arrays)?,
            process: self.process.restore(arrays)?,
            state_rates: self.state_rates(arrays)?,
            background: Background {
                mean: self.clamp_mean(arrays.real("background_mean")? * per_rate_unit),
                factors: self.factors.each.iter().map(factor).collect::<Result<_>>()?,
            },
            covariance,
            departures: self.restore_departures(arrays)?,
            latent: self.latent(arrays)?,
            pull: Pull {
                rates: arrays.exactly("pull", self.pull.as_ref().map_or(0, |pull| pull.n_rates))?,
                optima: by_trait("optimum", self.n_optima())?,
                spread: arrays.reals("optimum_sd").iter().sum(),
            },
            noise: Noise {
                sds: by_trait("noise_sd", has_noise)?,
                true_values: by_trait("true_value", has_noise * self.n_tips())?,
            },
            slopes: by_trait("slope", self.covariates.len())?,
        })
    }

    fn restore_departures(&self, arrays: &Arrays) -> Result<Departures> {
        let Some(model) = &self.departures else { return Ok(Departures::default()) };
        let scores = arrays.exactly("trait_drift", model.n_drifting(self.n_tips()) * model.dimensions())?;
        Ok(Departures {
            effects: arrays.exactly("trait_effect", self.n_states() * model.dimensions())?,
            spread: arrays.real("trait_effect_sd")?,
            drift: FactorValues { spread: arrays.real("trait_drift_sd")?, scores },
        })
    }

    /// The user's zero and unit of each number in an array that runs trait by trait.
    fn units_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = [f64; 2]> + 'a {
        self.tips.units.iter().cycle().enumerate().map(move |(cell, unit)| match name {
            "noise_sd" => [0.0, unit.scale],
            "slope" => [0.0, unit.scale / self.covariates[cell / self.n_traits()].sd],
            _ => [unit.centre, unit.scale],
        })
    }

    /// The variance that the tips' values are known to, which the rule for ties adds to.
    pub fn derived(&self) -> Vec<f64> {
        let observations =
            self.tips.uncertain.iter().flat_map(|each| &each.cells).flat_map(|cell| &cell.observations);
        vec![observations.map(|each| each.known_variance).sum()]
    }

    /// Makes room for every value that a stored run sampled, even one that today's rule for ties
    /// takes as exact. The model then serves that run's results, and is not one to sample.
    pub fn admit_latent_values(&mut self, record: &Record) {
        let Some(arrays) = record.chains.iter().flat_map(|chain| &chain.last).next() else { return };
        let mut cells: BTreeSet<_> = latent_cells(arrays).collect();
        cells.retain(|&(column, tip)| column < self.n_traits() && tip < self.tip_states.len());
        let uncertain = &mut self.tips.uncertain;
        for each in uncertain.iter() {
            each.cells.iter().for_each(|cell| _ = cells.remove(&(each.column, cell.tip)));
        }
        for (column, tip) in cells {
            let place = uncertain.iter().position(|each| each.column == column).unwrap_or_else(|| {
                uncertain.push(UncertainTrait {
                    column,
                    cells: Vec::new(),
                    specimens: None,
                    fallback_sd: 1.0,
                });
                uncertain.len() - 1
            });
            uncertain[place].cells.push(Cell { tip, observations: Vec::new() });
        }
    }

    fn history(&self, arrays: &Arrays) -> Result<History> {
        let (n_nodes, n_states, times) = (self.n_nodes(), self.n_states(), arrays.reals("change_at"));
        let mut history = History::blank(n_nodes);
        history.states =
            arrays.indices("node_state", n_nodes, n_states)?.iter().map(|&state| state as u8).collect();
        let nodes = arrays.indices("change_node", times.len(), n_nodes)?;
        let states = arrays.indices("change_from", times.len(), n_states)?;
        for ((node, state), until) in nodes.into_iter().zip(states).zip(times) {
            history.paths[node].push(Stay { state: state as u8, until });
        }
        Ok(history)
    }

    fn state_rates(&self, arrays: &Arrays) -> Result<StateRates> {
        let count = self.own_states().count();
        let mut firsts = arrays.indices("state_block", count, self.n_states())?.into_iter();
        let mut rates = arrays.exactly("state_rate", count)?.into_iter();
        Ok(StateRates::product(self.process.each.iter().map(|each| {
            let firsts = Vec::from_iter(firsts.by_ref().take(each.n_states));
            let members = |&first: &usize| {
                (0..each.n_states)
                    .filter(|&state| firsts[state] == first)
                    .fold(0, |bits, state| bits | 1 << state)
            };
            StateRates::new(
                rates.by_ref().take(each.n_states).collect(),
                firsts.iter().map(members).collect(),
            )
        })))
    }

    /// With it, what turns the mean rate of the user's traits into a rate of the scaled traits.
    fn covariance(&self, arrays: &Arrays) -> Result<(Covariance, f64)> {
        let n_traits = self.n_traits();
        let mut factor = DMatrix::zeros(n_traits, n_traits);
        let cells = arrays.exactly("trait_factor", n_traits * (n_traits + 1) / 2)?;
        for ((row, column), cell) in lower_triangle(n_traits).zip(cells) {
            factor[(row, column)] = cell / self.tips.units[row].scale;
        }
        Ok((Covariance::from_factor(&factor), factor.norm_squared() / n_traits as f64))
    }

    fn put_latent(&self, latent: &Latent, arrays: &mut Arrays) {
        let (mut cells, mut variances) = (Vec::new(), Vec::new());
        for ((each, values), variance) in
            self.tips.uncertain.iter().zip(&latent.values).zip(&latent.specimen_variances)
        {
            let unit = self.tips.units[each.column];
            let values = each.cells.iter().zip(values);
            cells.extend(
                values.map(|(cell, value)| (cell.tip, each.column, unit.centre + unit.scale * value)),
            );
            if each.specimens.is_some() {
                variances.resize(self.n_traits(), 0.0);
                variances[each.column] = variance * unit.scale.powi(2);
            }
        }
        arrays.put_integers("latent_tip", cells.iter().map(|cell| cell.0));
        arrays.put_integers("latent_trait", cells.iter().map(|cell| cell.1));
        arrays.put_reals("latent_value", cells.iter().map(|cell| cell.2));
        arrays.put_reals("specimen_variance", variances);
    }

    /// A value that the stored run did not sample stays at the observed one.
    fn latent(&self, arrays: &Arrays) -> Result<Latent> {
        let mut latent = self.tips.first_guess(self.priors.specimen_variance);
        let sampled: HashMap<_, _> = latent_cells(arrays).zip(arrays.reals("latent_value")).collect();
        for (index, each) in self.tips.uncertain.iter().enumerate() {
            let unit = self.tips.units[each.column];
            for (cell, value) in each.cells.iter().zip(&mut latent.values[index]) {
                if let Some(sampled) = sampled.get(&(each.column, cell.tip)) {
                    *value = (sampled - unit.centre) / unit.scale;
                }
            }
            if each.specimens.is_some() {
                let variance = arrays.exactly("specimen_variance", self.n_traits())?[each.column];
                latent.specimen_variances[index] = variance / unit.scale.powi(2);
            }
        }
        Ok(latent)
    }
}

impl JointProcess {
    pub fn put(&self, processes: &[Process], arrays: &mut Arrays) {
        let matrices =
            self.each.iter().zip(processes).flat_map(|(model, process)| model.generator(process).rates);
        arrays.put_reals("pair_rate", matrices);
        arrays.put_integers("asymmetric", processes.iter().map(|process| usize::from(process.free)));
    }

    pub fn restore(&self, arrays: &Arrays) -> Result<Vec<Process>> {
        let n_cells = self.each.iter().map(|model| model.groups.len()).sum();
        let mut cells = arrays.exactly("pair_rate", n_cells)?.into_iter();
        let processes =
            self.each.iter().zip(arrays.indices("asymmetric", self.each.len(), 2)?).map(|(model, free)| {
                let mut rates = vec![0.0; model.n_groups];
                for (group, rate) in model.groups.iter().zip(&mut cells) {
                    group.iter().for_each(|&group| rates[group] = rate);
                }
                Process { rates, free: free == 1 }
            });
        Ok(processes.collect())
    }
}

fn put_history(history: &History, arrays: &mut Arrays) {
    let changes =
        history.paths.iter().enumerate().flat_map(|(node, path)| path.iter().map(move |stay| (node, stay)));
    arrays.put_integers("node_state", history.states.iter().map(|&state| state.into()));
    arrays.put_integers("change_node", changes.clone().map(|(node, _)| node));
    arrays.put_integers("change_from", changes.clone().map(|(_, stay)| stay.state.into()));
    arrays.put_reals("change_at", changes.map(|(_, stay)| stay.until));
}

/// Each as a trait and a tip.
fn latent_cells(arrays: &Arrays) -> impl Iterator<Item = (usize, usize)> + use<> {
    arrays.integers("latent_trait").into_iter().zip(arrays.integers("latent_tip"))
}

fn lower_triangle(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(move |column| (column..size).map(move |row| (row, column)))
}

impl Storable for FixedTree {
    fn store_state(&self, state: &State) -> Arrays {
        self.traits.arrays(state)
    }

    fn restore_state(&self, arrays: &Arrays) -> Result<State> {
        self.traits.state(arrays)
    }

    fn store_archive(&self, archive: &Archive) -> Kept {
        Kept { counts: archive.counts.arrays(), ..Kept::default() }
            .with(TRAITS, archive.snapshots.series(|state| self.store_state(state)))
    }

    fn restore_archive(&self, kept: &Kept) -> Result<Archive> {
        Ok(Archive {
            snapshots: Thinned::restore(kept, TRAITS, |arrays| self.restore_state(arrays))?,
            counts: StateCounts::restore(&kept.counts, self.traits.n_nodes() * self.traits.n_states())?,
        })
    }

    fn derived(&self) -> Vec<f64> {
        self.traits.derived()
    }

    fn prepare_for_results(&mut self, record: &Record) {
        self.traits.admit_latent_values(record);
    }
}
