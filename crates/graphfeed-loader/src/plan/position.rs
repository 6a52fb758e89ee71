use std::fmt;

use serde::{Deserialize, Serialize};

/// A place in a loader's stream. Both numbers count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The pass over the seeds.
    pub epoch: u64,
    /// The batch within that pass.
    pub step: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} of epoch {}", self.step, self.epoch)
    }
}
