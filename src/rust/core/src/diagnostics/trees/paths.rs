//! Each topology as a point: the number of branches between each pair of tips, unrooted. The path
//! distance between two trees is the Euclidean distance between their points.

use super::sample::PostBurnin;
use super::shape::{Grouping, KeyMap, Shape};
use nalgebra::DMatrix;

/// Past this many draws times pairs of tips, an even spread of the pairs stands for all of them.
const MOST_CELLS: usize = 1 << 26;
const FEWEST_PAIRS_A_TIP: usize = 8;
/// Pairs are handled this many at a time.
const BLOCK: usize = 64;

pub struct PathTable {
    /// The topology of each draw, numbered in order of appearance.
    pub(super) draws: Vec<u32>,
    pub(super) n_topologies: usize,
    /// Blocks of pairs, each by topology and then pair.
    blocks: Vec<Vec<u16>>,
}

impl PathTable {
    pub fn new(run: PostBurnin) -> Self {
        Self::within(run, MOST_CELLS)
    }

    pub(super) fn within(run: PostBurnin, most_cells: usize) -> Self {
        let mut topologies = Vec::new();
        let draws = run.topologies(Grouping::Splits, &mut KeyMap::default(), &mut topologies);
        let pairs = tip_pairs(run.n_taxa, most_cells / draws.len().max(1));
        let room = |pairs: &[_]| Vec::with_capacity(pairs.len() * topologies.len());
        let mut blocks: Vec<Vec<u16>> = pairs.chunks(BLOCK).map(room).collect();
        for shape in &topologies {
            let path_lengths = PathLengths::new(shape, run.n_taxa);
            for (block, pairs) in blocks.iter_mut().zip(pairs.chunks(BLOCK)) {
                block.extend(pairs.iter().map(|&[a, b]| path_lengths.between(a as usize, b as usize)));
            }
        }
        Self { draws, n_topologies: topologies.len(), blocks }
    }

    /// The table a block at a time, a row for each topology. Path lengths are counted from the
    /// first topology's, and pairs for which they never change are left out.
    pub(super) fn blocks(&self) -> impl Iterator<Item = DMatrix<f64>> {
        self.blocks.iter().filter(|block| !block.is_empty()).map(|block| {
            let width = block.len() / self.n_topologies;
            let changes =
                |&pair: &usize| block[pair..].iter().step_by(width).any(|&path| path != block[pair]);
            let pairs: Vec<usize> = (0..width).filter(changes).collect();
            DMatrix::from_fn(self.n_topologies, pairs.len(), |topology, column| {
                f64::from(block[topology * width + pairs[column]]) - f64::from(block[pairs[column]])
            })
        })
    }
}

/// With the tips set round a circle, every pair is some number of steps apart. Keeping only some
/// of those steps keeps every tip in equally many pairs.
fn tip_pairs(n_taxa: usize, most: usize) -> Vec<[u32; 2]> {
    let all_steps = n_taxa / 2;
    let n_steps = (most / n_taxa.max(1)).max(FEWEST_PAIRS_A_TIP / 2).min(all_steps);
    let pairs_at = |index: usize| {
        let step = 1 + (2 * index + 1) * all_steps / (2 * n_steps);
        let n_pairs = if 2 * step == n_taxa { step } else { n_taxa };
        (0..n_pairs).map(move |tip| [tip as u32, ((tip + step) % n_taxa) as u32])
    };
    (0..n_steps).flat_map(pairs_at).collect()
}

/// Measures any path in constant time: the common ancestor of two tips is the shallowest of the
/// forks between them as the tree is drawn.
struct PathLengths {
    depths: Vec<u32>,
    places: Vec<u32>,
    /// Level k holds the least depth among each 2^k consecutive forks.
    shallowest: Vec<Vec<u32>>,
    two_way_root: bool,
}

impl PathLengths {
    fn new(shape: &Shape, n_taxa: usize) -> Self {
        let n_nodes = shape.parents.len();
        let sizes = shape.sizes(n_taxa);
        let (mut depths, mut places, mut filled) = (vec![0; n_nodes], vec![0; n_nodes], vec![0; n_nodes]);
        let mut forks = vec![0; n_taxa - 1];
        for (node, parent) in shape.branches().rev() {
            depths[node] = depths[parent] + 1;
            places[node] = places[parent] + filled[parent];
            if filled[parent] > 0 {
                forks[places[node] as usize - 1] = depths[parent];
            }
            filled[parent] += sizes[node];
        }
        let mut shallowest = vec![forks];
        for level in 0..(n_taxa - 1).ilog2() as usize {
            let finer = &shallowest[level];
            shallowest.push(finer.iter().zip(&finer[1 << level..]).map(|(a, b)| *a.min(b)).collect());
        }
        Self { depths, places, shallowest, two_way_root: shape.root_degree() == 2 }
    }

    fn between(&self, a: usize, b: usize) -> u16 {
        let (from, to) = (self.places[a].min(self.places[b]), self.places[a].max(self.places[b]));
        let level = (to - from).ilog2();
        let forks = &self.shallowest[level as usize];
        let ancestor = forks[from as usize].min(forks[(to - (1 << level)) as usize]);
        let root_passed = u32::from(self.two_way_root & (ancestor == 0));
        (self.depths[a] + self.depths[b] - 2 * ancestor - root_passed).min(u16::MAX.into()) as u16
    }
}
