//! Tells whether data is what a run was trained on.

use std::collections::BTreeMap;

use graphfeed_graph::{Dataset, Features, INPUT_FEATURE, LabelValues, random};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::files::checksum;
use crate::{Job, Result};

/// Features are hashed in pieces of about this many values.
const PIECE_VALUES: usize = 1 << 18;
/// Version 1 hashed this many evenly spaced rows of the features.
const SAMPLED_ROWS: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Digest {
    /// A hash of each part of the data, by the part's name.
    Parts(BTreeMap<String, String>),
    /// Version 1 has one hash of all.
    Whole(String),
}

impl Digest {
    pub fn of(job: &Job) -> Result<Self> {
        let dataset = job.dataset();
        let features = inputs(dataset).map(all_rows).collect::<Result<Vec<_>>>()?;
        let mut parts =
            vec![("edges", vec![dataset.graph().fingerprint() as u64]), ("features", features)];
        if job.training_links()?.is_some() {
            let links = job.held_out_links()?;
            let sides = links.whole.iter().chain([&links.split.train]);
            let hashes = sides.flat_map(|side| {
                [random::digest(side.pairs()), random::digest(side.times().unwrap_or_default())]
            });
            parts.push(("split of the links", hashes.collect()));
        } else {
            parts.push(("labels", labels(dataset).into_iter().collect()));
            parts.push(("split of the nodes", splits(dataset).into()));
        }
        Ok(Self::Parts(parts.into_iter().map(|(name, all)| (name.into(), joined(&all))).collect()))
    }

    /// Says what differs in `dataset`, whose digest is `now`.
    pub fn change(&self, now: &Self, dataset: &Dataset) -> Result<Option<String>> {
        Ok(match (self, now) {
            (Self::Parts(then), Self::Parts(now)) => {
                let changed = then.iter().filter(|&(name, hash)| now.get(name) != Some(hash));
                let names: Vec<_> = changed.map(|(name, _)| format!("the {name}")).collect();
                (!names.is_empty())
                    .then(|| format!("it was trained on other data: {} changed", names.join(", ")))
            }
            (Self::Whole(then), _) if *then == sampled(dataset)? => None,
            _ => Some("it was trained on other edges, features, labels or splits".into()),
        })
    }
}

fn joined(hashes: &[u64]) -> String {
    checksum(bytemuck::cast_slice(hashes))
}

fn inputs(dataset: &Dataset) -> impl Iterator<Item = &dyn Features> {
    let sets = dataset.graph().node_sets().iter();
    sets.filter_map(|set| Some(&**set.features().find(INPUT_FEATURE)?))
}

fn splits(dataset: &Dataset) -> [u64; 3] {
    dataset.splits().named().map(|(_, nodes)| random::digest(nodes))
}

fn labels(dataset: &Dataset) -> Option<u64> {
    dataset.labels().map(|labels| match labels.values() {
        LabelValues::Single(classes) => random::digest(classes),
        LabelValues::Multi { flags, .. } => random::digest(flags),
    })
}

fn some_rows(features: &dyn Features, rows: &[u32], values: &mut Vec<f32>) -> Result<u64> {
    values.resize(rows.len() * features.width(), 0.0);
    features.gather(rows, values)?;
    Ok(random::digest(values))
}

fn all_rows(features: &dyn Features) -> Result<u64> {
    if let Some(table) = features.as_sparse() {
        return Ok(table.digest());
    }
    let rows = Vec::from_iter(0..features.rows() as u32);
    let pieces = rows.par_chunks(PIECE_VALUES.div_ceil(features.width().max(1)));
    let hashes = pieces.map_init(Vec::new, |values, rows| some_rows(features, rows, values));
    Ok(random::digest(&hashes.collect::<Result<Vec<_>>>()?))
}

fn sampled(dataset: &Dataset) -> Result<String> {
    let mut hashes = vec![dataset.graph().fingerprint() as u64];
    hashes.extend(splits(dataset).into_iter().chain(labels(dataset)));
    for features in inputs(dataset) {
        for row in (0..features.rows()).step_by(features.rows().div_ceil(SAMPLED_ROWS).max(1)) {
            hashes.push(some_rows(features, &[row as u32], &mut Vec::new())?);
        }
    }
    Ok(joined(&hashes))
}
