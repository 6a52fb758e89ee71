//! The stages that every loader starts from.

use std::sync::Arc;

use graphfeed_graph::{Dataset, Features, Graph, NodeId, Paging, rounded};
use graphfeed_sample::{LocalId, Matrix, Norm, Sampler, Seeds, Subgraph};
use rand::Rng;
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{
    stage::{Role, Stage, StageContext},
    topology::Stages,
};
use crate::{
    Batch, BatchSeeds, EdgeInputs, Error, Input, InputKind, LayerwiseLoader, LinkTargets,
    Precision, Result, Size, Targets,
    batch::{gather, targets::TargetSet},
    error::task_failure,
    plan::Plan,
};

pub(crate) const SEEDS: &str = "seeds";
pub(crate) const NORMALIZE: &str = "normalize";
/// The name of the stage that makes the input.
pub(crate) const GATHER: &str = "gather";
pub(crate) const COLLATE: &str = "collate";
/// The slot in which that stage reads the input.
pub(crate) const COLLATED_INPUT: usize = 2;

type OneSubgraph = (Arc<Subgraph>,);
type MakeInput = Arc<dyn Fn(&Subgraph) -> Result<Input> + Send + Sync>;

pub(crate) struct Options {
    pub norm: Option<Norm>,
    pub input: InputKind,
    pub feature: String,
    pub edges: EdgeInputs,
    pub prune_for: Option<usize>,
    pub transposes: bool,
    pub precision: Precision,
}

impl Options {
    /// Set if the features to gather are on disk.
    pub fn paging(&self, graph: &Graph) -> Option<Paging> {
        graph.paging(&self.feature).filter(|_| self.input != InputKind::None)
    }
}

pub(crate) fn stages(
    dataset: &Dataset,
    sampler: Arc<dyn Sampler>,
    plan: Plan,
    nodes: &[NodeId],
    options: &Options,
) -> Result<Stages> {
    let (mut stages, batches) = (Stages::default(), plan.steps);
    stages.add(Stage::blocking(SEEDS, move |mut context, ()| {
        Ok((plan.seeds(context.position, &mut context.rng)?,))
    }));
    stages.add(sample(dataset, sampler).reading([("seeds", 0)]));
    stages.add(normalize(dataset, options)?.reading([("sample", 0)]));
    let target_set = TargetSet::new(dataset, nodes);
    let find_targets =
        move |context: StageContext, (subgraph, seeds): (Arc<Subgraph>, Arc<BatchSeeds>)| {
            let is_padding = context.position.step >= batches;
            Ok((match seeds.links() {
                Some(links) if is_padding => {
                    Targets::Links(LinkTargets { ends: links.ends, ..Default::default() })
                }
                Some(links) => Targets::Links(links.clone()),
                None => target_set.within(&subgraph, is_padding)?,
            },))
        };
    stages.add(Stage::blocking("targets", find_targets).reading([("normalize", 0), ("seeds", 0)]));

    let (mut subgraph, mut targets) = (("normalize", 0), ("targets", 0));
    if let Some(layers) = options.prune_for {
        stages.add(prune(layers).reading([subgraph, targets]));
        (subgraph, targets) = (("prune", 0), ("prune", 1));
    }
    if options.transposes {
        stages.add(transpose().reading([subgraph]));
        subgraph = ("transpose", 0);
    }
    // A user's stage that reads the input gets f32.
    stages.add(gather_nodes(dataset, options, Precision::F32)?.reading([subgraph]));
    stages.add(gather_edges(dataset, options)?.reading([subgraph]));
    stages.add(collate(dataset, options.precision).reading([
        subgraph,
        targets,
        ("gather", 0),
        ("gather_edges", 0),
        ("normalize", 1),
    ]));
    stages.stages.iter_mut().for_each(|stage| stage.role = Role::Standard);
    Ok(stages)
}

/// Swaps in the `gather` that `options` now describe.
pub(crate) fn regather(stages: &mut Stages, dataset: &Dataset, options: &Options) -> Result<()> {
    stages.replace(Stage {
        role: Role::Standard,
        ..gather_nodes(dataset, options, options.precision)?
    });
    Ok(())
}

fn sample(dataset: &Dataset, sampler: Arc<dyn Sampler>) -> Stage {
    let graph = dataset.graph().clone();
    Stage::with_scratch("sample", move |mut context, scratch, (seeds,): (Arc<BatchSeeds>,)| {
        let mut subgraph = sampler.sample(&graph, seeds.as_seeds(), &mut context.rng, scratch)?;
        if let Seeds::Set(seeds) = seeds.as_seeds() {
            seeds.enforce(&graph, &mut subgraph)?;
        }
        Ok((subgraph,))
    })
}

fn normalize(dataset: &Dataset, options: &Options) -> Result<Stage> {
    let graph = dataset.graph().clone();
    let normalization = options.edges.normalization(&graph, options.norm)?;
    let locates = options.edges.needs_positions(&graph);
    Ok(Stage::blocking(NORMALIZE, move |_, (subgraph,): OneSubgraph| {
        let mut subgraph = Arc::unwrap_or_clone(subgraph);
        subgraph.check(&graph)?;
        if locates {
            subgraph.locate_edges(&graph)?;
        }
        normalization.apply(&mut subgraph);
        let size = Size { nodes: subgraph.node_count(), edges: subgraph.edge_count() };
        Ok((subgraph, size))
    }))
}

