//! The collective operations, on MPI. This is the only code that knows it.

use std::sync::{Arc, Mutex, PoisonError};

use graphfeed_loader::Shard;
use mpi::{Threading, collective::SystemOperation, environment::Universe, traits::*};

use super::world::World;
use crate::{Error, Result, ensure};

/// MPI counts a message's values in 32 bits.
const MOST_VALUES: usize = 1 << 28;

/// The lock keeps calls from overlapping. It holds `None` once the ranks have parted.
struct Mpi(Mutex<Option<Universe>>);

pub(super) fn connect(shard: Shard) -> Result<Arc<dyn World>> {
    let once = || Error::Invalid("MPI starts only once, so a process can train only once".into());
    let (universe, threading) =
        mpi::initialize_with_threading(Threading::Serialized).ok_or_else(once)?;
    let (rank, size) = (universe.world().rank() as usize, universe.world().size() as usize);
    let world = Mpi(Mutex::new(Some(universe)));
    ensure!(threading >= Threading::Serialized, "this MPI was built without support for threads");
    ensure!(
        (rank, size) == (shard.rank(), shard.world_size()),
        "this should be rank {} of {}, but MPI knows it as rank {rank} of {size}: start it with the `mpirun` of the MPI that it was built with, or with `srun --mpi=pmix`",
        shard.rank(),
        shard.world_size()
    );
    Ok(Arc::new(world))
}

impl Mpi {
    fn with<T>(&self, call: impl FnOnce(&Universe) -> T) -> Result<T> {
        let universe = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let parted = || Error::Invalid("training has ended, and the ranks have parted".into());
        universe.as_ref().map(call).ok_or_else(parted)
    }

    fn sum<T: Equivalence + Clone>(&self, values: &mut [T]) -> Result<()> {
        self.with(|universe| {
            for sums in values.chunks_mut(MOST_VALUES) {
                let own = sums.to_vec();
                universe.world().all_reduce_into(&own[..], sums, SystemOperation::sum());
            }
        })
    }
}

impl World for Mpi {
    fn host(&self) -> Result<String> {
        self.with(|_| mpi::environment::processor_name().unwrap_or_default())
    }

    fn sum_f32(&self, values: &mut [f32]) -> Result<()> {
        self.sum(values)
    }

    fn sum_f64(&self, values: &mut [f64]) -> Result<()> {
        self.sum(values)
    }

    fn broadcast(&self, from: usize, bytes: &mut [u8]) -> Result<()> {
        self.with(|universe| {
            for piece in bytes.chunks_mut(MOST_VALUES) {
                universe.world().process_at_rank(from as i32).broadcast_into(piece);
            }
        })
    }

    fn leave(&self) {
        if let Some(universe) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            universe.world().barrier();
        }
    }
}

/// A rank that fails alone must not finalise MPI, which would wait for the others for ever. When it
/// exits without, the launcher ends the job.
impl Drop for Mpi {
    fn drop(&mut self) {
        std::mem::forget(self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take());
    }
}
