use std::path::PathBuf;

use graphfeed_datasets::{EdgeTable, Parts};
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
    /// The user's own validation links, laid out as the edges are unless they have keys of their own.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub val: Parts<EdgeTable>,
    /// The user's own test links, likewise.
    #[serde(skip_serializing_if = "Parts::is_empty")]
    pub test: Parts<EdgeTable>,
    /// Whether links with an end that training never saw are scored apart; unset, they are.
    pub unseen_apart: Option<bool>,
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
    /// Each K to report Hits@K, Recall@K and NDCG@K for.
    pub hits: Vec<usize>,
}

impl Default for LinksConfig {
    fn default() -> Self {
        Self {
            relation: None,
            mirrors: None,
            val: Parts::default(),
            test: Parts::default(),
            unseen_apart: None,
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
    /// The files of `val` and `test`.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.val.0.iter_mut().chain(&mut self.test.0).filter_map(|table| table.path.as_mut())
    }

    pub(super) fn check(&self) -> Result<()> {
        within("links.negatives", self.negatives, 0..=MOST_NEGATIVES)?;
        within("links.eval_negatives", self.eval_negatives, 1..=MOST_NEGATIVES)?;
        within("links.eval_links", self.eval_links, 1..=u32::MAX as usize)?;
        self.hits.iter().try_for_each(|&k| within("links.hits", k, 1..=MOST_NEGATIVES))
    }
}
