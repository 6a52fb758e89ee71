//! Labels from arrays, and from names that files assign to rows.

use std::path::Path;

use graphfeed_graph::{LabelValues, Labels, Name, UNLABELLED, memory};
use ndarray::ArrayView2;

use crate::{
    Error, Result,
    ids::{Ids, Numbering, Token, lookalikes},
    limits,
    npy::Array,
    text::cells,
};

/// Labels from a list of classes, or from a row of 0 and 1 for each node.
pub(crate) fn from_array(
    array: &Array,
    multi: Option<bool>,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    let labels = if array.is_text() {
        let mut assigned = Assigned::default();
        for (row, text) in array.texts()?.iter().enumerate() {
            if !cells::is_missing(text) {
                assigned.add(row, text.as_bytes(), Path::new("")).map_err(|e| array.error(e))?;
            }
        }
        assigned.finish(array.len(), multi, notes)
    } else {
        let width = match array.shape[..] {
            [_] => 1,
            [_, width] if width > 0 => width,
            _ => return Err(array.wrong_shape("[nodes] or [nodes, classes]")),
        };
        from_numbers(&array.values()?, width, multi, notes)
    };
    labels.map_err(|error| array.blame(error))
}

/// Rows of one number are classes; wider rows are flags. NaN or a negative number is no label.
pub(crate) fn from_numbers(
    values: &[f64],
    width: usize,
    multi: Option<bool>,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    if width == 1 {
        if let Some(row) = values.iter().position(|value| !value.is_nan() && value.fract() != 0.0) {
            return Err(not_a_class(&format!("{} in row {row}", values[row])));
        }
        // With no 0 and no other class, -1 is the second of two classes.
        if values.contains(&-1.0) && values.iter().all(|value| value.abs() == 1.0) {
            let classes = Labels::single(values.iter().map(|&value| value > 0.0))?;
            return classes.with_class_names(graphfeed_graph::Names::integers([-1, 1]));
        }
        return Labels::single(values.iter().map(|&x| if x.is_nan() { -1 } else { x as i64 }));
    }
    let rows = ArrayView2::from_shape((values.len() / width, width), values);
    let labels = Labels::multi(rows.map_err(|cause| Error::Invalid(cause.to_string()))?)?;
    let ones = |row: &[f64]| row.iter().filter(|&&flag| flag == 1.0).count();
    let with_several = values.chunks(width).position(|row| ones(row) > 1);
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
    Error::Invalid(format!("the label {label} is a fraction; classes are whole numbers or names"))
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

    /// Takes -1 for "no label" if it stands beside two or more classes that count from 0 or 1.
    pub fn drop_minus_one(&mut self, path: &Path) -> Result<usize> {
        let names = || self.classes.tokens().iter().map(|token| self.classes.name(token));
        let is_marker = self.classes.has(Name::Integer(-1))
            && names().count() > 2
            && names().all(|name| name >= Name::Integer(-1));
        if !is_marker {
            return Ok(0);
        }
        let (old, before) = (std::mem::take(&mut self.classes), self.pairs.len());
        self.pairs.retain(|&(_, token)| old.name(token) != Name::Integer(-1));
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
