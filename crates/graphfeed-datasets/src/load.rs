use std::{cell::LazyCell, fs, path::Path, sync::Arc};

use graphfeed_graph::{
    Dataset, INPUT_FEATURE, NodeId, NodeType, Splits,
    files::Existing,
    store::{self, Precision, Store},
};

use crate::{
    DEFAULT_SPLIT, DatasetConfig, Error, FeatureTable, Result, Transform,
    features::{FeatureColumns, RandomRows, compressed, degrees},
    formats::{self, stored},
    leak, named, numbers,
    reading::Reading,
    report::FileReport,
    tables,
    units::Scale,
};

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
    /// How each of the user's own files was read; for a store, at its import.
    pub files: Vec<FileReport>,
    /// The files in a data folder that were not read.
    pub unread: Vec<String>,
    /// Whether the split was drawn from `dataset.split_seed`, because the data has none.
    pub split_is_ours: bool,
    /// The headings of the features' columns, in order, if they came from a table that has some.
    pub feature_names: Vec<String>,
    /// The node types whose features came from a table with other numbers than 0 and 1.
    pub number_tables: Vec<NodeType>,
    /// What the targets of a regression have been through.
    pub transform: Transform,
    /// For a store, the keys that its files were read with.
    pub imported_with: Option<DatasetConfig>,
    /// Whether the graph came from a store.
    pub is_stored: bool,
    direction_is_open: bool,
    checks: Checks,
}

/// What has yet to be checked of data before a model learns from it.
#[derive(Clone, Debug)]
struct Checks {
    /// The target type's columns and their keys, unless they are known not to repeat the labels.
    features: Option<(FeatureColumns, FeatureTable)>,
    has_files: bool,
    /// Readers check the times of their files themselves.
    times_are_open: bool,
}

impl Checks {
    fn new(dataset: &Dataset, config: &DatasetConfig, reading: &Reading, has_files: bool) -> Self {
        let target = dataset.graph().node_sets().get(dataset.target().0).map(|set| set.name());
        let is_target =
            |part: &&FeatureTable| part.node_type.is_none() || part.node_type.as_deref() == target;
        let keys = config.features.0.iter().find(is_target).cloned().unwrap_or_default();
        let columns = reading.columns.get(&dataset.target().0).cloned().unwrap_or_default();
        Self {
            features: (!reading.is_checked).then_some((columns, keys)),
            has_files,
            times_are_open: !has_files
                || (reading.is_stored && !reading.is_checked && config.times.is_empty()),
        }
    }

    fn refusal(&self, dataset: &Dataset, uses_labels: bool) -> Result<Option<Error>> {
        if self.times_are_open
            && let Err(refusal) = Scale::check_graph(dataset.graph())
        {
            return Ok(Some(refusal));
        }
        let features = self.features.as_ref().filter(|_| uses_labels);
        features.map_or(Ok(None), |(columns, keys)| {
            leak::refusal(dataset, columns, keys, self.has_files)
        })
    }
}

impl Loaded {
    /// Data that a program built. Of `config`, only the [keys for it](DatasetConfig::for_memory) count.
    pub fn from_memory(dataset: Dataset, config: &DatasetConfig) -> Result<Self> {
        let dataset = if config.undirected == Some(true) { dataset.undirected()? } else { dataset };
        let reading = Reading { shares: config.split, ..Reading::default() };
        let checks = Checks::new(&dataset, &config.for_memory(), &reading, false);
        with_split((dataset, "data in memory".into()), config, reading, checks)
    }

    /// Why a model must not learn from the data, if its times are in different units or, where it
    /// `uses_labels`, its features repeat them. [`load`] has made sure of this, except for a store.
    pub fn refusal(&self, uses_labels: bool) -> Result<Option<Error>> {
        self.checks.refusal(&self.dataset, uses_labels)
    }

    fn checked(self) -> Result<Self> {
        // Whatever it holds, a store opens, and at once.
        let refusal = if self.is_stored { None } else { self.refusal(true)? };
        refusal.map_or(Ok(self), Err)
    }

