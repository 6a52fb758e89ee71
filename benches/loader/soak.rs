//! Ten minutes of abandoned epochs, failing stages and rebuilt loaders, with features on disk.
//!
//! Memory, threads and descriptors must stay flat. It sleeps most of the time.

use std::{
    fs,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use graphfeed::{
    graph::random,
    loader::{self, disk, stages::Stage},
    prelude::*,
    sample::Subgraph,
};
use rand::RngExt;

const MINUTES: u64 = 10;
const FAILING_STEP: u64 = 5;
const PAUSE: Duration = Duration::from_millis(30);
const EPOCHS_PER_REBUILD: u64 = 50;
/// Memory moves by huge pages of 2 MiB, and threads come and go with a runtime's pool.
const SLACK: Usage = Usage { mib: 8.0, threads: 4, descriptors: 0 };

#[derive(Clone, Copy)]
struct Usage {
    mib: f64,
    threads: usize,
    descriptors: usize,
}

impl Usage {
    fn now() -> Result<Self> {
        let status = fs::read_to_string("/proc/self/status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kib: f64 =
            line.and_then(|line| line.split_whitespace().next()).context("no VmRSS")?.parse()?;
        let count = |folder| fs::read_dir(folder).map(Iterator::count);
        Ok(Self {
            mib: kib / 1024.0,
            threads: count("/proc/self/task")?,
            descriptors: count("/proc/self/fd")?,
        })
    }
}

fn build(dataset: &Dataset) -> Result<Loader> {
    let failing =
        Stage::blocking("failing", |context, (subgraph,): (Arc<Subgraph>,)| {
            match context.position.step {
                FAILING_STEP => Err("as planned".into()),
                _ => Ok((Arc::unwrap_or_clone(subgraph),)),
            }
        });
    let builder = Loader::builder(dataset, NeighborSampler::new([5, 3])).batch_size(16);
    Ok(builder.stages(|stages| _ = stages.insert_after("sample", failing)).build()?)
}

pub fn run() -> Result<()> {
    let dataset = disk::within(&Generator::default().generate(0)?, 2 << 20)?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    // The first lives throughout, and the second is rebuilt.
    let mut loaders = [build(&dataset)?, build(&dataset)?];
    let (mut rng, started) = (random::stream(0, "soak", &[]), Instant::now());
    let (mut epoch, mut batches, mut usages) = (0, 0, Vec::new());
    for minute in 1..=MINUTES {
        // A minute ends just before a rebuild, so that all are measured in the same state.
        while started.elapsed().as_secs() < 60 * minute || epoch % EPOCHS_PER_REBUILD != 0 {
            if epoch % EPOCHS_PER_REBUILD == 0 {
                loaders[1] = build(&dataset)?;
            }
            let (wanted, all) =
                (rng.random_range(0..10), loaders[rng.random_range(0..2)].epoch(epoch));
            let found: Vec<_> = match rng.random() {
                true => runtime.block_on(all.into_stream().take(wanted).collect()),
                false => all.take(wanted).collect(),
            };
            let is_right = |(step, batch): (u64, &loader::Result<Batch>)| match batch {
                Ok(batch) => (batch.position.epoch, batch.position.step) == (epoch, step),
                Err(error) => step == FAILING_STEP && error.to_string().contains("as planned"),
            };
            ensure!(
                found.len() == wanted && (0..).zip(&found).all(is_right),
                "epoch {epoch} is wrong"
            );
            (epoch, batches) = (epoch + 1, batches + wanted);
            thread::sleep(PAUSE);
        }
        let usage @ Usage { mib, threads, descriptors } = Usage::now()?;
        println!(
            "  minute {minute}: {epoch} epochs, {batches} batches; {mib:.1} MiB, {threads} threads, {descriptors} descriptors"
        );
        usages.push(usage);
    }
    let last = usages[usages.len() - 1];
    let early = || usages[..3].iter();
    ensure!(early().any(|then| last.mib <= then.mib + SLACK.mib), "memory grew");
    ensure!(early().any(|then| last.threads <= then.threads + SLACK.threads), "threads grew");
    ensure!(
        early().any(|then| last.descriptors <= then.descriptors + SLACK.descriptors),
        "descriptors grew"
    );
    Ok(())
}
