//! Where each data set is published, and what it must hold.

use graphfeed_graph::Dataset;

use crate::{Error, Result};

const PLANETOID: &str = "https://github.com/kimiyoung/planetoid/raw/master/data";
const PLANETOID_FILES: [&str; 7] = ["graph", "allx", "ally", "tx", "ty", "y", "test.index"];
const OGB: &str = "https://snap.stanford.edu/ogb/data/nodeproppred";

pub(super) struct Published {
    pub name: &'static str,
    pub credit: &'static str,
    /// The folder that holds the files.
    pub address: &'static str,
    /// The one file, unless the files are Planetoid's.
    pub archive: Option<&'static str>,
    pub nodes: usize,
    /// Directed edges, with or without self loops. Unset where no source gives the merged count.
    pub edges: Option<usize>,
    pub features: usize,
    pub classes: usize,
    pub splits: [usize; 3],
}

const fn planetoid(name: &'static str, [nodes, edges, features, classes]: [usize; 4]) -> Published {
    let (credit, splits) = ("Yang, Cohen and Salakhutdinov 2016", [20 * classes, 500, 1000]);
    Published {
        name,
        credit,
        address: PLANETOID,
        archive: None,
        nodes,
        edges: Some(edges),
        features,
        classes,
        splits,
    }
}

const fn ogb(
    name: &'static str,
    archive: &'static str,
    [nodes, features, classes]: [usize; 3],
    edges: Option<usize>,
    splits: [usize; 3],
) -> Published {
    Published {
        name,
        credit: "Hu et al. 2020",
        address: OGB,
        archive: Some(archive),
        nodes,
        edges,
        features,
        classes,
        splits,
    }
}

static ALL: [Published; 7] = [
    planetoid("cora", [2708, 10_556, 1433, 7]),
    planetoid("citeseer", [3327, 9104, 3703, 6]),
    planetoid("pubmed", [19_717, 88_648, 500, 3]),
    Published {
        name: "reddit",
        credit: "Hamilton, Ying and Leskovec 2017",
        address: "https://data.dgl.ai/dataset",
        archive: Some("reddit.zip"),
        nodes: 232_965,
        edges: Some(114_615_892),
        features: 602,
        classes: 41,
        splits: [153_431, 23_831, 55_703],
    },
    ogb("ogbn-arxiv", "arxiv.zip", [169_343, 128, 40], Some(1_166_243), [90_941, 29_799, 48_603]),
    ogb("ogbn-products", "products.zip", [2_449_029, 100, 47], None, [196_615, 39_323, 2_213_091]),
    ogb("ogbn-mag", "mag.zip", [1_939_743, 128, 349], Some(21_111_007), [629_571, 64_879, 41_939]),
];

pub(super) fn find(name: &str) -> Result<&'static Published> {
    let plain = name.to_lowercase().replace('_', "-");
    ALL.iter().find(|known| known.name == plain).ok_or_else(|| {
        let known = Vec::from_iter(ALL.iter().map(|known| known.name)).join(", ");
        Error::Invalid(format!(
            "`dataset.name` is `{name}`, but must be one of: {known}; files go in `dataset.path`"
        ))
    })
}

impl Published {
    pub fn files(&self) -> Vec<String> {
        match self.archive {
            Some(archive) => vec![archive.into()],
            None => PLANETOID_FILES.map(|end| format!("ind.{}.{end}", self.name)).into(),
        }
    }

    pub fn check(&self, dataset: &Dataset) -> Result<()> {
        let graph = dataset.graph();
        let loops: usize = graph.relations().iter().map(|relation| relation.self_loops()).sum();
        let edges = if self.edges == Some(graph.edges() - loops) {
            graph.edges() - loops
        } else {
            graph.edges()
        };
        let splits = dataset.splits().named().map(|(_, nodes)| nodes.len());
        let counts = [
            ("nodes", graph.nodes(), self.nodes),
            ("edges", edges, self.edges.unwrap_or(edges)),
            ("features", dataset.features().map_or(0, |features| features.width()), self.features),
            ("classes", dataset.labels().map_or(0, |labels| labels.classes()), self.classes),
            ("training nodes", splits[0], self.splits[0]),
            ("validation nodes", splits[1], self.splits[1]),
            ("test nodes", splits[2], self.splits[2]),
        ];
        match counts.into_iter().find(|(_, found, known)| found != known) {
            Some((what, found, known)) => {
                Err(Error::Invalid(format!("they give {found} {what}, not {known}")))
            }
            None => Ok(()),
        }
    }
}
