//! Labels from arrays, and from names that files assign to rows.

use std::{collections::HashSet, fmt::Display, path::Path};

use foldhash::fast::RandomState;
use graphfeed_graph::{LabelValues, Labels, Name, Names, UNLABELLED, memory};
use ndarray::ArrayView2;

use crate::{
    Error, LabelTable, Result,
    ids::{Ids, Numbering, Token, lookalikes},
    limits,
    npy::Array,
    numbers,
    reading::Reading,
    text::cells,
};

/// The numbers that people write for "no label".
const PLACEHOLDERS: [&str; 3] = ["-100", "-999", "-9999"];

/// Whether a label means "no label" unless `dataset.labels.missing` says otherwise.
pub(crate) fn is_placeholder(label: &str) -> bool {
    cells::is_placeholder(label) || PLACEHOLDERS.contains(&label)
}

/// Those of the distinct, rising `labels` that mean "no label", or the question of which do.
///
/// -1 does beside classes that count from 0 or 1. Beside one class it is the other, and beside 0
/// and 1 it may be the lowest of three.
pub(crate) fn numbers_for_no_label(labels: &[i64]) -> Result<Vec<i64>> {
    let is_marker = |label: &i64| *label < 0 && is_placeholder(&label.to_string());
    let (mut markers, rest): (Vec<i64>, Vec<i64>) = labels.iter().copied().partition(is_marker);
    match rest[..] {
        [] | [(0..), ..] | [-1, _] => {}
        [-1] => markers.push(-1),
        [-1, ref classes @ ..] if classes != [0, 1] => markers.push(-1),
        [lowest, ..] => {
            let shown = Vec::from_iter(rest.iter().take(8).map(i64::to_string)).join(", ");
            let more = if rest.len() > 8 { " and more" } else { "" };
            let option = |labels: &[i64]| {
                let words = Vec::from_iter(labels.iter().map(i64::to_string));
                format!("--set 'dataset.labels.missing={words:?}'")
            };
            return Err(Error::Invalid(format!(
                "the labels are {shown}{more}; add `{}` if {lowest} means no label, or `{}` if it \
                 is a class",
                option(&[&markers[..], &[lowest]].concat()),
                option(&markers)
            )));
        }
    }
    Ok(markers)
}

/// The user's own array, as classes or as numbers to predict.
pub(crate) fn for_task(array: &Array, keys: &LabelTable, reading: &mut Reading) -> Result<Labels> {
    match reading.keys.regression {
        true => numbers::from_array(array, keys, &mut reading.notes),
        false => from_array(array, keys, reading.keys.as_stored, &mut reading.notes),
    }
}

/// Labels from a list of classes, or from a row of 0 and 1 for each node.
///
/// `as_stored`, a number is its class's index, and `keys.missing` does not count.
pub(crate) fn from_array(
    array: &Array,
    keys: &LabelTable,
    as_stored: bool,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    let missing = keys.missing.as_deref();
    let labels = if array.is_text() {
        let is_missing = |text: &String| match missing {
            _ if as_stored => cells::is_missing(text),
            Some(words) => text.is_empty() || words.contains(text),
            None => is_placeholder(text),
        };
        let (texts, mut assigned) = (array.texts()?, Assigned::default());
        for (row, text) in texts.iter().enumerate().filter(|(_, text)| !is_missing(text)) {
            assigned.add(row, text.as_bytes(), Path::new("")).map_err(|e| array.error(e))?;
        }
        note_unlabelled(texts.iter().filter(|text| is_missing(text)), notes);
        assigned.finish(array.len(), keys.multi, notes)
    } else {
        match array.shape[..] {
            [_] | [_, 1] if !as_stored => from_classes(&array.values()?, missing, notes),
            [_] => from_numbers(&array.values()?, 1, keys.multi, notes),
            [_, width @ (1..)] => from_numbers(&array.values()?, width, keys.multi, notes),
            _ => return Err(array.wrong_shape("[nodes] or [nodes, classes]")),
        }
    };
    labels.map_err(|error| array.blame(error))
}

