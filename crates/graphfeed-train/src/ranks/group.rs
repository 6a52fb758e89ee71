use std::{fs, num::NonZero, sync::Arc, thread};

use bytemuck::Pod;
use graphfeed_graph::{NodeId, Storage, random};
use graphfeed_job::Peers;
use graphfeed_loader::Shard;
use graphfeed_partition::Partition;
use graphfeed_sample::{Matrix, View};
use std::slice::Chunks;

#[cfg(feature = "mpi")]
use super::mpi::connect;
use super::{Launch, launcher::Doubt, world::World};
use crate::{Error, Result, config::LoaderConfig};

/// A rank computes this many rows between two exchanges, which bounds the memory that they take.
const ROWS_PER_ROUND: usize = 1 << 16;
/// Few enough that they are still in the cache when they are visited.
const ROWS_PER_MESSAGE: usize = 1024;

/// Takes some nodes with a row for each.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&[NodeId], View) -> Result<()>;

#[cfg(not(feature = "mpi"))]
fn connect(shard: Shard) -> Result<Arc<dyn World>> {
    Err(Error::Invalid(format!(
        "this is one of {} ranks, but graphfeed was built without MPI, so each would fit a model to its own shard: build with `--features mpi`, or set `loader.world_size = 1` to have each process train alone on all the data",
        shard.world_size()
    )))
}

/// The processes that train one model together, as one of them sees them. By default it is alone.
#[derive(Clone)]
pub struct Ranks {
    shard: Shard,
    world: Option<Arc<dyn World>>,
    cores: Option<usize>,
}

impl Default for Ranks {
    fn default() -> Self {
        Self { shard: Shard::WHOLE, world: None, cores: None }
    }
}

impl Ranks {
    /// Meets the other ranks, if the config or else the launcher says that there are any.
    pub(crate) fn join(config: &LoaderConfig) -> Result<Self> {
        let Launch { shard: launched, doubt, .. } = Launch::from_env()?;
        match doubt.filter(|_| config.world_size.is_none()) {
            Some(Doubt::InShell(tasks)) => tracing::warn!(
                "a shell or a batch script started this process, so it trains alone, and not as one of Slurm's {tasks} tasks; start ranks with `srun` or `mpirun`"
            ),
            Some(Doubt::BareRank(name)) => {
                return Err(Error::Invalid(format!(
                    "{name} makes this one of several ranks, but the launcher does not say of how many: set `loader.rank` and `loader.world_size`, or `loader.world_size = 1` to have each process train alone"
                )));
            }
            None => {}
        }
        let size = config.world_size.unwrap_or(launched.world_size());
        let rank = config.rank.unwrap_or(if size > 1 { launched.rank() } else { 0 });
        let shard = Shard::new(rank, size)?;
        if size == 1 {
            if launched != shard {
                tracing::warn!(
                    "`loader.world_size` is 1, so each process trains a model of its own"
                );
            }
            return Ok(Self::default());
        }
        let mut ranks = Self { shard, world: Some(connect(shard)?), cores: None };
        ranks.cores = Some(ranks.divide_cores()?);
        Ok(ranks)
    }

