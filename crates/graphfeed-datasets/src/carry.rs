//! The keys that carry over from one data set's config to new data.

use std::path::{Path, PathBuf};

use crate::{
    Column, DatasetConfig, EdgeTable, FeatureTable, LabelTable, Parts,
    config::{Part, TableFile},
    file_names::{holds_parts, is_numpy, is_table, stem},
    formats::{self, Folder, Layout},
    numbers,
    text::{Columns, Hints, Table, headings},
};

impl DatasetConfig {
    /// The same data, normalised as `earlier` is and, unless it says how, made undirected and split alike.
    pub fn prepared_like(self, earlier: &Self) -> Self {
        Self {
            undirected: self.undirected.or(earlier.undirected),
            as_stored: self.as_stored || earlier.as_stored,
            first_release: self.first_release || earlier.first_release,
            normalize: earlier.normalize,
            split: self.split.or(earlier.split),
            split_seed: self.split_seed.or(earlier.split_seed),
            ..self
        }
    }

    /// The keys that mean something for data in memory.
    pub fn for_memory(&self) -> Self {
        let allowing = self.features.0.iter().filter(|part| part.allow.is_some()).map(|part| {
            let (allow, node_type) = (part.allow.clone(), part.node_type.clone());
            FeatureTable { allow, node_type, ..FeatureTable::default() }
        });
        let labels = Parts(self.transform().map(numbers::only_key).into_iter().collect());
        Self { features: Parts(allowing.collect()), labels, ..Self::default() }.prepared_like(self)
    }

    /// As [`prepared_like`](Self::prepared_like), and each file also gets the keys that it lacks
    /// from the file that had its role in `earlier`.
    ///
    /// No file of `earlier` is read: in a folder, files of the same names take their roles. The new
    /// files need not have the labels, or the columns that were skipped.
    pub fn read_like(self, earlier: &Self) -> Self {
        let mut new = self.prepared_like(earlier);
        new.text_ids |= earlier.text_ids;
        let namesake = new.path.as_ref().zip(earlier.path.as_ref());
        let namesake = namesake.and_then(|(folder, old)| beside(folder, old));
        new.path = namesake.filter(|file| file.is_file() || holds_parts(file)).or(new.path);
        let (from, to) = (Place::of(earlier), Place::of(&new));

        let is_typed = earlier.edges.0.iter().any(|part| part.source_type.is_some());
        if to.layout == Some(Layout::Tables) || (is_typed && !new.edges.is_empty()) {
            to.carry_edges(&mut new, earlier);
            to.carry("nodes", &mut new.nodes, &earlier.nodes, |old, _| old.count = None);
        }
        to.carry("labels", &mut new.labels, &earlier.labels, |old, new| {
            let shares_file = earlier.features.0.iter().any(|features| features.path == old.path);
            to.trim_labels(old, new, shares_file);
        });
        to.carry("features", &mut new.features, &earlier.features, |old, new| {
            let labels = earlier.labels.0.iter().filter(|labels| labels.path == old.path);
            let named = labels.flat_map(|labels| label_columns(labels).chain(&labels.split));
            let named = named.filter(|c| matches!(c, Column::Name(name) if !name.is_empty()));
            let named = Vec::from_iter(named.filter(|_| old.path.is_some()).cloned());
            if !named.is_empty() {
                old.skip.get_or_insert_default().extend(named);
            }
            to.trim_features(old, new, &from);
        });
        to.carry("times", &mut new.times, &earlier.times, |_, _| {});
        to.carry("train", &mut new.train, &earlier.train, |_, _| {});
        to.carry("val", &mut new.val, &earlier.val, |_, _| {});
        to.carry("test", &mut new.test, &earlier.test, |_, _| {});
        new.carry_arrays(earlier);
        new
    }
}

/// Where a data set's files are.
struct Place {
    /// Unknown if the data is gone.
    layout: Option<Layout>,
    folder: Option<Folder>,
}

impl Place {
    fn of(config: &DatasetConfig) -> Self {
        let layout = formats::layout(config);
        let folder = config.path.as_deref().filter(|_| layout != Some(Layout::Store));
        Self { layout, folder: folder.and_then(|path| Folder::open(path).ok()) }
    }

    fn namesake(&self, old: &Option<PathBuf>) -> Option<PathBuf> {
        beside(&self.folder.as_ref()?.path, old.as_ref()?)
    }

    /// The file that is named like `old`, or else like its role.
    fn file(&self, role: &str, old: &Option<PathBuf>) -> Option<PathBuf> {
        let tables = self.folder.as_ref().filter(|_| self.layout == Some(Layout::Tables));
        (self.namesake(old).filter(|file| file.exists())).or_else(|| tables?.for_role(role).ok()?)
    }

    /// `trim` takes from a copy of the old keys those that do not suit the new file.
    fn carry<T: Part>(
        &self,
        role: &str,
        parts: &mut Parts<T>,
        earlier: &Parts<T>,
        trim: impl Fn(&mut T, &mut T),
    ) {
        let is_implied = parts.is_empty();
        if is_implied {
            parts.0.resize(earlier.0.len(), T::default());
        }
        let count = parts.0.len();
        for (index, new) in parts.0.iter_mut().enumerate() {
            let same_place = earlier.0.get(index).filter(|_| count == earlier.0.len());
            let Some(old) = counterpart(new, &earlier.0).or(same_place) else { continue };
            if new.path().is_none() {
                *new.path_mut() = match count {
                    1 => self.file(role, old.path()),
                    // A missing one is then an error that names it.
                    _ => self.namesake(old.path()),
                };
            }
            let mut old = old.clone();
            trim(&mut old, new);
            new.inherit(old);
        }
        // Without a file, keys can only be about the edges, or the features of a whole graph.
        let needs_no_file = |part: &T| match self.layout {
            Some(Layout::Tables) => role == "edges" && count == 1,
            _ => role == "features" && *part != T::default(),
        };
        parts.0.retain(|part| !is_implied || part.path().is_some() || needs_no_file(part));
    }

