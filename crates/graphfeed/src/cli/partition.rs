use std::{fmt, path::PathBuf, time::Instant};

use anyhow::Result;
use clap::Args;
use graphfeed_datasets::npy;
use graphfeed_graph::files::{output_format, write_atomically};
use graphfeed_partition::{Balance, training_nodes};
use graphfeed_train::Job;
use serde::Serialize;

use super::{
    args::{Source, counted},
    output::Overwrite,
};

#[derive(Args)]
pub(super) struct Partition {
    #[command(flatten)]
    source: Source,
    /// The .npy file for each node's part
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    overwrite: Overwrite,
}

#[derive(Serialize)]
struct Report {
    parts: usize,
    seconds: f64,
    edge_cut: f64,
    weight_cut: Option<f64>,
    imbalance: f64,
    node_balance: Balance,
    edge_balance: Balance,
    train_balance: Option<Balance>,
    parts_per_batch: usize,
    kept_edges: f64,
    out: PathBuf,
}

impl Partition {
    pub fn run(self) -> Result<()> {
        self.overwrite.check(&self.out)?;
        output_format(&self.out, &["npy"])?;
        let job = Job::new(self.source.config()?)?;
        let existing = self.overwrite.check(&self.out)?;
        let (dataset, config, started) = (job.dataset(), job.config(), Instant::now());
        let found = config.partition.find(dataset, config.seed, None)?;
        let seconds = started.elapsed().as_secs_f64();
        let parts: Vec<i64> = found.assignment().iter().map(|&part| part.into()).collect();
        write_atomically(&self.out, existing, |out| npy::write(out, &[parts.len()], &parts))?;

        let (graph, training) = (dataset.graph(), training_nodes(dataset));
        let has_weights = graph.relations().iter().any(|relation| relation.weights().is_some());
        let edge_cut = found.edge_cut(graph);
        let parts_per_batch = config.sampler.clusters().parts_per_batch.min(found.parts());
        self.source.options.print(&Report {
            parts: found.parts(),
            seconds,
            edge_cut,
            weight_cut: has_weights.then(|| found.weight_cut(graph)),
            imbalance: found.imbalance(),
            node_balance: found.size_balance(),
            edge_balance: found.edge_balance(graph),
            train_balance: (!training.is_empty()).then(|| found.balance_of(&training)),
            parts_per_batch,
            kept_edges: found.kept_share(edge_cut, parts_per_batch),
            out: self.out,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} in {:.2} s", counted(self.parts, "part", "parts"), self.seconds)?;
        write!(f, "Edges cut: {:.1}%", 100.0 * self.edge_cut)?;
        if let Some(weight_cut) = self.weight_cut {
            write!(f, ", with {:.1}% of the weight", 100.0 * weight_cut)?;
        }
        let (batch, kept) =
            (counted(self.parts_per_batch, "part", "parts"), 100.0 * self.kept_edges);
        writeln!(f, "\nEdges kept by batches of {batch}: {kept:.1}%")?;
        let balances = [
            ("Nodes", Some(self.node_balance)),
            ("Edges", Some(self.edge_balance)),
            ("Training nodes", self.train_balance),
        ];
        for (what, balance) in balances {
            if let Some(Balance { lowest, highest }) = balance {
                writeln!(f, "{what} in a part: {lowest:.2} to {highest:.2} times the mean")?;
            }
        }
        write!(f, "Saved in {}", self.out.display())
    }
}
