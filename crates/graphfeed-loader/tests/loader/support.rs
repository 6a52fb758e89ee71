use std::{
    panic,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use futures_util::StreamExt;
use graphfeed_graph::{Dataset, Edges, GraphBuilder, Labels};
use graphfeed_loader::{
    Batch, Batches, BoxError, Loader, LoaderBuilder, Position, Result,
    stages::{Stage, StageContext},
};
use graphfeed_sample::{NeighborSampler, Subgraph};
use ndarray::Array2;

/// Node `n` has the features `[n, 1]` and the class `n % 3`, so a wrong gather shows.
pub fn dataset(nodes: usize, edges: Edges) -> Dataset {
    let features = Array2::from_shape_fn((nodes, 2), |(node, column)| [node as f32, 1.0][column]);
    let graph = GraphBuilder::plain(nodes, edges).unwrap().features(features).unwrap().build();
    Dataset::new(graph)
        .with_labels(Labels::single((0..nodes as u32).map(|node| node % 3)).unwrap())
        .unwrap()
}

pub fn star(leaves: u32) -> Dataset {
    dataset(
        leaves as usize + 1,
        Edges::from_pairs((1..=leaves).map(|leaf| (0, leaf))).undirected(true),
    )
}

/// 11 steps an epoch on a star of 100 leaves.
pub fn star_loader() -> LoaderBuilder {
    Loader::builder(&star(100), NeighborSampler::new([3, 3])).batch_size(10)
}

pub fn all(batches: Batches) -> Vec<Batch> {
    batches.collect::<Result<_>>().unwrap()
}

/// The ways in which a stage can run and a consumer can read.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub workers: usize,
    pub async_stage: bool,
    pub stream: bool,
}

impl Mode {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..12).map(|bits| Self {
            workers: [0, 1, 3][bits / 4],
            async_stage: bits & 1 == 1,
            stream: bits & 2 == 2,
        })
    }

    /// A star loader that waits for as long as `hook` says after sampling, or fails as it does.
    pub fn loader(
        self,
        hook: impl Fn(Position) -> Result<Duration, BoxError> + Copy + Send + Sync + 'static,
    ) -> LoaderBuilder {
        let stage = if self.async_stage {
            Stage::asynchronous(
                "hook",
                move |context: StageContext, (subgraph,): (Arc<Subgraph>,)| async move {
                    let delay = hook(context.position)?;
                    if delay.is_zero() {
                        tokio::task::yield_now().await
                    } else {
                        tokio::time::sleep(delay).await
                    }
                    Ok((Arc::unwrap_or_clone(subgraph),))
                },
            )
        } else {
            Stage::blocking("hook", move |context, (subgraph,): (Arc<Subgraph>,)| {
                thread::sleep(hook(context.position)?);
                Ok((Arc::unwrap_or_clone(subgraph),))
            })
        };
        star_loader()
            .workers(self.workers)
            .stages(|stages| _ = stages.insert_after("sample", stage))
    }

    /// Call it inside a single-threaded runtime, where both ways of reading are most likely to stall.
    pub async fn read(self, batches: Batches<'_>, count: usize) -> Vec<Result<Batch>> {
        if self.stream {
            batches.into_stream().take(count).collect().await
        } else {
            batches.take(count).collect()
        }
    }
}

/// Runs `test` on a single-threaded runtime, and fails rather than hangs.
pub fn without_stalling(test: impl Future<Output = ()> + Send + 'static) {
    let (done, finished) = mpsc::channel::<()>();
    let runner = thread::spawn(move || {
        let _done = done;
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test);
    });
    assert_ne!(
        finished.recv_timeout(Duration::from_secs(300)),
        Err(mpsc::RecvTimeoutError::Timeout),
        "stalled"
    );
    runner.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, impl std::fmt::Display>, cause: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}
