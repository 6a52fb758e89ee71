//! A model's widths, and the limits on its size.

use graphfeed_graph::NodeType;

use crate::{
    Config, Result, Schema,
    config::{ModelKind, TripleScoreKind},
    ensure,
};

/// With gradients and Adam's moments, these take 16 GiB.
const MOST_PARAMETERS: usize = 1 << 30;
/// Each relation has weights of its own. Any graph may have this many relations, or as many as have
/// that many weights in all, and each edge pays for more. FB15k takes 200 to 350 weights an edge.
const FREE_RELATIONS: usize = 256;
const FREE_RELATION_WEIGHTS: usize = 1 << 22;
const RELATION_WEIGHTS_PER_EDGE: usize = 512;
/// Attention and GIN keep a row for every node in each relation until the backward pass.
const MOST_SEPARATE_RELATIONS: usize = 256;

pub(super) struct Shape {
    /// For each node type, the columns of its input.
    pub inputs: Vec<usize>,
    /// Each relation's source and destination type.
    pub ends: Vec<[NodeType; 2]>,
    /// For each layer, the columns of its output.
    pub outputs: Vec<usize>,
}

impl Shape {
    /// With the number of the graph's edges, it refuses a model that is out of proportion to them.
    pub fn new(
        config: &Config,
        schema: &Schema,
        edges: Option<usize>,
        outputs: usize,
    ) -> Result<Self> {
        config.check()?;
        let (options, depth, ends) = (&config.model, config.layers(), schema.ends()?);
        let kind = config.model_kind();
        ensure!(
            schema.is_plain() || !options.precompute,
            "`model.precompute` needs a plain graph, but this one is typed"
        );
        ensure!(
            ends.len() <= MOST_SEPARATE_RELATIONS || !kind.attends() && kind != ModelKind::Gin,
            "`{}` takes up to {MOST_SEPARATE_RELATIONS} relations, but the graph has {}: use `rgcn`",
            kind.name(),
            ends.len()
        );
        let (mut inputs, mut learned) = (Vec::new(), Vec::new());
        for (name, input) in schema.node_types() {
            let rows = input.rows();
            let width = if rows.is_some() || kind == ModelKind::Lightgcn {
                options.row_width()
            } else {
                input.features()
            };
            ensure!(
                rows.is_none() || options.embedding > 0,
                "`{name}` has no features: set `dataset.features` or `model.embedding`"
            );
            inputs.push(width);
            learned.push(rows);
        }
        let mut widths = vec![options.hidden; depth + 1];
        (widths[0], widths[depth]) = (inputs.iter().copied().max().unwrap_or(0), outputs);
        let per_matrix: usize = widths.array_windows().map(|[from, to]| from * to).sum();
        let weighted =
            if matches!(kind, ModelKind::Mlp | ModelKind::Lightgcn) { 0 } else { ends.len() };
        edges.map_or(Ok(()), |edges| check_relations(weighted, per_matrix, edges))?;
        ensure!(
            schema.scored_relations().is_empty()
                || config.links.score != TripleScoreKind::Complex
                || outputs.is_multiple_of(2),
            "ComplEx takes pairs of columns, but the model gives {outputs}: make `model.hidden` even"
        );
        let embedded = learned.iter().flatten().map(|rows| rows.saturating_mul(options.embedding));
        let weights = embedded
            .fold(per_matrix.saturating_mul(inputs.len() + weighted), usize::saturating_add);
        ensure!(
            weights <= MOST_PARAMETERS,
            "the model would have about {weights} parameters, over the limit of {MOST_PARAMETERS}: lower `model.hidden` or `model.embedding`"
        );
        Ok(Self { inputs, ends, outputs: widths.split_off(1) })
    }

    /// For each node type, the columns that a layer reads.
    pub fn inputs_of(&self, layer: usize) -> Vec<usize> {
        match layer.checked_sub(1) {
            Some(previous) => vec![self.outputs[previous]; self.inputs.len()],
            None => self.inputs.clone(),
        }
    }
}

fn check_relations(relations: usize, weights_each: usize, edges: usize) -> Result<()> {
    let free = weights_each.saturating_mul(FREE_RELATIONS).max(FREE_RELATION_WEIGHTS);
    let limit = free.saturating_add(edges.saturating_mul(RELATION_WEIGHTS_PER_EDGE));
    let weights = weights_each.saturating_mul(relations);
    ensure!(
        weights <= limit,
        "{relations} relations are too many for {edges} edges: each has weights of its own, which would be {weights} parameters; lower `model.hidden` and `model.embedding`, or merge rare types of edge until about {} are left",
        limit / weights_each
    );
    Ok(())
}
