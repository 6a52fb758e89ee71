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
    Column, DatasetConfig, EdgeTable, Error, FeatureTable, LabelTable, Parts, Result,
    config::Part,
    file_names::{holds_parts, is_numpy, series},
    reading::Reading,
    tables,
};

pub(super) const FEATURES: &[&str] = &["feature", "features", "feat", "feats", "attributes", "x"];

/// A folder's files and folders of parts, in order, without hidden ones and those that are surely no data.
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
            (file.is_file() || (!roles(file).is_empty() && holds_parts(file)))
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
            let own = roles(file);
            data.iter().any(|(_, other)| own.is_empty() || roles(other).contains(&own[0]))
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
        reading.unread.extend(self.predictions.iter().map(|file| file.display().to_string()));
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
        // MUSAE's features are `NAME.json`, beside `NAME_edges.csv`.
        let is_musae = |file: &Path| {
            let has_edges = self.files.iter().any(|other| stem(other) == stem(file) + "_edges");
            key == "features" && extension(file) == "json" && has_edges
        };
        let what = format!("files for `dataset.{key}`");
        let alone = self.one(&what, |file| roles(file) == [key])?;
        alone.map_or_else(
            || self.one(&what, |file| roles(file).contains(&key) || is_musae(file)),
            |file| Ok(Some(file)),
        )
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

/// The keys that the words of a file's name suggest.
fn roles(file: &Path) -> &'static [&'static str] {
    let says = |words: &[&str]| says(file, words);
    let splits: [(&[&str], &[&str]); 3] = [
        (&["train"], &["train"]),
        (&["val"], &["val", "valid", "validation"]),
        (&["test"], &["test"]),
    ];
    let split = splits.into_iter().find_map(|(key, words)| says(words).then_some(key));
    let edges = says(&["edge", "edges", "edgelist", "links", "relationships"]);
    let labels = says(&["label", "labels", "target", "targets", "class", "classes", "y"]);
    // An array such as `node_embeddings.npy` says something of the nodes, and does not list them.
    let lists_nodes = !is_numpy(file) || says(&["nodes", "vertices", "id", "ids", "list"]);
    match (split, edges, labels, says(FEATURES)) {
        // BlogCatalog's name for its labels.
        _ if stem(file) == "group-edges" => &["labels"],
        (Some(split), false, false, false) => split,
        (None, true, false, false) => &["edges"],
        (None, false, true, false) => &["labels"],
        (None, false, false, true) => &["features"],
        // Geom-GCN's `out1_node_feature_label.txt`.
        (None, false, true, true) if stem(file).ends_with("feature_label") => {
            &["features", "labels"]
        }
        (None, false, false, false) if says(&["node", "nodes", "vertices"]) && lists_nodes => {
            &["nodes"]
        }
        _ if says(&["split", "splits"]) && extension(file) == "npz" => &["split_file"],
        _ => &[],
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
    if !path.is_dir() || holds_parts(path) {
        fill(&mut config.edges, || Ok(Some(path.into())))?;
        if config.edges.0.iter().all(|part| part.path.as_deref() != Some(path)) {
            return Err(Error::content(
                path,
                "`dataset.path` and `dataset.edges` both name the edges",
            ));
        }
        return Ok(());
    }
    let mut folder = Folder::open(path)?;
    let all = folder.files.clone();
    // Beside edges that are called `train`, the files `valid` and `test` hold links too.
    let edges = Vec::from_iter(config.edges.0.iter().filter_map(|part| part.path.as_deref()));
    if edges.iter().any(|file| roles(file) == ["train"]) || config.splits_links {
        folder.files.retain(|file| !matches!(roles(file), ["train" | "val" | "test"]));
    }
    let is_version_1 = config.first_release;
    let find = |key: &str| match folder.for_role(key)? {
        // Version 1 took any JSON without a role for features, and knew no file with two roles.
        None if is_version_1 && key == "features" => folder.one("JSON files", |file| {
            let is_about = says(file, &["meta", "metadata", "config", "info"]);
            extension(file) == "json" && roles(file).is_empty() && !is_about
        }),
        found => Ok(found.filter(|file| !is_version_1 || roles(file).len() < 2)),
    };
    let named = Vec::from_iter(all.iter().filter(|file| roles(file) == ["edges"]));
    if let [first, _, ..] = named[..]
        && config.edges.0.len() < 2
        && edges.is_empty()
        && named
            .iter()
            .all(|file| series(file) == series(first) && extension(file) == extension(first))
    {
        let keys = config.edges.0.pop().unwrap_or_default();
        let part = |file: &PathBuf| EdgeTable { path: Some(file.clone()), ..keys.clone() };
        config.edges.0.extend(named.into_iter().map(part));
    }
    fill(&mut config.edges, || find("edges"))?;
    if config.edges.is_empty() {
        let advice = match folder
            .files
            .iter()
            .any(|file| holds_whole_graph(file) && extension(file) != "npz")
        {
            true => "give one of them as `dataset.path`".into(),
            false => {
                let likely = all.iter().find(|file| roles(file) == ["train"]).or(all.first());
                let likely = likely.map_or("FILE".into(), |file| file.display().to_string());
                format!(
                    "name the edges, as in `--set dataset.edges={likely}`, and any other files with \
                     `dataset.features` and `dataset.labels`"
                )
            }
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
    if config.splits().iter().all(|parts| parts.is_empty())
        && config.split_file.is_none()
        && !is_version_1
    {
        // Of several published splits, the user chooses one.
        config.split_file = find("split_file").ok().flatten();
        reading.keys.split_file.clone_from(&config.split_file);
    }
    let is_used = named_in(config);
    note_unread(path, &Vec::from_iter(all.iter().filter(|file| !is_used(file))), reading);
    Ok(())
}

/// Tells whether `config` names a file, under any spelling of its path.
fn named_in(config: &mut DatasetConfig) -> impl Fn(&Path) -> bool + use<> {
    let named: Vec<_> =
        config.paths_mut().iter().filter_map(|path| path.canonicalize().ok()).collect();
    move |file| file.canonicalize().is_ok_and(|file| named.contains(&file))
}

pub(super) fn note_unread(folder: &Path, files: &[impl AsRef<Path>], reading: &mut Reading) {
    reading.unread.extend(files.iter().map(|file| file.as_ref().display().to_string()));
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
    reading.keys.text_ids = true;
    let dataset = tables::read(&config, reading)?;
    reading.direction_is_open = false;
    reading.note_if_directed(&dataset);
    Ok(dataset)
}
