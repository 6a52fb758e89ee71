//! What changes for a loader whose features are on disk.

use std::sync::Arc;

use graphfeed_graph::{Features, Graph};
use graphfeed_sample::Subgraph;
use tokio::sync::Semaphore;

use super::Budget;
use crate::{
    CacheUse, Input, InputKind, Result, builder::Options, error::panic_message, stages::Stage,
};

/// Those of a loader's features that are on disk.
pub(crate) struct DiskUse {
    features: Vec<Arc<dyn Features>>,
    /// Hits and misses at the last reset.
    earlier: (u64, u64),
}

impl DiskUse {
    pub fn of(graph: &Graph, options: &Options) -> Option<Self> {
        let name = (options.input != InputKind::None).then_some(&options.feature)?;
        let named = graph.node_sets().iter().filter_map(|set| set.features().find(name));
        let features: Vec<_> = named.filter(|found| found.paging().is_some()).cloned().collect();
        let mut usage = Self { features, earlier: (0, 0) };
        usage.reset();
        (!usage.features.is_empty()).then_some(usage)
    }

    pub fn window_bytes(&self) -> Option<usize> {
        Budget(self.features.iter().filter_map(|features| features.paging()?.budget).min()).window()
    }

    pub fn reset(&mut self) {
        self.earlier = self.totals();
    }

    pub fn summary(&self) -> CacheUse {
        let (hits, misses) = self.totals();
        let (hits, misses) = (hits - self.earlier.0, misses - self.earlier.1);
        CacheUse { hits, misses, hit_share: hits as f64 / (hits + misses).max(1) as f64 }
    }

    fn totals(&self) -> (u64, u64) {
        let counts = self.features.iter().filter_map(|features| features.paging());
        counts.fold((0, 0), |(hits, misses), more| (hits + more.hits, misses + more.misses))
    }
}

/// A stage that makes the input from features on disk, and holds no worker meanwhile.
///
/// Batches take turns. One batch's reads already fill the disk's queue, and each further one would
/// hold more rows in memory.
pub(crate) fn reading_stage(
    name: &str,
    input: impl Fn(&Subgraph) -> Result<Input> + Send + Sync + 'static,
) -> Stage {
    let (input, turns) = (Arc::new(input), Arc::new(Semaphore::new(1)));
    Stage::asynchronous(name, move |_, (subgraph,): (Arc<Subgraph>,)| {
        let (input, turns) = (input.clone(), turns.clone());
        async move {
            let turn = turns.acquire_owned().await?;
            let read = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                input(&subgraph)
            });
            match read.await {
                Ok(input) => Ok((input?,)),
                Err(failure) => Err(panic_message(failure.try_into_panic()?).into()),
            }
        }
    })
}
