use std::{path::Path, sync::Arc};

use bytemuck::Pod;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::{format::*, mapped::Mapped, receipt::Receipt};
use crate::{
    Collection, Columns, Csr, Dataset, Element, Error, Features, GraphBuilder, LabelValues, Labels,
    Names, NodeType, Relation, Result, RowFile, SparseTable, Splits, Storage, Table, Values,
    features::file::read_exact_at,
    files, memory,
    nodes::names::NameValues,
    topology::edges::{Compressed, check_finite},
};

/// Features up to this size take a few milliseconds to check, so they get no [`Receipt`].
const ALWAYS_CHECKED_BYTES: u64 = 16 << 20;

/// An open store.
#[derive(Clone, Debug)]
pub struct Store {
    file: Mapped,
    manifest: Arc<Manifest>,
    dataset: Dataset,
}

impl Store {
    /// Maps the store in a folder, and refuses it if any bit is wrong.
    ///
    /// Large features are read for this only once for each change of the file, which is noted in
    /// the [cache folder](files::cache_dir).
    pub fn open(folder: &Path) -> Result<Self> {
        Self::new(folder, Access::Map)
    }

    /// As [`open`](Self::open), but only the features are mapped, and all else is read into memory.
    ///
    /// If the features are then read from the file, not the mapping, a failing disk or a file that is cut
    /// short gives an error, where touching a mapping would kill the process.
    pub fn read(folder: &Path) -> Result<Self> {
        Self::new(folder, Access::Copy)
    }

    fn new(folder: &Path, access: Access) -> Result<Self> {
        let path = find(folder).unwrap_or_else(|| folder.join(FILE_NAME));
        files::note_input(&path);
        let file = Mapped::open(&path)?;
        check_header(&file)?;
        let (manifest, end) = manifest(&file).map_err(damaged(&path))?;
        let sections = Sections { file: &file, access, end };
        let dataset = sections.dataset(&manifest).map_err(damaged(&path))?;
        let store = Self { file, manifest: Arc::new(manifest), dataset };
        if !store.receipt().is_some_and(|receipt| receipt.is_kept()) {
            store.verify()?;
        }
        Ok(store)
    }

    fn receipt(&self) -> Option<Receipt> {
        let bytes: u64 = self.manifest.features().map(|feature| feature.values.bytes).sum();
        (bytes > ALWAYS_CHECKED_BYTES).then(|| Receipt::for_file(&self.file.file))?
    }

    /// The data, which stays mapped for as long as any part of it is held.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// What the writer noted.
    pub fn metadata(&self) -> &Metadata {
        &self.manifest.metadata
    }

    /// The size of the file.
    pub fn bytes(&self) -> usize {
        self.file.bytes().len()
    }

    /// Reads every feature and compares its checksum, even if the file seems unchanged, as it does
    /// when a disk decays.
    pub fn verify(&self) -> Result<()> {
        let receipt = self.receipt().filter(Receipt::settle);
        let checked =
            self.manifest.features().try_for_each(|feature| check_feature(&self.file, feature));
        receipt.iter().for_each(if checked.is_ok() { Receipt::keep } else { Receipt::withdraw });
        checked.map_err(damaged(&self.file.path))
    }
}

pub(super) fn check_header(file: &Mapped) -> Result<()> {
    let problem = match file.bytes().first_chunk::<HEADER_BYTES>().map(|start| start.split_at(8)) {
        Some((magic, _)) if magic != MAGIC => "this is not a store, or its start is damaged".into(),
        Some((_, version)) if !(1..=VERSION).contains(&number(version)) => {
            let version = number(version);
            format!(
                "the store has version {version}, but this program reads 1 to {VERSION}; import the data again"
            )
        }
        _ => return Ok(()),
    };
    Err(Error::content(&*file.path, problem))
}

/// The manifest, and the byte at which it starts.
pub(super) fn manifest(file: &Mapped) -> Result<(Manifest, usize)> {
    let cut_short = || Error::Invalid("its end is missing or wrong: is it cut short?".into());
    let (body, trailer) = file.bytes().split_last_chunk::<TRAILER_BYTES>().ok_or_else(cut_short)?;
    let start = body.len().checked_sub(number(trailer) as usize);
    let start = start.filter(|_| trailer.ends_with(MAGIC)).ok_or_else(cut_short)?;
    if xxh3_64(&body[start..]) != number(&trailer[8..]) {
        return Err(Error::Invalid("the manifest does not match its checksum".into()));
    }
    let manifest = serde_json::from_slice(&body[start..]);
    Ok((manifest.map_err(|cause| Error::Invalid(cause.to_string()))?, start))
}

