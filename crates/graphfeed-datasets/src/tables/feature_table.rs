//! A table of features: numbers, lists of them, and categories.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    iter,
    sync::Arc,
};

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::{
    categories::{Flags, MOST_CATEGORIES, UNSEEN, categorise, expand},
    graphs::{self, GraphIds},
    labels::LabelColumns,
};
use crate::{
    Error, FeatureTable, Result,
    config::TableFile,
    features::{DenseWriter, FeatureColumns, Gaps},
    ids::{Ids, Pending, Token},
    reading::Reading,
    report::{ColumnReport, Role},
    text::{
        Columns, Hints, IdColumn, Row, Table,
        cells::{self, Problem},
        headings,
    },
};

/// What the cells of a column hold.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Number,
    List(usize),
    Category,
}

impl Holds {
    /// The values that a cell gives, with a category as its code.
    fn values(self) -> usize {
        if let Self::List(items) = self { items } else { 1 }
    }
}

/// Which columns of a table hold what.
struct Plan<'a> {
    id: Option<IdColumn>,
    graph: Option<IdColumn>,
    values: Vec<(usize, Holds)>,
    columns: Columns<'a>,
    part: &'a FeatureTable,
}

#[derive(Default)]
struct Piece {
    ids: Pending,
    graphs: Pending,
    lines: Vec<u64>,
    values: Vec<f32>,
    /// Each category's place among the values, its place among the plan's columns, and its text.
    categories: Vec<(usize, usize, String)>,
    /// The place among the plan's columns of each empty cell.
    gaps: Vec<usize>,
    /// Whether any value is neither 0 nor 1.
    has_numbers: bool,
}

/// Each row's id and graph, where the table has such columns.
type RowKeys = (Option<Vec<Token>>, Option<GraphIds>);

