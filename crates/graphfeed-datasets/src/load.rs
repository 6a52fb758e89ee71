use graphfeed_graph::{Dataset, NodeId, Splits};

use crate::{DEFAULT_SPLIT, DatasetConfig, Error, Result, formats, mindrecord};

/// A data set, and what its user should know about how it was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The data, not yet normalised.
    pub dataset: Dataset,
    /// One line for people on where the data came from.
    pub source: String,
    /// What was assumed, filled in or left out.
    pub notes: Vec<String>,
    /// Whether the split was drawn from the seed, because the data has none.
    pub split_is_ours: bool,
}

/// Reads or generates the data that `config` names. `seed` decides whatever is drawn at random.
pub fn load(config: &DatasetConfig, seed: u64) -> Result<Loaded> {
    let mut notes = Vec::new();
    let (mut dataset, source) = match (&config.path, &config.generate) {
        (Some(path), _) if mindrecord::recognises(path) => (
            mindrecord::read(path, &mut notes)?,
            format!("the MindRecord graph {}", path.display()),
        ),
        (Some(path), generate) => {
            if generate.is_some() {
                notes.push("`dataset.generate` is not used, because `dataset.path` is set".into());
            }
            (formats::arrays::read(path, config)?, format!("NumPy arrays in {}", path.display()))
        }
        (None, Some(generator)) => {
            (generator.generate(seed)?, format!("a generated graph (seed {seed}), not real data"))
        }
        (None, None) => {
            return Err(Error::Invalid(
                "no data is named: set `dataset.path` or `dataset.generate`".into(),
            ));
        }
    };
    let split_is_ours = dataset.labels().is_some() && dataset.splits().is_empty();
    if split_is_ours {
        let shares = config.split.unwrap_or(DEFAULT_SPLIT);
        let nodes = dataset.labelled((0..dataset.target_nodes() as u32).map(NodeId));
        dataset = dataset.with_splits(Splits::random(nodes, shares, seed)?)?;
    }
    Ok(Loaded { dataset, source, notes, split_is_ours })
}