/// Reads from the file: through the mapping, all the features would count in the process's memory.
fn check_feature(file: &Mapped, feature: &StoredFeature) -> Result<()> {
    let Section { offset, bytes, checksum: expected } = feature.values;
    let hash = |buffer: &mut Vec<u8>, block: usize| {
        let start = block * BLOCK;
        buffer.resize(BLOCK.min(bytes as usize - start), 0);
        read_exact_at(&file.file, buffer, offset + start as u64).map(|()| xxh3_64(buffer))
    };
    let blocks = (0..(bytes as usize).div_ceil(BLOCK)).into_par_iter();
    let hashes: Result<Vec<_>, _> = blocks.map_init(Vec::new, hash).collect();
    if checksum(&hashes.map_err(Error::io(&*file.path))?) != expected {
        return Err(mismatch(&format!("values of feature `{}`", feature.name)));
    }
    Ok(())
}

fn mismatch(what: &str) -> Error {
    Error::Invalid(format!("the {what} do not match their checksum"))
}

fn damaged(path: &Path) -> impl FnOnce(Error) -> Error {
    move |cause| {
        Error::content(path, format!("the store is damaged ({cause}); import the data again"))
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytemuck::pod_read_unaligned(&bytes[..8])
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Map,
    Copy,
}

struct Sections<'a> {
    file: &'a Mapped,
    access: Access,
    /// Where the manifest starts.
    end: usize,
}