/// The rows' keys, the features, and where they came from.
pub(super) fn read(
    file: TableFile,
    part: &FeatureTable,
    ids: &mut Ids,
    labels: Option<&LabelColumns>,
    reading: &mut Reading,
) -> Result<(RowKeys, Gaps, FeatureColumns)> {
    let has_ids = part.first_id.is_none() && part.ids.is_none() || part.id.is_some();
    let hints = Hints {
        ids: Vec::from_iter(has_ids.then_some(part.id.as_ref())),
        others: [&part.columns, &part.skip, &part.categorical]
            .into_iter()
            .flatten()
            .flatten()
            .chain(&part.graph)
            .collect(),
        has_id: &|id| ids.has(id),
        has_marked: ids.has_marked(),
        ..Hints::NONE
    };
    let Table { mut columns, body } = Table::open(file, &hints)?;
    if columns.sample.is_empty() {
        return Err(columns.error("it holds no rows"));
    }
    let graph = graphs::column(&part.graph, &mut columns, &reading.keys)?;
    let id = has_ids.then(|| columns.ids(&hints)).transpose()?;
    let plan = Plan::new(part, columns, [id, graph], labels, &mut reading.notes)?;

    let (mut writer, mut tokens, path) =
        (DenseWriter::new(reading.scratch)?, Vec::new(), file.path);
    let mut line_of = HashMap::<_, _, RandomState>::default();
    let mut found = vec![(IndexSet::<String, RandomState>::default(), 0); plan.values.len()];
    let mut origin = FeatureColumns::default();
    let mut graphs = GraphIds { has_node_ids: has_ids, ..GraphIds::default() };
    let parse = |(ids, graphs): &(&mut Ids, &mut GraphIds), row: Row, piece: &mut Piece| {
        plan.parse([ids, &graphs.names], row, piece)
    };
    let state = &mut (ids, &mut graphs);
    let mut report = body.in_pieces(&plan.columns, state, parse, |(ids, graphs), mut piece, before| {
        graphs.absorb(piece.graphs, path, before)?;
        for (token, line) in ids.absorb(piece.ids, path, before)?.into_iter().zip(piece.lines) {
            let graph = graphs.tokens.get(tokens.len()).copied().unwrap_or(0);
            if let Some(earlier) = line_of.insert((graph, token), before + line) {
                let problem = format!(
                    "node `{}` already has a row, on line {earlier}; if column {} holds no ids, \
                     set `dataset.features.id`, or `dataset.features.first_id` for rows without ids",
                    ids.name(token),
                    plan.columns.list(plan.id.as_ref().map(|id| id.at))
                );
                return Err(Error::at_line(path, before + line, problem));
            }
            tokens.push(token);
        }
        for (place, index, text) in piece.categories {
            let code = found[index].0.insert_full(text).0;
            if code == MOST_CATEGORIES {
                let (at, skip) = (plan.values[index].0, file.set(&[("skip", &plan.with(&part.skip, [plan.values[index].0]))]));
                return Err(file.error(format!(
                    "column {} has more than {MOST_CATEGORIES} categories; leave it out with {skip}",
                    plan.columns.list([at])
                )));
            }
            piece.values[place] = code as f32;
        }
        piece.gaps.iter().for_each(|&index| found[index].1 += 1);
        origin.has_numbers |= piece.has_numbers;
        writer.push(&piece.values)
    })?;
    let coded = writer.finish(plan.values.iter().map(|(_, holds)| holds.values()).sum(), false)?;

    let (mut positions, mut sources, mut kept, mut flags) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (&(at, holds), (texts, empty)) in plan.values.iter().zip(found) {
        let (column, earlier) = (&mut report.columns[at], plan.columns.kept(at));
        column.filled = empty;
        if holds == Holds::Category {
            let places =
                categorise(&texts, earlier.and_then(|kept| kept.categories.clone()), column);
            let count = column.categories.as_ref().map_or(0, Vec::len);
            flags.push(Some(Flags { at, places, count }));
            positions.extend(iter::repeat_n(at, count));
        } else {
            flags.extend(iter::repeat_with(|| None).take(holds.values()));
            positions.extend(iter::repeat_n(at, holds.values()));
            sources.resize(positions.len(), Some(at));
            kept.extend((0..holds.values()).map(|item| earlier?.fill.get(item).copied()));
        }
        sources.resize(positions.len(), None);
        kept.resize(positions.len(), None);
    }
    if positions.is_empty() {
        return Err(file.error("it has no column of features beside the ids"));
    }
    let features = match flags.iter().any(Option::is_some) {
        true => expand(&*coded, &flags, positions.len(), &mut report.columns, reading.scratch)
            .map_err(Error::in_file(path))?,
        false => coded,
    };
    for (what, count) in [
        ("empty cells are filled", (|column| column.filled) as fn(&ColumnReport) -> u64),
        (UNSEEN, |column| column.unseen),
    ] {
        let places =
            Vec::from_iter((0..report.columns.len()).filter(|&at| count(&report.columns[at]) > 0));
        if !places.is_empty() {
            let (total, places) =
                (report.columns.iter().map(count).sum::<u64>(), plan.columns.list(places));
            reading.notes.push(format!("{}: {total} {what}, in column {places}", path.display()));
        }
    }
    let heading = |at: usize| plan.columns.heading(at).map(String::from);
    reading.feature_names.extend(plan.values.iter().filter_map(|&(at, _)| heading(at)));
    origin.headings = positions.iter().map(|&at| heading(at)).collect();
    origin.positions = Some((positions, plan.columns.width));
    let gaps = Gaps {
        file: features,
        report: reading.files.len(),
        has_any: sources.iter().flatten().any(|&at| report.columns[at].filled > 0),
        columns: sources,
        kept,
        fill: part.fill.unwrap_or_default(),
        node_type: 0,
        row_of: Vec::new(),
        values: Arc::default(),
    };
    reading.record(report);
    Ok(((plan.id.map(|_| tokens), plan.graph.map(|_| graphs)), gaps, origin))
}

/// The number of items, if a cell is a list of numbers, in brackets or not.
fn list_length(cell: &str) -> Option<usize> {
    if let Some(items) = cells::list_items(cell.as_bytes()) {
        return Some(items.count());
    }
    let is_one =
        !cell.contains([',', ' ']) || cells::is_grouped(cell) || cells::proven_mark(cell).is_some();
    let mut items = cells::items(cell.as_bytes());
    (!is_one).then(|| {
        items.try_fold(0, |count, item| cells::number(item, false).ok().map(|_| count + 1))
    })?
}

