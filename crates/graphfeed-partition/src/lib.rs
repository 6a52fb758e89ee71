//! Graph in, balanced parts out; and their cache.
//!
//! A parallel multilevel method or METIS finds the parts, and a repair pass then makes them exactly
//! as many as were asked for, none empty and none too large. Edge directions play no role. A typed
//! graph is partitioned as one graph, in which a node's id is its type's offset plus its row.
//!
//! ```
//! use graphfeed_graph::{Edges, GraphBuilder};
//! use graphfeed_partition::{PartitionOptions, partition};
//!
//! let chain = GraphBuilder::plain(100, Edges::from_pairs((1..100).map(|v| (v - 1, v))))?.build();
//! let parts = partition(&chain, &PartitionOptions { parts: Some(2), ..Default::default() })?;
//! assert_eq!(parts.edge_cut(&chain), 1.0 / 99.0);
//! # Ok::<(), graphfeed_partition::Error>(())
//! ```

mod cache;
mod error;
mod fast;
mod groups;
mod load;
mod metis;
mod options;
mod refine;
mod repair;
mod sweep;
mod tally;
mod undirected;
mod weighted;

use graphfeed_graph::{Graph, random};

pub use cache::partition_cached;
pub use error::{Error, Result};
pub use fast::community_order;
pub use graphfeed_graph::{Balance, Partition};
use load::Goal;
pub use options::{Method, PartitionOptions, Progress, training_nodes};
use refine::{Blocks, refine};
use repair::repair;
use weighted::Weighted;

/// Up to this many parts, and nodes plus edges, METIS takes little time and sometimes cuts less.
const CONTEST_PARTS: usize = 32;
const CONTEST_SIZE: usize = 1_000_000;

/// Splits the nodes into parts with few edges between them.
///
/// Each part holds 96% to 103% of the mean, rounded to admit the whole numbers next to the mean.
pub fn partition(graph: &Graph, options: &PartitionOptions) -> Result<Partition> {
    partition_with_progress(graph, options, |_| {})
}

/// As [`partition()`], and calls `report` at the start of each stage.
pub fn partition_with_progress(
    graph: &Graph,
    options: &PartitionOptions,
    mut report: impl FnMut(Progress),
) -> Result<Partition> {
    let (nodes, seed) = (graph.nodes(), options.seed);
    let parts = options.parts_for(nodes)?;
    if parts == 1 || parts == nodes {
        return Ok(Partition::new((0..nodes).map(|node| (node % parts) as u32).collect(), parts)?);
    }
    report(Progress { stage: "preparing", done: 0.0 });
    let (loads, grain) = options.loads(graph, parts);
    let graph = Weighted { loads, ..undirected::undirected(graph, !options.ignore_weights) };
    let goal = Goal::new(nodes, graph.total_load(), grain, parts);
    if options.method == Method::Metis {
        report(Progress { stage: "running METIS", done: 0.0 });
        return Ok(Partition::new(by_metis(&graph, &goal, seed)?, parts)?);
    }

    // With more to balance than sizes, the cut alone does not tell the better result.
    let is_contest =
        parts <= CONTEST_PARTS && graph.size() <= CONTEST_SIZE && !goal.mean.has_others();
    let mut rival = None;
    let mut assignment = rayon::in_place_scope(|scope| {
        if options.method == Method::Auto && is_contest {
            scope.spawn(|_| rival = Some(by_metis(&graph, &goal, seed)));
        }
        fast::assign(&graph, &goal, seed, &mut report)
    });
    repair(&graph, &mut assignment, parts);
    if let Some(rival) = rival.transpose()?
        && graph.cut(&rival) < graph.cut(&assignment)
    {
        assignment = rival;
    }
    Ok(Partition::new(assignment, parts)?)
}

fn by_metis(graph: &Weighted, goal: &Goal, seed: u64) -> Result<Vec<u32>> {
    let assignment = metis::assign(graph, goal, seed)?;
    let mut blocks = Blocks { of: assignment, quotas: vec![1; goal.parts] };
    repair(graph, &mut blocks.of, goal.parts);
    // METIS bounds the other loads only from above, and the repair knows nothing of them.
    if goal.mean.has_others() {
        refine(graph, &mut blocks, goal, graph.size(), random::key(seed, "refine", &[]));
        repair(graph, &mut blocks.of, goal.parts);
    }
    Ok(blocks.of)
}
