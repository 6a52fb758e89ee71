use std::{
    fmt,
    num::NonZero,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder, prelude::*};

use super::cache::RowCache;
use crate::{
    Error, Features, NodeId, Paging, Result, RowFile, Storage, check_gather,
    features::{
        budget::Budget,
        file::{Request, read_only_what_is_asked},
    },
};

/// How many rows one thread has on the disk's queue at a time.
const ROWS_PER_TASK: usize = 512;

/// Threads that may sleep on the disk, which those of the global pool, shared with the model, must not.
static READERS: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    // Only on Linux can one thread start many reads.
    let threads = if cfg!(target_os = "linux") { cores.clamp(4, 16) } else { 16 };
    let name = |index| format!("graphfeed-read-{index}");
    ThreadPoolBuilder::new().num_threads(threads).thread_name(name).build()
});

/// Features that are read from a file when they are asked for.
pub(super) struct DiskFeatures {
    file: RowFile,
    rows: usize,
    budget: Budget,
    pub order: Option<Storage<NodeId>>,
    /// Where each row is in the file, unless that is its number; `u32::MAX` if it is not there.
    pub places: Option<Vec<u32>>,
    pub cache: Option<RowCache>,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl DiskFeatures {
    pub fn new(file: RowFile, rows: usize, budget: Budget) -> Self {
        read_only_what_is_asked(&file.file);
        let (hits, misses) = Default::default();
        Self { file, rows, budget, places: None, order: None, cache: None, hits, misses }
    }

    fn fill(&self, requests: &mut [Request], buffer: &mut Vec<u64>) -> Result<()> {
        let asked = requests.len();
        let missed = match &self.cache {
            Some(cache) => cache.serve(requests),
            None => requests,
        };
        self.hits.fetch_add((asked - missed.len()) as u64, Relaxed);
        self.misses.fetch_add(missed.len() as u64, Relaxed);
        self.file.read(missed, buffer)?;
        self.cache.iter().for_each(|cache| cache.offer(missed));
        Ok(())
    }
}

impl Features for DiskFeatures {
    fn rows(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.file.width
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        let place = |&row: &u32| self.places.as_ref().map_or(row, |places| places[row as usize]);
        let mut requests: Vec<_> =
            rows.iter().map(place).zip(out.chunks_exact_mut(self.width())).collect();
        if let Some(index) = requests.iter().position(|&(place, _)| place == u32::MAX) {
            return Err(Error::Invalid(format!("row {} was never written", rows[index])));
        }
        let readers = READERS.as_ref().map_err(|cause| {
            Error::Invalid(format!("could not start the threads that read features: {cause}"))
        })?;
        readers.install(|| {
            requests.par_sort_unstable_by_key(|&(place, _)| place);
            let tasks = requests.par_chunks_mut(ROWS_PER_TASK);
            tasks.try_for_each_init(Vec::new, |buffer, task| self.fill(task, buffer))
        })
    }

    fn paging(&self) -> Option<Paging> {
        let (hits, misses) = (self.hits.load(Relaxed), self.misses.load(Relaxed));
        Some(Paging { budget: self.budget, hits, misses, order: self.order.clone() })
    }
}

impl fmt::Debug for DiskFeatures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("DiskFeatures");
        fields.field("file", &self.file).field("rows", &self.rows).finish_non_exhaustive()
    }
}
