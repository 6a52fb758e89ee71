use graphfeed_loader::{Shard, Window};
use serde::{Deserialize, Serialize};

use crate::{Result, error::within};

/// The `[loader]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LoaderConfig {
    /// Threads that make batches; unset, one a core. With 0, the caller's thread does.
    pub workers: Option<usize>,
    /// The most batches that are ready or under way; unset, two a worker.
    pub prefetch: Option<usize>,
    /// The most memory for the process, in MiB. If set, features are read from disk as needed.
    pub memory_mib: Option<usize>,
    /// Whether batches hold features, and not only topology.
    pub features: bool,
    /// Leaves out an epoch's last batch if it is not full.
    pub drop_last: bool,
    /// Which of `world_size` processes this is; unset, 0, or for training what the launcher says.
    pub rank: Option<usize>,
    /// The processes that share each epoch; unset, 1, or for training what the launcher says.
    pub world_size: Option<usize>,
}

impl Default for LoaderConfig {
    fn default() -> Self {
        Self {
            workers: None,
            prefetch: None,
            memory_mib: None,
            features: true,
            drop_last: false,
            rank: None,
            world_size: None,
        }
    }
}

impl LoaderConfig {
    /// The table as a [`Prefetcher`](graphfeed_loader::Prefetcher) takes it.
    pub fn window(&self) -> Window {
        Window::new(self.workers, self.prefetch)
    }

    /// The share of each epoch that `rank` and `world_size` name.
    pub fn shard(&self) -> Result<Shard> {
        Ok(Shard::new(self.rank.unwrap_or(0), self.world_size.unwrap_or(1))?)
    }

    pub(super) fn check(&self) -> Result<()> {
        within("loader.workers", self.workers, 0..=1024)?;
        within("loader.memory_mib", self.memory_mib, 1..=1 << 30)?;
        within("loader.prefetch", self.prefetch, 1..=65536)
    }
}
