//! A degree-corrected block model, whose features alone say little about a node's class.

use std::ops::Range;

use graphfeed_graph::{
    Dataset, Edges, GraphBuilder, INPUT_FEATURE, LabelValues, Labels, MAX_CLASSES, MAX_NODES,
    NodeId, Table, memory,
    random::{self, Rng},
};
use rand::{RngExt, seq::SliceRandom};
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The tail of the degree distribution falls with this power, as in many real graphs.
const DEGREE_EXPONENT: f64 = 2.8;
/// In a multi-label graph, the chance that a community has any one class.
const FLAG_SHARE: f64 = 0.3;
/// The most feature values, label flags or edges: 8 GiB of each.
const MAX_VALUES: f64 = (1u64 << 31) as f64;

/// The settings of a generated graph with communities, uneven degrees and noisy features.
///
/// Neighbours mostly share a class, so a GNN beats an MLP; some labels are random, so nothing
/// reaches 100%.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generator {
    /// The number of nodes. Their ids are shuffled, so they reveal no community.
    pub nodes: usize,
    /// The edge ends drawn per node. Loops are dropped and repeats merged, so the mean degree is
    /// lower, the more so the nearer this is to `community_size`.
    pub degree: f64,
    /// The number of features of a node.
    pub features: usize,
    /// The number of classes.
    pub classes: usize,
    /// Whether a node can have several classes.
    pub multi_label: bool,
    /// The mean number of nodes in a community.
    pub community_size: usize,
    /// The share of edges that lead anywhere, rather than within the community.
    pub mixing: f64,
    /// The share of labels that are drawn afresh, rather than taken from the community.
    pub label_noise: f64,
    /// The length of a class's mean feature vector. The noise has variance 1 in each feature.
    pub signal: f64,
    /// The graph's own seed, so that runs with different seeds can share it. Unset, the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}

impl Default for Generator {
    fn default() -> Self {
        Self {
            nodes: 20_000,
            degree: 16.0,
            features: 64,
            classes: 10,
            multi_label: false,
            community_size: 100,
            mixing: 0.2,
            label_noise: 0.1,
            signal: 1.5,
            seed: None,
        }
    }
}

impl Generator {
    /// An undirected graph without loops, with features and labels but no split.
    ///
    /// `seed` counts only if the settings have no [seed](Self::seed) of their own.
    pub fn generate(&self, seed: u64) -> Result<Dataset> {
        self.check()?;
        let seed = self.seed.unwrap_or(seed);
        let stream = |purpose| random::stream(seed, purpose, &[]);
        // Communities are ranges of `members`.
        let mut members: Vec<_> = (0..self.nodes as u32).map(NodeId).collect();
        members.shuffle(&mut stream("generated ids"));
        let communities = self.communities(&mut stream("generated communities"));
        let edges = self.edges(&members, &communities, &mut stream("generated edges"));
        let labels = self.labels(&members, &communities, &mut stream("generated labels"))?;
        let graph = GraphBuilder::plain(self.nodes, edges)?
            .node_feature(GraphBuilder::PLAIN_NODES, INPUT_FEATURE, self.table(&labels, seed)?)?
            .build();
        Dataset::new(graph).with_labels(labels)
    }

    fn check(&self) -> Result<()> {
        let [nodes, features, classes] =
            [self.nodes, self.features, self.classes].map(|n| n as f64);
        let ranges = [
            ("nodes", nodes, 1.0, MAX_VALUES.min(MAX_NODES as f64)),
            ("degree", self.degree, 0.0, MAX_VALUES),
            ("features", features, 1.0, MAX_VALUES),
            ("classes", classes, 2.0, MAX_CLASSES as f64),
            ("community_size", self.community_size as f64, 1.0, MAX_VALUES),
            ("mixing", self.mixing, 0.0, 1.0),
            ("label_noise", self.label_noise, 0.0, 1.0),
            ("signal", self.signal, 0.0, 1e6),
        ];
        for (key, value, least, most) in ranges {
            if !(least..=most).contains(&value) {
                return Err(Error::Invalid(format!(
                    "`dataset.generate.{key}` is {value}, but must be from {least} to {most}"
                )));
            }
        }
        let flags = if self.multi_label { nodes * classes } else { 0.0 };
        let sizes = [
            ("nodes", "degree", nodes * self.degree, "edges"),
            ("nodes", "features", nodes * features, "feature values"),
            ("nodes", "classes", flags, "label flags"),
            ("classes", "features", classes * features, "values of class means"),
        ];
        match sizes.into_iter().find(|&(_, _, size, _)| size > MAX_VALUES) {
            Some((one, other, size, what)) => Err(Error::Invalid(format!(
                "`dataset.generate.{one}` times `{other}` makes {size:.0} {what}, \
                 but the limit is {MAX_VALUES}"
            ))),
            None => Ok(()),
        }
    }

