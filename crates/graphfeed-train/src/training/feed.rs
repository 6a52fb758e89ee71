//! A loader's batches as tensors. For a GPU, a thread uploads the next while this one computes.

use std::{
    sync::mpsc::{Receiver, Sender, channel},
    thread::{self, JoinHandle},
};

use burn::tensor::Device;
use graphfeed_burn::{GraphBatch, Uploader};
use graphfeed_loader::{
    Batch, Error as LoaderError, Loader, LoaderState, Position, TargetLabels, Targets,
};

use crate::{Error, Job, Result};

/// A batch on the device.
pub(crate) struct DeviceBatch {
    pub batch: GraphBatch,
    pub targets: usize,
    pub position: Position,
}

/// `None` stands for a batch without targets.
pub(crate) type Uploaded = Result<Option<DeviceBatch>>;

/// An endless stream.
pub(crate) struct Feed<'a> {
    pub loader: &'a mut Loader,
    route: Route,
    class_weights: Option<Vec<f32>>,
}

enum Route {
    Direct(Box<Uploader>),
    Ahead(UploadThread),
}

struct UploadThread {
    /// `None` tells the thread to stop.
    batches: Sender<Option<Result<Batch>>>,
    uploaded: Receiver<Uploaded>,
    /// Where the loader stood before the batch that the thread now has.
    under_way: Option<LoaderState>,
    thread: Option<JoinHandle<()>>,
}

impl<'a> Feed<'a> {
    pub fn new(loader: &'a mut Loader, job: &Job, device: &Device) -> Result<Self> {
        let keeper = job.resident_set().and_then(|set| Uploader::keeping_features(set, device));
        let mut uploader = keeper.unwrap_or_else(|| Uploader::new(device));
        let class_weights = job.class_weights()?;
        if *device == Device::flex() {
            return Ok(Self { loader, class_weights, route: Route::Direct(Box::new(uploader)) });
        }
        let ((batches, inbox), (outbox, uploaded)) = (channel(), channel());
        let work = move || {
            for batch in inbox.iter().map_while(|batch| batch) {
                // If nobody listens any more, the next message says to stop.
                let _ = outbox.send(upload(&mut uploader, batch));
            }
        };
        let thread = thread::Builder::new().name("graphfeed-upload".into()).spawn(work);
        let thread = Some(thread.map_err(LoaderError::Thread)?);
        let ahead = UploadThread { batches, uploaded, under_way: None, thread };
        Ok(Self { loader, class_weights, route: Route::Ahead(ahead) })
    }

    /// Records what has been handed out, not what has been uploaded.
    pub fn state(&self) -> LoaderState {
        match &self.route {
            Route::Ahead(UploadThread { under_way: Some(state), .. }) => *state,
            _ => self.loader.state(),
        }
    }

    /// The next `count` batches.
    pub fn take(&mut self, count: usize) -> impl Iterator<Item = Uploaded> {
        (0..count).map(|_| match (&mut self.route, self.class_weights.as_deref()) {
            (Route::Direct(uploader), weights) => upload(uploader, next_of(self.loader, weights)),
            (Route::Ahead(thread), weights) => thread.next(self.loader, weights),
        })
    }
}

/// The classes are weighted here, so that it holds for any loader and any task.
fn next_of(loader: &mut Loader, class_weights: Option<&[f32]>) -> Result<Batch> {
    let mut batch = loader.take(1).next().expect("a loader is endless")?;
    if let (Some(by_class), Targets::Nodes(targets) | Targets::Graphs(targets)) =
        (class_weights, &mut batch.targets)
        && let TargetLabels::Classes(classes) = &targets.labels
    {
        let weights = targets.weights.iter_mut().zip(classes.iter());
        weights.for_each(|(weight, &class)| *weight *= by_class[class as usize]);
    }
    Ok(batch)
}

fn upload(uploader: &mut Uploader, batch: Result<Batch>) -> Uploaded {
    let batch = batch?;
    let (targets, position) = (batch.targets.len(), batch.position);
    if targets == 0 {
        return Ok(None);
    }
    Ok(Some(DeviceBatch { batch: uploader.upload(batch)?, targets, position }))
}

impl UploadThread {
    fn next(&mut self, loader: &mut Loader, class_weights: Option<&[f32]>) -> Uploaded {
        for _ in 0..if self.under_way.is_some() { 1 } else { 2 } {
            self.under_way = Some(loader.state());
            // If the thread has panicked, receiving fails too.
            let _ = self.batches.send(Some(next_of(loader, class_weights)));
        }
        let failed = |_| Error::Invalid("a batch could not be put on the GPU".into());
        self.uploaded.recv().map_err(failed)?
    }
}

impl Drop for UploadThread {
    fn drop(&mut self) {
        let _ = self.batches.send(None);
        self.thread.take().map(JoinHandle::join);
    }
}
