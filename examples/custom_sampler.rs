//! A sampler written outside graphfeed: forest fire. It gets the same workers, order, norms and
//! checkpoints as the built-in ones.
//!
//!     cargo run --example custom_sampler [-- CONFIG] [--set KEY=VALUE]... [--resume] [--json]

use std::{collections::HashSet, process::ExitCode};

use graphfeed::{
    cli::{self, ExampleArgs},
    graph::random::Rng,
    prelude::*,
    sample::{self, Scratch, Seeds, Subgraph},
    train::{Gnn, NodeTask},
};
use rand::RngExt;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A fire starts at the seeds, and jumps each edge by chance. The batch is all that burnt.
#[derive(Debug)]
struct ForestFire {
    chance: f64,
    most_nodes: usize,
}

impl Sampler for ForestFire {
    // All randomness comes from `rng`, so the batches are the same for any number of workers.
    fn sample(
        &self,
        graph: &Graph,
        seeds: Seeds,
        rng: &mut Rng,
        scratch: &mut Scratch,
    ) -> sample::Result<Subgraph> {
        let (incoming, mut burnt) = (graph.plain()?.incoming(), seeds.nodes()?.to_vec());
        let (mut seen, mut next) = (HashSet::<_>::from_iter(burnt.clone()), 0);
        while next < burnt.len() && burnt.len() < self.most_nodes {
            let reached = incoming.neighbors(burnt[next]).iter().copied();
            burnt.extend(reached.filter(|&node| rng.random_bool(self.chance) && seen.insert(node)));
            next += 1;
        }
        let edges = scratch.induced_edges(graph, &burnt)?;
        Ok(Subgraph::induced(burnt, edges))
    }

    // A checkpoint is refused if this has changed.
    fn describe(&self) -> String {
        format!("{self:?}")
    }
}

fn main() -> ExitCode {
    cli::run(|| {
        let args = ExampleArgs::from_env();
        let config = args.config(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/graphsage.toml"))?;
        let (trainer, device) = (args.trainer(&config)?, config.train.device.open()?.autodiff());
        let job = trainer.job(config)?;
        let (task, model) = (NodeTask::new(job.dataset())?, Gnn::for_job(&job, &device)?);

        let fire = ForestFire { chance: 0.6, most_nodes: 5000 };
        let loader = Loader::builder(&job.training_set()?, fire).seed(job.config().seed);
        let loader = loader.shard(trainer.ranks().shard());
        let loader = model.configure(loader).build()?;
        args.print(&trainer.fit(&job, task, model, loader)?.1)
    })
}
