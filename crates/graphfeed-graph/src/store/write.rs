use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    str::FromStr,
};

use bytemuck::Pod;
use xxhash_rust::xxh3::xxh3_64;

use super::{format::*, mapped::Mapped, read};
use crate::{
    Collection, Columns, Dataset, Element, Error, Features, LabelValues, Labels, Names, NodeSet,
    Relation, Result, Table, Values,
    features::element::aligned_bytes,
    files::{Existing, PARTIAL_PREFIX, clear_partials, write_atomically},
    nodes::names::NameValues,
};

/// How a store holds real-valued features. Integer features stay integers, and sparse ones f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Exactly as they are in memory.
    #[default]
    F32,
    /// Half the size: three digits, and values up to 65,504.
    F16,
    /// Half the size: two digits, and any value.
    Bf16,
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "f32" => Ok(Self::F32),
            "f16" => Ok(Self::F16),
            "bf16" => Ok(Self::Bf16),
            _ => Err(Error::unknown("precision", name, ["f32", "f16", "bf16"].into_iter())),
        }
    }
}

/// Fails unless `folder` is new, empty, or holds a store.
pub fn check_destination(folder: &Path) -> Result<()> {
    let path = folder.join(FILE_NAME);
    let is_ours = if path.is_file() {
        let mut start = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(8).read_to_end(&mut start));
        read.map_err(Error::io(&path))?;
        MAGIC.starts_with(&start)
    } else if folder.exists() {
        let mut entries = fs::read_dir(folder).map_err(Error::io(folder))?.flatten();
        entries.all(|entry| entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX))
    } else {
        true
    };
    if !is_ours {
        return Err(Error::content(folder, "it holds files that are no store; name a new folder"));
    }
    Ok(())
}

/// Writes a store into `folder`, all or nothing. Features are streamed, a few rows at a time.
///
/// An earlier store there is replaced only if it has the same data in the same precision, or is too
/// damaged to say what it has. Otherwise the error is [`Error::OtherStore`].
pub fn write(
    dataset: &Dataset,
    folder: &Path,
    precision: Precision,
    metadata: Metadata,
) -> Result<()> {
    write_with(dataset, folder, precision, metadata, Existing::Refuse)
}

/// As [`write()`], where `other_data` says what becomes of a store of other data.
pub fn write_with(
    dataset: &Dataset,
    folder: &Path,
    precision: Precision,
    metadata: Metadata,
    other_data: Existing,
) -> Result<()> {
    check_destination(folder)?;
    clear_partials(folder);
    let path = folder.join(FILE_NAME);
    let written = write_atomically(&path, Existing::Replace, |out| {
        let mut writer = Writer { out, position: 0, precision, keeps_sparse: true };
        writer.put(MAGIC)?;
        writer.put(&VERSION.to_le_bytes())?;
        let manifest = writer.dataset(dataset, metadata)?;
        let json = serde_json::to_vec(&manifest)?;
        writer.put(&json)?;
        writer.put(bytemuck::cast_slice(&[json.len() as u64, xxh3_64(&json)]))?;
        writer.put(MAGIC)?;
        // Syncing is slow, and another import may end meanwhile, so the comparison comes after it.
        out.flush()?;
        out.get_ref().sync_data()?;
        if other_data == Existing::Refuse && differs(&path, &manifest, (dataset, precision))? {
            return Err(io::Error::other(Error::OtherStore(folder.into())));
        }
        // Elsewhere, a read-only file could not be replaced.
        #[cfg(unix)]
        {
            let mut permissions = out.get_ref().metadata()?.permissions();
            permissions.set_readonly(true);
            out.get_ref().set_permissions(permissions)?;
        }
        Ok(())
    });
    // A fault of the data is not one of the file being written.
    written.map_err(|error| match error {
        Error::Io { path, cause } => cause.downcast().unwrap_or_else(Error::io(path)),
        other => other,
    })
}

