//! Labels that are numbers to predict.

use graphfeed_graph::{Dataset, Labels, NodeId};

use crate::{Error, LabelTable, Result, Transform, labels, npy::Array};

/// The answer to labels that look like amounts.
pub(crate) const ADVICE: &str =
    "to predict numbers, add `--set train.task=regression` (`graph_regression` for whole graphs)";

/// From an array of `[nodes]` or `[nodes, targets]`.
pub(crate) fn from_array(
    array: &Array,
    keys: &LabelTable,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    let width = match array.shape[..] {
        [_] => 1,
        [_, width @ (1..)] => width,
        _ => return Err(array.wrong_shape("[nodes] or [nodes, targets]")),
    };
    from_values(array.values()?, width, keys, notes).map_err(|error| array.blame(error))
}

/// From rows of `width` values, among which NaN and `keys.missing` are not known.
pub(crate) fn from_values(
    mut values: Vec<f64>,
    width: usize,
    keys: &LabelTable,
    notes: &mut Vec<String>,
) -> Result<Labels> {
    match &keys.missing {
        Some(words) => {
            let markers = Vec::from_iter(words.iter().filter_map(|word| word.parse::<f64>().ok()));
            values.iter_mut().filter(|x| markers.contains(x)).for_each(|x| *x = f64::NAN);
        }
        None => {
            (0..width).try_for_each(|at| check_lowest(values.iter().skip(at).step_by(width)))?
        }
    }
    let missing = values.iter().filter(|value| value.is_nan()).count();
    if missing > 0 {
        notes.push(format!("{missing} of {} targets are missing, and are left out", values.len()));
    }
    Labels::regression(values, width)
}

/// Asks about a lowest value that people write for "none", if no other comes near it.
fn check_lowest<'a>(column: impl Iterator<Item = &'a f64> + Clone) -> Result<()> {
    let lowest = column.clone().copied().fold(f64::INFINITY, f64::min);
    let next = column.copied().filter(|&value| value > lowest).fold(f64::INFINITY, f64::min);
    let is_marker = lowest == -1.0 || (lowest < 0.0 && labels::is_placeholder(&lowest.to_string()));
    if is_marker && next > lowest / 2.0 {
        return Err(Error::Invalid(format!(
            "the target {lowest} stands apart from the others; add \
             `--set 'dataset.labels.missing=[\"{lowest}\"]'` if it means no value, or \
             `--set 'dataset.labels.missing=[]'` if it is one"
        )));
    }
    Ok(())
}

/// Keys that say nothing but `transform`, and so need no file.
pub(crate) fn only_key(transform: Transform) -> LabelTable {
    LabelTable { transform: Some(transform), ..LabelTable::default() }
}

/// The data with its targets transformed. A value that cannot be is an error if they `are_learnt`,
/// and otherwise missing.
pub(crate) fn transformed(
    dataset: Dataset,
    transform: Transform,
    are_learnt: bool,
) -> Result<Dataset> {
    let Some(labels) = dataset.labels().filter(|_| transform != Transform::None) else {
        return Ok(dataset);
    };
    let Some(numbers) = labels.numbers() else {
        return Err(Error::Invalid(format!(
            "`dataset.labels.transform` is set, but the labels are read as classes; {ADVICE}"
        )));
    };
    let convert = |(at, &value): (usize, &f64)| match transform.apply(value) {
        new if new.is_finite() => Ok(new),
        _ if value.is_nan() || !are_learnt => Ok(f64::NAN),
        _ => {
            let name = dataset.examples().name_of(NodeId((at / numbers.width()) as u32));
            let other = match value > -1.0 {
                true => "`--set dataset.labels.transform=log1p` to take that of 1 plus each value",
                false => "`--set dataset.labels.transform=none`",
            };
            Err(Error::Invalid(format!(
                "{} `{name}` has the target {value}, which has no logarithm; add {other}, or list \
                 the value in `dataset.labels.missing`",
                dataset.example_noun()
            )))
        }
    };
    let values = numbers.values().iter().enumerate().map(convert).collect::<Result<Vec<_>>>()?;
    let mut new = Labels::regression(values, numbers.width())?;
    if let Some(names) = labels.class_names() {
        new = new.with_class_names(names.clone())?;
    }
    dataset.with_labels(new)
}
