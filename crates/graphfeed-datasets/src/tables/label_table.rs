//! Which columns of a table hold its labels and its split, and how.

use std::collections::HashSet;

use crate::{
    Column, LabelTable, Result,
    report::Role,
    text::{
        Columns, Row,
        cells::{self, Problem},
        headings,
    },
};

/// How a table holds its labels.
pub(super) enum Layout {
    /// In one column.
    Column(usize),
    /// In any number of cells, from this column on.
    Rest(usize),
    /// As a 0 or 1 for each of so many classes: a column each, or one column of lists.
    Flags(Vec<usize>, usize),
}

fn is_flag(cell: &[u8]) -> bool {
    cells::number(cell, false).is_ok_and(|x| x == 0.0 || x == 1.0)
}

impl Layout {
    /// The columns of the ids and of the split must have their roles already.
    pub fn new(part: &LabelTable, columns: &Columns, id: Option<usize>) -> Result<Self> {
        if let Some(flags) = &part.columns {
            return Ok(Self::Flags(columns.find_all(&part.columns)?, flags.len()));
        }
        if let Some(at) = columns.find_if(&part.column)?.filter(|&at| Some(at) != id) {
            return Ok(Self::of_column(columns, at));
        }
        let (free, after_id) = (columns.free(), id.map_or(0, |at| at + 1));
        let length = |row: &Vec<String>| {
            row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |at| at + 1)
        };
        let lengths = || columns.sample.iter().map(length).filter(|&length| length > after_id);
        let is_uneven = lengths().min() != lengths().max();
        let overflows = lengths().any(|length| columns.is_beyond_header(length - 1));
        // One long row among many is a missing quote rather than a second label.
        let is_often_long =
            50 * lengths().filter(|&n| n > after_id + 1).count() >= columns.sample.len();
        let is_version_1 = columns.file.is_version_1;
        if is_often_long
            && ((is_uneven && columns.header.is_none())
                || (overflows && (is_uneven || is_version_1)))
        {
            return Ok(Self::Rest(after_id));
        }
        let has_word = |at: &usize| {
            let is_coordinate =
                |heading: &str| heading.eq_ignore_ascii_case("y") && !columns.named("x").is_empty();
            columns.heading(*at).is_some_and(|heading| {
                let is_whole = headings::LABEL.contains(&&*headings::plain(heading));
                !is_coordinate(heading)
                    && (is_whole || headings::has_word(heading, &headings::LABEL[..3]))
            })
        };
        let worded = Vec::from_iter(free.iter().copied().filter(has_word));
        let headed = columns.headed(headings::LABEL).filter(|at| free.contains(at));
        let headed = headed.filter(|&at| is_version_1 || (worded == [at] && !overflows));
        let are_flags = |&at: &usize| {
            let mut present = columns.cells(at).filter(|cell| !cells::is_missing(cell));
            present.all(|cell| is_flag(cell.as_bytes()))
                && (is_version_1 || !columns.heading(at).is_some_and(headings::tells_answer))
        };
        let has_masks = Sides::masks(columns) != [None; 3] && !is_version_1;
        match (headed, &free[..]) {
            (Some(at), _) => Ok(Self::of_column(columns, at)),
            (_, &[at]) if !has_masks && part.column.is_none() => Ok(Self::of_column(columns, at)),
            (_, [_, _, ..]) if !has_masks && free.iter().all(are_flags) => Ok(Self::Flags(free.clone(), free.len())),
            (_, [_, _, ..]) if part.multi == Some(true) => Ok(Self::Rest(after_id)),
            (_, [.., last]) => match columns.kept_as(Role::Label) {
                Some(at) => Ok(Self::of_column(columns, at)),
                None => Err(columns.error(format!(
                    "the labels may be in any of the columns {}; name theirs, as in {}, or add {} if they are in all",
                    columns.list(free.clone()),
                    columns.file.set(&[("column", &columns.spelt(*last))]),
                    columns.file.set(&[("multi", "true")])
                ))),
            },
            (_, []) => Err(columns.error(format!(
                "it has no labels beside the ids; if it has no ids, give the first row's, as in {}",
                columns.file.set(&[("first_id", "0")])
            ))),
        }
    }

    fn of_column(columns: &Columns, at: usize) -> Self {
        let listed_flags = |cell: &str| {
            cells::list_items(cell.as_bytes())?
                .try_fold(0, |n, item| is_flag(item).then_some(n + 1))
        };
        let present = columns.cells(at).filter(|cell| !cells::is_missing(cell));
        match Vec::from_iter(HashSet::<_>::from_iter(present.map(listed_flags)))[..] {
            [Some(width @ 2..)] => Self::Flags(vec![at], width),
            _ => Self::Column(at),
        }
    }

    pub fn positions(&self, columns: &Columns) -> Vec<usize> {
        match self {
            Self::Column(at) => vec![*at],
            Self::Rest(first) => (*first..columns.width).collect(),
            Self::Flags(all, _) => all.clone(),
        }
    }
}