    fn carry_edges(&self, new: &mut DatasetConfig, earlier: &DatasetConfig) {
        let single = new.path.as_deref().filter(|path| path.is_file());
        self.carry("edges", &mut new.edges, &earlier.edges, |old: &mut EdgeTable, new| {
            if new.path.as_deref().or(single).is_some_and(is_numpy) {
                (old.source, old.target) = (None, None);
            }
        });
    }

    fn trim_labels(&self, old: &mut LabelTable, new: &mut LabelTable, shares_file: bool) {
        old.ids = self.namesake(&old.ids);
        // New data is only predicted for, so it needs no split.
        old.split = old.split.take().map(|_| Column::Name(String::new()));
        if new.id.is_some() || new.first_id.is_some() || new.ids.is_some() {
            (old.id, old.first_id, old.ids) = (None, None, None);
        }
        if new.column.is_some() || new.columns.is_some() {
            (old.column, old.columns) = (None, None);
        }
        // Tomorrow's table has yet to get its column of labels.
        let is_namesake = new.path.is_some() && new.path == self.namesake(&old.path);
        let has_none = |table: &Columns| {
            let mut named = label_columns(old).filter(|column| is_name(column));
            let is_empty = |at: usize| table.cells(at).next().is_none();
            match label_columns(old).next() {
                Some(_) => named.any(|column| table.find(column).ok().is_none_or(is_empty)),
                None => shares_file && table.headed(headings::LABEL).is_none_or(is_empty),
            }
        };
        if is_namesake && with_header(new, old, has_none) == Some(true) {
            new.path = None;
        }
    }

    fn trim_features(&self, old: &mut FeatureTable, new: &FeatureTable, from: &Self) {
        let kinds = [from.kind(from.file("features", &None), old), self.kind(None, new)];
        let chosen = || old.columns.iter().chain(&old.skip).flatten();
        // A store has been through the choice already, and a table's positions count its ids.
        let means_the_same = match kinds {
            [Some(Layout::Store), Some(Layout::Tables)] => chosen().all(is_name),
            [Some(Layout::Store), Some(Layout::Whole)] => !chosen().any(is_name),
            [None, now] => now != Some(Layout::Store),
            [then, now] => then == now,
        };
        if !means_the_same || new.columns.is_some() || new.skip.is_some() {
            (old.columns, old.skip) = (None, None);
        }
        let mut skip = old.skip.take();
        with_header(new, old, |table| {
            skip.iter_mut().for_each(|skip| skip.retain(|c| !is_name(c) || table.find(c).is_ok()));
        });
        old.skip = skip;
        old.ids = self.namesake(&old.ids);
        if new.id.is_some() || new.first_id.is_some() || new.ids.is_some() || new.path.is_none() {
            (old.id, old.first_id, old.ids) = (None, None, None);
        }
        if kinds[1] != Some(Layout::Tables) {
            (old.id, old.graph, old.categorical) = (None, None, None);
        }
        if new.path.is_none() {
            let (columns, skip) = (old.columns.take(), old.skip.take());
            let node_type = old.node_type.take().filter(|_| columns.is_some() || skip.is_some());
            *old = FeatureTable { columns, skip, node_type, ..FeatureTable::default() };
        }
    }

    /// Whether features come from a table, a store, or an array that is read whole.
    fn kind(&self, found: Option<PathBuf>, keys: &FeatureTable) -> Option<Layout> {
        match keys.path.clone().or(found) {
            Some(file) if is_table(&file) => Some(Layout::Tables),
            Some(_) => Some(Layout::Whole),
            None => self.layout,
        }
    }
}

fn beside(folder: &Path, namesake: &Path) -> Option<PathBuf> {
    Some(folder.join(namesake.file_name()?))
}

/// The one of `earlier` that is about the same nodes or relation, or else has the same file name.
fn counterpart<'a, T: Part>(new: &T, earlier: &'a [T]) -> Option<&'a T> {
    let agrees = |old: &&T| {
        let mut pairs = old.subject().into_iter().zip(new.subject());
        pairs.all(|(old, new)| old.is_none() || new.is_none() || old == new)
    };
    let name = |part: &T| part.path().as_deref().map(stem);
    match Vec::from_iter(earlier.iter().filter(agrees))[..] {
        [only] => Some(only),
        ref several => {
            several.iter().copied().find(|old| name(new).is_some() && name(old) == name(new))
        }
    }
}

fn label_columns(labels: &LabelTable) -> impl Iterator<Item = &Column> {
    labels.column.iter().chain(labels.columns.iter().flatten())
}

fn is_name(column: &Column) -> bool {
    matches!(column, Column::Name(_))
}

/// What `look` makes of the columns of `new` under its first row, if it is a table. Reading it reports any fault.
fn with_header<T: Part, R>(new: &T, old: &T, look: impl FnOnce(&Columns) -> R) -> Option<R> {
    let mut keys = new.clone();
    keys.inherit(old.clone());
    // A pipe can be read only once.
    let file = keys
        .file()
        .ok()
        .filter(|file| is_table(file.path) && (file.path.is_file() || file.path.is_dir()))?;
    let file = TableFile { header: Some(true), ..file };
    Some(look(&Table::open(file, &Hints::NONE).ok()?.columns))
}
