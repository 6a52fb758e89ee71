//! Trains node2vec embeddings: skip-gram in burn, on walks that worker threads make ahead.
//!
//!     cargo run --example node2vec [-- CONFIG] [--set KEY=VALUE]... [--json]
//!
//! Labels play no part in training. If the data has any, they score the embeddings afterwards.

#[path = "node2vec/probe.rs"]
mod probe;
#[path = "node2vec/skip_gram.rs"]
mod skip_gram;
#[cfg(test)]
#[path = "node2vec/tests.rs"]
mod tests;

use std::{fmt, path::PathBuf, process::ExitCode, time::Instant};

use anyhow::{Context, Result, ensure};
use burn::Tensor;
use graphfeed::{
    cli::{self, ExampleArgs},
    datasets::{load, npy, sheet::Sheet},
    graph::{
        Dataset, Graph, Name, NodeId,
        files::{Existing, write_atomically},
        random,
    },
    loader::Prefetcher,
    sample::{NO_NODE, Walker},
    train::Config,
};
use probe::Scores;
use rand::seq::SliceRandom;
use serde::Serialize;
use skip_gram::{Noise, Pairs, SkipGram};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/configs/node2vec.toml");
const WALKS_PER_STEP: usize = 16;
/// A walk's scores grow with the square of its length.
const MOST_STEPS: usize = 1000;
/// `train.learning_rate` is sized for Adam. Adagrad, whose steps shrink, starts this much higher.
const ADAGRAD_SCALE: f64 = 60.0;

#[derive(Serialize)]
struct Report {
    nodes: usize,
    epochs: usize,
    seconds: f64,
    #[serde(flatten)]
    scores: Option<Scores>,
    out: PathBuf,
}

fn main() -> ExitCode {
    cli::run(|| {
        let args = ExampleArgs::from_env();
        ensure!(!args.resumes(), "this example saves no checkpoints, so it cannot `--resume`");
        let config = args.config(DEFAULT_CONFIG)?;
        let (out, started) = (new_folder(&config)?, Instant::now());
        let loaded = load(&config.dataset, config.seed)?;
        loaded.require_direction()?;
        loaded.notes.iter().for_each(|note| eprintln!("{note}"));
        let graph = loaded.dataset.graph();

        let embeddings = train(graph, &config)?;
        let values: Vec<f32> = embeddings.to_data().iter().collect();
        ensure!(values.iter().all(|x| x.is_finite()), "it diverged: lower `train.learning_rate`");
        write_atomically(&out.join("embeddings.npy"), Existing::Refuse, |file| {
            npy::write(file, &embeddings.dims(), &values)
        })?;
        write_atomically(&out.join("nodes.csv"), Existing::Refuse, |file| {
            let mut sheet = Sheet::new(file, ["type", "id"].map(Name::Text))?;
            for set in graph.node_sets() {
                for row in (0..set.count() as u32).map(NodeId) {
                    sheet.row([Name::Text(set.name()), set.name_of(row)], [])?;
                }
            }
            sheet.finish()
        })?;

        let (scores, epochs) = (score(embeddings, &loaded.dataset), config.train.epochs);
        let seconds = started.elapsed().as_secs_f64();
        args.print(&Report { nodes: graph.nodes(), epochs, seconds, scores, out })
    })
}

/// Each epoch makes `walk.per_node` new walks from every node.
fn train(graph: &Graph, config: &Config) -> Result<Tensor<2>> {
    let (seed, epochs, length) = (config.seed, config.train.epochs, config.walk.length);
    ensure!(graph.edges() > 0, "the graph has no edges to walk along");
    ensure!(
        (1..=MOST_STEPS).contains(&length),
        "`walk.length` is {length}, but must be from 1 to {MOST_STEPS} here"
    );
    let (walker, noise) =
        (Walker::new(graph, &config.walk).context("`[walk]`")?, Noise::new(graph)?);
    let mut starts = walker.all_starts();
    starts.shuffle(&mut random::stream(seed, "starts", &[]));
    let (walks, width) = (walker.count(&starts), walker.width());
    let per_epoch = walks.div_ceil(WALKS_PER_STEP);
    let steps = per_epoch.saturating_mul(epochs);

    // A batch depends only on its number, so the result is the same for any number of workers.
    let batch = move |step: u64, _: &mut _| {
        let (epoch, first) = (step / per_epoch as u64, step as usize % per_epoch * WALKS_PER_STEP);
        let mut nodes = vec![NO_NODE; WALKS_PER_STEP.min(walks - first) * width];
        let filled = walker.fill(&starts, random::key(seed, "epoch", &[epoch]), first, &mut nodes);
        filled.expect("the batch is whole rows of the walker's own starts");
        noise.pairs(&nodes, width, &mut random::stream(seed, "noise", &[step]))
    };
    let batches = Prefetcher::new(steps as u64, config.loader.window(), Pairs::bytes, batch)?;

    let (device, rng) = (config.train.device.open()?, &mut random::stream(seed, "vectors", &[]));
    let (mut model, mut total) =
        (SkipGram::new(graph.nodes(), config.model.hidden, rng, &device)?, 0.0);
    for (step, pairs) in batches.enumerate() {
        let rate = config.train.learning_rate * ADAGRAD_SCALE * (1.0 - step as f64 / steps as f64);
        let loss;
        (model, loss) = model.step(pairs?, rate);
        total += f64::from(loss);
        if (step + 1) % per_epoch == 0 {
            let (epoch, loss) =
                ((step + 1) / per_epoch, std::mem::take(&mut total) / per_epoch as f64);
            eprintln!("epoch {epoch}/{epochs}, loss {loss:.4}");
        }
    }
    Ok(model.embeddings())
}

/// `None` unless there are labelled nodes both to fit on and to test.
fn score(embeddings: Tensor<2>, dataset: &Dataset) -> Option<Scores> {
    let (labels, splits) = (dataset.labels()?, dataset.splits());
    let [train, test] = [&splits.train, &splits.test].map(|nodes| dataset.labelled(nodes.to_vec()));
    let target = dataset.graph().node_set(dataset.target());
    let rows = || embeddings.narrow(0, target.offset(), target.count());
    (!train.is_empty() && !test.is_empty()).then(|| probe::score(rows(), labels, &train, &test))
}

/// `train.out`, or else the first unused name in `runs`.
fn new_folder(config: &Config) -> Result<PathBuf> {
    let unused =
        || (1..).map(|n| PathBuf::from(format!("runs/node2vec-{n}"))).find(|path| !path.exists());
    let out = config.train.out.clone().or_else(unused).unwrap_or_default();
    let is_free = !out.exists() || out.read_dir().is_ok_and(|mut files| files.next().is_none());
    ensure!(is_free, "{} is in use: set `train.out` to a new folder", out.display());
    Ok(out)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Embedded {} nodes in {:.1} s", self.nodes, self.seconds)?;
        if let Some(Scores { macro_f1, micro_f1 }) = self.scores {
            writeln!(f, "Test nodes: Macro-F1 {macro_f1:.4}, Micro-F1 {micro_f1:.4}")?;
        }
        write!(f, "Saved in {}", self.out.display())
    }
}
