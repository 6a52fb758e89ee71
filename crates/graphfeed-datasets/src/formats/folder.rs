//! Which of a folder's tables is which, by the words in their names.

use std::{
    fs,
    path::{Path, PathBuf},
};

use graphfeed_graph::Dataset;

use super::{
    extension, holds_whole_graph,
    predicted::{Likeness, likeness},
    says, stem,
};
use crate::{
    Column, DatasetConfig, EdgeTable, Error, FeatureTable, LabelTable, Parts, Result, config::Part,
    reading::Reading, tables,
};

pub(super) const FEATURES: &[&str] = &["feature", "features", "feat", "feats", "attributes", "x"];

/// A folder's files, in order, without hidden ones and those that are surely no data.
pub(crate) struct Folder {
    pub path: PathBuf,
    pub files: Vec<PathBuf>,
    /// What `predict` may have written. It is not among `files`.
    predictions: Vec<PathBuf>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let entries =
            fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = entries.map_err(Error::io(path))?;
        files.retain(|file| {
            let (stem, extension) = (stem(file), extension(file));
            file.is_file()
                && !stem.is_empty()
                && !stem.starts_with(['.', '~'])
                && !["readme", "license", "licence", "citing", "sha256sums", "desktop"]
                    .contains(&&*stem)
                && !["md", "toml", "db", "py", "ipynb", "pdf"].contains(&&*extension)
        });
        files.sort();
        let all = Vec::from_iter(files.into_iter().map(|file| (likeness(&file), file)));
        let data = Vec::from_iter(all.iter().filter(|(likeness, _)| likeness.is_none()));
        let is_spare = |file: &Path| {
            let own = role(file);
            data.iter().any(|(_, other)| own.is_none() || role(other) == own)
        };
        let (mut files, mut predictions) = (Vec::new(), Vec::new());
        for (likeness, file) in &all {
            match likeness {
                Some(Likeness::Sure) => predictions.push(file.clone()),
                Some(Likeness::Doubtful) if is_spare(file) => predictions.push(file.clone()),
                _ => files.push(file.clone()),
            }
        }
        Ok(Self { path: path.into(), files, predictions })
    }

    /// Takes back the predictions that `config` names, and notes the others.
    pub fn sort_out_predictions(&mut self, config: &mut DatasetConfig, reading: &mut Reading) {
        let is_named = named_in(config);
        self.files.extend(self.predictions.extract_if(.., |file| is_named(file)));
        if !self.predictions.is_empty() {
            reading.notes.push(format!(
                "{}: taken for the output of `predict`, and read only if `[dataset]` names it: {}",
                self.path.display(),
                names(&self.predictions)
            ));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).is_file()
    }

    /// The folder's file, if it holds nothing else.
    pub fn only_file(&self) -> Option<PathBuf> {
        let is_alone = self.files.len() == 1 && !self.path.join("raw").is_dir();
        self.files.first().filter(|file| is_alone && stem(file) != "edge_index").cloned()
    }

    /// The file whose name suggests the key `dataset.KEY`.
    pub fn for_role(&self, key: &str) -> Result<Option<PathBuf>> {
        self.one(&format!("files for `dataset.{key}`"), |file| role(file) == Some(key))
    }

    /// The file that `fits`, if there is one. Several are an error.
    pub fn one(&self, what: &str, fits: impl Fn(&Path) -> bool) -> Result<Option<PathBuf>> {
        match &Vec::from_iter(self.files.iter().filter(|file| fits(file)))[..] {
            [] => Ok(None),
            [only] => Ok(Some(only.to_path_buf())),
            several => Err(Error::content(
                &self.path,
                format!("it holds several {what}: {}; name the one to read", names(several)),
            )),
        }
    }
}

pub(super) fn names(files: &[impl AsRef<Path>]) -> String {
    let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let shown = Vec::from_iter(files.iter().take(12).map(|file| name(file.as_ref()))).join(", ");
    if files.len() > 12 { format!("{shown} and {} more", files.len() - 12) } else { shown }
}

