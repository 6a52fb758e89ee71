//! Two stages of your own: edge dropout on the workers, and features from an async service.
//!
//!     cargo run --example custom_stage

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use graphfeed::{
    graph::Features,
    loader::{BoxError, Input, stages::Stage},
    prelude::*,
    sample::{Matrix, Subgraph},
};
use rand::RngExt;

/// Stands in for a client of a database or a feature server.
struct FeatureService {
    table: Arc<dyn Features>,
}

impl FeatureService {
    async fn fetch(&self, nodes: &[NodeId]) -> Result<Matrix, BoxError> {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok(Matrix::gather(&*self.table, NodeId::rows(nodes))?)
    }
}

/// The stage's own random stream makes the batches the same for any number of workers.
fn edge_dropout(share: f64) -> Stage {
    Stage::blocking("edge_dropout", move |mut context, (subgraph,): (Arc<Subgraph>,)| {
        let mut subgraph = Arc::unwrap_or_clone(subgraph);
        for edges in subgraph.edges_mut() {
            edges.retain(|_, _| !context.rng.random_bool(share));
        }
        Ok((subgraph,))
    })
}

/// It holds no worker while it waits, so the requests of many batches are in flight together.
fn remote_features(service: Arc<FeatureService>) -> Stage {
    Stage::asynchronous("gather", move |_, (subgraph,): (Arc<Subgraph>,)| {
        let service = service.clone();
        async move { Ok((Input::Rows(vec![service.fetch(subgraph.nodes()).await?]),)) }
    })
}

fn main() -> anyhow::Result<()> {
    let dataset = Generator::default().generate(0)?;
    let table = dataset.features().expect("a generated graph has features").clone();
    let service = Arc::new(FeatureService { table });

    let mut loader = Loader::builder(&dataset, NeighborSampler::new([10, 5]))
        .batch_size(128)
        .stages(|stages| {
            // Before `normalize`, so that the weights count only the edges that are left.
            stages.insert_after("sample", edge_dropout(0.2));
            // It takes the place, and the inputs, of the standard stage of the same name.
            stages.replace(remote_features(service));
        })
        .build()?;
    println!("{}", loader.topology());

    // As a stream, the async stage runs on this runtime. A plain `for` loop needs none.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    runtime.block_on(async {
        let mut batches = loader.epoch(0).into_stream();
        while let Some(batch) = batches.next().await {
            let _batch = batch?;
            // A training step would go here.
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        anyhow::Ok(())
    })?;
    println!("{}", loader.statistics());
    Ok(())
}
