//! A batch as an `.npz` file, for other frameworks and for checking by eye.

use std::io::{self, Seek, Write};

use graphfeed_datasets::npy::NpzWriter;
use graphfeed_graph::{Graph, NodeType};
use graphfeed_loader::{Batch, Input, TargetLabels};

fn widened(values: impl IntoIterator<Item = u32>) -> Vec<i64> {
    values.into_iter().map(i64::from).collect()
}

/// `_` and a type's or relation's name. The array becomes a file's name, so other signs are escaped.
fn suffix(name: &str) -> String {
    let safe = |sign: char| match sign.is_alphanumeric() || "_-".contains(sign) {
        true => sign.to_string(),
        false => format!("%{:02X}", u32::from(sign)),
    };
    format!("_{}", name.chars().map(safe).collect::<String>())
}

/// Writes the arrays that `docs/commands.md` lists. Loops that a norm adds are written as edges.
///
/// `graph` names the types and relations of a batch that has several.
pub fn write_batch(batch: &Batch, graph: &Graph, out: impl Write + Seek) -> io::Result<()> {
    let (mut npz, subgraph) = (NpzWriter::new(out), &batch.subgraph);
    let types = subgraph.rows_per_type().len();
    let is_plain = types == 1 && subgraph.blocks().iter().all(|block| block.relations.len() == 1);
    let named = |name: &str| if is_plain { String::new() } else { suffix(name) };
    for (of, set) in (0..types).map(NodeType).zip(graph.node_sets()) {
        let (name, nodes) = (named(set.name()), widened(subgraph.nodes_of(of).iter().map(|n| n.0)));
        npz.add(&format!("node_ids{name}"), &[nodes.len()], &nodes)?;
        if let Some(times) = subgraph.visibility().times(of) {
            npz.add(&format!("query_time{name}"), &[times.len()], times)?;
        }
        let x = if let Input::Rows(rows) = &batch.input {
            rows.get(of.0)
        } else {
            batch.input.matrix()
        };
        if let Some(x) = x.filter(|x| x.shape()[1] > 0) {
            npz.add(&format!("x{name}"), &x.shape(), x.values())?;
        }
    }
    if let Some(graphs) = subgraph.graphs() {
        let (ids, bounds) = (graphs.ids(), graphs.bounds());
        npz.add("graph_ids", &[ids.len()], &widened(ids.iter().map(|graph| graph.0)))?;
        npz.add("ptr", &[bounds.len()], &widened(bounds.iter().copied()))?;
        npz.add(
            "batch",
            &[graphs.rows()],
            &widened(graphs.membership().edge_destinations().to_vec()),
        )?;
    }
    if let Some(targets) = batch.targets.nodes().or(batch.targets.graphs()) {
        let count = [targets.rows.len()];
        npz.add("targets", &count, &widened(targets.rows.iter().map(|row| row.0)))?;
        npz.add("loss_weight", &count, &targets.weights)?;
        match &targets.labels {
            TargetLabels::None => {}
            TargetLabels::Classes(classes) => npz.add("y", &count, &widened(classes.to_vec()))?,
            TargetLabels::Flags(rows) | TargetLabels::Numbers(rows) => {
                npz.add("y", &rows.shape(), rows.values())?
            }
        }
    }
    if let Some(links) = batch.targets.links() {
        let count = links.pairs.len();
        let ends = (0..2).flat_map(|end| links.pairs.iter().map(move |pair| pair[end].0));
        npz.add("pairs", &[2, count], &widened(ends))?;
        npz.add("y", &[count], &widened(links.labels.iter().map(|&label| label.into())))?;
        npz.add("loss_weight", &[count], &links.weights)?;
    }
    for (layer, block) in subgraph.blocks().iter().enumerate() {
        for (index, (bare, relation)) in block.relations.iter().zip(graph.relations()).enumerate() {
            let (name, edges) =
                (format!("{layer}{}", named(relation.name())), bare.with_explicit_loops());
            let (sources, destinations) = (edges.sources().iter(), edges.edge_destinations());
            let ends = widened(sources.map(|row| row.0).chain(destinations.iter().copied()));
            npz.add(&format!("edge_index_{name}"), &[2, edges.edges()], &ends)?;
            npz.add(&format!("edge_weight_{name}"), &[edges.edges()], &edges.edge_weights())?;
            if let Some(rows) = batch.edge_features.get(layer).map(|block| &block[index]) {
                // A row's added loop follows its edges, and has zeros.
                let (width, mut values) = (rows.shape()[1], Vec::new());
                for (own, all) in bare.ranges().zip(edges.ranges()) {
                    values.extend(&rows.values()[own.start * width..own.end * width]);
                    values.resize(all.end * width, 0.0f32);
                }
                npz.add(&format!("edge_attr_{name}"), &[edges.edges(), width], &values)?;
            }
            if let Some(times) = bare.times() {
                // A row's added loop follows its edges, and is no event.
                let rows = bare.ranges().zip(edges.ranges()).flat_map(|(own, all)| {
                    times[own].iter().copied().chain([f64::NEG_INFINITY]).take(all.len())
                });
                npz.add(&format!("edge_time_{name}"), &[edges.edges()], &rows.collect::<Vec<_>>())?;
            }
        }
    }
    npz.finish().map(drop)
}
