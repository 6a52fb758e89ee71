//! A new node with all of the graph that its output depends on, as a small graph of its own.

use std::{collections::HashMap, sync::Arc};

use graphfeed_burn::GraphModel;
use graphfeed_graph::{
    Dataset, Edges, Features, Graph, GraphBuilder, INPUT_FEATURE, NodeId, NodeType, REVERSE_PREFIX,
    Relation, Table, check_gather,
};
use graphfeed_sample::Norm;
use indexmap::IndexSet;

use super::new_node::{NewEdge, NewNode};
use crate::{Error, Gnn, Job, Result, Schema, config::SamplerKind, ensure};

/// A node of the data or, as `None`, the new one.
type Member = Option<NodeId>;

/// An edge, with its weight.
#[derive(Clone, Copy)]
struct Edge<T>([T; 2], f32);

pub(super) struct Neighborhood {
    /// About the new node's type, whose first node that is.
    pub dataset: Dataset,
    /// With the learned rows of these nodes.
    pub model: Gnn,
    /// For each relation, the new node's edges.
    added: Vec<Vec<Edge<Member>>>,
}

impl Neighborhood {
    pub fn new(
        (job, schema): (&Job, &Schema),
        model: Gnn,
        (of, node): (NodeType, &NewNode),
        find: impl Fn(NodeType, &str) -> Result<NodeId>,
    ) -> Result<Self> {
        let graph = job.dataset().graph();
        ensure!(
            ![SamplerKind::Graph, SamplerKind::Pinsage].contains(&job.config().sampler.kind())
                && !schema.has_edge_features()
                && !job.preprocessing().random_features
                && graph.node_sets().iter().all(|set| set.times().is_none())
                && graph.relations().iter().all(|edges| edges.times().is_none()),
            "a run on whole graphs, times, edge features, random features or PinSAGE takes no single new node: add it to the data"
        );
        let mut added = vec![Vec::new(); graph.relations().len()];
        for edge in &node.edges {
            let (index, end) = (relation_of(graph, of, edge)?, usize::from(edge.is_outgoing));
            let relation = &graph.relations()[index];
            let usual = schema.weight_units().get(index).copied().flatten();
            let (mut pair, weight) = ([None; 2], edge.weight.or(usual).unwrap_or(1.0));
            pair[end] = Some(find(ends(relation)[end], &edge.other)?);
            let reverse = match relation.is_undirected() {
                true => Some(index),
                false => graph.relation_index(&format!("{REVERSE_PREFIX}{}", relation.name())).ok(),
            };
            // An undirected pair that is listed both ways is one edge.
            if relation.is_undirected() && added[index].iter().any(|Edge(old, _)| *old == pair) {
                continue;
            }
            added[index].push(Edge(pair, weight));
            reverse.inspect(|&reverse| added[reverse].push(Edge([pair[1], pair[0]], weight)));
        }
        let (members, edges) = expand(graph, &added, of, hops(job, &model));
        let small = graph_of(graph, &members, edges)?;
        let mut dataset = Dataset::about(small.clone(), graph.node_set(of).name())?;
        let scaled = scaled_features(job, of, &node.features)?;
        for (index, (set, members)) in graph.node_sets().iter().zip(&members).enumerate() {
            if let Some(all) = set.features().find(INPUT_FEATURE) {
                let (all, rows) = (all.clone(), members.iter().copied().collect());
                let features = Arc::new(Picked { all, rows, new: scaled.clone() });
                dataset = dataset.with_features_of(NodeType(index), features)?;
            }
        }
        Ok(Self {
            dataset: job.preprocessing().with_degrees(dataset, &small)?,
            model: model.for_nodes(|of| members[of.0].iter().copied().collect())?,
            added,
        })
    }

    /// The nodes of the data that the new node has an edge to.
    pub fn destinations_in(&self, relation: &str) -> Result<Vec<NodeId>> {
        let added = &self.added[self.dataset.graph().relation_index(relation)?];
        Ok(added.iter().filter_map(|Edge([_, to], _)| *to).collect())
    }
}

fn ends(edges: &Relation) -> [NodeType; 2] {
    [edges.source(), edges.destination()]
}

/// The index of the relation that `edge` of a new node of this type is in.
fn relation_of(graph: &Graph, of: NodeType, edge: &NewEdge) -> Result<usize> {
    let fitting = graph.relations().iter().enumerate().filter(|(_, edges)| {
        let forward = edges.name().strip_prefix(REVERSE_PREFIX);
        ends(edges)[usize::from(!edge.is_outgoing)] == of
            && forward.is_none_or(|name| graph.relation(name).is_err())
    });
    let is_named =
        |edges: &Relation| edge.relation.as_ref().is_none_or(|name| name == edges.name());
    if let [(only, _)] = Vec::from_iter(fitting.clone().filter(|one| is_named(one.1)))[..] {
        return Ok(only);
    }
    let (names, way) = (
        Vec::from_iter(fitting.map(|one| one.1.name())),
        if edge.is_outgoing { "from" } else { "to" },
    );
    Err(Error::Invalid(format!(
        "an edge {way} a new `{}` must name its relation, out of [{}]",
        graph.node_set(of).name(),
        names.join(", ")
    )))
}

