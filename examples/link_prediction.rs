//! Predicts missing links, starting from one CSV of edges.
//!
//!     cargo run --example link_prediction [-- CONFIG] [--set KEY=VALUE]... [--resume] [--json]
//!
//! Then `graphfeed predict --run runs/gcn --top 5 --out new.csv` lists each node's likeliest new links.

use std::process::ExitCode;

use graphfeed::{
    cli::{self, ExampleArgs},
    prelude::*,
    train::{Gnn, LinkTask},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run(|| {
        let args = ExampleArgs::from_env();
        let config =
            args.config(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/link_prediction.toml"))?;
        let (trainer, device) = (args.trainer(&config)?, config.train.device.open()?.autodiff());
        let job = trainer.job(config)?;
        job.require_direction()?;

        // The edges are split by pair, or by time if they have times. Each held-out link is ranked
        // against negatives that the seed fixes.
        let task = LinkTask::for_job(&job)?;

        // Any model whose outputs are embeddings will do: a link's score is their product.
        let model = Gnn::for_job(&job, &device)?;

        // A batch is some links with their negatives, and a neighbourhood that shows none of them.
        let loader = model.configure(job.loader_for(&device)?).build()?;
        args.print(&trainer.fit(&job, task, model, loader)?.1)
    })
}
