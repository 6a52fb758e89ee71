//! Classifies the nodes of a typed graph: papers with features, and authors without any.
//!
//!     cargo run --example hetero [-- CONFIG] [--set KEY=VALUE]... [--resume] [--json]
//!
//! The steps are those of a plain graph. Try `--set sampler.relation_fanouts={} --set
//! sampler.kind=cluster` for cluster batches.

use std::process::ExitCode;

use graphfeed::{
    cli::{self, ExampleArgs},
    prelude::*,
    train::{Gnn, NodeTask},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run(|| {
        let args = ExampleArgs::from_env();
        let config = args.config(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/hetero.toml"))?;
        let (trainer, device) = (args.trainer(&config)?, config.train.device.open()?.autodiff());

        // The tables are joined by id, and `sampler.reverse` lets messages flow both ways.
        let job = trainer.job(config)?;
        let graph = job.dataset().graph();
        for relation in graph.relations() {
            let [from, to] =
                [relation.source(), relation.destination()].map(|of| graph.node_set(of).name());
            eprintln!("{from} -{}-> {to}: {} edges", relation.name(), relation.incoming().edges());
        }

        // Each layer has weights for each relation, and nodes without features get learned rows.
        let model = Gnn::for_job(&job, &device)?;
        let loader = model.configure(job.loader_for(&device)?).build()?;

        // Validation goes layer by layer over the whole typed graph, with every neighbour counted.
        let task = NodeTask::for_job(&job)?;
        args.print(&trainer.fit(&job, task, model, loader)?.1)
    })
}
