//! Planetoid's `ind.NAME.*` files, with their standard split.

use std::{fs, path::Path, sync::Arc};

use graphfeed_graph::{Dataset, Edges, NodeId, Splits, files::note_input};

use super::{
    extension,
    pickle::{Pickle, Ref},
    stem,
};
use crate::{
    Error, Result,
    features::from_entries,
    labels, limits,
    npy::{Number, decode, row_offsets},
    reading::Reading,
    tables::table_nodes,
};

/// The standard split validates on this many nodes after the training nodes.
const VALIDATION_NODES: usize = 500;
/// Parsing takes up to 70 times a file's size. PubMed's largest file has 8 MB.
const MAX_BYTES: u64 = 64 << 20;

pub(super) fn is_graph_file(path: &Path) -> bool {
    stem(path).starts_with("ind.") && extension(path) == "graph"
}

pub(super) fn read(graph: &Path, reading: &mut Reading) -> Result<Dataset> {
    let file = |end: &str| graph.with_extension(end);
    let (nodes, ends) = unpickle(graph, "a dictionary of each node's neighbours", adjacency)?;
    let built = reading.plain(nodes, Edges::new(ends), true).map_err(Error::in_file(graph))?;
    let dataset = Dataset::new(built.build());
    let mut test = table_nodes(&file("test.index"), dataset.graph().node_set(dataset.target()))?;

    let one_hot = |end| {
        unpickle(&file(end), "an array of labels", |pickle, _| array::<f64>(pickle, pickle.root))
    };
    let matrix = |end| unpickle(&file(end), "a sparse matrix", sparse_matrix);
    let (train, known, tested) = (one_hot("y")?.0, one_hot("ally")?, one_hot("ty")?);
    let (known_x, tested_x) = (matrix("allx")?, matrix("tx")?);
    let ([rows, width], &[train, classes @ (2..)]) = (known_x.0, &train[..]) else {
        return Err(Error::content(
            file("y"),
            "it must have a row for each node and a column for each class",
        ));
    };
    let fit = known.0 == [rows, classes]
        && tested.0 == [test.len(), classes]
        && tested_x.0 == [test.len(), width]
        && train <= rows
        && test.iter().all(|node| node.index() >= rows)
        && rows <= nodes;
    if !fit {
        return Err(Error::content(graph, "the shapes in the files beside it do not fit together"));
    }
    let mut entries = known_x.1;
    entries.extend(
        tested_x.1.into_iter().map(|(row, column, value)| (test[row as usize].0, column, value)),
    );
    let features = from_entries([nodes, width], entries).map_err(Error::in_file(file("allx")))?;
    let labels = labels::from_numbers(
        &[known.1, tested.1].concat(),
        classes,
        Some(false),
        &mut reading.notes,
    );
    let mut row_of: Vec<_> =
        (0..nodes as u32).map(|n| NodeId(if (n as usize) < rows { n } else { u32::MAX })).collect();
    (rows as u32..).zip(&test).for_each(|(row, node)| row_of[node.index()] = NodeId(row));
    if let absent @ 1.. = row_of.iter().filter(|row| row.0 == u32::MAX).count() {
        reading
            .notes
            .push(format!("{absent} nodes have no features, and get zeros; nor have they a label"));
    }

    test.sort_unstable();
    let range = |from: usize, to: usize| (from as u32..to as u32).map(NodeId).collect();
    let splits = Splits {
        train: range(0, train),
        val: range(train, rows.min(train + VALIDATION_NODES)),
        test: test.into(),
    };
    let labels = labels.map_err(Error::in_file(file("ally")))?.selected(&row_of);
    let dataset = dataset.with_features(Arc::new(features))?.with_labels(labels)?;
    dataset.with_splits(splits).map_err(Error::in_file(file("test.index")))
}

