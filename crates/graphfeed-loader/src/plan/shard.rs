//! One rank's share of each epoch.
//!
//! The ranks deal out the batches that a single process would get, in turn. So they need no talk,
//! and a step of all ranks is the same data as that many steps of one.

use crate::{Error, Position, Result};

/// Well above the largest clusters, and low enough that no step count overflows.
const MOST_RANKS: usize = 1 << 20;

/// Which of several processes a loader feeds.
///
/// Rank `r` of `n` gets batches `r`, `r + n` and so on of each epoch, with their
/// [positions](crate::Batch::position) unchanged. Where the batches run out, it gets one without
/// targets, so that all ranks take the same number of steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    rank: usize,
    world_size: usize,
}

impl Shard {
    /// Every batch, for a process that is alone.
    pub const WHOLE: Self = Self { rank: 0, world_size: 1 };

    /// Fails unless `rank`, counted from 0, is one of `world_size`.
    pub fn new(rank: usize, world_size: usize) -> Result<Self> {
        if !(1..=MOST_RANKS).contains(&world_size) {
            return Err(Error::Invalid(format!(
                "`world_size` is {world_size}, but must be from 1 to {MOST_RANKS}"
            )));
        }
        if rank >= world_size {
            return Err(Error::Invalid(format!(
                "`rank` is {rank}, but with a `world_size` of {world_size} it must be from 0 to {}",
                world_size - 1
            )));
        }
        Ok(Self { rank, world_size })
    }

    /// This process's number, from 0.
    pub fn rank(self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn world_size(self) -> usize {
        self.world_size
    }

    /// Each rank's steps in an epoch of `batches`.
    pub(crate) fn steps(self, batches: u64) -> u64 {
        batches.div_ceil(self.world_size as u64)
    }

    /// Where one of this rank's steps stands among those of all ranks.
    pub(crate) fn in_whole(self, own: Position) -> Position {
        Position { step: own.step * self.world_size as u64 + self.rank as u64, ..own }
    }
}
