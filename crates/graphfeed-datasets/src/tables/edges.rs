//! One table or array of edges.

use std::path::{Path, PathBuf};

use graphfeed_graph::{GraphBuilder, Name, Names};
use rayon::prelude::*;

use super::{NodeTypes, clock::Clock};
use crate::{
    EdgeTable, Error, Result,
    config::Part,
    formats::{GRAPH_LEVEL, is_numpy},
    ids::{Ids, Numbering, Pending, Token},
    npy::{Array, EdgeArray},
    reading::Reading,
    text::{
        Columns, Hints, Row, Table,
        cells::{self, Problem},
        headings,
    },
};

/// Edges in the file's order. Their ends are tokens at first, and rows once renumbered.
#[derive(Default)]
pub(super) struct EdgeList {
    pub path: PathBuf,
    pub relation: Option<String>,
    /// The node types of the sources and of the targets.
    pub types: [usize; 2],
    /// Sources and targets, piece by piece, so that the list is never copied to grow.
    pub ends: Vec<[Vec<Token>; 2]>,
    pub weights: Option<Vec<f32>>,
    pub times: Option<Vec<f64>>,
    /// Whether the times are known to be seconds since 1970.
    pub has_dates: bool,
    /// Each edge's relation, if a column names it.
    pub kinds: Option<Vec<Token>>,
    pub kind_names: Ids,
}

impl EdgeList {
    pub fn len(&self) -> usize {
        self.ends.iter().map(|[sources, _]| sources.len()).sum()
    }

    pub fn pairs(&self) -> impl Iterator<Item = [Token; 2]> {
        self.ends.iter().flat_map(|[from, to]| from.iter().zip(to).map(|(&u, &v)| [u, v]))
    }

    pub fn renumber(&mut self, numberings: &[Numbering]) {
        self.ends.par_iter_mut().for_each(|ends| {
            ends.iter_mut().zip(self.types).for_each(|(end, of)| numberings[of].renumber(end));
        });
    }

    /// Counts the edges with an end that is not `listed`, for types whose nodes are listed at all.
    pub fn unknown_nodes(
        &self,
        listed: &[Option<Vec<bool>>],
        numberings: &[Numbering],
    ) -> Option<String> {
        let listed = self.types.map(|of| listed[of].as_deref().filter(|all| all.contains(&false)));
        listed.iter().flatten().next()?;
        let mut unknown = self.pairs().filter_map(|pair| {
            let end =
                (0..2).find(|&end| listed[end].is_some_and(|all| !all[pair[end] as usize]))?;
            Some(Names::or_row(numberings[self.types[end]].names.as_ref(), pair[end] as usize))
        });
        let example = unknown.next()?;
        Some(format!(
            "{}: {} edges name unknown nodes, which no other file lists, such as `{example}`; \
             these edges and nodes are kept",
            self.path.display(),
            unknown.count() + 1
        ))
    }
}

