//! Which column of its file each feature came from, and the choice among an array's columns.

use std::{collections::HashSet, sync::Arc};

use graphfeed_graph::{Features, SparseTable, check_gather};
use serde::{Deserialize, Serialize};

use crate::{Column, Error, FeatureTable, Result, text::headings};

/// Chosen columns are copied out of this many values at a time, which stay in the cache.
const PIECE_VALUES: usize = 1 << 15;

/// What is known of one node type's features. The default describes a whole array.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FeatureColumns {
    /// Each feature's heading, if it has one. A cell that holds a list gives several features.
    pub headings: Vec<Option<String>>,
    /// Whether they came from a table that holds other numbers than 0 and 1.
    pub has_numbers: bool,
    /// Each feature's column and the number of columns, unless the features are the columns.
    #[serde(skip)]
    pub positions: Option<(Vec<usize>, usize)>,
}

impl FeatureColumns {
    fn heading(&self, feature: usize) -> Option<&str> {
        self.headings.get(feature)?.as_deref()
    }

    fn position(&self, feature: usize) -> usize {
        self.positions.as_ref().map_or(feature, |(positions, _)| positions[feature])
    }

    /// What a config calls a feature's column.
    pub fn name(&self, feature: usize) -> Column {
        let position = Column::Position(self.position(feature) as i64);
        self.heading(feature).map_or(position, |heading| Column::Name(heading.into()))
    }

    /// Which of the `width` features came from `column`.
    pub fn find(&self, column: &Column, width: usize) -> Vec<usize> {
        let matching =
            |fits: &dyn Fn(usize) -> bool| Vec::from_iter((0..width).filter(|&at| fits(at)));
        match column {
            &Column::Position(position) => {
                let columns = self.positions.as_ref().map_or(width, |&(_, columns)| columns);
                let position = if position < 0 { position + columns as i64 } else { position };
                matching(&|at| self.position(at) as i64 == position)
            }
            Column::Name(name) => match matching(&|at| self.heading(at) == Some(name)) {
                exact if !exact.is_empty() => exact,
                _ => matching(&|at| self.heading(at).is_some_and(|own| headings::same(own, name))),
            },
        }
    }

    /// Applies `columns` and `skip` to features that were read whole.
    pub fn choose(
        &mut self,
        keys: &FeatureTable,
        all: Arc<dyn Features>,
    ) -> Result<Arc<dyn Features>> {
        let width = all.width();
        let find_all = |columns: &[Column]| {
            columns.iter().try_fold(Vec::new(), |all, column| match self.find(column, width) {
                found if found.is_empty() => Err(Error::Invalid(format!(
                    "`dataset.features` names the column {}, which is not among the {width} \
                     features; positions count from 0",
                    column.as_toml()
                ))),
                found => Ok([all, found].concat()),
            })
        };
        let kept = match (&keys.columns, &keys.skip) {
            (None, None) => return Ok(all),
            (Some(columns), _) => find_all(columns)?,
            (None, Some(skip)) => {
                let skipped = HashSet::<usize>::from_iter(find_all(skip)?);
                (0..width).filter(|at| !skipped.contains(at)).collect()
            }
        };
        if kept.is_empty() {
            return Err(Error::Invalid("`dataset.features` leaves no column of features".into()));
        }
        self.headings = kept.iter().map(|&at| self.heading(at).map(String::from)).collect();
        self.positions = Some((kept.clone(), width));
        let Some(table) = all.as_sparse() else { return Ok(Arc::new(Chosen { all, kept })) };
        let mut places = vec![Vec::new(); width];
        (0..).zip(&kept).for_each(|(place, &column)| places[column].push(place));
        let moved = |(column, value): (u32, f32)| {
            places[column as usize].iter().map(move |&place| (place, value))
        };
        let rows = (0..table.rows() as u32).map(|row| table.row(row).flat_map(moved));
        Ok(Arc::new(SparseTable::from_rows(kept.len(), rows)?))
    }
}

#[derive(Debug)]
struct Chosen {
    all: Arc<dyn Features>,
    kept: Vec<usize>,
}

impl Features for Chosen {
    fn rows(&self) -> usize {
        self.all.rows()
    }

    fn width(&self) -> usize {
        self.kept.len()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        let (width, whole_width, mut whole) = (self.width(), self.all.width(), Vec::new());
        let piece = PIECE_VALUES.div_ceil(whole_width);
        for (rows, out) in rows.chunks(piece).zip(out.chunks_mut(piece * width)) {
            whole.resize(rows.len() * whole_width, 0.0);
            self.all.gather(rows, &mut whole)?;
            for (row, out) in whole.chunks_exact(whole_width).zip(out.chunks_exact_mut(width)) {
                out.iter_mut().zip(&self.kept).for_each(|(out, &at)| *out = row[at]);
            }
        }
        Ok(())
    }
}
