//! Neighbour batches from a cold page cache: features on disk against a plain memory map.
//!
//! It reads the store at `GRAPHFEED_BENCH_STORE`, or else writes one of 2 GB under `target`.

use std::{env, fs::File, path::Path, sync::Arc, time::Instant};

use anyhow::{Context, Result, ensure};
use graphfeed::{
    graph::{
        self, Features, random,
        store::{self, Precision, Store},
    },
    loader::disk,
    prelude::*,
};
use rustix::fs::{Advice, fadvise};

use crate::median;

const NODES: usize = 1_000_000;
const WIDTH: usize = 512;
const ROUNDS: usize = 3;

/// Rows that are computed, so that writing them takes no memory.
#[derive(Debug)]
struct Noise;

impl Features for Noise {
    fn rows(&self) -> usize {
        NODES
    }

    fn width(&self) -> usize {
        WIDTH
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> graph::Result<()> {
        let places = rows.iter().flat_map(|&row| (0..WIDTH as u64).map(move |at| (row.into(), at)));
        for (value, (row, column)) in out.iter_mut().zip(places) {
            *value = f32::from(random::value_at(row, column) as i16) / 32768.0;
        }
        Ok(())
    }
}

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let given = env::var_os("GRAPHFEED_BENCH_STORE");
    let folder = given.as_ref().map_or(scratch.path(), Path::new);
    if given.is_none() {
        let generator = Generator { nodes: NODES, features: 1, ..Generator::default() };
        let dataset = generator.generate(0)?.with_features(Arc::new(Noise))?;
        store::write(&dataset, folder, Precision::F32, Default::default())?;
    }
    for (seeds, batches) in [(256, 1), (256, 4), (256, 16), (1024, 1), (1024, 4)] {
        let (mut mapped, mut on_disk) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (map_rate, expected) = from_cold(folder, false, seeds, batches)?;
            let (disk_rate, found) = from_cold(folder, true, seeds, batches)?;
            ensure!(found == expected, "the two sources gave different batches");
            mapped.push(map_rate);
            on_disk.push(disk_rate);
        }
        let (mapped, on_disk) = (median(mapped), median(on_disk));
        println!(
            "  {seeds} seeds, first {batches}: {mapped:.2} batches/s mapped, {on_disk:.2} on disk, {:.1}x",
            on_disk / mapped
        );
    }
    Ok(())
}

/// Batches a second, and the last batch. The budget is a quarter of the features.
fn from_cold(folder: &Path, on_disk: bool, seeds: usize, batches: usize) -> Result<(f64, Batch)> {
    let mut dataset = Store::read(folder)?.dataset().clone();
    if on_disk {
        let features = dataset.features().context("the store has no features")?;
        dataset = disk::within(&dataset, features.rows() * features.width())?;
    }
    let mut loader =
        Loader::builder(&dataset, NeighborSampler::new([10, 5])).batch_size(seeds).build()?;
    fadvise(File::open(folder.join(store::FILE_NAME))?, 0, None, Advice::DontNeed)?;
    let started = Instant::now();
    let last = loader.take(batches).try_fold(None, |_, batch| batch.map(Some))?;
    Ok((batches as f64 / started.elapsed().as_secs_f64(), last.context("there was no batch")?))
}
