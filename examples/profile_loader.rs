//! Is my loader the bottleneck, and what do I change? Every loader keeps the statistics that tell.
//!
//!     cargo run --example profile_loader
//!
//! `graphfeed profile` prints the same for a config, and adds `--sweep` and `--trace`.

use std::{thread, time::Duration};

use graphfeed::prelude::*;

const BATCHES: usize = 100;

fn main() -> anyhow::Result<()> {
    let dataset = Generator::default().generate(0)?;
    let mut loader = Loader::builder(&dataset, NeighborSampler::new([15, 10, 5])).build()?;

    // A sleep stands in for the model: first one that takes no time, then a slow one.
    for step_time in [Duration::ZERO, Duration::from_millis(20)] {
        // The first batches fill the buffer pools and the window, so they are left out.
        loader.take(10).try_for_each(|batch| batch.map(|_| thread::sleep(step_time)))?;
        loader.reset_statistics();

        for batch in loader.take(BATCHES) {
            let _batch = batch?;
            thread::sleep(step_time);
        }
        println!("With a training step of {step_time:?}:\n\n{}\n", loader.statistics());
    }
    Ok(())
}
