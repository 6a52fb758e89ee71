//! Builds the graph whose vertices are another graph's clusters.

use std::ops::Range;

use graphfeed_graph::{memory, random};
use rayon::prelude::*;

use super::cluster::Clusters;
use crate::{groups::Groups, load::Load, tally::Tally, weighted::Weighted};

const TASK_EDGES: usize = 1 << 16;
/// One row in this many is built ahead, to learn how many edges there would be.
const SAMPLE_STEP: usize = 32;

/// A coarser graph, and the vertex in it that each finer vertex became.
pub(super) struct Level {
    pub graph: Weighted<'static>,
    pub parents: Vec<u32>,
}

impl Level {
    /// Gives each finer vertex its parent's value.
    pub fn project<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.parents.iter().map(|&parent| values[parent as usize]).collect()
    }
}

struct Contraction<'a> {
    fine: &'a Weighted<'a>,
    clusters: &'a Clusters,
    groups: Groups,
}

#[derive(Default)]
struct CsrChunk {
    degrees: Vec<u32>,
    neighbors: Vec<u32>,
    weights: Vec<f32>,
}

/// Keeps about `most_edges` edges at most, by dropping light ones.
///
/// Edges that lead anywhere merge only once the clusters are huge. If they were all kept, each of
/// many levels could be as large as the input.
pub(super) fn contract(fine: &Weighted, clusters: Clusters, most_edges: usize) -> Level {
    let count = clusters.count;
    let job = Contraction { fine, clusters: &clusters, groups: Groups::new(&clusters.of, count) };
    let bar = if fine.edges() > most_edges { job.bar_to_keep(most_edges) } else { 0.0 };
    let task_len = count.div_ceil(fine.edges() / TASK_EDGES + 1);
    let task = |tally: &mut Tally, task: usize| {
        job.rows(task * task_len..count.min((task + 1) * task_len), bar, tally)
    };
    let tasks = (0..count.div_ceil(task_len)).into_par_iter();
    let pieces: Vec<_> = tasks.map_init(Tally::default, task).collect();

    let edges = pieces.iter().map(|piece| piece.neighbors.len()).sum();
    let (mut neighbors, mut weights) = (memory::zeroed(edges), memory::zeroed(edges));
    let (mut offsets, mut end) = (vec![0], 0);
    for piece in pieces {
        neighbors[end..][..piece.neighbors.len()].copy_from_slice(&piece.neighbors);
        weights[end..][..piece.weights.len()].copy_from_slice(&piece.weights);
        for degree in piece.degrees {
            end += degree as usize;
            offsets.push(end as u64);
        }
    }
    let mut loads = vec![Load::default(); count];
    for (vertex, &cluster) in clusters.of.iter().enumerate() {
        loads[cluster as usize] += fine.load(vertex);
    }
    let graph = Weighted { offsets: offsets.into(), neighbors: neighbors.into(), weights, loads };
    Level { graph, parents: clusters.of }
}

/// An edge's weight, blurred alike from both its ends so that equal weights get an order.
#[inline]
fn priority(one: usize, other: u32, weight: f32) -> f32 {
    let (one, other) = (one as u64, u64::from(other));
    let blur = random::value_at(0, one.min(other) << 32 | one.max(other)) as u16;
    weight * (1.0 + f32::from(blur) / 65536.0)
}

impl Contraction<'_> {
    fn row(&self, cluster: usize, tally: &mut Tally) -> impl Iterator<Item = (u32, f32)> {
        let Groups { order, bounds } = &self.groups;
        let members = self.groups.members(cluster);
        let edges: usize = members.iter().map(|&member| self.fine.degree(member as usize)).sum();
        tally.reset(edges.min(self.clusters.count));
        for (at, &member) in (bounds[cluster] as usize..).zip(members) {
            self.fine.prefetch_ahead(order, at);
            tally.add_row(self.fine, member as usize, &self.clusters.of);
        }
        tally.sums().filter(move |&(other, _)| other as usize != cluster)
    }

    fn rows(&self, clusters: Range<usize>, bar: f32, tally: &mut Tally) -> CsrChunk {
        let mut rows = CsrChunk::default();
        for cluster in clusters {
            let start = rows.neighbors.len();
            for (other, weight) in self.row(cluster, tally) {
                if weight >= bar || priority(cluster, other, weight) >= bar {
                    rows.neighbors.push(other);
                    rows.weights.push(weight);
                }
            }
            rows.degrees.push((rows.neighbors.len() - start) as u32);
        }
        rows.neighbors.shrink_to_fit();
        rows.weights.shrink_to_fit();
        rows
    }

    /// The priority that about `edges` edges reach.
    fn bar_to_keep(&self, edges: usize) -> f32 {
        let (mut priorities, mut tally) = (Vec::new(), Tally::default());
        for cluster in (0..self.clusters.count).step_by(SAMPLE_STEP) {
            let row = self.row(cluster, &mut tally);
            priorities.extend(row.map(|(other, weight)| priority(cluster, other, weight)));
        }
        match edges / SAMPLE_STEP {
            kept if kept >= priorities.len() => 0.0,
            kept => *priorities.select_nth_unstable_by(kept, |a, b| b.total_cmp(a)).1,
        }
    }
}
