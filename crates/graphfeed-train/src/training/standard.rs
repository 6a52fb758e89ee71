//! The model, task and loader that a config describes, put together.

use std::time::Duration;

use graphfeed_burn::GraphModel;
use graphfeed_loader::Loader;

use crate::{
    Gnn, Job, LinkTask, NodeTask, Profile, RegressionTask, Report, Result, Task, Trainer,
    TripleTask, config::TaskKind, profile_training,
};

fn assemble(job: &Job) -> Result<(Box<dyn Task<Gnn>>, Gnn, Loader)> {
    let task: Box<dyn Task<Gnn>> = match job.config().train.task {
        TaskKind::Node | TaskKind::Graph => Box::new(NodeTask::for_job(job)?),
        TaskKind::Regression | TaskKind::GraphRegression => Box::new(RegressionTask::for_job(job)?),
        TaskKind::Link if job.held_out_links()?.triples.is_some() => {
            Box::new(TripleTask::for_job(job)?)
        }
        TaskKind::Link => Box::new(LinkTask::for_job(job)?),
        task => unreachable!("each kind of task is made here, but not {task:?}"),
    };
    let device = job.config().train.device.open()?.autodiff();
    let model = Gnn::for_job(job, &device)?;
    let loader = model.configure(job.loader_for(&device)?).build()?;
    Ok((task, model, loader))
}

/// Trains as `graphfeed train` does.
pub fn train(job: &Job, trainer: Trainer) -> Result<Report> {
    // Asked before a partition is waited for.
    job.require_direction()?;
    let (task, model, loader) = assemble(job)?;
    let (_, report) = trainer.fit(job, task, model, loader)?;
    job.warn_if_over_budget();
    Ok(report)
}

/// Times training steps as `graphfeed profile --train` does.
pub fn profile_job(job: &Job, time: Duration) -> Result<Profile> {
    let (task, model, mut loader) = assemble(job)?;
    profile_training(&mut loader, time, &task, model, job)
}
