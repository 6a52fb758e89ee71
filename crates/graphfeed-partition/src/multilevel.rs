//! The call into METIS, kept to inputs on which it is quiet and repeatable.

use std::sync::{Mutex, PoisonError};

use graphfeed_graph::random;
use metis::{
    Idx,
    option::{No2Hop, Seed},
};

use crate::{Error, Result, Undirected};

/// METIS prints to standard output when a bisection leaves one side empty, which takes parts of
/// only a few vertices. Smaller parts than this are carved out of its parts afterwards.
const SMALLEST_PART: usize = 16;

/// METIS draws from the C library's one `rand` stream.
static RAND: Mutex<()> = Mutex::new(());

/// Gives each node a part below `parts`. Parts may be empty or uneven.
pub(crate) fn assign(graph: &Undirected, parts: usize, seed: u64) -> Result<Vec<u32>> {
    let mut assignment = vec![0; graph.nodes()];
    let parts = parts.min(graph.nodes() / SMALLEST_PART);
    if parts > 1 && !graph.neighbors.is_empty() {
        let failed = |cause: &dyn ToString| Error::Metis(cause.to_string());
        let input = metis::Graph::new(1, parts as Idx, &graph.offsets, &graph.neighbors)
            .map_err(|cause| failed(&cause))?
            .set_adjwgt(&graph.weights)
            // Two-hop matching ignores the limit on a coarse vertex's weight, so a hub's leaves can
            // become one vertex that outweighs several parts, and leave a side empty.
            .set_option(No2Hop(true))
            .set_option(Seed((random::key(seed, "metis", &[]) >> 33) as Idx));
        let _alone = RAND.lock().unwrap_or_else(PoisonError::into_inner);
        input.part_kway(&mut assignment).map_err(|cause| failed(&cause))?;
    }
    Ok(bytemuck::cast_vec(assignment))
}