/// Each column by the place that its heading had in the run's file, if all had one of their own.
fn places_in_run(columns: &Columns, values: &[usize]) -> Option<BTreeMap<usize, usize>> {
    let kept = columns.file.kept?.columns.iter().enumerate();
    let kept: HashMap<_, _> =
        kept.filter_map(|(at, column)| Some((column.name.as_ref()?.to_lowercase(), at))).collect();
    let place = |&at: &usize| Some((*kept.get(&columns.heading(at)?.to_lowercase())?, at));
    let places: BTreeMap<_, _> = values.iter().map(place).collect::<Option<_>>()?;
    (places.len() == values.len()).then_some(places)
}

impl<'a> Plan<'a> {
    fn new(
        part: &'a FeatureTable,
        mut columns: Columns<'a>,
        [id, graph]: [Option<IdColumn>; 2],
        labels: Option<&LabelColumns>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let path = columns.file.path.display();
        let is_label = |at: &usize| labels.is_some_and(|labels| labels.is_in(&columns, *at));
        let shares_file = labels.is_some_and(|labels| labels.is_same_file(&columns));
        let categorical = HashSet::<_>::from_iter(columns.find_all(&part.categorical)?);
        let skipped = HashSet::<_>::from_iter(columns.find_all(&part.skip)?);
        let mut values = columns.find_all(&part.columns)?;
        if part.columns.is_none() {
            let is_answer = |at: &usize| {
                is_label(at) || columns.heading(*at).is_some_and(headings::tells_answer)
            };
            let wanted = columns.free().into_iter().filter(|at| !skipped.contains(at));
            let answers: Vec<_>;
            (answers, values) = wanted.partition(is_answer);
            if let Some(places) = places_in_run(&columns, &values) {
                values = places.into_values().collect();
            }
            if !answers.iter().all(|at| shares_file && is_label(at)) {
                let answers = columns.list(answers);
                notes.push(format!(
                    "{path}: column {answers} tells the label or split, and is no feature"
                ));
            }
            let counters = columns.row_numbers();
            if counters.iter().any(|at| !skipped.contains(at)) {
                let counters = columns.list(counters);
                notes
                    .push(format!("{path}: column {counters} numbers the rows, and is no feature"));
            }
            if let Some(unnamed) = values.iter().position(|&at| columns.is_beyond_header(at)) {
                let option = columns
                    .file
                    .set(&[("columns", &columns.spelt_list(values[..unnamed].iter().copied()))]);
                return Err(columns.error(format!(
                    "its rows have more cells than its header; name the features, as in {option}"
                )));
            }
        } else {
            // A categorical column is a feature, whether or not `columns` lists it too.
            let chosen = HashSet::<_>::from_iter(values.iter().copied());
            let more =
                categorical.iter().filter(|at| !chosen.contains(at) && !skipped.contains(at));
            values.extend(BTreeSet::from_iter(more));
        }
        if let Some(&at) = values.iter().find(|at| shares_file && is_label(at)) {
            let column = columns.list([at]);
            return Err(columns
                .error(format!("column {column} holds the labels, so it cannot be a feature")));
        }
        let holds = |at: usize| match categorical.contains(&at) {
            true => Holds::Category,
            false => columns.cells(at).find_map(list_length).map_or(Holds::Number, Holds::List),
        };
        let values = Vec::from_iter(values.into_iter().map(|at| (at, holds(at))));
        if values.iter().all(|(_, holds)| holds.values() == 0) {
            return Err(columns.error("it has no column of features beside the ids"));
        }
        columns.assign(values.iter().map(|&(at, _)| at), Role::Feature);
        Ok(Self { id, graph, values, columns, part })
    }

