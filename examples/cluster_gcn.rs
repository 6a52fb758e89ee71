//! Trains Cluster-GCN: the graph is cut into small parts, and each batch joins a few of them.
//!
//!     cargo run --example cluster_gcn [-- CONFIG] [--set KEY=VALUE]... [--resume] [--json]

use std::process::ExitCode;

use graphfeed::{
    cli::{self, ExampleArgs},
    prelude::*,
    train::{Gnn, NodeTask},
};

// The system's allocator hands large tensors back after every step, which costs page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run(|| {
        let args = ExampleArgs::from_env();
        let config =
            args.config(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/cluster_gcn.toml"))?;
        let trainer = args.trainer(&config)?;
        let device = config.train.device.open()?.autodiff();

        // Read or generate the graph, with its features, labels and split.
        let job = trainer.job(config)?;
        let task = NodeTask::new(&job.evaluation_set()?)?;

        // The model is an ordinary burn module; custom_model.rs shows one of your own.
        let model = Gnn::for_job(&job, &device)?;

        // This partitions the graph, or finds the partition in the cache. The model then tells the
        // loader which edge weights it needs, and what the workers can compute ahead for it.
        let loader = model.configure(job.loader_for(&device)?).build()?;

        // Each epoch shuffles the parts, takes an Adam step a batch, and validates on the whole graph.
        let (_best_model, report) = trainer.fit(&job, task, model, loader)?;
        args.print(&report)
    })
}
