use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::Xxh3Default;

use crate::{
    Columns, Error, Features, Name, Names, NodeId, NodeType, Paging, Relation, Result, Storage,
    Timeline, features::budget::Budget,
};

/// Begins the name of a relation that [`Graph::undirected`] added.
pub const REVERSE_PREFIX: &str = "rev_";

/// The nodes of one type.
#[derive(Clone, Debug)]
pub struct NodeSet {
    pub(crate) name: String,
    pub(crate) count: usize,
    pub(crate) offset: usize,
    pub(crate) names: Option<Names>,
    pub(crate) times: Option<Storage<f64>>,
    pub(crate) features: Columns,
}

impl NodeSet {
    /// The type's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many nodes have this type.
    pub fn count(&self) -> usize {
        self.count
    }

    /// How many nodes the earlier types have. Added to a row, it is unique across types.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The ids that the user's files give the nodes, unless those are their rows.
    pub fn names(&self) -> Option<&Names> {
        self.names.as_ref()
    }

    /// A node's id in the user's files. Panics if there is no such node.
    pub fn name_of(&self, node: NodeId) -> Name<'_> {
        Names::or_row(self.names(), node.index())
    }

    /// When each node appears, if that is known.
    pub fn times(&self) -> Option<&[f64]> {
        self.times.as_deref()
    }

    /// The nodes' named features.
    pub fn features(&self) -> &Columns {
        &self.features
    }

    pub(super) fn check_feature(&self, name: &str, feature: &dyn Features) -> Result<()> {
        let what = format!("rows of feature `{name}`, one for each node");
        Error::check_len(what, self.count, feature.rows())
    }
}

/// An immutable graph with node types and relations. Cloning copies no nodes or edges.
#[derive(Clone, Debug)]
pub struct Graph {
    node_sets: Arc<[NodeSet]>,
    relations: Arc<[Relation]>,
    fingerprint: Arc<OnceLock<u128>>,
    timelines: Arc<OnceLock<Vec<Option<Timeline>>>>,
}

impl Graph {
    pub(crate) fn new(mut node_sets: Vec<NodeSet>, relations: Vec<Relation>) -> Self {
        let mut offset = 0;
        for set in &mut node_sets {
            set.offset = offset;
            offset += set.count;
        }
        Self {
            node_sets: node_sets.into(),
            relations: relations.into(),
            fingerprint: Arc::default(),
            timelines: Arc::default(),
        }
    }

    /// The number of nodes, over all types.
    pub fn nodes(&self) -> usize {
        self.node_sets.iter().map(NodeSet::count).sum()
    }

    /// The number of directed edges, over all relations.
    pub fn edges(&self) -> usize {
        self.relations.iter().map(|relation| relation.incoming().edges()).sum()
    }

    /// The nodes, type by type.
    pub fn node_sets(&self) -> &[NodeSet] {
        &self.node_sets
    }

    /// The nodes of one type. Panics if the type is another graph's.
    pub fn node_set(&self, node_type: NodeType) -> &NodeSet {
        &self.node_sets[node_type.0]
    }

    /// Finds a node type by name.
    pub fn node_type(&self, name: &str) -> Result<NodeType> {
        find_node_type(&self.node_sets, name)
    }

    /// For each node type, its feature of this name, if it has one.
    pub fn node_features(&self, name: &str) -> impl Iterator<Item = Option<&Arc<dyn Features>>> {
        self.node_sets.iter().map(move |set| set.features().find(name))
    }

    /// For the node features of this name that are [on disk](crate::disk), the smallest budget and
    /// the sums of their counts; `None` if there are none.
    pub fn paging(&self, name: &str) -> Option<Paging> {
        self.node_features(name).filter_map(|features| features?.paging()).reduce(|a, b| Paging {
            budget: Budget(a.budget.0.into_iter().chain(b.budget.0).min()),
            hits: a.hits + b.hits,
            misses: a.misses + b.misses,
            order: None,
        })
    }

    /// The edges, relation by relation.
    pub fn relations(&self) -> &[Relation] {
        &self.relations
    }

    /// Finds a relation by name.
    pub fn relation(&self, name: &str) -> Result<&Relation> {
        Ok(&self.relations[self.relation_index(name)?])
    }

    /// A relation's place in [`relations`](Self::relations).
    pub fn relation_index(&self, name: &str) -> Result<usize> {
        let found = self.relations.iter().position(|relation| relation.name() == name);
        found.ok_or_else(|| {
            Error::unknown("relation", name, self.relations.iter().map(Relation::name))
        })
    }

    /// A relation's edges in order of time, unless neither they nor their sources have times.
    ///
    /// The first call builds those of all relations, at 16 bytes an edge.
    pub fn timeline(&self, relation: usize) -> Option<&Timeline> {
        let build = |edges: &Relation| Timeline::new(edges, self.node_set(edges.source()).times());
        self.timelines.get_or_init(|| self.relations.iter().map(build).collect())[relation].as_ref()
    }

    /// The only relation of a plain graph; an error if the graph is typed.
    pub fn plain(&self) -> Result<&Relation> {
        match (&*self.node_sets, &*self.relations) {
            ([_], [relation]) => Ok(relation),
            (types, all) => Err(Error::NotPlain { node_types: types.len(), relations: all.len() }),
        }
    }

