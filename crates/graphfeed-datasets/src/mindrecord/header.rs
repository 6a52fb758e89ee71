//! The JSON at the start of each shard: what the columns are, and where the rows lie.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use graphfeed_graph::files::note_input;
use serde::Deserialize;

use crate::{Error, Result};

/// The largest header that MindSpore writes.
const MOST_HEADER_BYTES: u64 = 1 << 27;
const GRAPH_COLUMNS: [&str; 5] = ["attribute", "first_id", "second_id", "third_id", "type"];

#[derive(Deserialize)]
struct Header {
    version: String,
    header_size: u64,
    page_size: u64,
    shard_id: usize,
    shard_addresses: Vec<PathBuf>,
    schema: [Schema; 1],
    /// Null in a shard without rows.
    page: Option<Vec<Page>>,
}

#[derive(Deserialize, PartialEq)]
struct Schema {
    blob_fields: Vec<String>,
    schema: BTreeMap<String, Column>,
}

#[derive(Deserialize, PartialEq)]
struct Column {
    #[serde(rename = "type")]
    element: Element,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Element {
    Int32,
    Int64,
    Float32,
    Float64,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Page {
    page_id: u64,
    page_type: String,
    /// For a blob page, the number of its row group.
    page_type_id: u64,
    /// The bytes in use.
    page_size: u64,
    start_row_id: u64,
    end_row_id: u64,
    row_group_ids: Vec<GroupStart>,
}

#[derive(Deserialize)]
struct GroupStart {
    id: u64,
    offset: u64,
}

/// The array columns of a row.
pub(super) struct Layout {
    pub columns: Vec<(String, Element)>,
    /// From version 3.0 on, each integer takes only the bytes it needs.
    pub packs_integers: bool,
}

/// The rows whose arrays fill one blob page. Their scalars lie together in one raw page.
pub(super) struct RowGroup {
    pub path: PathBuf,
    pub rows: Range<u64>,
    pub scalars: Range<u64>,
    pub arrays: Range<u64>,
}

/// The layout that all shards share, and their row groups.
pub(super) fn read_all(path: &Path) -> Result<(Layout, Vec<RowGroup>)> {
    let first = Header::read(path)?;
    let layout = first.layout().map_err(|problem| Error::content(path, problem))?;
    if first.shard_id >= first.shard_addresses.len() {
        return Err(Error::content(path, "its `shard_id` is not among its `shard_addresses`"));
    }
    let mut groups = Vec::new();
    for (id, address) in first.shard_addresses.iter().enumerate() {
        // The shard that the user named may have been renamed.
        let name = if id == first.shard_id { path } else { address };
        let shard = path.with_file_name(name.file_name().unwrap_or_default());
        let header = Header::read(&shard)?;
        if (header.shard_id, &header.version, &header.schema) != (id, &first.version, &first.schema)
        {
            return Err(Error::content(
                shard,
                format!("it is not shard {id} of {}", path.display()),
            ));
        }
        let size = shard.metadata().map_err(Error::io(&shard))?.len();
        groups.extend(header.groups(&shard, size).map_err(|why| Error::content(&shard, why))?);
    }
    Ok((layout, groups))
}

impl Header {
    fn read(path: &Path) -> Result<Self> {
        note_input(path);
        let read = || {
            let (mut file, mut length, mut json) = (File::open(path)?, [0; 8], Vec::new());
            file.read_exact(&mut length)?;
            file.take(u64::from_le_bytes(length).min(MOST_HEADER_BYTES)).read_to_end(&mut json)?;
            Ok(json)
        };
        serde_json::from_slice(&read().map_err(Error::io(path))?)
            .map_err(|cause| Error::content(path, format!("bad MindRecord header: {cause}")))
    }

    fn layout(&self) -> Result<Layout, String> {
        let packs_integers = match self.version.as_str() {
            "2.0" => false,
            "3.0" => true,
            other => return Err(format!("its MindRecord version is {other}, not 2.0 or 3.0")),
        };
        let [Schema { blob_fields, schema }] = &self.schema;
        let column = |name: &str| {
            schema.get(name).ok_or(format!("it is not a MindRecord graph: no column `{name}`"))
        };
        GRAPH_COLUMNS.iter().try_for_each(|name| column(name).map(drop))?;
        let columns = blob_fields.iter().map(|name| Ok((name.clone(), column(name)?.element)));
        Ok(Layout { columns: columns.collect::<Result<_, String>>()?, packs_integers })
    }

    fn groups(&self, path: &Path, file_size: u64) -> Result<Vec<RowGroup>, String> {
        let (mut seen, mut scalars, mut blobs) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
        for page in self.page.iter().flatten() {
            let (id, used) = (page.page_id, page.page_size);
            let start = id.saturating_mul(self.page_size).saturating_add(self.header_size);
            let end = start.saturating_add(used);
            if end > file_size {
                return Err(format!(
                    "it is cut short: page {id} ends at byte {end} of {file_size}"
                ));
            }
            let bounds: Vec<_> =
                page.row_group_ids.iter().map(|g| g.offset).chain([used]).collect();
            if !seen.insert(id) || used > self.page_size || !bounds.is_sorted() {
                return Err(format!("page {id} overlaps another, or its row groups do"));
            }
            if page.page_type == "BLOB_DATA" {
                blobs.push((page, start..end));
                continue;
            }
            for (group, ends) in page.row_group_ids.iter().zip(bounds.windows(2)) {
                scalars.insert(group.id, start + ends[0]..start + ends[1]);
            }
        }
        let group = |(page, arrays): (&Page, _)| {
            let id = page.page_type_id;
            let scalars = scalars.remove(&id).ok_or(format!("row group {id} has no raw page"))?;
            let rows = page.start_row_id..page.end_row_id;
            Ok(RowGroup { path: path.into(), rows, scalars, arrays })
        };
        let groups = blobs.into_iter().map(group).collect::<Result<_, String>>()?;
        match scalars.iter().find(|(_, bytes)| !bytes.is_empty()) {
            Some((id, _)) => Err(format!("row group {id} has no blob page")),
            None => Ok(groups),
        }
    }
}
