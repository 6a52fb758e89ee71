//! A batch as an `.npz` file, for other frameworks and for checking by eye.

use std::io::{self, Seek, Write};

use graphfeed_datasets::npy::NpzWriter;
use graphfeed_loader::{Batch, TargetLabels};

fn widened(values: impl IntoIterator<Item = u32>) -> Vec<i64> {
    values.into_iter().map(i64::from).collect()
}

/// Writes the arrays that `docs/commands.md` lists. Loops that a norm adds are written as edges.
pub fn write_batch(batch: &Batch, out: impl Write + Seek) -> io::Result<()> {
    let mut npz = NpzWriter::new(out);
    let nodes = widened(batch.subgraph.nodes().iter().map(|node| node.0));
    npz.add("node_ids", &[nodes.len()], &nodes)?;
    if let Some(x) = batch.input.matrix() {
        npz.add("x", &x.shape(), x.values())?;
    }
    if let Some(targets) = batch.targets.nodes() {
        let count = [targets.rows.len()];
        npz.add("targets", &count, &widened(targets.rows.iter().map(|row| row.0)))?;
        npz.add("loss_weight", &count, &targets.weights)?;
        match &targets.labels {
            TargetLabels::None => {}
            TargetLabels::Classes(classes) => npz.add("y", &count, &widened(classes.to_vec()))?,
            TargetLabels::Flags(flags) => npz.add("y", &flags.shape(), flags.values())?,
        }
    }
    for (layer, block) in batch.subgraph.blocks().iter().enumerate() {
        let edges = block.edges().with_explicit_loops();
        let (sources, destinations) = (edges.sources().iter(), edges.edge_destinations());
        let ends = widened(sources.map(|row| row.0).chain(destinations.iter().copied()));
        npz.add(&format!("edge_index_{layer}"), &[2, edges.edges()], &ends)?;
        npz.add(&format!("edge_weight_{layer}"), &[edges.edges()], &edges.edge_weights())?;
    }
    npz.finish().map(drop)
}
