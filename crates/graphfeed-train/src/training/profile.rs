use std::time::Duration;

use burn::{module::Module, tensor::Device};
use graphfeed_kernels::parallel_time;
use graphfeed_loader::Loader;

use super::{feed::Feed, learner::Learner};
use crate::{Job, Profile, Ranks, Result, Task};

/// As [`profile_loading`](crate::profile_loading), but the batches feed optimiser steps, as `job`'s
/// `[train]` table has them.
pub fn profile_training<M: Module>(
    loader: &mut Loader,
    time: Duration,
    task: &impl Task<M>,
    model: M,
    job: &Job,
) -> Result<Profile> {
    let config = &job.config().train;
    let mut learner = Learner::new(model, config, Ranks::default())?;
    let mut feed = Feed::new(loader, job, &learner.device)?;
    let mut parallel = Duration::ZERO;
    let mut profile = Profile::measure(time, |phase| {
        feed.loader.reset_statistics();
        let before = parallel_time();
        for () in phase.steps(config.accumulate) {
            learner.step(task, feed.take(config.accumulate))?;
        }
        // This waits for a GPU, so that its work is counted in the phase that asked for it.
        learner.losses()?;
        parallel = parallel_time() - before;
        Ok(feed.loader.statistics())
    })?;
    let in_steps = profile.statistics.seconds * (1.0 - profile.statistics.wait_share);
    let serial = (1.0 - parallel.as_secs_f64() / in_steps).clamp(0.0, 1.0);
    profile.serial_share = (learner.device == Device::flex()).then_some(serial);
    profile.precision = Some(config.actual_precision());
    Ok(profile)
}
