//! Parquet tables. Values pass through their text, so they follow the same rules as CSV.

use std::{
    fs::File,
    io::Write,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
};

use graphfeed_graph::files::open_input;
use jiff::Timestamp;
use parquet::{
    basic::{LogicalType, TimeUnit},
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::Type,
};
use serde::Deserialize;

use super::rows::Row;
use crate::{Error, Result};

pub(super) const PIECE_ROWS: u64 = 1 << 12;
const SAMPLE_ROWS: usize = 100;

pub(crate) struct ParquetRows {
    path: PathBuf,
    file: SerializedFileReader<File>,
    /// The levels of pandas' index; none if another program wrote the file.
    pub index: Vec<IndexLevel>,
}

/// One of `index_columns` in pandas' metadata.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum IndexLevel {
    /// The name of a column, which follows the frame's own.
    Stored(String),
    /// Evenly spaced numbers, which are not stored. With a name, they are read as a last column.
    Range { name: Option<String>, start: i64, step: i64 },
}

/// A column's name, unless pandas or Dask made it up for an index without one.
pub(crate) fn heading(name: &str) -> &str {
    if name.starts_with("__index_level_") || name == "__null_dask_index__" { "" } else { name }
}

fn pandas_index(file: &SerializedFileReader<File>) -> Option<Vec<IndexLevel>> {
    #[derive(Deserialize)]
    struct Pandas {
        index_columns: Vec<IndexLevel>,
    }
    let metadata = file.metadata().file_metadata().key_value_metadata()?;
    let text = metadata.iter().find(|entry| entry.key == "pandas")?.value.as_ref()?;
    Some(serde_json::from_str::<Pandas>(text).ok()?.index_columns)
}

/// The `parquet` crate panics on some damaged files.
fn guarded<T>(path: &Path, read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    let result = result.map_err(|_| Error::content(path, "the Parquet file is damaged"))?;
    result.map_err(|cause| Error::content(path, cause))
}

impl ParquetRows {
    pub fn open(path: &Path) -> Result<Self> {
        let file = open_input(path)?;
        let file = guarded(path, || SerializedFileReader::new(file))?;
        let index = pandas_index(&file).unwrap_or_default();
        let mut rows = Self { path: path.into(), file, index };
        // An index that is a copy of a column adds nothing.
        if let Some((name, ..)) = rows.named_range()
            && rows.fields().iter().any(|field| field.name() == name)
        {
            rows.index = vec![IndexLevel::Stored(name.into())];
        }
        Ok(rows)
    }

    pub fn header(&self) -> Vec<String> {
        let stored = self.fields().iter().map(|field| heading(field.name()));
        stored.chain(self.named_range().map(|(name, ..)| name)).map(String::from).collect()
    }

    /// The first rows.
    pub fn sample(&self) -> Result<Vec<Vec<String>>> {
        let mut sample = Vec::new();
        self.read(SAMPLE_ROWS, |row| {
            sample.push(row.to_strings());
            Ok(())
        })?;
        Ok(sample)
    }

    fn named_range(&self) -> Option<(&str, i64, i64)> {
        match &self.index[..] {
            [IndexLevel::Range { name: Some(name), start, step }] => Some((name, *start, *step)),
            _ => None,
        }
    }

    /// A row's number, from 1, stands in for its line.
    pub fn for_each(&self, visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        self.read(usize::MAX, visit)
    }

    fn fields(&self) -> &[std::sync::Arc<Type>] {
        self.file.metadata().file_metadata().schema().get_fields()
    }

    fn read(&self, limit: usize, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let types = self.fields().iter().map(|field| field.get_basic_info().logical_type_ref());
        let (types, range) = (Vec::from_iter(types), self.named_range());
        let mut records = guarded(&self.path, || self.file.get_row_iter(None))?.take(limit);
        let (mut text, mut cells, mut line) = (Vec::new(), Vec::new(), 0_u64);
        while let Some(record) = guarded(&self.path, || records.next().transpose())? {
            text.clear();
            cells.clear();
            let index = range.map(|(_, start, step)| {
                Field::Long(start.wrapping_add(step.wrapping_mul(line as i64)))
            });
            let values = record.get_column_iter().map(|(_, value)| value).chain(&index);
            for (at, value) in values.enumerate() {
                let start = text.len();
                spell(value, types.get(at).copied().flatten(), &mut text)
                    .map_err(Error::io(&self.path))?;
                cells.push(start..text.len());
            }
            line += 1;
            visit(Row { text: &text, cells: &cells, line })?;
        }
        Ok(())
    }
}

/// The record reader gives nanoseconds as plain integers and UUIDs as bytes, so it takes the
/// column's `logical` type too.
fn spell(value: &Field, logical: Option<&LogicalType>, out: &mut Vec<u8>) -> std::io::Result<()> {
    let in_nanoseconds =
        matches!(logical, Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS);
    let mut instant = |count: i64, nanoseconds_each: i128| {
        let time = Timestamp::from_nanosecond(i128::from(count) * nanoseconds_each);
        write!(out, "{}", time.map_err(std::io::Error::other)?)
    };
    match value {
        &Field::Date(days) => instant(days.into(), 86_400_000_000_000),
        &Field::TimestampMillis(count) => instant(count, 1_000_000),
        &Field::TimestampMicros(count) => instant(count, 1_000),
        &Field::Long(count) if in_nanoseconds => instant(count, 1),
        Field::Null => Ok(()),
        Field::Str(text) => out.write_all(text.as_bytes()),
        Field::Bytes(bytes) => match (bytes.data(), logical == Some(&LogicalType::Uuid)) {
            (text, false) if str::from_utf8(text).is_ok() => out.write_all(text),
            (bytes, is_uuid) => bytes.iter().enumerate().try_for_each(|(at, byte)| {
                let hyphen = if is_uuid && [4, 6, 8, 10].contains(&at) { "-" } else { "" };
                write!(out, "{hyphen}{byte:02x}")
            }),
        },
        // Its own spelling always has a point, as in `7.` or `12.500`.
        Field::Decimal(_) => {
            out.write_all(value.to_string().trim_end_matches('0').trim_end_matches('.').as_bytes())
        }
        Field::Float(number) => write!(out, "{number}"),
        Field::Double(number) => write!(out, "{number}"),
        other => write!(out, "{other}"),
    }
}
