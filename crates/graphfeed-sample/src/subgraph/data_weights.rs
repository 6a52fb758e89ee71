//! The data's edge weights, as a norm counts them: an edge of weight w is w copies of that edge.

use std::sync::OnceLock;

use graphfeed_graph::{Graph, NodeId, Relation, Timeline};
use rayon::prelude::*;

use super::edges::Draw;
use crate::{Buffer, Error, LocalEdges, Result, shared::read_scattered};

/// The sums of one relation's weights.
pub(super) struct WeightSums {
    /// For each destination. In f64, so that taking a heavy edge away leaves the light ones.
    pub totals: Vec<f64>,
    /// For each event of the timeline, the sum of its row so far.
    running: OnceLock<Vec<f64>>,
}

impl WeightSums {
    /// `None` if the relation has no weights.
    pub fn new(graph: &Graph, relation: &Relation) -> Result<Option<Self>> {
        let (csr, Some(weights)) = (relation.incoming(), relation.weights()) else {
            return Ok(None);
        };
        let is_bad = |weight: &f32| !(0.0..f32::INFINITY).contains(weight);
        if let Some(position) = weights.par_iter().position_first(is_bad) {
            let row = csr.offsets().partition_point(|&start| start <= position as u64) - 1;
            let from = graph.node_set(relation.source()).name_of(csr.all_neighbors()[position]);
            let to = graph.node_set(relation.destination()).name_of(NodeId(row as u32));
            return Err(Error::BadWeight {
                edge: format!("from {from} to {to}"),
                weight: weights[position],
            });
        }
        let total = |node: u32| sum(&weights[csr.positions(NodeId(node))]);
        let totals = (0..csr.rows() as u32).into_par_iter().map(total).collect();
        Ok(Some(Self { totals, running: OnceLock::new() }))
    }

    /// The weight of the first `events` edges into `node`.
    pub fn earliest(&self, of: (&Relation, &Timeline), node: NodeId, events: usize) -> f64 {
        let (csr, weights) = (of.0.incoming(), of.0.weights().unwrap_or_default());
        let row = |node: NodeId| {
            of.1.before(node, f64::INFINITY).iter().scan(0.0, |sum, &(_, position)| {
                *sum += f64::from(weights[position as usize]);
                Some(*sum)
            })
        };
        let running = self.running.get_or_init(|| csr.iter().flat_map(|(at, _)| row(at)).collect());
        events.checked_sub(1).map_or(0.0, |last| running[csr.positions(node).start + last])
    }
}

pub(super) fn sum(weights: &[f32]) -> f64 {
    weights.iter().copied().map(f64::from).sum()
}

/// How many copies each of the located `edges` stands for. `totals` gives each destination's weight.
///
/// A draw by weight has favoured the heavy edges already, so each counts as its weight over its chance.
pub(super) fn copies(
    edges: &LocalEdges,
    weights: &[f32],
    totals: impl FnOnce() -> Vec<f32>,
) -> Buffer<f32> {
    let positions =
        edges.positions().expect("a weighted norm needs `Subgraph::locate_edges` first");
    let mut copies = read_scattered(weights, positions);
    if edges.draw == Draw::IgnoringWeights {
        return copies;
    }
    let mut heaviest_last = Vec::new();
    for (range, mut undecided) in edges.ranges().zip(totals()) {
        let row = &mut copies[range];
        if edges.draw == Draw::ByWeightWithReplacement {
            row.fill(undecided / row.len() as f32);
            continue;
        }
        row.clone_into(&mut heaviest_last);
        heaviest_last.sort_unstable_by(f32::total_cmp);
        // Edges heavier than an equal share were all but certain. The others share what is left.
        while let drawn = heaviest_last.len() as f32
            && let Some(certain) = heaviest_last.pop_if(|weight| *weight * drawn >= undecided)
        {
            undecided -= certain;
        }
        if !heaviest_last.is_empty() {
            let share = undecided / heaviest_last.len() as f32;
            row.iter_mut().for_each(|weight| *weight = weight.max(share));
        }
    }
    copies
}
