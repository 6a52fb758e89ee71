//! burn's own training loop, when it accumulates gradients over a loader's batches.

use std::sync::Arc;

use burn::{
    Tensor,
    data::dataloader::DataLoader,
    module::{Module, Param},
    optim::SgdConfig,
    tensor::Device,
    train::{InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep},
};
use graphfeed::prelude::*;

/// Its gradient is the number of targets, so plain descent counts those that it is given.
#[derive(Module, Debug)]
struct Counter {
    count: Param<Tensor<1>>,
}

impl InferenceStep for Counter {
    type Input = GraphBatch;
    type Output = ();

    fn step(&self, _: GraphBatch) {}
}

impl TrainStep for Counter {
    type Input = GraphBatch;
    type Output = ();

    fn step(&self, batch: GraphBatch) -> TrainOutput<()> {
        let loss = self.count.val().mul_scalar(-(batch.targets().rows.len() as f32));
        TrainOutput::new(self, loss.backward(), ())
    }
}

/// Eight batches of one node, of which the fourth and the last two have no target.
fn loader(device: &Device) -> BurnLoader {
    let graph = GraphBuilder::plain(8, Edges::from_pairs([])).unwrap().build();
    let labels = Labels::single([0i64, 1, 0, -1, 1, 0, -1, -1]).unwrap();
    let loader = Loader::builder(
        &Dataset::new(graph).with_labels(labels).unwrap(),
        NeighborSampler::new([1]),
    );
    BurnLoader::new(loader.batch_size(1).shuffle(false).build().unwrap(), device)
}

#[test]
fn no_gradient_is_lost_when_an_epoch_ends_in_batches_without_targets() {
    let (device, folder) = (Device::flex().autodiff(), tempfile::tempdir().unwrap());
    let model = Counter { count: Init::new(0, &device).constant(1, 0.0) };
    let (train, val) = (loader(&device), loader(&Device::flex()));
    let result = SupervisedTraining::new(folder.path(), Arc::new(train), Arc::new(val))
        .grads_accumulation(3)
        .num_epochs(2)
        .launch(Learner::new(model, SgdConfig::new().init(), 1.0));
    assert!(result.error.is_none());
    assert_eq!(result.model.count.val().into_scalar::<f32>(), 10.0);
}

#[test]
fn each_devices_share_is_complete_at_its_last_batch_and_not_before() {
    for (start, end, batches) in [(0, 8, 5), (0, 4, 3), (3, 7, 2), (6, 8, 0)] {
        let share = loader(&Device::flex()).slice(start, end);
        let (mut epoch, mut complete) = (share.iter(), Vec::new());
        while epoch.next().is_some() {
            complete.push(epoch.progress().is_completed());
        }
        assert_eq!(complete, Vec::from_iter((1..=batches).map(|batch| batch == batches)));
    }
}
