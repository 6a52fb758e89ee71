//! A data set from files or arrays, with its partitions and walks.

use std::{path::PathBuf, sync::Arc};

use graphfeed_datasets::{Loaded, load};
use graphfeed_graph::{Labels, Name, NodeId, NodeSet, Splits};
use graphfeed_job::Config;
use graphfeed_kernels::{Buffer, Matrix};
use graphfeed_sample::{NO_NODE, Walker};
use numpy::{
    IntoPyArray, PyArray1, PyArray2,
    ndarray::{Array2, ArrayView2},
};
use pyo3::{IntoPyObjectExt, prelude::*};

use crate::{
    arrays::{edge_list::EdgeList, foreign::Foreign, handover::to_array},
    error::{Error, Result},
    runtime::waiting::in_parallel,
};

type Integers<'py> = Bound<'py, PyArray1<i64>>;
/// A matrix's values and its width.
type Rows = (Foreign<f32>, usize);

#[derive(FromPyObject)]
enum LabelInput {
    Classes(Foreign<i64>),
    Flags(Rows),
}

#[pyclass(frozen, from_py_object, module = "graphfeed._graphfeed")]
#[derive(Clone)]
pub struct Dataset {
    pub dataset: graphfeed_graph::Dataset,
    /// How it was read, if it came from files.
    loaded: Option<Arc<Loaded>>,
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(
        py: Python<'_>,
        edges: EdgeList,
        nodes: usize,
        features: Option<Rows>,
        labels: Option<LabelInput>,
        splits: [Foreign<i64>; 3],
    ) -> Result<Self> {
        in_parallel(py, move |caller| {
            let mut builder = edges.plain(nodes, false, &caller, |edges| edges)?;
            if let Some(rows) = features {
                builder = builder.features(matrix(&rows)?)?;
            }
            let mut dataset = graphfeed_graph::Dataset::new(builder.build());
            if let Some(labels) = labels {
                dataset = dataset.with_labels(match labels {
                    LabelInput::Classes(classes) => Labels::single(classes.to_vec()),
                    LabelInput::Flags(rows) => Labels::multi(ArrayView2::from(&matrix(&rows)?)),
                }?)?;
            }
            let [train, val, test] = splits.map(|ids| ids.to_vec());
            Ok(Self {
                dataset: dataset.with_splits(Splits::from_indices(train, val, test)?)?,
                loaded: None,
            })
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, source: Option<PathBuf>, settings: Vec<String>) -> Result<Self> {
        in_parallel(py, move |_| {
            let config = config(source, &settings)?;
            let loaded = load(&config.dataset_for_task(), config.seed)?;
            loaded.notes.iter().for_each(|note| tracing::warn!("{note}"));
            Ok(Self { dataset: loaded.dataset.clone(), loaded: Some(loaded.into()) })
        })
    }

    /// Each node type's name and count.
    fn node_types(&self) -> Vec<(&str, usize)> {
        self.dataset.graph().node_sets().iter().map(|set| (set.name(), set.count())).collect()
    }

    /// Each relation's source type, name, destination type and edge count.
    fn relations(&self) -> Vec<(&str, &str, &str, usize)> {
        let graph = self.dataset.graph();
        let described = graph.relations().iter().map(|edges| {
            let [from, to] =
                [edges.source(), edges.destination()].map(|of| graph.node_set(of).name());
            (from, edges.name(), to, edges.incoming().edges())
        });
        described.collect()
    }

    /// The sources and then the destinations.
    fn edge_index<'py>(&self, py: Python<'py>, relation: Option<&str>) -> Result<Integers<'py>> {
        let graph = self.dataset.graph();
        let csr = relation.map_or_else(|| graph.plain(), |name| graph.relation(name))?.incoming();
        let destinations = csr.iter().flat_map(|(node, row)| row.iter().map(move |_| node));
        let mut ends = Vec::with_capacity(2 * csr.edges());
        py.detach(|| {
            ends.extend(csr.all_neighbors().iter().copied().chain(destinations).map(wide))
        });
        Ok(ends.into_pyarray(py))
    }

