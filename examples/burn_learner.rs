//! The loader as burn's `DataLoader`, under burn's own `SupervisedTraining`.
//!
//!     cargo run --example burn_learner

use std::sync::Arc;

use burn::{
    module::Module,
    optim::AdamConfig,
    tensor::Device,
    train::{
        ClassificationOutput, InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep,
        metric::{AccuracyMetric, LossMetric},
    },
};
use graphfeed::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Module, Debug)]
struct Net {
    hidden: Sage,
    output: Sage,
}

impl Net {
    fn classify(&self, batch: &GraphBatch) -> graphfeed::nn::Result<ClassificationOutput> {
        let activation = Activation::RELU.with_dropout(0.5, batch.noise(0));
        let x = self.hidden.forward(batch.input(), &batch.adjacency(0), activation);
        let logits = self.output.forward(x, &batch.adjacency(1), Activation::NONE);
        let loss = batch.loss(logits.clone())?;
        Ok(ClassificationOutput::new(loss, batch.target_rows(logits)?, batch.classes()?))
    }
}

impl InferenceStep for Net {
    type Input = GraphBatch;
    type Output = ClassificationOutput;

    fn step(&self, batch: GraphBatch) -> ClassificationOutput {
        self.classify(&batch).expect("the model fits the data")
    }
}

impl TrainStep for Net {
    type Input = GraphBatch;
    type Output = ClassificationOutput;

    fn step(&self, batch: GraphBatch) -> TrainOutput<ClassificationOutput> {
        let output = InferenceStep::step(self, batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

fn main() -> anyhow::Result<()> {
    let Generator { features, classes, .. } = Generator::default();
    let generated = DatasetConfig { generate: Some(Generator::default()), ..Default::default() };
    let dataset = load(&generated, 0)?.dataset;
    let device = Device::flex().autodiff();
    let init = &mut Init::new(0, &device);
    let model = Net { hidden: Sage::new(features, 64, init), output: Sage::new(64, classes, init) };

    // Each time that burn starts over, it gets the next epoch: other batches, other neighbours.
    let train = Loader::builder(&dataset, NeighborSampler::new([10, 10]));
    let val = Loader::builder(&dataset, NeighborSampler::new([-1, -1]));
    let train = BurnLoader::new(train.build()?, &device);
    let val = BurnLoader::new(val.nodes(dataset.splits().val.clone()).build()?, &device.inner());

    let logs = tempfile::tempdir()?;
    let result = SupervisedTraining::new(logs.path(), Arc::new(train), Arc::new(val))
        .metrics((AccuracyMetric::new(), LossMetric::new()))
        .num_epochs(5)
        .summary()
        .launch(Learner::new(model, AdamConfig::new().init(), 0.01));
    result.error.map_or(Ok(()), |error| Err(anyhow::anyhow!("{error}")))
}
