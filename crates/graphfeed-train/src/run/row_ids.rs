//! Which node each learned row belongs to, so that a run can serve data with other nodes.

use std::collections::HashMap;

use graphfeed_graph::{NodeId, NodeSet};
use graphfeed_job::id_key;

use crate::Job;

/// A hash of each node's id.
pub(crate) fn keys_of(set: &NodeSet) -> impl Iterator<Item = i64> {
    (0..set.count() as u32).map(|row| id_key(set.name_of(NodeId(row))).cast_signed())
}

pub(crate) fn rows_by_key(keys: impl Iterator<Item = i64>) -> HashMap<i64, NodeId> {
    keys.zip((0..).map(NodeId)).collect()
}

/// The nodes of a type that the job's schema has under this name.
pub(super) fn nodes_named<'a>(job: &'a Job, name: &str) -> &'a NodeSet {
    let graph = job.dataset().graph();
    graph.node_set(graph.node_type(name).unwrap_or(job.dataset().target()))
}

/// The keys of the job's learned rows, type after type.
pub(super) fn of(job: &Job) -> Vec<i64> {
    let schema = job.schema();
    let learned = schema.node_types().iter().filter(|(_, input)| input.rows().is_some());
    learned.flat_map(|(name, _)| keys_of(nodes_named(job, name))).collect()
}
