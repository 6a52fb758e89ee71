//! An input that the user's stages make, fetched for every node.

use std::sync::{Arc, Mutex};

use graphfeed_graph::{Dataset, NodeId, NodeType, disk::RowWriter};
use graphfeed_sample::{Matrix, Norm};

use super::{
    isolated::{IsolatedNodes, NODES_AT_ONCE},
    record::are_close,
};
use crate::{
    Batch, Error, Input, InputKind, Loader, LoaderBuilder, Result,
    batch::{
        gather::{Tables, tables_of},
        table::rows_in,
    },
    error::lock,
    stages::evaluation::InputStages,
};

const NOT_BY_NODE: &str = "a node's row depends on the edges or the other nodes of its batch, which exact inference does not have. Compute that part in the model";

pub(super) struct Staged {
    stages: InputStages,
    /// What the standard `gather` gives them.
    kind: InputKind,
    /// The loader's data, and its first batch.
    trained: Dataset,
    sample: Batch,
    /// The rows that were last fetched, and the data that they are of.
    fetched: Mutex<Option<(Dataset, Tables)>>,
}

impl Staged {
    pub fn new(stages: InputStages, kind: InputKind, trained: &Dataset, sample: Batch) -> Self {
        Self { stages, kind, trained: trained.clone(), sample, fetched: Mutex::default() }
    }

    pub fn install(&self, loader: LoaderBuilder, feature: &str) -> LoaderBuilder {
        let stages = self.stages.clone();
        loader.feature(feature).input(self.kind).stages(move |into| stages.install(into))
    }

    pub fn tables(&self, dataset: &Dataset, feature: &str) -> Result<Tables> {
        let mut fetched = lock(&self.fetched);
        if let Some((known, tables)) = &*fetched
            && has_same_nodes(known, dataset, feature)
        {
            return Ok(tables.clone());
        }
        self.check_by_node(feature)?;
        let tables = self.fetch(dataset, feature)?;
        *fetched = Some((dataset.clone(), tables.clone()));
        Ok(tables)
    }

    fn loader(&self, dataset: &Dataset, feature: &str, nodes: IsolatedNodes) -> Result<Loader> {
        let loader = Loader::builder(dataset, nodes).nodes(vec![NodeId(0)]);
        self.install(loader.shuffle(false).norm(Norm::None), feature).build()
    }

    /// Half of the sample's nodes must get the same rows without their edges and the other half.
    fn check_by_node(&self, feature: &str) -> Result<()> {
        let half = |of: NodeType| {
            let nodes = self.sample.subgraph.nodes_of(of);
            rows_in(&self.trained, of, &nodes[..nodes.len().div_ceil(2).min(NODES_AT_ONCE)])
        };
        let types = (0..self.trained.graph().node_sets().len()).map(NodeType);
        let nodes = IsolatedNodes::new(types.map(half).collect::<Result<_>>()?);
        for batch in self.loader(&self.trained, feature, nodes)?.epoch(0) {
            if !has_same_rows(&batch?.input, &self.sample.input) {
                return Err(self.refusal());
            }
        }
        Ok(())
    }

    fn fetch(&self, dataset: &Dataset, feature: &str) -> Result<Tables> {
        let (graph, sets) = (dataset.graph(), dataset.graph().node_sets());
        let all = sets.iter().map(|set| (0..set.count() as u32).map(NodeId).collect());
        let nodes = IsolatedNodes::new(all.collect());
        let budget = graph.paging(feature).unwrap_or_default().budget;
        let mut writers: Vec<Option<RowWriter>> = sets.iter().map(|_| None).collect();
        for (unit, batch) in self.loader(dataset, feature, nodes.clone())?.epoch(0).enumerate() {
            let Input::Rows(matrices) = batch?.input else { return Err(self.refusal()) };
            for (of, rows) in matrices.iter().enumerate().filter(|rows| !rows.1.values().is_empty())
            {
                let writer = match &mut writers[of] {
                    Some(writer) => writer,
                    unmade => {
                        unmade.insert(RowWriter::new(sets[of].count(), rows.shape()[1], budget)?)
                    }
                };
                writer.push(nodes.of_unit(NodeType(of), unit), rows.view())?;
            }
        }
        writers.into_iter().map(|writer| Ok(writer.map(RowWriter::finish).transpose()?)).collect()
    }

    fn refusal(&self) -> Error {
        Error::InputNotRepeatable { stages: self.stages.names(), reason: NOT_BY_NODE }
    }
}

/// Whether the inputs agree in all the rows that both have.
pub(super) fn has_same_rows(input: &Input, other: &Input) -> bool {
    let agree = |(a, b): (&Matrix, &Matrix)| {
        let (a, b) = (a.view(), b.view());
        (0..a.rows().min(b.rows())).all(|row| are_close(a.row(row), b.row(row)))
    };
    let (matrices, others) = (input.matrices(), other.matrices());
    matrices.len() == others.len() && matrices.iter().zip(others).all(agree)
}

/// Whether stages would be shown the same nodes and features in both.
fn has_same_nodes(dataset: &Dataset, other: &Dataset, feature: &str) -> bool {
    let identity = |dataset: &Dataset| -> Vec<_> {
        let sets = dataset.graph().node_sets().iter().zip(tables_of(dataset.graph(), feature));
        sets.map(|(set, table)| (set.count(), table.map(|x| Arc::as_ptr(&x).addr()))).collect()
    };
    identity(dataset) == identity(other) && dataset.origin() == other.origin()
}
