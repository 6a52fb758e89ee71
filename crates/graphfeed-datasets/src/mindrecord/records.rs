//! Decodes rows: scalars from MessagePack, and arrays from their blobs.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use rayon::prelude::*;
use serde::Deserialize;

use super::header::{Element, Layout, RowGroup};
use crate::{Error, Result};

const ROWS_PER_PIECE: usize = 4096;

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub(super) enum Kind {
    #[serde(rename = "n")]
    Node,
    #[serde(rename = "e")]
    Edge,
}

/// One node or edge.
#[derive(Deserialize)]
pub(super) struct Record {
    #[serde(rename = "attribute")]
    pub kind: Kind,
    #[serde(rename = "first_id")]
    pub id: i64,
    #[serde(rename = "second_id")]
    pub source: i64,
    #[serde(rename = "third_id")]
    pub destination: i64,
    #[serde(rename = "type")]
    pub type_number: i64,
    pub weight: Option<f32>,
}

/// Consecutive rows.
pub(super) struct Piece {
    pub records: Vec<Record>,
    /// For each array column, its real values.
    pub columns: Vec<Cells>,
}

/// Arrays end to end, in `integers` or in `floats` as the column's type says.
#[derive(Default)]
pub(super) struct Cells {
    /// Each array's record, and where its values are.
    pub arrays: Vec<(usize, Range<usize>)>,
    pub integers: Vec<i64>,
    pub floats: Vec<f32>,
}

/// Where the features of nodes, or of edges, stand among the array columns.
pub(super) struct FeatureColumns {
    /// The column that lists which features a row really has.
    index: Option<usize>,
    /// (feature number, column), ascending.
    pub features: Vec<(i64, usize)>,
}

impl FeatureColumns {
    pub fn new(layout: &Layout, kind: Kind) -> Self {
        let prefix = if kind == Kind::Node { "node_feature_" } else { "edge_feature_" };
        let endings = || layout.columns.iter().map(|(name, _)| name.strip_prefix(prefix));
        let numbered = |(column, ending): (_, Option<&str>)| Some((ending?.parse().ok()?, column));
        let mut features: Vec<_> = endings().enumerate().filter_map(numbered).collect();
        features.sort_unstable();
        Self { index: endings().position(|ending| ending == Some("index")), features }
    }
}

pub(super) fn read(group: &RowGroup, layout: &Layout) -> Result<Vec<Piece>> {
    let RowGroup { path, rows, .. } = group;
    let read = |range: &Range<u64>| -> io::Result<_> {
        let (mut file, mut bytes) =
            (File::open(path)?, vec![0; (range.end - range.start) as usize]);
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    };
    let scalars = read(&group.scalars).map_err(Error::io(path))?;
    let arrays = read(&group.arrays).map_err(Error::io(path))?;
    let count = rows.end.saturating_sub(rows.start) as usize;
    let split = |bytes| {
        let rows_found = split(bytes, u64::from_le_bytes).filter(|found| found.len() == count);
        rows_found
            .ok_or_else(|| Error::content(path, format!("the pages of rows {rows:?} are damaged")))
    };
    let pairs: Vec<_> = split(&scalars)?.into_iter().zip(split(&arrays)?).collect();
    let features = [Kind::Node, Kind::Edge].map(|kind| FeatureColumns::new(layout, kind));
    type Row<'a> = (&'a [u8], &'a [u8]);
    let piece = |(index, pairs): (usize, &[Row])| {
        let columns = layout.columns.iter().map(|_| Cells::default()).collect();
        let mut piece = Piece { records: Vec::with_capacity(pairs.len()), columns };
        for (row, (scalars, arrays)) in (rows.start + (index * ROWS_PER_PIECE) as u64..).zip(pairs)
        {
            let added = piece.add(scalars, arrays, layout, &features);
            added.map_err(|problem| Error::content(path, format!("row {row}: {problem}")))?;
        }
        Ok(piece)
    };
    let pieces: Vec<_> = pairs.par_chunks(ROWS_PER_PIECE).enumerate().map(piece).collect();
    pieces.into_iter().collect()
}

