//! Trains GraphSAGE: each batch is some seed nodes with a sample of their neighbourhoods.
//!
//!     cargo run --example graphsage [-- CONFIG] [--set KEY=VALUE]... [--resume] [--json]
//!
//! Only the config differs from cluster_gcn.rs, which spells out the steps of `train`. Try
//! `--set sampler.kind=labor` or `--set model.kind=gat`.

use std::process::ExitCode;

use graphfeed::{
    cli::{self, ExampleArgs},
    train::train,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run(|| {
        let args = ExampleArgs::from_env();
        let config = args.config(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/graphsage.toml"))?;
        let trainer = args.trainer(&config)?;
        args.print(&train(&trainer.job(config)?, trainer)?)
    })
}
