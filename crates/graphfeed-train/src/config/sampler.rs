use std::collections::BTreeMap;

use graphfeed_graph::Graph;
use graphfeed_sample::{NeighborSampler, SaintDraw};
use serde::{Deserialize, Serialize};

use super::{model::MOST_LAYERS, within};
use crate::{Error, Result, error::ensure};

const MOST_SEEDS: usize = u32::MAX as usize;

/// The values of `sampler.kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SamplerKind {
    /// A few parts of a partition, as in Cluster-GCN.
    Cluster,
    /// Neighbours by layer, as in GraphSAGE.
    Neighbor,
    /// Neighbours by layer, with shared random numbers (LABOR-0).
    Labor,
    /// GraphSAINT's weighted subgraphs.
    Saint,
    /// The nodes that short walks visit most, as in PinSAGE.
    Pinsage,
}

impl SamplerKind {
    /// Whether it draws a hop for each layer, and so needs fan-outs.
    pub fn has_hops(self) -> bool {
        !matches!(self, Self::Cluster | Self::Saint)
    }
}

/// The values of `sampler.norm`; see [`Norm`](graphfeed_sample::Norm).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NormKind {
    /// 1 / in-degree.
    Mean,
    /// GCN's.
    Symmetric,
    /// The Cluster-GCN paper's.
    Diagonal,
    /// Each edge counts 1.
    None,
}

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

/// The `[sampler]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SamplerConfig {
    /// See [`kind`](Self::kind()).
    pub kind: Option<SamplerKind>,
    /// Trains on the training nodes' subgraph alone.
    pub inductive: bool,
    /// Cluster: the parts in a batch.
    pub parts_per_batch: usize,
    /// See [`Config::fanouts`](super::Config::fanouts). -1 takes all neighbours.
    pub fanouts: Option<Vec<i32>>,
    /// Neighbour, LABOR: fan-outs for single relations, in place of `fanouts`.
    pub relation_fanouts: BTreeMap<String, Vec<i32>>,
    /// Adds a `rev_` relation for each relation that leads one way only.
    pub reverse: bool,
    /// Neighbour, with times: takes the latest edges instead of drawing.
    pub recent: bool,
    /// With times: the relations without any, which every query time may see.
    pub timeless: Vec<String>,
    /// Neighbour, LABOR, PinSAGE: the seeds in a batch; unset, 1024, but at most a quarter of the
    /// training links if they have no times.
    pub batch_size: Option<usize>,
    /// Neighbour: draws with replacement.
    pub replace: bool,
    /// Neighbour, PinSAGE: draws in proportion to the edge weights.
    pub weighted: bool,
    /// GraphSAINT: what is drawn.
    pub draw: SaintKind,
    /// GraphSAINT: the walks in a batch.
    pub roots: usize,
    /// GraphSAINT: the steps of a walk.
    pub walk_length: usize,
    /// GraphSAINT: the nodes or edges drawn for a batch.
    pub budget: usize,
    /// GraphSAINT: the batches in an epoch.
    pub steps_per_epoch: usize,
    /// PinSAGE: the chance that a walk returns to its node after each step.
    pub restart: f64,
    /// PinSAGE: the steps taken for each node.
    pub visits: usize,
    /// PinSAGE: each step is two edges, so that on a bipartite graph it stays on one side.
    pub two_hops: bool,
    /// See [`Config::norm`](super::Config::norm).
    pub norm: Option<NormKind>,
    /// The diagonal norm's weight on a node's own features.
    pub lambda: f64,
}

impl Default for SamplerConfig {
    fn default() -> Self {
        Self {
            kind: None,
            inductive: false,
            parts_per_batch: 20,
            fanouts: None,
            relation_fanouts: BTreeMap::new(),
            reverse: false,
            recent: false,
            timeless: Vec::new(),
            batch_size: None,
            replace: false,
            weighted: false,
            draw: SaintKind::Walk,
            roots: 3000,
            walk_length: 2,
            budget: 6000,
            steps_per_epoch: 30,
            restart: 0.5,
            visits: 100,
            two_hops: false,
            norm: None,
            lambda: 1.0,
        }
    }
}

impl SamplerConfig {
    /// The sampler's kind: neighbour sampling if fan-outs are given, else clusters.
    pub fn kind(&self) -> SamplerKind {
        let has_hops = self.fanouts.is_some() || !self.relation_fanouts.is_empty() || self.recent;
        self.kind.unwrap_or(if has_hops { SamplerKind::Neighbor } else { SamplerKind::Cluster })
    }

