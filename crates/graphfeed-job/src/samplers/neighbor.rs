use std::{collections::BTreeMap, sync::Arc};

use graphfeed_sample::{NeighborSampler, Sampler};
use serde::{Deserialize, Serialize};

use super::recipe::{Inputs, MOST_SEEDS, Recipe, check_fanouts};
use crate::{Error, Result, ensure, error::within};

/// The keys of LABOR, which neighbour sampling has too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HopConfig {
    /// See [`Config::fanouts`](crate::Config::fanouts). -1 takes all neighbours.
    pub fanouts: Option<Vec<i32>>,
    /// Fan-outs for single relations, in place of `fanouts`.
    pub relation_fanouts: BTreeMap<String, Vec<i32>>,
    /// With times: the relations without any, which every query time may see.
    pub timeless: Vec<String>,
    /// The seeds in a batch; unset, 1024, but at most a quarter of the training links if they have
    /// no times.
    pub batch_size: Option<usize>,
}

/// The keys of neighbour sampling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct NeighborConfig {
    /// The fan-outs and the batch's size.
    #[serde(flatten)]
    pub hops: HopConfig,
    /// With times: takes the latest edges instead of drawing.
    pub recent: bool,
    /// Draws with replacement.
    pub replace: bool,
    /// Draws in proportion to the edge weights.
    pub weighted: bool,
}

impl HopConfig {
    fn build(&self, new: fn(Vec<i32>) -> NeighborSampler, on: &Inputs) -> Result<NeighborSampler> {
        let mut sampler = new(on.fanouts.to_vec());
        for (relation, fanouts) in &self.relation_fanouts {
            sampler = sampler.with_fanouts(relation, fanouts.iter().copied());
        }
        sampler = self.timeless.iter().fold(sampler, |sampler, name| sampler.with_timeless(name));
        let checked = sampler.check(on.dataset.graph(), on.timed);
        checked.map(|()| sampler).map_err(|cause| Error::Invalid(format!("`sampler`: {cause}")))
    }
}

impl Recipe for HopConfig {
    fn check(&self) -> Result<()> {
        within("sampler.batch_size", self.batch_size, 1..=MOST_SEEDS)?;
        self.fanouts.iter().try_for_each(|fanouts| check_fanouts("fanouts", fanouts))?;
        let mut relations = self.relation_fanouts.iter();
        relations
            .try_for_each(|(name, own)| check_fanouts(&format!("relation_fanouts.{name}"), own))
    }

    fn sampler(&self, inputs: &Inputs) -> Result<Arc<dyn Sampler>> {
        Ok(Arc::new(self.build(NeighborSampler::labor, inputs)?))
    }

    fn batch_size(&self) -> Option<usize> {
        self.batch_size
    }

    fn takes_links_and_times(&self) -> bool {
        true
    }
}

impl Recipe for NeighborConfig {
    fn check(&self) -> Result<()> {
        ensure!(
            !self.recent || !self.replace && !self.weighted,
            "`sampler.recent` needs `sampler.kind = \"neighbor\"`, without `replace` or `weighted`"
        );
        self.hops.check()
    }

    fn sampler(&self, inputs: &Inputs) -> Result<Arc<dyn Sampler>> {
        let new = match (self.recent, self.replace) {
            (true, _) => NeighborSampler::most_recent,
            (_, true) => NeighborSampler::with_replacement,
            _ => NeighborSampler::new,
        };
        let (sampler, graph) = (self.hops.build(new, inputs)?, inputs.dataset.graph());
        Ok(Arc::new(if self.weighted { sampler.by_weight(graph)? } else { sampler }))
    }

    fn batch_size(&self) -> Option<usize> {
        self.hops.batch_size
    }

    fn copies_edges(&self) -> bool {
        self.weighted
    }

    fn takes_links_and_times(&self) -> bool {
        true
    }
}
