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

use super::{Columns, Row, Source, Table};
use crate::{Error, Result};

pub(super) const PIECE_ROWS: u64 = 1 << 12;
const SAMPLE_ROWS: usize = 100;

pub(super) struct ParquetRows {
    path: PathBuf,
    file: SerializedFileReader<File>,
}

pub(super) fn open(path: &Path) -> Result<Table> {
    let file = open_input(path)?;
    let file = guarded(path, || SerializedFileReader::new(file))?;
    let rows = ParquetRows { path: path.into(), file };
    let header = rows.fields().iter().map(|field| field.name());
    // pandas saves an unnamed index under this name.
    let header = header.map(|name| name.replace("__index_level_0__", "")).collect();
    let mut sample = Vec::new();
    rows.read(SAMPLE_ROWS, |row| {
        sample.push(row.to_strings());
        Ok(())
    })?;
    Ok(Table { columns: Columns::new(path, Some(header), sample), source: Source::Parquet(rows) })
}

/// The `parquet` crate panics on some damaged files.
fn guarded<T>(path: &Path, read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    let result = result.map_err(|_| Error::content(path, "the Parquet file is damaged"))?;
    result.map_err(|cause| Error::content(path, cause))
}

impl ParquetRows {
    /// A row's number, from 1, stands in for its line.
    pub fn for_each(&self, visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        self.read(usize::MAX, visit)
    }

    fn fields(&self) -> &[std::sync::Arc<Type>] {
        self.file.metadata().file_metadata().schema().get_fields()
    }

    fn read(&self, limit: usize, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let in_nanoseconds: Vec<_> =
            self.fields().iter().map(|field| is_nanoseconds(field)).collect();
        let mut records = guarded(&self.path, || self.file.get_row_iter(None))?.take(limit);
        let (mut text, mut cells, mut line) = (Vec::new(), Vec::new(), 0);
        while let Some(record) = guarded(&self.path, || records.next().transpose())? {
            text.clear();
            cells.clear();
            for ((_, value), &nanoseconds) in record.get_column_iter().zip(&in_nanoseconds) {
                let start = text.len();
                spell(value, nanoseconds, &mut text).map_err(Error::io(&self.path))?;
                cells.push(start..text.len());
            }
            line += 1;
            visit(Row { text: &text, cells: &cells, line })?;
        }
        Ok(())
    }
}

/// The record reader gives such times as plain integers.
fn is_nanoseconds(field: &Type) -> bool {
    let logical = field.get_basic_info().logical_type_ref();
    matches!(logical, Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS)
}

fn spell(value: &Field, in_nanoseconds: bool, out: &mut Vec<u8>) -> std::io::Result<()> {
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
        Field::Bytes(bytes) => out.write_all(bytes.data()),
        Field::Float(number) => write!(out, "{number}"),
        Field::Double(number) => write!(out, "{number}"),
        other => write!(out, "{other}"),
    }
}
