//! Whether linked training nodes have like labels.

use graphfeed_graph::{Dataset, LabelValues, Labels, NodeId};

/// Fewer edges between training nodes show nothing, and more add nothing.
const LEAST_EDGES: usize = 20;
const MOST_VISITED: usize = 1 << 20;

/// A node's label as the nonzeros of a vector, ascending. What is not known counts as 0.
fn entries(labels: &Labels, node: NodeId) -> Vec<(usize, f64)> {
    let (at, width) = (node.index(), labels.width());
    match (labels.numbers(), labels.values()) {
        (Some(all), _) => {
            all.row(at).iter().copied().enumerate().filter(|x| !x.1.is_nan()).collect()
        }
        (_, LabelValues::Single(classes)) => vec![(classes[at] as usize, 1.0)],
        (_, LabelValues::Multi { flags, .. }) => (0..width)
            .filter(|class| flags[at * width + class] == 1)
            .map(|class| (class, 1.0))
            .collect(),
    }
}

/// The correlation of the labels at the two ends of an edge between training nodes (Newman's
/// assortativity): 1 if they always agree, and 0 if no more often than chance has it.
pub(super) fn assortativity(dataset: &Dataset) -> Option<f64> {
    let (labels, of) = (dataset.labels()?, dataset.target());
    let train = dataset.labelled(dataset.splits().train.iter().copied());
    let mut is_trained = vec![false; dataset.target_nodes()];
    train.iter().for_each(|node| is_trained[node.index()] = true);
    let relations = dataset.graph().relations().iter();
    let within =
        Vec::from_iter(relations.filter(|edges| [edges.source(), edges.destination()] == [of; 2]));
    let arriving = |v: NodeId| within.iter().flat_map(move |edges| edges.incoming().neighbors(v));
    let all: usize = train.iter().map(|&v| arriving(v).count()).sum();
    let edges = train.iter().flat_map(|&v| arriving(v).map(move |&u| [u, v]));
    let edges =
        edges.step_by(all / MOST_VISITED + 1).filter(|&[u, v]| u != v && is_trained[u.index()]);

    let (mut count, mut products, mut squares, mut sums) = (0, 0.0, 0.0, vec![0.0; labels.width()]);
    for pair in edges {
        let [one, other] = pair.map(|node| entries(labels, node));
        let shared = one.iter().filter_map(|&(at, x)| {
            Some(x * other[other.binary_search_by_key(&at, |entry| entry.0).ok()?].1)
        });
        products += shared.sum::<f64>();
        for (at, x) in one.into_iter().chain(other) {
            (sums[at], squares) = (sums[at] + x / 2.0, squares + x * x / 2.0);
        }
        count += 1;
    }
    let by_chance = sums.iter().map(|sum| sum * sum).sum::<f64>() / count as f64;
    Some((products - by_chance) / (squares - by_chance))
        .filter(|r| count >= LEAST_EDGES && r.is_finite())
}