/// A class for each distinct number, other than NaN and those that are `missing`.
pub(crate) fn from_classes(
    values: &[f64],
    missing: Option<&[String]>,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    check_whole(values)?;
    let known = values.iter().filter(|value| !value.is_nan()).map(|&value| value as i64);
    let mut classes = Vec::from_iter(HashSet::<i64, RandomState>::from_iter(known.clone()));
    classes.sort_unstable();
    let markers = match missing {
        Some(words) => {
            let is_named = |label: &i64| words.iter().any(|word| word.parse() == Ok(*label as f64));
            classes.iter().copied().filter(is_named).collect()
        }
        None => numbers_for_no_label(&classes)?,
    };
    classes.retain(|class| !markers.contains(class));
    note_unlabelled(known.filter(|label| markers.contains(label)), notes);
    let class = |value: &f64| match classes.binary_search(&(*value as i64)) {
        Ok(class) if !value.is_nan() => class as u32,
        _ => UNLABELLED,
    };
    let labels =
        Labels::new(LabelValues::Single(values.iter().map(class).collect()), classes.len())?;
    if classes.iter().copied().eq(0..classes.len() as i64) {
        return Ok(labels);
    }
    labels.with_class_names(Names::integers(classes))
}

fn note_unlabelled(mut labels: impl Iterator<Item = impl Display>, notes: &mut Vec<String>) {
    if let Some(first) = labels.next() {
        notes.push(format!(
            "{} labels such as `{first}` count as missing; `dataset.labels.missing` decides which do",
            labels.count() + 1
        ));
    }
}

fn check_whole(values: &[f64]) -> Result<()> {
    match values.iter().position(|value| !value.is_nan() && value.fract() != 0.0) {
        Some(row) => Err(not_a_class(&format!("{} in row {row}", values[row]))),
        None => Ok(()),
    }
}

/// Rows of one number are indices of classes; wider rows are flags. NaN or a negative number is no label.
pub(crate) fn from_numbers(
    values: &[f64],
    width: usize,
    multi: Option<bool>,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    if width == 1 {
        check_whole(values)?;
        // With no 0 and no other class, -1 is the second of two classes.
        if values.contains(&-1.0) && values.iter().all(|value| value.abs() == 1.0) {
            let classes = Labels::single(values.iter().map(|&value| value > 0.0))?;
            return classes.with_class_names(Names::integers([-1, 1]));
        }
        return Labels::single(values.iter().map(|&x| if x.is_nan() { -1 } else { x as i64 }));
    }
    let rows = ArrayView2::from_shape((values.len() / width, width), values);
    let labels = Labels::multi(rows.map_err(|cause| Error::Invalid(cause.to_string()))?)?;
    let ones = |row: &[f64]| row.iter().filter(|&&flag| flag == 1.0).count();
    let with_several = values.chunks(width).position(|row| ones(row) > 1);
    // One class cannot be partly known.
    let has_gap = |row: &[f64]| row.iter().any(|x| x.is_nan()) && row.iter().any(|&x| x >= 0.0);
    let with_several = with_several.or_else(|| values.chunks(width).position(has_gap));
    if multi.unwrap_or(with_several.is_some()) {
        return Ok(labels);
    }
    if let Some(row) = with_several {
        return Err(Error::Invalid(format!("row {row} has several classes, but may have one")));
    }
    let blank = values.chunks(width).filter(|row| row.iter().all(|&flag| flag == 0.0)).count();
    if blank > 0 && multi.is_none() {
        notes.push(format!(
            "no node has two classes, so {blank} rows of zeros count as unlabelled; \
             `dataset.labels.multi = true` makes them nodes of no class"
        ));
    }
    let class =
        |row: &[f64]| row.iter().position(|&flag| flag == 1.0).map_or(UNLABELLED, |c| c as u32);
    Labels::new(LabelValues::Single(values.chunks(width).map(class).collect()), width)
}

