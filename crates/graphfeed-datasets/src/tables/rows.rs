//! Which node each row of a file belongs to.

use std::path::{Path, PathBuf};

use graphfeed_graph::Name;

use super::{graphs::GraphIds, lists};
use crate::{
    Error, Result,
    config::TableFile,
    ids::{Ids, Token},
    reading::Reading,
    text::cells,
};

pub(super) struct RowIds {
    pub path: PathBuf,
    /// The file's key in a config, for advice.
    pub key: &'static str,
    pub node_type: usize,
    pub count: usize,
    /// Each row's id, unless the file has none and none were found for it yet.
    pub tokens: Option<Vec<Token>>,
    /// Each row's graph, if the file has a column of them.
    pub graphs: Option<GraphIds>,
}

impl RowIds {
    /// Takes the ids of rows that have none from the keys `first_id` or `ids`, if either is set.
    pub fn configure(
        &mut self,
        first_id: Option<i64>,
        list: Option<&Path>,
        ids: &mut Ids,
        reading: &mut Reading,
    ) -> Result<()> {
        match (first_id, list, &self.tokens) {
            (None, None, _) => Ok(()),
            (Some(first), None, None) => self.count_from(first, ids),
            (None, Some(path), None) => {
                let file =
                    TableFile { text_ids: reading.keys.text_ids, ..TableFile::new(path, "ids") };
                let tokens = lists::ids(file, &None, Some(self.count), ids, reading)?;
                if tokens.len() != self.count {
                    let (listed, other) = (tokens.len(), self.path.display());
                    return Err(file.error(format!(
                        "it lists {listed} ids for the {} rows of {other}",
                        self.count
                    )));
                }
                self.tokens = Some(tokens);
                Ok(())
            }
            _ => Err(self.error("rows take their ids from one of: the file, `first_id`, `ids`")),
        }
    }

    pub fn count_from(&mut self, first: i64, ids: &mut Ids) -> Result<()> {
        let end = first
            .checked_add(self.count as i64)
            .ok_or_else(|| self.error("`first_id` is too large"))?;
        let tokens = (first..end).map(|id| ids.add(Name::Integer(id), &self.path, 0));
        self.tokens = Some(tokens.collect::<Result<_>>()?);
        Ok(())
    }

    /// The id of the first row, if the ids in other files leave no doubt about it.
    pub fn first_id(&self, ids: &Ids) -> Result<i64> {
        let (rows, known) = (self.count as i64, ids.tokens());
        let outside = |first: i64| {
            let range = Name::Integer(first)..Name::Integer(first + rows);
            known.iter().map(|token| ids.name(token)).filter(move |name| !range.contains(name))
        };
        let has = |id| ids.has(Name::Integer(id));
        let fits = |first| outside(first).next().is_none();
        // With ids to spare, the rows cannot be those of all ids in sorted order.
        let is_covered = |first| (first..first + rows).all(has);
        if (fits(0) && (has(0) || !fits(1))) || is_covered(0) {
            return Ok(0);
        }
        if fits(1) && !fits(0) {
            return Ok(1);
        }
        let doubt = match outside(0).next() {
            Some(example) => format!(
                "other files name {} nodes that are no row's number, such as {}",
                outside(0).count(),
                cells::shown(example.to_string().as_bytes())
            ),
            None => format!("no other file names node 0 or {rows}, so they may count from 0 or 1"),
        };
        Err(self.error(format!(
            "its {rows} rows have no ids, and {doubt}; set `{0}.first_id` to the first row's id, \
             or `{0}.ids` to a file that lists them",
            self.key
        )))
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        Error::content(&self.path, problem)
    }
}

/// The tokens of the keys of a JSON object.
pub(super) fn keys(
    keys: Option<Vec<String>>,
    path: &Path,
    ids: &mut Ids,
) -> Result<Option<Vec<Token>>> {
    let mut add = |key: &String| {
        let key = key.trim().as_bytes();
        let known = cells::text_id(key).ok().filter(|&id| ids.has(id));
        let name = known.map_or_else(|| cells::id(key), Ok);
        ids.add(name.map_err(|problem| Error::content(path, problem))?, path, 0)
    };
    keys.map(|keys| keys.iter().map(&mut add).collect()).transpose()
}
