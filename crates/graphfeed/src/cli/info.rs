use std::fmt;

use anyhow::{Result, ensure};
use clap::Args;
use graphfeed_datasets::{DatasetConfig, FileReport, Loaded, load, load_unchecked, verify};
use graphfeed_graph::{LabelValues, Labels, Names, Relation};
use graphfeed_sample::Summary;
use graphfeed_train::config::TaskKind;
use serde::Serialize;
use serde_json::{Map, Value};

use super::args::Source;

/// The summary names so many classes; `--json` has them all.
const MOST_CLASSES: usize = 20;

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
    class_counts: Map<String, Value>,
    files: Vec<FileReport>,
    unread: Vec<String>,
    notes: Vec<String>,
}

/// The number of nodes in each class, by its name.
fn class_counts(labels: &Labels) -> Map<String, Value> {
    let mut counts = vec![0_usize; labels.classes()];
    match labels.values() {
        LabelValues::Single(classes) => {
            classes.iter().for_each(|&class| _ = counts.get_mut(class as usize).map(|n| *n += 1));
        }
        LabelValues::Multi { flags, .. } => {
            let places = (0..labels.classes()).cycle();
            flags.iter().zip(places).for_each(|(&flag, class)| counts[class] += usize::from(flag));
        }
    }
    let name = |class| Names::or_row(labels.class_names(), class).to_string();
    counts.into_iter().enumerate().map(|(class, count)| (name(class), count.into())).collect()
}

impl Info {
    pub fn run(self) -> Result<()> {
        let config = self.source.config()?;
        let mut loaded = match config.train.task {
            TaskKind::Link => load_unchecked(&config.dataset_for_task(), config.seed, None),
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
        let Loaded { dataset, source, notes, split_is_ours, files, unread, .. } = loaded;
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
            class_counts: labels.map(class_counts).unwrap_or_default(),
            files,
            unread,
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
        if !self.class_counts.is_empty() {
            let shown = self.class_counts.iter().take(MOST_CLASSES);
            let shown = Vec::from_iter(
                shown.map(|(name, count)| format!("{}: {count}", name.escape_debug())),
            );
            let more = if *classes > MOST_CLASSES { ", ..." } else { "" };
            writeln!(f, "  {}{more}", shown.join(", "))?;
        }
        match [self.train, self.val, self.test] {
            [0, 0, 0] => write!(f, "Split: none; training draws one")?,
            [train, val, test] => write!(f, "Split: {train} train, {val} val, {test} test")?,
        }
        self.types.to_string().lines().try_for_each(|line| write!(f, "\n{line}"))?;
        self.files.iter().try_for_each(|file| write!(f, "\nFile: {file}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\nNote: {note}"))
    }
}
