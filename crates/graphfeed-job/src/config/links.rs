use std::path::PathBuf;

use graphfeed_datasets::{EdgeTable, Parts};
use graphfeed_sample::NegativeDraw;
use serde::{Deserialize, Serialize};

use crate::{Result, ensure, error::within};

const MOST_NEGATIVES: usize = 10_000;

/// The values of `links.loss`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LinkLoss {
    /// Each pair is a link or not.
    Binary,
    /// Each link's destination is picked from among many of its batch's negatives.
    Ranking,
}

/// The values of `links.score`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TripleScoreKind {
    /// ComplEx, which tells a link from its reverse.
    Complex,
    /// DistMult, which does not.
    Distmult,
}

/// The `[links]` table, which counts when `train.task = "link"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LinksConfig {
    /// The relation to predict; unset, the only one that is not another's reverse.
    pub relation: Option<String>,
    /// Several relations to predict at once; with neither key, all those of a graph with one node type.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub relations: Vec<String>,
    /// How the links of several relations are scored.
    pub score: TripleScoreKind,
    /// What training on one relation minimises. Several are always ranked.
    pub loss: LinkLoss,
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
            relations: Vec::new(),
            score: TripleScoreKind::Complex,
            loss: LinkLoss::Binary,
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
        ensure!(
            self.relation.is_none() || self.relations.is_empty(),
            "set `links.relation` or `links.relations`, but not both"
        );
        within("links.negatives", self.negatives, 0..=MOST_NEGATIVES)?;
        within("links.eval_negatives", self.eval_negatives, 1..=MOST_NEGATIVES)?;
        within("links.eval_links", self.eval_links, 1..=u32::MAX as usize)?;
        self.hits.iter().try_for_each(|&k| within("links.hits", k, 1..=MOST_NEGATIVES))
    }
}
