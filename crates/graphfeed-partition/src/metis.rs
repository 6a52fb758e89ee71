//! The call into METIS, kept to inputs on which it is safe, quiet and repeatable.

use std::sync::{Mutex, PoisonError};

use graphfeed_graph::random;
use metis::{
    Idx, Real,
    option::{No2Hop, Seed},
};

use crate::{Error, Result, groups::Groups, load::Goal, weighted::Weighted};

/// METIS prints to standard output when a bisection leaves one side empty, which takes parts of
/// only a few vertices. Smaller parts than this are carved out of its parts afterwards.
const SMALLEST_PART: usize = 16;
/// Fractions are rounded to this many steps for the mean value, where their sum leaves room.
const STEPS: f64 = 256.0;
/// METIS counts in `i32`, and doubles some of its sums.
const LARGEST_SUM: usize = Idx::MAX as usize / 2;

/// METIS draws from the C library's one `rand` stream.
static RAND: Mutex<()> = Mutex::new(());

/// Gives each vertex a part. Parts may be empty or uneven.
pub(crate) fn assign(graph: &Weighted, goal: &Goal, seed: u64) -> Result<Vec<u32>> {
    check_size(graph.vertices(), graph.edges())?;
    let seed = (random::key(seed, "metis", &[]) >> 33) as Idx;
    if goal.mean.has_others() {
        return by_halves(graph, goal.parts as u32, seed);
    }
    let parts = goal.parts.min(graph.vertices() / SMALLEST_PART);
    let found = run(graph, parts, seed, |input, found| input.part_kway(found))?;
    Ok(found.unwrap_or_else(|| vec![0; graph.vertices()]))
}

/// With several loads, METIS's own recursion meets empty sides at any part size, and prints. So it
/// is asked for one bisection at a time.
fn by_halves(graph: &Weighted, parts: u32, seed: Idx) -> Result<Vec<u32>> {
    let vertices = graph.vertices();
    if parts == 1 || vertices < 2 {
        return Ok(vec![0; vertices]);
    }
    let quotas = [parts - parts / 2, parts / 2];
    let constraints = graph.total_load().used_lanes().count();
    let shares = quotas.map(|quota| vec![quota as Real / parts as Real; constraints]).concat();
    let halve =
        |input: metis::Graph, found: &mut [Idx]| input.set_tpwgts(&shares).part_recursive(found);
    let in_turn =
        || (0..vertices as u32).map(|vertex| u32::from(vertex % parts >= quotas[0])).collect();
    let sides = run(graph, 2, seed, halve)?.unwrap_or_else(in_turn);

    let (groups, mut assignment) = (Groups::new(&sides, 2), vec![0; vertices]);
    let places = groups.places();
    for (side, first_part) in [0, quotas[0]].into_iter().enumerate() {
        let inner = graph.induced(&groups, &places, side);
        for (&member, part) in
            groups.members(side).iter().zip(by_halves(&inner, quotas[side], seed)?)
        {
            assignment[member as usize] = first_part + part;
        }
    }
    Ok(assignment)
}

/// Lets `call` run METIS on the graph. Gives `None` where there is nothing for it to cut.
fn run(
    graph: &Weighted,
    parts: usize,
    seed: Idx,
    call: impl FnOnce(metis::Graph, &mut [Idx]) -> metis::Result<Idx>,
) -> Result<Option<Vec<u32>>> {
    let rows = MetisCsr::new(graph);
    if parts < 2 || rows.neighbors.is_empty() {
        return Ok(None);
    }
    let failed = |cause: &dyn ToString| Error::Metis(cause.to_string());
    let (constraints, loads) = whole_loads(graph);
    let input = metis::Graph::new(constraints, parts as Idx, &rows.offsets, &rows.neighbors)
        .map_err(|cause| failed(&cause))?
        .set_adjwgt(&rows.weights)
        .set_vwgt(&loads)
        // Two-hop matching ignores the limit on a coarse vertex's weight, so a hub's leaves can
        // become one vertex that outweighs several parts, and leave a side empty.
        .set_option(No2Hop(true))
        .set_option(Seed(seed));
    let mut found = vec![0; graph.vertices()];
    let _alone = RAND.lock().unwrap_or_else(PoisonError::into_inner);
    call(input, &mut found).map_err(|cause| failed(&cause))?;
    Ok(Some(bytemuck::cast_vec(found)))
}

fn check_size(nodes: usize, edges: usize) -> Result<()> {
    Error::check_limit("nodes for METIS", nodes, LARGEST_SUM)?;
    Error::check_limit("edges for METIS", edges, LARGEST_SUM)
}

/// The factor for `count` values that add up to `total`, such that their sum fits though each is
/// rounded up.
fn scale_for(count: usize, total: f32) -> f64 {
    STEPS.min(LARGEST_SUM as f64 / count as f64 - 1.0) * count as f64 / f64::from(total)
}

/// Exactly symmetric, without loops or repeats. Any other input corrupts METIS's heap.
struct MetisCsr {
    offsets: Vec<Idx>,
    neighbors: Vec<Idx>,
    weights: Vec<Idx>,
}

impl MetisCsr {
    fn new(graph: &Weighted) -> Self {
        let is_plain = graph.weights.is_empty();
        let steps = if is_plain { 1.0 } else { scale_for(graph.edges(), graph.total_weight()) };
        let mut rows = Self { offsets: vec![0], neighbors: Vec::new(), weights: Vec::new() };
        let mut edges = Vec::new();
        for vertex in 0..graph.vertices() {
            edges.clear();
            // Rounded before they are summed, so that both ends get the same sum.
            graph.for_edges(vertex, |other, weight| {
                edges.push((other as Idx, ((f64::from(weight) * steps).round() as Idx).max(1)));
            });
            // The stable sort merges runs that are already sorted.
            edges.sort_by_key(|edge| edge.0);
            for copies in edges.chunk_by(|a, b| a.0 == b.0) {
                rows.neighbors.push(copies[0].0);
                rows.weights.push(copies.iter().map(|edge| edge.1).sum());
            }
            rows.offsets.push(rows.neighbors.len() as Idx);
        }
        rows
    }
}

/// The number of things to balance, and each vertex's amounts of them.
fn whole_loads(graph: &Weighted) -> (Idx, Vec<Idx>) {
    let (vertices, total) = (graph.vertices(), graph.total_load());
    let scaled = |lane: usize| (lane, scale_for(vertices, total.0[lane]));
    let others: Vec<_> = total.used_lanes().skip(1).map(scaled).collect();
    let mut loads = Vec::new();
    for load in (0..vertices).map(|vertex| graph.load(vertex)) {
        loads.push(1);
        let whole = |&(lane, scale): &(usize, f64)| (f64::from(load.0[lane]) * scale).ceil() as Idx;
        loads.extend(others.iter().map(whole));
    }
    (others.len() as Idx + 1, loads)
}

#[cfg(test)]
mod tests {
    use super::check_size;

    #[test]
    fn counts_past_metis_integers_are_refused() {
        assert!(check_size((1 << 30) - 1, (1 << 30) - 1).is_ok());
        for (nodes, edges) in [(1 << 30, 0), (9, 1 << 30), (9, (1 << 32) + 1)] {
            assert!(check_size(nodes, edges).unwrap_err().to_string().contains("the limit is"));
        }
    }
}