impl Sections<'_> {
    /// No checksum covers the zeros between `start` and the next section.
    fn check_padding(&self, start: usize) -> Result<()> {
        let end = start.next_multiple_of(ALIGNMENT as usize).min(self.end);
        if self.file.bytes().get(start..end).unwrap_or_default().iter().any(|&byte| byte != 0) {
            return Err(Error::Invalid(format!("the padding after byte {start} is not zero")));
        }
        Ok(())
    }

    fn unchecked<T: Pod + Send + Sync>(&self, what: &str, section: &Section) -> Result<Storage<T>> {
        let range = section.offset as usize..section.offset.saturating_add(section.bytes) as usize;
        let misfit = || Error::Invalid(format!("the {what} do not fit the file"));
        let values = self.file.values(range.clone()).ok_or_else(misfit)?;
        self.check_padding(range.end)?;
        Ok(values)
    }

    fn checked<T: Pod + Send + Sync>(&self, what: &str, section: &Section) -> Result<Storage<T>> {
        let mut values = self.unchecked(what, section)?;
        if self.access == Access::Copy {
            // Copied through the mapping, each page would count twice in the process's memory.
            let mut copy = memory::try_zeroed::<T>(values.len())?;
            read_exact_at(&self.file.file, bytemuck::cast_slice_mut(&mut copy), section.offset)
                .map_err(Error::io(&*self.file.path))?;
            values = copy.into();
        }
        if checksum(&block_hashes(bytemuck::cast_slice(&values))) != section.checksum {
            return Err(mismatch(what));
        }
        Ok(values)
    }

    fn dataset(&self, manifest: &Manifest) -> Result<Dataset> {
        self.check_padding(HEADER_BYTES)?;
        let mut builder = GraphBuilder::new();
        for set in &manifest.node_types {
            builder = builder.nodes(&set.name, set.count)?;
            if let Some(names) = &set.names {
                builder = builder.distinct_node_names(&set.name, self.names(names)?)?;
            }
            for feature in &set.features {
                builder = builder.shared_node_feature(
                    &set.name,
                    &feature.name,
                    self.feature(feature)?,
                )?;
            }
        }
        for relation in &manifest.relations {
            builder = builder.relation(self.relation(manifest, relation)?)?;
        }
        let mut graph = builder.build();
        for (index, set) in manifest.node_types.iter().enumerate() {
            if let Some(times) = &set.times {
                graph = graph.with_node_times(NodeType(index), self.checked("times", times)?)?;
            }
        }
        let mut dataset = match &manifest.collection {
            Some(stored) => Dataset::of_graphs(graph, self.collection(stored)?),
            None => Dataset::about(graph, &nodes(manifest, manifest.target)?.name),
        }?;
        if let Some(labels) = &manifest.labels {
            dataset = dataset.with_labels(self.labels(labels)?)?;
        }
        let [train, val, test] = manifest.splits.map(|split| self.checked("splits", &split));
        dataset.with_splits(Splits { train: train?, val: val?, test: test? })
    }

    fn relation(&self, manifest: &Manifest, stored: &StoredRelation) -> Result<Relation> {
        let (from, to) = (stored.source, stored.destination);
        let incoming = Csr::new(
            self.checked("row offsets", &stored.offsets)?,
            self.checked("edges", &stored.sources)?,
            nodes(manifest, from)?.count,
        )?;
        Error::check_len("rows of edges", nodes(manifest, to)?.count, incoming.rows())?;
        let mut edges = Compressed {
            symmetric: Default::default(),
            ids: stored.ids.map(|ids| self.checked("edge ids", &ids)).transpose()?,
            weights: stored.weights.map(|weights| self.checked("weights", &weights)).transpose()?,
            times: stored.times.map(|times| self.checked("times", &times)).transpose()?,
            features: Columns::default(),
            incoming,
        };
        let count = edges.incoming.edges();
        edges.ids.iter().try_for_each(|ids| Error::check_len("edge ids", count, ids.len()))?;
        edges.weights.iter().try_for_each(|weights| check_finite("weight", weights, count))?;
        edges.times.iter().try_for_each(|times| check_finite("time", times, count))?;
        for feature in &stored.features {
            edges.features.insert(&feature.name, self.feature(feature)?)?;
        }
        Ok(Relation::new(&stored.name, NodeType(from), NodeType(to), edges))
    }

    fn feature(&self, stored: &StoredFeature) -> Result<Arc<dyn Features>> {
        let Some(places) = &stored.sparse else { return Ok(Arc::new(self.table(stored)?)) };
        let table = SparseTable::new(
            self.checked("offsets of features", &places.offsets)?,
            self.checked("columns of features", &places.columns)?,
            self.checked("values of features", &stored.values)?,
            stored.width,
        )?;
        let background = places.background.map(|section| {
            let values = self.checked::<f32>("background of features", &section)?;
            Error::check_len("values in the background of features", stored.width, values.len())?;
            Table::new(Values::F32(values.clone()), stored.width).map(|_| (*values).into())
        });
        Ok(Arc::new(table.with_background(background.transpose()?)))
    }

    fn table(&self, feature: &StoredFeature) -> Result<Table> {
        let (what, section) = ("features", &feature.values);
        let values = match feature.element {
            Element::F32 => Values::F32(self.unchecked(what, section)?),
            Element::F16 => Values::F16(self.unchecked(what, section)?),
            Element::Bf16 => Values::Bf16(self.unchecked(what, section)?),
            Element::I64 => Values::I64(self.unchecked(what, section)?),
        };
        let (file, path) = (self.file.file.clone(), self.file.path.clone());
        let &StoredFeature { element, width, .. } = feature;
        let location = RowFile { file, path, offset: section.offset, element, width };
        Ok(Table::unscanned(values, width)?.mapped_from(location))
    }

    fn collection(&self, stored: &StoredCollection) -> Result<Collection> {
        let collection = Collection::new(self.checked("graphs' boundaries", &stored.bounds)?)?;
        match &stored.names {
            Some(names) => collection.with_names(self.names(names)?),
            None => Ok(collection),
        }
    }

    fn labels(&self, stored: &StoredLabels) -> Result<Labels> {
        let (what, values) = ("labels", &stored.values);
        let classes = |values| Labels::new(values, stored.classes);
        let labels = match (stored.numbers, &stored.known) {
            (Some(width), _) => Labels::regression(self.checked(what, values)?, width),
            (_, None) => classes(LabelValues::Single(self.checked(what, values)?)),
            (_, Some(known)) => classes(LabelValues::Multi {
                flags: self.checked(what, values)?,
                known: self.checked(what, known)?,
            }),
        }?;
        match &stored.names {
            Some(names) => labels.with_class_names(self.names(names)?),
            None => Ok(labels),
        }
    }

    fn names(&self, stored: &StoredNames) -> Result<Names> {
        match stored {
            StoredNames::Integers(numbers) => {
                Ok(Names(NameValues::Integers(self.checked("names", numbers)?)))
            }
            StoredNames::Texts { offsets, bytes } => {
                Names::from_packed(self.checked("names", offsets)?, self.checked("names", bytes)?)
            }
        }
    }
}

fn nodes(manifest: &Manifest, node_type: usize) -> Result<&StoredNodes> {
    let unknown = || Error::Invalid(format!("there is no node type {node_type}"));
    manifest.node_types.get(node_type).ok_or_else(unknown)
}
