use graphfeed_sample::NegativeDraw;
use serde::{Deserialize, Serialize};

use crate::{Result, error::within};

const MOST_NEGATIVES: usize = 10_000;

/// The `[links]` table, which counts when `train.task = "link"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LinksConfig {
    /// The relation to predict; unset, the only one that is not another's reverse.
    pub relation: Option<String>,
    /// The other relations that repeat it; unset, they are found by their edges.
    pub mirrors: Option<Vec<String>>,
    /// The negatives of each training link.
    pub negatives: usize,
    /// How they are drawn.
    pub draw: NegativeDraw,
    /// The negatives that each held-out link is ranked against; unset, 100, or 20 with times.
    pub eval_negatives: Option<usize>,
    /// How they are drawn.
    pub eval_draw: NegativeDraw,
    /// The most links of each held-out side that are scored.
    pub eval_links: usize,
    /// Each K to report Hits@K for.
    pub hits: Vec<usize>,
}

impl Default for LinksConfig {
    fn default() -> Self {
        Self {
            relation: None,
            mirrors: None,
            negatives: 1,
            draw: NegativeDraw::Uniform,
            eval_negatives: None,
            eval_draw: NegativeDraw::Uniform,
            eval_links: 50_000,
            hits: vec![1, 10],
        }
    }
}

impl LinksConfig {
    pub(super) fn check(&self) -> Result<()> {
        within("links.negatives", self.negatives, 0..=MOST_NEGATIVES)?;
        within("links.eval_negatives", self.eval_negatives, 1..=MOST_NEGATIVES)?;
        within("links.eval_links", self.eval_links, 1..=u32::MAX as usize)?;
        self.hits.iter().try_for_each(|&k| within("links.hits", k, 1..=MOST_NEGATIVES))
    }
}