pub(super) fn read(
    part: &EdgeTable,
    text_ids: bool,
    types: &mut NodeTypes,
    reading: &mut Reading,
) -> Result<EdgeList> {
    let (file, notes) = (part.file()?, &mut reading.notes);
    let names = match (&part.source_type, &part.target_type) {
        (Some(source), Some(target)) => [source.as_str(), target],
        (None, None) => [GraphBuilder::PLAIN_NODES; 2],
        _ => return Err(file.error("set both `source_type` and `target_type`, or neither")),
    };
    let mut list = EdgeList {
        path: file.path.into(),
        relation: part.relation.clone(),
        types: names.map(|name| types.add(name)),
        ..EdgeList::default()
    };
    let wanted = [&part.source, &part.target, &part.weight, &part.time, &part.r#type];
    if !is_numpy(file.path) {
        let is_id = |cell: &str| types.0[list.types[0]].has_cell(cell);
        let hints =
            Hints { types: names, text_ids, ..Hints::new(wanted.into_iter().flatten(), &is_id) };
        let table = Table::open(file, &hints.marked(types.0[list.types[0]].has_marked()), notes)?;
        let plan = Plan::new(part, &table.columns, names, notes)?;
        plan.read(table, &mut list, types, notes)?;
        let timed = plan.time.zip(list.times.as_ref());
        let scale = timed.map(|((_, clock), times)| clock.scale(times));
        list.has_dates = scale.as_ref().is_some_and(|scale| scale.has_dates);
        reading.scales.extend(scale);
    } else if wanted.iter().any(|column| column.is_some()) {
        return Err(file.error("an array of edges has no columns to choose from"));
    } else {
        read_array(file.path, &mut list, types)?;
    }
    Ok(list)
}

fn read_array(path: &Path, list: &mut EdgeList, types: &mut NodeTypes) -> Result<()> {
    let array = Array::open_either(path, "edge_index")?;
    let (edges, in_pairs) = EdgeArray::layout(&array)?;
    let (mut ends, mut index) = ([Vec::new(), Vec::new()], 0);
    array.pieces(|piece: &[i64]| {
        for &id in piece {
            let end = if in_pairs { index % 2 } else { usize::from(index >= edges) };
            ends[end].push(types.0[list.types[end]].add(Name::Integer(id), path, 0)?);
            index += 1;
        }
        Ok(())
    })?;
    list.ends.push(ends);
    Ok(())
}

/// The columns of sources and targets: those given, else those so headed, else those headed like
/// their node `types`, else the first two.
pub(super) fn end_columns(
    columns: &Columns,
    given: [Option<usize>; 2],
    types: [&str; 2],
    taken: &[usize],
) -> Result<[usize; 2]> {
    let headed = [headings::SOURCE, headings::TARGET].map(|words| columns.headed(words));
    let typed = headings::of_types(columns.header.as_deref().unwrap_or_default(), types);
    let is_free = |at: &usize| !taken.contains(at) && !given.contains(&Some(*at));
    let filled =
        |found: [Option<usize>; 2]| [0, 1].map(|end| given[end].or(found[end].filter(is_free)));
    // `start` or `target` alone may mean something else.
    let ends = [headed, typed].map(filled).into_iter().find(|ends| !ends.contains(&None));
    let ends = ends.unwrap_or(given);
    let mut free = columns.others(&[taken, &Vec::from_iter(ends.into_iter().flatten())].concat());
    let word = |at: usize| columns.heading(at).map(headings::plain).unwrap_or_default();
    free.retain(|&at| !headings::NO_NODE.contains(&word(at).as_str()));
    if free.len() > 2 {
        free.retain(|&at| word(at) != "id");
    }
    let mut free = free.into_iter();
    match ends.map(|end| end.or_else(|| free.next())) {
        // One type's name is enough to tell the order.
        [Some(u), Some(v)] if ends == [None; 2] && (typed[0] == Some(v) || typed[1] == Some(u)) => {
            Ok([v, u])
        }
        [Some(source), Some(target)] if source != target => Ok([source, target]),
        _ if columns.sample.is_empty() => Err(columns.error("it holds no edges")),
        _ => Err(columns.error(format!(
            "edges need a column of sources and one of targets, but the columns are: {}; \
             is the separator unusual?",
            columns.list(0..columns.width)
        ))),
    }
}

/// Which column holds what.
struct Plan<'a> {
    ends: [usize; 2],
    weight: Option<usize>,
    time: Option<(usize, Clock<'a>)>,
    kind: Option<usize>,
    /// A column that tells graphs apart, and its first value.
    graph: Option<(usize, String)>,
    decimal_comma: bool,
}

#[derive(Default)]
struct Piece {
    ends: [Pending; 2],
    weights: Vec<f32>,
    times: Vec<f64>,
    kinds: Pending,
}

impl<'a> Plan<'a> {
    fn new(
        part: &'a EdgeTable,
        columns: &Columns,
        types: [&str; 2],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        if columns.sample.is_empty() {
            return Err(columns.error("it holds no edges"));
        }
        let [source, target, weight, time, kind] =
            [&part.source, &part.target, &part.weight, &part.time, &part.r#type]
                .map(|c| columns.find_if(c));
        let (weight, time, kind) = (weight?, time?, kind?);
        let mut taken = Vec::from_iter([weight, time, kind].into_iter().flatten());
        let ends = end_columns(columns, [source?, target?], types, &taken)?;
        taken.extend(ends);
        let graph = columns.headed(&["graph"]).filter(|at| !taken.contains(at));
        let unread = columns.others(&taken);
        let path = columns.path.display();
        if !unread.is_empty() {
            notes.push(format!(
                "{path}: edges lead from column {} to column {}; not read: column {} \
                 (`dataset.edges.weight`, `time` or `type` can name one)",
                columns.list([ends[0]]),
                columns.list([ends[1]]),
                columns.list(unread)
            ));
        }
        if part.source_type.is_none()
            && headings::name_two_kinds(ends.map(|at| columns.heading(at)))
        {
            notes.push(format!(
                "{path}: an id is the same node in both of the columns {}; \
                 if it is not, set `dataset.edges.source_type` and `target_type`",
                columns.list(ends)
            ));
        }
        let first = |at: usize| columns.cells(at).next().unwrap_or_default();
        let (file, format) = (part.file()?, part.time_format.as_deref());
        Ok(Self {
            ends,
            weight,
            time: time.map(|at| (at, Clock::of_column(file, format, columns, at))),
            kind,
            graph: graph.map(|at| (at, first(at).into())),
            decimal_comma: columns.decimal_comma,
        })
    }

    fn read(
        &self,
        table: Table,
        list: &mut EdgeList,
        types: &mut NodeTypes,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let (mut weights, mut times, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
        let (path, [from, to]) = (&list.path, list.types);
        table.in_pieces(
            &mut (types, &mut list.kind_names),
            notes,
            |(types, _), row| types.0[from].has_cell(row.word(self.ends[0])),
            |(types, kinds), row, piece| {
                self.parse(row, [&types.0[from], &types.0[to]], kinds, piece)
            },
            |(types, kind_names), piece: Piece, lines| {
                let [sources, targets] = piece.ends;
                let sources = types.0[from].absorb(sources, path, lines)?;
                list.ends.push([sources, types.0[to].absorb(targets, path, lines)?]);
                weights.extend(piece.weights);
                times.extend(piece.times);
                kinds.extend(kind_names.absorb(piece.kinds, path, lines)?);
                Ok::<_, Error>(())
            },
        )?;
        list.weights = self.weight.map(|_| weights);
        list.times = self.time.as_ref().map(|_| times);
        list.kinds = self.kind.map(|_| kinds);
        Ok(())
    }

    #[inline(always)]
    fn parse(
        &self,
        row: Row,
        ids: [&Ids; 2],
        kinds: &Ids,
        piece: &mut Piece,
    ) -> Result<(), Problem> {
        for ((pending, ids), at) in piece.ends.iter_mut().zip(ids).zip(self.ends) {
            pending.push(ids, cells::id(row.get(at))?, row.line);
        }
        if let Some(at) = self.weight {
            piece.weights.push(cells::single(row.get(at), self.decimal_comma)?);
        }
        if let Some((at, clock)) = &self.time {
            piece.times.push(clock.read(row.get(*at))?);
        }
        if let Some(at) = self.kind {
            let cell = Some(row.get(at)).filter(|cell| !cell.is_empty());
            piece.kinds.push(kinds, cells::name(cell.ok_or("the edge has no type")?)?, row.line);
        }
        match &self.graph {
            Some((at, first)) if row.get(*at) != first.as_bytes() => Err(GRAPH_LEVEL.into()),
            _ => Ok(()),
        }
    }
}
