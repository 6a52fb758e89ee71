//! Tells whether data is what a run was trained on.

use std::{collections::BTreeMap, num::Wrapping};

use graphfeed_graph::{Dataset, Features, INPUT_FEATURE, LabelValues, random};
use graphfeed_kernels::value_at;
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
        parts
            .extend(dataset.collection().map(|all| ("graphs", vec![random::digest(all.bounds())])));
        if job.schema().has_edge_features() {
            let relations = dataset.graph().relations().iter();
            let hashes = relations.filter_map(|edges| {
                let (rows, ids) = (edges.features().find(INPUT_FEATURE)?, edges.ids()?);
                Some(all_rows(&**rows).map(|hash| hash ^ random::digest(ids)))
            });
            parts.push(("edge features", hashes.collect::<Result<_>>()?));
        }
        if job.training_links()?.is_some() {
            let links = job.held_out_links()?;
            let sides = links.whole.iter().chain([&links.split.train]);
            let hashes = sides.flat_map(|side| {
                [random::digest(side.pairs()), random::digest(side.times().unwrap_or_default())]
            });
            let triples = links.triples.iter().flatten();
            let relations = triples
                .map(|side| random::digest(&Vec::from_iter(side.iter().map(|link| link.relation))));
            parts.push(("split of the links", hashes.chain(relations).collect()));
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
    dataset.labels().map(|labels| match (labels.numbers(), labels.values()) {
        (Some(numbers), _) => random::digest(numbers.values()),
        (_, LabelValues::Single(classes)) => random::digest(classes),
        (_, LabelValues::Multi { flags, .. }) => random::digest(flags),
    })
}

/// The same whether the features are held dense or sparse: a row's hash is a sum over its columns.
fn all_rows(features: &dyn Features) -> Result<u64> {
    let (rows, width) = (Vec::from_iter(0..features.rows() as u32), features.width().max(1));
    let factors = Vec::from_iter((0..width as u64).map(|column| value_at(0, column) | 1));
    // Adding 0 gives both zeros the same bits.
    let term =
        |factor: u64, value: f32| Wrapping(factor) * Wrapping((value + 0.0).to_bits().into());
    let sum = |row: &[f32]| factors.iter().zip(row).map(|(&factor, &x)| term(factor, x)).sum();
    let mixed = |row: u32, Wrapping(sum): Wrapping<u64>| Wrapping(value_at(sum, row.into()));
    if let Some(table) = features.as_sparse() {
        let background = table.background().map_or_else(|| vec![0.0; width], Vec::from);
        let change = |(column, value): (u32, f32)| {
            let factor = factors[column as usize];
            term(factor, value) - term(factor, background[column as usize])
        };
        let usual: Wrapping<u64> = sum(&background);
        let hash = |&row: &u32| mixed(row, table.row(row).map(change).fold(usual, |a, b| a + b));
        return Ok(rows.par_iter().map(hash).sum::<Wrapping<u64>>().0);
    }
    let hash = |values: &mut Vec<f32>, rows: &[u32]| -> Result<Wrapping<u64>> {
        values.resize(rows.len() * features.width(), 0.0);
        features.gather(rows, values)?;
        Ok(rows
            .iter()
            .zip(values.chunks(width))
            .map(|(&row, values)| mixed(row, sum(values)))
            .sum())
    };
    let hashes = rows.par_chunks(PIECE_VALUES.div_ceil(width)).map_init(Vec::new, hash);
    Ok(hashes.sum::<Result<Wrapping<u64>>>()?.0)
}

fn sampled(dataset: &Dataset) -> Result<String> {
    let mut hashes = vec![dataset.graph().fingerprint() as u64];
    hashes.extend(splits(dataset).into_iter().chain(labels(dataset)));
    for features in inputs(dataset) {
        for row in (0..features.rows()).step_by(features.rows().div_ceil(SAMPLED_ROWS).max(1)) {
            let mut values = vec![0.0f32; features.width()];
            features.gather(&[row as u32], &mut values)?;
            hashes.push(random::digest(&values));
        }
    }
    Ok(joined(&hashes))
}