    /// Ranks that may run on the same cores of one host each take an equal number of them.
    fn divide_cores(&self) -> Result<usize> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let allowed = status.lines().find(|line| line.starts_with("Cpus_allowed:"));
        let host = self.world.as_ref().map(|world| world.host()).transpose()?;
        let sharers = self.count_alike(&format!("{host:?} {allowed:?}"))?;
        let cores = (thread::available_parallelism().map_or(1, NonZero::get) / sharers).max(1);
        if std::env::var_os("RAYON_NUM_THREADS").is_none() {
            // This fails only if the program has set up the pool itself.
            let _ = rayon::ThreadPoolBuilder::new().num_threads(cores).build_global();
        }
        if self.is_first() {
            tracing::info!("{} ranks; cores for this one: {cores}", self.shard.world_size());
        }
        Ok(cores)
    }

    /// This process's rank, and the number of them.
    pub fn shard(&self) -> Shard {
        self.shard
    }

    /// Whether this is rank 0, which alone writes the run.
    pub fn is_first(&self) -> bool {
        self.shard.rank() == 0
    }

    pub(crate) fn is_alone(&self) -> bool {
        self.world.is_none()
    }

    /// Replaces each value by its sum over the ranks.
    pub(crate) fn sum_f32(&self, values: &mut [f32]) -> Result<()> {
        self.world.as_ref().map_or(Ok(()), |world| world.sum_f32(values))
    }

    pub(crate) fn sum_f64(&self, values: &mut [f64]) -> Result<()> {
        self.world.as_ref().map_or(Ok(()), |world| world.sum_f64(values))
    }

    /// Whether `holds` is true on any rank.
    pub(crate) fn any(&self, holds: bool) -> Result<bool> {
        let mut count = [f64::from(holds)];
        self.sum_f64(&mut count)?;
        Ok(count[0] > 0.0)
    }

    /// The number of ranks, this one included, that pass the same `text`.
    pub(crate) fn count_alike(&self, text: &str) -> Result<usize> {
        let own = (random::digest(text.as_bytes()) >> 11) as f64;
        let mut all = vec![0.0; self.shard.world_size()];
        all[self.shard.rank()] = own;
        self.sum_f64(&mut all)?;
        Ok(all.iter().filter(|&&digest| digest == own).count())
    }

    /// Calls `make` on rank 0 alone, and gives every rank its result.
    pub(crate) fn once<T: Pod>(&self, make: impl FnOnce() -> Result<Vec<T>>) -> Result<Vec<T>> {
        let mut values = if self.is_first() { make()? } else { Vec::new() };
        if let Some(world) = &self.world {
            let mut len = values.len() as u64;
            world.broadcast(0, bytemuck::bytes_of_mut(&mut len))?;
            values.resize(len as usize, T::zeroed());
            world.broadcast(0, bytemuck::cast_slice_mut(&mut values))?;
        }
        Ok(values)
    }

    /// Has each rank `compute` the rows of its share of `nodes`, and `visit` those of all, in order.
    pub(crate) fn divide_rows(
        &self,
        nodes: &Storage<NodeId>,
        compute: impl Fn(Storage<NodeId>, Visit) -> Result<()>,
        visit: Visit,
    ) -> Result<()> {
        let Some(world) = &self.world else { return compute(nodes.clone(), visit) };
        for shares in self.rounds(nodes) {
            let mut own = match shares.clone().nth(self.shard.rank()) {
                Some(share) => rows_of(share, &compute)?,
                None => Matrix::default(),
            };
            let width = self.once(|| Ok(vec![own.shape()[1]]))?[0];
            let mut received = Matrix::stale(ROWS_PER_MESSAGE, width);
            for (rank, share) in shares.enumerate() {
                for (index, nodes) in share.chunks(ROWS_PER_MESSAGE).enumerate() {
                    let rows = match rank == self.shard.rank() {
                        true => &mut own.values_mut()[index * ROWS_PER_MESSAGE * width..],
                        false => received.values_mut(),
                    };
                    let rows = &mut rows[..nodes.len() * width];
                    world.broadcast(rank, bytemuck::cast_slice_mut(rows))?;
                    visit(nodes, View::new(rows, nodes.len(), width, width))?;
                }
            }
        }
        Ok(())
    }

    /// For each round of [`divide_rows`](Self::divide_rows), the ranks' shares.
    fn rounds<'a>(&self, nodes: &'a [NodeId]) -> impl Iterator<Item = Chunks<'a, NodeId>> {
        let ranks = self.shard.world_size();
        nodes
            .chunks(ROWS_PER_ROUND * ranks)
            .map(move |round| round.chunks(round.len().div_ceil(ranks)))
    }

    /// Those of `nodes` that [`divide_rows`](Self::divide_rows) has this rank compute.
    pub(crate) fn own_rows(&self, nodes: &Storage<NodeId>) -> Storage<NodeId> {
        if self.world.is_none() {
            return nodes.clone();
        }
        let own = self.rounds(nodes).filter_map(|mut shares| shares.nth(self.shard.rank()));
        own.flatten().copied().collect()
    }

    /// Waits for the others, and leaves. Without this, the launcher takes an exit for a crash.
    pub(crate) fn leave(&self) {
        self.world.iter().for_each(|world| world.leave());
    }
}

impl Peers for Ranks {
    fn shard(&self) -> Shard {
        self.shard
    }

    fn cores(&self) -> Option<usize> {
        self.cores
    }

    fn share(&self, find: &dyn Fn() -> Result<Partition>) -> Result<Partition> {
        if self.is_alone() {
            return find();
        }
        let parts = self.once(|| Ok(find()?.assignment().to_vec()))?;
        Ok(Partition::from_assignment(parts.into_iter().map(i64::from))?)
    }
}

/// Collects what `compute` gives for `nodes`, in a pooled buffer.
fn rows_of(
    nodes: &[NodeId],
    compute: impl Fn(Storage<NodeId>, Visit) -> Result<()>,
) -> Result<Matrix> {
    let (mut matrix, mut filled) = (None, 0);
    compute(nodes.to_vec().into(), &mut |_, rows| {
        let matrix = matrix.get_or_insert_with(|| Matrix::stale(nodes.len(), rows.width()));
        for row in (0..rows.rows()).map(|row| rows.row(row)) {
            matrix.values_mut()[filled..][..row.len()].copy_from_slice(row);
            filled += row.len();
        }
        Ok(())
    })?;
    Ok(matrix.unwrap_or_default())
}
