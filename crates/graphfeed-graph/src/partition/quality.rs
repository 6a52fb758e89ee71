//! How good a partition is.

use rayon::prelude::*;
use serde::Serialize;

use super::Partition;
use crate::{Graph, NodeId, Relation};

/// The least and the most that a part holds of something, each over the mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Balance {
    /// At most 1.
    pub lowest: f64,
    /// At least 1.
    pub highest: f64,
}

impl Partition {
    /// The fraction of directed edges that join two parts. Panics if the node counts differ.
    pub fn edge_cut(&self, graph: &Graph) -> f64 {
        self.cut_share(graph, |_, _| 1.0)
    }

    /// As [`edge_cut`](Self::edge_cut), but an edge counts as the magnitude of its weight.
    pub fn weight_cut(&self, graph: &Graph) -> f64 {
        self.cut_share(graph, |relation, position| {
            relation.weights().map_or(1.0, |weights| weights[position].abs().into())
        })
    }

    /// The expected share of all edges that an epoch's batches hold, if each is `parts_per_batch`
    /// parts drawn at random. An edge between two parts stays when they fall into one batch.
    pub fn kept_share(&self, edge_cut: f64, parts_per_batch: usize) -> f64 {
        let (parts, batch) = (self.parts(), parts_per_batch.clamp(1, self.parts()));
        let pairs = |count: usize| count as f64 * count.saturating_sub(1) as f64;
        let together = (parts / batch) as f64 * pairs(batch) + pairs(parts % batch);
        1.0 - edge_cut * (1.0 - together / pairs(parts).max(1.0))
    }

    /// The size of the largest part over the mean size.
    pub fn imbalance(&self) -> f64 {
        self.size_balance().highest
    }

    /// How even the parts' sizes are.
    pub fn size_balance(&self) -> Balance {
        Balance::of(&Vec::from_iter((0..self.parts()).map(|part| self.members(part).len() as u64)))
    }

    /// How even the edges into each part's nodes are. Panics if the node counts differ.
    pub fn edge_balance(&self, graph: &Graph) -> Balance {
        assert_eq!(graph.nodes(), self.nodes(), "the partition is another graph's");
        self.balance(graph.in_degrees().into_iter().enumerate())
    }

    /// How evenly `nodes` are spread. Panics if one of them is not in the partition.
    pub fn balance_of(&self, nodes: &[NodeId]) -> Balance {
        self.balance(nodes.iter().map(|node| (node.index(), 1)))
    }

    fn balance(&self, amounts: impl Iterator<Item = (usize, u64)>) -> Balance {
        let (assignment, mut sums) = (self.assignment(), vec![0; self.parts()]);
        amounts.for_each(|(node, amount)| sums[assignment[node] as usize] += amount);
        Balance::of(&sums)
    }

    fn cut_share(&self, graph: &Graph, weight: impl Fn(&Relation, usize) -> f64 + Sync) -> f64 {
        /// Fixed, so that the sums do not depend on the threads.
        const TASK_NODES: usize = 4096;
        assert_eq!(graph.nodes(), self.nodes(), "the partition is another graph's");
        let parts_of = |node_type| {
            let set = graph.node_set(node_type);
            &self.assignment()[set.offset()..][..set.count()]
        };
        let mut sums = Vec::new();
        for relation in graph.relations() {
            let (rows, source_parts) = (relation.incoming(), parts_of(relation.source()));
            let sources = rows.all_neighbors();
            let sum_task = |(task, parts): (usize, &[u32])| {
                let (mut cut, mut all) = (0.0, 0.0);
                for (node, &part) in (task * TASK_NODES..).zip(parts) {
                    for position in rows.positions(NodeId(node as u32)) {
                        let is_cut = source_parts[sources[position].index()] != part;
                        let weight = weight(relation, position);
                        (cut, all) = (cut + weight * f64::from(is_cut), all + weight);
                    }
                }
                (cut, all)
            };
            let tasks = parts_of(relation.destination()).par_chunks(TASK_NODES);
            sums.par_extend(tasks.enumerate().map(sum_task));
        }
        let (cut, all) = sums.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        if all > 0.0 { cut / all } else { 0.0 }
    }
}

impl Balance {
    fn of(amounts: &[u64]) -> Self {
        let total: u64 = amounts.iter().sum();
        let over_mean = |amount: Option<&u64>| match amount {
            Some(&amount) if total > 0 => amount as f64 * amounts.len() as f64 / total as f64,
            _ => 1.0,
        };
        Self { lowest: over_mean(amounts.iter().min()), highest: over_mean(amounts.iter().max()) }
    }
}

impl Graph {
    /// The edges into each node, over all relations. Nodes are numbered as in a [`Partition`].
    pub fn in_degrees(&self) -> Vec<u64> {
        let mut degrees = vec![0; self.nodes()];
        for relation in self.relations() {
            let degrees = &mut degrees[self.node_set(relation.destination()).offset()..];
            for (degree, [start, end]) in
                degrees.iter_mut().zip(relation.incoming().offsets().array_windows())
            {
                *degree += end - start;
            }
        }
        degrees
    }
}