/// How far the edges that count reach. Where degrees do, the last nodes need their in-edges too.
fn hops(job: &Job, model: &Gnn) -> usize {
    let layers = if job.config().model_kind().reads_edges() { model.depth() } else { 0 };
    layers
        + usize::from(
            model.norm() == Norm::Symmetric || !job.preprocessing().degree_types.is_empty(),
        )
}

/// The members of each type, and the edges of each relation between their places.
fn expand(
    graph: &Graph,
    added: &[Vec<Edge<Member>>],
    of: NodeType,
    hops: usize,
) -> (Vec<IndexSet<Member>>, Vec<Vec<Edge<u32>>>) {
    let mut members = vec![IndexSet::new(); graph.node_sets().len()];
    members[of.0].insert(None);
    let (mut edges, mut done) = (vec![Vec::new(); added.len()], vec![0; members.len()]);
    for _ in 0..hops {
        let known = Vec::from_iter(members.iter().map(IndexSet::len));
        for ((relation, added), edges) in graph.relations().iter().zip(added).zip(&mut edges) {
            let ([from, to], csr) = (ends(relation), relation.incoming());
            let mut into = HashMap::<_, Vec<_>>::new();
            added
                .iter()
                .for_each(|&Edge([u, v], weight)| into.entry(v).or_default().push((u, weight)));
            for place in done[to.0]..known[to.0] {
                let member = members[to.0][place];
                let old = member.into_iter().flat_map(|node| csr.positions(node)).map(|at| {
                    (Some(csr.all_neighbors()[at]), relation.weights().map_or(1.0, |all| all[at]))
                });
                for (source, weight) in old.chain(into.remove(&member).unwrap_or_default()) {
                    let source = members[from.0].insert_full(source).0;
                    edges.push(Edge([source as u32, place as u32], weight));
                }
            }
        }
        done = known;
    }
    (members, edges)
}

fn graph_of(
    like: &Graph,
    members: &[IndexSet<Member>],
    edges: Vec<Vec<Edge<u32>>>,
) -> Result<Graph> {
    let mut builder = GraphBuilder::new();
    for (set, members) in like.node_sets().iter().zip(members) {
        builder = builder.nodes(set.name(), members.len())?;
    }
    for (relation, edges) in like.relations().iter().zip(edges) {
        let mut list = Edges::from_pairs(edges.iter().map(|&Edge([u, v], _)| (u, v)));
        if relation.weights().is_some() {
            list = list.with_weights(edges.iter().map(|edge| edge.1).collect());
        }
        let [from, to] = ends(relation).map(|of| like.node_set(of).name());
        builder = builder.edges(from, relation.name(), to, list)?;
    }
    Ok(builder.build())
}

/// A new node's features, as the run's were scaled.
fn scaled_features(job: &Job, of: NodeType, raw: &[f32]) -> Result<Vec<f32>> {
    let (set, preprocessing) = (job.dataset().graph().node_set(of), job.preprocessing());
    let has_degrees = preprocessing.degree_types.iter().any(|name| name == set.name());
    let own = set.features().find(INPUT_FEATURE).filter(|_| !has_degrees);
    let (given, needed) = (raw.len(), own.map_or(0, |features| features.width()));
    ensure!(
        given == needed,
        "the new `{}` has {given} features, but the run had {needed}",
        set.name()
    );
    let mut scaled = raw.to_vec();
    if needed > 0 {
        let row = Arc::new(Table::new(raw.to_vec(), needed)?);
        preprocessing.normalizers[of.0].apply(row)?.gather(&[0], &mut scaled)?;
    }
    Ok(scaled)
}

/// The members' rows of the data's features.
#[derive(Debug)]
struct Picked {
    all: Arc<dyn Features>,
    rows: Vec<Member>,
    new: Vec<f32>,
}

impl Features for Picked {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn width(&self) -> usize {
        self.all.width()
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> graphfeed_graph::Result<()> {
        check_gather(self, rows, out)?;
        let members = rows.iter().map(|&row| self.rows[row as usize]);
        // The new node is read as the first of the data, and then written over.
        self.all.gather(
            &Vec::from_iter(members.clone().map(|node| node.map_or(0, |node| node.0))),
            out,
        )?;
        let new =
            members.zip(out.chunks_exact_mut(self.width())).filter(|(node, _)| node.is_none());
        new.for_each(|(_, out)| out.copy_from_slice(&self.new));
        Ok(())
    }
}
