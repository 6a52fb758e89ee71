use std::time::Duration;

use burn::module::Module;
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
    Profile::measure(time, |phase| {
        feed.loader.reset_statistics();
        for () in phase.steps(config.accumulate) {
            learner.step(task, feed.take(config.accumulate))?;
        }
        // This waits for a GPU, so that its work is counted in the phase that asked for it.
        learner.losses()?;
        Ok(feed.loader.statistics())
    })
}