fn not_a_class(label: &str) -> Error {
    let advice = numbers::ADVICE;
    Error::Invalid(format!(
        "the label {label} is a fraction, but classes are whole numbers or names; {advice}"
    ))
}

/// Classes by name, on their way to becoming labels.
#[derive(Default)]
pub(crate) struct Assigned {
    classes: Ids,
    pairs: Vec<(u32, Token)>,
    /// Rows that are known to have no class, if a row can have several.
    pub empty_rows: Vec<u32>,
}

impl Assigned {
    pub fn add(&mut self, row: usize, class: &[u8], path: &Path) -> Result<(), cells::Problem> {
        let name = cells::name(class)?;
        if let Name::Text(text) = name
            && text.parse::<f64>().is_ok_and(|value| value.is_finite() && value.fract() != 0.0)
        {
            return Err(not_a_class(&cells::shown(class)).to_string());
        }
        let token = self.classes.add(name, path, 0).map_err(|error| error.to_string())?;
        self.pairs.push((row as u32, token));
        Ok(())
    }

    /// The classes in rising order, if all are whole numbers.
    pub fn numbers(&self) -> Option<Vec<i64>> {
        let number =
            |token| if let Name::Integer(n) = self.classes.name(token) { Some(n) } else { None };
        let mut numbers = self.classes.tokens().iter().map(number).collect::<Option<Vec<_>>>()?;
        numbers.sort_unstable();
        Some(numbers)
    }

    /// Each class, with the number of its rows.
    pub fn sizes(&self) -> Vec<(Name<'_>, usize)> {
        let mut tokens = Vec::from_iter(self.pairs.iter().map(|&(_, token)| token));
        tokens.sort_unstable();
        tokens.chunk_by(Token::eq).map(|run| (self.classes.name(run[0]), run.len())).collect()
    }

    /// Takes away each class that `is_marker` of no label, and counts their rows.
    pub fn remove(&mut self, is_marker: impl Fn(Name) -> bool, path: &Path) -> Result<usize> {
        if !self.classes.tokens().iter().any(|token| is_marker(self.classes.name(token))) {
            return Ok(0);
        }
        let (old, before) = (std::mem::take(&mut self.classes), self.pairs.len());
        self.pairs.retain(|&(_, token)| !is_marker(old.name(token)));
        for (_, token) in &mut self.pairs {
            *token = self.classes.add(old.name(*token), path, 0)?;
        }
        Ok(before - self.pairs.len())
    }

    /// A row that has more than one class.
    pub fn row_with_several(&mut self) -> Option<usize> {
        self.pairs.sort_unstable();
        self.pairs.dedup();
        self.pairs.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].0 as usize)
    }

    pub fn finish(
        mut self,
        rows: usize,
        multi: Option<bool>,
        notes: &mut Vec<String>,
    ) -> Result<Labels> {
        let classes = Numbering::new(&self.classes);
        let values = if multi.unwrap_or_else(|| self.row_with_several().is_some()) {
            let size =
                limits::grid("pairs of node and class", [rows, classes.count], self.pairs.len())?;
            let (mut flags, mut known) = (memory::try_zeroed::<u8>(size)?, vec![0; rows]);
            for &(row, token) in &self.pairs {
                flags[row as usize * classes.count + classes.row(token) as usize] = 1;
                known[row as usize] = 1;
            }
            self.empty_rows.iter().for_each(|&row| known[row as usize] = 1);
            LabelValues::Multi { flags: flags.into(), known: known.into() }
        } else {
            let mut labels = vec![UNLABELLED; rows];
            self.pairs.iter().for_each(|&(row, token)| labels[row as usize] = classes.row(token));
            LabelValues::Single(labels.into())
        };
        let labels = Labels::new(values, classes.count)?;
        let Some(names) = classes.names else { return Ok(labels) };
        notes.extend(lookalikes(&names, "classes"));
        labels.with_class_names(names)
    }
}
