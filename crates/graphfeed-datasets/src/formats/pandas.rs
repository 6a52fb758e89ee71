//! The ids of a Parquet table that pandas wrote, which may be its index and not its first column.

use std::path::{Path, PathBuf};

use crate::{
    Column, DatasetConfig, Error, Result,
    file_names::{is_parquet, parts},
    text::parquet::{IndexLevel, ParquetRows, heading},
};

/// Sets `id` or `first_id` for each table of nodes that has an index and neither key.
pub(super) fn name_ids(mut config: DatasetConfig) -> Result<DatasetConfig> {
    if config.as_stored {
        return Ok(config);
    }
    let open = config.edges.0.iter().filter(|part| part.source.is_none() && part.target.is_none());
    let files = open.filter_map(|part| part.path.as_deref());
    files.filter_map(first_part).try_for_each(|path| check_ends(&path))?;
    let features = (config.features.0.iter_mut().filter(|part| part.ids.is_none()))
        .map(|part| ("features", &part.path, &mut part.id, Some(&mut part.first_id)));
    let labels = (config.labels.0.iter_mut().filter(|part| part.ids.is_none()))
        .map(|part| ("labels", &part.path, &mut part.id, Some(&mut part.first_id)));
    let times = config.times.0.iter_mut().map(|part| ("times", &part.path, &mut part.id, None));
    let nodes = config.nodes.0.iter_mut().map(|part| ("nodes", &part.path, &mut part.id, None));
    for (role, path, id, first_id) in features.chain(labels).chain(times).chain(nodes) {
        let is_open = id.is_none() && first_id.as_ref().is_none_or(|first| first.is_none());
        let Some(path) = path.as_deref().filter(|_| is_open) else { continue };
        let Some(first) = first_part(path) else { continue };
        // Each part counts its rows anew, or from where the writer chose.
        match (find(&first, role, first_id.is_some() && first == path)?, first_id) {
            (Some(Ids::In(column)), _) => *id = Some(column),
            (Some(Ids::From(start)), Some(first_id)) => *first_id = Some(start),
            _ => {}
        }
    }
    Ok(config)
}

/// A Parquet file itself, or the first in a folder of parts.
fn first_part(path: &Path) -> Option<PathBuf> {
    let file = if path.is_dir() { parts(path).ok()?.into_iter().next()? } else { path.into() };
    (file.is_file() && is_parquet(&file)).then_some(file)
}

/// An index is shown before the columns and stored after them, so its place tells no direction.
fn check_ends(path: &Path) -> Result<()> {
    let table = ParquetRows::open(path)?;
    let [IndexLevel::Stored(name) | IndexLevel::Range { name: Some(name), .. }] = &table.index[..]
    else {
        return Ok(());
    };
    let is_end = |text: &String| {
        ["source", "src", "from", "target", "dst", "to"]
            .contains(&letters(text).trim_end_matches("id"))
    };
    match &table.header()[..] {
        header @ [_, last] if last == name && !header.iter().any(is_end) => Err(Error::content(
            path,
            "one end of the edges is pandas' index; add `--set dataset.edges.source=1 --set \
             dataset.edges.target=0` if they lead from it, or the reverse if they lead to it",
        )),
        _ => Ok(()),
    }
}

enum Ids {
    In(Column),
    From(i64),
}

/// The index, if it holds the ids. Where the first column may as well, that is a question.
fn find(path: &Path, role: &str, takes_first_id: bool) -> Result<Option<Ids>> {
    let table = ParquetRows::open(path)?;
    let header = table.header();
    if header.iter().any(|text| ["id", "node", "nodeid", "vertex"].contains(&&*letters(text))) {
        return Ok(None);
    }
    let (index, own_columns) = match &table.index[..] {
        [] => return Ok(None),
        [IndexLevel::Stored(name) | IndexLevel::Range { name: Some(name), .. }]
            if !heading(name).is_empty() =>
        {
            // Another program may have dropped the column, and kept the metadata.
            return Ok(header.contains(name).then(|| Ids::In(Column::Name(name.clone()))));
        }
        [IndexLevel::Stored(_)] if header.last().is_some_and(String::is_empty) => {
            (Some(Ids::In(Column::Position(-1))), header.len() - 1)
        }
        [IndexLevel::Stored(_)] => return Ok(None),
        &[IndexLevel::Range { start, step: 1, .. }] if takes_first_id => {
            (Some(Ids::From(start)), header.len())
        }
        _ => (None, header.len()),
    };
    // A list of nodes may be one column, and any frame has some index.
    if role == "nodes" || header.first().is_none_or(|first| names_an_id(first)) {
        return Ok(None);
    }
    let sample = table.sample()?;
    let column = |at: usize| sample.iter().filter_map(move |row| row.get(at));
    let is_number = |cell: &String| cell.parse::<f64>().is_ok();
    let is_no_id = |cell: &String| {
        cell.is_empty()
            || cell.starts_with('[')
            || ["true", "false"].contains(&cell.as_str())
            || cell.parse::<f64>().is_ok_and(|number| number.fract() != 0.0)
    };
    if index.is_some() && (own_columns == 1 || column(0).any(is_no_id)) {
        return Ok(index);
    }
    // Beside names, an index of numbers is only what pandas gives every frame.
    if !column(0).all(is_number) && column(own_columns).all(is_number) && table.index.len() == 1 {
        return Ok(None);
    }
    let for_index = match index {
        Some(Ids::In(_)) => format!("`--set dataset.{role}.id=-1`"),
        Some(Ids::From(start)) => format!("`--set dataset.{role}.first_id={start}`"),
        None => "save the frame after `reset_index()`".into(),
    };
    let problem = format!(
        "the ids may be pandas' index, or the first column `{}`; add `--set dataset.{role}.id=0` \
         for the column, or for the index {for_index}",
        header[0].escape_debug()
    );
    Err(Error::content(path, problem))
}

fn letters(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// Whether a heading is like `user_id` or `userId`, but not `paid`.
fn names_an_id(heading: &str) -> bool {
    ["_id", " id", "Id", "ID"].iter().any(|end| heading.ends_with(end))
}