    fn features<'py>(
        &self,
        py: Python<'py>,
        of: Option<&str>,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let features = self.node_set(of)?.features().find(graphfeed_graph::INPUT_FEATURE);
        let Some(features) = features.cloned() else { return Ok(None) };
        let matrix = in_parallel(py, move |_| {
            Ok(Matrix::gather(&*features, &Vec::from_iter(0..features.rows() as u32))?)
        })?;
        let shape = matrix.shape();
        Ok(Some(to_array::<f32>(py, matrix.into_values(), &shape)?))
    }

    /// Classes, with -1 for none; or rows of flags or numbers, with NaN for none.
    fn labels<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(labels) = self.dataset.labels() else { return Ok(None) };
        let (nodes, width) = (labels.nodes(), labels.width());
        if let Some(numbers) = labels.numbers() {
            return to_array::<f64>(py, Buffer::from(numbers.values()), &[nodes, width]).map(Some);
        }
        let is_known = |node: usize| labels.is_labelled(NodeId(node as u32));
        let array = match labels.values() {
            graphfeed_graph::LabelValues::Single(all) => {
                let class = |node: usize| if is_known(node) { all[node].into() } else { -1i64 };
                to_array::<i64>(py, Buffer::from_exact((0..nodes).map(class)), &[nodes])
            }
            graphfeed_graph::LabelValues::Multi { flags, .. } => {
                let flag = |at: usize| match flags[at] {
                    flag @ 0..=1 if is_known(at / width) => flag.into(),
                    _ => f32::NAN,
                };
                to_array::<f32>(py, Buffer::from_exact((0..flags.len()).map(flag)), &[nodes, width])
            }
        };
        array.map(Some)
    }

    fn splits<'py>(&self, py: Python<'py>) -> [Integers<'py>; 3] {
        let splits = self.dataset.splits().named();
        splits.map(|(_, nodes)| PyArray1::from_iter(py, nodes.iter().copied().map(wide)))
    }

    fn names(&self, py: Python<'_>, of: Option<&str>) -> Result<Vec<Py<PyAny>>> {
        let set = self.node_set(of)?;
        let names = (0..set.count() as u32).map(|node| match set.name_of(NodeId(node)) {
            Name::Integer(number) => number.into_py_any(py),
            Name::Text(text) => text.into_py_any(py),
        });
        Ok(names.collect::<PyResult<_>>()?)
    }

    /// Each node's part, by the `seed` and `[partition]` keys of `settings`.
    fn partition<'py>(
        &self,
        py: Python<'py>,
        settings: Vec<String>,
        cache: Option<PathBuf>,
    ) -> Result<Integers<'py>> {
        let dataset = self.dataset.clone();
        let parts = in_parallel(py, move |_| {
            let config = config(None, &settings)?;
            Ok(config.partition.find(&dataset, config.seed, cache.as_deref())?)
        })?;
        Ok(PyArray1::from_iter(py, parts.assignment().iter().map(|&part| part.into())))
    }

    /// Walks by the `seed` and `[walk]` keys of `settings`, with -1 after a dead end.
    fn walks<'py>(
        &self,
        py: Python<'py>,
        starts: Option<Foreign<i64>>,
        settings: Vec<String>,
    ) -> Result<Bound<'py, PyArray2<i64>>> {
        let data = self.clone();
        let walks = in_parallel(py, move |_| {
            data.require_direction()?;
            let (config, graph) = (config(None, &settings)?, data.dataset.graph());
            let walker = Walker::new(graph, &config.walk)?;
            let starts = starts.map(|ids| ids.all_ids(graph.nodes(), "start")).transpose()?;
            let walks =
                walker.walks(&starts.unwrap_or_else(|| walker.all_starts()), config.seed)?;
            Ok(walks.mapv(|node| if node == NO_NODE { -1 } else { wide(node) }))
        })?;
        Ok(walks.into_pyarray(py))
    }
}

impl Dataset {
    pub fn require_direction(&self) -> Result<()> {
        Ok(self.loaded.as_deref().map_or(Ok(()), Loaded::require_direction)?)
    }

    /// The type of this name, or else the one that the labels are about.
    fn node_set(&self, name: Option<&str>) -> Result<&NodeSet> {
        let graph = self.dataset.graph();
        Ok(graph.node_set(name.map_or(Ok(self.dataset.target()), |name| graph.node_type(name))?))
    }
}

/// The config at `source`, or the default one, with each `KEY=VALUE` applied.
pub fn config(source: Option<PathBuf>, settings: &[String]) -> Result<Config> {
    Ok(source.map_or_else(|| Ok(Config::default()), Config::at)?.with(settings)?)
}

fn wide(node: NodeId) -> i64 {
    node.0.into()
}

fn matrix((values, width): &Rows) -> Result<Array2<f32>> {
    let shape = (values.len().checked_div(*width).unwrap_or(0), *width);
    Array2::from_shape_vec(shape, values.to_vec()).map_err(Error::value)
}