fn prune(layers: usize) -> Stage {
    Stage::blocking("prune", move |_, (subgraph, targets): (Arc<Subgraph>, Arc<Targets>)| {
        let mut targets = match Arc::unwrap_or_clone(targets) {
            Targets::Nodes(targets) => targets,
            other => return Ok((Arc::unwrap_or_clone(subgraph), other)),
        };
        let subgraph = match subgraph.pruned(&targets.rows, layers) {
            Some(pruned) => {
                (0..).zip(targets.rows.iter_mut()).for_each(|(new, row)| *row = LocalId(new));
                pruned
            }
            None => Arc::unwrap_or_clone(subgraph),
        };
        Ok((subgraph, Targets::Nodes(targets)))
    })
}

fn transpose() -> Stage {
    Stage::blocking("transpose", |_, (subgraph,): OneSubgraph| {
        // No gradient flows to the input, so a block that only the first layer uses needs none.
        let later_blocks = &subgraph.blocks()[usize::from(!subgraph.is_square())..];
        later_blocks
            .iter()
            .flat_map(|block| &block.relations)
            .for_each(|edges| _ = edges.by_source());
        Ok((Arc::unwrap_or_clone(subgraph),))
    })
}

fn gather_nodes(dataset: &Dataset, options: &Options, precision: Precision) -> Result<Stage> {
    let (graph, name) = (dataset.graph(), &options.feature);
    let features = graph.node_set(dataset.target()).features().get(name).cloned();
    let prepared = |features: Arc<dyn Features>| match precision {
        Precision::F32 => Ok(features),
        Precision::Bf16 => rounded(&features),
    };
    let input: MakeInput = match options.input {
        InputKind::None => Arc::new(|_| Ok(Input::None)),
        InputKind::Rows => {
            let tables = gather::tables_of(graph, name);
            if tables.iter().all(Option::is_none) {
                features?;
            }
            let tables = tables.into_iter().map(|table| table.map(prepared).transpose());
            let (tables, transposes) = (tables.collect::<Result<Vec<_>, _>>()?, options.transposes);
            Arc::new(move |subgraph| {
                let input = gather::rows(&tables, subgraph, precision)?;
                let sparse = input.matrices().iter().filter_map(Matrix::sparse);
                sparse.filter(|_| transposes).for_each(|rows| _ = rows.by_column());
                Ok(input)
            })
        }
        InputKind::Aggregated => {
            let (features, _) = (prepared(features?)?, graph.plain()?);
            Arc::new(move |subgraph| gather::aggregated(&*features, subgraph, precision))
        }
        InputKind::Precomputed => {
            let features = features?;
            let edges = EdgeInputs { feature: None, ..options.edges };
            let layerwise =
                LayerwiseLoader::reading(graph, options.norm.unwrap_or_default(), edges)?;
            let sums = layerwise.aggregate_all(features.clone())?;
            Arc::new(move |subgraph| gather::precomputed(&*features, &*sums, subgraph))
        }
    };
    Ok(match options.paging(graph) {
        Some(_) => gather_from_disk(input),
        None => {
            Stage::blocking(GATHER, move |_, (subgraph,): OneSubgraph| Ok((input(&subgraph)?,)))
        }
    })
}

/// A stage that makes the input from features on disk, and holds no worker meanwhile.
///
/// Batches take turns. One batch's reads already fill the disk's queue, and each further one would
/// hold more rows in memory.
fn gather_from_disk(input: MakeInput) -> Stage {
    let turns = Arc::new(Semaphore::new(1));
    Stage::asynchronous(GATHER, move |_, (subgraph,): OneSubgraph| {
        let (input, turns) = (input.clone(), turns.clone());
        async move {
            let turn = turns.acquire_owned().await?;
            let read = spawn_blocking(move || {
                let _turn = turn;
                input(&subgraph)
            });
            Ok((read.await.map_err(task_failure)??,))
        }
    })
}

fn gather_edges(dataset: &Dataset, options: &Options) -> Result<Stage> {
    let (graph, edges) = (dataset.graph().clone(), options.edges.clone());
    edges.feature_width(&graph)?;
    Ok(Stage::blocking("gather_edges", move |_, (subgraph,): OneSubgraph| {
        Ok((edges.rows(&graph, &subgraph)?,))
    }))
}

fn collate(dataset: &Dataset, precision: Precision) -> Stage {
    type Results = (Arc<Subgraph>, Arc<Targets>, Arc<Input>, Arc<Vec<Vec<Matrix>>>, Arc<Size>);
    let dataset = dataset.clone();
    Stage::blocking(
        COLLATE,
        move |mut context, (subgraph, targets, input, edge_features, sampled): Results| {
            let mut subgraph = Arc::unwrap_or_clone(subgraph);
            check_rows(&input, &subgraph)?;
            if let Some(origin) = dataset.origin() {
                subgraph.rename(dataset.target(), origin);
            }
            Ok((Batch {
                position: context.position,
                subgraph,
                input: Arc::unwrap_or_clone(input),
                targets: Arc::unwrap_or_clone(targets),
                edge_features: Arc::unwrap_or_clone(edge_features),
                sampled: *sampled,
                key: context.rng.next_u64(),
                table: None,
                precision,
            },))
        },
    )
}

/// A user's stage may have made the input.
fn check_rows(input: &Input, subgraph: &Subgraph) -> Result<()> {
    let found: Vec<_> = input.matrices().iter().map(|matrix| matrix.shape()[0]).collect();
    let expected = match input {
        Input::None => return Ok(()),
        Input::Rows(_) => subgraph.rows_per_type(),
        Input::Aggregated(_) => subgraph.blocks()[0].destinations.clone(),
    };
    if found == expected {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "the input has {found:?} rows, but the subgraph needs {expected:?}"
    )))
}