    fn parse(&self, [ids, graphs]: [&Ids; 2], row: Row, piece: &mut Piece) -> Result<(), Problem> {
        if let Some(graph) = &self.graph {
            piece.graphs.push(graphs, graph.read(row)?, row.line);
        }
        if let Some(id) = &self.id {
            piece.ids.push(ids, id.read(row)?, row.line);
            piece.lines.push(row.line);
        }
        let start = piece.values.len();
        for (index, &(at, holds)) in self.values.iter().enumerate() {
            let cell = row.get(at);
            let read = match holds {
                Holds::Number => self.columns.single(at, cell).map(|x| piece.values.push(x)),
                _ => Self::parse_other(cell, index, holds, piece),
            };
            if let Err(problem) = read {
                self.fill_or_fail(row, index, problem, piece)?;
            }
        }
        let is_number = |&x: &f32| x != 0.0 && x != 1.0 && !x.is_nan();
        piece.has_numbers = piece.has_numbers || piece.values[start..].iter().any(is_number);
        Ok(())
    }

    fn parse_other(
        cell: &[u8],
        index: usize,
        holds: Holds,
        piece: &mut Piece,
    ) -> Result<(), Problem> {
        let (text, start) = (cells::text(cell)?, piece.values.len());
        if text.is_empty() || (holds != Holds::Category && cells::is_placeholder(text)) {
            return Err(Problem::new());
        }
        if holds == Holds::Category {
            piece.categories.push((start, index, text.into()));
            piece.values.push(0.0);
            return Ok(());
        }
        let add = |item| cells::single(item, false).map(|x| piece.values.push(x));
        match cells::list_items(cell) {
            Some(mut items) => items.try_for_each(add),
            None => cells::items(cell).try_for_each(add),
        }?;
        match piece.values.len() - start {
            found if found == holds.values() => Ok(()),
            found => {
                Err(format!("the list has {found} features, but the first has {}", holds.values()))
            }
        }
    }

    /// Leaves a gap for a cell that could not be read because it is empty, and refuses any other.
    #[cold]
    fn fill_or_fail(
        &self,
        row: Row,
        index: usize,
        problem: Problem,
        piece: &mut Piece,
    ) -> Result<(), Problem> {
        let (columns, (at, holds)) = (&self.columns, self.values[index]);
        let (text, name) = (cells::text(row.get(at))?, columns.list([at]));
        if at >= row.cells.len() {
            return Err(format!("the row ends before column {name}; is the file cut short?"));
        }
        if cells::is_placeholder(text) {
            piece.values.extend(iter::repeat_n(f32::NAN, holds.values()));
            piece.gaps.push(index);
            return Ok(());
        }
        let is_text = |cell: &str| {
            !(cells::is_placeholder(cell)
                || cells::is_grouped(cell)
                || cells::number(cell.as_bytes(), false).is_ok())
                && cells::proven_mark(cell).is_none()
        };
        if holds != Holds::Number || !is_text(text) || text.parse::<f64>().is_ok() {
            return Err(format!("column {name}: {problem}"));
        }
        let has_text = |&&(other, holds): &&(usize, Holds)| {
            other == at || (holds == Holds::Number && columns.cells(other).any(is_text))
        };
        let with_text = || self.values.iter().filter(has_text).map(|&(at, _)| at);
        let categorical =
            columns.file.set(&[("categorical", &self.with(&self.part.categorical, with_text()))]);
        let leave_out = match &self.part.columns {
            Some(_) => "take them out of `columns`".into(),
            None => format!(
                "{} to leave them out",
                columns.file.set(&[("skip", &self.with(&self.part.skip, with_text()))])
            ),
        };
        Err(format!(
            "column {name}: {problem}; if there is text in {}, add {categorical} to make a feature of \
             each value, or {leave_out}",
            columns.list(with_text())
        ))
    }

    /// A list of columns in the config with `more`, as an option spells it.
    fn with(
        &self,
        listed: &Option<Vec<crate::Column>>,
        more: impl IntoIterator<Item = usize>,
    ) -> String {
        self.columns
            .spelt_list(self.columns.find_all(listed).unwrap_or_default().into_iter().chain(more))
    }
}
