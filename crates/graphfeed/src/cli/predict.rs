use std::{fmt, path::PathBuf, time::Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use graphfeed_datasets::parse_time;
use graphfeed_graph::files::{note_input, output_format};
use graphfeed_train::{
    Config, LinkOutput, Output, PREDICTION_FORMATS, SavedRun, predict, predict_links,
};
use serde::Serialize;

use super::{
    args::{Options, counted},
    output::{Overwrite, note_data, note_run},
};

#[derive(Args)]
pub(super) struct Predict {
    /// The data to predict for, as a config, file or folder [default: what the run was trained on]
    source: Option<PathBuf>,
    /// The folder that `train` wrote
    #[arg(long, value_name = "DIR")]
    run: PathBuf,
    /// The .npy or .csv file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Writes the last hidden layer's values instead of classes; for links, the last layer's
    #[arg(long)]
    embeddings: bool,
    /// Writes each class's probability instead of classes
    #[arg(long, conflicts_with = "embeddings")]
    probabilities: bool,
    /// Links: scores the (source, target) pairs in this table or array
    #[arg(long, value_name = "FILE", conflicts_with_all = ["embeddings", "probabilities"])]
    pairs: Option<PathBuf>,
    /// Links: lists each node's K best new links
    #[arg(long, value_name = "K", conflicts_with_all = ["embeddings", "probabilities", "pairs"])]
    top: Option<usize>,
    /// Links: the relation of --top, if the run predicts several
    #[arg(long, value_name = "NAME", requires = "top")]
    relation: Option<String>,
    /// Links: the node type to take embeddings of [default: the sources']
    #[arg(long, value_name = "NAME", requires = "embeddings")]
    node_type: Option<String>,
    /// Links with times: the query time, as a number or a date [default: just after the last edge]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, value_parser = parse_time)]
    at: Option<f64>,
    #[command(flatten)]
    overwrite: Overwrite,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Report {
    nodes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    graphs: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pairs: Option<usize>,
    seconds: f64,
    out: PathBuf,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        self.source.iter().chain([&self.run]).for_each(|source| note_run(source));
        self.pairs.iter().for_each(|pairs| note_input(pairs));
        let existing = self.overwrite.check(&self.out)?;
        output_format(&self.out, PREDICTION_FORMATS)?;
        let run = SavedRun::open(&self.run)?;
        let mut config = run.config().clone();
        note_data(&config);
        if let Some(source) = &self.source {
            // A file that `--set` adds is read as the run's was, too.
            let data = Config::at(source)?;
            let set = self.options.set.iter().filter(|set| set.trim_start().starts_with("dataset"));
            // A key may only make sense once the run's are there, and any fault shows again below.
            config = run.config_for(data.with(&Vec::from_iter(set)).unwrap_or(data).dataset);
        }
        let output = match (self.embeddings, self.probabilities) {
            (true, _) => Output::Embeddings,
            (_, true) => Output::Probabilities,
            _ => Output::Classes,
        };
        let links = match (run.predicts_links(), &self.pairs, self.top) {
            (true, Some(file), _) => Some(LinkOutput::Pairs(file)),
            (true, _, Some(count)) => Some(
                self.relation
                    .as_deref()
                    .map_or(LinkOutput::Top(count), |name| LinkOutput::TopIn(name, count)),
            ),
            (true, ..) if self.embeddings => {
                Some(LinkOutput::Embeddings(self.node_type.as_deref()))
            }
            (true, ..) => {
                bail!("the run predicts links: pass `--pairs FILE`, `--top K` or `--embeddings`")
            }
            (_, pairs, top) => {
                ensure!(
                    pairs.is_none()
                        && top.is_none()
                        && self.at.is_none()
                        && self.node_type.is_none(),
                    "the run predicts no links, so `--pairs`, `--top`, `--at` and `--node-type` do not apply"
                );
                None
            }
        };
        let (config, trained) = (config.with(&self.options.set)?, run.config());
        ensure!(
            config.model == trained.model
                && config.norm() == trained.norm()
                && config.sampler.kind() == trained.sampler.kind()
                && config.train.task == trained.train.task,
            "the run's weights fix `[model]`, `train.task`, and the sampler's kind and norm, so `--set` cannot change them"
        );
        let (job, started) = (run.job_with_any_nodes(config, None)?, Instant::now());
        let written = match links {
            Some(links) => predict_links(&run, &job, (links, self.at), &self.out, existing)?,
            None => predict(&run, &job, output, &self.out, existing)?,
        };
        let pairs = self.pairs.is_some().then_some(written);
        let graphs = job.dataset().collection().map(|_| written);
        self.options.print(&Report {
            graphs,
            nodes: if pairs.or(graphs).is_some() { job.dataset().graph().nodes() } else { written },
            pairs,
            seconds: started.elapsed().as_secs_f64(),
            out: self.out,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, what) = match (self.pairs, self.graphs) {
            (Some(pairs), _) => (pairs, "pair"),
            (_, Some(graphs)) => (graphs, "graph"),
            _ => (self.nodes, "node"),
        };
        let count = counted(count, what, &format!("{what}s"));
        write!(
            f,
            "Wrote the results for {count} to {} in {:.2} s",
            self.out.display(),
            self.seconds
        )
    }
}
