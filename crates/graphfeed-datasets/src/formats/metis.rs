//! METIS's graph format: a header, then a line of neighbours for each node, counted from 1.

use std::path::Path;

use graphfeed_graph::{Dataset, Edges, GraphBuilder, Names, NodeId, Table};

use crate::{
    Error, Result, limits,
    reading::Reading,
    text::{
        Lines,
        cells::{self, Problem},
        words,
    },
};

/// The node feature that keeps the sizes and weights that open each line.
const VERTEX_WEIGHTS: &str = "weights";

#[derive(Clone, Copy)]
struct Header {
    nodes: u64,
    edges: u64,
    /// How many numbers stand before a node's neighbours.
    leading: u64,
    has_edge_weights: bool,
}

impl Header {
    fn parse(line: &[u8]) -> Result<Self, Problem> {
        let numbers = words(line).take(5).map(cells::count).collect::<Result<Vec<_>, _>>()?;
        let (nodes, edges, format, constraints) =
            match numbers[..] {
                [nodes, edges] => (nodes, edges, 0, 1),
                [nodes, edges, format] => (nodes, edges, format, 1),
                [nodes, edges, format, constraints] => (nodes, edges, format, constraints.max(1)),
                _ => return Err(
                    "the header must be: nodes, edges, and optionally format and weights per node"
                        .into(),
                ),
            };
        let [sizes, weights, edge_weights] = [format / 100, format / 10 % 10, format % 10];
        if sizes.max(weights).max(edge_weights) > 1 {
            return Err(format!(
                "the format is {format}, but must be up to three digits, each 0 or 1"
            ));
        }
        Ok(Self {
            nodes,
            edges,
            leading: (weights * constraints).saturating_add(sizes),
            has_edge_weights: edge_weights == 1,
        })
    }
}

pub(super) fn read(path: &Path, reading: &mut Reading) -> Result<Dataset> {
    let (mut header, mut node) = (None, 0u64);
    let (mut ends, mut weights, mut leading) = ((Vec::new(), Vec::new()), Vec::new(), Vec::new());
    Lines::open(path)?.for_each(|line| {
        let first = words(line).next();
        if first.is_some_and(|word| word.starts_with(b"%")) {
            return Ok(());
        }
        let Some(Header { nodes, leading: count, has_edge_weights, .. }) = header else {
            header = first.map(|_| Header::parse(line)).transpose()?;
            return Ok(());
        };
        if node == nodes {
            return first.map_or(Ok(()), |_| {
                Err(format!("the header says {nodes} nodes, but this is one more"))
            });
        }
        let mut words = words(line);
        for _ in 0..count {
            leading.push(cells::count(words.next().unwrap_or_default())? as i64);
        }
        while let Some(word) = words.next() {
            ends.extend([(NodeId(node as u32), NodeId(cells::from_one(word, nodes)?))]);
            if has_edge_weights {
                weights.push(cells::single(
                    words.next().ok_or("the last neighbour has no weight")?,
                    false,
                )?);
            }
        }
        node += 1;
        Ok(())
    })?;
    let header = header.ok_or_else(|| Error::content(path, "it has no header"))?;
    let listed = ends.0.len();
    let loops = ends.0.iter().zip(&ends.1).filter(|(u, v)| u == v).count();
    if ![listed, listed + loops].map(|ends| ends as u64).contains(&header.edges.saturating_mul(2)) {
        return Err(Error::content(
            path,
            format!(
                "the header claims {} edges, each listed at both ends, but {listed} ends follow; is the file cut short?",
                header.edges
            ),
        ));
    }
    // Editors drop the empty lines of isolated nodes at the end.
    if node < header.nodes {
        reading.notes.push(format!(
            "{}: the last {} nodes have no line, and no edges",
            path.display(),
            header.nodes - node
        ));
    }
    let edges = Edges::new(ends);
    let edges = if header.has_edge_weights { edges.with_weights(weights) } else { edges };
    let build = |reading: &mut Reading| {
        let (nodes, name) =
            (limits::nodes(header.nodes, node as usize)?, GraphBuilder::PLAIN_NODES);
        let mut graph = reading
            .plain(nodes, edges, false)?
            .node_names(name, Names::integers(1..nodes as i64 + 1))?;
        if header.leading > 0 {
            graph = graph.node_feature(
                name,
                VERTEX_WEIGHTS,
                Table::new(leading, header.leading as usize)?,
            )?;
        }
        let graph = graph.build();
        if !graph.plain()?.is_symmetric() {
            return Err(Error::Invalid(
                "an edge is listed at one end only; is a line missing or added?".into(),
            ));
        }
        Ok(Dataset::new(graph))
    };
    build(reading).map_err(Error::in_file(path))
}
