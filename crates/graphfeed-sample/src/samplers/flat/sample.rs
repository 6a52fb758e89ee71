//! What a flat sampler returns.

use graphfeed_graph::{Csr, NodeId};

use crate::{Buffer, LocalEdges, Result, Scratch, error::ensure};

/// The nodes and edges of one batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// Type by type.
    pub nodes: Vec<SampledNodes>,
    /// Relation by relation.
    pub edges: Vec<SampledEdges>,
    /// For links, the rows of all sources and then of all destinations. Negatives follow the links
    /// in each half.
    pub link_rows: Buffer<u32>,
}

/// A batch's rows of one node type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampledNodes {
    /// Each row's node.
    pub ids: Buffer<NodeId>,
    /// In a disjoint batch, the seed or link that each row belongs to.
    pub trees: Option<Buffer<u32>>,
    /// The number of seeds, then the rows that each hop added.
    pub per_hop: Vec<usize>,
}

/// A batch's edges of one relation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampledEdges {
    /// The edges in order. A directional batch has a run for each hop.
    pub runs: Vec<Run>,
    /// Whether the runs are grouped by source, so that their two ends are to be swapped.
    pub is_flipped: bool,
}

/// The edges into consecutive rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The row that `edges` calls destination 0.
    pub first_row: u32,
    /// The edges, with their ids if they have any.
    pub edges: LocalEdges,
}

impl SampledEdges {
    pub(super) fn whole(edges: LocalEdges, is_flipped: bool) -> Self {
        Self { runs: vec![Run { first_row: 0, edges }], is_flipped }
    }

    /// The number of edges.
    pub fn count(&self) -> usize {
        self.runs.iter().map(|run| run.edges.edges()).sum()
    }

    /// The rows of all sources and then of all destinations, each passed through `convert`.
    pub fn ends<T: bytemuck::Pod>(&self, convert: impl Fn(u32) -> T) -> Buffer<T> {
        let mut ends = Buffer::stale(2 * self.count());
        let (mut sources, mut destinations) = ends.split_at_mut(self.count());
        if self.is_flipped {
            (sources, destinations) = (destinations, sources);
        }
        let mut done = 0;
        for Run { first_row, edges } in &self.runs {
            for (slot, row) in sources[done..].iter_mut().zip(edges.sources()) {
                *slot = convert(row.0);
            }
            for (slot, row) in destinations[done..].iter_mut().zip(&*edges.edge_destinations()) {
                *slot = convert(row.wrapping_add(*first_row));
            }
            done += edges.edges();
        }
        ends
    }

    /// Each edge's id, unless a run lacks them.
    pub fn ids(&self) -> Option<Buffer<u64>> {
        let (mut ids, mut done) = (Buffer::stale(self.count()), 0);
        for Run { edges, .. } in &self.runs {
            ids[done..][..edges.edges()].copy_from_slice(edges.ids()?);
            done += edges.edges();
        }
        Some(ids)
    }
}

impl Sample {
    /// All edges of the square `csr` between the distinct `nodes`, in the order of its rows.
    ///
    /// Its rows are sources if `by_source`, and else destinations. `ids` turns the edges' positions
    /// into their ids, if they need any.
    pub fn induced(
        csr: &Csr,
        by_source: bool,
        nodes: Buffer<NodeId>,
        ids: impl FnOnce(&[u64]) -> Option<Buffer<u64>>,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        ensure!(csr.rows() == csr.columns(), "an induced subgraph needs nodes of one type");
        let (mut edges, positions) = scratch.induced_with_positions::<()>(csr, &nodes, &[])?;
        if let Some(ids) = ids(positions) {
            edges = edges.with_ids(ids)?;
        }
        Ok(Self {
            nodes: vec![SampledNodes { ids: nodes, ..SampledNodes::default() }],
            edges: vec![SampledEdges::whole(edges, by_source)],
            link_rows: Buffer::default(),
        })
    }
}
