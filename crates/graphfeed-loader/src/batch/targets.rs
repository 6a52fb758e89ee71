use graphfeed_graph::{Dataset, LabelValues, Labels, NodeId, NodeType, UNKNOWN_FLAG};
use graphfeed_sample::{Buffer, Coverage, LocalId, Matrix, Subgraph};

use crate::{Error, Result};

/// What a batch's loss is taken on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Targets {
    /// Some of the last layer's rows.
    Nodes(NodeTargets),
    /// Pairs of them.
    Links(LinkTargets),
    /// Some of its [whole graphs](Subgraph::graphs). A row is a graph's place among those.
    Graphs(NodeTargets),
}

/// The pairs of the last layer's rows that have a loss: each link, followed by its negatives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkTargets {
    /// The types that the sources' and the destinations' rows count within.
    pub ends: [NodeType; 2],
    /// Each source's and destination's row.
    pub pairs: Buffer<[LocalId; 2]>,
    /// 1 for a link, and 0 for a negative.
    pub labels: Buffer<u8>,
    /// A weight for each. They sum to 1, and the links weigh as much as the negatives.
    pub weights: Buffer<f32>,
}

impl LinkTargets {
    pub(crate) fn new(ends: [NodeType; 2], pairs: &[[LocalId; 2]], is_link: &[bool]) -> Self {
        let links = is_link.iter().filter(|&&is_link| is_link).count();
        let counts = [pairs.len() - links, links];
        let sides = counts.iter().filter(|&&count| count > 0).count();
        let weight = |&is_link: &bool| 1.0 / (sides * counts[usize::from(is_link)]) as f32;
        Self {
            ends,
            pairs: pairs.into(),
            labels: Buffer::from_exact(is_link.iter().map(|&is_link| is_link.into())),
            weights: Buffer::from_exact(is_link.iter().map(weight)),
        }
    }
}

/// The rows of the last layer's output that have a loss.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeTargets {
    /// The type that the rows count within.
    pub node_type: NodeType,
    /// The rows, ascending.
    pub rows: Buffer<LocalId>,
    /// A label for each.
    pub labels: TargetLabels,
    /// A weight for each. The batch's loss is the weighted *sum*, so a plain mean has `1 / len`.
    pub weights: Buffer<f32>,
}

/// The labels of a batch's targets. No other node's label enters a batch.
#[derive(Clone, Debug, PartialEq)]
pub enum TargetLabels {
    /// The data set has none.
    None,
    /// A class for each target.
    Classes(Buffer<u32>),
    /// A row for each target, with 0 or 1 for each class, or NaN where that is not known.
    Flags(Matrix),
    /// A row of numbers for each target, with NaN where one is not known.
    Numbers(Matrix),
}

impl TargetLabels {
    fn of(labels: &Labels, examples: impl ExactSizeIterator<Item = usize>) -> Self {
        let (count, width) = (examples.len(), labels.width());
        let matrix = |values: &mut dyn Iterator<Item = f32>| {
            let mut matrix = Matrix::stale(count, width);
            matrix.values_mut().iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
            matrix
        };
        match (labels.numbers(), labels.values()) {
            (Some(numbers), _) => Self::Numbers(matrix(
                &mut examples.flat_map(|at| numbers.row(at)).map(|&x| x as f32),
            )),
            (_, LabelValues::Single(classes)) => {
                Self::Classes(Buffer::from_exact(examples.map(|at| classes[at])))
            }
            (_, LabelValues::Multi { flags, .. }) => {
                let value = |&flag: &u8| if flag == UNKNOWN_FLAG { f32::NAN } else { flag.into() };
                Self::Flags(matrix(
                    &mut examples.flat_map(|at| &flags[at * width..][..width]).map(value),
                ))
            }
        }
    }
}

impl Targets {
    /// The number of targets. A batch without any should take no optimiser step.
    pub fn len(&self) -> usize {
        match self {
            Self::Nodes(rows) | Self::Graphs(rows) => rows.rows.len(),
            Self::Links(links) => links.pairs.len(),
        }
    }

    /// Whether there is no target.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The targets, if they are nodes.
    pub fn nodes(&self) -> Option<&NodeTargets> {
        if let Self::Nodes(nodes) = self { Some(nodes) } else { None }
    }

    /// The targets, if they are whole graphs.
    pub fn graphs(&self) -> Option<&NodeTargets> {
        if let Self::Graphs(graphs) = self { Some(graphs) } else { None }
    }

    /// The targets, if they are links.
    pub fn links(&self) -> Option<&LinkTargets> {
        if let Self::Links(links) = self { Some(links) } else { None }
    }
}

/// The labelled nodes or graphs among those that a loader runs over.
pub(crate) struct TargetSet {
    node_type: NodeType,
    labels: Option<Labels>,
    is_target: Vec<bool>,
    count: usize,
    are_graphs: bool,
}

impl TargetSet {
    pub fn new(dataset: &Dataset, nodes: &[NodeId]) -> Self {
        let targets = dataset.labelled(nodes.iter().copied());
        let mut is_target = vec![false; dataset.example_count()];
        targets.iter().for_each(|node| is_target[node.index()] = true);
        Self {
            node_type: dataset.target(),
            labels: dataset.labels().cloned(),
            is_target,
            count: targets.len(),
            are_graphs: dataset.collection().is_some(),
        }
    }

    /// A rank's padding has no targets.
    pub fn within(&self, subgraph: &Subgraph, is_padding: bool) -> Result<Targets> {
        let outputs = match subgraph.graphs().map(|graphs| graphs.ids()) {
            _ if is_padding => &[],
            _ if !self.are_graphs => subgraph.outputs(self.node_type),
            Some(ids) if ids.iter().all(|id| id.index() < self.is_target.len()) => ids,
            _ => {
                return Err(Error::Invalid(
                    "a sampler of a collection must name some of its graphs with `Subgraph::with_graphs`".into(),
                ));
            }
        };
        let rows: Buffer<_> = (0..)
            .zip(outputs)
            .filter(|(_, node)| self.is_target[node.index()])
            .map(|(row, _)| LocalId(row))
            .collect();
        let nodes = rows.iter().map(|row| outputs[row.index()].index());
        let labels =
            self.labels.as_ref().map_or(TargetLabels::None, |all| TargetLabels::of(all, nodes));
        let weights = match subgraph.coverage() {
            Coverage::Reweighted { loss_weights } => Buffer::from_exact(
                rows.iter().map(|row| loss_weights[row.index()] / self.count as f32),
            ),
            _ => Buffer::filled(rows.len(), 1.0 / rows.len() as f32),
        };
        let targets = NodeTargets { node_type: self.node_type, rows, labels, weights };
        Ok(if self.are_graphs { Targets::Graphs(targets) } else { Targets::Nodes(targets) })
    }
}
