//! A split that lies among a graph's arrays, or in one file of its own.

use std::path::Path;

use graphfeed_graph::{Dataset, NodeId, Splits};
use serde::Deserialize;
use serde_json::Value;

use super::{
    extension,
    shelf::{Shelf, Slot, option},
};
use crate::{
    ArrayNames, DatasetConfig, Error, Lookup, Result, json, npy::Fold, reading::Reading,
    tables::array_nodes, text::cells,
};

const KEYS: [&str; 3] = ["train", "val", "test"];

/// The arrays of training, validation and test nodes.
pub(super) fn take(
    shelf: &mut Shelf,
    names: &ArrayNames,
    as_stored: bool,
) -> Result<[Option<Slot>; 3]> {
    let endings = ["_idx", "_mask", "_index", ""].into_iter();
    let endings = endings.chain((!as_stored).then_some("_masks"));
    let mut take = |words: &[&str], given| {
        let spelt = |word| {
            let others = (!as_stored).then(|| format!("idx_{word}"));
            endings.clone().map(move |end| format!("{word}{end}")).chain(others)
        };
        shelf.take(words[0], given, &Vec::from_iter(words.iter().flat_map(spelt)))
    };
    let (train, val) = (take(&["train"], &names.train)?, take(&["val", "valid"], &names.val)?);
    Ok([train, val, take(&["test"], &names.test)?])
}

pub(super) fn apply(
    dataset: Dataset,
    shelf: &Shelf,
    slots: [Option<Slot>; 3],
    fold: &mut Fold,
) -> Result<Dataset> {
    let nodes = dataset.examples();
    let lists = slots.map(|slot| {
        let Some(slot) = slot else { return Ok(Vec::new()) };
        let array = shelf.array(slot)?;
        if array.is_text() {
            return by_ids(array.texts()?, &Lookup::new(nodes), &shelf.path);
        }
        array_nodes(&array, nodes, fold)
    });
    with_lists(dataset, lists, &shelf.path)
}

fn by_ids(ids: Vec<String>, lookup: &Lookup, file: &Path) -> Result<Vec<NodeId>> {
    let unknown = |id: &str| format!("the graph has no node {}", cells::shown(id.as_bytes()));
    ids.iter().map(|id| lookup.find(id).ok_or_else(|| Error::content(file, unknown(id)))).collect()
}

fn with_lists(dataset: Dataset, lists: [Result<Vec<NodeId>>; 3], file: &Path) -> Result<Dataset> {
    let [train, val, test] = lists;
    let splits = Splits { train: train?.into(), val: val?.into(), test: test?.into() };
    dataset.with_splits(splits).map_err(Error::in_file(file))
}

/// Reads `dataset.split_file`, and checks that `fold` and `arrays` have had their effect.
pub(crate) fn attach(
    mut dataset: Dataset,
    config: &DatasetConfig,
    reading: &mut Reading,
) -> Result<Dataset> {
    if let Some(file) = &config.split_file {
        if config.splits().iter().any(|parts| !parts.is_empty()) {
            let problem = "`dataset.train`, `val` and `test` must be unset beside a `split_file`";
            return Err(Error::content(file, problem));
        }
        reading.fold.among = None;
        dataset = match &*extension(file) {
            "npz" => from_archive(dataset, file, &config.arrays, reading)?,
            "json" => from_json(dataset, file)?,
            _ => {
                let problem = "a `split_file` is .npz or .json; give three files as \
                    `dataset.train`, `dataset.val` and `dataset.test`";
                return Err(Error::content(file, problem));
            }
        };
        if dataset.splits().is_empty() {
            return Err(Error::content(file, "it lists no nodes"));
        }
    } else if !reading.keys.arrays.is_empty() && !reading.is_stored {
        return Err(Error::Invalid(
            "`dataset.arrays` is set, but the data is no .npz file or folder with an array of edges"
                .into(),
        ));
    }
    check_fold(&dataset, config.fold, reading)?;
    Ok(dataset)
}

fn from_archive(
    dataset: Dataset,
    file: &Path,
    names: &ArrayNames,
    reading: &mut Reading,
) -> Result<Dataset> {
    let mut shelf = Shelf::open(file)?;
    let slots = take(&mut shelf, names, false)?;
    let given = [&names.train, &names.val, &names.test];
    let open = (0..3).filter(|&at| slots[at].is_none() && given[at].is_none());
    let options = open.zip(shelf.unread()).map(|(at, (name, _))| option(KEYS[at], name));
    if let options @ [_, ..] = &Vec::from_iter(options)[..] {
        return Err(shelf.error(format!(
            "say which arrays are the training, validation and test nodes, as with `{}`; \
             an empty name means none",
            options.join(" ")
        )));
    }
    shelf.note_unread(reading);
    apply(dataset, &shelf, slots, &mut reading.fold)
}

fn from_json(dataset: Dataset, file: &Path) -> Result<Dataset> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Lists {
        train: Vec<Value>,
        #[serde(alias = "valid")]
        val: Vec<Value>,
        test: Vec<Value>,
    }
    let Lists { train, val, test } = json::read(file)?;
    let lookup = Lookup::new(dataset.examples());
    let nodes = |ids: Vec<Value>| by_ids(ids.iter().map(json::text).collect(), &lookup, file);
    let lists = [train, val, test].map(nodes);
    with_lists(dataset, lists, file)
}

fn check_fold(dataset: &Dataset, wanted: Option<usize>, reading: &mut Reading) -> Result<()> {
    let held = reading.imported_with.as_ref().and_then(|keys| keys.fold).unwrap_or(0);
    let note = match (reading.fold.among, wanted) {
        (Some(count), None) => {
            format!("the masks hold {count} splits; `dataset.fold` is unset, so the first is used")
        }
        (None, Some(fold)) if fold != held && dataset.splits().is_empty() => {
            "`dataset.fold` is not used, because the data has no split of nodes; \
             `dataset.split_seed` decides a drawn one"
                .into()
        }
        (None, Some(fold)) if fold != held => {
            let advice =
                if reading.is_stored { "; import the files again for another" } else { "" };
            return Err(Error::Invalid(format!(
                "`dataset.fold` is {fold}, but the data holds only the split {held}{advice}"
            )));
        }
        _ => return Ok(()),
    };
    reading.notes.push(note);
    Ok(())
}