/// Where a table says which side of the split each node is on.
pub(super) enum Sides {
    Named(usize),
    Masks([Option<usize>; 3]),
}

impl Sides {
    /// The column that `split` names or, if `by_heading`, those that are so headed.
    pub fn find(part: &LabelTable, columns: &Columns, by_heading: bool) -> Result<Option<Self>> {
        let masks = Self::masks(columns);
        Ok(match &part.split {
            Some(Column::Name(name)) if name.is_empty() => None,
            Some(column) => Some(Self::Named(columns.find(column)?)),
            None if !by_heading || columns.file.is_version_1 => None,
            None => {
                let names_sides = |&at: &usize| {
                    let words = columns.cells(at).filter(|cell| !cells::is_placeholder(cell));
                    let sides: Option<HashSet<_>> = words.map(headings::side).collect();
                    sides.is_some_and(|sides| sides.len() > 1)
                };
                // Labels may be called `train` and `test` too, so they need another column.
                let mut others = columns.free();
                let are_several = others.len() > 1 || part.column.is_some();
                others.retain(|&at| {
                    are_several && columns.find_if(&part.column).ok() != Some(Some(at))
                });
                let named = columns.headed(&["split"]).or(others.into_iter().find(names_sides));
                named.map(Self::Named).or((masks != [None; 3]).then_some(Self::Masks(masks)))
            }
        })
    }

    fn masks(columns: &Columns) -> [Option<usize>; 3] {
        let side = |at: usize| columns.heading(at).and_then(headings::masked_side);
        let masks = [0, 1, 2].map(|own| (0..columns.width).find(|&at| side(at) == Some(own)));
        // Alone, `train`, `is_valid` and `invalid` are as likely classes.
        let is_sure = |&at: &usize| {
            let heading = columns.heading(at).unwrap_or_default();
            heading.to_lowercase().ends_with("mask")
                || (side(at) != Some(1) && headings::side(heading).is_none())
        };
        let has_both = masks[0].is_some() && masks[1..] != [None; 2];
        if has_both || masks.iter().flatten().any(is_sure) { masks } else { [None; 3] }
    }

    pub fn positions(&self) -> Vec<usize> {
        match self {
            Self::Named(at) => vec![*at],
            Self::Masks(masks) => masks.iter().flatten().copied().collect(),
        }
    }

    /// 0 for training, 1 for validation, 2 for testing.
    pub fn read(&self, columns: &Columns, row: Row) -> Result<Option<usize>, Problem> {
        let unknown = |at: usize, wanted: &str| {
            let (cell, name) = (cells::shown(row.get(at)), columns.list([at]));
            let none = columns.file.set(&[("split", "\"\"")]);
            Err(format!(
                "{cell} in column {name} is not {wanted}; if the column is no split, add {none}"
            ))
        };
        match *self {
            Self::Named(at) => match headings::side(row.word(at)) {
                None if !cells::is_placeholder(row.word(at)) => unknown(at, "train, val or test"),
                side => Ok(side),
            },
            Self::Masks(masks) => {
                let mut side = None;
                for (own, at) in
                    masks.into_iter().enumerate().filter_map(|(own, at)| Some((own, at?)))
                {
                    // PostgreSQL writes `t` and `f`.
                    let letter = ["f", "t"].iter().position(|&letter| letter == row.word(at));
                    match letter.map_or_else(|| cells::number(row.get(at), false), |n| Ok(n as f64))
                    {
                        Ok(1.0) if side.replace(own).is_some() => {
                            return Err("the node is in two masks".into());
                        }
                        Ok(0.0 | 1.0) => {}
                        _ if cells::is_missing(row.word(at)) => {}
                        _ => return unknown(at, "0 or 1"),
                    }
                }
                Ok(side.or(masks[0].is_none().then_some(0)))
            }
        }
    }
}
