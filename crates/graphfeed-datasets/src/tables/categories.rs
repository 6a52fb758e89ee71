//! A column of categories becomes one feature of 0 and 1 for each.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::fast::RandomState;
use graphfeed_graph::Features;
use indexmap::IndexSet;

use crate::{
    Result, features::DenseWriter, limits, reading::Reading, report::ColumnReport, text::cells,
};

const PIECE_VALUES: usize = 1 << 18;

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
    reading: &Reading,
) -> Result<Arc<dyn Features>> {
    limits::grid("values of features", [coded.rows(), width], coded.rows() * coded.width())?;
    let (mut writer, mut codes, mut out) =
        (DenseWriter::new(reading.scratch)?, Vec::new(), Vec::new());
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
