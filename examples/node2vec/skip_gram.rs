//! Skip-gram with negative sampling, in burn's stock operations.
//!
//! One matrix product scores each node of a walk against all its other nodes and a few noise nodes.
//! A weight for each score then says whether that pair counts. A step touches only its batch's rows.

use burn::{
    Tensor,
    tensor::{Device, IndexingUpdateOp::Add, Int, TensorData, activation::log_sigmoid},
};
use graphfeed::{
    graph::{Graph, NodeId, memory, random::Rng},
    sample::{NO_NODE, Result, draw::WeightTable},
};
use rand::RngExt;

/// Nodes up to this many steps apart are a pair, and count less the further apart they are.
const WINDOW: usize = 10;
/// The noise nodes that the nodes of a walk share.
const NOISE: usize = 48;
/// How much more noise counts than true pairs.
const NEGATIVES_PER_PAIR: f32 = 5.0;

/// Walks, made ready for a step.
pub struct Pairs {
    /// `[walks, width]`
    centers: TensorData,
    /// `[walks, width + NOISE]`
    contexts: TensorData,
    /// `[walks, width, width + NOISE]`: above 0 for a true pair, and below 0 for noise.
    weights: TensorData,
}

/// Draws nodes in proportion to their in-degree raised to 0.75.
pub struct Noise(WeightTable, u64);

impl Noise {
    pub fn new(graph: &Graph) -> Result<Self> {
        let mut degrees = vec![0.0f32; graph.nodes()];
        for relation in graph.relations() {
            let first = graph.node_set(relation.destination()).offset();
            for (node, sources) in relation.incoming().iter() {
                degrees[first + node.index()] += sources.len() as f32;
            }
        }
        let (count, weights) = (degrees.len() as u64, degrees.iter().map(|d| d.powf(0.75)));
        Ok(Self(WeightTable::new(&[0, count], weights.collect())?, count))
    }

    pub fn pairs(&self, walks: &[NodeId], width: usize, rng: &mut Rng) -> Pairs {
        let (count, columns) = (walks.len() / width, width + NOISE);
        // Padding has no weight, so any row can stand for it.
        let row = |&node: &NodeId| if node == NO_NODE { 0 } else { i64::from(node.0) };
        let (mut contexts, mut weights) = (Vec::new(), vec![0.0f32; walks.len() * columns]);
        for (walk, weights) in walks.chunks(width).zip(weights.chunks_mut(width * columns)) {
            contexts.extend(walk.iter().map(row));
            contexts.extend((0..NOISE).map(|_| self.0.one(rng, 0..self.1).unwrap_or(0) as i64));
            let end = walk.partition_point(|&node| node != NO_NODE);
            for (center, weights) in weights.chunks_mut(columns).enumerate().take(end) {
                let near = center.saturating_sub(WINDOW)..end.min(center + WINDOW + 1);
                for other in near.filter(|&other| other != center) {
                    weights[other] = 1.0 - (center.abs_diff(other) - 1) as f32 / WINDOW as f32;
                }
                let total: f32 = weights.iter().sum();
                weights[width..].fill(-total * NEGATIVES_PER_PAIR / NOISE as f32);
            }
        }
        Pairs {
            centers: TensorData::new(walks.iter().map(row).collect(), [count, width]),
            contexts: TensorData::new(contexts, [count, columns]),
            weights: TensorData::new(weights, [count, width, columns]),
        }
    }
}

impl Pairs {
    pub fn bytes(&self) -> usize {
        self.weights.as_bytes().len()
    }
}

/// A vector for each node, with Adagrad's sum of squared gradients for each vector.
struct Vectors {
    values: Tensor<2>,
    squares: Tensor<2>,
}

impl Vectors {
    fn new(values: Tensor<2>) -> Self {
        Self { squares: Tensor::full([values.dims()[0], 1], 1e-8, &values.device()), values }
    }

    /// A copy of some rows, to take a gradient for.
    fn rows(&self, nodes: &Tensor<2, Int>) -> Tensor<3> {
        let ([walks, width], [_, size]) = (nodes.dims(), self.values.dims());
        let rows = self.values.clone().select(0, nodes.clone().flatten(0, 1));
        rows.reshape([walks, width, size]).autodiff().require_grad()
    }

    /// Takes `self`, so that burn updates the tables in place.
    fn descend(self, nodes: Tensor<2, Int>, gradient: Tensor<3>, rate: f64) -> Self {
        let (nodes, gradient) = (nodes.flatten::<1>(0, 1), gradient.flatten::<2>(0, 1));
        let added = gradient.clone().square().mean_dim(1);
        let squares = self.squares.select_assign(0, nodes.clone(), added, Add);
        let scale = squares.clone().select(0, nodes.clone()).sqrt().recip() * -rate;
        Self { values: self.values.select_assign(0, nodes, gradient * scale, Add), squares }
    }
}

/// Each node's vector as a centre and as a context.
pub struct SkipGram {
    centers: Vectors,
    contexts: Vectors,
}

impl SkipGram {
    pub fn new(nodes: usize, size: usize, rng: &mut Rng, device: &Device) -> Result<Self> {
        let mut vectors = || -> Result<_> {
            let mut values = memory::try_zeroed(nodes * size)?;
            values.fill_with(|| (rng.random::<f32>() - 0.5) / size as f32);
            Ok(Vectors::new(Tensor::from_data(TensorData::new(values, [nodes, size]), device)))
        };
        Ok(Self { centers: vectors()?, contexts: vectors()? })
    }

    /// One step, and the loss before it, for each unit of weight.
    pub fn step(self, pairs: Pairs, rate: f64) -> (Self, f32) {
        let device = self.centers.values.device();
        let [centers, contexts] =
            [pairs.centers, pairs.contexts].map(|ids| Tensor::<2, Int>::from_data(ids, &device));
        let signed = Tensor::<3>::from_data(pairs.weights, &device);
        let (signs, weights) = (signed.clone().sign(), signed.abs());
        let total: f32 = weights.clone().sum().into_scalar();

        let (left, right) = (self.centers.rows(&centers), self.contexts.rows(&contexts));
        let scores = left.clone().matmul(right.clone().swap_dims(1, 2));
        let loss = -(log_sigmoid(scores * signs.autodiff()) * weights.autodiff()).sum();
        let gradients = loss.backward();
        let [left, right] = [left, right].map(|rows| rows.grad(&gradients).expect("it is tracked"));
        let next = Self {
            centers: self.centers.descend(centers, left, rate),
            contexts: self.contexts.descend(contexts, right, rate),
        };
        (next, loss.into_scalar::<f32>() / total.max(1.0))
    }

    /// A row for each node. Both of its vectors describe it, and their sum is less noisy than either.
    pub fn embeddings(self) -> Tensor<2> {
        self.centers.values + self.contexts.values
    }
}
