//! How long a consumer that takes 5 ms a batch waits for an async source that takes 20 ms.

use std::{sync::Arc, thread, time::Duration};

use anyhow::Result;
use futures_util::StreamExt;
use graphfeed::{
    loader::{Input, stages::Stage},
    prelude::*,
    sample::{Matrix, Subgraph},
};

const SOURCE: Duration = Duration::from_millis(20);
const CONSUMER: Duration = Duration::from_millis(5);
const BATCHES: usize = 400;

pub fn run() -> Result<()> {
    let dataset = Generator::default().generate(0)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    for (reader, prefetch) in [("iterator", None), ("stream", None), ("iterator", Some(1))] {
        let table = dataset.features().expect("a generated graph has features").clone();
        let source = Stage::asynchronous("gather", move |_, (subgraph,): (Arc<Subgraph>,)| {
            let table = table.clone();
            async move {
                tokio::time::sleep(SOURCE).await;
                Ok((Input::Rows(vec![Matrix::gather(&*table, NodeId::rows(subgraph.nodes()))?]),))
            }
        });
        let mut builder = Loader::builder(&dataset, NeighborSampler::new([10, 5]))
            .batch_size(128)
            .stages(|stages| _ = stages.replace(source));
        if let Some(batches) = prefetch {
            builder = builder.prefetch(batches);
        }
        let mut loader = builder.build()?;
        let mut batches = loader.take(BATCHES);
        match reader {
            "iterator" => batches.try_for_each(|batch| batch.map(|_| thread::sleep(CONSUMER)))?,
            // The consumer blocks the only thread, as a training step would.
            _ => runtime.block_on(async {
                let mut batches = batches.into_stream();
                while let Some(batch) = batches.next().await {
                    batch?;
                    thread::sleep(CONSUMER);
                }
                anyhow::Ok(())
            })?,
        }
        let measured = loader.statistics();
        let (prefetch, waited) = (measured.prefetch, 100.0 * measured.wait_share);
        println!("  {reader}, prefetch {prefetch}: waited {waited:.1}%. {}", measured.bottleneck);
    }
    Ok(())
}
