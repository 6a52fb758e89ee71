//! A column of categories becomes one feature of 0 and 1 for each.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use foldhash::fast::RandomState;
use graphfeed_graph::{Features, Table};
use indexmap::IndexSet;

use crate::{
    Error, Result,
    features::DenseWriter,
    limits,
    report::{ColumnReport, FileReport},
    text::cells,
};

/// More are names or free text. Each is a feature of every row.
pub(super) const MOST_CATEGORIES: usize = 1 << 13;
const PIECE_VALUES: usize = 1 << 18;

/// The columns of a table of features that is read into memory, each with its categories if it has such.
pub(crate) struct Codes(Vec<(usize, Option<IndexSet<String, RandomState>>)>);

impl Codes {
    /// From each column's position in its file, and whether it is categorical.
    pub fn new(columns: impl IntoIterator<Item = (usize, bool)>) -> Self {
        Self(
            columns
                .into_iter()
                .map(|(at, is_coded)| (at, is_coded.then(IndexSet::default)))
                .collect(),
        )
    }

    /// The number that stands for `text` in the categorical column with this place among the others.
    pub fn code(&mut self, index: usize, text: &str) -> Result<f32> {
        let (at, texts) = &mut self.0[index];
        let texts = texts.get_or_insert_default();
        match texts.get_index_of(text).unwrap_or_else(|| texts.insert_full(text.into()).0) {
            MOST_CATEGORIES => Err(Error::Invalid(format!(
                "column {at} has more than {MOST_CATEGORIES} categories"
            ))),
            code => Ok(code as f32),
        }
    }

    /// The features of rows of `values`, with flags for each code; `None` if they have no columns.
    /// The categories go into `report`, and are those of `kept` if a run has read such a file.
    pub fn expand(
        self,
        values: Vec<f32>,
        (report, kept): (&mut FileReport, Option<&FileReport>),
        scratch: Option<&Path>,
        notes: &mut Vec<String>,
    ) -> Result<Option<Arc<dyn Features>>> {
        let flags = Vec::from_iter(self.0.iter().map(|&(at, ref texts)| {
            let column = &mut report.columns[at];
            let kept =
                kept.and_then(|kept| kept.column(column.name.as_deref(), at)?.categories.clone());
            let places = categorise(texts.as_ref()?, kept, column);
            Some(Flags { at, places, count: column.categories.as_ref().map_or(0, Vec::len) })
        }));
        let width = flags.iter().map(|flags| flags.as_ref().map_or(1, |flags| flags.count)).sum();
        if width == 0 {
            return Ok(None);
        }
        let coded = Table::unscanned(values.into(), flags.len())?;
        let features = expand(&coded, &flags, width, &mut report.columns, scratch)?;
        if let unseen @ 1.. = report.columns.iter().map(|column| column.unseen).sum::<u64>() {
            notes.push(format!("{}: {unseen} {UNSEEN}", report.path));
        }
        Ok(Some(features))
    }
}

pub(super) const UNSEEN: &str = "cells hold unseen categories, which the run has no feature for";

/// The flags that the codes of one categorical column stand for.
pub(super) struct Flags {
    pub at: usize,
    /// For each code, its flag, unless the run never saw it.
    pub places: Vec<Option<usize>>,
    pub count: usize,
}

/// Gives `column` its categories, which are the run's or else all `texts` in order, and finds each text's.
pub(super) fn categorise(
    texts: &IndexSet<String, RandomState>,
    kept: Option<Vec<String>>,
    column: &mut ColumnReport,
) -> Vec<Option<usize>> {
    // pandas writes whole numbers as `7.0` wherever a cell is empty.
    let are_whole = texts.iter().all(|text| cells::whole(text).is_some());
    let name = |text: &String| {
        cells::whole(text).filter(|_| are_whole).map_or(text.clone(), |n| n.to_string())
    };
    let own = || BTreeSet::from_iter(texts.iter().map(name)).into_iter().collect();
    let categories = column.categories.insert(kept.unwrap_or_else(own));
    let find = |text: &String| categories.binary_search(text).ok();
    texts.iter().map(|text| find(text).or_else(|| find(&name(text)))).collect()
}

/// Turns each code into flags, and counts those that have none.
pub(super) fn expand(
    coded: &dyn Features,
    flags: &[Option<Flags>],
    width: usize,
    columns: &mut [ColumnReport],
    scratch: Option<&Path>,
) -> Result<Arc<dyn Features>> {
    limits::grid("values of features", [coded.rows(), width], coded.rows() * coded.width())?;
    let (mut writer, mut codes, mut out) = (DenseWriter::new(scratch)?, Vec::new(), Vec::new());
    for rows in Vec::from_iter(0..coded.rows() as u32).chunks(PIECE_VALUES.div_ceil(width)) {
        codes.resize(rows.len() * coded.width(), 0.0);
        coded.gather(rows, &mut codes)?;
        out.clear();
        for (&value, flags) in codes.iter().zip(flags.iter().cycle()) {
            let Some(Flags { at, places, count }) = flags else {
                out.push(value);
                continue;
            };
            let place = (!value.is_nan()).then(|| places[value as usize]);
            columns[*at].unseen += u64::from(place == Some(None));
            out.extend((0..*count).map(|flag| f32::from(place == Some(Some(flag)))));
        }
        writer.push(&out)?;
    }
    writer.finish(width, false)
}