/// What `take` makes of a file's pickle, given the file's size.
fn unpickle<T>(
    path: &Path,
    what: &str,
    take: impl FnOnce(&Pickle, usize) -> Option<T>,
) -> Result<T> {
    if path.metadata().map_err(Error::io(path))?.len() > MAX_BYTES {
        return Err(Error::content(
            path,
            format!("a pickle may have at most {} MiB", MAX_BYTES >> 20),
        ));
    }
    note_input(path);
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let pickle = Pickle::parse(&bytes).map_err(|problem| Error::content(path, problem))?;
    take(&pickle, bytes.len())
        .ok_or_else(|| Error::content(path, format!("it does not hold {what}")))
}

type Ends = (Vec<NodeId>, Vec<NodeId>);

fn adjacency(pickle: &Pickle, file_bytes: usize) -> Option<(usize, Ends)> {
    let node = |value| NodeId::from_integer(pickle.integer(value)?.into());
    let (lists, mut ends, mut count) =
        (pickle.items(pickle.root)?.as_chunks().0, (Vec::new(), Vec::new()), 0);
    for &[key, list] in lists {
        let (source, list) = (node(key)?, pickle.items(list)?);
        // A list can be named many times, and so hold more than the file does.
        (ends.0.len() + list.len() <= file_bytes).then_some(())?;
        count = count.max(u64::from(source.0) + 1);
        list.iter()
            .try_for_each(|&target| node(target).map(|target| ends.extend([(source, target)])))?;
    }
    Some((limits::nodes(count, lists.len()).ok()?, ends))
}

fn shape(pickle: &Pickle, tuple: Ref) -> Option<Vec<usize>> {
    pickle
        .items(tuple)?
        .iter()
        .map(|&len| u32::try_from(pickle.integer(len)?).ok().map(|len| len as usize))
        .collect()
}

/// The shape and row-major values of a NumPy array.
fn array<T: Number>(pickle: &Pickle, value: Ref) -> Option<(Vec<usize>, Vec<T>)> {
    let &[_version, lengths, dtype, column_major, data] = pickle.call(value, "_reconstruct")?.1
    else {
        return None;
    };
    let (&[code, ..], &[_, byte_order, ..]) = pickle.call(dtype, "dtype")? else { return None };
    let dtype = [pickle.bytes(byte_order)?, pickle.bytes(code)?].concat();
    let dtype: npyz::TypeStr = str::from_utf8(&dtype).ok()?.parse().ok()?;
    let (shape, bytes) = (shape(pickle, lengths)?, pickle.bytes(data)?);
    let len = shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis))?;
    (len.checked_mul(dtype.num_bytes().filter(|&size| size > 0)?)? == bytes.len()).then_some(())?;
    let mut values = vec![T::zeroed(); len];
    decode(&dtype, bytes, &mut values).ok()?;
    if let (&[rows, width], 1) = (&shape[..], pickle.integer(column_major)?) {
        values = (0..len).map(|at| values[at % width * rows + at / width]).collect();
    }
    Some((shape, values))
}

/// A matrix's shape, and its entries as (row, column, value).
type Entries = ([usize; 2], Vec<(u32, u32, f32)>);

fn sparse_matrix(pickle: &Pickle, _: usize) -> Option<Entries> {
    let state = pickle.call(pickle.root, "csr_matrix")?.1.as_chunks().0;
    let field = |name: &str| {
        state
            .iter()
            .find(|[key, _]| pickle.bytes(*key) == Some(name.as_bytes()))
            .map(|pair| pair[1])
    };
    let [rows, width] = shape(pickle, field("_shape")?)?[..] else { return None };
    let (values, columns) =
        (array::<f32>(pickle, field("data")?)?.1, array::<NodeId>(pickle, field("indices")?)?.1);
    let offsets = row_offsets(array(pickle, field("indptr")?)?.1, rows, values.len()).ok()?;
    (columns.len() == values.len()).then_some(())?;
    let places = (0..)
        .zip(offsets.windows(2))
        .flat_map(|(row, ends)| (ends[0]..ends[1]).map(move |at| (row, at)));
    Some(([rows, width], places.map(|(row, at)| (row, columns[at].0, values[at])).collect()))
}
