//! A finished batch, on its way from a worker to Python.

use graphfeed_kernels::Buffer;
use pyo3::{prelude::*, types::PyTuple};

use super::packed::Joined;
use crate::arrays::handover::{to_array, to_vector, to_vectors};

pub enum Batch {
    Sampled(Subgraph),
    Whole(Joined),
}

pub struct Subgraph {
    pub nodes: Vec<Nodes>,
    pub edges: Vec<Edges>,
    pub link_rows: Buffer<i64>,
}

pub struct Nodes {
    pub ids: Indices,
    pub trees: Option<Indices>,
    pub per_hop: Vec<usize>,
    pub columns: Vec<Buffer<u8>>,
}

pub struct Edges {
    pub ends: Indices,
    pub ids: Buffer<u64>,
    pub per_hop: Vec<usize>,
    pub columns: Vec<Buffer<u8>>,
}

pub enum Indices {
    Narrow(Buffer<u32>),
    Wide(Buffer<i64>),
}

impl Indices {
    fn len(&self) -> usize {
        match self {
            Self::Narrow(values) => values.len(),
            Self::Wide(values) => values.len(),
        }
    }

    fn into_array<'py>(self, py: Python<'py>, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::Narrow(values) => to_array::<i32>(py, values, shape),
            Self::Wide(values) => to_array::<i64>(py, values, shape),
        }
    }
}

impl Batch {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Sampled(subgraph) => subgraph.bytes(),
            Self::Whole(graphs) => graphs.bytes(),
        }
    }

    /// The tuples that `_graphfeed.pyi` describes.
    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyTuple>> {
        match self {
            Self::Sampled(subgraph) => subgraph.into_python(py),
            Self::Whole(graphs) => graphs.into_python(py),
        }
    }
}

impl Subgraph {
    fn bytes(&self) -> usize {
        let nodes = self.nodes.iter().map(|nodes| (nodes.ids.len(), &nodes.columns));
        let edges =
            self.edges.iter().map(|edges| (edges.ends.len() + edges.ids.len(), &edges.columns));
        let bytes = |(indices, columns): (usize, &Vec<Buffer<u8>>)| {
            8 * indices + columns.iter().map(|column| column.len()).sum::<usize>()
        };
        nodes.chain(edges).map(bytes).sum()
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyTuple>> {
        let nodes = self.nodes.into_iter().map(|Nodes { ids, trees, per_hop, columns }| {
            let shape = [ids.len()];
            let trees = trees.map(|trees| trees.into_array(py, &shape)).transpose()?;
            Ok((ids.into_array(py, &shape)?, trees, per_hop, to_vectors(py, columns)?))
        });
        let edges = self.edges.into_iter().map(|Edges { ends, ids, per_hop, columns }| {
            let (pairs, count) = ([2, ends.len() / 2], [ids.len()]);
            let (ends, ids) = (ends.into_array(py, &pairs)?, to_array::<i64>(py, ids, &count)?);
            Ok((ends, ids, per_hop, to_vectors(py, columns)?))
        });
        let (nodes, edges): (PyResult<Vec<_>>, PyResult<Vec<_>>) =
            (nodes.collect(), edges.collect());
        (nodes?, edges?, to_vector(py, self.link_rows)?).into_pyobject(py)
    }
}
