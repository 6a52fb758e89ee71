//! GraphSAINT's batches, and the counts for its weights.

use std::sync::Arc;

use graphfeed_graph::Graph;
use graphfeed_sample::flat::{self, SaintDraw};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::draw::{Draw, Place};
use crate::{
    arrays::edge_list::EdgeList,
    error::{Error, Result},
    runtime::waiting::in_parallel,
};

type Counts<'py> = Bound<'py, PyArray1<u32>>;

#[pyclass(frozen, module = "graphfeed._graphfeed")]
pub struct SaintSampler {
    reversed: Graph,
    sampler: Arc<flat::SaintSampler>,
}

#[pymethods]
impl SaintSampler {
    #[new]
    fn new(
        py: Python<'_>,
        edges: EdgeList,
        nodes: usize,
        kind: &str,
        count: usize,
        length: usize,
    ) -> Result<Self> {
        let draw = match kind {
            "walk" => SaintDraw::Walks { roots: count, length },
            "node" => SaintDraw::Nodes(count),
            "edge" => SaintDraw::Edges(count),
            _ => return Err(Error::value(format!("GraphSAINT has no draw `{kind}`"))),
        };
        in_parallel(py, move |caller| {
            let reversed = edges.plain(nodes, true, &caller, |edges| edges.with_ids())?.build();
            Ok(Self { sampler: flat::SaintSampler::new(&reversed, draw)?.into(), reversed })
        })
    }

    fn draw(&self, place: Place) -> Draw {
        let sampler = self.sampler.clone();
        Draw::new(place, move |rng, scratch| sampler.sample(rng, scratch))
    }

    /// The number of trials, then how many held each node and each edge.
    fn count_hits<'py>(
        &self,
        py: Python<'py>,
        steps: u64,
        coverage: u64,
        key: u64,
    ) -> Result<(u64, Counts<'py>, Counts<'py>)> {
        let sampler = self.sampler.clone();
        let hits = in_parallel(py, move |caller| {
            Ok(sampler.count_hits(steps, coverage, key, || !caller.has_left())?)
        })?;
        Ok((hits.trials, hits.nodes.into_pyarray(py), hits.edges.into_pyarray(py)))
    }

    /// It covers the edges' order too, which the counts follow.
    fn fingerprint(&self) -> u128 {
        let ids = self.reversed.relations()[0].ids().unwrap_or_default();
        self.reversed.fingerprint() ^ u128::from(graphfeed_graph::random::digest(ids))
    }
}