/// The key that a file's name suggests.
fn role(file: &Path) -> Option<&'static str> {
    let (stem, extension) = (stem(file), extension(file));
    let says = |words: &[&str]| says(file, words);
    let split =
        [("train", &["train"][..]), ("val", &["val", "valid", "validation"]), ("test", &["test"])];
    let split = split.into_iter().find_map(|(key, words)| says(words).then_some(key));
    let edges = says(&["edge", "edges", "edgelist", "links", "relationships"]);
    let labels = says(&["label", "labels", "target", "targets", "class", "classes", "y"]);
    let features = says(FEATURES);
    match (split, edges, labels, features) {
        // BlogCatalog's name for its labels.
        _ if stem == "group-edges" => Some("labels"),
        (Some(split), false, false, false) => Some(split),
        (None, true, false, false) => Some("edges"),
        (None, false, true, false) => Some("labels"),
        (None, false, false, true) => Some("features"),
        (None, false, false, false) if says(&["node", "nodes", "vertices"]) => Some("nodes"),
        (None, false, false, false)
            if extension == "json" && !says(&["meta", "metadata", "config", "info"]) =>
        {
            Some("features")
        }
        _ => None,
    }
}

/// Fills in the paths that `config` leaves open: from a folder, or with a file of edges.
pub(super) fn name_tables(
    path: &Path,
    config: &mut DatasetConfig,
    reading: &mut Reading,
) -> Result<()> {
    fn fill<T: Part>(
        parts: &mut Parts<T>,
        find: impl FnOnce() -> Result<Option<PathBuf>>,
    ) -> Result<()> {
        match &mut parts.0[..] {
            [] => parts.0.extend(find()?.map(T::from)),
            [only] if only.file().is_err() => *only.path_mut() = find()?,
            _ => {}
        }
        Ok(())
    }
    if !path.is_dir() {
        fill(&mut config.edges, || Ok(Some(path.into())))?;
        if config.edges.0.iter().all(|part| part.path.as_deref() != Some(path)) {
            return Err(Error::content(
                path,
                "`dataset.path` and `dataset.edges` both name the edges",
            ));
        }
        return Ok(());
    }
    let folder = Folder::open(path)?;
    let find = |key: &str| folder.for_role(key);
    fill(&mut config.edges, || find("edges"))?;
    if config.edges.is_empty() {
        let advice = match folder
            .files
            .iter()
            .any(|file| holds_whole_graph(file) && extension(file) != "npz")
        {
            true => "give one of them as `dataset.path`",
            false => "name them with `dataset.edges`, `dataset.features` and `dataset.labels`",
        };
        let files = names(&folder.files);
        return Err(Error::content(
            path,
            format!("no data set is recognised among its files [{files}]; {advice}"),
        ));
    }
    if config.nodes.0.iter().all(|part| part.count.is_none()) {
        fill(&mut config.nodes, || find("nodes"))?;
    }
    fill(&mut config.features, || find("features"))?;
    fill(&mut config.labels, || find("labels"))?;
    fill(&mut config.train, || find("train"))?;
    fill(&mut config.val, || find("val"))?;
    fill(&mut config.test, || find("test"))?;
    let is_used = named_in(config);
    note_unread(path, &Vec::from_iter(folder.files.iter().filter(|file| !is_used(file))), reading);
    Ok(())
}

/// Tells whether `config` names a file, under any spelling of its path.
fn named_in(config: &mut DatasetConfig) -> impl Fn(&Path) -> bool + use<> {
    let named: Vec<_> =
        config.paths_mut().iter().filter_map(|path| path.canonicalize().ok()).collect();
    move |file| file.canonicalize().is_ok_and(|file| named.contains(&file))
}

pub(super) fn note_unread(folder: &Path, files: &[impl AsRef<Path>], reading: &mut Reading) {
    if !files.is_empty() {
        reading.notes.push(format!("{}: not read: {}", folder.display(), names(files)));
    }
}

/// Reads `NAME.cites` and `NAME.content`, given either. Edges lead from citing to cited.
pub(super) fn read_linqs(either: &Path, reading: &mut Reading) -> Result<Dataset> {
    let [cites, content] = ["cites", "content"].map(|end| Some(either.with_extension(end)));
    let (header, at) = (Some(false), |position| Some(Column::Position(position)));
    let config = DatasetConfig {
        edges: EdgeTable {
            path: cites,
            header,
            source: at(1),
            target: at(0),
            ..EdgeTable::default()
        }
        .into(),
        features: FeatureTable { path: content.clone(), header, ..FeatureTable::default() }.into(),
        labels: LabelTable {
            path: content,
            header,
            column: at(-1),
            multi: Some(false),
            ..LabelTable::default()
        }
        .into(),
        // CiteSeer has ids of both kinds.
        text_ids: true,
        ..DatasetConfig::default()
    };
    let dataset = tables::read(&config, reading)?;
    reading.direction_is_open = false;
    reading.note_if_directed(&dataset);
    Ok(dataset)
}
