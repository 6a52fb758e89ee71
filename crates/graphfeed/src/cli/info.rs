use std::fmt;

use anyhow::{Result, ensure};
use clap::Args;
use graphfeed_datasets::{
    DatasetConfig, FileReport, Loaded, Transform, load, load_unchecked, verify,
};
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
    #[serde(skip_serializing_if = "Option::is_none")]
    graphs: Option<usize>,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    targets: Vec<Target>,
    files: Vec<FileReport>,
    unread: Vec<String>,
    notes: Vec<String>,
}

/// The known values of one target of a regression, on its own scale.
#[derive(Serialize)]
struct Target {
    name: String,
    known: usize,
    min: f32,
    max: f32,
}

fn targets(labels: &Labels, transform: Transform) -> Vec<Target> {
    let Some(numbers) = labels.numbers() else { return Vec::new() };
    let target = |at: usize| {
        let known =
            numbers.values().iter().skip(at).step_by(numbers.width()).filter(|x| !x.is_nan());
        // Single precision hides the rounding of a transform that is undone.
        let own = known.map(|&value| transform.invert(value) as f32);
        Target {
            name: Names::or_row(labels.class_names(), at).to_string(),
            known: own.clone().count(),
            min: own.clone().fold(f32::NAN, f32::min),
            max: own.fold(f32::NAN, f32::max),
        }
    };
    (0..numbers.width()).map(target).collect()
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
            flags
                .iter()
                .zip(places)
                .for_each(|(&flag, class)| counts[class] += usize::from(flag == 1));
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
            _ => load(&config.dataset_for_task(), config.seed),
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
        let Loaded { dataset, source, notes, split_is_ours, files, unread, transform, .. } = loaded;
        let (graph, labels) = (dataset.graph(), dataset.labels());
        let is_absent = split_is_ours && config.split.is_none();
        let [train, val, test] =
            dataset.splits().named().map(|(_, nodes)| if is_absent { 0 } else { nodes.len() });
        Self {
            source,
            graphs: dataset.collection().map(|_| dataset.example_count()),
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
            targets: labels.map(|labels| targets(labels, transform)).unwrap_or_default(),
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
        self.graphs.iter().try_for_each(|graphs| writeln!(f, "Graphs: {graphs}"))?;
        writeln!(f, "Nodes: {nodes}")?;
        writeln!(f, "Edges: {edges} directed, {self_loops} of them loops; {shape}")?;
        writeln!(f, "Features: {feature_dim}")?;
        match (self.targets.len(), self.multi_label) {
            (0, false) => writeln!(f, "Classes: {classes}"),
            (0, true) if self.graphs.is_some() => {
                writeln!(f, "Classes: {classes}, several a graph")
            }
            (0, true) => writeln!(f, "Classes: {classes}, several a node"),
            (count, _) => writeln!(f, "Targets: {count}"),
        }?;
        for Target { name, known, min, max } in self.targets.iter().take(MOST_CLASSES) {
            writeln!(f, "  {}: {known} values from {min} to {max}", name.escape_debug())?;
        }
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
