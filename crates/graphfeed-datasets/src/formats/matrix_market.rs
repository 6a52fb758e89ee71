//! Matrix Market's coordinate format. Entry (i, j) is an edge from node i to node j.

use std::path::Path;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, Names, NodeId};

use super::note_zeros;
use crate::{
    Error, Result, limits,
    reading::Reading,
    text::{
        Lines,
        cells::{self, Problem},
        words,
    },
};

/// What the first line says.
#[derive(Clone, Copy)]
struct Banner {
    has_values: bool,
    /// If only one triangle is listed, the factor that gives the other's values.
    mirror: Option<f32>,
}

impl Banner {
    fn parse(line: &[u8]) -> Result<Self, Problem> {
        let line = String::from_utf8_lossy(line).to_lowercase();
        let [banner, "matrix", layout, field, symmetry] =
            Vec::from_iter(line.split_whitespace())[..]
        else {
            return Err(
                "the first line must be like `%%MatrixMarket matrix coordinate real general`"
                    .into(),
            );
        };
        let refuse = |word: &str, allowed: &str| {
            format!("the header says {}, not {allowed}", cells::shown(word.as_bytes()))
        };
        if banner.trim_start_matches('%') != "matrixmarket" {
            return Err(refuse(banner, "%%MatrixMarket"));
        }
        if layout != "coordinate" {
            return Err(refuse(layout, "coordinate"));
        }
        let has_values = match field {
            "pattern" => false,
            "real" | "double" | "integer" | "unsigned-integer" => true,
            _ => return Err(refuse(field, "pattern, real or integer")),
        };
        let mirror = match symmetry {
            "general" => None,
            "symmetric" => Some(1.0),
            "skew-symmetric" => Some(-1.0),
            _ => return Err(refuse(symmetry, "general, symmetric or skew-symmetric")),
        };
        Ok(Self { has_values, mirror })
    }
}

pub(super) fn read(path: &Path, reading: &mut Reading) -> Result<Dataset> {
    let (mut lines, mut banner, mut size) = (Lines::open(path)?, None, None::<[u64; 3]>);
    let (mut ends, mut weights, mut listed) = ((Vec::new(), Vec::new()), Vec::new(), 0);
    let (keeps_zeros, mut zeros) = (reading.keys.as_stored, 0);
    lines.for_each(|line| {
        let first = words(line).next();
        let Some(Banner { has_values, mirror }) = banner else {
            banner = first.map(|_| Banner::parse(line)).transpose()?;
            return Ok(());
        };
        if first.is_none_or(|word| word.starts_with(b"%")) {
            return Ok(());
        }
        let mut words = words(line);
        let mut next = || words.next().unwrap_or_default();
        let Some([rows, columns, _]) = size else {
            size = Some([cells::count(next())?, cells::count(next())?, cells::count(next())?]);
            return Ok(());
        };
        let (row, column) = (cells::from_one(next(), rows)?, cells::from_one(next(), columns)?);
        let value = has_values.then(|| cells::single(next(), false)).transpose()?;
        if !next().is_empty() {
            return Err("the entry has more values than the header allows".into());
        }
        listed += 1;
        if value == Some(0.0) && !keeps_zeros {
            zeros += 1;
            return Ok(());
        }
        let reverse = mirror.filter(|_| row != column).map(|factor| (column, row, factor));
        for (source, target, factor) in [(row, column, 1.0)].into_iter().chain(reverse) {
            ends.extend([(NodeId(source), NodeId(target))]);
            weights.extend(value.map(|value| value * factor));
        }
        Ok(())
    })?;
    let Some(([rows, columns, entries], banner)) = size.zip(banner) else {
        return Err(Error::content(path, "it ends before the matrix's size"));
    };
    if entries != listed {
        let problem = format!(
            "the header claims {entries} entries, but {listed} follow; is the file cut short?"
        );
        return Err(Error::content(path, problem));
    }
    if banner.mirror.is_some() && rows != columns {
        return Err(Error::content(
            path,
            format!("a symmetric matrix is square, not {rows} by {columns}"),
        ));
    }
    note_zeros(path, zeros, reading);
    let edges = Edges::new(ends);
    let edges = if banner.has_values { edges.with_weights(weights) } else { edges };
    let count = |claimed| limits::nodes(claimed, listed as usize);
    let build = |reading: &mut Reading| graph([count(rows)?, count(columns)?], edges, reading);
    build(reading).map(|graph| Dataset::new(graph.build())).map_err(Error::in_file(path))
}

fn graph([rows, columns]: [usize; 2], edges: Edges, reading: &mut Reading) -> Result<GraphBuilder> {
    let from_one = |count: usize| Names::integers(1..count as i64 + 1);
    if rows == columns {
        return reading
            .plain(rows, edges, false)?
            .node_names(GraphBuilder::PLAIN_NODES, from_one(rows));
    }
    reading.notes.push("the matrix is not square, so `row` and `column` are two node types".into());
    let nodes = GraphBuilder::new().nodes("row", rows)?.nodes("column", columns)?;
    let named = nodes.node_names("row", from_one(rows))?.node_names("column", from_one(columns))?;
    named.edges("row", "entry", "column", edges)
}
