use std::{
    fmt,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use graphfeed_datasets::{load_unchecked, npy, sheet};
use graphfeed_graph::{Graph, Name, NodeId, files::write_atomically};
use graphfeed_loader::Prefetcher;
use graphfeed_sample::{NO_NODE, Queries, Walker};
use serde::Serialize;

use super::{args::Source, output::Overwrite};

/// A piece of this many nodes stays in a core's cache until it is encoded.
const PIECE_NODES: usize = 1 << 17;

#[derive(Args)]
pub(super) struct Walk {
    #[command(flatten)]
    source: Source,
    /// The .npy or text file for the walks [default: they are made and dropped]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    overwrite: Overwrite,
}

#[derive(Serialize)]
struct Report {
    walks: usize,
    steps: usize,
    seconds: f64,
    steps_per_s: f64,
    out: Option<PathBuf>,
}

impl Walk {
    pub fn run(self) -> Result<()> {
        let existing = self.out.as_deref().map(|out| self.overwrite.check(out)).transpose()?;
        let config = self.source.config()?;
        let loaded = load_unchecked(&config.dataset_for_task(), config.seed, None)?;
        loaded.require_direction()?;
        loaded.notes.iter().for_each(|note| tracing::warn!("{note}"));
        let graph = loaded.dataset.graph();
        let walker = Walker::new(graph, &config.walk).context("`[walk]`")?;
        let encoding = Encoding::for_file(self.out.as_deref(), graph)?;

        let (starts, width, started) = (walker.all_starts(), walker.width(), Instant::now());
        let (walks, rows) = (walker.count(&starts), PIECE_NODES.div_ceil(width));
        let is_array = matches!(encoding, Encoding::Array(_));
        let piece = move |index: u64, _: &mut _| {
            let first = index as usize * rows;
            let mut nodes = vec![NO_NODE; rows.min(walks - first) * width];
            let filled = walker.fill(&starts, config.seed, first, &mut nodes);
            filled.expect("the piece is whole rows of the walker's own starts");
            let steps: usize = nodes.chunks(width).map(|walk| unpadded(walk).len() - 1).sum();
            (steps, encoding.encode(&nodes, width))
        };
        let (count, window) = (walks.div_ceil(rows) as u64, config.loader.window());
        let pieces =
            Prefetcher::new(count, window, |(_, bytes): &(_, Vec<u8>)| bytes.len(), piece)?;

        let mut steps = 0;
        let write = |mut out: &mut dyn Write| {
            if is_array {
                npy::write_header::<i64>(&mut out, &[walks, width])?;
            }
            pieces.into_iter().try_for_each(|piece| {
                let (taken, bytes) = piece.map_err(io::Error::other)?;
                steps += taken;
                out.write_all(&bytes)
            })
        };
        match self.out.as_deref().zip(existing) {
            Some((path, existing)) => write_atomically(path, existing, |out| write(out))?,
            None => write(&mut io::sink())?,
        }
        let seconds = started.elapsed().as_secs_f64();
        let steps_per_s = steps as f64 / seconds;
        self.source.options.print(&Report { walks, steps, seconds, steps_per_s, out: self.out })
    }
}

fn unpadded(walk: &[NodeId]) -> &[NodeId] {
    &walk[..walk.partition_point(|&node| node != NO_NODE)]
}

/// How walks become bytes. The workers encode, so that the one writing thread only copies.
enum Encoding {
    Dropped,
    Array(Box<Queries>),
    /// Node i, with the separator after it, is `words[offsets[i]..offsets[i + 1]]`.
    Text {
        words: String,
        offsets: Vec<usize>,
    },
}

impl Encoding {
    fn for_file(path: Option<&Path>, graph: &Graph) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::Dropped) };
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        ensure!(
            !["gz", "npz", "zip"].contains(&&*ending),
            "{} names an archive, but walks are written as .npy or as plain text",
            path.display()
        );
        Ok(match &*ending {
            "npy" => Self::array(graph),
            "csv" => Self::text(graph, ','),
            "tsv" => Self::text(graph, '\t'),
            _ => Self::text(graph, ' '),
        })
    }

    fn array(graph: &Graph) -> Self {
        let queries = Queries::new(graph);
        let mut ids = (0..).map(|node| Name::Integer(queries.node_id(NodeId(node))));
        if !names(graph).all(|(_, name)| ids.next() == Some(name)) {
            tracing::warn!(
                "the nodes' ids are not distinct whole numbers, so the array numbers the nodes from 0, \
                 type after type; a text file would hold the ids"
            );
        }
        Self::Array(Box::new(queries))
    }

    fn text(graph: &Graph, separator: char) -> Self {
        let (mut words, mut offsets) = (String::new(), vec![0]);
        for (node_type, name) in names(graph) {
            let mut word = match graph.node_sets().len() {
                1 => name.to_string(),
                _ => format!("{node_type}:{name}"),
            };
            if separator != ' ' {
                word.insert_str(0, sheet::formula_guard(Name::Text(&word)));
            }
            if word.is_empty()
                || word.contains(|c: char| [separator, '"'].contains(&c) || c.is_whitespace())
            {
                word = format!("\"{}\"", word.replace('"', "\"\""));
            }
            words.push_str(&word);
            words.push(separator);
            offsets.push(words.len());
        }
        Self::Text { words, offsets }
    }

    fn encode(&self, nodes: &[NodeId], width: usize) -> Vec<u8> {
        match self {
            Self::Dropped => Vec::new(),
            Self::Array(queries) => {
                let ids = nodes.iter().map(|&node| queries.node_id(node).to_ne_bytes());
                ids.collect::<Vec<_>>().into_flattened()
            }
            Self::Text { words, offsets } => {
                let (words, mut text) = (words.as_bytes(), Vec::new());
                for walk in nodes.chunks(width) {
                    for node in unpadded(walk) {
                        text.extend(&words[offsets[node.index()]..offsets[node.index() + 1]]);
                    }
                    text.pop();
                    text.push(b'\n');
                }
                text
            }
        }
    }
}

/// Each node's type and its id in the user's files, in the order that walks number them.
fn names(graph: &Graph) -> impl Iterator<Item = (&str, Name<'_>)> {
    let sets = graph.node_sets().iter();
    sets.flat_map(|set| (0..set.count() as u32).map(|row| (set.name(), set.name_of(NodeId(row)))))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { walks, steps, seconds, .. } = self;
        let rate = self.steps_per_s / 1e6;
        let digits = if rate < 1.0 { 3 } else { 1 };
        writeln!(
            f,
            "{walks} walks, {steps} steps in {seconds:.2} s: {rate:.digits$} million steps a second"
        )?;
        match &self.out {
            Some(path) => write!(f, "Saved in {}", path.display()),
            None => write!(f, "Not saved: name a file with `--out`"),
        }
    }
}
