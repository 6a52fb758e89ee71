//! One table or array of edges.

use std::path::{Path, PathBuf};

use graphfeed_graph::{GraphBuilder, Name, Names};
use rayon::prelude::*;

use super::{
    NodeTypes,
    categories::Codes,
    clock::Clock,
    ends,
    graphs::{self, GraphIds},
};
use crate::{
    EdgeTable, Error, Result,
    config::TableFile,
    file_names::is_numpy,
    ids::{Ids, Lookup, Numbering, Pending, Token},
    npy::{Array, EdgeArray},
    reading::Reading,
    report::{FileReport, Role},
    text::{
        Body, Columns, Hints, IdColumn, Row, Table,
        cells::{self, Problem},
        headings,
    },
};

/// The node types of a bipartite graph whose file does not name them.
const SIDES: [&str; 2] = ["left", "right"];

/// Edges in the file's order. Their ends are tokens at first, and rows once renumbered.
#[derive(Default)]
pub(super) struct EdgeList {
    pub path: PathBuf,
    pub relation: Option<String>,
    /// The name that a run gave the relation of this file's counterpart.
    pub kept_relation: Option<String>,
    /// Its place among the reports on files.
    pub report: usize,
    /// The node types of the sources and of the targets.
    pub types: [usize; 2],
    /// Sources and targets, piece by piece, so that the list is never copied to grow.
    pub ends: Vec<[Vec<Token>; 2]>,
    pub weights: Option<Vec<f32>>,
    pub times: Option<Vec<f64>>,
    /// Each edge's features, and how many an edge has.
    pub features: (Vec<f32>, usize),
    /// Whether the times are known to be seconds since 1970.
    pub has_dates: bool,
    /// Each edge's relation, if a column names it.
    pub kinds: Option<Vec<Token>>,
    pub kind_names: Ids,
    /// If a column names them: the graph of each edge, and then of each of the `alone` nodes.
    pub graphs: Option<GraphIds>,
    /// In such a table, the sources of the rows that lack a target.
    pub alone: Vec<Token>,
}

impl EdgeList {
    pub fn len(&self) -> usize {
        self.ends.iter().map(|[sources, _]| sources.len()).sum()
    }

    pub fn pairs(&self) -> impl Iterator<Item = [Token; 2]> {
        self.ends.iter().flat_map(|[from, to]| from.iter().zip(to).map(|(&u, &v)| [u, v]))
    }

    /// An empty list for some of these edges.
    pub fn without_edges(&self) -> Self {
        Self {
            path: self.path.clone(),
            report: self.report,
            types: self.types,
            ends: vec![Default::default()],
            features: (Vec::new(), self.features.1),
            has_dates: self.has_dates,
            ..Self::default()
        }
    }

