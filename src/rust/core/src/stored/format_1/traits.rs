//! The trait model of release 0.1.0.

use super::{Arrays, Column, Kept, Model, Stride, Tally, Thinned, named, total};
use serde::{Deserialize, de::IgnoredAny};

#[derive(Deserialize)]
pub struct FixedTree {
    traits: TraitModel,
    columns: Vec<Column>,
}

#[derive(Deserialize)]
pub struct TraitModel {
    process: ProcessModel,
    tips: Tips,
}

#[derive(Deserialize)]
struct ProcessModel {
    groups: Vec<Option<usize>>,
}

#[derive(Deserialize)]
struct Tips {
    units: Vec<Unit>,
    uncertain: Vec<UncertainTrait>,
}

#[derive(Deserialize)]
struct Unit {
    centre: f64,
    scale: f64,
}

#[derive(Deserialize)]
struct UncertainTrait {
    column: usize,
    cells: Vec<Cell>,
    specimens: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Cell {
    tip: usize,
    readings: Vec<Reading>,
}

#[derive(Deserialize)]
struct Reading {
    known_variance: f64,
}

#[derive(Deserialize)]
pub struct State {
    history: History,
    process: Process,
    state_rates: StateRates,
    background: Background,
    covariance: Covariance,
    latent: Latent,
}

#[derive(Deserialize)]
struct History {
    states: Vec<usize>,
    paths: Vec<Vec<(usize, f64)>>,
}

#[derive(Deserialize)]
struct Process {
    rates: Vec<f64>,
    free: bool,
}

#[derive(Deserialize)]
struct StateRates {
    rates: Vec<f64>,
    blocks: Vec<u32>,
}

#[derive(Deserialize)]
struct Background {
    mean: f64,
    spread: f64,
    effects: Vec<f64>,
}

#[derive(Deserialize)]
struct Covariance {
    factor: Vec<f64>,
}

#[derive(Deserialize)]
struct Latent {
    values: Vec<Vec<f64>>,
    specimen_variances: Vec<f64>,
}

#[derive(Deserialize)]
pub struct Archive {
    snapshots: Thinned<State>,
    counts: StateCounts,
}

#[derive(Deserialize)]
pub struct StateCounts {
    batches: Vec<Vec<usize>>,
    doublings: usize,
    draws: usize,
}

#[derive(Deserialize)]
pub struct Tuning {
    covariance: BartlettTuning,
    state_rate_strides: Vec<Stride>,
    spread_stride: Stride,
    root_stride: Stride,
    joint_stride: Stride,
    process_strides: [Stride; 2],
    background_moves: Tally,
    node_moves: Tally,
    process_jumps: Tally,
    state_jumps: Tally,
}

#[derive(Deserialize)]
struct BartlettTuning {
    stride: Stride,
}

impl TraitModel {
    pub fn derived(&self) -> Vec<f64> {
        let readings =
            self.tips.uncertain.iter().flat_map(|each| &each.cells).flat_map(|cell| &cell.readings);
        vec![readings.map(|reading| reading.known_variance).sum()]
    }

    pub fn arrays(&self, state: &State) -> Arrays {
        let State { history, process, state_rates, background, covariance, latent } = state;
        let (units, mut arrays) = (&self.tips.units, Arrays::default());

        arrays.put_integers("node_state", history.states.iter().copied());
        let (mut nodes, mut stays) = (Vec::new(), Vec::<(usize, f64)>::new());
        for (node, path) in history.paths.iter().enumerate() {
            stays.extend(path);
            nodes.resize(stays.len(), node);
        }
        arrays.put_integers("change_node", nodes);
        arrays.put_integers("change_from", stays.iter().map(|stay| stay.0));
        arrays.put_reals("change_at", stays.iter().map(|stay| stay.1));

        let rate = |group: &Option<usize>| group.map_or(0.0, |group| process.rates[group]);
        arrays.put_reals("pair_rate", self.process.groups.iter().map(rate));
        arrays.put_integers("asymmetric", [usize::from(process.free)]);
        arrays.put_reals("state_rate", state_rates.rates.iter().copied());
        arrays.put_integers(
            "state_block",
            state_rates.blocks.iter().map(|bits| bits.trailing_zeros() as usize),
        );

        let mut factor = Vec::new();
        for (column, cells) in covariance.factor.chunks_exact(units.len()).enumerate() {
            factor.extend(cells.iter().zip(units).skip(column).map(|(cell, unit)| cell * unit.scale));
        }
        let mean_rate = factor.iter().map(|cell| cell * cell).sum::<f64>() / units.len() as f64;
        arrays.put_reals("trait_factor", factor.iter().map(|cell| cell / mean_rate.sqrt()));
        arrays.put_reals("background_mean", [background.mean * mean_rate]);
        arrays.put_reals("background_sd", [background.spread]);
        arrays.put_reals("background_effect", background.effects.iter().copied());

        let (mut cells, mut variances) = (Vec::new(), Vec::new());
        for (index, each) in self.tips.uncertain.iter().enumerate() {
            let Unit { centre, scale } = units[each.column];
            let values = each.cells.iter().zip(&latent.values[index]);
            cells.extend(values.map(|(cell, value)| (cell.tip, each.column, centre + scale * value)));
            if each.specimens.is_some() {
                variances.resize(units.len(), 0.0);
                variances[each.column] = latent.specimen_variances[index] * scale * scale;
            }
        }
        arrays.put_integers("latent_tip", cells.iter().map(|cell| cell.0));
        arrays.put_integers("latent_trait", cells.iter().map(|cell| cell.1));
        arrays.put_reals("latent_value", cells.iter().map(|cell| cell.2));
        arrays.put_reals("specimen_variance", variances);
        arrays
    }
}

impl StateCounts {
    pub fn arrays(&self) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put_integers("state_counts", self.batches.iter().flatten().copied());
        arrays.put_integers("batch_doublings", [self.doublings]);
        arrays.put_reals("counted_draws", [self.draws as f64]);
        arrays
    }
}

impl Model for FixedTree {
    type State = State;
    type Tuning = Tuning;
    type Archive = Archive;

    fn columns(&self) -> Vec<(String, bool)> {
        named(&self.columns)
    }

    fn derived(&self) -> Vec<f64> {
        self.traits.derived()
    }

    fn arrays(&self, state: &State) -> Arrays {
        self.traits.arrays(state)
    }

    fn kept(&self, archive: &Archive) -> Kept {
        let kept = Kept { counts: archive.counts.arrays(), ..Kept::default() };
        kept.with("traits", archive.snapshots.series(|state| self.arrays(state)))
    }

    fn moves(tuning: &Tuning) -> Vec<(&'static str, [u64; 2])> {
        let counts = |tally: Tally| [tally.tried, tally.accepted];
        vec![
            ("branch background rate", counts(tuning.background_moves)),
            ("all rates together", total([&tuning.joint_stride])),
            ("background sd", total([&tuning.spread_stride])),
            ("rate at the root", total([&tuning.root_stride])),
            ("state rate", total(&tuning.state_rate_strides)),
            ("split or merge states", counts(tuning.state_jumps)),
            ("covariance", total([&tuning.covariance.stride])),
            ("node state", counts(tuning.node_moves)),
            ("transition rate", total(&tuning.process_strides)),
            ("equal or free frequencies", counts(tuning.process_jumps)),
        ]
    }
}