/// Cuts bytes into items that each follow their length.
fn split(mut bytes: &[u8], length: fn([u8; 8]) -> u64) -> Option<Vec<&[u8]>> {
    let mut items = Vec::new();
    while !bytes.is_empty() {
        let length = length(take(&mut bytes)?).try_into().ok()?;
        items.push(bytes.split_off(..length)?);
    }
    Some(items)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

impl Piece {
    fn add(
        &mut self,
        scalars: &[u8],
        blob: &[u8],
        layout: &Layout,
        features: &[FeatureColumns; 2],
    ) -> Result<(), String> {
        let record: Record = rmp_serde::from_slice(scalars).map_err(|cause| cause.to_string())?;
        let FeatureColumns { index, features } = &features[record.kind as usize];
        let row = self.records.len();
        self.records.push(record);
        let Some(index) = *index else { return Ok(()) };
        let arrays = match layout.columns.len() {
            1 => vec![blob],
            count => split(blob, u64::from_be_bytes)
                .filter(|arrays| arrays.len() == count)
                .ok_or("its arrays are damaged")?,
        };
        let decode = |column: usize, cells: &mut Cells| {
            let (name, element) = &layout.columns[column];
            let decoded = cells.decode(arrays[column], *element, layout.packs_integers);
            decoded.ok_or_else(|| format!("`{name}` is not an array of numbers"))
        };
        let mut real = Cells::default();
        decode(index, &mut real)?;
        for &number in real.integers.iter().filter(|&&number| number != -1) {
            let found = features.binary_search_by_key(&number, |feature| feature.0);
            let column =
                features[found.map_err(|_| format!("no column has its feature {number}"))?].1;
            let cells = &mut self.columns[column];
            if cells.arrays.last().is_none_or(|last| last.0 != row) {
                let start = cells.len();
                decode(column, cells)?;
                cells.arrays.push((row, start..cells.len()));
            }
        }
        Ok(())
    }
}

impl Cells {
    fn len(&self) -> usize {
        self.integers.len() + self.floats.len()
    }

    fn decode(&mut self, bytes: &[u8], element: Element, packs_integers: bool) -> Option<()> {
        fn plain<const N: usize, T>(
            bytes: &[u8],
            out: &mut Vec<T>,
            convert: impl Fn([u8; N]) -> T,
        ) -> Option<()> {
            let (values, rest) = bytes.as_chunks();
            rest.is_empty().then(|| out.extend(values.iter().copied().map(convert)))
        }
        let Self { integers, floats, .. } = self;
        match element {
            Element::Int32 | Element::Int64 if packs_integers => unpack(bytes, integers),
            Element::Int32 => plain(bytes, integers, |value| i32::from_le_bytes(value).into()),
            Element::Int64 => plain(bytes, integers, i64::from_le_bytes),
            Element::Float32 => plain(bytes, floats, f32::from_le_bytes),
            Element::Float64 => plain(bytes, floats, |value| f64::from_le_bytes(value) as f32),
            Element::Other => None,
        }
    }
}

/// A count, then two bits for each integer's width, then the integers.
fn unpack(mut bytes: &[u8], out: &mut Vec<i64>) -> Option<()> {
    let bytes = &mut bytes;
    let count = u32::from_be_bytes(take(bytes)?) as usize;
    let widths = bytes.split_off(..count.div_ceil(4))?;
    for index in 0..count {
        out.push(match widths[index / 4] >> (6 - 2 * (index % 4)) & 3 {
            0 => i8::from_le_bytes(take(bytes)?).into(),
            1 => i16::from_le_bytes(take(bytes)?).into(),
            2 => i32::from_le_bytes(take(bytes)?).into(),
            _ => i64::from_le_bytes(take(bytes)?),
        });
    }
    bytes.is_empty().then_some(())
}
