use std::{
    ops::Range,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use burn::{
    data::{
        dataloader::{DataLoader, DataLoaderIterator, Progress},
        dataset::DatasetError,
    },
    tensor::Device,
};
use graphfeed_loader::{Batch, Loader, Position};

use crate::GraphBatch;

/// A [`Loader`] as burn's [`DataLoader`], whose items are whole batches.
///
/// Each call of `iter` is the next epoch. Batches without a target are passed over, so that they
/// take no optimiser step.
pub struct BurnLoader {
    loader: Arc<Mutex<Loader>>,
    device: Device,
    steps: Range<usize>,
    next_epoch: AtomicU64,
}

impl BurnLoader {
    /// Starts at the epoch that `loader` stands in; [seek](Loader::seek) first to resume a run.
    pub fn new(loader: Loader, device: &Device) -> Self {
        let (steps, next_epoch) = (0..loader.steps_per_epoch(), loader.position().epoch.into());
        Self { loader: Arc::new(Mutex::new(loader)), device: device.clone(), steps, next_epoch }
    }

    fn with(&self, device: &Device, steps: Range<usize>) -> Arc<dyn DataLoader<GraphBatch>> {
        let next_epoch = self.next_epoch.load(Relaxed).into();
        Arc::new(Self { loader: self.loader.clone(), device: device.clone(), steps, next_epoch })
    }
}

impl DataLoader<GraphBatch> for BurnLoader {
    fn iter<'a>(&'a self) -> Box<dyn DataLoaderIterator<GraphBatch> + 'a> {
        Box::new(Epoch {
            source: self,
            epoch: self.next_epoch.fetch_add(1, Relaxed),
            left: self.steps.clone(),
            ahead: None,
        })
    }

    fn num_items(&self) -> usize {
        self.steps.len()
    }

    fn to_device(&self, device: &Device) -> Arc<dyn DataLoader<GraphBatch>> {
        self.with(device, self.steps.clone())
    }

    fn slice(&self, start: usize, end: usize) -> Arc<dyn DataLoader<GraphBatch>> {
        let step = |index: usize| self.steps.start + index.min(self.steps.len());
        self.with(&self.device, step(start)..step(end))
    }
}

struct Epoch<'a> {
    source: &'a BurnLoader,
    epoch: u64,
    left: Range<usize>,
    /// The next batch with targets. burn applies the gradients that it has accumulated only if the
    /// progress is complete at the last batch, so that one must be known to be the last.
    ahead: Option<crate::Result<Batch>>,
}

impl Epoch<'_> {
    fn fetch(&mut self) -> Option<crate::Result<Batch>> {
        let mut loader = self.source.loader.lock().unwrap_or_else(PoisonError::into_inner);
        self.left.find_map(|step| {
            loader.seek(Position { epoch: self.epoch, step: step as u64 });
            loader.take(1).find(|batch| !batch.as_ref().is_ok_and(|batch| batch.targets.is_empty()))
        })
    }
}

impl Iterator for Epoch<'_> {
    type Item = Result<GraphBatch, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.ahead.take().or_else(|| self.fetch())?;
        self.ahead = self.fetch();
        Some(
            batch
                .and_then(|batch| GraphBatch::new(batch, &self.source.device))
                .map_err(DatasetError::new),
        )
    }
}

impl DataLoaderIterator<GraphBatch> for Epoch<'_> {
    fn progress(&self) -> Progress {
        let total = self.source.steps.len();
        let left = self.left.len() + usize::from(self.ahead.is_some());
        Progress::new(total - left, total, Some("batches".into()))
    }
}