/// Whether a store at `path` has other data than `new`, going by the checksums of their sections.
fn differs(
    path: &Path,
    new: &Manifest,
    (dataset, precision): (&Dataset, Precision),
) -> io::Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    let old = Mapped::open(path).map_err(io::Error::other)?;
    if read::check_header(&old).is_err() {
        return Ok(true);
    }
    let Ok((old, _)) = read::manifest(&old) else { return Ok(false) };
    let old = Manifest { metadata: new.metadata.clone(), ..old };
    // Version 1 held sparse features dense, so it is compared with what that would give.
    let was_dense = |(old, new): (&StoredFeature, &StoredFeature)| {
        let values =
            new.sparse.as_ref().map(|places| (places.offsets.bytes / 8 - 1) * new.width as u64);
        old.sparse.is_none() && values == Some(old.values.bytes / old.element.bytes() as u64)
    };
    if !old.features().zip(new.features()).any(was_dense) {
        return Ok(old != *new);
    }
    let (out, position) = (&mut io::sink(), HEADER_BYTES as u64);
    let mut dense = Writer { out, position, precision, keeps_sparse: false };
    Ok(dense.dataset(dataset, new.metadata.clone())? != old)
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    position: u64,
    precision: Precision,
    keeps_sparse: bool,
}

impl Writer<'_> {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        self.out.write_all(bytes)
    }

    /// Pads to where the next section starts.
    fn align(&mut self) -> io::Result<u64> {
        let padding = self.position.next_multiple_of(ALIGNMENT) - self.position;
        self.put(&[0; ALIGNMENT as usize][..padding as usize])?;
        Ok(self.position)
    }

    fn section<T: Pod>(&mut self, values: &[T]) -> io::Result<Section> {
        let (offset, bytes) = (self.align()?, bytemuck::cast_slice(values));
        self.put(bytes)?;
        Ok(Section { offset, bytes: bytes.len() as u64, checksum: checksum(&block_hashes(bytes)) })
    }

    fn optional<T: Pod>(&mut self, values: Option<&[T]>) -> io::Result<Option<Section>> {
        values.map(|values| self.section(values)).transpose()
    }

    fn dataset(&mut self, dataset: &Dataset, metadata: Metadata) -> io::Result<Manifest> {
        let (graph, splits) = (dataset.graph(), dataset.splits());
        let relations = graph.relations().iter().map(|relation| self.relation(relation));
        let relations = relations.collect::<io::Result<_>>()?;
        let node_types = graph.node_sets().iter().map(|set| self.nodes(set));
        Ok(Manifest {
            node_types: node_types.collect::<io::Result<_>>()?,
            relations,
            target: dataset.target().0,
            collection: dataset.collection().map(|graphs| self.collection(graphs)).transpose()?,
            labels: dataset.labels().map(|labels| self.labels(labels)).transpose()?,
            splits: [
                self.section(&splits.train)?,
                self.section(&splits.val)?,
                self.section(&splits.test)?,
            ],
            metadata,
        })
    }

    fn nodes(&mut self, set: &NodeSet) -> io::Result<StoredNodes> {
        Ok(StoredNodes {
            name: set.name().into(),
            count: set.count(),
            names: self.names(set.names())?,
            times: self.optional(set.times())?,
            features: self.columns(set.features())?,
        })
    }

    fn relation(&mut self, relation: &Relation) -> io::Result<StoredRelation> {
        Ok(StoredRelation {
            name: relation.name().into(),
            source: relation.source().0,
            destination: relation.destination().0,
            offsets: self.section(relation.incoming().offsets())?,
            sources: self.section(relation.incoming().all_neighbors())?,
            ids: self.optional(relation.ids())?,
            weights: self.optional(relation.weights())?,
            times: self.optional(relation.times())?,
            features: self.columns(relation.features())?,
        })
    }

    fn labels(&mut self, labels: &Labels) -> io::Result<StoredLabels> {
        let (values, known) = match (labels.numbers(), labels.values()) {
            (Some(numbers), _) => (self.section(numbers.values())?, None),
            (_, LabelValues::Single(classes)) => (self.section(classes)?, None),
            (_, LabelValues::Multi { flags, known }) => {
                (self.section(flags)?, Some(self.section(known)?))
            }
        };
        let names = self.names(labels.class_names())?;
        let numbers = labels.numbers().map(|numbers| numbers.width());
        Ok(StoredLabels { classes: labels.classes(), names, values, known, numbers })
    }

    fn collection(&mut self, collection: &Collection) -> io::Result<StoredCollection> {
        let bounds = self.section(collection.bounds())?;
        Ok(StoredCollection { bounds, names: self.names(collection.graphs().names())? })
    }

    fn names(&mut self, names: Option<&Names>) -> io::Result<Option<StoredNames>> {
        let Some(Names(values)) = names else { return Ok(None) };
        Ok(Some(match values {
            NameValues::Integers(numbers) => StoredNames::Integers(self.section(numbers)?),
            NameValues::Texts { offsets, bytes } => {
                StoredNames::Texts { offsets: self.section(offsets)?, bytes: self.section(bytes)? }
            }
        }))
    }

    fn columns(&mut self, columns: &Columns) -> io::Result<Vec<StoredFeature>> {
        columns.iter().map(|(name, feature)| self.feature(name, &**feature)).collect()
    }

    fn feature(&mut self, name: &str, feature: &dyn Features) -> io::Result<StoredFeature> {
        let (name, width) = (name.to_owned(), feature.width());
        if let Some(table) = feature.as_sparse().filter(|_| self.keeps_sparse) {
            let sparse = Some(StoredPlaces {
                offsets: self.section(&table.offsets)?,
                columns: self.section(&table.columns)?,
                background: self.optional(table.background())?,
            });
            let values = self.section(&table.values)?;
            return Ok(StoredFeature { name, element: Element::F32, width, values, sparse });
        }
        let rounded = match self.precision {
            Precision::F32 => Element::F32,
            Precision::F16 => Element::F16,
            Precision::Bf16 => Element::Bf16,
        };
        let (element, values) = match feature.as_table().map(Table::values) {
            Some(Values::I64(values)) => (Element::I64, self.section(values)?),
            _ => (rounded, self.streamed(&name, feature, rounded)?),
        };
        Ok(StoredFeature { name, element, width, values, sparse: None })
    }

    fn streamed(
        &mut self,
        name: &str,
        feature: &dyn Features,
        element: Element,
    ) -> io::Result<Section> {
        let (offset, width) = (self.align()?, feature.width());
        let (rows_at_once, mut waiting) = (BLOCK.div_ceil(width.max(1)), 0);
        let (mut wide, mut words, mut hashes) = (Vec::new(), Vec::new(), Vec::new());
        for first in (0..feature.rows()).step_by(rows_at_once) {
            let end = feature.rows().min(first + rows_at_once);
            wide.resize((end - first) * width, 0.0);
            let rows = Vec::from_iter(first as u32..end as u32);
            feature.gather(&rows, &mut wide).map_err(io::Error::other)?;
            let pending = aligned_bytes(&mut words, waiting + wide.len() * element.bytes());
            element.encode(&wide, &mut pending[waiting..]);
            if let Some((index, _)) = element.first_not_finite(&pending[waiting..]) {
                let (row, column) = (first + index / width, index % width);
                let (feature, value) = (name.into(), wide[index]);
                return Err(io::Error::other(Error::Overflow {
                    feature,
                    row,
                    column,
                    value,
                    element,
                }));
            }
            // Only whole blocks can be hashed, so the rest waits for the next rows.
            waiting = if end == feature.rows() { 0 } else { pending.len() % BLOCK };
            let ready = pending.len() - waiting;
            hashes.extend(block_hashes(&pending[..ready]));
            self.put(&pending[..ready])?;
            pending.copy_within(ready.., 0);
        }
        Ok(Section { offset, bytes: self.position - offset, checksum: checksum(&hashes) })
    }
}
