use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

#[derive(Debug, Default)]
struct Flags {
    requested: AtomicBool,
    training: AtomicBool,
}

/// Stops a [`Trainer`](crate::Trainer) from another thread, such as a signal handler's.
#[derive(Clone, Debug, Default)]
pub struct Stopper(Arc<Flags>);

impl Stopper {
    /// Asks the trainer to save a checkpoint before its next step, and to return
    /// [`Error::Interrupted`](crate::Error::Interrupted).
    ///
    /// Returns whether that is worth waiting for: it is training, and had not been asked before.
    pub fn request(&self) -> bool {
        !self.0.requested.swap(true, Relaxed) && self.0.training.load(Relaxed)
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.0.requested.load(Relaxed)
    }

    pub(crate) fn set_training(&self, training: bool) {
        self.0.training.store(training, Relaxed);
    }
}