    /// Adds an edge between `pair`, with the values of one `edge` of `table`.
    pub fn push_like(&mut self, table: &Self, edge: usize, pair: [Token; 2]) {
        let (features, width) = &table.features;
        self.ends[0].iter_mut().zip(pair).for_each(|(end, node)| end.push(node));
        self.features.0.extend(&features[edge * width..][..*width]);
        if let Some(weights) = &table.weights {
            self.weights.get_or_insert_default().push(weights[edge]);
        }
        if let Some(times) = &table.times {
            self.times.get_or_insert_default().push(times[edge]);
        }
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

/// `known` are the nodes of a graph that the edges belong to, if there is one already.
pub(super) fn read(
    file: TableFile,
    part: &EdgeTable,
    known: &[Lookup],
    types: &mut NodeTypes,
    reading: &mut Reading,
) -> Result<EdgeList> {
    let mut names = match (&part.source_type, &part.target_type) {
        (Some(source), Some(target)) => [source.as_str(), target],
        (None, None) => [GraphBuilder::PLAIN_NODES; 2],
        _ => return Err(file.error("set both `source_type` and `target_type`, or neither")),
    };
    let mut list = EdgeList {
        path: file.path.into(),
        relation: part.relation.clone(),
        kept_relation: file.kept.and_then(|kept| kept.relation.clone()),
        report: reading.files.len(),
        ..EdgeList::default()
    };
    let earlier = names.map(|name| types.0.get(name));
    let others = [&part.weight, &part.time, &part.r#type, &part.graph].into_iter().flatten();
    let hints = Hints {
        ids: vec![part.source.as_ref(), part.target.as_ref()],
        others: others.chain(part.features.iter().chain(&part.categorical).flatten()).collect(),
        types: names,
        has_id: &|id| {
            earlier.iter().flatten().any(|ids| ids.has(id))
                || known.iter().any(|nodes| nodes.get(id).is_some())
        },
        has_marked: earlier[0].is_some_and(Ids::has_marked) || known.iter().any(Lookup::has_marked),
    };
    let has_columns = hints.ids != [None; 2] || !hints.others.is_empty();
    if has_columns && (is_numpy(file.path) || part.adjacency == Some(true)) {
        return Err(
            file.error("an array of edges, or an adjacency list, has no columns to choose from")
        );
    }
    if is_numpy(file.path) {
        list.types = names.map(|name| types.add(name));
        read_array(file.path, &mut list, types)?;
        reading.record(file.report(list.len()));
        return Ok(list);
    }
    let Table { columns, body } = Table::open(file, &hints)?;
    if part.source_type.is_none() && ends::konect(&columns) == Some("bip") {
        names = SIDES;
    }
    let plan = Plan::new(part, columns, &hints, names, reading)?;
    list.types = names.map(|name| types.add(name));
    let mut report = plan.read(body, &mut list, types, &mut reading.notes)?;
    plan.check_ends(&list, types)?;
    if part.missing.is_some() && !plan.is_adjacency {
        report.skipped.endless = report.rows - list.len() as u64;
        report.rows = list.len() as u64;
    }
    reading.record(report);
    let timed = plan.time.zip(list.times.as_ref()).filter(|(_, times)| !times.is_empty());
    let scale = timed.map(|((_, clock), times)| clock.scale(times));
    list.has_dates = scale.as_ref().is_some_and(|scale| scale.has_dates);
    reading.scales.extend(scale);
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

/// Which column holds what.
struct Plan<'a> {
    columns: Columns<'a>,
    ends: [IdColumn; 2],
    /// Whether every cell after a row's first is a target.
    is_adjacency: bool,
    weight: Option<usize>,
    time: Option<(usize, Clock<'a>)>,
    kind: Option<usize>,
    /// Each with whether it is categorical.
    features: Vec<(usize, bool)>,
    graph: Option<IdColumn>,
    /// A column that is not read but may tell graphs apart, and its first value.
    unread_graph: Option<(usize, String)>,
    /// In a file of held-out links, a column that may mark some rows as no links.
    verdict: Option<usize>,
    missing: Option<&'a [String]>,
}

#[derive(Default)]
struct Piece {
    ends: [Pending; 2],
    /// The first node of each adjacency list, which may have no edge.
    alone: Pending,
    weights: Vec<f32>,
    times: Vec<f64>,
    kinds: Pending,
    features: Vec<f32>,
    /// The place among the features of each category, and its text.
    categories: Vec<(usize, String)>,
    graphs: Pending,
    graphs_of_alone: Pending,
}

impl<'a> Plan<'a> {
    fn new(
        part: &'a EdgeTable,
        mut columns: Columns<'a>,
        hints: &Hints,
        types: [&str; 2],
        Reading { keys, notes, .. }: &mut Reading,
    ) -> Result<Self> {
        if columns.sample.is_empty() && columns.header.is_none() {
            return Err(columns.error("it holds no edges"));
        }
        let [source, target, weight, time, kind] =
            [&part.source, &part.target, &part.weight, &part.time, &part.r#type]
                .map(|c| columns.find_if(c));
        let (weight, time, kind, mut features) =
            (weight?, time?, kind?, columns.find_all(&part.features)?);
        let categorical = columns.find_all(&part.categorical)?;
        features.retain(|at| !categorical.contains(at));
        features.extend(&categorical);
        columns.assign(features.clone(), Role::Feature);
        let features = features.into_iter().map(|at| (at, categorical.contains(&at))).collect();
        for (at, role) in [(weight, Role::Weight), (time, Role::Time), (kind, Role::Type)] {
            columns.assign(at, role);
        }
        let is_adjacency = part.adjacency == Some(true);
        let graph =
            if is_adjacency { None } else { graphs::column(&part.graph, &mut columns, keys)? };
        let ends =
            if is_adjacency { [0, 1] } else { ends::find(&columns, [source?, target?], types)? };
        columns.assign([ends[0]], Role::Source);
        columns.assign(
            if is_adjacency { 1..columns.width } else { ends[1]..ends[1] + 1 },
            Role::Target,
        );
        columns.ragged = is_adjacency || ends::dictionary(&columns).is_some();
        let (unread, path) = (columns.free(), columns.file.path.display());
        let unread_graph = columns.headed(headings::GRAPH).filter(|at| unread.contains(at));
        let is_verdict = |&at: &usize| {
            columns.heading(at).is_some_and(|heading| headings::has_word(heading, headings::LABEL))
        };
        let verdict = unread.iter().copied().find(is_verdict).filter(|_| columns.file.is_held_out);
        if !unread.is_empty() {
            notes.push(format!(
                "{path}: edges lead from column {} to column {}; not read: column {} \
                 (`dataset.edges.weight`, `time`, `type` or `features` can name one)",
                columns.list([ends[0]]),
                columns.list([ends[1]]),
                columns.list(unread)
            ));
        }
        let is_one_type = types[0] == types[1];
        if part.source_type.is_none()
            && headings::name_two_kinds(ends.map(|at| columns.heading(at)))
        {
            notes.push(format!(
                "{path}: an id is the same node in both of the columns {}; \
                 if it is not, set `dataset.edges.source_type` and `target_type`",
                columns.list(ends)
            ));
        }
        Ok(Self {
            ends: [0, 1].map(|end| {
                columns.id_column(ends[end], is_one_type.then_some(ends[1 - end]), hints)
            }),
            time: time.map(|at| (at, Clock::of_column(&columns, at, part.time_format.as_deref()))),
            graph,
            unread_graph: unread_graph
                .map(|at| (at, columns.cells(at).next().unwrap_or_default().into())),
            verdict,
            missing: part.missing.as_deref(),
            is_adjacency,
            weight,
            kind,
            features,
            columns,
        })
    }

    fn read(
        &self,
        body: Body,
        list: &mut EdgeList,
        types: &mut NodeTypes,
        notes: &mut Vec<String>,
    ) -> Result<FileReport> {
        let (mut weights, mut times, mut kinds, mut features) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (path, [from, to]) = (&list.path, list.types);
        let (mut codes, mut graphs_of_alone) = (Codes::new(self.features.clone()), Vec::new());
        let mut graphs = GraphIds { has_node_ids: true, ..GraphIds::default() };
        let mut report = body.in_pieces(
            &self.columns,
            &mut (types, &mut list.kind_names, &mut graphs),
            |(types, kinds, graphs), row, piece| {
                self.parse(row, [&types.0[from], &types.0[to]], [kinds, &graphs.names], piece)
            },
            |(types, kind_names, graphs), mut piece: Piece, lines| {
                let [sources, targets] = piece.ends;
                let sources = types.0[from].absorb(sources, path, lines)?;
                list.ends.push([sources, types.0[to].absorb(targets, path, lines)?]);
                let alone = types.0[from].absorb(piece.alone, path, lines)?;
                list.alone.extend(alone.into_iter().filter(|_| self.graph.is_some()));
                graphs.absorb(piece.graphs, path, lines)?;
                graphs_of_alone.extend(graphs.names.absorb(piece.graphs_of_alone, path, lines)?);
                for (place, text) in piece.categories {
                    let code = codes.code(place % self.features.len(), &text);
                    piece.features[place] = code.map_err(Error::in_file(path))?;
                }
                weights.extend(piece.weights);
                times.extend(piece.times);
                features.extend(piece.features);
                kinds.extend(kind_names.absorb(piece.kinds, path, lines)?);
                Ok(())
            },
        )?;
        list.weights = self.weight.map(|_| weights);
        list.times = self.time.as_ref().map(|_| times);
        list.kinds = self.kind.map(|_| kinds);
        graphs.tokens.extend(graphs_of_alone);
        list.graphs = self.graph.as_ref().map(|_| graphs);
        list.features = (features, self.features.len());
        if self.features.iter().any(|&(_, is_categorical)| is_categorical) {
            let (coded, _) = std::mem::take(&mut list.features);
            let flags = codes.expand(coded, (&mut report, self.columns.file.kept), None, notes);
            if let Some(flags) = flags.map_err(Error::in_file(path))? {
                list.features = (vec![0.0; flags.rows() * flags.width()], flags.width());
                flags.gather(&Vec::from_iter(0..flags.rows() as u32), &mut list.features.0)?;
            }
        }
        Ok(report)
    }

    #[inline(always)]
    fn parse(
        &self,
        row: Row,
        ids: [&Ids; 2],
        [kinds, graphs]: [&Ids; 2],
        piece: &mut Piece,
    ) -> Result<(), Problem> {
        if self.is_adjacency {
            return self.parse_list(row, ids, piece);
        }
        if let Some(missing) = self.missing {
            let is_missing = |end: &IdColumn| {
                row.get(end.at).is_empty() || missing.iter().any(|word| word == row.word(end.at))
            };
            match self.ends.each_ref().map(is_missing) {
                [false, false] => {}
                [false, true] => {
                    if let Some(graph) = &self.graph {
                        piece.graphs_of_alone.push(graphs, graph.read(row)?, row.line);
                    }
                    return self.ends[0].read(row).map(|id| piece.alone.push(ids[0], id, row.line));
                }
                [true, _] => return Ok(()),
            }
        }
        self.push_end(0, row, ids[0], piece)?;
        self.push_end(1, row, ids[1], piece)?;
        let columns = &self.columns;
        if let Some(at) = self.weight {
            piece.weights.push(columns.single(at, row.get(at))?);
        }
        if let Some((at, clock)) = &self.time {
            piece.times.push(clock.read(columns, *at, row.get(*at))?);
        }
        if let Some(at) = self.kind {
            let cell = Some(row.get(at)).filter(|cell| !cell.is_empty());
            piece.kinds.push(kinds, cells::name(cell.ok_or("the edge has no type")?)?, row.line);
        }
        for &(at, is_categorical) in &self.features {
            let (cell, place) = (row.get(at), piece.features.len());
            if is_categorical && !cell.is_empty() {
                piece.categories.push((place, cells::text(cell)?.into()));
            }
            // An empty cell is in no category.
            piece.features.push(if is_categorical {
                f32::NAN
            } else {
                columns.single(at, cell)?
            });
        }
        if let Some(graph) = &self.graph {
            piece.graphs.push(graphs, graph.read(row)?, row.line);
        }
        if let Some(at) = self.verdict
            && ["0", "0.0", "-1", "-1.0", "false", "no"].contains(&&*row.word(at).to_lowercase())
        {
            let option = columns.file.set(&[("features", &format!("[{}]", columns.spelt(at)))]);
            return Err(format!(
                "column {} marks this row as no link; list only true links, as the others are \
                 drawn, or add {option} if the column means something else and holds numbers",
                columns.list([at])
            ));
        }
        match &self.unread_graph {
            Some((at, first)) if row.get(*at) != first.as_bytes() => Err(format!(
                "column {} tells several graphs apart; add `--set train.task=graph` to classify \
                 them, or `--set train.task=graph_regression`",
                columns.list([*at])
            )),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn push_end(&self, end: usize, row: Row, ids: &Ids, piece: &mut Piece) -> Result<(), Problem> {
        let cell = row.get(self.ends[end].at);
        match self.ends[end].read_cell(cell) {
            Ok(id) => piece.ends[end].push(ids, id, row.line),
            Err(problem) => return Err(self.advise(cell, problem)),
        }
        Ok(())
    }

    #[cold]
    fn advise(&self, end: &[u8], problem: Problem) -> Problem {
        let option = self.columns.file.set(&[("missing", "[]")]);
        if end.is_empty() {
            format!("{problem}; add {option} to leave such rows out")
        } else {
            problem
        }
    }

    /// What a database writes for no value would otherwise become a node that joins all such rows.
    fn check_ends(&self, list: &EdgeList, types: &NodeTypes) -> Result<()> {
        let file = &self.columns.file;
        let is_end = |word: &&str| list.types.iter().any(|&of| types.0[of].has(Name::Text(word)));
        let is_open = self.missing.is_none() && !file.is_version_1 && file.key != "pairs";
        let Some(word) = ["\\N", "NULL"].into_iter().find(is_end).filter(|_| is_open) else {
            return Ok(());
        };
        let [skip, keep] =
            [&format!("[{word:?}]"), "[]"].map(|list| file.set(&[("missing", list)]));
        Err(self.columns.error(format!(
            "`{word}` may be a node or a missing end; add {skip} to leave its rows out, or {keep}"
        )))
    }

    /// A node and its targets, which may also be one cell with a list.
    fn parse_list(&self, row: Row, ids: [&Ids; 2], piece: &mut Piece) -> Result<(), Problem> {
        let (source, [sources, targets]) = (self.ends[0].read(row)?, &mut piece.ends);
        piece.alone.push(ids[0], source, row.line);
        let missing = self.missing.unwrap_or_default();
        let is_given =
            |cell: &&[u8]| !cell.is_empty() && missing.iter().all(|word| word.as_bytes() != *cell);
        let mut add = |cell| {
            sources.push(ids[0], source, row.line);
            self.ends[1].read_cell(cell).map(|target| targets.push(ids[1], target, row.line))
        };
        for cell in (1..row.len()).map(|at| row.get(at)).filter(is_given) {
            let are_numbers = || cells::items(cell).all(|item| cells::integer(item).is_some());
            match cells::list_items(cell) {
                Some(mut items) => items.try_for_each(&mut add)?,
                None if are_numbers() => cells::items(cell).try_for_each(&mut add)?,
                None => add(cell)?,
            }
        }
        Ok(())
    }
}
