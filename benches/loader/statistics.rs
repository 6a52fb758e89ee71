//! What keeping statistics costs. One loader makes the same batches with and without, in turns.

use std::time::Instant;

use anyhow::Result;
use graphfeed::{loader::LoaderBuilder, prelude::*};

use crate::median;

const ROUNDS: usize = 101;

pub fn run() -> Result<()> {
    let dataset = Generator { nodes: 50_000, ..Generator::default() }.generate(0)?;
    let neighbors =
        |fanouts: &[i32]| Loader::builder(&dataset, NeighborSampler::new(fanouts.to_vec()));
    let parts = partition(dataset.graph(), &PartitionOptions::default())?;
    let clusters = Loader::builder(&dataset, ClusterSampler::new(dataset.graph(), parts)?);
    compare("1 seed, fan-out 1", neighbors(&[1]).batch_size(1), 2000)?;
    compare("32 parts", clusters.batch_size(32), 50)?;
    compare("1024 seeds, fan-outs 15, 10, 5", neighbors(&[15, 10, 5]), 5)
}

/// Without workers, so that all of the cost is in the time taken.
fn compare(name: &str, builder: LoaderBuilder, batches: usize) -> Result<()> {
    let mut loader = builder.workers(0).prefetch(1).build()?;
    let (mut without, mut extra) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let mut micros = [0.0; 2];
        for keep in [round % 2 == 0, round % 2 == 1] {
            loader.keep_statistics(keep);
            loader.seek(Default::default());
            let started = Instant::now();
            loader.take(batches).try_for_each(|batch| batch.map(drop))?;
            micros[usize::from(keep)] = started.elapsed().as_secs_f64() * 1e6 / batches as f64;
        }
        without.push(micros[0]);
        extra.push(micros[1] - micros[0]);
    }
    let (without, extra) = (median(without), median(extra));
    let share = 100.0 * extra / without;
    println!(
        "  {name}: {without:.1} µs a batch, and {extra:+.2} µs ({share:+.2}%) with statistics"
    );
    Ok(())
}