    fn communities(&self, rng: &mut Rng) -> Vec<Range<usize>> {
        // A small graph gets smaller communities, so that every class has some.
        let mean = self.community_size.min(self.nodes.div_ceil(2 * self.classes));
        let (mut communities, mut start) = (Vec::new(), 0);
        while start < self.nodes {
            let size = rng.random_range(mean.div_ceil(2)..=mean + mean / 2);
            communities.push(start..self.nodes.min(start + size));
            start += size;
        }
        communities
    }

    fn edges(&self, members: &[NodeId], groups: &[Range<usize>], rng: &mut Rng) -> Edges<'static> {
        // A node holds tickets in proportion to its expected degree.
        let (mut tickets, mut homes) = (Vec::new(), Vec::new());
        for community in groups {
            let start = tickets.len();
            for &node in &members[community.clone()] {
                let weight = (1.0 - rng.random::<f64>()).powf(-1.0 / (DEGREE_EXPONENT - 1.0));
                let count = 4.0 * weight.min((self.nodes as f64).sqrt());
                tickets.extend(std::iter::repeat_n(node, count.round() as usize));
            }
            homes.push(start..tickets.len());
        }
        let per_ticket = self.nodes as f64 * self.degree / 2.0 / tickets.len() as f64;
        let mut ends = (Vec::new(), Vec::new());
        for home in homes {
            for _ in 0..(home.len() as f64 * per_ticket).round() as usize {
                let reach =
                    if rng.random_bool(self.mixing) { 0..tickets.len() } else { home.clone() };
                let [u, v] = [home.clone(), reach].map(|among| tickets[rng.random_range(among)]);
                ends.extend((u != v).then_some((u, v)));
            }
        }
        Edges::new(ends).undirected(true)
    }

    fn labels(&self, members: &[NodeId], groups: &[Range<usize>], rng: &mut Rng) -> Result<Labels> {
        let values = if self.multi_label {
            let mut flags = memory::try_zeroed::<u8>(self.nodes * self.classes)?;
            for (community, class) in
                groups.iter().flat_map(|group| (0..self.classes).map(move |class| (group, class)))
            {
                let shared = rng.random_bool(FLAG_SHARE);
                for node in &members[community.clone()] {
                    let own = rng.random_bool(self.label_noise);
                    let flag = if own { rng.random_bool(FLAG_SHARE) } else { shared };
                    flags[node.index() * self.classes + class] = flag.into();
                }
            }
            LabelValues::Multi { flags: flags.into(), known: vec![1; self.nodes].into() }
        } else {
            let mut classes = vec![0; self.nodes];
            for (community, shared) in groups.iter().zip((0..self.classes as u32).cycle()) {
                for node in &members[community.clone()] {
                    let own = rng.random_bool(self.label_noise);
                    classes[node.index()] =
                        if own { rng.random_range(0..self.classes as u32) } else { shared };
                }
            }
            LabelValues::Single(classes.into())
        };
        Labels::new(values, self.classes)
    }

    fn table(&self, labels: &Labels, seed: u64) -> Result<Table> {
        let width = self.features;
        let scale = (self.signal / (width as f64).sqrt()) as f32;
        let centres: Vec<f32> = random::stream(seed, "generated classes", &[])
            .sample_iter(StandardNormal)
            .map(|value: f32| value * scale)
            .take(self.classes * width)
            .collect();
        let mut values = memory::try_zeroed::<f32>(self.nodes * width)?;
        values.par_chunks_mut(width).enumerate().for_each(|(node, row)| {
            let mut rng = random::stream(seed, "generated features", &[node as u64]);
            row.fill_with(|| rng.sample(StandardNormal));
            let add = |class: usize| {
                row.iter_mut().zip(&centres[class * width..]).for_each(|(x, centre)| *x += centre);
            };
            match labels.values() {
                LabelValues::Single(classes) => [classes[node] as usize].into_iter().for_each(add),
                LabelValues::Multi { flags, .. } => {
                    let flags = &flags[node * self.classes..];
                    (0..self.classes).filter(|&class| flags[class] == 1).for_each(add);
                }
            }
        });
        Table::new(values, width)
    }
}
