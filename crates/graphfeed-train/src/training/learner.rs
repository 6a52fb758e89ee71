//! A model with its optimiser: batches in, steps taken.

use std::collections::HashMap;

use burn::{
    Tensor,
    module::{Module, ModuleMapper, Param, ParamId},
    optim::GradientsParams,
    tensor::{Bytes, Device},
};
use graphfeed_burn::gradients_by_rows;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{
    adam::ModuleAdam,
    feed::{DeviceBatch, Uploaded},
    gradients::GradientSum,
};
use crate::{
    Error, Ranks, Result, Task,
    config::TrainConfig,
    device::values_of,
    ensure,
    run::{
        LossSum,
        weights::{unreadable, with_weights},
    },
};

/// To read a loss is to wait for a GPU. So losses stay there until a checkpoint or the end of the
/// epoch needs them, or there are this many: CubeCL walks over them all for each small array.
const MOST_UNREAD_LOSSES: usize = 128;

const BETWEEN_STEPS: &str = "a step gives the model back";

pub(crate) struct Learner<M> {
    /// `None` only during a step, which must own it to change a table in place.
    model: Option<M>,
    pub device: Device,
    adam: ModuleAdam,
    row_updates: bool,
    /// That of the next step.
    pub learning_rate: f64,
    ranks: Ranks,
    /// On a CPU, the threads that compute.
    pool: Option<ThreadPool>,
    /// Unless each batch is a step of its own.
    gradients: Option<GradientSum>,
    losses: LossSum,
    unread: Vec<(Tensor<1>, usize)>,
}

impl<M: Module> Learner<M> {
    pub fn new(model: M, config: &TrainConfig, ranks: Ranks) -> Result<Self> {
        let device = model.devices().into_iter().next().filter(Device::is_autodiff);
        let needs = "a model to train needs parameters on a device with autodiff";
        let device = device.ok_or_else(|| Error::Invalid(needs.into()))?;
        let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
        let pool = (device == Device::flex()).then(|| pool.build()).transpose();
        Ok(Self {
            device,
            pool: pool
                .map_err(|cause| Error::Invalid(format!("no threads to train on: {cause}")))?,
            model: Some(model.map(&mut Renumber::default())),
            adam: ModuleAdam::new(config.weight_decay),
            row_updates: config.row_updates,
            learning_rate: config.learning_rate,
            gradients: (config.accumulate > 1 || !ranks.is_alone()).then(GradientSum::default),
            ranks,
            losses: LossSum::default(),
            unread: Vec::new(),
        })
    }

    pub fn model(&self) -> &M {
        self.model.as_ref().expect(BETWEEN_STEPS)
    }

    /// One optimiser step on these batches and the other ranks', each weighted by its targets.
    ///
    /// Without any target there is no step: momentum and weight decay would still move the weights.
    pub fn step(
        &mut self,
        task: &impl Task<M>,
        batches: impl Iterator<Item = Uploaded>,
    ) -> Result<()> {
        let mut mean = None;
        for batch in batches {
            let Some(DeviceBatch { batch, targets, position }) = batch? else { continue };
            let _span =
                tracing::debug_span!("consume", epoch = position.epoch, step = position.step)
                    .entered();
            // Gradients that are summed over batches or ranks must all have one shape.
            let by_rows = self.row_updates && self.gradients.is_none();
            let model = self.model.as_mut().expect(BETWEEN_STEPS);
            let (loss, gradients, rows) = within(&self.pool, move || -> Result<_> {
                if by_rows {
                    return gradients_by_rows(model, || task.loss(model, &batch));
                }
                let loss = task.loss(model, &batch)?;
                let gradients = GradientsParams::from_grads(loss.backward(), model);
                Ok((loss, gradients, Vec::new()))
            })?;
            ensure!(
                !gradients.is_empty() || !rows.is_empty(),
                "the loss depends on none of the model's parameters"
            );
            self.unread.push((loss.inner(), targets));
            match &mut self.gradients {
                Some(sum) => sum.add(self.model.as_ref().expect(BETWEEN_STEPS), gradients, targets),
                None => mean = Some((gradients, rows)),
            }
        }
        if let Some(sum) = &mut self.gradients {
            let (model, device) =
                (self.model.as_ref().expect(BETWEEN_STEPS), self.device.clone().inner());
            mean = sum.take_mean(model, &self.ranks, &device)?.map(|whole| (whole, Vec::new()));
        }
        // The all-reduce has waited for the device already, and a CPU is never waited for.
        let is_free = !self.ranks.is_alone() || self.pool.is_some();
        if is_free || self.unread.len() >= MOST_UNREAD_LOSSES {
            self.read_losses(&self.ranks.clone())?;
        }
        if let Some(gradients) = mean {
            let (adam, rate, model) = (&mut self.adam, self.learning_rate, self.model.take());
            self.model =
                within(&self.pool, move || model.map(|model| adam.step(rate, model, gradients)));
        }
        Ok(())
    }

    fn read_losses(&mut self, ranks: &Ranks) -> Result<()> {
        let (losses, counts): (Vec<_>, Vec<_>) = self.unread.drain(..).unzip();
        let losses = if losses.is_empty() { vec![] } else { values_of(Tensor::cat(losses, 0))? };
        // Added one by one, so that the sum does not depend on when it is read.
        let weighted = losses.into_iter().zip(&counts);
        let mut sums = [
            if ranks.is_first() { self.losses.sum } else { 0.0 },
            counts.iter().sum::<usize>() as f64,
        ];
        weighted.for_each(|(loss, &targets)| sums[0] += f64::from(loss) * targets as f64);
        ranks.sum_f64(&mut sums)?;
        self.losses = LossSum { sum: sums[0], targets: self.losses.targets + sums[1] as u64 };
        if self.losses.sum.is_finite() { Ok(()) } else { Err(Error::NotFinite("the loss")) }
    }

    /// The losses since they were last taken; an error if one is not finite.
    pub fn losses(&mut self) -> Result<LossSum> {
        // Only a lone rank has any left to read.
        self.read_losses(&Ranks::default())?;
        Ok(self.losses)
    }

    pub fn take_losses(&mut self) -> Result<LossSum> {
        self.losses()?;
        Ok(std::mem::take(&mut self.losses))
    }

    pub fn optimizer_bytes(&self) -> Result<Bytes> {
        self.adam.optimizer.into_bytes().map_err(unreadable)
    }

    pub fn restore(&mut self, weights: Vec<u8>, optimizer: Vec<u8>, losses: LossSum) -> Result<()> {
        let optimizer = self.adam.optimizer.clone().from_bytes(Bytes::from_bytes_vec(optimizer));
        self.adam.optimizer = optimizer.map_err(unreadable)?;
        (self.model, self.losses) = (Some(with_weights(self.model().clone(), weights)?), losses);
        Ok(())
    }
}

/// From outside its pool, each parallel kernel would wake a thread and then sleep until it ends.
fn within<T: Send>(pool: &Option<ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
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
