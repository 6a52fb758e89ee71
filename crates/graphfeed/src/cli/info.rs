use std::fmt;

use anyhow::{Result, ensure};
use clap::Args;
use graphfeed_datasets::{DatasetConfig, Loaded, load, load_unchecked, verify};
use graphfeed_graph::{Labels, Relation};
use graphfeed_sample::Summary;
use graphfeed_train::config::TaskKind;
use serde::Serialize;

use super::args::Source;

#[derive(Args)]
pub(super) struct Info {
    #[command(flatten)]
    source: Source,
    /// Reads all of a store's features again, even if its file seems unchanged
    #[arg(long)]
    verify: bool,
}

#[derive(Serialize)]
pub(super) struct Report {
    source: String,
    nodes: usize,
    edges: usize,
    self_loops: usize,
    symmetric: bool,
    feature_dim: usize,
    classes: usize,
    multi_label: bool,
    train: usize,
    val: usize,
    test: usize,
    #[serde(flatten)]
    types: Summary,
    notes: Vec<String>,
}

impl Info {
    pub fn run(self) -> Result<()> {
        let config = self.source.config()?;
        let mut loaded = match config.train.task {
            TaskKind::Link => load_unchecked(&config.dataset, config.seed, None),
            _ => load(&config.dataset, config.seed),
        }?;
        if self.verify {
            ensure!(verify(&config.dataset)?, "`--verify` checks a store, which `import` writes");
            loaded.notes.push("every checksum matches".into());
        }
        self.source.options.print(&Report::new(loaded, &config.dataset))
    }
}

impl Report {
    pub fn new(loaded: Loaded, config: &DatasetConfig) -> Self {
        let Loaded { dataset, source, notes, split_is_ours, .. } = loaded;
        let (graph, labels) = (dataset.graph(), dataset.labels());
        let is_absent = split_is_ours && config.split.is_none();
        let [train, val, test] =
            dataset.splits().named().map(|(_, nodes)| if is_absent { 0 } else { nodes.len() });
        Self {
            source,
            nodes: graph.nodes(),
            edges: graph.edges(),
            self_loops: graph.relations().iter().map(Relation::self_loops).sum(),
            symmetric: graph.relations().iter().all(Relation::is_symmetric),
            feature_dim: dataset.features().map_or(0, |features| features.width()),
            classes: labels.map_or(0, Labels::classes),
            multi_label: labels.is_some_and(Labels::is_multi),
            train,
            val,
            test,
            types: Summary::new(graph),
            notes,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, nodes, edges, self_loops, feature_dim, classes, .. } = self;
        let shape = if self.symmetric { "symmetric" } else { "not symmetric" };
        writeln!(f, "Data: {source}")?;
        writeln!(f, "Nodes: {nodes}")?;
        writeln!(f, "Edges: {edges} directed, {self_loops} of them loops; {shape}")?;
        writeln!(f, "Features: {feature_dim}")?;
        writeln!(
            f,
            "Classes: {classes}{}",
            if self.multi_label { ", several a node" } else { "" }
        )?;
        match [self.train, self.val, self.test] {
            [0, 0, 0] => write!(f, "Split: none; training draws one")?,
            [train, val, test] => write!(f, "Split: {train} train, {val} val, {test} test")?,
        }
        self.types.to_string().lines().try_for_each(|line| write!(f, "\n{line}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\nNote: {note}"))
    }
}
