use std::sync::Arc;

use graphfeed_sample::{SaintDraw, SaintSampler, Sampler};
use serde::{Deserialize, Serialize};

use super::recipe::{Inputs, MOST_SEEDS, Recipe};
use crate::{Result, error::within};

/// The values of `sampler.draw`; see [`SaintDraw`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SaintKind {
    /// `roots` random walks.
    Walk,
    /// `budget` nodes.
    Node,
    /// `budget` edges.
    Edge,
}

/// The keys of GraphSAINT.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SaintConfig {
    /// What is drawn.
    pub draw: SaintKind,
    /// The walks in a batch.
    pub roots: usize,
    /// The steps of a walk.
    pub walk_length: usize,
    /// The nodes or edges drawn for a batch.
    pub budget: usize,
    /// The batches in an epoch.
    pub steps_per_epoch: usize,
}

impl Default for SaintConfig {
    fn default() -> Self {
        Self {
            draw: SaintKind::Walk,
            roots: 3000,
            walk_length: 2,
            budget: 6000,
            steps_per_epoch: 30,
        }
    }
}

impl Recipe for SaintConfig {
    fn check(&self) -> Result<()> {
        within("sampler.roots", self.roots, 1..=MOST_SEEDS)?;
        within("sampler.walk_length", self.walk_length, 0..=1000)?;
        within("sampler.budget", self.budget, 1..=MOST_SEEDS)?;
        within("sampler.steps_per_epoch", self.steps_per_epoch, 1..=100_000_000)
    }

    fn sampler(&self, &Inputs { dataset, seed, .. }: &Inputs) -> Result<Arc<dyn Sampler>> {
        let draw = match self.draw {
            SaintKind::Walk => SaintDraw::Walks { roots: self.roots, length: self.walk_length },
            SaintKind::Node => SaintDraw::Nodes(self.budget),
            SaintKind::Edge => SaintDraw::Edges(self.budget),
        };
        Ok(Arc::new(SaintSampler::new(dataset.graph(), draw, self.steps_per_epoch, seed)?))
    }

    fn copies_edges(&self) -> bool {
        true
    }

    fn idle_keys(&self) -> &'static [&'static str] {
        if self.draw == SaintKind::Walk { &["budget"] } else { &["roots", "walk_length"] }
    }
}
