//! A model with its optimiser: one batch in, one step taken.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use burn::{
    Tensor,
    module::{Module, ModuleMapper, Param, ParamId},
    optim::{AdamConfig, GradientsParams, ModuleOptimizer, decay::WeightDecayConfig},
    store::ModuleRecord,
    tensor::{Bytes, Device},
};
use graphfeed_loader::Batch;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Task, config::TrainConfig, error::ensure};

/// PyTorch's, so that settings carry over. burn's own default is 1e-5.
const ADAM_EPSILON: f32 = 1e-8;
/// Losses are read back this seldom, so that no step waits for a device.
const READ_LOSSES_EVERY: Duration = Duration::from_millis(250);

/// The losses of an epoch so far, each weighted by its batch's targets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LossSum {
    sum: f64,
    targets: u64,
}

impl LossSum {
    pub fn mean(self) -> Option<f64> {
        (self.targets > 0).then(|| self.sum / self.targets as f64)
    }
}

pub(crate) struct Learner<M> {
    pub model: M,
    pub device: Device,
    optimizer: ModuleOptimizer,
    learning_rate: f64,
    losses: LossSum,
    unread: Vec<(Tensor<1>, usize)>,
    last_read: Instant,
}

impl<M: Module> Learner<M> {
    pub fn new(model: M, config: &TrainConfig) -> Result<Self> {
        let device = model.devices().into_iter().next().filter(Device::is_autodiff);
        let needs = "a model to train needs parameters on a device with autodiff";
        let device = device.ok_or_else(|| Error::Invalid(needs.into()))?;
        let decay = (config.weight_decay > 0.0)
            .then_some(WeightDecayConfig { penalty: config.weight_decay as f32 });
        Ok(Self {
            model: model.map(&mut Renumber::default()),
            device,
            optimizer: AdamConfig::new().with_epsilon(ADAM_EPSILON).with_weight_decay(decay).init(),
            learning_rate: config.learning_rate,
            losses: LossSum::default(),
            unread: Vec::new(),
            last_read: Instant::now(),
        })
    }

    /// A batch without targets takes no step: momentum and weight decay would still move the weights.
    pub fn step(&mut self, task: &impl Task<M>, batch: Batch) -> Result<()> {
        let targets = batch.targets.len();
        if targets == 0 {
            return Ok(());
        }
        let loss = task.loss(&self.model, batch, &self.device)?;
        let gradients = GradientsParams::from_grads(loss.backward(), &self.model);
        ensure!(!gradients.is_empty(), "the loss depends on none of the model's parameters");
        self.model = self.optimizer.step(self.learning_rate, self.model.clone(), gradients);
        self.unread.push((loss.inner(), targets));
        if self.last_read.elapsed() >= READ_LOSSES_EVERY {
            self.losses()?;
        }
        Ok(())
    }

    /// The losses since they were last taken; an error if one is not finite.
    pub fn losses(&mut self) -> Result<LossSum> {
        for (loss, targets) in self.unread.drain(..) {
            self.losses.sum += f64::from(loss.into_scalar::<f32>()) * targets as f64;
            self.losses.targets += targets as u64;
        }
        self.last_read = Instant::now();
        if self.losses.sum.is_finite() {
            Ok(self.losses)
        } else {
            Err(Error::NotFinite("the loss"))
        }
    }

    pub fn take_losses(&mut self) -> Result<LossSum> {
        self.losses()?;
        Ok(std::mem::take(&mut self.losses))
    }

    pub fn optimizer_bytes(&self) -> Result<Vec<u8>> {
        Ok(self.optimizer.into_bytes().map_err(unreadable)?.to_vec())
    }

    pub fn restored(self, weights: Vec<u8>, optimizer: Vec<u8>, losses: LossSum) -> Result<Self> {
        let optimizer = self.optimizer.from_bytes(Bytes::from_bytes_vec(optimizer));
        let model = with_weights(self.model, weights)?;
        Ok(Self { model, optimizer: optimizer.map_err(unreadable)?, losses, ..self })
    }
}

/// A model's weights in burn's own file format.
pub(crate) fn weights_of(model: &impl Module) -> Result<Vec<u8>> {
    Ok(model.clone().into_record().into_bytes().map_err(unreadable)?.to_vec())
}

pub(crate) fn with_weights<M: Module>(model: M, weights: Vec<u8>) -> Result<M> {
    let record = ModuleRecord::from_bytes(Bytes::from_bytes_vec(weights));
    record.and_then(|record| model.try_load_record(record)).map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the weights are damaged, or another model's: {cause}"))
}

/// burn draws parameter ids at random and saves them. Counted instead, equal runs give equal files.
#[derive(Default)]
struct Renumber(HashMap<ParamId, u64>);

impl ModuleMapper for Renumber {
    fn map_float<const D: usize>(&mut self, mut param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let next = self.0.len() as u64;
        param.id = ParamId::from(*self.0.entry(param.id).or_insert(next));
        param
    }
}