    /// Fails if the edges are a plain list that could mean either a directed or an undirected
    /// graph, and `dataset.undirected` does not say which. Call it before training or walking.
    pub fn require_direction(&self) -> Result<()> {
        if self.direction_is_open && !self.dataset.graph().plain()?.is_symmetric() {
            return Err(Error::Invalid(
                "some edges are listed in one direction only: set `dataset.undirected` to true \
                 if each edge works both ways, or to false if it leads from source to target"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Gives each node type without features a row of random signs per node, so a model can train.
    ///
    /// The rows follow from `seed` and the nodes' ids, and take no memory. In a collection, where
    /// they would only let a model tell its graphs apart, each node gets its degree instead.
    pub fn fill_features(&mut self, seed: u64) -> Result<()> {
        let graph = self.dataset.graph().clone();
        if self.dataset.collection().is_some() && self.dataset.features().is_none() {
            self.dataset = self.dataset.clone().with_features(degrees(graph.plain()?)?)?;
            self.notes.push("no node has features, so each gets its degree as a category".into());
            return Ok(());
        }
        for (index, nodes) in graph.node_sets().iter().enumerate() {
            if nodes.features().find(INPUT_FEATURE).is_none() {
                let rows = Arc::new(RandomRows::new(nodes, seed));
                self.dataset = self.dataset.clone().with_features_of(NodeType(index), rows)?;
                let (name, width) = (nodes.name(), RandomRows::WIDTH);
                self.notes.push(format!(
                    "no {name} has features, so each gets {width} random values instead"
                ));
            }
        }
        Ok(())
    }
}

/// Reads or generates the data that `config` names. `seed` decides a generated graph, but no split.
///
/// Files whose features repeat the labels are refused, unless `dataset.features.allow` lists those.
pub fn load(config: &DatasetConfig, seed: u64) -> Result<Loaded> {
    load_unchecked(config, seed, None)?.checked()
}

/// As [`load`], for features that may not fit in memory and are then to be read from disk.
///
/// Dense features go to a nameless file in the folder `scratch`, and a store is opened with
/// [`Store::read`].
pub fn load_for_disk(config: &DatasetConfig, seed: u64, scratch: &Path) -> Result<Loaded> {
    load_unchecked(config, seed, Some(scratch))?.checked()
}

/// As [`load`] or, with `scratch`, [`load_for_disk`], but the features may repeat the labels.
///
/// It is for callers that use no labels, or that ask for the [`refusal`](Loaded::refusal) later.
pub fn load_unchecked(config: &DatasetConfig, seed: u64, scratch: Option<&Path>) -> Result<Loaded> {
    load_like(config, seed, scratch, &[])
}

/// As [`load_unchecked`], for new data that a model of `earlier` [files](Loaded::files) is to read.
///
/// Their categories and the values for empty cells apply, and they answer what the new files leave open.
pub fn load_like(
    config: &DatasetConfig,
    seed: u64,
    scratch: Option<&Path>,
    earlier: &[FileReport],
) -> Result<Loaded> {
    if let Some(scratch) = scratch {
        fs::create_dir_all(scratch).map_err(Error::io(scratch))?;
    }
    let mut reading = Reading { scratch, kept: earlier, ..Reading::default() };
    let (dataset, source) = read(config, seed, &mut reading)?;
    let checks = Checks::new(&dataset, config, &reading, true);
    with_split((dataset, source), config, reading, checks)
}

fn with_split(
    (mut dataset, source): (Dataset, String),
    config: &DatasetConfig,
    mut reading: Reading,
    checks: Checks,
) -> Result<Loaded> {
    let transform = transform_of(config, &reading);
    dataset = numbers::transformed(dataset, transform, reading.kept.is_empty())?;
    let split_is_ours = dataset.labels().is_some() && dataset.splits().is_empty();
    if split_is_ours {
        dataset = with_drawn_split(dataset, config, &reading)?;
    } else if config.split.is_some() && !dataset.splits().is_empty() {
        reading.notes.push(
            "`dataset.split` is not used, because the data has its own split of nodes".into(),
        );
    }
    fill_gaps(&dataset, &mut reading)?;
    // A store opens at once, and has the form that its import chose.
    if !reading.is_stored && !config.as_stored {
        dataset = compressed(dataset)?;
    }
    let number_tables = reading.columns.iter().filter(|(_, columns)| columns.has_numbers);
    Ok(Loaded {
        dataset,
        source,
        split_is_ours,
        transform,
        number_tables: number_tables.map(|(&of, _)| NodeType(of)).collect(),
        notes: reading.notes,
        files: reading.files,
        unread: reading.unread,
        feature_names: reading.feature_names,
        imported_with: reading.imported_with,
        is_stored: reading.is_stored,
        direction_is_open: reading.direction_is_open,
        checks,
    })
}

/// A store holds the targets as they were read, and what its import was told to make of them.
fn transform_of(config: &DatasetConfig, reading: &Reading) -> Transform {
    let has_own_labels = config.labels.0.iter().any(|part| part.path.is_some());
    let imported = reading.imported_with.as_ref().filter(|_| !has_own_labels);
    config.transform().or_else(|| imported?.transform()).unwrap_or_default()
}

fn with_drawn_split(
    dataset: Dataset,
    config: &DatasetConfig,
    reading: &Reading,
) -> Result<Dataset> {
    let nodes = dataset.labelled((0..dataset.example_count() as u32).map(NodeId));
    let shares = reading.shares.unwrap_or(DEFAULT_SPLIT);
    dataset.with_splits(Splits::random(nodes, shares, config.split_seed())?)
}

/// Fills the tables' empty cells from the training nodes, or from all nodes of a type without any.
fn fill_gaps(dataset: &Dataset, reading: &mut Reading) -> Result<()> {
    let train = LazyCell::new(|| dataset.nodes_of(&dataset.splits().train));
    for gaps in std::mem::take(&mut reading.gaps) {
        let is_target = gaps.node_type == dataset.target().0;
        let values = gaps.settle(if is_target { &train } else { &[] })?;
        let columns = &mut reading.files[gaps.report].columns;
        for (at, &value) in gaps.columns.iter().zip(values) {
            at.inspect(|&at| columns[at].fill.push(value));
        }
    }
    Ok(())
}

/// Writes the data that `config` names as a store in `folder`, and opens that.
///
/// Loading the store gives what loading the files gives, for any seed. Dense features are streamed.
/// A store of other data in `folder` is left alone, and the error is [`Error::OtherStore`].
pub fn import(
    config: &DatasetConfig,
    seed: u64,
    folder: &Path,
    precision: Precision,
) -> Result<Loaded> {
    import_with(config, seed, folder, precision, Existing::Refuse)
}

/// As [`import`], where `other_data` says what becomes of a store of other data.
pub fn import_with(
    config: &DatasetConfig,
    seed: u64,
    folder: &Path,
    precision: Precision,
    other_data: Existing,
) -> Result<Loaded> {
    store::check_destination(folder)?;
    let is_new = !folder.exists();
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    let mut reading = Reading { scratch: Some(folder), ..Reading::default() };
    let written = read(config, seed, &mut reading).and_then(|(mut dataset, source)| {
        let is_open = dataset.labels().is_some() && dataset.splits().is_empty();
        let fills =
            reading.gaps.iter().any(|gaps| gaps.has_any && gaps.node_type == dataset.target().0);
        let mut split = dataset.clone();
        if is_open && !reading.gaps.is_empty() {
            split = with_drawn_split(split, config, &reading)?;
        }
        fill_gaps(&split, &mut reading)?;
        // With another split, held-out nodes would have had a say in what the store's cells hold.
        if is_open && fills {
            dataset = split;
            reading.notes.push(
                "the store keeps the split whose training nodes filled its empty cells".into(),
            );
        }
        if !config.as_stored {
            dataset = compressed(dataset)?;
        }
        Checks::new(&dataset, config, &reading, true)
            .refusal(&dataset, true)?
            .map_or(Ok(()), Err)?;
        reading.is_checked = true;
        let transform = transform_of(config, &reading);
        numbers::transformed(dataset.clone(), transform, true)?;
        let keys = reading.imported_with.get_or_insert_with(|| config.clone());
        keys.normalize = config.normalize.or(keys.normalize);
        if keys.transform().unwrap_or_default() != transform {
            keys.labels.0.resize(1, Default::default());
            keys.labels.0[0].transform = Some(transform);
        }
        stored::write(&dataset, &source, &reading, folder, (precision, other_data))
    });
    if written.is_err() && is_new {
        // It is empty, unless someone else has begun to use it.
        _ = fs::remove_dir(folder);
    }
    written?;
    load(&DatasetConfig { split_seed: config.split_seed, ..DatasetConfig::at(folder) }, seed)
}

/// Reads all of a store's features again, and compares their checksums. False if the data is no store.
pub fn verify(config: &DatasetConfig) -> Result<bool> {
    let folder = match (&config.path, &config.name) {
        (Some(path), _) => store::find(path),
        (None, Some(name)) => Some(named::store_folder(name)?),
        (None, None) => None,
    };
    folder.map_or(Ok(false), |folder| Store::open(&folder)?.verify().map(|()| true))
}

/// The data with no split but its own, and where it came from.
fn read(config: &DatasetConfig, seed: u64, reading: &mut Reading) -> Result<(Dataset, String)> {
    // Bad shares are refused before the data is read, even if it then has no use for them.
    config.split.map(|shares| Splits::random(Vec::new(), shares, seed)).transpose()?;
    let config = &mut formats::with_indexes(config)?;
    config.labels.0.retain(|keys| keys.transform.map(numbers::only_key).as_ref() != Some(keys));
    reading.begin(config);
    let has_edges = config.edges.0.iter().any(|part| part.path.is_some());
    let mut given = [
        ("path", config.path.is_some()),
        ("edges", has_edges && config.path.is_none()),
        ("name", config.name.is_some()),
        ("generate", config.generate.is_some()),
    ]
    .into_iter()
    .filter_map(|(key, is_set)| is_set.then_some(key));
    if let Some(used) = given.next() {
        let unused = given
            .map(|key| format!("`dataset.{key}` is not used, because `dataset.{used}` is set"));
        reading.notes.extend(unused);
    }
    if let Some(path) = &config.path
        && let (Err(cause), Some(advice)) = (path.metadata(), named::advice(path))
    {
        return Err(Error::content(path, format!("{cause}; {advice}")));
    }
    let (mut dataset, source) = if config.path.is_some() || has_edges {
        formats::read(config, reading)?
    } else {
        let (base, source) = match (&config.name, &config.generate) {
            (Some(name), _) => named::open(name, config.mirror.as_deref(), reading)?,
            (None, Some(generator)) => (
                generator.generate(seed)?,
                format!(
                    "a generated graph (seed {}), not real data",
                    generator.seed.unwrap_or(seed)
                ),
            ),
            (None, None) => {
                return Err(Error::Invalid(
                    "no data is named: set `dataset.path`, `dataset.edges`, `dataset.name` or \
                     `dataset.generate`"
                        .into(),
                ));
            }
        };
        (tables::extend(base, config, reading)?, source)
    };
    if config.undirected == Some(true) && !reading.is_undirected {
        (dataset, reading.is_undirected) = (dataset.undirected()?, true);
    }
    let dataset = formats::splits::attach(
        dataset,
        &DatasetConfig { split_file: reading.keys.split_file.clone(), ..config.clone() },
        reading,
    )?;
    let dataset = tables::times::attach(dataset, config, reading)?;
    reading.direction_is_open &= config.undirected.is_none();
    reading.shares = config.split.or(reading.shares);
    Ok((dataset, source))
}