    /// A hash of the node counts and the edges with their weights and times; not of features.
    pub fn fingerprint(&self) -> u128 {
        *self.fingerprint.get_or_init(|| {
            let mut hash = Xxh3Default::new();
            let mut add = |bytes: &[u8]| {
                hash.update(&(bytes.len() as u64).to_le_bytes());
                hash.update(bytes);
            };
            let counts: Vec<_> = self.node_sets.iter().map(|set| set.count as u64).collect();
            add(bytemuck::cast_slice(&counts));
            for relation in self.relations() {
                let ends = [relation.source(), relation.destination()].map(|of| of.0 as u64);
                add(bytemuck::cast_slice(&ends));
                add(bytemuck::cast_slice(relation.incoming().offsets()));
                add(bytemuck::cast_slice(relation.incoming().all_neighbors()));
                add(bytemuck::cast_slice(relation.weights().unwrap_or_default()));
                add(bytemuck::cast_slice(relation.times().unwrap_or_default()));
            }
            for (index, set) in self.node_sets.iter().enumerate() {
                if let Some(times) = set.times() {
                    add(&index.to_le_bytes());
                    add(bytemuck::cast_slice(times));
                }
            }
            hash.digest128()
        })
    }

    /// The same graph with a node feature added or replaced.
    pub fn with_feature(
        &self,
        node_type: NodeType,
        name: &str,
        feature: Arc<dyn Features>,
    ) -> Result<Self> {
        let mut node_sets = self.node_sets.to_vec();
        let set = &mut node_sets[node_type.0];
        set.check_feature(name, &*feature)?;
        set.features.replace(name, feature);
        Ok(Self { node_sets: node_sets.into(), ..self.clone() })
    }

    /// The same graph with a finite time for each node of a type.
    pub fn with_node_times(&self, of: NodeType, times: impl Into<Storage<f64>>) -> Result<Self> {
        let (mut node_sets, times) = (self.node_sets.to_vec(), times.into());
        let set = &mut node_sets[of.0];
        Error::check_len("times, one for each node", set.count, times.len())?;
        if let Some(row) = times.iter().position(|time| !time.is_finite()) {
            let (kind, node) = (set.name(), Names::or_row(set.names(), row));
            return Err(Error::Invalid(format!("{kind} {node} has no finite time")));
        }
        set.times = Some(times);
        Ok(Self::new(node_sets, self.relations.to_vec()))
    }

    /// The same nodes, with each relation replaced by what `change` makes of it and its index.
    ///
    /// Panics if a replacement joins other nodes.
    pub fn map_relations(&self, mut change: impl FnMut(usize, &Relation) -> Relation) -> Self {
        let ends = |edges: &Relation| {
            let csr = edges.incoming();
            (edges.source(), edges.destination(), csr.rows(), csr.columns())
        };
        let replace = |(index, old)| {
            let new = change(index, old);
            assert_eq!(ends(&new), ends(old), "a relation's replacement must join the same nodes");
            new
        };
        Self::new(self.node_sets.to_vec(), self.relations.iter().enumerate().map(replace).collect())
    }

    /// The graph with a reverse relation, named `rev_` and its name, for each relation that is not
    /// symmetric and has none. Unlike [`undirected`](Self::undirected), it keeps directions apart.
    pub fn with_reverses(&self) -> Self {
        let mut relations = Vec::new();
        for relation in self.relations() {
            relations.push(relation.clone());
            if !relation.is_undirected() {
                relations.extend(self.missing_reverse(relation));
            }
        }
        Self::new(self.node_sets.to_vec(), relations)
    }

    fn missing_reverse(&self, relation: &Relation) -> Option<Relation> {
        let name = match relation.name().strip_prefix(REVERSE_PREFIX) {
            Some(forward) => forward.into(),
            None => format!("{REVERSE_PREFIX}{}", relation.name()),
        };
        self.relation(&name).is_err().then(|| relation.reversed(&name))
    }

    /// The graph with every edge in both directions.
    ///
    /// Within a node type, this is [`Edges::undirected`](crate::Edges::undirected). A relation
    /// between two types gains a reverse relation, named `rev_` and its name, unless it has one.
    pub fn undirected(&self) -> Result<Self> {
        let mut relations = Vec::new();
        for relation in self.relations() {
            if relation.source() == relation.destination() {
                relations.push(relation.undirected()?);
                continue;
            }
            relations.push(relation.clone());
            relations.extend(self.missing_reverse(relation));
        }
        Ok(Self::new(self.node_sets.to_vec(), relations))
    }

    /// Keeps only `nodes` (ascending) of one type, numbered from 0. Features are shared, not copied.
    pub(crate) fn induced(&self, node_type: NodeType, nodes: &Storage<NodeId>) -> Self {
        let mut node_sets = self.node_sets.to_vec();
        let set = &mut node_sets[node_type.0];
        let mut new_ids = vec![None; set.count];
        for (new, old) in nodes.iter().enumerate() {
            new_ids[old.index()] = Some(NodeId(new as u32));
        }
        set.count = nodes.len();
        set.features = set.features.selected(nodes);
        set.names = set.names().map(|names| names.selected(nodes.iter().map(|node| node.index())));
        set.times = set.times().map(|times| nodes.iter().map(|node| times[node.index()]).collect());
        let new_id = |of: NodeType, node: NodeId| {
            if of == node_type { new_ids[node.index()] } else { Some(node) }
        };
        let restrict = |relation: &Relation| {
            let all = (0..relation.incoming().rows() as u32).map(NodeId);
            relation.restricted(
                all.filter(|&node| new_id(relation.destination(), node).is_some()),
                |node, _| new_id(relation.source(), node),
                node_sets[relation.source().0].count,
            )
        };
        let relations = self.relations.iter().map(restrict).collect();
        Self::new(node_sets, relations)
    }
}

pub(crate) fn find_node_type(node_sets: &[NodeSet], name: &str) -> Result<NodeType> {
    let found = node_sets.iter().position(|set| set.name == name).map(NodeType);
    found.ok_or_else(|| Error::unknown("node type", name, node_sets.iter().map(NodeSet::name)))
}
