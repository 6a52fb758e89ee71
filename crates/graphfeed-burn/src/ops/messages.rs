//! Operations on values that have a row for each edge, in the order of [`Adjacency::edges`].

use burn::Tensor;

use super::{activate, aggregate, dense, leaky_relu, max, mean, row_or_zeros, sum};
use crate::{
    Activation, Adjacency,
    extension::{has_cpu_kernels, run},
    operation::Operation,
    tensors::{column_like, head_masks},
};

/// With more edge features than this, one matrix product is faster than making each message alone.
const MOST_FUSED_FEATURES: usize = 48;

/// For each edge, its source's row of `x`.
#[track_caller]
pub fn at_sources(x: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    adjacency.reading(&x);
    sum(x, adjacency.sources_to_edges())
}

/// For each edge, its destination's row of `x`. The destinations are the first rows.
#[track_caller]
pub fn at_destinations(x: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    sum(adjacency.own_rows(x), adjacency.destinations_to_edges())
}

/// Each destination's sum of the `rows` of its edges.
#[track_caller]
pub fn sum_edges(rows: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    sum(rows, adjacency.edges_to_destinations())
}

/// Each destination's mean of the `rows` of its edges; 0 if it has none.
#[track_caller]
pub fn mean_edges(rows: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    mean(rows, adjacency.edges_to_destinations())
}

/// Each destination's largest of the `rows` of its edges, column by column; 0 if it has none.
#[track_caller]
pub fn max_edges(rows: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    max(rows, adjacency.edges_to_destinations())
}

/// As [`sum_edges`], weighted by the batch's norm. Loops that the norm adds are left out.
#[track_caller]
pub fn aggregate_edges(rows: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    aggregate(rows, adjacency.edges_to_destinations())
}

/// The rows of both ends, if they fit the edges and divide among the heads.
#[track_caller]
fn both_ends(
    [sources, destinations]: [Tensor<2>; 2],
    heads: usize,
    adjacency: &Adjacency,
) -> (Adjacency, [Tensor<2>; 2]) {
    let ([rows, width], edges) = (destinations.dims(), adjacency.reading(&sources));
    assert!(
        rows >= edges.destinations() && width == sources.dims()[1],
        "the destinations' values do not fit"
    );
    assert!(heads > 0 && width % heads == 0, "{width} columns do not divide among {heads} heads");
    (edges, [sources, adjacency.own_rows(destinations)])
}

/// For each edge, its source's row of `sources` plus its destination's row of `destinations`.
#[track_caller]
pub fn edge_sum(sources: Tensor<2>, destinations: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    let (edges, ends) = both_ends([sources, destinations], 1, adjacency);
    run(Operation::EdgeSum(edges), ends)
}

/// `[edges, heads]`: the dot product of each edge's two rows, within each head's share of the columns.
#[track_caller]
pub fn edge_dot(
    sources: Tensor<2>,
    destinations: Tensor<2>,
    heads: usize,
    adjacency: &Adjacency,
) -> Tensor<2> {
    let (edges, ends) = both_ends([sources, destinations], heads, adjacency);
    run(Operation::EdgeDot { edges, heads }, ends)
}

/// `[edges, heads]`: GATv2's `attention · leaky_relu(source + destination, slope)`, within each
/// head's share of the columns. On the CPU it makes no array of edges by width.
#[track_caller]
pub fn additive_scores(
    ends: [Tensor<2>; 2],
    attention: Tensor<1>,
    heads: usize,
    slope: f64,
    adjacency: &Adjacency,
) -> Tensor<2> {
    let (edges, [sources, destinations]) = both_ends(ends, heads, adjacency);
    let width = sources.dims()[1];
    let attention = row_or_zeros(Some(attention), width, &sources);
    if has_cpu_kernels(&sources) {
        let operation = Operation::AdditiveScores { edges, heads, slope: slope as f32 };
        return run(operation, [sources, destinations, attention]);
    }
    let by_head = head_masks(width, heads, &attention.device()) * attention.reshape([width, 1]);
    let sums = run(Operation::EdgeSum(edges), [sources, destinations]);
    dense(leaky_relu(sums, slope), by_head, None, Activation::NONE)
}

/// Softmax of `scores` (`[edges, heads]`) over the edges into each destination.
///
/// If the model [reads weights](crate::EdgeInputs), an edge gets the share of that many copies of it.
#[track_caller]
pub fn edge_softmax(scores: Tensor<2>, adjacency: &Adjacency) -> Tensor<2> {
    let operation = Operation::EdgeSoftmax(adjacency.along(&scores));
    let Some(weights) = adjacency.edges().data_weights() else { return run(operation, [scores]) };
    let logarithms = weights.iter().map(|weight| weight.max(f32::MIN_POSITIVE).ln());
    let shares = run(operation, [column_like(logarithms, &scores) + scores]);
    // A destination whose edges all weigh 0 would share its attention among them.
    match weights.contains(&0.0) {
        true => {
            column_like(weights.iter().map(|&weight| f32::from(weight > 0.0)), &shares) * shares
        }
        false => shares,
    }
}

/// GINE's `relu(source's row of x + edge's features × weight)`, summed as by [`aggregate_edges`].
/// On the CPU, with up to 48 features, it makes no array of edges by width.
#[track_caller]
pub fn rectified_sum(
    x: Tensor<2>,
    features: Tensor<2>,
    weight: Tensor<2>,
    adjacency: &Adjacency,
) -> Tensor<2> {
    let (edges, shape) = (adjacency.reading(&x), [features.dims()[1], x.dims()[1]]);
    adjacency.along(&features);
    assert_eq!(weight.dims(), shape, "the weight must lead from the edge features to the rows");
    if has_cpu_kernels(&x) && shape[0] <= MOST_FUSED_FEATURES {
        return run(Operation::RectifiedSum(edges), [x, features, weight]);
    }
    let embedded = dense(features, weight, None, Activation::NONE).cast(x.dtype());
    let messages = activate(at_sources(x, adjacency) + embedded, None, Activation::RELU);
    aggregate_edges(messages, adjacency)
}
