//! Your own burn module, in your own training loop. Nothing here uses graphfeed's trainer.
//!
//!     cargo run --example custom_model [-- DATA]

use burn::{
    Tensor,
    module::Module,
    nn::{Linear, LinearConfig},
    optim::{AdamConfig, GradientsParams},
    tensor::{Device, activation::relu},
};
use graphfeed::{nn::ops, prelude::*};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Two layers, each of which joins a node's row with its neighbours' mean and maximum.
#[derive(Module, Debug)]
struct PoolingNet {
    hidden: Linear,
    output: Linear,
}

impl PoolingNet {
    fn new(features: usize, classes: usize, device: &Device) -> Self {
        Self {
            hidden: LinearConfig::new(3 * features, 64).init(device),
            output: LinearConfig::new(3 * 64, classes).init(device),
        }
    }

    fn forward(&self, batch: &GraphBatch) -> Tensor<2> {
        let pool = |x: Tensor<2>, edges: Adjacency| {
            let (mean, max) = (ops::mean(x.clone(), &edges), ops::max(x.clone(), &edges));
            Tensor::cat(vec![edges.own_rows(x), mean, max], 1)
        };
        let x = relu(self.hidden.forward(pool(batch.input(), batch.adjacency(0))));
        self.output.forward(pool(x, batch.adjacency(1)))
    }
}

fn main() -> anyhow::Result<()> {
    let generated = DatasetConfig { generate: Some(Generator::default()), ..Default::default() };
    let source = std::env::args().nth(1).map_or(generated, DatasetConfig::at);
    let dataset = load(&source, 0)?.dataset;
    let (Some(features), Some(labels)) = (dataset.features(), dataset.labels()) else {
        anyhow::bail!("this example needs features and labels");
    };
    let device = Device::flex().autodiff();
    device.seed(0);
    let mut model = PoolingNet::new(features.width(), labels.classes(), &device);
    let mut optimizer = AdamConfig::new().init();

    // From the graph to tensors.
    let sampler = NeighborSampler::new([10, 10]);
    let mut loader = Loader::builder(&dataset, sampler).batch_size(256).build()?;
    for epoch in 0..10 {
        let mut total = 0.0;
        for batch in loader.epoch(epoch) {
            let batch = GraphBatch::new(batch?, &device)?;
            let loss = batch.loss(model.forward(&batch))?;
            let gradients = GradientsParams::from_grads(loss.backward(), &model);
            model = optimizer.step(0.01, model, gradients);
            total += loss.into_scalar::<f32>();
        }
        println!("epoch {}: loss {:.4}", epoch + 1, total / loader.steps_per_epoch() as f32);
    }

    // With every neighbour kept, the score is exact.
    let (model, device) = (model.valid(), device.inner());
    let tests = Loader::builder(&dataset, NeighborSampler::new([-1, -1]));
    let (mut right, mut count) = (0, 0);
    for batch in tests.nodes(dataset.splits().test.clone()).build()?.epoch(0) {
        let batch = GraphBatch::new(batch?, &device)?;
        let predicted = batch.target_rows(model.forward(&batch))?.argmax(1).squeeze_dim(1);
        right += predicted.equal(batch.classes()?).int().sum().into_scalar::<i32>();
        count += batch.targets().rows.len();
    }
    println!("test accuracy: {:.4}", f64::from(right) / count as f64);
    Ok(())
}
