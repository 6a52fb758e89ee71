//! Scores embeddings as the DeepWalk and node2vec papers do.
//!
//! One logistic regression for each class is fitted on the training nodes. A test node with k
//! classes is then given the k with the highest scores.

use burn::{
    Tensor,
    tensor::{Int, TensorData, activation::sigmoid},
};
use graphfeed::graph::{LabelValues, Labels, NodeId};
use serde::Serialize;

const STEPS: usize = 500;
const MOMENTUM: f64 = 0.97;

#[derive(Serialize)]
pub struct Scores {
    pub macro_f1: f64,
    pub micro_f1: f64,
}

fn has(labels: &Labels, node: NodeId, class: usize) -> bool {
    match labels.values() {
        LabelValues::Single(classes) => classes[node.index()] as usize == class,
        LabelValues::Multi { flags, .. } => flags[node.index() * labels.classes() + class] == 1,
    }
}

/// Minimises the summed log loss plus half the weights' squares, as LIBLINEAR does by default.
fn fit(x: Tensor<2>, y: Tensor<2>) -> Tensor<2> {
    let mut weights = Tensor::zeros([x.dims()[1], y.dims()[1]], &x.device());
    let mut velocity = weights.clone();
    // The Gram matrix's norm bounds the loss's curvature, so this step is never too long.
    let norm: f32 = x.clone().transpose().matmul(x.clone()).square().sum().sqrt().into_scalar();
    let rate = (norm / 4.0 + 1.0).recip();
    for _ in 0..STEPS {
        let ahead = weights.clone() + velocity.clone() * MOMENTUM;
        let errors = sigmoid(x.clone().matmul(ahead.clone())) - y.clone();
        velocity = velocity * MOMENTUM - (x.clone().transpose().matmul(errors) + ahead) * rate;
        weights = weights + velocity.clone();
    }
    weights
}

/// Neither `train` nor `test` may be empty.
pub fn score(embeddings: Tensor<2>, labels: &Labels, train: &[NodeId], test: &[NodeId]) -> Scores {
    let (classes, device) = (labels.classes(), embeddings.device());
    let inputs = |nodes: &[NodeId]| {
        let rows = TensorData::new(NodeId::rows(nodes).to_vec(), [nodes.len()]);
        let rows = embeddings.clone().select(0, Tensor::<1, Int>::from_data(rows, &device));
        Tensor::cat(vec![rows, Tensor::ones([nodes.len(), 1], &device)], 1)
    };
    let flags = |&node| (0..classes).map(move |class| f32::from(has(labels, node, class)));
    let y = TensorData::new(train.iter().flat_map(flags).collect(), [train.len(), classes]);
    let weights = fit(inputs(train), Tensor::from_data(y, &device));
    let logits: Vec<f32> = inputs(test).matmul(weights).into_data().iter().collect();

    // For each class: the right predictions, and the predictions plus the true cases.
    let (mut right, mut named) = (vec![0.0; classes], vec![0.0; classes]);
    for (&node, logits) in test.iter().zip(logits.chunks(classes)) {
        let mut ranked = Vec::from_iter(0..classes);
        ranked.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        for (truth, guess) in (0..classes).filter(|&class| has(labels, node, class)).zip(ranked) {
            right[guess] += f64::from(has(labels, node, guess));
            named[guess] += 1.0;
            named[truth] += 1.0;
        }
    }
    let f1 = |right: f64, named: f64| 2.0 * right / named.max(1.0);
    Scores {
        macro_f1: right.iter().zip(&named).map(|(&r, &n)| f1(r, n)).sum::<f64>() / classes as f64,
        micro_f1: f1(right.iter().sum(), named.iter().sum()),
    }
}