    /// The neighbour or LABOR sampler for `graph`, whose seeds have query times if `timed`.
    pub(crate) fn neighbors(
        &self,
        fanouts: Vec<i32>,
        graph: &Graph,
        timed: bool,
    ) -> Result<NeighborSampler> {
        let mut sampler = match self.kind() {
            SamplerKind::Labor => NeighborSampler::labor(fanouts),
            _ if self.recent => NeighborSampler::most_recent(fanouts),
            _ if self.replace => NeighborSampler::with_replacement(fanouts),
            _ => NeighborSampler::new(fanouts),
        };
        for (relation, fanouts) in &self.relation_fanouts {
            sampler = sampler.with_fanouts(relation, fanouts.iter().copied());
        }
        sampler = self.timeless.iter().fold(sampler, |sampler, name| sampler.with_timeless(name));
        sampler
            .check(graph, timed)
            .map_err(|cause| Error::Invalid(format!("`sampler`: {cause}")))?;
        Ok(if self.weighted { sampler.by_weight(graph)? } else { sampler })
    }

    /// The keys that were changed from their defaults, but mean nothing to this kind of sampler.
    pub(crate) fn unused_keys(&self) -> impl Iterator<Item = &'static str> {
        let (kind, usual) = (self.kind(), Self::default());
        let [is_cluster, is_saint, is_pinsage] =
            [SamplerKind::Cluster, SamplerKind::Saint, SamplerKind::Pinsage].map(|k| k == kind);
        let by_walk = is_saint && self.draw == SaintKind::Walk;
        [
            ("parts_per_batch", self.parts_per_batch != usual.parts_per_batch, is_cluster),
            ("fanouts", self.fanouts.is_some(), kind.has_hops()),
            ("batch_size", self.batch_size.is_some(), kind.has_hops()),
            ("draw", self.draw != usual.draw, is_saint),
            ("roots", self.roots != usual.roots, by_walk),
            ("walk_length", self.walk_length != usual.walk_length, by_walk),
            ("budget", self.budget != usual.budget, is_saint && !by_walk),
            ("steps_per_epoch", self.steps_per_epoch != usual.steps_per_epoch, is_saint),
            ("restart", self.restart != usual.restart, is_pinsage),
            ("visits", self.visits != usual.visits, is_pinsage),
            ("two_hops", self.two_hops, is_pinsage),
        ]
        .into_iter()
        .filter_map(|(key, is_set, is_used)| (is_set && !is_used).then_some(key))
    }

    pub(crate) fn saint_draw(&self) -> SaintDraw {
        match self.draw {
            SaintKind::Walk => SaintDraw::Walks { roots: self.roots, length: self.walk_length },
            SaintKind::Node => SaintDraw::Nodes(self.budget),
            SaintKind::Edge => SaintDraw::Edges(self.budget),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        within("sampler.parts_per_batch", self.parts_per_batch, 1..=MOST_SEEDS)?;
        within("sampler.batch_size", self.batch_size, 1..=MOST_SEEDS)?;
        within("sampler.roots", self.roots, 1..=MOST_SEEDS)?;
        within("sampler.walk_length", self.walk_length, 0..=1000)?;
        within("sampler.budget", self.budget, 1..=MOST_SEEDS)?;
        within("sampler.steps_per_epoch", self.steps_per_epoch, 1..=100_000_000)?;
        within("sampler.restart", self.restart, 0.0..=1.0)?;
        within("sampler.visits", self.visits, 1..=100_000)?;
        within("sampler.lambda", self.lambda, 0.0..=1e6)?;
        let own = self
            .relation_fanouts
            .iter()
            .map(|(name, own)| (format!("relation_fanouts.{name}"), own));
        for (key, fanouts) in self.fanouts.iter().map(|all| ("fanouts".into(), all)).chain(own) {
            ensure!(
                (1..=MOST_LAYERS).contains(&fanouts.len()) && fanouts.iter().all(|&n| n >= -1),
                "`sampler.{key}` is {fanouts:?}, but must have 1 to {MOST_LAYERS} entries, each a count or -1 for all"
            );
        }
        ensure!(
            matches!(self.kind(), SamplerKind::Neighbor | SamplerKind::Labor)
                || self.relation_fanouts.is_empty(),
            "`sampler.relation_fanouts` needs `sampler.kind = \"neighbor\"` or `\"labor\"`"
        );
        ensure!(
            !self.recent || self.kind() == SamplerKind::Neighbor && !self.replace && !self.weighted,
            "`sampler.recent` needs `sampler.kind = \"neighbor\"`, without `replace` or `weighted`"
        );
        ensure!(
            self.kind() == SamplerKind::Neighbor || !self.replace,
            "`sampler.replace` needs `sampler.kind = \"neighbor\"`"
        );
        ensure!(
            matches!(self.kind(), SamplerKind::Neighbor | SamplerKind::Pinsage) || !self.weighted,
            "`sampler.weighted` needs `sampler.kind = \"neighbor\"` or `\"pinsage\"`"
        );
        Ok(())
    }
}
