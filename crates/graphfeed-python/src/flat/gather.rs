//! Turns a draw into the arrays of a batch.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use graphfeed_graph::NodeId;
use graphfeed_kernels::{Buffer, BufferPool};
use graphfeed_loader::as_worker;
use graphfeed_sample::{
    Scratch,
    flat::{Sample, SampledEdges, SampledNodes},
};
use pyo3::{prelude::*, types::PyTuple};

use super::{
    batch::{Batch, Edges, Indices, Nodes, Subgraph},
    draw::{Contents, Draw},
};
use crate::{
    arrays::column::Column,
    error::{Error, Result},
    runtime::waiting::on_thread,
};

/// A batch that takes less is made on its caller's thread, which cannot heed Ctrl-C meanwhile.
const QUICK: Duration = Duration::from_millis(400);

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

/// What a loader keeps from epoch to epoch. Dropping it frees the memory that batches reuse.
#[pyclass(frozen, from_py_object, module = "graphfeed._graphfeed")]
#[derive(Clone)]
pub struct Workspace {
    buffers: Arc<BufferPool>,
    was_quick: Arc<AtomicBool>,
}

#[pymethods]
impl Workspace {
    #[new]
    fn new() -> Self {
        Self { buffers: BufferPool::new().into(), was_quick: Arc::default() }
    }
}

#[pyclass(frozen, from_py_object, module = "graphfeed._graphfeed")]
#[derive(Clone)]
pub struct Gatherer {
    workspace: Workspace,
    /// For each node type, and for each relation.
    node_columns: Arc<[Vec<Column>]>,
    edge_columns: Arc<[Vec<Column>]>,
    /// Whether ids and rows are 32-bit.
    is_narrow: bool,
}

#[pymethods]
impl Gatherer {
    #[new]
    fn new(
        workspace: Workspace,
        node_columns: Vec<Vec<Column>>,
        edge_columns: Vec<Vec<Column>>,
        is_narrow: bool,
    ) -> Self {
        let (node_columns, edge_columns) = (node_columns.into(), edge_columns.into());
        Self { workspace, node_columns, edge_columns, is_narrow }
    }

    /// Makes one batch now.
    fn make<'py>(&self, py: Python<'py>, draw: Draw) -> Result<Bound<'py, PyTuple>> {
        let (start, gatherer) = (Instant::now(), self.clone());
        let work = move || {
            // Taken out, so that a panic leaves no half-written scratch behind.
            let mut scratch = SCRATCH.take();
            let batch = as_worker(|| gatherer.batch(&draw, &mut scratch));
            SCRATCH.set(scratch);
            batch
        };
        let batch = match self.workspace.was_quick.swap(false, Relaxed) {
            true => py.detach(work),
            false => on_thread(py, move |_| work()),
        }?;
        self.workspace.was_quick.store(start.elapsed() < QUICK, Relaxed);
        Ok(batch.into_python(py)?)
    }
}

impl Gatherer {
    pub fn batch(&self, draw: &Draw, scratch: &mut Scratch) -> Result<Batch> {
        let _pool = self.workspace.buffers.enter();
        Ok(match &draw.0 {
            Contents::Sampled(sampling) => Batch::Sampled(self.subgraph(sampling(scratch)?)?),
            Contents::Whole(collection, graphs) => Batch::Whole(collection.join(graphs)),
        })
    }

    fn subgraph(&self, sample: Sample) -> Result<Subgraph> {
        if (sample.nodes.len(), sample.edges.len())
            != (self.node_columns.len(), self.edge_columns.len())
        {
            return Err(Error::value("the sampler was made for other node types or relations"));
        }
        let nodes = sample.nodes.into_iter().zip(&*self.node_columns);
        let edges = sample.edges.iter().zip(&*self.edge_columns);
        Ok(Subgraph {
            edges: edges.map(|(edges, columns)| self.edges(edges, columns)).collect(),
            nodes: nodes.map(|(nodes, columns)| self.nodes(nodes, columns)).collect(),
            link_rows: Buffer::from_exact(sample.link_rows.iter().map(|&row| row.into())),
        })
    }

    fn nodes(
        &self,
        SampledNodes { ids, trees, per_hop }: SampledNodes,
        columns: &[Column],
    ) -> Nodes {
        let rows = NodeId::rows(&ids);
        let indices = |values: &[u32]| match self.is_narrow {
            true => Indices::Narrow(values.into()),
            false => Indices::Wide(Buffer::from_exact(values.iter().map(|&value| value.into()))),
        };
        let columns = columns.iter().map(|column| column.gather(rows)).collect();
        Nodes { ids: indices(rows), trees: trees.as_deref().map(indices), per_hop, columns }
    }

    fn edges(&self, edges: &SampledEdges, columns: &[Column]) -> Edges {
        let ids = edges.ids().unwrap_or_default();
        Edges {
            ends: match self.is_narrow {
                true => Indices::Narrow(edges.ends(|row| row)),
                false => Indices::Wide(edges.ends(i64::from)),
            },
            per_hop: edges.runs.iter().map(|run| run.edges.edges()).collect(),
            columns: columns.iter().map(|column| column.gather(&ids)).collect(),
            ids,
        }
    }
}
