//! The part of a layer that is linear in the aggregate, and so may multiply before or after it aggregates.

use burn::Tensor;

use crate::{Activation, Adjacency, cpu::product_cost, ops};

/// A value summed along an edge takes about as long as this many multiplications in a dense product.
const EDGE_COST: f32 = 6.0;
/// Likewise a value that is written to memory and read back.
const COPY_COST: f32 = 24.0;

/// A layer's `[x, Ax] weight`, or its `Ax weight`; see [`GraphModel::linear_part`](crate::GraphModel::linear_part).
#[derive(Clone, Debug)]
pub struct LinearPart {
    pub(super) weight: Tensor<2>,
    pub(super) is_joined: bool,
}

impl LinearPart {
    /// The columns that it reads of `x`, and those that it gives.
    pub fn shape(&self) -> [usize; 2] {
        let [rows, outputs] = self.weight.dims();
        [rows / self.blocks(), outputs]
    }

    fn blocks(&self) -> usize {
        1 + usize::from(self.is_joined)
    }

    /// What each row of `x` adds to its own output, unless the layer has no such term, and beside
    /// that what it sends along its edges.
    pub fn multiply(&self, x: Tensor<2>) -> Tensor<2> {
        if product_cost(&x, 0).is_some() {
            return ops::products(x, self.weight.clone());
        }
        let weights = self.weight.clone().chunk(self.blocks(), 0);
        ops::dense(x, Tensor::cat(weights, 1), None, Activation::NONE)
    }

    /// `activation(self + bias)`, in the order that is less work.
    pub(super) fn forward(
        self,
        x: Tensor<2>,
        adjacency: &Adjacency,
        bias: Tensor<1>,
        activation: Activation,
    ) -> Tensor<2> {
        if adjacency.is_multiplied() {
            let sums = ops::aggregate(x.clone(), adjacency);
            let sums = if self.is_joined { adjacency.own_rows(x) + sums } else { sums };
            return ops::activate(sums, Some(bias), activation);
        }
        let (width, [inputs, outputs]) = (x.dims()[1], self.shape());
        if width == inputs && multiplies_first(&x, adjacency, (self.is_joined, outputs), activation)
        {
            return ops::combine(self.multiply(x), adjacency, self.is_joined, bias, activation);
        }
        let aggregate = if self.is_joined { ops::join } else { ops::aggregate };
        ops::dense(aggregate(x, adjacency), self.weight, Some(bias), activation)
    }
}

/// Whether `A (x W)` is less work than `(A x) W`, as when a layer narrows and keeps most rows, or
/// `x` has zeros that aggregating would fill in. On a GPU it would only add launches.
pub(super) fn multiplies_first(
    x: &Tensor<2>,
    adjacency: &Adjacency,
    (is_joined, outputs): (bool, usize),
    activation: Activation,
) -> bool {
    let (blocks, edges) = (1 + usize::from(is_joined), adjacency.edges());
    let skipping = product_cost(x, blocks * outputs).filter(|_| !adjacency.is_aggregated());
    let Some(skipping) = skipping else { return false };
    let [sources, destinations, edges, blocks, inputs, outputs] =
        [edges.source_rows(), edges.destinations(), edges.edges(), blocks, x.dims()[1], outputs]
            .map(|count| count as f32);
    // Of a step's three products, the first skips only the zeros of a node's own row. The other two
    // skip those that ReLU leaves in the gradient, which are about as many.
    let forward = if is_joined { (1.0 + skipping) / 2.0 } else { 1.0 };
    let skipping_after = (forward + 2.0 * if activation.relu { skipping } else { 1.0 }) / 3.0;
    let first = sources * blocks * (inputs * skipping + COPY_COST) * outputs
        + (edges * EDGE_COST + destinations * COPY_COST) * outputs;
    let after = destinations * blocks * inputs * (outputs * skipping_after + COPY_COST)
        + edges * EDGE_COST * inputs;
    skipping == 0.0 || first < after
}
